//! Verdicts that need attention, as results: each is raised when it begins or changes, and cleared when it ends.
//!
//! Whoever may have changed such a verdict names a `Concern`. A check then compares what is so with what has been said.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use super::announcement::Problem;
use super::leadership::Role;
use super::plans::Revisions;
use super::writer::fingerprint;
use super::{Engine, Step};
use crate::mirror::Diff;
use crate::object::{Cause, Claimant, Key, Kind, Scope};
use crate::protocol::{Reason, ResultType, Verdict};
use crate::schedule::{Extent, Place, Timers, WORK_PER_ITEM, Worklist, backoff};
use crate::settings::Access;

/// A change that rests on events alone is said after this many GETs even if it is still unconfirmed.
const MAX_CONFIRMATIONS: u32 = 5;
/// How long after a change of claims the verdicts are looked at that depend on other subjects' claims.
const SWEEP_DELAY: Duration = Duration::from_secs(1);
/// No target is looked for while this many GETs wait, so that those for events are not crowded out.
const MAX_WAITING_HINTS: usize = 200;

/// What can have a verdict.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Concern {
    Subject(Claimant),
    Target(Key),
    Kind(Kind),
}

/// A check that has yet to be made.
#[derive(Default)]
struct Check {
    cause: Cause,
    /// How often it has had to wait.
    waits: u32,
    confirmations: u32,
}

#[derive(Default)]
pub struct Problems {
    /// What has been raised and not cleared.
    open: BTreeMap<Concern, Problem>,
    /// Those of them that a full announcement has yet to repeat.
    owed: HashSet<Concern>,
    /// The fingerprints of what the last writer left open, and this one has not found yet.
    pub inherited: BTreeSet<u64>,
    /// While there are such: what this writer has raised, which has taken the place of anything inherited about it.
    raised_anew: HashSet<Concern>,
    postponed: Worklist<Concern, Check>,
    /// The checks that wait for plans or for a GET, and when each is made again.
    waiting: HashMap<Concern, Check>,
    retries: Timers<Concern>,
    sweep_at: Option<Instant>,
    /// With read access: the claimed targets that have been asked for since the mirror last held them.
    looked_for: HashSet<Key>,
}

impl Problem {
    fn fingerprint(&self) -> u64 {
        fingerprint(&format!("{} {} {}", self.path(), self.verdict.reason, self.verdict.message))
    }
}

impl Problems {
    pub fn open(&self) -> impl ExactSizeIterator<Item = &Problem> {
        self.open.values()
    }

    /// Of all that a subscriber takes to be open.
    pub fn fingerprints(&self) -> BTreeSet<u64> {
        self.open().map(Problem::fingerprint).chain(self.inherited.iter().copied()).collect()
    }

    /// Has every open problem raised again.
    pub fn owe_everything(&mut self, step: &mut Step) {
        self.inherited.clear();
        self.raised_anew.clear();
        self.owed = self.open.keys().cloned().collect();
        step.out.concerns.extend(self.open.keys().map(|concern| (concern.clone(), Cause::default())));
    }

    pub fn postponed_count(&self) -> usize {
        self.postponed.len()
    }

    /// Whether what has been said is up to date.
    pub fn are_all_checked(&self) -> bool {
        self.postponed.is_empty() && self.waiting.is_empty()
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.retries.next().into_iter().chain(self.sweep_at).min()
    }

    fn wait(&mut self, concern: Concern, check: Check, now: Instant) {
        let waits = check.waits + 1;
        self.retries.set(&concern, now + backoff(waits, Duration::from_secs(5)) / 5);
        self.waiting.insert(concern, Check { waits, ..check });
    }

    /// Notes what is so now, and announces how that differs from what has been said.
    fn set(&mut self, concern: Concern, problem: Option<Problem>, cause: &Cause, step: &mut Step) {
        self.owed.remove(&concern);
        let is_repeat = self.open.get(&concern) == problem.as_ref();
        // Another claimant's problem with the same target is another problem.
        if let Some(former) = self.open.remove(&concern)
            && problem.as_ref().is_none_or(|problem| problem.claimant != former.claimant)
        {
            step.out.results.push(former.announce(ResultType::Cleared, cause));
        }
        let Some(problem) = problem else { return };
        if !self.take_inherited(&concern, &problem) {
            let mut raised = problem.announce(ResultType::Raised, cause);
            if is_repeat {
                raised.news = None;
            }
            step.out.results.push(raised);
        }
        self.open.insert(concern, problem);
    }

