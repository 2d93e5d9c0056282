//! A replica that is not leading remembers recent removals. Whoever takes over announces all that exists,
//! but what went away while nobody led could otherwise never be told.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::announcer::Announcer;
use super::plans::Revisions;
use super::step::Recheck;
use super::{Step, World};
use crate::object::Key;
use crate::protocol::Announcement;
use crate::settings::Access;
use crate::syntax::SharedSize;

/// This is well beyond the time that a change of leader takes.
const REMEMBERED_FOR: Duration = Duration::from_mins(2);
const MAX_REMOVALS: usize = 10_000;
const MAX_BYTES: usize = 32 << 20;
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);

struct Removal {
    at: Instant,
    result: Announcement,
}

pub struct Standby {
    /// Works out the results that a leader would announce. None with write access, where
    /// the cluster itself tells a new writer what is left to release.
    announcer: Option<Announcer>,
    removals: HashMap<Arc<str>, Removal>,
    /// Of the removals' data.
    size: SharedSize,
    swept_at: Option<Instant>,
}

impl Standby {
    pub fn new(world: World<'_>, access: Access) -> Self {
        let announcer = match access {
            Access::Write => None,
            _ => Some(Announcer::new(world)),
        };
        Self { announcer, removals: HashMap::new(), size: SharedSize::default(), swept_at: None }
    }

    pub fn apply_changes(&mut self, revisions: &Revisions, recheck: Recheck<'_>, step: &mut Step) {
        if let Some(announcer) = &mut self.announcer {
            announcer.apply_changes(revisions, recheck, step);
        }
    }

    pub fn review(&mut self, world: World<'_>, key: &Key, step: &mut Step) {
        let result = self.announcer.as_mut().and_then(|announcer| announcer.review(world, key, step));
        self.remember(result, step.now);
    }

    /// Takes results that a leader would have announced.
    pub fn remember(&mut self, results: impl IntoIterator<Item = Announcement>, now: Instant) {
        if self.swept_at.is_none_or(|at| now - at > SWEEP_INTERVAL) {
            for (_, old) in self.removals.extract_if(|_, removal| now - removal.at >= REMEMBERED_FOR) {
                self.size.remove(&old.result.data);
            }
            self.swept_at = Some(now);
        }
        for result in results {
            if let Some(superseded) = self.removals.remove(&result.key) {
                self.size.remove(&superseded.result.data);
            }
            if result.ty.is_removal() && self.removals.len() < MAX_REMOVALS && self.size.bytes() < MAX_BYTES {
                self.size.add(&result.data);
                self.removals.insert(result.key.clone(), Removal { at: now, result });
            }
        }
    }

    /// For a standby that comes to lead. Its announcer knows of withdrawals that are still being held back.
    pub fn take_announcer(&mut self) -> Option<Announcer> {
        self.announcer.take()
    }

    pub fn take_removals(&mut self, now: Instant) -> Vec<Announcement> {
        self.size = SharedSize::default();
        let removals = self.removals.drain().map(|(_, removal)| removal);
        let recent = removals.filter(|removal| now - removal.at < REMEMBERED_FOR);
        recent.map(|removal| removal.result).collect()
    }
}
