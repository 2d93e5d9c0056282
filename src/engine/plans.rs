//! Who claims what: every subject's latest plan, indexed by target.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use foldhash::HashMap;

use super::Setup;
use super::setup::Reconfigured;
use crate::mirror::{Diff, Mirror};
use crate::object::marks::MAX_CLAIMANTS;
use crate::object::{Claimant, Key, Kind};
use crate::planners::{Body, Claim, Hold, Plan, Planner, Policy};
use crate::protocol::{Download, Reason, Verdict};
use crate::syntax::json;
use crate::tracking::{Read, Tracker, View};

/// One subject's claim on a target.
#[derive(Debug, Clone, PartialEq)]
pub struct Stake {
    pub claimant: Claimant,
    pub claim: Claim,
    created: i64,
}

impl Stake {
    /// The oldest subject wins, then the first by name.
    fn rank(&self) -> (i64, &str, &Claimant) {
        (self.created, self.claimant.subject.name(), &self.claimant)
    }
}

/// The verdict's sentence is not kept. Planning again gives it.
#[derive(Debug, Clone, PartialEq)]
struct Planned {
    reason: Reason,
    targets: Box<[Key]>,
    holds: Box<[Key]>,
    awaits: Option<Key>,
}

/// What has changed since the plans were made.
#[derive(Clone, Copy)]
pub struct Changed<'a> {
    pub diffs: &'a [Diff],
    /// Kinds that became listed, or got into or out of trouble.
    pub kinds: &'a BTreeSet<Kind>,
    /// The digest of an archive whose download has ended.
    pub archive: Option<&'a str>,
    pub config: Option<&'a Reconfigured>,
}

/// What planning changed.
#[derive(Default)]
pub struct Revisions {
    /// With the claimants that withdrew from each.
    pub targets: BTreeMap<Key, Vec<Claimant>>,
    /// Subjects whose verdict may have come to need attention.
    pub troubled: Vec<Claimant>,
    /// Something that was held may be free.
    pub hold_lifted: bool,
    pub wants_other_archives: bool,
}

#[derive(Default)]
pub struct Plans {
    subjects: HashMap<Claimant, Planned>,
    /// The winner first. No list is empty.
    targets: HashMap<Key, Vec<Stake>>,
    /// The same keys.
    order: BTreeSet<Key>,
    /// For a target whose claims pool a list: the winner's claim, with everybody's members.
    pools: HashMap<Key, Stake>,
    held_subjects: HashSet<Claimant>,
    /// With who holds each.
    held_targets: HashMap<Key, BTreeSet<Claimant>>,
    tracker: Tracker<Claimant>,
}

impl Plans {
    /// Plans again exactly those subjects that the changes can bear on.
    pub fn update(&mut self, setup: &Setup, mirror: &Mirror, changed: Changed<'_>) -> Revisions {
        let mut stale = BTreeSet::new();
        for kind in changed.kinds {
            stale.extend(self.tracker.readers_of(kind).cloned());
        }
        if let Some(sha256) = changed.archive {
            stale.extend(self.tracker.readers_of_archive(sha256).cloned());
        }
        for diff in changed.diffs {
            let planners = setup.registry.planners_for(diff.key.kind());
            stale.extend(planners.map(|planner| claimant_of(planner, &diff.key)));
            stale.extend(self.tracker.affected_by(diff));
        }
        if let Some(Reconfigured { planners, kinds }) = changed.config {
            stale.extend(self.subjects.keys().filter(|claimant| planners.contains(claimant.planner.as_str())).cloned());
            for planner in setup.registry.planners().filter(|planner| planners.contains(planner.name())) {
                stale.extend(subjects_of(planner, mirror));
            }
            for kind in kinds {
                stale.extend(self.tracker.readers_of(kind).cloned());
            }
        }
        self.replan(setup, mirror, stale)
    }

    /// Plans every subject from nothing, for comparing with plans that were kept up to date.
    #[cfg(test)]
    pub fn from_scratch(setup: &Setup, mirror: &Mirror) -> Self {
        let subjects_of = |planner| subjects_of(planner, mirror);
        let mut plans = Self::default();
        plans.replan(setup, mirror, setup.registry.planners().flat_map(subjects_of).collect());
        plans
    }

    fn replan(&mut self, setup: &Setup, mirror: &Mirror, stale: BTreeSet<Claimant>) -> Revisions {
        let mut revisions = Revisions::default();
        for claimant in stale {
            let mut view = View::new(mirror);
            let plan = run(setup, mirror, &claimant, &mut view);
            let (reads, is_archive) = (view.into_reads(), |read: &&Read| matches!(read, Read::Archive(_)));
            revisions.wants_other_archives |=
                !reads.iter().filter(is_archive).eq(self.tracker.reads_of(&claimant).iter().filter(is_archive));
            self.tracker.set(&claimant, reads);
            let created = mirror.get(&claimant.subject).map_or(i64::MAX, |subject| subject.created);
            if !plan.as_ref().is_some_and(|plan| self.is_no_news(&claimant, created, plan)) {
                self.record(&claimant, created, plan, &mut revisions);
            }
        }
        revisions
    }

