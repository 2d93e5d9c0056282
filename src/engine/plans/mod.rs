//! Who claims what: every subject's latest plan, indexed by target.
//!
//! `replanning` finds and plans the subjects that a change bears on, and leaves what does not fit into one step to
//! `unplanned`. `storing` keeps the indexes, and `pooling` joins the claims that do not compete. `entities` has the
//! claims that are for the catalog.

mod bookkeeping;
mod entities;
mod pooling;
mod replanning;
mod storing;
mod unplanned;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use foldhash::HashMap;
use serde_json::Value;

pub use replanning::Changed;
pub use unplanned::Serial;

use super::Setup;
use super::step::Occasion;
use crate::mirror::Mirror;
use crate::object::{Claimant, Key, KeyMap};
use crate::planners::rollout::Staging;
use crate::planners::{Claim, Plan};
use crate::protocol::{Download, Reason, Verdict};
use crate::schedule::Extent;
use crate::tracking::{Memo, Read, Tracker, View};
use entities::EntityClaims;
use pooling::{Pool, is_overruled};
use storing::place_of;
use unplanned::Unplanned;

/// One subject's claim on a target, with what ranks it among the others.
#[derive(Debug, Clone, PartialEq)]
pub struct RankedClaim {
    pub claimant: Claimant,
    pub claim: Claim,
    /// When the subject was created.
    created: i64,
}

/// What is kept of a subject's plan, beside its claims. Planning again gives the verdict's sentence.
#[derive(Debug, Clone, PartialEq)]
struct Planned {
    reason: Reason,
    /// When the subject was created.
    created: i64,
    targets: Box<[Key]>,
    holds: Box<[Key]>,
    awaits: Option<Key>,
}

/// What planning changed.
#[derive(Default)]
pub struct Revisions {
    /// The targets whose claims changed, each with the claimants that withdrew or changed theirs.
    pub targets: BTreeMap<Key, Vec<Claimant>>,
    /// Subjects whose verdict may have come to need attention, or have ceased to.
    pub troubled: Vec<Claimant>,
    /// Something that was held, or that waited for plans, may be free.
    pub hold_lifted: bool,
    /// The targets that a hold has left, and the subjects that have stopped holding.
    unheld: Vec<Key>,
    /// The oldest change that is behind these.
    pub serial: Serial,
    pub wants_other_archives: bool,
}

#[derive(Default)]
pub struct Plans {
    subjects: HashMap<Claimant, Planned>,
    /// The claims on each target, the winner first. No list is empty.
    targets: KeyMap<Vec<RankedClaim>>,
    /// For each target whose claims are pooled.
    pools: HashMap<Key, Pool>,
    held_subjects: HashSet<Claimant>,
    /// The targets that are held by name, each with its holders.
    held_targets: HashMap<Key, BTreeSet<Claimant>>,
    tracker: Tracker<Claimant>,
    /// The verdicts of the plans that cost too much to make again for the sake of a sentence, and those that a
    /// condition tells of.
    kept_verdicts: HashMap<Claimant, Verdict>,
    /// For each subject that a rollout under way has anything to do with.
    stagings: BTreeMap<Claimant, Box<Staging>>,
    pub entities: EntityClaims,
    pub unplanned: Unplanned,
    /// It is empty whenever no subject waits.
    memo: Memo,
}

impl Plans {
    pub fn claims_on(&self, target: &Key) -> &[RankedClaim] {
        self.targets.get(target).map_or(&[], Vec::as_slice)
    }

    pub fn winner(&self, target: &Key) -> Option<&RankedClaim> {
        self.pools.get(target).map(|pool| &pool.winner).or_else(|| self.claims_on(target).first())
    }

    pub fn downloads(&self) -> HashSet<&Download> {
        self.tracker.downloads()
    }

    /// The winning claim on every target that is no bookkeeping, in key order.
    pub fn winners(&self) -> impl Iterator<Item = &RankedClaim> {
        self.all_targets().filter(|key| !key.is_bookkeeping()).filter_map(|key| self.winner(key))
    }

    pub fn all_targets(&self) -> impl Iterator<Item = &Key> {
        self.targets.keys_in(None)
    }

    /// The claimed parts of an object.
    pub fn parts_of<'a>(&'a self, host: &'a Key) -> impl Iterator<Item = &'a Key> {
        self.targets.parts_of(host)
    }

