//! A worker and a cluster in memory, for scripted cases that a real one cannot be made to play on cue: exact
//! interleavings, and hours passing. `testing::simulation` makes its cases up.

use std::collections::VecDeque;
use std::time::Duration;

use super::*;
use crate::protocol::Report;
use crate::schedule::SLICE;
use crate::testing::simulation::api::{self, Api};
use crate::testing::subscriber::{Stamper, Subscriber};

type Fault = Box<dyn Fn(&Call) -> Option<Class>>;

/// A config with these rules.
pub fn rules(all: &[Value]) -> String {
    json!({"rules": all}).to_string()
}

pub struct Simulation {
    pub engine: Engine,
    pub now: Instant,
    pub api: Api,
    pub requests: VecDeque<Request>,
    /// Every call but listings and the state ConfigMap, as `verb object`.
    pub calls: Vec<String>,
    pub results: Vec<Announcement>,
    pub subscriber: Subscriber,
    stamper: Stamper,
    /// For the next start.
    pub access: Access,
    pub fault: Fault,
    /// Picks the calls that get no answer until `resume`.
    pub stalls: Box<dyn Fn(&Call) -> bool>,
    pub stalled: Vec<Request>,
    pub reports: Vec<Report>,
    /// The work of each step.
    pub work: Vec<usize>,
    /// What the steps have allocated, whether or not they have freed it.
    pub allocated_bytes: u64,
}

impl Simulation {
    /// With the namespace `n`, and no worker started.
    pub fn new(config: &str) -> Self {
        let now = Instant::now();
        let mut simulation = Self {
            engine: Engine::new(setup(config), Access::Write, now),
            now,
            api: Api { unserved: [Kind::new("v1", "Typo")].into(), ..Api::default() },
            requests: VecDeque::new(),
            calls: Vec::new(),
            results: Vec::new(),
            subscriber: Subscriber::default(),
            stamper: Stamper::default(),
            access: Access::Write,
            fault: Box::new(|_| None),
            stalls: Box::new(|_| false),
            stalled: Vec::new(),
            reports: Vec::new(),
            work: Vec::new(),
            allocated_bytes: 0,
        };
        simulation.put(&Key::of_namespace("n"), json!({}));
        simulation
    }

    /// For a config with patches, `once` or conditions, whose events have to carry the parts.
    pub fn with_hosts(config: &str) -> Self {
        let mut simulation = Self::new(config);
        simulation.api.hosts = [Kind::namespace().clone(), account()].into();
        simulation
    }

    /// Changes the config, and runs for a second.
    pub fn reload(&mut self, config: &str) {
        self.feed(Input::Setup(setup(config)));
        self.run(1);
    }

    /// Answers the stalled calls, and runs for a second.
    pub fn resume(&mut self) {
        self.stalls = Box::new(|_| false);
        self.requests.extend(self.stalled.drain(..));
        self.run(1);
    }

    /// As after a kill: whatever was in memory or in flight is lost.
    pub fn restart(&mut self, setup: Arc<Setup>) {
        self.engine = Engine::new(setup, self.access, self.now);
        self.engine.work_in_slices_of(SLICE);
        self.requests.clear();
        self.feed(Input::Lead(self.api.state.clone(), None));
        self.run(1);
    }

    pub fn start(&mut self) {
        self.restart(self.engine.setup.clone());
    }

    pub fn feed(&mut self, input: Input) {
        let mut outputs = Outputs::default();
        self.allocated_bytes += allocation_counter::measure(|| outputs = self.engine.step(input, self.now)).bytes_total;
        // This goes through every job.
        if self.engine.backlog() < 200 {
            self.engine.assert_phases_match_schedulers();
        }
        for stamped in self.stamper.stamp(&outputs) {
            self.subscriber.take(stamped);
        }
        self.work.push(outputs.work);
        self.reports.extend(outputs.reports);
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
        Change::Seen(self.api.store(key, json!({"metadata": {"labels": labels}})))
    }

    /// Like `put`, with the whole object.
    pub fn store(&mut self, key: &Key, value: Value) -> Change {
        Change::Seen(self.api.store(key, value))
    }

    /// Like `put`, with a merge patch.
    pub fn edit(&mut self, key: &Key, patch: Value) -> Change {
        Change::Seen(self.api.edit(key, &patch))
    }

    /// Answers every request, and then lets the engine do one slice of work.
    pub fn tick(&mut self) {
        while let Some(request) = self.requests.pop_front() {
            self.answer(request);
        }
        self.now += Duration::from_millis(10);
        self.feed(Input::Tick);
    }

    pub fn remove(&mut self, key: &Key) -> Change {
        self.api.remove(key);
        absent(key, self.api.version)
    }

    /// Feeds the event, and runs for a second.
    pub fn send_event(&mut self, change: Change) {
        self.feed(event(change));
        self.run(1);
    }

    pub fn writes(&mut self) -> Vec<String> {
        self.calls.drain(..).filter(|call| !call.starts_with("get")).collect()
    }

    pub fn answer(&mut self, Request { ask, call }: Request) {
        if (self.stalls)(&call) {
            self.stalled.push(Request { ask, call });
            return;
        }
        if !matches!(call, Call::List { .. } | Call::SaveState(_)) {
            self.calls.push(api::describe(&call));
        }
        let replies = match (self.fault)(&call) {
            Some(class) => vec![Reply::Failed(Failure::new(class, "injected"))],
            None => self.api.call(&call),
        };
        for reply in replies {
            self.feed(Input::Reply(ask.clone(), reply));
        }
    }
}
