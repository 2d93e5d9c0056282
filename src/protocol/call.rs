//! Calls to the API server, and their replies.

use std::sync::Arc;

use serde_json::Value;

use super::{Failure, RuleStatus, State, Verdict};
use crate::drift::patch::PatchWrite;
use crate::object::{Condition, Filling, Key, KindSpec, Marks, Mode, Object, Version};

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
    /// Deletes this version of a Secret, and keeps its generated values for the one that takes its place.
    DeleteToRecreate(Arc<Object>, Arc<Filling>),
    /// Sets the marks on this version of this uid, and nothing else.
    Remark(Arc<Object>, Marks),
    /// Gives these keys of this version of a Secret new values, along with the marks.
    Rotate {
        secret: Arc<Object>,
        marks: Marks,
        filling: Arc<Filling>,
        keys: Vec<String>,
    },
    /// Writes a patch or a record to this version of its host.
    Patch {
        target: Key,
        host: Arc<Object>,
        write: Box<PatchWrite>,
    },
    /// Sets or removes a condition in the status of this version of its host.
    SetCondition {
        target: Key,
        host: Arc<Object>,
        condition: Option<Condition>,
    },
    /// Sets the status of this version of a Rule object.
    SetRuleStatus(Arc<Object>, Box<RuleStatus>),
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
    pub filling: Arc<Filling>,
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
    /// The Secret that was written, without its data, and the keys that got new random values.
    Generated {
        secret: Arc<Object>,
        keys: Vec<String>,
    },
    Done,
    Failed(Failure),
}

impl Reply {
    /// What the key holds after a GET or a write. None for any other reply.
    pub fn object(&self) -> Option<Option<&Arc<Object>>> {
        match self {
            Self::Object(object) => Some(object.as_ref()),
            Self::Generated { secret, .. } => Some(Some(secret)),
            _ => None,
        }
    }
}
