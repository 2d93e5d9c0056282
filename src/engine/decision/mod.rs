//! What to do about one target, given who claims it and what the mirror holds under its key.
//! The writer and `plan --live` both ask here, so what is shown is what is done.

mod explaining;
mod holds;
mod parts;

use std::cell::LazyCell;
use std::sync::Arc;

use serde_json::Value;

pub use holds::may_claim;

use super::plans::{Plans, RankedClaim};
use super::{Readiness, Setup};
use crate::drift::patch::Host;
use crate::drift::{self, Wanted};
use crate::mirror::{MadeOnce, Mirror, Trouble};
use crate::object::marks::MAX_CLAIMANTS;
use crate::object::{Claimant, Key, Marks, Mode, Object, OnRelease};
use crate::planners::{Adopt, Claim};
use crate::protocol::{Reason, Verdict};
use crate::syntax::json;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Effect {
    Create,
    /// The claim, or who makes it, has changed.
    Update,
    /// Somebody edited the target.
    Repair,
    Adopt,
    /// Released, and deleted.
    Delete,
    /// Released, and left in place without our marks.
    Keep,
    /// A team has taken it over, so our marks go.
    Disown,
    /// A part is first written to its host.
    Patch,
    /// A part is released, and taken out of its host.
    Unpatch,
    /// A Secret gets the new generated values that its annotation asks for.
    Rotate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    /// As it should be: ours and up to date, or neither ours nor claimed.
    Settled,
    Leave(Reason),
    Do(Effect),
}

/// A consistent view of everything that decisions rest on.
#[derive(Clone, Copy)]
pub struct World<'a> {
    pub setup: &'a Setup,
    pub mirror: &'a Mirror,
    pub plans: &'a Plans,
    pub readiness: &'a Readiness,
}

impl<'a> World<'a> {
    /// The target, if it exists and carries this instance's marks. For a part, the object is its host.
    pub fn own(&self, key: &Key) -> Option<(&'a Arc<Object>, &'a Marks)> {
        let object = self.mirror.get(key)?;
        if key.part().is_none() && !self.mirror.kinds().may_own(key.kind()) {
            return None;
        }
        Some((object, object.marks_for(key, &self.setup.settings.instance)?))
    }

