//! The guarantees about patches, records of `once` and conditions, numbered as in `docs/architecture.md`.

use std::collections::{HashMap, HashSet};

use super::owners::{self, Path};
use super::*;
use crate::drift;
use crate::drift::patch::{Patch, PatchWrite};
use crate::engine::{Decision, Effect};
use crate::object::{Claimant, Condition, Mode, Uid};
use crate::protocol::Reason;

/// Every member that a rule appends starts with this.
const OUR_MEMBER: &str = "ours-";

#[derive(Clone, PartialEq, Eq, Hash)]
struct Made {
    subject: Key,
    subject_uid: Uid,
    path: String,
}

#[derive(Default)]
pub struct PartChecker {
    /// Every field that each patch has been sent with.
    fields: HashMap<Key, BTreeSet<Path>>,
    /// This writer's creations with the mode `once` that have not been answered, by target.
    being_made: HashMap<Key, Made>,
    /// What must not be made again.
    made: HashSet<Made>,
}

fn records(subject: &Object, path: &str) -> bool {
    subject.recorded_as_made("default").any(|made| made == path)
}

fn path_of_mark(key: &Key) -> Path {
    vec!["metadata".to_owned(), "annotations".to_owned(), key.part().unwrap().mark_name("default")]
}

fn members_of_others(object: &Value) -> Vec<&Value> {
    let members = object["spec"]["members"].as_array().into_iter().flatten();
    members.filter(|member| !member.as_str().unwrap().starts_with(OUR_MEMBER)).collect()
}

impl PartChecker {
    /// Whoever removes a record asks for its targets again.
    pub fn note_change(&mut self, before: &Object, after: &Object) {
        self.made
            .retain(|made| made.subject != after.key || !records(before, &made.path) || records(after, &made.path));
    }

    /// A new writer knows only what is on record.
    pub fn note_new_writer(&mut self, api: &Api) {
        self.being_made.clear();
        self.made.retain(|made| api.read(&made.subject).is_some_and(|subject| records(&subject, &made.path)));
    }

    pub fn note_reply(&mut self, call: &Call, reply: &Reply) {
        if let Call::Apply { target, .. } = call
            && let Some(made) = self.being_made.remove(target)
            && reply.object().is_some()
        {
            self.made.insert(made);
        }
    }

    pub fn check_request(&mut self, call: &Call, world: World<'_>) {
        match call {
            Call::Apply { target, options, .. } if options.mode == Mode::Once => {
                let subject = world.mirror.get(&world.responsible(target).unwrap().subject).unwrap();
                let made =
                    Made { subject: subject.key.clone(), subject_uid: subject.uid().into(), path: target.path() };
                assert!(!self.made.contains(&made), "{target} is made twice for {}", subject.key);
                self.being_made.insert(target.clone(), made);
            }
            Call::Patch { target, host, write } => match &**write {
                PatchWrite::Set { patch, .. } | PatchWrite::SetAbsent { patch, .. } => {
                    self.fields.entry(target.clone()).or_default().extend(owners::values_of(&patch.fields).into_keys());
                }
                PatchWrite::Remove => check_nothing_is_forgotten(world, target, host),
                PatchWrite::Remark(_) | PatchWrite::Unmark => {}
            },
            Call::SetCondition { target, condition: Some(condition), .. } if condition.is_true => {
                let may_be_true = claimants_naming(world, target).all(|claimant| {
                    !world.plans.unplanned.contains(&claimant) && is_met(world, &claimant) != Some(false)
                });
                assert!(may_be_true, "12: {target} is set to True, and is not");
            }
            _ => {}
        }
    }

    /// Guarantee 5, on a write to a part that the API server has carried out, in whole or in part.
    pub fn check_write(&self, call: &Call, key: &Key, before: Option<&Value>, after: Option<&Value>) {
        let (Some(before), Some(after)) = (before, after) else { panic!("5: {key} creates or deletes its host") };
        assert_eq!(before["metadata"]["uid"], after["metadata"]["uid"], "5: {key} replaces its host");
        let old = owners::values_of(before);
        let new = owners::values_of(after);
        // A map that gets its first key, or loses its last, is no change of its own.
        let is_changed = |path: &&Path| {
            old.get(*path) != new.get(*path) && [&old, &new].iter().all(|all| all.get(*path) != Some(&json!({})))
        };
        for path in old.keys().chain(new.keys()).filter(is_changed) {
            let is_its_own = match key.condition() {
                Some(ty) => *path == ["status", "conditions"] || (ty == "Ready" && path[0] == "status"),
                None if *path == ["spec", "members"] => members_of_others(before) == members_of_others(after),
                None => *path == path_of_mark(key) || self.fields.get(key).is_some_and(|ours| ours.contains(path)),
            };
            assert!(is_its_own, "5: {key} changes {path:?} from {before} to {after}");
            let may_replace =
                !matches!(call, Call::Patch { write, .. } if matches!(**write, PatchWrite::SetAbsent { .. }));
            let is_tenants =
                owners::updated_by(before, "tenant").contains(path) && !path.contains(&"members".to_owned());
            assert!(may_replace || !is_tenants || *path == path_of_mark(key), "5: {key} replaces {path:?} in {before}");
        }
        let others = |object: &Value| Condition::list_with(object, key.condition().unwrap_or_default(), None, "");
        assert_eq!(others(before), others(after), "5: {key} changes other conditions");
    }
}

