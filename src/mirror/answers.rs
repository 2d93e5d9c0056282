//! Merging the API server's answers. An answer overrides whatever was received before it was asked for,
//! even with a higher version. Against anything received later, it merges by version like an event.

use std::collections::HashSet;
use std::sync::Arc;

use super::shelf::{Floor, Partial};
use super::{Mirror, Stamp, Trouble};
use crate::object::{Key, Kind, Object, Version};

impl Mirror {
    /// The answer to a GET or a write: the object, or none for a 404 or a completed deletion.
    pub fn answer(&mut self, key: &Key, object: Option<Arc<Object>>, asked: Stamp) {
        let Some(shelf) = self.shelves.get(key.kind()) else { return };
        let held = shelf.slot(key);
        let received = match held {
            Some(slot) => slot.stamp,
            None => {
                let tomb = self.deletions.tomb(key).map(|tomb| tomb.stamp);
                tomb.max(shelf.floor.as_ref().map(|floor| floor.stamp)).unwrap_or_default()
            }
        };
        let overrides = received < asked;
        let held = held.map(|slot| slot.object.clone());
        match object {
            Some(object) => {
                let condemned_since = self.deletions.gone_since(object.uid()).is_some_and(|stamp| stamp > asked);
                let agrees = held.as_ref().is_some_and(|held| held.version == object.version);
                if condemned_since
                    || !(overrides || agrees || (self.is_news(&object) && !shelf.is_under_floor(&object)))
                {
                    // A later deletion hides the object, and only an event may have said so.
                    self.doubt_if(held.is_none(), key);
                    return;
                }
                self.deletions.pardon(object.uid());
                self.put(key, Some(object));
            }
            None if overrides => {
                self.put(key, None);
                let stamp = self.stamp();
                // The version that was held may be forged, so the tomb does not keep it.
                self.deletions.bury(key, None, stamp);
                held.inspect(|held| self.deletions.condemn(held.uid(), stamp));
            }
            None if held.is_some() => return,
            None => {}
        }
        if let Some(shelf) = self.shelves.get_mut(key.kind()) {
            shelf.doubts.remove(key);
        }
    }

    /// One page of the worker's own listing. A first page drops the pages before it: the listing started over.
    pub fn answer_page(&mut self, kind: &Kind, items: Vec<Arc<Object>>, first: bool, asked: Stamp) {
        let Some(shelf) = self.shelves.get_mut(kind) else { return };
        let mut partial = shelf.partials.pop_front().filter(|_| !first).unwrap_or_default();
        for item in items {
            let key = item.key.clone();
            self.answer(&key, Some(item), asked);
            partial.members.insert(self.get(&key).map_or(key, |held| held.key.clone()));
        }
        if let Some(shelf) = self.shelves.get_mut(kind) {
            shelf.partials.push_front(partial);
        }
    }

    /// All pages are in: what they left out does not exist.
    pub fn answer_listed(&mut self, kind: &Kind, version: Option<Version>, asked: Stamp) {
        self.sweep(kind, version, asked);
        self.set_standing(kind, true, None);
    }

    pub fn answer_trouble(&mut self, kind: &Kind, trouble: Trouble, asked: Stamp) {
        if let Some(shelf) = self.shelves.get_mut(kind) {
            shelf.partials.clear();
        }
        // A kind that is not served has no objects.
        let dormant = trouble == Trouble::Dormant;
        if dormant {
            self.sweep(kind, None, asked);
        }
        self.set_standing(kind, dormant || self.is_listed(kind), Some(trouble));
    }

    fn set_standing(&mut self, kind: &Kind, listed: bool, trouble: Option<Trouble>) {
        let Some(shelf) = self.shelves.get_mut(kind) else { return };
        if (shelf.listed, &shelf.trouble) != (listed, &trouble) {
            (shelf.listed, shelf.trouble) = (listed, trouble);
            self.shifted.insert(kind.clone());
        }
    }

    fn sweep(&mut self, kind: &Kind, version: Option<Version>, asked: Stamp) {
        let stamp = self.stamp();
        let Some(shelf) = self.shelves.get_mut(kind) else { return };
        let Partial { members, .. } = shelf.partials.pop_front().unwrap_or_default();
        let swept = shelf.slots().filter(|slot| {
            let outdated = slot.object.version.is_some() && slot.object.version <= version;
            (slot.stamp < asked || outdated) && !members.contains(&slot.object.key)
        });
        let swept: Vec<Key> = swept.map(|slot| slot.object.key.clone()).collect();
        for key in &swept {
            self.put(key, None);
        }
        self.deletions.exhume_older(kind, asked);
        let Some(shelf) = self.shelves.get_mut(kind) else { return };
        // What is still in doubt was changed by an event after the listing was asked for.
        let mut doubts = std::mem::take(&mut shelf.doubts);
        doubts.retain(|key| shelf.slot(key).is_some() || members.contains(key) || self.deletions.tomb(key).is_some());
        shelf.doubts = doubts;
        shelf.listing_asked = asked;
        shelf.flooded = shelf.flooded.filter(|flooded| *flooded > asked);
        shelf.floor = Some(Floor { version, stamp, exempt: HashSet::new() });
    }
}
