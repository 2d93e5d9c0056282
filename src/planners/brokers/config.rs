//! The `brokers` section.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use crate::object::{Kind, OnRelease, Selector, name};
use crate::settings::{Label, Name, values};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Brokers {
    pub enabled: bool,
    /// The aliases are the keys of Knative's `config-sugar`.
    #[serde(alias = "namespace-selector")]
    pub namespace_selector: Selector,
    #[serde(alias = "trigger-selector")]
    pub trigger_selector: Selector,
    pub name: Name,
    pub class: Option<String>,
    pub config: Option<Reference>,
    pub delivery: Option<Delivery>,
    pub profiles: Vec<Profile>,
    pub on_release: OnRelease,
    pub adopt: bool,
    pub env: BTreeMap<Variable, Addressable>,
    pub env_config_map: Name,
}

/// What differs for some namespaces. Whatever is unset comes from the section.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Profile {
    pub namespace_selector: Selector,
    pub name: Option<Name>,
    pub class: Option<String>,
    pub config: Option<Reference>,
    pub delivery: Option<Delivery>,
}

/// Knative's KReference.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Reference {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

/// Knative's DeliverySpec.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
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
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Sink {
    #[serde(rename = "ref")]
    reference: Option<Reference>,
    uri: Option<String>,
    #[serde(rename = "CACerts")]
    ca_certs: Option<String>,
    audience: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Backoff {
    Exponential,
    Linear,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
struct IsoPeriod(String);

impl<'de> Deserialize<'de> for IsoPeriod {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        values::checked(deserializer, |text| match text.starts_with('P') {
            true => Ok(Self(text.to_owned())),
            false => Err(format!("{text:?} will not do; Knative wants ISO 8601, like PT0.5S")),
        })
    }
}

/// The name of an environment variable, and of its key in the ConfigMap.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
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
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "WrittenAddressable")]
pub struct Addressable {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

#[derive(Deserialize)]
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
        if !written.name.as_deref().map_or(kind == *Kind::broker(), name::is_dns_subdomain) {
            return Err(format!("the {} needs a valid name", kind.name()));
        }
        Ok(Self { kind, namespace: written.namespace.map(|label| label.0), name: written.name })
    }
}

impl Brokers {
    /// Knative's label for asking for a Broker, or refusing one. On a Trigger it is an annotation.
    pub const INJECTION: &str = "eventing.knative.dev/injection";
    /// What the annotation was called before Knative 0.19.
    pub const OLDER_INJECTION: &str = "knative-eventing-injection";

    /// In the order in which they are tried, with nothing left to inherit. The last selects every namespace.
    pub fn full_profiles(&self) -> Vec<(String, Profile)> {
        let rest =
            Profile { namespace_selector: Selector::default(), name: None, class: None, config: None, delivery: None };
        let fill = |profile: Profile| {
            let name = name::shorten(&profile.name.as_ref().unwrap_or(&self.name).0, name::limit_for(Kind::broker()));
            let class = profile.class.or_else(|| self.class.clone()).filter(|class| !class.is_empty());
            let (config, delivery) =
                (profile.config.or_else(|| self.config.clone()), profile.delivery.or_else(|| self.delivery.clone()));
            (name, Profile { class, config, delivery, ..profile })
        };
        self.profiles.iter().cloned().chain([rest]).map(fill).collect()
    }
}

impl Default for Brokers {
    fn default() -> Self {
        let broker = Addressable { kind: Kind::broker().clone(), namespace: None, name: None };
        Self {
            enabled: true,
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
