//! What to do about a patch, a record or a condition. None of them ever creates or deletes its host.

use std::mem::discriminant;

use super::{Decision, Effect, World};
use crate::drift::patch::{Conflict, Host};
use crate::object::{Condition, Key, Marks, Object};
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
            (None, _, Some(_)) if self.successor_of(key).is_some_and(|successor| self.own(successor).is_none()) => {
                Decision::Leave(Reason::Held)
            }
            (None, _, Some(marks)) => self.decide_on_unclaimed(key, marks),
            (Some(_), None, _) => Decision::Leave(Reason::Waiting),
            (Some(_), _, Some(marks)) if self.may_have_unlisted_claimant(key, marks) => Decision::Leave(Reason::Held),
            (Some(winner), Some(host), _) => match key.condition() {
                Some(ty) if marks.is_none() && Condition::find(&host.value(), ty).is_some() => {
                    Decision::Leave(Reason::Conflict)
                }
                Some(_) => Decision::Settled,
                None => self.decide_on_patch(&winner.claim, host, marks),
            },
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

    /// Another rule's claim on just what this part has, as after a renaming. That one is written first, so that the
    /// fields are never missing.
    fn successor_of<'k>(&'k self, key: &'k Key) -> Option<&'k Key> {
        let (_, marks) = self.own(key)?;
        self.plans.parts_of(key.host()).find(|other| {
            other.part().map(discriminant) == key.part().map(discriminant)
                && self.winner(other).is_some_and(|winner| winner.claim.body.stored_hash() == marks.hash)
        })
    }

    /// Whether the effect takes away something that the deletion brake guards.
    pub fn is_destructive(&self, key: &Key, effect: Effect) -> bool {
        match effect {
            Effect::Delete => true,
            Effect::Unpatch => key.condition().is_none() && self.successor_of(key).is_none(),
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
