//! `POST /audit`: where a relay takes the API server's audit webhook.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::{body, refuse};
use crate::intake::MAX_BATCH_BYTES;
use crate::intake::http::check_encoding;
use crate::relay::{AuditError, Relay};

pub async fn receive(State(relay): State<Arc<Relay>>, request: Request) -> Response {
    let (head, stream) = request.into_parts();
    let body = match body::read(stream, MAX_BATCH_BYTES, &body::OF_EVENTS).await {
        Ok(body) => body,
        Err(problem) => return problem.into_response(),
    };
    if let Err(error) = check_encoding(&head.headers) {
        return refuse(StatusCode::BAD_REQUEST, error);
    }
    match relay.publish_audit(&body.bytes).await {
        Ok(()) => StatusCode::OK.into_response(),
        Err(error @ AuditError::Malformed(_)) => refuse(StatusCode::BAD_REQUEST, error),
        Err(error) => refuse(StatusCode::SERVICE_UNAVAILABLE, error),
    }
}
