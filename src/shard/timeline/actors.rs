//! Who made which change. An audit event may come before the entries of its change or after them, so an actor is
//! kept for as long as an entry has that change, and for a while in any case.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crate::object::{Actor, Key, ToldChange, Uid, Version};

/// How many of the latest audit events are remembered for entries that are still to come.
const MAX_RECENT: usize = 2000;
/// For an actor's texts and the version or uid of its change. Only a forged event has more.
const MAX_BYTES: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash)]
enum ChangeId {
    Version(Key, Version),
    Deletion(Key, Uid),
}

fn ids_of(change: &ToldChange) -> impl Iterator<Item = ChangeId> {
    let deletion = change.deleted.iter().map(|uid| ChangeId::Deletion(change.key.clone(), uid.clone()));
    deletion.chain(change.version.iter().map(|version| ChangeId::Version(change.key.clone(), version.clone())))
}

#[derive(Default)]
struct Attribution {
    actor: Option<Arc<Actor>>,
    /// The entries and the recent audit events that have the change.
    uses: usize,
}

#[derive(Default)]
pub struct Actors {
    changes: HashMap<ChangeId, Attribution>,
    recent: VecDeque<ToldChange>,
}

impl Actors {
    pub fn of(&self, change: &ToldChange) -> Option<Arc<Actor>> {
        ids_of(change).find_map(|id| self.changes.get(&id)?.actor.clone())
    }

    pub fn hold(&mut self, change: &ToldChange) {
        for id in ids_of(change) {
            self.changes.entry(id).or_default().uses += 1;
        }
    }

    pub fn release(&mut self, change: &ToldChange) {
        for id in ids_of(change) {
            let Some(attribution) = self.changes.get_mut(&id) else { continue };
            attribution.uses -= 1;
            if attribution.uses == 0 {
                self.changes.remove(&id);
            }
        }
    }

    /// Takes what an audit event has said.
    pub fn note(&mut self, change: ToldChange, actor: &Arc<Actor>) {
        if size_of_audit(&change, actor) > MAX_BYTES || ids_of(&change).next().is_none() {
            return;
        }
        self.hold(&change);
        self.attribute(&change, actor);
        self.recent.push_back(change);
        if self.recent.len() > MAX_RECENT
            && let Some(oldest) = self.recent.pop_front()
        {
            self.release(&oldest);
        }
    }

    /// For a change that is held.
    pub fn attribute(&mut self, change: &ToldChange, actor: &Arc<Actor>) {
        if size_of_audit(change, actor) > MAX_BYTES {
            return;
        }
        for id in ids_of(change) {
            let Some(attribution) = self.changes.get_mut(&id) else { continue };
            // A write that changed nothing repeats the version, so of two with one version the earlier counts.
            if attribution.actor.as_ref().is_none_or(|known| actor.time < known.time) {
                attribution.actor = Some(actor.clone());
            }
        }
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.changes.len()
    }
}

fn size_of_audit(change: &ToldChange, actor: &Actor) -> usize {
    let versions = change.version.iter().chain(&actor.version).map(Version::as_str);
    let names = [actor.username.as_str(), &actor.verb, &actor.time, change.key.name()];
    let others = actor.impersonated_user.as_deref().into_iter().chain(change.deleted.as_deref());
    versions.chain(names).chain(others).map(str::len).sum()
}
