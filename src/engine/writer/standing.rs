//! What `statusCondition` says about a subject: true once every target of every planner that names the condition is
//! as claimed, and otherwise the first reason why not.

use std::cell::Cell;

use super::Writer;
use super::job::{Job, Phase};
use super::own_status::{awaits_download, owner_of};
use crate::engine::decision::is_satisfied_by_other;
use crate::engine::{Decision, Effect, World};
use crate::object::{Claimant, Condition, Key};
use crate::planners::TargetState;
use crate::protocol::{Reason, Verdict};
use crate::schedule::{WORK_PER_ITEM, Work};
use crate::syntax::json;

/// How far a target has got, or all of a subject's.
pub enum Standing {
    Done,
    /// A plan or an answer that is on its way will tell.
    Unknown,
    Pending,
    Unmet(Verdict),
}

pub struct WantedCondition {
    pub condition: Condition,
    /// It tells of something that usually ends by itself in a moment.
    pub is_passing: bool,
}

/// The targets that a condition tells of, each with its claimant.
pub fn targets_behind<'a>(world: World<'a>, key: &Key) -> impl Iterator<Item = (&'a Claimant, &'a Key)> + use<'a> {
    world.all_claimants(key).flat_map(move |claimant| {
        let targets = world.plans.targets_of(claimant).iter().filter(|target| target.condition().is_none());
        targets.map(move |target| (claimant, target))
    })
}

/// Whether a target that is left alone for this reason is as its rule means it to be.
fn is_as_meant(reason: Reason) -> bool {
    matches!(reason, Reason::Satisfied | Reason::RanOnce | Reason::Unmanaged)
}

fn is_passing(reason: Reason) -> bool {
    matches!(reason, Reason::Held | Reason::Staged)
}

/// Any other verdict is from an earlier decision to leave the target alone, which may have rested on an event.
fn is_about_a_write(reason: Reason) -> bool {
    use Reason::{DeletionHeld, Fight, Forbidden, Immutable, Loop, Rejected, Unavailable};
    matches!(reason, Forbidden | Rejected | Immutable | Unavailable | Fight | DeletionHeld | Loop)
}

/// Whether the subject waits for a planner that names the condition, and that may not have claimed it yet.
fn awaits_a_planner(world: World<'_>, key: &Key) -> bool {
    let registry = &world.setup.registry;
    let unplanned = &world.plans.unplanned;
    !unplanned.is_empty()
        && registry.planners_for(key.kind()).any(|planner| {
            unplanned.contains(&Claimant { subject: key.host().clone(), planner: planner.name().into() })
                && registry.conditions_of(planner).any(|ty| Some(ty) == key.condition())
        })
}

/// Whether the target may no longer be as the mirror has it.
fn may_have_written(job: &Job) -> bool {
    matches!(job.phase, Phase::Writing(..)) || (job.to_confirm.target && job.failures.is_some())
}

impl Writer {
    /// None while that cannot be told.
    pub(super) fn wanted_condition(&self, world: World<'_>, key: &Key, work: &mut Work) -> Option<WantedCondition> {
        let planners: Vec<&str> = world.claimants(key).map(|claimant| claimant.planner.as_str()).collect();
        let condition = |is_true, reason, sentence: &str| {
            Condition::new(is_true, reason, sentence, &world.setup.settings.instance, &planners)
        };
        let mut wanted = match self.standing_of_subject(world, key, work) {
            Standing::Unknown => return None,
            Standing::Done => WantedCondition {
                condition: condition(true, "Applied", "Every target is as claimed."),
                is_passing: false,
            },
            Standing::Pending => WantedCondition {
                condition: condition(false, "Pending", "Targets are being written."),
                is_passing: true,
            },
            Standing::Unmet(Verdict { reason, message }) => {
                WantedCondition { condition: condition(false, reason.into(), &message), is_passing: is_passing(reason) }
            }
        };
        if let Some((claim, planner)) = owner_of(world, key) {
            work.add(claim.body.size());
            let claimant = world.responsible(key)?;
            let is_known = Cell::new(true);
            wanted.condition.fields = claim.body.content()["status"].take();
            // A planner that cannot plan has no status to give, and the one that it gave before stays.
            if wanted.condition.fields.is_null() {
                wanted.condition.fields = world.mirror.get(key)?.value()["status"].take();
                json::take(&mut wanted.condition.fields, "conditions");
                return Some(wanted);
            }
            planner.fill_status(&mut wanted.condition.fields, &|target| match self
                .standing_of_target(world, claimant, target)
            {
                Standing::Done => TargetState::AsMeant,
                Standing::Unmet(verdict) => TargetState::Unmet(verdict),
                Standing::Pending => TargetState::Pending,
                Standing::Unknown => {
                    is_known.set(false);
                    TargetState::Pending
                }
            });
            if !is_known.get() {
                return None;
            }
        }
        Some(wanted)
    }

