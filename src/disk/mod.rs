//! Reading from the file system, for the pure modules that parse what is read.

mod config;
mod inputs;
mod rotating;
mod test_files;

pub use config::read_config;
pub use inputs::Inputs;
pub use rotating::{Rotating, Token, is_same_token, read_token};
pub use test_files::{config_beside, find_test_files, read_test_file, replace_test_file};
