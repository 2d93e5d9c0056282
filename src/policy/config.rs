//! The config file's keys, sorted into those of the process, of the cluster and of the planners.

use std::fmt;
use std::sync::LazyLock;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};

use super::Offer;
use crate::planners::{Sections, SharedSettings};
use crate::settings::{Access, BadKey, ClusterSettings, Confirm, Fleet, Label, MemberEntry, ProcessSettings, Query};

/// The top-level keys, in the order in which an error lists them.
static KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let before =
        ["instance", "protectedNamespaces", "cluster", "vars", "senders", "connections", "results", "relay", "kafka"];
    [&before[..], &["fleet"], Sections::KEYS, &["ruleObjects", "catalog", "query"]].concat()
});

/// All that the config file says. Every key is optional.
#[derive(Debug, Clone, Default, PartialEq, schemars::JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Config {
    #[schemars(flatten)]
    pub process: ProcessSettings,
    #[schemars(flatten)]
    pub settings: ClusterSettings,
    #[schemars(flatten)]
    pub sections: Sections,
}

impl Config {
    /// Returns what the file offers the registry, as one source of planners.
    pub fn offer(&self) -> Offer {
        Offer { definitions: self.sections.define(SharedSettings::of(&self.settings)), gap: None }
    }

    /// Makes the checks that span keys, and reports the first that fails.
    pub(super) fn check(&self) -> Result<(), BadKey> {
        let has_cluster = self.settings.cluster.access != Access::None;
        let has_oidc = self.process.senders.worker.as_ref().is_some_and(|checks| checks.oidc.is_some());
        if has_oidc && !has_cluster {
            let message =
                "senders.worker.oidc has the API server check each token; set cluster.access to read or write";
            return Err(BadKey { key: "oidc", message });
        }
        if self.settings.cluster.confirm == Confirm::All && !has_cluster && self.process.fleet.is_none() {
            let message = "cluster.confirm: all needs the API server; set cluster.access to read or write";
            return Err(BadKey { key: "confirm", message });
        }
        match &self.process.fleet {
            Some(fleet) => self.check_hub(fleet)?,
            None => self.settings.query.check(has_cluster)?,
        }
        self.process.kafka.check()
    }

    /// A hub's own `cluster.access` is for asking its own API server who a reader is.
    fn check_hub(&self, fleet: &Fleet) -> Result<(), BadKey> {
        let ClusterSettings { cluster, query, .. } = &self.settings;
        let kafka = &self.process.kafka;
        let mut own_topics = [&kafka.results_topic, &kafka.dead_letter_topic].into_iter().flatten();
        let (key, message) = if cluster.access == Access::Write {
            ("access", "a hub does not write to its own cluster; give a member access: write under fleet.clusters")
        } else if own_topics.any(|topic| topic.0.starts_with(&fleet.topic_prefix.0) || *topic == fleet.directory_topic)
        {
            ("kafka", "results and dead letters need topics of their own, without fleet.topicPrefix")
        } else if self.process.senders.worker.as_ref().is_some_and(|it| !it.admits_anybody()) {
            ("worker", "a hub knows each sender by its cluster's own token; set tokenFile under fleet.clusters")
        } else {
            // Mutations are for the members that the hub has access to.
            Query { mutations: false, ..query.clone() }.check(cluster.access != Access::None)?;
            return fleet.check();
        };
        Err(BadKey { key, message })
    }

    /// What a hub runs one of its clusters by. A member's own rules are never used.
    pub fn for_member(&self, entry: &MemberEntry) -> Self {
        let mut config = self.clone();
        if let Some(fleet) = config.process.fleet.take() {
            config.process.kafka.topic.0 = fleet.topic_of(&entry.name);
        }
        let ClusterSettings { cluster, rule_objects, query, is_member, .. } = &mut config.settings;
        *is_member = true;
        rule_objects.enabled = false;
        cluster.name.clone_from(&entry.name);
        cluster.labels.extend(entry.labels.clone());
        cluster.access = entry.access;
        cluster.namespace = entry.namespace.clone().or(cluster.namespace.take());
        if entry.access == Access::None {
            cluster.confirm = Confirm::Writes;
            query.mutations = false;
        }
        config
    }

