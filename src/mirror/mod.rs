//! The known objects of the kinds in use, and the rule by which observations merge into them.
//!
//! Events merge by resourceVersion (`events`), so their order does not matter. The API server's answers override
//! every event that came before the request (`answers`), which heals lost and forged events.

mod answers;
mod archives;
mod deletions;
mod events;
mod shelf;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

pub use archives::Archives;
pub use shelf::Trouble;

use crate::object::{Actor, Key, Kind, KindSpec, Kinds, Object, Scope, Selector, name};
use deletions::Deletions;
use shelf::Shelf;

/// A logical clock that orders what the mirror received and what the engine asked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Stamp(u64);

/// A visible change to the mirror.
#[derive(Debug, Clone)]
pub struct Diff {
    pub key: Key,
    pub old: Option<Arc<Object>>,
    pub new: Option<Arc<Object>>,
}

#[derive(Default)]
pub struct Mirror {
    kinds: Arc<Kinds>,
    shelves: BTreeMap<Kind, Shelf>,
    deletions: Deletions,
    pub archives: Archives,
    clock: Stamp,
    /// Whether to track what rests on events alone. Only a writer has a use for that.
    tracks_doubts: bool,
    diffs: Vec<Diff>,
    /// Kinds that became listed, or got into or out of trouble.
    shifted: BTreeSet<Kind>,
}

impl Mirror {
    pub fn new(tracks_doubts: bool) -> Self {
        Self { tracks_doubts, ..Self::default() }
    }

    /// For a run over files, which ends, and whose events may be in any order over any span of time.
    pub fn remember_every_deletion(&mut self) {
        self.deletions.unbounded = true;
    }

    /// Returns the kinds that need a listing, because they are new or their scope or version changed.
    pub fn use_kinds(&mut self, kinds: Arc<Kinds>) -> Vec<Kind> {
        let (mut former, mut unlisted) = (std::mem::take(&mut self.shelves), Vec::new());
        for spec in kinds.iter() {
            let known = former.remove(&spec.kind);
            let same = known.as_ref().is_some_and(|shelf| shelf.spec.lists_like(spec));
            let mut shelf = known.unwrap_or_else(|| Shelf::new(spec.clone()));
            shelf.spec = spec.clone();
            if !same {
                shelf.forget_listing();
                unlisted.push(spec.kind.clone());
            }
            self.shelves.insert(spec.kind.clone(), shelf);
        }
        self.kinds = kinds;
        unlisted
    }

    pub fn kinds(&self) -> &Arc<Kinds> {
        &self.kinds
    }

    pub fn stamp(&mut self) -> Stamp {
        self.clock.0 += 1;
        self.clock
    }

    /// Whatever is asked for from now on has a later stamp.
    pub fn clock(&self) -> Stamp {
        self.clock
    }

    pub fn expire(&mut self, now: Instant) {
        self.deletions.advance(now);
    }

    /// What changed since the last call.
    pub fn take_changes(&mut self) -> (Vec<Diff>, BTreeSet<Kind>) {
        (std::mem::take(&mut self.diffs), std::mem::take(&mut self.shifted))
    }

    pub fn get(&self, key: &Key) -> Option<&Arc<Object>> {
        Some(&self.shelves.get(key.kind())?.slot(key)?.object)
    }

    /// Whether the object is held, or was and has been deleted.
    pub fn has_heard_of(&self, key: &Key) -> bool {
        self.get(key).is_some() || self.deletions.tomb(key).is_some()
    }

    /// Who produced the version that is held, if an audit event has said so.
    pub fn actor(&self, key: &Key) -> Option<&Arc<Actor>> {
        let slot = self.shelves.get(key.kind())?.slot(key)?;
        slot.actor.as_ref().filter(|actor| actor.version == slot.object.version)
    }

