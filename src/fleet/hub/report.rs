//! Keeps one cluster's summary and entities in the directory. It compares what the directory has with what it should
//! have, so a lost record, or a late one from the last owner, is put right.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Hub;
use super::brake::Ledger;
use super::records::{self, AttentionCount, Counts, Entry, PackedEntities, Phase, RolloutStanding, Summary};
use crate::engine::{Engine, Input, Orders};
use crate::intake::MAX_BATCH_BYTES;
use crate::object::Kind;
use crate::settings::{Access, ClusterSettings};
use crate::shard::Shard;

/// The least time between two counts of a cluster. A large one waits so many times as long as its count has taken.
const COUNT_EVERY: Duration = Duration::from_secs(2);
const PAUSE_PER_COUNTING_TIME: u32 = 50;
/// How long a record may take to come back from the topic, before it is written again.
const ECHO_WITHIN: Duration = Duration::from_secs(3);
/// A summary in which only the last event's time has changed is written once in this part of `fleet.staleAfter`.
const TIMES_PER_STALE_AFTER: u32 = 50;
/// How long a new writer has to find again the deletions that the last one reported.
const FIND_DELETIONS_WITHIN: Duration = Duration::from_mins(1);

pub struct Reporter {
    hub: Arc<Hub>,
    cluster: String,
    epoch: i64,
    /// The cluster has been forgotten, and has sent nothing since. Any summary would bring it back.
    pub is_dormant: bool,
    pub summary: Summary,
    written: Option<(Summary, Instant)>,
    /// The shard's change count at the last count, and when the next may be made.
    counted: Option<(u64, Instant)>,
    counted_phase: (Phase, Option<String>),
    packed: Option<Packed>,
    ledger: Ledger,
    /// While the engine is the writer: by when its waiting deletions are taken to be all.
    deletions_known_by: Option<Instant>,
    orders: Orders,
}

/// The entities that were last packed.
struct Packed {
    generation: u64,
    digest: String,
    at: Instant,
}

pub fn counts_of(engine: &Engine) -> Counts {
    let world = engine.world();
    let urgent = engine.verdict_counts().into_iter().filter(|((_, reason), _)| reason.needs_attention());
    let attention = urgent.map(|((planner, reason), count)| AttentionCount {
        planner: planner.to_owned(),
        reason: reason.to_string(),
        count,
    });
    Counts {
        are_whole: engine.is_complete(),
        objects: world.mirror.total_count(),
        targets: world.plans.winners().count(),
        attention: attention.collect(),
    }
}

/// For an engine that has read its topic's history.
fn phase_of(engine: &Engine) -> (Phase, Option<String>) {
    let mirror = engine.world().mirror;
    if let Some((_, verdict, _)) = engine.kind_verdicts().into_iter().find(|(kind, ..)| kind == Kind::namespace()) {
        return (Phase::Unreachable, Some(verdict.message));
    }
    if !engine.is_ready() {
        return (Phase::CatchingUp, Some("its API server has yet to answer the first listings".to_owned()));
    }
    let unlisted = mirror.kinds().iter().filter(|spec| !mirror.is_settled(&spec.kind));
    let unlisted: Vec<String> = unlisted.map(|spec| spec.group_resource()).collect();
    let lack = unlisted.first().map(|first| match unlisted.len() {
        1 => format!("there is no complete listing of {first}"),
        count => format!("there is no complete listing of {first} and {} more kinds", count - 1),
    });
    (Phase::Live, lack)
}

impl Reporter {
    /// It goes on from what the last owner has said.
    pub fn new(hub: &Arc<Hub>, cluster: &str) -> Self {
        let directory = hub.directory();
        let fresh = || Summary { first_seen: records::now(), ..Summary::default() };
        let mut summary = directory.summaries.get(cluster).map_or_else(fresh, |former| Summary::clone(former));
        summary.owner.clone_from(&hub.url);
        summary.phase = Phase::CatchingUp;
        summary.reason = Some("its topic is being read".to_owned());
        summary.is_complete = false;
        Self {
            hub: hub.clone(),
            cluster: cluster.to_owned(),
            epoch: directory.epoch_of(cluster),
            ledger: Ledger::inherit(summary.deletions.clone()),
            is_dormant: directory.forgotten.contains_key(cluster) && !directory.summaries.contains_key(cluster),
            counted_phase: (summary.phase, summary.reason.clone()),
            summary,
            written: None,
            counted: None,
            packed: None,
            deletions_known_by: None,
            orders: Orders::default(),
        }
    }