    pub fn targets_of(&self, claimant: &Claimant) -> &[Key] {
        self.subjects.get(claimant).map_or(&[], |planned| &planned.targets)
    }

    /// The conditions that these planners claim, in no order. It goes through every plan.
    pub fn conditions_of_planners<'a>(&'a self, names: &'a BTreeSet<String>) -> impl Iterator<Item = &'a Key> {
        let of_planners = self.subjects.iter().filter(|(claimant, _)| names.contains(claimant.planner.as_str()));
        of_planners.flat_map(|(_, planned)| &planned.targets).filter(|key| key.condition().is_some())
    }

    /// Has a later step plan for the subject again.
    pub fn plan_later(&mut self, claimant: &Claimant, occasion: &Occasion) {
        self.unplanned.add(claimant, Extent::Small, occasion);
    }

    pub fn targets_in<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Key> {
        self.targets.keys_in(Some(namespace))
    }

    pub fn subjects(&self) -> impl Iterator<Item = (&Claimant, Reason)> {
        let concerned = self.subjects.iter().filter(|(_, planned)| planned.reason != Reason::NotApplicable);
        concerned.map(|(claimant, planned)| (claimant, self.reason_of(claimant, planned)))
    }

    /// None if the planner has nothing to say about the subject.
    pub fn reason(&self, claimant: &Claimant) -> Option<Reason> {
        let planned = self.subjects.get(claimant).filter(|planned| planned.reason != Reason::NotApplicable)?;
        Some(self.reason_of(claimant, planned))
    }

    pub fn stagings(&self) -> impl Iterator<Item = (&Claimant, &Staging)> {
        self.stagings.iter().map(|(claimant, staging)| (claimant, &**staging))
    }

    pub fn reads_of(&self, claimant: &Claimant) -> &[Read] {
        self.tracker.reads_of(claimant)
    }

    pub fn holders_of(&self, target: &Key) -> impl Iterator<Item = &Claimant> {
        self.held_targets.get(target).into_iter().flatten()
    }

    pub fn held_subjects(&self) -> &HashSet<Claimant> {
        &self.held_subjects
    }

    fn reason_of(&self, claimant: &Claimant, planned: &Planned) -> Reason {
        if planned.awaits.as_ref().is_some_and(|key| self.targets.contains_key(key)) {
            Reason::Waiting
        } else if !planned.reason.needs_attention() && self.overruling(claimant).is_some() {
            Reason::Overruled
        } else {
            planned.reason
        }
    }

    /// Whether the claimant has a claim on the target.
    pub fn is_claiming(&self, claimant: &Claimant, target: &Key) -> bool {
        self.claim_of(claimant, target).is_some()
    }

    pub fn claim_of(&self, claimant: &Claimant, target: &Key) -> Option<&Claim> {
        let claims = self.claims_on(target);
        Some(&claims[place_of(claims, claimant, self.subjects.get(claimant)?.created).ok()?].claim)
    }

    /// A winning claim that differs from this claimant's own on the same target or entity.
    pub fn overruling(&self, claimant: &Claimant) -> Option<&RankedClaim> {
        let target = self.targets_of(claimant).iter().find(|target| self.is_overruled_on(claimant, target));
        target.map_or_else(|| self.entities.overruling(claimant), |target| self.claims_on(target).first())
    }

    pub fn is_overruled_on(&self, claimant: &Claimant, target: &Key) -> bool {
        let claims @ [_, _, ..] = self.claims_on(target) else { return false };
        let place = self.subjects.get(claimant).and_then(|planned| place_of(claims, claimant, planned.created).ok());
        place.is_some_and(|place| is_overruled(claims, self.pools.get(target), place))
    }

    /// For a claimant of a condition: the verdict of its own plan, if that keeps the condition from being true.
    /// It rests on no other plan, so it changes only with the claim on the condition.
    pub fn unmet_verdict(&self, claimant: &Claimant) -> Option<Verdict> {
        let is_held = self.held_subjects.contains(claimant);
        let verdict =
            self.kept_verdicts.get(claimant).filter(|verdict| bookkeeping::is_unmet(verdict.reason, is_held))?;
        Some(match &self.subjects.get(claimant)?.awaits {
            Some(awaited) => Verdict::new(verdict.reason, format!("{awaited} does not exist.")),
            None => verdict.clone(),
        })
    }

