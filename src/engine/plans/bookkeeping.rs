//! What the core adds to any planner's plan: the claims on its subject's record of `once`, and on its condition.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use crate::drift::patch::Patch;
use crate::engine::Setup;
use crate::mirror::Mirror;
use crate::object::{Key, Mode, Object, Part};
use crate::planners::{Body, Claim, ClaimPolicy, Hold, Plan};
use crate::protocol::{Reason, Verdict};

/// A record that is longer forgets the targets that are not claimed any more.
const MAX_RECORDED: usize = 500;

/// Notes in each claim with the mode `once` whether it has run, and claims the record of those that have. The record
/// is claimed also while the subject is not selected, since it holds for as long as the subject exists.
pub fn add_record(plan: &mut Plan, planner: &str, subject: &Object, setup: &Setup, mirror: &Mirror) {
    let instance = &setup.settings.instance;
    let target = subject.key.with_part(Part::Record(planner.into()));
    // Any rule's record counts, so that a renamed rule runs nothing again.
    let mut has_run: HashSet<&String> = subject.recorded_as_made(instance).collect();
    let own_record = subject.parts_of(instance).filter(|part| part.key == target);
    let mut made_by_planner: Vec<&String> = own_record.flat_map(|part| &part.made).collect();
    for unrecorded in mirror.unrecorded.of(subject) {
        if has_run.insert(&unrecorded.path) && unrecorded.planner == planner {
            made_by_planner.push(&unrecorded.path);
        }
    }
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
    // One that waits has no claim, and may be on the record of the rule's former name.
    if let Hold::Targets(held) = &plan.hold {
        made.extend(held.iter().map(Key::path).filter(|path| has_run.contains(path)));
    }
    for path in made_by_planner {
        if made.len() < MAX_RECORDED {
            made.insert(path.clone());
        }
    }
    if is_recordable && !made.is_empty() {
        let body = Body::of_patch(&Patch { made: made.into_iter().collect(), ..Patch::default() });
        plan.claims.push(Claim { target, body, policy: ClaimPolicy::default() });
    }
}

/// Claims the condition, if the planner has anything to do with the subject, or cannot tell. The writer works out
/// what it says. `status` has the fields that go with it, if any.
pub fn add_condition(plan: &mut Plan, ty: &str, status: Value, subject: &Object, setup: &Setup) {
    use Reason::{NotApplicable, NotSelected, OptedOut, Terminating};
    let Verdict { reason, message } = &plan.verdict;
    // The rollout has yet to select the subject, so a condition that was true would be about nothing.
    let awaits_selection = *reason == Reason::Staged && plan.claims.is_empty() && plan.hold != Hold::Subject;
    let is_unconcerned = (awaits_selection || matches!(reason, NotSelected | NotApplicable | OptedOut | Terminating))
        && status.is_null();
    if is_unconcerned || setup.settings.protected_namespaces.matches(subject.key.home()) {
        return;
    }
    // `unmet` and `awaits` are only there so that the body changes whenever what the condition says does.
    let unmet = is_unmet(*reason, plan.hold == Hold::Subject).then(|| format!("{reason}: {message}"));
    let content = json!({"unmet": unmet, "awaits": plan.awaits.as_ref().map(Key::path), "status": status});
    let target = subject.key.with_part(Part::Condition(ty.into()));
    plan.claims.push(Claim { target, body: Body::new(&content), policy: ClaimPolicy::default() });
}

/// Whether a plan with this reason makes its subject's condition false.
pub fn is_unmet(reason: Reason, holds_subject: bool) -> bool {
    match reason {
        // Without a completed revision, nothing says what the subject should have meanwhile.
        Reason::Staged => holds_subject,
        reason => !matches!(reason, Reason::Selected | Reason::NotSelected | Reason::Satisfied | Reason::Paused),
    }
}

pub fn has_unmet_condition(plan: &Plan) -> bool {
    is_unmet(plan.verdict.reason, plan.hold == Hold::Subject)
        && plan.claims.iter().any(|claim| claim.target.condition().is_some())
}
