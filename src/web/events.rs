//! The sink. An event goes into the mirror or, with Kafka, into its cluster's topic.

use std::sync::LazyLock;

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use regex_automata::meta::Regex;
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::destination::Destination;
use super::{body, refuse};
use crate::fleet::SUPERSEDED;
use crate::intake::http::{Mode, Refusal};
use crate::intake::kafka::Record;
use crate::intake::{Envelope, Intake, Listings, MAX_BATCH_BYTES, event, forward, http, payload};
use crate::kafka::{AppendError, Kafka};
use crate::object::Kinds;
use crate::publish::Outgoing;
use crate::telemetry::{ClusterMetrics, RateLimitedLog};

/// A larger body takes long enough to parse that other requests should not wait behind it.
const MAX_LIGHT_BYTES: usize = 64 << 10;
/// Parsed, such a body takes many times its size. So they take turns, as they must for the engine anyway.
static HEAVY: Semaphore = Semaphore::const_new(2);
/// How many light requests may wait, and how many are taken before other tasks have a turn.
const MAX_WAITING: usize = 1024;
const MAX_IN_A_ROW: usize = 64;

/// Why an event was not taken.
struct Rejection {
    status: StatusCode,
    cause: String,
}

/// What has become of a request's events.
#[derive(Default)]
struct Receipt {
    /// With Kafka: the events that have yet to be appended to the topic.
    records: Vec<Record>,
    /// The size of those events' data.
    record_bytes: usize,
    room: payload::Room,
    /// Why the first bad event was not taken.
    rejection: Option<Rejection>,
}

#[derive(Clone)]
pub struct Inbox {
    light: mpsc::Sender<Posted>,
}

struct Posted {
    destination: Destination,
    headers: HeaderMap,
    body: body::Whole,
    answer: oneshot::Sender<Handled>,
}

struct Handled {
    receipt: Receipt,
    /// The body comes back, since its share of the budget is held until Kafka has answered.
    body: body::Whole,
}

impl Inbox {
    pub fn start() -> Self {
        let (light, waiting) = mpsc::channel(MAX_WAITING);
        tokio::spawn(handle_light_requests(waiting));
        Self { light }
    }

    pub async fn receive(&self, destination: Destination, request: Request) -> Response {
        let (head, stream) = request.into_parts();
        let body =
            match body::read(stream, destination.max_bytes(Mode::of_request(&head.headers)), &body::OF_EVENTS).await {
                Ok(body) => body,
                Err(problem) => {
                    destination.metrics().count_event(problem.outcome());
                    return problem.into_response();
                }
            };
        let Some(Handled { receipt, body: _body }) = self.submit(destination.clone(), head.headers, body).await else {
            return refuse(StatusCode::SERVICE_UNAVAILABLE, "stopping");
        };
        // This comes last, so that the routed revision, which lists once it has taken over, knows all that was accepted.
        if destination.is_superseded() {
            return refuse(StatusCode::SERVICE_UNAVAILABLE, SUPERSEDED);
        }
        let mut rejection = receipt.rejection;
        if let Some((kafka, topic)) = destination.topic() {
            let by_kafka = append(kafka, topic, receipt.records, destination.metrics()).await;
            // A 503 has the sender try again, so it goes before any other answer.
            rejection = by_kafka.into_iter().chain(rejection).max_by_key(|rejection| rejection.status);
        }
        let Some(Rejection { status, cause }) = rejection else { return StatusCode::ACCEPTED.into_response() };
        // The sender has the answer and the metric has the count. Anybody can post, so the log stays quiet.
        tracing::debug!(cause, "refused an event");
        refuse(status, cause)
    }

    /// Has another task or thread handle the request, and waits for it. None if the process is ending.
    async fn submit(&self, destination: Destination, headers: HeaderMap, body: body::Whole) -> Option<Handled> {
        let (answer, answered) = oneshot::channel();
        let posted = Posted { destination, headers, body, answer };
        if is_light(&posted.body.bytes) {
            self.light.send(posted).await.ok()?;
        } else {
            let permit = HEAVY.acquire().await.ok()?;
            tokio::task::spawn_blocking(move || {
                posted.handle();
                drop(permit);
            });
        }
        answered.await.ok()
    }
}

impl Posted {
    fn handle(self) {
        let receipt = take_events(&self.destination, &self.headers, &self.body.bytes);
        // The sender may have gone.
        let _ = self.answer.send(Handled { receipt, body: self.body });
    }
}

/// One task handles them in a row, so that events find the engine unlocked and in the CPU's cache.
async fn handle_light_requests(mut waiting: mpsc::Receiver<Posted>) {
    while let Some(first) = waiting.recv().await {
        // Requests that have arrived meanwhile get to join the row.
        tokio::task::yield_now().await;
        first.handle();
        for _ in 1..MAX_IN_A_ROW {
            let Ok(next) = waiting.try_recv() else { break };
            next.handle();
        }
    }
}

/// Whether the body is short, and cannot unpack to anything longer.
///
/// Gzip comes raw, or as base64 in a string named `data` or `data_base64`, at any depth of JSON within JSON. An escape
/// could spell such a name, so any counts but those that encoders use for `<`, `>` and `&`.
fn is_light(body: &[u8]) -> bool {
    static MAY_HOLD_GZIP: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r#"(?-u)data_base64|data\\*"[\s\\nrt]*:[\s\\nrt]*"|\\u00(?:[014-7]|2[0-57-9a-fA-F]|3[0-9abdfABDF])"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    body.len() <= MAX_LIGHT_BYTES && !payload::is_gzip(body) && !MAY_HOLD_GZIP.is_match(body)
}

