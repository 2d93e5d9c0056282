//! The `brokers` section.

use serde::Deserialize;

use super::values;
use crate::object::{OnRelease, Selector};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Brokers {
    pub enabled: bool,
    #[serde(deserialize_with = "values::object_name")]
    pub name: String,
    pub namespace_selector: Selector,
    pub on_release: OnRelease,
}

impl Brokers {
    /// Knative's label for asking for a Broker, or refusing one.
    pub const INJECTION: &str = "eventing.knative.dev/injection";
}

impl Default for Brokers {
    fn default() -> Self {
        Self {
            enabled: true,
            name: "default".to_owned(),
            namespace_selector: Selector::label(Self::INJECTION, "enabled"),
            on_release: OnRelease::Keep,
        }
    }
}
