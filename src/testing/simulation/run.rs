//! A worker, a cluster, and an unreliable network between them, on one clock.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fastrand::Rng;

use super::checker::Checker;
use super::configs::Choices;
use super::truth::Truth;
use super::*;
use crate::engine::Request;
use crate::protocol::{Announcement, Download, DownloadFailure, Report};
use crate::schedule::SLICE;
use crate::testing::subscriber::{Stamped, Stamper, Subscriber};

/// How much goes wrong, each in hundredths.
#[derive(Debug, Clone, Copy, Default)]
pub struct FaultRates {
    pub lost: u8,
    pub repeated: u8,
    pub delayed: u8,
    pub hinted: u8,
    pub failing: u8,
    /// Of requests and replies: somebody edits the same object at that moment, or forges an event about it.
    pub raced: u8,
    pub forged: u8,
}

/// Until a time, the calls about one kind fail, or all calls if it names none.
#[derive(Clone)]
pub struct Outage {
    pub kind: Option<Kind>,
    pub class: Class,
    pub until: Instant,
}

/// A result, and the term of the leader that announced it.
pub struct Announced {
    pub term: u32,
    pub announcement: u64,
    pub result: Announcement,
}

/// What is on its way. A number is that of the process which it is from or for.
enum Message {
    Event(Change),
    Request(u32, Request, Arc<Setup>),
    Reply(u32, Request, Reply),
    Download(u32, Download),
}

pub struct Run<'r> {
    pub rng: &'r mut Rng,
    pub faults: FaultRates,
    pub api: Api,
    pub engine: Engine,
    pub choices: Choices,
    pub truth: Truth,
    pub checker: Checker,
    pub now: Instant,
    pub outage: Option<Outage>,
    /// Every genuine event, lost or not.
    pub history: Vec<Change>,
    /// The latest result that the sink has had for each key.
    pub sink: BTreeMap<Arc<str>, Announced>,
    pub subscriber: Subscriber,
    stamper: Stamper,
    pub backup: BTreeMap<Key, Value>,
    pub is_restored: bool,
    process: u32,
    pub term: u32,
    /// The calls that were sent since this was last cleared.
    pub sent: Vec<Call>,
    /// The effects and failures that have occurred.
    pub reached: BTreeSet<&'static str>,
    /// Results that a kill would lose.
    outbox: Vec<Announced>,
    network: BTreeMap<(Instant, u64), Message>,
    posted: u64,
    in_flight: usize,
    began: Instant,
    pub log: VecDeque<String>,
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for line in &self.log {
                println!("{line}");
            }
            println!("{:?}\n{}", self.faults, self.choices.text());
        }
    }
}

impl<'r> Run<'r> {
    pub fn new(rng: &'r mut Rng) -> Self {
        let choices = Choices::random(rng);
        let api = Api { hosts: people::hosts(), ..Api::default() };
        let now = Instant::now();
        let setup = choices.setup();
        Self {
            rng,
            faults: FaultRates::default(),
            engine: Engine::new(setup.clone(), Access::Write, now),
            truth: Truth::of(&api, setup),
            api,
            choices,
            checker: Checker::default(),
            now,
            outage: None,
            history: Vec::new(),
            sink: BTreeMap::new(),
            subscriber: Subscriber::default(),
            stamper: Stamper::default(),
            backup: BTreeMap::new(),
            is_restored: false,
            process: 0,
            term: 0,
            sent: Vec::new(),
            reached: BTreeSet::new(),
            outbox: Vec::new(),
            network: BTreeMap::new(),
            posted: 0,
            in_flight: 0,
            began: now,
            log: VecDeque::new(),
        }
    }

    pub fn log_line(&mut self, line: impl std::fmt::Display) {
        self.log.push_back(format!("{:9.3} {line}", (self.now - self.began).as_secs_f64()));
    }

