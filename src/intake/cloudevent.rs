//! A CloudEvent from its binary or structured form, whatever the transport.
//!
//! The SDK checks the attributes. The data is kept apart, because the SDK would copy it twice, and refuses
//! JSON data whose content type has a `+json` suffix and a charset.

use std::borrow::Cow;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use cloudevents::event::SpecVersion;
use cloudevents::message::{self, BinaryDeserializer, BinarySerializer, MessageAttributeValue};
use cloudevents::{AttributesReader, Event};
use serde_json::Value;

use super::payload::{Payload, Room};
use crate::object::Cause;
use crate::syntax::{Malformed, json};

const REQUIRED: [&str; 4] = ["specversion", "id", "source", "type"];

#[derive(Debug, Clone)]
pub struct Envelope<'a> {
    head: Head<'a>,
    data: Payload,
}

#[derive(Debug, Clone)]
enum Head<'a> {
    /// Attributes that leave the SDK nothing to check. Building its event would cost more than reading the object.
    Plain(RawAttributes<'a>),
    Checked(Box<Event>),
}

#[derive(Debug, Clone)]
struct RawAttributes<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl RawAttributes<'_> {
    /// As with the SDK, the last of a name counts.
    fn find(&self, wanted: &str) -> Option<&str> {
        self.0.iter().rfind(|(name, _)| name == wanted).map(|(_, value)| &**value)
    }

    fn get(&self, wanted: &str) -> &str {
        self.find(wanted).unwrap_or_default()
    }

    fn are_plain(&self) -> bool {
        self.0.iter().all(|(name, value)| match &**name {
            "specversion" => value == "1.0",
            "time" => chrono::DateTime::parse_from_rfc3339(value).is_ok(),
            other => other != "dataschema",
        })
    }
}

impl BinaryDeserializer for RawAttributes<'_> {
    fn deserialize_binary<R, V: BinarySerializer<R>>(self, serializer: V) -> message::Result<R> {
        let version = SpecVersion::try_from(self.get("specversion"))?;
        let standard = version.attribute_names();
        let mut serializer = serializer.set_spec_version(version)?;
        for (name, value) in self.0 {
            if !standard.contains(&&*name) {
                serializer = serializer.set_extension(&name, MessageAttributeValue::String(value.into()))?;
            } else if name != "specversion" && !value.is_empty() {
                serializer = serializer.set_attribute(&name, MessageAttributeValue::String(value.into()))?;
            }
        }
        serializer.end()
    }
}

impl<'a> Envelope<'a> {
    /// Attribute names come without the transport's prefix.
    pub fn binary(attributes: Vec<(Cow<'a, str>, Cow<'a, str>)>, data: Bytes) -> Result<Self, Malformed> {
        let attributes = RawAttributes(attributes);
        check_required(|name| attributes.get(name))?;
        if attributes.are_plain() {
            return Ok(Self { head: Head::Plain(attributes), data: Payload::Bytes(data) });
        }
        let time = attributes.get("time").to_owned();
        let event = attributes.into_event().map_err(|error| explain_invalid(&time, error))?;
        Ok(Self { head: Head::Checked(event.into()), data: Payload::Bytes(data) })
    }

    pub fn structured(mut value: Value) -> Result<Self, Malformed> {
        if !value.is_object() {
            return Err(Malformed::new("not a CloudEvent: expected a JSON object"));
        }
        check_required(|name| value[name].as_str().unwrap_or_default())?;
        // This attribute is how version 0.3 says that `data` is in base64.
        let encoding = json::take(&mut value, "datacontentencoding");
        let encoded = encoding.as_str().is_some_and(|encoding| encoding.eq_ignore_ascii_case("base64"));
        let data = match (json::take(&mut value, "data"), json::take(&mut value, "data_base64")) {
            (Value::Null, Value::String(text)) => decode(&text)?,
            (Value::String(text), Value::Null) if encoded => decode(&text)?,
            (Value::String(text), Value::Null) => Payload::Bytes(text.into()),
            (data, Value::Null) => Payload::Json(data),
            _ => return Err(Malformed::new("not a valid CloudEvent: data_base64 must be a string, and excludes data")),
        };
        if value.as_object().into_iter().flatten().any(|(_, value)| value.is_object() || value.is_array()) {
            return Err(invalid("only data can be a map or a list"));
        }
        let time = json::text(&value, "/time").to_owned();
        let event = serde_json::from_value(value).map_err(|error| explain_invalid(&time, error))?;
        Ok(Self { head: Head::Checked(event), data })
    }

