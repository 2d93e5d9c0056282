//! The engine's reports, as log lines and counts.

use strum::IntoEnumIterator;

use crate::engine::{Effect, Setup};
use crate::object::name::printable;
use crate::protocol::{BackfillProgress, Outcome, Reason, Report};
use crate::settings::Access;
use crate::telemetry::{ClusterMetrics, observe_since, register_at_zero};

/// Starts every counter that a shard with this setup can have at zero.
pub fn register_series(metrics: &ClusterMetrics, setup: &Setup) {
    let refusals = ["malformed", "too_large", "overloaded", "unauthorized"];
    register_at_zero(&metrics.events, Outcome::iter().map(<&str>::from).chain(refusals).map(|outcome| [outcome]));
    for spec in setup.kinds.iter() {
        register_at_zero(&metrics.repairs, [[spec.group_resource().as_str()]]);
    }
    if setup.settings.cluster.access == Access::Write {
        for planner in setup.registry.planners() {
            register_at_zero(&metrics.effects, Effect::iter().map(|effect| [planner.name(), effect.into()]));
        }
    }
}

pub fn log(metrics: &ClusterMetrics, report: Report) {
    match report {
        Report::Listed { kind, objects } => tracing::info!(%kind, objects, "listed"),
        Report::Unlisted { kind, verdict, is_normal: true } if verdict.reason == Reason::KindMissing => {
            tracing::debug!(%kind, reason = %verdict.reason, "{}", verdict.message)
        }
        Report::Unlisted { kind, verdict, is_normal: true } => {
            tracing::info!(%kind, reason = %verdict.reason, "not listed, since each team grants it for its own targets")
        }
        Report::Unlisted { kind, verdict, .. } => {
            tracing::error!(%kind, reason = %verdict.reason, "{}", verdict.message)
        }
        Report::Repaired { kind, objects } => {
            metrics.repairs.with_label_values(&[&kind]).inc_by(objects as u64);
            tracing::warn!(kind, objects, "a resync found changes that no event has told of");
        }
        Report::Wrote { effect, target, planner, cause } => {
            metrics.effects.with_label_values(&[planner.as_str(), effect]).inc();
            observe_since(&metrics.effect_seconds, cause.arrived);
            let causeid = cause.id.as_deref();
            let traceparent = cause.traceparent.as_deref();
            tracing::info!(effect, object = %target, planner, causeid, traceparent, "wrote");
        }
        Report::Verdict { about, verdict, cause } => {
            let causeid = cause.id.as_deref();
            let traceparent = cause.traceparent.as_deref();
            let message = printable(&verdict.message);
            tracing::warn!(object = %about, reason = %verdict.reason, causeid, traceparent, "{message}");
        }
        Report::Backfilling(BackfillProgress { written, remaining, seconds_left }) => {
            tracing::info!(written, remaining, seconds_left, "a backfill is under way");
        }
        Report::BackfillEnded { written, took, unfinished } => {
            tracing::info!(written, seconds = took.as_secs(), unfinished, "the backfill has ended");
        }
        Report::Rollout(message) | Report::RuleObject(message) => tracing::info!("{message}"),
        Report::Warning(message) => tracing::warn!("{message}"),
        Report::Problem(message) => tracing::error!("{message}"),
    }
}
