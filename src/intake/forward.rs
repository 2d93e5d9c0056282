//! Makes an event fit to pass on. A topic has more readers, and a longer memory, than one HTTP request.

use bytes::Bytes;
use cloudevents::{AttributesReader, AttributesWriter, Event};
use serde_json::{Map, Value};

use super::audit::{self, Declared};
use super::event::Content;
use super::kafka::Record;
use super::payload::{Payload, Room};
use super::{Envelope, Intake, MAX_FORWARDED_BYTES};
use crate::object::{Kind, Kinds, marks, secret};
use crate::syntax::json;

/// The extension that lists the topics to which we have appended an event, each by its digest.
const APPENDED_TO: &str = "chandlertopics";
const REFERENCE_FIELDS: &[&str] = &["apiVersion", "kind", "namespace", "name"];
const LISTING_FIELDS: &[&str] =
    &["apiVersion", "kind", "id", "selector", "resourceVersion", "page", "pages", "items", "hints"];

/// Drops Secret data, and managedFields except on a target or a possible host, whose drift is judged by them.
pub fn trim(kind: &Kind, object: &mut Value) {
    if kind.is_metadata_only() {
        secret::strip(kind, object);
    }
    if let Some(metadata) = object.get_mut("metadata")
        && metadata["labels"][marks::INSTANCE].is_null()
        && !kind.detail().parts
    {
        json::take(metadata, "managedFields");
    }
}

/// The events to pass on for one that said `intake`. They hold what was understood of it, and no Secret data.
pub fn understood_part(envelope: Envelope<'_>, intake: &Intake, kinds: &Kinds) -> Vec<(Event, Bytes)> {
    let Some(first) = intake.observations.first() else { return Vec::new() };
    let kind = first.change.kind();
    let is_secret = kind.is_secret();
    let mut event = envelope.event();
    event.set_datacontenttype(Some("application/json"));
    let room = &mut Room::default();
    let data = match Content::of(envelope.ty()) {
        Content::Result => return Vec::new(),
        Content::Audit(declared) => return numbered(&event, lists_of_writes(envelope.into_payload(), declared, kinds)),
        Content::Reference => envelope.into_json(room).map(|data| only(REFERENCE_FIELDS, data).to_string().into()),
        Content::Object | Content::DeletedObject if is_secret => envelope.into_json(room).map(|mut object| {
            secret::strip(kind, &mut object);
            object.to_string().into()
        }),
        Content::Listing if is_secret => {
            envelope.into_json(room).map(|data| listing_of_secrets(kind, data).to_string().into())
        }
        Content::Object | Content::DeletedObject | Content::Listing => envelope.into_text(room),
    };
    data.map(|data| vec![(event, data)]).unwrap_or_default()
}

fn only(fields: &[&str], mut data: Value) -> Value {
    let present = fields.iter().filter_map(|field| data.as_object_mut()?.remove_entry(*field));
    present.collect::<Map<_, _>>().into()
}

fn listing_of_secrets(kind: &Kind, data: Value) -> Value {
    let mut listing = only(LISTING_FIELDS, data);
    for item in listing.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten() {
        secret::strip(kind, item);
    }
    for hint in listing.get_mut("hints").and_then(Value::as_array_mut).into_iter().flatten() {
        *hint = only(REFERENCE_FIELDS, hint.take());
    }
    listing
}

/// The writes to kinds in use, each cut down, in EventLists of a size that a topic takes.
fn lists_of_writes(payload: Payload, declared: Declared, kinds: &Kinds) -> Vec<Bytes> {
    let mut lists: Vec<Vec<String>> = Vec::new();
    let mut bytes_in_last = 0;
    // The faults have been reported by the first reading.
    let _ = audit::each_event(payload, declared, &mut Room::default(), |_, event| {
        let Ok(event) = event else { return };
        let Some(spec) = audit::written_kind(&event, kinds) else { return };
        let write = audit::reduce(&spec.kind, event).to_string();
        let bytes = write.len();
        bytes_in_last += bytes;
        match lists.last_mut() {
            Some(last) if bytes_in_last <= MAX_FORWARDED_BYTES => last.push(write),
            _ => {
                lists.push(vec![write]);
                bytes_in_last = bytes;
            }
        }
    });
    let to_list = |items: String| format!(r#"{{"apiVersion":"audit.k8s.io/v1","items":[{items}],"kind":"EventList"}}"#);
    lists.into_iter().map(|items| to_list(items.join(",")).into()).collect()
}

/// One event for each part of the data. All but the first have their number in their id.
fn numbered(event: &Event, parts: Vec<Bytes>) -> Vec<(Event, Bytes)> {
    let with_number = |(data, number): (Bytes, usize)| {
        let mut part = event.clone();
        if number > 1 {
            part.set_id(format!("{}-{number}", event.id()));
        }
        (part, data)
    };
    parts.into_iter().zip(1..).map(with_number).collect()
}

/// Notes in an event in binary mode that it is being appended to the topic with this digest.
pub fn mark_as_appended(record: &mut Record, topic_digest: &str) {
    let header = format!("ce_{APPENDED_TO}");
    let earlier = record.headers.extract_if(.., |(name, _)| *name == header).filter_map(|(_, value)| value);
    let digests: Vec<Bytes> = earlier.chain([Bytes::from(topic_digest.to_owned())]).collect();
    record.headers.push((header, Some(digests.join(&b'.').into())));
}

/// Whether the event has come out of that topic, as when the topic is a Broker's and a Trigger posts it to us.
pub fn was_appended(envelope: &Envelope<'_>, topic_digest: &str) -> bool {
    envelope.extension(APPENDED_TO).is_some_and(|digests| digests.split('.').any(|digest| digest == topic_digest))
}
