//! One step of the engine: it takes an input, brings all else up to date with it, and starts what is due.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use super::full_announcement::FullAnnouncement;
use super::leadership::Role;
use super::messages::{Ask, Input, Outputs, Pending, Purpose, Request};
use super::plans::{Changed, Revisions};
use super::problems::Concern;
use super::setup::Reconfigured;
use super::writer::affected_targets;
use super::{Engine, Setup, World};
use crate::catalog;
use crate::mirror::{Diff, Trouble};
use crate::object::{Cause, CausedBy, Key, Kind};
use crate::protocol::{Call, Class, Download, Outcome, Reply};
use crate::schedule::{Lane, Work};
use crate::settings::Access;

/// On whose account work is done. It stays with work that is left to a later step.
#[derive(Clone)]
pub struct Occasion {
    /// The event for which jobs are begun and results announced.
    pub cause: Cause,
    /// The lane of the jobs that are queued.
    pub lane: Lane,
    /// How many of our own writes in a row have led here.
    pub write_depth: u32,
}

impl Default for Occasion {
    fn default() -> Self {
        Self { cause: Cause::default(), lane: Lane::Backfill, write_depth: 0 }
    }
}

impl Occasion {
    /// For work that is called for again before it is done.
    pub fn merge(&mut self, later: &Self) {
        if self.cause.id.is_none() {
            self.cause.replace_with(&later.cause);
        }
        self.cause.share_with(&later.cause);
        self.lane = self.lane.min(later.lane);
        self.write_depth = self.write_depth.max(later.write_depth);
    }
}

/// Which targets to look at again, besides those whose claims or objects have changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Recheck<'a> {
    Nothing,
    /// After a new config: every target that is not settled, and the conditions that tell of these planners.
    Planners(&'a BTreeSet<String>),
    Everything,
}

/// One step in progress.
pub(super) struct Step {
    pub now: Instant,
    pub occasion: Occasion,
    pub work: Work,
    /// The digest of an archive whose download has just ended.
    pub downloaded: Option<String>,
    /// The input is a listing that should agree with the mirror.
    pub is_resync: bool,
    /// The plans want other archives than before.
    pub wants_other_archives: bool,
    pub out: Pending,
}

/// What taking an input leaves for the rest of its step.
#[derive(Default)]
struct Taken {
    outcome: Outcome,
    reconfigured: Option<Reconfigured>,
    /// The writer sees a reply only once the plans have caught up with it.
    writer_reply: Option<(Purpose, Reply)>,
}

impl Engine {
    pub fn step(&mut self, input: Input, now: Instant) -> Outputs {
        let mut step = Step {
            now,
            occasion: Occasion::default(),
            work: Work::new(self.slice),
            downloaded: None,
            is_resync: false,
            wants_other_archives: false,
            out: Pending::default(),
        };
        self.mirror.expire(now);
        self.last_step_at = now;
        let is_tick = matches!(input, Input::Tick);
        let taken = self.take_input(input, &mut step);
        let outcome = taken.outcome;
        self.propagate(taken, &mut step);
        let mut downloads = Vec::new();
        if !self.is_draining {
            if is_tick {
                self.catch_up(&mut step);
            }
            self.send_writer_requests(&mut step);
            self.review_or_postpone(&mut step);
            self.catalogue_rule_entities(&mut step);
            self.announce_catalog_if_owed(&mut step);
            self.announce_problems(is_tick, &mut step);
            self.continue_full_announcement(&mut step);
            self.write_rule_statuses(is_tick, &mut step);
            self.send_reader_requests(&mut step);
            downloads = self.start_downloads(step.wants_other_archives, now);
        }
        let Pending { begins_announcement, results, calls, reports, diffs, .. } = step.out;
        let requests = calls.into_iter().map(|(purpose, call)| self.request(purpose, call)).collect();
        Outputs { outcome, begins_announcement, results, requests, downloads, reports, diffs, work: step.work.done() }
    }

