//! The worker's routes on the ops listener.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::{CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::refuse;
use crate::object::{name, yaml};
use crate::worker::Worker;

/// Backstage deletes what a feed no longer lists, and keeps what it has when the feed fails.
/// So a catalog that may be incomplete is never served.
pub async fn catalog(State(worker): State<Arc<Worker>>, headers: HeaderMap) -> Response {
    let entities = {
        let engine = worker.engine();
        let config = &engine.world().setup.config;
        if !config.catalog.enabled {
            return refuse(StatusCode::SERVICE_UNAVAILABLE, "catalog.enabled is false");
        } else if config.cluster.paused {
            return refuse(StatusCode::SERVICE_UNAVAILABLE, "cluster.paused is set");
        } else if !engine.is_catalog_complete() {
            let cause = "the catalog is incomplete: it needs cluster access, a relay's listing or --replay";
            return refuse(StatusCode::SERVICE_UNAVAILABLE, cause);
        }
        engine.catalog().sorted()
    };
    let etag = format!("\"{}\"", name::digest(entities.iter().map(|entity| entity.json.as_bytes())));
    if headers.get(IF_NONE_MATCH).is_some_and(|known| known.to_str().is_ok_and(|known| known.contains(&etag))) {
        return (StatusCode::NOT_MODIFIED, [(ETAG, etag)]).into_response();
    }
    let render = || entities.iter().map(|entity| format!("---\n{}", yaml::write(&entity.value()))).collect::<String>();
    ([(CONTENT_TYPE, "application/yaml".to_owned()), (ETAG, etag)], tokio::task::block_in_place(render)).into_response()
}

pub async fn mirror(State(worker): State<Arc<Worker>>) -> Response {
    let engine = worker.engine();
    let mirror = engine.world().mirror;
    let kinds = mirror.kinds().iter().map(|spec| {
        let kind = &spec.kind;
        (
            spec.group_resource(),
            json!({"count": mirror.count(kind), "digest": mirror.digest(kind), "listed": mirror.is_listed(kind)}),
        )
    });
    ([(CONTENT_TYPE, "application/json")], format!("{:#}\n", kinds.collect::<Value>())).into_response()
}
