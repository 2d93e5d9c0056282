//! The core: one synchronous step from an input to outputs, with no I/O and no clock of its own.
//!
//! A step folds its input into the mirror (`fold`), plans again whatever read the change (`plans`), decides about
//! each affected target (`decision`), and lets the reader and the writer start the requests that are due.

mod announcement;
mod announcer;
mod decision;
mod downloads;
mod fold;
mod plans;
mod progress;
mod reader;
mod repairs;
mod setup;
mod standby;
mod status;
mod step;
#[cfg(test)]
mod tests;
mod writer;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

pub use decision::{Decision, Effect, World};
pub use progress::{Progress, Stage};
pub use setup::Setup;
pub use step::{Ask, Input, Outputs, Request};
pub use writer::Backlog;

use crate::catalog::{self, Catalog, Revision};
use crate::mirror::{Mirror, Trouble};
use crate::object::{Cause, Key, Kind, Observation};
use crate::protocol::{Announcement, Call, Class, Outcome, Reply, ResultType, State};
use crate::schedule::Lane;
use crate::settings::Access;
use announcer::Announcer;
use downloads::Downloads;
use plans::{Changed, Plans};
use reader::Reader;
use repairs::Repairs;
use setup::Reconfigured;
use standby::Standby;
use step::{Pending, Purpose, Step};
use writer::Writer;

enum Role {
    /// Mirrors and plans, and says nothing.
    Following,
    Announcing(Announcer),
    Writing(Box<Writer>),
}

pub struct Engine {
    setup: Arc<Setup>,
    access: Access,
    mirror: Mirror,
    plans: Plans,
    catalog: Catalog,
    /// The catalog has to be computed from scratch.
    catalog_is_stale: bool,
    /// A new leader has yet to announce the catalog, unless that has this digest, which the last one announced.
    catalog_owed: Option<String>,
    reader: Reader,
    repairs: Repairs,
    downloads: Downloads,
    role: Role,
    /// Among replicas: what this one would have announced if it had been leading.
    standby: Option<Standby>,
    /// The mirror holds only part of a stream's history.
    behind: bool,
    /// Kinds that were written, by this process or an earlier one.
    written: BTreeSet<Kind>,
    term: u64,
    draining: bool,
}

impl Engine {
    /// `access` is apart from the config's, because `plan` never writes.
    pub fn new(setup: Arc<Setup>, access: Access, now: Instant) -> Self {
        let mut engine = Self {
            setup,
            access,
            mirror: Mirror::new(access == Access::Write),
            plans: Plans::default(),
            catalog: Catalog::default(),
            catalog_is_stale: true,
            catalog_owed: None,
            reader: Reader::default(),
            repairs: Repairs::default(),
            downloads: Downloads::default(),
            role: Role::Following,
            standby: None,
            behind: false,
            written: BTreeSet::new(),
            term: 0,
            draining: false,
        };
        engine.use_kinds(now);
        engine
    }

    /// For a run over files. See [`Mirror::remember_every_deletion`].
    pub fn remember_every_deletion(&mut self) {
        self.mirror.remember_every_deletion();
    }

    /// Nothing counts as complete until `CaughtUp`.
    pub fn await_history(&mut self) {
        self.behind = true;
    }

    /// Also mirrors our targets of these kinds, which the config may no longer mention.
    pub fn track_written(&mut self, kinds: BTreeSet<Kind>, now: Instant) {
        self.written = kinds;
        self.use_kinds(now);
    }

    /// For a GET that the caller is about to make, and whose reply is to go into the mirror.
    pub fn probe(&mut self, key: &Key) -> Ask {
        Ask { asked: self.mirror.stamp(), purpose: Purpose::Hint(key.clone()) }
    }

    /// Takes what files say as fact, whatever the config says about confirming. Only `plan` may do that.
    pub fn suppose(&mut self, observations: Vec<Observation>, now: Instant) {
        for observation in observations {
            self.mirror.observe(observation.change);
        }
        self.step(Input::Tick, now);
    }

