//! What to do about a patch, a record or a condition. None of them ever creates or deletes its host.

use std::collections::HashSet;

use super::{Decision, Effect, World};
use crate::drift::patch::{Conflict, Host};
use crate::object::{Condition, Key, Marks, Object, Part};
use crate::planners::Claim;
use crate::protocol::Reason;

impl World<'_> {
    /// A claimed condition comes out as settled. Only the writer knows what it should say.
    pub(super) fn decide_on_part(&self, key: &Key) -> Decision {
        // Until the listing, the mirror may have the host without its parts.
        if !self.mirror.is_listed(key.kind()) || self.is_held(key) {
            return Decision::Leave(Reason::Held);
        }
        let marks = self.own(key).map(|(_, marks)| marks);
        match (self.winner(key), self.mirror.get(key), marks) {
            (None, _, None) => Decision::Settled,
            _ if self.awaits_successor(key) => Decision::Leave(Reason::Held),
            (None, _, Some(marks)) => self.decide_on_unclaimed(key, marks),
            (Some(_), None, _) => Decision::Leave(Reason::Waiting),
            (Some(_), Some(host), _) if let Some(ty) = key.condition() => self.decide_on_condition(key, ty, host),
            (Some(_), _, Some(marks)) if self.may_have_unlisted_claimant(key, marks) => Decision::Leave(Reason::Held),
            (Some(winner), Some(host), _) => self.decide_on_patch(&winner.claim, host, marks),
        }
    }

    fn decide_on_condition(&self, key: &Key, ty: &str, host: &Object) -> Decision {
        let mut claimants = self.claimants(key).chain(self.recorded(key));
        if claimants.any(|claimant| self.setup.registry.is_paused(&claimant.planner)) {
            Decision::Leave(Reason::Paused)
        } else if self.own(key).is_none() && Condition::find(&host.value(), ty).is_some() {
            Decision::Leave(Reason::Conflict)
        } else {
            Decision::Settled
        }
    }

    fn decide_on_patch(&self, claim: &Claim, host: &Object, marks: Option<&Marks>) -> Decision {
        if !claim.policy.mode.keeps_content() {
            return match marks.filter(|marks| !marks.hash.is_empty()) {
                Some(marks) => self.decide_on_marks(claim, marks),
                None => Decision::Do(Effect::Patch),
            };
        }
        let live = host.value_with_entries();
        let host = Host::new(&claim.target, &self.setup.settings.instance, &live);
        let patch = claim.body.patch();
        match marks {
            _ if host.first_conflict(&patch).is_some() => Decision::Leave(Reason::Conflict),
            None => Decision::Do(Effect::Patch),
            Some(marks) if marks.hash != claim.body.stored_hash() => Decision::Do(Effect::Update),
            Some(_) if !host.drifted_paths(&patch).is_empty() => Decision::Do(Effect::Repair),
            Some(marks) => self.decide_on_marks(claim, marks),
        }
    }

    pub(super) fn conflict_of(&self, key: &Key) -> Option<Conflict> {
        let patch = self.winner(key)?.claim.body.patch();
        let live = self.mirror.get(key)?.value_with_entries();
        Host::new(key, &self.setup.settings.instance, &live).first_conflict(&patch)
    }

    /// Whether the part is no longer claimed, and one that takes its place has yet to be written.
    pub(super) fn awaits_successor(&self, key: &Key) -> bool {
        self.winner(key).is_none() && self.successors_of(key).any(|successor| !self.is_written(successor))
    }

    /// Other rules' claims that take this part's place, as after a renaming: on the same patch, or on a record with
    /// any of the same targets. They are written first, so that nothing is ever missing.
    fn successors_of<'k>(&'k self, key: &'k Key) -> impl Iterator<Item = &'k Claim> {
        let others = self.plans.parts_of(key.host()).filter(move |other| *other != key);
        others.filter_map(move |other| Some(&self.winner(other)?.claim)).filter(move |claim| match key.part() {
            Some(Part::Patch(_)) => {
                claim.target.is_patch()
                    && self.own(key).is_some_and(|(_, marks)| marks.hash == claim.body.stored_hash())
            }
            Some(Part::Record(_)) => !self.recorded_in(key).is_disjoint(&claim.body.patch().made.iter().collect()),
            _ => false,
        })
    }

    /// The paths that a record of ours lists. Any other part has none.
    fn recorded_in(&self, key: &Key) -> HashSet<&String> {
        let parts = self.mirror.get(key).into_iter().flat_map(|host| host.parts_of(&self.setup.settings.instance));
        parts.filter(|part| part.key == *key).flat_map(|part| &part.made).collect()
    }

    fn is_written(&self, claim: &Claim) -> bool {
        self.own(&claim.target).is_some_and(|(_, marks)| {
            marks.hash == claim.body.stored_hash() || (!claim.policy.mode.keeps_content() && !marks.hash.is_empty())
        })
    }

    /// Whether the effect takes away something that the deletion brake guards.
    pub fn is_destructive(&self, key: &Key, effect: Effect) -> bool {
        let has_all = |successor: &Claim| self.recorded_in(key).is_subset(&self.recorded_in(&successor.target));
        match effect {
            Effect::Delete => true,
            Effect::Unpatch => key.condition().is_none() && !self.successors_of(key).any(has_all),
            _ => false,
        }
    }

    /// The parts of an object that are claimed or ours. One may come twice.
    pub fn parts_of<'k>(&'k self, host: &'k Key) -> impl Iterator<Item = &'k Key> {
        let is_host = self.mirror.spec(host.kind()).is_some_and(|spec| spec.kind.detail().parts);
        let held = self.mirror.get(host).into_iter().flat_map(|object| object.parts_of(&self.setup.settings.instance));
        is_host.then(|| self.plans.parts_of(host).chain(held.map(|part| &part.key))).into_iter().flatten()
    }
}
