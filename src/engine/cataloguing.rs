//! Keeps the catalog's entities up to date, a slice at a time, and announces them.

use std::collections::BTreeSet;

use super::step::Occasion;
use super::{Engine, Step};
use crate::mirror::Diff;
use crate::object::{Key, Kind};
use crate::protocol::{Announcement, ResultType};
use crate::schedule::{Extent, Place, WORK_PER_ITEM};

/// An object whose entity has yet to be brought up to date.
pub struct Undescribed {
    occasion: Occasion,
    /// The entity is announced even if it has not changed.
    is_owed: bool,
}

impl Engine {
    pub(super) fn update_catalog(&mut self, diffs: &[Diff], shifted_kinds: &BTreeSet<Kind>, step: &mut Step) {
        let stale = if std::mem::take(&mut self.catalog_is_stale) {
            self.catalog.rebuild(self.setup.for_catalog(), &self.mirror)
        } else {
            self.catalog.update(diffs, shifted_kinds)
        };
        self.describe_or_postpone(stale, false, step);
    }

    pub(super) fn describe_or_postpone(&mut self, sources: BTreeSet<Key>, is_owed: bool, step: &mut Step) {
        let extent = Extent::of(sources.len());
        step.work.begin_slice();
        for source in sources {
            if step.work.is_slice_used_up() || self.undescribed.contains(&source) {
                let place = Place { extent, source: "catalog", namespace: source.home() };
                let new = || Undescribed { occasion: step.occasion.clone(), is_owed };
                self.undescribed.add(&source, place, new).is_owed |= is_owed;
            } else {
                self.describe(&source, is_owed, step);
            }
        }
        self.catalog_has_gaps &= !self.undescribed.is_empty();
        step.work.begin_slice();
    }

    pub(super) fn describe_slice(&mut self, extent: Extent, step: &mut Step) {
        step.work.begin_slice();
        while !step.work.is_slice_used_up()
            && let Some((source, Undescribed { occasion, is_owed })) = self.undescribed.pop(extent)
        {
            step.occasion = occasion;
            self.describe(&source, is_owed, step);
        }
        self.catalog_has_gaps &= !self.undescribed.is_empty();
    }

    pub(super) fn describe(&mut self, source: &Key, is_owed: bool, step: &mut Step) {
        let described = self.catalog.describe(self.setup.for_catalog(), &self.mirror, source);
        step.work.add(WORK_PER_ITEM + described.work);
        let is_announcing = self.is_announcing();
        let announce = |ty, entity| Announcement::of_entity(ty, source, entity, &step.occasion.cause);
        let removal = described.removed.as_ref().map(|entity| announce(ResultType::Removed, entity));
        let updated = if described.is_changed || is_owed { self.catalog.entity(source) } else { None };
        if is_announcing {
            step.out.results.extend(removal);
            // While the whole catalog is owed, only what it will not show has to be said.
            if self.catalog_owed.is_none() {
                step.out.results.extend(updated.map(|entity| announce(ResultType::Updated, entity)));
            }
        } else if let Some(standby) = &mut self.standby {
            standby.remember(
                removal.into_iter().chain(updated.map(|entity| announce(ResultType::Updated, entity))),
                step.now,
            );
        }
    }

    pub(super) fn announce_catalog_if_owed(&mut self, step: &mut Step) {
        // Without Backstage's answer, every entity would be announced as having lost its consumers.
        if !self.is_announcing() || self.awaits_backstage() || self.catalog_has_gaps {
            return;
        }
        if self.catalog_owed.is_some() && self.awaits_plans_with_entities() {
            return;
        }
        let Some(announced) = self.catalog_owed.take() else { return };
        if announced != self.catalog.digest() {
            // An entity may have gone since the handover, and only a marker can tell of that.
            if !self.is_announcing_everything() {
                self.begin_full_announcement(step);
                self.catalog_owed = None;
            }
            let sources = self.catalog.iter().map(|(source, _)| source.clone()).collect();
            self.describe_or_postpone(sources, true, step);
        }
    }

    /// The digest of the catalog as it has been announced. It is empty if that is not known.
    pub(super) fn announced_catalog(&self) -> String {
        match &self.catalog_owed {
            Some(announced_by_last_leader) => announced_by_last_leader.clone(),
            None if self.undescribed.is_empty() => self.catalog.digest(),
            None => String::new(),
        }
    }
}
