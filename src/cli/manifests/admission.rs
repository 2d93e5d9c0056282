//! The admission policy that gives a Trigger without `spec.broker` the Broker of its namespace.
//!
//! Knative rejects a Trigger without a Broker at admission, which is too early for a worker that reads events.
//! So the API server fills it in itself, by a policy that repeats the config's choices in CEL.

use serde_json::{Value, json};

use super::{Exit, name_for};
use crate::cli::note;
use crate::engine::Setup;
use crate::planners::brokers::Brokers;
use crate::settings::ClusterSettings;

const NAMESPACE_LABELS: &str = "variables.namespaceLabels";

pub fn objects(setup: &Setup, version: &str) -> Result<Vec<Value>, Exit> {
    let settings = &setup.settings;
    let brokers = &setup.sections.brokers;
    if !brokers.enabled {
        return Err(Exit::usage("brokers.enabled is false, so there is no Broker to give to a Trigger"));
    }
    if let Some(profile) = brokers.full_profiles().iter().find(|profile| profile.name != "default") {
        note(format!(
            "warning: Knative refuses a Trigger with the annotation {} unless its Broker is called default, \
             and this policy fills in {}; select such Triggers with brokers.triggerSelector",
            Brokers::INJECTION,
            profile.name
        ));
    }
    let variables = variables(settings, brokers);
    let name = name_for(settings, Some("trigger-broker"));
    let api_version = format!("admissionregistration.k8s.io/{version}");
    let triggers = json!({
        "apiGroups": ["eventing.knative.dev"],
        "apiVersions": ["v1"],
        "resources": ["triggers"],
        "operations": ["CREATE", "UPDATE"],
    });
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
            "variables": variables,
            "mutations": [{
                "patchType": "JSONPatch",
                "jsonPatch": {"expression": "variables.broker == '' ? [] : [JSONPatch{op: 'add', path: '/spec/broker', value: variables.broker}]"},
            }],
        },
    });
    let binding = json!({
        "apiVersion": api_version,
        "kind": "MutatingAdmissionPolicyBinding",
        "metadata": {"name": name},
        "spec": {"policyName": name},
    });
    Ok(vec![policy, binding])
}

/// Returns the policy's variables. The last, `broker`, is the name to fill in, or is empty.
fn variables(settings: &ClusterSettings, brokers: &Brokers) -> Vec<Value> {
    let variable = |name: &str, expression: String| json!({"name": name, "expression": expression});
    let map_of =
        |object: &str, field: &str| format!("has({object}.metadata.{field}) ? {object}.metadata.{field} : {{}}");
    vec![
        variable("namespaceLabels", map_of("namespaceObject", "labels")),
        variable("labels", map_of("object", "labels")),
        variable("annotations", map_of("object", "annotations")),
        variable("getsBroker", gets_broker(settings, brokers)),
        variable("broker", broker_name(brokers)),
    ]
}

/// Says in CEL whether the Trigger or its namespace would claim a Broker.
fn gets_broker(settings: &ClusterSettings, brokers: &Brokers) -> String {
    let injection = Brokers::INJECTION;
    let older = Brokers::OLDER_INJECTION;
    let mut is_excluded = format!("{NAMESPACE_LABELS}[?'{injection}'].orValue('') == 'disabled'");
    for regex in settings.protected_namespaces.regexes() {
        is_excluded += &format!(" || request.namespace.matches('{regex}')");
    }
    let annotation = format!("variables.annotations[?'{injection}'].or(variables.annotations[?'{older}']).orValue('')");
    let is_trigger_selected = brokers.trigger_selector.to_cel("variables.labels");
    let trigger_asks = format!("{annotation} == 'enabled' || ({annotation} != 'disabled' && {is_trigger_selected})");
    let is_namespace_selected = brokers.namespace_selector.to_cel(NAMESPACE_LABELS);
    format!("!({is_excluded}) && ({is_namespace_selected} || {trigger_asks})")
}

/// Says in CEL what the Broker is called, by the first profile that selects the namespace.
fn broker_name(brokers: &Brokers) -> String {
    let mut profiles = brokers.full_profiles();
    let fallback = profiles.pop().map(|profile| profile.name).unwrap_or_default();
    let mut choices = String::new();
    for profile in profiles {
        choices += &format!("{} ? '{}' : ", profile.namespace_selector.to_cel(NAMESPACE_LABELS), profile.name);
    }
    // The field is immutable, so `kubectl replace` must get the old value, whatever the config says by now.
    format!(
        "oldObject != null ? oldObject.?spec.?broker.orValue('') : !variables.getsBroker ? '' : {choices}'{fallback}'"
    )
}
