//! Whether a target is what its claim says, and what an apply needs in order to make it so.
//!
//! An apply sets the claim's fields, and removes those that we alone set before. Anything else that has to go is
//! first *seized*: moved into our managedFields entry, so that the apply removes it too.
//!
//! `compare` judges a mirrored target. `surplus` and `clash` choose what to seize, from the whole live object.
//! `patch` does all of that for our fields in somebody else's object.

mod clash;
mod compare;
mod emptying;
mod kept;
mod lookup;
mod managers;
mod outline;
pub mod patch;
mod special;
mod surplus;
#[cfg(test)]
mod tests;

pub use clash::{Clash, Part};
pub use compare::{Wanted, changed_paths, drifted_paths};
pub use emptying::{may_empty_something, without_emptied};
pub use kept::{keep_live_values, keys_to_rotate};
pub use managers::{DriftedPath, with_managers};
pub use outline::{record_outline, sets_nothing};
pub use special::{fixed_leftover, leave_out_controllers_fields};
pub use surplus::{entries_after_seizing, has_additions, is_content, may_have_surplus, removable_fields, surplus};
