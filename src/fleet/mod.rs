//! The shards of a process, and what they have in common: Kafka, the elections, Backstage and the config file.
//! A `standalone` worker has one shard, and a `hub` one for each cluster that its group has given it.

mod backstage;
mod election;
mod group;
pub mod hub;
mod mandate;
mod reload;
mod revision;
mod standalone;

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub use hub::Hub;
pub use reload::{Loaded, Reloader};
pub use standalone::{SUPERSEDED, Standalone};

use crate::kafka::Kafka;
use crate::publish::Sink;
use crate::settings::ProcessSettings;
use crate::telemetry::{process_metrics, register_at_zero};

/// How long a stop waits for the Kafka group or the Lease to take note.
const LEAVE_WITHIN: Duration = Duration::from_secs(5);

pub struct StoppableTask {
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl StoppableTask {
    async fn stop(self) {
        self.stop.cancel();
        let _ = tokio::time::timeout(LEAVE_WITHIN, self.task).await;
    }
}

fn register_process_series(kafka: Option<&Kafka>) {
    let metrics = process_metrics();
    register_at_zero(&metrics.reloads, [["loaded"], ["refused"]]);
    register_at_zero(&metrics.subscriptions_dropped, [["slow"], ["forbidden"], ["error"]]);
    register_at_zero(&metrics.queries, [["ok"], ["error"], ["unauthenticated"], ["refused"], ["overloaded"]]);
    if kafka.is_some_and(|kafka| kafka.config.dead_letter_topic.is_some()) {
        register_at_zero(&metrics.dead_letters, [["sent"], ["withheld"], ["dropped"]]);
    }
}

/// The HTTP sink if there is one, or else the results topic, or else stdout.
fn sink_for_results(settings: &ProcessSettings, kafka: Option<&Arc<Kafka>>) -> anyhow::Result<Sink> {
    if let Some(sink) = Sink::http(settings.results.sink.as_ref(), settings.results.token_file.as_deref())? {
        return Ok(sink);
    }
    Ok(match (kafka, &settings.kafka.results_topic) {
        (Some(kafka), Some(topic)) => Sink::Kafka(kafka.clone(), topic.0.clone()),
        _ => Sink::Stdout,
    })
}
