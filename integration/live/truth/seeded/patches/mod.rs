//! Objects of other people's, each of which two rules patch.

mod host;
mod moves;
mod oracle;
mod rule;
mod shapes;

pub use host::Host;
pub use rule::idle_rule;
pub use shapes::HOST_SHAPES;
