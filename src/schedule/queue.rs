//! The order in which jobs may send a request. Each is queued once, so the queue is no longer than the plan.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use compact_str::CompactString;

use super::IDLE_CAPACITY;
use crate::object::{Key, Kind};

/// Limits on requests in flight. A kind behind a slow webhook, or one busy tenant, can take only a share.
const MAX_RUNNING: usize = 32;
const MAX_PER_NAMESPACE: usize = 4;
/// A namespace has this many targets served before those that other namespaces queue later.
const TARGETS_PER_ROUND: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// Between two requests for one target, so that what was confirmed is still true when it is written.
    Continuing,
    /// Caused by an event.
    Fresh,
    /// Caused by a listing, a new config or a retry.
    Backfill,
}

/// What a target's requests may cost. Each load of a kind has room of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Load {
    Usual,
    /// The last request failed, and the next may hang as long.
    Failing,
    /// The target has so many bytes that they have to be limited.
    Large,
}

impl Load {
    fn max_running_per_kind(self) -> usize {
        match self {
            Self::Usual => 16,
            Self::Failing => 4,
            Self::Large => 2,
        }
    }
}

/// A target's place in the queue: by lane, then by how many its namespace had queued, and then by arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket {
    lane: Lane,
    round: usize,
    number: u64,
    load: Load,
}

/// The targets of one kind and one load.
#[derive(Default)]
struct Share {
    ready: BTreeMap<Ticket, Key>,
    running: usize,
}

impl Share {
    fn can_start(&self, load: Load) -> bool {
        self.running < load.max_running_per_kind() && !self.ready.is_empty()
    }
}

#[derive(Default)]
struct PerNamespace {
    /// Targets that are set aside until something in the namespace finishes.
    blocked: BTreeMap<Ticket, Key>,
    queued: usize,
    running: usize,
    /// ServiceAccounts that are queued or running.
    accounts: BTreeSet<Key>,
}

#[derive(Default)]
pub struct Queue {
    tickets: HashMap<Key, Ticket>,
    running: HashMap<Key, Load>,
    shares: BTreeMap<(Kind, Load), Share>,
    namespaces: HashMap<CompactString, PerNamespace>,
    issued: u64,
}

fn is_account(key: &Key) -> bool {
    key.kind().is_core("serviceaccounts")
}

impl Queue {
    /// Queues a target, or moves it to a faster lane. A running target must be finished first.
    pub fn push(&mut self, key: &Key, lane: Lane, load: Load) {
        let namespace = self.namespaces.entry(key.namespace().into()).or_default();
        let has_rounds = lane != Lane::Continuing && !key.namespace().is_empty();
        let round = if has_rounds { namespace.queued / TARGETS_PER_ROUND } else { 0 };
        // A flood of events from one namespace must not hold up the retries and the backfill of the others.
        let lane = if round > 0 { Lane::Backfill } else { lane };
        match self.tickets.get(key) {
            Some(ticket) if ticket.lane <= lane => return,
            Some(ticket) => {
                self.shares.entry((key.kind().clone(), ticket.load)).or_default().ready.remove(ticket);
                namespace.blocked.remove(ticket);
            }
            None => namespace.queued += 1,
        }
        if is_account(key) {
            namespace.accounts.insert(key.clone());
        }
        self.issued += 1;
        let ticket = Ticket { lane, round, number: self.issued, load };
        self.shares.entry((key.kind().clone(), load)).or_default().ready.insert(ticket, key.clone());
        self.tickets.insert(key.clone(), ticket);
    }

    /// The next target, which counts as running until `finish`.
    pub fn pop(&mut self) -> Option<Key> {
        while self.running.len() < MAX_RUNNING {
            let startable = self.shares.iter_mut().filter(|((_, load), share)| share.can_start(*load));
            let (_, share) = startable.min_by_key(|((kind, _), share)| {
                // Within a lane, Namespaces go first.
                share.ready.keys().next().map(|ticket| (ticket.lane, !kind.is_namespace(), *ticket))
            })?;
            let (ticket, key) = share.ready.pop_first()?;
            let namespace = self.namespaces.entry(key.namespace().into()).or_default();
            let awaited_account = if is_account(&key) { None } else { namespace.accounts.first().cloned() };
            let is_full = namespace.running >= MAX_PER_NAMESPACE && !key.namespace().is_empty();
            if awaited_account.is_some() || is_full {
                namespace.blocked.insert(ticket, key);
                // What a fresh target waits for is as urgent as it is.
                if let Some(account) = awaited_account
                    && let Some(Ticket { load, .. }) = self.tickets.get(&account).copied()
                {
                    self.push(&account, ticket.lane, load);
                }
                continue;
            }
            namespace.queued -= 1;
            namespace.running += 1;
            share.running += 1;
            self.tickets.remove(&key);
            self.running.insert(key.clone(), ticket.load);
            return Some(key);
        }
        None
    }

