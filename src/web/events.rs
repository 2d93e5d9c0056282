//! `POST /`: the sink. An event goes into the mirror or, with Kafka, into the topic that every replica reads.

use std::sync::{Arc, LazyLock};

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use memchr::memmem::Finder;
use tokio::sync::Semaphore;

use super::{body, refuse};
use crate::intake::http::{self, Mode, Refusal};
use crate::intake::kafka::Record;
use crate::intake::{MAX_BATCH_BYTES, event, forward};
use crate::kafka::{AppendError, Kafka};
use crate::results::Outgoing;
use crate::telemetry::counters;
use crate::worker::Worker;

/// A larger body takes long enough to parse that other requests should not wait behind it.
const INLINE_BYTES: usize = 64 << 10;
/// Parsed, such a body takes many times its size. So they take turns, as they must for the engine anyway.
static HEAVY: Semaphore = Semaphore::const_new(2);

type Fault = (StatusCode, String);

pub async fn receive(State(worker): State<Arc<Worker>>, request: Request) -> Response {
    let (head, stream) = request.into_parts();
    let body = match body::read(stream, Mode::of_request(&head.headers).max_bytes()).await {
        Ok(body) => body,
        Err(problem) => {
            count(problem.outcome());
            return problem.into_response();
        }
    };
    // The body's share of the budget is held until Kafka has answered.
    let ((records, mut fault), _body) = if is_light(&body.bytes) {
        (take(&worker, &head.headers, &body.bytes), body)
    } else {
        let (turn, worker) = (HEAVY.acquire().await, worker.clone());
        let taking = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            (take(&worker, &head.headers, &body.bytes), body)
        });
        let Ok(taken) = taking.await else { return refuse(StatusCode::SERVICE_UNAVAILABLE, "stopping") };
        taken
    };
    if let Some(kafka) = &worker.kafka {
        // A 503 has the sender try again, so it goes before any other answer.
        fault = append(kafka, records).await.into_iter().chain(fault).max_by_key(|(status, _)| *status);
    }
    let Some((status, cause)) = fault else { return StatusCode::ACCEPTED.into_response() };
    // The sender has the answer and the metric has the count. Anybody can post, so the log stays quiet.
    tracing::debug!(cause, "refused an event");
    refuse(status, cause)
}

/// Short, and with no sign of gzip, raw or in base64.
fn is_light(body: &[u8]) -> bool {
    static ENCODED_GZIP: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("H4sI"));
    body.len() <= INLINE_BYTES && !body.starts_with(&[0x1f, 0x8b]) && ENCODED_GZIP.find(body).is_none()
}

fn count(outcome: &str) {
    counters().events.with_label_values(&[outcome]).inc();
}

/// Every good event of a batch is taken, or returned for Kafka. The fault is the first bad one's.
fn take(worker: &Arc<Worker>, headers: &HeaderMap, bytes: &Bytes) -> (Vec<Record>, Option<Fault>) {
    let (kinds, is_batch) = (worker.kinds(), Mode::of_request(headers) == Mode::Batch);
    let (mut records, mut first_fault, mut forwarded) = (Vec::new(), None, 0);
    for (index, envelope) in http::decode(headers, bytes).enumerate() {
        // Compressed events grow on their way to Kafka.
        let envelope = if forwarded > MAX_BATCH_BYTES { Err(Refusal::TooLarge) } else { envelope };
        let fault = match envelope {
            Err(Refusal::TooLarge) => {
                count("too_large");
                Some((StatusCode::PAYLOAD_TOO_LARGE, Refusal::TooLarge.to_string()))
            }
            Err(Refusal::Malformed(error)) => {
                count("malformed");
                Some((StatusCode::BAD_REQUEST, error.to_string()))
            }
            Ok(envelope) => {
                let to_forward = worker.kafka.as_ref().map(|_| envelope.clone());
                let intake = event::read(envelope, &kinds);
                let fault = intake.faults.first().map(|fault| (StatusCode::BAD_REQUEST, fault.to_string()));
                match to_forward.filter(|_| fault.is_none() || !intake.observations.is_empty()) {
                    Some(envelope) => {
                        let (event, data) = forward::without_secrets(envelope, &kinds);
                        forwarded += data.len();
                        records.push(Outgoing { event, data }.record());
                    }
                    None => worker.take(intake),
                }
                fault
            }
        };
        let place = || if is_batch { format!("event {}: ", index + 1) } else { String::new() };
        first_fault = first_fault.or(fault.map(|(status, cause)| (status, place() + &cause)));
    }
    (records, first_fault)
}

async fn append(kafka: &Kafka, records: Vec<Record>) -> Vec<Fault> {
    let outcomes =
        futures::future::join_all(records.into_iter().map(|record| kafka.append(&kafka.config.topic.0, record))).await;
    let fault = |error: AppendError| {
        count(if error.too_large { "too_large" } else { "overloaded" });
        (if error.too_large { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::SERVICE_UNAVAILABLE }, error.cause)
    };
    outcomes.into_iter().filter_map(Result::err).map(fault).collect()
}
