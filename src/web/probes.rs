//! `/healthz`, `/readyz` and `/metrics`. None of them waits for the engine.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::refuse;
use crate::fleet::{Hub, Reloader, Standalone};
use crate::relay::Relay;
use crate::telemetry;

#[derive(Clone)]
pub enum Process {
    Worker(Arc<Standalone>),
    Hub(Arc<Hub>),
    Relay(Arc<Relay>),
}

#[derive(Clone)]
pub struct Probed {
    pub process: Process,
    pub reloader: Arc<Reloader>,
}

impl Probed {
    pub fn probes(&self) -> Router {
        Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readiness)).with_state(self.clone())
    }

    pub fn metrics(&self) -> Router {
        Router::new().route("/metrics", get(metrics)).with_state(self.clone())
    }
}

async fn readiness(State(probed): State<Probed>) -> Response {
    let is_ready = match &probed.process {
        Process::Worker(worker) => worker.is_ready(),
        Process::Hub(hub) => hub.is_ready(),
        Process::Relay(relay) => relay.is_ready(),
    };
    if is_ready {
        "ok\n".into_response()
    } else {
        refuse(StatusCode::SERVICE_UNAVAILABLE, "not ready: still listing, stopping, or replaced by another revision")
    }
}

async fn metrics(State(probed): State<Probed>) -> Response {
    let mut families = match &probed.process {
        Process::Worker(worker) => worker.gather_metrics().await,
        Process::Hub(hub) => hub.gather_metrics(),
        Process::Relay(relay) => relay.gather_metrics(),
    };
    families.extend(probed.reloader.gather_metrics());
    ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], telemetry::render(families)).into_response()
}