    fn standing_of_subject(&self, world: World<'_>, key: &Key, work: &mut Work) -> Standing {
        if awaits_a_planner(world, key) || (world.own(key).is_some() && awaits_download(world, key)) {
            return Standing::Unknown;
        }
        if let Some(verdict) = world.all_claimants(key).find_map(|claimant| world.plans.unmet_verdict(claimant)) {
            return Standing::Unmet(verdict);
        }
        let may_be_unmet = |claimant: &Claimant, target: &Key| {
            self.targets.reason(target).is_some() || world.plans.is_overruled_on(claimant, target)
        };
        // Deciding is costly, so the targets that are likely to settle the matter come first.
        let (busy, idle): (Vec<_>, Vec<_>) = targets_behind(world, key)
            .partition(|(claimant, target)| may_be_unmet(claimant, target) || self.targets.job(target).is_some());
        let mut standing = Standing::Done;
        // Any lasting reason goes before these, whichever of their targets has been reviewed first.
        let mut passing = None;
        for (claimant, target) in busy.into_iter().chain(idle) {
            let is_pending = matches!(standing, Standing::Pending);
            if is_pending && !may_be_unmet(claimant, target) {
                continue;
            }
            work.add(WORK_PER_ITEM + world.size_of(target));
            match self.standing_of_target(world, claimant, target) {
                Standing::Unmet(verdict) if is_passing(verdict.reason) => passing = passing.or(Some(verdict)),
                unmet @ Standing::Unmet(_) => return unmet,
                unfinished @ (Standing::Pending | Standing::Unknown) if !is_pending => standing = unfinished,
                _ => {}
            }
        }
        passing.map_or(standing, Standing::Unmet)
    }

    pub fn standing_of_target(&self, world: World<'_>, claimant: &Claimant, target: &Key) -> Standing {
        if self.awaited_plans(world, target).is_some() {
            return Standing::Unknown;
        }
        let verdict = self.targets.verdict(target).filter(|verdict| is_about_a_write(verdict.reason));
        let decision = world.decide(target);
        match (decision, verdict) {
            _ if world.reason_for(target, decision) == Some(Reason::NotReady) => {
                Standing::Unmet(world.explain_leaving(target, Reason::NotReady))
            }
            // The decision is for the winner, and somebody else's object may do for one claimant and not for another.
            (Decision::Leave(Reason::Satisfied | Reason::NotOurs), _)
                if let Some(claim) = world.plans.claim_of(claimant, target) =>
            {
                if is_satisfied_by_other(claim) {
                    Standing::Done
                } else {
                    Standing::Unmet(world.explain_leaving(target, Reason::NotOurs))
                }
            }
            (Decision::Leave(Reason::Satisfied | Reason::Unmanaged), _) => Standing::Done,
            (Decision::Leave(reason), _) if !is_as_meant(reason) => {
                Standing::Unmet(world.explain_leaving(target, reason))
            }
            (Decision::Do(effect), None) if self.is_only_being_checked(world, target, effect) => Standing::Unknown,
            // It may turn out to be somebody else's, and then it does not matter who wins.
            (Decision::Do(Effect::Create), None) => Standing::Pending,
            // The subject's own sentence names the other, which whoever reads this one may not be allowed to see.
            _ if world.plans.is_overruled_on(claimant, target) => Standing::Unmet(Verdict::new(
                Reason::Overruled,
                "Another subject wants one of its targets differently.",
            )),
            (Decision::Do(_), Some(verdict)) => Standing::Unmet(verdict.clone()),
            (Decision::Do(_), None) => Standing::Pending,
            (_, Some(verdict)) if verdict.reason == Reason::Fight => Standing::Unmet(verdict.clone()),
            _ if self.targets.job(target).is_some_and(may_have_written) => Standing::Unknown,
            // Its record is about to be claimed.
            _ if world.found_made_once(target).is_some() => Standing::Unknown,
            _ => Standing::Done,
        }
    }

    /// Whether the job's GET will most likely show that there is nothing to write. Each start compares the Secrets,
    /// and each resync drops other people's objects of a kind that is listed by our label.
    fn is_only_being_checked(&self, world: World<'_>, target: &Key, effect: Effect) -> bool {
        match effect {
            Effect::Update => world.needs_comparison(target),
            Effect::Create => {
                matches!(self.targets.reason(target), Some(Reason::Satisfied | Reason::NotOurs | Reason::NotReady))
                    && !world.mirror.vouches_for(target)
            }
            _ => false,
        }
    }
}