    /// When to step with `Tick`, if nothing comes sooner.
    pub fn wake_at(&self) -> Option<Instant> {
        if self.is_draining {
            return None;
        }
        if self.postponed_count() > 0 {
            return Some(self.last_step_at);
        }
        let writer = self.started_writer().map(|writer| writer.wake_at());
        let times = [writer, self.reader.wake_at(), self.downloads.wake_at(), self.repairs.wake_at()];
        times
            .into_iter()
            .chain([self.problems.wake_at(), self.readiness.wake_at(), self.rollouts_wake_at()])
            .chain([self.rule_source.wake_at(), self.rule_statuses_wake_at()])
            .chain([self.full_announcement.as_ref().and_then(FullAnnouncement::wake_at)])
            .flatten()
            .min()
    }

    fn take_input(&mut self, input: Input, step: &mut Step) -> Taken {
        let mut taken = Taken::default();
        match input {
            Input::Event(observations, cause) => {
                step.occasion.cause = cause;
                step.occasion.lane = Lane::Fresh;
                taken.outcome = self.fold_event(observations, step);
            }
            Input::Replayed => self.mirror.assume_complete(),
            Input::Reply(ask, reply) => taken.writer_reply = self.fold_reply(ask, reply, step),
            Input::Downloaded(download, outcome) => {
                step.downloaded = Some(download.sha256.clone());
                self.downloads.ended(&download, step.now);
                self.mirror.archives.put(download, outcome);
            }
            Input::Components(directory) => {
                self.catalog_is_stale |= self.catalog.directory.as_ref() != Some(&directory);
                self.catalog_has_gaps |= self.catalog.directory.is_none();
                self.catalog.directory = Some(directory);
            }
            Input::FormerEntities(found) => self.rule_entities.in_backstage = found,
            Input::ComponentsInFile(components) => {
                let directory = Arc::make_mut(self.catalog.directory.get_or_insert_default());
                for component in components {
                    directory.add(component);
                }
                self.catalog_is_stale = true;
                taken.outcome = Outcome::Applied;
            }
            Input::Setup(setup) => taken.reconfigured = Some(self.take_config(&setup, step)),
            Input::StagedSetup(setup) => taken.reconfigured = Some(self.reconfigure(setup, step)),
            Input::Lead(state, until) => {
                let was_writer = self.writer().is_some();
                self.lead(state, until, step);
                if !was_writer && self.writer().is_some() {
                    taken.reconfigured = self.rejoin_sources(step);
                }
            }
            Input::CaughtUp => self.become_standby(step.now),
            Input::Relist => {
                for spec in self.mirror.kinds().iter() {
                    self.reader.list_soon(&spec.kind, step.now);
                }
            }
            Input::Orders(orders) => self.follow_orders(orders),
            Input::StepDown => self.step_down(),
            Input::Drain => self.is_draining = true,
            Input::Tick => taken.reconfigured = self.advance_rollouts(step),
        }
        taken
    }

    pub(super) fn reconfigure(&mut self, setup: Arc<Setup>, step: &mut Step) -> Reconfigured {
        let now = step.now;
        step.occasion.cause.caused_by.get_or_insert_with(|| Arc::new(CausedBy::Reload));
        let former_setup = std::mem::replace(&mut self.setup, setup);
        let former_kinds = self.mirror.kinds().clone();
        if self.setup.settings.cluster.paused && self.access == Access::Write {
            self.step_down();
        }
        if self.setup.announce != former_setup.announce && self.is_announcing() {
            self.begin_full_announcement(step);
        }
        self.use_kinds(now);
        // New permissions often come with a new config.
        let failures = self.reader.failures().filter(|(_, failure)| failure.class != Class::KindMissing);
        let failed: Vec<Kind> = failures.map(|(kind, _)| kind.clone()).collect();
        for kind in &failed {
            self.reader.list_soon(kind, now);
        }
        let kinds = self.mirror.kinds().listed_otherwise_than(&former_kinds);
        let has_same_kinds = kinds.is_empty() && *self.mirror.kinds() == former_kinds;
        Reconfigured {
            planners: self.setup.planners_changed_since(&former_setup),
            moved: self.setup.planners_moved_since(&former_setup),
            kinds,
            affects_all_targets: !has_same_kinds || !self.setup.holds_like(&former_setup),
        }
    }

