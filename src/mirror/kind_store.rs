//! The objects of one kind, and how well that kind is known.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::sync::Arc;

use super::last_change::LastChange;
use super::{Diff, Stamp};
use crate::object::{Key, KeyMap, KindSpec, Object, Version};

/// Why a kind could not be listed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trouble {
    /// The API server does not serve it: its CRD is absent.
    Dormant,
    Forbidden,
    Failed,
}

pub struct HeldObject {
    pub object: Arc<Object>,
    /// When the mirror last received something that set this entry.
    pub stamp: Stamp,
    pub last_change: Option<Box<LastChange>>,
    /// An event has brought it, and the API server has not given it since.
    is_from_event: bool,
}

impl HeldObject {
    fn bytes_from_event(&self) -> usize {
        if self.is_from_event { self.object.size() } else { 0 }
    }
}

/// The latest complete listing. Whatever is no newer and was not in it no longer exists.
pub struct Floor {
    pub version: Option<Version>,
    pub stamp: Stamp,
    /// Members whose content the listing left out.
    pub exempt: HashSet<Key>,
}

/// A listing whose pages are not all in.
#[derive(Default)]
pub struct PartialListing {
    pub id: String,
    /// When its first page was received.
    pub began: Stamp,
    pub pages: HashSet<u64>,
    pub members: HashSet<Key>,
    pub exempt: HashSet<Key>,
}

/// The complete listings that events have brought lately, whatever their versions.
#[derive(Default)]
pub struct PastListings {
    /// The latest comes first.
    pub ids: VecDeque<String>,
    /// When the first page of the latest was received.
    pub began: Stamp,
    pub version: Option<Version>,
    /// What the latest left out, and could not remove because of its version.
    pub missed: HashSet<Key>,
}

/// Who has told the mirror of an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Teller {
    Event,
    ApiServer,
}

pub struct KindStore {
    pub spec: KindSpec,
    entries: KeyMap<HeldObject>,
    pub floor: Option<Floor>,
    pub partials: VecDeque<PartialListing>,
    pub past_listings: PastListings,
    /// The size of the objects that rest on events alone.
    pub bytes_from_events: usize,
    pub listed: bool,
    /// When the worker's latest complete listing was asked for.
    pub listing_asked: Stamp,
    pub trouble: Option<Trouble>,
    /// The keys that an event has changed, and that the API server has not confirmed since.
    pub doubts: BTreeSet<Key>,
    /// When `doubts` overflowed and was dropped. Until a later listing, nothing is vouched for.
    pub doubts_overflowed_at: Option<Stamp>,
}

impl KindStore {
    pub fn new(spec: KindSpec) -> Self {
        Self {
            spec,
            entries: KeyMap::default(),
            floor: None,
            partials: VecDeque::new(),
            past_listings: PastListings::default(),
            bytes_from_events: 0,
            listed: false,
            listing_asked: Stamp::default(),
            trouble: None,
            doubts: BTreeSet::new(),
            doubts_overflowed_at: None,
        }
    }

    pub fn forget_listing(&mut self) {
        self.listed = false;
        self.trouble = None;
        self.floor = None;
        self.partials.clear();
        self.past_listings = PastListings::default();
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn entry(&self, key: &Key) -> Option<&HeldObject> {
        self.entries.get(key)
    }

    pub fn entry_mut(&mut self, key: &Key) -> Option<&mut HeldObject> {
        self.entries.get_mut(key)
    }

    pub fn entries(&self) -> impl Iterator<Item = &HeldObject> {
        self.entries.values_in(None)
    }

    pub fn objects<'a, 'n>(
        &'a self,
        namespace: Option<&'n str>,
    ) -> impl Iterator<Item = &'a Arc<Object>> + use<'a, 'n> {
        self.entries.values_in(namespace).map(|entry| &entry.object)
    }

    /// Whether a complete listing has shown that the object no longer exists at this version.
    pub fn is_under_floor(&self, object: &Object) -> bool {
        self.floor.as_ref().is_some_and(|floor| {
            object.version.is_some()
                && object.version <= floor.version
                && !self.entries.contains_key(&object.key)
                && !floor.exempt.contains(&object.key)
        })
    }

    /// Sets or removes the object under a key. None if that changed nothing.
    pub fn put(&mut self, key: &Key, object: Option<Arc<Object>>, teller: Teller, stamp: Stamp) -> Option<Diff> {
        let is_from_event = teller == Teller::Event;
        let Some(mut object) = object else {
            let entry = self.entries.remove(key)?;
            self.bytes_from_events -= entry.bytes_from_event();
            return Some(Diff { key: key.clone(), old: Some(entry.object), new: None });
        };
        self.bytes_from_events += if is_from_event { object.size() } else { 0 };
        let Some(entry) = self.entries.get_mut(key) else {
            let entry = HeldObject { object: object.clone(), stamp, last_change: None, is_from_event };
            self.entries.insert(object.key.clone(), entry);
            return Some(Diff { key: key.clone(), old: None, new: Some(object) });
        };
        self.bytes_from_events -= entry.bytes_from_event();
        entry.is_from_event = is_from_event;
        entry.stamp = stamp;
        if entry.object == object {
            return None;
        }
        // The indexes hold the first key, and one copy is enough.
        if let Some(object) = Arc::get_mut(&mut object) {
            object.share_keys(|_| Some(&entry.object.key));
        }
        let old = std::mem::replace(&mut entry.object, object.clone());
        Some(Diff { key: object.key.clone(), old: Some(old), new: Some(object) })
    }
}
