//! The settings of the process, whichever clusters it serves, and their `results` and `relay` sections.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Connections, Fleet, HttpUrl, Kafka, Period, Senders, values};

#[derive(Debug, Clone, Default, PartialEq, JsonSchema)]
#[schemars(default)]
pub struct ProcessSettings {
    /// Who may post events. Unset, a listener starts only on a loopback address. A change needs a restart.
    #[schemars(with = "Option<Senders>")]
    pub senders: Senders,
    /// Limits on the main listener. A change needs a restart.
    #[schemars(with = "Option<Connections>")]
    pub connections: Connections,
    /// The events that say what was done.
    #[schemars(with = "Option<Results>")]
    pub results: Results,
    /// For `chandler relay`.
    #[schemars(with = "Option<Relay>")]
    pub relay: Relay,
    /// Events and results on Kafka. A change needs a restart.
    #[schemars(with = "Option<Kafka>")]
    pub kafka: Kafka,
    /// Makes the worker a hub, which serves one cluster for each topic with a prefix.
    pub fleet: Option<Fleet>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Results {
    /// Where results go. Unset: $K_SINK, else kafka.resultsTopic, else stdout. A change needs a restart.
    pub sink: Option<HttpUrl>,
    /// Whenever this changes, all that exists is announced again. A number or a date is as good as a text.
    pub announce: serde_json::Value,
    /// A bearer token for the sink. A change needs a restart.
    pub token_file: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Relay {
    /// How often a full listing of each kind is published.
    pub relist: Period,
    /// Each watch is renewed after this long.
    pub watch_timeout: Period,
    /// How much of each kind may wait for the sink. Beyond it, the backlog is dropped for a new listing.
    #[serde(deserialize_with = "values::positive")]
    pub backlog_megabytes: f64,
    /// A bearer token for the relay's sink. A change needs a restart.
    pub token_file: Option<PathBuf>,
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
