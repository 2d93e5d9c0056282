//! Knative rejects a Trigger without a Broker at admission, which is too early for a worker that reads events.
//! So the API server fills it in itself, by a policy that repeats the config's choices in CEL.

use serde_json::{Value, json};

use super::{Exit, name_for};
use crate::engine::Setup;
use crate::planners::brokers::Brokers;

pub fn objects(setup: &Setup, version: &str) -> Result<Vec<Value>, Exit> {
    let settings = &setup.settings;
    let brokers = &setup.sections.brokers;
    if !brokers.enabled {
        return Err(Exit::usage("brokers.enabled is false, so there is no Broker to give to a Trigger"));
    }
    let map_of =
        |object: &str, field: &str| format!("has({object}.metadata.{field}) ? {object}.metadata.{field} : {{}}");
    let (labels, injection, older) = ("variables.namespaceLabels", Brokers::INJECTION, Brokers::OLDER_INJECTION);
    let protected =
        settings.protected_namespaces.regexes().map(|regex| format!(" || request.namespace.matches('{regex}')"));
    let vetoed = format!("{labels}[?'{injection}'].orValue('') == 'disabled'{}", protected.collect::<String>());
    let annotated = format!("variables.annotations[?'{injection}'].or(variables.annotations[?'{older}']).orValue('')");
    let asks = format!(
        "{annotated} == 'enabled' || ({annotated} != 'disabled' && {})",
        brokers.trigger_selector.to_cel("variables.labels")
    );
    let mut profiles = brokers.full_profiles();
    let fallback = profiles.pop().map(|(name, _)| name).unwrap_or_default();
    let choices: String = profiles
        .iter()
        .map(|(name, profile)| format!("{} ? '{name}' : ", profile.namespace_selector.to_cel(labels)))
        .collect();
    let selected = brokers.namespace_selector.to_cel(labels);
    let variables = [
        ("namespaceLabels", map_of("namespaceObject", "labels")),
        ("labels", map_of("object", "labels")),
        ("annotations", map_of("object", "annotations")),
        ("getsBroker", format!("!({vetoed}) && ({selected} || {asks})")),
        // The field is immutable, so `kubectl replace` must get the old value, whatever the config says by now.
        (
            "broker",
            format!(
                "oldObject != null ? oldObject.?spec.?broker.orValue('') : !variables.getsBroker ? '' : {choices}'{fallback}'"
            ),
        ),
    ];
    let (name, api_version) =
        (name_for(settings, Some("trigger-broker")), format!("admissionregistration.k8s.io/{version}"));
    let triggers = json!({"apiGroups": ["eventing.knative.dev"], "apiVersions": ["v1"], "resources": ["triggers"], "operations": ["CREATE", "UPDATE"]});
    let policy = json!({
        "apiVersion": api_version,
        "kind": "MutatingAdmissionPolicy",
        "metadata": {"name": name},
        "spec": {
            // Without the default, Knative refuses the Trigger with its own clear message.
            "failurePolicy": "Ignore",
            "reinvocationPolicy": "Never",
            "matchConstraints": {"resourceRules": [triggers]},
            "matchConditions": [{
                "name": "names-no-broker",
                "expression": "has(object.spec) && !has(object.spec.brokerRef) && object.spec.?broker.orValue('') == ''",
            }],
            "variables": variables.map(|(name, expression)| json!({"name": name, "expression": expression})),
            "mutations": [{
                "patchType": "JSONPatch",
                "jsonPatch": {"expression": "variables.broker == '' ? [] : [JSONPatch{op: 'add', path: '/spec/broker', value: variables.broker}]"},
            }],
        },
    });
    let binding = json!({"apiVersion": api_version, "kind": "MutatingAdmissionPolicyBinding", "metadata": {"name": name}, "spec": {"policyName": name}});
    Ok(vec![policy, binding])
}
