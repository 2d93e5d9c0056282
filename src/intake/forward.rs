//! Makes an event fit to pass on. A topic has more readers, and a longer memory, than one HTTP request.

use bytes::Bytes;
use cloudevents::{AttributesWriter, Event};
use serde_json::Value;

use super::{Envelope, audit};
use crate::object::{Kind, Kinds, marks, secret};
use crate::syntax::json;

/// Drops Secret data, and managedFields except on a target, whose drift is judged by them.
pub fn trim(kind: &Kind, object: &mut Value) {
    if kind.is_metadata_only() {
        secret::strip(object);
    }
    if let Some(metadata) = object.get_mut("metadata")
        && metadata["labels"][marks::INSTANCE].is_null()
    {
        json::take(metadata, "managedFields");
    }
}

/// The event as it came, except that Secret data is gone and audit events are cut down to the writes that count.
pub fn without_secrets(envelope: Envelope<'_>, kinds: &Kinds) -> (Event, Bytes) {
    let mut event = envelope.event();
    let original = envelope.bytes();
    let mut data = envelope.into_json_if_any().unwrap_or_default();
    if audit::recognises(&data) || cloudevents::AttributesReader::ty(&event) == super::event::AUDIT {
        event.set_datacontenttype(Some("application/json"));
        return (event, reduced_writes(data, kinds).into());
    }
    if data["kind"] != "Secret" || data["apiVersion"] != "v1" {
        return (event, original);
    }
    if let Some(items) = data.get_mut("items").and_then(Value::as_array_mut) {
        for item in items {
            secret::strip(item);
        }
    } else if data["metadata"].is_object() {
        secret::strip(&mut data);
    }
    event.set_datacontenttype(Some("application/json"));
    (event, data.to_string().into())
}

/// An EventList of those audit events in the data that are writes to a kind in use, each cut down.
fn reduced_writes(data: Value, kinds: &Kinds) -> String {
    let mut writes = Vec::new();
    audit::each_event(data, |_, event| {
        if let Ok(event) = event
            && let Some(spec) = audit::written_kind(&event, kinds)
        {
            writes.push(audit::reduce(&spec.kind, event).to_string());
        }
    });
    format!(r#"{{"apiVersion":"audit.k8s.io/v1","items":[{}],"kind":"EventList"}}"#, writes.join(","))
}
