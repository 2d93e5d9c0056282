//! The types that tell what has passed the check from what has not. Only `access` can construct them.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;

use crate::object::{Key, Object};
use crate::query::selection::Selection;
use crate::syntax::json;

/// Something that a viewer may see if they may see its key.
pub trait Keyed {
    fn key(&self) -> &Key;
}

impl Keyed for Key {
    fn key(&self) -> &Key {
        self
    }
}

/// An item whose key has passed the check. It cannot be changed, so it keeps that key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Visible<T>(pub(super) T);

impl<T: Keyed> Visible<T> {
    pub fn visible_key(&self) -> VisibleKey<'_> {
        VisibleKey(self.0.key())
    }

    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> Deref for Visible<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Proof that a key has passed the check.
#[derive(Clone, Copy)]
pub struct VisibleKey<'a>(&'a Key);

impl VisibleKey<'_> {
    /// Extends the proof to an item with the same key. None for an item with any other key.
    pub fn cover<T: Keyed>(self, item: T) -> Option<Visible<T>> {
        if item.key() == self.0 { Some(Visible(item)) } else { None }
    }
}

impl Deref for VisibleKey<'_> {
    type Target = Key;

    fn deref(&self) -> &Key {
        self.0
    }
}

/// A set of keys that have each passed the check.
#[derive(Default)]
pub struct VisibleKeys(HashSet<Key>);

impl FromIterator<Visible<Key>> for VisibleKeys {
    fn from_iter<I: IntoIterator<Item = Visible<Key>>>(keys: I) -> Self {
        Self(keys.into_iter().map(Visible::into_inner).collect())
    }
}

impl Deref for VisibleKeys {
    type Target = HashSet<Key>;

    fn deref(&self) -> &HashSet<Key> {
        &self.0
    }
}

/// An object before the check. It shows its key, and answers the questions that narrow a search.
pub struct UncheckedObject(pub(super) Arc<Object>);

impl Keyed for UncheckedObject {
    fn key(&self) -> &Key {
        &self.0.key
    }
}

impl UncheckedObject {
    pub fn is_in(&self, selection: &Selection) -> bool {
        selection.matches(&self.0)
    }

    pub fn has_uid(&self, uid: &str) -> bool {
        self.0.uid() == uid
    }

    pub fn is_owned_by(&self, owner: &VisibleObject) -> bool {
        let uid = owner.uid();
        self.0.mentions(uid) && owner_references(&self.0).iter().any(|reference| reference["uid"] == uid)
    }
}

/// An object that the viewer may see.
#[derive(Clone)]
pub struct VisibleObject(Arc<Object>);

impl VisibleObject {
    pub(super) fn new(Visible(object): Visible<UncheckedObject>) -> Self {
        Self(object.0)
    }

    pub fn visible_key(&self) -> VisibleKey<'_> {
        VisibleKey(&self.0.key)
    }

    pub fn owner_references(&self) -> Vec<Value> {
        owner_references(&self.0)
    }
}

impl Deref for VisibleObject {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}

fn owner_references(object: &Object) -> Vec<Value> {
    if !object.mentions("\"ownerReferences\"") {
        return Vec::new();
    }
    let mut metadata = json::take(&mut object.value(), "metadata");
    json::take_items(&mut metadata, "ownerReferences")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::Kind;

    fn unchecked(metadata: Value) -> UncheckedObject {
        let object = Object::parse(&Kind::new("v1", "Pod"), json!({"metadata": metadata}));
        UncheckedObject(Arc::new(object.unwrap()))
    }

    #[test]
    fn a_proof_covers_only_its_own_key() {
        let mine = Visible(Key::of_namespace("mine"));
        assert!(mine.visible_key().cover(Key::of_namespace("mine")).is_some());
        assert!(mine.visible_key().cover(Key::of_namespace("theirs")).is_none());
    }

    #[test]
    fn an_object_is_owned_only_by_a_uid_in_its_owner_references() {
        let owner = VisibleObject::new(Visible(unchecked(json!({"name": "a", "uid": "u-1"}))));
        let owned = unchecked(json!({"name": "b", "ownerReferences": [{"uid": "u-1"}]}));
        let mentioning = unchecked(json!({"name": "c", "annotations": {"note": "u-1"}}));
        assert!(owned.is_owned_by(&owner));
        assert!(!mentioning.is_owned_by(&owner));
    }
}
