//! The order in which targets get their turn. Each is queued once, so the queue is no longer than the plan.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use compact_str::CompactString;

use crate::object::{Key, Kind};

/// Requests in flight. A kind behind a slow webhook, or one busy tenant, can take only a share.
const MAX_RUNNING: usize = 32;
const MAX_PER_KIND: usize = 16;
const MAX_PER_NAMESPACE: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// Between two requests for one target, so that what was confirmed is still true when it is written.
    Continuing,
    /// Caused by an event.
    Fresh,
    /// Caused by a listing, a new config or a retry.
    Backfill,
}

type Ticket = (Lane, u64);

#[derive(Default)]
struct PerKind {
    ready: BTreeMap<Ticket, Key>,
    running: usize,
}

impl PerKind {
    fn is_open(&self) -> bool {
        self.running < MAX_PER_KIND && !self.ready.is_empty()
    }
}

#[derive(Default)]
struct PerNamespace {
    /// Set aside until something in the namespace finishes.
    blocked: BTreeMap<Ticket, Key>,
    running: usize,
    /// ServiceAccounts that are queued or running.
    accounts: BTreeSet<Key>,
}

#[derive(Default)]
pub struct Queue {
    tickets: HashMap<Key, Ticket>,
    running: HashSet<Key>,
    kinds: BTreeMap<Kind, PerKind>,
    namespaces: HashMap<CompactString, PerNamespace>,
    issued: u64,
}

fn is_account(key: &Key) -> bool {
    key.kind().is_core("serviceaccounts")
}

impl Queue {
    /// Queues a target, or moves it to a faster lane. A running target must be finished first.
    pub fn push(&mut self, key: &Key, lane: Lane) {
        let kind = self.kinds.entry(key.kind().clone()).or_default();
        if let Some(ticket) = self.tickets.get(key) {
            if ticket.0 <= lane {
                return;
            }
            kind.ready.remove(ticket);
            self.namespaces.get_mut(key.namespace()).map(|namespace| namespace.blocked.remove(ticket));
        }
        self.issued += 1;
        kind.ready.insert((lane, self.issued), key.clone());
        self.tickets.insert(key.clone(), (lane, self.issued));
        if is_account(key) {
            self.namespaces.entry(key.namespace().into()).or_default().accounts.insert(key.clone());
        }
    }

    /// The next target, which counts as running until `finish`.
    pub fn pop(&mut self) -> Option<Key> {
        while self.running.len() < MAX_RUNNING {
            let open = self.kinds.iter_mut().filter(|(_, kind)| kind.is_open());
            let (_, kind) = open.min_by_key(|(name, kind)| {
                kind.ready.keys().next().map(|(lane, number)| (*lane, !name.is_namespace(), *number))
            })?;
            let (ticket, key) = kind.ready.pop_first()?;
            let namespace = self.namespaces.entry(key.namespace().into()).or_default();
            let account = namespace.accounts.first().filter(|_| !is_account(&key)).cloned();
            if account.is_some() || (namespace.running >= MAX_PER_NAMESPACE && !key.namespace().is_empty()) {
                namespace.blocked.insert(ticket, key);
                // What a fresh target waits for is as urgent as it is.
                if let Some(account) = account.filter(|account| !self.running.contains(account)) {
                    self.push(&account, ticket.0);
                }
                continue;
            }
            namespace.running += 1;
            kind.running += 1;
            self.tickets.remove(&key);
            self.running.insert(key.clone());
            return Some(key);
        }
        None
    }

