//! `chandler relay`

use std::path::PathBuf;
use std::time::Duration;

use super::listen::Role;
use super::{Exit, Listen, stop_signal};
use crate::cluster::Cluster;
use crate::fleet::{Loaded, Reloader};
use crate::kafka::Kafka;
use crate::publish::{Origin, Sink};
use crate::relay::Relay;
use crate::settings::HttpUrl;
use crate::telemetry::start_logging;
use crate::web::Routes;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    listen: Listen,
    /// Where to publish: a Broker or a worker [default: $K_SINK, or else kafka.topic]
    #[arg(long, value_name = "URL")]
    sink: Option<HttpUrl>,
}

pub async fn run(options: Options, loaded: Loaded, path: Option<PathBuf>) -> Result<(), Exit> {
    let process = &loaded.config.process;
    start_logging();
    let sink = match Sink::http(options.sink.as_ref(), process.relay.token_file.as_deref()).map_err(Exit::usage)? {
        Some(sink) => sink,
        None => {
            let nowhere =
                || Exit::usage("the relay has nowhere to publish; give --sink URL, or set K_SINK or kafka.brokers");
            Sink::Kafka(
                Kafka::connect(&process.kafka).map_err(Exit::usage)?.ok_or_else(nowhere)?,
                process.kafka.topic.0.clone(),
            )
        }
    };
    let origin = Origin::new(&loaded.setup.settings, "relay").map_err(Exit::usage)?;
    let cluster = Cluster::connect(&loaded.setup.settings).await.map_err(Exit::usage)?;
    let (listeners, guard) = options.listen.bind(process, Role::Relay, Some(&cluster), &cluster.metrics).await?;
    let stop = stop_signal()?;

    let relay = Relay::start(&loaded, cluster, origin, sink);
    let reconfigured = relay.clone();
    let reloader = Reloader::start(path, loaded, move |loaded| reconfigured.reconfigure(loaded));
    listeners.serve(Routes::of_relay(&relay, reloader, guard), stop).await?;
    // What is still unsent after this is covered by the next relay's listing.
    for _ in (0..200).take_while(|_| relay.backlog_bytes() > 0) {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}
