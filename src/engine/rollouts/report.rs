//! Where each rollout stands, for metrics, GraphQL and `plan --live`.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::records;
use super::survey::Survey;
use super::waves::time_since;
use crate::engine::{Engine, Input};
use crate::planners::rollout::{Reach, Rollout};
use crate::protocol::{Reached, RolloutFailure, RolloutProgress, RolloutRecords};
use crate::settings::Access;

#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum RolloutStep {
    /// The first wave has not begun.
    Starting,
    Writing,
    /// With the time that is left. Once that is none, it waits for its targets to be ready and `healthy`.
    Soaking(Duration),
    AwaitingApproval,
    /// The waves so far have passed here, and not yet in the other clusters of the fleet.
    AwaitingClusters,
    Paused,
    Failed(RolloutFailure),
    Complete,
}

pub struct RolloutReport {
    /// Of the rule or the section.
    pub name: String,
    pub revision: String,
    pub completed_revision: Option<String>,
    pub step: RolloutStep,
    pub waves_begun: usize,
    /// Each as the config has it, and then the rest.
    pub waves: Vec<WaveReport>,
    /// What waits for a later wave than the present one, or than the first. Only a preview counts these.
    pub staged_subjects: usize,
    pub staged_targets: usize,
}

/// Only a preview has the counts.
#[derive(Default)]
pub struct WaveReport {
    pub label: String,
    pub subjects: usize,
    /// The targets that the revision changes in this wave.
    pub changes: usize,
}

impl Engine {
    /// Only the writer has any, and the demo, which is given a staged setup.
    pub fn rollouts(&self, now: Instant) -> Vec<RolloutReport> {
        match self.writer() {
            Some(writer) => self.reports_on(writer.rollouts(), now),
            None if self.access == Access::None => self.reports_on(&self.setup.staged_by, now),
            None => Vec::new(),
        }
    }

    fn reports_on(&self, records: &RolloutRecords, now: Instant) -> Vec<RolloutReport> {
        let reports = records::configured(&self.setup).filter_map(|(definition, revision)| {
            let (rollout, record) = (definition.rollout.as_ref()?, records.get(&definition.section)?);
            let labels = rollout.waves.iter().map(ToString::to_string).chain(["the rest".to_owned()]);
            let waves: Vec<WaveReport> = labels.map(|label| WaveReport { label, ..WaveReport::default() }).collect();
            let progress = record.progress.as_ref();
            Some(RolloutReport {
                name: definition.section.clone(),
                revision: revision.id.clone(),
                completed_revision: record.completed.as_ref().map(|completed| completed.id.clone()),
                step: progress
                    .map_or(RolloutStep::Complete, |progress| self.step_of(rollout, definition.paused, progress, now)),
                waves_begun: progress.map_or(waves.len(), |progress| progress.waves_begun.min(waves.len())),
                waves,
                staged_subjects: 0,
                staged_targets: 0,
            })
        });
        reports.collect()
    }

    fn step_of(&self, rollout: &Rollout, is_paused: bool, progress: &RolloutProgress, now: Instant) -> RolloutStep {
        let soaked = progress.soak_from.map(|from| time_since(from, self.date_at(now)));
        let soak_left = soaked.map(|soaked| rollout.soak.saturating_sub(soaked)).unwrap_or_default();
        match &progress.failure {
            Some(failure) => RolloutStep::Failed(failure.clone()),
            None if is_paused => RolloutStep::Paused,
            None if progress.waves_begun == 0 => RolloutStep::Starting,
            None if progress.has_changes && soaked.is_none() => RolloutStep::Writing,
            None if progress.awaits_clusters => RolloutStep::AwaitingClusters,
            None if progress.awaits_approval && self.lacks_approval(rollout, &progress.revision) => {
                RolloutStep::AwaitingApproval
            }
            None => RolloutStep::Soaking(soak_left),
        }
    }

    /// For a command: what a writer with this config and these records would stage. The plans end up as they were.
    pub fn preview_rollouts(&mut self, records: &RolloutRecords, now: Instant) -> Vec<RolloutReport> {
        let unstaged = self.setup.unstaged();
        let records = records::fitted(records, &unstaged, None);
        let mut reports = self.reports_on(&records, now);
        if reports.iter().all(|report| report.step == RolloutStep::Complete) {
            return reports;
        }
        self.step(Input::StagedSetup(unstaged.staged(&records)), now);
        for report in &mut reports {
            let progress = records.get(&report.name).and_then(|record| record.progress.as_ref());
            if let (Some(progress), Some(survey)) = (progress, Survey::of(self.world(), &report.name)) {
                count_waves(&survey, progress, report);
            }
        }
        self.step(Input::StagedSetup(unstaged), now);
        reports
    }
}

fn count_waves(survey: &Survey<'_>, progress: &RolloutProgress, report: &mut RolloutReport) {
    let mut reach = Reach::new(Reached::default());
    for (index, wave) in report.waves.iter_mut().enumerate() {
        let (after, added) = survey.wave(index, &reach);
        wave.subjects = added.iter().map(|subject| &subject.claimant.subject).collect::<BTreeSet<_>>().len();
        wave.changes = added.iter().map(|subject| subject.changes).sum();
        reach = after;
    }
    let mut reach = Reach::new(progress.reached.clone());
    if progress.waves_begun == 0 {
        reach = survey.wave(0, &reach).0;
    }
    let staged = survey.subjects.iter().filter(|subject| !reach.contains(&subject.place));
    report.staged_subjects = staged.clone().map(|subject| &subject.claimant.subject).collect::<BTreeSet<_>>().len();
    report.staged_targets = staged.map(|subject| subject.changes).sum();
}
