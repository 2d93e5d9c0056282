//! Which planners there are: the registry, and its two sources, the config file and Rule objects.

mod config;
mod file;
mod registry;
mod revisions;
mod rule_objects;

pub use config::Config;
pub use file::{ConfigError, Source, is_part, is_test_file, merge_over, tested_name};
pub use registry::{Gap, Offer, Registry};
pub use revisions::{MAX_STORED_BYTES, definitions_of, why_not_storable};
pub use rule_objects::{RuleFlaws, RuleObjects, rule_objects_in};
