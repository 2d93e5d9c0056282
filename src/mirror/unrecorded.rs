//! The targets with the mode `once` that have been made, and that their subject's record does not list yet.
//! This is what keeps one from being made again if it is deleted before that write. So only the API server's word
//! takes one away, and never an event's.

use std::collections::BTreeSet;

use compact_str::CompactString;
use foldhash::HashMap;

use super::Mirror;
use crate::object::{Claimant, Key, Kind, Kinds, Object, Uid};

/// A target with the mode `once` that is known to have been made.
pub struct MadeOnce {
    pub claimant: Claimant,
    pub subject_uid: Uid,
    pub target: Key,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnrecordedTarget {
    pub path: String,
    pub planner: CompactString,
    subject_uid: Uid,
}

/// By subject. No set is empty.
#[derive(Default)]
pub struct Unrecorded(HashMap<Key, BTreeSet<UnrecordedTarget>>);

impl Unrecorded {
    pub fn of<'a>(&'a self, subject: &'a Object) -> impl Iterator<Item = &'a UnrecordedTarget> {
        self.0.get(&subject.key).into_iter().flatten().filter(|target| target.subject_uid == subject.uid())
    }

    /// Takes the API server's word on a key. Forgets what the subject has a record of, and all of one that has gone.
    pub(super) fn forget_recorded(&mut self, key: &Key, subject: Option<&Object>, instance: &str) {
        let Some(targets) = self.0.get_mut(key) else { return };
        let recorded: BTreeSet<&String> = subject.iter().flat_map(|object| object.recorded_as_made(instance)).collect();
        let uid = subject.map(Object::uid);
        targets.retain(|target| Some(target.subject_uid.as_str()) == uid && !recorded.contains(&target.path));
        if targets.is_empty() {
            self.0.remove(key);
        }
    }

    pub(super) fn keep_only(&mut self, kinds: &Kinds) {
        self.0.retain(|key, _| kinds.get(key.kind()).is_some());
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }
}

impl Mirror {
    /// Reports whether that is news.
    pub fn note_made_once(&mut self, made: &MadeOnce) -> bool {
        let Claimant { subject, planner } = &made.claimant;
        let path = made.target.path();
        let needs_no_record = |held: &Object| {
            held.uid() != made.subject_uid || held.recorded_as_made(&self.kinds.instance).any(|other| *other == path)
        };
        if self.spec(subject.kind()).is_none()
            || (self.vouches_for(subject) && self.get(subject).is_none_or(|held| needs_no_record(held)))
        {
            return false;
        }
        let target = UnrecordedTarget { path, planner: planner.clone(), subject_uid: made.subject_uid.clone() };
        self.unrecorded.0.entry(subject.clone()).or_default().insert(target)
    }

    /// For a kind that has just been listed. A listing says nothing of a subject that an event has already removed.
    pub(super) fn forget_unrecorded_of_absent(&mut self, kind: &Kind) {
        let Some(store) = self.stores.get(kind) else { return };
        let may_exist = |subject: &Key| store.entry(subject).is_some() || store.doubts.contains(subject);
        self.unrecorded.0.retain(|subject, _| subject.kind() != kind || may_exist(subject));
    }
}