    pub fn chance(&mut self, hundredths: u8) -> bool {
        self.rng.u8(..100) < hundredths
    }

    fn post(&mut self, after: Duration, message: Message) {
        self.posted += 1;
        self.network.insert((self.now + after, self.posted), message);
    }

    fn latency(&mut self) -> Duration {
        let longest = if self.chance(self.faults.delayed / 4) { 2000 } else { 20 };
        Duration::from_millis(self.rng.u64(1..longest))
    }

    /// Changes the cluster, and sends the events about it.
    pub fn change<T>(&mut self, change: impl FnOnce(&mut Api, &mut Rng) -> T) -> T {
        let outcome = change(&mut self.api, self.rng);
        for watched in std::mem::take(&mut self.api.watched) {
            let Watched { object, is_deleted, version } = &watched;
            self.log_line(format!(
                "cluster: {} at {version}: {}",
                object.key,
                if *is_deleted { Value::Null } else { object.value() }
            ));
            self.checker.note_wants(self.truth.world(), self.now);
            self.checker.note(&watched);
            self.truth.apply_change(&watched);
            self.history.push(people::report(&watched, self.rng));
            let copies =
                if self.chance(self.faults.lost) { 0 } else { 1 + usize::from(self.chance(self.faults.repeated)) };
            for _ in 0..copies {
                let hint = Change::Hint { key: object.key.clone(), version: None };
                let change = if self.chance(self.faults.hinted) { hint } else { people::report(&watched, self.rng) };
                let longest = if self.chance(self.faults.delayed) { 60_000 } else { 30 };
                let after = Duration::from_millis(self.rng.u64(1..longest));
                self.post(after, Message::Event(change));
            }
        }
        outcome
    }

    pub fn forge(&mut self, key: &Key) {
        let change = people::forge(&self.api, key, self.rng);
        self.send_event("forged", change);
    }

    pub fn send_event(&mut self, sort: &str, change: Change) {
        match &change {
            Change::Seen(object) if sort == "forged" => {
                self.log_line(format!("{sort}: {} {}", object.key, object.value()))
            }
            Change::Seen(object) => self.log_line(format!("{sort}: {} at {}", object.key, object.version_text())),
            other => self.log_line(format!("{sort}: {other:?}")),
        }
        // The intake reads only as much of an object as the config uses.
        let change = match change {
            Change::Seen(object) => {
                let kind = self.engine.world().mirror.kinds().in_detail(object.key.kind());
                let is_as_used = kind.detail() == object.key.kind().detail();
                Change::Seen(if is_as_used {
                    object
                } else {
                    Object::parse(&kind, object.value_with_entries()).unwrap().into()
                })
            }
            other => other,
        };
        self.step(event(change));
    }

    /// Gives the config to the truth, and returns it for the worker.
    fn publish(&mut self) -> Arc<Setup> {
        let setup = self.choices.setup();
        self.checker.note_wants(self.truth.world(), self.now);
        self.truth = Truth::of(&self.api, setup.clone());
        // The brake counts anew under another limit, or after an approval.
        let brake =
            |setup: &Setup| (setup.settings.cluster.max_deletes, setup.settings.cluster.approved_deletes.clone());
        if brake(&setup) != brake(self.engine.setup()) {
            self.checker.note_election();
        }
        setup
    }

    pub fn reload(&mut self) {
        let setup = self.publish();
        self.step(Input::Setup(setup));
        self.elect();
    }

    pub fn elect(&mut self) {
        if !self.engine.is_leading() {
            self.checker.note_election();
            self.checker.parts.note_new_writer(&self.api);
            self.term += 1;
            self.step(Input::Lead(self.api.state.clone(), None));
        }
    }

