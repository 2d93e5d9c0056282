//! The `kafka` section.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::{BadKey, values};

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Kafka {
    /// Each as host:port, with commas between. If this is empty, Kafka is not used.
    pub brokers: String,
    /// Where events are read from, and where the relay puts them.
    pub topic: Topic,
    /// Replicas in one group elect one writer.
    #[serde(deserialize_with = "values::not_empty")]
    pub group: String,
    /// Where results go, unless there is a sink.
    pub results_topic: Option<Topic>,
    /// Where records that cannot be read go.
    pub dead_letter_topic: Option<Topic>,
    /// Any property of librdkafka.
    #[schemars(extend("additionalProperties" = {"type": ["string", "number", "boolean"]}))]
    pub properties: BTreeMap<String, String>,
    /// Properties whose values are the content of a file.
    pub property_files: BTreeMap<String, PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq, JsonSchema)]
#[schemars(with = "String")]
pub struct Topic(pub String);

impl<'de> Deserialize<'de> for Topic {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        values::checked(deserializer, |text| {
            let is_name =
                (1..250).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
            if is_name {
                Ok(Self(text.to_owned()))
            } else {
                Err(format!("{text:?} is not a topic; use letters, digits and . _ -"))
            }
        })
    }
}

impl Default for Kafka {
    fn default() -> Self {
        Self {
            brokers: String::new(),
            topic: Topic("k8s-events".to_owned()),
            group: "chandler".to_owned(),
            results_topic: None,
            dead_letter_topic: None,
            properties: BTreeMap::new(),
            property_files: BTreeMap::new(),
        }
    }
}

impl Kafka {
    pub fn is_on(&self) -> bool {
        !self.brokers.trim().is_empty()
    }

    /// Checks the keys against each other.
    pub fn check(&self) -> Result<(), BadKey> {
        if !self.is_on() && *self != Self::default() {
            let message = "the kafka section needs brokers, like \"kafka-0:9092,kafka-1:9092\"";
            Err(BadKey { key: "kafka", message })
        } else if self.dead_letter_topic.as_ref() == Some(&self.topic) {
            let message = "dead letters would be read again; use another topic than kafka.topic";
            Err(BadKey { key: "deadLetterTopic", message })
        } else if self.properties.contains_key("group.id") {
            let message = "set kafka.group in place of the property group.id";
            Err(BadKey { key: "group.id", message })
        } else {
            Ok(())
        }
    }
}
