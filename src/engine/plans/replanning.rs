//! Plans again the subjects that a change bears on: at once as far as the step's slice goes, and the rest later.

use std::collections::{BTreeMap, BTreeSet};

use super::bookkeeping::has_unmet_condition;
use super::entities::Former;
use super::{Plans, Revisions, run_planner};
use crate::engine::Setup;
use crate::engine::setup::Reconfigured;
use crate::engine::step::Occasion;
use crate::mirror::{Diff, Mirror};
use crate::object::{Claimant, Key, Kind};
use crate::planners::Planner;
use crate::protocol::Reason;
use crate::schedule::{Extent, Lane, WORK_PER_ITEM, Work};
use crate::tracking::{Memo, Read, View};

/// A plan that has cost more than this keeps its verdict.
const MAX_WORK_TO_EXPLAIN: usize = 10_000;
/// Inserting a claim moves those that rank after it, this many for a unit of work.
const CLAIMS_MOVED_PER_UNIT: usize = 4;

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

impl Plans {
    /// Plans again exactly those subjects that the changes can bear on, or leaves them to `plan_next`.
    /// What a large change causes is not urgent, so that lowers the occasion's lane.
    pub fn update(
        &mut self,
        setup: &Setup,
        mirror: &Mirror,
        changed: Changed<'_>,
        occasion: &mut Occasion,
        work: &mut Work,
    ) -> Revisions {
        let mut revisions = Revisions { serial: self.unplanned.begin_change(changed), ..Revisions::default() };
        if changed.config.is_some() || !changed.kinds.is_empty() {
            self.memo = Memo::default();
        }
        self.memo.forget(changed.diffs);
        let stale = self.stale_after(setup, mirror, changed);
        let is_small = |extent: &&Extent| **extent == Extent::Small;
        if !stale.is_empty() && stale.values().filter(is_small).count() * 2 < stale.len() {
            occasion.lane = Lane::Backfill;
        }
        for (claimant, extent) in stale {
            let size = mirror.get(&claimant.subject).map_or(0, |subject| subject.size());
            if work.is_slice_used_up() || work.is_costly(size) || self.unplanned.must_wait(&claimant) {
                self.unplanned.add(&claimant, extent, occasion);
            } else {
                self.replan(setup, mirror, &claimant, &mut revisions, work);
            }
        }
        let marked = changed.diffs.iter().filter(|diff| diff.new.as_ref().is_some_and(|new| new.marks().is_some()));
        self.unplanned.note_losses(revisions.losses().chain(marked.map(|diff| &diff.key)));
        self.drop_memo_if_done();
        revisions
    }

    /// Plans one subject that an earlier step has left. Returns what that changed, and on whose account.
    pub fn plan_next(
        &mut self,
        setup: &Setup,
        mirror: &Mirror,
        extent: Extent,
        work: &mut Work,
    ) -> Option<(Revisions, Occasion)> {
        let next = self.unplanned.pop(extent)?;
        let mut revisions = Revisions { serial: next.serial, hold_lifted: next.ends_change, ..Revisions::default() };
        self.replan(setup, mirror, &next.claimant, &mut revisions, work);
        self.unplanned.note_losses(revisions.losses());
        self.drop_memo_if_done();
        Some((revisions, next.occasion))
    }

    fn drop_memo_if_done(&mut self) {
        if self.unplanned.is_empty() {
            self.memo = Memo::default();
        }
    }

    /// Plans every subject from nothing, for comparing with plans that were kept up to date.
    #[cfg(test)]
    pub fn from_scratch(setup: &Setup, mirror: &Mirror) -> Self {
        let mut plans = Self::default();
        for claimant in setup.registry.planners().flat_map(|planner| subjects_of(planner, mirror)) {
            plans.replan(setup, mirror, &claimant, &mut Revisions::default(), &mut Work::new(usize::MAX));
            plans.drop_memo_if_done();
        }
        plans
    }

