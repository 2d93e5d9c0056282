//! The key `rollout` of a rule or a section, as written.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_json::{Value, json};

use crate::object::{Labels, Selector};
use crate::settings::values;

/// A share is counted in these parts of the whole.
pub const PARTS: u32 = 10_000;
const CLUSTERS: &str = "clusters";

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WrittenRollout {
    /// Each is a selector on the subject's namespace, like ring=canary, or a share of all subjects, like 10%, or
    /// {clusters: SELECTOR}, for all subjects of the clusters with those labels. The rest are the last wave.
    pub waves: Vec<Wave>,
    /// How long a written wave is watched before the next begins, like 5m.
    #[serde(default, deserialize_with = "soak")]
    #[schemars(with = "Option<String>")]
    pub soak: Duration,
    /// Past the first wave, wait until the revision is in cluster.approvedRollouts.
    #[serde(default)]
    pub approval: bool,
    /// An expression over `target` that has to hold before the next wave begins.
    pub healthy: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Wave {
    /// The text of a selector on the subject's namespace, which has been checked.
    Selector(String),
    /// Of all subjects, those of earlier waves included.
    Share(u32),
    /// All subjects, in a cluster whose labels the selector matches. Its text has been checked.
    Clusters(String),
}

impl JsonSchema for Wave {
    fn schema_name() -> Cow<'static, str> {
        "Wave".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Selector::json_schema(generator);
        if let Some(Value::Array(forms)) = schema.get_mut("anyOf") {
            let clusters =
                json!({"type": "string", "description": "A selector on the cluster's labels, like env=dev."});
            forms.push(json!({"type": "object", "properties": {CLUSTERS: clusters}, "additionalProperties": false}));
        }
        schema
    }
}

fn soak<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    values::checked(deserializer, |text| match humantime::parse_duration(text) {
        Ok(time) if time <= Duration::from_hours(24 * 365) => Ok(time),
        _ => Err(format!("{text:?} will not do; use a time of up to a year, like 30s, 10m or 2h")),
    })
}

impl Wave {
    pub fn share(&self) -> Option<u32> {
        if let Self::Share(parts) = self { Some(*parts) } else { None }
    }

    pub fn is_of_clusters(&self) -> bool {
        matches!(self, Self::Clusters(_))
    }

    /// Whether it can add subjects in a cluster with these labels.
    pub fn concerns(&self, cluster: &Labels) -> bool {
        let Self::Clusters(text) = self else { return true };
        Selector::parse(text).is_ok_and(|selector| selector.matches(cluster))
    }

    fn parse_map(map: &Value) -> Result<Self, String> {
        let text = match map.get(CLUSTERS) {
            None => return Self::parse(&map.to_string()),
            Some(_) if map.as_object().is_some_and(|map| map.len() > 1) => {
                return Err("a wave of clusters has no other key; put the rest in a wave of its own".to_owned());
            }
            Some(Value::String(text)) => text.clone(),
            Some(selector) => selector.to_string(),
        };
        if text.trim().is_empty() || text.ends_with('%') || map[CLUSTERS].is_null() {
            return Err("a wave selects clusters by their labels, like {clusters: env=dev}".to_owned());
        }
        Selector::parse(&text).map(|_| Self::Clusters(text))
    }

    fn parse(text: &str) -> Result<Self, String> {
        if let Some(number) = text.trim().strip_suffix('%') {
            return match number.trim().parse::<f64>() {
                Ok(percent) if (0.01..=100.0).contains(&percent) => Ok(Self::Share((percent * 100.0).round() as u32)),
                _ => Err(format!("{text:?} will not do; use a share from 0.01% to 100%")),
            };
        }
        if text.trim().is_empty() || text.trim().parse::<f64>().is_ok() {
            return Err(format!("{text:?} is not a wave; use a selector like ring=canary, or a share like 10%"));
        }
        Selector::parse(text).map(|_| Self::Selector(text.to_owned()))
    }
}

impl fmt::Display for Wave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Selector(text) => f.write_str(text),
            Self::Clusters(text) => write!(f, "clusters {text}"),
            Self::Share(parts) => write!(f, "{}%", f64::from(*parts) / 100.0),
        }
    }
}

impl<'de> Deserialize<'de> for Wave {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct WaveVisitor;
        impl<'de> Visitor<'de> for WaveVisitor {
            type Value = Wave;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a selector like ring=canary, or a share like 10%")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Wave, E> {
                Wave::parse(text).map_err(E::custom)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Wave, A::Error> {
                let map = Value::deserialize(de::value::MapAccessDeserializer::new(map))?;
                Wave::parse_map(&map).map_err(de::Error::custom)
            }
        }
        deserializer.deserialize_any(WaveVisitor)
    }
}
