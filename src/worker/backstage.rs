//! Keeps the engine and Backstage informed of each other.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Worker;
use crate::backstage::Backstage;
use crate::engine::Input;
use crate::schedule::backoff;
use crate::telemetry::counters;

/// A refresh waits for this much quiet, and for no longer than the second.
const QUIET: Duration = Duration::from_millis(200);
const MAX_DELAY: Duration = Duration::from_secs(2);

/// Counts a call, and logs the first failure of a run. Returns how many have failed in a row.
fn account<T>(call: &str, outcome: &anyhow::Result<T>, failures: u32) -> u32 {
    counters().backstage_requests.with_label_values(&[call, if outcome.is_ok() { "ok" } else { "failed" }]).inc();
    match outcome {
        Err(error) if failures == 0 => tracing::error!(call, "Backstage cannot be asked; still trying: {error:#}"),
        Ok(_) if failures > 0 => tracing::info!(call, "Backstage answers again"),
        _ => {}
    }
    if outcome.is_ok() { 0 } else { failures + 1 }
}

impl Worker {
    /// For ever.
    pub async fn talk_to(self: Arc<Self>, backstage: Backstage) {
        tokio::join!(self.learn_components(&backstage), self.refresh_after_changes(&backstage));
    }

    /// While Backstage is down, its last answer stands.
    async fn learn_components(self: &Arc<Self>, backstage: &Backstage) {
        let mut failures = 0;
        loop {
            let answer = backstage.components().await;
            failures = account("components", &answer, failures);
            if let Ok(components) = answer {
                self.step(Input::Components(components.into_iter().collect()));
            }
            let interval = self.engine().world().setup.config.catalog.backstage.interval.0;
            sleep(if failures == 0 { interval } else { backoff(failures, interval.min(Duration::from_secs(10))) })
                .await;
        }
    }

    async fn refresh_after_changes(&self, backstage: &Backstage) {
        let (mut refreshed, mut seen, mut behind_since, mut failures) = (None, None, Instant::now(), 0);
        loop {
            sleep(if failures == 0 { QUIET } else { backoff(failures, Duration::from_secs(30)) }).await;
            let served = {
                let engine = self.engine();
                (engine.is_writer(std::time::Instant::now()) && engine.is_catalog_complete())
                    .then(|| engine.catalog().generation())
            };
            let is_quiet = std::mem::replace(&mut seen, served) == served;
            if served.is_none() || served == refreshed {
                behind_since = Instant::now();
            } else if is_quiet || behind_since.elapsed() > MAX_DELAY {
                failures = account("refresh", &backstage.refresh().await, failures);
                (refreshed, behind_since) = (served.filter(|_| failures == 0), Instant::now());
            }
        }
    }
}
