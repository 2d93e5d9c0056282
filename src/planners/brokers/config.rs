//! The `brokers` section of the config file. `config/default.yaml` explains each key.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::object::{Kind, OnRelease, Selector, name};
use crate::planners::rollout::WrittenRollout;
use crate::settings::{BadKey, ConditionType, Label, Name, values};

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
// The aliases are the keys of Knative's `config-sugar`.
#[schemars(extend("patternProperties" = {"^(namespace|trigger)-selector$": {"type": ["string", "object"]}}))]
pub struct Brokers {
    /// Give selected namespaces a Broker.
    pub enabled: bool,
    /// Write and release nothing on its account.
    pub paused: bool,
    /// The type of a condition, like Provisioned, that says on each subject whether its targets are as claimed.
    pub status_condition: Option<ConditionType>,
    /// Gives a change to the subjects in waves.
    pub rollout: Option<WrittenRollout>,
    /// The namespaces that get a Broker. {} selects all, and "" none.
    #[serde(alias = "namespace-selector")]
    pub namespace_selector: Selector,
    /// Triggers with these labels get the Broker that they name.
    #[serde(alias = "trigger-selector")]
    pub trigger_selector: Selector,
    /// The Broker's name.
    pub name: Name,
    /// The Broker's class. Unset, the cluster's default.
    pub class: Option<String>,
    /// The Broker's config. Unset, the cluster's default.
    pub config: Option<Reference>,
    /// The Broker's delivery. Unset, the cluster's default.
    pub delivery: Option<Delivery>,
    /// The first that selects a namespace overrides name, class, config or delivery for it.
    pub profiles: Vec<Profile>,
    /// What happens to a Broker that is no longer wanted.
    pub on_release: OnRelease,
    /// Take over the Brokers that Knative's sugar controller made.
    pub adopt: bool,
    /// Variables for envFrom, each with the address of an object. {} is the namespace's Broker.
    pub env: BTreeMap<Variable, Addressable>,
    /// The name of the ConfigMap with those variables.
    pub env_config_map: Name,
}

impl Default for Brokers {
    fn default() -> Self {
        let broker = Addressable { kind: Kind::broker().clone(), namespace: None, name: None };
        Self {
            enabled: true,
            paused: false,
            status_condition: None,
            rollout: None,
            namespace_selector: Selector::label(Self::INJECTION, "enabled"),
            trigger_selector: Selector::off(),
            name: Name("default".to_owned()),
            class: None,
            config: None,
            delivery: None,
            profiles: Vec::new(),
            on_release: OnRelease::Keep,
            adopt: false,
            env: [(Variable("BROKER_URL".to_owned()), broker)].into(),
            env_config_map: Name("broker-env".to_owned()),
        }
    }
}

impl Brokers {
    /// Knative's label for asking for a Broker, or refusing one. On a Trigger it is an annotation.
    pub const INJECTION: &str = "eventing.knative.dev/injection";
    /// What the annotation was called before Knative 0.19.
    pub const OLDER_INJECTION: &str = "knative-eventing-injection";

    pub fn keeps_released_brokers(&self) -> bool {
        self.on_release == OnRelease::Keep
    }

    /// Returns the profiles in the order in which they are tried. The last selects every namespace.
    pub fn full_profiles(&self) -> Vec<FullProfile> {
        let catch_all =
            Profile { namespace_selector: Selector::default(), name: None, class: None, config: None, delivery: None };
        let profiles = self.profiles.iter().cloned().chain([catch_all]);
        profiles.map(|profile| self.fill_in(profile)).collect()
    }

    fn fill_in(&self, profile: Profile) -> FullProfile {
        let Name(name) = profile.name.as_ref().unwrap_or(&self.name);
        let class = profile.class.or_else(|| self.class.clone());
        FullProfile {
            namespace_selector: profile.namespace_selector,
            name: name::shorten(name, name::limit_for(Kind::broker())),
            // An empty class lets a profile go without the section's.
            class: class.filter(|class| !class.is_empty()),
            config: profile.config.or_else(|| self.config.clone()),
            delivery: profile.delivery.or_else(|| self.delivery.clone()),
        }
    }
}

