//! The report on one cluster of a fleet. It is that of `--live`, as far as a topic can stand in for an API server.

use std::collections::BTreeSet;

use super::{Entry, PlanReport, Sort, describe, shown_targets};
use crate::cli::fleet_plan::Coverage;
use crate::cli::live::{self, LiveFindings};
use crate::engine::{Decision, Effect, Engine, World};
use crate::object::Key;
use crate::object::name::counted;
use crate::protocol::{Reason, Verdict};

pub(super) const MAY_BE_CLAIMED: &str = "it may still be claimed, on account of something that the topic lacks";

impl PlanReport {
    pub fn of_member(engine: &Engine, coverage: &Coverage, only: Option<&str>) -> Self {
        let world = engine.world();
        let mut report = Self::default();
        report.add_deletions(world, coverage);
        report.add_subjects(world, shown_targets(world), only, |report, key| {
            vec![report.relayed_target(world, key, coverage)]
        });
        report.add_catalog_findings(engine, only);
        report
    }

    pub(super) fn relayed_target(&mut self, world: World<'_>, key: &Key, coverage: &Coverage) -> Entry {
        let decision = live::decide(world, key);
        match decision {
            _ if coverage.is_too_large(key) => self.unknown_target(key, "it is too large to be relayed"),
            Decision::Do(_) if is_doubtful_release(world, key, coverage) => self.unknown_target(key, MAY_BE_CLAIMED),
            Decision::Do(Effect::Update) if world.needs_comparison(key) => {
                self.unknown_target(key, "no topic has a Secret's values, so they are not compared")
            }
            Decision::Do(Effect::Create) if coverage.is_unserved(key.kind()) => {
                self.count("left alone");
                let verdict = world.explain_leaving(key, Reason::KindMissing);
                Entry::of_verdict(&format!("! {}", describe(key)), &verdict, true)
            }
            _ => {
                let mut entry = self.live_target(world, key, &LiveFindings::default());
                if decision == Decision::Do(Effect::Create) && !world.mirror.is_listed(key.kind()) {
                    entry.line += ", unless it exists";
                }
                entry
            }
        }
    }

    pub(super) fn unknown_target(&mut self, key: &Key, why: &str) -> Entry {
        self.count("not known");
        Entry { sort: Sort::Unknown, line: format!("? {}: {why}", describe(key)), ..Entry::default() }
    }

    /// Notes who would delete, and adds what the cluster's own brake would hold.
    /// An approval is for one cluster, so it is left out, and the verdicts of many clusters are equal.
    pub(super) fn add_deletions(&mut self, world: World<'_>, coverage: &Coverage) {
        let is_deleted = |key: &&Key| {
            matches!(world.decide(key), Decision::Do(effect) if world.is_destructive(key, effect))
                && !is_doubtful_release(world, key, coverage)
        };
        let to_delete: BTreeSet<&Key> = world.mirror.own_keys(None).filter(is_deleted).collect();
        let claimants = to_delete.iter().filter_map(|key| world.responsible(key));
        self.deleting_planners = claimants.map(|claimant| claimant.planner.to_string()).collect();
        let mut findings = LiveFindings::default();
        findings.state.planners.clone_from(&self.deleting_planners);
        let max = counted(world.setup.settings.cluster.max_deletes, "namespace");
        for batch in self.hold_deletions(world, &to_delete, &findings) {
            let message = format!(
                "It would delete in more than {max}, which the brake of the cluster's writer holds. \
                 `chandler plan --live` in that cluster gives the approval."
            );
            self.add("", Entry::of_verdict(&batch.planner, &Verdict::new(Reason::DeletionHeld, message), true));
        }
    }
}

fn is_doubtful_release(world: World<'_>, key: &Key, coverage: &Coverage) -> bool {
    world.winner(key).is_none() && world.recorded(key).iter().any(|claimant| coverage.may_mislead(world, claimant))
}
