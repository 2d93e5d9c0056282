//! The archives that have been downloaded, by digest, and the downloads that failed.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use crate::protocol::{Archive, Download, DownloadFailure, Downloaded};

/// How many archives are kept that nothing uses, for a version that is switched off and on again.
const MAX_UNUSED: usize = 8;

#[derive(Default)]
pub struct Archives {
    /// Oldest first.
    by_digest: VecDeque<(String, Arc<Archive>)>,
    failures: HashMap<Download, DownloadFailure>,
}

impl Archives {
    pub fn get(&self, download: &Download) -> Option<Downloaded> {
        match self.by_digest.iter().find(|(digest, _)| *digest == download.sha256) {
            Some((_, archive)) => Some(Ok(archive.clone())),
            None => self.failures.get(download).cloned().map(Err),
        }
    }

    pub fn put(&mut self, download: Download, outcome: Downloaded) {
        match outcome {
            Ok(archive) => {
                self.by_digest.retain(|(digest, _)| *digest != download.sha256);
                self.by_digest.push_back((download.sha256, archive));
            }
            Err(failure) => {
                self.failures.insert(download, failure);
            }
        }
    }

    /// Forgets the failures that nothing wants, and all but the newest of the archives that nothing wants.
    pub fn keep_only(&mut self, wanted: &HashSet<&Download>) {
        self.failures.retain(|download, _| wanted.contains(download));
        let is_unused = |digest: &String| wanted.iter().all(|download| download.sha256 != *digest);
        let unused = self.by_digest.iter().filter(|(digest, _)| is_unused(digest)).count();
        let mut excess = unused.saturating_sub(MAX_UNUSED);
        self.by_digest.retain(|(digest, _)| {
            let is_dropped = excess > 0 && is_unused(digest);
            if is_dropped {
                excess -= 1;
            }
            !is_dropped
        });
    }
}