    /// Replaces the worker. What the old one had sent may still be carried out.
    pub fn kill_and_restart(&mut self, changed: bool) {
        self.log_line("restart");
        let setup = if changed { self.publish() } else { self.engine.setup().clone() };
        self.engine = Engine::new(setup, Access::Write, self.now);
        self.engine.set_date(self.began, chrono::DateTime::UNIX_EPOCH);
        // The smallest slice has every subject planned in a step of its own.
        let slice = pick(self.rng, &[1, 1, 3000, 20_000, SLICE]);
        self.log_line(format!("slice: {slice}"));
        self.engine.work_in_slices_of(slice);
        self.process += 1;
        self.in_flight = 0;
        self.outbox.clear();
        self.checker.note_start(&self.api);
        // Among replicas, it begins as a standby.
        if self.chance(30) {
            self.step(Input::CaughtUp);
        }
        self.elect();
    }

    pub fn stop_cleanly(&mut self) {
        self.log_line("stop");
        self.step(Input::Drain);
        while self.engine.has_writes_in_flight() {
            self.run_for(Duration::from_millis(50));
        }
        self.deliver();
        if let Some(state) = self.engine.handover(self.now) {
            self.api.state = state;
        }
    }

    pub fn deliver(&mut self) {
        for announced in self.outbox.drain(..) {
            self.subscriber.take(Stamped { announcement: announced.announcement, result: announced.result.clone() });
            self.sink.insert(announced.result.key.clone(), announced);
        }
    }

    pub fn step(&mut self, input: Input) {
        let outputs = self.engine.step(input, self.now);
        self.engine.assert_phases_match_schedulers();
        // A rollout's progress is an input to the plans, like the config.
        if !self.truth.has_setup(self.engine.setup()) {
            self.checker.note_wants(self.truth.world(), self.now);
            self.truth = Truth::of(&self.api, self.engine.setup().clone());
        }
        for result in &outputs.results {
            self.log_line(format!("result: {:?} {} {:?}", result.ty, result.key, result.id));
        }
        self.checker.check_outputs(&outputs);
        for Stamped { announcement, result } in self.stamper.stamp(&outputs) {
            self.outbox.push(Announced { term: self.term, announcement, result });
        }
        for report in outputs.reports {
            match report {
                Report::Wrote { effect, .. } => {
                    self.reached.insert(effect);
                }
                Report::Verdict { about, verdict, .. } => {
                    self.log_line(format!("verdict: {about} {}", verdict.reason));
                    self.reached.insert(verdict.reason.into());
                }
                _ => {}
            }
        }
        for request in outputs.requests {
            if !matches!(request.call, Call::List { .. }) {
                self.log_line(format!("send: {}", api::describe(&request.call)));
            }
            self.checker.check_request(&request.call, &self.engine, self.truth.world(), self.now);
            self.check_wave(&request.call);
            self.sent.push(request.call.clone());
            self.in_flight += 1;
            let after = self.latency();
            self.post(after, Message::Request(self.process, request, self.engine.setup().clone()));
        }
        assert!(self.in_flight <= 200, "11: {} requests are in flight", self.in_flight);
        let mut downloads = outputs.downloads;
        downloads.sort();
        for download in downloads {
            let after = self.latency();
            self.post(after, Message::Download(self.process, download));
        }
    }

