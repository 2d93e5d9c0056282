//! The audit webhook: each real write to a kind in use becomes one event. Reads and Secret data stop here.

use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};

use super::Relay;
use crate::intake::{audit, event};
use crate::publish::Delivery;
use crate::syntax::json;
use crate::telemetry::process_metrics;

/// The API server waits 30 s, and then retries the whole batch.
const PATIENCE: Duration = Duration::from_secs(9);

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
        let body = json::defused(body.clone());
        let list: EventList<'_> = serde_json::from_slice(&body).map_err(malformed)?;
        let setup = self.setup();
        let mut events = Vec::new();
        for item in list.items.0.into_iter().map(json::parse_pruned) {
            let Some(spec) = audit::written_kind(&item, &setup.kinds) else { continue };
            let reduced = audit::reduce(&spec.kind, item);
            let (namespace, name) =
                (json::text(&reduced, "/objectRef/namespace"), json::text(&reduced, "/objectRef/name"));
            let subject =
                format!("{}/{}/{name}", spec.kind, if spec.kind.is_cluster_scoped() { "" } else { namespace });
            let data = reduced.to_string();
            // A caller can choose its auditID, so that alone is not unique.
            let id = crate::object::name::digest([&data]);
            events.push(self.origin.event(
                event::AUDIT,
                &id,
                &subject,
                [("partitionkey", subject.as_str())],
                data.into(),
            ));
        }
        let deliveries: Vec<_> = events.iter().map(|event| self.publish(event)).collect();
        let all_done = stream::iter(deliveries)
            .buffer_unordered(self.sink.concurrency())
            .fold(true, async |done, delivery| done && matches!(delivery, Delivery::Done));
        if tokio::time::timeout(PATIENCE, all_done).await == Ok(true) { Ok(()) } else { Err(AuditError::Unpublished) }
    }
}
