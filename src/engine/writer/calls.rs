//! The call to the API server that carries out an effect. Each has the preconditions of what the mirror holds.

use serde_json::Value;

use crate::drift;
use crate::engine::{Effect, World};
use crate::object::{Key, Marks, OnRelease};
use crate::planners::Claim;
use crate::protocol::{ApplyOptions, Call};

/// None if the effect has neither a target of ours nor a claim to act on.
pub fn call_for(world: World<'_>, key: &Key, effect: Effect) -> Option<Call> {
    match (effect, world.own(key)) {
        (Effect::Delete, Some((object, _))) => Some(Call::Delete(object.clone())),
        (Effect::Keep | Effect::Disown, Some((object, _))) => Some(Call::Unmark(object.clone())),
        _ => world.winner(key).map(|winner| apply(world, key, &winner.claim)),
    }
}

fn apply(world: World<'_>, key: &Key, claim: &Claim) -> Call {
    // What is kept on release is taken to hold data.
    let is_disposable = !key.kind().holds_data() && claim.policy.on_release == OnRelease::Delete;
    let options = ApplyOptions {
        mode: claim.policy.mode,
        may_have_surplus: world.mirror.get(key).is_some_and(|live| drift::may_have_surplus(live)),
        may_recreate: world.own(key).is_some() && is_disposable,
        source: claim.body.source.clone(),
    };
    Call::Apply { target: claim.target.clone(), body: apply_body(world, claim), options }
}

/// The claim, with marks and preconditions.
fn apply_body(world: World<'_>, claim: &Claim) -> Value {
    let key = &claim.target;
    let live = world.mirror.get(key);
    let writes = match (world.own(key), live) {
        (Some((_, marks)), _) => marks.writes.wrapping_add(1),
        // An adopted object may have been ours before, and result ids must not repeat.
        (None, Some(object)) => object.version_text().parse().unwrap_or(1),
        (None, None) => 1,
    };
    let marks = Marks {
        instance: world.setup.settings.instance.as_str().into(),
        hash: claim.body.stored_hash().clone(),
        writes,
        on_release: claim.policy.on_release,
        claimants: world.claimants(key).cloned().collect(),
    };
    let mut body = claim.object();
    marks.write(key, &mut body);
    // No object has version 1, so with it an apply creates or fails, and never adopts.
    body["metadata"]["resourceVersion"] = live.map_or("1", |object| object.version_text()).into();
    if let Some(object) = live {
        body["metadata"]["uid"] = object.uid().into();
    }
    body
}
