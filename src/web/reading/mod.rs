//! The routes by which people and portals read the mirror.

use std::sync::Arc;

use axum::Router;
use axum::routing::get;

use super::catalog;
use crate::worker::Worker;

/// `is_local`: the listener is bound to a loopback address.
pub fn routes(worker: &Arc<Worker>, is_local: bool) -> Router {
    let _ = is_local;
    Router::new().route("/v1/getEventMesh", get(catalog::event_mesh)).with_state(worker.clone())
}
