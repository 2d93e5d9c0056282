//! The one way from the engine to an answer. The engine is private to this module, and whatever is read from it
//! passes [`Gate::admit`] before it is returned or counted.

mod access;
mod effects;
mod following;
mod index;
mod kinds;
mod mesh;
mod objects;
mod summary;
mod verdicts;
mod writing;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

pub use access::Viewer;
pub use effects::{EffectReport, EffectState};
pub use following::{ChangeType, Pulse, Watch};
pub use kinds::{KindReport, KindState, Status};
pub use mesh::Mesh;
pub use objects::Seen;
pub use summary::{NamespaceReport, Summary};
pub use verdicts::{VerdictFilter, VerdictReport};
pub use writing::Outcome;

use super::Fault;
use super::limits::Budget;
use crate::cluster::Action;
use crate::engine::Engine;
use crate::object::Kind;
use crate::shard::Shard;
use index::Indexes;
use objects::Homes;

/// How many items are looked up at a time. No event is taken meanwhile.
const BATCH: usize = 500;

/// What all requests share.
pub struct Source {
    shard: Arc<Shard>,
    indexes: Indexes,
}

impl Source {
    pub fn new(shard: Arc<Shard>) -> Arc<Self> {
        let source = Arc::new(Self { shard, indexes: Indexes::default() });
        let kept = source.clone();
        tokio::spawn(async move { kept.indexes.keep_up().await });
        source
    }
}

/// For one answer to one viewer.
#[derive(Clone)]
pub struct Gate(Arc<Inner>);

type HomesOnce = OnceCell<Result<Homes, Fault>>;

struct Inner {
    source: Arc<Source>,
    viewer: Viewer,
    budget: Budget,
    /// The permissions that have let something through.
    grants: Mutex<HashSet<Action>>,
    /// Worked out once, since a nested list asks for each parent.
    homes: Mutex<HashMap<Kind, Arc<HomesOnce>>>,
}

impl Gate {
    pub fn new(source: &Arc<Source>, viewer: &Viewer, fields: usize) -> Self {
        Self::with(source, viewer, Budget::new(fields))
    }

    fn with(source: &Arc<Source>, viewer: &Viewer, budget: Budget) -> Self {
        Self(Arc::new(Inner {
            source: source.clone(),
            viewer: viewer.clone(),
            budget,
            grants: Mutex::default(),
            homes: Mutex::default(),
        }))
    }

    /// For a subscription's next answer.
    fn renewed(&self) -> Self {
        Self::with(&self.0.source, &self.0.viewer, self.0.budget.renewed())
    }

    pub fn viewer(&self) -> &Viewer {
        &self.0.viewer
    }

    pub fn budget(&self) -> &Budget {
        &self.0.budget
    }

    fn shard(&self) -> &Shard {
        &self.0.source.shard
    }

    fn read<T>(&self, look: impl FnOnce(&Engine) -> T) -> T {
        look(&self.shard().engine())
    }

    /// Looks each item up, and lets the engine go between batches.
    fn read_each<T, I: IntoIterator>(
        &self,
        items: &[T],
        look: impl Fn(&Engine, &T) -> I,
    ) -> Result<Vec<I::Item>, Fault> {
        let mut found = Vec::new();
        for batch in items.chunks(BATCH) {
            self.budget().time_left()?;
            self.read(|engine| found.extend(batch.iter().flat_map(|item| look(engine, item))));
        }
        Ok(found)
    }
}
