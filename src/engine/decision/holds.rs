//! Whether enough is known, and allowed, to change a target or to release it.

use super::World;
use crate::mirror::Trouble;
use crate::object::marks::MAX_CLAIMANTS;
use crate::object::{Claimant, Key};
use crate::planners::Planner;
use crate::tracking::{Read, View};

impl<'a> World<'a> {
    /// Whether the latest listing went well for the claimant's kind and for every kind that its plan read.
    pub(super) fn knows_enough_about(&self, claimant: &Claimant) -> bool {
        if self.setup.registry.planner_of(claimant).is_some() {
            let read = self.plans.reads_of(claimant).iter().filter_map(Read::kind);
            let are_sound = read.chain([claimant.subject.kind()]).all(|kind| self.mirror.is_sound(kind));
            // During a rollout, it may be only the completed revision that has subjects of this kind.
            if !are_sound || self.setup.configured_registry().planner_of(claimant).is_some() {
                return are_sound;
            }
        }
        if self.is_undefined(claimant) {
            return false;
        }
        // A rule that has changed its subject's kind may have a typo there, or be failing for its new subjects.
        let Some(rule) = self.namesake(claimant) else { return true };
        rule.subjects().iter().all(|kind| self.mirror.is_sound(kind))
            && self.plans.held_subjects().iter().all(|held| held.planner != claimant.planner)
    }

    /// Whether the claimant's planner is invalid or unknown. It has not gone, so it holds what it had.
    fn is_undefined(&self, claimant: &Claimant) -> bool {
        self.setup.registry.is_invalid_or_unknown(&claimant.planner)
    }

    /// A planner whose subjects are unknown, and which may yet claim the target, such as a rule that was renamed.
    pub(super) fn unlisted_planner_for(&self, key: &Key) -> Option<&'a dyn Planner> {
        let is_listed = |planner: &dyn Planner| planner.subjects().iter().all(|kind| self.mirror.is_listed(kind));
        self.setup.registry.planners().find(|planner| !is_listed(*planner) && may_claim(*planner, key))
    }

    /// What a former claimant claims under the same name, of a kind that cannot be listed. That kind may be a typo.
    pub(super) fn unlisted_replacement_of(&self, key: &Key) -> Option<Key> {
        self.recorded(key).iter().find_map(|claimant| {
            let uses = self.setup.registry.planner_of(claimant)?.uses();
            let unlisted = uses.iter().filter(|spec| spec.written && !self.mirror.is_sound(&spec.kind));
            let mut namesakes = unlisted.map(|spec| Key::new(&spec.kind, key.namespace(), key.name()));
            namesakes.find(|namesake| self.plans.is_claiming(claimant, namesake))
        })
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
            && planners.all(|planner| planner.subjects().iter().all(is_known))
            && self.plans.unplanned.planners().all(|waiting| waiting != name)
    }

    pub(super) fn is_held(&self, key: &Key) -> bool {
        self.is_held_for(key, self.recorded(key))
    }

    /// Whether the target is held, given the claimants that it was last written or announced for, the winner first.
    pub fn is_held_for(&self, key: &Key, former: &[Claimant]) -> bool {
        // A subject that holds its targets claims its condition, which has to say so.
        if key.condition().is_some() {
            return former.iter().any(|claimant| self.is_undefined(claimant));
        }
        let held = self.plans.held_subjects();
        let is_full = former.len() == MAX_CLAIMANTS;
        // A hold is for what the holder had. It does not get in the way of another subject's target of the same name.
        // A patch has the fields of all its claimants.
        let has_one_owner = self.winner(key).is_some() && !key.is_patch();
        let last_owners = if has_one_owner { &former[..former.len().min(1)] } else { former };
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

    /// Whether a paused planner has the winning claim, or had a claim that it has since given up.
    pub fn is_paused_for(&self, key: &Key, former: &[Claimant]) -> bool {
        let departed = former.iter().filter(|claimant| !self.plans.is_claiming(claimant, key));
        self.claimants(key).take(1).chain(departed).any(|claimant| self.setup.registry.is_paused(&claimant.planner))
    }
}

/// Whether the planner could have a claim on the key, for some subject.
pub fn may_claim(planner: &dyn Planner, key: &Key) -> bool {
    if key.is_bookkeeping() {
        return planner.subjects().contains(key.kind());
    }
    let mut uses = planner.uses().into_iter().filter(|spec| spec.kind == *key.kind());
    uses.any(|spec| if key.is_patch() { spec.patched } else { spec.written })
}
