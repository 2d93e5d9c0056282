//! Reads a request's body within limits of size, time and total memory.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::refuse;
use crate::intake::http::Refusal;

/// The bytes that all bodies of events may have while they are being read or handled.
pub static OF_EVENTS: Semaphore = Semaphore::const_new(96 << 20);
/// The same for queries. They are read before their sender is known, and must not crowd out events.
pub static OF_QUERIES: Semaphore = Semaphore::const_new(32 << 20);
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a refused body is still read. A client that is still sending when the connection closes sees a reset and
/// not the refusal.
const DISCARD_FOR: Duration = Duration::from_secs(2);

/// A whole body. It holds its share of the budget until it is dropped.
pub struct Whole {
    pub bytes: Bytes,
    _share: Option<SemaphorePermit<'static>>,
}

#[derive(Debug, Clone, Copy)]
pub enum Problem {
    TooLarge,
    Overloaded,
    CutShort,
}

impl Problem {
    /// The label for `chandler_events_total`.
    pub fn outcome(self) -> &'static str {
        match self {
            Self::TooLarge => "too_large",
            Self::Overloaded => "overloaded",
            Self::CutShort => "malformed",
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        match self {
            Self::TooLarge => refuse(StatusCode::PAYLOAD_TOO_LARGE, Refusal::TooLarge),
            Self::Overloaded => refuse(StatusCode::SERVICE_UNAVAILABLE, "overloaded: try again shortly"),
            Self::CutShort => refuse(StatusCode::BAD_REQUEST, "the body ended early, or took more than 30 s"),
        }
    }
}

pub async fn read(mut body: Body, limit: usize, budget: &'static Semaphore) -> Result<Whole, Problem> {
    let read = timeout(READ_TIMEOUT, collect(&mut body, limit, budget)).await.unwrap_or(Err(Problem::CutShort));
    if matches!(read, Err(Problem::TooLarge | Problem::Overloaded)) {
        discard(&mut body).await;
    }
    read
}

pub async fn discard(body: &mut Body) {
    let _ = timeout(DISCARD_FOR, async { while let Some(Ok(_)) = body.frame().await {} }).await;
}

async fn collect(body: &mut Body, limit: usize, budget: &'static Semaphore) -> Result<Whole, Problem> {
    if body.size_hint().lower() > limit as u64 {
        return Err(Problem::TooLarge);
    }
    let mut bytes = Vec::new();
    let mut share: Option<SemaphorePermit<'static>> = None;
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame.map_err(|_| Problem::CutShort)?.into_data() else { continue };
        if bytes.len() + chunk.len() > limit {
            return Err(Problem::TooLarge);
        }
        let size = u32::try_from(chunk.len()).map_err(|_| Problem::TooLarge)?;
        let permit = budget.try_acquire_many(size).map_err(|_| Problem::Overloaded)?;
        match &mut share {
            Some(held) => held.merge(permit),
            None => share = Some(permit),
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Whole { bytes: bytes.into(), _share: share })
}
