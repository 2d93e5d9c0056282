//! The settings of the process and of one cluster. `config/default.yaml` explains each key.
//! A planner's keys are in its own module, and `policy/file` reads the file.

mod catalog;
mod cluster;
mod flaw;
mod fleet;
mod kafka;
mod patterns;
mod process;
mod query;
mod senders;
mod suggestion;
pub mod values;

pub use catalog::{Backstage, Catalog, Definitions};
pub use cluster::{Access, ClusterSettings, Confirm};
pub use flaw::{BadKey, ConfigFile, Flaw, Located};
pub use fleet::{Fleet, MemberEntry};
pub use kafka::Kafka;
pub use patterns::Patterns;
pub use process::{ProcessSettings, Relay};
pub use query::Query;
pub use senders::{Checks, Connections, Oidc, Senders, Tls};
pub use suggestion::suggest;
pub use values::{ConditionType, HttpUrl, Label, Name, Period};
