//! Work that one step has left to later ones. Each item is listed once, however often it is added.
//!
//! What a small change has caused does not wait behind what a large one has. Within either, each source of work (a
//! planner or a kind) has a slice in turn, and within a source the namespaces take turns.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::hash::Hash;

use compact_str::CompactString;
use foldhash::HashMap;

use super::Turns;

/// How much the change that caused an item has caused in all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    Small,
    Large,
}

impl Extent {
    pub const ALL: [Self; 2] = [Self::Small, Self::Large];

    pub fn of(items: usize) -> Self {
        if items <= 16 { Self::Small } else { Self::Large }
    }
}

/// Where an item waits.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub extent: Extent,
    pub source: &'a str,
    pub namespace: &'a str,
}

struct Source<T> {
    name: CompactString,
    /// An item that has moved to the other extent, or is done, stays here until its turn, and is then skipped.
    items: Turns<T>,
}

pub struct Worklist<T, V> {
    waiting: HashMap<T, (Extent, V)>,
    /// For each extent, the source whose turn it is comes first.
    sources: [VecDeque<Source<T>>; 2],
}

impl<T, V> Default for Worklist<T, V> {
    fn default() -> Self {
        Self { waiting: HashMap::default(), sources: Default::default() }
    }
}

impl<T: Clone + Eq + Hash, V> Worklist<T, V> {
    /// Adds an item, or moves it ahead. Returns its value, which `new` makes if the item was not listed.
    pub fn add(&mut self, item: &T, place: Place<'_>, new: impl FnOnce() -> V) -> &mut V {
        let (extent, value) = match self.waiting.entry(item.clone()) {
            Entry::Occupied(listed) if listed.get().0 <= place.extent => return &mut listed.into_mut().1,
            Entry::Occupied(listed) => listed.into_mut(),
            Entry::Vacant(unlisted) => unlisted.insert((place.extent, new())),
        };
        *extent = place.extent;
        let sources = &mut self.sources[place.extent as usize];
        let index = sources.iter().position(|source| source.name == place.source).unwrap_or_else(|| {
            sources.push_back(Source { name: place.source.into(), items: Turns::default() });
            sources.len() - 1
        });
        sources[index].items.push(place.namespace, item.clone());
        value
    }

    /// The next item of the source whose turn it is.
    pub fn pop(&mut self, extent: Extent) -> Option<(T, V)> {
        let sources = &mut self.sources[extent as usize];
        loop {
            let Some(item) = sources.front_mut()?.items.pop() else {
                sources.pop_front();
                continue;
            };
            if let Entry::Occupied(listed) = self.waiting.entry(item)
                && listed.get().0 == extent
            {
                let (item, (_, value)) = listed.remove_entry();
                if self.waiting.is_empty() {
                    // A large change leaves a large table.
                    *self = Self::default();
                }
                return Some((item, value));
            }
        }
    }

    /// Gives the turn to the next source.
    pub fn end_turn(&mut self, extent: Extent) {
        let sources = &mut self.sources[extent as usize];
        if let Some(served) = sources.pop_front() {
            sources.push_back(served);
        }
    }

    pub fn contains(&self, item: &T) -> bool {
        self.waiting.contains_key(item)
    }

    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(worklist: &mut Worklist<u32, ()>, item: u32, extent: Extent, source: &str) {
        worklist.add(&item, Place { extent, source, namespace: "" }, || ());
    }

    #[test]
    fn a_source_is_served_until_its_turn_ends() {
        let mut worklist = Worklist::default();
        for (item, source) in [(1, "a"), (2, "a"), (3, "a"), (4, "b"), (1, "a")] {
            add(&mut worklist, item, Extent::Large, source);
        }
        let mut served = vec![worklist.pop(Extent::Large), worklist.pop(Extent::Large)];
        worklist.end_turn(Extent::Large);
        served.extend([(); 3].map(|()| worklist.pop(Extent::Large)));
        assert_eq!(served, [Some((1, ())), Some((2, ())), Some((4, ())), Some((3, ())), None]);
    }

    #[test]
    fn a_small_change_moves_an_item_ahead_and_it_is_given_out_once() {
        let mut worklist = Worklist::default();
        for item in 0..3 {
            add(&mut worklist, item, Extent::Large, "a");
        }
        add(&mut worklist, 1, Extent::Small, "a");
        add(&mut worklist, 1, Extent::Large, "a");
        assert_eq!(worklist.pop(Extent::Small), Some((1, ())));
        assert_eq!(std::iter::from_fn(|| worklist.pop(Extent::Large)).collect::<Vec<_>>(), [(0, ()), (2, ())]);
        assert!(worklist.is_empty());
    }
}
