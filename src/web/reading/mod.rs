//! The routes by which people and portals read the mirror.

mod authenticator;
pub mod fleet;
mod forwarding;
mod graphql;
mod socket;

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use serde::Serialize;

use super::{catalog, refuse};
use crate::query::{Code, Fault, Queries, Quota, Slot, Viewer, counted_bytes};
use crate::shard::Shard;
use authenticator::{Authenticator, Credential};

/// The open WebSockets. Those whose client has yet to say who it is count as one user.
static SOCKETS: LazyLock<Quota> = LazyLock::new(|| Quota::new("WebSockets", 500, 100));
/// Answers that their clients have yet to take. A WebSocket counts with its longest message, since its buffer keeps
/// that size.
static UNREAD: LazyLock<Quota> = LazyLock::new(|| Quota::of_mebibytes("unread answers", 128, 96));

/// For one cluster.
struct Reading {
    authenticator: Authenticator,
    queries: Arc<Queries>,
}

/// An answer that has its room among the unread ones until the last of it is sent.
struct UnreadAnswer {
    body: Vec<u8>,
    _room: Slot,
}

impl AsRef<[u8]> for UnreadAnswer {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}

fn respond(viewer: &Viewer, answer: &impl Serialize) -> Result<Response, Fault> {
    let body = serde_json::to_vec(answer).unwrap_or_default();
    let room = UNREAD.empty_slot(viewer.name()).grown_to(counted_bytes(body.len()))?;
    Ok(json(StatusCode::OK, Bytes::from_owner(UnreadAnswer { body, _room: room })))
}

/// `is_local`: the listener is bound to a loopback address.
pub fn routes(shard: &Arc<Shard>, is_local: bool) -> Router {
    let authenticator = Authenticator { shard: shard.clone(), hub: None, is_local };
    let reading = Reading { authenticator, queries: Queries::new(shard).into() };
    let router = Router::new().route("/graphql", get(socket::open).post(graphql::answer));
    let router = router.route("/v1/namespaces/{namespace}/asyncapi.json", get(asyncapi));
    router.route("/v1/getEventMesh", get(event_mesh)).with_state(Arc::new(reading))
}

fn status_of(fault: &Fault) -> StatusCode {
    match fault.code {
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::Forbidden => StatusCode::FORBIDDEN,
        Code::Overloaded | Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::BAD_REQUEST,
    }
}

/// Each viewer's answer is their own, so no cache may keep it.
fn json(status: StatusCode, body: Bytes) -> Response {
    (status, [(CONTENT_TYPE, "application/json"), (CACHE_CONTROL, "no-store")], body).into_response()
}

fn or_refusal(response: Result<Response, Fault>) -> Response {
    response.unwrap_or_else(|fault| refuse(status_of(&fault), fault.message))
}

fn check_catalog(reading: &Reading) -> Result<(), Fault> {
    catalog::read_if_servable(&reading.authenticator.shard, |_| ()).map_err(|cause| Code::Unavailable.because(cause))
}

async fn event_mesh(State(reading): State<Arc<Reading>>, head: Parts) -> Response {
    let response = async {
        let viewer = reading.authenticator.viewer_for_mesh(&head).await?;
        check_catalog(&reading)?;
        respond(&viewer, &reading.queries.backstage_mesh(&viewer).await?)
    };
    or_refusal(response.await)
}

async fn asyncapi(State(reading): State<Arc<Reading>>, Path(namespace): Path<String>, head: Parts) -> Response {
    let response = async {
        let viewer = reading.authenticator.viewer(&head, Credential::of(&head).as_ref()).await?;
        check_catalog(&reading)?;
        respond(&viewer, &reading.queries.asyncapi(&viewer, &namespace).await?)
    };
    or_refusal(response.await)
}
