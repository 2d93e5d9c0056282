//! Tells the log what the deletion brake holds, and of approvals that release nothing.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::protocol::Report;
use crate::schedule::{Batch, Brake};

/// The least time between two lines about a planner's batch. The digest in an earlier line stays valid.
const MIN_GAP: Duration = Duration::from_secs(5);
/// How long an approval has to find its batch. A new writer has to confirm the deletions before it holds them.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct BrakeLog {
    /// The batch that was last logged for each planner, and when.
    batches: Vec<(Batch, Instant)>,
    /// For each approval in the config: since when it has matched nothing. None once it is used or logged.
    approvals: BTreeMap<String, Option<Instant>>,
}

impl BrakeLog {
    pub fn report_batches(&mut self, brake: &Brake, now: Instant, reports: &mut Vec<Report>) {
        let logged = std::mem::take(&mut self.batches);
        for batch in brake.batches() {
            match logged.iter().find(|(earlier, _)| earlier.planner == batch.planner) {
                Some((earlier, at)) if *earlier == batch || now - *at < MIN_GAP => {
                    self.batches.push((earlier.clone(), *at));
                }
                _ => {
                    reports.push(Report::Problem(batch.to_string()));
                    self.batches.push((batch, now));
                }
            }
        }
    }

    pub fn report_approvals(&mut self, approvals: &[String], brake: &Brake, now: Instant, reports: &mut Vec<Report>) {
        self.approvals.retain(|approval, _| approvals.contains(approval));
        for approval in approvals {
            let unmatched_since = self.approvals.entry(approval.clone()).or_insert(Some(now));
            if brake.has_used(approval) {
                *unmatched_since = None;
            } else if unmatched_since.take_if(|since| now - *since >= PATIENCE).is_some() {
                reports.push(Report::Warning(unmatched(approval, &brake.batches())));
            }
        }
    }
}

fn unmatched(approval: &str, held: &[Batch]) -> String {
    let digests: Vec<String> = held.iter().map(|batch| format!("{} ({})", batch.digest, batch.planner)).collect();
    let advice = if held.is_empty() {
        "The brake holds nothing, so you can remove it.".to_owned()
    } else {
        format!("The brake now holds {}.", digests.join(", "))
    };
    format!("{approval:?} in cluster.approvedDeletes matches no batch, and has released nothing. {advice}")
}
