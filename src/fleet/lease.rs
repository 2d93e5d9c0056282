//! Becoming the writer by holding the Lease.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::cluster::{Cluster, Lease, LeaseHolder};
use crate::engine::Input;
use crate::protocol::{Class, Failure};
use crate::shard::Shard;

const RENEW_EVERY: Duration = Duration::from_secs(3);
const RETRY_EVERY: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(4);

struct Candidate {
    shard: Arc<Shard>,
    cluster: Cluster,
    lease: Lease,
    /// What was last logged, so that only changes are.
    last_logged: String,
}

/// Makes the first try before it returns, so that a worker that gets the Lease at once lists only once.
/// The task that it returns keeps trying and renewing until `stop`, and then gives the Lease up.
pub async fn hold(shard: Arc<Shard>, cluster: Cluster, stop: CancellationToken) -> tokio::task::JoinHandle<()> {
    let mut candidate = Candidate { shard, lease: Lease::new(cluster.clone()), cluster, last_logged: String::new() };
    let mut next = candidate.round().await;
    tokio::spawn(async move {
        let rounds = async {
            loop {
                let paused = candidate.is_paused();
                while Instant::now() < next && candidate.is_paused() == paused {
                    sleep(Duration::from_millis(100)).await;
                }
                next = candidate.round().await;
            }
        };
        stop.run_until_cancelled(rounds).await;
        let _ = timeout(PATIENCE, candidate.lease.give_up()).await;
    })
}

impl Candidate {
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
        if self.is_paused() {
            if self.is_news("paused".to_owned()) {
                tracing::warn!("cluster.paused is set, so nothing is written");
            }
            return self.lease.give_up().await.map(|()| RENEW_EVERY);
        }
        let (until, unbroken) = match self.lease.claim().await? {
            LeaseHolder::Ours { until, unbroken } => (until, unbroken),
            LeaseHolder::Theirs(holder) => {
                self.shard.step_down();
                if self.is_news(holder.clone()) {
                    tracing::info!(holder, "waiting for the Lease");
                }
                return Ok(RETRY_EVERY);
            }
        };
        if unbroken && self.shard.snapshot().is_leading {
            self.shard.renew_lead(until);
        } else {
            self.shard.step_down();
            let state = self.cluster.load_state().await?;
            self.shard.step(Input::Lead(state, Some(until)));
        }
        if self.is_news("ours".to_owned()) {
            tracing::info!("holding the Lease");
        }
        Ok(RENEW_EVERY)
    }

    fn is_paused(&self) -> bool {
        self.shard.snapshot().settings().cluster.paused
    }

    fn is_news(&mut self, state: String) -> bool {
        std::mem::replace(&mut self.last_logged, state.clone()) != state
    }
}
