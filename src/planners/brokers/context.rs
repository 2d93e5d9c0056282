//! What the three planners share: which namespaces may have a Broker, and what that Broker looks like.

use std::sync::Arc;

use serde_json::json;

use super::config::{Brokers, FullProfile};
use crate::object::{Key, Kind, Labels, Object, Selector};
use crate::planners::{Adopt, Body, Claim, ClaimPolicy};
use crate::protocol::{Reason, Verdict};
use crate::settings::Patterns;
use crate::syntax::json;

/// The label that Knative's sugar controller puts on its Brokers. Only those are adopted.
const INJECTED_LABEL: &str = "eventing.knative.dev/injected";
const CLASS_ANNOTATION: &str = "eventing.knative.dev/broker.class";
/// The paths of a Broker that Knative refuses to change.
const IMMUTABLE_PATHS: &[&[&str]] = &[&["metadata", "annotations", CLASS_ANNOTATION], &["spec", "config"]];

pub struct BrokersContext {
    pub config: Brokers,
    protected_namespaces: Patterns,
    /// One template for each profile, in order. The last selects every namespace.
    templates: Vec<BrokerTemplate>,
}

/// The Broker of the namespaces that one profile selects.
pub struct BrokerTemplate {
    namespace_selector: Selector,
    pub name: String,
    body: Arc<Body>,
}

impl BrokerTemplate {
    fn new(profile: FullProfile) -> Self {
        let mut content = json!({});
        if let Some(class) = profile.class {
            content["metadata"] = json!({"annotations": {CLASS_ANNOTATION: class}});
        }
        if profile.config.is_some() || profile.delivery.is_some() {
            content["spec"] = json!({"config": profile.config, "delivery": profile.delivery});
        }
        json::drop_nulls(&mut content);
        Self { namespace_selector: profile.namespace_selector, name: profile.name, body: Body::new(&content) }
    }
}

impl BrokersContext {
    pub fn new(config: &Brokers, protected_namespaces: &Patterns) -> Self {
        Self {
            config: config.clone(),
            protected_namespaces: protected_namespaces.clone(),
            templates: config.full_profiles().into_iter().map(BrokerTemplate::new).collect(),
        }
    }

    /// Returns the template of the first profile that selects a namespace with these labels.
    pub fn template_for(&self, namespace_labels: &Labels) -> &BrokerTemplate {
        let last = &self.templates[self.templates.len() - 1];
        let mut templates = self.templates.iter();
        templates.find(|template| template.namespace_selector.matches(namespace_labels)).unwrap_or(last)
    }

    /// Says why the namespace gets no Broker, whoever asks for one. Returns None if it may have one.
    pub fn exclusion_of(&self, namespace: &Object) -> Option<Verdict> {
        if self.protected_namespaces.matches(namespace.key.name()) {
            Some(Verdict::new(Reason::Protected, "protectedNamespaces lists this namespace."))
        } else if namespace.terminating {
            Some(Verdict::new(Reason::Terminating, "The namespace is being deleted."))
        } else if namespace.labels.get(Brokers::INJECTION) == Some("disabled") {
            let message = format!("The label {}=disabled opts out.", Brokers::INJECTION);
            Some(Verdict::new(Reason::OptedOut, message))
        } else {
            None
        }
    }

    /// Whether the namespace is excluded, selected and given a template just as before.
    pub fn ignores_change(&self, old: &Object, new: &Object) -> bool {
        let of_profiles = self.templates.iter().map(|template| &template.namespace_selector);
        let mut selectors = of_profiles.chain([&self.config.namespace_selector]);
        old.terminating == new.terminating
            && old.labels.get(Brokers::INJECTION) == new.labels.get(Brokers::INJECTION)
            && selectors.all(|selector| selector.sees_no_change(&old.labels, &new.labels))
    }

    /// Makes the claim on one Broker. A Broker of that name that somebody else made satisfies it.
    pub fn claim_broker(&self, namespace: &str, name: &str, template: &BrokerTemplate) -> Claim {
        let policy = ClaimPolicy {
            on_release: self.config.on_release,
            adopt: if self.config.adopt { Adopt::Labelled(INJECTED_LABEL) } else { Adopt::Never },
            satisfied_by_other: true,
            immutable: IMMUTABLE_PATHS,
            ..ClaimPolicy::default()
        };
        let target = Key::new(Kind::broker(), namespace, name);
        Claim { target, body: template.body.clone(), policy }
    }
}
