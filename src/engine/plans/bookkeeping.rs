//! What the core adds to any planner's plan: the claims on its subject's record of `once`, and on its condition.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use crate::drift::patch::Patch;
use crate::engine::Setup;
use crate::mirror::Mirror;
use crate::object::{Mode, Object, Part};
use crate::planners::{Body, Claim, ClaimPolicy, Plan};
use crate::protocol::{Reason, Verdict};

/// A record that is longer forgets the targets that are not claimed any more.
const MAX_RECORDED: usize = 500;

/// Notes in each claim with the mode `once` whether it has run, and claims the record of those that have. The record
/// is claimed also while the subject is not selected, since it holds for as long as the subject exists.
pub fn add_record(plan: &mut Plan, planner: &str, subject: &Object, setup: &Setup, mirror: &Mirror) {
    let instance = &setup.settings.instance;
    let target = subject.key.with_part(Part::Record(planner.into()));
    // Any rule's record counts, so that a renamed rule runs nothing again.
    let has_run: HashSet<&String> =
        subject.recorded_as_made(instance).chain(mirror.unrecorded.of(&subject.key)).collect();
    let is_recordable = !setup.settings.protected_namespaces.matches(subject.key.home());
    let mut made = BTreeSet::new();
    for claim in plan.claims.iter_mut().filter(|claim| claim.policy.mode == Mode::Once) {
        let path = claim.target.path();
        if has_run.contains(&path) {
            claim.policy.has_run = true;
            made.insert(path);
        } else if !is_recordable {
            claim.policy.deferred = true;
            let message = format!("protectedNamespaces rules out recording on {} what has run once.", subject.key);
            plan.verdict = Verdict::new(Reason::Protected, message);
        }
    }
    let recorded = subject.parts_of(instance).filter(|part| part.key == target).flat_map(|part| &part.made);
    for path in recorded {
        if made.len() < MAX_RECORDED {
            made.insert(path.clone());
        }
    }
    if is_recordable && !made.is_empty() {
        let body = Body::of_patch(&Patch { made: made.into_iter().collect(), ..Patch::default() });
        plan.claims.push(Claim { target, body, policy: ClaimPolicy::default() });
    }
}

/// Claims the condition, if the planner has anything to do with the subject. The writer works out what it says.
pub fn add_condition(plan: &mut Plan, ty: &str, status: Value, subject: &Object, setup: &Setup) {
    use Reason::{Held, NotApplicable, NotSelected, OptedOut, Terminating};
    let Verdict { reason, message } = &plan.verdict;
    let is_unconcerned = match reason {
        NotSelected => status.is_null(),
        reason => matches!(reason, NotApplicable | OptedOut | Terminating | Held),
    };
    if is_unconcerned || setup.settings.protected_namespaces.matches(subject.key.home()) {
        return;
    }
    // The verdict is only there so that the body changes whenever it does.
    let body = Body::new(&json!({"reason": <&str>::from(reason), "message": message, "status": status}));
    let target = subject.key.with_part(Part::Condition(ty.into()));
    plan.claims.push(Claim { target, body, policy: ClaimPolicy::default() });
}
