//! The vocabulary: kinds, keys, versions, objects, selectors, marks and changes.

mod caused_by;
mod change;
mod condition;
pub mod fields;
mod filling;
mod key;
mod key_map;
mod kind;
mod kinds;
mod labels;
pub mod marks;
mod mode;
pub mod name;
pub mod part;
mod readiness;
pub mod secret;
mod selector;
mod stored;
mod version;

pub use caused_by::{CausedBy, ToldChange};
pub use change::{Actor, Cause, Change, ListingPage, Observation};
pub use condition::Condition;
pub use filling::{Filling, Generator, IgnoredPath};
pub use key::Key;
pub use key_map::{KeyMap, keys_within};
pub use kind::{Detail, Kind};
pub use kinds::{KindSpec, Kinds, Scope};
pub use labels::Labels;
pub use marks::{Claimant, Marks, OnRelease};
pub use mode::Mode;
pub use part::{Part, PartMark};
pub use readiness::Unreadiness;
pub use selector::Selector;
pub use stored::{Object, Uid};
pub use version::Version;
