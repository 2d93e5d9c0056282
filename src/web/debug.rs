//! `/debug/mirror`: enough to tell whether two replicas agree.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::shard::Shard;

pub async fn mirror(State(shard): State<Arc<Shard>>) -> Response {
    let engine = shard.engine();
    let mirror = engine.world().mirror;
    let kinds = mirror.kinds().iter().map(|spec| {
        let kind = &spec.kind;
        let state =
            json!({"count": mirror.count(kind), "digest": mirror.digest(kind), "listed": mirror.is_listed(kind)});
        (spec.group_resource(), state)
    });
    ([(CONTENT_TYPE, "application/json")], format!("{:#}\n", kinds.collect::<Value>())).into_response()
}
