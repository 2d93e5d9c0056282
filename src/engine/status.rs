//! What readers may ask of the engine between steps.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use super::writer::Writer;
use super::{Ask, Backlog, Engine, Role, Setup, World, reader};
use crate::catalog::{self, Catalog};
use crate::engine::step::Purpose;
use crate::object::{Cause, Kind};
use crate::protocol::{Class, Download, Failure, Permission, Reason, State, Verdict};
use crate::schedule::Batch;
use crate::settings::Access;

impl Engine {
    pub fn world(&self) -> World<'_> {
        World { setup: &self.setup, mirror: &self.mirror, plans: &self.plans }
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
        !self.behind && !self.awaits_backstage() && kinds.all(|spec| self.mirror.is_settled(&spec.kind))
    }

    pub fn awaits_backstage(&self) -> bool {
        let config = &self.setup.settings.catalog;
        config.enabled && config.backstage.url.is_some() && self.catalog.directory.is_none()
    }

    /// Whether what the mirror does not hold of the kind does not exist.
    pub fn knows_all_of(&self, kind: &Kind) -> bool {
        !self.behind && self.mirror.is_listed(kind)
    }

    pub fn is_complete(&self) -> bool {
        !self.behind && self.mirror.is_complete()
    }

    /// With cluster access, the first listing of every kind has ended, well or not.
    pub fn is_ready(&self) -> bool {
        !self.draining && (self.access == Access::None || self.reader.is_ready)
    }

    pub(super) fn writer(&self) -> Option<&Writer> {
        if let Role::Writing(writer) = &self.role { Some(writer) } else { None }
    }

    pub fn is_leading(&self) -> bool {
        !matches!(self.role, Role::Following)
    }

    /// Leading, started, and not out of touch with whatever elected it.
    pub fn is_writer(&self, now: Instant) -> bool {
        self.writer().map_or(self.is_leading(), |writer| writer.may_write(now))
    }

    pub(super) fn is_announcing(&self) -> bool {
        matches!(self.role, Role::Announcing(_)) || self.writer().is_some_and(Writer::has_started)
    }

    /// Targets that wait for a write or a retry.
    pub fn backlog(&self) -> usize {
        self.writer().map_or(0, Writer::backlog)
    }

    pub fn backlog_parts(&self) -> Backlog {
        self.writer().map(Writer::backlog_parts).unwrap_or_default()
    }

    /// The event that a request under way was made for.
    pub fn cause_of(&self, ask: &Ask) -> Option<&Cause> {
        match &ask.purpose {
            Purpose::Hint(key) => self.reader.cause_of(key),
            Purpose::Confirm(key, _) => self.writer()?.cause_of_confirming(key),
            Purpose::Write(key, _) => self.writer()?.cause_of(key),
            _ => None,
        }
    }

    pub fn has_writes_in_flight(&self) -> bool {
        self.writer().is_some_and(Writer::is_busy)
    }

    /// What to leave for the next writer, once every result has been delivered.
    pub fn handover(&self, now: Instant) -> Option<State> {
        self.writer()
            .filter(|writer| writer.may_write(now))
            .map(|writer| writer.handover(self.catalog_owed.clone().unwrap_or_else(|| self.catalog.digest())))
    }

    pub fn held_batches(&self) -> Vec<Batch> {
        self.writer().map(Writer::batches).unwrap_or_default()
    }

    /// Most clusters lack some CRD that the config could use, and a delegated kind is not meant to be listable.
    pub(super) fn is_normal(&self, kind: &Kind, failure: &Failure) -> bool {
        match failure.class {
            Class::KindMissing => true,
            Class::Forbidden(_) => self.setup.kinds.get(kind).is_some_and(|spec| spec.delegated),
            _ => false,
        }
    }

    pub(super) fn verdict_on(&self, kind: &Kind, failure: &Failure) -> Verdict {
        reader::verdict_on(kind, failure, self.setup.kinds.get(kind).is_none() && self.written.contains(kind))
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
        listing.chain(self.writer().into_iter().flat_map(Writer::missing_permissions)).cloned().collect()
    }

    /// The archives that plans have asked for and that have not been tried.
    pub fn untried_downloads(&self) -> Vec<Download> {
        self.plans
            .downloads()
            .into_iter()
            .filter(|download| self.mirror.archives.get(download).is_none())
            .cloned()
            .collect()
    }

    /// How many subjects and targets have each verdict, by planner.
    pub fn verdict_counts(&self) -> BTreeMap<(&str, Reason), usize> {
        let world = self.world();
        let subjects = self.plans.subjects().map(|(claimant, reason)| (claimant.planner.as_str(), reason));
        let targets = self.writer().into_iter().flat_map(Writer::standings);
        let targets = targets.filter_map(|(key, reason)| Some((world.responsible(key)?.planner.as_str(), reason)));
        let findings = self.catalog.iter().filter_map(|(_, entity)| Some(("catalog", entity.finding.as_ref()?.reason)));
        let mut counts = BTreeMap::new();
        subjects.chain(targets).chain(findings).for_each(|pair| *counts.entry(pair).or_default() += 1);
        counts
    }
}
