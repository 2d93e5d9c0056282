//! Tells readers of changes to the mirror. Each has a queue of its own, and one that falls behind is cut off,
//! so none can hold up the engine or another reader.

use compact_str::CompactString;
use parking_lot::Mutex;
use tokio::sync::mpsc::{Receiver, Sender, channel};

use crate::mirror::Diff;
use crate::object::{Key, Kind};

/// Changes that may wait for one reader.
pub const MAX_BEHIND: usize = 10_000;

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

#[derive(Default)]
pub struct Feed {
    readers: Mutex<Vec<(Interest, Sender<Diff>)>>,
}

impl Feed {
    /// Call it with the engine held, and the changes follow on what is read there without a gap.
    /// The channel closes only if its reader falls behind.
    pub fn subscribe(&self, interest: Interest) -> Receiver<Diff> {
        let (sender, receiver) = channel(MAX_BEHIND);
        let mut readers = self.readers.lock();
        readers.retain(|(_, sender)| !sender.is_closed());
        readers.push((interest, sender));
        receiver
    }

    /// Gives the changes to each reader that wants them. It never waits for one.
    pub(super) fn publish(&self, diffs: &[Diff]) {
        if !diffs.is_empty() {
            self.readers.lock().retain(|(interest, sender)| {
                diffs.iter().filter(|diff| interest.covers(&diff.key)).all(|diff| sender.try_send(diff.clone()).is_ok())
            });
        }
    }
}
