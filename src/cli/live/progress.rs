//! Says on stderr what a long run is doing. A short one says nothing.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::cli::note;

const EVERY: Duration = Duration::from_secs(2);

/// Speaks until it is dropped.
pub struct Progress {
    line: Arc<Mutex<String>>,
    _task: AbortOnDropHandle<()>,
}

impl Progress {
    pub fn start(line: &str) -> Self {
        let line = Arc::new(Mutex::new(line.to_owned()));
        let latest = line.clone();
        let task = tokio::spawn(async move {
            loop {
                tokio::time::sleep(EVERY).await;
                let text = latest.lock().clone();
                note(text);
            }
        });
        Self { line, _task: AbortOnDropHandle::new(task) }
    }

    pub fn set(&self, line: String) {
        *self.line.lock() = line;
    }
}
