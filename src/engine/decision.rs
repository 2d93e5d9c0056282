//! What to do about one target, given who claims it and what the mirror holds under its key.
//! The writer and `plan --live` both ask here, so what is shown is what is done.

use std::sync::Arc;

use serde_json::Value;

use super::Setup;
use super::plans::{Plans, RankedClaim};
use crate::drift::{self, Wanted};
use crate::mirror::{Mirror, Trouble};
use crate::object::marks::MAX_CLAIMANTS;
use crate::object::{Claimant, Key, Marks, Mode, Object, OnRelease};
use crate::planners::{Adopt, Claim, Planner};
use crate::protocol::{Reason, Verdict};
use crate::tracking::{Read, View};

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
}

impl<'a> World<'a> {
    /// The target, if it exists and carries this instance's marks.
    pub fn own(&self, key: &Key) -> Option<(&'a Arc<Object>, &'a Marks)> {
        let object = self.mirror.get(key)?;
        if !self.mirror.kinds().may_own(key.kind()) {
            return None;
        }
        Some((object, object.marks_of(&self.setup.settings.instance)?))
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
        self.plans.claims_on(key).iter().take(MAX_CLAIMANTS).map(|ranked| &ranked.claimant)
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
        let claim = self.winner(key).map(|winner| &winner.claim);
        let live = self.mirror.get(key);
        let own = self.own(key);
        if claim.is_none() && own.is_none() {
            return Decision::Settled;
        }
        if let Some(reason) = self.obstacle(key, live) {
            return Decision::Leave(reason);
        }
        let may_be_taken_over = claim.is_none_or(|claim| claim.policy.mode != Mode::Enforce);
        match (claim, live, own) {
            (_, _, Some((object, _))) if object.unmanaged && may_be_taken_over => Decision::Do(Effect::Disown),
            (_, Some(object), None) if object.unmanaged && may_be_taken_over => Decision::Leave(Reason::Unmanaged),
            _ if self.is_held(key) => Decision::Leave(Reason::Held),
            (Some(claim), ..) if claim.policy.deferred => Decision::Leave(Reason::Waiting),
            (Some(claim), _, Some((object, marks))) => self.decide_on_own(claim, object, marks),
            (Some(claim), Some(object), None) => decide_on_foreign(claim, object),
            (Some(_), None, _) => Decision::Do(Effect::Create),
            (None, _, Some((_, marks))) => self.decide_on_unclaimed(key, marks),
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

    /// Decides about a target of ours that is claimed.
    fn decide_on_own(&self, claim: &Claim, object: &Object, marks: &Marks) -> Decision {
        let key = &claim.target;
        let same_claimants = self.claimants(key).eq(&marks.claimants);
        // A claimant that seems to have gone may only be unlisted.
        if !same_claimants && !marks.claimants.iter().all(|claimant| self.knows_enough_about(claimant)) {
            Decision::Leave(Reason::Held)
        } else if immutable_change(claim, object).is_some() {
            Decision::Leave(Reason::Immutable)
        } else if marks.hash != claim.body.stored_hash()
            || marks.on_release != claim.policy.on_release
            || !same_claimants
        {
            Decision::Do(Effect::Update)
        } else if !drifted_paths(claim, object).is_empty() {
            Decision::Do(Effect::Repair)
        } else if claim.body.has_secret_values()
            && self.mirror.comparisons.is_equal(object, &claim.body.hash) != Some(true)
        {
            // Until it has been compared, it cannot be called up to date.
            Decision::Do(Effect::Update)
        } else {
            Decision::Settled
        }
    }

    /// Whether the target is a Secret of ours whose values have yet to be compared with the claimed ones.
    pub fn needs_comparison(&self, key: &Key) -> bool {
        let Some(body) = self.winner(key).map(|winner| &winner.claim.body) else { return false };
        body.has_secret_values()
            && self.own(key).is_some_and(|(secret, marks)| {
                marks.hash == body.stored_hash() && self.mirror.comparisons.is_equal(secret, &body.hash).is_none()
            })
    }

    /// Decides about a target of ours that nobody claims.
    fn decide_on_unclaimed(&self, key: &Key, marks: &Marks) -> Decision {
        // A planner whose subjects are unknown may yet claim the target, such as a rule that was renamed.
        let has_unlisted_planner = self.setup.registry.planners().any(|planner| {
            !self.mirror.is_listed(planner.subject())
                && planner.uses().iter().any(|spec| spec.written && spec.kind == *key.kind())
        });
        // A subject that is itself a target, and is about to be made again, has not gone.
        let is_returning = |claimant: &Claimant| {
            self.mirror.get(&claimant.subject).is_none() && self.winner(&claimant.subject).is_some()
        };
        if has_unlisted_planner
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
        let is_kept = registry.planners().any(|planner| is_recorded(planner.name()) && planner.keeps(key.kind()))
            || marks.claimants.iter().any(|claimant| registry.keeps_all_of(&claimant.planner))
            || marks.on_release == OnRelease::Keep;
        if is_kept { Effect::Keep } else { Effect::Delete }
    }

    /// Whether the latest listing went well for the claimant's kind and for every kind that its plan read.
    fn knows_enough_about(&self, claimant: &Claimant) -> bool {
        if self.setup.registry.planner_of(claimant).is_some() {
            let read = self.plans.reads_of(claimant).iter().filter_map(Read::kind);
            return read.chain([claimant.subject.kind()]).all(|kind| self.mirror.is_sound(kind));
        }
        if self.is_undefined(claimant) {
            return false;
        }
        // A rule that has changed its subject's kind may have a typo there, or be failing for its new subjects.
        let Some(rule) = self.namesake(claimant) else { return true };
        self.mirror.is_sound(rule.subject())
            && self.plans.held_subjects().iter().all(|held| held.planner != claimant.planner)
    }

    /// Whether the claimant's planner is invalid or unknown. It has not gone, so it holds what it had.
    fn is_undefined(&self, claimant: &Claimant) -> bool {
        self.setup.registry.is_invalid_or_unknown(&claimant.planner)
    }

    /// The planner with the claimant's name, if there is only one, as with a rule.
    pub fn namesake(&self, claimant: &Claimant) -> Option<&'a dyn Planner> {
        let mut namesakes = self.setup.registry.planners().filter(|planner| planner.name() == claimant.planner);
        let first = namesakes.next()?;
        if namesakes.next().is_some() {
            return None;
        }
        Some(first)
    }

    /// Whether every kind that a planner has subjects of is listed, or is not served at all, and they are planned.
    pub fn knows_subjects_of(&self, name: &str) -> bool {
        let registry = &self.setup.registry;
        let is_known = |kind| self.mirror.is_sound(kind) || self.mirror.trouble(kind) == Some(&Trouble::Dormant);
        let mut planners = registry.planners().filter(|planner| planner.name() == name);
        !registry.is_invalid_or_unknown(name)
            && planners.all(|planner| is_known(planner.subject()))
            && self.plans.unplanned.planners().all(|waiting| waiting != name)
    }

    fn is_held(&self, key: &Key) -> bool {
        self.is_held_for(key, self.recorded(key))
    }

    /// Whether the target is held, given the claimants that it was last written or announced for, the winner first.
    pub fn is_held_for(&self, key: &Key, former: &[Claimant]) -> bool {
        let held = self.plans.held_subjects();
        let is_full = former.len() == MAX_CLAIMANTS;
        // A hold is for what the holder had. It does not get in the way of another subject's target of the same name.
        let last_owners = if self.winner(key).is_some() { &former[..former.len().min(1)] } else { former };
        let was_owner = |holder: &Claimant| last_owners.iter().any(|owner| owner.subject == holder.subject);
        let held_by_name = self.plans.holders_of(key).any(|holder| is_full || was_owner(holder));
        let holds = |claimant: &Claimant| match self.setup.registry.planner_of(claimant) {
            // The list is full, so any subject of that planner may be a claimant too.
            Some(_) if is_full && self.winner(key).is_none() => {
                held.iter().any(|other| other.planner == claimant.planner)
            }
            Some(planner) => {
                held.contains(claimant) && !planner.lacks_consent(&claimant.subject, key, &mut View::new(self.mirror))
            }
            // The planner may live on under another name.
            None => held.iter().any(|other| other.subject == claimant.subject),
        };
        let still_claims = |claimant: &Claimant| self.plans.is_claiming(claimant, key);
        held_by_name
            || last_owners.iter().any(|claimant| self.is_undefined(claimant))
            || (!held.is_empty() && former.iter().filter(|claimant| !still_claims(claimant)).any(holds))
    }

    /// The sentence for a decision to leave a target alone.
    pub fn explain_leaving(&self, key: &Key, reason: Reason) -> Verdict {
        let owner = self.mirror.get(key).and_then(|object| object.marks());
        let message = match reason {
            Reason::Satisfied => format!("{key} exists and is somebody else's, which is enough."),
            Reason::NotOurs if let Some(marks) = owner => {
                format!("{key} belongs to the chandler instance {:?}, so it is left alone.", marks.instance)
            }
            Reason::NotOurs => {
                format!(
                    "{key} exists and is not ours, so it is left alone. \
                     Rename one of the two, or delete it; ours then comes by the next resync."
                )
            }
            Reason::Immutable => {
                let both = self.winner(key).zip(self.mirror.get(key));
                let field = both.and_then(|(winner, live)| immutable_change(&winner.claim, live));
                format!(
                    "{key} is left as it is, because its {} cannot be changed. \
                     Undo the change, or delete the object, with whatever it holds, to get a new one.",
                    field.unwrap_or_default()
                )
            }
            Reason::Waiting => format!("{key} is claimed, and not to be written yet."),
            Reason::Unmanaged => format!("{key} has been taken over with chandler.dev/unmanaged."),
            Reason::Protected => format!("{key} is in a protected namespace, so it is left as it is."),
            Reason::NamespaceGone => format!("The namespace of {key} is missing or being deleted."),
            Reason::Terminating => format!("{key} is being deleted. It is looked at again when it has gone."),
            Reason::KindMissing => {
                let kind = key.kind();
                format!("{key} has to wait: the cluster does not serve {kind} {}. Install its CRD.", kind.version())
            }
            _ => format!("{key} is left as it is, because what it depends on could not be listed or planned."),
        };
        Verdict::new(reason, message)
    }
}

/// Decides about a claimed key that holds somebody else's object.
fn decide_on_foreign(claim: &Claim, object: &Object) -> Decision {
    let adoptable = match claim.policy.adopt {
        Adopt::Never => false,
        Adopt::Labelled(label) => object.labels.get(label) == Some("true"),
        Adopt::Any => true,
    };
    if adoptable && object.marks().is_none() {
        match immutable_change(claim, object) {
            Some(_) => Decision::Leave(Reason::Immutable),
            None => Decision::Do(Effect::Adopt),
        }
    } else if claim.policy.satisfied_by_other {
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
    let content = claim.body.content();
    if let Some(path) = drift::fixed_leftover(&content, object) {
        return Some(path.to_owned());
    }
    let mut set = claim.policy.immutable.iter().filter(|path| !at(&content, path).is_null());
    set.find(|path| differs(at(&content, path), at(&object.value(), path))).map(|path| path.join("."))
}

/// Where a target that was last written for this claim no longer agrees with it.
pub fn drifted_paths(claim: &Claim, object: &Object) -> Vec<String> {
    let wanted =
        Wanted { content: claim.body.content(), mode: claim.policy.mode, is_copy: claim.body.source.is_some() };
    drift::drifted_paths(wanted, object)
}
