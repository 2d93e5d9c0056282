//! The two listeners and their routes.

mod body;
mod catalog;
mod connections;
mod console;
mod debug;
mod events;
mod listeners;
mod probes;
mod reading;
mod senders;
pub mod tls;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

pub use listeners::{Address, Listeners};
pub use senders::Guard;

use crate::fleet::{Fleet, Reloader};
use crate::intake::MAX_BATCH_BYTES;
use crate::object::name;
use crate::relay::{AuditError, Relay};
use probes::{Probed, Process};

pub struct Routes {
    main: Router,
    ops: Router,
}

impl Routes {
    pub fn of_worker(fleet: &Arc<Fleet>, reloader: Arc<Reloader>, address: SocketAddr, guard: Guard) -> Self {
        let shard = fleet.shard();
        let main = Router::new()
            .route("/", guard.around(post(events::receive)))
            .with_state(events::Inbox::start(fleet))
            .merge(console::routes())
            .merge(reading::routes(shard, address.ip().is_loopback()));
        let ops = Router::new()
            .route("/catalog-info.yaml", get(catalog::feed))
            .route("/debug/mirror", get(debug::mirror))
            .with_state(shard.clone());
        Self { main, ops }.with_probes(Probed { process: Process::Worker(fleet.clone()), reloader })
    }

    pub fn of_relay(relay: &Arc<Relay>, reloader: Arc<Reloader>, guard: Guard) -> Self {
        let main = Router::new().route("/audit", guard.around(post(audit))).with_state(relay.clone());
        Self { main, ops: Router::new() }.with_probes(Probed { process: Process::Relay(relay.clone()), reloader })
    }

    fn with_probes(self, probed: Probed) -> Self {
        Self { main: self.main.merge(probed.probes()), ops: self.ops.merge(probed.probes()).merge(probed.metrics()) }
    }
}

async fn audit(State(relay): State<Arc<Relay>>, request: Request) -> Response {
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

/// The token in the value of an Authorization header. It is never empty.
fn bearer(value: &str) -> Option<&str> {
    let (scheme, token) = value.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Whether the client says that it has this version.
fn is_cached(headers: &HeaderMap, etag: &str) -> bool {
    headers
        .get_all(http::header::IF_NONE_MATCH)
        .iter()
        .any(|known| known.to_str().is_ok_and(|known| known.contains(etag)))
}

/// One line, under 512 bytes: a Broker copies the body into a dead letter, and a long one can crash its dispatcher.
fn refuse(status: StatusCode, cause: impl ToString) -> Response {
    let mut line = name::printable(&cause.to_string());
    line.truncate(line.floor_char_boundary(500));
    let mut response = (status, line + "\n").into_response();
    if status == StatusCode::SERVICE_UNAVAILABLE {
        response.headers_mut().insert(http::header::RETRY_AFTER, 1.into());
    }
    response
}
