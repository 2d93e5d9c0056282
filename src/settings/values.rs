//! Config values that are checked as they are read, so that an error has their line.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::{Deserialize, Deserializer, Error, Visitor};
use url::Url;

use crate::object::name;

/// Reads a string and converts it inside the deserializer, which then knows where a refusal belongs.
pub fn checked<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    convert: impl FnOnce(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    struct TextVisitor<F>(F);
    impl<T, F: FnOnce(&str) -> Result<T, String>> Visitor<'_> for TextVisitor<F> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
            (self.0)(text).map_err(E::custom)
        }
    }
    deserializer.deserialize_string(TextVisitor(convert))
}

/// A section whose keys are all commented out has its defaults.
pub fn section<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Returns the text if it is valid, and otherwise an error that says what is `wanted`.
fn require(text: &str, is_valid: bool, wanted: &str) -> Result<String, String> {
    if is_valid { Ok(text.to_owned()) } else { Err(format!("{text:?} will not do; use {wanted}")) }
}

const LABEL_RULE: &str = "up to 63 lowercase letters, digits and dashes";

pub fn label_or_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    checked(deserializer, |text| require(text, text.is_empty() || name::is_dns_label(text), LABEL_RULE))
}

/// Reads a map of Kubernetes labels.
pub fn labels<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    #[derive(PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
    struct LabelKey(#[serde(deserialize_with = "label_key")] String);
    #[derive(serde::Deserialize)]
    struct LabelValue(#[serde(deserialize_with = "label_value")] String);

    let labels: BTreeMap<LabelKey, LabelValue> = section(deserializer)?;
    Ok(labels.into_iter().map(|(key, value)| (key.0, value.0)).collect())
}

fn label_key<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    checked(deserializer, |text| require(text, name::is_label_key(text), "a label's key, like env or example.com/env"))
}

fn label_value<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let wanted = "up to 63 letters, digits, dashes, underscores and dots";
    checked(deserializer, |text| require(text, name::is_label_value(text), wanted))
}

/// The type of a condition in an object's status.
#[derive(Debug, Clone, PartialEq, Eq, JsonSchema)]
#[schemars(with = "String")]
pub struct ConditionType(pub String);

impl<'de> Deserialize<'de> for ConditionType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked(deserializer, |text| require(text, name::is_label_key(text), "a word, like Provisioned")).map(Self)
    }
}

/// An object's name. It may have any length, since a long one is shortened.
#[derive(Debug, Clone, PartialEq, Eq, JsonSchema)]
#[schemars(with = "String")]
pub struct Name(pub String);

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let is_name = |text: &str| name::is_dns_subdomain(&name::shorten(text, name::LABEL_LIMIT));
        checked(deserializer, |text| {
            require(text, is_name(text), "lowercase letters, digits, dashes and dots").map(Self)
        })
    }
}

pub fn not_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    checked(deserializer, |text| require(text, !text.trim().is_empty(), "some text"))
}

pub fn positive<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let number = f64::deserialize(deserializer)?;
    if (0.001..=1e9).contains(&number) {
        Ok(number)
    } else {
        Err(D::Error::custom("use a number from 0.001 to 1000000000"))
    }
}

/// A DNS label, such as a namespace's name.
#[derive(Debug, Clone, PartialEq, Eq, JsonSchema)]
#[schemars(with = "String")]
pub struct Label(pub String);

impl std::str::FromStr for Label {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        require(text, name::is_dns_label(text), LABEL_RULE).map(Self)
    }
}

impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked(deserializer, str::parse)
    }
}

/// A duration from a second to a year, written like `30s`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, JsonSchema)]
#[schemars(with = "String")]
pub struct Period(pub Duration);

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked(deserializer, |text| match humantime::parse_duration(text) {
            Ok(period) if (Duration::from_secs(1)..=Duration::from_hours(24 * 365)).contains(&period) => {
                Ok(Self(period))
            }
            _ => Err(format!("{text:?} will not do; use a time from a second to a year, like 30s, 10m or 2h")),
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, JsonSchema)]
#[schemars(with = "String")]
pub struct HttpUrl(pub Url);

impl std::str::FromStr for HttpUrl {
    type Err = String;

    /// The text is not repeated, because a URL may hold a password.
    fn from_str(text: &str) -> Result<Self, String> {
        match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            _ => Err("not a URL; use one that starts with http:// or https://".to_owned()),
        }
    }
}

impl<'de> Deserialize<'de> for HttpUrl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked(deserializer, str::parse)
    }
}

/// A rollout's revision, like `rev-3fa9c2d41b07`.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(with = "String")]
pub struct RevisionId(pub String);

impl<'de> Deserialize<'de> for RevisionId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked(deserializer, |text| {
            let digest = text.strip_prefix("rev-").unwrap_or_default();
            let is_revision = !digest.is_empty() && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
            require(text, is_revision, "a revision as plan --live prints it, like rev-3fa9c2d41b07").map(Self)
        })
    }
}
