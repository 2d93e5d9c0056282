//! The shard's feed, with its objects unchecked.

use super::{UncheckedObject, ViewerAccess, VisibleObject};
use crate::mirror::Diff;
use crate::object::{Key, Kind};
use crate::shard::{Changes, Interest, MAX_BEHIND};

/// The changes that wait for one subscription.
pub struct ChangeQueue(Changes);

pub struct UncheckedChange {
    pub old: Option<UncheckedObject>,
    pub new: Option<UncheckedObject>,
}

impl ChangeQueue {
    /// Whether the feed has cut the queue off, because it was full.
    pub fn has_overflowed(&self) -> bool {
        self.0.is_cut_off()
    }

    /// Waits for a change. No change is lost if the wait is cancelled.
    pub async fn next(&mut self) -> Option<UncheckedChange> {
        let Diff { old, new, .. } = self.0.next().await?;
        Some(UncheckedChange { old: old.map(UncheckedObject), new: new.map(UncheckedObject) })
    }

    pub async fn wait_to_send(&self, object: &VisibleObject) {
        self.0.wait_to_send(object.size()).await;
    }

    /// Takes the changes that are waiting now, and returns their keys.
    pub fn take_keys(&mut self) -> Vec<Key> {
        std::iter::from_fn(|| self.0.take_next()).take(MAX_BEHIND).map(|diff| diff.key).collect()
    }
}

impl ViewerAccess {
    /// The changes to every kind from now on.
    pub fn subscribe_to_all(&self, namespace: Option<&str>) -> ChangeQueue {
        let interest = Interest { kind: None, namespace: namespace.map(Into::into) };
        ChangeQueue(self.shard().feed.subscribe(self.viewer().name(), interest))
    }

    /// The kind's objects and the changes that follow. One hold of the engine's lock leaves no gap between them.
    pub fn list_and_subscribe(&self, kind: &Kind, namespace: Option<&str>) -> (Vec<UncheckedObject>, ChangeQueue) {
        let interest = Interest { kind: Some(kind.clone()), namespace: namespace.map(Into::into) };
        self.read(|facts| {
            let changes = ChangeQueue(self.shard().feed.subscribe(self.viewer().name(), interest));
            (facts.objects_in(kind, namespace).collect(), changes)
        })
    }
}
