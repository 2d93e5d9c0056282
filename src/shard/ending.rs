//! How the shard of one cluster among many ends, while its process goes on: it is closed, or it fails.

use std::sync::Arc;

use tokio_util::sync::WaitForCancellationFutureOwned;
use tracing::Instrument;

use super::Shard;
use crate::panics;

/// A panic's message may quote an object.
const MAX_CAUSE_BYTES: usize = 300;

impl Shard {
    /// Nothing is stepped, written or sent from now on, and the shard's tasks end.
    pub fn close(&self) {
        self.lead.end();
        self.closed.cancel();
    }

    pub fn closed(&self) -> WaitForCancellationFutureOwned {
        self.closed.clone().cancelled_owned()
    }

    /// None if the shard is closed first.
    pub async fn until_closed<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.closed.run_until_cancelled(work).await
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    /// Closes the shard, and records why.
    pub fn fail(&self, reason: String) {
        self.failure.get_or_init(|| reason);
        self.close();
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    /// In a fleet, a panic fails this shard and gives None. A lone shard's panic ends the process.
    pub fn contain<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        if !self.is_member {
            return Some(work());
        }
        let _in_cluster = self.log_span.enter();
        let fail = |cause: String| {
            self.fail(format!("its engine failed: {}", &cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)]));
        };
        panics::contain_with_message(work).map_err(fail).ok()
    }

    /// Runs a task until the shard is closed. In a fleet, its lines in the log name the cluster.
    pub fn spawn(self: &Arc<Self>, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(task).instrument(self.log_span.clone()));
    }
}
