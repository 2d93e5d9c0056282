//! The only way from a shard to an answer. Views and resolvers get a [`ViewerAccess`], and nothing else.
//!
//! `check` decides what a viewer may see, `visible` has the types that prove it, and `facts` lists all that can be
//! read from the engine. `index` and `changes` hand out objects too, and `namespaces` saves reviews.
//! `timeline` checks what has happened.
//!
//! # What the types enforce
//!
//! - No item here gives out the shard, the engine, the mirror, the feed or the worker's own client.
//! - An object comes out as an [`UncheckedObject`]. Its content can be read only as a [`VisibleObject`], which only
//!   [`ViewerAccess::visible_objects`] makes.
//! - Whatever else holds text from an object needs a [`VisibleKey`] or [`VisibleKeys`], which only the check makes: a
//!   verdict's message, a claim, an actor, a title or an edge in the mesh, and the mesh for Backstage.
//! - An entry of the timeline comes out only as a [`VisibleEntry`], whose target, subject and cause were each checked.
//! - A claim for a Secret comes out redacted, and a mutation can be sent only with the viewer's own token.
//!
//! # What they do not enforce
//!
//! The check is asynchronous and needs keys, so keys have to be read before it. A view must see to these points:
//!
//! - **Keys, reason codes and a target's progress are unchecked.** What is returned or counted must have passed
//!   [`ViewerAccess::keep_visible`]. That includes the far end of an edge, the subjects that claim a target, and an
//!   event type's hub, producers and consumers.
//! - **An unchecked object answers yes or no** to a selection, a uid and an owner, as an index does to a value. A view
//!   may use the answer only to drop objects before the check.
//! - **A verdict may tell of a second object.** `views::verdicts` checks that one too.
//! - **The view chooses the [`Verb`]**, and implements [`Keyed`] for its own types.
//! - **A proof names no viewer and does not expire.** It must stay within its request, and a subscription must call
//!   [`ViewerAccess::rechecked`].
//!
//! The settings, and the state of the worker and of each kind, are open to every viewer. A kind's state includes what
//! any of its objects would tell: that it has objects, what it is called, and whether it has namespaces.

mod changes;
mod check;
mod facts;
mod index;
mod namespaces;
#[cfg(test)]
mod tests;
mod timeline;
mod viewer;
mod visible;

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;

pub use changes::{ChangeQueue, UncheckedChange};
pub use check::Verb;
pub use facts::Facts;
pub use index::IndexedBy;
pub use timeline::{ListedEntry, TimelineFilter, VisibleCause, VisibleEntry, VisibleReload};
pub use viewer::Viewer;
pub use visible::{Keyed, UncheckedObject, Visible, VisibleKey, VisibleKeys, VisibleObject};

use super::Fault;
use super::limits::Budget;
use crate::cluster::Action;
use crate::object::Kinds;
use crate::shard::{Shard, Snapshot};
use index::Indexes;
use namespaces::ListableNamespaces;

/// How many items are looked up under one hold of the engine's lock. No event is taken meanwhile.
const BATCH: usize = 500;

/// A shard and the indexes on its objects, which all requests share.
pub struct IndexedShard {
    shard: Arc<Shard>,
    indexes: Indexes,
}

impl IndexedShard {
    pub fn new(shard: Arc<Shard>) -> Arc<Self> {
        let indexed = Arc::new(Self { shard, indexes: Indexes::default() });
        let maintained = indexed.clone();
        indexed.shard.spawn(async move { maintained.indexes.maintain().await });
        indexed
    }
}

/// What one viewer may read of a shard, for one answer.
#[derive(Clone)]
pub struct ViewerAccess(Arc<AnswerState>);

struct AnswerState {
    indexed: Arc<IndexedShard>,
    viewer: Viewer,
    budget: Budget,
    /// The permissions that have let something through.
    grants: Mutex<HashSet<Action>>,
    listable: ListableNamespaces,
}

impl ViewerAccess {
    pub fn new(indexed: &Arc<IndexedShard>, viewer: &Viewer, budget: Budget) -> Self {
        Self(Arc::new(AnswerState {
            indexed: indexed.clone(),
            viewer: viewer.clone(),
            budget,
            grants: Mutex::default(),
            listable: ListableNamespaces::default(),
        }))
    }

    /// The same viewer with a new budget, for a subscription's next answer.
    pub fn renewed(&self) -> Self {
        Self::new(&self.0.indexed, self.viewer(), self.budget().renewed())
    }

    pub fn viewer(&self) -> &Viewer {
        &self.0.viewer
    }

    pub fn budget(&self) -> &Budget {
        &self.0.budget
    }

    /// Where settings are read. It never waits for the engine.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.shard().snapshot()
    }

    /// The kinds that are mirrored now. It never waits for the engine.
    pub fn kinds(&self) -> Arc<Kinds> {
        self.shard().kinds()
    }

    /// Holds the engine's lock while `look` runs.
    pub fn read<T>(&self, look: impl FnOnce(Facts<'_>) -> T) -> T {
        look(Facts::new(&self.shard().engine()))
    }

    /// Looks each item up, and releases the engine's lock between batches.
    pub fn read_each<T, I: IntoIterator>(
        &self,
        items: &[T],
        look: impl Fn(Facts<'_>, &T) -> I,
    ) -> Result<Vec<I::Item>, Fault> {
        let mut found = Vec::new();
        for batch in items.chunks(BATCH) {
            self.budget().time_left()?;
            self.read(|facts| found.extend(batch.iter().flat_map(|item| look(facts, item))));
        }
        Ok(found)
    }

    fn shard(&self) -> &Shard {
        &self.0.indexed.shard
    }
}
