//! A worker as one of several on Kafka: it mirrors the whole topic, and leads while the group says so.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Worker;
use crate::config::Access;
use crate::engine::{Input, State};
use crate::kafka::{Kafka, Member, Reader, Seat, Start};

/// Without word from the group for this long, the writer steps down. It has stopped writing well before.
const OUT_OF_TOUCH: Duration = Duration::from_secs(7);

struct Replica {
    worker: Arc<Worker>,
    /// Held while the engine is told to lead or follow, so that a revocation cannot be overtaken.
    tenure: Mutex<Tenure>,
    caught_up: CancellationToken,
}

#[derive(Default, Clone, Copy)]
struct Tenure {
    until: Option<Instant>,
    /// How often the seat has been lost.
    losses: u64,
}

/// The task that it returns ends after `stop`, once the group has been left.
pub async fn join_group(
    worker: Arc<Worker>,
    kafka: Arc<Kafka>,
    stop: CancellationToken,
) -> anyhow::Result<JoinHandle<()>> {
    let replica = Arc::new(Replica { worker, tenure: Mutex::default(), caught_up: CancellationToken::new() });
    // With cluster access a listing stands for the past.
    let start = if replica.worker.cluster.is_some() { Start::End } else { Start::Beginning };
    let reader = Reader::new(kafka.clone(), start)?;
    let member = Member::new(kafka, {
        let replica = replica.clone();
        move |seat| replica.take_seat(seat)
    })?;

    let (reading, draining) = (replica.clone(), replica.worker.draining.clone());
    spawn_blocking(move || {
        let worker = &reading.worker;
        let runtime = tokio::runtime::Handle::current();
        // A step starts tasks, and these two are called on a thread of the reader's own.
        let fold = |intake| {
            let _inside = runtime.enter();
            worker.take(intake);
        };
        reader.run(
            &draining,
            || worker.kinds(),
            fold,
            || {
                let _inside = runtime.enter();
                worker.step(Input::CaughtUp);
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
    if start == Start::End {
        let _ = timeout(Duration::from_secs(3), replica.caught_up.cancelled()).await;
    }
    Ok(tokio::spawn(async move {
        stop.run_until_cancelled(replica.lead_when_elected()).await;
        let _ = timeout(Duration::from_secs(5), membership).await;
    }))
}

impl Replica {
    fn take_seat(&self, seat: Seat) {
        let mut tenure = self.tenure.lock();
        match seat {
            Seat::Ours { until } => {
                tenure.until = Some(until);
                self.worker.step(Input::Renewed(until));
            }
            Seat::NotOurs if tenure.until.take().is_some() => {
                tenure.losses += 1;
                self.worker.follow();
                tracing::info!("no longer the writer");
            }
            Seat::NotOurs => {}
        }
    }

    async fn lead_when_elected(&self) {
        self.caught_up.cancelled().await;
        let mut complained = false;
        loop {
            tokio::time::sleep(Duration::from_millis(50)).await;
            let elected = *self.tenure.lock();
            if elected.until.is_some_and(|until| until + OUT_OF_TOUCH < Instant::now()) {
                self.take_seat(Seat::NotOurs);
            }
            let writes = self.worker.engine().world().setup.config.cluster.access == Access::Write;
            let is_due =
                elected.until.is_some_and(|until| until > Instant::now()) && !(writes && self.worker.is_paused());
            if !is_due || self.worker.engine().is_leading() {
                continue;
            }
            let state = match self.worker.cluster.as_ref().filter(|_| writes) {
                Some(cluster) => cluster.load_state().await,
                None => Ok(State::default()),
            };
            match state {
                Ok(state) => {
                    let tenure = self.tenure.lock();
                    if tenure.losses == elected.losses {
                        self.worker.step(Input::Lead(state, tenure.until));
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
