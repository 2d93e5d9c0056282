//! Cuts an audit event down for passing on, by the relay or into Kafka.

use serde_json::{Value, json};

use crate::intake::MAX_FORWARDED_BYTES;
use crate::intake::forward::trim;
use crate::object::Kind;
use crate::syntax::json;

/// Only what the worker reads, so that nothing else can leak: not the request's body, nor annotations that quote it.
pub fn reduce(kind: &Kind, mut event: Value) -> Value {
    let mut response = json::take(&mut event, "responseObject");
    let mut reduced = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Event"});
    for field in ["level", "auditID", "stage", "verb", "requestURI", "objectRef", "stageTimestamp"] {
        reduced[field] = json::take(&mut event, field);
    }
    for path in [
        &["user", "username"][..],
        &["impersonatedUser", "username"],
        &["responseStatus", "code"],
        &["responseStatus", "details", "uid"],
        &["requestObject", "propagationPolicy"],
        &["annotations", "audit.k8s.io/truncated"],
    ] {
        let value = path.iter().fold(&event, |value, key| &value[key]);
        if !value.is_null() {
            *path.iter().fold(&mut reduced, |value, key| &mut value[key]) = value.clone();
        }
    }
    // With generateName only the response has the name, and the response may be dropped.
    let names = [&response["metadata"]["name"], &response["rows"][0]["object"]["metadata"]["name"]];
    if reduced["objectRef"]["name"].is_null()
        && let Some(name) = names.into_iter().find(|name| name.is_string())
    {
        reduced["objectRef"]["name"] = name.clone();
    }
    match json::text(&response, "/kind") {
        "" | "Table" => return reduced,
        "Status" => response = json!({"kind": "Status", "details": {"uid": response["details"]["uid"]}}),
        // A kind's own name may end like a list's, as AccessList does.
        name if name.ends_with("List") && name != kind.name() => {
            let items = json::take_items(&mut response, "items").into_iter().map(|mut item| {
                trim(kind, &mut item);
                json!({"metadata": item["metadata"]})
            });
            let items: Value = items.collect();
            response = json!({"kind": response["kind"], "items": items});
        }
        _ => trim(kind, &mut response),
    }
    if response.to_string().len() <= MAX_FORWARDED_BYTES {
        reduced["responseObject"] = response;
    } else {
        reduced["annotations"]["audit.k8s.io/truncated"] = "true".into();
    }
    reduced
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::intake::audit;
    use crate::intake::audit::tests::{captured_events, captured_kinds};
    use crate::intake::payload::Payload;

    #[test]
    fn a_reduced_event_says_the_same_and_holds_no_secret() {
        let kinds = captured_kinds();
        let mut compared = 0;
        for event in captured_events("audit.jsonl").into_iter().chain(captured_events("audit-metadata-level.jsonl")) {
            let Some(spec) = audit::written_kind(&event, &kinds) else { continue };
            let reduced = reduce(&spec.kind, event.clone());
            assert!(!reduced.to_string().contains("made-up-") && !reduced.to_string().contains("bWFkZS11c"));
            let [whole, less] = [event, reduced].map(|event| {
                audit::read(Payload::Json(event), audit::Declared::Audit, &kinds, &mut Default::default())
                    .observations
                    .into_iter()
                    .map(|observation| format!("{:?}", observation.change))
                    .collect::<Vec<_>>()
            });
            // A Table's version is dropped with it.
            if !whole.iter().any(|change| change.starts_with("Hint")) {
                assert_eq!(whole, less);
                compared += 1;
            }
        }
        assert!(compared > 50, "{compared}");
    }

    #[test]
    fn an_object_whose_kind_ends_in_list_is_not_taken_for_a_list() {
        let object = json!({
            "apiVersion": "example.com/v1",
            "kind": "AccessList",
            "metadata": {"namespace": "shop", "name": "a", "uid": "u"},
            "spec": {"users": ["alice"]},
        });
        let event = json!({"verb": "create", "objectRef": {"name": "a"}, "responseObject": object});
        assert_eq!(reduce(&Kind::new("example.com/v1", "AccessList"), event)["responseObject"], object);
    }
}
