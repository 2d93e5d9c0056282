//! Who last changed an object, other than its status, as far as audit events have said.

use std::sync::Arc;

use super::Mirror;
use crate::object::{Actor, Key, Object};

pub struct LastChange {
    actor: Arc<Actor>,
    /// The [`Object::content_digest`] of the version that the change produced, if that version was seen.
    content: Option<u64>,
}

impl LastChange {
    /// A write that changed nothing repeats the version, so of two with one version the earlier counts.
    fn outranks(&self, known: &Self) -> bool {
        let (actor, known_actor) = (&self.actor, &known.actor);
        if actor.version == known_actor.version {
            return actor.time < known_actor.time;
        }
        // A kind without the subresource has its status written like any other field.
        actor.version > known_actor.version && (self.content.is_none() || self.content != known.content)
    }
}

impl Mirror {
    pub fn attribute(&mut self, key: &Key, actor: Arc<Actor>, content: Option<u64>) {
        let Some(entry) = self.stores.get_mut(key.kind()).and_then(|store| store.entry_mut(key)) else { return };
        let change = LastChange { actor, content };
        if !change.actor.wrote_status && entry.last_change.as_ref().is_none_or(|known| change.outranks(known)) {
            entry.last_change = Some(Box::new(change));
        }
    }

    /// Who made this version of the object, or an earlier one from which it differs only in its status.
    pub fn last_actor(&self, object: &Object) -> Option<&Arc<Actor>> {
        let entry = self.stores.get(object.key.kind())?.entry(&object.key)?;
        let LastChange { actor, content } = entry.last_change.as_deref()?;
        let has_same_content = || content.is_some() && *content == object.content_digest();
        let is_current = actor.version == object.version || (actor.version < object.version && has_same_content());
        is_current.then_some(actor)
    }
}
