//! Calls to the API server, and their replies.

use std::sync::Arc;

use serde_json::Value;

use super::{Failure, State, Verdict};
use crate::object::{Key, KindSpec, Mode, Object, Version};

/// A call to the API server.
#[derive(Debug, Clone)]
pub enum Call {
    List {
        spec: KindSpec,
        selector: Option<String>,
    },
    Get(Key),
    /// Gets a Secret, and tells whether it has this data.
    Compare {
        target: Key,
        data: Value,
    },
    /// The body carries its preconditions.
    Apply {
        target: Key,
        body: Value,
        options: ApplyOptions,
    },
    /// Removes our marks, from this version of this uid only.
    Unmark(Arc<Object>),
    /// Deletes this version of this uid only.
    Delete(Arc<Object>),
    Notify(Notice),
    SaveState(State),
}

#[derive(Debug, Clone)]
pub struct ApplyOptions {
    pub mode: Mode,
    /// The object may have fields that must go, and that an apply alone would leave.
    pub may_have_surplus: bool,
    /// A change that is refused as immutable is checked further, for whether a new object would be accepted.
    pub may_recreate: bool,
    /// This version of this Secret gives the data.
    pub source: Option<Arc<Object>>,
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
    /// The Secret that was compared, without its data.
    Compared {
        secret: Arc<Object>,
        is_equal: bool,
    },
    Done,
    Failed(Failure),
}
