//! Decides what comes next for one rollout: it waits, fails, begins a wave, or is complete.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::survey::{Subject, Survey};
use crate::engine::writer::Writer;
use crate::engine::{Engine, Readiness};
use crate::object::{Claimant, Key};
use crate::planners::rollout::{Reach, Rollout};
use crate::protocol::{Reached, Reason, RolloutFailure, RolloutProgress, RolloutRecord, Verdict};

/// The last wave has failed only if more than one in so many of the changed subjects have.
const SUBJECTS_PER_TOLERATED_FAILURE: usize = 20;

/// How the subjects stand that have been reached.
#[derive(Default)]
struct Standing {
    changed_subjects: usize,
    is_being_written: bool,
    /// A target is not ready, and its grace period has not ended.
    is_getting_ready: bool,
    failures: Vec<RolloutFailure>,
    unhealthy: Vec<RolloutFailure>,
}

fn failure_of(claimant: &Claimant, verdict: &Verdict) -> RolloutFailure {
    let message = format!("{}: {}", verdict.reason, &verdict.message[..verdict.message.floor_char_boundary(600)]);
    RolloutFailure { claimant: claimant.to_string(), reason: Some(verdict.reason.to_string()), message }
}

impl Standing {
    fn add_subject(&mut self, writer: &Writer, readiness: &Readiness, subject: &Subject<'_>) {
        self.changed_subjects += usize::from(subject.is_changed());
        let Subject { claimant, staging, leftovers, .. } = subject;
        for key in leftovers {
            self.add_target(writer, claimant, key, false);
        }
        let Some(staging) = staging else { return };
        // Two revisions can disagree about a target that subjects share, for as long as both are in use.
        let failure = staging.failure.iter().filter(|verdict| verdict.reason != Reason::Overruled);
        self.failures.extend(failure.map(|verdict| failure_of(claimant, verdict)));
        for target in &staging.changed {
            self.add_target(writer, claimant, &target.key, target.is_new);
            self.is_getting_ready |= readiness.is_in_grace(&target.key);
        }
        let unhealthy = |message| RolloutFailure { claimant: claimant.to_string(), reason: None, message };
        self.unhealthy.extend(staging.unhealthy.clone().map(unhealthy));
    }

    /// For the last wave. Every subject has the revision by then, and unless it counts as completed, the next change
    /// would put those that wait back on the one before it. A few failing teams must not cause that.
    fn forget_rare_failures(&mut self) {
        let failing: BTreeSet<&String> =
            self.failures.iter().chain(&self.unhealthy).map(|failure| &failure.claimant).collect();
        if failing.len() * SUBJECTS_PER_TOLERATED_FAILURE <= self.changed_subjects {
            self.failures.clear();
            self.unhealthy.clear();
        }
    }

    fn add_target(&mut self, writer: &Writer, claimant: &Claimant, key: &Key, is_new: bool) {
        match writer.verdict(key) {
            // A deletion that waits for the fleet's answer has no verdict.
            _ if writer.awaits_outcome(key) || writer.brake().is_holding(key) => self.is_being_written = true,
            None => {}
            Some(verdict) => match verdict.reason {
                Reason::Held | Reason::Paused | Reason::Unavailable | Reason::DeletionHeld => {
                    self.is_being_written = true
                }
                // It was in the way before, which is no fault of the revision's.
                Reason::NotOurs if !is_new => {}
                reason if reason.needs_attention() => self.failures.push(failure_of(claimant, verdict)),
                _ => {}
            },
        }
    }
}

/// The failure on record stays for as long as it is one of them, so that the verdict does not wander.
fn choose(failures: Vec<RolloutFailure>, recorded: Option<&RolloutFailure>) -> Option<RolloutFailure> {
    let is_among = |recorded: &&RolloutFailure| {
        failures.iter().any(|failure| (&failure.claimant, &failure.reason) == (&recorded.claimant, &recorded.reason))
    };
    recorded.filter(is_among).cloned().or(failures.into_iter().next())
}

pub fn time_since(millis: i64, date: i64) -> Duration {
    Duration::from_millis(u64::try_from(date.saturating_sub(millis)).unwrap_or_default())
}

