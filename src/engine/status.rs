//! What readers may ask of the engine between steps.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use super::messages::Purpose;
use super::writer::Writer;
use super::{Ask, Backlog, Engine, Setup, World, reader};
use crate::catalog::{self, Catalog};
use crate::object::{Cause, Kind};
use crate::protocol::{BackfillProgress, Class, Download, Failure, Permission, Reason, Verdict};
use crate::schedule::Batch;
use crate::settings::Access;

impl Engine {
    pub fn world(&self) -> World<'_> {
        World { setup: &self.setup, mirror: &self.mirror, plans: &self.plans, readiness: &self.readiness }
    }

    pub fn setup(&self) -> &Arc<Setup> {
        &self.setup
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Whether the catalog is whole, so that what is not in it does not exist.
    pub fn is_catalog_complete(&self) -> bool {
        let config = &self.setup.settings.catalog;
        // Without cluster access, kinds that only their CRD reveals are not mirrored.
        let discovered = catalog::discovered(config, &self.mirror).into_iter().map(|(spec, _)| spec);
        let mut kinds = catalog::uses(config).into_iter().chain(discovered);
        !self.is_behind
            && !self.catalog_has_gaps
            && (self.rule_entities.were_complete || !config.enabled)
            && !self.awaits_backstage()
            && kinds.all(|spec| self.mirror.is_settled(&spec.kind))
    }

    pub fn awaits_backstage(&self) -> bool {
        let config = &self.setup.settings.catalog;
        config.enabled && config.backstage.url.is_some() && self.catalog.directory.is_none()
    }

    /// Whether what the mirror does not hold of the kind does not exist.
    pub fn knows_all_of(&self, kind: &Kind) -> bool {
        !self.is_behind && self.mirror.is_listed(kind)
    }

    pub fn is_complete(&self) -> bool {
        !self.is_behind && self.mirror.is_complete()
    }

    /// With cluster access, the first listing of every kind has ended, well or not.
    pub fn is_ready(&self) -> bool {
        !self.is_draining && (self.access == Access::None || self.reader.is_ready)
    }

    /// For a command, which retries nothing: no listing is still to end, and no question about the Rules is open.
    pub fn has_read_all(&self) -> bool {
        self.reader.all_ended() && !self.rule_source.awaits_answer()
    }

    /// Targets that wait for a write or a retry, and whatever has yet to be looked at to tell.
    pub fn backlog(&self) -> usize {
        self.writer().map_or(0, |writer| writer.backlog() + self.postponed_count())
    }

    pub fn backlog_parts(&self) -> Backlog {
        self.writer().map(|writer| writer.backlog_parts(self.world())).unwrap_or_default()
    }

    pub fn backfill(&self, now: Instant) -> Option<BackfillProgress> {
        self.writer()?.backfill(now)
    }

    /// How many writes a second are allowed now. None without a writer.
    pub fn write_rate_limit(&self, now: Instant) -> Option<f64> {
        Some(self.writer()?.write_rate_limit(self.world(), now))
    }

    /// The event that a request under way was made for.
    pub fn cause_of(&self, ask: &Ask) -> Option<&Cause> {
        match &ask.purpose {
            Purpose::Hint(key) => self.reader.cause_of(key),
            Purpose::Confirm(key, _) => self.writer()?.cause_of_get(key),
            Purpose::Write(key, _) => self.writer()?.cause_of(key),
            _ => None,
        }
    }

    pub fn has_writes_in_flight(&self) -> bool {
        self.writer().is_some_and(Writer::is_busy)
    }

    pub fn held_batches(&self) -> Vec<Batch> {
        self.writer().map(Writer::held_batches).unwrap_or_default()
    }

    /// Whether a failed listing is no cause for concern. Most clusters lack some CRD that the config
    /// could use, and a delegated kind is not meant to be listable.
    pub(super) fn is_normal(&self, kind: &Kind, failure: &Failure) -> bool {
        match failure.class {
            Class::KindMissing => true,
            Class::Forbidden(_) => self.setup.kinds.get(kind).is_some_and(|spec| spec.delegated),
            _ => false,
        }
    }

    pub(super) fn verdict_on(&self, kind: &Kind, failure: &Failure) -> Verdict {
        let is_leftover = self.setup.kinds.get(kind).is_none() && self.written.contains(kind);
        reader::verdict_on(kind, failure, is_leftover)
    }

    /// Why each kind whose latest listing failed is not listed, and whether that is normal.
    pub fn kind_verdicts(&self) -> Vec<(Kind, Verdict, bool)> {
        let failures = self.reader.failures();
        failures
            .map(|(kind, failure)| (kind.clone(), self.verdict_on(kind, failure), self.is_normal(kind, failure)))
            .collect()
    }

    pub fn missing_permissions(&self) -> BTreeSet<Permission> {
        let listing = self.reader.failures().filter_map(|(kind, failure)| match &failure.class {
            Class::Forbidden(permission) if !self.is_normal(kind, failure) => Some(permission),
            _ => None,
        });
        let of_rules = [self.rule_source.failure(), self.rule_statuses.failure()].into_iter().flatten();
        let of_rules = of_rules.filter_map(Failure::missing_permission);
        let writing = self.writer().into_iter().flat_map(Writer::missing_permissions);
        listing.chain(of_rules).chain(writing).cloned().collect()
    }

    /// The archives that plans have asked for and that have not been tried.
    pub fn untried_downloads(&self) -> Vec<Download> {
        let wanted = self.plans.downloads().into_iter();
        wanted.filter(|download| self.mirror.archives.get(download).is_none()).cloned().collect()
    }

    /// How many subjects and targets have each verdict, by planner.
    pub fn verdict_counts(&self) -> BTreeMap<(&str, Reason), usize> {
        let world = self.world();
        let subjects = self.plans.subjects().map(|(claimant, reason)| (claimant.planner.as_str(), reason));
        let targets = self.started_writer().into_iter().flat_map(|writer| {
            writer
                .reasons()
                .filter_map(move |(key, reason)| Some((writer.trusted_name(world.responsible(key)?), reason)))
        });
        // Without a writer, only the verdicts that need attention are kept.
        let problems = self.problems.open().filter(|problem| problem.target.is_some() && self.writer().is_none());
        let problems = problems.map(|problem| (problem.claimant.planner.as_str(), problem.verdict.reason));
        let findings = self.catalog.iter().filter_map(|(_, entity)| Some(("catalog", entity.finding.as_ref()?.reason)));
        let mut counts = BTreeMap::new();
        for planner_and_reason in subjects.chain(targets).chain(problems).chain(findings) {
            *counts.entry(planner_and_reason).or_default() += 1;
        }
        counts
    }
}

#[cfg(test)]
impl Engine {
    /// How many entries the engine holds in all, for finding what is never forgotten.
    pub fn footprint(&self) -> usize {
        let role = match &self.role {
            super::Role::Following => 0,
            super::Role::Announcing(announcer) => announcer.footprint(),
            super::Role::Writing(_, writer) => writer.footprint(),
        };
        let of_verdicts = self.problems.footprint() + self.readiness.footprint();
        self.mirror.footprint() + self.plans.footprint() + self.catalog.footprint() + of_verdicts + role
    }

    pub fn assert_phases_match_schedulers(&self) {
        if let Some(writer) = self.writer() {
            writer.assert_phases_match_schedulers();
        }
    }
}
