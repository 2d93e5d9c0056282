//! One planner's deletions: those that are pending, those that went lately, and the batches that they have made.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use compact_str::CompactString;

use super::{Batch, Evidence};
use crate::object::{Key, Uid, name};

pub const WINDOW: Duration = Duration::from_mins(10);
/// A batch changes at most twice a second, so an approval has at least seven hours to arrive.
const MAX_PAST_BATCHES: usize = 50_000;
const ALL_EVIDENCE: [Evidence; 2] = [Evidence::ClaimEnded, Evidence::MarksAlone];

struct Deletion {
    uid: Uid,
    evidence: Evidence,
    /// Counts the deletions of the account, in the order in which they were noted.
    number: u64,
    /// Its job has stopped asking since, as when its target is held or paused, and may never ask again.
    was_suspended: bool,
}

/// A batch as it once was. Its members are the deletions that were pending then.
struct PastBatch {
    digest: String,
    last_number: u64,
}

/// The deletions that rest on one sort of evidence.
#[derive(Default)]
struct Tally {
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
pub struct Account {
    /// The deletions that the planner wants, confirmed or not.
    pending: BTreeMap<Key, Deletion>,
    last_number: u64,
    /// In the order of `ALL_EVIDENCE`.
    tallies: [Tally; 2],
    /// The latest comes last.
    past_batches: VecDeque<PastBatch>,
    /// `pending` has changed since the latest of those.
    is_changed: bool,
}

/// A cluster-scoped target counts as a namespace of its own.
fn namespace_of(key: &Key) -> CompactString {
    if key.home().is_empty() { key.path().into() } else { key.home().into() }
}

impl Account {
    fn tally(&mut self, evidence: Evidence) -> &mut Tally {
        &mut self.tallies[evidence as usize]
    }

    /// The tallies that count against a deletion with this evidence.
    fn counted_against(&self, evidence: Evidence) -> &[Tally] {
        &self.tallies[..=evidence as usize]
    }

    fn is_over_limit(&self, evidence: Evidence, max: usize) -> bool {
        let tallies = self.counted_against(evidence);
        if tallies.iter().any(|tally| tally.latched || tally.pending_by_namespace.len() > max) {
            return true;
        }
        let at_most: usize =
            tallies.iter().map(|tally| tally.pending_by_namespace.len() + tally.deleted_at.len()).sum();
        let namespaces =
            tallies.iter().flat_map(|tally| tally.pending_by_namespace.keys().chain(tally.deleted_at.keys()));
        at_most > max && namespaces.collect::<HashSet<_>>().len() > max
    }

    /// Counts only held and past deletions, which are confirmed. Merely pending ones may be forged.
    fn is_surely_over_limit(&self, evidence: Evidence, max: usize) -> bool {
        if self.tallies[evidence as usize].held.is_empty() {
            return false;
        }
        let tallies = self.counted_against(evidence).iter();
        let namespaces =
            tallies.flat_map(|tally| tally.held.iter().map(namespace_of).chain(tally.deleted_at.keys().cloned()));
        namespaces.collect::<HashSet<_>>().len() > max
    }

    /// Whether deletions are held on account of suspended ones, so that no confirmation is left that could free them.
    fn is_stalled(&self, evidence: Evidence, max: usize) -> bool {
        let has_had_turn = |(key, deletion): (&Key, &Deletion)| deletion.was_suspended || self.is_holding(key);
        !self.tallies[evidence as usize].held.is_empty()
            && self.is_over_limit(evidence, max)
            && self.pending.iter().all(has_had_turn)
    }

    /// A new writer has seen no claim end, so all that the last one held rests on marks.
    pub fn inherit_hold(&mut self) {
        self.tally(Evidence::MarksAlone).latched = true;
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.pending.keys()
    }

    pub fn uid_of(&self, key: &Key) -> Option<&Uid> {
        Some(&self.pending.get(key)?.uid)
    }

    pub fn add(&mut self, key: &Key, uid: &str, evidence: Evidence) {
        self.last_number += 1;
        self.insert(
            key.clone(),
            Deletion { uid: uid.into(), evidence, number: self.last_number, was_suspended: false },
        );
    }

    fn insert(&mut self, key: Key, deletion: Deletion) {
        *self.tally(deletion.evidence).pending_by_namespace.entry(namespace_of(&key)).or_default() += 1;
        self.pending.insert(key, deletion);
        self.is_changed = true;
    }

    pub fn remove(&mut self, key: &Key) {
        self.take(key);
    }

    /// Returns the deletion, and whether it was held.
    fn take(&mut self, key: &Key) -> Option<(Deletion, bool)> {
        let deletion = self.pending.remove(key)?;
        self.is_changed = true;
        let tally = self.tally(deletion.evidence);
        let namespace = namespace_of(key);
        let count = tally.pending_by_namespace.entry(namespace.clone()).or_insert(1);
        *count -= 1;
        if *count == 0 {
            tally.pending_by_namespace.remove(&namespace);
        }
        Some((deletion, tally.held.remove(key)))
    }

    pub fn admit(&mut self, key: &Key, max: usize, now: Instant) -> bool {
        let Some(evidence) = self.pending.get(key).map(|deletion| deletion.evidence) else { return false };
        if !self.is_over_limit(evidence, max) {
            let tally = self.tally(evidence);
            tally.held.remove(key);
            tally.deleted_at.insert(namespace_of(key), now);
            return true;
        }
        let tally = self.tally(evidence);
        // Keys sort by namespace, and only one from a new namespace can tip the count.
        let neighbours = [tally.held.range::<Key, _>(..key).next_back(), tally.held.range::<Key, _>(key..).next()];
        let is_new_namespace = neighbours.into_iter().flatten().all(|held| namespace_of(held) != namespace_of(key));
        tally.held.insert(key.clone());
        if !tally.latched && is_new_namespace && self.is_surely_over_limit(evidence, max) {
            self.tally(evidence).latched = true;
        }
        false
    }

