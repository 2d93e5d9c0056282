//! A selected namespace claims its Broker.

use std::sync::Arc;

use super::Shared;
use crate::object::{Kind, KindSpec, Object, OnRelease};
use crate::planners::{Plan, Planner, not_selected};
use crate::protocol::Reason;
use crate::tracking::View;

pub struct Namespaces(pub Arc<Shared>);

impl Planner for Namespaces {
    fn name(&self) -> &str {
        super::NAME
    }

    fn subject(&self) -> &Kind {
        Kind::namespace()
    }

    fn uses(&self) -> Vec<KindSpec> {
        vec![KindSpec::written(Kind::broker())]
    }

    fn keeps(&self, _: &Kind) -> bool {
        self.0.config.on_release == OnRelease::Keep
    }

    fn plan(&self, namespace: &Object, _: &mut View<'_>) -> Plan {
        let selector = &self.0.config.namespace_selector;
        if let Some(verdict) = self.0.veto(namespace) {
            return Plan::nothing(verdict.reason, verdict.message);
        }
        if !selector.matches(&namespace.labels) {
            return not_selected("brokers.namespaceSelector", selector, namespace);
        }
        let shape = self.0.shape(&namespace.labels);
        let claim = self.0.claim(namespace.key.name(), &shape.name, shape);
        Plan::claiming(vec![claim], Reason::Selected, "brokers.namespaceSelector selects the namespace.")
    }
}
