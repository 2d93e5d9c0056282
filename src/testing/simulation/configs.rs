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

/// A path in the config, and its values. `rules` are added to the list, `rule` has keys for the last one before it,
/// and `~` leaves the setting out.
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
    ("brokers/statusCondition", &["~", "~", "Provisioned"]),
    ("brokers/paused", &["~", "~", "~", "~", "~", "true"]),
    ("brokers/rollout", &["~", "~", "~", "{waves: [tier=gold], soak: 5s}"]),
    ("exports/enabled", &["~", "false"]),
    ("exports/statusCondition", &["~", "~", "Exported"]),
    ("pipelines/enabled", &["~", "true"]),
    ("pipelines/roles", &["~", "{deploy: other}"]),
    ("pipelines/rollout", &["~", "~", "{waves: [50%]}"]),
    ("rules", &["~", QUOTA, RENAMED, KEEPER]),
    ("rule", &["~", "~", "{paused: true}", "{statusCondition: Provisioned}"]),
    ("rules", &["~", LOOKUP, SEARCH]),
    ("rule", &["~", "{statusCondition: Provisioned}"]),
    ("rules", &["~", COPIES]),
    ("rules", &["~", CHILD, CHILD_OF_REMOTE, ADOPTER]),
    ("rules", &["~", POLICY, ENFORCED]),
    ("rules", &["~", LABELS]),
    ("rule", &["~", "{name: relabels}", "{paused: true}", "{onRelease: keep}", "{statusCondition: Provisioned}"]),
    ("rules", &["~", REMOTE, FORCED, DEFAULTS]),
    ("rules", &["~", ONCE, ONCE_OF_ANY]),
    ("rule", &["~", "{name: again}", "{paused: true}", "{mode: ifAbsent}", "{statusCondition: Provisioned}"]),
    ("rules", &["~", SEEDS]),
    ("rule", &["~", "{mode: repair}", "{statusCondition: Seeded}"]),
    ("rules", &[STAGED, STAGED, STAGED, "~"]),
    ("rule", &["~", "~", STAGED_MORE, "{for: {selector: tier}}", "{statusCondition: Staging}"]),
    ("vars/revision", &["one", "two", "three"]),
    ("rule", &[BY_TIER, BY_TIER, BY_APPROVAL, "~"]),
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
/// Its subjects may be claimed from another namespace.
const CHILD_OF_REMOTE: &str = "{name: child, for: {apiVersion: v1, kind: LimitRange},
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

/// No rule makes a Widget. Each member that a rule appends starts with `ours-`.
const LABELS: &str = r#"{name: labels, for: {apiVersion: v1, kind: Namespace, selector: tier},
  patches: [{apiVersion: v1, kind: Namespace,
    metadata: {name: "${object.metadata.name}", labels: {"patched-${object.metadata.labels.tier}": set}}},
  {apiVersion: example.com/v1, kind: Widget, metadata: {name: x},
    spec: {says: "${object.metadata.annotations[?'says'].orValue('one')}"},
    chandler: {append: {spec.members: ["ours-${object.metadata.labels.tier}"]}}}]}"#;
/// Several subjects patch one Widget, and may disagree about one field.
const REMOTE: &str = r#"{name: remote, statusCondition: Provisioned, for: {apiVersion: v1, kind: Service},
  patches: [{apiVersion: example.com/v1, kind: Widget,
    metadata: {name: x, namespace: "${object.metadata.annotations[?'to'].orValue('a')}"},
    spec: {"from-${object.metadata.name}": "${object.spec.ports[0].name}"},
    chandler: {append: {spec.members: ["ours-${object.metadata.name}", ours-gold]}}}]}"#;
const FORCED: &str = "{name: remote, for: {apiVersion: v1, kind: Service, selector: tier},
  patches: [{apiVersion: example.com/v1, kind: Widget, metadata: {name: x}, spec: {says: forced}, chandler: {force: true}},
  {apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {says: forced}, chandler: {force: true}}]}";
const DEFAULTS: &str = r#"{name: defaults, for: {apiVersion: v1, kind: Namespace, selector: tier},
  patches: [{apiVersion: example.com/v1, kind: Widget, metadata: {name: x},
    spec: {says: default, tier: "${object.metadata.labels.tier}"}, chandler: {mode: ifAbsent}}]}"#;

const ONCE: &str = r#"{name: once, mode: once, for: {apiVersion: v1, kind: Namespace, selector: tier},
  objects: [{apiVersion: batch/v1, kind: Job, metadata: {name: "${object.metadata.labels.tier}"},
    spec: {says: "${object.metadata.annotations[?'says'].orValue('one')}"}}]}"#;
