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

pub struct WaitingDeletions {
    pub by_planner: BTreeMap<String, Waiting>,
    /// No further deletion is being planned or confirmed.
    pub are_all: bool,
}

impl Engine {
    pub(super) fn follow_orders(&mut self, orders: Orders) {
        self.open_waves = orders.open_waves;
        if let Role::Writing(_, writer) = &mut self.role {
            writer.follow_fleet(&orders.deletions);
        }
    }

    /// None unless this engine is the writer.
    pub fn waiting_deletions(&self) -> Option<WaitingDeletions> {
        let brake = self.started_writer()?.brake();
        let are_all = self.postponed_count() == 0 && self.is_complete() && brake.have_all_asked_fleet();
        Some(WaitingDeletions { by_planner: brake.waiting_for_fleet(), are_all })
    }
}
