//! The deletion brake across clusters. An owner reports a cluster's waiting deletions in the directory, and lets them
//! go only once it has read that report back. It has then read every earlier one, so no more than `fleet.maxDeletes`
//! clusters can each find room.

use std::collections::BTreeMap;

use super::overview::ClusterView;
use super::records::Deletions;
use crate::object::name;
use crate::schedule::{DeletionOrder, Waiting};
use crate::settings::Access;

const WINDOW_MILLIS: i64 = 10 * 60_000;
/// Deletions wait this long, so that the clusters which one change affects are all counted before the first goes.
const GATHERING_MILLIS: i64 = 3_000;
/// An approval names a time. One that is further ahead than clocks differ is a typing error, and would approve all to come.
const MAX_AHEAD_MILLIS: i64 = 60_000;

/// One planner's deletions in the fleet.
#[derive(Debug, Default)]
pub struct Tally {
    /// The clusters in which it has deleted lately, or waits to.
    pub counted: usize,
    /// Deletions that were reported by this time are approved.
    approved_until: i64,
    /// How many deletions are held, by cluster.
    pub held: BTreeMap<String, usize>,
    latest_held_at: i64,
}

fn approval_prefix(planner: &str) -> String {
    format!("fleet-{}-", &name::digest([planner])[..8])
}

impl Tally {
    /// It releases what is held now, and nothing that a cluster reports later.
    pub fn approval(&self, planner: &str) -> String {
        format!("{}{}", approval_prefix(planner), self.latest_held_at)
    }

    fn add(&mut self, cluster: &str, deletions: &Deletions, now: i64) {
        let waits = deletions.waiting > 0 && deletions.asked_at > self.approved_until;
        let has_deleted = deletions.let_go_at > Some(self.approved_until.max(now - WINDOW_MILLIS));
        // Nothing waits for long without being held, unless its owner has gone.
        let is_about_to = waits && (deletions.is_held || deletions.asked_at > now - WINDOW_MILLIS);
        self.counted += usize::from(is_about_to || has_deleted);
        if waits && deletions.is_held {
            self.held.insert(cluster.to_owned(), deletions.waiting);
            self.latest_held_at = self.latest_held_at.max(deletions.asked_at);
        }
    }
}

pub fn tally(clusters: &BTreeMap<String, ClusterView>, approvals: &[String], now: i64) -> BTreeMap<String, Tally> {
    let new = |planner: &str| {
        let prefix = approval_prefix(planner);
        let times = approvals.iter().filter_map(|approval| approval.strip_prefix(&prefix)?.parse().ok());
        Tally {
            approved_until: times.filter(|at| *at <= now + MAX_AHEAD_MILLIS).max().unwrap_or(0),
            ..Tally::default()
        }
    };
    let mut tallies = BTreeMap::new();
    for (cluster, view) in clusters.iter().filter(|(_, view)| view.summary.access == Access::Write) {
        for (planner, deletions) in &view.summary.deletions {
            tallies.entry(planner.clone()).or_insert_with(|| new(planner)).add(cluster, deletions, now);
        }
    }
    tallies
}

/// One cluster's part, as its owner keeps it.
#[derive(Default)]
pub struct Ledger {
    pub reported: BTreeMap<String, Deletions>,
    /// For each planner, the engine's serial of the latest deletion in the report.
    serials: BTreeMap<String, u64>,
}

impl Ledger {
    /// For a writer that has yet to find its deletions. Holds stay. The last writer may have let the others go.
    pub fn inherit(mut reported: BTreeMap<String, Deletions>) -> Self {
        for deletions in reported.values_mut().filter(|deletions| deletions.waiting > 0 && !deletions.is_held) {
            *deletions =
                Deletions { let_go_at: deletions.let_go_at.max(Some(deletions.asked_at)), ..Deletions::default() };
        }
        Self { reported, serials: BTreeMap::new() }
    }

    /// Takes in what waits in the engine now. `is_known` says whether that is all that a planner would delete.
    pub fn update(&mut self, waiting: &BTreeMap<String, Waiting>, is_known: impl Fn(&str) -> bool, now: i64) {
        for (planner, deletions) in self.reported.iter_mut().filter(|(planner, _)| !waiting.contains_key(*planner)) {
            if !deletions.is_held || is_known(planner) {
                *deletions = Deletions { let_go_at: deletions.let_go_at, ..Deletions::default() };
            }
        }
        for (planner, Waiting { targets, digest, serial }) in waiting {
            let deletions = self.reported.entry(planner.clone()).or_default();
            if deletions.waiting == 0 {
                deletions.waiting_since = now;
            }
            if deletions.digest != *digest && self.serials.get(planner).is_none_or(|known| known < serial) {
                deletions.asked_at = now;
            }
            deletions.waiting = *targets;
            deletions.digest.clone_from(digest);
        }
        self.serials = waiting.iter().map(|(planner, waiting)| (planner.clone(), waiting.serial)).collect();
        self.reported.retain(|_, it| it.waiting > 0 || it.let_go_at > Some(now - WINDOW_MILLIS));
    }

    /// `tallies` must have this cluster's report as it is now.
    pub fn decide(
        &mut self,
        tallies: &BTreeMap<String, Tally>,
        max: usize,
        now: i64,
    ) -> BTreeMap<String, DeletionOrder> {
        let mut orders = BTreeMap::new();
        for (planner, deletions) in &mut self.reported {
            let (Some(tally), Some(serial)) = (tallies.get(planner), self.serials.get(planner)) else { continue };
            // The tally has passed over a report that is so old.
            let is_uncounted = deletions.asked_at <= now - WINDOW_MILLIS;
            // A hold lasts until it is approved or nothing waits. Otherwise, undoing a mistake one cluster at a time
            // would have it carried out in the last of them.
            let order = if deletions.asked_at <= tally.approved_until {
                DeletionOrder::Approve(*serial)
            } else if deletions.is_held || is_uncounted || tally.counted > max {
                DeletionOrder::Hold
            } else if now - deletions.waiting_since >= GATHERING_MILLIS {
                deletions.let_go_at = Some(now);
                DeletionOrder::Pass(*serial)
            } else {
                continue;
            };
            deletions.is_held = order == DeletionOrder::Hold;
            orders.insert(planner.clone(), order);
        }
        orders
    }
}
