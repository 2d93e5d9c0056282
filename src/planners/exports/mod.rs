//! Exports: an endpoint's address, under a name that the application chose, as a ConfigMap, a Secret or a Service.

mod config;
mod endpoint;
mod formats;
mod sources;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

pub use config::Exports;

use super::draft::{Draft, target_key};
use super::{Body, Claim, Definition, Plan, Planner, Policy, Section, SharedSettings, consent};
use crate::object::{Key, Kind, KindSpec, Object, name};
use crate::protocol::{Reason, Verdict};
use crate::syntax::{json, yaml};
use crate::tracking::{Unknown, View};
use sources::Source;

/// The planner's name, as marks store it.
const NAME: &str = "exports";
const ANNOTATION: &str = "chandler.dev/exports";
const MAX_EXPORTS: usize = 100;

impl Section for Exports {
    fn define(&self, _: SharedSettings<'_>) -> Vec<Definition> {
        let config = Arc::new(self.clone());
        let mut planners: Vec<Box<dyn Planner>> = Vec::new();
        if self.enabled {
            for (spec, source) in sources::all(self) {
                planners.push(Box::new(ExportsPlanner { config: config.clone(), spec, source }));
            }
        }
        vec![Definition::new(NAME, self, Ok(planners))]
    }
}

/// One for each kind that has endpoints.
struct ExportsPlanner {
    config: Arc<Exports>,
    spec: KindSpec,
    source: Source,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Export {
    kind: Exported,
    name: String,
    namespace: Option<String>,
    format: Option<Format>,
    /// Which of several: an AddressSpace's endpoint, a listener, or an Addressable's address.
    endpoint: Option<String>,
    /// For a Service Binding: which port, and what type.
    port: Option<String>,
    #[serde(rename = "type")]
    binding_type: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, strum::IntoStaticStr)]
enum Exported {
    ConfigMap,
    Secret,
    Service,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Env,
    ServiceBinding,
}

/// Each export as written, with the endpoint that it is listed under, or why the list cannot be read.
fn written_exports(object: &Value, source: &Source) -> Vec<Result<(Value, Option<String>), String>> {
    let mut exports = Vec::new();
    for endpoint in json::items(object, "/spec/endpoints").iter().filter(|_| matches!(source, Source::AddressSpace)) {
        let listed = json::items(endpoint, "/exports").iter().chain(json::items(endpoint, "/bindings"));
        exports.extend(listed.map(|export| Ok((export.clone(), Some(json::text(endpoint, "/name").to_owned())))));
    }
    match object["metadata"]["annotations"][ANNOTATION].as_str().map(yaml::parse_plain) {
        None | Some(Ok(Value::Null)) => {}
        Some(Ok(Value::Array(listed))) => exports.extend(listed.into_iter().map(|export| Ok((export, None)))),
        Some(Ok(_)) => {
            exports.push(Err(format!("{ANNOTATION} must be a list, like [{{kind: ConfigMap, name: orders}}]")))
        }
        Some(Err((line, cause))) => exports.push(Err(format!("{ANNOTATION}, line {line}: {cause}"))),
    }
    exports
}

fn bad(cause: impl std::fmt::Display) -> Verdict {
    Verdict::new(Reason::BadExport, format!("{cause}."))
}

impl ExportsPlanner {
    fn target_of(subject: &Key, export: &Export) -> Result<Key, String> {
        let namespace =
            export.namespace.as_deref().filter(|namespace| !namespace.is_empty()).unwrap_or(subject.namespace());
        let target = target_key(&Kind::new("v1", export.kind.into()), namespace, &export.name)?;
        if namespace.is_empty() {
            Err(format!("The export {} needs a namespace", export.name))
        } else if export.kind == Exported::Service && !name::is_dns_label(target.name()) {
            Err(format!("no Service can be called {:?}", target.name()))
        } else if target == *subject {
            Err(format!("{subject} cannot be exported as itself"))
        } else {
            Ok(target)
        }
    }

    fn try_plan(&self, subject: &Object, view: &mut View<'_>) -> Result<Plan, Unknown> {
        // Most subjects have no exports, and are not worth parsing.
        let may_export = subject.mentions(ANNOTATION) || matches!(self.source, Source::AddressSpace);
        let object = if may_export { subject.value() } else { Value::Null };
        let (written, mut draft) = (written_exports(&object, &self.source), Draft::default());
        if written.is_empty() {
            return Ok(Plan::nothing(Reason::NotApplicable, "It lists no exports."));
        } else if written.len() > MAX_EXPORTS {
            return Ok(Plan::holding(Reason::BadExport, format!("It lists more than {MAX_EXPORTS} exports.")));
        }
        for (index, written) in written.into_iter().enumerate() {
            let parsed = written.and_then(|(value, endpoint)| {
                let export: Export =
                    serde_json::from_value(value).map_err(|error| format!("Export {}: {error}", index + 1))?;
                Ok((
                    Self::target_of(&subject.key, &export)?,
                    Export { endpoint: endpoint.or(export.endpoint), ..export },
                ))
            });
            // A typo may hide which export was meant, so none is taken to have been removed.
            let (target, export) = match parsed {
                Ok(parsed) => parsed,
                Err(cause) => {
                    draft.hold_unclaimed(bad(cause));
                    continue;
                }
            };
            if let Some(refusal) = consent::refusal(
                &subject.key,
                &target,
                (&self.config.target_namespaces, "exports.targetNamespaces"),
                view,
            )? {
                draft.note(refusal);
                continue;
            }
            let Some(endpoint) = self.source.read(&object, export.endpoint.as_deref()) else {
                let what = export.endpoint.map_or(subject.key.to_string(), |name| format!("its endpoint {name:?}"));
                draft.hold(
                    target.clone(),
                    Verdict::new(Reason::Waiting, format!("{target} waits for {what} to have an address.")),
                );
                continue;
            };
            match formats::content(&export, &endpoint, &self.config.cluster_domain.0) {
                Ok(content) => {
                    if !draft.claim(Claim {
                        target: target.clone(),
                        body: Body::new(&content),
                        policy: Policy::default(),
                    }) {
                        draft.note(bad(format!("{target} is exported twice, differently; the first counts")));
                    }
                }
                Err(cause) => draft.hold(target.clone(), bad(format!("{target}: {cause}"))),
            }
        }
        Ok(draft.finish("It lists these exports."))
    }
}

impl Planner for ExportsPlanner {
    fn name(&self) -> &str {
        NAME
    }

    fn subject(&self) -> &Kind {
        &self.spec.kind
    }

    fn uses(&self) -> Vec<KindSpec> {
        let [config_map, service, secret] =
            ["ConfigMap", "Service", "Secret"].map(|name| KindSpec::written(&Kind::new("v1", name)));
        vec![self.spec.clone(), config_map, service, KindSpec { delegated: true, ..secret }]
    }

    fn keeps(&self, _: &Kind) -> bool {
        false
    }

    fn is_unwelcome(&self, subject: &Key, target: &Key, view: &mut View<'_>) -> bool {
        matches!(consent::refusal(subject, target, (&self.config.target_namespaces, ""), view), Ok(Some(_)))
    }

    fn plan(&self, subject: &Object, view: &mut View<'_>) -> Plan {
        self.try_plan(subject, view).unwrap_or_else(Plan::from)
    }
}
