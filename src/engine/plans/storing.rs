//! Stores one subject's plan: its claims by target, in the order of their rank, and its holds.

use std::collections::HashSet;

use super::pooling::{is_overruled, pool};
use super::{Planned, Plans, RankedClaim, Revisions};
use crate::object::marks::MAX_CLAIMANTS;
use crate::object::{Claimant, Key};
use crate::planners::{Claim, Hold, Plan};
use crate::protocol::Reason;

impl Plans {
    /// Whether storing the plan would change and report nothing.
    pub(super) fn is_unchanged(&self, claimant: &Claimant, created: i64, plan: &Plan) -> bool {
        let Some(known) = self.subjects.get(claimant) else { return false };
        let Hold::Targets(holds) = &plan.hold else { return false };
        let is_sole_claim = |(claim, key): (&Claim, &Key)| match self.claims_on(key) {
            [only] => only.claimant == *claimant && only.claim == *claim,
            _ => false,
        };
        known.reason == plan.verdict.reason
            && known.created == created
            && known.awaits == plan.awaits
            && known.holds[..] == holds[..]
            && !known.reason.needs_attention()
            && !self.held_subjects.contains(claimant)
            && known.targets.len() == plan.claims.len()
            && plan.claims.iter().zip(&known.targets).all(is_sole_claim)
    }

    /// Replaces a subject's plan. None: the subject or its planner has gone.
    pub(super) fn store(&mut self, claimant: &Claimant, created: i64, plan: Option<Plan>, revisions: &mut Revisions) {
        let was_troubled = self.reason(claimant).is_some_and(Reason::needs_attention);
        if was_troubled || plan.as_ref().is_some_and(|plan| plan.verdict.reason.needs_attention()) {
            revisions.troubled.push(claimant.clone());
        }
        let former = self.subjects.remove(claimant);
        let (claims, holds_subject) = match plan {
            Some(Plan { claims, hold, verdict, awaits, .. }) => {
                let holds_subject = hold == Hold::Subject;
                let holds = if let Hold::Targets(keys) = hold { keys.into() } else { Box::default() };
                let targets = claims.iter().map(|claim| claim.target.clone()).collect();
                self.subjects
                    .insert(claimant.clone(), Planned { reason: verdict.reason, created, targets, holds, awaits });
                (claims, holds_subject)
            }
            None => (Vec::new(), false),
        };

        let former_holds = former.as_ref().map_or(&[][..], |planned| &planned.holds);
        self.replace_holds(claimant, holds_subject, former_holds, revisions);

        let former_created = former.as_ref().map_or(created, |planned| planned.created);
        if let Some(former) = &former {
            let claimed: HashSet<&Key> = claims.iter().map(|claim| &claim.target).collect();
            for key in former.targets.iter().filter(|key| !claimed.contains(key)) {
                self.replace_claim(key, claimant, former_created, None, revisions);
            }
        }
        for claim in claims {
            let key = claim.target.clone();
            let ranked = RankedClaim { claimant: claimant.clone(), claim, created };
            self.replace_claim(&key, claimant, former_created, Some(ranked), revisions);
        }
    }

    /// Brings the indexes of holds up to date with the claimant's stored plan.
    fn replace_holds(
        &mut self,
        claimant: &Claimant,
        holds_subject: bool,
        former_holds: &[Key],
        revisions: &mut Revisions,
    ) {
        if holds_subject {
            self.held_subjects.insert(claimant.clone());
        } else if self.held_subjects.remove(claimant) {
            revisions.hold_lifted = true;
            revisions.unheld.push(claimant.subject.clone());
        }
        let holds: HashSet<&Key> = self.subjects.get(claimant).into_iter().flat_map(|planned| &planned.holds).collect();
        for key in former_holds.iter().filter(|key| !holds.contains(key)) {
            if let Some(holders) = self.held_targets.get_mut(key)
                && holders.remove(claimant)
                && holders.is_empty()
            {
                self.held_targets.remove(key);
            }
            revisions.hold_lifted = true;
            revisions.unheld.push(key.clone());
        }
        for key in holds {
            self.held_targets.entry(key.clone()).or_default().insert(claimant.clone());
        }
    }

    /// Sets or, with None, withdraws the claimant's claim on a target.
    fn replace_claim(
        &mut self,
        key: &Key,
        claimant: &Claimant,
        former_created: i64,
        ranked: Option<RankedClaim>,
        revisions: &mut Revisions,
    ) {
        // The map would keep the former key, which is equal to this one.
        let has_other_version = |winner: &RankedClaim| !winner.claim.target.is_same_with_version(key);
        if ranked.is_some()
            && self.claims_on(key).first().is_some_and(has_other_version)
            && let Some(claims) = self.targets.remove(key)
        {
            self.targets.insert(key.clone(), claims);
        }
        let claims = self.targets.get_or_insert_with(key, || Vec::with_capacity(1));
        let former_winner = claims.first().map(|winner| winner.claim.clone());
        let former_place = place_of(claims, claimant, former_created).ok();
        let former = former_place.map(|place| claims.remove(place));
        let is_changed = former != ranked;
        if is_changed {
            let withdrawn = revisions.targets.entry(key.clone()).or_default();
            if let Some(former) = former {
                withdrawn.push(former.claimant);
            }
        }
        let new_place = ranked.map(|ranked| match place_of(claims, claimant, ranked.created) {
            // A plan may claim one target twice, and then the later claim counts.
            Ok(place) => {
                claims[place] = ranked;
                place
            }
            Err(place) => {
                claims.insert(place, ranked);
                place
            }
        });
        if is_changed && former_place.into_iter().chain(new_place).any(|place| place < MAX_CLAIMANTS) {
            match pool(claims) {
                Some(pooled) => self.pools.insert(key.clone(), pooled),
                None => self.pools.remove(key),
            };
        }
        match &claims[..] {
            [] => {
                self.targets.remove(key);

                // What was made for this target was held while it was claimed.
                revisions.hold_lifted = true;
                // Whoever was waiting for it now waits in vain.
                revisions.troubled.extend(self.tracker.readers_of_object(key).cloned());
            }
            claims @ [winner, ..] => {
                // Only these can be newly overruled: the new claim, those that have left a pool, and those that
                // agreed with a winner who has gone.
                let deposed = former_winner.filter(|former| former.body.hash != winner.claim.body.hash);
                let agreeing = deposed.iter().flat_map(|deposed| {
                    (MAX_CLAIMANTS..claims.len()).filter(|place| claims[*place].claim.body.hash == deposed.body.hash)
                });
                let places = (0..claims.len()).take(MAX_CLAIMANTS + 1).chain(new_place).chain(agreeing);
                let overruled = places.filter(|place| is_overruled(claims, self.pools.get(key), *place));
                revisions.troubled.extend(overruled.map(|place| claims[place].claimant.clone()));
            }
        }
    }
}

/// The oldest subject wins, then the first by name.
fn rank(claimant: &Claimant, created: i64) -> (i64, &str, &Claimant) {
    (created, claimant.subject.name(), claimant)
}

/// Where the claimant's claim is among a target's, or else where it belongs.
pub fn place_of(claims: &[RankedClaim], claimant: &Claimant, created: i64) -> Result<usize, usize> {
    claims.binary_search_by(|other| rank(&other.claimant, other.created).cmp(&rank(claimant, created)))
}
