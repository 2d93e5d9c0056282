//! The deletion brake: a planner that would delete in too many namespaces at once is stopped until a person agrees.

mod account;
mod gate;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Instant;

use compact_str::CompactString;

use crate::object::name::counted;
use crate::object::{Key, Uid};
use account::Account;
use gate::Gate;
pub use gate::{DeletionOrder, Passage, Waiting};

/// Why a deletion is thought to be due. Anybody who may write an object can imitate marks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    /// This writer saw the claim end. Only other such deletions count against it.
    ClaimEnded,
    /// The marks name a claimant that has no claim. All of the planner's deletions count against it.
    MarksAlone,
}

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
        let targets = counted(*targets, "target");
        let namespaces = counted(*namespaces, "namespace");
        write!(
            f,
            "{planner} would delete {targets} in {namespaces}, which the deletion brake holds. \
             `chandler plan --live -c CONFIG` lists them. To go ahead, add {digest} to cluster.approvedDeletes."
        )
    }
}

#[derive(Default)]
pub struct Brake {
    accounts: BTreeMap<CompactString, Account>,
    /// The deletions of batches that a person has approved.
    approved: HashMap<Key, Uid>,
    /// The approvals that have released something.
    used_approvals: HashSet<String>,
    /// The targets of lost planners. They are held before they become deletions, and approved like those.
    lost: Vec<Batch>,
    /// Only a member of a fleet asks it.
    gate: Gate,
}

impl Brake {
    pub fn of_term(term: u64) -> Self {
        Self { gate: Gate::of_term(term), ..Self::default() }
    }

    /// Whether the fleet lets an intended deletion go on to `admit`. If not, it waits until `follow_fleet` gives it back.
    pub fn ask_fleet(&mut self, key: &Key) -> Passage {
        let noted = self.accounts.iter().find_map(|(planner, account)| Some((planner, account.uid_of(key)?)));
        noted.map_or(Passage::Open, |(planner, uid)| self.gate.ask(planner, key, uid))
    }

    /// Returns the targets that may ask again.
    pub fn follow_fleet(&mut self, orders: &BTreeMap<String, DeletionOrder>) -> Vec<Key> {
        let outcome = self.gate.follow(orders);
        for key in outcome.approved {
            for account in self.accounts.values_mut() {
                self.approved.extend(account.uid_of(&key).map(|uid| (key.clone(), uid.clone())));
                account.remove(&key);
            }
        }
        outcome.to_ask_again
    }

    pub fn waiting_for_fleet(&self) -> BTreeMap<String, Waiting> {
        self.gate.waiting()
    }

    /// Whether every intended deletion has been confirmed, and has come as far as the fleet's gate.
    pub fn have_all_asked_fleet(&self) -> bool {
        self.accounts.values().flat_map(Account::keys).all(|key| self.gate.has_been_asked(key))
    }

    /// Goes on holding a planner that the last writer held.
    pub fn inherit(&mut self, planner: &str) {
        self.accounts.entry(planner.into()).or_default().inherit_hold();
    }

    pub fn set_lost(&mut self, batches: Vec<Batch>) {
        self.lost = batches;
    }

    /// Lets the deletions of these targets, each with its uid, go whatever their number.
    pub fn approve_lost(&mut self, approval: &str, targets: impl Iterator<Item = (Key, Uid)>) {
        self.used_approvals.insert(approval.to_owned());
        self.approved.extend(targets);
    }

    /// Notes that a planner wants a target deleted. All of a change's deletions are noted before the first asks to go.
    /// A deletion keeps the evidence that it was first noted with.
    pub fn note_deletion(&mut self, planner: &str, key: &Key, uid: &str, evidence: Evidence) {
        let pending = self.accounts.get(planner).and_then(|account| account.uid_of(key));
        if pending.into_iter().chain(self.approved.get(key)).any(|known| known == uid) {
            return;
        }
        self.forget(key);
        self.accounts.entry(planner.into()).or_default().add(key, uid, evidence);
    }

    /// Forgets a deletion that is done, or no longer wanted.
    pub fn forget(&mut self, key: &Key) {
        self.approved.remove(key);
        self.gate.forget(key);
        for account in self.accounts.values_mut() {
            account.remove(key);
        }
    }

    /// Whether an intended deletion may go now. If not, it is held until `review` gives it back.
    pub fn admit(&mut self, key: &Key, max: usize, now: Instant) -> bool {
        match self.accounts.values_mut().find(|account| account.uid_of(key).is_some()) {
            Some(account) => account.admit(key, max, now),
            None => self.approved.contains_key(key),
        }
    }

    /// Stops holding a deletion but keeps it in its batch. Its job has to ask again by itself.
    pub fn suspend(&mut self, key: &Key) {
        self.gate.suspend(key);
        for account in self.accounts.values_mut() {
            account.suspend(key);
        }
    }

    pub fn is_holding(&self, key: &Key) -> bool {
        self.gate.is_holding(key) || self.accounts.values().any(|account| account.is_holding(key))
    }

    /// Whether the deletion is held, or will be when it asks to go.
    pub fn is_in_held_batch(&self, key: &Key) -> bool {
        self.gate.is_waiting(key) || self.accounts.values().any(|account| account.is_in_held_batch(key))
    }

    /// Returns the held targets that may ask again: their batch is approved, or was never as large as it seemed.
    /// `is_known` says whether a planner's subjects are listed and planned, so that having nothing pending means
    /// something.
    pub fn review(
        &mut self,
        approvals: &[String],
        max: usize,
        is_known: impl Fn(&str) -> bool,
        now: Instant,
    ) -> Vec<Key> {
        self.used_approvals.retain(|used| approvals.contains(used));
        let mut freed = Vec::new();
        for (planner, account) in &mut self.accounts {
            account.update_holds(max, is_known(planner), now);
            account.remember_batch(planner);
            for approval in approvals {
                for (key, uid, was_held) in account.take_approved(approval, max) {
                    self.used_approvals.insert(approval.clone());
                    freed.extend(was_held.then(|| key.clone()));
                    self.approved.insert(key, uid);
                }
            }
            account.remember_batch(planner);
            freed.extend(account.take_needlessly_held(max));
        }
        self.accounts.retain(|_, account| !account.is_empty());
        freed
    }

    /// Whether the approval has released a deletion.
    pub fn has_used(&self, approval: &str) -> bool {
        self.used_approvals.contains(approval)
    }

    /// The planners that the next writer must hold too.
    pub fn latched(&self) -> BTreeSet<String> {
        let latched = self.accounts.iter().filter(|(_, account)| account.is_latched());
        latched.map(|(planner, _)| planner.to_string()).collect()
    }

    pub fn batches(&self) -> Vec<Batch> {
        let latched = self.accounts.iter().filter(|(_, account)| account.is_latched());
        let batches = latched.map(|(planner, account)| account.batch(planner)).filter(|batch| batch.targets > 0);
        let is_lost = |batch: &Batch| self.lost.iter().any(|lost| lost.planner == batch.planner);
        batches.filter(|batch| !is_lost(batch)).chain(self.lost.iter().cloned()).collect()
    }
}
