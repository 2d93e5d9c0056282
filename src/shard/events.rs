//! Takes an event into the engine, with its span, its count and its line in the log.

use std::sync::Arc;
use std::time::Instant;

use super::Shard;
use crate::engine::Input;
use crate::intake::Intake;
use crate::object::Cause;
use crate::protocol::Outcome;
use crate::telemetry::{Span, SpanKind, observe_since};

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
        if !observations.is_empty() {
            outcome = self.step(Input::Event(observations, cause));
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
            None => *self.last_event.lock() = Some(arrived),
        }
        if let Some(Cause { id, traceparent, .. }) = logged {
            tracing::debug!(outcome, causeid = id.as_deref(), traceparent = traceparent.as_deref(), "took an event");
        }
    }
}
