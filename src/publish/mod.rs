//! Result events: from the engine's announcements, through an outbox, to a sink.

mod marker;
mod outbox;
mod outgoing;
mod pace;
mod schemas;
mod sink;
mod stdout;
mod trust;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use strum::IntoEnumIterator;
use tokio::sync::Notify;
use tokio::time::sleep_until;

pub use outgoing::{Origin, Outgoing};
pub use schemas::{description_of, schema_of};
pub use sink::{Delivery, Sink};

use crate::lead::{Lead, Permit};
use crate::protocol::{Announcement, ResultType};
use crate::schedule::backoff;
use crate::telemetry::{ClusterMetrics, Span, SpanKind, observe_since, register_at_zero};
use outbox::{Outbox, PendingResult};
use pace::Pace;
use sink::FailureExtent;

pub const MAX_BACKOFF: Duration = Duration::from_secs(5);
/// How often the lead is looked at while results wait for it.
const LEAD_CHECK_INTERVAL: Duration = Duration::from_millis(100);
const LEAD_LOST: &str = "this process stopped leading while the result waited for its turn";

pub struct ResultPublisher {
    outbox: Mutex<Outbox>,
    arrived: Notify,
    origin: Origin,
    sink: Arc<Sink>,
    lead: Lead,
    metrics: Arc<ClusterMetrics>,
}

fn count_result(metrics: &ClusterMetrics, ty: ResultType, outcome: &str) {
    metrics.results.with_label_values(&[ty.into(), outcome]).inc();
}

/// A tenth of a second after the first failure, doubling up to `MAX_BACKOFF`.
fn pause_after(failures: u32) -> Duration {
    backoff(failures, MAX_BACKOFF * 5) / 5
}

