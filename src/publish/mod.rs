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
use outbox::{Letter, Outbox};

pub const MAX_BACKOFF: Duration = Duration::from_secs(5);

pub struct Results {
    outbox: Mutex<Outbox>,
    arrived: Notify,
    origin: Origin,
    sink: Sink,
    metrics: Arc<ClusterMetrics>,
}

fn count(metrics: &ClusterMetrics, ty: ResultType, outcome: &str) {
    metrics.results.with_label_values(&[ty.into(), outcome]).inc();
}

impl Results {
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

    /// Never waits.
    pub fn push(&self, announcements: Vec<Announcement>) {
        if !announcements.is_empty() {
            let mut outbox = self.outbox.lock();
            announcements.into_iter().for_each(|announcement| outbox.push(announcement));
            self.arrived.notify_one();
        }
    }

    /// The next writer announces everything again, and an older result must not follow its newer one.
    pub fn abandon(&self) {
        self.outbox.lock().keep_only_removals();
    }

    pub fn pending(&self) -> usize {
        self.outbox.lock().len()
    }

    /// Nothing is owed, and nothing was ever dropped.
    pub fn is_clean(&self) -> bool {
        self.outbox.lock().is_clean()
    }

    /// Delivers for ever.
    pub async fn deliver(self: Arc<Self>) {
        let (mut sending, mut failures, mut resume_at) = (FuturesUnordered::new(), 0, Instant::now());
        loop {
            // A sink that is failing gets one result at a time.
            let room = if failures > 0 { 1 } else { self.sink.concurrency() };
            while sending.len() < room && resume_at <= Instant::now() {
                let Some(letter) = self.outbox.lock().take() else { break };
                sending.push(self.send(letter));
            }
            let (letter, delivery) = tokio::select! {
                Some(sent) = sending.next() => sent,
                () = self.arrived.notified() => continue,
                () = sleep_until(resume_at), if resume_at > Instant::now() => continue,
                // The pause may end between the two looks at the clock.
                () = tokio::time::sleep(Duration::from_millis(250)), if failures > 0 => continue,
            };
            let ty = letter.announcement.ty;
            match delivery {
                Delivery::Done => {
                    if std::mem::take(&mut failures) > 0 {
                        tracing::info!("the results sink is taking events again");
                    }
                    count(&self.metrics, ty, "delivered");
                    observe_since(&self.metrics.result_seconds, letter.announcement.cause.arrived);
                    self.outbox.lock().settle(&letter, true);
                }
                Delivery::Later { cause, after } => {
                    if failures == 0 {
                        tracing::warn!(cause, "the results sink is failing; results wait and are retried");
                    }
                    failures += 1;
                    resume_at = Instant::now() + after.unwrap_or_else(|| backoff(failures, MAX_BACKOFF * 5) / 5);
                    count(&self.metrics, ty, "retried");
                    self.outbox.lock().put_back(letter);
                }
                Delivery::Refused { cause, .. } => {
                    tracing::error!(
                        cause,
                        result = &*letter.announcement.key,
                        traceparent = letter.announcement.cause.traceparent.as_deref(),
                        "the results sink refused a result for good"
                    );
                    count(&self.metrics, ty, "refused");
                    self.outbox.lock().settle(&letter, false);
                }
            }
        }
    }

    async fn send(&self, letter: Letter) -> (Letter, Delivery) {
        let Announcement { ty, key, namespace, data, cause, .. } = &letter.announcement;
        let mut span = Span::start("send result", SpanKind::Producer, cause.traceparent.as_deref());
        span.set("cloudevents.event_id", Some(&letter.id));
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
        let outgoing =
            self.origin.event((*ty).into(), &letter.id, key, extensions, data.clone().into()).at(letter.time);
        let delivery = self.sink.send(&outgoing).await;
        if let Delivery::Later { cause, .. } | Delivery::Refused { cause, .. } = &delivery {
            span.fail(cause);
        }
        (letter, delivery)
    }
}
