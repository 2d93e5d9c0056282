//! Indexes on whatever labels and fields are asked for. One is built at its first use, follows the feed from then
//! on, and is dropped when it goes unused. Events pay only for putting a change in its queue.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;

use super::{UncheckedObject, ViewerAccess};
use crate::mirror::Diff;
use crate::object::{Key, Kind, Kinds, Object};
use crate::query::{Fault, without_blocking_events};
use crate::shard::{Changes, Interest, Shard};
use crate::syntax::path::Path;
use crate::syntax::{json, path};

const MAX_INDEXES: usize = 16;
const IDLE: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum IndexedBy {
    Label(String),
    Field(Path),
    /// The users and groups that a RoleBinding names.
    BindingSubjects,
}

impl IndexedBy {
    /// The values under which the object is found.
    fn values(&self, object: &Object) -> Vec<String> {
        match self {
            Self::Label(key) => object.labels.get(key).map(str::to_owned).into_iter().collect(),
            Self::Field(path) => path.find(&object.value()).into_iter().filter_map(path::as_text).collect(),
            Self::BindingSubjects => {
                let binding = object.value();
                let subjects = json::items(&binding, "/subjects").iter();
                subjects.map(|subject| user_or_group(subject, object.key.namespace())).collect()
            }
        }
    }
}

/// The name that a token review gives to one of a RoleBinding's subjects.
fn user_or_group(subject: &Value, binding_namespace: &str) -> String {
    let name = json::text(subject, "/name");
    if json::text(subject, "/kind") != "ServiceAccount" {
        return name.to_owned();
    }
    let namespace = match json::text(subject, "/namespace") {
        "" => binding_namespace,
        own => own,
    };
    format!("system:serviceaccount:{namespace}:{name}")
}

struct Index {
    by: IndexedBy,
    /// The mirror's kinds when the index was built. A new config can drop a kind's objects without telling the feed.
    kinds: Arc<Kinds>,
    changes: Changes,
    objects: HashMap<String, BTreeMap<Key, Arc<Object>>>,
}

impl Index {
    fn build(shard: &Shard, kind: &Kind, by: &IndexedBy) -> Self {
        let engine = shard.engine();
        let mirror = engine.world().mirror;
        let changes = shard.feed.subscribe("(indexes)", Interest { kind: Some(kind.clone()), namespace: None });
        let kinds = mirror.kinds().clone();
        let objects: Vec<Arc<Object>> = mirror.objects(kind).cloned().collect();
        drop(engine);
        let mut index = Self { by: by.clone(), kinds, changes, objects: HashMap::new() };
        for object in objects {
            index.add(&object);
        }
        index
    }

    fn add(&mut self, object: &Arc<Object>) {
        for value in self.by.values(object) {
            self.objects.entry(value).or_default().insert(object.key.clone(), object.clone());
        }
    }

    fn remove(&mut self, key: &Key, object: &Object) {
        for value in self.by.values(object) {
            let Some(objects) = self.objects.get_mut(&value) else { continue };
            objects.remove(key);
            if objects.is_empty() {
                self.objects.remove(&value);
            }
        }
    }

    /// Applies the changes that are waiting. Returns false if the queue has overflowed, so that some were missed.
    fn catch_up(&mut self) -> bool {
        while let Some(Diff { key, old, new }) = self.changes.take_next() {
            if let Some(old) = old {
                self.remove(&key, &old);
            }
            if let Some(new) = new {
                self.add(&new);
            }
        }
        !self.changes.is_cut_off()
    }
}

/// An index has a lock of its own, so that building one holds up no other. None until it is built.
type SharedIndex = Arc<Mutex<Option<Index>>>;

struct IndexEntry {
    last_used: Instant,
    index: SharedIndex,
}

#[derive(Default)]
pub(super) struct Indexes(Mutex<HashMap<(Kind, IndexedBy), IndexEntry>>);

impl Indexes {
    /// Beyond the bound, a new index replaces the one that has gone unused for longest.
    fn get_or_add(&self, kind: &Kind, by: &IndexedBy) -> SharedIndex {
        let mut entries = self.0.lock();
        let now = Instant::now();
        let unbuilt = || IndexEntry { last_used: now, index: Arc::default() };
        let entry = entries.entry((kind.clone(), by.clone())).or_insert_with(unbuilt);
        entry.last_used = now;
        let index = entry.index.clone();
        if entries.len() > MAX_INDEXES
            && let Some((oldest, _)) = entries.iter().min_by_key(|(_, entry)| entry.last_used)
        {
            let oldest = oldest.clone();
            entries.remove(&oldest);
        }
        index
    }

    /// Drops idle indexes and updates the rest, for ever, so that none keeps objects that the mirror has let go.
    pub async fn maintain(&self) {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            self.0.lock().retain(|_, entry| entry.last_used.elapsed() < IDLE);
            let indexes: Vec<SharedIndex> = self.0.lock().values().map(|entry| entry.index.clone()).collect();
            for index in indexes {
                without_blocking_events(|| index.lock().take_if(|index| !index.catch_up()));
            }
        }
    }
}

impl ViewerAccess {
    /// The kind's objects that have this value, in key order.
    pub fn look_up(&self, kind: &Kind, by: &IndexedBy, value: &str) -> Result<Vec<UncheckedObject>, Fault> {
        self.budget().time_left()?;
        let shared = self.0.indexed.indexes.get_or_add(kind, by);
        let kinds = self.kinds();
        let mut held = shared.lock();
        held.take_if(|index| !Arc::ptr_eq(&index.kinds, &kinds) || !index.catch_up());
        let index = held.get_or_insert_with(|| Index::build(self.shard(), kind, by));
        let found = index.objects.get(value).into_iter().flat_map(BTreeMap::values);
        Ok(found.cloned().map(UncheckedObject).collect())
    }
}