    /// Why the subject claims what it does, or nothing.
    pub fn explain(&self, setup: &Setup, mirror: &Mirror, claimant: &Claimant) -> Verdict {
        let verdict_and_awaited = match self.kept_verdicts.get(claimant).zip(self.subjects.get(claimant)) {
            Some((verdict, planned)) => Some((verdict.clone(), planned.awaits.clone())),
            None if let Some(verdict) = self.constant_verdict(setup, claimant) => Some((verdict, None)),
            None => {
                run_planner(setup, mirror, claimant, &mut View::new(mirror)).map(|plan| (plan.verdict, plan.awaits))
            }
        };
        match (verdict_and_awaited, self.overruling(claimant)) {
            (Some((verdict, _)), Some(RankedClaim { claimant: winner, claim, .. }))
                if !verdict.reason.needs_attention() =>
            {
                let Claimant { subject, planner } = winner;
                let message = format!("{subject} ({planner}) wants a different {}, and came first.", claim.target);
                Verdict::new(Reason::Overruled, message)
            }
            (Some((_, Some(key))), _) if self.targets.contains_key(&key) => {
                Verdict::new(Reason::Waiting, format!("{key} does not exist yet, and is claimed."))
            }
            (Some((verdict, _)), _) => verdict,
            (None, _) if let Some(verdict) = setup.registry.why_not_ready(&claimant.planner) => verdict,
            (None, _) if setup.registry.planner_of(claimant).is_none() => Verdict::new(
                Reason::PlannerGone,
                format!("The config no longer has {} for this kind.", claimant.planner),
            ),
            (None, _) => Verdict::new(Reason::SubjectGone, format!("{} no longer exists.", claimant.subject)),
        }
    }

    /// The verdict of a selected subject, if its planner always says the same of those.
    fn constant_verdict(&self, setup: &Setup, claimant: &Claimant) -> Option<Verdict> {
        if self.subjects.get(claimant)?.reason != Reason::Selected || self.unplanned.contains(claimant) {
            return None;
        }
        Some(Verdict::new(Reason::Selected, setup.registry.planner_of(claimant)?.message_when_selected()?))
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.subjects.len()
            + self.targets.len()
            + self.pools.len()
            + self.held_subjects.len()
            + self.held_targets.len()
            + self.tracker.footprint()
            + self.kept_verdicts.len()
            + self.stagings.len()
            + self.entities.footprint()
            + self.unplanned.footprint()
    }

    #[cfg(test)]
    pub fn assert_same_as(&self, other: &Self) {
        assert_eq!(self.subjects, other.subjects);
        assert_eq!(self.targets, other.targets);
        assert_eq!(self.pools, other.pools);
        assert_eq!((&self.held_subjects, &self.held_targets), (&other.held_subjects, &other.held_targets));
    }
}

/// Runs the planner, and enforces what no planner may override.
fn run_planner(setup: &Setup, mirror: &Mirror, claimant: &Claimant, view: &mut View<'_>) -> Option<Plan> {
    let planner = setup.registry.planner_of(claimant)?;
    let subject = mirror.get(&claimant.subject)?;
    let mut plan = planner.plan(subject, view);
    let is_protected = |claim: &mut Claim| setup.settings.protected_namespaces.matches(claim.target.home());
    let mut refused = plan.claims.extract_if(.., is_protected).last();
    if !plan.entities.is_empty() && setup.settings.protected_namespaces.matches(subject.key.home()) {
        refused = std::mem::take(&mut plan.entities).pop();
    }
    if let Some(claim) = refused
        && !plan.verdict.reason.needs_attention()
    {
        plan.verdict = Verdict::new(Reason::Protected, format!("protectedNamespaces rules out {}.", claim.target));
    }
    if planner.has_once() {
        bookkeeping::add_record(&mut plan, planner.name(), subject, setup, mirror);
    }
    for ty in setup.registry.conditions_of(planner) {
        let status = if planner.own_condition() == Some(ty) { plan.status.take() } else { Value::Null };
        bookkeeping::add_condition(&mut plan, ty, status, subject, setup);
    }
    if matches!(plan.verdict.reason, Reason::Selected | Reason::Staged) && setup.registry.is_paused(planner.name()) {
        plan.verdict = Verdict::new(Reason::Paused, format!("{} is paused, so it writes nothing.", planner.name()));
    }
    Some(plan)
}
