//! Takes an event into the engine, with its span, its count and its line in the log.

use std::sync::Arc;
use std::time::Instant;

use super::Shard;
use crate::engine::Input;
use crate::intake::Intake;
use crate::object::{Cause, Observation};
use crate::protocol::Outcome;
use crate::telemetry::{Span, SpanKind, observe_since};

/// When the latest event of each sort arrived.
#[derive(Clone, Copy, Default)]
pub(super) struct LastEvents {
    pub readable: Option<Instant>,
    /// One about a write to a kind in use.
    pub audit: Option<Instant>,
    /// One from a watch that told of something new. An audit event should follow it.
    pub watched_change: Option<Instant>,
}

/// Cuts a batch wherever the actor changes. A step has one cause, and its results name that cause's actor.
fn by_actor(observations: Vec<Observation>) -> Vec<Vec<Observation>> {
    let Some(first) = observations.first() else { return Vec::new() };
    if observations.iter().all(|other| other.actor == first.actor) {
        return vec![observations];
    }
    observations.chunk_by(|one, next| one.actor == next.actor).map(<[Observation]>::to_vec).collect()
}

impl Shard {
    /// Folds in what one event, or one record of a file, said.
    pub fn take(self: &Arc<Self>, Intake { observations, components, mut cause, faults }: Intake) {
        let arrived = Instant::now();
        let mut span = Span::start("process event", SpanKind::Consumer, cause.traceparent.as_deref());
        span.set("cloudevents.event_id", cause.id.as_deref());
        span.set("chandler.object", observations.first().and_then(|observation| observation.change.key()));
        cause.arrived = Some(arrived);
        cause.traceparent = span.traceparent().or(cause.traceparent);
        let logged = tracing::enabled!(tracing::Level::DEBUG).then(|| cause.clone());

        let mut outcome = Outcome::Ignored;
        for observations in by_actor(observations) {
            let is_audited = observations.iter().any(|observation| observation.actor.is_some());
            let is_watched = !is_audited && observations.iter().any(|observation| observation.change.key().is_some());
            if is_audited {
                self.timeline.note_actors(&observations);
            }
            let of_step = self.step(Input::Event(observations, cause.clone()));
            if is_audited {
                self.last_events.lock().audit = Some(arrived);
            } else if is_watched && of_step == Outcome::Applied {
                self.last_events.lock().watched_change = Some(arrived);
            }
            outcome = outcome.max(of_step);
        }
        if !components.is_empty() {
            outcome = self.step(Input::ComponentsInFile(components));
        }
        observe_since(&self.metrics.event_seconds, Some(arrived));
        let outcome = if faults.is_empty() { outcome.into() } else { "malformed" };
        self.metrics.count_event(outcome);
        span.set("chandler.outcome", Some(outcome));
        match faults.first() {
            Some(fault) => span.fail(fault),
            None => self.last_events.lock().readable = Some(arrived),
        }
        if let Some(Cause { id, traceparent, .. }) = logged {
            tracing::debug!(outcome, causeid = id.as_deref(), traceparent = traceparent.as_deref(), "took an event");
        }
    }
}
