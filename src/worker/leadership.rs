//! Becoming the writer by holding the Lease.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Worker;
use crate::cluster::{Cluster, Lease, Tenure};
use crate::engine::{Class, Failure, Input};

const RENEW_EVERY: Duration = Duration::from_secs(3);
const RETRY_EVERY: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(4);

struct Leadership {
    worker: Arc<Worker>,
    cluster: Cluster,
    lease: Lease,
    /// What was last logged, so that only changes are.
    said: String,
}

/// Makes the first try before it returns, so that a worker that gets the Lease at once lists only once.
/// The task that it returns keeps trying and renewing until `stop`, and then gives the Lease up.
pub async fn hold_lease(worker: Arc<Worker>, cluster: Cluster, stop: CancellationToken) -> tokio::task::JoinHandle<()> {
    let mut leadership = Leadership { worker, lease: Lease::new(cluster.clone()), cluster, said: String::new() };
    let mut next = leadership.round().await;
    tokio::spawn(async move {
        let rounds = async {
            loop {
                let paused = leadership.worker.is_paused();
                while Instant::now() < next && leadership.worker.is_paused() == paused {
                    sleep(Duration::from_millis(100)).await;
                }
                next = leadership.round().await;
            }
        };
        stop.run_until_cancelled(rounds).await;
        let _ = timeout(PATIENCE, leadership.lease.give_up()).await;
    })
}

impl Leadership {
    /// Returns when the next round is due.
    async fn round(&mut self) -> Instant {
        let late = || Err(Failure::new(Class::Unavailable, "the API server did not answer"));
        match timeout(PATIENCE, self.try_round()).await.unwrap_or_else(|_| late()) {
            Ok(pause) => Instant::now() + pause,
            Err(failure) => {
                let advice =
                    if failure.class == Class::NamespaceGone { "; create it, or set cluster.namespace" } else { "" };
                if self.is_news(format!("{:?}", failure.class)) {
                    tracing::error!("nothing is written without the Lease and the state ConfigMap: {failure}{advice}");
                }
                Instant::now() + RETRY_EVERY
            }
        }
    }

    async fn try_round(&mut self) -> Result<Duration, Failure> {
        if self.worker.is_paused() {
            if self.is_news("paused".to_owned()) {
                tracing::warn!("cluster.paused is set, so nothing is written");
            }
            return self.lease.give_up().await.map(|()| RENEW_EVERY);
        }
        let (until, unbroken) = match self.lease.claim().await? {
            Tenure::Ours { until, unbroken } => (until, unbroken),
            Tenure::Theirs(holder) => {
                self.worker.follow();
                if self.is_news(holder.clone()) {
                    tracing::info!(holder, "waiting for the Lease");
                }
                return Ok(RETRY_EVERY);
            }
        };
        if unbroken && self.worker.engine().is_leading() {
            self.worker.step(Input::Renewed(until));
        } else {
            self.worker.follow();
            let state = self.cluster.load_state().await?;
            self.worker.step(Input::Lead(state, Some(until)));
        }
        if self.is_news("ours".to_owned()) {
            tracing::info!("holding the Lease");
        }
        Ok(RENEW_EVERY)
    }

    fn is_news(&mut self, state: String) -> bool {
        std::mem::replace(&mut self.said, state.clone()) != state
    }
}
