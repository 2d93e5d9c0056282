//! A CloudEvent on its way out, and where it says it comes from.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use bytes::Bytes;
use chrono::{DateTime, Utc};
use cloudevents::event::SpecVersion;
use cloudevents::message::{self, BinaryDeserializer, BinarySerializer, MessageAttributeValue};
use cloudevents::{AttributesReader, AttributesWriter, Event};

use crate::intake::kafka::Record;
use crate::settings::ClusterSettings;

/// An event to send. Its data is JSON, and is kept apart from the attributes so that it is never parsed again.
pub struct Outgoing {
    pub event: Event,
    pub data: Bytes,
}

/// The source and the extensions that this process gives every event.
pub struct Origin {
    /// It has the source and the content type. Copying it is far quicker than making an event, which looks up the host.
    blank: Event,
    /// The cluster's name, if it is one of a fleet.
    pub(super) member: Option<String>,
    overrides: BTreeMap<String, String>,
}

impl Origin {
    /// `role` is `worker` or `relay`. Takes extensions from a SinkBinding's `K_CE_OVERRIDES`.
    pub fn new(settings: &ClusterSettings, role: &str) -> anyhow::Result<Self> {
        let cluster = match settings.cluster.name.as_str() {
            "" => String::new(),
            name => format!("/clusters/{name}"),
        };
        let overrides = parse_overrides(&std::env::var("K_CE_OVERRIDES").unwrap_or_default());
        let mut blank = Event::default();
        blank.set_source(format!("{cluster}/chandler/{}/{role}", settings.instance));
        blank.set_datacontenttype(Some("application/json"));
        Ok(Self {
            blank,
            member: settings.is_member.then(|| settings.cluster.name.clone()),
            overrides: overrides.context(r#"K_CE_OVERRIDES must look like {"extensions":{"name":"value"}}"#)?,
        })
    }

    pub fn event<'a>(
        &'a self,
        ty: &str,
        id: &str,
        subject: &str,
        extensions: impl IntoIterator<Item = (&'a str, &'a str)>,
        data: Bytes,
    ) -> Outgoing {
        let mut event = self.blank.clone();
        event.set_id(id);
        event.set_type(ty);
        event.set_subject(Some(subject));
        event.set_time(Some(Utc::now()));
        let overrides = self.overrides.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        for (name, value) in extensions.into_iter().chain(overrides) {
            event.set_extension(name, value);
        }
        Outgoing { event, data }
    }
}

/// Parses `K_CE_OVERRIDES` into extensions, with their names in lowercase.
fn parse_overrides(text: &str) -> anyhow::Result<BTreeMap<String, String>> {
    #[derive(serde::Deserialize)]
    struct Overrides {
        extensions: Option<BTreeMap<String, String>>,
    }
    // A SinkBinding without overrides sets the variable to the empty string.
    let parsed: Option<Overrides> = if text.trim().is_empty() { None } else { serde_json::from_str(text)? };
    let extensions = parsed.and_then(|parsed| parsed.extensions).unwrap_or_default();
    let mut overrides = BTreeMap::new();
    for (name, value) in extensions {
        let name = name.to_ascii_lowercase();
        let is_valid = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let is_taken = name == "data" || SpecVersion::V10.attribute_names().contains(&name.as_str());
        ensure!(is_valid && !is_taken, "{name:?} cannot be an extension");
        overrides.insert(name, value);
    }
    Ok(overrides)
}

/// Collects an event's attributes and extensions as text, by name.
struct AttributeList(Vec<(String, String)>);

impl BinarySerializer<Self> for AttributeList {
    fn set_spec_version(self, version: SpecVersion) -> message::Result<Self> {
        self.set_attribute("specversion", MessageAttributeValue::String(version.to_string()))
    }

    fn set_attribute(mut self, name: &str, value: MessageAttributeValue) -> message::Result<Self> {
        self.0.push((name.to_owned(), value.to_string()));
        Ok(self)
    }

    fn set_extension(self, name: &str, value: MessageAttributeValue) -> message::Result<Self> {
        self.set_attribute(name, value)
    }

    fn end_with_data(self, _: Vec<u8>) -> message::Result<Self> {
        Ok(self)
    }

    fn end(self) -> message::Result<Self> {
        Ok(self)
    }
}

impl Outgoing {
    pub fn with_time(mut self, time: DateTime<Utc>) -> Self {
        self.event.set_time(Some(time));
        self
    }

    pub fn with_traceparent(&self, traceparent: &str) -> Self {
        let mut event = self.event.clone();
        event.set_extension("traceparent", traceparent);
        Self { event, data: self.data.clone() }
    }

    /// Returns the headers of binary mode, named with a transport's prefix: `ce-` or `ce_`.
    pub fn headers(&self, prefix: &str) -> impl Iterator<Item = (String, String)> {
        let attributes =
            self.event.clone().deserialize_binary(AttributeList(Vec::new())).map(|all| all.0).unwrap_or_default();
        attributes.into_iter().map(move |(name, value)| match name.as_str() {
            "datacontenttype" => ("content-type".to_owned(), value),
            _ => (format!("{prefix}{name}"), value),
        })
    }

    /// Returns the event in binary mode, keyed so that the events about one thing stay in order.
    pub fn record(&self) -> Record {
        let key = match self.event.extension("partitionkey") {
            Some(key) => Some(key.to_string()),
            None => self.event.subject().map(str::to_owned),
        };
        let headers = self.headers("ce_").map(|(name, value)| (name, Some(value.into()))).collect();
        Record { key: key.map(Bytes::from), headers, payload: Some(self.data.clone()) }
    }

    /// Returns the event in structured mode, on one line.
    pub fn line(&self) -> Vec<u8> {
        let attributes = serde_json::to_vec(&self.event).unwrap_or_default();
        [attributes.strip_suffix(b"}").unwrap_or_default(), b",\"data\":", &self.data, b"}\n"].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overrides_may_be_empty_and_may_not_replace_an_attribute() {
        assert!(
            ["", "{}", "null", r#"{"extensions":null}"#].iter().all(|text| parse_overrides(text).unwrap().is_empty())
        );
        assert_eq!(parse_overrides(r#"{"extensions":{"Site":"a"}}"#).unwrap()["site"], "a");
        assert!(
            ["{", r#"{"extensions":{"id":"a"}}"#, r#"{"extensions":{"a b":"c"}}"#]
                .iter()
                .all(|text| parse_overrides(text).is_err())
        );
    }
}
