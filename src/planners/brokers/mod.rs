//! A Broker for each selected namespace.

use std::sync::Arc;

use serde_json::json;

use super::{Adopt, Body, Claim, Plan, Planner, Policy, Reason};
use crate::config::{Brokers, Config, Patterns};
use crate::object::{Key, Kind, KindSpec, Object, OnRelease, name};
use crate::tracking::View;

pub fn planners(config: &Config) -> Vec<Box<dyn Planner>> {
    if !config.brokers.enabled {
        return Vec::new();
    }
    vec![Box::new(Namespaces {
        config: config.brokers.clone(),
        protected: config.protected_namespaces.clone(),
        body: Body::new(&json!({})),
    })]
}

struct Namespaces {
    config: Brokers,
    protected: Patterns,
    body: Arc<Body>,
}

impl Planner for Namespaces {
    fn name(&self) -> &str {
        "brokers"
    }

    fn subject(&self) -> &Kind {
        Kind::namespace()
    }

    fn uses(&self) -> Vec<KindSpec> {
        vec![KindSpec::written(Kind::broker())]
    }

    fn keeps(&self, _: &Kind) -> bool {
        self.config.on_release == OnRelease::Keep
    }

    fn plan(&self, namespace: &Object, _: &mut View<'_>) -> Plan {
        let (name, selector) = (namespace.key.name(), &self.config.namespace_selector);
        if self.protected.matches(name) {
            return Plan::nothing(Reason::Protected, "protectedNamespaces lists this namespace.");
        }
        if namespace.terminating {
            return Plan::nothing(Reason::Terminating, "The namespace is being deleted.");
        }
        if namespace.labels.get(Brokers::INJECTION) == Some("disabled") {
            return Plan::nothing(Reason::OptedOut, format!("The label {}=disabled opts out.", Brokers::INJECTION));
        }
        if !selector.matches(&namespace.labels) {
            let advice = match selector.remedy(&namespace.labels) {
                // Nobody can change this label.
                Some(edits) if !edits.contains("kubernetes.io/metadata.name") => {
                    format!("This would: kubectl label --overwrite namespace {name} {edits}")
                }
                _ => "No label would; change the selector.".to_owned(),
            };
            return Plan::nothing(
                Reason::NotSelected,
                format!("brokers.namespaceSelector does not select it. {advice}"),
            );
        }
        let claim = Claim {
            target: Key::new(Kind::broker(), name, &name::shorten(&self.config.name, name::limit_for(Kind::broker()))),
            body: self.body.clone(),
            policy: Policy { on_release: self.config.on_release, adopt: Adopt::Never, satisfied_by_other: true },
        };
        Plan::claiming(vec![claim], Reason::Selected, "brokers.namespaceSelector selects the namespace.")
    }
}
