//! A result event, before it is given its envelope. `docs/results.md` describes the data.

use std::sync::Arc;

use compact_str::CompactString;

use super::Reason;
use crate::object::{Cause, Key};
use crate::syntax::SharedText;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumIter)]
pub enum ResultType {
    #[strum(serialize = "dev.chandler.effect.planned")]
    Planned,
    #[strum(serialize = "dev.chandler.effect.withdrawn")]
    Withdrawn,
    #[strum(serialize = "dev.chandler.effect.applied")]
    Applied,
    #[strum(serialize = "dev.chandler.effect.released")]
    Released,
    #[strum(serialize = "dev.chandler.effect.failed")]
    Failed,
    #[strum(serialize = "dev.chandler.catalog.updated")]
    Updated,
    #[strum(serialize = "dev.chandler.catalog.removed")]
    Removed,
    #[strum(serialize = "dev.chandler.verdict.raised")]
    Raised,
    #[strum(serialize = "dev.chandler.verdict.cleared")]
    Cleared,
    /// The marker that ends a full announcement.
    #[strum(serialize = "dev.chandler.announcement.complete")]
    Complete,
}

impl ResultType {
    /// Whether the result is about something that no longer exists. The mirror does not bound the number of those.
    pub fn is_removal(self) -> bool {
        matches!(self, Self::Withdrawn | Self::Released | Self::Removed | Self::Cleared)
    }

    pub fn is_about_effect(self) -> bool {
        matches!(self, Self::Planned | Self::Withdrawn | Self::Applied | Self::Released | Self::Failed)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Announcement {
    pub ty: ResultType,
    /// Set where it must be the same each time the result is announced.
    pub id: Option<String>,
    /// The path of the target or the problem, or the entity's ref. Results are ordered, and coalesce, by this.
    pub key: Arc<str>,
    /// The target, or the object that the entity describes. For a problem, the object whose team it concerns.
    pub about: Key,
    /// The event's data, as JSON.
    pub data: SharedText,
    pub extensions: Option<Extensions>,
    pub cause: Cause,
    /// Set if an effect or a verdict has just happened, and is not merely said again. The timeline takes it out.
    pub news: Option<Box<News>>,
}

/// What the timeline needs of a result's data, besides its extensions.
#[derive(Debug, Clone, PartialEq)]
pub struct News {
    pub subject: Key,
    pub target: Option<Key>,
    pub message: String,
}

/// What an event repeats of its data as attributes, since a Trigger can filter on nothing else.
#[derive(Debug, Clone, PartialEq)]
pub struct Extensions {
    pub planner: CompactString,
    pub reason: Reason,
    pub effect: Option<&'static str>,
}