    pub fn suspend(&mut self, key: &Key) {
        let Some(deletion) = self.pending.get_mut(key) else { return };
        deletion.was_suspended = true;
        for tally in &mut self.tallies {
            tally.held.remove(key);
        }
    }

    pub fn is_holding(&self, key: &Key) -> bool {
        self.tallies.iter().any(|tally| tally.held.contains(key))
    }

    pub fn is_in_held_batch(&self, key: &Key) -> bool {
        let is_latched = |deletion: &Deletion| self.tallies[deletion.evidence as usize].latched;
        self.is_holding(key) || self.pending.get(key).is_some_and(is_latched)
    }

    pub fn is_latched(&self) -> bool {
        self.tallies.iter().any(|tally| tally.latched)
    }

    pub fn is_empty(&self) -> bool {
        !self.is_latched() && self.pending.is_empty() && self.tallies.iter().all(|tally| tally.deleted_at.is_empty())
    }

    /// Begins and ends holds, and forgets the deletions that are older than the window.
    pub fn update_holds(&mut self, max: usize, is_planner_known: bool, now: Instant) {
        for evidence in ALL_EVIDENCE {
            let tally = &self.tallies[evidence as usize];
            let latched = if tally.latched {
                !tally.pending_by_namespace.is_empty() || !is_planner_known
            } else {
                self.is_surely_over_limit(evidence, max) || self.is_stalled(evidence, max)
            };
            let tally = self.tally(evidence);
            tally.latched = latched;
            if !latched && tally.held.is_empty() {
                tally.deleted_at.retain(|_, at| now - *at < WINDOW);
            }
        }
    }

    /// Takes the held deletions of a batch that has turned out to be within the limit.
    pub fn take_needlessly_held(&mut self, max: usize) -> Vec<Key> {
        let mut freed = Vec::new();
        for evidence in ALL_EVIDENCE {
            if !self.is_over_limit(evidence, max) {
                freed.extend(std::mem::take(&mut self.tally(evidence).held));
            }
        }
        freed
    }

    pub fn batch(&self, planner: &str) -> Batch {
        let members = self.pending.iter().map(|(key, deletion)| format!("{} {}", key.path(), deletion.uid));
        let namespaces: HashSet<_> = self.tallies.iter().flat_map(|tally| tally.pending_by_namespace.keys()).collect();
        Batch {
            planner: planner.into(),
            digest: format!("batch-{}", name::digest([planner.to_owned()].into_iter().chain(members))),
            targets: self.pending.len(),
            namespaces: namespaces.len(),
        }
    }

    /// While anything is held, keeps the digest of the batch as it is now, for an approval that comes after it has
    /// changed.
    pub fn remember_batch(&mut self, planner: &str) {
        if self.tallies.iter().all(|tally| !tally.latched && tally.held.is_empty()) {
            self.past_batches = VecDeque::new();
            self.is_changed = true;
        } else if std::mem::take(&mut self.is_changed) {
            if self.past_batches.len() == MAX_PAST_BATCHES {
                self.past_batches.pop_front();
            }
            self.past_batches
                .push_back(PastBatch { digest: self.batch(planner).digest, last_number: self.last_number });
        }
    }

    /// Takes the members of the approved batch that are still pending: each with its uid, and whether it was held.
    pub fn take_approved(&mut self, digest: &str, max: usize) -> Vec<(Key, Uid, bool)> {
        let Some(batch) = self.past_batches.iter().rfind(|batch| batch.digest == digest) else { return Vec::new() };
        let members = self.pending.iter().filter(|(_, deletion)| deletion.number <= batch.last_number);
        let members: Vec<Key> = members.map(|(key, _)| key.clone()).collect();
        if members.is_empty() {
            return Vec::new();
        }
        let was_over_limit = ALL_EVIDENCE.map(|evidence| self.is_over_limit(evidence, max));
        let mut approved = Vec::new();
        for key in members {
            if let Some((deletion, was_held)) = self.take(&key) {
                approved.push((key, deletion.uid, was_held));
            }
        }
        self.restart_count(was_over_limit);
        approved
    }

    /// After an approval. What the hold has caught since the approved batch stays held, as if it rested on marks
    /// alone, so that it holds no deletion that is yet to come.
    fn restart_count(&mut self, was_over_limit: [bool; 2]) {
        let caught = self.pending.iter().filter(|(_, deletion)| was_over_limit[deletion.evidence as usize]);
        let caught: Vec<Key> = caught.map(|(key, _)| key.clone()).collect();
        let caught: Vec<_> = caught.into_iter().filter_map(|key| Some((self.take(&key)?, key))).collect();
        for evidence in ALL_EVIDENCE.into_iter().filter(|evidence| was_over_limit[*evidence as usize]) {
            *self.tally(evidence) = Tally::default();
        }
        for ((deletion, was_held), key) in caught {
            let tally = self.tally(Evidence::MarksAlone);
            tally.latched = true;
            tally.held.extend(was_held.then(|| key.clone()));
            self.insert(key, Deletion { evidence: Evidence::MarksAlone, ..deletion });
        }
    }
}
