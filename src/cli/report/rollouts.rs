//! Where each rollout stands or would begin, and what its waves hold.

use super::{Entry, PlanReport};
use crate::cli::counted;
use crate::engine::{RolloutReport, RolloutStep};
use crate::protocol::{Reason, Verdict};

impl PlanReport {
    pub(super) fn add_rollouts(&mut self, rollouts: &[RolloutReport], only: Option<&str>) {
        let lines: Vec<String> = rollouts.iter().flat_map(lines_of).collect();
        self.add_section("Rollouts", &lines);
        // The other totals are then of one namespace.
        if only.is_none() {
            self.staged = rollouts.iter().map(|rollout| rollout.staged_targets).sum();
        }
        for rollout in rollouts {
            if let RolloutStep::Failed(failure) = &rollout.step {
                self.add(
                    "",
                    Entry::of_verdict(&rollout.name, &Verdict::new(Reason::RolloutFailed, &failure.message), true),
                );
            }
        }
    }
}

fn lines_of(rollout: &RolloutReport) -> Vec<String> {
    let RolloutReport { name, revision, waves_begun: wave, .. } = rollout;
    let state = match &rollout.step {
        RolloutStep::Complete => return vec![format!("{name}: {revision} is complete.")],
        RolloutStep::Starting if rollout.waves.iter().all(|wave| wave.changes == 0) => {
            return vec![format!("{name}: {revision} has nothing to stage.")];
        }
        RolloutStep::Starting => "would begin".to_owned(),
        RolloutStep::Writing => format!("is writing wave {wave}"),
        RolloutStep::Soaking(left) if left.as_secs() == 0 => format!("waits for wave {wave} to be ready and healthy"),
        RolloutStep::Soaking(left) => format!("is soaking wave {wave}, for {} s more", left.as_secs()),
        RolloutStep::AwaitingApproval => format!("waits after wave {wave} to be put in cluster.approvedRollouts"),
        RolloutStep::AwaitingClusters => format!("waits after wave {wave} for other clusters"),
        RolloutStep::Paused => "is paused".to_owned(),
        RolloutStep::Failed(_) => format!("has failed in wave {wave}"),
    };
    let meanwhile = match &rollout.completed_revision {
        Some(completed) => format!("planned by {completed}"),
        None => "left as they are".to_owned(),
    };
    let mut lines = vec![format!(
        "{name}: {revision} {state}. Staged, and {meanwhile}: {}.",
        counted(rollout.staged_subjects, "subject")
    )];
    for (index, wave) in rollout.waves.iter().enumerate() {
        let (subjects, changes) = (counted(wave.subjects, "subject"), counted(wave.changes, "change"));
        let is_idle = wave.subjects == 0 && index + 1 < rollout.waves.len();
        let remark = if is_idle { ". It tries the change on nobody, and passes at once" } else { "" };
        lines.push(format!("{name}, wave {}. {}: {subjects}, {changes}{remark}", index + 1, wave.label));
    }
    lines
}
