//! A worker as one of several on Kafka: it mirrors the whole topic, and takes part in its group's election.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::mandate::Mandate;
use crate::engine::Input;
use crate::kafka::{Kafka, Member, StartOffset, TopicReader};
use crate::shard::Shard;

/// Reads the topic until `stop`. The token that it returns is cancelled once the mirror has caught up.
pub async fn read_topic(
    shard: Arc<Shard>,
    kafka: Arc<Kafka>,
    stop: CancellationToken,
) -> anyhow::Result<CancellationToken> {
    // With cluster access a listing stands for the past.
    let start = if shard.cluster.is_some() { StartOffset::End } else { StartOffset::Beginning };
    let reader = TopicReader::new(kafka, start, shard.snapshot().listings())?;
    let caught_up = CancellationToken::new();
    let token = caught_up.clone();
    spawn_blocking(move || {
        let runtime = Handle::current();
        // A step starts tasks, and these two are called on a thread of the reader's own.
        let fold = |intake| {
            let _inside = runtime.enter();
            shard.take(intake);
        };
        let on_caught_up = || {
            let _inside = runtime.enter();
            shard.step(Input::CaughtUp);
            token.cancel();
            tracing::info!("caught up with Kafka");
        };
        let on_restart = || {
            shard.step(Input::Relist);
        };
        reader.run(&stop, || shard.kinds(), fold, on_caught_up, on_restart);
    });
    // The first listing should follow the seek, or it has to be made twice.
    if start == StartOffset::End {
        let _ = timeout(Duration::from_secs(3), caught_up.cancelled()).await;
    }
    Ok(caught_up)
}

/// Makes a member whose election counts once the mirror has caught up.
pub fn member(
    shard: &Shard,
    kafka: Arc<Kafka>,
    mandate: Arc<Mandate>,
    caught_up: CancellationToken,
) -> anyhow::Result<Member> {
    Member::new(kafka, shard.snapshot().settings(), move |election| {
        if caught_up.is_cancelled() {
            mandate.take_election(election);
        }
    })
}

/// The task ends after `stop`, once the group has been left.
pub fn join(member: Member, is_in_group: Arc<AtomicBool>, stop: CancellationToken) -> JoinHandle<()> {
    spawn_blocking(move || member.run(&stop, || is_in_group.load(Ordering::Relaxed)))
}
