//! Indexes on whatever labels and fields are asked for. One is built at its first use, follows the feed from then
//! on, and is dropped when it goes unused. Events pay only for putting a change in its queue.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc::Receiver;

use super::Gate;
use crate::mirror::Diff;
use crate::object::{Key, Kind, Kinds, Object};
use crate::query::Fault;
use crate::shard::{Interest, Shard};
use crate::syntax::path::Path;
use crate::syntax::{json, path};

const MAX_INDEXES: usize = 16;
const IDLE: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Probe {
    Label(String),
    Field(Path),
    /// The users and groups that a RoleBinding names.
    Subjects,
}

impl Probe {
    fn values(&self, object: &Object) -> Vec<String> {
        let name_of = |subject: &Value| match (json::text(subject, "/kind"), json::text(subject, "/name")) {
            ("ServiceAccount", name) => {
                let home = Some(json::text(subject, "/namespace")).filter(|home| !home.is_empty());
                format!("system:serviceaccount:{}:{name}", home.unwrap_or(object.key.namespace()))
            }
            (_, name) => name.to_owned(),
        };
        match self {
            Self::Label(key) => object.labels.get(key).map(str::to_owned).into_iter().collect(),
            Self::Field(path) => path.find(&object.value()).into_iter().filter_map(path::as_text).collect(),
            Self::Subjects => json::items(&object.value(), "/subjects").iter().map(name_of).collect(),
        }
    }
}

struct Index {
    probe: Probe,
    /// A new config can drop a kind's objects without a word to the feed.
    kinds: Arc<Kinds>,
    changes: Receiver<Diff>,
    objects: HashMap<String, BTreeMap<Key, Arc<Object>>>,
}

impl Index {
    fn build(shard: &Shard, kind: &Kind, probe: &Probe) -> Self {
        let engine = shard.engine();
        let mirror = engine.world().mirror;
        let changes = shard.feed.subscribe(Interest { kind: Some(kind.clone()), namespace: None });
        let (kinds, objects): (_, Vec<_>) = (shard.kinds(), mirror.objects(kind).cloned().collect());
        drop(engine);
        let mut index = Self { probe: probe.clone(), kinds, changes, objects: HashMap::new() };
        objects.into_iter().for_each(|object| index.add(&object));
        index
    }

    fn add(&mut self, object: &Arc<Object>) {
        for value in self.probe.values(object) {
            self.objects.entry(value).or_default().insert(object.key.clone(), object.clone());
        }
    }

    /// Reports whether no change has been missed.
    fn catch_up(&mut self) -> bool {
        while !self.changes.is_closed()
            && let Ok(Diff { key, old, new }) = self.changes.try_recv()
        {
            for value in old.iter().flat_map(|old| self.probe.values(old)) {
                if self.objects.get_mut(&value).is_some_and(|keys| keys.remove(&key).is_some() && keys.is_empty()) {
                    self.objects.remove(&value);
                }
            }
            new.inspect(|new| self.add(new));
        }
        !self.changes.is_closed()
    }
}

#[derive(Clone)]
struct Entry {
    used: Instant,
    index: Arc<Mutex<Option<Index>>>,
}

#[derive(Default)]
pub struct Indexes(Mutex<HashMap<(Kind, Probe), Entry>>);

impl Indexes {
    fn entry(&self, kind: &Kind, probe: &Probe) -> Entry {
        let (mut entries, used) = (self.0.lock(), Instant::now());
        let entry =
            entries.entry((kind.clone(), probe.clone())).or_insert_with(|| Entry { used, index: Arc::default() });
        entry.used = used;
        let entry = entry.clone();
        if entries.len() > MAX_INDEXES {
            let oldest = entries.iter().min_by_key(|(_, entry)| entry.used).map(|(name, _)| name.clone());
            oldest.map(|name| entries.remove(&name));
        }
        entry
    }

    /// For ever, so that no index holds on to objects that the mirror has let go.
    pub async fn keep_up(&self) {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            self.0.lock().retain(|_, entry| entry.used.elapsed() < IDLE);
            let entries: Vec<Entry> = self.0.lock().values().cloned().collect();
            for entry in entries {
                crate::query::aside(|| entry.index.lock().take_if(|index| !index.catch_up()));
            }
        }
    }
}

impl Gate {
    /// In key order, and not yet admitted.
    pub(super) fn look_up(&self, kind: &Kind, probe: &Probe, value: &str) -> Result<Vec<Arc<Object>>, Fault> {
        self.budget().time_left()?;
        let (entry, kinds) = (self.0.source.indexes.entry(kind, probe), self.shard().kinds());
        let mut held = entry.index.lock();
        held.take_if(|index| !Arc::ptr_eq(&index.kinds, &kinds) || !index.catch_up());
        let index = held.get_or_insert_with(|| Index::build(self.shard(), kind, probe));
        Ok(index.objects.get(value).into_iter().flat_map(BTreeMap::values).cloned().collect())
    }
}
