//! What goes into a step, what the step gathers, and what comes out.

use std::sync::Arc;
use std::time::Instant;

use compact_str::CompactString;

use super::announcement::Problem;
use super::problems::Concern;
use super::{Orders, Setup};
use crate::catalog::Directory;
use crate::mirror::{Diff, MadeOnce, Stamp};
use crate::object::{Cause, Key, Kind, Observation};
use crate::protocol::entity::FormerEntity;
use crate::protocol::{Announcement, Call, Component, Download, Downloaded, Outcome, Reply, Report, State};

pub enum Input {
    Event(Vec<Observation>, Cause),
    /// What has been fed in is the whole cluster.
    Replayed,
    /// The reader of a shared stream has caught up with it. From now on this process may be asked to lead.
    CaughtUp,
    /// Events may have been missed.
    Relist,
    Reply(Ask, Reply),
    Downloaded(Download, Downloaded),
    /// Backstage's answer.
    Components(Arc<Directory>),
    /// The entities of rules that Backstage has. It comes once, before its first answer.
    FormerEntities(Vec<FormerEntity>),
    /// Components from catalog-info files, which stand in for asking Backstage.
    ComponentsInFile(Vec<Component>),
    Setup(Arc<Setup>),
    /// Like `Setup`, and taken as it is, with whatever it has staged. It is for a command or the demo, which have no writer.
    StagedSetup(Arc<Setup>),
    /// This process announces results and, with write access, writes: until that time, or until told to step down.
    Lead(State, Option<Instant>),
    /// For a member of a fleet.
    Orders(Orders),
    /// This process no longer announces or writes.
    StepDown,
    /// Start no more requests, because the process is stopping.
    Drain,
    Tick,
}

#[derive(Default)]
pub struct Outputs {
    pub outcome: Outcome,
    /// These results, and all later ones, belong to a new full announcement.
    pub begins_announcement: bool,
    pub results: Vec<Announcement>,
    pub requests: Vec<Request>,
    pub downloads: Vec<Download>,
    pub reports: Vec<Report>,
    /// What changed in the mirror, for subscriptions and indexes.
    pub diffs: Vec<Diff>,
    /// The units of work that the step has done.
    pub work: usize,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub ask: Ask,
    pub call: Call,
}

/// When and why a request was made. The caller hands it back with the reply.
#[derive(Debug, Clone)]
pub struct Ask {
    pub(super) asked: Stamp,
    pub(super) purpose: Purpose,
    /// The hash of the claim whose secret values the request compares or writes.
    pub(super) secret_claim: Option<CompactString>,
}

#[derive(Debug, Clone)]
pub(super) enum Purpose {
    /// Replies to any but the kind's latest serial number are dropped.
    Listing(Kind, u64),
    Hint(Key),
    RuleCrd,
    /// These carry the writer's term, since a reply may outlive the writer that asked.
    Confirm(Key, u64),
    Write(Key, u64),
    RuleStatus(Key, u64),
    Notice(u64),
    SaveState(u64),
}

impl Purpose {
    /// The term of the writer that asked. None for the reader's requests.
    pub fn term(&self) -> Option<u64> {
        match self {
            Self::Listing(..) | Self::Hint(_) | Self::RuleCrd => None,
            Self::Confirm(_, term) | Self::Write(_, term) | Self::RuleStatus(_, term) => Some(*term),
            Self::Notice(term) | Self::SaveState(term) => Some(*term),
        }
    }
}

/// Collects a step's outputs. Calls are stamped when the step ends.
#[derive(Default)]
pub(super) struct Pending {
    pub begins_announcement: bool,
    pub results: Vec<Announcement>,
    pub calls: Vec<(Purpose, Call)>,
    pub reports: Vec<Report>,
    pub diffs: Vec<Diff>,
    /// From the writer to the reader: objects to fetch and kinds to list.
    pub hints: Vec<Key>,
    pub relists: Vec<Kind>,
    /// Targets to review, for which the step has no room.
    pub reviews: Vec<Key>,
    /// What may have got a verdict that needs attention, or lost one.
    pub concerns: Vec<(Concern, Cause)>,
    /// Verdicts on one write, which are over as soon as they are raised.
    pub passing_problems: Vec<(Problem, Cause)>,
    /// From the writer to the mirror: targets with the mode `once` that are known to have been made.
    pub made_once: Vec<MadeOnce>,
}