    /// Returns the first key that differs and that a running process cannot change.
    pub fn needs_restart_for(&self, new: &Self) -> Option<&'static str> {
        let Self { process, settings, .. } = self;
        let has_backstage = settings.catalog.backstage.url.is_some();
        let fleets = process.fleet.as_ref().zip(new.process.fleet.as_ref());
        let in_fleet = |differs: fn(&Fleet, &Fleet) -> bool| fleets.is_some_and(|(old, new)| differs(old, new));
        let changes = [
            ("fleet", process.fleet.is_some() != new.process.fleet.is_some()),
            ("fleet.topicPrefix", in_fleet(|old, new| old.topic_prefix != new.topic_prefix)),
            ("fleet.directoryTopic", in_fleet(|old, new| old.directory_topic != new.directory_topic)),
            ("fleet.tokenFile", in_fleet(|old, new| old.token_file != new.token_file)),
            ("fleet.advertise", in_fleet(|old, new| old.advertise != new.advertise)),
            ("instance", settings.instance != new.settings.instance),
            ("cluster.access", settings.cluster.access != new.settings.cluster.access),
            ("cluster.name", settings.cluster.name != new.settings.cluster.name),
            ("cluster.namespace", settings.cluster.namespace != new.settings.cluster.namespace),
            ("senders", process.senders != new.process.senders),
            ("connections", process.connections != new.process.connections),
            ("results.sink", process.results.sink != new.process.results.sink),
            ("results.tokenFile", process.results.token_file != new.process.results.token_file),
            ("relay.tokenFile", process.relay.token_file != new.process.relay.token_file),
            ("catalog.backstage", settings.catalog.backstage != new.settings.catalog.backstage),
            ("catalog.enabled", has_backstage && settings.catalog.enabled != new.settings.catalog.enabled),
            ("kafka", process.kafka != new.process.kafka),
            ("query.reviewCache", settings.query.review_cache != new.settings.query.review_cache),
        ];
        changes.into_iter().find(|(_, has_changed)| *has_changed).map(|(key, _)| key)
    }
}

/// This is not derived, because serde's `flatten` would lose the lines of errors and could not refuse unknown keys.
impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_struct("Config", &KEYS, ConfigVisitor)
    }
}

struct ConfigVisitor;

impl<'de> Visitor<'de> for ConfigVisitor {
    type Value = Config;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of keys and values")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Config, A::Error> {
        let mut config = Config::default();
        let Config { process, settings, sections } = &mut config;
        while let Some(KnownKey(key)) = map.next_key()? {
            match key {
                "instance" => settings.instance = map.next_value::<Label>()?.0,
                "protectedNamespaces" => settings.protected_namespaces = map.next_value()?,
                "cluster" => settings.cluster = next_section(&mut map)?,
                "vars" => settings.vars = next_section(&mut map)?,
                "ruleObjects" => settings.rule_objects = next_section(&mut map)?,
                "catalog" => settings.catalog = next_section(&mut map)?,
                "query" => settings.query = next_section(&mut map)?,
                "senders" => process.senders = next_section(&mut map)?,
                "connections" => process.connections = next_section(&mut map)?,
                "results" => process.results = next_section(&mut map)?,
                "relay" => process.relay = next_section(&mut map)?,
                "fleet" => process.fleet = Some(next_section(&mut map)?),
                "kafka" => process.kafka = next_section(&mut map)?,
                _ => sections.read(key, &mut map)?,
            }
        }
        Ok(config)
    }
}

/// A section whose keys are all commented out has its defaults.
fn next_section<'de, A: MapAccess<'de>, T: Deserialize<'de> + Default>(map: &mut A) -> Result<T, A::Error> {
    map.next_value().map(Option::unwrap_or_default)
}

/// One of [`KEYS`]. Any other is refused while it is read, so that the error has its line.
struct KnownKey(&'static str);

impl<'de> Deserialize<'de> for KnownKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_identifier(KeyVisitor)
    }
}

struct KeyVisitor;

impl Visitor<'_> for KeyVisitor {
    type Value = KnownKey;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<KnownKey, E> {
        match KEYS.iter().find(|key| **key == text) {
            Some(key) => Ok(KnownKey(key)),
            None => Err(E::unknown_field(text, &KEYS)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_schema_has_the_keys_that_are_read() {
        let schema = schemars::schema_for!(Config).to_value();
        let described: BTreeSet<&str> = schema["properties"].as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(described, KEYS.iter().copied().collect());
    }
}
