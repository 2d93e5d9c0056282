//! The objects of one kind, and how well that kind is known.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;

use super::{Diff, Stamp};
use crate::object::{Actor, Key, KindSpec, Object, Version};

/// Why a kind could not be listed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trouble {
    /// The API server does not serve it: its CRD is absent.
    Dormant,
    Forbidden,
    Failed,
}

pub struct Slot {
    pub object: Arc<Object>,
    /// When the mirror last received something that set this slot.
    pub stamp: Stamp,
    pub actor: Option<Arc<Actor>>,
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
pub struct Partial {
    pub id: String,
    pub pages: HashSet<u64>,
    pub members: HashSet<Key>,
    pub exempt: HashSet<Key>,
}

pub struct Shelf {
    pub spec: KindSpec,
    /// Hashed for events, whose cost must not grow with the mirror, and ordered for selections.
    slots: HashMap<Key, Slot>,
    order: BTreeSet<Key>,
    pub floor: Option<Floor>,
    pub partials: VecDeque<Partial>,
    pub listed: bool,
    /// When the worker's latest complete listing was asked for.
    pub listing_asked: Stamp,
    pub trouble: Option<Trouble>,
    pub doubts: BTreeSet<Key>,
    /// When `doubts` overflowed and was dropped. Until a later listing, nothing is vouched for.
    pub flooded: Option<Stamp>,
}

impl Shelf {
    pub fn new(spec: KindSpec) -> Self {
        Self {
            spec,
            slots: HashMap::default(),
            order: BTreeSet::new(),
            floor: None,
            partials: VecDeque::new(),
            listed: false,
            listing_asked: Stamp::default(),
            trouble: None,
            doubts: BTreeSet::new(),
            flooded: None,
        }
    }

    pub fn forget_listing(&mut self) {
        (self.listed, self.trouble, self.floor) = (false, None, None);
        self.partials.clear();
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn slot(&self, key: &Key) -> Option<&Slot> {
        self.slots.get(key)
    }

    pub fn slot_mut(&mut self, key: &Key) -> Option<&mut Slot> {
        self.slots.get_mut(key)
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.order.iter().filter_map(|key| self.slots.get(key))
    }

    pub fn objects<'a, 'n>(
        &'a self,
        namespace: Option<&'n str>,
    ) -> impl Iterator<Item = &'a Arc<Object>> + use<'a, 'n> {
        within(&self.order, namespace).filter_map(|key| Some(&self.slots.get(key)?.object))
    }

    /// Whether a complete listing has shown that the object no longer exists at this version.
    pub fn is_under_floor(&self, object: &Object) -> bool {
        self.floor.as_ref().is_some_and(|floor| {
            object.version.is_some()
                && object.version <= floor.version
                && !self.slots.contains_key(&object.key)
                && !floor.exempt.contains(&object.key)
        })
    }

    pub fn put(&mut self, key: &Key, object: Option<Arc<Object>>, stamp: Stamp) -> Option<Diff> {
        let Some(mut object) = object else {
            let slot = self.slots.remove(key)?;
            self.order.remove(key);
            return Some(Diff { key: key.clone(), old: Some(slot.object), new: None });
        };
        let Some(slot) = self.slots.get_mut(key) else {
            self.order.insert(object.key.clone());
            self.slots.insert(object.key.clone(), Slot { object: object.clone(), stamp, actor: None });
            return Some(Diff { key: key.clone(), old: None, new: Some(object) });
        };
        slot.stamp = stamp;
        if slot.object == object {
            return None;
        }
        // The indexes hold the first key, and one copy is enough.
        if let Some(object) = Arc::get_mut(&mut object) {
            object.share_keys(|_| Some(&slot.object.key));
        }
        let old = std::mem::replace(&mut slot.object, object.clone());
        Some(Diff { key: object.key.clone(), old: Some(old), new: Some(object) })
    }
}

/// The keys in one namespace, or all of them.
pub fn within<'a, 'n>(
    keys: &'a BTreeSet<Key>,
    namespace: Option<&'n str>,
) -> impl Iterator<Item = &'a Key> + use<'a, 'n> {
    let from = keys.range(Key::start_of(namespace.unwrap_or_default())..);
    from.take_while(move |key| namespace.is_none_or(|namespace| key.namespace() == namespace))
}
