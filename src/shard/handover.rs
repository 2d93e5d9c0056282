//! From one writer to the next: a clean stop records what has been announced, and to which sink.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Shard;
use crate::engine::Input;
use crate::protocol::State;

/// How long a stop waits for writes in flight and for results. Kubernetes kills after 30 s by default.
pub const DRAIN: Duration = Duration::from_secs(10);
/// How long a writer that is replaced waits for the same. Nobody writes for the new one meanwhile.
pub const HAND_OVER_WITHIN: Duration = Duration::from_secs(2);
const SAVE_WITHIN: Duration = Duration::from_secs(3);
/// The entry of a handover that has the id of the latest full announcement.
const ANNOUNCEMENT: &str = "announcement";

impl Shard {
    /// What was announced to another sink is announced again.
    pub fn lead(self: &Arc<Self>, mut state: State, until: Option<Instant>) {
        if state.sink.as_ref().is_some_and(|sink| *sink != self.results.sink_digest()) {
            state.handover.clear();
        }
        if let Some(id) = state.handover.remove(ANNOUNCEMENT).and_then(|id| id.parse().ok()) {
            self.results.continue_announcement(id);
        }
        self.step(Input::Lead(state, until));
    }

    /// Lets writes in flight end and results go out. If nothing is then owed, records that for the next writer.
    pub async fn drain(self: &Arc<Self>, patience: Duration) {
        self.step(Input::Drain);
        let handover = self.finish_within(patience).await;
        if self.results.pending() > 0 {
            tracing::warn!(results = self.results.pending(), "stopping with results undelivered");
        }
        self.save(handover).await;
    }

    /// Steps down as in a clean stop, and goes on as a follower.
    pub async fn hand_over(self: &Arc<Self>) {
        if self.snapshot().is_leading {
            let handover = self.finish_within(HAND_OVER_WITHIN).await;
            self.step_down();
            self.save(handover).await;
        }
    }

    /// Returns what to leave for the next writer, if nothing is owed by then.
    async fn finish_within(self: &Arc<Self>, patience: Duration) -> Option<State> {
        let deadline = Instant::now() + patience;
        let may_send_more = || self.results.pending() > 0 && self.snapshot().is_leading;
        while (self.engine().has_writes_in_flight() || may_send_more()) && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        // An engine that drains asks for no ticks, and the handover needs the latest renewal of the lead.
        self.step(Input::Tick);
        // With the engine held, no result can come between the check and the digests.
        let engine = self.engine();
        if !self.results.is_clean() || engine.has_writes_in_flight() {
            return None;
        }
        let mut state = engine.handover(Instant::now())?;
        state.handover.extend(self.results.announcement().map(|id| (ANNOUNCEMENT.to_owned(), id.to_string())));
        Some(State { sink: Some(self.results.sink_digest()), ..state })
    }

    async fn save(&self, handover: Option<State>) {
        if let (Some(state), Some(cluster)) = (handover, &self.cluster) {
            let saved = tokio::time::timeout(SAVE_WITHIN, cluster.save_state(&state)).await;
            if !matches!(saved, Ok(Ok(()))) {
                tracing::warn!("could not record a clean stop, so the next writer will announce everything again");
            }
        }
    }
}