    pub fn finish(&mut self, key: &Key) {
        let Some(namespace) = self.namespaces.get_mut(key.namespace()).filter(|_| self.running.remove(key)) else {
            return;
        };
        namespace.running -= 1;
        namespace.accounts.remove(key);
        self.kinds.entry(key.kind().clone()).and_modify(|kind| kind.running -= 1);
        // While ServiceAccounts are pending, only they can use the room.
        let eligible = namespace.blocked.iter().filter(|(_, key)| namespace.accounts.is_empty() || is_account(key));
        let freed: Vec<Ticket> = eligible.map(|(ticket, _)| *ticket).take(MAX_PER_NAMESPACE).collect();
        for (ticket, key) in freed.into_iter().filter_map(|ticket| namespace.blocked.remove_entry(&ticket)) {
            self.kinds.entry(key.kind().clone()).or_default().ready.insert(ticket, key);
        }
        if namespace.running == 0 && namespace.blocked.is_empty() && namespace.accounts.is_empty() {
            self.namespaces.remove(key.namespace());
        }
    }

    pub fn is_running(&self, key: &Key) -> bool {
        self.running.contains(key)
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }

    /// Queued or running.
    pub fn unfinished(&self) -> usize {
        self.tickets.len() + self.running.len()
    }

    /// Whether `pop` has anything to look at.
    pub fn has_ready(&self) -> bool {
        self.running.len() < MAX_RUNNING && self.kinds.values().any(PerKind::is_open)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(kind: &str, namespace: &str, name: usize) -> Key {
        Key::new(&Kind::new("v1", kind), namespace, &name.to_string())
    }

    fn pop_all(queue: &mut Queue) -> Vec<Key> {
        std::iter::from_fn(|| queue.pop()).collect()
    }

    #[test]
    fn a_fresh_target_overtakes_a_backfill() {
        let mut queue = Queue::default();
        (0..100).for_each(|n| queue.push(&key("ConfigMap", &format!("n{n}"), 0), Lane::Backfill));
        queue.push(&key("ConfigMap", "n70", 0), Lane::Fresh);
        assert_eq!(queue.pop().unwrap().namespace(), "n70");
        assert_eq!(queue.tickets.len(), 99);
    }

    #[test]
    fn namespaces_and_service_accounts_go_first() {
        let mut queue = Queue::default();
        let (pod, account, namespace) = (key("Pod", "a", 0), key("ServiceAccount", "a", 0), key("Namespace", "", 0));
        [&pod, &account, &namespace].into_iter().for_each(|key| queue.push(key, Lane::Backfill));
        assert_eq!(pop_all(&mut queue), [namespace, account.clone()]);
        queue.finish(&account);
        assert_eq!(pop_all(&mut queue), [pod]);
    }

    #[test]
    fn a_stuck_kind_or_tenant_leaves_room_for_others() {
        let mut queue = Queue::default();
        (0..100).for_each(|n| queue.push(&key("Stuck", &format!("n{n}"), 0), Lane::Fresh));
        (0..100).for_each(|n| queue.push(&key("ConfigMap", "busy", n), Lane::Fresh));
        queue.push(&key("ConfigMap", "quiet", 0), Lane::Backfill);
        let running = pop_all(&mut queue);
        assert_eq!((running.len(), running[20].namespace()), (21, "quiet"));
    }

    #[test]
    fn everything_queued_runs_in_the_end_and_leaves_nothing_behind() {
        for seed in 0..50 {
            let (mut rng, mut queue) = (fastrand::Rng::with_seed(seed), Queue::default());
            let (mut owed, mut running) = (HashSet::new(), Vec::new());
            for round in 0.. {
                let kind = rng.choice(["Pod", "ServiceAccount", "ConfigMap"]).unwrap();
                let target = key(kind, rng.choice(["a", "b"]).unwrap(), rng.usize(..12));
                if round < 300 && !queue.is_running(&target) {
                    queue.push(&target, rng.choice([Lane::Continuing, Lane::Fresh, Lane::Backfill]).unwrap());
                    owed.insert(target);
                }
                running.extend(pop_all(&mut queue).into_iter().inspect(|key| assert!(owed.remove(key))));
                if running.is_empty() && round >= 300 {
                    break;
                }
                if !running.is_empty() && rng.bool() {
                    queue.finish(&running.swap_remove(rng.usize(..running.len())));
                }
            }
            assert!(owed.is_empty() && queue.namespaces.is_empty(), "seed {seed}: {owed:?}");
        }
    }
}
