//! `POST /`: the sink.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;

use super::{body, refuse};
use crate::intake::event;
use crate::intake::http::{self, Mode, Refusal};
use crate::telemetry::counters;
use crate::worker::Worker;

/// A larger body takes long enough to parse that other requests should not wait behind it.
const INLINE_BYTES: usize = 64 << 10;

pub async fn receive(State(worker): State<Arc<Worker>>, request: Request) -> Response {
    let (head, stream) = request.into_parts();
    let body = match body::read(stream, Mode::of_request(&head.headers).max_bytes()).await {
        Ok(body) => body,
        Err(problem) => {
            counters().events.with_label_values(&[problem.outcome()]).inc();
            return problem.into_response();
        }
    };
    if body.bytes.len() <= INLINE_BYTES {
        take(&worker, &head.headers, &body.bytes)
    } else {
        tokio::task::block_in_place(|| take(&worker, &head.headers, &body.bytes))
    }
}

/// Every good event of a batch is taken. The answer names the first bad one.
fn take(worker: &Arc<Worker>, headers: &HeaderMap, bytes: &Bytes) -> Response {
    let (kinds, is_batch, mut first_fault) = (worker.kinds(), Mode::of_request(headers) == Mode::Batch, None);
    for (index, envelope) in http::decode(headers, bytes).enumerate() {
        let fault = match envelope {
            Err(Refusal::TooLarge) => {
                counters().events.with_label_values(&["too_large"]).inc();
                Some((StatusCode::PAYLOAD_TOO_LARGE, Refusal::TooLarge.to_string()))
            }
            Err(Refusal::Malformed(error)) => {
                counters().events.with_label_values(&["malformed"]).inc();
                Some((StatusCode::BAD_REQUEST, error.to_string()))
            }
            Ok(envelope) => {
                let intake = event::read(envelope, &kinds);
                let fault = intake.faults.first().map(|fault| (StatusCode::BAD_REQUEST, fault.to_string()));
                worker.take(intake);
                fault
            }
        };
        let place = || if is_batch { format!("event {}: ", index + 1) } else { String::new() };
        first_fault = first_fault.or(fault.map(|(status, cause)| (status, place() + &cause)));
    }
    let Some((status, cause)) = first_fault else { return StatusCode::ACCEPTED.into_response() };
    // The sender has the answer and the metric has the count. Anybody can post, so the log stays quiet.
    tracing::debug!(cause, "refused an event");
    refuse(status, cause)
}
