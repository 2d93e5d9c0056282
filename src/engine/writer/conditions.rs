//! What `statusCondition` says about a subject: true once every target of every planner that names the condition is
//! as claimed, and otherwise the first reason why not.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::Writer;
use crate::engine::{Decision, Effect, Step, World};
use crate::object::marks::MAX_CLAIMANTS;
use crate::object::{Claimant, Condition, Key, Kind};
use crate::planners::{Claim, Planner, TargetState};
use crate::protocol::{Class, Failure, Reason, Report, Verdict};
use crate::tracking::Read;

/// The reason while writes are under way.
const PENDING: &str = "Pending";
/// Most writes take less, and then the condition does not change for them.
const PENDING_DELAY: Duration = Duration::from_secs(2);
/// How long the status of a kind is left alone after its CRD or the RBAC has not allowed it.
const UNWRITABLE_PAUSE: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Conditions {
    /// Targets that have been looked at since the conditions of their claimants were.
    changed: BTreeSet<Key>,
    /// The same for targets with many claimants, whose conditions are looked at only by the clock.
    changed_shared: BTreeSet<Key>,
    /// When each condition that says something else is to say that writes are under way.
    pending_at: BTreeMap<Key, Instant>,
    /// The kinds whose status could not be written, each with when that is tried again, unless it is being tried.
    unwritable: BTreeMap<Kind, Option<Instant>>,
}

impl Conditions {
    pub fn note_change(&mut self, world: World<'_>, target: &Key) {
        let claims = world.plans.claims_on(target);
        if target.condition().is_some() {
            return;
        }
        if claims.len() > MAX_CLAIMANTS {
            self.changed_shared.insert(target.clone());
        } else if claims.iter().any(|ranked| conditions_of(world, &ranked.claimant).next().is_some()) {
            self.changed.insert(target.clone());
        }
    }

    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Asks for a review of each condition that the changed targets bear on.
    pub fn review_changed(&mut self, world: World<'_>, step: &mut Step) {
        let changed = std::mem::take(&mut self.changed);
        let claims = changed.iter().flat_map(|target| world.plans.claims_on(target));
        let conditions: BTreeSet<Key> = claims.flat_map(|ranked| conditions_of(world, &ranked.claimant)).collect();
        step.out.reviews.extend(conditions);
    }

    /// A planner's own condition is not asked for, so older CRDs and RBAC need not allow it. That gets one warning.
    /// Returns whether the failure is of that sort.
    pub fn do_without(&mut self, world: World<'_>, key: &Key, failure: &Failure, step: &mut Step) -> bool {
        let is_not_allowed = matches!(failure.class, Class::Forbidden(_)) || failure.invalid_fields == ["status"];
        if !is_not_allowed || owner_of(world, key).is_none() {
            return false;
        }
        let kind = key.kind();
        if self.unwritable.insert(kind.clone(), Some(step.now + UNWRITABLE_PAUSE)).is_none() {
            step.out.reports.push(Report::Warning(format!(
                "No status is written for {kind} until its CRD and the RBAC are those of this release: {failure}"
            )));
        }
        true
    }

    fn is_done_without(&self, world: World<'_>, key: &Key) -> bool {
        self.unwritable.get(key.kind()).is_some_and(Option::is_some) && owner_of(world, key).is_some()
    }

    pub fn review_due(&mut self, world: World<'_>, step: &mut Step) {
        for (kind, retry_at) in &mut self.unwritable {
            if retry_at.take_if(|at| *at <= step.now).is_some() {
                let conditions =
                    world.plans.all_targets().filter(|key| key.kind() == kind && key.condition().is_some());
                step.out.reviews.extend(conditions.cloned());
            }
        }
        self.changed.append(&mut self.changed_shared);
        let is_newly_due = |at: &Instant| (*at..*at + PENDING_DELAY).contains(&step.now);
        step.out.reviews.extend(self.pending_at.iter().filter(|(_, at)| is_newly_due(at)).map(|(key, _)| key.clone()));
    }
}

/// The claims on conditions are the last of a plan.
fn conditions_of<'a>(world: World<'a>, claimant: &Claimant) -> impl Iterator<Item = Key> + use<'a> {
    world.plans.targets_of(claimant).iter().rev().take_while(|key| key.condition().is_some()).cloned()
}

/// The claim on a condition that is its planner's own, and that planner.
fn owner_of<'a>(world: World<'a>, key: &Key) -> Option<(&'a Claim, &'a dyn Planner)> {
    let ty = key.condition()?;
    world.plans.claims_on(key).iter().find_map(|ranked| {
        let planner = world.setup.registry.planner_of(&ranked.claimant)?;
        (planner.own_condition() == Some(ty)).then_some((&ranked.claim, planner))
    })
}