    /// In key order.
    pub fn objects<'a>(&'a self, kind: &Kind) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
        self.objects_in(kind, None)
    }

    /// In one namespace or in all, in key order.
    pub fn objects_in<'a>(
        &'a self,
        kind: &Kind,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
        self.shelves.get(kind).into_iter().flat_map(move |shelf| shelf.objects(namespace))
    }

    pub fn select(&self, kind: &Kind, namespace: Option<&str>, selector: &Selector) -> Vec<Arc<Object>> {
        self.objects_in(kind, namespace).filter(|object| selector.matches(&object.labels)).cloned().collect()
    }

    /// The objects that carry this instance's marks, in one namespace or in all.
    pub fn own_objects<'a>(&'a self, namespace: Option<&'a str>) -> impl Iterator<Item = &'a Arc<Object>> {
        let objects = self
            .shelves
            .values()
            .filter(|shelf| self.kinds.may_own(&shelf.spec.kind))
            .flat_map(move |shelf| shelf.objects(namespace));
        objects.filter(|object| object.marks_of(&self.kinds.instance).is_some())
    }

    pub fn count(&self, kind: &Kind) -> usize {
        self.shelves.get(kind).map_or(0, Shelf::len)
    }

    /// Equal on two replicas when they hold the same versions of the same objects.
    pub fn digest(&self, kind: &Kind) -> String {
        let parts = self.objects(kind).flat_map(|o| [o.key.namespace(), o.key.name(), o.uid(), o.version_text()]);
        name::digest(parts)
    }

    /// A listing of the kind has ended well at some time, so what is not held is taken not to exist.
    pub fn is_listed(&self, kind: &Kind) -> bool {
        self.shelves.get(kind).is_some_and(|shelf| shelf.listed)
    }

    pub fn is_listed_since(&self, kind: &Kind, stamp: Stamp) -> bool {
        self.shelves.get(kind).is_some_and(|shelf| shelf.listing_asked > stamp)
    }

    /// Why the latest listing of the kind did not end well.
    pub fn trouble(&self, kind: &Kind) -> Option<&Trouble> {
        self.shelves.get(kind)?.trouble.as_ref()
    }

    /// Listed, and the latest listing went well: the standard for releasing anything on the kind's account.
    pub fn is_sound(&self, kind: &Kind) -> bool {
        self.is_listed(kind) && self.trouble(kind).is_none()
    }

    /// Listed, or not expected to be: it is only written, or no permission on it could be derived, or it is not in use.
    pub fn is_settled(&self, kind: &Kind) -> bool {
        self.shelves.get(kind).is_none_or(|Shelf { spec, listed, trouble, .. }| {
            *listed
                || (spec.scope == Scope::Marked && trouble.is_some())
                || (spec.delegated && *trouble == Some(Trouble::Forbidden))
        })
    }

    pub fn is_complete(&self) -> bool {
        self.shelves.keys().all(|kind| self.is_settled(kind))
    }

    /// An event changed what is held under the key, and the API server has not confirmed it.
    pub fn is_doubted(&self, key: &Key) -> bool {
        self.shelves.get(key.kind()).is_some_and(|shelf| shelf.doubts.contains(key))
    }

    /// What the mirror says about the key, presence or absence, is the API server's word.
    pub fn vouches_for(&self, key: &Key) -> bool {
        self.shelves.get(key.kind()).is_some_and(|shelf| {
            let knows = shelf.slot(key).is_some() || (shelf.listed && shelf.spec.scope == Scope::Everything);
            knows && shelf.flooded.is_none() && !shelf.doubts.contains(key)
        })
    }

    /// The doubted keys of a kind, or none if there were too many to track since its last listing.
    pub fn doubts<'a>(
        &'a self,
        kind: &Kind,
        namespace: Option<&'a str>,
    ) -> Option<impl Iterator<Item = &'a Key> + use<'a>> {
        let shelf = self.shelves.get(kind).filter(|shelf| shelf.flooded.is_none())?;
        Some(shelf::within(&shelf.doubts, namespace))
    }

    /// The same key, with its kind in the version that is mirrored.
    pub fn own_key(&self, key: &Key) -> Key {
        self.spec(key.kind()).map_or_else(|| key.clone(), |spec| Key::new(&spec.kind, key.namespace(), key.name()))
    }

    pub fn spec(&self, kind: &Kind) -> Option<&KindSpec> {
        self.shelves.get(kind).map(|shelf| &shelf.spec)
    }

    /// Sets what is held under a key, and reports whether that changed anything.
    fn put(&mut self, key: &Key, object: Option<Arc<Object>>) -> bool {
        let stamp = self.stamp();
        let Some(shelf) = self.shelves.get_mut(key.kind()) else { return false };
        if object.is_some() {
            self.deletions.exhume(key);
        }
        let diff = shelf.put(key, object, stamp);
        let changed = diff.is_some();
        self.diffs.extend(diff);
        changed
    }

    /// How many records of all sorts are held, for tests of boundedness.
    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.deletions.footprint() + self.shelves.values().map(|shelf| shelf.len() + shelf.doubts.len()).sum::<usize>()
    }
}
