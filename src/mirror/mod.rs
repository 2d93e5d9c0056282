//! The known objects of the kinds in use, and the rule by which observations merge into them.
//!
//! Events merge by resourceVersion (`events`), so their order does not matter. The API server's answers override
//! every event that came before the request (`answers`), which heals lost and forged events. Without those answers,
//! the `listings` that events bring do the healing.

mod answers;
mod archives;
mod comparisons;
mod deletions;
mod events;
mod kind_store;
mod last_change;
mod listings;
#[cfg(test)]
mod tests;
mod unrecorded;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

pub use archives::Archives;
pub use kind_store::Trouble;
pub use unrecorded::MadeOnce;

use crate::object::{Key, Kind, KindSpec, Kinds, Object, Scope, keys_within, name};
use comparisons::Comparisons;
use deletions::Deletions;
use kind_store::{KindStore, Teller};
use unrecorded::Unrecorded;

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
    stores: BTreeMap<Kind, KindStore>,
    deletions: Deletions,
    pub archives: Archives,
    pub comparisons: Comparisons,
    pub unrecorded: Unrecorded,
    clock: Stamp,
    /// Whether to track what rests on events alone. Only a writer has a use for that.
    tracks_doubts: bool,
    /// While files or a topic's history are read, a listing that comes after an object may be far older than it.
    pub is_order_arbitrary: bool,
    diffs: Vec<Diff>,
    /// Kinds that became listed, or got into or out of trouble.
    changed_kinds: BTreeSet<Kind>,
}

impl Mirror {
    pub fn new(tracks_doubts: bool) -> Self {
        Self { tracks_doubts, ..Self::default() }
    }

    /// For a run over files, which ends, and whose events may be in any order over any span of time.
    pub fn remember_every_deletion(&mut self) {
        self.deletions.unbounded = true;
        self.is_order_arbitrary = true;
    }

    /// Returns the kinds that need a listing, because they are new or their scope or version changed.
    pub fn use_kinds(&mut self, kinds: Arc<Kinds>) -> Vec<Kind> {
        let mut former = std::mem::take(&mut self.stores);
        let mut unlisted = Vec::new();
        for spec in kinds.iter() {
            let known = former.remove(&spec.kind);
            let is_listing_valid = known.as_ref().is_some_and(|store| store.spec.lists_like(spec));
            let mut store = known.unwrap_or_else(|| KindStore::new(spec.clone()));
            store.spec = spec.clone();
            if !is_listing_valid {
                store.forget_listing();
                unlisted.push(spec.kind.clone());
            }
            self.stores.insert(spec.kind.clone(), store);
        }
        self.comparisons.keep_only(&kinds);
        self.unrecorded.keep_only(&kinds);
        self.kinds = kinds;
        unlisted
    }

    pub fn kinds(&self) -> &Arc<Kinds> {
        &self.kinds
    }

    /// Advances the logical clock, and returns its new time.
    pub fn stamp(&mut self) -> Stamp {
        self.clock.0 += 1;
        self.clock
    }

    /// Whatever is asked for from now on has a later stamp.
    pub fn clock(&self) -> Stamp {
        self.clock
    }

    /// Forgets the deletions that have been remembered for long enough.
    pub fn expire(&mut self, now: Instant) {
        self.deletions.expire(now);
    }

    /// What changed since the last call: objects, and kinds that became listed or got into or out of trouble.
    pub fn take_changes(&mut self) -> (Vec<Diff>, BTreeSet<Kind>) {
        for diff in &self.diffs {
            if diff.new.is_none() {
                self.comparisons.forget(&diff.key);
            }
        }
        (std::mem::take(&mut self.diffs), std::mem::take(&mut self.changed_kinds))
    }

    /// The key of a part gives its host. [`Self::is_doubted`] and [`Self::vouches_for`] answer for the host too.
    pub fn get(&self, key: &Key) -> Option<&Arc<Object>> {
        Some(&self.stores.get(key.kind())?.entry(key.host())?.object)
    }

    /// Whether the object is held, or was and has been deleted.
    pub fn has_heard_of(&self, key: &Key) -> bool {
        self.get(key).is_some() || self.deletions.absence(key).is_some()
    }

