//! One target: its claim, its history, and what the oracle has to remember about it.

use fastrand::Rng;
use serde_json::{Value, json};

use super::fields::{Fields, fields_of};
use super::oracle;
use super::shapes::Shape;
use crate::live::truth::api::{Client, path_of};
use crate::support::Cluster;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    Repair,
    Enforce,
}

#[derive(PartialEq)]
pub enum State {
    Playing,
    /// Its history has ended, rightly, with the verdict `Immutable`.
    Immutable,
    /// Its history has ended with this report.
    Failed(String),
}

pub struct Target {
    /// Also the name of its rule, so that the metrics give its verdict.
    pub name: String,
    pub namespace: String,
    pub path: String,
    pub shape: &'static Shape,
    pub rng: Rng,
    pub state: State,
    pub history: Vec<String>,

    pub claim: Value,
    pub mode: Mode,
    pub adopts: bool,
    pub fixed_seed: u64,
    mode_is_on_object: bool,

    /// What the server makes of the claim alone.
    pub fresh: Fields,
    /// What the last claim that the worker wrote had set, as the server stored it.
    pub written: Fields,
    /// What others have set, and has to stay.
    pub additions: Fields,
    /// Of the object as the worker was given it. Null before there is one.
    pub uid: Value,
    pub was_scaled: bool,
    /// Only then may the worker recreate the object, or give up.
    pub changes_fixed_field: bool,
}

impl Target {
    pub fn new(cluster: &Cluster, shape: &'static Shape, namespace: &str, name: String, mut rng: Rng) -> Self {
        let mut target = Self {
            name,
            namespace: namespace.to_owned(),
            path: String::new(),
            shape,
            state: State::Playing,
            history: Vec::new(),
            claim: Value::Null,
            mode: Mode::Repair,
            adopts: false,
            fixed_seed: rng.u64(..),
            mode_is_on_object: rng.bool() && !shape.copied,
            rng,
            fresh: Fields::new(),
            written: Fields::new(),
            additions: Fields::new(),
            uid: Value::Null,
            was_scaled: false,
            changes_fixed_field: false,
        };
        target.choose_mode();
        target.choose_claim(cluster);
        target
    }

    pub fn choose_mode(&mut self) {
        let enforces = self.rng.u8(..5) < 2;
        let knows_modes = !std::env::var("CHANDLER_TEST_MODES").is_ok_and(|modes| modes == "repair");
        self.mode = if enforces && knows_modes { Mode::Enforce } else { Mode::Repair };
        self.history.push(format!("the mode is {:?}", self.mode));
    }

    pub fn choose_claim(&mut self, cluster: &Cluster) {
        self.claim = self.random_claim();
        self.path = path_of(&self.claim);
        self.fresh = oracle::fresh_fields(cluster, &self.claim);
        self.history.push(format!("the claim is {}", self.claim));
        if let Some(source) = self.source() {
            Client::new(cluster, "platform").apply(&source).unwrap();
        }
    }

    pub fn random_claim(&mut self) -> Value {
        self.shape.random_claim(&self.namespace, &self.name, self.fixed_seed, &mut self.rng)
    }

    /// The object that the target is a copy of.
    pub fn source(&self) -> Option<Value> {
        if !self.shape.copied {
            return None;
        }
        let mut source = self.claim.clone();
        source["metadata"] = json!({"namespace": "platform", "name": self.name});
        Some(source)
    }

    pub fn rule(&self) -> Value {
        let subjects = json!({"apiVersion": "v1", "kind": "Namespace", "selector": "tier=team"});
        let mut rule = json!({"name": self.name, "for": subjects, "adopt": self.adopts});
        if self.shape.copied {
            rule["copy"] = json!([{"kind": self.claim["kind"], "namespace": "platform", "name": self.name}]);
        } else {
            rule["objects"] = json!([self.claim]);
        }
        match self.mode {
            Mode::Enforce if self.mode_is_on_object => rule["objects"][0]["chandler"] = json!({"mode": "enforce"}),
            Mode::Enforce => rule["mode"] = "enforce".into(),
            Mode::Repair => {}
        }
        rule
    }

    /// Notes the object that the worker is about to find.
    pub fn record_start(&mut self, cluster: &Cluster) {
        if let Some(live) = cluster.get(&self.path) {
            self.changes_fixed_field = oracle::changes_fixed_field(self, &live);
            self.uid = live["metadata"]["uid"].clone();
        }
    }

    /// Notes that the worker has put the target right.
    pub fn record_success(&mut self, cluster: &Cluster) {
        let claimed = fields_of(&self.claim);
        self.written = self.fresh.clone();
        self.written.retain(|path, _| claimed.contains_key(path));
        let uid = cluster.get(&self.path).unwrap()["metadata"]["uid"].clone();
        if uid != self.uid {
            self.additions.clear();
        }
        self.uid = uid;
        self.history.push("the target is right".to_owned());
    }

    pub fn fail(&mut self, cluster: &Cluster, seed: u64, faults: &[String]) {
        self.state = State::Failed(format!(
            "--- {} (CHANDLER_TEST_SEED={seed})\nfaults:\n  {}\nhistory:\n  {}\nclaim, in {:?}: {}\nlive: {}\n",
            self.name,
            faults.join("\n  "),
            self.history.join("\n  "),
            self.mode,
            self.claim,
            cluster.get(&self.path).unwrap_or_default(),
        ));
    }
}
