//! One observation of the cluster, whatever its wire form.

use std::sync::Arc;
use std::time::Instant;

use super::{CausedBy, Key, Kind, Object, Uid, Version};

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    Seen(Arc<Object>),
    /// A watch's DELETED. A selected watch also sends it for a live object, so it marks no uid as gone.
    Absent {
        key: Key,
        version: Option<Version>,
    },
    /// An audit deletion. It often has no newer version, so it holds for the uid and is never stale.
    Gone {
        key: Key,
        uid: Uid,
        version: Option<Version>,
    },
    /// The object changed, and its content is unknown.
    Hint {
        key: Key,
        version: Option<Version>,
    },
    /// Some object of the kind changed.
    KindHint(Kind),
    Page(ListingPage),
}

impl Change {
    pub fn kind(&self) -> &Kind {
        match self {
            Self::Seen(object) => object.key.kind(),
            Self::Absent { key, .. } | Self::Gone { key, .. } | Self::Hint { key, .. } => key.kind(),
            Self::KindHint(kind) | Self::Page(ListingPage { kind, .. }) => kind,
        }
    }

    pub fn key(&self) -> Option<&Key> {
        match self {
            Self::Seen(object) => Some(&object.key),
            Self::Absent { key, .. } | Self::Gone { key, .. } | Self::Hint { key, .. } => Some(key),
            Self::KindHint(_) | Self::Page(_) => None,
        }
    }
}

/// One page of a relay's listing of a kind.
#[derive(Debug, Clone, PartialEq)]
pub struct ListingPage {
    pub kind: Kind,
    pub id: String,
    pub version: Version,
    /// From 1 to `pages`.
    pub page: u64,
    pub pages: u64,
    pub items: Vec<Arc<Object>>,
    /// Members that were too large to send.
    pub hints: Vec<Key>,
}

/// Who made a change, as an audit event said.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Actor {
    pub username: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub impersonated_user: Option<String>,
    pub verb: String,
    pub time: String,
    /// The version that the change produced.
    #[serde(skip)]
    pub version: Option<Version>,
    /// The change went through the subresource `status`.
    #[serde(skip)]
    pub wrote_status: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Observation {
    pub change: Change,
    pub actor: Option<Arc<Actor>>,
}

impl From<Change> for Observation {
    fn from(change: Change) -> Self {
        Self { change, actor: None }
    }
}

/// The event that led to a result.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Cause {
    pub id: Option<Arc<str>>,
    pub traceparent: Option<Arc<str>>,
    /// When the worker took it, for measuring latency.
    pub arrived: Option<Instant>,
    pub actor: Option<Arc<Actor>>,
    /// None if it was neither an event about an object nor a reload.
    pub caused_by: Option<Arc<CausedBy>>,
}

impl Cause {
    /// For work that a second event calls for before it is done. If somebody else is behind that one, nobody can tell
    /// whose change the result is.
    pub fn share_with(&mut self, later: &Self) {
        if later.actor.is_some() && later.actor != self.actor {
            self.actor = None;
        }
        self.note_other(later);
    }

    /// For work that is done once for two causes.
    pub fn note_other(&mut self, other: &Self) {
        if let (Some(own), Some(other)) = (&self.caused_by, &other.caused_by)
            && !own.is_same_as(other)
        {
            self.caused_by = Some(Arc::new(CausedBy::Several));
        }
    }

    /// Takes on the later event's id and trace, and does not forget what began the work.
    pub fn replace_with(&mut self, later: &Self) {
        let caused_by = self.caused_by.take().or_else(|| later.caused_by.clone());
        *self = Self { caused_by, ..later.clone() };
    }

    /// A GET for an event may bring a later version than that event told of.
    pub fn note_fetched(&mut self, fetched: &Object) {
        if let Some(CausedBy::Change(told)) = self.caused_by.as_deref()
            && told.version.is_some()
            && told.version != fetched.version
        {
            self.caused_by = Some(Arc::new(CausedBy::Several));
        }
    }
}