    /// Whether recording the plan would change and report nothing, as with most events.
    fn is_no_news(&self, claimant: &Claimant, created: i64, plan: &Plan) -> bool {
        let (Some(known), Hold::Targets(holds)) = (self.subjects.get(claimant), &plan.hold) else { return false };
        let is_sole_stake = |(claim, key): (&Claim, &Key)| match self.stakes(key) {
            [only] => (&only.claimant, &only.claim, only.created) == (claimant, claim, created),
            _ => false,
        };
        (known.reason, &known.awaits, &known.holds[..]) == (plan.verdict.reason, &plan.awaits, &holds[..])
            && !known.reason.needs_attention()
            && !self.held_subjects.contains(claimant)
            && known.targets.len() == plan.claims.len()
            && plan.claims.iter().zip(&known.targets).all(is_sole_stake)
    }

    fn record(&mut self, claimant: &Claimant, created: i64, plan: Option<Plan>, revisions: &mut Revisions) {
        let former = self.subjects.remove(claimant);
        let (claims, holds_subject) = match plan {
            Some(Plan { claims, hold, verdict, awaits }) => {
                let holds_subject = hold == Hold::Subject;
                let holds = if let Hold::Targets(keys) = hold { keys.into() } else { Box::default() };
                let targets = claims.iter().map(|claim| claim.target.clone()).collect();
                if verdict.reason.needs_attention() {
                    revisions.troubled.push(claimant.clone());
                }
                self.subjects.insert(claimant.clone(), Planned { reason: verdict.reason, targets, holds, awaits });
                (claims, holds_subject)
            }
            None => (Vec::new(), false),
        };

        if holds_subject {
            self.held_subjects.insert(claimant.clone());
        } else {
            revisions.hold_lifted |= self.held_subjects.remove(claimant);
        }
        let holds = self.subjects.get(claimant).map_or(&[][..], |planned| &planned.holds);
        for key in former.iter().flat_map(|planned| &planned.holds).filter(|key| !holds.contains(key)) {
            if self.held_targets.get_mut(key).is_some_and(|holders| holders.remove(claimant) && holders.is_empty()) {
                self.held_targets.remove(key);
            }
            revisions.hold_lifted = true;
        }
        holds.iter().for_each(|key| _ = self.held_targets.entry(key.clone()).or_default().insert(claimant.clone()));

        let dropped = former.iter().flat_map(|planned| &planned.targets);
        for key in dropped.filter(|key| claims.iter().all(|claim| claim.target != **key)) {
            self.restake(key, claimant, None, revisions);
        }
        for claim in claims {
            let key = claim.target.clone();
            self.restake(&key, claimant, Some(Stake { claimant: claimant.clone(), claim, created }), revisions);
        }
    }

    fn restake(&mut self, key: &Key, claimant: &Claimant, stake: Option<Stake>, revisions: &mut Revisions) {
        let stakes = self.targets.entry(key.clone()).or_insert_with(|| {
            self.order.insert(key.clone());
            Vec::with_capacity(1)
        });
        let former = stakes.iter().position(|stake| stake.claimant == *claimant).map(|index| stakes.remove(index));
        if former != stake {
            let withdrawn = revisions.targets.entry(key.clone()).or_default();
            withdrawn.extend(former.map(|former| former.claimant));
        }
        if let Some(stake) = stake {
            stakes.insert(stakes.partition_point(|other| other.rank() < stake.rank()), stake);
        }
        match pool(stakes) {
            Some(pooled) => self.pools.insert(key.clone(), pooled),
            None => self.pools.remove(key),
        };
        match &stakes[..] {
            [] => {
                self.targets.remove(key);
                self.order.remove(key);
                // What was made for this target was held while it was claimed.
                revisions.hold_lifted = true;
                // Whoever was waiting for it now waits in vain.
                revisions.troubled.extend(self.tracker.readers_of_object(key).cloned());
            }
            stakes => {
                let overruled = stakes.iter().enumerate().filter(|(place, _)| is_overruled(stakes, *place));
                revisions.troubled.extend(overruled.map(|(_, stake)| stake.claimant.clone()));
            }
        }
    }

    pub fn stakes(&self, target: &Key) -> &[Stake] {
        self.targets.get(target).map_or(&[], Vec::as_slice)
    }

    pub fn winner(&self, target: &Key) -> Option<&Stake> {
        self.pools.get(target).or_else(|| self.stakes(target).first())
    }

    pub fn downloads(&self) -> HashSet<&Download> {
        self.tracker.downloads()
    }

    /// The winning claim on every target, in key order.
    pub fn winners(&self) -> impl Iterator<Item = &Stake> {
        self.order.iter().filter_map(|key| self.winner(key))
    }

