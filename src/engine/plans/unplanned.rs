//! The subjects that wait to be planned, and what may not be concluded until they are.
//!
//! A missing claim means a release. One change can move a claim from one subject to another, so a claim that is lost
//! counts as lost only once every subject that was waiting at that moment has been planned. Subjects that begin to
//! wait later hold nothing up, or a steady stream of events could put off a release for ever.

use std::collections::{BTreeMap, HashSet};

use compact_str::CompactString;
use foldhash::HashMap;

use super::Changed;
use crate::engine::step::Occasion;
use crate::object::{Claimant, Key};
use crate::schedule::{Extent, Place, Worklist};

/// Numbers the changes that the plans are told of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Serial(u64);

/// After this many changes, the losses that nothing waits for any more are forgotten.
const SWEEP_INTERVAL: u64 = 1024;

struct Waiting {
    /// The change that first made the plan stale.
    serial: Serial,
    occasion: Occasion,
}

pub struct NextSubject {
    pub claimant: Claimant,
    pub serial: Serial,
    pub occasion: Occasion,
    /// It is the last of its planner's subjects that waited since that change.
    pub ends_change: bool,
}

#[derive(Default)]
pub struct Unplanned {
    worklist: Worklist<Claimant, Waiting>,
    serial: Serial,
    /// How many subjects of each planner have waited since each change. No count is zero, and no map is empty.
    by_planner: BTreeMap<CompactString, BTreeMap<Serial, usize>>,
    /// When each target last lost a claim or a hold, or had its marks changed, and when each subject stopped holding.
    lost_at: HashMap<Key, Serial>,
    /// When any target may last have lost a claim unseen: under another config, or before a listing or an election.
    all_lost_at: Serial,
    /// The planners that have had a costly plan under this config. They are left to steps of their own.
    costly_planners: HashSet<CompactString>,
}

impl Unplanned {
    pub(super) fn begin_change(&mut self, changed: Changed<'_>) -> Serial {
        self.serial.0 += 1;
        if changed.config.is_some() {
            self.costly_planners.clear();
        }
        if changed.config.is_some() || !changed.kinds.is_empty() {
            self.note_loss_of_any_claim();
        }
        if self.serial.0.is_multiple_of(SWEEP_INTERVAL) {
            let oldest = self.by_planner.values().filter_map(|counts| counts.keys().next()).min();
            self.lost_at.retain(|_, lost_at| Some(&*lost_at) >= oldest);
        }
        self.serial
    }

    /// Returns the latest change.
    pub fn note_loss_of_any_claim(&mut self) -> Serial {
        self.all_lost_at = self.serial;
        self.serial
    }

    pub(super) fn note_losses<'a>(&mut self, keys: impl Iterator<Item = &'a Key>) {
        if !self.is_empty() {
            self.lost_at.extend(keys.map(|key| (key.clone(), self.serial)));
        }
    }

    pub(super) fn note_costly(&mut self, planner: &str) {
        self.costly_planners.insert(planner.into());
    }

    /// Whether the subject has to wait for its turn, even if the step has room.
    pub(super) fn must_wait(&self, claimant: &Claimant) -> bool {
        self.contains(claimant) || self.costly_planners.contains(&claimant.planner)
    }

    pub(super) fn add(&mut self, claimant: &Claimant, extent: Extent, occasion: &Occasion) {
        let place = Place { extent, source: &claimant.planner, namespace: claimant.subject.home() };
        let waiting = self.worklist.add(claimant, place, || {
            *self.by_planner.entry(claimant.planner.clone()).or_default().entry(self.serial).or_default() += 1;
            Waiting { serial: self.serial, occasion: occasion.clone() }
        });
        waiting.occasion.merge(occasion);
    }

    pub(super) fn pop(&mut self, extent: Extent) -> Option<NextSubject> {
        let (claimant, Waiting { serial, occasion }) = self.worklist.pop(extent)?;
        let counts = self.by_planner.entry(claimant.planner.clone()).or_default();
        let count = counts.entry(serial).or_insert(1);
        *count -= 1;
        let ends_change = *count == 0;
        if ends_change {
            counts.remove(&serial);
        }
        if counts.is_empty() {
            self.by_planner.remove(&claimant.planner);
        }
        if self.is_empty() {
            self.lost_at = HashMap::default();
        }
        Some(NextSubject { claimant, serial, occasion, ends_change })
    }

    pub fn end_turn(&mut self, extent: Extent) {
        self.worklist.end_turn(extent);
    }

    pub fn contains(&self, claimant: &Claimant) -> bool {
        self.worklist.contains(claimant)
    }

    pub fn len(&self) -> usize {
        self.worklist.len()
    }

    pub fn is_empty(&self) -> bool {
        self.worklist.is_empty()
    }

    /// The planners with a subject that waits.
    pub fn planners(&self) -> impl Iterator<Item = &str> {
        self.by_planner.keys().map(CompactString::as_str)
    }

    /// The planners with a subject that was already waiting when any of these keys last lost something.
    pub fn planners_behind_loss<'a>(&self, keys: impl Iterator<Item = &'a Key>) -> impl Iterator<Item = &str> {
        let lost_at = keys.filter_map(|key| self.lost_at.get(key).copied()).fold(self.all_lost_at, Serial::max);
        let behind = self.by_planner.iter().filter(move |(_, counts)| counts.range(..=lost_at).next().is_some());
        behind.map(|(planner, _)| planner.as_str())
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.len() + self.by_planner.len() + self.lost_at.len()
    }
}