/// What differs for some namespaces. Whatever is unset comes from the section.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Profile {
    /// The namespaces that it is for.
    pub namespace_selector: Selector,
    pub name: Option<Name>,
    pub class: Option<String>,
    pub config: Option<Reference>,
    pub delivery: Option<Delivery>,
}

/// A profile with nothing left to inherit from the section.
pub struct FullProfile {
    pub namespace_selector: Selector,
    pub name: String,
    pub class: Option<String>,
    pub config: Option<Reference>,
    pub delivery: Option<Delivery>,
}

impl FullProfile {
    pub fn warnings(&self) -> Vec<BadKey> {
        let mut warnings = Vec::new();
        if self
            .delivery
            .as_ref()
            .is_some_and(|delivery| delivery.dead_letter_sink.is_some() && delivery.retry.is_none())
        {
            let message = "a delivery with a deadLetterSink and no retry dead-letters an event at its first failure, \
                           because Knative's default retries apply only if delivery is unset; set retry";
            warnings.push(BadKey { key: "deadLetterSink", message });
        }
        if self.class.as_ref().is_some_and(|class| class.starts_with("Kafka")) && self.config.is_none() {
            let message = "a Kafka Broker without config gets the cluster's default, which is usually for another \
                           class; it then never becomes ready, and cannot be changed; set config";
            warnings.push(BadKey { key: "class", message });
        }
        warnings
    }
}

/// Knative's KReference.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Reference {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

/// Knative's DeliverySpec.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Delivery {
    dead_letter_sink: Option<Sink>,
    retry: Option<u32>,
    backoff_policy: Option<Backoff>,
    backoff_delay: Option<IsoPeriod>,
    timeout: Option<IsoPeriod>,
    retry_after_max: Option<IsoPeriod>,
    format: Option<String>,
}

/// Knative's Destination.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Sink {
    #[serde(rename = "ref")]
    reference: Option<Reference>,
    uri: Option<String>,
    #[serde(rename = "CACerts")]
    ca_certs: Option<String>,
    audience: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Backoff {
    Exponential,
    Linear,
}

/// A duration in ISO 8601, which is passed on to Knative as it is written.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(with = "String")]
struct IsoPeriod(String);

impl<'de> Deserialize<'de> for IsoPeriod {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        values::checked(deserializer, |text| {
            if text.starts_with('P') {
                Ok(Self(text.to_owned()))
            } else {
                Err(format!("{text:?} will not do; Knative wants ISO 8601, like PT0.5S"))
            }
        })
    }
}

/// The name of an environment variable, and of its key in the ConfigMap.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "String")]
pub struct Variable(pub String);

impl<'de> Deserialize<'de> for Variable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        values::checked(deserializer, |text| {
            let is_name = text.starts_with(|c: char| !c.is_ascii_digit())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if is_name {
                Ok(Self(text.to_owned()))
            } else {
                Err(format!("{text:?} is not a variable's name; use letters, digits and _"))
            }
        })
    }
}

/// Anything with a `status.address.url`. With nothing set, it is the namespace's Broker.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenAddressable")]
#[schemars(!try_from, with = "WrittenAddressable")]
pub struct Addressable {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct WrittenAddressable {
    api_version: Option<String>,
    kind: Option<String>,
    namespace: Option<Label>,
    name: Option<String>,
}

impl TryFrom<WrittenAddressable> for Addressable {
    type Error = String;

    fn try_from(written: WrittenAddressable) -> Result<Self, String> {
        let kind = match (written.api_version.as_deref(), written.kind.as_deref()) {
            (None, None | Some("Broker")) => Kind::broker().clone(),
            (Some(api_version), Some(kind)) => Kind::checked(api_version, kind)?,
            _ => return Err("an Addressable needs both apiVersion and kind".to_owned()),
        };
        let has_valid_name = match &written.name {
            Some(name) => name::is_dns_subdomain(name),
            None => kind == *Kind::broker(),
        };
        if !has_valid_name {
            return Err(format!("the {} needs a valid name", kind.name()));
        }
        Ok(Self { kind, namespace: written.namespace.map(|label| label.0), name: written.name })
    }
}
