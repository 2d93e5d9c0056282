//! Merging events: per key, the observation with the highest version stays.

use std::collections::HashSet;
use std::sync::Arc;

use super::Mirror;
use super::kind_store::{Floor, Teller};
use crate::object::{Change, Key, Object, Scope, Uid, Version, marks};

/// Doubts per kind beyond one for each object held.
const MAX_SPARE_DOUBTS: usize = 20_000;

impl Mirror {
    /// Folds in a change from an event, and reports whether it told anything new.
    pub fn observe(&mut self, change: Change) -> bool {
        match change {
            Change::Seen(object) => self.merge_seen(object),
            Change::Absent { key, version } => self.merge_absent(&key, version),
            Change::Gone { key, uid, version } => {
                let removed_by_uid = self.merge_gone(&key, &uid);
                let removed_by_version = version.is_some() && self.merge_absent(&key, version);
                removed_by_uid || removed_by_version
            }
            Change::Page(page) => self.add_page(page),
            Change::Hint { .. } | Change::KindHint(_) => false,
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
    pub(super) fn is_newer(&self, object: &Object) -> bool {
        match (self.get(&object.key), self.deletions.absence(&object.key)) {
            // Conversion can lose fields, so of one version in two forms, the unconverted one stays.
            (Some(held), _) if held.version == object.version && held.is_converted && !object.is_converted => true,
            (Some(held), _) => object.version.is_none() || object.version > held.version,
            (None, Some(absence)) => object.version.is_none() || object.version >= absence.version,
            (None, None) => true,
        }
    }

    pub(super) fn merge_seen(&mut self, object: Arc<Object>) -> bool {
        let under_floor = self.stores.get(object.key.kind()).is_none_or(|store| store.is_under_floor(&object));
        !under_floor && self.merge_by_version(object)
    }

    pub(super) fn merge_by_version(&mut self, object: Arc<Object>) -> bool {
        let key = object.key.clone();
        if !self.is_in_scope(&object) || !self.is_newer(&object) {
            return false;
        }
        // A gone uid is invisible, but its version still supersedes whatever had the key before it.
        if self.deletions.gone_since(object.uid()).is_some() {
            return self.remove(&key, object.version.clone());
        }
        let changed = self.put(&key, Some(object), Teller::Event);
        if changed {
            self.doubt(&key);
        }
        changed
    }

    fn merge_absent(&mut self, key: &Key, version: Option<Version>) -> bool {
        let is_newer = match (self.get(key), self.deletions.absence(key)) {
            (Some(held), _) => version.is_none() || version > held.version,
            (None, Some(absence)) => version > absence.version,
            (None, None) => self.stores.contains_key(key.kind()),
        };
        is_newer && self.remove(key, version)
    }

    fn merge_gone(&mut self, key: &Key, uid: &Uid) -> bool {
        let stamp = self.stamp();
        self.deletions.record_gone(uid, stamp);
        match self.get(key) {
            Some(held) if held.uid() == *uid => self.remove(key, held.version.clone()),
            _ => false,
        }
    }

    fn remove(&mut self, key: &Key, version: Option<Version>) -> bool {
        let changed = self.put(key, None, Teller::Event);
        let stamp = self.stamp();
        self.deletions.record_absence(key, version, stamp);
        if changed {
            self.doubt(key);
        }
        changed
    }

    /// Notes that what the mirror says about the key rests on an event alone.
    pub(super) fn doubt(&mut self, key: &Key) {
        if !self.tracks_doubts {
            return;
        }
        let Some(store) = self.stores.get_mut(key.kind()) else { return };
        store.doubts.insert(key.clone());
        if store.doubts.len() > store.len() + MAX_SPARE_DOUBTS {
            store.doubts.clear();
            store.doubts_overflowed_at = Some(self.clock);
        }
    }

    /// Declares that what has been folded in is all there is, as at the end of a replay.
    pub fn assume_complete(&mut self) {
        for (kind, store) in &mut self.stores {
            if !store.listed {
                store.listed = true;
                store.floor.get_or_insert(Floor { version: None, stamp: self.clock, exempt: HashSet::new() });
                self.changed_kinds.insert(kind.clone());
            }
        }
    }
}
