//! What the CEL crate lacks of the language that rules are written in.

pub mod variables;
