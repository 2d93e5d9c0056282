//! `manifests rbac` for a hub, which asks its own API server only who a reader is and which clusters they may see.

use serde_json::{Value, json};

use super::name_for;
use super::needs::RBAC;
use super::rbac::{account, rule};
use crate::settings::{Access, ClusterSettings};

/// The names differ from a worker's, so that the hub's own cluster can be one of its members.
pub fn objects(settings: &ClusterSettings, namespace: &str) -> Vec<Value> {
    let name = name_for(settings, Some("hub"));
    if settings.cluster.access == Access::None {
        return account(&name, namespace, Vec::new(), Vec::new());
    }
    let reviews = vec![
        rule("authentication.k8s.io", "tokenreviews", &["create"]),
        rule("authorization.k8s.io", "subjectaccessreviews", &["create"]),
    ];
    let mut objects = account(&name, namespace, reviews, Vec::new());
    // It is bound to nobody. Whoever is given it sees every cluster.
    objects.push(json!({
        "apiVersion": format!("{RBAC}/v1"),
        "kind": "ClusterRole",
        "metadata": {"name": name_for(settings, Some("hub-reader"))},
        "rules": [rule("chandler.dev", "clusters", &["get"])],
    }));
    objects
}