    pub fn is_forgotten_since(&self) -> bool {
        self.hub.directory().epoch_of(&self.cluster) != self.epoch
    }

    pub fn take_settings(&mut self, settings: &ClusterSettings) {
        self.summary.access = settings.cluster.access;
        self.summary.labels.clone_from(&settings.cluster.labels);
        if settings.cluster.access == Access::Write {
            self.summary.not_writing_since.get_or_insert_with(records::now);
        } else {
            self.summary.not_writing_since = None;
            self.summary.rollouts.clear();
        }
    }

    pub fn take_failure(&mut self, reason: &str) {
        self.summary.phase = Phase::Failed;
        self.summary.reason = Some(reason.to_owned());
        self.summary.is_complete = false;
        if self.summary.access == Access::Write {
            self.summary.not_writing_since.get_or_insert_with(records::now);
        }
    }

    /// Brings the summary and the entities up to date with a shard that has read its topic's history.
    pub async fn observe(&mut self, shard: &Arc<Shard>, is_lagging: bool) {
        if self.summary.access == Access::Write {
            self.exchange_with_writer(shard);
            self.summary.deletions.clone_from(&self.ledger.reported);
        }
        self.count_if_due(shard).await;
        let lacks_lease = self.summary.not_writing_since.is_some() && !shard.snapshot().settings().cluster.paused;
        (self.summary.phase, self.summary.reason) = match self.counted_phase.clone() {
            (Phase::Live, _) if is_lagging => {
                (Phase::CatchingUp, Some("its events come faster than they are taken in".to_owned()))
            }
            (Phase::Live, None) if lacks_lease => {
                (Phase::Live, Some("nothing is written, since the hub does not hold its Lease".to_owned()))
            }
            as_counted => as_counted,
        };
    }

    /// Whether the last count still holds.
    pub fn has_counted(&self, shard: &Shard) -> bool {
        self.counted.is_some_and(|(known, _)| known == shard.change_count())
    }

    async fn count_if_due(&mut self, shard: &Arc<Shard>) {
        let changes = shard.change_count();
        let is_changed = !self.has_counted(shard);
        if self.counted.is_some_and(|(_, next)| Instant::now() < next) || !(is_changed || self.are_entities_lost()) {
            return;
        }
        let known_generation = self.packed.as_ref().filter(|_| !self.are_entities_lost()).map(|it| it.generation);
        let count = move |shard: &Arc<Shard>| {
            let began = Instant::now();
            let engine = shard.engine();
            let generation = engine.catalog().generation();
            let is_whole = engine.setup().settings.catalog.enabled && engine.is_catalog_complete();
            let entities = (is_whole && known_generation != Some(generation)).then(|| engine.catalog().sorted());
            let seen = (phase_of(&engine), counts_of(&engine));
            drop(engine);
            let size: usize =
                entities.iter().flatten().map(|entity| entity.reference.len() + entity.json.len() + 2).sum();
            if size > MAX_BATCH_BYTES {
                shard.fail(format!("its entities come to more than {} MiB", MAX_BATCH_BYTES >> 20));
            }
            (seen, entities.map(|entities| (generation, PackedEntities::pack(&entities))), began.elapsed())
        };
        let Some(((phase, counts), entities, took)) = shard.in_turn(count).await else { return };
        if shard.is_closed() {
            return;
        }
        self.counted = Some((changes, Instant::now() + COUNT_EVERY.max(took * PAUSE_PER_COUNTING_TIME)));
        self.counted_phase = phase;
        self.summary.is_complete = counts.are_whole;
        if counts.are_whole || !self.summary.counts.are_whole {
            self.summary.counts = counts;
        }
        if let Some((generation, entities)) = entities {
            self.write_entities(shard, generation, entities).await;
        }
    }