    /// Brings the plans, the catalog and the role up to date with the mirror.
    fn propagate(&mut self, taken: Taken, step: &mut Step) {
        let (diffs, shifted_kinds) = self.mirror.take_changes();
        if step.is_resync {
            self.repairs.suspect(&self.mirror, &diffs, self.setup.settings.cluster.resync.0, step.now);
        }
        self.repairs.report_lost(&self.mirror, step.now, &mut step.out.reports);
        let by_rule_objects = self.follow_rule_objects(&diffs, step);
        let reconfigured = taken.reconfigured.into_iter().chain(by_rule_objects).reduce(Reconfigured::and);
        if catalog::changes_kinds(&diffs) {
            self.use_kinds(step.now);
            self.catalog_is_stale = true;
        }
        // Plans may be left to a later step, so they have to know by now whether our own write has led to them.
        let writer_reply = taken.writer_reply.filter(|(purpose, _)| self.is_of_this_term(purpose));
        if let Some(writer) = self.started_writer() {
            writer.trace_to_own_write(self.world(), writer_reply.as_ref(), &diffs, &mut step.occasion);
        }
        let overdue = self.readiness.advance(self.setup.settings.cluster.ready_within.0, step.now);
        if self.is_announcing() {
            step.out.reviews.extend(overdue);
        }
        let config = reconfigured.as_ref();
        let changed = Changed { diffs: &diffs, kinds: &shifted_kinds, archive: step.downloaded.as_deref(), config };
        let revisions = self.plans.update(&self.setup, &self.mirror, changed, &mut step.occasion, &mut step.work);
        self.catalog_is_stale |= config.is_some();
        self.catalog_has_gaps |= !shifted_kinds.is_empty();
        self.update_catalog(&diffs, &shifted_kinds, step);

        let world = World { setup: &self.setup, mirror: &self.mirror, plans: &self.plans, readiness: &self.readiness };
        if let Role::Writing(_, writer) = &mut self.role
            && let Some((purpose, reply)) = writer_reply
        {
            writer.take_reply(world, purpose, reply, step);
        }
        let recheck = match config {
            _ if !shifted_kinds.is_empty() => Recheck::Everything,
            Some(config) if config.affects_all_targets => Recheck::Everything,
            Some(config) => Recheck::Planners(&config.planners),
            None => Recheck::Nothing,
        };
        self.apply_changes(revisions, &diffs, recheck, step);
        step.out.diffs = diffs;
    }

    /// Has the role act on what has changed in the plans and in the mirror.
    pub(super) fn apply_changes(
        &mut self,
        revisions: Revisions,
        diffs: &[Diff],
        recheck: Recheck<'_>,
        step: &mut Step,
    ) {
        step.wants_other_archives |= revisions.wants_other_archives;
        self.readiness.follow(&self.mirror, &self.plans, diffs, revisions.targets.keys(), step.now);
        if self.is_announcing() {
            self.note_concerns(&revisions, diffs, step);
            match recheck {
                Recheck::Nothing => {}
                Recheck::Planners(_) => self.note_known_concerns(step),
                Recheck::Everything => self.note_every_concern(step),
            }
        }
        // An absent CRD is looked for only while a target waits for it.
        for key in revisions.targets.keys() {
            if self.mirror.trouble(key.kind()) == Some(&Trouble::Dormant) {
                step.out.relists.push(key.kind().clone());
            }
        }
        let world = World { setup: &self.setup, mirror: &self.mirror, plans: &self.plans, readiness: &self.readiness };
        if let Some(standby) = &mut self.standby {
            standby.apply_changes(&revisions, recheck, step);
        }
        // A writer compares these in its jobs.
        if !matches!(self.role, Role::Writing(..)) {
            let changed = revisions.targets.keys().chain(diffs.iter().map(|diff| &diff.key));
            step.out.hints.extend(changed.filter(|key| key.kind().is_secret() && world.needs_comparison(key)).cloned());
        }
        match &mut self.role {
            Role::Announcing(announcer) => {
                announcer.apply_changes(&revisions, recheck, step);
                let affected = affected_targets(world, diffs).into_iter().map(Concern::Target);
                step.out.concerns.extend(affected.map(|concern| (concern, step.occasion.cause.clone())));
            }
            Role::Writing(leadership, writer) if leadership.has_started() => {
                writer.apply_changes(world, revisions, diffs, recheck, step);
            }
            Role::Writing(..) | Role::Following => {}
        }
        self.review_or_postpone(step);
    }

