//! One cluster on this replica: whether the group has placed it here, and the tenures in which it is served.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;
use tracing::Instrument;

use super::Hub;
use super::report::Reporter;
use super::tenure::{self, Ending};
use crate::fleet::mandate::Mandate;
use crate::schedule::backoff;
use crate::shard::{Shard, log_span};

/// How often a cluster's owner looks at it.
pub const TICK: Duration = Duration::from_secs(1);
/// A cluster that has failed is tried again after this long, or when the config changes.
const RETRY_FAILED_AFTER: Duration = Duration::from_mins(10);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

pub struct Member {
    pub name: String,
    /// How many partitions its topic has, while it is placed here.
    placed: watch::Sender<Option<i32>>,
    pub(super) serving: Mutex<Option<Serving>>,
}

#[derive(Clone)]
pub struct Serving {
    pub shard: Arc<Shard>,
    pub mandate: Arc<Mandate>,
}

impl Member {
    pub fn new(name: &str) -> Arc<Self> {
        Arc::new(Self { name: name.to_owned(), placed: watch::Sender::new(None), serving: Mutex::default() })
    }

    /// Starts the task that serves the cluster whenever it is placed here.
    pub fn start(self: &Arc<Self>, hub: &Arc<Hub>) {
        hub.tasks.spawn(self.clone().run(hub.clone()).instrument(log_span(&self.name)));
    }

    pub fn shard(&self) -> Option<Arc<Shard>> {
        self.serving.lock().as_ref().map(|serving| serving.shard.clone()).filter(|shard| !shard.is_closed())
    }

    pub fn is_placed(&self) -> bool {
        self.placed.borrow().is_some()
    }

    /// None takes the cluster away. A shard without write access is closed before this returns, and so announces no
    /// more. A writer has the Lease, which keeps the next owner waiting while it hands over.
    pub fn place(&self, partitions: Option<i32>) {
        let is_changed = self.placed.send_if_modified(|placed| std::mem::replace(placed, partitions) != partitions);
        if is_changed && let Some(shard) = self.shard().filter(|shard| !shard.snapshot().may_write()) {
            shard.close();
        }
    }

    pub fn confirm(&self, until: Instant) {
        let serving = self.serving.lock().clone();
        if let Some(serving) = serving.filter(|_| self.is_placed()) {
            serving.mandate.take_victory_unless_busy(until);
        }
    }

    async fn run(self: Arc<Self>, hub: Arc<Hub>) {
        let mut placed = self.placed.subscribe();
        let mut failures = 0;
        while !hub.draining.is_cancelled() {
            let partitions = *placed.borrow_and_update();
            let mut moved = std::pin::pin!(async {
                hub.draining.run_until_cancelled(placed.changed()).await;
            });
            let Some(partitions) = partitions else {
                moved.await;
                continue;
            };
            let mut reporter = Reporter::new(&hub, &self.name);
            let config = hub.config();
            let (reason, pause) =
                match Box::pin(tenure::serve(&hub, &self, partitions, &mut reporter, moved.as_mut())).await {
                    Ending::Moved | Ending::Restart => {
                        failures = 0;
                        continue;
                    }
                    Ending::NotStarted(reason) => (reason, backoff(failures + 1, MAX_BACKOFF)),
                    Ending::Failed(reason) => (reason, RETRY_FAILED_AFTER),
                };
            failures += 1;
            if failures == 1 || pause == RETRY_FAILED_AFTER {
                tracing::error!("the cluster is FAILED, and the others go on: {reason}");
            }
            reporter.take_failure(&reason);
            let retry_at = Instant::now() + pause;
            let reporting = async {
                while Instant::now() < retry_at && Arc::ptr_eq(&config, &hub.config()) && !reporter.is_forgotten_since()
                {
                    reporter.write().await;
                    tokio::time::sleep(TICK).await;
                }
            };
            tokio::select! { () = reporting => {}, () = moved => {} }
        }
    }
}
