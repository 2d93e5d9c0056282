//! Keeps the engine and Backstage informed of each other.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::backstage::Backstage;
use crate::engine::Input;
use crate::schedule::backoff;
use crate::shard::Shard;
use crate::telemetry::process_metrics;

/// A refresh waits until the catalog has not changed for this long.
const QUIET: Duration = Duration::from_millis(200);
/// A catalog that keeps changing is refreshed after this long all the same.
const MAX_DELAY: Duration = Duration::from_secs(2);

/// Counts a call, and logs the first failure of a run. Returns how many have failed in a row.
pub fn count_call<T>(call: &str, outcome: &anyhow::Result<T>, failures: u32) -> u32 {
    process_metrics()
        .backstage_requests
        .with_label_values(&[call, if outcome.is_ok() { "ok" } else { "failed" }])
        .inc();
    match outcome {
        Err(error) if failures == 0 => tracing::error!(call, "Backstage cannot be asked; still trying: {error:#}"),
        Ok(_) if failures > 0 => tracing::info!(call, "Backstage answers again"),
        _ => {}
    }
    if outcome.is_ok() { 0 } else { failures + 1 }
}

/// Runs for ever.
pub async fn talk_to(backstage: Arc<Backstage>, shard: Arc<Shard>) {
    tokio::join!(
        learn_components(&backstage, &shard),
        refresh_after_changes(&backstage, || generation_to_refresh(&shard))
    );
}

/// While Backstage is down, its last answer stands.
async fn learn_components(backstage: &Backstage, shard: &Arc<Shard>) {
    let mut failures = 0;
    let mut knows_former_entities = false;
    loop {
        let answer = async {
            if !knows_former_entities {
                shard.step(Input::FormerEntities(backstage.entities_of_rules().await?));
                knows_former_entities = true;
            }
            backstage.components().await
        };
        let answer = answer.await;
        failures = count_call("components", &answer, failures);
        if let Ok(components) = answer {
            shard.step(Input::Components(Arc::new(components.into_iter().collect())));
        }
        sleep(pause_after(failures, shard.snapshot().settings().catalog.backstage.interval.0)).await;
    }
}

pub fn pause_after(failures: u32, interval: Duration) -> Duration {
    if failures == 0 { interval } else { backoff(failures, interval.min(Duration::from_secs(10))) }
}

/// Runs for ever. `generation` is None while the feed is not whole, or another process is the one to tell Backstage.
pub async fn refresh_after_changes(backstage: &Backstage, generation: impl Fn() -> Option<u64>) {
    let mut refreshed = None;
    let mut last_seen = None;
    let mut behind_since = Instant::now();
    let mut failures = 0;
    loop {
        sleep(if failures == 0 { QUIET } else { backoff(failures, Duration::from_secs(30)) }).await;
        let served = generation();
        let is_quiet = served == last_seen;
        last_seen = served;
        if served.is_none() || served == refreshed {
            behind_since = Instant::now();
        } else if is_quiet || behind_since.elapsed() > MAX_DELAY {
            failures = count_call("refresh", &backstage.refresh().await, failures);
            refreshed = if failures == 0 { served } else { None };
            behind_since = Instant::now();
        }
    }
}

fn generation_to_refresh(shard: &Shard) -> Option<u64> {
    let engine = shard.engine();
    (engine.is_writer(std::time::Instant::now()) && engine.is_catalog_complete()).then(|| engine.catalog().generation())
}
