//! `POST /audit`: where a relay takes the API server's audit webhook.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::{body, refuse};
use crate::intake::MAX_BATCH_BYTES;
use crate::relay::{AuditError, Relay};

pub async fn receive(State(relay): State<Arc<Relay>>, request: Request) -> Response {
    let body = match body::read(request.into_body(), MAX_BATCH_BYTES).await {
        Ok(body) => body,
        Err(problem) => return problem.into_response(),
    };
    match relay.publish_audit(&body.bytes).await {
        Ok(()) => StatusCode::OK.into_response(),
        Err(error @ AuditError::Malformed(_)) => refuse(StatusCode::BAD_REQUEST, error),
        Err(error) => refuse(StatusCode::SERVICE_UNAVAILABLE, error),
    }
}
