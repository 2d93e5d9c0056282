//! A replica that is not leading remembers recent removals. Whoever takes over announces all that exists,
//! but what went away while nobody led could otherwise never be told.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::announcer::Announcer;
use super::messages::Pending;
use super::plans::Revisions;
use super::{Step, World};
use crate::object::Cause;
use crate::protocol::Announcement;
use crate::settings::Access;

/// This is well beyond the time that a change of leader takes.
const REMEMBERED_FOR: Duration = Duration::from_mins(2);
const MAX_REMOVALS: usize = 10_000;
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
    swept_at: Option<Instant>,
}

impl Standby {
    pub fn new(world: World<'_>, access: Access) -> Self {
        let announcer = match access {
            Access::Write => None,
            _ => Some(Announcer::of_everything(world, &Cause::default(), &mut Pending::default())),
        };
        Self { announcer, removals: HashMap::new(), swept_at: None }
    }

    pub fn apply_changes(
        &mut self,
        world: World<'_>,
        revisions: &Revisions,
        reconfigured: bool,
        results: Vec<Announcement>,
        step: &Step,
    ) {
        let mut unannounced = Pending { results, ..Pending::default() };
        if let Some(announcer) = &mut self.announcer {
            announcer.apply_changes(world, revisions, reconfigured, &step.cause, &mut unannounced);
        }
        if self.swept_at.is_none_or(|at| step.now - at > SWEEP_INTERVAL) {
            self.removals.retain(|_, removal| step.now - removal.at < REMEMBERED_FOR);
            self.swept_at = Some(step.now);
        }
        for result in unannounced.results {
            self.removals.remove(&result.key);
            if result.ty.is_removal() && self.removals.len() < MAX_REMOVALS {
                self.removals.insert(result.key.clone(), Removal { at: step.now, result });
            }
        }
    }

    pub fn take_removals(&mut self, now: Instant) -> Vec<Announcement> {
        self.announcer = None;
        let removals = self.removals.drain().map(|(_, removal)| removal);
        let recent = removals.filter(|removal| now - removal.at < REMEMBERED_FOR);
        recent.map(|removal| removal.result).collect()
    }
}
