//! Which planners there are: the registry, and the config file as one source of it.

mod config;
mod file;
mod registry;
mod revisions;

pub use config::Config;
pub use file::{ConfigError, Source, is_part, is_test_file, merge_over, tested_name};
pub use registry::{Offer, Registry};
pub use revisions::{MAX_STORED_BYTES, definitions_of, why_not_storable};
