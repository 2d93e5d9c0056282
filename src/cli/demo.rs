//! `chandler serve --demo`: a made-up cluster, and a few events about it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use chrono::{SecondsFormat, Utc};

use super::serve::take_found;
use crate::engine::Input;
use crate::intake::files::{ChosenBy, FileReader};
use crate::shard::Shard;

const CLUSTER: &str = include_str!("demo/cluster.yaml");
const EVENTS: &str = include_str!("demo/events.yaml");

/// Feeds the made-up cluster and its events to the shard, and starts the delivery of results.
/// That must not have begun, because only the events' results are to be printed.
pub async fn run(shard: &Arc<Shard>, address: SocketAddr, ops: SocketAddr) {
    let feed = |text: &str| {
        FileReader::new(&shard.kinds(), "default", |found| take_found(shard, found)).read(
            "demo",
            text.as_bytes(),
            ChosenBy::Name,
        );
    };
    feed(CLUSTER);
    shard.step(Input::Replayed);
    while shard.engine().postponed_count() > 0 {
        shard.step(Input::Tick);
    }
    shard.results.keep_only(|_| false);
    tokio::spawn(shard.results.clone().deliver());

    tracing::info!("demo: in a made-up cluster, one team asks for a Broker, one opts out, and one adds an event type");
    feed(&EVENTS.replace("$NOW", &Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true)));
    for _ in 0..100 {
        if shard.results.pending() == 0 {
            break;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    tracing::info!("demo: the results are above. See also http://{ops}/catalog-info.yaml and http://{ops}/metrics");
    tracing::info!("The console is at http://{address}/ until you press Ctrl-C");
}