    pub fn winner(&self, key: &Key) -> Option<&'a RankedClaim> {
        self.plans.winner(key)
    }

    /// The claimants that the target's marks name.
    pub fn recorded(&self, key: &Key) -> &'a [Claimant] {
        self.own(key).map_or(&[], |(_, marks)| &marks.claimants)
    }

    /// The claimants that the target's marks should name.
    pub fn claimants(&self, key: &Key) -> impl Iterator<Item = &'a Claimant> + use<'a> {
        self.all_claimants(key).take(MAX_CLAIMANTS)
    }

    /// With those that the marks have no room for.
    pub fn all_claimants(&self, key: &Key) -> impl Iterator<Item = &'a Claimant> + use<'a> {
        self.plans.claims_on(key).iter().map(|ranked| &ranked.claimant)
    }

    /// Who answers for the target: the winning claimant, or else the last one.
    pub fn responsible(&self, key: &Key) -> Option<&'a Claimant> {
        self.claimants(key).next().or(self.recorded(key).first())
    }

    pub fn explain(&self, claimant: &Claimant) -> Verdict {
        self.plans.explain(self.setup, self.mirror, claimant)
    }

    /// The bytes that deciding about the target reads. Those of a target without a claim are not looked at.
    pub fn size_of(&self, key: &Key) -> usize {
        let live = || self.mirror.get(key).map_or(0, |live| live.size());
        self.winner(key).map_or(0, |winner| winner.claim.body.size() + live())
    }

    /// The decision by the plans as they are. `awaited_plans` says whether it may be acted on.
    pub fn decide(&self, key: &Key) -> Decision {
        match self.decide_unless_paused(key) {
            Decision::Do(_) if self.is_paused_for(key, self.recorded(key)) => Decision::Leave(Reason::Paused),
            decision => decision,
        }
    }

    fn decide_unless_paused(&self, key: &Key) -> Decision {
        let claim = self.winner(key).map(|winner| &winner.claim);
        let live = self.mirror.get(key);
        let own = self.own(key);
        if claim.is_none() && own.is_none() {
            return Decision::Settled;
        }
        if let Some(reason) = self.obstacle(key, live) {
            return Decision::Leave(reason);
        }
        if key.part().is_some() {
            return self.decide_on_part(key);
        }
        let may_be_taken_over = claim.is_some_and(|claim| claim.policy.mode != Mode::Enforce);
        match (claim, live, own) {
            (_, _, Some((object, _))) if object.unmanaged && may_be_taken_over => Decision::Do(Effect::Disown),
            (_, Some(object), None) if object.unmanaged && may_be_taken_over => Decision::Leave(Reason::Unmanaged),
            _ if self.is_held(key) => Decision::Leave(Reason::Held),
            (Some(claim), ..) if claim.policy.deferred => Decision::Leave(Reason::Waiting),
            (Some(claim), _, Some((object, marks))) => self.decide_on_own(claim, object, marks),
            (Some(claim), Some(object), None) => decide_on_foreign(claim, object, self.may_adopt(claim, object)),
            (Some(claim), None, _) if claim.policy.mode == Mode::Once => self.decide_on_missing_once(claim),
            (Some(_), None, _) => Decision::Do(Effect::Create),
            // While it is held, nothing says whether its claim will allow a takeover.
            (None, _, Some((object, marks))) => match self.decide_on_unclaimed(key, marks) {
                Decision::Do(_) if object.unmanaged => Decision::Do(Effect::Disown),
                decision => decision,
            },
            (None, _, None) => Decision::Settled,
        }
    }

    /// Why the target is left alone, whatever is claimed.
    fn obstacle(&self, key: &Key, live: Option<&Arc<Object>>) -> Option<Reason> {
        let namespace_gone = !key.namespace().is_empty() && {
            let namespace = Key::of_namespace(key.namespace());
            // An existing target proves that its namespace exists.
            let missing = live.is_none() && self.mirror.is_sound(namespace.kind());
            self.mirror.get(&namespace).map_or(missing, |namespace| namespace.terminating)
        };
        if self.setup.settings.protected_namespaces.matches(key.home()) {
            Some(Reason::Protected)
        } else if namespace_gone {
            Some(Reason::NamespaceGone)
        } else if live.is_some_and(|object| object.terminating) {
            Some(Reason::Terminating)
        } else if self.mirror.trouble(key.kind()) == Some(&Trouble::Dormant) {
            Some(Reason::KindMissing)
        } else {
            None
        }
    }

    fn may_adopt(&self, claim: &Claim, object: &Object) -> bool {
        let has_owner = |is_wanted: &dyn Fn(&Value) -> bool| {
            json::items(&object.value(), "/metadata/ownerReferences").iter().any(is_wanted)
        };
        match claim.policy.adopt {
            Adopt::Never => false,
            Adopt::Labelled(label) => object.labels.get(label) == Some("true"),
            Adopt::OwnedBySubject => {
                let subject = self.claimants(&claim.target).next().and_then(|first| self.mirror.get(&first.subject));
                subject.is_some_and(|subject| has_owner(&|owner| owner["uid"] == subject.uid()))
            }
            Adopt::OwnedInGroup(group) => {
                has_owner(&|owner| json::text(owner, "/apiVersion").split_once('/').is_some_and(|(of, _)| of == group))
            }
            Adopt::OfSameRole => object.value()["roleRef"] == claim.body.content()["roleRef"],
            Adopt::Any => true,
        }
    }

    /// Decides about a target with the mode `once` that does not exist.
    fn decide_on_missing_once(&self, claim: &Claim) -> Decision {
        let subject = self.responsible(&claim.target).and_then(|claimant| self.mirror.get(&claimant.subject));
        let path = claim.target.path();
        match subject {
            _ if claim.policy.has_run => Decision::Leave(Reason::RanOnce),
            // The plan knows only of what had been made when it was planned.
            Some(subject) if self.mirror.unrecorded.of(subject).any(|made| made.path == path) => {
                Decision::Leave(Reason::RanOnce)
            }
            // Until the listing, the mirror may have the subject without its record.
            Some(subject) if !self.mirror.is_listed(subject.key.kind()) => Decision::Leave(Reason::Held),
            _ => Decision::Do(Effect::Create),
        }
    }

    /// If a target with the mode `once` exists, and its plan does not know that it has run: what to record.
    pub fn found_made_once(&self, key: &Key) -> Option<MadeOnce> {
        let RankedClaim { claimant, claim, .. } = self.winner(key)?;
        if claim.policy.mode != Mode::Once || claim.policy.has_run || !self.recorded(key).contains(claimant) {
            return None;
        }
        let subject_uid = self.mirror.get(&claimant.subject)?.uid().into();
        Some(MadeOnce { claimant: claimant.clone(), subject_uid, target: key.clone() })
    }

    /// Decides about a target of ours that is claimed.
    fn decide_on_own(&self, claim: &Claim, object: &Object, marks: &Marks) -> Decision {
        if self.may_have_unlisted_claimant(&claim.target, marks) {
            return Decision::Leave(Reason::Held);
        }
        let decision = match self.decide_on_marks(claim, marks) {
            on_marks if !claim.policy.mode.keeps_content() => on_marks,
            _ if immutable_change(claim, object).is_some() => Decision::Leave(Reason::Immutable),
            Decision::Settled => self.decide_on_content(claim, object, marks),
            on_marks => on_marks,
        };
        if decision != Decision::Settled {
            return decision;
        }
        match drift::keys_to_rotate(&claim.body.filling, object) {
            Some(keys) if keys.is_empty() => Decision::Settled,
            Some(_) => Decision::Do(Effect::Rotate),
            None => Decision::Leave(Reason::BadSpec),
        }
    }

    /// A claimant that seems to have gone may only be unlisted.
    fn may_have_unlisted_claimant(&self, key: &Key, marks: &Marks) -> bool {
        !self.claimants(key).eq(&marks.claimants)
            && !marks.claimants.iter().all(|claimant| self.knows_enough_about(claimant))
    }

    /// Decides by who claims the target and what becomes of it, whatever it holds.
    fn decide_on_marks(&self, claim: &Claim, marks: &Marks) -> Decision {
        let are_right =
            marks.on_release == claim.policy.on_release && self.claimants(&claim.target).eq(&marks.claimants);
        if are_right { Decision::Settled } else { Decision::Do(Effect::Update) }
    }

    fn decide_on_content(&self, claim: &Claim, object: &Object, marks: &Marks) -> Decision {
        if marks.hash != claim.body.stored_hash() {
            Decision::Do(Effect::Update)
        } else if !self.drifted_paths(claim, object).is_empty() {
            Decision::Do(Effect::Repair)
        } else if claim.has_secret_values() && self.mirror.comparisons.is_equal(object, &claim.body.hash) != Some(true)
        {
            // Until it has been compared, it cannot be called up to date.
            Decision::Do(Effect::Update)
        } else {
            Decision::Settled
        }
    }

    /// Where a target that was last written for this claim no longer agrees with it.
    pub fn drifted_paths(&self, claim: &Claim, object: &Object) -> Vec<String> {
        let Claim { target, body, policy } = claim;
        if target.part().is_some() {
            let live = object.value_with_entries();
            return Host::new(target, &self.setup.settings.instance, &live).drifted_paths(&body.patch());
        }
        let is_copy = body.source.is_some();
        drift::drifted_paths(
            Wanted { content: body.content(), mode: policy.mode, is_copy, filling: &body.filling },
            object,
        )
    }

    /// Whether the target is a Secret of ours whose values have yet to be compared with the claimed ones.
    pub fn needs_comparison(&self, key: &Key) -> bool {
        let Some(claim @ Claim { body, .. }) = self.winner(key).map(|winner| &winner.claim) else { return false };
        claim.has_secret_values()
            && self.own(key).is_some_and(|(secret, marks)| {
                marks.hash == body.stored_hash() && self.mirror.comparisons.is_equal(secret, &body.hash).is_none()
            })
    }

    /// Decides about a target of ours that nobody claims.
    fn decide_on_unclaimed(&self, key: &Key, marks: &Marks) -> Decision {
        // A subject that is itself a target, and is about to be made again, has not gone.
        let is_returning = |claimant: &Claimant| {
            let will_be_made = |winner: &RankedClaim| {
                winner.claim.policy.mode != Mode::Once
                    || self.decide_on_missing_once(&winner.claim) != Decision::Leave(Reason::RanOnce)
            };
            // Once no planner has subjects of its kind, the mirror lacks all of them that are not ours.
            self.setup.registry.has_planner_for(claimant.subject.kind())
                && self.mirror.get(&claimant.subject).is_none()
                && self.winner(&claimant.subject).is_some_and(will_be_made)
        };
        if self.unlisted_planner_for(key).is_some()
            || self.unlisted_replacement_of(key).is_some()
            || marks.claimants.iter().any(is_returning)
            || !marks.claimants.iter().all(|claimant| self.knows_enough_about(claimant))
        {
            return Decision::Leave(Reason::Held);
        }
        Decision::Do(self.release_effect(key, marks))
    }

    /// A target is deleted only if its marks say so and today's config does not say otherwise.
    pub fn release_effect(&self, key: &Key, marks: &Marks) -> Effect {
        let is_recorded = |name: &str| marks.claimants.iter().any(|claimant| claimant.planner == name);
        let registry = &self.setup.registry;
        let mut planners = registry.planners().filter(|planner| is_recorded(planner.name()));
        if key.part().is_some() {
            let is_kept = marks.on_release == OnRelease::Keep || planners.any(|planner| planner.keeps_patches());
            return if is_kept && key.is_patch() { Effect::Keep } else { Effect::Unpatch };
        }
        let is_kept = planners.any(|planner| planner.keeps(key.kind()))
            || marks.claimants.iter().any(|claimant| registry.keeps_all_of(&claimant.planner))
            || marks.on_release == OnRelease::Keep;
        if is_kept { Effect::Keep } else { Effect::Delete }
    }
}

