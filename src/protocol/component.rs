//! A team's Component in Backstage: a fact from outside the cluster.

use serde_json::Value;

use crate::object::name;
use crate::syntax::json;

/// A label in Kubernetes, and an annotation in Backstage. It is what ties the two together.
pub const KUBERNETES_ID: &str = "backstage.io/kubernetes-id";
pub const KUBERNETES_NAMESPACE: &str = "backstage.io/kubernetes-namespace";
pub const LABEL_SELECTOR: &str = "backstage.io/kubernetes-label-selector";
/// On each entity of ours: the object that it describes.
pub const DESCRIBES: &str = "chandler.dev/object";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Component {
    /// It has an id, a label selector, or both.
    pub id: Option<String>,
    pub label_selector: Option<String>,
    /// The namespace in Backstage. It and the name are lowercase, since Backstage ignores their case.
    pub namespace: String,
    pub name: String,
    pub kubernetes_namespace: Option<String>,
}

impl Component {
    /// None for an entity that cannot be a consumer.
    pub fn parse(entity: &Value) -> Option<Self> {
        let annotation = |key: &str| entity["metadata"]["annotations"][key].as_str().map(str::to_owned);
        let namespace = entity["metadata"]["namespace"].as_str().unwrap_or("default").to_ascii_lowercase();
        let name = json::text(entity, "/metadata/name").to_ascii_lowercase();
        let is_theirs =
            json::text(entity, "/kind").eq_ignore_ascii_case("Component") && annotation(DESCRIBES).is_none();
        let component = Self {
            id: annotation(KUBERNETES_ID),
            label_selector: annotation(LABEL_SELECTOR),
            namespace,
            name,
            kubernetes_namespace: annotation(KUBERNETES_NAMESPACE),
        };
        let has_workload = component.id.is_some() || component.label_selector.is_some();
        if is_theirs && has_workload && name::is_entity_ref(&component.reference()) { Some(component) } else { None }
    }

    pub fn reference(&self) -> String {
        format!("component:{}/{}", self.namespace, self.name)
    }
}