/// Every good event of a batch goes into the mirror or, with Kafka, into the receipt.
fn take_events(destination: &Destination, headers: &HeaderMap, bytes: &Bytes) -> Receipt {
    let (kinds, listings) = destination.kinds_and_listings();
    let is_batch = Mode::of_request(headers) == Mode::Batch;
    let mut receipt = Receipt::default();
    for (index, envelope) in http::decode(headers, bytes).enumerate() {
        // Compressed events grow on their way to Kafka.
        let envelope = if receipt.record_bytes > MAX_BATCH_BYTES { Err(Refusal::TooLarge) } else { envelope };
        let rejection = match envelope {
            Err(Refusal::TooLarge) => {
                destination.metrics().count_event("too_large");
                Some(Rejection { status: StatusCode::PAYLOAD_TOO_LARGE, cause: Refusal::TooLarge.to_string() })
            }
            Err(Refusal::Malformed(error)) => {
                destination.metrics().count_event("malformed");
                Some(Rejection { status: StatusCode::BAD_REQUEST, cause: error.to_string() })
            }
            Ok(envelope) => take_event(destination, &kinds, listings, envelope, &mut receipt),
        };
        if receipt.rejection.is_none()
            && let Some(mut rejection) = rejection
        {
            if is_batch {
                rejection.cause = format!("event {}: {}", index + 1, rejection.cause);
            }
            receipt.rejection = Some(rejection);
        }
    }
    receipt
}

/// An event can be rejected and still have good observations, which are taken.
fn take_event(
    destination: &Destination,
    kinds: &Kinds,
    listings: Listings,
    envelope: Envelope<'_>,
    receipt: &mut Receipt,
) -> Option<Rejection> {
    let Some((kafka, _)) = destination.topic() else {
        let intake = event::read_within(envelope, kinds, listings, &mut receipt.room);
        let rejection = rejection_of(&intake);
        destination.take(intake);
        return rejection;
    };
    if forward::was_appended(&envelope, &kafka.topic_digest) {
        static LOG: LazyLock<RateLimitedLog> = LazyLock::new(RateLimitedLog::default);
        if LOG.is_due() {
            tracing::warn!("events from kafka.topic are also posted to the worker; remove the Trigger that posts them");
        }
        destination.take(Intake::default());
        return None;
    }
    let intake = event::read_within(envelope.clone(), kinds, listings, &mut receipt.room);
    let rejection = rejection_of(&intake);
    let events = forward::understood_part(envelope, &intake, kinds);
    if events.is_empty() {
        destination.take(intake);
    }
    for (event, data) in events {
        receipt.record_bytes += data.len();
        receipt.records.push(Outgoing { event, data }.record());
    }
    rejection
}

fn rejection_of(intake: &Intake) -> Option<Rejection> {
    intake.faults.first().map(|fault| Rejection { status: StatusCode::BAD_REQUEST, cause: fault.to_string() })
}

/// Appends the records to the topic, and returns a rejection for each that failed.
async fn append(kafka: &Kafka, topic: &str, records: Vec<Record>, metrics: &ClusterMetrics) -> Vec<Rejection> {
    let appends = records.into_iter().map(|record| kafka.append(topic, record));
    let mut rejections = Vec::new();
    for outcome in futures::future::join_all(appends).await {
        let Err(AppendError { too_large, cause, .. }) = outcome else { continue };
        metrics.count_event(if too_large { "too_large" } else { "overloaded" });
        let status = if too_large { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::SERVICE_UNAVAILABLE };
        rejections.push(Rejection { status, cause });
    }
    rejections
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use base64::prelude::{BASE64_STANDARD, Engine as _};

    use super::*;

    #[test]
    fn a_short_body_that_unpacks_to_a_long_one_is_not_light() {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(&vec![b' '; 1 << 20]).unwrap();
        let gzip = encoder.finish().unwrap();
        assert!(!is_light(&gzip));

        // An escape within a line of a log is itself escaped, and base64 within base64 hides every sign of gzip.
        let pubsub = |bytes: &[u8]| {
            format!(r#"{{"message": {{"data" :\n"{}"}}}}"#, BASE64_STANDARD.encode(bytes)).replace("\\n", "\n")
        };
        let logged =
            |line: &str| serde_json::json!({"category": "kube-audit", "properties": {"log": line}}).to_string();
        let escaped = |text: &str| text.replace("H4sI", r"\u0048\u0034sI").replace("data", r"d\u0061ta");
        let once = pubsub(&gzip);
        for body in [
            format!(r#"{{"data_base64":"{}"}}"#, BASE64_STANDARD.encode(&once)),
            pubsub(once.as_bytes()),
            escaped(&once),
            logged(&once),
            logged(&logged(&escaped(&once))),
            logged(&once).replace(r#"\""#, r"\u0022"),
        ] {
            assert!(body.len() < MAX_LIGHT_BYTES && !is_light(body.as_bytes()), "{body}");
        }
    }

    #[test]
    fn the_usual_event_is_light() {
        let event =
            r#"{"specversion":"1.0","data":{"metadata":{"name":"a"},"data":{"page":"\u003cp\u003e\u0026 \u00e9"}}}"#;
        assert!(is_light(event.as_bytes()));
    }
}