    /// Whether subscribers still have this problem from the last writer. If not, the caller has to raise it.
    fn take_inherited(&mut self, concern: &Concern, problem: &Problem) -> bool {
        if self.inherited.is_empty() {
            return false;
        }
        let is_known = self.inherited.remove(&problem.fingerprint()) && !self.raised_anew.contains(concern);
        if self.inherited.is_empty() {
            self.raised_anew.clear();
        } else if !is_known {
            self.raised_anew.insert(concern.clone());
        }
        is_known
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.open.len()
            + self.owed.len()
            + self.postponed.len()
            + self.waiting.len()
            + self.looked_for.len()
            + self.raised_anew.len()
    }
}

impl Engine {
    /// Names what a change of plans or of the mirror bears on. Targets are also named when they are reviewed.
    pub(super) fn note_concerns(&mut self, revisions: &Revisions, diffs: &[Diff], step: &mut Step) {
        let problems = &mut self.problems;
        for diff in diffs {
            problems.looked_for.remove(&diff.key);
        }
        let subjects = revisions.troubled.iter().cloned().map(Concern::Subject);
        let mut concerns: Vec<Concern> = subjects.collect();
        if !problems.open.is_empty() && !revisions.targets.is_empty() {
            let targets = revisions.targets.keys().cloned().map(Concern::Target);
            concerns.extend(targets.filter(|concern| problems.open.contains_key(concern)));
            problems.sweep_at.get_or_insert(step.now + SWEEP_DELAY);
        }
        step.out.concerns.extend(concerns.into_iter().map(|concern| (concern, step.occasion.cause.clone())));
    }

    /// Names all that has a problem, or had one.
    pub(super) fn note_every_concern(&self, step: &mut Step) {
        let troubled = self.plans.subjects().filter(|(_, reason)| reason.needs_attention());
        let troubled: BTreeSet<&Claimant> = troubled.map(|(claimant, _)| claimant).collect();
        step.out.concerns.extend(troubled.into_iter().map(|one| (Concern::Subject(one.clone()), Cause::default())));
        self.note_known_concerns(step);
        if matches!(self.role, Role::Announcing(_)) {
            // Without cluster access, a kind that is only written is not mirrored, so its targets have no problems.
            let targets = self.plans.all_targets();
            let targets = targets.filter(|key| self.access != Access::None || self.mirror.spec(key.kind()).is_some());
            step.out.concerns.extend(targets.map(|key| (Concern::Target(key.clone()), Cause::default())));
        }
    }

    /// Names the problems that are open, and the kinds that could not be listed.
    pub(super) fn note_known_concerns(&self, step: &mut Step) {
        let kinds = self.reader.failures().map(|(kind, _)| Concern::Kind(kind.clone()));
        let concerns = self.problems.open.keys().cloned().chain(kinds);
        step.out.concerns.extend(concerns.map(|concern| (concern, Cause::default())));
    }

    /// Makes the checks that the step has called for or that are due, as far as a slice goes.
    pub(super) fn announce_problems(&mut self, is_tick: bool, step: &mut Step) {
        let mut concerns = std::mem::take(&mut step.out.concerns);
        if !self.is_announcing() {
            return;
        }
        for (problem, cause) in std::mem::take(&mut step.out.passing_problems) {
            let Some(concern) = problem.target.clone().map(Concern::Target) else { continue };
            self.problems.set(concern.clone(), Some(problem), &cause, step);
            concerns.push((concern, cause));
        }
        if self.problems.sweep_at.take_if(|at| *at <= step.now).is_some() {
            concerns.extend(self.subjects_with_other_reason().map(|concern| (concern, Cause::default())));
        }
        concerns.extend(std::iter::from_fn(|| Some((self.problems.retries.pop_due(step.now)?, Cause::default()))));

        let mut named = HashSet::new();
        concerns.retain(|(concern, _)| named.insert(concern.clone()));
        let extent = Extent::of(concerns.len());
        step.work.begin_slice();
        for (concern, cause) in concerns {
            if step.work.is_slice_used_up() {
                let place = Place { extent, source: "problems", namespace: concern.namespace() };
                self.problems.postponed.add(&concern, place, || Check { cause, ..Check::default() });
            } else {
                self.check(concern, Check { cause, ..Check::default() }, step);
            }
        }
        for extent in Extent::ALL.into_iter().filter(|_| is_tick) {
            step.work.begin_slice();
            while !step.work.is_slice_used_up()
                && let Some((concern, check)) = self.problems.postponed.pop(extent)
            {
                self.check(concern, check, step);
            }
        }
    }

    /// `Overruled` and `BrokerMissing` can end by another subject's plan, with no new plan for their own.
    fn subjects_with_other_reason(&self) -> impl Iterator<Item = Concern> {
        let has_other_reason = |(concern, problem): &(&Concern, &Problem)| match concern {
            Concern::Subject(claimant) => self.plans.reason(claimant) != Some(problem.verdict.reason),
            Concern::Target(_) | Concern::Kind(_) => false,
        };
        self.problems.open.iter().filter(has_other_reason).map(|(concern, _)| concern.clone())
    }

