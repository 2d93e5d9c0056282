//! Finds out which CRD the Rules in the mirror belong to.
//!
//! Deleting a CRD deletes its objects first, each as if somebody had meant to. So an absence counts only once the Rules
//! have been listed since, and the CRD has been fetched after that listing and is the one that it was before.

use std::time::{Duration, Instant};

use crate::engine::messages::Purpose;
use crate::engine::{Engine, Step};
use crate::mirror::{Mirror, Stamp};
use crate::object::{Key, Kind};
use crate::protocol::{Call, Failure, Reply, Report};
use crate::schedule::backoff;

const MAX_BACKOFF: Duration = Duration::from_mins(1);

#[derive(Debug, Clone, PartialEq)]
pub enum FoundCrd {
    /// It is missing, or being deleted.
    Absent,
    Uid(String),
}

#[derive(Default)]
pub struct CrdCheck {
    /// What the latest answer has said.
    found: Option<FoundCrd>,
    /// The Rules have to be listed after this.
    doubted_at: Stamp,
    /// That listing has been followed by an answer that agrees with the one before it.
    is_confirmed: bool,
    due_at: Option<Instant>,
    in_flight: Option<Fetch>,
    failures: u32,
    failure: Option<Failure>,
}

struct Fetch {
    follows_listing: bool,
}

impl CrdCheck {
    /// None while an absence is in doubt.
    pub fn confirmed(&self) -> Option<&FoundCrd> {
        if self.is_confirmed { self.found.as_ref() } else { None }
    }

    pub fn doubt(&mut self, now: Stamp) {
        self.doubted_at = now;
        self.is_confirmed = false;
        if let Some(fetch) = &mut self.in_flight {
            fetch.follows_listing = false;
        }
    }

    /// A retry keeps its time.
    pub fn ask_at(&mut self, now: Instant) {
        self.due_at.get_or_insert(now);
    }

    pub fn send_due(&mut self, mirror: &Mirror, step: &mut Step) {
        if self.in_flight.is_none() && self.due_at.take_if(|at| *at <= step.now).is_some() {
            if mirror.spec(Kind::rule()).is_none() {
                return;
            }
            self.in_flight = Some(Fetch { follows_listing: mirror.is_listed_since(Kind::rule(), self.doubted_at) });
            step.out.calls.push((Purpose::RuleCrd, Call::Get(Key::of_rule_crd())));
        }
    }

    pub fn wake_at(&self) -> Option<Instant> {
        if self.in_flight.is_some() { None } else { self.due_at }
    }

    pub fn is_in_flight(&self) -> bool {
        self.in_flight.is_some()
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }
}

impl Engine {
    pub(in crate::engine) fn take_rule_crd(&mut self, reply: &Reply, step: &mut Step) {
        let check = &mut self.rule_source.crd;
        let Some(Fetch { follows_listing }) = check.in_flight.take() else { return };
        if let Reply::Failed(failure) = reply {
            if check.failure.as_ref().is_none_or(|former| former.class != failure.class) {
                let problem =
                    format!("A rule that goes keeps its targets until the CRD of Rules can be read: {failure}");
                step.out.reports.push(Report::Problem(problem));
            }
            check.failures += 1;
            check.failure = Some(failure.clone());
            check.due_at = Some(step.now + backoff(check.failures, MAX_BACKOFF));
            return;
        }
        check.failures = 0;
        check.failure = None;
        let live = reply.object().flatten().filter(|crd| !crd.terminating);
        let found = live.map_or(FoundCrd::Absent, |crd| FoundCrd::Uid(crd.uid().to_owned()));
        if check.found.as_ref() == Some(&found) {
            check.is_confirmed |= follows_listing;
        } else {
            // The mirror's Rules may be those of the CRD before it.
            check.found = Some(found);
            self.doubt_absences(step.now);
        }
        self.rule_source.loss.review_now();
    }

    /// Why a command cannot tell whether a rule has gone.
    pub fn rule_crd_failure(&self) -> Option<&Failure> {
        self.rule_source.failure()
    }
}
