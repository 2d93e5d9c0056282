//! Claims on one target that do not compete: those that pool a list, and a rule's patches that agree wherever they
//! set the same field. Only recorded claimants are confirmed before a write, so only they can add to a pool.

use std::collections::HashSet;

use super::RankedClaim;
use crate::drift::patch::Patch;
use crate::object::marks::MAX_CLAIMANTS;
use crate::planners::{Body, Claim, ClaimPolicy};
use crate::syntax::json;

pub fn is_overruled(claims: &[RankedClaim], place: usize) -> bool {
    let Claim { target, body, .. } = &claims[place].claim;
    if !differs_from_winner(claims, place) || target.condition().is_some() {
        false
    } else if target.is_patch() {
        place >= MAX_CLAIMANTS || merge_patches(&claims[..place]).merged_with(&body.patch()).is_none()
    } else {
        !pools_list(claims, place)
    }
}

/// The winner's claim with what every claim that joins its pool adds. None if nothing is pooled.
pub fn pool(claims: &[RankedClaim]) -> Option<RankedClaim> {
    let [winner, _, ..] = claims else { return None };
    let claims = &claims[..claims.len().min(MAX_CLAIMANTS)];
    let claim = match winner.claim.policy.pooled {
        Some(field) => pool_list(claims, field),
        None if winner.claim.target.is_patch() && (0..claims.len()).any(|place| differs_from_winner(claims, place)) => {
            Claim { body: Body::of_patch(&merge_patches(claims)), ..winner.claim.clone() }
        }
        None => return None,
    };
    Some(RankedClaim { claim, ..winner.clone() })
}

fn differs_from_winner(claims: &[RankedClaim], place: usize) -> bool {
    claims[place].claim.body.hash != claims[0].claim.body.hash
}

/// Leaves out each patch that disagrees with those before it.
fn merge_patches(claims: &[RankedClaim]) -> Patch {
    let mut merged = claims[0].claim.body.patch();
    for place in (1..claims.len()).filter(|place| differs_from_winner(claims, *place)) {
        merged = merged.merged_with(&claims[place].claim.body.patch()).unwrap_or(merged);
    }
    merged
}

fn pools_list(claims: &[RankedClaim], place: usize) -> bool {
    let pooled = claims[place].claim.policy.pooled;
    place < MAX_CLAIMANTS && pooled.is_some() && pooled == claims[0].claim.policy.pooled
}

fn pool_list(claims: &[RankedClaim], field: &str) -> Claim {
    let winner = &claims[0].claim;
    let mut members = Vec::new();
    let mut seen = HashSet::new();
    for (place, RankedClaim { claim, .. }) in claims.iter().enumerate() {
        if !pools_list(claims, place) || claim.policy.deferred {
            continue;
        }
        for member in json::take_items(&mut claim.body.content(), field) {
            if seen.insert(member.clone()) {
                members.push(member);
            }
        }
    }
    let policy = ClaimPolicy { deferred: members.is_empty(), ..winner.policy };
    let mut content = winner.body.content();
    content[field] = members.into();
    Claim { body: Body::new(&content), policy, ..winner.clone() }
}