    /// Takes the transport's own `traceparent` header, which is what Knative sends, unless the event has one.
    pub fn traced(mut self, header: Option<&'a [u8]>) -> Self {
        let Some(header) = header else { return self };
        if self.extension("traceparent").is_some() {
            return self;
        }
        let header = text_of(header);
        match &mut self.head {
            Head::Plain(attributes) => attributes.0.push(("traceparent".into(), header)),
            Head::Checked(event) => event.set_extension("traceparent", header.into_owned()),
        }
        self
    }

    pub fn extension(&self, name: &str) -> Option<Cow<'_, str>> {
        match &self.head {
            Head::Plain(attributes) => attributes.find(name).map(Cow::from),
            Head::Checked(event) => event.extension(name).map(|value| value.to_string().into()),
        }
    }

    pub fn ty(&self) -> &str {
        match &self.head {
            Head::Plain(attributes) => attributes.get("type"),
            Head::Checked(event) => event.ty(),
        }
    }

    /// The attributes, without data.
    pub fn event(&self) -> Event {
        match &self.head {
            Head::Plain(attributes) => attributes.clone().into_event().unwrap_or_default(),
            Head::Checked(event) => Event::clone(event),
        }
    }

    pub fn cause(&self) -> Cause {
        // Results repeat these in headers, and wait in a queue, so their size is bounded.
        let bounded = |text: &str| if text.len() <= 256 { Some(text.into()) } else { None };
        let id = match &self.head {
            Head::Plain(attributes) => attributes.get("id"),
            Head::Checked(event) => event.id(),
        };
        let traceparent = self.extension("traceparent").and_then(|text| bounded(&text));
        Cause { id: bounded(id), traceparent, ..Cause::default() }
    }

    /// The data, unless it has been parsed already.
    pub fn text(&self) -> Option<&[u8]> {
        if let Payload::Bytes(bytes) = &self.data { Some(bytes) } else { None }
    }

    /// The data as it came.
    pub fn into_payload(self) -> Payload {
        self.data
    }

    fn into_inflated(self, room: &mut Room) -> Result<Payload, Malformed> {
        self.data.inflated(room).map_err(|error| error.within("data"))
    }

    /// The data, for a reader that parses it in parts.
    pub fn into_text(self, room: &mut Room) -> Result<Bytes, Malformed> {
        Ok(match self.into_inflated(room)? {
            Payload::Bytes(bytes) => bytes,
            Payload::Json(Value::Null) => Bytes::new(),
            Payload::Json(value) => value.to_string().into(),
        })
    }

    /// The data, which the event's type says is JSON.
    pub fn into_json(self, room: &mut Room) -> Result<Value, Malformed> {
        match self.into_inflated(room)? {
            Payload::Json(value) => Ok(value),
            Payload::Bytes(bytes) if bytes.is_empty() => Ok(Value::Null),
            Payload::Bytes(bytes) => json::parse(&bytes).map_err(|error| error.within("data")),
        }
    }
}

/// A header's value as text. `from_utf8` is tried first, since it is much quicker on valid text.
pub fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from)
}

fn check_required<'a>(attribute: impl Fn(&str) -> &'a str) -> Result<(), Malformed> {
    match REQUIRED.into_iter().find(|name| attribute(name).is_empty()) {
        Some(name) => Err(Malformed(format!("not a CloudEvent: the attribute {name} is missing, empty or no string"))),
        None => Ok(()),
    }
}

fn decode(text: &str) -> Result<Payload, Malformed> {
    let bytes = BASE64_STANDARD.decode(text).map_err(|_| Malformed::new("the event's data is not valid base64"))?;
    Ok(Payload::Bytes(bytes.into()))
}

fn invalid(error: impl std::fmt::Display) -> Malformed {
    Malformed(format!("not a valid CloudEvent: {error}"))
}

/// The SDK does not say which attribute it could not read.
fn explain_invalid(time: &str, error: impl std::fmt::Display) -> Malformed {
    if time.is_empty() || chrono::DateTime::parse_from_rfc3339(time).is_ok() {
        return invalid(error);
    }
    invalid("time must be in RFC 3339, like 2026-01-02T03:04:05Z or 2026-01-02T04:04:05+01:00")
}