impl Engine {
    /// None while that cannot be told.
    pub(super) fn next_record(
        &self,
        survey: &Survey<'_>,
        record: &RolloutRecord,
        now: Instant,
    ) -> Option<RolloutRecord> {
        let mut progress = record.progress.clone()?;
        if survey.subjects.iter().any(|subject| subject.staging.is_some_and(|staging| staging.is_unknown)) {
            return None;
        }
        // Without a completed revision, a subject's failure may be an old one, and by itself is nothing to stage.
        let is_in_place = record.completed.is_none() && progress.waves_begun == 0 && !survey.has_changes();
        progress.awaits_approval = false;
        progress.awaits_clusters = false;
        let has_passed = !progress.has_changes || self.judge_reached(survey, &mut progress, now)?;
        if is_in_place || (has_passed && self.begin_waves(survey, &mut progress)) {
            return Some(RolloutRecord { completed: Some(survey.revision.clone()), progress: None });
        }
        Some(RolloutRecord { completed: record.completed.clone(), progress: Some(progress) })
    }

    /// Notes a failure, or the start of the soak. Returns whether the waves so far have passed.
    fn judge_reached(&self, survey: &Survey<'_>, progress: &mut RolloutProgress, now: Instant) -> Option<bool> {
        let writer = self.started_writer()?;
        let reach = Reach::new(progress.reached.clone());
        let mut standing = Standing::default();
        for subject in survey.subjects.iter().filter(|subject| reach.contains(&subject.place)) {
            standing.add_subject(writer, &self.readiness, subject);
        }
        if progress.reached.all {
            standing.forget_rare_failures();
        } else if standing.changed_subjects == 0 && progress.failure.is_some() {
            // Taking every subject out of a failed wave proves nothing.
            return None;
        }
        let recorded = progress.failure.take();
        if standing.is_being_written && (recorded.is_some() || standing.failures.is_empty()) {
            // A failing write that is being tried again has not ended its failure.
            return None;
        }
        if !standing.failures.is_empty() {
            progress.failure = choose(standing.failures, recorded.as_ref());
            progress.soak_from = None;
            return Some(false);
        }
        let date = self.date_at(now);
        let soaked = time_since(*progress.soak_from.get_or_insert(date), date);
        let soak = survey.rollout.soak;
        if standing.unhealthy.is_empty() {
            // No wave follows the last, so a soak would protect nobody.
            return Some(!standing.is_getting_ready && (soaked >= soak || progress.reached.all));
        }
        let patience = if soak.is_zero() { self.setup.settings.cluster.ready_within.0 } else { soak };
        if soaked >= patience || recorded.as_ref().is_some_and(|failure| failure.reason.is_none()) {
            progress.failure = choose(standing.unhealthy, recorded.as_ref());
            progress.soak_from = None;
        }
        Some(false)
    }

    /// Begins waves up to the first that changes anything. Returns whether none is left.
    fn begin_waves(&self, survey: &Survey<'_>, progress: &mut RolloutProgress) -> bool {
        while !progress.reached.all {
            progress.awaits_clusters = self.awaits_clusters(survey.rollout, progress);
            if progress.awaits_clusters {
                return false;
            }
            let before = Reach::new(progress.reached.clone());
            // Not even an empty wave passes meanwhile: it may have subjects by the time of the approval.
            progress.awaits_approval = progress.waves_begun > 0
                && self.lacks_approval(survey.rollout, &progress.revision)
                && survey.subjects.iter().any(|subject| subject.is_changed() && !before.contains(&subject.place));
            if progress.awaits_approval {
                return false;
            }
            let (reach, added) = survey.wave(progress.waves_begun, &before);
            let has_changes = added.iter().any(|subject| subject.is_changed());
            progress.waves_begun += 1;
            progress.reached = reach.reached;
            progress.superseded = Reached::default();
            if has_changes {
                progress.has_changes = true;
                progress.soak_from = None;
                return false;
            }
        }
        true
    }

    /// A worker of one cluster knows of no others, and so waits for none.
    fn awaits_clusters(&self, rollout: &Rollout, progress: &RolloutProgress) -> bool {
        let open = self.open_waves.get(&progress.revision).copied().unwrap_or(1);
        self.setup.settings.is_member && rollout.has_wave_of_clusters() && progress.waves_begun >= open
    }

    pub(super) fn lacks_approval(&self, rollout: &Rollout, revision: &str) -> bool {
        let approved = &self.setup.settings.cluster.approved_rollouts;
        rollout.needs_approval && !approved.iter().any(|one| one.0 == revision)
    }
}
