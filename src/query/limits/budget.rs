//! The limits on an answer, which are checked as it is made.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Slot, counted_bytes};
use crate::query::{Code, Fault};

/// The errors in one answer. Further fields that fail are just null.
const MAX_FAULTS: usize = 100;
/// The items of all of an answer's lists, times the fields of its query.
const MAX_VALUES: usize = 1_000_000;
const MAX_ANSWER_BYTES: usize = 16 << 20;
const MAX_TIME: Duration = Duration::from_secs(10);

/// What one answer has used.
pub struct Budget {
    fields: usize,
    items: AtomicUsize,
    bytes: AtomicUsize,
    faults: AtomicUsize,
    began: Instant,
    /// The answer's part of the room that all answers have while they are made.
    room: Mutex<Slot>,
}

impl Budget {
    pub fn new(fields: usize, room: Slot) -> Self {
        Self {
            fields,
            items: AtomicUsize::new(0),
            bytes: AtomicUsize::new(0),
            faults: AtomicUsize::new(0),
            began: Instant::now(),
            room: Mutex::new(room),
        }
    }

    pub fn renewed(&self) -> Self {
        Self::new(self.fields, self.room.lock().another())
    }

    /// Finds room for something that outlasts the answer.
    pub fn hold(&self, bytes: usize) -> Result<Slot, Fault> {
        self.room.lock().another().grown_to(counted_bytes(bytes))
    }

    pub fn time_left(&self) -> Result<Duration, Fault> {
        MAX_TIME.checked_sub(self.began.elapsed()).ok_or_else(Self::late)
    }

    pub fn late() -> Fault {
        Code::Limit.because(format!("an answer may take {} s; ask for less at a time", MAX_TIME.as_secs()))
    }

    /// Counts an error, and reports whether the answer has room for it.
    pub fn spend_fault(&self) -> bool {
        self.faults.fetch_add(1, Ordering::Relaxed) < MAX_FAULTS
    }

    pub fn spend_items(&self, items: usize) -> Result<(), Fault> {
        let spent = self.items.fetch_add(items, Ordering::Relaxed) + items;
        if spent * self.fields > MAX_VALUES {
            let most = MAX_VALUES / self.fields;
            return Err(Code::Limit.because(format!("a query with this many fields may return {most} items in all")));
        }
        self.time_left().map(drop)
    }

    pub fn spend_bytes(&self, bytes: usize) -> Result<(), Fault> {
        let spent = self.bytes.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if spent > MAX_ANSWER_BYTES {
            return Err(Code::Limit.because("an answer may hold 16 MiB of objects' content; ask for smaller pages"));
        }
        self.room.lock().grow_to(counted_bytes(spent))?;
        self.time_left().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::Quota;

    #[test]
    fn after_ten_seconds_nothing_more_is_spent_until_the_next_answer() {
        let aged = |seconds| Budget {
            began: Instant::now() - Duration::from_secs(seconds),
            ..Budget::new(1, Quota::new("", 0, 0).empty_slot(""))
        };
        assert!(aged(4).time_left().unwrap() <= Duration::from_secs(6));
        let late = aged(11);
        let refusal = Code::Limit.because("an answer may take 10 s; ask for less at a time");
        for outcome in [late.time_left().map(drop), late.spend_items(0), late.spend_bytes(0)] {
            assert_eq!(outcome, Err(refusal.clone()));
        }
        assert_eq!(late.renewed().spend_items(1), Ok(()));
    }
}
