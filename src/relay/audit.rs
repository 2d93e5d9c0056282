//! The audit webhook: each real write to a kind in use becomes one event. Reads and Secret data stop here.

use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use serde_json::Value;

use super::Relay;
use crate::intake::{audit, event};
use crate::object::{Kind, name};
use crate::publish::{Delivery, Outgoing};
use crate::syntax::json;
use crate::telemetry::process_metrics;

/// How long a batch may take. The API server waits 30 s, and then retries the whole batch.
const BATCH_TIMEOUT: Duration = Duration::from_secs(9);

#[derive(Debug, thiserror::Error)]
pub enum AuditError {
    #[error("not an audit EventList: {0}")]
    Malformed(String),
    #[error("the sink has not taken every event of the batch")]
    Unpublished,
}

impl Relay {
    pub async fn publish_audit(&self, body: &Bytes) -> Result<(), AuditError> {
        let published = self.publish_batch(body).await;
        let outcome = match published {
            Ok(()) => "published",
            Err(AuditError::Malformed(_)) => "malformed",
            Err(AuditError::Unpublished) => "unpublished",
        };
        process_metrics().relay_audit_batches.with_label_values(&[outcome]).inc();
        published
    }

    async fn publish_batch(&self, body: &Bytes) -> Result<(), AuditError> {
        #[derive(serde::Deserialize)]
        struct EventList<'a> {
            #[serde(borrow)]
            items: json::Members<'a>,
        }
        // serde's own message could quote the body.
        let malformed = |error: serde_json::Error| {
            AuditError::Malformed(format!("no list of up to {} items, at line {}", json::MAX_MEMBERS, error.line()))
        };
        let body = json::rename_raw_marker(body.clone());
        let list: EventList<'_> = serde_json::from_slice(&body).map_err(malformed)?;
        let setup = self.setup();
        let mut events = Vec::new();
        for item in list.items.0.into_iter().map(json::parse_pruned) {
            if let Some(spec) = audit::written_kind(&item, &setup.kinds) {
                events.push(self.audit_event(&spec.kind, item));
            }
        }
        let deliveries: Vec<_> = events.iter().map(|event| self.publish(event)).collect();
        let all_done = stream::iter(deliveries)
            .buffer_unordered(self.sink.concurrency())
            .fold(true, async |done, delivery| done && matches!(delivery, Delivery::Done));
        if tokio::time::timeout(BATCH_TIMEOUT, all_done).await == Ok(true) {
            Ok(())
        } else {
            Err(AuditError::Unpublished)
        }
    }

    /// Makes the event for one write, with only what a worker needs of it.
    fn audit_event(&self, kind: &Kind, item: Value) -> Outgoing {
        let reduced = audit::reduce(kind, item);
        let namespace = if kind.is_cluster_scoped() { "" } else { json::text(&reduced, "/objectRef/namespace") };
        let subject = format!("{kind}/{namespace}/{}", json::text(&reduced, "/objectRef/name"));
        let data = reduced.to_string();
        // A caller can choose its auditID, so that alone is not unique.
        let id = name::digest([&data]);
        let extensions = [("partitionkey", subject.as_str())];
        self.origin.event(event::AUDIT, &id, &subject, extensions, data.into())
    }
}
