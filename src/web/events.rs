//! `POST /`: the sink. An event goes into the mirror or, with Kafka, into the topic that every replica reads.

use std::sync::{Arc, LazyLock};

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use memchr::memmem::Finder;
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::{body, refuse};
use crate::fleet::Fleet;
use crate::intake::http::{Mode, Refusal};
use crate::intake::kafka::Record;
use crate::intake::{MAX_BATCH_BYTES, event, forward, http};
use crate::kafka::{AppendError, Kafka};
use crate::publish::Outgoing;
use crate::telemetry::ClusterMetrics;

/// A larger body takes long enough to parse that other requests should not wait behind it.
const MAX_LIGHT_BYTES: usize = 64 << 10;
/// Parsed, such a body takes many times its size. So they take turns, as they must for the engine anyway.
static HEAVY: Semaphore = Semaphore::const_new(2);
/// How many light requests may wait, and how many are taken before other tasks have a turn.
const MAX_WAITING: usize = 1024;
const MAX_IN_A_ROW: usize = 64;

type Fault = (StatusCode, String);
type Taken = (Vec<Record>, Option<Fault>);

pub struct Inbox {
    fleet: Arc<Fleet>,
    light: mpsc::Sender<Posted>,
}

struct Posted {
    headers: HeaderMap,
    body: body::Whole,
    /// The body comes back, since its share of the budget is held until Kafka has answered.
    answer: oneshot::Sender<(Taken, body::Whole)>,
}

impl Inbox {
    pub fn start(fleet: &Arc<Fleet>) -> Arc<Self> {
        let (light, waiting) = mpsc::channel(MAX_WAITING);
        tokio::spawn(take_in_rows(fleet.clone(), waiting));
        Arc::new(Self { fleet: fleet.clone(), light })
    }

    /// None if the process is ending.
    async fn hand_over(&self, headers: HeaderMap, body: body::Whole) -> Option<(Taken, body::Whole)> {
        let (answer, answered) = oneshot::channel();
        let posted = Posted { headers, body, answer };
        if is_light(&posted.body.bytes) {
            self.light.send(posted).await.ok()?;
        } else {
            let (turn, fleet) = (HEAVY.acquire().await.ok()?, self.fleet.clone());
            tokio::task::spawn_blocking(move || {
                posted.take(&fleet);
                drop(turn);
            });
        }
        answered.await.ok()
    }
}

impl Posted {
    fn take(self, fleet: &Arc<Fleet>) {
        let _ = self.answer.send((take(fleet, &self.headers, &self.body.bytes), self.body));
    }
}

/// One after another, events find the engine unlocked and in the CPU's cache.
async fn take_in_rows(fleet: Arc<Fleet>, mut waiting: mpsc::Receiver<Posted>) {
    while let Some(first) = waiting.recv().await {
        // Requests that have arrived meanwhile get to join the row.
        tokio::task::yield_now().await;
        let row = std::iter::once(first).chain(std::iter::from_fn(|| waiting.try_recv().ok()));
        row.take(MAX_IN_A_ROW).for_each(|posted| posted.take(&fleet));
    }
}

pub async fn receive(State(inbox): State<Arc<Inbox>>, request: Request) -> Response {
    let (head, stream) = request.into_parts();
    let body = match body::read(stream, Mode::of_request(&head.headers).max_bytes()).await {
        Ok(body) => body,
        Err(problem) => {
            inbox.fleet.shard().metrics.count_event(problem.outcome());
            return problem.into_response();
        }
    };
    let Some(((records, mut fault), _body)) = inbox.hand_over(head.headers, body).await else {
        return refuse(StatusCode::SERVICE_UNAVAILABLE, "stopping");
    };
    if let Some(kafka) = &inbox.fleet.kafka {
        // A 503 has the sender try again, so it goes before any other answer.
        fault = append(kafka, records, &inbox.fleet.shard().metrics)
            .await
            .into_iter()
            .chain(fault)
            .max_by_key(|(status, _)| *status);
    }
    let Some((status, cause)) = fault else { return StatusCode::ACCEPTED.into_response() };
    // The sender has the answer and the metric has the count. Anybody can post, so the log stays quiet.
    tracing::debug!(cause, "refused an event");
    refuse(status, cause)
}

/// Short, and with no sign of gzip, raw or in base64.
fn is_light(body: &[u8]) -> bool {
    static ENCODED_GZIP: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("H4sI"));
    body.len() <= MAX_LIGHT_BYTES && !body.starts_with(&[0x1f, 0x8b]) && ENCODED_GZIP.find(body).is_none()
}

/// Every good event of a batch is taken, or returned for Kafka. The fault is the first bad one's.
fn take(fleet: &Arc<Fleet>, headers: &HeaderMap, bytes: &Bytes) -> Taken {
    let shard = fleet.shard();
    let snapshot = shard.snapshot();
    let is_batch = Mode::of_request(headers) == Mode::Batch;
    let (mut records, mut first_fault, mut forwarded) = (Vec::new(), None, 0);
    for (index, envelope) in http::decode(headers, bytes).enumerate() {
        // Compressed events grow on their way to Kafka.
        let envelope = if forwarded > MAX_BATCH_BYTES { Err(Refusal::TooLarge) } else { envelope };
        let fault = match envelope {
            Err(Refusal::TooLarge) => {
                shard.metrics.count_event("too_large");
                Some((StatusCode::PAYLOAD_TOO_LARGE, Refusal::TooLarge.to_string()))
            }
            Err(Refusal::Malformed(error)) => {
                shard.metrics.count_event("malformed");
                Some((StatusCode::BAD_REQUEST, error.to_string()))
            }
            Ok(envelope) => {
                let to_forward = fleet.kafka.as_ref().map(|_| envelope.clone());
                let intake = event::read(envelope, &snapshot.kinds, snapshot.listings());
                let fault = intake.faults.first().map(|fault| (StatusCode::BAD_REQUEST, fault.to_string()));
                match to_forward.filter(|_| fault.is_none() || !intake.observations.is_empty()) {
                    Some(envelope) => {
                        let (event, data) = forward::without_secrets(envelope, &snapshot.kinds);
                        forwarded += data.len();
                        records.push(Outgoing { event, data }.record());
                    }
                    None => shard.take(intake),
                }
                fault
            }
        };
        let place = || if is_batch { format!("event {}: ", index + 1) } else { String::new() };
        first_fault = first_fault.or(fault.map(|(status, cause)| (status, place() + &cause)));
    }
    (records, first_fault)
}

async fn append(kafka: &Kafka, records: Vec<Record>, metrics: &ClusterMetrics) -> Vec<Fault> {
    let outcomes =
        futures::future::join_all(records.into_iter().map(|record| kafka.append(&kafka.config.topic.0, record))).await;
    let fault = |error: AppendError| {
        metrics.count_event(if error.too_large { "too_large" } else { "overloaded" });
        (if error.too_large { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::SERVICE_UNAVAILABLE }, error.cause)
    };
    outcomes.into_iter().filter_map(Result::err).map(fault).collect()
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
        let wrapped = |bytes: &[u8]| format!(r#"{{"data_base64":"{}"}}"#, BASE64_STANDARD.encode(bytes));
        assert!(!is_light(&gzip) && !is_light(wrapped(&gzip).as_bytes()));
        assert!(is_light(wrapped(&gzip[3..]).as_bytes()));
    }
}