    /// Frees the room of a running target. It does nothing for any other.
    pub fn finish(&mut self, key: &Key) {
        let Some(namespace) = self.namespaces.get_mut(key.namespace()) else { return };
        let Some(load) = self.running.remove(key) else { return };
        namespace.running -= 1;
        namespace.accounts.remove(key);
        self.shares.entry((key.kind().clone(), load)).or_default().running -= 1;
        // While ServiceAccounts are pending, only they can use the room.
        let eligible = namespace.blocked.iter().filter(|(_, key)| namespace.accounts.is_empty() || is_account(key));
        let freed: Vec<Ticket> = eligible.map(|(ticket, _)| *ticket).take(MAX_PER_NAMESPACE).collect();
        for (ticket, key) in freed.into_iter().filter_map(|ticket| namespace.blocked.remove_entry(&ticket)) {
            self.shares.entry((key.kind().clone(), ticket.load)).or_default().ready.insert(ticket, key);
        }
        if namespace.running == 0 && namespace.queued == 0 {
            self.namespaces.remove(key.namespace());
        }
        if self.namespaces.is_empty() {
            self.namespaces.shrink_to(IDLE_CAPACITY);
            self.tickets.shrink_to(IDLE_CAPACITY);
        }
    }

    #[cfg(test)]
    pub fn is_waiting(&self, key: &Key) -> bool {
        self.tickets.contains_key(key)
    }

    #[cfg(test)]
    pub fn is_running(&self, key: &Key) -> bool {
        self.running.contains_key(key)
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }

    /// How many targets are queued or running.
    pub fn unfinished(&self) -> usize {
        self.tickets.len() + self.running.len()
    }

    /// Whether `pop` has anything to look at.
    pub fn has_ready(&self) -> bool {
        self.running.len() < MAX_RUNNING && self.shares.iter().any(|((_, load), share)| share.can_start(*load))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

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
        for n in 0..100 {
            queue.push(&key("ConfigMap", &format!("n{n}"), 0), Lane::Backfill, Load::Usual);
        }
        queue.push(&key("ConfigMap", "n70", 0), Lane::Fresh, Load::Usual);
        assert_eq!(queue.pop().unwrap().namespace(), "n70");
        assert_eq!(queue.tickets.len(), 99);
    }

    #[test]
    fn namespaces_and_service_accounts_go_first() {
        let mut queue = Queue::default();
        let pod = key("Pod", "a", 0);
        let account = key("ServiceAccount", "a", 0);
        let namespace = key("Namespace", "", 0);
        for key in [&pod, &account, &namespace] {
            queue.push(key, Lane::Backfill, Load::Usual);
        }
        assert_eq!(pop_all(&mut queue), [namespace, account.clone()]);
        queue.finish(&account);
        assert_eq!(pop_all(&mut queue), [pod]);
    }

    #[test]
    fn a_stuck_kind_or_tenant_leaves_room_for_others() {
        let mut queue = Queue::default();
        for n in 0..100 {
            queue.push(&key("Stuck", &format!("n{n}"), 0), Lane::Fresh, Load::Usual);
        }
        for n in 0..100 {
            queue.push(&key("ConfigMap", "busy", n), Lane::Fresh, Load::Usual);
        }
        queue.push(&key("ConfigMap", "quiet", 0), Lane::Backfill, Load::Usual);
        let running = pop_all(&mut queue);
        assert_eq!((running.len(), running[20].namespace()), (21, "quiet"));
    }

    #[test]
    fn large_and_failing_targets_leave_their_kinds_room_to_the_others() {
        let mut queue = Queue::default();
        for n in 0..100 {
            queue.push(&key("ConfigMap", &format!("large{n}"), 0), Lane::Fresh, Load::Large);
            queue.push(&key("ConfigMap", &format!("failing{n}"), 0), Lane::Fresh, Load::Failing);
        }
        queue.push(&key("ConfigMap", "quiet", 0), Lane::Backfill, Load::Usual);
        let running = pop_all(&mut queue);
        assert_eq!((running.len(), running[6].namespace()), (7, "quiet"));
    }

    #[test]
    fn a_flood_from_one_namespace_is_ahead_of_another_by_one_round() {
        let mut queue = Queue::default();
        for n in 0..5000 {
            queue.push(&key("ConfigMap", "busy", n), Lane::Fresh, Load::Usual);
        }
        queue.push(&key("ConfigMap", "quiet", 0), Lane::Backfill, Load::Usual);
        let mut one_at_a_time = std::iter::from_fn(|| queue.pop().inspect(|key| queue.finish(key)));
        assert_eq!(one_at_a_time.position(|key| key.namespace() == "quiet"), Some(TARGETS_PER_ROUND));
    }

    #[test]
    fn everything_queued_runs_in_the_end_and_leaves_nothing_behind() {
        for seed in 0..50 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut queue = Queue::default();
            let mut owed = HashSet::new();
            let mut running = Vec::new();
            for round in 0.. {
                let kind = rng.choice(["Pod", "ServiceAccount", "ConfigMap"]).unwrap();
                let target = key(kind, rng.choice(["a", "b"]).unwrap(), rng.usize(..12));
                if round < 300 && !queue.is_running(&target) {
                    queue.push(
                        &target,
                        rng.choice([Lane::Continuing, Lane::Fresh, Lane::Backfill]).unwrap(),
                        rng.choice([Load::Usual, Load::Failing, Load::Large]).unwrap(),
                    );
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
