//! A clean stop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Shard;
use crate::engine::Input;
use crate::protocol::State;

/// How long a stop waits for writes in flight and for results. Kubernetes kills after 30 s by default.
const DRAIN: Duration = Duration::from_secs(10);
const SAVE_WITHIN: Duration = Duration::from_secs(3);

impl Shard {
    /// Lets writes in flight end and results go out. If nothing is then owed, records that for the next writer.
    pub async fn drain(self: &Arc<Self>) {
        self.step(Input::Drain);
        let deadline = Instant::now() + DRAIN;
        let may_send_more = || self.results.pending() > 0 && self.snapshot().is_leading;
        while (self.engine().has_writes_in_flight() || may_send_more()) && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        // An engine that drains asks for no ticks, and the handover needs the latest renewal of the lead.
        self.step(Input::Tick);
        let handover = self.handover();
        if self.results.pending() > 0 {
            tracing::warn!(results = self.results.pending(), "stopping with results undelivered");
        }
        if let (Some(state), Some(cluster)) = (handover, &self.cluster) {
            let saved = tokio::time::timeout(SAVE_WITHIN, cluster.save_state(&state)).await;
            if !matches!(saved, Ok(Ok(()))) {
                tracing::warn!("could not record a clean stop, so the next writer will announce everything again");
            }
        }
    }

    fn handover(&self) -> Option<State> {
        // With the engine held, no result can come between the check and the digests.
        let engine = self.engine();
        if !self.results.is_clean() || engine.has_writes_in_flight() {
            return None;
        }
        engine.handover(Instant::now())
    }
}
