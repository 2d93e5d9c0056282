//! The settings of the process, whichever clusters it serves, and their `results` and `relay` sections.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::{Connections, HttpUrl, Kafka, Period, Senders, values};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProcessSettings {
    pub senders: Senders,
    pub connections: Connections,
    pub results: Results,
    pub relay: Relay,
    pub kafka: Kafka,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Results {
    pub sink: Option<HttpUrl>,
    /// Only a change of it means anything, so a number or a date is as good as a text.
    pub announce: serde_json::Value,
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
