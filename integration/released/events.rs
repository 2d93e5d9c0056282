//! Events to post, with fixed ids and times, so that what they cause is the same in every run.

use serde_json::{Value, json};

use super::fields::text;
use crate::support::watch_event;

pub const TRACEPARENT: &str = "00-11111111111111111111111111111111-2222222222222222-01";

pub fn event(id: &str, action: &str, object: &Value) -> Value {
    let mut event = watch_event(action, object);
    event["id"] = json!(id);
    event["traceparent"] = json!(TRACEPARENT);
    event
}

/// The API server's record of a patch to this Namespace.
pub fn audit_record(namespace: &Value) -> Value {
    let name = text(namespace, "/metadata/name");
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Event",
        "level": "RequestResponse",
        "auditID": name,
        "stage": "ResponseComplete",
        "stageTimestamp": "2026-01-01T00:00:00.000000Z",
        "verb": "patch",
        "requestURI": format!("/api/v1/namespaces/{name}"),
        "user": {"username": "deployer", "groups": ["ci"]},
        "impersonatedUser": {"username": "alice"},
        "objectRef": {"apiVersion": "v1", "resource": "namespaces", "name": name},
        "responseStatus": {"code": 200},
        "responseObject": namespace,
    })
}

pub fn audit_event(id: &str, namespace: &Value) -> Value {
    let data = audit_record(namespace);
    json!({"specversion": "1.0", "id": id, "source": "test", "type": "dev.chandler.audit", "data": data})
}
