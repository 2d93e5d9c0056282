//! The deletion brake: a planner that would delete in too many namespaces at once is stopped until a person agrees.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use compact_str::CompactString;

use crate::object::{Key, Uid, name};

const WINDOW: Duration = Duration::from_mins(10);

/// A planner's held deletions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Batch {
    pub planner: CompactString,
    /// A digest of every target and its uid, so that it can release this batch and no other.
    pub digest: String,
    pub targets: usize,
    pub namespaces: usize,
}

impl std::fmt::Display for Batch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { planner, digest, targets, namespaces } = self;
        write!(
            f,
            "{planner} would delete {targets} targets in {namespaces} namespaces, which the deletion brake holds. \
             `chandler plan --live -c CONFIG` lists them. To go ahead, add {digest} to cluster.approvedDeletes."
        )
    }
}

#[derive(Default)]
struct PerPlanner {
    /// The deletions that the planner wants, confirmed or not.
    pending: BTreeMap<Key, Uid>,
    /// How many pending deletions each namespace has.
    pending_by_namespace: HashMap<CompactString, usize>,
    /// When each namespace last had a deletion.
    deleted_at: HashMap<CompactString, Instant>,
    /// Pending deletions that asked to go, and were refused.
    held: BTreeSet<Key>,
    /// The hold lasts until it is approved or nothing is pending. Otherwise, undoing a mistake one namespace at a
    /// time would have the last of them deleted.
    latched: bool,
}

#[derive(Default)]
pub struct Brake {
    planners: BTreeMap<CompactString, PerPlanner>,
    /// The deletions of batches that a person has approved.
    approved: HashMap<Key, Uid>,
}

/// A cluster-scoped target counts as a namespace of its own.
fn namespace_of(key: &Key) -> CompactString {
    if key.home().is_empty() { key.path().into() } else { key.home().into() }
}

impl PerPlanner {
    fn is_over_limit(&self, max: usize) -> bool {
        let pending = &self.pending_by_namespace;
        let only_recent = || self.deleted_at.keys().filter(|name| !pending.contains_key(*name)).count();
        self.latched || pending.len() > max || pending.len() + only_recent() > max
    }

    /// Counts only held and past deletions, which are confirmed. Merely pending ones may be forged.
    fn is_surely_over_limit(&self, max: usize) -> bool {
        let held = self.held.iter().map(namespace_of);
        let namespaces: BTreeSet<CompactString> = held.chain(self.deleted_at.keys().cloned()).collect();
        !self.held.is_empty() && namespaces.len() > max
    }

    fn batch(&self, planner: &CompactString) -> Batch {
        let members = self.pending.iter().map(|(key, uid)| format!("{} {uid}", key.path()));
        Batch {
            planner: planner.clone(),
            digest: format!("batch-{}", name::digest([planner.to_string()].into_iter().chain(members))),
            targets: self.pending.len(),
            namespaces: self.pending_by_namespace.len(),
        }
    }
}

impl Brake {
    /// Goes on holding a planner that the last writer held.
    pub fn inherit(&mut self, planner: &str) {
        self.planners.entry(planner.into()).or_default().latched = true;
    }

    /// Notes that a planner wants a target deleted. All of a change's deletions are noted before the first asks to go.
    pub fn note_deletion(&mut self, planner: &CompactString, key: &Key, uid: &str) {
        let pending = self.planners.get(planner).and_then(|state| state.pending.get(key));
        if pending.into_iter().chain(self.approved.get(key)).any(|known| known == uid) {
            return;
        }
        self.forget(key);
        let state = self.planners.entry(planner.clone()).or_default();
        state.pending.insert(key.clone(), uid.into());
        *state.pending_by_namespace.entry(namespace_of(key)).or_default() += 1;
    }

    /// Forgets a deletion that is done, or no longer wanted.
    pub fn forget(&mut self, key: &Key) {
        self.approved.remove(key);
        for state in self.planners.values_mut().filter(|state| state.pending.contains_key(key)) {
            state.pending.remove(key);
            state.held.remove(key);
            let namespace = namespace_of(key);
            let count = state.pending_by_namespace.entry(namespace.clone()).or_insert(1);
            *count -= 1;
            if *count == 0 {
                state.pending_by_namespace.remove(&namespace);
            }
        }
    }

    /// Whether an intended deletion may go now. If not, it is held until `review` gives it back.
    pub fn admit(&mut self, key: &Key, max: usize, now: Instant) -> bool {
        let Some(state) = self.planners.values_mut().find(|state| state.pending.contains_key(key)) else {
            return self.approved.contains_key(key);
        };
        if state.is_over_limit(max) {
            // Keys sort by namespace, and only one from a new namespace can tip the count.
            let before = state.held.range::<Key, _>(..key).next_back();
            let after = state.held.range::<Key, _>(key..).next();
            let neighbours = [before, after];
            let is_new_namespace = neighbours.into_iter().flatten().all(|held| namespace_of(held) != namespace_of(key));
            state.held.insert(key.clone());
            state.latched = state.latched || (is_new_namespace && state.is_surely_over_limit(max));
            return false;
        }
        state.held.remove(key);
        state.deleted_at.insert(namespace_of(key), now);
        true
    }

