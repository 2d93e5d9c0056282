//! Counts work, so that a step can end without looking at a clock.
//!
//! The unit is what it takes to parse and compare one byte of an object: about 20 ns.

/// How much a step does of one sort of work before it leaves the rest to a later step.
pub const SLICE: usize = 500_000;
/// What planning one subject, or deciding about one target, costs beside the bytes that it reads.
pub const WORK_PER_ITEM: usize = 500;

/// The work of one step.
pub struct Work {
    slice: usize,
    done: usize,
    slice_began_at: usize,
}

impl Work {
    pub fn new(slice: usize) -> Self {
        Self { slice, done: 0, slice_began_at: 0 }
    }

    pub fn add(&mut self, units: usize) {
        self.done += units;
    }

    pub fn done(&self) -> usize {
        self.done
    }

    pub fn begin_slice(&mut self) {
        self.slice_began_at = self.done;
    }

    /// An item is never cut short, so a slice can be passed by one item.
    pub fn is_slice_used_up(&self) -> bool {
        self.done - self.slice_began_at >= self.slice
    }

    /// Whether one item of this cost is too much for the step of an event or a reply.
    pub fn is_costly(&self, units: usize) -> bool {
        units > self.slice / 10
    }
}
