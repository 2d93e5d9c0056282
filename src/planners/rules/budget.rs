//! What the expressions of one rule may do for one subject, and what values weigh.
//!
//! The unit is that of the engine's slices. What is charged depends only on the subject and on what it looks up, so
//! every worker, and `plan`, gives the same verdict.

use std::sync::atomic::{AtomicUsize, Ordering};

use cel::common::types::{CelBytes, CelList, CelMap, CelOptional, CelString};
use cel::common::value::Val;

use super::library;
use super::shared::Shared;

const MAX_ITERATIONS: usize = 50_000;
const MAX_WORK: usize = 10_000_000;
/// More than any budget, even for a comparison.
const MAX_WEIGHT: usize = 100 * MAX_WORK;
/// What it takes to make or to copy one value, apart from what is inside it.
pub const VALUE_WEIGHT: usize = 8;
pub const BYTES_PER_UNIT: usize = 8;
/// Comparing is this many times as quick as copying.
pub const COMPARISONS_PER_UNIT: usize = 16;

#[derive(Default)]
pub struct Budget {
    iterations: AtomicUsize,
    work: AtomicUsize,
}

impl Budget {
    /// Past the budget this unwinds, because an outer `all` or `exists` would swallow an error and go on.
    pub fn charge(&self, units: usize) {
        self.work.fetch_add(units.min(MAX_WORK + 1), Ordering::Relaxed);
        if self.work() > MAX_WORK || self.iterations.load(Ordering::Relaxed) > MAX_ITERATIONS {
            std::panic::resume_unwind(Box::new(()));
        }
    }

    pub fn charge_iterations(&self, count: usize, units_for_each: usize) {
        self.iterations.fetch_add(count, Ordering::Relaxed);
        self.charge(count.saturating_mul(units_for_each));
    }

    pub fn work(&self) -> usize {
        self.work.load(Ordering::Relaxed)
    }

    /// Which limit has been passed, if any.
    pub fn excess(&self) -> Option<String> {
        if self.iterations.load(Ordering::Relaxed) > MAX_ITERATIONS {
            Some(format!("more than {MAX_ITERATIONS} iterations for one subject"))
        } else if self.work() > MAX_WORK {
            Some(format!(
                "more than {MAX_WORK} units of work for one subject; a text or a list is too long for what is done with it"
            ))
        } else {
            None
        }
    }
}

/// The work of writing the value out, with all that is inside it.
pub fn whole_weight(value: &dyn Val) -> usize {
    match value.downcast_ref::<Shared>() {
        Some(shared) => shared.whole_weight,
        None => weight_with(value, whole_weight),
    }
}

/// The work of making a new text or list like this one.
pub fn outer_weight(value: &dyn Val) -> usize {
    if value.downcast_ref::<CelMap<'_>>().is_some() { copy_weight(value) } else { weight_with(value, copy_weight) }
}

fn copy_weight(value: &dyn Val) -> usize {
    if value.downcast_ref::<Shared>().is_some() { VALUE_WEIGHT } else { weight_with(value, copy_weight) }
}

fn weight_with(value: &dyn Val, weigh_member: fn(&dyn Val) -> usize) -> usize {
    let inside = if let Some(text) = value.downcast_ref::<CelString<'_>>() {
        text.inner().len() / BYTES_PER_UNIT
    } else if let Some(list) = value.downcast_ref::<CelList<'_>>() {
        list.inner().iter().map(|member| weigh_member(member.as_ref())).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap<'_>>() {
        map.inner().iter().map(|(key, member)| weigh_member(key.inner()) + weigh_member(member.as_ref())).sum()
    } else if let Some(bytes) = value.downcast_ref::<CelBytes<'_>>() {
        bytes.inner().len() / BYTES_PER_UNIT
    } else if let Some(length) = library::text_length(value) {
        length / BYTES_PER_UNIT
    } else {
        value.downcast_ref::<CelOptional<'_>>().and_then(CelOptional::inner).map_or(0, weigh_member)
    };
    // A value that holds another many times by reference can weigh more than a number can say.
    (VALUE_WEIGHT + inside).min(MAX_WEIGHT)
}