impl ResultPublisher {
    pub fn new(origin: Origin, sink: Arc<Sink>, lead: Lead, metrics: Arc<ClusterMetrics>) -> Arc<Self> {
        for outcome in ["delivered", "retried", "coalesced", "refused", "dropped"] {
            register_at_zero(&metrics.results, ResultType::iter().map(|ty| [ty.into(), outcome]));
        }
        Arc::new(Self {
            outbox: Mutex::new(Outbox::new(metrics.clone())),
            arrived: Notify::new(),
            origin,
            sink,
            lead,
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

    /// The results that are pushed from now on belong to a new full announcement.
    pub fn begin_announcement(&self) {
        self.outbox.lock().begin_announcement();
    }

    /// Goes on under the id of the last writer's announcement.
    pub fn continue_announcement(&self, id: u64) {
        let mut outbox = self.outbox.lock();
        outbox.full_announcement = outbox.full_announcement.max(Some(id));
    }

    pub fn announcement(&self) -> Option<u64> {
        self.outbox.lock().full_announcement
    }

    /// Drops what waits, except the latest result of a key if `is_kept` says so.
    pub fn keep_only(&self, is_kept: impl Fn(&Announcement) -> bool) {
        self.outbox.lock().keep_only(is_kept);
    }

    pub fn sink_digest(&self) -> String {
        self.sink.digest()
    }

    pub fn pending(&self) -> usize {
        self.outbox.lock().len()
    }

    /// The pending results, less those that the sink keeps failing, which must hold up no others.
    pub fn waiting_their_turn(&self) -> usize {
        self.outbox.lock().waiting_their_turn()
    }

    /// Whether no result is pending, and the sink has never refused one.
    pub fn is_clean(&self) -> bool {
        self.outbox.lock().is_clean()
    }

    /// Sends results to the sink as they come, and retries them. It never returns.
    pub async fn deliver(self: Arc<Self>) {
        let mut sending = FuturesUnordered::new();
        let mut pace = Pace::new(self.sink.concurrency(), Instant::now());
        loop {
            let now = Instant::now();
            // It is read once, or a renewal in between would leave waiting results without a time to wake at.
            let is_leading = self.lead.is_held();
            while is_leading && let Some(pending) = self.take_next(&mut pace, now) {
                sending.push(self.send(pending, self.lead.permit()));
            }
            let wake_at = self.wake_at(&pace, is_leading, now);
            tokio::select! {
                Some((pending, delivery)) = sending.next() => self.take_answer(pending, delivery, &mut pace),
                () = self.arrived.notified() => {}
                () = sleep_until(wake_at.unwrap_or(now).into()), if wake_at.is_some() => {}
            }
        }
    }

    fn take_next(&self, pace: &mut Pace, now: Instant) -> Option<PendingResult> {
        if !pace.may_send(now) {
            return None;
        }
        let mut outbox = self.outbox.lock();
        let retry = if pace.may_retry(now) { outbox.take_retry(now) } else { None };
        let pending = retry.or_else(|| outbox.take())?;
        pace.note_sent(&pending);
        Some(pending)
    }

    /// When a result may be sent that may not now, unless an answer or a new result comes sooner.
    fn wake_at(&self, pace: &Pace, is_leading: bool, now: Instant) -> Option<Instant> {
        let outbox = self.outbox.lock();
        let lead_check = (outbox.len() > 0 && !is_leading).then(|| now + LEAD_CHECK_INTERVAL);
        let times = [lead_check, outbox.next_retry_at()].into_iter().flatten().chain(pace.ends_of_pauses());
        times.filter(|at| *at > now).min()
    }

    fn take_answer(&self, pending: PendingResult, delivery: Delivery, pace: &mut Pace) {
        let now = Instant::now();
        let ty = pending.announcement.ty;
        pace.note_answer(&pending, &delivery, now);
        let mut outbox = self.outbox.lock();
        let was_failing = outbox.is_failing();
        match delivery {
            Delivery::Done => {
                count_result(&self.metrics, ty, "delivered");
                observe_since(&self.metrics.result_seconds, pending.announcement.cause.arrived);
                outbox.settle(&pending, true);
                if was_failing && !outbox.is_failing() {
                    tracing::info!("the results sink is taking events again");
                }
            }
            Delivery::Later { cause, after, extent } => {
                if !was_failing {
                    let result = &*pending.announcement.key;
                    tracing::warn!(cause, result, "the results sink is failing; results wait and are retried");
                }
                count_result(&self.metrics, ty, "retried");
                let retry_at = now + after.unwrap_or_else(|| pause_after(pending.failures + 1));
                outbox.put_back(pending, (extent == FailureExtent::ThisEvent).then_some(retry_at));
            }
            Delivery::Refused { cause, .. } => {
                tracing::error!(
                    cause,
                    result = &*pending.announcement.key,
                    traceparent = pending.announcement.cause.traceparent.as_deref(),
                    "the results sink refused a result for good"
                );
                count_result(&self.metrics, ty, "refused");
                outbox.settle(&pending, false);
            }
        }
    }

    async fn send(&self, pending: PendingResult, permit: Permit) -> (PendingResult, Delivery) {
        let Announcement { ty, key, about, data, extensions, cause, .. } = &pending.announcement;
        let mut span = Span::start("send result", SpanKind::Producer, cause.traceparent.as_deref());
        span.set("cloudevents.event_id", Some(&pending.id));
        span.set("cloudevents.event_type", Some(<&str>::from(*ty)));
        span.set("cloudevents.event_subject", Some(key));
        let traceparent = span.traceparent();
        let announcement = pending.full_announcement.map(|id| id.to_string());
        let of_data = extensions.as_ref();
        // The clusters of a fleet have the same keys, and share the sink.
        let key_in_fleet = self.origin.member.as_ref().map(|cluster| format!("{cluster}/{key}"));
        let extensions = [
            ("partitionkey", key_in_fleet.as_deref().or(Some(key))),
            ("cluster", self.origin.member.as_deref()),
            ("namespace", Some(about.home())),
            ("planner", of_data.map(|of_data| of_data.planner.as_str())),
            ("reason", of_data.map(|of_data| of_data.reason.into())),
            ("effect", of_data.and_then(|of_data| of_data.effect)),
            ("announcement", announcement.as_deref()),
            ("causeid", cause.id.as_deref()),
            ("traceparent", traceparent.as_deref().or(cause.traceparent.as_deref())),
        ];
        let extensions =
            extensions.into_iter().filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?)));
        let outgoing = self.origin.event((*ty).into(), &pending.id, key, extensions, data.text().into_owned().into());
        let outgoing = outgoing.with_time(pending.time);
        let delivery = self.sink.send(&outgoing, Some(permit)).await;
        if let Delivery::Later { cause, .. } | Delivery::Refused { cause, .. } = &delivery {
            span.fail(cause);
        }
        (pending, delivery)
    }
}
