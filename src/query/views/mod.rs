//! What the schema's fields answer with, by topic. Each view reads through a `ViewerAccess`, and `access` says which
//! rules are left to the views.
//!
//! The doc comments of a type that derives `SimpleObject` or `Enum` are descriptions in the GraphQL schema.

pub mod actor;
pub mod consequences;
pub mod effects;
pub mod event_types;
mod grants;
pub mod kinds;
pub mod mesh;
pub mod namespaces;
pub mod objects;
pub mod owners;
pub mod pulse;
pub mod reference;
pub mod rules;
pub mod status;
pub mod summary;
pub mod timeline;
mod trace;
pub mod verdicts;
pub mod watch;