/// A record goes only when each of its targets that is still claimed is on another.
fn check_nothing_is_forgotten(world: World<'_>, record: &Key, subject: &Object) {
    let is_elsewhere =
        |path: &String| subject.parts_of("default").any(|part| part.key != *record && part.made.contains(path));
    let lost = subject.parts_of("default").flat_map(|part| &part.made).filter(|path| !is_elsewhere(path));
    for path in lost {
        let needs_it = world.plans.winners().any(|winner| {
            winner.claimant.subject == subject.key
                && winner.claim.policy.mode == Mode::Once
                && winner.claim.target.path() == *path
        });
        assert!(!needs_it, "6: {record} goes, and with it that {path} has been made");
    }
}

/// The condition's subject, as each planner sees it that names the condition.
fn claimants_naming<'a>(world: World<'a>, key: &'a Key) -> impl Iterator<Item = Claimant> {
    let registry = &world.setup.registry;
    let planners = registry.planners_for(key.kind());
    let naming = planners.filter(|planner| registry.conditions_of(*planner).any(|ty| Some(ty) == key.condition()));
    naming.map(|planner| Claimant { subject: key.host().clone(), planner: planner.name().into() })
}

/// Whether the claimant has all that it asks for. None if it is overruled, which may be about somebody else's object,
/// or is staged without a claim.
fn is_met(world: World<'_>, claimant: &Claimant) -> Option<bool> {
    use Reason::{NotSelected, OptedOut, Overruled, RanOnce, Satisfied, Selected, Terminating, Unmanaged};
    let for_claimant = |key: &Key| match decide_without_secrets(world, key) {
        Decision::Leave(Satisfied | Reason::NotOurs) => {
            let policy = world.plans.claim_of(claimant, key).unwrap().policy;
            let will_do = policy.satisfied_by_other || matches!(policy.mode, Mode::IfAbsent | Mode::Once);
            Decision::Leave(if will_do { Satisfied } else { Reason::NotOurs })
        }
        decision => decision,
    };
    let targets = world.plans.targets_of(claimant).iter().filter(|key| key.condition().is_none());
    let decisions: Vec<Decision> = targets.map(for_claimant).collect();
    let is_done =
        |decision: &Decision| matches!(decision, Decision::Settled | Decision::Leave(Satisfied | RanOnce | Unmanaged));
    let is_anothers = |decision: &Decision| matches!(decision, Decision::Leave(Satisfied | Unmanaged));
    match world.plans.reason(claimant) {
        None | Some(NotSelected | OptedOut | Terminating) => Some(true),
        Some(Reason::Staged) if decisions.is_empty() => None,
        Some(Selected | Satisfied | Reason::Staged) => Some(decisions.iter().all(is_done)),
        Some(Overruled) if decisions.iter().all(is_done) && decisions.iter().any(is_anothers) => None,
        Some(_) => Some(false),
    }
}

/// No Secret is compared for the truth, so its values have to be checked apart.
pub fn decide_without_secrets(world: World<'_>, key: &Key) -> Decision {
    let decision = world.decide(key);
    if decision != Decision::Do(Effect::Update) || !world.needs_comparison(key) {
        return decision;
    }
    match drift::keys_to_rotate(&world.winner(key).unwrap().claim.body.filling, world.mirror.get(key).unwrap()) {
        Some(keys) if keys.is_empty() => Decision::Settled,
        Some(_) => Decision::Do(Effect::Rotate),
        None => Decision::Leave(Reason::BadSpec),
    }
}

/// Guarantee 12, on a claimed condition that nothing keeps from being written. Returns whether it is true.
pub fn check_settled_condition(truth: World<'_>, key: &Key, live: &Value) -> bool {
    let is_true = Condition::find(live, key.condition().unwrap()).is_some_and(|found| found["status"] == "True");
    let met: Vec<Option<bool>> = claimants_naming(truth, key).map(|claimant| is_met(truth, &claimant)).collect();
    assert!(!is_true || !met.contains(&Some(false)), "12: {key} is not true in {live}");
    assert!(is_true || met.iter().any(|met| *met != Some(true)), "2: {key} should be true in {live}");
    is_true
}

/// Guarantee 12, on a patch that is called up to date: it has its members, and owns no field that it has dropped.
pub fn check_settled_patch(key: &Key, patch: &Patch, live: &Value) {
    let members = live["spec"]["members"].as_array().cloned().unwrap_or_default();
    for member in patch.append["spec"]["members"].as_array().into_iter().flatten() {
        assert!(members.contains(member), "12: {key} lacks {member} in {live}");
    }
    let claimed = owners::values_of(&patch.fields);
    for path in owners::applied_by(live, &key.part().unwrap().mark_name("default")) {
        assert!(claimed.contains_key(&path) || path == path_of_mark(key), "12: {key} leaves {path:?} in {live}");
    }
}
