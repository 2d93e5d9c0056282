//! `chandler relay`: runs the relay until it is told to stop.

use std::path::PathBuf;
use std::time::Duration;

use super::listen::ServerRole;
use super::{Exit, Listen, stop_signal};
use crate::cluster::Cluster;
use crate::fleet::{Loaded, Reloader};
use crate::kafka::Kafka;
use crate::publish::{Origin, Sink};
use crate::relay::Relay;
use crate::settings::{HttpUrl, ProcessSettings};
use crate::telemetry::start_logging;
use crate::web::Routes;

#[derive(clap::Args)]
pub struct RelayOptions {
    #[command(flatten)]
    listen: Listen,
    /// Where to publish: a Broker or a worker [default: $K_SINK, or else kafka.topic]
    #[arg(long, value_name = "URL")]
    sink: Option<HttpUrl>,
}

pub async fn run(options: RelayOptions, loaded: Loaded, path: Option<PathBuf>) -> Result<(), Exit> {
    let process = &loaded.config.process;
    start_logging();
    let sink = choose_sink(options.sink.as_ref(), process)?;
    let origin = Origin::new(&loaded.setup.settings, "relay").map_err(Exit::usage)?;
    let cluster = Cluster::connect(&loaded.setup.settings).await.map_err(Exit::usage)?;
    let (listeners, guard) = options.listen.bind(process, ServerRole::Relay, Some(&cluster), &cluster.metrics).await?;
    let stop = stop_signal()?;

    let relay = Relay::start(&loaded, cluster, origin, sink);
    let reconfigured = relay.clone();
    let reloader = Reloader::start(path, loaded, move |reloaded| {
        if let Ok(loaded) = reloaded {
            reconfigured.reconfigure(loaded);
        }
    });
    listeners.serve(Routes::of_relay(&relay, reloader, guard), stop).await?;
    // What is still unsent after this is covered by the next relay's listing.
    for _ in 0..200 {
        if relay.backlog_bytes() == 0 {
            break;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}

/// Takes the given URL, or else `K_SINK`, or else the Kafka topic.
fn choose_sink(given: Option<&HttpUrl>, process: &ProcessSettings) -> Result<Sink, Exit> {
    if let Some(sink) = Sink::http(given, process.relay.token_file.as_deref()).map_err(Exit::usage)? {
        return Ok(sink);
    }
    if process.fleet.is_some() {
        return Err(Exit::usage(
            "with a hub's config, the relay needs --cluster NAME to know its topic, or --sink URL",
        ));
    }
    match Kafka::connect(&process.kafka).map_err(Exit::usage)? {
        Some(kafka) => Ok(Sink::Kafka(kafka, process.kafka.topic.0.clone())),
        None => Err(Exit::usage("the relay has nowhere to publish; give --sink URL, or set K_SINK or kafka.brokers")),
    }
}
