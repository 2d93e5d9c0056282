//! One patched object: its rules, its history, and who has set what.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::rule::{Patch, Rule, Standing};
use super::shapes::HostShape;
use crate::live::truth::api::path_of;
use crate::live::truth::seeded::fields::{Fields, fields_of, without_marks};
use crate::support::Cluster;

/// Whose the object's values are. It follows from the history, and never from managedFields or the marks.
#[derive(Default)]
pub struct Origins {
    /// Somebody else has set these, so they outlast any patch.
    pub theirs: BTreeSet<String>,
    /// Of those, the ones that were set after a patch had. A restore leaves no trace of that.
    pub joined: BTreeSet<String>,
    /// A patch's values that a restore has given to the restorer, since the worker last acted.
    pub restored: BTreeSet<String>,
    /// By `docs/patches.md`, these may stay or go when a patch drops them.
    pub unclear: BTreeSet<String>,
    pub unclear_members: Vec<Value>,
}

impl Origins {
    pub fn forget(&mut self, path: &str) {
        for paths in [&mut self.theirs, &mut self.joined, &mut self.restored, &mut self.unclear] {
            paths.remove(path);
        }
    }

    pub fn may_be_theirs(&self, path: &str) -> bool {
        [&self.theirs, &self.restored, &self.unclear].iter().any(|paths| paths.contains(path))
    }
}

pub struct Host {
    pub path: String,
    /// The report, once its history has gone wrong.
    pub failure: Option<String>,
    pub(super) shape: &'static HostShape,
    pub(super) identity: Value,
    pub(super) rng: Rng,
    pub(super) history: Vec<String>,
    pub(super) rules: [Rule; 2],
    pub(super) origins: Origins,
    /// The object as the worker was given it.
    pub(super) as_left: Value,
}

impl Host {
    /// `namespace` is also the name of the instance.
    pub fn new(cluster: &Cluster, shape: &'static HostShape, namespace: &str, name: &str, mut rng: Rng) -> Self {
        let mut identity =
            json!({"apiVersion": shape.base["apiVersion"], "kind": shape.base["kind"], "metadata": {"name": name}});
        if shape.base["kind"] != "Namespace" {
            identity["metadata"]["namespace"] = namespace.into();
        }
        let rules = ["a", "b"].map(|letter| Rule {
            name: format!("{name}-{letter}"),
            mark_name: format!("chandler.dev/patch.{namespace}.{name}-{letter}"),
            patch: Patch::random(shape, &mut rng),
            standing: if letter == "a" || rng.bool() { Standing::Claims } else { Standing::Gone },
            written: None,
        });
        let mut host = Self {
            path: path_of(&identity),
            failure: None,
            shape,
            identity,
            rng,
            history: Vec::new(),
            rules,
            origins: Origins::default(),
            as_left: Value::Null,
        };
        host.create(cluster);
        host.record_start(cluster);
        host
    }

    pub fn definitions(&self) -> impl Iterator<Item = Value> {
        let configured = self.rules.iter().filter(|rule| rule.standing != Standing::Gone);
        configured.map(|rule| rule.definition(self.shape, self.identified(&rule.patch.fields)))
    }

    pub(super) fn identified(&self, fields: &Value) -> Value {
        let mut object = fields.clone();
        object["apiVersion"] = self.identity["apiVersion"].clone();
        object["kind"] = self.identity["kind"].clone();
        for (field, value) in self.identity["metadata"].as_object().unwrap() {
            object["metadata"][field] = value.clone();
        }
        object
    }

    /// Without the object's type, the marks, empty maps, and the list that is appended to.
    pub(super) fn values_of(&self, object: &Value) -> Fields {
        let mut values = without_marks(fields_of(&self.identified(object)));
        values.retain(|path, value| *value != json!({}) && self.shape.list.as_ref() != Some(path));
        values.retain(|path, _| path != "/apiVersion" && path != "/kind");
        values
    }

    /// Notes the object and the rules that the worker is about to find.
    pub(super) fn record_start(&mut self, cluster: &Cluster) {
        self.as_left = cluster.get(&self.path).unwrap();
        for Rule { name, patch: Patch { fields, members, manner }, standing, .. } in &self.rules {
            self.history.push(format!("{name}: {standing:?}, {manner:?}, sets {fields}, appends {}", json!(members)));
        }
    }

    pub fn fail(&mut self, cluster: &Cluster, seed: u64, faults: &[String]) {
        self.failure = Some(format!(
            "--- {} (CHANDLER_TEST_SEED={seed})\nfaults:\n  {}\nhistory:\n  {}\nas others left it: {}\nlive: {}\n",
            self.path,
            faults.join("\n  "),
            self.history.join("\n  "),
            self.as_left,
            cluster.get(&self.path).unwrap_or_default(),
        ));
    }
}

/// The path of the innermost member of a list that is merged by names, if the path leads into one.
pub fn member_around(path: &str) -> Option<&str> {
    let start = ["/env/", "/secrets/", "/containers/"].iter().find_map(|list| Some(path.find(list)? + list.len()))?;
    Some(&path[..start + path[start..].find('/')?])
}
