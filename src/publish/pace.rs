//! How many results may be on their way to the sink, and when the next may leave.
//!
//! A sink that is down gets one result at a time, with growing pauses. One that only fails some results gets the
//! others at full speed, and the retries slowly.

use std::time::{Duration, Instant};

use super::outbox::PendingResult;
use super::pause_after;
use super::sink::{Delivery, FailureExtent};

const MAX_BYTES_IN_FLIGHT: usize = 8 << 20;
/// While retries fail, they go one at a time and this far apart.
const RETRY_GAP: Duration = Duration::from_millis(50);

pub struct Pace {
    max_in_flight: usize,
    in_flight: usize,
    retries_in_flight: usize,
    bytes_in_flight: usize,
    /// How often in a row the sink has been found down.
    outages: u32,
    paused_until: Instant,
    /// The latest retry, or a first try since, has failed.
    are_retries_failing: bool,
    retries_paused_until: Instant,
}

impl Pace {
    pub fn new(max_in_flight: usize, now: Instant) -> Self {
        Self {
            max_in_flight,
            in_flight: 0,
            retries_in_flight: 0,
            bytes_in_flight: 0,
            outages: 0,
            paused_until: now,
            are_retries_failing: false,
            retries_paused_until: now,
        }
    }

    pub fn may_send(&self, now: Instant) -> bool {
        let max = if self.outages > 0 { 1 } else { self.max_in_flight };
        self.in_flight < max && self.bytes_in_flight < MAX_BYTES_IN_FLIGHT && self.paused_until <= now
    }

    /// Retries leave half of the room to first tries.
    pub fn may_retry(&self, now: Instant) -> bool {
        let max = if self.are_retries_failing { 1 } else { self.max_in_flight.div_ceil(2) };
        self.retries_in_flight < max && self.retries_paused_until <= now
    }

    pub fn ends_of_pauses(&self) -> [Instant; 2] {
        [self.paused_until, self.retries_paused_until]
    }

    pub fn note_sent(&mut self, pending: &PendingResult) {
        self.in_flight += 1;
        self.retries_in_flight += usize::from(pending.failures > 0);
        self.bytes_in_flight += pending.announcement.data.len();
    }

    pub fn note_answer(&mut self, pending: &PendingResult, delivery: &Delivery, now: Instant) {
        let is_retry = pending.failures > 0;
        self.in_flight -= 1;
        self.retries_in_flight -= usize::from(is_retry);
        self.bytes_in_flight -= pending.announcement.data.len();
        match delivery {
            Delivery::Later { after, extent: FailureExtent::AllEvents, .. } => {
                self.outages += 1;
                self.paused_until = now + after.unwrap_or_else(|| pause_after(self.outages));
            }
            Delivery::Later { extent: FailureExtent::ThisEvent, .. } => {
                self.outages = 0;
                self.are_retries_failing = true;
                if is_retry {
                    self.retries_paused_until = now + RETRY_GAP;
                }
            }
            Delivery::Done | Delivery::Refused { .. } => {
                self.outages = 0;
                self.are_retries_failing &= !is_retry;
            }
        }
    }
}
