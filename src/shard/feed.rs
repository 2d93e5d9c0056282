//! Tells readers of changes to the mirror. Each has a queue of its own, and one that falls behind is cut off,
//! so none can hold up the engine or another reader.
//!
//! What a waiting change keeps in memory is the version that the mirror has let go. Readers share it, so it counts
//! once for each user, and once in all.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use compact_str::CompactString;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::reading_pace::ReadingPace;
use crate::mirror::Diff;
use crate::object::{Key, Kind};

/// Changes that may wait for one reader.
pub const MAX_BEHIND: usize = 10_000;
pub const MAX_BYTES_PER_USER: usize = 32 << 20;
const MAX_BYTES: usize = 96 << 20;

/// Which changes a reader wants. A field that is unset lets all through.
#[derive(Debug, Clone, Default)]
pub struct Interest {
    pub kind: Option<Kind>,
    /// A Namespace counts as being in itself.
    pub namespace: Option<CompactString>,
}

impl Interest {
    fn covers(&self, key: &Key) -> bool {
        self.kind.as_ref().is_none_or(|kind| kind == key.kind())
            && self.namespace.as_ref().is_none_or(|namespace| namespace == key.home())
    }
}

/// A change's bytes in a count, until the last queue lets it go.
struct Charge {
    count: Arc<AtomicUsize>,
    bytes: usize,
}

