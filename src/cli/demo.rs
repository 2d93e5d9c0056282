//! `chandler serve --demo`: a made-up cluster.

use std::net::SocketAddr;
use std::sync::Arc;

use super::serve::take;
use crate::engine::Input;
use crate::intake::files::Files;
use crate::worker::Worker;

const DEMO: &str = include_str!("demo.jsonl");

pub async fn run(worker: &Arc<Worker>, address: SocketAddr, ops: SocketAddr) {
    tracing::info!("demo: two teams ask for a Broker, one publishes an event type, and the other opts out again");
    Files::new(&worker.kinds(), "default", |found| take(worker, found)).read("demo", DEMO.as_bytes(), true);
    worker.step(Input::Replayed);
    for _ in (0..100).take_while(|_| worker.results.pending() > 0) {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    tracing::info!(
        "demo: the results are above. See http://{address}/, http://{ops}/catalog-info.yaml and http://{ops}/metrics; Ctrl-C stops"
    );
}