/// Whether somebody else's object of the target's name is as good as ours.
pub fn is_satisfied_by_other(claim: &Claim) -> bool {
    claim.policy.satisfied_by_other || !claim.policy.mode.keeps_content()
}

/// Decides about a claimed key that holds somebody else's object.
fn decide_on_foreign(claim: &Claim, object: &Object, adoptable: bool) -> Decision {
    if adoptable && object.marks().is_none() {
        match immutable_change(claim, object) {
            Some(_) if claim.policy.mode.keeps_content() => Decision::Leave(Reason::Immutable),
            _ => Decision::Do(Effect::Adopt),
        }
    } else if is_satisfied_by_other(claim) {
        Decision::Leave(Reason::Satisfied)
    } else {
        Decision::Leave(Reason::NotOurs)
    }
}

/// The path of a field that is known to be immutable, and that the claim would change.
fn immutable_change(claim: &Claim, object: &Object) -> Option<String> {
    fn differs(wanted: &Value, live: &Value) -> bool {
        match wanted {
            // The server may have filled in more.
            Value::Object(members) => members.iter().any(|(name, value)| differs(value, &live[name])),
            _ => !wanted.is_null() && !live.is_null() && wanted != live,
        }
    }
    fn at<'a>(value: &'a Value, path: &[&str]) -> &'a Value {
        path.iter().fold(value, |value, name| &value[name])
    }
    let content = LazyCell::new(|| claim.body.content());
    if let Some(path) = drift::fixed_leftover(|| &content, object) {
        return Some(path.to_owned());
    }
    let mut set = claim.policy.immutable.iter().filter(|path| !at(&content, path).is_null());
    set.find(|path| differs(at(&content, path), at(&object.value(), path))).map(|path| path.join("."))
}