    fn check(&mut self, concern: Concern, new: Check, step: &mut Step) {
        // A check that waits is made by its timer, or each of many events would use up one of its confirmations.
        if self.problems.retries.get(&concern).is_some() {
            return;
        }
        let mut check = self.problems.waiting.remove(&concern).unwrap_or(new);
        step.work.add(WORK_PER_ITEM);
        if self.awaits_plans_for(&concern) || self.look_for_target(&concern, step) {
            self.problems.wait(concern, check, step.now);
            return;
        }
        let problem = self.problem_of(&concern, step);
        let said = self.problems.open.get(&concern);
        if problem.as_ref() == said && !self.problems.owed.contains(&concern) {
            return;
        }
        // A forged event should neither open a ticket nor close one.
        if problem.as_ref() != said
            && check.confirmations < MAX_CONFIRMATIONS
            && let Some(Problem { claimant, target, .. }) = problem.as_ref().or(said)
        {
            let doubted = self.world().doubts_behind(Some(claimant), target.as_ref());
            if !doubted.is_empty() {
                step.out.hints.extend(doubted);
                check.confirmations += 1;
                self.problems.wait(concern, check, step.now);
                return;
            }
        }
        self.problems.set(concern, problem, &check.cause, step);
    }

    fn awaits_plans_for(&self, concern: &Concern) -> bool {
        let world = self.world();
        match concern {
            Concern::Subject(claimant) => self.plans.unplanned.contains(claimant),
            Concern::Target(key) => world.awaited_plans(key, world.recorded(key).iter()).is_some(),
            Concern::Kind(_) => false,
        }
    }

    /// Only our own objects are listed of most kinds, and without writes nothing else would show that somebody else's
    /// is in the way. Has the target fetched, and returns whether that is still to be waited for.
    fn look_for_target(&mut self, concern: &Concern, step: &mut Step) -> bool {
        let (Concern::Target(key), Access::Read) = (concern, self.access) else { return false };
        let is_unknown = self.plans.winner(key).is_some()
            && self.mirror.get(key).is_none()
            && self.mirror.is_sound(key.kind())
            && self.mirror.spec(key.kind()).is_some_and(|spec| spec.scope == Scope::Marked);
        if !is_unknown {
            self.problems.looked_for.remove(key);
            return false;
        }
        if self.problems.looked_for.contains(key) {
            return self.reader.is_fetching(key);
        }
        if self.reader.waiting_hints() < MAX_WAITING_HINTS {
            self.problems.looked_for.insert(key.clone());
            self.reader.hint(key.clone(), &Cause::default(), step.now);
        }
        true
    }

    fn problem_of(&self, concern: &Concern, step: &mut Step) -> Option<Problem> {
        let world = self.world();
        let problem = match concern {
            Concern::Subject(claimant) => {
                self.plans.reason(claimant).filter(|reason| reason.needs_attention())?;
                step.work.add(self.mirror.get(&claimant.subject).map_or(0, |subject| subject.size()));
                Problem { claimant: claimant.clone(), target: None, verdict: world.explain(claimant) }
            }
            Concern::Target(key) => Problem {
                verdict: self.verdict_on_target(key, step)?,
                claimant: world.responsible(key)?.clone(),
                target: Some(key.clone()),
            },
            Concern::Kind(kind) => {
                // A kind that is only written need not be listable, and its targets have their own verdicts.
                self.mirror
                    .spec(kind)
                    .filter(|spec| spec.scope == Scope::Everything && !spec.optional && !spec.delegated)?;
                let (_, failure) = self.reader.failures().find(|(failed, _)| *failed == kind)?;
                let verdict =
                    Some(self.verdict_on(kind, failure)).filter(|verdict| verdict.reason == Reason::Forbidden)?;
                let claimant = Claimant { subject: Key::new(kind, "", ""), planner: "".into() };
                Problem { claimant, target: None, verdict }
            }
        };
        problem.verdict.reason.needs_attention().then_some(problem)
    }

    fn verdict_on_target(&self, key: &Key, step: &mut Step) -> Option<Verdict> {
        if let Some(writer) = self.writer() {
            return writer.verdict(key).cloned();
        }
        let world = self.world();
        step.work.add(world.size_of(key));
        let reason = world.reason_for(key, world.decide(key)).filter(|reason| reason.needs_attention())?;
        Some(world.explain_leaving(key, reason))
    }
}

impl Concern {
    fn namespace(&self) -> &str {
        match self {
            Self::Subject(claimant) => claimant.subject.home(),
            Self::Target(key) => key.home(),
            Self::Kind(_) => "",
        }
    }
}
