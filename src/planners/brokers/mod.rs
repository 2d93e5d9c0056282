//! The `brokers` planners, which give namespaces a Knative Broker.
//!
//! - `config` is the section of the config file, and `context` is what the three planners share of it.
//! - `namespaces`: a selected namespace claims its Broker.
//! - `triggers`: a Trigger that asks for it claims the Broker that it names.
//! - `env`: a selected namespace claims a ConfigMap with the Broker's address.

mod config;
mod context;
mod env;
mod namespaces;
mod triggers;

use std::sync::Arc;

use serde_json::{Map, Value};

pub use config::Brokers;

use super::rollout::Rollout;
use super::{Definition, Planner, Section, SharedSettings};
use crate::settings::BadKey;
use config::FullProfile;
use context::BrokersContext;
use env::EnvPlanner;
use namespaces::NamespacePlanner;
use triggers::TriggerPlanner;

/// The name that marks store for the two planners of Brokers.
const NAME: &str = "brokers";
/// The name that marks store for the planner of the ConfigMap.
const ENV_NAME: &str = "brokers-env";

/// The keys of Knative's `config-sugar`, each with the key that it is an alias of.
const ALIASES: [(&str, &str); 2] =
    [("namespace-selector", "namespaceSelector"), ("trigger-selector", "triggerSelector")];

impl Section for Brokers {
    fn define(&self, shared: SharedSettings<'_>) -> Vec<Definition> {
        let context = Arc::new(BrokersContext::new(self, shared.protected_namespaces));
        let mut broker_planners: Vec<Box<dyn Planner>> = Vec::new();
        let mut env_planners: Vec<Box<dyn Planner>> = Vec::new();
        if self.enabled {
            broker_planners.push(Box::new(NamespacePlanner { context: context.clone() }));
            broker_planners.push(Box::new(TriggerPlanner { context: context.clone() }));
            if !self.env.is_empty() {
                env_planners.push(Box::new(EnvPlanner { context }));
            }
        }
        let rollout = Rollout::of_section(self.rollout.as_ref(), shared);
        let mut brokers = Definition::new(NAME, self, Ok(broker_planners)).with_rollout(rollout.clone());
        brokers.keeps_all = self.keeps_released_brokers();
        brokers.paused = self.paused;
        brokers.status_condition = self.status_condition.clone();
        let env = Definition::new(ENV_NAME, self, Ok(env_planners)).with_rollout(rollout);
        vec![brokers, Definition { paused: self.paused, section: NAME.to_owned(), ..env }]
    }

    fn warnings(&self) -> Vec<BadKey> {
        let mut warnings: Vec<BadKey> = Vec::new();
        let profiles = if self.enabled { self.full_profiles() } else { Vec::new() };
        for warning in profiles.iter().flat_map(FullProfile::warnings) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        warnings
    }

    fn prepare_merge(earlier: &mut Value, later: &mut Value) {
        let Some(later) = later.as_object_mut() else { return };
        // With one spelling, a selector under either key replaces an earlier one under either.
        for (alias, key) in ALIASES {
            if let Some(selector) = later.remove(alias) {
                later.insert(key.to_owned(), selector);
            }
        }
        clear_env_if_asked(earlier, later);
    }
}

/// `env: {}` in a later file replaces the earlier `env`, whether that is the map of variables or one of them.
fn clear_env_if_asked(earlier: &mut Value, later: &Map<String, Value>) {
    let Some(earlier) = earlier.as_object_mut() else { return };
    let Some(later_env) = later.get("env").and_then(Value::as_object) else { return };
    if later_env.is_empty() {
        earlier.remove("env");
    } else if let Some(earlier_env) = earlier.get_mut("env") {
        clear_env_if_asked(earlier_env, later_env);
    }
}
