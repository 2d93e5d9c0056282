//! What chandler would do in turn, if somebody edited or deleted an object.

use async_graphql::{Enum, SimpleObject};

use super::reference::Reference;
use crate::engine::Effect;
use crate::object::{Key, Object};
use crate::query::Fault;
use crate::query::access::{Keyed, Verb, ViewerAccess, VisibleObject};

/// How many released targets are named.
const MAX_NAMED: usize = 20;

#[derive(SimpleObject)]
pub struct PutBack {
    /// Like `spec.hard.pods`.
    field: String,
    /// The rule or other planner that claims it.
    planner: String,
}

/// What follows from deleting an object. Without write access, and while a rule is paused, nothing does.
#[derive(SimpleObject)]
#[graphql(name = "Deletion")]
pub struct DeletionReport {
    /// The kubectl command that deletes it.
    command: String,
    /// Null unless it is a claimed target.
    comeback: Option<Comeback>,
    /// The first 20 of the viewer's targets that exist only for its sake, as a subject or as a Rule.
    released: Vec<ReleasedTarget>,
    /// How many of those there are, and how many of them would be deleted and not kept.
    released_count: usize,
    deleted_count: usize,
    /// Whether it has further targets, which the viewer may not see.
    has_hidden_targets: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "crate::engine::Comeback")]
enum Comeback {
    /// It is made again, as claimed.
    AsClaimed,
    /// It is made again, with new generated values.
    WithNewValues,
    /// Its mode is `once`.
    Never,
}

#[derive(SimpleObject)]
struct ReleasedTarget {
    target: Reference,
    /// delete, keep or unpatch.
    action: &'static str,
}

struct Release {
    key: Key,
    effect: Effect,
}

impl Keyed for Release {
    fn key(&self) -> &Key {
        &self.key
    }
}

/// `edited` is the API server's answer to an edit, with its managedFields.
pub async fn of_edit(access: &ViewerAccess, edited: &Object) -> Result<Vec<PutBack>, Fault> {
    let mut keys = access.read(|facts| facts.patches_of(&edited.key));
    keys.push(edited.key.clone());
    let keys = access.keep_visible(Verb::Get, keys).await?;
    access.read_each(&keys, |facts, key| {
        let planner = facts.responsible(key).map(|claimant| claimant.planner.to_string()).unwrap_or_default();
        let fields = facts.put_back_in(key.visible_key(), edited);
        fields.into_iter().map(move |field| PutBack { field, planner: planner.clone() })
    })
}

/// The planner whose target the object would no longer be.
pub async fn loser_of_edit(access: &ViewerAccess, edited: &Object) -> Result<Option<String>, Fault> {
    let keys = access.keep_visible(Verb::Get, vec![edited.key.clone()]).await?;
    let mut planners = access.read_each(&keys, |facts, key| {
        let claimant = facts.responsible(key).filter(|_| facts.is_lost_in(key.visible_key(), edited));
        claimant.map(|claimant| claimant.planner.to_string())
    })?;
    Ok(planners.pop())
}

pub async fn of_deletion(
    access: &ViewerAccess,
    object: &VisibleObject,
    command: String,
) -> Result<DeletionReport, Fault> {
    let key = object.visible_key();
    let (comeback, releases) = access.read(|facts| (facts.comeback_of(key), facts.released_without(&key)));
    let releases: Vec<Release> = releases.into_iter().map(|(key, effect)| Release { key, effect }).collect();
    let count = releases.len();
    let releases = access.keep_visible(Verb::List(None), releases).await?;
    let named = &releases[..releases.len().min(MAX_NAMED)];
    let released = access.read_each(named, |facts, release| {
        [ReleasedTarget { target: Reference::of(facts, release.visible_key()), action: release.effect.into() }]
    })?;
    Ok(DeletionReport {
        command,
        comeback: comeback.map(Into::into),
        released,
        released_count: releases.len(),
        deleted_count: releases.iter().filter(|release| release.effect == Effect::Delete).count(),
        has_hidden_targets: releases.len() < count,
    })
}
