//! Result events: from the engine's announcements, through an outbox, to a sink.

mod outbox;
mod outgoing;
mod sink;

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use strum::IntoEnumIterator;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

pub use outgoing::{Origin, Outgoing};
pub use sink::{Delivery, Sink};

use crate::protocol::{Announcement, ResultType};
use crate::schedule::backoff;
use crate::telemetry::{ClusterMetrics, Span, SpanKind, observe_since, register_at_zero};
use outbox::{Outbox, PendingResult};

pub const MAX_BACKOFF: Duration = Duration::from_secs(5);

pub struct ResultPublisher {
    outbox: Mutex<Outbox>,
    arrived: Notify,
    origin: Origin,
    sink: Sink,
    metrics: Arc<ClusterMetrics>,
}

fn count_result(metrics: &ClusterMetrics, ty: ResultType, outcome: &str) {
    metrics.results.with_label_values(&[ty.into(), outcome]).inc();
}

impl ResultPublisher {
    pub fn new(origin: Origin, sink: Sink, metrics: Arc<ClusterMetrics>) -> Arc<Self> {
        for outcome in ["delivered", "retried", "coalesced", "refused", "dropped"] {
            register_at_zero(&metrics.results, ResultType::iter().map(|ty| [ty.into(), outcome]));
        }
        Arc::new(Self {
            outbox: Mutex::new(Outbox::new(metrics.clone())),
            arrived: Notify::new(),
            origin,
            sink,
            metrics,
        })
    }

    /// Queues results for the sink. It never waits.
    pub fn push(&self, announcements: Vec<Announcement>) {
        if !announcements.is_empty() {
            let mut outbox = self.outbox.lock();
            for announcement in announcements {
                outbox.push(announcement);
            }
            self.arrived.notify_one();
        }
    }

    /// Drops what waits, except removals. The next writer announces everything again, and an older
    /// result must not follow its newer one.
    pub fn keep_only_removals(&self) {
        self.outbox.lock().keep_only_removals();
    }

    pub fn pending(&self) -> usize {
        self.outbox.lock().len()
    }

    /// Whether no result is pending, and the sink has never refused one.
    pub fn is_clean(&self) -> bool {
        self.outbox.lock().is_clean()
    }

    /// Sends results to the sink as they come, and retries them. It never returns.
    pub async fn deliver(self: Arc<Self>) {
        let mut sending = FuturesUnordered::new();
        let mut failures = 0;
        let mut resume_at = Instant::now();
        loop {
            // A sink that is failing gets one result at a time.
            let max_in_flight = if failures > 0 { 1 } else { self.sink.concurrency() };
            while sending.len() < max_in_flight && resume_at <= Instant::now() {
                let Some(pending) = self.outbox.lock().take() else { break };
                sending.push(self.send(pending));
            }
            let (pending, delivery) = tokio::select! {
                Some(sent) = sending.next() => sent,
                () = self.arrived.notified() => continue,
                () = sleep_until(resume_at), if resume_at > Instant::now() => continue,
                // The pause may end between the two looks at the clock.
                () = tokio::time::sleep(Duration::from_millis(250)), if failures > 0 => continue,
            };
            let ty = pending.announcement.ty;
            match delivery {
                Delivery::Done => {
                    if failures > 0 {
                        tracing::info!("the results sink is taking events again");
                    }
                    failures = 0;
                    count_result(&self.metrics, ty, "delivered");
                    observe_since(&self.metrics.result_seconds, pending.announcement.cause.arrived);
                    self.outbox.lock().settle(&pending, true);
                }
                Delivery::Later { cause, after } => {
                    if failures == 0 {
                        tracing::warn!(cause, "the results sink is failing; results wait and are retried");
                    }
                    failures += 1;
                    resume_at = Instant::now() + after.unwrap_or_else(|| backoff(failures, MAX_BACKOFF * 5) / 5);
                    count_result(&self.metrics, ty, "retried");
                    self.outbox.lock().put_back(pending);
                }
                Delivery::Refused { cause, .. } => {
                    tracing::error!(
                        cause,
                        result = &*pending.announcement.key,
                        traceparent = pending.announcement.cause.traceparent.as_deref(),
                        "the results sink refused a result for good"
                    );
                    count_result(&self.metrics, ty, "refused");
                    self.outbox.lock().settle(&pending, false);
                }
            }
        }
    }

    async fn send(&self, pending: PendingResult) -> (PendingResult, Delivery) {
        let Announcement { ty, key, namespace, data, cause, .. } = &pending.announcement;
        let mut span = Span::start("send result", SpanKind::Producer, cause.traceparent.as_deref());
        span.set("cloudevents.event_id", Some(&pending.id));
        span.set("cloudevents.event_type", Some(<&str>::from(*ty)));
        span.set("cloudevents.event_subject", Some(key));
        let traceparent = span.traceparent();
        let extensions = [
            ("partitionkey", Some(&**key)),
            ("namespace", Some(namespace.as_str()).filter(|namespace| !namespace.is_empty())),
            ("causeid", cause.id.as_deref()),
            ("traceparent", traceparent.as_deref().or(cause.traceparent.as_deref())),
        ];
        let extensions = extensions.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let outgoing = self.origin.event((*ty).into(), &pending.id, key, extensions, data.clone().into());
        let outgoing = outgoing.with_time(pending.time);
        let delivery = self.sink.send(&outgoing).await;
        if let Delivery::Later { cause, .. } | Delivery::Refused { cause, .. } = &delivery {
            span.fail(cause);
        }
        (pending, delivery)
    }
}
