//! Which of Backstage's Components a subscriber is.

use std::collections::{BTreeSet, HashMap};

use crate::protocol::Component;

/// By id in lower case, since Backstage's own filters ignore case.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Directory(HashMap<String, BTreeSet<Component>>);

impl Directory {
    pub fn add(&mut self, component: Component) {
        self.0.entry(component.id.to_lowercase()).or_default().insert(component);
    }

    /// Those with the id in the Backstage namespace of the same name. Only if there are none, those with the id
    /// anywhere that say which Kubernetes namespace they are in.
    pub fn consumers(&self, id: &str, namespace: &str) -> Vec<String> {
        let those = |fits: &dyn Fn(&Component) -> bool| -> Vec<String> {
            self.0
                .get(&id.to_lowercase())
                .into_iter()
                .flatten()
                .filter(|component| fits(component))
                .map(Component::reference)
                .collect()
        };
        Some(those(&|component| component.namespace == namespace))
            .filter(|local| !local.is_empty())
            .unwrap_or_else(|| those(&|component| component.kubernetes_namespace.as_deref() == Some(namespace)))
    }
}

impl FromIterator<Component> for Directory {
    fn from_iter<I: IntoIterator<Item = Component>>(components: I) -> Self {
        let mut directory = Self::default();
        components.into_iter().for_each(|component| directory.add(component));
        directory
    }
}