    /// The objects of a kind, in key order.
    pub fn objects<'a>(&'a self, kind: &Kind) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
        self.objects_in(kind, None)
    }

    /// The objects of a kind in one namespace or in all, in key order.
    pub fn objects_in<'a>(
        &'a self,
        kind: &Kind,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
        self.stores.get(kind).into_iter().flat_map(move |store| store.objects(namespace))
    }

    /// The keys of the objects and the parts that carry this instance's marks, in one namespace or in all.
    pub fn own_keys<'a>(&'a self, namespace: Option<&'a str>) -> impl Iterator<Item = &'a Key> {
        let instance = &self.kinds.instance;
        self.stores.values().flat_map(move |store| {
            let may_own = self.kinds.may_own(&store.spec.kind);
            let objects = (may_own || store.spec.kind.detail().parts).then(|| store.objects(namespace));
            objects.into_iter().flatten().flat_map(move |object| {
                let whole = (may_own && object.marks_of(instance).is_some()).then_some(&object.key);
                whole.into_iter().chain(object.parts_of(instance).map(|part| &part.key))
            })
        })
    }

    pub fn count(&self, kind: &Kind) -> usize {
        self.stores.get(kind).map_or(0, KindStore::len)
    }

    pub fn total_count(&self) -> usize {
        self.stores.values().map(KindStore::len).sum()
    }

    /// The size of the objects that events have brought, and that the API server has not given since.
    pub fn bytes_from_events(&self) -> usize {
        self.stores.values().map(|store| store.bytes_from_events).sum()
    }

    /// Equal on two replicas when they hold the same versions of the same objects.
    pub fn digest(&self, kind: &Kind) -> String {
        let parts = self.objects(kind).flat_map(|o| [o.key.namespace(), o.key.name(), o.uid(), o.version_text()]);
        name::digest(parts)
    }

    /// A listing of the kind has ended well at some time, so what is not held is taken not to exist.
    pub fn is_listed(&self, kind: &Kind) -> bool {
        self.stores.get(kind).is_some_and(|store| store.listed)
    }

    pub fn is_listed_since(&self, kind: &Kind, stamp: Stamp) -> bool {
        self.stores.get(kind).is_some_and(|store| store.listing_asked > stamp)
    }

    /// Why the latest listing of the kind did not end well.
    pub fn trouble(&self, kind: &Kind) -> Option<&Trouble> {
        self.stores.get(kind)?.trouble.as_ref()
    }

    /// Listed, and the latest listing went well: the standard for releasing anything on the kind's account.
    pub fn is_sound(&self, kind: &Kind) -> bool {
        self.is_listed(kind) && self.trouble(kind).is_none()
    }

    /// Listed, or not expected to be: it is only written, or no permission on it could be derived, or it is not in use.
    pub fn is_settled(&self, kind: &Kind) -> bool {
        self.stores.get(kind).is_none_or(|KindStore { spec, listed, trouble, .. }| {
            *listed
                || (spec.scope == Scope::Marked && trouble.is_some())
                || ((spec.delegated || spec.optional) && *trouble == Some(Trouble::Forbidden))
                || (spec.optional && self.kinds.are_only_relayed)
        })
    }

    pub fn is_complete(&self) -> bool {
        self.stores.keys().all(|kind| self.is_settled(kind))
    }

    /// An event changed what is held under the key, and the API server has not confirmed it.
    pub fn is_doubted(&self, key: &Key) -> bool {
        self.stores.get(key.kind()).is_some_and(|store| store.doubts.contains(key.host()))
    }

    /// What the mirror says about the key, presence or absence, is the API server's word.
    pub fn vouches_for(&self, key: &Key) -> bool {
        let key = key.host();
        self.stores.get(key.kind()).is_some_and(|store| {
            let knows = store.entry(key).is_some() || (store.listed && store.spec.scope == Scope::Everything);
            knows && store.doubts_overflowed_at.is_none() && !store.doubts.contains(key)
        })
    }

    /// The doubted keys of a kind, or none if there were too many to track since its last listing.
    pub fn doubts<'a>(
        &'a self,
        kind: &Kind,
        namespace: Option<&'a str>,
    ) -> Option<impl Iterator<Item = &'a Key> + use<'a>> {
        let store = self.stores.get(kind).filter(|store| store.doubts_overflowed_at.is_none())?;
        Some(keys_within(&store.doubts, namespace))
    }

    /// The same key, with its kind in the version that is mirrored.
    pub fn in_mirrored_version(&self, key: &Key) -> Key {
        self.spec(key.kind()).map_or_else(|| key.clone(), |spec| Key::new(&spec.kind, key.namespace(), key.name()))
    }

    pub fn spec(&self, kind: &Kind) -> Option<&KindSpec> {
        self.stores.get(kind).map(|store| &store.spec)
    }

    /// Sets what is held under a key, and reports whether that changed anything.
    fn put(&mut self, key: &Key, object: Option<Arc<Object>>, teller: Teller) -> bool {
        let stamp = self.stamp();
        let Some(store) = self.stores.get_mut(key.kind()) else { return false };
        if object.is_some() {
            self.deletions.forget_absence(key);
        }
        if teller == Teller::ApiServer {
            self.unrecorded.forget_recorded(key, object.as_deref(), &self.kinds.instance);
        }
        let Some(diff) = store.put(key, object, teller, stamp) else { return false };
        self.diffs.push(diff);
        true
    }

    /// How many entries of all sorts are held, for tests of boundedness.
    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        let in_stores = self.stores.values().map(|store| store.len() + store.doubts.len());
        self.deletions.footprint() + self.comparisons.len() + self.unrecorded.len() + in_stores.sum::<usize>()
    }
}
