//! What tests share, and the tests that span the whole program.

mod fuzz;
mod layers;
pub mod seeds;
pub mod simulation;
pub mod subscriber;
