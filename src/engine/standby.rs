//! A replica that is not leading remembers recent removals. Whoever takes over announces all that exists,
//! but what went away while nobody led could otherwise never be told.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::announcer::Announcer;
use super::plans::Revisions;
use super::{Step, World};
use crate::engine::step::Pending;
use crate::object::Cause;
use crate::protocol::Announcement;
use crate::settings::Access;

/// Well beyond any takeover.
const REMEMBERED_FOR: Duration = Duration::from_mins(2);
const MAX_REMOVALS: usize = 10_000;

pub struct Standby {
    /// Not with write access: the cluster itself tells a new writer what is left to release.
    announcer: Option<Announcer>,
    removals: HashMap<Arc<str>, (Instant, Announcement)>,
    swept_at: Option<Instant>,
}

impl Standby {
    pub fn new(world: World<'_>, access: Access) -> Self {
        let shadow = || Announcer::of_everything(world, &Cause::default(), &mut Pending::default());
        Self { announcer: (access != Access::Write).then(shadow), removals: HashMap::new(), swept_at: None }
    }

    pub fn apply_changes(
        &mut self,
        world: World<'_>,
        revisions: &Revisions,
        reconfigured: bool,
        results: Vec<Announcement>,
        step: &Step,
    ) {
        let mut unsaid = Pending { results, ..Pending::default() };
        if let Some(announcer) = &mut self.announcer {
            announcer.apply_changes(world, revisions, reconfigured, &step.cause, &mut unsaid);
        }
        if self.swept_at.is_none_or(|at| step.now - at > Duration::from_secs(10)) {
            self.removals.retain(|_, (at, _)| step.now - *at < REMEMBERED_FOR);
            self.swept_at = Some(step.now);
        }
        for result in unsaid.results {
            self.removals.remove(&result.key);
            if result.ty.is_removal() && self.removals.len() < MAX_REMOVALS {
                self.removals.insert(result.key.clone(), (step.now, result));
            }
        }
    }

    pub fn take_removals(&mut self, now: Instant) -> Vec<Announcement> {
        self.announcer = None;
        self.removals.drain().filter(|(_, (at, _))| now - *at < REMEMBERED_FOR).map(|(_, (_, result))| result).collect()
    }
}
