//! Merging the listings that come as events.
//!
//! A listing removes what it leaves out and is no newer than itself. An object with a higher version may have been
//! made after the listing, so it is removed only when the next listing leaves it out too.

use std::collections::HashSet;

use super::kind_store::{Floor, KindStore, PartialListing, Teller};
use super::{Mirror, Stamp};
use crate::object::{Key, ListingPage, Version};

/// Listings in progress per kind. Two relays and their retries need no more.
const MAX_PARTIALS: usize = 8;
/// A listing that is delivered again after this many others counts as a new one.
const MAX_PAST_LISTINGS: usize = 32;

impl Mirror {
    /// A page's items count at once. What the listing leaves out counts when all its pages are in.
    pub(super) fn add_page(&mut self, page: ListingPage) -> bool {
        let ListingPage { kind, id, version, page, pages, items, hints } = page;
        let began = self.stamp();
        let Some(store) = self.stores.get(&kind) else { return false };
        let version = Some(version);
        let is_newest = store.floor.as_ref().is_none_or(|floor| floor.version < version);
        let keys: Vec<Key> = items.iter().map(|item| item.key.clone()).collect();
        let mut changed = false;
        for item in items {
            // The newest listing brings back whatever was wrongly removed.
            changed |= if is_newest { self.merge_by_version(item) } else { self.merge_seen(item) };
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
            past.missed = missed;
        }
        if is_newest {
            self.floor = Some(Floor { version, stamp, exempt: listing.exempt });
        }
        gone
    }
}
