//! Exports: an endpoint's address, under a name that the application chose, as a ConfigMap, a Secret or a Service.

mod config;
mod endpoint;
mod export;
mod formats;
mod readers;

use std::sync::Arc;

use serde_json::Value;

pub use config::Exports;

use super::consent::Allowance;
use super::draft::Draft;
use super::{Adopt, Body, Claim, ClaimPolicy, Definition, Plan, Planner, Section, SharedSettings, consent};
use crate::object::{Key, Kind, KindSpec, Object};
use crate::protocol::{Reason, Verdict};
use crate::tracking::{Unknown, View};
use export::{ANNOTATION, Export};
use readers::EndpointReader;

/// The planner's name, as marks store it.
const NAME: &str = "exports";
const MAX_EXPORTS: usize = 100;

impl Section for Exports {
    fn define(&self, _: SharedSettings<'_>) -> Vec<Definition> {
        let config = Arc::new(self.clone());
        let mut planners: Vec<Box<dyn Planner>> = Vec::new();
        if self.enabled {
            for (spec, reader) in readers::all_kinds(self) {
                planners.push(Box::new(ExportsPlanner { config: config.clone(), spec, reader }));
            }
        }
        let definition = Definition::new(NAME, self, Ok(planners));
        vec![Definition { paused: self.paused, status_condition: self.status_condition.clone(), ..definition }]
    }
}

/// Plans the exports of one kind. Each kind that has endpoints has its own planner.
struct ExportsPlanner {
    config: Arc<Exports>,
    spec: KindSpec,
    reader: EndpointReader,
}

fn bad_export(cause: impl std::fmt::Display) -> Verdict {
    Verdict::new(Reason::BadExport, format!("{cause}."))
}

impl ExportsPlanner {
    fn allowance(&self) -> Option<Allowance<'_>> {
        Some(Allowance { namespaces: &self.config.target_namespaces, config_key: "exports.targetNamespaces" })
    }

    fn try_plan(&self, subject: &Object, view: &mut View<'_>) -> Result<Plan, Unknown> {
        let is_address_space = matches!(self.reader, EndpointReader::AddressSpace);
        // Most subjects have no exports, and are not worth parsing.
        let may_export = subject.mentions(ANNOTATION) || is_address_space;
        let object = if may_export { subject.value() } else { Value::Null };
        let mut listed = if is_address_space { export::listed_in_endpoints(&object) } else { Vec::new() };
        listed.extend(export::listed_in_annotation(&object));
        if listed.is_empty() {
            return Ok(Plan::nothing(Reason::NotApplicable, "It lists no exports."));
        }
        if listed.len() > MAX_EXPORTS {
            return Ok(Plan::holding(Reason::BadExport, format!("It lists more than {MAX_EXPORTS} exports.")));
        }

        let mut draft = Draft::default();
        for (index, written) in listed.into_iter().enumerate() {
            let export = written.and_then(|written| written.parse(index + 1));
            match export.and_then(|export| Ok((export.target(&subject.key)?, export))) {
                // A typo may hide which export was meant, so none is taken to have been removed.
                Err(cause) => draft.hold_unclaimed(bad_export(cause)),
                Ok((target, export)) => match consent::refusal(&subject.key, &target, self.allowance(), view)? {
                    Some(refusal) => draft.note(refusal),
                    None => self.claim_export(&subject.key, &object, &export, target, &mut draft),
                },
            }
        }
        Ok(draft.finish("It lists these exports."))
    }

    /// Claims the export's target, or holds it while its content cannot be made.
    fn claim_export(&self, subject: &Key, object: &Value, export: &Export, target: Key, draft: &mut Draft) {
        let Some(endpoint) = self.reader.read(object, export.endpoint.as_deref()) else {
            let awaited = match &export.endpoint {
                Some(name) => format!("its endpoint {name:?}"),
                None => subject.to_string(),
            };
            let message = format!("{target} waits for {awaited} to have an address.");
            draft.hold(target, Verdict::new(Reason::Waiting, message));
            return;
        };
        match formats::content(export, &endpoint, &self.config.cluster_domain.0) {
            Ok(content) => {
                let adopt = if self.config.adopt { Adopt::OwnedBySubject } else { Adopt::Never };
                let policy = ClaimPolicy { adopt, ..ClaimPolicy::default() };
                let claim = Claim { target: target.clone(), body: Body::new(&content), policy };
                if !draft.claim(claim) {
                    draft.note(bad_export(format!("{target} is exported twice, differently; the first counts")));
                }
            }
            Err(cause) => {
                let verdict = bad_export(format!("{target}: {cause}"));
                draft.hold(target, verdict);
            }
        }
    }
}

impl Planner for ExportsPlanner {
    fn name(&self) -> &str {
        NAME
    }

    fn subjects(&self) -> &[Kind] {
        std::slice::from_ref(&self.spec.kind)
    }

    fn uses(&self) -> Vec<KindSpec> {
        let written = |name| KindSpec::written(&Kind::new("v1", name));
        let secret = KindSpec { delegated: true, ..written("Secret") };
        vec![self.spec.clone(), written("ConfigMap"), written("Service"), secret]
    }

    fn keeps(&self, _: &Kind) -> bool {
        false
    }

    fn lacks_consent(&self, subject: &Key, target: &Key, view: &mut View<'_>) -> bool {
        matches!(consent::refusal(subject, target, self.allowance(), view), Ok(Some(_)))
    }

    fn plan(&self, subject: &Object, view: &mut View<'_>) -> Plan {
        self.try_plan(subject, view).unwrap_or_else(Plan::from)
    }
}
