//! Moves rollouts on. Their progress is in the writer's state, and is an input to the plans like the config: each
//! change of it gives a new setup, in which the staged planners reach further.
//!
//! `records` fits the progress to the config, `survey` gathers the subjects, `waves` decides what comes next, and
//! `report` says where each stands.

mod records;
mod report;
mod survey;
mod waves;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use report::{RolloutReport, RolloutStep};

use super::leadership::Role;
use super::setup::Reconfigured;
use super::{Engine, Setup, Step, World};
use crate::object::{Key, Kind};
use crate::planners::rollout::Reach;
use crate::protocol::{Reached, Report, RolloutRecord};
use crate::schedule::WORK_PER_ITEM;
use survey::Survey;

const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// A check goes through every subject, so each makes the interval this much longer.
const INTERVAL_PER_SUBJECT: Duration = Duration::from_micros(500);
/// While events keep changing what a decision rests on, it is tried again this soon, so many times in a row.
const CONFIRMING_INTERVAL: Duration = Duration::from_millis(25);
const MAX_QUICK_TRIES: u32 = 10;

/// When the rollouts under way are looked at next.
#[derive(Default)]
pub struct RolloutChecks {
    due_at: Option<Instant>,
    quick_tries: u32,
}

impl Engine {
    /// The setup to run by, given the config's and the writer's records. Any other role stages nothing.
    pub(super) fn stage(&mut self, configured: &Arc<Setup>, step: &mut Step) -> Arc<Setup> {
        let Role::Writing(leadership, writer) = &mut self.role else { return configured.unstaged() };
        // Before it has started, a writer has not applied the former config.
        let former = leadership.has_started().then(|| self.setup.unstaged());
        let records = records::fitted(writer.rollouts(), &configured.unstaged(), former.as_deref());
        step.out.reports.extend(records::describe_changes(writer.rollouts(), &records).map(Report::Rollout));
        let is_under_way = records.values().any(|record| record.progress.is_some());
        self.rollout_checks.due_at = is_under_way.then_some(step.now);
        let staged = configured.staged(&records);
        writer.set_rollouts(records);
        staged
    }

    /// Has the plans follow the writer's records, unless they already do.
    pub(super) fn restage(&mut self, step: &mut Step) -> Option<Reconfigured> {
        let staged = self.stage(&self.setup.clone(), step);
        let is_same = Arc::ptr_eq(&staged, &self.setup) || staged.planners_changed_since(&self.setup).is_empty();
        (!is_same).then(|| self.reconfigure(staged, step))
    }

    pub(super) fn rollouts_wake_at(&self) -> Option<Instant> {
        self.started_writer().and(self.rollout_checks.due_at)
    }

    /// Looks at each rollout under way, if that is due, and records what has changed.
    pub(super) fn advance_rollouts(&mut self, step: &mut Step) -> Option<Reconfigured> {
        if self.is_draining || self.rollouts_wake_at()? > step.now {
            return None;
        }
        self.rollout_checks.due_at = Some(step.now + CHECK_INTERVAL);
        let writer = self.started_writer().filter(|writer| writer.is_state_saved() && self.is_writer(step.now))?;
        let mut records = writer.rollouts().clone();
        let mut is_confirming = false;
        let mut surveyed = 0;
        for (section, record) in &mut records {
            if record.progress.is_none() || !self.is_settled_for(section) {
                continue;
            }
            let Some(survey) = Survey::of(self.world(), section) else { continue };
            surveyed += survey.subjects.len();
            let Some(next) = self.next_record(&survey, record, step.now).filter(|next| next != record) else {
                continue;
            };
            if confirm(self.world(), &survey, &next, step) {
                warn_of_empty_selectors(section, &survey, record, step);
                *record = next;
            } else {
                is_confirming = true;
            }
        }
        let is_changed = records != *writer.rollouts();
        step.out.reports.extend(records::describe_changes(writer.rollouts(), &records).map(Report::Rollout));
        let checks = &mut self.rollout_checks;
        checks.quick_tries = if is_confirming { (checks.quick_tries + 1) % (MAX_QUICK_TRIES + 1) } else { 0 };
        step.work.add(surveyed * WORK_PER_ITEM / 10);
        let interval = CHECK_INTERVAL + INTERVAL_PER_SUBJECT.mul_f64(surveyed as f64);
        checks.due_at = Some(step.now + if checks.quick_tries > 0 { CONFIRMING_INTERVAL } else { interval });
        let (Role::Writing(_, writer), true) = (&mut self.role, is_changed) else { return None };
        writer.set_rollouts(records);
        self.restage(step)
    }

    /// Whether the section's plans are whole and up to date, and the writer has seen them.
    fn is_settled_for(&self, section: &str) -> bool {
        let world = self.world();
        let mut definitions =
            self.setup.registry.definitions().iter().filter(|definition| definition.section == section);
        definitions.all(|definition| !definition.paused && world.knows_subjects_of(&definition.name))
            && self.mirror.is_sound(Kind::namespace())
            && self.reader.all_ended()
            && self.unreviewed.is_empty()
            && self.untried_downloads().is_empty()
    }
}

/// This is said one time, as the record's first wave begins.
fn warn_of_empty_selectors(section: &str, survey: &Survey<'_>, record: &RolloutRecord, step: &mut Step) {
    let begins = record.progress.as_ref().is_some_and(|progress| progress.waves_begun == 0);
    if !begins || !survey.has_changes() {
        return;
    }
    for wave in survey.empty_selectors() {
        let warning = format!("the wave {wave} of {section} has no subject, so it tries the change on none");
        step.out.reports.push(Report::Warning(warning));
    }
}

/// A forged event must not end a wave, or make one seem empty. Asks for whatever rests on events alone among the
/// subjects that the record reaches, and returns whether there is nothing of the sort.
fn confirm(world: World<'_>, survey: &Survey<'_>, record: &RolloutRecord, step: &mut Step) -> bool {
    let all = Reached { all: true, ..Reached::default() };
    let reach = Reach::new(record.progress.as_ref().map_or(all, |progress| progress.reached.clone()));
    let mut doubted: BTreeSet<Key> = BTreeSet::new();
    let mut is_known = true;
    for kind in survey.subject_kinds.iter().chain([Kind::namespace()]) {
        let is_relevant = |key: &&Key| kind.is_namespace() || reach.contains(&survey.place_of(key));
        match world.mirror.doubts(kind, None) {
            Some(keys) => doubted.extend(keys.filter(is_relevant).cloned()),
            None => {
                step.out.relists.push(kind.clone());
                is_known = false;
            }
        }
    }
    for subject in survey.subjects.iter().filter(|subject| reach.contains(&subject.place)) {
        doubted.extend(world.doubts_behind(Some(subject.claimant), None));
        let hosts = subject.staging.iter().flat_map(|staging| &staging.changed).map(|target| target.key.host());
        doubted.extend(hosts.filter(|key| world.mirror.is_doubted(key)).cloned());
    }
    let is_confirmed = is_known && doubted.is_empty();
    step.out.hints.extend(doubted);
    is_confirmed
}
