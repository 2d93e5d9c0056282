//! Verdicts that need attention, as Kubernetes Events in the namespace of the team that they concern.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Standing;
use crate::engine::World;
use crate::engine::step::{Pending, Purpose};
use crate::object::{Cause, Claimant, Key, Object, name};
use crate::protocol::{Call, Class, Failure, Notice, Reason, Report, Verdict};
use crate::schedule::{Rate, Timers};
use crate::tracking::Read;

/// The API server drops an Event after an hour.
const REFRESH: Duration = Duration::from_mins(30);
/// Between two looks at one subject or target, however often its verdict changes.
const MIN_GAP: Duration = Duration::from_secs(10);
const PER_SECOND: f64 = 5.0;

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum About {
    Subject(Claimant),
    Target(Key),
}

struct Posted {
    reason: Reason,
    at: Instant,
    count: u32,
}

pub struct Notices {
    due: Timers<About>,
    posted: HashMap<About, Posted>,
    rate: Rate,
    in_flight: Option<About>,
    last_failure: Option<Class>,
}

impl Notices {
    pub fn new(now: Instant) -> Self {
        Self {
            due: Timers::default(),
            posted: HashMap::new(),
            rate: Rate::new(now),
            in_flight: None,
            last_failure: None,
        }
    }

    /// The verdict is looked up when its time comes, so one that has passed by then is never posted.
    pub fn raise(&mut self, about: About, now: Instant) {
        let at = self.posted.get(&about).map_or(now, |posted| now.max(posted.at + MIN_GAP));
        if self.due.get(&about).is_none_or(|due| due > at) {
            self.due.set(&about, at);
        }
    }

    pub fn pump(
        &mut self,
        world: World<'_>,
        standings: &HashMap<Key, Standing>,
        term: u64,
        now: Instant,
        out: &mut Pending,
    ) {
        while self.in_flight.is_none() && self.rate.ready_at() <= now {
            let Some(about) = self.due.pop_due(now) else { return };
            let (verdict, claimant, target) = match &about {
                About::Subject(claimant) => (Some(world.explain(claimant)), Some(claimant), None),
                About::Target(key) => {
                    (standings.get(key).map(|s| s.verdict.clone()), world.responsible(key), Some(key))
                }
            };
            let object = claimant
                .and_then(|claimant| world.mirror.get(&claimant.subject))
                .or(target.and_then(|key| world.mirror.get(key)));
            let refresh_at = self.posted.get(&about).map(|posted| posted.at + REFRESH).filter(|at| *at > now);
            let fresh = |verdict: &Verdict| {
                refresh_at.is_none() || self.posted.get(&about).is_none_or(|p| p.reason != verdict.reason)
            };
            let verdict = verdict.filter(|verdict| verdict.reason.needs_attention() && fresh(verdict));
            let Some(notice) =
                verdict.zip(object).and_then(|(verdict, object)| compose(world, object, target, claimant, verdict))
            else {
                // What was posted is remembered until it is due for a refresh, so that a flapping verdict is posted once.
                match refresh_at {
                    Some(at) => self.due.set(&about, at),
                    None => _ = self.posted.remove(&about),
                }
                continue;
            };
            // An Event is a write too, so a forged event must not cause one.
            let asked = out.hints.len();
            out.hints.extend(grounds(world, claimant, target).filter(|key| world.mirror.is_doubted(key)).cloned());
            if out.hints.len() > asked {
                self.due.set(&about, now + Duration::from_secs(1));
                continue;
            }
            let count =
                self.posted.get(&about).filter(|posted| posted.reason == notice.verdict.reason).map_or(0, |p| p.count)
                    + 1;
            if count == 1 && target.is_none() {
                let (about, verdict) = (notice.about.key.clone(), notice.verdict.clone());
                out.reports.push(Report::Verdict { about, verdict, cause: Cause::default() });
            }
            self.posted.insert(about.clone(), Posted { reason: notice.verdict.reason, at: now, count });
            self.due.set(&about, now + REFRESH);
            self.rate.spend(now, PER_SECOND);
            self.in_flight = Some(about);
            out.calls.push((Purpose::Notice(term), Call::Notify(Notice { count, ..notice })));
        }
    }

    pub fn take_reply(&mut self, failure: Option<Failure>, now: Instant, out: &mut Pending) {
        let (Some(about), Some(failure)) = (self.in_flight.take(), failure) else { return };
        if failure.class == Class::NamespaceGone {
            return;
        }
        self.posted.remove(&about);
        self.due.set(&about, now + Duration::from_mins(1));
        if let Class::Throttled(pause) = failure.class {
            self.rate.pause_until(now + pause);
        } else if self.last_failure.replace(failure.class.clone()) != Some(failure.class.clone()) {
            out.reports
                .push(Report::Problem(format!("A verdict could not be posted as a Kubernetes Event: {failure}")));
        }
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.due.next().filter(|_| self.in_flight.is_none()).map(|due| due.max(self.rate.ready_at()))
    }
}

/// The keys that a verdict rests on: the target, the subject, a rival that overrules it, and what their plans read.
fn grounds<'a>(
    world: World<'a>,
    claimant: Option<&'a Claimant>,
    target: Option<&'a Key>,
) -> impl Iterator<Item = &'a Key> {
    let rival = claimant.and_then(|claimant| world.plans.overruling(claimant)).map(|stake| &stake.claimant);
    let read = move |read: &'a Read| -> Vec<&'a Key> {
        match read {
            Read::Object(key) => vec![key],
            Read::Archive(_) | Read::Unmirrored(_) => Vec::new(),
            Read::Select(place, _) => {
                world.mirror.doubts(&place.kind, place.namespace.as_deref()).into_iter().flatten().collect()
            }
        }
    };
    let of_claimant =
        move |claimant: &'a Claimant| world.plans.reads_of(claimant).iter().flat_map(read).chain([&claimant.subject]);
    claimant.into_iter().chain(rival).flat_map(of_claimant).chain(target)
}

/// None where no Event may be written.
fn compose(
    world: World<'_>,
    about: &Arc<Object>,
    target: Option<&Key>,
    claimant: Option<&Claimant>,
    verdict: Verdict,
) -> Option<Notice> {
    let homes = [about.key.home(), target.map_or("", Key::home), "default"];
    let namespace = homes.into_iter().find(|home| !home.is_empty())?;
    let identity = [claimant.map(Claimant::to_string), target.map(Key::path), Some(verdict.reason.to_string())];
    let config = &world.setup.settings;
    let name = format!("chandler.{}", name::digest(identity.iter().flatten().chain([&config.instance])));
    (!config.protected_namespaces.matches(namespace)).then(|| Notice {
        name,
        namespace: namespace.to_owned(),
        about: about.clone(),
        verdict,
        count: 1,
    })
}
