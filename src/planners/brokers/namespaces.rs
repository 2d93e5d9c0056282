//! A selected namespace claims its Broker.

use std::sync::Arc;

use super::BrokersContext;
use crate::object::{Kind, KindSpec, Object};
use crate::planners::{Plan, Planner, not_selected};
use crate::protocol::Reason;
use crate::tracking::View;

pub struct NamespacePlanner {
    pub context: Arc<BrokersContext>,
}

impl Planner for NamespacePlanner {
    fn name(&self) -> &str {
        super::NAME
    }

    fn subjects(&self) -> &[Kind] {
        std::slice::from_ref(Kind::namespace())
    }

    fn uses(&self) -> Vec<KindSpec> {
        vec![KindSpec::written(Kind::broker())]
    }

    fn keeps(&self, _: &Kind) -> bool {
        self.context.config.keeps_released_brokers()
    }

    fn ignores_change(&self, old: &Object, new: &Object) -> bool {
        self.context.ignores_change(old, new)
    }

    fn plan(&self, namespace: &Object, _: &mut View<'_>) -> Plan {
        if let Some(exclusion) = self.context.exclusion_of(namespace) {
            return Plan::nothing(exclusion.reason, exclusion.message);
        }
        let selector = &self.context.config.namespace_selector;
        if !selector.matches(&namespace.labels) {
            return not_selected("brokers.namespaceSelector", selector, namespace);
        }
        let template = self.context.template_for(&namespace.labels);
        let claim = self.context.claim_broker(namespace.key.name(), &template.name, template);
        Plan::claiming(vec![claim], Reason::Selected, "brokers.namespaceSelector selects the namespace.")
    }
}
