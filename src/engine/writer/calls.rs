//! The call to the API server that carries out an effect. Each has the preconditions of what the mirror holds.

use std::sync::Arc;

use super::Writer;
use crate::drift::{self, patch::PatchWrite};
use crate::engine::{Effect, World};
use crate::object::{Key, Marks, Object, OnRelease, PartMark};
use crate::planners::Claim;
use crate::protocol::{ApplyOptions, Call};
use crate::schedule::Work;

impl Writer {
    /// None if the effect has neither a target of ours nor a claim to act on.
    pub(super) fn call_for(&self, world: World<'_>, key: &Key, effect: Effect, work: &mut Work) -> Option<Call> {
        let claim = world.winner(key).map(|winner| &winner.claim);
        if effect == Effect::Create {
            return call_to_write(world, key, effect);
        }
        let live = world.mirror.get(key)?.clone();
        let has_generated = claim.is_some_and(|claim| !claim.body.filling.generated.is_empty());
        Some(match effect {
            Effect::Delete if has_generated => Call::DeleteToRecreate(live, claim?.body.filling.clone()),
            Effect::Delete | Effect::Unpatch | Effect::Keep | Effect::Disown => {
                call_to_release(key, world.own(key)?.0, effect)
            }
            _ if key.condition().is_some() => Call::SetCondition {
                target: key.clone(),
                host: live,
                condition: Some(self.wanted_condition(world, key, work)?.condition),
            },
            _ => call_to_write(world, key, effect)?,
        })
    }
}

/// The call that brings an object or a patch to its claim. `plan --live` makes the same call as a dry run.
pub fn call_to_write(world: World<'_>, key: &Key, effect: Effect) -> Option<Call> {
    let claim = &world.winner(key)?.claim;
    if effect == Effect::Create {
        return Some(apply(world, claim));
    }
    let live = world.mirror.get(key)?.clone();
    Some(match effect {
        _ if key.part().is_some() => {
            Call::Patch { target: key.clone(), host: live, write: Box::new(patch_write(world, claim)) }
        }
        Effect::Rotate => {
            let filling = claim.body.filling.clone();
            let keys = drift::keys_to_rotate(&filling, &live)?;
            Call::Rotate { secret: live, marks: marks_for_same_content(world, claim), filling, keys }
        }
        _ if claim.policy.mode.keeps_content() => apply(world, claim),
        _ => Call::Remark(live, marks_for_same_content(world, claim)),
    })
}

/// `object` is the target or, for a part, its host. Any effect that takes nothing away drops the marks alone.
pub fn call_to_release(key: &Key, object: &Arc<Object>, effect: Effect) -> Call {
    let host = object.clone();
    let patch = |host, write| Call::Patch { target: key.clone(), host, write: Box::new(write) };
    match effect {
        _ if key.condition().is_some() => Call::SetCondition { target: key.clone(), host, condition: None },
        Effect::Unpatch => patch(host, PatchWrite::Remove),
        _ if key.part().is_some() => patch(host, PatchWrite::Unmark),
        Effect::Delete => Call::Delete(host),
        _ => Call::Unmark(host),
    }
}

fn patch_write(world: World<'_>, claim: &Claim) -> PatchWrite {
    let mark = PartMark::new(claim.target.host(), &marks_for(world, claim));
    if claim.policy.mode.keeps_content() {
        PatchWrite::Set { patch: claim.body.patch(), mark }
    } else if world.own(&claim.target).is_some_and(|(_, marks)| !marks.hash.is_empty()) {
        PatchWrite::Remark(mark)
    } else {
        PatchWrite::SetAbsent { patch: claim.body.patch(), mark }
    }
}

/// The claim, with marks and preconditions.
fn apply(world: World<'_>, claim: &Claim) -> Call {
    let key = &claim.target;
    let live = world.mirror.get(key);
    let mut body = claim.object();
    marks_for(world, claim).write(key, &mut body);
    // No object has version 1, so with it an apply creates or fails, and never adopts.
    body["metadata"]["resourceVersion"] = live.map_or("1", |object| object.version_text()).into();
    if let Some(object) = live {
        body["metadata"]["uid"] = object.uid().into();
    }
    let options = ApplyOptions {
        mode: claim.policy.mode,
        may_have_surplus: live.is_some_and(|live| drift::may_have_surplus(live)),
        may_recreate: may_recreate(world, claim),
        source: claim.body.source.clone(),
        filling: claim.body.filling.clone(),
    };
    Call::Apply { target: key.clone(), body, options }
}

/// Whether the target may be deleted and made again for a field that cannot be changed.
pub fn may_recreate(world: World<'_>, claim: &Claim) -> bool {
    let Claim { target, policy, .. } = claim;
    // What is kept on release is taken to hold data.
    let is_disposable = !target.kind().holds_data() && policy.on_release == OnRelease::Delete;
    is_disposable && target.part().is_none() && policy.mode.keeps_content() && world.own(target).is_some()
}

/// The marks that a write of the claim leaves.
fn marks_for(world: World<'_>, claim: &Claim) -> Marks {
    let key = &claim.target;
    let writes = match (world.own(key), world.mirror.get(key)) {
        (Some((_, marks)), _) => marks.writes.wrapping_add(1),
        // An object that is adopted or patched may have had our marks before, and result ids must not repeat.
        (None, Some(object)) => object.version_text().parse().unwrap_or(1),
        (None, None) => 1,
    };
    Marks {
        instance: world.setup.settings.instance.as_str().into(),
        hash: claim.body.stored_hash().clone(),
        writes,
        on_release: claim.policy.on_release,
        claimants: world.claimants(key).cloned().collect(),
    }
}

/// For a write that does not bring the claim's content, and so must not say that it has.
fn marks_for_same_content(world: World<'_>, claim: &Claim) -> Marks {
    let hash = world.own(&claim.target).map(|(_, marks)| marks.hash.clone());
    Marks { hash: hash.unwrap_or_default(), ..marks_for(world, claim) }
}
