//! The content of the state ConfigMap.

use std::collections::{BTreeMap, BTreeSet};

use super::RolloutRecords;
use crate::object::Kind;

/// Stands for every planner that only marks tell of. No real planner can have this name.
const UNKNOWN_PLANNER: &str = "(unknown)";

/// Where there may be something of ours, whatever today's config says.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct WrittenKinds {
    /// Objects of these kinds may be ours.
    pub targets: BTreeSet<Kind>,
    /// Objects of these kinds may have parts of ours. That never lets one be deleted.
    pub hosts: BTreeSet<Kind>,
}

impl WrittenKinds {
    pub fn contains(&self, kind: &Kind) -> bool {
        self.targets.contains(kind) || self.hosts.contains(kind)
    }
}

/// The CRD of Rule objects that a writer has last accepted.
#[derive(Debug, Clone, PartialEq)]
pub enum RuleCrd {
    /// There is none, and that holds no target.
    Absent,
    /// `since` is in milliseconds since 1970. It tells two losses of one CRD apart. The uid is empty if it could not be read.
    InUse { uid: String, since: i64 },
}

/// What one writer leaves for the next, in a ConfigMap.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct State {
    pub kinds: WrittenKinds,
    /// The planners that a writer's config has had, and of which targets may exist.
    pub planners: BTreeSet<String>,
    /// The planners whose deletions are held.
    pub braked: BTreeSet<String>,
    /// After a clean stop, digests of all that was announced: per kind of target, and for the catalog.
    pub handover: BTreeMap<String, String>,
    /// The digest of the sink that the handover is about. The first release left none.
    pub sink: Option<String>,
    pub rollouts: RolloutRecords,
    /// None until a writer has had Rule objects turned on, and again once their being off has released all.
    pub rule_crd: Option<RuleCrd>,
}

impl State {
    /// The name under which a planner in a target's marks is counted. Tenants can write marks, so only a name that
    /// has been in a config may reach a metric or this state.
    pub fn trusted_name(&self, planner: &str) -> &str {
        self.planners.get(planner).or(self.braked.get(planner)).map_or(UNKNOWN_PLANNER, String::as_str)
    }
}
