//! The catalog's feed. Backstage deletes what it is no longer told of, and keeps what it has when it is told
//! nothing. So a catalog that may be incomplete is never served.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::{CONTENT_TYPE, ETAG};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};

use super::refuse;
use crate::engine::Engine;
use crate::object::name;
use crate::shard::Shard;

pub fn refusal(engine: &Engine) -> Option<Response> {
    let config = &engine.world().setup.settings;
    let cause = if !config.catalog.enabled {
        "catalog.enabled is false"
    } else if config.cluster.paused {
        "cluster.paused is set"
    } else if engine.awaits_backstage() {
        "the catalog is incomplete: Backstage has not yet said what Components it has"
    } else if !engine.is_catalog_complete() {
        "the catalog is incomplete: it needs a listing of each of its kinds, by cluster access, a relay or --replay"
    } else {
        return None;
    };
    Some(refuse(StatusCode::SERVICE_UNAVAILABLE, cause))
}

pub async fn feed(State(shard): State<Arc<Shard>>, headers: HeaderMap) -> Response {
    let entities = {
        let engine = shard.engine();
        if let Some(refusal) = refusal(&engine) {
            return refusal;
        }
        engine.catalog().sorted()
    };
    let etag = format!("\"{}\"", name::digest(entities.iter().map(|entity| entity.json.as_bytes())));
    if super::is_cached(&headers, &etag) {
        return (StatusCode::NOT_MODIFIED, [(ETAG, etag)]).into_response();
    }
    let body: String = entities.iter().flat_map(|entity| ["---\n", &entity.json, "\n"]).collect();
    ([(CONTENT_TYPE, "application/yaml".to_owned()), (ETAG, etag)], body).into_response()
}
