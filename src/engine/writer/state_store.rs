//! Keeps the state ConfigMap up to date. While it is behind, no target is written.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use crate::engine::World;
use crate::engine::messages::{Pending, Purpose};
use crate::mirror::Trouble;
use crate::object::{Key, Kind};
use crate::protocol::{Call, Failure, Permission, Report, RolloutRecords, RuleCrd, State, WrittenKinds};
use crate::schedule::backoff;

pub struct StateStore {
    wanted: State,
    /// None if what the cluster has is not known.
    saved: Option<State>,
    in_flight: Option<State>,
    retry_at: Option<Instant>,
    /// How many saves in a row have failed, and how the latest one did.
    failures: u32,
    failure: Option<Failure>,
}

impl StateStore {
    pub fn new(state: State) -> Self {
        Self { wanted: state.clone(), saved: Some(state), in_flight: None, retry_at: None, failures: 0, failure: None }
    }

    /// The state as it should be, whether or not it is saved yet.
    pub fn wanted(&self) -> &State {
        &self.wanted
    }

    /// A handover holds for one start only. It is wiped before the first write, so that a kill leaves none.
    pub fn take_handover(&mut self) -> BTreeMap<String, String> {
        std::mem::take(&mut self.wanted.handover)
    }

    /// Reports whether the target's kind is new.
    pub fn add_kind_of(&mut self, key: &Key) -> bool {
        let WrittenKinds { targets, hosts } = &mut self.wanted.kinds;
        let kinds = if key.part().is_some() { hosts } else { targets };
        !kinds.contains(key.kind()) && kinds.insert(key.kind().clone())
    }

    pub fn set_rollouts(&mut self, records: RolloutRecords) {
        self.wanted.rollouts = records;
    }

    /// Somebody may have deleted the ConfigMap, and a completed revision or a lost CRD cannot be worked out again.
    pub fn save_records_again(&mut self) {
        if !self.wanted.rollouts.is_empty() || self.wanted.rule_crd.is_some() {
            self.saved = None;
        }
    }

    pub fn set_rule_crd(&mut self, crd: Option<RuleCrd>) {
        self.wanted.rule_crd = crd;
    }

    pub fn set_braked(&mut self, planners: BTreeSet<String>) {
        self.wanted.braked = planners;
    }

    /// Drops kinds that the config no longer writes and of which no target is left. A job may be making one that the
    /// mirror has yet to hear of.
    pub fn drop_finished_kinds(&mut self, world: World<'_>, has_job: impl Fn(&Kind) -> bool) {
        let may_be_busy = |kind: &Kind| {
            let is_known = world.mirror.is_sound(kind) || world.mirror.trouble(kind) == Some(&Trouble::Dormant);
            // An event may be hiding a held target, a record or a condition, none of which then has a job.
            let has_doubts = world.mirror.doubts(kind, None).is_none_or(|mut doubted| doubted.next().is_some());
            !is_known || has_doubts || has_job(kind)
        };
        self.wanted.kinds.targets.retain(|kind| {
            world.setup.kinds.get(kind).is_some_and(|spec| spec.written)
                || may_be_busy(kind)
                || world.mirror.objects(kind).any(|object| world.own(&object.key).is_some())
        });
        self.wanted.kinds.hosts.retain(|kind| {
            world.setup.kinds.in_detail(kind).detail().parts
                || may_be_busy(kind)
                || world
                    .mirror
                    .objects(kind)
                    .any(|object| object.parts_of(&world.setup.settings.instance).next().is_some())
        });
    }

    pub fn add_planners(&mut self, world: World<'_>) {
        self.wanted.planners.extend(world.setup.registry.names().map(str::to_owned));
    }

    /// Drops the planners that have left the config, and that no target names any more.
    pub fn drop_finished_planners(&mut self, world: World<'_>) {
        self.wanted.planners.retain(|name| {
            let mut claimants = world.mirror.own_keys(None).flat_map(|key| world.recorded(key));
            world.setup.registry.names().any(|present| present == name)
                || claimants.any(|claimant| claimant.planner == name)
        });
    }

    pub fn is_saved(&self) -> bool {
        self.in_flight.is_none() && self.failure.is_none() && self.saved.as_ref() == Some(&self.wanted)
    }

    pub fn is_in_flight(&self) -> bool {
        self.in_flight.is_some()
    }

    pub fn send_due(&mut self, term: u64, now: Instant, out: &mut Pending) {
        self.retry_at = self.retry_at.filter(|at| *at > now);
        if !self.is_saved() && self.in_flight.is_none() && self.retry_at.is_none() {
            self.in_flight = Some(self.wanted.clone());
            out.calls.push((Purpose::SaveState(term), Call::SaveState(self.wanted.clone())));
        }
    }

    pub fn take_reply(&mut self, failure: Option<Failure>, now: Instant, out: &mut Pending) {
        let sent = self.in_flight.take().unwrap_or_default();
        match &failure {
            None => {
                self.saved = Some(sent);
                self.failures = 0;
            }
            Some(new) => {
                if self.failure.as_ref().is_none_or(|old| old.class != new.class) {
                    let problem = format!("Nothing is written until the state ConfigMap can be: {new}");
                    out.reports.push(Report::Problem(problem));
                }
                self.failures += 1;
                self.retry_at = Some(now + backoff(self.failures, Duration::from_secs(5)));
            }
        }
        self.failure = failure;
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.retry_at
    }

    pub fn missing_permission(&self) -> Option<&Permission> {
        self.failure.as_ref()?.missing_permission()
    }
}
