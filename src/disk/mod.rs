//! Reading from the file system, for the pure modules that parse what is read.

mod config;
mod inputs;
mod rotating;

pub use config::read_config;
pub use inputs::read_inputs;
pub use rotating::{Rotating, Token};