    fn digest_in_directory(&self) -> Option<String> {
        self.hub.directory().entities.get(&self.cluster).map(|entities| entities.digest.clone())
    }

    fn are_entities_lost(&self) -> bool {
        let is_lost = |packed: &Packed| self.digest_in_directory().as_ref() != Some(&packed.digest);
        self.packed.as_ref().is_some_and(|packed| packed.at.elapsed() > ECHO_WITHIN && is_lost(packed))
    }

    async fn write_entities(&mut self, shard: &Shard, generation: u64, entities: PackedEntities) {
        let digest = entities.digest.clone();
        let is_on_its_way = self.packed.as_ref().is_some_and(|packed| packed.at.elapsed() <= ECHO_WITHIN);
        if is_on_its_way || self.digest_in_directory().as_ref() != Some(&digest) {
            let entry = Entry::Entities { cluster: self.cluster.clone(), epoch: self.epoch, value: Some(entities) };
            if self.hub.write(entry).await.is_err_and(|error| error.too_large) {
                shard.fail("its entities do not fit in a record; raise the directory topic's max.message.bytes".into());
            }
        }
        self.packed = Some(Packed { generation, digest, at: Instant::now() });
    }

    /// Gives the engine the fleet's orders, and takes in its rollouts and its waiting deletions.
    fn exchange_with_writer(&mut self, shard: &Arc<Shard>) {
        let now = records::now();
        if !shard.engine().is_writer(Instant::now()) {
            self.ledger = Ledger::inherit(std::mem::take(&mut self.ledger.reported));
            self.deletions_known_by = None;
            self.summary.not_writing_since.get_or_insert(now);
            return;
        }
        self.summary.not_writing_since = None;
        let overview = self.hub.overview();
        let mut orders = Orders {
            open_waves: overview.rollouts.iter().map(|it| (it.revision.clone(), it.open_waves)).collect(),
            deletions: self.orders.deletions.clone(),
        };
        if overview.clusters.get(&self.cluster).is_some_and(|view| view.summary.deletions == self.ledger.reported) {
            orders.deletions = self.ledger.decide(&overview.deletions, self.hub.config().fleet.max_deletes, now);
        }
        // A new writer has not had the former orders.
        if orders != self.orders || !orders.deletions.is_empty() {
            shard.step(Input::Orders(orders.clone()));
            self.orders = orders;
        }
        let engine = shard.engine();
        let Some(waiting) = engine.waiting_deletions() else { return };
        // A hold keeps its approval only if the same deletions are found again, so they are taken in all at once.
        let known_by = self.deletions_known_by.get_or_insert(Instant::now() + FIND_DELETIONS_WITHIN);
        if engine.have_all_deletions_asked() || self.ledger.reported.is_empty() || *known_by <= Instant::now() {
            *known_by = Instant::now();
            self.ledger.update(&waiting, |planner| engine.knows_deletions_of(planner), now);
        }
        let rollouts = engine.rollouts(Instant::now());
        self.summary.rollouts = rollouts.iter().map(|it| (it.name.clone(), RolloutStanding::of(it))).collect();
    }

    /// Writes the summary, unless the directory has it or soon will.
    pub async fn write(&mut self) {
        let in_directory = self.hub.directory().summaries.get(&self.cluster).cloned();
        if let Some((written, at)) = &self.written
            && (at.elapsed() < ECHO_WITHIN || in_directory.as_deref() == Some(written))
        {
            let is_time_due = at.elapsed() >= self.hub.config().fleet.stale_after.0 / TIMES_PER_STALE_AFTER;
            let last_event = self.summary.last_event;
            if *written == self.summary || (!is_time_due && Summary { last_event, ..written.clone() } == self.summary) {
                return;
            }
        }
        if self.is_dormant || !self.hub.is_confirmed() {
            return;
        }
        let value = Some(self.summary.clone().into());
        if self.hub.write(Entry::Summary { cluster: self.cluster.clone(), epoch: self.epoch, value }).await.is_ok() {
            self.written = Some((self.summary.clone(), Instant::now()));
        }
    }
}