    pub fn step(&mut self, input: Input, now: Instant) -> Outputs {
        let mut step = Step {
            now,
            cause: Cause::default(),
            lane: Lane::Backfill,
            downloaded: None,
            is_resync: false,
            out: Pending::default(),
        };
        let mut outcome = Outcome::Ignored;
        let mut replied = None;
        let mut reconfigured = None;
        self.mirror.expire(now);
        match input {
            Input::Event(observations, cause) => {
                (step.cause, step.lane) = (cause, Lane::Fresh);
                outcome = self.fold_event(observations, &mut step);
            }
            Input::Replayed => self.mirror.assume_complete(),
            Input::Reply(ask, reply) => replied = self.fold_reply(ask, reply, &mut step),
            Input::Downloaded(download, outcome) => {
                step.downloaded = Some(download.sha256.clone());
                self.downloads.ended(&download, now);
                self.mirror.archives.put(download, outcome);
            }
            Input::Components(directory) => {
                self.catalog_is_stale |= self.catalog.directory.as_ref() != Some(&directory);
                self.catalog.directory = Some(directory);
            }
            Input::ComponentsInFile(components) => {
                let directory = self.catalog.directory.get_or_insert_default();
                for component in components {
                    directory.add(component);
                }
                self.catalog_is_stale = true;
                outcome = Outcome::Applied;
            }
            Input::Setup(setup) => reconfigured = Some(self.reconfigure(setup, now)),
            Input::Lead(state, until) => self.lead(state, until, &mut step),
            Input::CaughtUp => self.catch_up(now),
            Input::StepDown => self.step_down(),
            Input::Drain => self.draining = true,
            Input::Tick => {}
        }
        let wants_changed = self.settle(reconfigured, replied, &mut step);
        let mut downloads = Vec::new();
        if !self.draining {
            self.pump(&mut step);
            if wants_changed || self.downloads.wake_at().is_some_and(|at| at <= now) {
                let wanted = self.plans.downloads();
                self.mirror.archives.keep_only(&wanted);
                downloads = self.downloads.pump(&wanted, &self.mirror.archives, now);
            }
        }
        let Pending { results, calls, reports, diffs, .. } = step.out;
        let stamp = |(purpose, call)| {
            // A key from old marks, or from an archive, may have another version than the mirror's.
            let call = if let Call::Get(key) = &call { Call::Get(self.mirror.own_key(key)) } else { call };
            Request { ask: Ask { asked: self.mirror.stamp(), purpose }, call }
        };
        Outputs { outcome, results, requests: calls.into_iter().map(stamp).collect(), downloads, reports, diffs }
    }

    /// Extends the time until which this process may write.
    pub fn renew_lead(&mut self, until: Instant) {
        if let Role::Writing(writer) = &mut self.role {
            writer.renew(until);
        }
    }

    /// When to step with `Tick`, if nothing comes sooner.
    pub fn wake_at(&self) -> Option<Instant> {
        let writer = if let Role::Writing(writer) = &self.role { writer.wake_at() } else { None };
        let times = [writer, self.reader.wake_at(), self.downloads.wake_at(), self.repairs.wake_at()];
        times.into_iter().flatten().min().filter(|_| !self.draining)
    }

    fn use_kinds(&mut self, now: Instant) {
        if self.access == Access::None {
            self.mirror.use_kinds(Arc::new(self.setup.kinds_read()));
            return;
        }
        let mut kinds = self.setup.kinds_with(&self.written);
        catalog::discovered(&self.setup.settings.catalog, &self.mirror)
            .into_iter()
            .for_each(|(spec, _)| kinds.add_if_new(spec));
        let unlisted = self.mirror.use_kinds(Arc::new(kinds));
        self.reader.keep_only(self.mirror.kinds(), now + self.setup.settings.cluster.resync.0);
        self.reader.demand(unlisted, now);
    }

    fn reconfigure(&mut self, setup: Arc<Setup>, now: Instant) -> Reconfigured {
        let former_setup = std::mem::replace(&mut self.setup, setup);
        let former_kinds = self.mirror.kinds().clone();
        if self.setup.settings.cluster.paused && self.access == Access::Write {
            self.step_down();
        }
        self.use_kinds(now);
        // New permissions often come with a new config.
        let failures = self.reader.failures().filter(|(_, failure)| failure.class != Class::KindMissing);
        let failed: Vec<Kind> = failures.map(|(kind, _)| kind.clone()).collect();
        for kind in &failed {
            self.reader.prompt(kind, now);
        }
        Reconfigured {
            planners: self.setup.planners_changed_since(&former_setup),
            kinds: self.mirror.kinds().listed_otherwise_than(&former_kinds),
        }
    }

    fn catch_up(&mut self, now: Instant) {
        self.behind = false;
        self.standby = Some(Standby::new(self.world(), self.access));
        // A listing from before the stream was joined leaves a gap.
        if self.access != Access::None {
            self.reader.demand(self.mirror.kinds().iter().map(|spec| spec.kind.clone()), now);
        }
    }

    fn step_down(&mut self) {
        if self.is_leading() && self.standby.is_some() {
            self.standby = Some(Standby::new(self.world(), self.access));
        }
        self.role = Role::Following;
    }

    fn lead(&mut self, state: State, until: Option<Instant>, step: &mut Step) {
        match self.role {
            Role::Writing(_) | Role::Announcing(_) => {}
            Role::Following if self.access != Access::Write => {
                self.begin_announcing(String::new(), step);
                self.role = Role::Announcing(Announcer::of_everything(self.world(), &step.cause, &mut step.out));
            }
            Role::Following if self.setup.settings.cluster.paused => {}
            Role::Following => {
                self.term += 1;
                self.track_written(state.kinds.clone(), step.now);
                // Whatever the last writer did since this mirror was listed must be known before anything is written.
                self.reader.demand(self.mirror.kinds().iter().map(|spec| spec.kind.clone()), step.now);
                self.role = Role::Writing(Box::new(Writer::new(self.term, state, until, step.now)));
            }
        }
    }

