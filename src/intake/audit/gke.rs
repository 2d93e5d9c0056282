//! GKE rewrites an audit event as a Cloud Logging entry. This turns it back.

use serde_json::{Value, json};

use crate::syntax::json;

/// None for an entry that is not about the Kubernetes API, or whose request has not ended.
pub fn event_of(mut entry: Value) -> Option<Value> {
    let mut payload = json::take(&mut entry, "protoPayload");
    let is_unfinished = entry["operation"]["first"] == true && entry["operation"]["last"] != true;
    if payload["serviceName"] != "k8s.io" || is_unfinished {
        return None;
    }
    let [request, response] = ["request", "response"].map(|key| {
        let mut body = json::take(&mut payload, key);
        json::take(&mut body, "@type");
        // What GKE has left out says so in place of the object.
        if body.get("kind").is_some() || key == "request" { body } else { Value::Null }
    });
    // `core/v1/namespaces/team-a/configmaps/settings`. A Namespace is `core/v1/namespaces/team-a`, perhaps twice over.
    let parts: Vec<&str> = json::text(&payload, "/resourceName").split('/').collect();
    let [group, version, path @ ..] = &parts[..] else { return None };
    let (namespace, path) = match path {
        ["namespaces", _, "status" | "finalize"] => ("", path),
        ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
        _ => ("", path),
    };
    let part = |index: usize| path.get(index).copied().unwrap_or_default();
    // The status is gRPC's, and 0 may be left out. The request's URL is gone, and a label marks a dry run.
    let succeeded = payload["status"]["code"].as_u64().unwrap_or(0) == 0;
    let is_dry = !entry["labels"]["command.gke.io/dryRun"].is_null();
    Some(json!({
        "auditID": entry["insertId"],
        "level": if response.is_null() { "Metadata" } else { "RequestResponse" },
        "stage": "ResponseComplete",
        "stageTimestamp": entry["timestamp"],
        "verb": json::text(&payload, "/methodName").rsplit('.').next(),
        "requestURI": if is_dry { "?dryRun=All" } else { "" },
        "user": {"username": payload["authenticationInfo"]["principalEmail"]},
        "objectRef": {
            "apiGroup": if *group == "core" { "" } else { group },
            "apiVersion": version,
            "namespace": namespace,
            "resource": part(0),
            "name": Some(part(1)).filter(|name| !name.is_empty()),
            "subresource": part(2),
        },
        "responseStatus": {"code": if succeeded { 200 } else { 400 }},
        "requestObject": request,
        "responseObject": response,
    }))
}

#[cfg(test)]
mod tests {
    use super::super::tests::said;
    use super::*;

    fn entry(method: &str, resource: &str, response: Value) -> Value {
        let payload = json!({"serviceName": "k8s.io", "methodName": method, "resourceName": resource, "status": {}, "response": response});
        json!({"insertId": "1", "operation": {"first": true, "last": true}, "protoPayload": payload})
    }

    fn namespace() -> Value {
        json!({"@type": "core.k8s.io/v1.Namespace", "apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a", "uid": "u"}})
    }

    #[test]
    fn an_entry_says_what_its_audit_event_did() {
        let deleted = json!({"kind": "Status", "details": {"uid": "u"}});
        for (method, resource, response, expected) in [
            ("io.k8s.core.v1.namespaces.create", "core/v1/namespaces/a", namespace(), "seen Namespace a"),
            ("io.k8s.core.v1.namespaces.patch", "core/v1/namespaces/a/namespaces/a", namespace(), "seen Namespace a"),
            ("io.k8s.core.v1.namespaces.status.update", "core/v1/namespaces/a/status", namespace(), "seen Namespace a"),
            ("io.k8s.core.v1.namespaces.get", "core/v1/namespaces/a", namespace(), ""),
            ("io.k8s.core.v1.secrets.update", "core/v1/namespaces/a/secrets/s", Value::Null, "hint Secret a/s"),
            (
                "dev.knative.eventing.v1.brokers.delete",
                "eventing.knative.dev/v1/namespaces/a/brokers/b",
                deleted,
                "gone Broker a/b",
            ),
        ] {
            assert_eq!(said(event_of(entry(method, resource, response)).unwrap()), expected, "{method}");
        }
    }

    #[test]
    fn a_failure_and_a_dry_run_say_nothing() {
        let [mut failed, mut dry] =
            [(); 2].map(|()| entry("io.k8s.core.v1.namespaces.create", "core/v1/namespaces/a", namespace()));
        failed["protoPayload"]["status"]["code"] = 7.into();
        dry["labels"] = json!({"command.gke.io/dryRun": "All"});
        assert_eq!([failed, dry].map(|entry| said(event_of(entry).unwrap())), ["", ""]);
    }
}
