//! In a fleet, a confirmed deletion waits here until the hub has counted the clusters that delete.

use std::collections::{BTreeMap, HashSet};

use compact_str::CompactString;

use crate::object::{Key, name};

/// What the fleet says of one planner's waiting deletions. The numbers are a [`Waiting::serial`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeletionOrder {
    /// Those up to the serial may go on to the cluster's own brake.
    Pass(u64),
    /// A person has approved those up to the serial, whatever their number.
    Approve(u64),
    Hold,
}

/// One planner's deletions that wait for the fleet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Waiting {
    pub targets: usize,
    /// Of the targets and their uids, so that it is the same for another writer.
    pub digest: String,
    /// That of the latest to ask.
    pub serial: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Passage {
    Open,
    /// The fleet has not answered yet.
    Awaited,
    Held,
}

struct Request {
    planner: CompactString,
    uid: CompactString,
    serial: u64,
    /// Its job does nothing until the gate gives the key back.
    is_parked: bool,
}

#[derive(Default)]
pub struct Gate {
    requests: BTreeMap<Key, Request>,
    passed: HashSet<Key>,
    held_planners: HashSet<CompactString>,
    last_serial: u64,
}

/// The deletions that an order has dealt with.
#[derive(Default)]
pub struct Outcome {
    pub to_ask_again: Vec<Key>,
    pub approved: Vec<Key>,
}

impl Gate {
    /// An order that was meant for an earlier writer has a lower serial than any of this one's.
    pub fn of_term(term: u64) -> Self {
        Self { last_serial: term << 32, ..Self::default() }
    }

    pub fn ask(&mut self, planner: &str, key: &Key, uid: &str) -> Passage {
        if self.passed.contains(key) {
            return Passage::Open;
        }
        self.last_serial += 1;
        let new = || Request { planner: planner.into(), uid: uid.into(), serial: self.last_serial, is_parked: true };
        self.requests.entry(key.clone()).or_insert_with(new).is_parked = true;
        if self.held_planners.contains(planner) { Passage::Held } else { Passage::Awaited }
    }

    pub fn forget(&mut self, key: &Key) {
        self.requests.remove(key);
        self.passed.remove(key);
    }

    pub fn suspend(&mut self, key: &Key) {
        if let Some(request) = self.requests.get_mut(key) {
            request.is_parked = false;
        }
    }

    pub fn is_holding(&self, key: &Key) -> bool {
        self.requests.get(key).is_some_and(|request| request.is_parked)
    }

    pub fn is_waiting(&self, key: &Key) -> bool {
        self.requests.contains_key(key)
    }

    pub fn has_been_asked(&self, key: &Key) -> bool {
        self.is_waiting(key) || self.passed.contains(key)
    }

    pub fn follow(&mut self, orders: &BTreeMap<String, DeletionOrder>) -> Outcome {
        let mut outcome = Outcome::default();
        self.requests.retain(|key, request| {
            let order = orders.get(request.planner.as_str());
            let goes = matches!(order, Some(DeletionOrder::Pass(serial) | DeletionOrder::Approve(serial)) if request.serial <= *serial);
            // A deletion that is held from now on asks again, to get its verdict.
            let is_newly_held = order == Some(&DeletionOrder::Hold) && !self.held_planners.contains(&request.planner);
            if (goes || is_newly_held) && std::mem::take(&mut request.is_parked) {
                outcome.to_ask_again.push(key.clone());
            }
            if goes {
                self.passed.insert(key.clone());
            }
            if goes && matches!(order, Some(DeletionOrder::Approve(_))) {
                outcome.approved.push(key.clone());
            }
            !goes
        });
        let held = orders.iter().filter(|(_, order)| **order == DeletionOrder::Hold);
        self.held_planners = held.map(|(planner, _)| planner.as_str().into()).collect();
        outcome
    }

    pub fn waiting(&self) -> BTreeMap<String, Waiting> {
        let mut by_planner: BTreeMap<&str, Vec<(&Key, &Request)>> = BTreeMap::new();
        for (key, request) in &self.requests {
            by_planner.entry(&request.planner).or_default().push((key, request));
        }
        let summed = by_planner.into_iter().map(|(planner, all)| {
            let digest = name::digest(all.iter().map(|(key, request)| format!("{} {}", key.path(), request.uid)));
            let serial = all.iter().map(|(_, request)| request.serial).max().unwrap_or_default();
            (planner.to_owned(), Waiting { targets: all.len(), digest, serial })
        });
        summed.collect()
    }
}
