//! A CloudEvent from its binary or structured form, whatever the transport.
//!
//! The SDK checks the attributes. The data is kept apart, because the SDK would copy it twice, and refuses
//! JSON data whose content type has a `+json` suffix and a charset.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use cloudevents::event::SpecVersion;
use cloudevents::message::{self, BinaryDeserializer, BinarySerializer, MessageAttributeValue};
use cloudevents::{AttributesReader, Event};
use serde_json::Value;

use crate::object::{Cause, Malformed, json};

const REQUIRED: [&str; 4] = ["specversion", "id", "source", "type"];

#[derive(Debug, Clone)]
pub struct Envelope {
    /// The attributes, without data.
    pub event: Event,
    data: Data,
}

#[derive(Debug, Clone)]
enum Data {
    Bytes(Bytes),
    Json(Value),
}

impl Data {
    /// CloudWatch compresses what it ships.
    fn inflated(self) -> Result<Self, Malformed> {
        match self {
            Self::Bytes(bytes) => super::audit::inflate(bytes).map(Self::Bytes).map_err(|error| error.within("data")),
            json => Ok(json),
        }
    }
}

struct Attributes(Vec<(String, String)>);

impl Attributes {
    fn get(&self, wanted: &str) -> &str {
        self.0.iter().find(|(name, _)| name == wanted).map_or("", |(_, value)| value)
    }
}

impl BinaryDeserializer for Attributes {
    fn deserialize_binary<R, V: BinarySerializer<R>>(self, serializer: V) -> message::Result<R> {
        let version = SpecVersion::try_from(self.get("specversion"))?;
        let standard = version.attribute_names();
        let mut serializer = serializer.set_spec_version(version)?;
        for (name, value) in self.0 {
            if !standard.contains(&name.as_str()) {
                serializer = serializer.set_extension(&name, MessageAttributeValue::String(value))?;
            } else if name != "specversion" && !value.is_empty() {
                serializer = serializer.set_attribute(&name, MessageAttributeValue::String(value))?;
            }
        }
        serializer.end()
    }
}

impl Envelope {
    /// Attribute names come without the transport's prefix.
    pub fn binary(attributes: Vec<(String, String)>, data: Bytes) -> Result<Self, Malformed> {
        let attributes = Attributes(attributes);
        check_required(|name| attributes.get(name))?;
        let time = attributes.get("time").to_owned();
        Ok(Self { event: attributes.into_event().map_err(|error| blame(&time, error))?, data: Data::Bytes(data) })
    }

    pub fn structured(mut value: Value) -> Result<Self, Malformed> {
        if !value.is_object() {
            return Err(Malformed::new("not a CloudEvent: expected a JSON object"));
        }
        check_required(|name| value[name].as_str().unwrap_or_default())?;
        // The second is how version 0.3 says that `data` is in base64.
        let encoding = json::take(&mut value, "datacontentencoding");
        let encoded = encoding.as_str().is_some_and(|encoding| encoding.eq_ignore_ascii_case("base64"));
        let data = match (json::take(&mut value, "data"), json::take(&mut value, "data_base64")) {
            (Value::Null, Value::String(text)) => decode(&text)?,
            (Value::String(text), Value::Null) if encoded => decode(&text)?,
            (Value::String(text), Value::Null) => Data::Bytes(text.into()),
            (data, Value::Null) => Data::Json(data),
            _ => return Err(Malformed::new("not a valid CloudEvent: data_base64 must be a string, and excludes data")),
        };
        if value.as_object().into_iter().flatten().any(|(_, value)| value.is_object() || value.is_array()) {
            return Err(invalid("only data can be a map or a list"));
        }
        let time = json::text(&value, "/time").to_owned();
        Ok(Self { event: serde_json::from_value(value).map_err(|error| blame(&time, error))?, data })
    }

    /// Takes the transport's own `traceparent` header, which is what Knative sends, unless the event has one.
    pub fn traced(mut self, header: Option<&[u8]>) -> Self {
        if let Some(header) = header.filter(|_| self.event.extension("traceparent").is_none()) {
            self.event.set_extension("traceparent", String::from_utf8_lossy(header).into_owned());
        }
        self
    }

    pub fn cause(&self) -> Cause {
        // Results repeat these in headers, and wait in a queue, so their size is bounded.
        let bounded = |text: &str| (text.len() <= 256).then(|| text.into());
        let traceparent = self.event.extension("traceparent").and_then(|value| bounded(&value.to_string()));
        Cause { id: bounded(self.event.id()), traceparent, ..Cause::default() }
    }

    pub fn bytes(&self) -> Bytes {
        match &self.data {
            Data::Bytes(bytes) => bytes.clone(),
            Data::Json(Value::Null) => Bytes::new(),
            Data::Json(value) => value.to_string().into(),
        }
    }

    /// The data, which the event's type says is JSON.
    pub fn into_json(self) -> Result<Value, Malformed> {
        match self.data.inflated()? {
            Data::Json(value) => Ok(value),
            Data::Bytes(bytes) if bytes.is_empty() => Ok(Value::Null),
            Data::Bytes(bytes) => json::parse(&bytes).map_err(|error| error.within("data")),
        }
    }

    /// The data of an event of an unknown type, if it is a JSON object or array. Only passing a limit is an error.
    pub fn into_json_if_any(self) -> Result<Value, Malformed> {
        match self.data.inflated()? {
            Data::Json(value) => Ok(value),
            Data::Bytes(bytes) if matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'[')) => {
                Ok(json::parse_if_valid(&bytes).map_err(|error| error.within("data"))?.unwrap_or_default())
            }
            Data::Bytes(_) => Ok(Value::Null),
        }
    }
}

fn check_required<'a>(attribute: impl Fn(&str) -> &'a str) -> Result<(), Malformed> {
    match REQUIRED.into_iter().find(|name| attribute(name).is_empty()) {
        Some(name) => Err(Malformed(format!("not a CloudEvent: the attribute {name} is missing, empty or no string"))),
        None => Ok(()),
    }
}

fn decode(text: &str) -> Result<Data, Malformed> {
    let bytes = BASE64_STANDARD.decode(text).map_err(|_| Malformed::new("the event's data is not valid base64"))?;
    Ok(Data::Bytes(bytes.into()))
}

fn invalid(error: impl std::fmt::Display) -> Malformed {
    Malformed(format!("not a valid CloudEvent: {error}"))
}

/// The SDK does not say which attribute it could not read.
fn blame(time: &str, error: impl std::fmt::Display) -> Malformed {
    if time.is_empty() || chrono::DateTime::parse_from_rfc3339(time).is_ok() {
        return invalid(error);
    }
    invalid("time must be in RFC 3339, like 2026-01-02T03:04:05Z or 2026-01-02T04:04:05+01:00")
}
