//! One document of a file, recognised by its content.

use std::collections::BTreeSet;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::audit::{self, Declared};
use super::payload::{Payload, Room};
use super::{Envelope, Intake, Listings, event, sighting};
use crate::object::{Key, Kinds, Observation, marks, name, require_rule_object, resembles_rule_object};
use crate::protocol::Component;
use crate::syntax::{Malformed, json};

/// The fault of a document that is well formed, and is none of ours.
pub const FOREIGN: &str = "not a CloudEvent, audit event, watch event or Kubernetes object";

pub struct DocumentReader<'a> {
    pub kinds: &'a Kinds,
    /// The kinds for an object with our label. There may be more of them, of which no other object is looked at.
    pub kinds_of_targets: &'a Kinds,
    /// Where a hand-written object goes if it names no namespace.
    pub default_namespace: &'a str,
    /// The namespaces that hand-written objects are in. Their Namespace may have been left out.
    pub mentioned: BTreeSet<String>,
    /// The hand-written objects that have been read since this was last emptied.
    pub defined: Vec<Key>,
    /// A Rule object has been passed over, since that kind is not in use.
    pub has_unused_rule: bool,
}

impl DocumentReader<'_> {
    pub fn read(&mut self, value: Value) -> Intake {
        let mut intake = Intake::default();
        let kind = json::text(&value, "/kind").to_owned();
        if value.is_null() {
            // An empty document.
        } else if value.get("specversion").is_some() {
            return Envelope::structured(value)
                .map_or_else(Intake::from, |envelope| event::read(envelope, self.kinds, Listings::Facts));
        } else if audit::recognises(&value) {
            return audit::read(Payload::Json(value), Declared::Audit, self.kinds, &mut Room::default());
        } else if let Value::Array(members) = value {
            self.read_members(members, &mut intake);
        } else if is_list(&value, &kind) {
            self.read_members(items_of_list(value, &kind), &mut intake);
        } else if value["headers"].is_object() && value["body"].is_string() {
            return self.recorded_request(&value);
        } else if kind.is_empty() && value["object"].is_object() {
            intake.add(None, self.watch_event(value));
        } else if json::text(&value, "/apiVersion").starts_with("backstage.io/") {
            if let Some(component) = Component::parse(&value) {
                intake.components.push(component);
            }
        } else if value.get("apiVersion").is_some() || !kind.is_empty() {
            intake.add(None, self.object(value));
        } else {
            intake.add(None, Err(Malformed::new(FOREIGN)));
        }
        intake
    }

    fn read_members(&mut self, members: Vec<Value>, intake: &mut Intake) {
        for (index, member) in members.into_iter().enumerate() {
            let read = self.read(member);
            intake.observations.extend(read.observations);
            intake.components.extend(read.components);
            for fault in read.faults {
                intake.add(Some(index), Err(Malformed(fault.to_string())));
            }
        }
    }

    fn watch_event(&self, mut value: Value) -> Result<Vec<Observation>, Malformed> {
        let object = json::take(&mut value, "object");
        match json::text(&value, "/type") {
            "ADDED" | "MODIFIED" => sighting::seen(object, self.kinds),
            "DELETED" => sighting::deleted(object, self.kinds),
            "BOOKMARK" | "ERROR" => Ok(Vec::new()),
            _ => Err(Malformed::new("a watch event's type must be ADDED, MODIFIED, DELETED, BOOKMARK or ERROR")),
        }
    }

    /// `{"headers": {…}, "body": "…"}`: a request to a sink, as a recorder saved it.
    fn recorded_request(&self, value: &Value) -> Intake {
        let header = |(name, value): (&String, &Value)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::from_bytes(value.as_str()?.as_bytes()).ok()?))
        };
        let headers: HeaderMap = value["headers"].as_object().into_iter().flatten().filter_map(header).collect();
        let body = Bytes::from(json::text(value, "/body").to_owned());
        let mut intake = Intake::default();
        for envelope in super::http::decode(&headers, &body) {
            let read = match envelope {
                Ok(envelope) => event::read(envelope, self.kinds, Listings::Facts),
                Err(error) => Malformed(error.to_string()).into(),
            };
            intake.observations.extend(read.observations);
            intake.faults.extend(read.faults);
            intake.cause = read.cause;
        }
        intake
    }

    /// Fills in what the API server would, if the object has never been through one.
    fn object(&mut self, mut value: Value) -> Result<Vec<Observation>, Malformed> {
        if value["metadata"]["uid"].is_string() && value["metadata"]["labels"][marks::INSTANCE].is_string() {
            return sighting::seen(value, self.kinds_of_targets);
        }
        let spec = sighting::spec_of(&value, self.kinds)?;
        if resembles_rule_object(&value) {
            require_rule_object(&value).map_err(Malformed)?;
            self.has_unused_rule |= spec.is_none();
        }
        if value["metadata"].is_object() && value["metadata"]["uid"].is_null() {
            let metadata = &mut value["metadata"];
            match spec.map(|spec| &spec.kind) {
                Some(kind)
                    if kind.is_namespace() && (metadata["labels"].is_object() || metadata["labels"].is_null()) =>
                {
                    metadata["labels"]["kubernetes.io/metadata.name"] = metadata["name"].clone();
                }
                Some(kind) if !kind.is_cluster_scoped() && json::text(metadata, "/namespace").is_empty() => {
                    metadata["namespace"] = self.default_namespace.into();
                }
                _ => {}
            }
            if let Some(namespace) = metadata["namespace"].as_str().filter(|namespace| name::is_dns_label(namespace)) {
                self.mentioned.insert(namespace.to_owned());
            }
            self.defined.extend(spec.and_then(|spec| sighting::key_of(&spec.kind, metadata).ok()));
        }
        sighting::seen(value, self.kinds)
    }
}

/// A kind's own name may end in List too, and its objects have a name.
fn is_list(value: &Value, kind: &str) -> bool {
    let has_items = value.get("items").is_some_and(|items| items.is_array() || items.is_null());
    has_items && (kind == "List" || (kind.ends_with("List") && json::text(value, "/metadata/name").is_empty()))
}

/// The items of a list of the given kind, each with `apiVersion` and `kind`.
/// The API server leaves both out of a built-in kind's list.
fn items_of_list(mut list: Value, list_kind: &str) -> Vec<Value> {
    let mut items = json::take_items(&mut list, "items");
    for item in items.iter_mut().filter_map(Value::as_object_mut) {
        item.entry("apiVersion").or_insert_with(|| list["apiVersion"].clone());
        item.entry("kind").or_insert_with(|| list_kind.strip_suffix("List").unwrap_or(list_kind).into());
    }
    items
}
