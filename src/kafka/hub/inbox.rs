//! The records of one topic that have been fetched and not yet folded in.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rdkafka::Message;
use rdkafka::message::OwnedMessage;

/// Beyond this, the topic is not fetched until half of it has been taken.
const MAX_BYTES: usize = 8 << 20;
/// A record's headers and bookkeeping, about.
const BYTES_PER_RECORD: usize = 700;
/// A topic lags if its inbox has not been empty for this long, or was full more lately than this.
const LAG: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Inbox {
    records: VecDeque<OwnedMessage>,
    bytes: usize,
    is_paused: bool,
    resumed_at: Option<Instant>,
    /// None while it is empty.
    filled_at: Option<Instant>,
}

pub fn size_of(record: &OwnedMessage) -> usize {
    BYTES_PER_RECORD + record.payload().map_or(0, <[u8]>::len)
}

impl Inbox {
    pub fn push(&mut self, record: OwnedMessage) {
        self.bytes += size_of(&record);
        self.filled_at.get_or_insert_with(Instant::now);
        self.records.push_back(record);
    }

    pub fn pop(&mut self) -> Option<OwnedMessage> {
        let record = self.records.pop_front()?;
        self.bytes -= size_of(&record);
        if self.records.is_empty() {
            self.filled_at = None;
            self.records.shrink_to(16);
        }
        Some(record)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// True once, when the topic has to be paused.
    pub fn begins_pause(&mut self) -> bool {
        self.bytes > MAX_BYTES && !std::mem::replace(&mut self.is_paused, true)
    }

    /// True once, when the topic has to be resumed.
    pub fn ends_pause(&mut self) -> bool {
        let ends = self.bytes <= MAX_BYTES / 2 && std::mem::take(&mut self.is_paused);
        if ends {
            self.resumed_at = Some(Instant::now());
        }
        ends
    }

    pub fn is_lagging(&self) -> bool {
        self.is_paused
            || self.resumed_at.is_some_and(|at| at.elapsed() < LAG)
            || self.filled_at.is_some_and(|at| at.elapsed() > LAG)
    }
}
