//! Merging events: per key, the observation with the highest version stays.

use std::collections::HashSet;
use std::sync::Arc;

use super::Mirror;
use super::shelf::{Floor, Partial};
use crate::object::{Actor, Change, Key, ListingPage, Object, Scope, Uid, Version, marks};

/// Listings in progress per kind. Two relays and their retries need no more.
const MAX_PARTIALS: usize = 8;
/// Doubts per kind beyond one for each object held.
const MAX_SPARE_DOUBTS: usize = 20_000;

impl Mirror {
    /// Folds in a change from an event, and reports whether it told anything new.
    pub fn observe(&mut self, change: Change) -> bool {
        match change {
            Change::Seen(object) => self.see(object),
            Change::Absent { key, version } => self.miss(&key, version),
            Change::Gone { key, uid, version } => {
                self.condemn(&key, &uid) | (version.is_some() && self.miss(&key, version))
            }
            Change::Page(page) => self.add_page(page),
            Change::Hint { .. } | Change::KindHint(_) => false,
        }
    }

    /// Keeps the actor of the highest version. A write that changed nothing repeats the version, so the earliest wins.
    pub fn attribute(&mut self, key: &Key, actor: Arc<Actor>) {
        let Some(slot) = self.shelves.get_mut(key.kind()).and_then(|shelf| shelf.slot_mut(key)) else { return };
        if slot.actor.as_ref().is_none_or(|known| (&actor.version, &known.time) > (&known.version, &actor.time)) {
            slot.actor = Some(actor);
        }
    }

    /// Whether an object belongs in the mirror. One that is held stays, so that losing our label is seen.
    pub fn is_in_scope(&self, object: &Object) -> bool {
        self.spec(object.key.kind()).is_some_and(|spec| {
            spec.scope == Scope::Everything
                || object.labels.get(marks::INSTANCE) == Some(&self.kinds.instance)
                || self.get(&object.key).is_some()
        })
    }

    /// Whether a sighting is newer than what is held. Without versions to compare, the later arrival is.
    pub(super) fn is_news(&self, object: &Object) -> bool {
        match (self.get(&object.key), self.deletions.tomb(&object.key)) {
            // Conversion can lose fields, so of one version in two forms, the unconverted one stays.
            (Some(held), _) if held.version == object.version && held.is_converted && !object.is_converted => true,
            (Some(held), _) => object.version.is_none() || object.version > held.version,
            (None, Some(tomb)) => object.version.is_none() || object.version >= tomb.version,
            (None, None) => true,
        }
    }

    fn see(&mut self, object: Arc<Object>) -> bool {
        let key = object.key.clone();
        let under_floor = self.shelves.get(key.kind()).is_none_or(|shelf| shelf.is_under_floor(&object));
        if under_floor || !self.is_in_scope(&object) || !self.is_news(&object) {
            return false;
        }
        // A gone uid is invisible, but its version still supersedes whatever had the key before it.
        if self.deletions.gone_since(object.uid()).is_some() {
            return self.remove(&key, object.version.clone());
        }
        let changed = self.put(&key, Some(object));
        self.doubt_if(changed, &key)
    }

    fn miss(&mut self, key: &Key, version: Option<Version>) -> bool {
        let is_news = match (self.get(key), self.deletions.tomb(key)) {
            (Some(held), _) => version.is_none() || version > held.version,
            (None, Some(tomb)) => version > tomb.version,
            (None, None) => self.shelves.contains_key(key.kind()),
        };
        is_news && self.remove(key, version)
    }

    fn condemn(&mut self, key: &Key, uid: &Uid) -> bool {
        let stamp = self.stamp();
        self.deletions.condemn(uid, stamp);
        match self.get(key) {
            Some(held) if held.uid() == *uid => self.remove(key, held.version.clone()),
            _ => false,
        }
    }

    fn remove(&mut self, key: &Key, version: Option<Version>) -> bool {
        let changed = self.put(key, None);
        let stamp = self.stamp();
        self.deletions.bury(key, version, stamp);
        self.doubt_if(changed, key)
    }

    pub(super) fn doubt_if(&mut self, changed: bool, key: &Key) -> bool {
        if let Some(shelf) = self.shelves.get_mut(key.kind()).filter(|_| changed && self.tracks_doubts) {
            shelf.doubts.insert(key.clone());
            if shelf.doubts.len() > shelf.len() + MAX_SPARE_DOUBTS {
                shelf.doubts.clear();
                shelf.flooded = Some(self.clock);
            }
        }
        changed
    }

    /// A page's items count at once. What the listing leaves out counts when all its pages are in.
    fn add_page(&mut self, page: ListingPage) -> bool {
        let ListingPage { kind, id, version, page, pages, items, hints } = page;
        let keys: Vec<Key> = items.iter().map(|item| item.key.clone()).collect();
        let mut changed = items.into_iter().fold(false, |changed, item| self.see(item) | changed);
        let stamp = self.stamp();
        let Some(shelf) = self.shelves.get_mut(&kind) else { return false };

        let known = shelf.partials.iter().position(|partial| partial.id == id);
        let mut partial =
            known.and_then(|index| shelf.partials.remove(index)).unwrap_or(Partial { id, ..Partial::default() });
        partial.pages.insert(page);
        partial.members.extend(keys);
        partial.exempt.extend(hints);
        if (partial.pages.len() as u64) < pages {
            shelf.partials.push_front(partial);
            shelf.partials.truncate(MAX_PARTIALS);
            return changed;
        }
        let version = Some(version);
        if shelf.floor.as_ref().is_some_and(|floor| floor.version >= version) {
            return changed;
        }
        let is_member = |key: &Key| partial.members.contains(key) || partial.exempt.contains(key);
        let swept = shelf.objects(None).filter(|held| held.version <= version && !is_member(&held.key));
        let swept: Vec<Key> = swept.map(|held| held.key.clone()).collect();
        shelf.floor = Some(Floor { version, stamp, exempt: partial.exempt });
        if !std::mem::replace(&mut shelf.listed, true) {
            self.shifted.insert(kind);
            changed = true;
        }
        swept.iter().fold(changed, |changed, key| self.put(key, None) | changed)
    }

    /// Declares that what has been folded in is all there is, as at the end of a replay.
    pub fn assume_complete(&mut self) {
        for (kind, shelf) in &mut self.shelves {
            if !std::mem::replace(&mut shelf.listed, true) {
                shelf.floor.get_or_insert(Floor { version: None, stamp: self.clock, exempt: HashSet::new() });
                self.shifted.insert(kind.clone());
            }
        }
    }
}