    /// Starts a new writer once every kind is listed, and has the writer send what is due.
    fn send_writer_requests(&mut self, step: &mut Step) {
        let Role::Writing(leadership, writer) = &mut self.role else { return };
        let starts = !leadership.has_started() && self.reader.all_ended();
        let started_after = starts.then(|| self.plans.unplanned.note_loss_of_any_claim());
        let world = World { setup: &self.setup, mirror: &self.mirror, plans: &self.plans, readiness: &self.readiness };
        let mut handover = None;
        step.work.begin_slice();
        if let Some(serial) = started_after {
            leadership.start();
            handover = writer.start(world, serial, step);
        }
        writer.send_due(world, leadership, step);
        if *writer.written_kinds() != self.written {
            let written = writer.written_kinds().clone();
            self.track_written(written, step.now);
        }
        if starts {
            self.begin_announcing(handover, step);
        }
    }

    fn send_reader_requests(&mut self, step: &mut Step) {
        if self.access == Access::None {
            return;
        }
        for key in std::mem::take(&mut step.out.hints) {
            self.reader.hint(key, &Cause::default(), step.now);
        }
        for kind in &step.out.relists {
            self.reader.list_soon(kind, step.now);
        }
        self.rule_source.send_due(&self.mirror, step);
        self.reader.send_due(self.mirror.kinds(), step.now, &mut step.out);
    }

    fn start_downloads(&mut self, wants_other_archives: bool, now: Instant) -> Vec<Download> {
        let is_due = self.downloads.wake_at().is_some_and(|at| at <= now);
        if !wants_other_archives && !is_due {
            return Vec::new();
        }
        let wanted = self.plans.downloads();
        self.mirror.archives.keep_only(&wanted);
        self.downloads.start_due(&wanted, &self.mirror.archives, now)
    }

    /// Stamps a call with the mirror's clock, so that its reply overrides all that came before it.
    pub(super) fn request(&mut self, purpose: Purpose, mut call: Call) -> Request {
        // A key from old marks, or from an archive, may have another version than the mirror's.
        if let Call::Get(key) = &mut call {
            *key = self.mirror.in_mirrored_version(key);
        }
        if let Call::Apply { target, .. } = &mut call {
            *target = Key::new(&self.mirror.kinds().in_detail(target.kind()), target.namespace(), target.name());
        }
        let mut secret_claim = None;
        if let Call::Get(key) | Call::Apply { target: key, .. } = &call
            && let Some(winner) = self.plans.winner(key)
            && winner.claim.has_secret_values()
        {
            secret_claim = Some(winner.claim.body.hash.clone());
            if let Call::Get(target) = call {
                let mut content = winner.claim.body.content();
                winner.claim.body.filling.leave_out_ignored(&mut content);
                call = Call::Compare { target, data: content["data"].take() };
            }
        }
        Request { ask: Ask { asked: self.mirror.stamp(), purpose, secret_claim }, call }
    }
}
