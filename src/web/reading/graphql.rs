//! `POST /graphql`: one query or mutation.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::response::Response;
use serde_json::json;

use super::authenticator::Credential;
use super::{Reading, json, respond, status_of};
use crate::query::{Code, Fault, MAX_BODY_BYTES, Viewer};
use crate::telemetry::process_metrics;
use crate::web::body::{self, Problem};

pub async fn answer(State(reading): State<Arc<Reading>>, request: Request) -> Response {
    let identify = async |head: &Parts| reading.authenticator.viewer(head, Credential::of(head).as_ref()).await;
    answer_by(request, identify, async |viewer: &Viewer, query| reading.queries.answer(viewer, query).await).await
}

pub async fn answer_by(
    request: Request,
    identify: impl AsyncFnOnce(&Parts) -> Result<Viewer, Fault>,
    execute: impl AsyncFnOnce(&Viewer, async_graphql::Request) -> Result<async_graphql::Response, Fault>,
) -> Response {
    let (head, stream) = request.into_parts();
    // The body is read first, because a client that is still sending when it is refused sees a reset and not
    // the refusal.
    let body = body::read(stream, MAX_BODY_BYTES, &body::OF_QUERIES).await;
    let viewer = match identify(&head).await {
        Ok(viewer) => viewer,
        Err(fault) => return refusal(status_of(&fault), &fault),
    };
    // A form on another site can send any other type without the browser asking first.
    let content_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    if !content_type.is_some_and(|ty| ty.trim().eq_ignore_ascii_case("application/json")) {
        return refusal(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            &Code::BadArgument.because("the Content-Type must be application/json"),
        );
    }
    let request = match body {
        Ok(body) => serde_json::from_slice(&body.bytes).map_err(|error| {
            Code::BadArgument.because(format!("the body must be JSON like {{\"query\": \"…\"}}: {error}"))
        }),
        Err(Problem::TooLarge) => {
            return refusal(StatusCode::PAYLOAD_TOO_LARGE, &Code::Limit.because("a request may have 1 MiB"));
        }
        Err(Problem::Overloaded) => Err(Code::Overloaded.because("overloaded: try again shortly")),
        Err(_) => Err(Code::BadArgument.because("the body ended early, or took too long")),
    };
    let answered = match request {
        Ok(request) => execute(&viewer, request).await,
        Err(fault) => Err(fault),
    };
    let response = answered.and_then(|answer| respond(&viewer, &answer));
    response.unwrap_or_else(|fault| refusal(status_of(&fault), &fault))
}

pub fn count_refusal(fault: &Fault) {
    let outcome = match fault.code {
        Code::Unauthenticated => "unauthenticated",
        Code::Overloaded | Code::Unavailable => "overloaded",
        _ => "refused",
    };
    process_metrics().queries.with_label_values(&[outcome]).inc();
}

pub fn refusal(status: StatusCode, fault: &Fault) -> Response {
    count_refusal(fault);
    let mut response = json(status, json!({"errors": fault.errors()}).to_string().into());
    let headers = response.headers_mut();
    if status == StatusCode::UNAUTHORIZED {
        headers.insert(WWW_AUTHENTICATE, http::HeaderValue::from_static("Bearer"));
    } else if status == StatusCode::SERVICE_UNAVAILABLE {
        headers.insert(RETRY_AFTER, 1.into());
    }
    response
}
