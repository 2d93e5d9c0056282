//! The claims on Backstage entities. They are ranked and held like those on targets, and go to the catalog.
//!
//! A held target stays because it is in the cluster. A held entity is only here, so its last claim is what stays.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::storing::place_of;
use super::{Plans, RankedClaim, run_planner};
use crate::engine::Setup;
use crate::mirror::Mirror;
use crate::object::{Claimant, Key};
use crate::planners::{Body, Claim, ClaimPolicy, Hold, Plan};
use crate::protocol::entity::FormerEntity;
use crate::tracking::View;

/// What becomes of the entities that a subject had before its latest plan.
#[derive(Clone, Copy, PartialEq)]
pub enum Former {
    Replaced,
    /// They stay, unless the plan claims them anew.
    Held,
    /// They stay as they are, and new ones are added.
    Paused,
}

impl Former {
    /// No plan: the subject or its planner has gone, or the planner is not ready.
    pub fn after(plan: Option<&Plan>, claimant: &Claimant, setup: &Setup) -> Self {
        match plan {
            _ if setup.registry.is_paused(&claimant.planner) => Self::Paused,
            Some(plan) if plan.hold == Hold::Subject || plan.holds_entities => Self::Held,
            None if setup.registry.is_invalid_or_unknown(&claimant.planner) => Self::Held,
            _ => Self::Replaced,
        }
    }
}

struct Claimed {
    /// When the subject was created.
    created: i64,
    keys: Vec<Key>,
    is_held: bool,
}

#[derive(Default)]
pub struct EntityClaims {
    by_claimant: HashMap<Claimant, Claimed>,
    /// The winner is first. No list is empty.
    by_key: BTreeMap<Key, Vec<RankedClaim>>,
    /// The entities that have a new or a changed winner, and those that have lost their last claim.
    pub changed: BTreeSet<Key>,
    pub lost: BTreeSet<Key>,
}

impl EntityClaims {
    pub fn winner(&self, key: &Key) -> Option<&RankedClaim> {
        self.by_key.get(key)?.first()
    }

    pub fn winners(&self) -> impl Iterator<Item = &RankedClaim> {
        self.by_key.values().filter_map(|claims| claims.first())
    }

    pub(super) fn has(&self, claimant: &Claimant) -> bool {
        !self.by_claimant.is_empty() && self.by_claimant.contains_key(claimant)
    }

    /// Their subjects may have gone, so only a change of config can end the hold.
    pub(super) fn holders(&self) -> impl Iterator<Item = &Claimant> {
        self.by_claimant.iter().filter(|(_, claimed)| claimed.is_held).map(|(claimant, _)| claimant)
    }

    fn claims_of<'a>(&'a self, claimant: &'a Claimant) -> impl Iterator<Item = &'a Claim> {
        self.by_claimant.get(claimant).into_iter().flat_map(move |claimed| {
            claimed.keys.iter().filter_map(move |key| {
                let claims = self.by_key.get(key)?;
                Some(&claims[place_of(claims, claimant, claimed.created).ok()?].claim)
            })
        })
    }

    /// A winning claim that differs from this claimant's own on the same entity.
    pub(super) fn overruling(&self, claimant: &Claimant) -> Option<&RankedClaim> {
        let mut claims = self.claims_of(claimant);
        claims.find_map(|own| self.winner(&own.target).filter(|winner| winner.claim.body.hash != own.body.hash))
    }

    /// Stores a subject's claims. Returns the claimants that may have become overruled, or have ceased to be.
    pub(super) fn store(
        &mut self,
        claimant: &Claimant,
        created: i64,
        new: Vec<Claim>,
        former: Former,
    ) -> Vec<Claimant> {
        let old: Vec<Claim> = self.claims_of(claimant).cloned().collect();
        // Of two claims on one entity, the later counts.
        let in_order = match former {
            Former::Replaced => new,
            Former::Held => [old.clone(), new].concat(),
            Former::Paused => [new, old.clone()].concat(),
        };
        let claims: BTreeMap<Key, Claim> = in_order.into_iter().map(|claim| (claim.target.clone(), claim)).collect();
        let claimed = Claimed { created, keys: claims.keys().cloned().collect(), is_held: former != Former::Replaced };
        let before = match claims.is_empty() {
            true => self.by_claimant.remove(claimant),
            false => self.by_claimant.insert(claimant.clone(), claimed),
        };
        let old_created = before.map_or(created, |before| before.created);
        if old_created == created && claims.values().eq(&old) {
            return Vec::new();
        }
        let mut troubled = vec![claimant.clone()];
        for key in BTreeSet::from_iter(old.iter().map(|claim| &claim.target).chain(claims.keys())) {
            let ranked = self.by_key.entry(key.clone()).or_default();
            let old_winner = ranked.first().cloned();
            if let Ok(place) = place_of(ranked, claimant, old_created) {
                ranked.remove(place);
            }
            if let Some(claim) = claims.get(key) {
                let (Ok(place) | Err(place)) = place_of(ranked, claimant, created);
                ranked.insert(place, RankedClaim { claimant: claimant.clone(), claim: claim.clone(), created });
            }
            let Some(winner) = ranked.first() else {
                self.by_key.remove(key);
                self.changed.remove(key);
                self.lost.insert(key.clone());
                continue;
            };
            if old_winner.as_ref() != Some(winner) {
                self.lost.remove(key);
                self.changed.insert(key.clone());
            }
            if old_winner.is_some_and(|old| old.claim.body.hash != winner.claim.body.hash) {
                troubled.extend(ranked.iter().map(|ranked| ranked.claimant.clone()));
            }
        }
        troubled
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.by_claimant.len() + self.by_key.len() + self.changed.len() + self.lost.len()
    }
}

impl Plans {
    /// Takes back from Backstage the entities that an earlier process served, and that their subjects now hold.
    pub fn recover_entities(&mut self, setup: &Setup, mirror: &Mirror, found: Vec<FormerEntity>) {
        let mut by_claimant: BTreeMap<Claimant, Vec<Claim>> = BTreeMap::new();
        for FormerEntity { key, claimant, entity, .. } in found {
            if self.entities.winner(&key).is_none() || setup.registry.is_paused(&claimant.planner) {
                let claim = Claim { target: key, body: Body::new(&entity), policy: ClaimPolicy::default() };
                by_claimant.entry(claimant).or_default().push(claim);
            }
        }
        for (claimant, claims) in by_claimant {
            let plan = run_planner(setup, mirror, &claimant, &mut View::new(mirror));
            if Former::after(plan.as_ref(), &claimant, setup) != Former::Replaced {
                let created = mirror.get(&claimant.subject).map_or(i64::MAX, |subject| subject.created);
                self.entities.store(&claimant, created, claims, Former::Held);
            }
        }
    }
}