const ONCE_OF_ANY: &str = r#"{name: once, mode: once, for: {apiVersion: v1, kind: Namespace},
  objects: [{apiVersion: batch/v1, kind: Job, metadata: {name: gold}},
  {apiVersion: batch/v1, kind: Job, metadata: {name: tin}, chandler: {waitFor: "'says' in object.metadata.annotations"}}]}"#;
/// The Secret is recreated when the tier changes.
const SEEDS: &str = r#"{name: seeds, mode: ifAbsent, for: {apiVersion: v1, kind: Namespace, selector: tier},
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: x},
    data: {says: "${object.metadata.annotations[?'says'].orValue('one')}"}},
  {apiVersion: v1, kind: Secret, metadata: {name: db}, type: "example.com/${object.metadata.labels.tier}",
    data: {says: db}, chandler: {mode: repair, generate: {password: {}}}}]}"#;

/// Its ConfigMap tells which revision has written it.
const STAGED: &str = r#"{name: staged, for: {apiVersion: v1, kind: Namespace},
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: staged}, data: {revision: "${vars.revision}"}}]}"#;
const STAGED_MORE: &str = r#"{patches: [{apiVersion: v1, kind: Namespace,
  metadata: {name: "${object.metadata.name}", labels: {staged: "${vars.revision}"}}}]}"#;
const BY_TIER: &str = "{rollout: {waves: [tier=gold, 50%], soak: 10s}}";
const BY_APPROVAL: &str = "{rollout: {waves: [25%], approval: true, healthy: has(target.data.revision)}}";

#[derive(Clone, Default)]
pub struct Choices {
    /// The value of each of `SETTINGS`.
    values: Vec<&'static str>,
    pub approved: Vec<String>,
    pub approved_rollouts: Vec<String>,
    pub announce: u32,
}

impl Choices {
    pub fn random(rng: &mut Rng) -> Self {
        Self { values: SETTINGS.iter().map(|(_, values)| pick(rng, values)).collect(), ..Self::default() }
    }

    /// Changes one setting, more often than not of a rule, and says which.
    pub fn alter(&mut self, rng: &mut Rng) -> String {
        let first = if rng.bool() { 0 } else { SETTINGS.iter().position(|(path, _)| *path == "rules").unwrap() };
        let index = rng.usize(first..SETTINGS.len());
        self.values[index] = pick(rng, SETTINGS[index].1);
        format!("{} = {}", SETTINGS[index].0, self.values[index])
    }

    /// Gives the rule `staged` a new revision, more often than not.
    pub fn revise(&mut self, rng: &mut Rng) -> &'static str {
        let index = SETTINGS.iter().position(|(path, _)| *path == "vars/revision").unwrap();
        self.values[index] = pick(rng, SETTINGS[index].1);
        self.values[index]
    }

    pub fn unpause(&mut self) {
        self.values[SETTINGS.iter().position(|(path, _)| *path == "cluster/paused").unwrap()] = "~";
    }

    pub fn text(&self) -> String {
        thread_local!(static PARSED: RefCell<HashMap<&'static str, Value>> = RefCell::default());
        let mut config = json!({
            "cluster": {"access": "write", "resync": format!("{RESYNC}s"), "approvedDeletes": self.approved,
                "approvedRollouts": self.approved_rollouts},
            "pipelines": {"controlNamespaces": ["a"], "archiveUrls": ["https://example.com/"]},
            "results": {"announce": self.announce},
            "rules": [],
        });
        for (index, text) in self.values.iter().enumerate().filter(|(_, text)| **text != "~") {
            let path = SETTINGS[index].0;
            let value =
                PARSED.with_borrow_mut(|all| all.entry(text).or_insert_with(|| yaml::parse(text).unwrap()).clone());
            if path == "rule" {
                let rule = SETTINGS[..index].iter().rposition(|(path, _)| *path == "rules").unwrap();
                if self.values[rule] != "~" {
                    api::merge(config["rules"].as_array_mut().unwrap().last_mut().unwrap(), &value);
                }
                continue;
            }
            match path.split('/').fold(&mut config, |config, name| &mut config[name]) {
                Value::Array(rules) => rules.push(value),
                setting => *setting = value,
            }
        }
        // No Broker ever gets ready here. The truth has no clock, so it could not judge a condition that tells of that.
        config["cluster"]["readyWithin"] =
            if config["brokers"]["statusCondition"].is_null() { "40s" } else { "300d" }.into();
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
