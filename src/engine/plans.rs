//! Who claims what: every subject's latest plan, indexed by target.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use foldhash::HashMap;

use super::Setup;
use super::setup::Reconfigured;
use crate::mirror::{Diff, Mirror};
use crate::object::marks::MAX_CLAIMANTS;
use crate::object::{Claimant, Key, KeyMap, Kind};
use crate::planners::{Body, Claim, ClaimPolicy, Hold, Plan, Planner};
use crate::protocol::{Download, Reason, Verdict};
use crate::syntax::json;
use crate::tracking::{Read, Tracker, View};

/// One subject's claim on a target, with what ranks it among the others.
#[derive(Debug, Clone, PartialEq)]
pub struct RankedClaim {
    pub claimant: Claimant,
    pub claim: Claim,
    /// When the subject was created.
    created: i64,
}

impl RankedClaim {
    /// The oldest subject wins, then the first by name.
    fn rank(&self) -> (i64, &str, &Claimant) {
        (self.created, self.claimant.subject.name(), &self.claimant)
    }
}

/// What is kept of a subject's plan, beside its claims. Planning again gives the verdict's sentence.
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
    /// The targets whose claims changed, each with the claimants that withdrew or changed theirs.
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
    /// The claims on each target, the winner first. No list is empty.
    targets: KeyMap<Vec<RankedClaim>>,
    /// For a target whose claims pool a list: the winner's claim, with everybody's members.
    pools: HashMap<Key, RankedClaim>,
    held_subjects: HashSet<Claimant>,
    /// The targets that are held by name, each with its holders.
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
            let plan = run_planner(setup, mirror, &claimant, &mut view);
            let reads = view.into_reads();
            let former_reads = self.tracker.reads_of(&claimant);
            revisions.wants_other_archives |= !archives_among(&reads).eq(archives_among(former_reads));
            self.tracker.set(&claimant, reads);
            let created = mirror.get(&claimant.subject).map_or(i64::MAX, |subject| subject.created);
            if !plan.as_ref().is_some_and(|plan| self.is_unchanged(&claimant, created, plan)) {
                self.store(&claimant, created, plan, &mut revisions);
            }
        }
        revisions
    }

    /// Whether storing the plan would change and report nothing, as with most events.
    fn is_unchanged(&self, claimant: &Claimant, created: i64, plan: &Plan) -> bool {
        let Some(known) = self.subjects.get(claimant) else { return false };
        let Hold::Targets(holds) = &plan.hold else { return false };
        let is_sole_claim = |(claim, key): (&Claim, &Key)| match self.claims_on(key) {
            [only] => only.claimant == *claimant && only.claim == *claim && only.created == created,
            _ => false,
        };
        known.reason == plan.verdict.reason
            && known.awaits == plan.awaits
            && known.holds[..] == holds[..]
            && !known.reason.needs_attention()
            && !self.held_subjects.contains(claimant)
            && known.targets.len() == plan.claims.len()
            && plan.claims.iter().zip(&known.targets).all(is_sole_claim)
    }

    /// Replaces a subject's plan. None: the subject or its planner has gone.
    fn store(&mut self, claimant: &Claimant, created: i64, plan: Option<Plan>, revisions: &mut Revisions) {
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

        let former_holds = former.as_ref().map_or(&[][..], |planned| &planned.holds);
        self.replace_holds(claimant, holds_subject, former_holds, revisions);

        let dropped = former.iter().flat_map(|planned| &planned.targets);
        for key in dropped.filter(|key| claims.iter().all(|claim| claim.target != **key)) {
            self.replace_claim(key, claimant, None, revisions);
        }
        for claim in claims {
            let key = claim.target.clone();
            let ranked = RankedClaim { claimant: claimant.clone(), claim, created };
            self.replace_claim(&key, claimant, Some(ranked), revisions);
        }
    }

    /// Brings the indexes of holds up to date with the claimant's stored plan.
    fn replace_holds(
        &mut self,
        claimant: &Claimant,
        holds_subject: bool,
        former_holds: &[Key],
        revisions: &mut Revisions,
    ) {
        if holds_subject {
            self.held_subjects.insert(claimant.clone());
        } else {
            revisions.hold_lifted |= self.held_subjects.remove(claimant);
        }
        let holds = self.subjects.get(claimant).map_or(&[][..], |planned| &planned.holds);
        for key in former_holds.iter().filter(|key| !holds.contains(key)) {
            if let Some(holders) = self.held_targets.get_mut(key)
                && holders.remove(claimant)
                && holders.is_empty()
            {
                self.held_targets.remove(key);
            }
            revisions.hold_lifted = true;
        }
        for key in holds {
            self.held_targets.entry(key.clone()).or_default().insert(claimant.clone());
        }
    }

    /// Sets or, with None, withdraws the claimant's claim on a target.
    fn replace_claim(
        &mut self,
        key: &Key,
        claimant: &Claimant,
        ranked: Option<RankedClaim>,
        revisions: &mut Revisions,
    ) {
        let claims = self.targets.get_or_insert_with(key, || Vec::with_capacity(1));
        let former_place = claims.iter().position(|ranked| ranked.claimant == *claimant);
        let former = former_place.map(|place| claims.remove(place));
        if former != ranked {
            let withdrawn = revisions.targets.entry(key.clone()).or_default();
            if let Some(former) = former {
                withdrawn.push(former.claimant);
            }
        }
        if let Some(ranked) = ranked {
            claims.insert(claims.partition_point(|other| other.rank() < ranked.rank()), ranked);
        }
        match pool(claims) {
            Some(pooled) => self.pools.insert(key.clone(), pooled),
            None => self.pools.remove(key),
        };
        match &claims[..] {
            [] => {
                self.targets.remove(key);

                // What was made for this target was held while it was claimed.
                revisions.hold_lifted = true;
                // Whoever was waiting for it now waits in vain.
                revisions.troubled.extend(self.tracker.readers_of_object(key).cloned());
            }
            claims => {
                let overruled = claims.iter().enumerate().filter(|(place, _)| is_overruled(claims, *place));
                revisions.troubled.extend(overruled.map(|(_, ranked)| ranked.claimant.clone()));
            }
        }
    }

    pub fn claims_on(&self, target: &Key) -> &[RankedClaim] {
        self.targets.get(target).map_or(&[], Vec::as_slice)
    }

    pub fn winner(&self, target: &Key) -> Option<&RankedClaim> {
        self.pools.get(target).or_else(|| self.claims_on(target).first())
    }

    pub fn downloads(&self) -> HashSet<&Download> {
        self.tracker.downloads()
    }

    /// The winning claim on every target, in key order.
    pub fn winners(&self) -> impl Iterator<Item = &RankedClaim> {
        self.targets.keys_in(None).filter_map(|key| self.winner(key))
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
    pub fn overruling(&self, claimant: &Claimant) -> Option<&RankedClaim> {
        self.subjects.get(claimant)?.targets.iter().find_map(|key| {
            let claims = self.claims_on(key);
            let place = claims.iter().position(|ranked| ranked.claimant == *claimant)?;
            if is_overruled(claims, place) { claims.first() } else { None }
        })
    }

    /// Why the subject claims what it does, or nothing.
    pub fn explain(&self, setup: &Setup, mirror: &Mirror, claimant: &Claimant) -> Verdict {
        match (run_planner(setup, mirror, claimant, &mut View::new(mirror)), self.overruling(claimant)) {
            (Some(plan), Some(RankedClaim { claimant: winner, claim, .. }))
                if !plan.verdict.reason.needs_attention() =>
            {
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
        assert_eq!(self.targets, other.targets);
        assert_eq!((&self.held_subjects, &self.held_targets), (&other.held_subjects, &other.held_targets));
    }
}

fn archives_among(reads: &[Read]) -> impl Iterator<Item = &Read> {
    reads.iter().filter(|read| matches!(read, Read::Archive(_)))
}

fn claimant_of(planner: &dyn Planner, subject: &Key) -> Claimant {
    Claimant { subject: subject.clone(), planner: planner.name().into() }
}

fn subjects_of<'a>(planner: &'a dyn Planner, mirror: &'a Mirror) -> impl Iterator<Item = Claimant> {
    mirror.objects(planner.subject()).map(move |subject| claimant_of(planner, &subject.key))
}

/// Only recorded claimants are confirmed before a write, so only they can add to a pool.
fn joins_pool(claims: &[RankedClaim], place: usize) -> bool {
    let pooled = claims[place].claim.policy.pooled;
    place < MAX_CLAIMANTS && pooled.is_some() && pooled == claims[0].claim.policy.pooled
}

fn is_overruled(claims: &[RankedClaim], place: usize) -> bool {
    claims[place].claim.body.hash != claims[0].claim.body.hash && !joins_pool(claims, place)
}

/// The winner's claim with the members of every claim that joins its pool. None if nothing is pooled.
fn pool(claims: &[RankedClaim]) -> Option<RankedClaim> {
    let [winner, _, ..] = claims else { return None };
    let field = winner.claim.policy.pooled?;
    let mut members = Vec::new();
    for (place, RankedClaim { claim, .. }) in claims.iter().enumerate() {
        if !joins_pool(claims, place) || claim.policy.deferred {
            continue;
        }
        for member in json::take_items(&mut claim.body.content(), field) {
            if !members.contains(&member) {
                members.push(member);
            }
        }
    }
    let policy = ClaimPolicy { deferred: members.is_empty(), ..winner.claim.policy };
    let mut content = winner.claim.body.content();
    content[field] = members.into();
    let claim = Claim { body: Body::new(&content), policy, ..winner.claim.clone() };
    Some(RankedClaim { claim, ..winner.clone() })
}

/// Runs the planner, and enforces what no planner may override.
fn run_planner(setup: &Setup, mirror: &Mirror, claimant: &Claimant, view: &mut View<'_>) -> Option<Plan> {
    let mut plan = setup.registry.planner_of(claimant)?.plan(mirror.get(&claimant.subject)?, view);
    let is_protected = |claim: &mut Claim| setup.settings.protected_namespaces.matches(claim.target.home());
    let refused = plan.claims.extract_if(.., is_protected).last();
    if let Some(claim) = refused
        && !plan.verdict.reason.needs_attention()
    {
        plan.verdict = Verdict::new(Reason::Protected, format!("protectedNamespaces rules out {}.", claim.target));
    }
    Some(plan)
}
