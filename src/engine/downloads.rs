//! When the archives that plans ask for are downloaded.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use crate::mirror::Archives;
use crate::protocol::Download;
use crate::schedule::backoff;

const MAX_RUNNING: usize = 4;
const PACE: Duration = Duration::from_millis(200);
const MAX_BACKOFF: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Downloads {
    running: HashSet<Download>,
    /// How often each has failed, and when it is tried again.
    retries: HashMap<Download, (u32, Instant)>,
    /// When to look again, if what is wanted does not change before.
    look_at: Option<Instant>,
}

impl Downloads {
    pub fn ended(&mut self, download: &Download, now: Instant) {
        self.running.remove(download);
        let failures = self.retries.get(download).map_or(0, |(failures, _)| *failures) + 1;
        self.retries.insert(download.clone(), (failures, now + backoff(failures + 2, MAX_BACKOFF)));
        // However many fail, they are not tried, and this is not gone through, more than a few times a second.
        self.look_at = Some(self.look_at.map_or(now + PACE, |at| at.min(now + PACE)));
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.look_at
    }

    /// The downloads to start.
    pub fn pump(&mut self, wanted: &HashSet<&Download>, archives: &Archives, now: Instant) -> Vec<Download> {
        let is_open = |download: &Download| {
            archives.get(download).is_none_or(|outcome| outcome.is_err_and(|failure| !failure.is_lasting))
        };
        self.retries.retain(|download, _| wanted.contains(download) && is_open(download));
        let mut open: Vec<&Download> = wanted.iter().copied().filter(|download| is_open(download)).collect();
        // What has never been tried goes first.
        open.sort_by_key(|download| self.retries.get(download).map(|(_, at)| *at));
        let mut started = Vec::new();
        for download in open {
            let is_due = self.retries.get(download).is_none_or(|(_, at)| *at <= now);
            if is_due
                && self.running.len() < MAX_RUNNING
                && self.running.iter().all(|running| running.sha256 != download.sha256)
            {
                self.running.insert(download.clone());
                started.push(download.clone());
            }
        }
        self.look_at = self.retries.values().map(|(_, at)| *at).filter(|at| *at > now).min();
        started
    }
}
