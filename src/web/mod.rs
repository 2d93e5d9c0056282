//! The two listeners and their routes.

mod activity;
mod audit;
mod body;
mod catalog;
mod connections;
mod console;
mod debug;
mod destination;
mod events;
mod listeners;
mod probes;
mod reading;
mod senders;
pub mod tls;
mod uplinks;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

pub use listeners::{Address, Listeners};
pub use senders::Guard;

use crate::fleet::{Hub, Reloader, Standalone};
use crate::object::name;
use crate::relay::Relay;
use destination::Destination;
use probes::{Probed, Process};

pub struct Routes {
    main: Router,
    ops: Router,
}

impl Routes {
    pub fn of_worker(worker: &Arc<Standalone>, reloader: Arc<Reloader>, address: SocketAddr, guard: Guard) -> Self {
        let shard = worker.shard();
        let receive = async |State((worker, inbox)): State<(Arc<Standalone>, events::Inbox)>, request: Request| {
            inbox.receive(Destination::Worker(worker), request).await
        };
        let main = Router::new()
            .route("/", guard.around(post(receive)))
            .with_state((worker.clone(), events::Inbox::start()))
            .merge(console::routes())
            .merge(reading::routes(shard, address.ip().is_loopback()));
        let ops = Router::new()
            .route("/catalog-info.yaml", get(catalog::feed).with_state(worker.clone()))
            .route("/debug/mirror", get(debug::mirror))
            .with_state(shard.clone());
        Self { main, ops }.with_probes(Probed { process: Process::Worker(worker.clone()), reloader })
    }

    pub fn of_hub(hub: &Arc<Hub>, reloader: Arc<Reloader>, address: SocketAddr) -> Self {
        let misdirected = async || refuse(StatusCode::NOT_FOUND, "this is a hub; a member posts to /clusters/NAME");
        let main = Router::new()
            .route("/", post(misdirected))
            .route("/clusters/{cluster}", post(uplinks::receive).get(console::add_slash))
            .route("/clusters/{cluster}/", post(uplinks::receive))
            .with_state((hub.clone(), events::Inbox::start()))
            .merge(console::fleet_routes())
            .merge(reading::fleet::routes(hub, address.ip().is_loopback()));
        let ops = Router::new().route("/catalog-info.yaml", get(catalog::feed_of_fleet)).with_state(hub.clone());
        Self { main, ops }.with_probes(Probed { process: Process::Hub(hub.clone()), reloader })
    }

    pub fn of_relay(relay: &Arc<Relay>, reloader: Arc<Reloader>, guard: Guard) -> Self {
        let main = Router::new().route("/audit", guard.around(post(audit::receive))).with_state(relay.clone());
        Self { main, ops: Router::new() }.with_probes(Probed { process: Process::Relay(relay.clone()), reloader })
    }

    fn with_probes(self, probed: Probed) -> Self {
        let main = self.main.merge(probed.probes());
        let ops = self.ops.merge(probed.probes()).merge(probed.metrics());
        Self { main, ops }
    }
}

/// The token in the Authorization header. It is never empty.
fn bearer(headers: &HeaderMap) -> Option<&str> {
    let value = headers.get(http::header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = value.trim().split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") { Some(token.trim()) } else { None }
}

/// Whether the client says that it has this version.
fn is_cached(headers: &HeaderMap, etag: &str) -> bool {
    let mut known = headers.get_all(http::header::IF_NONE_MATCH).iter();
    known.any(|value| value.to_str().is_ok_and(|value| value.contains(etag)))
}

/// A refusal of one line, under 512 bytes. A Broker copies the body into the event for its dead letter sink, and a
/// long one can crash its dispatcher.
fn refuse(status: StatusCode, cause: impl ToString) -> Response {
    let mut line = name::printable(&cause.to_string());
    line.truncate(line.floor_char_boundary(500));
    let mut response = (status, line + "\n").into_response();
    if status == StatusCode::SERVICE_UNAVAILABLE {
        response.headers_mut().insert(http::header::RETRY_AFTER, 1.into());
    }
    response
}
