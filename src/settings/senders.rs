//! The `senders` and `connections` sections: who may post to each listener, and how long a client may take.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use wildmatch::WildMatch;

use super::{Period, values};

/// The checks of each listener. One that has none set starts only on a loopback address.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Senders {
    /// For the worker's POST /. The word `none` lets anybody send.
    #[serde(deserialize_with = "checks_or_none")]
    #[schemars(schema_with = "checks_or_none_schema")]
    pub worker: Option<Checks>,
    /// The same, for the relay's POST /audit.
    #[serde(deserialize_with = "checks_or_none")]
    #[schemars(schema_with = "checks_or_none_schema")]
    pub relay: Option<Checks>,
}

/// A sender has to pass one of the checks that are set. The word `none` sets none.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Checks {
    /// Tokens of ServiceAccounts, which the API server checks.
    #[serde(deserialize_with = "with_value")]
    pub oidc: Option<Oidc>,
    /// A bearer token that senders have to show.
    #[serde(deserialize_with = "path_with_value")]
    pub token_file: Option<PathBuf>,
    /// Serves TLS, and with clientCaFile takes client certificates.
    #[serde(deserialize_with = "with_value")]
    pub tls: Option<Tls>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    /// What a token has to be issued for.
    #[serde(deserialize_with = "values::not_empty")]
    pub audience: String,
    /// The user names that may send. `*` stands for any text.
    pub subjects: Subjects,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Tls {
    /// The server's certificate, in PEM.
    pub cert_file: PathBuf,
    /// Its private key.
    pub key_file: PathBuf,
    /// Whoever has a certificate from this authority may send.
    #[serde(default, deserialize_with = "path_with_value")]
    pub client_ca_file: Option<PathBuf>,
}

/// User names, in which `*` stands for any text.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>")]
#[schemars(!try_from, with = "Vec<String>")]
pub struct Subjects(Vec<WildMatch>);

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Connections {
    /// How many are open at once, WebSockets included. Further clients wait.
    pub max: NonZeroU16,
    /// A connection is closed after this long with no request under way and nothing sent to it.
    pub timeout: Period,
}

impl Default for Connections {
    fn default() -> Self {
        Self { max: const { NonZeroU16::new(4096).unwrap() }, timeout: Period(Duration::from_secs(30)) }
    }
}

impl Checks {
    pub fn takes_certificates(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.client_ca_file.is_some())
    }

    pub fn admits_anybody(&self) -> bool {
        self.oidc.is_none() && self.token_file.is_none() && !self.takes_certificates()
    }
}

impl Subjects {
    pub fn allows(&self, username: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(username))
    }
}

impl TryFrom<Vec<String>> for Subjects {
    type Error = &'static str;

    /// Any pod can get a token for any audience, so the audience alone keeps nobody out.
    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        if patterns.is_empty() {
            return Err("subjects is empty; name who may send, like [\"system:serviceaccount:chandler:*\"]");
        }
        Ok(Self(patterns.iter().map(|pattern| WildMatch::new(pattern)).collect()))
    }
}

/// A key that is left without its value, as by a template, must not turn a check off.
fn with_value<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

fn path_with_value<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<PathBuf>, D::Error> {
    values::not_empty(deserializer).map(|path| Some(path.into()))
}

/// Reads a map of checks, or the word `none`, which lets anybody send.
fn checks_or_none<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Checks>, D::Error> {
    const WANTED: &str = "set oidc, tokenFile or tls, or write none to let anybody send";
    struct ChecksVisitor;
    impl<'de> Visitor<'de> for ChecksVisitor {
        type Value = Option<Checks>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("none, or a map with oidc, tokenFile or tls")
        }

        fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
            if text == "none" {
                Ok(Some(Checks::default()))
            } else {
                Err(E::custom(format!("{text:?} will not do; {WANTED}")))
            }
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
            let checks = Checks::deserialize(de::value::MapAccessDeserializer::new(map))?;
            if checks == Checks::default() { Err(de::Error::custom(WANTED)) } else { Ok(Some(checks)) }
        }
    }
    deserializer.deserialize_any(ChecksVisitor)
}

fn checks_or_none_schema(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [generator.subschema_for::<Option<Checks>>(), {"const": "none"}]})
}
