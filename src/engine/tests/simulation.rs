//! A cluster in memory, for what a real one cannot be made to do on cue: exact interleavings, and hours passing.
//! The same guarantees are tested against a real API server in `integration/`.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::*;
use crate::object::marks;

type Fault = Box<dyn Fn(&Call) -> Option<Class>>;

pub struct Simulation {
    pub engine: Engine,
    pub now: Instant,
    pub objects: BTreeMap<Key, Value>,
    pub version: u64,
    pub state: State,
    pub requests: VecDeque<Request>,
    /// Every call but listings and the state ConfigMap, as `verb object`.
    pub calls: Vec<String>,
    pub results: Vec<Announcement>,
    pub fault: Fault,
}

impl Simulation {
    /// With the namespace `n`, and no worker started.
    pub fn new(config: &str) -> Self {
        let now = Instant::now();
        let mut simulation = Self {
            engine: Engine::new(setup(config), Access::Write, now),
            now,
            objects: BTreeMap::new(),
            version: 1,
            state: State::default(),
            requests: VecDeque::new(),
            calls: Vec::new(),
            results: Vec::new(),
            fault: Box::new(|_| None),
        };
        simulation.put(&Key::of_namespace("n"), json!({}));
        simulation
    }

    /// As after a kill: whatever was in memory or in flight is lost.
    pub fn restart(&mut self, setup: Arc<Setup>) {
        self.engine = Engine::new(setup, Access::Write, self.now);
        self.requests.clear();
        self.feed(Input::Lead(self.state.clone(), None));
        self.run(1);
    }

    pub fn start(&mut self) {
        self.restart(self.engine.setup.clone());
    }

    pub fn feed(&mut self, input: Input) {
        let outputs = self.engine.step(input, self.now);
        self.requests.extend(outputs.requests);
        self.results.extend(outputs.results);
    }

    /// Answers requests and moves the clock, for so many seconds.
    pub fn run(&mut self, seconds: u64) {
        let end = self.now + Duration::from_secs(seconds);
        for _ in 0..1_000_000 {
            if let Some(request) = self.requests.pop_front() {
                self.answer(request);
            } else if let Some(at) = self.engine.wake_at().filter(|at| *at <= end) {
                self.now = self.now.max(at);
                self.feed(Input::Tick);
            } else {
                self.now = end;
                return;
            }
        }
        panic!("the engine never rests");
    }

    /// Changes the cluster, and returns the event that a watch would send.
    pub fn put(&mut self, key: &Key, labels: Value) -> Change {
        Change::Seen(
            self.store(key, json!({"metadata": {"namespace": key.namespace(), "name": key.name(), "labels": labels}})),
        )
    }

    pub fn remove(&mut self, key: &Key) -> Change {
        self.objects.remove(key);
        self.version += 1;
        absent(key, self.version)
    }

    pub fn store(&mut self, key: &Key, mut value: Value) -> Arc<Object> {
        self.version += 1;
        let uid = self
            .objects
            .get(key)
            .map_or(json!(format!("uid{}", self.version)), |known| known["metadata"]["uid"].clone());
        value["metadata"]["uid"] = uid;
        value["metadata"]["resourceVersion"] = self.version.to_string().into();
        self.objects.insert(key.clone(), value);
        self.read(key).unwrap()
    }

    pub fn read(&self, key: &Key) -> Option<Arc<Object>> {
        self.objects.get(key).map(|value| Arc::new(Object::parse(key.kind(), value.clone()).unwrap()))
    }

    pub fn tell(&mut self, change: Change) {
        self.feed(event(change));
        self.run(1);
    }

    pub fn writes(&mut self) -> Vec<String> {
        self.calls.drain(..).filter(|call| !call.starts_with("get")).collect()
    }

    pub fn answer(&mut self, Request { ask, call }: Request) {
        self.calls.extend(match &call {
            Call::Get(key) => Some(format!("get {key}")),
            Call::Apply { target, .. } => Some(format!("apply {target}")),
            Call::Unmark(object) => Some(format!("unmark {}", object.key)),
            Call::Delete(object) => Some(format!("delete {}", object.key)),
            Call::Notify(notice) => Some(format!("notify {} {}", notice.namespace, notice.verdict.reason)),
            Call::List { .. } | Call::Record(_) => None,
        });
        let conflict = Reply::Failed(Failure::new(Class::Conflict, "conflict"));
        let reply = match call {
            _ if let Some(class) = (self.fault)(&call) => Reply::Failed(Failure::new(class, "injected")),
            Call::List { spec, .. } if spec.kind.name() == "Typo" => {
                Reply::Failed(Failure::new(Class::KindMissing, "absent"))
            }
            Call::List { spec, selector } => {
                let of_kind =
                    self.objects.keys().filter(|key| *key.kind() == spec.kind).filter_map(|key| self.read(key));
                let items = of_kind
                    .filter(|object| selector.is_none() || object.labels.get(marks::INSTANCE).is_some())
                    .collect();
                let version = Version::parse(&self.version.to_string());
                self.feed(Input::Reply(ask.clone(), Reply::Page { items, first: true }));
                Reply::Listed(version)
            }
            Call::Get(key) => Reply::Object(self.read(&key)),
            Call::Apply { target, body, .. }
                if body["metadata"]["resourceVersion"]
                    != self.read(&target).as_ref().map_or("1", |o| o.version_text()) =>
            {
                conflict
            }
            Call::Apply { target, mut body, .. } => {
                let entry =
                    json!({"manager": "chandler", "operation": "Apply", "fieldsV1": {"f:data": {"f:text": {}}}});
                body["metadata"]["managedFields"] = json!([entry]);
                Reply::Object(Some(self.store(&target, body)))
            }
            Call::Unmark(object) | Call::Delete(object)
                if self.read(&object.key).is_some_and(|live| live.version != object.version) =>
            {
                conflict
            }
            Call::Unmark(object) => {
                let mut value = object.value();
                value["metadata"]["labels"] = json!({});
                Reply::Object(Some(self.store(&object.key, value)))
            }
            Call::Delete(object) => {
                self.remove(&object.key);
                Reply::Object(None)
            }
            Call::Notify(_) => Reply::Done,
            Call::Record(state) => {
                self.state = state;
                Reply::Done
            }
        };
        self.feed(Input::Reply(ask, reply));
    }
}
