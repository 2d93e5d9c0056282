//! `chandler relay`

use std::time::Duration;

use super::{Exit, Listen, Loaded, stop_signal};
use crate::cluster::Cluster;
use crate::config::HttpUrl;
use crate::relay::Relay;
use crate::results::{Origin, Sink};
use crate::telemetry::start_logging;
use crate::web::Routes;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    listen: Listen,
    /// Where to publish: a Broker or a worker [default: $K_SINK]
    #[arg(long, value_name = "URL")]
    sink: Option<HttpUrl>,
}

pub async fn run(options: Options, loaded: Loaded) -> Result<(), Exit> {
    let config = &loaded.setup.config;
    let sink = Sink::http(options.sink.as_ref()).map_err(Exit::usage)?;
    let sink = sink.ok_or_else(|| Exit::usage("the relay has nowhere to publish; give --sink URL, or set K_SINK"))?;
    let origin = Origin::new(config, "relay").map_err(Exit::usage)?;
    let cluster = Cluster::connect(config).await.map_err(Exit::usage)?;
    let (listeners, stop) = (options.listen.bind().await?, stop_signal()?);
    start_logging();

    let relay = Relay::start(loaded.setup.clone(), cluster, origin, sink);
    let reconfigured = relay.clone();
    let reloader = loaded.follow(move |setup| reconfigured.reconfigure(setup));
    listeners.serve(Routes::of_relay(&relay, reloader), stop).await?;
    // What is still unsent after this is covered by the next relay's listing.
    for _ in (0..200).take_while(|_| relay.backlog_bytes() > 0) {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}
