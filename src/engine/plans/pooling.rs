//! Claims on one target that do not compete: those that pool a list, and a rule's patches that agree wherever they
//! set the same field. Only recorded claimants are confirmed before a write, so only they can add to a pool.

use std::collections::HashSet;

use super::RankedClaim;
use crate::object::marks::MAX_CLAIMANTS;
use crate::planners::{Body, Claim, ClaimPolicy};
use crate::syntax::json;

#[derive(Debug, PartialEq)]
pub struct Pool {
    /// The winner's claim, with what the others add.
    pub winner: RankedClaim,
    /// The places of the claims that have joined.
    places: Vec<usize>,
}

pub fn is_overruled(claims: &[RankedClaim], pool: Option<&Pool>, place: usize) -> bool {
    differs_from_winner(claims, place)
        && claims[place].claim.target.condition().is_none()
        && !pool.is_some_and(|pool| pool.places.contains(&place))
}

/// None if nothing is pooled. It depends only on the first [`MAX_CLAIMANTS`] claims.
pub fn pool(claims: &[RankedClaim]) -> Option<Pool> {
    let [winner, _, ..] = claims else { return None };
    let claims = &claims[..claims.len().min(MAX_CLAIMANTS)];
    match winner.claim.policy.pooled {
        Some(field) => Some(pool_list(claims, field)),
        None if winner.claim.target.is_patch() => pool_patches(claims),
        None => None,
    }
}

fn differs_from_winner(claims: &[RankedClaim], place: usize) -> bool {
    claims[place].claim.body.hash != claims[0].claim.body.hash
}

/// Leaves out each patch that disagrees with those before it.
fn pool_patches(claims: &[RankedClaim]) -> Option<Pool> {
    let mut differing = (1..claims.len()).filter(|place| differs_from_winner(claims, *place)).peekable();
    differing.peek()?;
    let winner = &claims[0];
    let mut merged = winner.claim.body.patch();
    let mut places = vec![0];
    for place in differing {
        if let Some(both) = merged.merged_with(&claims[place].claim.body.patch()) {
            merged = both;
            places.push(place);
        }
    }
    let claim = Claim { body: Body::of_patch(&merged), ..winner.claim.clone() };
    Some(Pool { winner: RankedClaim { claim, ..winner.clone() }, places })
}

fn pool_list(claims: &[RankedClaim], field: &str) -> Pool {
    let winner = &claims[0];
    let places: Vec<usize> =
        (0..claims.len()).filter(|place| claims[*place].claim.policy.pooled == Some(field)).collect();
    let mut members = Vec::new();
    let mut seen = HashSet::new();
    for claim in places.iter().map(|place| &claims[*place].claim).filter(|claim| !claim.policy.deferred) {
        for member in json::take_items(&mut claim.body.content(), field) {
            if seen.insert(member.clone()) {
                members.push(member);
            }
        }
    }
    let policy = ClaimPolicy { deferred: members.is_empty(), ..winner.claim.policy };
    let mut content = winner.claim.body.content();
    content[field] = members.into();
    let claim = Claim { body: Body::new(&content), policy, ..winner.claim.clone() };
    Pool { winner: RankedClaim { claim, ..winner.clone() }, places }
}
