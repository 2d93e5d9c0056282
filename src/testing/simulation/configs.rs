//! The configs that an operator goes through: each setting has a few values, and a change alters one setting.

use std::cell::RefCell;
use std::collections::HashMap;

use fastrand::Rng;

use super::*;
use crate::policy::Source;
use crate::protocol::Archive;
use crate::syntax::yaml;

/// The time between two resyncs, in seconds.
pub const RESYNC: u64 = 120;

/// A path in the config, and its values. `rules` are added to the list, and `~` leaves the setting out.
const SETTINGS: &[(&str, &[&str])] = &[
    ("protectedNamespaces", &["~", "~", "[kube-*, c]"]),
    ("cluster/maxDeletes", &["~", "~", "2"]),
    ("cluster/writesPerSecond", &["~", "5"]),
    ("cluster/confirm", &["~", "~", "~", "all"]),
    ("cluster/paused", &["~", "~", "~", "~", "~", "true"]),
    ("catalog/enabled", &["~", "false"]),
    ("brokers/enabled", &["~", "~", "false"]),
    ("brokers/onRelease", &["~", "delete"]),
    ("brokers/name", &["~", "x"]),
    ("brokers/adopt", &["~", "true"]),
    ("brokers/class", &["~", "~", "Kafka"]),
    ("brokers/delivery", &["~", "{retry: 1}", "{retry: 2}"]),
    ("brokers/triggerSelector", &["~", "tier=gold"]),
    ("brokers/env", &["~", "{}", "{BROKER_URL: {}, X: {apiVersion: v1, kind: Service, name: x}}"]),
    ("exports/enabled", &["~", "false"]),
    ("pipelines/enabled", &["~", "true"]),
    ("pipelines/roles", &["~", "{deploy: other}"]),
    ("rules", &["~", QUOTA, RENAMED, KEEPER]),
    ("rules", &["~", LOOKUP, SEARCH]),
    ("rules", &["~", COPIES]),
    ("rules", &["~", CHILD, ADOPTER]),
    ("rules", &["~", POLICY, ENFORCED]),
];

const QUOTA: &str = r#"{name: quota, for: {apiVersion: v1, kind: Namespace, selector: tier},
  objects: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: x}, spec: {says: "${object.metadata.annotations.says}"}}]}"#;
const RENAMED: &str = "{name: renamed, for: {apiVersion: v1, kind: Namespace, selector: tier},
  objects: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: x}, spec: {says: fixed}}]}";
const KEEPER: &str = "{name: quota, onRelease: keep, for: {apiVersion: v1, kind: Service, selector: tier=gold},
  objects: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: x}, spec: {says: kept}}]}";
const LOOKUP: &str = r#"{name: looker, for: {apiVersion: v1, kind: Service}, lookups: [configmaps/v1],
  when: "lookup('v1', 'ConfigMap', 'a', 'source') != null",
  objects: [{apiVersion: v1, kind: LimitRange, metadata: {name: x, namespace: "${object.metadata.annotations.to}"},
    spec: {says: "${lookup('v1', 'ConfigMap', 'a', 'source').data.says}"}}]}"#;
const SEARCH: &str = r#"{name: looker, for: {apiVersion: v1, kind: Namespace}, lookups: [services/v1],
  forEach: "lookup('v1', 'Service', object.metadata.name)",
  objects: [{apiVersion: v1, kind: LimitRange, metadata: {name: "${item.metadata.name}"}}]}"#;
const COPIES: &str = "{name: copies, for: {apiVersion: v1, kind: Namespace, selector: tier=gold},
  copy: [{kind: Secret, namespace: a, name: source, to: {name: copy}}, {kind: ConfigMap, namespace: a, name: source, to: {name: copy}}]}";
const CHILD: &str = "{name: child, for: {apiVersion: v1, kind: ResourceQuota},
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: child}, data: {says: child}}]}";
const ADOPTER: &str = "{name: adopter, adopt: true, for: {apiVersion: v1, kind: Namespace, selector: tier=tin},
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {says: adopted}}]}";

/// Each has a field that goes when the tier changes. No tenant writes a name that starts with `claimed-`.
const POLICY: &str = r#"{name: policy, for: {apiVersion: v1, kind: Namespace, selector: tier},
  objects: [{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: x},
    spec: {podSelector: {}, ingress: [], "claimed-${object.metadata.labels.tier}": set}},
  {apiVersion: v1, kind: Secret, metadata: {name: spelled}, data: {says: "${object.metadata.labels.tier}"}}]}"#;
const ENFORCED: &str = r#"{name: policy, mode: enforce, for: {apiVersion: v1, kind: Namespace, selector: tier},
  objects: [{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: x},
    spec: {podSelector: {}, "claimed-${object.metadata.labels.tier}-too": set}}]}"#;

#[derive(Clone, Default)]
pub struct Choices {
    /// The value of each of `SETTINGS`.
    values: Vec<&'static str>,
    pub approved: Vec<String>,
}

impl Choices {
    pub fn random(rng: &mut Rng) -> Self {
        Self { values: SETTINGS.iter().map(|(_, values)| pick(rng, values)).collect(), approved: Vec::new() }
    }

    /// Changes one setting, and says which.
    pub fn alter(&mut self, rng: &mut Rng) -> String {
        let index = rng.usize(..SETTINGS.len());
        self.values[index] = pick(rng, SETTINGS[index].1);
        format!("{} = {}", SETTINGS[index].0, self.values[index])
    }

    pub fn unpause(&mut self) {
        self.values[SETTINGS.iter().position(|(path, _)| *path == "cluster/paused").unwrap()] = "~";
    }

    pub fn text(&self) -> String {
        thread_local!(static PARSED: RefCell<HashMap<&'static str, Value>> = RefCell::default());
        let mut config = json!({
            "cluster": {"access": "write", "resync": format!("{RESYNC}s"), "approvedDeletes": self.approved},
            "pipelines": {"controlNamespaces": ["a"], "archiveUrls": ["https://example.com/"]},
            "rules": [],
        });
        for ((path, _), text) in SETTINGS.iter().zip(&self.values).filter(|(_, text)| **text != "~") {
            let value =
                PARSED.with_borrow_mut(|all| all.entry(text).or_insert_with(|| yaml::parse(text).unwrap()).clone());
            match path.split('/').fold(&mut config, |config, name| &mut config[name]) {
                Value::Array(rules) => rules.push(value),
                setting => *setting = value,
            }
        }
        config.to_string()
    }

    pub fn setup(&self) -> Arc<Setup> {
        Setup::load(&Source { name: "seeded".into(), text: self.text() }).unwrap()
    }
}

/// Each digest is one digit, repeated. All archives share a Task, and differ about it.
pub fn archive(sha256: &str) -> Arc<Archive> {
    let task = |name: &str| json!({"apiVersion": "tekton.dev/v1", "kind": "Task", "metadata": {"name": name}, "spec": {"from": sha256[..1]}});
    Arc::new(Archive { files: ["x", &sha256[..1]].map(|name| (name.to_owned(), task(name).to_string())).into() })
}
