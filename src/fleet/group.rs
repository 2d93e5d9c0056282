//! A worker as one of several on Kafka: it mirrors the whole topic, and leads while the group says so.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::engine::Input;
use crate::kafka::{Election, Kafka, Member, StartOffset, TopicReader};
use crate::protocol::State;
use crate::settings::Access;
use crate::shard::Shard;

/// Without word from the group for this long, the writer steps down. It has stopped writing well before.
const OUT_OF_TOUCH: Duration = Duration::from_secs(7);

struct Replica {
    shard: Arc<Shard>,
    /// Held while the engine is told to lead or step down, so that a revocation cannot be overtaken.
    tenure: Mutex<Tenure>,
    caught_up: CancellationToken,
}

#[derive(Default, Clone, Copy)]
struct Tenure {
    until: Option<Instant>,
    /// How often the lead has been lost.
    losses: u64,
}

/// Reads the topic until `draining`. The task that it returns ends after `stop`, once the group has been left.
pub async fn join(
    shard: Arc<Shard>,
    kafka: Arc<Kafka>,
    draining: CancellationToken,
    stop: CancellationToken,
) -> anyhow::Result<JoinHandle<()>> {
    let replica = Arc::new(Replica { shard, tenure: Mutex::default(), caught_up: CancellationToken::new() });
    // With cluster access a listing stands for the past.
    let start = if replica.shard.cluster.is_some() { StartOffset::End } else { StartOffset::Beginning };
    let reader = TopicReader::new(kafka.clone(), start, replica.shard.snapshot().listings())?;
    let member = Member::new(kafka, {
        let replica = replica.clone();
        move |election| replica.take_election(election)
    })?;

    let reading = replica.clone();
    spawn_blocking(move || {
        let shard = &reading.shard;
        let runtime = tokio::runtime::Handle::current();
        // A step starts tasks, and these two are called on a thread of the reader's own.
        let fold = |intake| {
            let _inside = runtime.enter();
            shard.take(intake);
        };
        reader.run(
            &draining,
            || shard.kinds(),
            fold,
            || {
                let _inside = runtime.enter();
                shard.step(Input::CaughtUp);
                reading.caught_up.cancel();
                tracing::info!("caught up with Kafka");
            },
        );
    });
    let membership = spawn_blocking({
        let stop = stop.clone();
        move || member.run(&stop)
    });
    // The first listing should follow the seek, or it has to be made twice.
    if start == StartOffset::End {
        let _ = timeout(Duration::from_secs(3), replica.caught_up.cancelled()).await;
    }
    Ok(tokio::spawn(async move {
        stop.run_until_cancelled(replica.lead_when_elected()).await;
        let _ = timeout(Duration::from_secs(5), membership).await;
    }))
}

impl Replica {
    fn take_election(&self, election: Election) {
        let mut tenure = self.tenure.lock();
        match election {
            Election::Won { until } => {
                tenure.until = Some(until);
                self.shard.renew_lead(until);
            }
            Election::Lost if tenure.until.take().is_some() => {
                tenure.losses += 1;
                self.shard.step_down();
                tracing::info!("no longer the writer");
            }
            Election::Lost => {}
        }
    }

    async fn lead_when_elected(&self) {
        self.caught_up.cancelled().await;
        let mut complained = false;
        loop {
            tokio::time::sleep(Duration::from_millis(50)).await;
            let elected = *self.tenure.lock();
            if elected.until.is_some_and(|until| until + OUT_OF_TOUCH < Instant::now()) {
                self.take_election(Election::Lost);
            }
            let snapshot = self.shard.snapshot();
            let writes = snapshot.settings().cluster.access == Access::Write;
            let is_paused = writes && snapshot.settings().cluster.paused;
            let is_elected = elected.until.is_some_and(|until| until > Instant::now());
            if !is_elected || is_paused || snapshot.is_leading {
                continue;
            }
            let state = match &self.shard.cluster {
                Some(cluster) if writes => cluster.load_state().await,
                _ => Ok(State::default()),
            };
            match state {
                Ok(state) => {
                    let tenure = self.tenure.lock();
                    if tenure.losses == elected.losses {
                        self.shard.step(Input::Lead(state, tenure.until));
                        tracing::info!("elected the writer");
                    }
                    complained = false;
                }
                Err(failure) => {
                    if !std::mem::replace(&mut complained, true) {
                        tracing::error!("nothing is written without the state ConfigMap: {failure}");
                    }
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
}
