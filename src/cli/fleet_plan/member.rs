//! Plans one cluster from its topic.
//!
//! Only the records of the last `fleet.staleAfter` are read. A relay lists every kind several times in that while, so
//! older ones add nothing but kinds that it has stopped relaying, whose listings would pass for the present.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{Coverage, written};
use crate::archives;
use crate::cli::Exit;
use crate::cli::report::PlanReport;
use crate::cli::report::fleet::{MemberOutcome, MemberPlan};
use crate::engine::{Engine, Input, Setup};
use crate::fleet::Loaded;
use crate::intake::kafka::BorrowedRecord;
use crate::intake::{self, Listings};
use crate::kafka::{History, HistoryReader};
use crate::object::{Change, Observation};
use crate::protocol::{Download, Downloaded, State, WrittenKinds};
use crate::settings::{Access, Fleet};

/// Planning once for many records saves planning states that the next record replaces.
const STEP_SIZE: usize = 10_000;

pub struct MemberPlanner<'a> {
    pub hub: &'a Loaded,
    pub previous: Option<&'a Loaded>,
    pub fleet: &'a Fleet,
    pub now: DateTime<Utc>,
    pub namespace: Option<&'a str>,
    /// Each is downloaded once for the whole fleet.
    pub archives: Mutex<BTreeMap<Download, Downloaded>>,
    pub runtime: Handle,
}

/// One config's engine, while a topic is read into it.
struct Replay {
    engine: Engine,
    coverage: Coverage,
    batch: Vec<Observation>,
}

impl MemberPlanner<'_> {
    /// It fails only for what ends the whole command.
    pub fn plan(&self, cluster: &str, reader: &HistoryReader) -> Result<MemberOutcome, Exit> {
        let setup = self.hub.for_member(cluster)?.setup;
        let previous = self.previous.map(|previous| previous.for_member(cluster)).transpose()?;
        let history = reader.history_since(&self.fleet.topic_of(cluster), self.now - self.fleet.stale_after.0);
        let outcome = history.and_then(|history| {
            let plan = match previous {
                _ if !history.has_any_record => return Ok(MemberOutcome::Empty),
                _ if history.is_empty() => return Ok(MemberOutcome::Stale),
                Some(previous) => self.compare(&setup, &previous.setup, reader, &history)?,
                None => self.plan_alone(&setup, reader, &history)?,
            };
            Ok(MemberOutcome::Planned(Box::new(plan)))
        });
        outcome.or_else(|error| {
            // Without Kafka, every other cluster would wait as long to fail.
            reader.topics()?;
            Ok(MemberOutcome::Unread(error.to_string()))
        })
    }

    /// A writer's state says which kinds earlier configs wrote. Here the listings have to, and if they name any that
    /// this config does not write, the topic is read again.
    fn plan_alone(&self, setup: &Arc<Setup>, reader: &HistoryReader, history: &History) -> anyhow::Result<MemberPlan> {
        let mut replay = self.replay(setup, WrittenKinds::default(), history);
        let mut former = WrittenKinds::default();
        reader.read(history, |record| {
            written::note_former_kinds(record, &setup.kinds, &mut former);
            replay.take(record);
        })?;
        if former != WrittenKinds::default() {
            replay = self.replay(setup, former, history);
            reader.read(history, |record| replay.take(record))?;
        }
        self.finish(&mut replay);
        let Replay { engine, coverage, .. } = &replay;
        let report = PlanReport::of_member(engine, coverage, self.namespace);
        Ok(MemberPlan { report, gaps: coverage.gaps(engine.world()), access: setup.settings.cluster.access })
    }

    fn compare(
        &self,
        setup: &Arc<Setup>,
        previous: &Arc<Setup>,
        reader: &HistoryReader,
        history: &History,
    ) -> anyhow::Result<MemberPlan> {
        let mut old = self.replay(previous, WrittenKinds::default(), history);
        let mut new = self.replay(setup, written::kinds_of(&previous.kinds), history);
        reader.read(history, |record| {
            old.take(record);
            new.take(record);
        })?;
        self.finish(&mut old);
        self.finish(&mut new);
        let report = PlanReport::of_difference(old.engine.world(), new.engine.world(), &new.coverage, self.namespace);
        let mut gaps = new.coverage.gaps(new.engine.world());
        gaps.unlisted_inputs.extend(old.coverage.gaps(old.engine.world()).unlisted_inputs);
        Ok(MemberPlan { report, gaps, access: setup.settings.cluster.access })
    }

    fn replay(&self, setup: &Arc<Setup>, kinds: WrittenKinds, history: &History) -> Replay {
        // Only an engine with access mirrors its targets. The requests that it makes are never sent.
        let mut engine = Engine::new(setup.clone(), Access::Read, Instant::now());
        engine.set_date(Instant::now(), self.now);
        engine.inherit(&State { kinds, ..State::default() }, Instant::now());
        engine.await_history(history.is_ordered());
        Replay { engine, coverage: Coverage::default(), batch: Vec::new() }
    }

    fn finish(&self, replay: &mut Replay) {
        replay.step();
        let engine = &mut replay.engine;
        while let Some(download) = engine.untried_downloads().pop() {
            let allowed = engine.setup().sections.pipelines.archive_urls.clone();
            // The previous config may allow other URLs, and so get other answers.
            let is_of_hub = allowed == self.hub.setup.sections.pipelines.archive_urls;
            let fetch = || self.runtime.block_on(archives::fetch(&download, allowed));
            let outcome = if is_of_hub {
                self.archives.lock().entry(download.clone()).or_insert_with(fetch).clone()
            } else {
                fetch()
            };
            engine.step(Input::Downloaded(download, outcome), Instant::now());
        }
        replay.coverage.note_untyped_secrets(engine.world().mirror);
    }
}

impl Replay {
    fn take(&mut self, record: &BorrowedRecord<'_>) {
        let intake = intake::kafka::read(record, self.engine.world().mirror.kinds(), Listings::Facts);
        self.coverage.note(&intake);
        let has_page = intake.observations.iter().any(|observation| matches!(observation.change, Change::Page(_)));
        self.batch.extend(intake.observations);
        if has_page || self.batch.len() >= STEP_SIZE {
            self.step();
        }
    }

    fn step(&mut self) {
        self.engine.observe_as_fact(std::mem::take(&mut self.batch), Instant::now());
    }
}
