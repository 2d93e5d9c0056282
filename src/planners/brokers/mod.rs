//! The ambient Broker: one for each selected namespace (`namespaces`), one for each Trigger that asks (`triggers`),
//! and their addresses in a ConfigMap (`env`).

mod env;
mod namespaces;
mod triggers;

use std::sync::Arc;

use serde_json::json;

use super::{Adopt, Body, Claim, Planner, Policy, Reason, Verdict};
use crate::config::{Brokers, Config, Flaw, Patterns};
use crate::object::{Key, Kind, Labels, Object, Selector, json};

/// What Knative's sugar controller labels its Brokers with.
const INJECTED: &str = "eventing.knative.dev/injected";
const CLASS: &str = "eventing.knative.dev/broker.class";
/// Knative refuses to change these two.
const IMMUTABLE: &[&[&str]] = &[&["metadata", "annotations", CLASS], &["spec", "config"]];

pub fn planners(config: &Config) -> Result<Vec<Box<dyn Planner>>, Flaw> {
    let shared = Arc::new(Shared::new(config));
    let mut planners: Vec<Box<dyn Planner>> = Vec::new();
    if config.brokers.enabled {
        planners.push(Box::new(namespaces::Namespaces(shared.clone())));
        planners.push(Box::new(triggers::Triggers(shared.clone())));
        planners.extend((!config.brokers.env.is_empty()).then(|| Box::new(env::Env(shared)) as _));
    }
    Ok(planners)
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
    fn new(config: &Config) -> Self {
        let shapes = config.brokers.full_profiles().into_iter().map(|(name, profile)| {
            let mut content = json!({
                "metadata": profile.class.map(|class| json!({"annotations": {CLASS: class}})),
                "spec": (profile.config.is_some() || profile.delivery.is_some())
                    .then(|| json!({"config": profile.config, "delivery": profile.delivery})),
            });
            json::drop_nulls(&mut content);
            Shape { selector: profile.namespace_selector, name, body: Body::new(&content) }
        });
        Self {
            config: config.brokers.clone(),
            protected: config.protected_namespaces.clone(),
            shapes: shapes.collect(),
        }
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
