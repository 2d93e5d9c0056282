//! The config file. Every key is optional, and `config/default.yaml` explains each.

mod brokers;
mod catalog;
mod exports;
mod kafka;
mod load;
mod parts;
mod pipelines;
mod query;
mod rotating;
mod rules;
mod senders;
mod values;

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use wildmatch::WildMatch;

pub use brokers::Brokers;
pub use catalog::{Backstage, Catalog};
pub use exports::Exports;
pub use kafka::Kafka;
pub use load::{ConfigError, Source};
pub use pipelines::{Pipelines, UrlPrefixes};
pub use query::Query;
pub use rotating::{Rotating, Token};
pub use rules::{Copy, Flaw, Located, Rule};
pub use senders::{Checks, Connections, Oidc, Senders, Tls};
pub use values::{HttpUrl, Label, Name, Period};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "values::instance")]
    pub instance: String,
    pub protected_namespaces: Patterns,
    #[serde(deserialize_with = "values::section")]
    pub cluster: Cluster,
    #[serde(deserialize_with = "values::section")]
    pub senders: Senders,
    #[serde(deserialize_with = "values::section")]
    pub connections: Connections,
    #[serde(deserialize_with = "values::section")]
    pub results: Results,
    #[serde(deserialize_with = "values::section")]
    pub relay: Relay,
    #[serde(deserialize_with = "values::section")]
    pub kafka: Kafka,
    #[serde(deserialize_with = "values::section")]
    pub brokers: Brokers,
    #[serde(deserialize_with = "values::section")]
    pub exports: Exports,
    #[serde(deserialize_with = "values::section")]
    pub pipelines: Pipelines,
    pub rules: Vec<Rule>,
    #[serde(deserialize_with = "values::section")]
    pub catalog: Catalog,
    #[serde(deserialize_with = "values::section")]
    pub query: Query,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Cluster {
    pub access: Access,
    #[serde(deserialize_with = "values::label_or_empty")]
    pub name: String,
    pub namespace: Option<Label>,
    pub resync: Period,
    #[serde(deserialize_with = "values::positive")]
    pub writes_per_second: f64,
    pub max_deletes: usize,
    pub approved_deletes: Vec<String>,
    pub paused: bool,
    pub confirm: Confirm,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Access {
    None,
    Read,
    Write,
}

/// What has to be confirmed by the API server before it counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Confirm {
    Writes,
    All,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Results {
    pub sink: Option<HttpUrl>,
    pub token_file: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Relay {
    pub relist: Period,
    pub watch_timeout: Period,
    #[serde(deserialize_with = "values::positive")]
    pub backlog_megabytes: f64,
    pub token_file: Option<PathBuf>,
}

/// Namespace names, in which `*` and `?` are wildcards.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "Option<Vec<String>>")]
pub struct Patterns(Vec<WildMatch>);

impl Patterns {
    fn of(patterns: &[&str]) -> Self {
        Self(patterns.iter().map(|pattern| WildMatch::new(pattern)).collect())
    }

    /// A pattern has only letters, digits and dashes besides its wildcards, so nothing needs escaping.
    pub fn regexes(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|pattern| format!("^{}$", pattern.to_string().replace('*', ".*").replace('?', ".")))
    }

    pub fn matches(&self, namespace: &str) -> bool {
        !namespace.is_empty() && self.0.iter().any(|pattern| pattern.matches(namespace))
    }
}

impl TryFrom<Option<Vec<String>>> for Patterns {
    type Error = String;

    /// A pattern that can match no namespace, such as a regular expression, would silently protect nothing.
    fn try_from(patterns: Option<Vec<String>>) -> Result<Self, String> {
        let patterns = patterns.ok_or("a list of namespaces is missing; write [] for none")?;
        match patterns.iter().find(|pattern| !crate::object::name::is_dns_label(&pattern.replace(['*', '?'], "x"))) {
            Some(bad) => Err(format!("{bad:?} can match no namespace; use a name, with * for any text")),
            None => Ok(Self(patterns.iter().map(|pattern| WildMatch::new(pattern)).collect())),
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            instance: "default".to_owned(),
            protected_namespaces: Patterns::of(&["kube-*", "knative-*"]),
            cluster: Cluster::default(),
            senders: Senders::default(),
            connections: Connections::default(),
            results: Results::default(),
            relay: Relay::default(),
            kafka: Kafka::default(),
            brokers: Brokers::default(),
            exports: Exports::default(),
            pipelines: Pipelines::default(),
            rules: Vec::new(),
            catalog: Catalog::default(),
            query: Query::default(),
        }
    }
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            access: Access::None,
            name: String::new(),
            namespace: None,
            resync: Period(Duration::from_mins(10)),
            writes_per_second: 200.0,
            max_deletes: 50,
            approved_deletes: Vec::new(),
            paused: false,
            confirm: Confirm::Writes,
        }
    }
}

impl Default for Relay {
    fn default() -> Self {
        Self {
            relist: Period(Duration::from_mins(10)),
            watch_timeout: Period(Duration::from_mins(2)),
            backlog_megabytes: 16.0,
            token_file: None,
        }
    }
}

impl Config {
    /// The first key that differs and that a running worker cannot change.
    pub fn needs_restart_for(&self, new: &Self) -> Option<&'static str> {
        let fixed = [
            ("instance", self.instance == new.instance),
            ("cluster.access", self.cluster.access == new.cluster.access),
            ("cluster.name", self.cluster.name == new.cluster.name),
            ("cluster.namespace", self.cluster.namespace == new.cluster.namespace),
            ("senders", self.senders == new.senders),
            ("connections", self.connections == new.connections),
            ("results.sink", self.results.sink == new.results.sink),
            ("results.tokenFile", self.results.token_file == new.results.token_file),
            ("relay.tokenFile", self.relay.token_file == new.relay.token_file),
            ("catalog.backstage", self.catalog.backstage == new.catalog.backstage),
            ("catalog.enabled", self.catalog.enabled == new.catalog.enabled || self.catalog.backstage.url.is_none()),
            ("kafka", self.kafka == new.kafka),
            ("query.reviewCache", self.query.review_cache == new.query.review_cache),
        ];
        fixed.into_iter().find(|(_, same)| !same).map(|(key, _)| key)
    }
}
