//! What a tenant can put into a cluster to get in the worker's way.

use serde_json::json;

use super::Cluster;

impl Cluster {
    /// Makes a ConfigMap whose marks say that the planner has made it, for a subject that does not exist.
    pub fn imitate_marks(&self, namespace: &str, name: &str, planner: &str) {
        let annotations = json!({
            "chandler.dev/target": format!("ConfigMap/{namespace}/{name}"),
            "chandler.dev/hash": "0",
            "chandler.dev/writes": "1",
            "chandler.dev/on-release": "delete",
            "chandler.dev/claimants": json!([format!("{planner}/Namespace.v1//nobody")]).to_string(),
        });
        let labels = json!({"chandler.dev/instance": "default"});
        let metadata = json!({"namespace": namespace, "name": name, "labels": labels, "annotations": annotations});
        self.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
    }

    /// Gives the namespace a quota of no ConfigMaps. No controller runs, so this fills in its status too.
    pub fn forbid_config_maps_by_quota(&self, namespace: &str) {
        let none = json!({"configmaps": "0"});
        let metadata = json!({"namespace": namespace, "name": "none"});
        self.apply(&json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": none}}));
        let path = format!("/api/v1/namespaces/{namespace}/resourcequotas/none/status");
        self.patch(&path, &json!({"status": {"hard": none, "used": none}}));
    }
}
