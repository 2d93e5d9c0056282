//! The marker that ends a full announcement. Results of different keys are sent in any order, so it waits apart until
//! the sink has had all that came before it.

use std::collections::HashSet;
use std::sync::Arc;

use crate::protocol::Announcement;

pub struct WaitingMarker {
    pub result: Announcement,
    /// That of the last result before it.
    serial: u64,
    /// The keys that have a result from before it, or one that has taken the place of such a result.
    awaited: HashSet<Arc<str>>,
}

impl WaitingMarker {
    pub fn new(result: Announcement, serial: u64, awaited: impl Iterator<Item = Arc<str>>) -> Self {
        Self { result, serial, awaited: awaited.collect() }
    }

    /// A key that always has another result waiting must not hold the marker up for ever.
    pub fn note_settled(&mut self, key: &str, serial: u64) {
        if serial > self.serial {
            self.awaited.remove(key);
        }
    }

    pub fn note_emptied(&mut self, key: &str) {
        self.awaited.remove(key);
    }

    pub fn is_due(&self) -> bool {
        self.awaited.is_empty()
    }
}