    /// The subjects whose plans the changes can alter, each with the extent of the change that does.
    fn stale_after(&self, setup: &Setup, mirror: &Mirror, changed: Changed<'_>) -> BTreeMap<Claimant, Extent> {
        let mut readers = BTreeSet::new();
        for kind in changed.kinds {
            readers.extend(self.tracker.readers_of(kind).cloned());
        }
        if let Some(sha256) = changed.archive {
            readers.extend(self.tracker.readers_of_archive(sha256).cloned());
        }
        readers.extend(self.tracker.affected_by_any(changed.diffs).cloned());
        if let Some(Reconfigured { planners, moved, kinds, .. }) = changed.config {
            // A rule's error names a line. Only a verdict that is kept can go on naming the former one.
            for (claimant, verdict) in &self.kept_verdicts {
                if verdict.reason == Reason::RuleError && moved.contains(claimant.planner.as_str()) {
                    readers.insert(claimant.clone());
                }
            }
            let is_changed = |claimant: &&Claimant| planners.contains(claimant.planner.as_str());
            readers.extend(self.subjects.keys().filter(is_changed).cloned());
            for planner in setup.registry.planners().filter(|planner| planners.contains(planner.name())) {
                readers.extend(subjects_of(planner, mirror));
            }
            readers.extend(self.entities.holders().cloned());
            for kind in kinds {
                readers.extend(self.tracker.readers_of(kind).cloned());
            }
        }
        let extent = Extent::of(readers.len());
        let mut stale: BTreeMap<Claimant, Extent> = readers.into_iter().map(|reader| (reader, extent)).collect();
        // One object is a small change to its own plans, however many planners it has.
        let extent = Extent::of(changed.diffs.len());
        for diff in changed.diffs {
            let planners = setup.registry.planners_for(diff.key.kind()).filter(|planner| !ignores(*planner, diff));
            stale.extend(planners.map(|planner| (claimant_of(planner, &diff.key), extent)));
        }
        stale
    }

    fn replan(
        &mut self,
        setup: &Setup,
        mirror: &Mirror,
        claimant: &Claimant,
        revisions: &mut Revisions,
        work: &mut Work,
    ) {
        let subject = mirror.get(&claimant.subject);
        let mut view = View::with_memo(mirror, &mut self.memo);
        let mut plan = run_planner(setup, mirror, claimant, &mut view);
        match plan.as_mut().and_then(|plan| plan.staging.take()) {
            Some(staging) => self.stagings.insert(claimant.clone(), staging),
            None => self.stagings.remove(claimant),
        };
        let work_of_view = view.work();
        let has_used_memo = view.has_used_memo;
        let reads = view.into_reads();
        let claims = plan.iter().flat_map(|plan| plan.claims.iter().chain(&plan.entities));
        let planners_work = work_of_view + claims.clone().map(|claim| WORK_PER_ITEM + claim.body.size()).sum::<usize>();
        let rivals: usize = claims.map(|claim| self.claims_on(&claim.target).len()).sum();
        let all_work = WORK_PER_ITEM + planners_work + subject.map_or(0, |subject| subject.size());
        work.add(all_work + rivals / CLAIMS_MOVED_PER_UNIT);
        if work.is_costly(planners_work) {
            self.unplanned.note_costly(&claimant.planner);
        }
        match &plan {
            Some(plan) if has_used_memo || all_work > MAX_WORK_TO_EXPLAIN || has_unmet_condition(plan) => {
                self.kept_verdicts.insert(claimant.clone(), plan.verdict.clone())
            }
            _ => self.kept_verdicts.remove(claimant),
        };

        let former_reads = self.tracker.reads_of(claimant);
        revisions.wants_other_archives |= !archives_among(&reads).eq(archives_among(former_reads));
        self.tracker.set(claimant, reads);
        let created = subject.map_or(i64::MAX, |subject| subject.created);
        let entities = plan.as_mut().map(|plan| std::mem::take(&mut plan.entities)).unwrap_or_default();
        if !entities.is_empty() || self.entities.has(claimant) {
            let former = Former::after(plan.as_ref(), claimant, setup);
            revisions.troubled.extend(self.entities.store(claimant, created, entities, former));
        }
        if !plan.as_ref().is_some_and(|plan| self.is_unchanged(claimant, created, plan)) {
            self.store(claimant, created, plan, revisions);
        }
    }
}

impl Revisions {
    /// The targets that have lost a claim or a hold, and the subjects that have stopped holding.
    fn losses(&self) -> impl Iterator<Item = &Key> {
        let withdrawn = self.targets.iter().filter(|(_, withdrawn)| !withdrawn.is_empty());
        withdrawn.map(|(key, _)| key).chain(&self.unheld)
    }
}

/// The core reads the subject too: its age for the ranks, and its records of `once`.
fn ignores(planner: &dyn Planner, diff: &Diff) -> bool {
    let (Some(old), Some(new)) = (&diff.old, &diff.new) else { return false };
    old.created == new.created && planner.ignores_change(old, new) && !planner.has_once()
}

fn archives_among(reads: &[Read]) -> impl Iterator<Item = &Read> {
    reads.iter().filter(|read| matches!(read, Read::Archive(_)))
}

fn claimant_of(planner: &dyn Planner, subject: &Key) -> Claimant {
    Claimant { subject: subject.clone(), planner: planner.name().into() }
}

fn subjects_of<'a>(planner: &'a dyn Planner, mirror: &'a Mirror) -> impl Iterator<Item = Claimant> {
    planner
        .subjects()
        .iter()
        .flat_map(|kind| mirror.objects(kind))
        .map(move |subject| claimant_of(planner, &subject.key))
}
