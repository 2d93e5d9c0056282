//! The core: one synchronous step from an input to outputs, with no I/O and no clock of its own.
//!
//! A `step` folds its input into the mirror (`fold`), plans again whatever read the change (`plans`), decides about
//! each affected target (`decision`), and lets the `reader` and the `writer` start the requests that are due.
//! `problems` announces the verdicts that need attention, and `full_announcement` all that exists. `rollouts`
//! moves changed definitions on from wave to wave, and `rule_objects` makes planners of the Rules in the mirror.
//! `leadership` says whether this engine announces and writes at all. What is too much for one step is done in
//! `slices` by later ones, and `awaiting` says which decisions have to wait for that.

mod announcement;
mod announcer;
mod awaiting;
mod cataloguing;
mod consequences;
mod decision;
mod downloads;
mod fold;
mod full_announcement;
mod leadership;
mod messages;
mod orders;
mod plans;
mod problems;
mod progress;
mod reader;
mod readiness;
mod repairs;
mod rollouts;
mod rule_entities;
mod rule_objects;
mod setup;
mod slices;
mod standby;
mod status;
mod step;
#[cfg(test)]
mod tests;
mod writer;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use chrono::{DateTime, Utc};

pub use consequences::Comeback;
pub use decision::{Decision, Effect, World};
pub use messages::{Ask, Input, Outputs, Request};
pub use orders::Orders;
#[cfg(test)]
pub use plans::{Changed, Plans};
pub use progress::{Progress, Stage};
pub use readiness::Readiness;
pub use rollouts::{RolloutReport, RolloutStep};
pub use rule_objects::LOSS_ADVICE;
pub use setup::Setup;
#[cfg(test)]
pub use step::Occasion;
pub use writer::{Backlog, call_to_release, call_to_write};

use crate::catalog::{self, Catalog};
use crate::mirror::Mirror;
use crate::object::{Key, Observation};
use crate::protocol::{Call, State, WrittenKinds};
use crate::schedule::Worklist;
use crate::settings::Access;
use downloads::Downloads;
use full_announcement::FullAnnouncement;
use leadership::Role;
use messages::Purpose;
use problems::Problems;
use reader::Reader;
use readiness::Clock;
use repairs::Repairs;
use rollouts::RolloutChecks;
use rule_entities::RuleEntities;
use rule_objects::{RuleSource, StatusWriter};
use standby::Standby;
use step::Step;

pub struct Engine {
    setup: Arc<Setup>,
    access: Access,
    mirror: Mirror,
    plans: plans::Plans,
    /// Targets that the writer or the announcer has yet to look at again.
    unreviewed: Worklist<Key, step::Occasion>,
    /// How much of one sort of work a step does.
    slice: usize,
    last_step_at: Instant,
    catalog: Catalog,
    /// The catalog has to be computed from scratch.
    catalog_is_stale: bool,
    undescribed: Worklist<Key, cataloguing::Undescribed>,
    /// What has made the catalog's inputs complete is still being described, so entities may be missing.
    catalog_has_gaps: bool,
    /// The catalog has yet to be announced, unless it has this digest, which the last writer announced.
    catalog_owed: Option<String>,
    rule_entities: RuleEntities,
    problems: Problems,
    full_announcement: Option<FullAnnouncement>,
    /// How many results wait for their turn at the sink.
    waiting_results: usize,
    readiness: Readiness,
    rollout_checks: RolloutChecks,
    /// As the fleet's latest orders have them.
    open_waves: BTreeMap<String, usize>,
    rule_source: RuleSource,
    rule_statuses: StatusWriter,
    /// The date at one instant.
    calendar: (Instant, DateTime<Utc>),
    reader: Reader,
    repairs: Repairs,
    downloads: Downloads,
    role: Role,
    /// Among replicas: what this one would have announced if it had been leading.
    standby: Option<Standby>,
    /// The mirror holds only part of a stream's history.
    is_behind: bool,
    /// Kinds that were written, by this process or an earlier one.
    written: WrittenKinds,
    /// The term of the latest writer.
    last_term: u64,
    /// The process is stopping, so no request is started.
    is_draining: bool,
}

