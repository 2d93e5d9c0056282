//! The engine's reports, as log lines and counts.

use crate::engine::Report;
use crate::object::name::printable;
use crate::telemetry::{counters, observe_since};

pub fn log(report: Report) {
    match report {
        Report::Listed { kind, objects } => tracing::info!(%kind, objects, "listed"),
        Report::Unlisted { kind, verdict, is_normal: true } => {
            tracing::debug!(%kind, reason = %verdict.reason, "{}", verdict.message)
        }
        Report::Unlisted { kind, verdict, .. } => {
            tracing::error!(%kind, reason = %verdict.reason, "{}", verdict.message)
        }
        Report::Repaired { kind, objects } => {
            counters().repairs.with_label_values(&[&kind]).inc_by(objects as u64);
            tracing::warn!(kind, objects, "a resync found changes that no event has told of");
        }
        Report::Wrote { effect, target, planner, cause } => {
            counters().effects.with_label_values(&[planner.as_str(), effect]).inc();
            observe_since(&counters().effect_seconds, cause.arrived);
            let (causeid, traceparent) = (cause.id.as_deref(), cause.traceparent.as_deref());
            tracing::info!(effect, object = %target, planner, causeid, traceparent, "wrote");
        }
        Report::Verdict { about, verdict, cause } => {
            let (causeid, traceparent) = (cause.id.as_deref(), cause.traceparent.as_deref());
            tracing::warn!(object = %about, reason = %verdict.reason, causeid, traceparent, "{}", printable(&verdict.message));
        }
        Report::Problem(message) => tracing::error!("{message}"),
    }
}
