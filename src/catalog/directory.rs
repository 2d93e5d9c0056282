//! Which of Backstage's Components a workload is.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::object::{Labels, Selector};
use crate::protocol::Component;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Directory {
    /// The ids are in lower case, since Backstage's own filters ignore case.
    by_id: HashMap<String, BTreeSet<Component>>,
    /// Those with a label selector, under each Kubernetes namespace that they can be linked in.
    selecting: HashMap<String, BTreeMap<Component, Selector>>,
}

impl Directory {
    /// A selector that cannot be read selects nothing, as in Backstage's own Kubernetes plugin.
    pub fn add(&mut self, component: Component) {
        if let Some(Ok(selector)) = component.label_selector.as_deref().map(Selector::parse)
            && selector != Selector::default()
        {
            for namespace in [&component.namespace].into_iter().chain(&component.kubernetes_namespace) {
                self.selecting.entry(namespace.clone()).or_default().insert(component.clone(), selector.clone());
            }
        }
        if let Some(id) = &component.id {
            self.by_id.entry(id.to_lowercase()).or_default().insert(component);
        }
    }

    fn with_id(&self, id: &str) -> impl Iterator<Item = &Component> + use<'_> {
        self.by_id.get(&id.to_lowercase()).into_iter().flatten()
    }

    /// Of the Components that have the id or select any of the labels, those in the Backstage namespace of the same
    /// name. Only if there are none, those anywhere that say which Kubernetes namespace they are in.
    pub fn components(&self, id: Option<&str>, labels: &[&Labels], namespace: &str) -> Vec<String> {
        let selecting = self.selecting.get(namespace).into_iter().flatten();
        let selecting = selecting.filter(|(_, selector)| labels.iter().any(|labels| selector.matches(labels)));
        let with_id = id.into_iter().flat_map(|id| self.with_id(id));
        let candidates: BTreeSet<&Component> = with_id.chain(selecting.map(|(component, _)| component)).collect();
        let those = |is_linked: &dyn Fn(&Component) -> bool| -> Vec<String> {
            candidates.iter().filter(|component| is_linked(component)).map(|component| component.reference()).collect()
        };
        let local = those(&|component| component.namespace == namespace);
        if local.is_empty() {
            those(&|component| component.kubernetes_namespace.as_deref() == Some(namespace))
        } else {
            local
        }
    }

    /// A Component with the id that does not say which Kubernetes namespace it is in.
    pub fn unplaced(&self, id: &str) -> Option<&Component> {
        self.with_id(id).find(|component| component.kubernetes_namespace.is_none())
    }
}

impl FromIterator<Component> for Directory {
    fn from_iter<I: IntoIterator<Item = Component>>(components: I) -> Self {
        let mut directory = Self::default();
        for component in components {
            directory.add(component);
        }
        directory
    }
}
