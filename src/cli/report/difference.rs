//! The report on what two configs plan differently for one cluster. What is as it was is only counted, whether or not
//! anybody has written it.

use std::collections::BTreeSet;

use super::member::MAY_BE_CLAIMED;
use super::{Entry, PlanReport, Sort, describe, printable_lines, who, words_for};
use crate::cli::fleet_plan::Coverage;
use crate::cli::{diff, live};
use crate::engine::{Decision, World};
use crate::object::{Claimant, Key, Marks, name};
use crate::planners::Planner;
use crate::protocol::Reason;

#[derive(Clone, Copy)]
struct Sides<'a> {
    old: World<'a>,
    new: World<'a>,
    coverage: &'a Coverage,
}

impl PlanReport {
    pub fn of_difference(old: World<'_>, new: World<'_>, coverage: &Coverage, only: Option<&str>) -> Self {
        let sides = Sides { old, new, coverage };
        let is_shown = |key: &Key| only.is_none_or(|only| only == key.home());
        let mut report = Self::default();
        report.add_deletions(new, coverage);
        let subjects = old.plans.subjects().chain(new.plans.subjects()).map(|(claimant, _)| claimant);
        for claimant in subjects.filter(|claimant| is_shown(&claimant.subject)).collect::<BTreeSet<_>>() {
            report.add_changed_subject(sides, claimant);
        }
        let targets = old.plans.winners().chain(new.plans.winners()).map(|winner| &winner.claim.target);
        for key in targets.filter(|key| is_shown(key) && !key.is_bookkeeping()).collect::<BTreeSet<_>>() {
            report.add_changed_target(sides, key);
        }
        report
    }

    fn add_changed_subject(&mut self, Sides { old, new, .. }: Sides<'_>, claimant: &Claimant) {
        let home = claimant.subject.home();
        let who = who(claimant, home);
        let verdict_in = |world: World<'_>| world.plans.reason(claimant).map(|_| world.explain(claimant));
        let former = verdict_in(old).map(|verdict| verdict.reason);
        let verdict = verdict_in(new);
        let reason = verdict.as_ref().map(|verdict| verdict.reason);
        let current = verdict
            .filter(|verdict| verdict.reason != Reason::Selected)
            .map(|verdict| Entry::of_verdict(&who, &verdict, verdict.reason.needs_attention() && reason != former));
        for entry in current.into_iter().chain(end_of_problem(&who, former, reason)) {
            self.add(home, Entry { planner: claimant.planner.to_string(), namespace: home.to_owned(), ..entry });
        }
    }

    fn add_changed_target(&mut self, sides: Sides<'_>, key: &Key) {
        let Sides { old, new, coverage } = sides;
        let reason_in = |world: World<'_>| world.reason_for(key, live::decide(world, key));
        let (former, reason) = (reason_in(old), reason_in(new));
        // Without a claim, a target that is left alone is not a problem that the config makes.
        let former = former.filter(|_| old.winner(key).is_some());
        let mut entry = match (old.winner(key), new.winner(key)) {
            (Some(_), None) if new.own(key).is_none() => self.unwritten_release(sides, key),
            (Some(_), Some(_)) => Some(self.claimed_by_both(sides, key, former, reason)),
            _ => Some(self.relayed_target(new, key, coverage)),
        };
        let side = if new.winner(key).is_some() { new } else { old };
        let Some(claimant) = side.responsible(key) else { return };
        if let Some(entry) = entry.as_mut().filter(|entry| entry.sort == Sort::Release) {
            let verdict = new.explain(claimant);
            entry.cause = name::printable(&format!("{}. {}", verdict.reason, verdict.message));
        }
        for entry in entry.into_iter().chain(end_of_problem(&describe(key), former, reason)) {
            let namespace = live::namespace_of(side, key).to_owned();
            self.add(key.home(), Entry { is_target: true, planner: claimant.planner.to_string(), namespace, ..entry });
        }
    }

    /// `former` and `reason` say why each config leaves the target alone, if it does.
    fn claimed_by_both(
        &mut self,
        sides: Sides<'_>,
        key: &Key,
        former: Option<Reason>,
        reason: Option<Reason>,
    ) -> Entry {
        let Sides { old, new, coverage } = sides;
        match (reason, diff::between_claims(old, new, key)) {
            _ if reason != former => self.relayed_target(new, key, coverage),
            (Some(Reason::Held), _) => self.relayed_target(new, key, coverage),
            (None | Some(Reason::NotReady), Some(diff)) => {
                self.count("to change");
                let follows = new.winner(key).is_some_and(|winner| winner.claim.policy.mode.keeps_content());
                let doing = if follows { "update" } else { "update, though content that exists stays as it is" };
                let line = format!("~ {}: {doing}", describe(key));
                Entry { sort: Sort::Change, line, diff: printable_lines(&diff), ..Entry::default() }
            }
            _ => {
                self.count("as before");
                Entry { sort: reason.map_or(Sort::AsBefore, Sort::Left), ..Entry::default() }
            }
        }
    }

    /// For a target that only the previous config claims, and that the topic does not show as ours.
    /// None if that config would not have written it either.
    fn unwritten_release(&mut self, Sides { old, new, coverage }: Sides<'_>, key: &Key) -> Option<Entry> {
        let former = old.winner(key)?;
        let claimants = std::slice::from_ref(&former.claimant);
        if !matches!(live::decide(old, key), Decision::Do(_)) {
            return None;
        }
        let may_claim = |planner: &dyn Planner| {
            planner.subjects().iter().any(|kind| !new.mirror.is_listed(kind))
                && planner.uses().iter().any(|spec| spec.kind == *key.kind() && (spec.written || spec.patched))
        };
        if new.is_held_for(key, claimants)
            || new.setup.registry.planners().any(may_claim)
            || coverage.may_mislead(new, &former.claimant)
        {
            return Some(self.unknown_target(key, MAY_BE_CLAIMED));
        }
        let is_protected = new.setup.settings.protected_namespaces.matches(key.home());
        if is_protected || new.is_paused_for(key, claimants) {
            self.count("left alone");
            let reason = if is_protected { Reason::Protected } else { Reason::Paused };
            return Some(Entry { sort: Sort::Left(reason), ..Entry::default() });
        }
        let marks = Marks {
            instance: new.setup.settings.instance.as_str().into(),
            hash: former.claim.body.stored_hash().clone(),
            writes: 0,
            on_release: former.claim.policy.on_release,
            claimants: claimants.to_vec(),
        };
        let effect = new.release_effect(key, &marks);
        let (sort, total, doing) = words_for(Decision::Do(effect));
        self.count(total);
        Some(Entry { sort, line: format!("- {}: {doing}", describe(key)), ..Entry::default() })
    }
}

/// A plan that is held says nothing about whether a problem is over.
fn end_of_problem(who: &str, former: Option<Reason>, reason: Option<Reason>) -> Option<Entry> {
    let former = former.filter(|former| former.needs_attention())?;
    let is_over = reason != Some(former) && reason != Some(Reason::Held);
    is_over.then(|| Entry { sort: Sort::Ended, line: format!("{who}: {former} ends"), ..Entry::default() })
}
