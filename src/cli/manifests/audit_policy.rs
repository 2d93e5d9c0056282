//! The API server's audit policy for a config: every write to a kind in use, and no credential.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::engine::Setup;

const WRITES: [&str; 5] = ["create", "update", "patch", "delete", "deletecollection"];

/// The first rule that matches decides, and a request that matches none is not recorded.
pub fn object(setup: &Setup) -> Value {
    let credentials = json!([
        {"group": "", "resources": ["secrets", "serviceaccounts/token"]},
        {"group": "authentication.k8s.io", "resources": ["tokenreviews"]},
    ]);
    let mut rules = vec![
        json!({"level": "Metadata", "verbs": WRITES, "resources": credentials}),
        json!({"level": "None", "verbs": ["get", "list", "watch"]}),
    ];
    // Of a CRD only the metadata is used, and its body is large.
    for (level, is_metadata_only) in [("Metadata", true), ("RequestResponse", false)] {
        let mut by_group: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        let specs = setup.kinds.iter().filter(|spec| spec.kind.is_metadata_only() == is_metadata_only);
        for spec in specs.filter(|spec| !spec.kind.is_secret()) {
            // These subresources change the object. Others, such as a pod's exec, say nothing about it.
            let parts: &[&str] =
                if spec.kind.is_namespace() { &["", "/status", "/finalize"] } else { &["", "/status", "/scale"] };
            let resources = parts.iter().map(|part| format!("{}{part}", spec.resource));
            by_group.entry(spec.kind.group()).or_default().extend(resources);
        }
        // A rule without resources would match every request.
        if !by_group.is_empty() {
            let resources = by_group.iter().map(|(group, resources)| json!({"group": group, "resources": resources}));
            rules.push(json!({"level": level, "verbs": WRITES, "resources": resources.collect::<Value>()}));
        }
    }
    json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": rules})
}
