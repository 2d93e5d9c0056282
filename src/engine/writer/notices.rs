//! Verdicts that need attention, as Kubernetes Events in the namespace of the team that they concern.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::targets::Targets;
use crate::engine::World;
use crate::engine::messages::{Pending, Purpose};
use crate::object::{Cause, Claimant, Key, Object, name};
use crate::protocol::{Call, Class, Failure, Notice, Reason, Report, Verdict};
use crate::schedule::{Rate, Timers, Turns};

/// The API server drops an Event after an hour.
const REFRESH: Duration = Duration::from_mins(30);
/// The least time between two looks at one subject or target, however often its verdict changes.
const MIN_GAP: Duration = Duration::from_secs(10);
const PER_SECOND: f64 = 5.0;

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum About {
    Subject(Claimant),
    Target(Key),
    /// A write that has replaced a Secret's generated values, with the sentence for it. It is posted one time.
    Write(Key, String),
}

impl About {
    /// For a target, the claimant that answers for it.
    fn claimant<'a>(&'a self, world: World<'a>) -> Option<&'a Claimant> {
        match self {
            Self::Subject(claimant) => Some(claimant),
            Self::Target(key) | Self::Write(key, _) => world.responsible(key),
        }
    }

    fn namespace(&self) -> &str {
        match self {
            Self::Subject(claimant) => claimant.subject.home(),
            Self::Target(key) | Self::Write(key, _) => key.home(),
        }
    }

    fn target(&self) -> Option<&Key> {
        match self {
            Self::Subject(_) => None,
            Self::Target(key) | Self::Write(key, _) => Some(key),
        }
    }
}

/// The Event that was last posted about a subject or a target.
struct Posted {
    reason: Reason,
    at: Instant,
    count: u32,
}

pub struct Notices {
    due: Timers<About>,
    /// Those whose time has come. They are posted slowly, so one namespace's must not all go first.
    ready: Turns<About>,
    is_ready: HashSet<About>,
    posted: HashMap<About, Posted>,
    rate: Rate,
    in_flight: Option<About>,
    last_failure: Option<Class>,
}

impl Notices {
    pub fn new(now: Instant) -> Self {
        Self {
            due: Timers::default(),
            ready: Turns::default(),
            is_ready: HashSet::new(),
            posted: HashMap::new(),
            rate: Rate::new(now),
            in_flight: None,
            last_failure: None,
        }
    }

    /// Schedules a look at a verdict. One that has passed by then is never posted.
    pub fn raise(&mut self, about: About, now: Instant) {
        let at = self.posted.get(&about).map_or(now, |posted| now.max(posted.at + MIN_GAP));
        if self.due.get(&about).is_none_or(|due| due > at) {
            self.due.set(&about, at);
        }
    }

    pub fn send_due(&mut self, world: World<'_>, targets: &Targets, term: u64, now: Instant, out: &mut Pending) {
        while let Some(about) = self.due.pop_due(now) {
            if self.is_ready.insert(about.clone()) {
                self.ready.push(about.namespace(), about.clone());
            }
        }
        while self.in_flight.is_none() && self.rate.ready_at() <= now {
            let Some(about) = self.ready.pop() else { return };
            self.is_ready.remove(&about);
            if about.claimant(world).is_some_and(|claimant| world.plans.unplanned.contains(claimant)) {
                self.due.set(&about, now + Duration::from_secs(1));
                continue;
            }
            let Some(notice) = self.new_notice(world, targets, &about, now) else {
                // What was posted is remembered until its refresh, so that a flapping verdict is posted once.
                if let Some(posted) = self.recently_posted(&about, now) {
                    let refresh_at = posted.at + REFRESH;
                    self.due.set(&about, refresh_at);
                } else {
                    self.posted.remove(&about);
                }
                continue;
            };
            // An Event is a write too, so a forged event must not cause one.
            let doubted = world.doubts_behind(about.claimant(world), about.target());
            if !doubted.is_empty() {
                out.hints.extend(doubted);
                self.due.set(&about, now + Duration::from_secs(1));
            } else {
                self.post(about, notice, term, now, out);
            }
        }
    }

