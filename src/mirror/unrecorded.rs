//! The targets with the mode `once` that have been made, and that their subject's record does not list yet.
//! This is what keeps one from being made again if it is deleted before that write.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::Diff;
use crate::object::{Key, Object, Uid};

/// By subject: its uid, and the paths of the targets.
#[derive(Default)]
pub struct Unrecorded(HashMap<Key, (Uid, BTreeSet<String>)>);

impl Unrecorded {
    /// Reports whether that is news.
    pub fn add(&mut self, subject: &Object, target: &Key, instance: &str) -> bool {
        let path = target.path();
        if subject.recorded_as_made(instance).any(|made| *made == path) {
            return false;
        }
        self.0.entry(subject.key.clone()).or_insert_with(|| (subject.uid().into(), BTreeSet::new())).1.insert(path)
    }

    pub fn of(&self, subject: &Key) -> impl Iterator<Item = &String> + use<'_> {
        self.0.get(subject).into_iter().flat_map(|(_, paths)| paths)
    }

    /// Forgets what the subject now has a record of, and all of a subject that has gone.
    pub(super) fn follow(&mut self, diff: &Diff, instance: &str) {
        let Some((uid, paths)) = self.0.get_mut(&diff.key) else { return };
        match diff.new.as_ref().filter(|subject| subject.uid() == *uid) {
            Some(subject) => {
                for made in subject.recorded_as_made(instance) {
                    paths.remove(made);
                }
            }
            None => paths.clear(),
        }
        if paths.is_empty() {
            self.0.remove(&diff.key);
        }
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }
}
