//! What passes between the engine of one cluster and its fleet, besides events and results.

use std::collections::BTreeMap;

use super::Engine;
use super::leadership::Role;
use crate::schedule::{DeletionOrder, Waiting};

/// What the fleet has decided from the reports of all its clusters.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Orders {
    /// By planner. A deletion without an order goes on waiting.
    pub deletions: BTreeMap<String, DeletionOrder>,
    /// By revision: how many of its rollout's waves may have begun. The first always may.
    pub open_waves: BTreeMap<String, usize>,
}

impl Engine {
    pub(super) fn follow_orders(&mut self, orders: Orders) {
        self.open_waves = orders.open_waves;
        if let Role::Writing(_, writer) = &mut self.role {
            writer.follow_fleet(&orders.deletions);
        }
    }

    /// By planner. None unless this engine is the writer.
    pub fn waiting_deletions(&self) -> Option<BTreeMap<String, Waiting>> {
        Some(self.started_writer()?.brake().waiting_for_fleet())
    }

    /// Whether no deletion is still being planned or confirmed.
    pub fn have_all_deletions_asked(&self) -> bool {
        self.postponed_count() == 0 && self.started_writer().is_some_and(|writer| writer.brake().have_all_asked_fleet())
    }

    /// Whether `waiting_deletions` has all that the planner would delete, so that having none there means it has none.
    pub fn knows_deletions_of(&self, planner: &str) -> bool {
        self.have_all_deletions_asked()
            && self.is_complete()
            && self.world().knows_subjects_of(planner)
            && !self.setup.registry.is_paused(planner)
    }
}
