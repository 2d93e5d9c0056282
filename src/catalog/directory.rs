//! Which of Backstage's Components a subscriber is.

use std::collections::{BTreeSet, HashMap};

use crate::protocol::Component;

/// The Components by id in lower case, since Backstage's own filters ignore case.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Directory(HashMap<String, BTreeSet<Component>>);

impl Directory {
    pub fn add(&mut self, component: Component) {
        self.0.entry(component.id.to_lowercase()).or_default().insert(component);
    }

    /// The Components with the id in the Backstage namespace of the same name. Only if there are none, those with
    /// the id anywhere that say which Kubernetes namespace they are in.
    pub fn consumers(&self, id: &str, namespace: &str) -> Vec<String> {
        let Some(with_id) = self.0.get(&id.to_lowercase()) else { return Vec::new() };
        let local = with_id.iter().filter(|component| component.namespace == namespace);
        let local: Vec<String> = local.map(Component::reference).collect();
        if !local.is_empty() {
            return local;
        }
        let is_annotated = |component: &&Component| component.kubernetes_namespace.as_deref() == Some(namespace);
        with_id.iter().filter(is_annotated).map(Component::reference).collect()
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