    /// Moves the clock, and lets everything happen that is due.
    pub fn run_for(&mut self, time: Duration) {
        let end = self.now + time;
        for _ in 0..100_000 {
            let wake = self.engine.wake_at().map(|at| at.max(self.now));
            let arrival = self.network.keys().next().map(|(at, _)| *at);
            let Some(next) = wake.into_iter().chain(arrival).min().filter(|at| *at <= end) else {
                self.now = self.now.max(end);
                return;
            };
            self.now = self.now.max(next);
            if arrival == Some(next)
                && let Some((_, message)) = self.network.pop_first()
            {
                self.receive(message);
            } else {
                self.step(Input::Tick);
                // A slice takes time, in which more arrives.
                if self.engine.postponed_count() > 0 {
                    self.now += Duration::from_millis(self.rng.u64(..10));
                }
            }
        }
        panic!("11: the worker never rests");
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Event(change) => self.send_event("event", change),
            Message::Request(process, request, setup) => {
                self.interfere(&request.call);
                let mut after = Duration::ZERO;
                for reply in self.serve(process, &request.call, &setup) {
                    after += self.latency();
                    self.post(after, Message::Reply(process, request.clone(), reply));
                }
            }
            Message::Reply(process, Request { ask, call }, reply) if process == self.process => {
                self.interfere(&call);
                let outcome = match &reply {
                    Reply::Object(object) => format!("{:?}", object.as_ref().map(|object| object.version_text())),
                    Reply::Compared { secret, is_equal } => format!("{}, equal: {is_equal}", secret.version_text()),
                    Reply::Generated { secret, keys } => format!("{}, new: {keys:?}", secret.version_text()),
                    Reply::Page { items, .. } => format!("{} items", items.len()),
                    other => format!("{other:?}"),
                };
                self.log_line(format!("reply: {}: {outcome}", api::describe(&call)));
                self.checker.parts.note_reply(&call, &reply);
                if let (Call::Get(key), Reply::Object(_)) = (call, &reply) {
                    self.checker.fetched_at.insert(key, self.now);
                }
                self.in_flight -= usize::from(!matches!(reply, Reply::Page { .. }));
                self.step(Input::Reply(ask, reply));
            }
            Message::Download(process, download) if process == self.process => {
                let outcome = if self.chance(self.faults.failing) {
                    Err(DownloadFailure { cause: "injected".into(), is_lasting: false })
                } else {
                    Ok(configs::archive(&download.sha256))
                };
                self.step(Input::Downloaded(download, outcome));
            }
            Message::Reply(..) | Message::Download(..) => {}
        }
    }

    /// The races that matter are about the object that the worker is busy with.
    fn interfere(&mut self, call: &Call) {
        let Some(key) = api::key_of(call) else { return };
        let key = &self.api.objects.get_key_value(key).map_or(key, |(stored, _)| stored).clone();
        // A lookup may know a kind only by its plural, and tenants write its name.
        if !key.kind().is_named() {
            return;
        }
        if self.chance(self.faults.raced) {
            self.change(|api, rng| people::change_at_random(api, key, rng));
        }
        if self.chance(self.faults.forged) {
            self.forge(key);
        }
    }

    fn serve(&mut self, process: u32, call: &Call, setup: &Setup) -> Vec<Reply> {
        let failure = |class| Reply::Failed(Failure::new(class, "injected"));
        let outage = self.outage.clone().filter(|Outage { kind, until, .. }| {
            self.now < *until && kind.as_ref().is_none_or(|kind| api::kind_of(call) == Some(kind))
        });
        let classes =
            [Class::Unavailable, Class::Unreachable, Class::Throttled(Duration::from_secs(1)), Class::Rejected];
        // A Lease outlasts what its holder has sent about its own state.
        if process != self.process && matches!(call, Call::SaveState(_)) {
            return Vec::new();
        } else if let Some(Outage { class, .. }) = outage {
            return vec![failure(class)];
        } else if self.chance(self.faults.failing / 2) {
            return vec![failure(pick(self.rng, &classes))];
        }
        let written = if api::is_write(call) { api::key_of(call) } else { None };
        let before = written.and_then(|key| self.api.objects.get(key).cloned());
        let version = self.api.version;
        self.api.cuts_patches_short = self.chance(self.faults.failing);
        let mut replies = self.change(|api, _| api.call(call));
        if let Some(key) = written
            && self.api.version != version
        {
            self.checker.check_write(call, before.as_ref(), self.api.objects.get(key), setup);
        }
        // It was carried out, and the answer is lost.
        if self.chance(self.faults.failing / 2) {
            replies.truncate(self.rng.usize(..replies.len()));
            replies.push(failure(Class::Unavailable));
        }
        replies
    }
}