    pub fn targets_in<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Key> {
        let from = self.order.range(Key::start_of(namespace)..);
        from.take_while(move |key| key.namespace() == namespace)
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

    /// A winning claim that differs from this claimant's own on the same target.
    pub fn overruling(&self, claimant: &Claimant) -> Option<&Stake> {
        self.subjects.get(claimant)?.targets.iter().find_map(|key| {
            let stakes = self.stakes(key);
            stakes.first().filter(|_| {
                stakes
                    .iter()
                    .position(|stake| stake.claimant == *claimant)
                    .is_some_and(|place| is_overruled(stakes, place))
            })
        })
    }

    /// Why the subject claims what it does, or nothing.
    pub fn explain(&self, setup: &Setup, mirror: &Mirror, claimant: &Claimant) -> Verdict {
        match (run(setup, mirror, claimant, &mut View::new(mirror)), self.overruling(claimant)) {
            (Some(plan), Some(Stake { claimant: winner, claim, .. })) if !plan.verdict.reason.needs_attention() => {
                let Claimant { subject, planner } = winner;
                let message = format!("{subject} ({planner}) wants a different {}, and came first.", claim.target);
                Verdict::new(Reason::Overruled, message)
            }
            (Some(Plan { awaits: Some(key), .. }), _) if self.targets.contains_key(&key) => {
                Verdict::new(Reason::Waiting, format!("{key} does not exist yet, and is claimed."))
            }
            (Some(plan), _) => plan.verdict,
            (None, _) if let Some(verdict) = setup.registry.why_not_ready(&claimant.planner) => verdict,
            (None, _) if setup.registry.planner_of(claimant).is_none() => Verdict::new(
                Reason::PlannerGone,
                format!("The config no longer has {} for this kind.", claimant.planner),
            ),
            (None, _) => Verdict::new(Reason::SubjectGone, format!("{} no longer exists.", claimant.subject)),
        }
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.subjects.len()
            + self.targets.len()
            + self.held_subjects.len()
            + self.held_targets.len()
            + self.tracker.footprint()
    }

    #[cfg(test)]
    pub fn assert_same_as(&self, other: &Self) {
        assert_eq!(self.subjects, other.subjects);
        assert_eq!((&self.targets, &self.order), (&other.targets, &other.order));
        assert_eq!((&self.held_subjects, &self.held_targets), (&other.held_subjects, &other.held_targets));
    }
}

fn claimant_of(planner: &dyn Planner, subject: &Key) -> Claimant {
    Claimant { subject: subject.clone(), planner: planner.name().into() }
}

fn subjects_of<'a>(planner: &'a dyn Planner, mirror: &'a Mirror) -> impl Iterator<Item = Claimant> {
    mirror.objects(planner.subject()).map(move |subject| claimant_of(planner, &subject.key))
}

/// Only recorded claimants are confirmed before a write, so only they can add to a pool.
fn joins_pool(stakes: &[Stake], place: usize) -> bool {
    let pooled = stakes[place].claim.policy.pooled;
    place < MAX_CLAIMANTS && pooled.is_some() && pooled == stakes[0].claim.policy.pooled
}

fn is_overruled(stakes: &[Stake], place: usize) -> bool {
    stakes[place].claim.body.hash != stakes[0].claim.body.hash && !joins_pool(stakes, place)
}

fn pool(stakes: &[Stake]) -> Option<Stake> {
    let winner = stakes.first().filter(|_| stakes.len() > 1)?;
    let (field, mut members) = (winner.claim.policy.pooled?, Vec::new());
    let pooling =
        stakes.iter().enumerate().filter(|(place, _)| joins_pool(stakes, *place)).map(|(_, stake)| &stake.claim);
    for claim in pooling.filter(|claim| !claim.policy.deferred) {
        for member in json::take_items(&mut claim.body.content(), field) {
            members.extend((!members.contains(&member)).then_some(member));
        }
    }
    let (mut content, policy) =
        (winner.claim.body.content(), Policy { deferred: members.is_empty(), ..winner.claim.policy });
    content[field] = members.into();
    Some(Stake { claim: Claim { body: Body::new(&content), policy, ..winner.claim.clone() }, ..winner.clone() })
}

/// Runs the planner, and enforces what no planner may override.
fn run(setup: &Setup, mirror: &Mirror, claimant: &Claimant, view: &mut View<'_>) -> Option<Plan> {
    let mut plan = setup.registry.planner_of(claimant)?.plan(mirror.get(&claimant.subject)?, view);
    let is_protected = |claim: &mut Claim| setup.settings.protected_namespaces.matches(claim.target.home());
    let refused = plan.claims.extract_if(.., is_protected).last();
    if let Some(claim) = refused.filter(|_| !plan.verdict.reason.needs_attention()) {
        plan.verdict = Verdict::new(Reason::Protected, format!("protectedNamespaces rules out {}.", claim.target));
    }
    Some(plan)
}
