//! Calls to the API server, and their replies.

use std::sync::Arc;

use serde_json::Value;

use super::{Failure, State, Verdict};
use crate::object::{Key, KindSpec, Object, Version};

/// A call to the API server.
#[derive(Debug, Clone)]
pub enum Call {
    List {
        spec: KindSpec,
        selector: Option<String>,
    },
    Get(Key),
    /// The body carries its preconditions. With `may_recreate`, a refused immutable change is checked further.
    /// With a `source`, that version of that Secret gives the data.
    Apply {
        target: Key,
        body: Value,
        may_recreate: bool,
        source: Option<Arc<Object>>,
    },
    /// Removes our marks, from this version of this uid only.
    Unmark(Arc<Object>),
    /// Deletes this version of this uid only.
    Delete(Arc<Object>),
    Notify(Notice),
    SaveState(State),
}

/// A Kubernetes Event.
#[derive(Debug, Clone)]
pub struct Notice {
    /// The Event's name, which stays the same for as long as the verdict does.
    pub name: String,
    pub namespace: String,
    pub about: Arc<Object>,
    pub verdict: Verdict,
    pub count: u32,
}

#[derive(Debug, Clone)]
pub enum Reply {
    /// A listing has many replies: pages, and then `Listed` or a failure.
    Page {
        items: Vec<Arc<Object>>,
        first: bool,
    },
    Listed(Option<Version>),
    /// What the key holds after the call.
    Object(Option<Arc<Object>>),
    Done,
    Failed(Failure),
}
