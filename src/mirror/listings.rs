//! Merging the listings that come as events.
//!
//! A listing removes what it leaves out and is no newer than itself. An object with a higher version may have been
//! made after the listing, so it is removed only when the next listing leaves it out too. In the same way, two
//! listings in a row overrule what came before them with a higher version, since the cluster was rebuilt or restored.

use std::collections::HashSet;
use std::sync::Arc;

use super::kind_store::{Floor, KindStore, PartialListing, Teller};
use super::{Mirror, Stamp};
use crate::object::{Key, ListingPage, Object, Version};

/// Listings in progress per kind. Two relays and their retries need no more.
const MAX_PARTIALS: usize = 8;
/// A listing that is delivered again after this many others counts as a new one.
const MAX_PAST_LISTINGS: usize = 32;

/// A listing, and the distinct one before it.
struct TwoListings {
    /// When the earlier began to arrive.
    since: Stamp,
    /// The higher of their versions.
    version: Option<Version>,
}

impl TwoListings {
    /// Whether both came after something, and are of a lower version than it.
    fn overrule(&self, version: &Option<Version>, received: Stamp) -> bool {
        received < self.since && *version > self.version
    }
}

impl Mirror {
    fn holds_overruled(&self, key: &Key, two: &TwoListings) -> bool {
        let held = self.stores.get(key.kind()).and_then(|store| store.entry(key));
        held.is_some_and(|held| two.overrule(&held.object.version, held.stamp))
    }

    fn replace_by_listed(&mut self, item: Arc<Object>) -> bool {
        let key = item.key.clone();
        self.doubt(&key);
        self.put(&key, Some(item), Teller::Event)
    }

    /// A page's items count at once. What the listing leaves out counts when all its pages are in.
    pub(super) fn add_page(&mut self, page: ListingPage) -> bool {
        let ListingPage { kind, id, version, page, pages, items, hints } = page;
        let began = self.stamp();
        let Some(store) = self.stores.get(&kind) else { return false };
        let version = Some(version);
        let past = &store.past_listings;
        let is_second = !self.is_order_arbitrary && !past.ids.contains(&id);
        let two =
            is_second.then(|| TwoListings { since: past.began, version: past.version.clone().max(version.clone()) });
        let went_back =
            two.as_ref().filter(|two| store.floor.as_ref().is_some_and(|it| two.overrule(&it.version, it.stamp)));
        let is_newest = went_back.is_some() || store.floor.as_ref().is_none_or(|floor| floor.version < version);
        if let Some(two) = went_back {
            self.deletions.forget_absences_before(&kind, two.since);
        }
        let keys: Vec<Key> = items.iter().map(|item| item.key.clone()).collect();
        let mut changed = false;
        for item in items {
            if went_back.is_some_and(|two| self.deletions.gone_since(item.uid()).is_some_and(|at| at < two.since)) {
                self.deletions.forget_gone(item.uid());
            }
            changed |= if two.as_ref().is_some_and(|two| self.holds_overruled(&item.key, two)) {
                self.replace_by_listed(item)
            } else if is_newest {
                // The newest listing brings back whatever was wrongly removed.
                self.merge_by_version(item)
            } else {
                self.merge_seen(item)
            };
        }
        let stamp = self.stamp();
        let Some(store) = self.stores.get_mut(&kind) else { return false };

        let known = store.partials.iter().position(|partial| partial.id == id);
        let earlier_pages = known.and_then(|index| store.partials.remove(index));
        let mut listing = earlier_pages.unwrap_or(PartialListing { id, began, ..PartialListing::default() });
        listing.pages.insert(page);
        listing.members.extend(keys);
        listing.exempt.extend(hints);
        if (listing.pages.len() as u64) < pages {
            store.partials.push_front(listing);
            store.partials.truncate(MAX_PARTIALS);
            return changed;
        }
        if self.is_order_arbitrary {
            // Nothing counts as received before it.
            listing.began = Stamp::default();
        }
        let gone = store.take_listing(listing, version, is_newest, stamp);
        if !store.listed {
            store.listed = true;
            self.changed_kinds.insert(kind);
            changed = true;
        }
        for key in &gone {
            changed |= self.put(key, None, Teller::Event);
        }
        changed
    }
}

impl KindStore {
    /// Takes a complete listing, and returns the keys of the objects that it shows to be gone.
    fn take_listing(
        &mut self,
        listing: PartialListing,
        version: Option<Version>,
        is_newest: bool,
        stamp: Stamp,
    ) -> Vec<Key> {
        let past = &self.past_listings;
        let is_distinct = !past.ids.contains(&listing.id);
        let mut gone = Vec::new();
        let mut missed = HashSet::new();
        for held in self.entries() {
            let key = &held.object.key;
            if listing.members.contains(key) || listing.exempt.contains(key) {
                continue;
            }
            let is_outdated = is_newest && held.object.version <= version;
            let is_missed_twice = is_distinct && past.missed.contains(key) && held.stamp < past.began;
            if is_outdated || is_missed_twice {
                gone.push(key.clone());
            } else if held.stamp < listing.began {
                missed.insert(key.clone());
            }
        }
        if is_distinct {
            let past = &mut self.past_listings;
            past.ids.push_front(listing.id);
            past.ids.truncate(MAX_PAST_LISTINGS);
            past.began = listing.began;
            past.version.clone_from(&version);
            past.missed = missed;
        }
        if is_newest {
            self.floor = Some(Floor { version, stamp, exempt: listing.exempt });
        }
        gone
    }
}