    /// Stops holding a deletion but keeps it in its batch. Its job has to ask again by itself.
    pub fn suspend(&mut self, key: &Key) {
        for state in self.planners.values_mut() {
            state.held.remove(key);
        }
    }

    pub fn is_holding(&self, key: &Key) -> bool {
        self.planners.values().any(|state| state.held.contains(key))
    }

    /// Returns the held targets that may ask again: their batch is approved, or was never as large as it seemed.
    /// `is_known` says whether a planner's subjects are listed, so that having nothing pending means something.
    pub fn review(
        &mut self,
        approvals: &[String],
        max: usize,
        is_known: impl Fn(&str) -> bool,
        now: Instant,
    ) -> Vec<Key> {
        let mut freed = Vec::new();
        for (planner, state) in &mut self.planners {
            state.latched = if state.latched {
                !state.pending.is_empty() || !is_known(planner)
            } else {
                state.is_surely_over_limit(max)
            };
            if !state.latched && state.held.is_empty() {
                state.deleted_at.retain(|_, at| now - *at < WINDOW);
            } else if !approvals.is_empty() && approvals.contains(&state.batch(planner).digest) {
                let state = std::mem::take(state);
                self.approved.extend(state.pending);
                freed.extend(state.held);
            } else if !state.is_over_limit(max) {
                freed.extend(std::mem::take(&mut state.held));
            }
        }
        self.planners.retain(|_, state| state.latched || !state.pending.is_empty() || !state.deleted_at.is_empty());
        freed
    }

    /// The planners that the next writer must hold too.
    pub fn latched(&self) -> BTreeSet<String> {
        self.planners.iter().filter(|(_, state)| state.latched).map(|(planner, _)| planner.to_string()).collect()
    }

    pub fn batches(&self) -> Vec<Batch> {
        let holding = self.planners.iter().filter(|(_, state)| state.latched && !state.pending.is_empty());
        holding.map(|(planner, state)| state.batch(planner)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Kind;

    fn note_deletion(brake: &mut Brake, planner: &str, namespaces: std::ops::Range<usize>, uid: &str) -> Vec<Key> {
        let keys: Vec<_> = namespaces.map(|n| Key::new(Kind::broker(), &format!("n{n}"), planner)).collect();
        for key in &keys {
            brake.note_deletion(&planner.into(), key, uid);
        }
        keys
    }

    fn admitted(brake: &mut Brake, keys: &[Key], now: Instant) -> usize {
        let mut count = 0;
        for key in keys {
            if brake.admit(key, 3, now) {
                brake.forget(key);
                count += 1;
            }
        }
        count
    }

    #[test]
    fn a_large_batch_is_held_whole_and_only_its_digest_releases_it() {
        let mut brake = Brake::default();
        let now = Instant::now();
        let large = note_deletion(&mut brake, "a", 0..4, "u");
        let small = note_deletion(&mut brake, "b", 0..3, "u");
        assert_eq!((admitted(&mut brake, &large, now), admitted(&mut brake, &small, now)), (0, 3));
        brake.review(&[], 3, |_| true, now);
        let digest = [brake.batches()[0].digest.clone()];
        assert!(brake.review(&["batch-other".into()], 3, |_| true, now).is_empty());
        assert_eq!(brake.review(&digest, 3, |_| true, now), large);
        assert_eq!(admitted(&mut brake, &large, now), 4);

        let recreated = note_deletion(&mut brake, "a", 0..4, "new");
        assert_eq!(admitted(&mut brake, &recreated, now), 0);
        assert!(brake.review(&digest, 3, |_| true, now).is_empty());
    }

    #[test]
    fn it_latches_with_the_refusal_that_makes_the_batch_certain() {
        let mut brake = Brake::default();
        let now = Instant::now();
        let keys = note_deletion(&mut brake, "a", 0..9, "u");
        assert_eq!((admitted(&mut brake, &keys[..3], now), brake.batches().len()), (0, 0));
        assert_eq!((admitted(&mut brake, &keys[3..4], now), brake.batches()[0].targets), (0, 9));
    }

    #[test]
    fn a_trickle_trips_it_and_waiting_does_not_release_it() {
        let mut brake = Brake::default();
        let now = Instant::now();
        let went = (0..5).map(|n| {
            let keys = note_deletion(&mut brake, "a", n..n + 1, "u");
            admitted(&mut brake, &keys, now)
        });
        assert_eq!(went.collect::<Vec<_>>(), [1, 1, 1, 0, 0]);
        assert!(brake.review(&[], 3, |_| true, now + 10 * WINDOW).is_empty());
    }

    #[test]
    fn deletions_further_apart_than_the_window_do_not_add_up() {
        let mut brake = Brake::default();
        for round in 0..3 {
            let now = Instant::now() + WINDOW * 2 * round as u32;
            brake.review(&[], 3, |_| true, now);
            let keys = note_deletion(&mut brake, "a", round * 3..round * 3 + 3, "u");
            assert_eq!(admitted(&mut brake, &keys, now), 3);
        }
    }

    #[test]
    fn a_hold_survives_a_restart() {
        let mut brake = Brake::default();
        brake.inherit("a");
        let keys = note_deletion(&mut brake, "a", 0..1, "u");
        assert_eq!(admitted(&mut brake, &keys, Instant::now()), 0);
    }
}