    /// What was posted, if it is not yet due for a refresh.
    fn recently_posted(&self, about: &About, now: Instant) -> Option<&Posted> {
        self.posted.get(about).filter(|posted| posted.at + REFRESH > now)
    }

    /// None unless the verdict needs attention, is new or due for a refresh, and has an object to be posted on.
    fn new_notice(&self, world: World<'_>, targets: &Targets, about: &About, now: Instant) -> Option<Notice> {
        let verdict = match about {
            About::Subject(claimant) => world.explain(claimant),
            About::Target(key) => targets.verdict(key)?.clone(),
            About::Write(_, message) => Verdict::new(Reason::Regenerated, message),
        };
        let is_posted = self.recently_posted(about, now).is_some_and(|posted| posted.reason == verdict.reason);
        if is_posted || !verdict.reason.needs_attention() {
            return None;
        }
        let claimant = about.claimant(world);
        let subject = claimant.and_then(|claimant| world.mirror.get(&claimant.subject));
        let object = subject.or_else(|| world.mirror.get(about.target()?))?;
        compose(world, object, about.target(), claimant, verdict)
    }

    fn post(&mut self, about: About, notice: Notice, term: u64, now: Instant, out: &mut Pending) {
        let reason = notice.verdict.reason;
        let earlier = self.posted.get(&about).filter(|posted| posted.reason == reason);
        let count = earlier.map_or(0, |posted| posted.count) + 1;
        // A target's verdict was logged when it was given.
        if count == 1 && matches!(about, About::Subject(_)) {
            out.reports.push(Report::Verdict {
                about: notice.about.key.clone(),
                verdict: notice.verdict.clone(),
                cause: Cause::default(),
            });
        }
        if !matches!(about, About::Write(..)) {
            self.posted.insert(about.clone(), Posted { reason, at: now, count });
            self.due.set(&about, now + REFRESH);
        }
        self.rate.spend(now, PER_SECOND);
        self.in_flight = Some(about);
        out.calls.push((Purpose::Notice(term), Call::Notify(Notice { count, ..notice })));
    }

    pub fn take_reply(&mut self, failure: Option<Failure>, now: Instant, out: &mut Pending) {
        let Some(about) = self.in_flight.take() else { return };
        let Some(failure) = failure else { return };
        if failure.class == Class::NamespaceGone {
            return;
        }
        self.posted.remove(&about);
        self.due.set(&about, now + Duration::from_mins(1));
        if let Class::Throttled(pause) = failure.class {
            self.rate.pause_until(now + pause);
        } else if self.last_failure.as_ref() != Some(&failure.class) {
            let problem = format!("A verdict could not be posted as a Kubernetes Event: {failure}");
            out.reports.push(Report::Problem(problem));
            self.last_failure = Some(failure.class);
        }
    }

    pub fn wake_at(&self) -> Option<Instant> {
        if self.in_flight.is_some() {
            return None;
        }
        if !self.ready.is_empty() {
            return Some(self.rate.ready_at());
        }
        self.due.next().map(|due| due.max(self.rate.ready_at()))
    }
}

/// The Event for a verdict, or None where no Event may be written.
fn compose(
    world: World<'_>,
    about: &Arc<Object>,
    target: Option<&Key>,
    claimant: Option<&Claimant>,
    verdict: Verdict,
) -> Option<Notice> {
    let homes = [about.key.home(), target.map_or("", Key::home), "default"];
    let namespace = homes.into_iter().find(|home| !home.is_empty())?;
    let settings = &world.setup.settings;
    if settings.protected_namespaces.matches(namespace) {
        return None;
    }
    let identity = [claimant.map(Claimant::to_string), target.map(Key::path), Some(verdict.reason.to_string())];
    let name = format!("chandler.{}", name::digest(identity.iter().flatten().chain([&settings.instance])));
    Some(Notice { name, namespace: namespace.to_owned(), about: about.clone(), verdict, count: 1 })
}
