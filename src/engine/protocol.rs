//! What goes into a step and what comes out. The edges speak only this.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Announcement, Setup};
use crate::catalog::Directory;
use crate::mirror::{Diff, Stamp};
use crate::object::{Cause, Download, Downloaded, Key, Kind, KindSpec, Object, Observation, Version};
use crate::planners::Verdict;

pub enum Input {
    Event(Vec<Observation>, Cause),
    /// What has been fed in is the whole cluster.
    Replayed,
    /// The reader of a shared stream has caught up with it. From now on this process may be asked to lead.
    CaughtUp,
    Reply(Ask, Reply),
    Downloaded(Download, Downloaded),
    /// Backstage's answer.
    Components(Directory),
    Setup(Arc<Setup>),
    /// This process announces results and, with write access, writes: until that time, or until told to follow.
    Lead(State, Option<Instant>),
    /// Moves that time.
    Renewed(Instant),
    Follow,
    /// Start no more requests, because the process is stopping.
    Drain,
    Tick,
}

#[derive(Default)]
pub struct Outputs {
    pub outcome: Outcome,
    pub results: Vec<Announcement>,
    pub requests: Vec<Request>,
    pub downloads: Vec<Download>,
    pub reports: Vec<Report>,
    /// For readers who follow the mirror.
    pub diffs: Vec<Diff>,
}

/// What an event amounted to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    /// Of no interest.
    #[default]
    Ignored,
    /// Late, or a duplicate.
    Stale,
    Hint,
    Applied,
}

/// Something for the log.
#[derive(Debug, Clone, PartialEq)]
pub enum Report {
    Listed {
        kind: Kind,
        objects: usize,
    },
    /// Sent when a kind's trouble begins or changes.
    Unlisted {
        kind: Kind,
        verdict: Verdict,
        /// A CRD that is absent, or a kind whose permissions are delegated.
        is_normal: bool,
    },
    /// Objects whose change only a resync brought.
    Repaired {
        /// `brokers.eventing.knative.dev`
        kind: String,
        objects: usize,
    },
    Wrote {
        effect: &'static str,
        target: Key,
        planner: String,
        cause: Cause,
    },
    Verdict {
        about: Key,
        verdict: Verdict,
        cause: Cause,
    },
    Problem(String),
}

#[derive(Debug, Clone)]
pub struct Request {
    pub ask: Ask,
    pub call: Call,
}

/// Comes back with the reply.
#[derive(Debug, Clone)]
pub struct Ask {
    pub(super) asked: Stamp,
    pub(super) purpose: Purpose,
}

#[derive(Debug, Clone)]
pub(super) enum Purpose {
    /// Replies to any but the kind's latest serial number are dropped.
    Listing(Kind, u64),
    Hint(Key),
    /// These carry the writer's term, since a reply may outlive the writer that asked.
    Confirm(Key, u64),
    Write(Key, u64),
    Notice(u64),
    Record(u64),
}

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
    /// Both act on this version of this uid only.
    Unmark(Arc<Object>),
    Delete(Arc<Object>),
    Notify(Notice),
    Record(State),
}

/// A Kubernetes Event.
#[derive(Debug, Clone)]
pub struct Notice {
    /// Its name, the same for as long as the verdict is, and its namespace.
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

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub class: Class,
    pub message: String,
}

impl Failure {
    pub fn new(class: Class, message: impl ToString) -> Self {
        Self { class, message: message.to_string() }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Class {
    /// The API server does not serve the kind.
    KindMissing,
    Forbidden(Permission),
    /// A precondition failed.
    Conflict,
    /// The namespace is terminating or missing.
    NamespaceGone,
    Throttled(Duration),
    /// `recreatable`: the new object would be accepted if the old one were gone.
    Immutable {
        recreatable: bool,
    },
    Rejected,
    /// No connection could be made, so nothing happened.
    Unreachable,
    /// A timeout or a server error. A write may have happened.
    Unavailable,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission {
    pub verb: String,
    /// `brokers.eventing.knative.dev`
    pub resource: String,
}

/// What one writer leaves for the next, in a ConfigMap.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct State {
    /// The kinds of which targets may exist.
    pub kinds: BTreeSet<Kind>,
    /// The planners whose deletions are held.
    pub braked: BTreeSet<String>,
    /// After a clean stop, digests of all that was announced: per kind of target, and for the catalog.
    pub handover: BTreeMap<String, String>,
}

/// Collects a step's outputs. Calls are stamped when the step ends.
#[derive(Default)]
pub(super) struct Pending {
    pub results: Vec<Announcement>,
    pub calls: Vec<(Purpose, Call)>,
    pub reports: Vec<Report>,
    pub diffs: Vec<Diff>,
    /// From the writer to the reader: objects to fetch and kinds to list.
    pub hints: Vec<Key>,
    pub relists: Vec<Kind>,
}
