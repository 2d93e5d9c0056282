//! When the archives that plans ask for are downloaded.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use crate::mirror::Archives;
use crate::protocol::Download;
use crate::schedule::backoff;

const MAX_RUNNING: usize = 4;
const PACE: Duration = Duration::from_millis(200);
const MAX_BACKOFF: Duration = Duration::from_mins(5);

/// The next try at a download that has ended and is still wanted.
struct Retry {
    failures: u32,
    at: Instant,
}

#[derive(Default)]
pub struct Downloads {
    running: HashSet<Download>,
    retries: HashMap<Download, Retry>,
    /// When to look again, if what is wanted does not change before.
    look_at: Option<Instant>,
}

impl Downloads {
    pub fn ended(&mut self, download: &Download, now: Instant) {
        self.running.remove(download);
        let failures = self.retries.get(download).map_or(0, |retry| retry.failures) + 1;
        let at = now + backoff(failures + 2, MAX_BACKOFF);
        self.retries.insert(download.clone(), Retry { failures, at });
        // However many fail, `start_due` runs only a few times a second for them.
        self.look_at = Some(self.look_at.map_or(now + PACE, |at| at.min(now + PACE)));
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.look_at
    }

    /// Returns the downloads to start, which then count as running.
    pub fn start_due(&mut self, wanted: &HashSet<&Download>, archives: &Archives, now: Instant) -> Vec<Download> {
        let is_needed = |download: &Download| {
            archives.get(download).is_none_or(|outcome| outcome.is_err_and(|failure| !failure.is_lasting))
        };
        self.retries.retain(|download, _| wanted.contains(download) && is_needed(download));
        let mut needed: Vec<&Download> = wanted.iter().copied().filter(|download| is_needed(download)).collect();
        // What has never been tried goes first.
        needed.sort_by_key(|download| self.retries.get(download).map(|retry| retry.at));
        let mut started = Vec::new();
        for download in needed {
            let is_due = self.retries.get(download).is_none_or(|retry| retry.at <= now);
            if is_due
                && self.running.len() < MAX_RUNNING
                && self.running.iter().all(|running| running.sha256 != download.sha256)
            {
                self.running.insert(download.clone());
                started.push(download.clone());
            }
        }
        self.look_at = self.retries.values().map(|retry| retry.at).filter(|at| *at > now).min();
        started
    }
}