fn awaits_download(world: World<'_>, key: &Key) -> bool {
    let mut reads = world.claimants(key).flat_map(|claimant| world.plans.reads_of(claimant));
    reads.any(|read| matches!(read, Read::Archive(download) if world.mirror.archives.get(download).is_none()))
}

/// The targets that a condition tells of.
pub fn targets_behind<'a>(world: World<'a>, key: &Key) -> impl Iterator<Item = &'a Key> + use<'a> {
    world.claimants(key).flat_map(|claimant| world.plans.targets_of(claimant)).filter(|key| key.condition().is_none())
}

/// Whether a target that is left alone for this reason is as its rule means it to be.
fn is_as_meant(reason: Reason) -> bool {
    matches!(reason, Reason::Satisfied | Reason::RanOnce | Reason::Unmanaged)
}

impl Writer {
    /// Like [`World::decide`], which leaves it to this whether a claimed condition has to be written.
    pub(super) fn decide(&mut self, world: World<'_>, key: &Key, now: Instant) -> Decision {
        self.conditions.note_change(world, key);
        let decision = world.decide(key);
        let Some(ty) = key.condition() else { return decision };
        let pending_at = self.conditions.pending_at.remove(key).unwrap_or(now + PENDING_DELAY);
        let (Decision::Settled, Some(_), Some(host)) = (decision, world.winner(key), world.mirror.get(key)) else {
            return decision;
        };
        if world.claimants(key).any(|claimant| world.setup.registry.is_paused(&claimant.planner)) {
            return Decision::Leave(Reason::Paused);
        }
        // Every start downloads the archives again, which changes nothing that a status has to tell of.
        let is_downloading = world.own(key).is_some() && awaits_download(world, key);
        if is_downloading || self.conditions.is_done_without(world, key) {
            return Decision::Settled;
        }
        let wanted = self.wanted_condition(world, key);
        let exists = world.own(key).is_some();
        // A condition that is missing says no less than one that is pending.
        if wanted.is_in(&host.value(), ty) || (wanted.reason == PENDING && !exists) {
            return Decision::Settled;
        }
        if wanted.reason == PENDING {
            self.conditions.pending_at.insert(key.clone(), pending_at);
            if pending_at > now {
                return Decision::Settled;
            }
        }
        Decision::Do(if exists { Effect::Update } else { Effect::Patch })
    }

    pub(super) fn wanted_condition(&self, world: World<'_>, key: &Key) -> Condition {
        let mut condition = self.wanted_condition_alone(world, key);
        if let Some((claim, planner)) = owner_of(world, key) {
            condition.fields = claim.body.content()["status"].take();
            planner.fill_status(&mut condition.fields, &|target| self.state_of(world, target));
        }
        condition
    }

    fn state_of(&self, world: World<'_>, target: &Key) -> TargetState {
        match (self.targets.verdict(target), self.targets.job(target)) {
            (Some(verdict), _) if is_as_meant(verdict.reason) => TargetState::AsMeant,
            (Some(verdict), _) => TargetState::Unmet(verdict.clone()),
            (None, None) if world.decide(target) == Decision::Settled => TargetState::AsMeant,
            (None, _) => TargetState::Pending,
        }
    }

    fn wanted_condition_alone(&self, world: World<'_>, key: &Key) -> Condition {
        let planners: Vec<&str> = world.claimants(key).map(|claimant| claimant.planner.as_str()).collect();
        let condition = |is_true, reason, sentence: &str| {
            Condition::new(is_true, reason, sentence, &world.setup.settings.instance, &planners)
        };
        let of_subject = world.claimants(key).find_map(|claimant| match world.plans.reason(claimant)? {
            Reason::Selected | Reason::NotSelected => None,
            // Its own sentence names the other subject, which whoever reads this one may not be allowed to see.
            Reason::Overruled => {
                Some(Verdict::new(Reason::Overruled, "Another subject wants one of its targets differently."))
            }
            _ => Some(world.explain(claimant)),
        });
        let mut of_targets = targets_behind(world, key).filter_map(|target| self.targets.verdict(target));
        let unmet = of_subject.or_else(|| of_targets.find(|verdict| !is_as_meant(verdict.reason)).cloned());
        if let Some(Verdict { reason, message }) = unmet {
            return condition(false, reason.into(), &message);
        }
        let is_done = |target: &Key| match world.decide(target) {
            Decision::Settled => true,
            Decision::Leave(reason) => is_as_meant(reason),
            Decision::Do(_) => false,
        };
        // Looking for a job costs far less than deciding. A target that waits for its review has none yet.
        let has_job = targets_behind(world, key).any(|target| self.targets.job(target).is_some());
        if !has_job && targets_behind(world, key).all(is_done) {
            condition(true, "Applied", "Every target is as claimed.")
        } else {
            condition(false, PENDING, "Targets are being written.")
        }
    }
}
