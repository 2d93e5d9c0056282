//! The subscription `watch`: the current objects and then their changes, for as long as the viewer may see them.

use std::collections::VecDeque;

use async_graphql::Enum;
use tokio::time::{Instant, timeout_at};

use super::grants::Grants;
use super::kinds::MirroredKind;
use super::objects::{listable_kind, retain_matching};
use crate::object::KindSpec;
use crate::query::access::{ChangeQueue, UncheckedChange, Verb, ViewerAccess, VisibleObject};
use crate::query::selection::Selection;
use crate::query::{Code, Fault, Slot};
use crate::shard::{MAX_BEHIND, MAX_BYTES_PER_USER};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub enum ChangeType {
    /// It is there at the start, is new, or has come to match.
    Added,
    Modified,
    /// It has gone, or no longer matches.
    Deleted,
    /// The current state has been sent.
    Synced,
}

pub struct VisibleChange {
    pub ty: ChangeType,
    /// None for `Synced`.
    pub object: Option<VisibleObject>,
}

impl VisibleChange {
    fn new(ty: ChangeType, object: VisibleObject) -> Self {
        Self { ty, object: Some(object) }
    }
}

pub struct Watch {
    grants: Grants,
    selection: Selection,
    /// How the kind was mirrored when the watch began.
    mirrored_as: KindSpec,
    changes: ChangeQueue,
    unsent: VecDeque<VisibleChange>,
    /// The room for the list of the current objects, until that has been sent.
    room_for_current: Option<Slot>,
}

impl Watch {
    pub async fn start(access: &ViewerAccess, mut selection: Selection) -> Result<Self, Fault> {
        let mirrored = listable_kind(access, Verb::Watch(selection.namespace.as_deref()), &selection).await?;
        if mirrored.is_cluster_scoped {
            selection.namespace = None;
        }
        let namespace = selection.namespace.as_deref();
        let (current, changes) = access.list_and_subscribe(&mirrored.spec.kind, namespace);
        let mut current = access.visible_objects(Verb::Watch(namespace), current).await?;
        retain_matching(access, &selection, &mut current, |object| selection.matches(object))?;
        let room_for_current = Some(access.budget().hold(current.len() * size_of::<VisibleChange>())?);
        let added = current.into_iter().map(|object| VisibleChange::new(ChangeType::Added, object));
        let unsent = added.chain([VisibleChange { ty: ChangeType::Synced, object: None }]).collect();
        Ok(Self {
            grants: Grants::new(access),
            selection,
            mirrored_as: mirrored.spec,
            changes,
            unsent,
            room_for_current,
        })
    }

    /// The next change, and a new access for whatever else is asked about its object.
    pub async fn next(&mut self) -> Result<(VisibleChange, ViewerAccess), Fault> {
        loop {
            if self.changes.has_overflowed() {
                let message = format!(
                    "the subscription fell {MAX_BEHIND} changes behind, or up to {} MiB; subscribe again for the current state",
                    MAX_BYTES_PER_USER >> 20
                );
                return Err(Code::TooSlow.because(message));
            }
            if self.grants.recheck_at <= Instant::now() {
                self.grants.recheck().await?;
                self.check_kind()?;
            }
            if let Some(change) = self.unsent.pop_front() {
                if let Some(object) = &change.object {
                    self.changes.wait_to_send(object).await;
                }
                return Ok((change, self.grants.access.renewed()));
            }
            if self.room_for_current.take().is_some() {
                self.unsent.shrink_to_fit();
            }
            if let Ok(Some(change)) = timeout_at(self.grants.recheck_at, self.changes.next()).await {
                self.queue_if_visible(change).await?;
            }
        }
    }

    /// Fails if a new config mirrors the kind in another way, or not at all.
    fn check_kind(&self) -> Result<(), Fault> {
        let now = MirroredKind::find(&self.grants.access, &self.selection.spec)?.spec;
        if now.lists_like(&self.mirrored_as) {
            return Ok(());
        }
        let message = format!("the config has changed how {} is mirrored; subscribe again", now.schema());
        Err(Code::NotMirrored.because(message))
    }

    async fn queue_if_visible(&mut self, UncheckedChange { old, new }: UncheckedChange) -> Result<(), Fault> {
        let access = self.grants.access.renewed();
        let verb = Verb::Watch(self.selection.namespace.as_deref());
        let has_old = old.is_some();
        // The check comes before the selectors, so that no review depends on what a hidden object holds.
        // The two versions have one key, so it keeps both or neither.
        let versions = old.into_iter().chain(new).collect();
        let mut visible = access.visible_objects(verb, versions).await?.into_iter();
        let old = if has_old { visible.next() } else { None };
        let new = visible.next();

        let is_selected = |object: &VisibleObject| self.selection.matches(object);
        match (old.filter(is_selected), new.filter(is_selected)) {
            (Some(old), Some(new)) if old.uid() == new.uid() => {
                self.unsent.push_back(VisibleChange::new(ChangeType::Modified, new));
            }
            (old, new) => {
                if let Some(old) = old {
                    self.unsent.push_back(VisibleChange::new(ChangeType::Deleted, old));
                }
                if let Some(new) = new {
                    self.unsent.push_back(VisibleChange::new(ChangeType::Added, new));
                }
            }
        }
        self.grants.used.extend(access.take_grants());
        Ok(())
    }
}
