//! The audit webhook: each real write to a kind in use becomes one event. Reads and Secret data stop here.

use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Relay;
use super::wire::{MAX_DATA_BYTES, trim};
use crate::intake::{audit, event};
use crate::object::{Kind, json};
use crate::results::Delivery;

/// The API server waits 30 s, and then retries the whole batch.
const PATIENCE: Duration = Duration::from_secs(9);

#[derive(Debug, thiserror::Error)]
pub enum AuditError {
    #[error("not an audit EventList: {0}")]
    Malformed(String),
    #[error("the sink has not taken every event of the batch")]
    Unpublished,
}

impl Relay {
    pub async fn publish_audit(&self, body: &[u8]) -> Result<(), AuditError> {
        #[derive(serde::Deserialize)]
        struct EventList<'a> {
            #[serde(borrow)]
            items: Vec<&'a RawValue>,
        }
        // serde's own message could quote the body.
        let malformed =
            |error: serde_json::Error| AuditError::Malformed(format!("no list of items, at line {}", error.line()));
        let list: EventList<'_> = serde_json::from_slice(body).map_err(malformed)?;
        let setup = self.setup();
        let mut events = Vec::new();
        for item in list.items.into_iter().map(json::parse_pruned) {
            let Some(spec) = audit::written_kind(&item, &setup.kinds) else { continue };
            let reduced = reduce(&spec.kind, item);
            let (namespace, name) =
                (json::text(&reduced, "/objectRef/namespace"), json::text(&reduced, "/objectRef/name"));
            let subject =
                format!("{}/{}/{name}", spec.kind, if spec.kind.is_cluster_scoped() { "" } else { namespace });
            let data = reduced.to_string();
            // A caller can choose its auditID, so that alone is not unique.
            let id = crate::object::name::digest([&data]);
            events.push(self.origin.event(
                event::AUDIT,
                &id,
                &subject,
                [("partitionkey", subject.as_str())],
                data.into(),
            ));
        }
        let deliveries: Vec<_> = events.iter().map(|event| self.publish(event)).collect();
        let all_done = stream::iter(deliveries)
            .buffer_unordered(self.sink.concurrency())
            .fold(true, async |done, delivery| done && matches!(delivery, Delivery::Done));
        if tokio::time::timeout(PATIENCE, all_done).await == Ok(true) { Ok(()) } else { Err(AuditError::Unpublished) }
    }
}

/// Only what the worker reads, so that nothing else can leak: not the request's body, nor annotations that quote it.
fn reduce(kind: &Kind, mut event: Value) -> Value {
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
    if let Some(name) =
        names.into_iter().find(|name| name.is_string()).filter(|_| reduced["objectRef"]["name"].is_null())
    {
        reduced["objectRef"]["name"] = name.clone();
    }
    match json::text(&response, "/kind") {
        "" | "Table" => return reduced,
        "Status" => response = json!({"kind": "Status", "details": {"uid": response["details"]["uid"]}}),
        name if name.ends_with("List") => {
            let items = json::take_items(&mut response, "items").into_iter().map(|mut item| {
                trim(kind, &mut item);
                json!({"metadata": item["metadata"]})
            });
            let items: Value = items.collect();
            response = json!({"kind": response["kind"], "items": items});
        }
        _ => trim(kind, &mut response),
    }
    if response.to_string().len() <= MAX_DATA_BYTES {
        reduced["responseObject"] = response;
    } else {
        reduced["annotations"]["audit.k8s.io/truncated"] = "true".into();
    }
    reduced
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::intake::Intake;
    use crate::intake::audit::tests::{captured_events, captured_kinds};

    #[test]
    fn a_reduced_event_says_the_same_and_holds_no_secret() {
        let kinds = captured_kinds();
        let mut compared = 0;
        for event in captured_events("audit.jsonl").into_iter().chain(captured_events("audit-metadata-level.jsonl")) {
            let Some(spec) = audit::written_kind(&event, &kinds) else { continue };
            let reduced = reduce(&spec.kind, event.clone());
            assert!(!reduced.to_string().contains("made-up-") && !reduced.to_string().contains("bWFkZS11c"));
            let [whole, less] = [event, reduced].map(|event| {
                let mut intake = Intake::default();
                audit::read(event, &kinds, &mut intake);
                intake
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
}