impl Engine {
    /// `access` is apart from the config's, because `plan` never writes.
    pub fn new(setup: Arc<Setup>, access: Access, now: Instant) -> Self {
        let (rule_source, setup) = RuleSource::new(&setup);
        let mut engine = Self {
            setup,
            access,
            mirror: Mirror::new(access == Access::Write),
            plans: plans::Plans::default(),
            unreviewed: Worklist::default(),
            slice: usize::MAX,
            last_step_at: now,
            catalog: Catalog::default(),
            catalog_is_stale: true,
            undescribed: Worklist::default(),
            catalog_has_gaps: false,
            catalog_owed: None,
            rule_entities: RuleEntities::default(),
            problems: Problems::default(),
            full_announcement: None,
            waiting_results: 0,
            readiness: Readiness::default(),
            rollout_checks: RolloutChecks::default(),
            open_waves: BTreeMap::new(),
            rule_source,
            rule_statuses: StatusWriter::default(),
            calendar: (now, DateTime::UNIX_EPOCH),
            reader: Reader::default(),
            repairs: Repairs::default(),
            downloads: Downloads::default(),
            role: Role::Following,
            standby: None,
            is_behind: false,
            written: WrittenKinds::default(),
            last_term: 0,
            is_draining: false,
        };
        engine.use_kinds(now);
        engine
    }

    /// From now on a step leaves what passes this much work to ticks. Until then, each step finishes all its work.
    pub fn work_in_slices_of(&mut self, slice: usize) {
        self.slice = slice;
    }

    /// Says what the date is at that instant, so that the times in objects and in the state can be read.
    pub fn set_date(&mut self, now: Instant, date: DateTime<Utc>) {
        self.calendar = (now, date);
        self.readiness.clock = Clock::Dated(now, date);
    }

    /// In milliseconds since 1970.
    fn date_at(&self, now: Instant) -> i64 {
        let (instant, date) = self.calendar;
        (date + now.saturating_duration_since(instant)).timestamp_millis()
    }

    /// For a run over files, which are in any order and of no known time, and may show our targets.
    pub fn prepare_for_files(&mut self, now: Instant) {
        self.mirror.remember_every_deletion();
        self.readiness.clock = Clock::None;
        self.use_kinds(now);
    }

    /// Nothing counts as complete until `CaughtUp`. `is_ordered`: the history comes as it was sent, as that of one partition does.
    pub fn await_history(&mut self, is_ordered: bool) {
        self.is_behind = true;
        self.mirror.is_order_arbitrary = !is_ordered;
    }

    /// Takes from a writer's state what any role has a use for.
    pub fn inherit(&mut self, state: &State, now: Instant) {
        self.rule_source.inherit(state);
        self.track_written(state.kinds.clone(), now);
    }

    /// Also mirrors our targets of these kinds, which the config may no longer mention.
    fn track_written(&mut self, kinds: WrittenKinds, now: Instant) {
        self.written = kinds;
        self.use_kinds(now);
    }

    /// A GET for the caller to make, whose reply is to go into the mirror.
    pub fn request_to_get(&mut self, key: &Key) -> Request {
        self.request(Purpose::Hint(key.clone()), Call::Get(key.clone()))
    }

    /// Takes what files say as fact, whatever the config says about confirming. Only `plan` may do that.
    pub fn observe_as_fact(&mut self, observations: Vec<Observation>, now: Instant) -> Outputs {
        for observation in observations {
            self.mirror.observe(observation.change);
        }
        self.step(Input::Tick, now)
    }

    /// Has the mirror and the reader keep the kinds that the setup, earlier writes and the catalog need.
    fn use_kinds(&mut self, now: Instant) {
        if self.access == Access::None {
            let mut kinds = self.setup.kinds_read();
            if matches!(self.readiness.clock, Clock::None) {
                for spec in self.setup.kinds.iter() {
                    kinds.add_if_new(spec.clone());
                }
            }
            self.mirror.use_kinds(Arc::new(kinds));
            return;
        }
        let mut kinds = self.setup.kinds_with(&self.written);
        for (spec, _) in catalog::discovered(&self.setup.settings.catalog, &self.mirror) {
            kinds.add_if_new(spec);
        }
        let unlisted = self.mirror.use_kinds(Arc::new(kinds));
        self.reader.keep_only(self.mirror.kinds(), now + self.setup.settings.cluster.resync.0);
        self.reader.list_now(unlisted, now);
    }
}
