//! Merging the API server's answers. An answer overrides whatever was received before it was asked for,
//! even with a higher version. Against anything received later, it merges by version like an event.

use std::collections::HashSet;
use std::sync::Arc;

use super::kind_store::{Floor, PartialListing, Teller};
use super::{Mirror, Stamp, Trouble};
use crate::object::{Key, Kind, Object, Version};

impl Mirror {
    /// The answer to a GET or a write: the object, or none for a 404 or a completed deletion.
    pub fn answer(&mut self, key: &Key, object: Option<Arc<Object>>, asked: Stamp) {
        let Some(store) = self.stores.get(key.kind()) else { return };
        let held = store.entry(key);
        let received = match held {
            Some(entry) => entry.stamp,
            None => {
                let absence = self.deletions.absence(key).map(|absence| absence.stamp);
                absence.max(store.floor.as_ref().map(|floor| floor.stamp)).unwrap_or_default()
            }
        };
        let overrides = received < asked;
        let held = held.map(|entry| entry.object.clone());
        match object {
            Some(object) => {
                let is_gone_since_asked = self.deletions.gone_since(object.uid()).is_some_and(|stamp| stamp > asked);
                let agrees = held.as_ref().is_some_and(|held| held.version == object.version);
                // It was asked for under a config that kept less of the kind, such as no parts.
                let detail = object.key.kind().detail();
                let lacks_detail = detail.union(store.spec.kind.detail()) != detail;
                if lacks_detail && agrees {
                    return;
                }
                let is_taken = !is_gone_since_asked
                    && (overrides || agrees || (self.is_newer(&object) && !store.is_under_floor(&object)));
                if !is_taken {
                    // A later deletion hides the object, and only an event may have said so.
                    if held.is_none() {
                        self.doubt(key);
                    }
                    return;
                }
                self.deletions.forget_gone(object.uid());
                self.put(key, Some(object), Teller::ApiServer);
                if lacks_detail {
                    self.doubt(key);
                    return;
                }
            }
            None if overrides => {
                self.put(key, None, Teller::ApiServer);
                let stamp = self.stamp();
                // The version that was held may be forged, so the absence does not keep it.
                self.deletions.record_absence(key, None, stamp);
                if let Some(held) = held {
                    self.deletions.record_gone(held.uid(), stamp);
                }
            }
            None if held.is_some() => return,
            None => {}
        }
        if let Some(store) = self.stores.get_mut(key.kind()) {
            store.doubts.remove(key);
        }
    }

    /// One page of the worker's own listing. A first page drops the pages before it: the listing started over.
    pub fn answer_page(&mut self, kind: &Kind, items: Vec<Arc<Object>>, first: bool, asked: Stamp) {
        let Some(store) = self.stores.get_mut(kind) else { return };
        let mut partial = match store.partials.pop_front() {
            Some(earlier_pages) if !first => earlier_pages,
            _ => PartialListing::default(),
        };
        for item in items {
            let key = item.key.clone();
            self.answer(&key, Some(item), asked);
            partial.members.insert(self.get(&key).map_or(key, |held| held.key.clone()));
        }
        if let Some(store) = self.stores.get_mut(kind) {
            store.partials.push_front(partial);
        }
    }

    /// All pages are in: what they left out does not exist.
    pub fn answer_listed(&mut self, kind: &Kind, version: Option<Version>, asked: Stamp) {
        self.finish_listing(kind, version, asked);
        self.set_listing_state(kind, true, None);
    }

    /// The worker's own listing failed, so the pages that it has brought do not count as a listing.
    pub fn answer_trouble(&mut self, kind: &Kind, trouble: Trouble, asked: Stamp) {
        if let Some(store) = self.stores.get_mut(kind) {
            store.partials.clear();
        }
        // A kind that is not served has no objects.
        let dormant = trouble == Trouble::Dormant;
        if dormant {
            self.finish_listing(kind, None, asked);
        }
        self.set_listing_state(kind, dormant || self.is_listed(kind), Some(trouble));
    }

    fn set_listing_state(&mut self, kind: &Kind, listed: bool, trouble: Option<Trouble>) {
        let Some(store) = self.stores.get_mut(kind) else { return };
        if store.listed != listed || store.trouble != trouble {
            store.listed = listed;
            store.trouble = trouble;
            self.changed_kinds.insert(kind.clone());
        }
    }

    /// Removes what the worker's own listing left out, and makes that listing the floor.
    fn finish_listing(&mut self, kind: &Kind, version: Option<Version>, asked: Stamp) {
        let stamp = self.stamp();
        let Some(store) = self.stores.get_mut(kind) else { return };
        let PartialListing { members, .. } = store.partials.pop_front().unwrap_or_default();
        let left_out = store.entries().filter(|entry| {
            let outdated = entry.object.version.is_some() && entry.object.version <= version;
            (entry.stamp < asked || outdated) && !members.contains(&entry.object.key)
        });
        let left_out: Vec<Key> = left_out.map(|entry| entry.object.key.clone()).collect();
        for key in &left_out {
            self.put(key, None, Teller::ApiServer);
        }
        self.deletions.forget_absences_before(kind, asked);
        let Some(store) = self.stores.get_mut(kind) else { return };
        // What is still in doubt was changed by an event after the listing was asked for.
        let mut doubts = std::mem::take(&mut store.doubts);
        doubts.retain(|key| {
            let is_known = store.entry(key).is_some() || self.deletions.absence(key).is_some();
            is_known || members.contains(key)
        });
        store.doubts = doubts;
        store.listing_asked = asked;
        store.doubts_overflowed_at = store.doubts_overflowed_at.filter(|at| *at > asked);
        store.floor = Some(Floor { version, stamp, exempt: HashSet::new() });
        self.forget_unrecorded_of_absent(kind);
    }
}
