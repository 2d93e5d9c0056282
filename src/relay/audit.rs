//! The audit webhook: each real write to a kind in use becomes one event. Reads and Secret data stop here.

use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Relay;
use crate::intake::audit::{self, Declared};
use crate::intake::event;
use crate::intake::payload::{Payload, Room, inflate};
use crate::object::{Kind, name};
use crate::publish::{Delivery, Outgoing};
use crate::syntax::{Malformed, json};
use crate::telemetry::process_metrics;

/// How long a batch may take. The API server waits 30 s, and then retries the whole batch.
const BATCH_TIMEOUT: Duration = Duration::from_secs(9);

#[derive(Debug, thiserror::Error)]
pub enum AuditError {
    #[error("not an audit EventList: {0}")]
    Malformed(Malformed),
    #[error("the sink has not taken every event of the batch")]
    Unpublished,
}

/// Passes on every audit event in the body that can be read, and returns the first fault.
fn each_item(body: &Bytes, mut take: impl FnMut(Value)) -> Result<(), Malformed> {
    #[derive(serde::Deserialize)]
    struct EventList<'a> {
        #[serde(borrow)]
        items: &'a RawValue,
    }
    let body = json::rename_raw_marker(inflate(body.clone())?);
    // The API server's own list is read item by item, so that one tenant's odd object fails no other.
    if body.trim_ascii_start().starts_with(b"{")
        && let Ok(EventList { items }) = serde_json::from_slice(&body)
    {
        // serde's own message could quote the body.
        let not_a_list = |_| Malformed(format!("no list of up to {} items", json::MAX_MEMBERS));
        let json::Members(items) = serde_json::from_str(items.get()).map_err(not_a_list)?;
        for item in items {
            take(json::parse_pruned(item));
        }
        return Ok(());
    }
    let mut first_fault = None;
    audit::each_event(Payload::Bytes(body), Declared::Audit, &mut Room::default(), |_, item| match item {
        Ok(item) => take(item),
        Err(error) => first_fault = first_fault.take().or(Some(error)),
    })?;
    first_fault.map_or(Ok(()), Err)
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
        let setup = self.setup();
        let mut events = Vec::new();
        let first_fault = each_item(body, |item| {
            if let Some(spec) = audit::written_kind(&item, &setup.kinds) {
                events.push(self.audit_event(&spec.kind, item));
            }
        });
        let deliveries: Vec<_> = events.iter().map(|event| self.publish(event)).collect();
        let all_done = stream::iter(deliveries)
            .buffer_unordered(self.sink.concurrency())
            .fold(true, async |done, delivery| done && matches!(delivery, Delivery::Done));
        if tokio::time::timeout(BATCH_TIMEOUT, all_done).await == Ok(true) {
            first_fault.map_err(AuditError::Malformed)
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