impl Charge {
    fn new(count: &Arc<AtomicUsize>, bytes: usize) -> Arc<Self> {
        count.fetch_add(bytes, Ordering::Relaxed);
        Arc::new(Self { count: count.clone(), bytes })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.count.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

struct Queued {
    diff: Diff,
    in_all: Arc<Charge>,
    _of_user: Arc<Charge>,
}

#[derive(Default)]
struct Queue {
    changes: VecDeque<Queued>,
    bytes: usize,
    is_closed: bool,
}

struct Reader {
    interest: Interest,
    queue: Mutex<Queue>,
    changed: Notify,
    /// Its user's.
    pace: Arc<ReadingPace>,
}

impl Reader {
    /// What waits is let go at once, whether or not the reader ever looks again.
    fn close(&self) {
        *self.queue.lock() = Queue { is_closed: true, ..Queue::default() };
        self.changed.notify_one();
    }
}

/// The reader's end of a queue.
pub struct Changes(Arc<Reader>);

impl Changes {
    /// Whether the reader has fallen behind, and so has missed changes.
    pub fn is_cut_off(&self) -> bool {
        self.0.queue.lock().is_closed
    }

    pub fn take_next(&mut self) -> Option<Diff> {
        let mut queue = self.0.queue.lock();
        let queued = queue.changes.pop_front()?;
        queue.bytes -= queued.in_all.bytes;
        Some(queued.diff)
    }

    /// Waits until the reader's user may be sent an object of this size.
    pub async fn wait_to_send(&self, bytes: usize) {
        if let Some(turn) = self.0.pace.take_turn(bytes, Instant::now()) {
            tokio::time::sleep_until(turn.into()).await;
        }
    }

    /// Waits for a change. None once the reader is cut off. No change is lost if the wait is cancelled.
    pub async fn next(&mut self) -> Option<Diff> {
        loop {
            if let Some(diff) = self.take_next() {
                return Some(diff);
            } else if self.is_cut_off() {
                return None;
            }
            self.0.changed.notified().await;
        }
    }
}

impl Drop for Changes {
    fn drop(&mut self) {
        self.0.close();
    }
}

#[derive(Default)]
struct User {
    readers: Vec<Arc<Reader>>,
    pace: Arc<ReadingPace>,
    bytes: Arc<AtomicUsize>,
}

impl User {
    fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    fn enqueue(&mut self, diff: &Diff, in_all: &Arc<Charge>) {
        let mut of_user = None;
        for reader in self.readers.iter().filter(|reader| reader.interest.covers(&diff.key)) {
            let mut queue = reader.queue.lock();
            if queue.changes.len() == MAX_BEHIND {
                drop(queue);
                reader.close();
            } else if !queue.is_closed {
                let of_user = of_user.get_or_insert_with(|| Charge::new(&self.bytes, in_all.bytes));
                queue.changes.push_back(Queued {
                    diff: diff.clone(),
                    in_all: in_all.clone(),
                    _of_user: of_user.clone(),
                });
                queue.bytes += in_all.bytes;
                reader.changed.notify_one();
            }
        }
    }

    /// Returns false if no reader is left.
    fn cut_off_slowest(&mut self) -> bool {
        let slowest = (0..self.readers.len()).max_by_key(|index| self.readers[*index].queue.lock().bytes);
        slowest.map(|index| self.readers.swap_remove(index).close()).is_some()
    }
}

#[derive(Default)]
pub struct Feed {
    users: Mutex<HashMap<String, User>>,
    bytes: Arc<AtomicUsize>,
}

impl Feed {
    /// Call it with the engine held, and the changes follow on what is read there without a gap.
    pub fn subscribe(&self, user: &str, interest: Interest) -> Changes {
        let mut users = self.users.lock();
        users.retain(|_, user| {
            user.readers.retain(|reader| !reader.queue.lock().is_closed);
            !user.readers.is_empty()
        });
        let user = users.entry(user.to_owned()).or_default();
        let reader =
            Arc::new(Reader { interest, queue: Mutex::default(), changed: Notify::new(), pace: user.pace.clone() });
        user.readers.push(reader.clone());
        Changes(reader)
    }

    /// Gives the changes to each reader that wants them. It never waits for one.
    pub(super) fn publish(&self, diffs: &[Diff]) {
        let mut users = self.users.lock();
        if users.is_empty() {
            return;
        }
        for diff in diffs {
            let in_all = Charge::new(&self.bytes, diff.old.as_ref().map_or(0, |old| old.size()));
            for user in users.values_mut() {
                user.enqueue(diff, &in_all);
                while user.bytes() > MAX_BYTES_PER_USER && user.cut_off_slowest() {}
            }
            drop(in_all);
            while self.bytes.load(Ordering::Relaxed) > MAX_BYTES
                && users.values_mut().max_by_key(|user| user.bytes()).is_some_and(User::cut_off_slowest)
            {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::Object;

    fn change_of_a_mebibyte(namespace: &str) -> Diff {
        let value = json!({"metadata": {"namespace": namespace, "name": "b"}, "spec": "x".repeat(1 << 20)});
        let object = Arc::new(Object::parse(Kind::broker(), value).unwrap());
        Diff { key: object.key.clone(), old: Some(object.clone()), new: Some(object) }
    }

    fn in_namespace(namespace: &str) -> Interest {
        Interest { kind: None, namespace: Some(namespace.into()) }
    }

    #[test]
    fn a_users_readers_that_never_read_are_cut_off_by_bytes_and_the_one_that_reads_is_not() {
        let feed = Feed::default();
        let idle: Vec<Changes> = (0..92).map(|_| feed.subscribe("a", Interest::default())).collect();
        let mut reading = feed.subscribe("a", Interest::default());
        let change = [change_of_a_mebibyte("n")];
        for round in 0..40 {
            assert_eq!(idle.iter().any(Changes::is_cut_off), round >= 32, "{round}");
            feed.publish(&change);
            assert!(reading.take_next().is_some() && feed.bytes.load(Ordering::Relaxed) <= MAX_BYTES_PER_USER);
        }
        assert!(idle.iter().all(Changes::is_cut_off) && !reading.is_cut_off());
        assert_eq!(feed.bytes.load(Ordering::Relaxed), 0);
    }

    #[test]
    fn all_users_together_are_bounded_and_whoever_is_furthest_behind_goes() {
        let feed = Feed::default();
        let names = ["a", "b", "c", "d", "e"];
        let readers = names.map(|name| feed.subscribe(name, in_namespace(name)));
        for (name, count) in names.into_iter().zip([25, 30, 1, 25, 25]) {
            feed.publish(&vec![change_of_a_mebibyte(name); count]);
        }
        assert_eq!(readers.each_ref().map(Changes::is_cut_off), [false, true, false, false, false]);
        drop(readers);
        assert_eq!(feed.bytes.load(Ordering::Relaxed), 0);
    }
}
