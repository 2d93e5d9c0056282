//! How one subject's plans by the new and by the completed revision differ.

use std::collections::BTreeMap;

use compact_str::CompactString;

use crate::object::Key;
use crate::planners::{Adopt, Claim, Hold, Plan};
use crate::protocol::{Reason, Verdict};

/// What the new revision means for one subject that either revision has anything to do with.
#[derive(Debug, Clone, PartialEq)]
pub struct Staging {
    pub position: u64,
    /// Whether there is a completed revision to compare with.
    pub has_completed: bool,
    /// One of its plans waits for a listing.
    pub is_unknown: bool,
    /// The targets that the two revisions claim differently. Without a completed one, all that the new one claims.
    pub changed: Vec<ChangedTarget>,
    /// What the new revision leaves as it is.
    pub hold: Hold,
    /// The new revision's verdict, if that needs attention and the completed one's is another.
    pub failure: Option<Verdict>,
    /// For a subject that is reached and changed: why one of its targets is not `healthy`.
    pub unhealthy: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ChangedTarget {
    pub key: Key,
    /// The completed revision does not claim it.
    pub is_new: bool,
    /// What its marks will say. None if it is released, or if its content is not kept up.
    pub hash: Option<CompactString>,
    /// It would be written even where somebody else's object has its name.
    pub takes_over: bool,
    /// It has the mode `once`, and has been made.
    pub has_run: bool,
}

impl Staging {
    pub(super) fn new(position: u64, new: &Plan, completed: Option<&Plan>) -> Self {
        let is_same_reason = completed.is_some_and(|completed| completed.verdict.reason == new.verdict.reason);
        Self {
            position,
            has_completed: completed.is_some(),
            is_unknown: [new].into_iter().chain(completed).any(|plan| plan.verdict.reason == Reason::Held),
            changed: changed_targets(new, completed),
            hold: new.hold.clone(),
            failure: (new.verdict.reason.needs_attention() && !is_same_reason).then(|| new.verdict.clone()),
            unhealthy: None,
        }
    }

    /// Whether the new revision neither claims nor holds a target that the subject has. It is for when there is no completed one.
    pub fn releases(&self, key: &Key) -> bool {
        !holds(&self.hold, key) && self.changed.iter().all(|target| target.key != *key)
    }
}

fn holds(hold: &Hold, key: &Key) -> bool {
    *hold == Hold::Subject || matches!(hold, Hold::Targets(keys) if keys.contains(key))
}

fn changed_targets(new: &Plan, completed: Option<&Plan>) -> Vec<ChangedTarget> {
    let before = completed.iter().flat_map(|plan| &plan.claims);
    let mut before: BTreeMap<&Key, &Claim> = before.map(|claim| (&claim.target, claim)).collect();
    let mut changed = Vec::new();
    for claim in &new.claims {
        let former = before.remove(&claim.target);
        if former != Some(claim) {
            changed.push(ChangedTarget {
                key: claim.target.clone(),
                is_new: completed.is_some() && former.is_none(),
                hash: claim.policy.mode.keeps_content().then(|| claim.body.stored_hash().clone()),
                takes_over: claim.target.is_patch() || claim.policy.adopt != Adopt::Never,
                has_run: claim.policy.has_run,
            });
        }
    }
    for key in before.into_keys().filter(|key| !holds(&new.hold, key)) {
        changed.push(ChangedTarget { key: key.clone(), is_new: false, hash: None, takes_over: false, has_run: false });
    }
    changed
}
