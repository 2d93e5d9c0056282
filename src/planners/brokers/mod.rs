//! The ambient Broker: one for each selected namespace (`namespaces`), one for each Trigger that asks (`triggers`),
//! and their addresses in a ConfigMap (`env`).

mod config;
mod env;
mod namespaces;
mod triggers;

use std::sync::Arc;

use serde_json::{Map, Value, json};

pub use config::Brokers;

use super::{Adopt, Body, Claim, Definition, Planner, Policy, Section, SharedSettings};
use crate::object::{Key, Kind, Labels, Object, OnRelease, Selector};
use crate::protocol::{Reason, Verdict};
use crate::settings::Patterns;
use crate::syntax::json;

/// What Knative's sugar controller labels its Brokers with.
const INJECTED: &str = "eventing.knative.dev/injected";
const CLASS: &str = "eventing.knative.dev/broker.class";
/// Knative refuses to change these two.
const IMMUTABLE: &[&[&str]] = &[&["metadata", "annotations", CLASS], &["spec", "config"]];

/// The planners' names, as marks store them.
const NAME: &str = "brokers";
const ENV_NAME: &str = "brokers-env";

impl Section for Brokers {
    fn define(&self, settings: SharedSettings<'_>) -> Vec<Definition> {
        let shared = Arc::new(Shared::new(self, settings.protected_namespaces));
        let mut for_brokers: Vec<Box<dyn Planner>> = Vec::new();
        let mut for_env: Vec<Box<dyn Planner>> = Vec::new();
        if self.enabled {
            for_brokers.push(Box::new(namespaces::Namespaces(shared.clone())));
            for_brokers.push(Box::new(triggers::Triggers(shared.clone())));
            if !self.env.is_empty() {
                for_env.push(Box::new(env::Env(shared)));
            }
        }
        let keeps_all = self.on_release == OnRelease::Keep;
        vec![
            Definition { keeps_all, ..Definition::new(NAME, self, Ok(for_brokers)) },
            Definition::new(ENV_NAME, self, Ok(for_env)),
        ]
    }

    fn prepare_merge(earlier: &mut Value, later: &mut Value) {
        let Some(later) = later.as_object_mut() else { return };
        // Sugar's keys get our own spelling, so that either replaces the other.
        for (alias, key) in [("namespace-selector", "namespaceSelector"), ("trigger-selector", "triggerSelector")] {
            if let Some(selector) = later.remove(alias) {
                later.insert(key.to_owned(), selector);
            }
        }
        // `env: {}` asks for no variables, and so is not merged.
        let clears_env = later.get("env").and_then(Value::as_object).is_some_and(Map::is_empty);
        if clears_env && let Some(earlier) = earlier.as_object_mut() {
            earlier.remove("env");
        }
    }
}

struct Shared {
    config: Brokers,
    protected: Patterns,
    /// The last selects every namespace.
    shapes: Vec<Shape>,
}

/// The Broker of the namespaces that a profile selects.
struct Shape {
    selector: Selector,
    name: String,
    body: Arc<Body>,
}

impl Shared {
    fn new(config: &Brokers, protected: &Patterns) -> Self {
        let shapes = config.full_profiles().into_iter().map(|(name, profile)| {
            let mut content = json!({
                "metadata": profile.class.map(|class| json!({"annotations": {CLASS: class}})),
                "spec": (profile.config.is_some() || profile.delivery.is_some())
                    .then(|| json!({"config": profile.config, "delivery": profile.delivery})),
            });
            json::drop_nulls(&mut content);
            Shape { selector: profile.namespace_selector, name, body: Body::new(&content) }
        });
        Self { config: config.clone(), protected: protected.clone(), shapes: shapes.collect() }
    }

    fn shape(&self, namespace_labels: &Labels) -> &Shape {
        let selecting = self.shapes.iter().position(|shape| shape.selector.matches(namespace_labels));
        &self.shapes[selecting.unwrap_or(self.shapes.len() - 1)]
    }

    /// Why a namespace gets no Broker, whoever asks for one.
    fn veto(&self, namespace: &Object) -> Option<Verdict> {
        if self.protected.matches(namespace.key.name()) {
            Some(Verdict::new(Reason::Protected, "protectedNamespaces lists this namespace."))
        } else if namespace.terminating {
            Some(Verdict::new(Reason::Terminating, "The namespace is being deleted."))
        } else if namespace.labels.get(Brokers::INJECTION) == Some("disabled") {
            Some(Verdict::new(Reason::OptedOut, format!("The label {}=disabled opts out.", Brokers::INJECTION)))
        } else {
            None
        }
    }

    fn claim(&self, namespace: &str, name: &str, shape: &Shape) -> Claim {
        let adopt = if self.config.adopt { Adopt::Labelled(INJECTED) } else { Adopt::Never };
        let policy = Policy {
            on_release: self.config.on_release,
            adopt,
            satisfied_by_other: true,
            immutable: IMMUTABLE,
            ..Policy::default()
        };
        Claim { target: Key::new(Kind::broker(), namespace, name), body: shape.body.clone(), policy }
    }
}
