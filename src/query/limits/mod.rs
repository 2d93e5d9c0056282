//! What one request, and one viewer, may cost. `docs/limits.md` states the figures.

mod budget;
mod quota;
mod shape;

pub use budget::Budget;
pub use quota::{Quota, Slot, counted_bytes};
pub use shape::measure;

pub const MAX_BODY_BYTES: usize = 1 << 20;
pub const MAX_PAGE: usize = 1000;
