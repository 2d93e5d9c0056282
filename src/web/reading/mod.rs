//! The routes by which people and portals read the mirror.

mod door;
mod graphql;
mod socket;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::{catalog, refuse};
use crate::query::{Code, Fault, Queries, Quota};
use crate::shard::Shard;
use door::Door;

struct Reading {
    shard: Arc<Shard>,
    door: Door,
    queries: Queries,
    /// Those that have yet to say who they are count as one user.
    sockets: Quota,
}

/// `is_local`: the listener is bound to a loopback address.
pub fn routes(shard: &Arc<Shard>, is_local: bool) -> Router {
    let reading = Reading {
        shard: shard.clone(),
        door: Door::new(shard, is_local),
        queries: Queries::new(shard),
        sockets: Quota::new("WebSockets", 500, 100),
    };
    let router = Router::new().route("/graphql", get(socket::open).post(graphql::answer));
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
fn json(status: StatusCode, body: Vec<u8>) -> Response {
    (status, [(CONTENT_TYPE, "application/json"), (CACHE_CONTROL, "no-store")], body).into_response()
}

async fn event_mesh(State(reading): State<Arc<Reading>>, request: Request) -> Response {
    let (head, _) = request.into_parts();
    let answer = async {
        let viewer = reading.door.admit_to_mesh(&head).await?;
        let refusal = catalog::refusal(&reading.shard.engine());
        Ok(match refusal {
            Some(refusal) => refusal,
            None => json(StatusCode::OK, reading.queries.backstage_mesh(&viewer).await?.to_string().into()),
        })
    };
    answer.await.unwrap_or_else(|fault: Fault| refuse(status_of(&fault), fault.message))
}
