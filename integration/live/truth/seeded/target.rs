//! One target: its claim, its history, and what the oracle has to remember about it.

use fastrand::Rng;
use serde_json::{Value, json};

use super::fields::{Fields, fields_of, without_marks};
use super::shapes::Shape;
use super::{is_repair_only, oracle};
use crate::live::truth::api::{Client, path_of};
use crate::support::Cluster;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    Repair,
    Enforce,
    IfAbsent,
    Once,
}

impl Mode {
    pub fn keeps_content(self) -> bool {
        matches!(self, Self::Repair | Self::Enforce)
    }
}

/// Each as often as it is to be chosen.
pub const MODES: [Mode; 8] =
    [Mode::Repair, Mode::Repair, Mode::Repair, Mode::Enforce, Mode::Enforce, Mode::Enforce, Mode::IfAbsent, Mode::Once];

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
    /// A path of the shape's `ignorable`.
    pub ignored: Option<&'static str>,
    pub adopts: bool,
    pub fixed_seed: u64,
    mode_is_on_object: bool,

    /// What the server makes of the claim alone.
    pub fresh: Fields,
    /// What the last claim that the worker wrote had set, as the server stored it.
    pub written: Fields,
    /// What others have set, and has to stay.
    pub additions: Fields,
    /// Of the object as the worker was given it. Null if there was none.
    pub uid: Value,
    /// That object's fields, without the marks.
    pub as_left: Fields,
    /// The object that a tenant has deleted, until the worker is told.
    pub deleted: Option<Value>,
    /// The worker has seen it exist under the mode `once`.
    pub has_run: bool,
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
            ignored: None,
            adopts: false,
            fixed_seed: rng.u64(..),
            mode_is_on_object: rng.bool() && !shape.copied,
            rng,
            fresh: Fields::new(),
            written: Fields::new(),
            additions: Fields::new(),
            uid: Value::Null,
            as_left: Fields::new(),
            deleted: None,
            has_run: false,
            was_scaled: false,
            changes_fixed_field: false,
        };
        target.choose_mode(&MODES);
        target.choose_ignored();
        target.choose_claim(cluster);
        target
    }

    pub fn choose_mode(&mut self, modes: &[Mode]) {
        let mode = *self.rng.choice(modes).unwrap();
        self.mode = if is_repair_only() { Mode::Repair } else { mode };
        self.history.push(format!("the mode is {:?}", self.mode));
    }

    pub fn choose_ignored(&mut self) {
        let mut paths: Vec<&'static str> = self.shape.ignorable.iter().map(String::as_str).collect();
        paths.push("/metadata/labels/team");
        let ignores = self.rng.usize(..paths.len() + 3) < paths.len() && !self.shape.copied && !is_repair_only();
        self.ignored = if ignores { self.rng.choice(paths) } else { None };
        self.history.push(format!("what is ignored is {:?}", self.ignored));
    }

    pub fn ignores(&self, path: &str) -> bool {
        self.ignored.is_some_and(|ignored| match ignored.split_once('*') {
            Some((list, field)) => path.starts_with(list) && path.ends_with(field),
            None => path == ignored,
        })
    }

    /// Whether it has been deleted and is not to be made again.
    pub fn stays_away(&self) -> bool {
        self.mode == Mode::Once && self.has_run && self.uid.is_null()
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
        let mode = match self.mode {
            Mode::Repair => None,
            Mode::Enforce => Some("enforce"),
            Mode::IfAbsent => Some("ifAbsent"),
            Mode::Once => Some("once"),
        };
        match mode {
            Some(mode) if self.mode_is_on_object => rule["objects"][0]["chandler"]["mode"] = mode.into(),
            Some(mode) => rule["mode"] = mode.into(),
            None => {}
        }
        if let Some(ignored) = self.ignored {
            rule["objects"][0]["chandler"]["ignore"] = json!([ignored[1..].replace("/*", "[*]").replace('/', ".")]);
        }
        rule
    }

    /// Notes the object that the worker is about to find.
    pub fn record_start(&mut self, cluster: &Cluster) {
        let live = cluster.get(&self.path);
        self.changes_fixed_field = live.as_ref().is_some_and(|live| oracle::changes_fixed_field(self, live));
        self.record_object(live.as_ref());
    }

    fn record_object(&mut self, live: Option<&Value>) {
        self.uid = live.map_or(Value::Null, |live| live["metadata"]["uid"].clone());
        self.as_left = live.map(|live| without_marks(fields_of(live))).unwrap_or_default();
    }

    /// Notes that the worker has put the target right.
    pub fn record_success(&mut self, cluster: &Cluster) {
        self.history.push("the target is right".to_owned());
        let Some(live) = cluster.get(&self.path) else { return };
        let is_new = live["metadata"]["uid"] != self.uid;
        if is_new || self.mode.keeps_content() {
            let claimed = fields_of(&self.claim);
            let mut written = self.fresh.clone();
            written.retain(|path, _| claimed.contains_key(path) && !self.ignores(path));
            self.written = written;
        }
        if is_new {
            self.additions.clear();
        }
        self.has_run |= self.mode == Mode::Once;
        self.record_object(Some(&live));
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