    /// First come any removals that the last leader may have missed.
    fn begin_announcing(&mut self, announced_catalog: String, step: &mut Step) {
        step.out.results.extend(self.standby.iter_mut().flat_map(|standby| standby.take_removals(step.now)));
        self.catalog_owed = Some(announced_catalog);
    }

    /// Without Backstage's answer, every entity would be announced as having lost its consumers.
    fn announce_catalog_if_owed(&mut self, step: &mut Step) {
        let is_due = self.is_announcing() && !self.awaits_backstage();
        if self.catalog_owed.take_if(|_| is_due).is_some_and(|announced| announced != self.catalog.digest()) {
            let announce = |(source, entity)| Announcement::of_entity(ResultType::Updated, source, entity, &step.cause);
            step.out.results.extend(self.catalog.iter().map(announce));
        }
    }

    /// Brings plans, the catalog and decisions up to date with the mirror. Reports whether other archives are wanted.
    fn settle(
        &mut self,
        reconfigured: Option<Reconfigured>,
        replied: Option<(Purpose, Reply)>,
        step: &mut Step,
    ) -> bool {
        let (diffs, shifted) = self.mirror.take_changes();
        if step.is_resync {
            self.repairs.suspect(&self.mirror, &diffs, self.setup.settings.cluster.resync.0, step.now);
        }
        self.repairs.review(&self.mirror, step.now, &mut step.out.reports);
        if catalog::changes_kinds(&diffs) {
            self.use_kinds(step.now);
            self.catalog_is_stale = true;
        }
        let mirror = &self.mirror;
        let changed = Changed {
            diffs: &diffs,
            kinds: &shifted,
            archive: step.downloaded.as_deref(),
            config: reconfigured.as_ref(),
        };
        let revisions = self.plans.update(&self.setup, mirror, changed);
        let reconfigured = reconfigured.is_some();
        let config = self.setup.for_catalog();
        let entities = match std::mem::take(&mut self.catalog_is_stale) || reconfigured {
            true => self.catalog.rebuild(config, mirror),
            false => self.catalog.update(config, mirror, &diffs),
        };
        let wants_changed = revisions.wants_other_archives;
        // An absent CRD is looked for only while a target waits for it.
        let awaited = revisions.targets.keys().filter(|key| mirror.trouble(key.kind()) == Some(&Trouble::Dormant));
        step.out.relists.extend(awaited.map(|key| key.kind().clone()));
        let announcements = entities.iter().map(|Revision { source, entity, is_removal }| {
            let ty = if *is_removal { ResultType::Removed } else { ResultType::Updated };
            Announcement::of_entity(ty, source, entity, &step.cause)
        });
        let world = World { setup: &self.setup, mirror, plans: &self.plans };
        if self.is_announcing() {
            let is_open = self.catalog_owed.is_none();
            step.out.results.extend(announcements.filter(|result| is_open || result.ty.is_removal()));
        } else if let Some(standby) = &mut self.standby {
            standby.apply_changes(world, &revisions, reconfigured, announcements.collect(), step);
        }
        match &mut self.role {
            Role::Following => {}
            Role::Announcing(announcer) => {
                announcer.apply_changes(world, &revisions, reconfigured, &step.cause, &mut step.out)
            }
            Role::Writing(writer) => {
                if let Some((purpose, reply)) = replied {
                    writer.take_reply(world, purpose, reply, step);
                }
                writer.apply_changes(world, revisions, &diffs, reconfigured || !shifted.is_empty(), step);
            }
        }
        step.out.diffs = diffs;
        wants_changed
    }

    fn pump(&mut self, step: &mut Step) {
        if let Role::Writing(writer) = &mut self.role {
            let world = World { setup: &self.setup, mirror: &self.mirror, plans: &self.plans };
            let announced = (!writer.has_started() && self.reader.all_ended()).then(|| writer.start(world, step));
            writer.pump(world, step);
            let written = (*writer.written_kinds() != self.written).then(|| writer.written_kinds().clone());
            if let Some(digest) = announced {
                self.begin_announcing(digest, step);
            }
            if let Some(written) = written {
                self.track_written(written, step.now);
            }
        }
        self.announce_catalog_if_owed(step);
        if self.access != Access::None {
            for key in std::mem::take(&mut step.out.hints) {
                self.reader.hint(key, &Cause::default(), step.now);
            }
            step.out.relists.iter().for_each(|kind| self.reader.prompt(kind, step.now));
            self.reader.pump(self.mirror.kinds(), step.now, &mut step.out);
        }
    }
}
