//! The two listeners and their routes.

mod body;
mod catalog;
mod console;
mod debug;
mod events;
mod reading;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::intake::MAX_BATCH_BYTES;
use crate::object::name;
use crate::relay::{AuditError, Relay};
use crate::telemetry::Snapshot;
use crate::worker::{Reloader, Worker};

/// How long a stop waits for requests under way.
const GRACE: Duration = Duration::from_secs(5);

pub struct Listeners {
    main: TcpListener,
    ops: TcpListener,
}

pub struct Routes {
    main: Router,
    ops: Router,
}

impl Listeners {
    pub async fn bind(main: &str, ops: &str) -> anyhow::Result<Self> {
        let bind = async |address: &str, flag: &str| {
            // `:8080` is how Go programs say all interfaces.
            let address = if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.to_owned() };
            TcpListener::bind(&address)
                .await
                .with_context(|| format!("cannot listen on {address}; choose another with {flag}"))
        };
        Ok(Self { main: bind(main, "--listen").await?, ops: bind(ops, "--ops-listen").await? })
    }

    pub fn addresses(&self) -> std::io::Result<(SocketAddr, SocketAddr)> {
        Ok((self.main.local_addr()?, self.ops.local_addr()?))
    }

    /// Returns once `stop` has been cancelled and the main listener's requests have ended. Metrics are served on.
    pub async fn serve(self, routes: Routes, stop: CancellationToken) -> anyhow::Result<()> {
        let (listen, ops) = self.addresses()?;
        tracing::info!(%listen, %ops, "listening");
        tokio::spawn(axum::serve(self.ops, routes.ops).into_future());
        let listener = self.main.tap_io(|stream| _ = stream.set_nodelay(true));
        let main = axum::serve(listener, routes.main).with_graceful_shutdown(stop.clone().cancelled_owned());
        tokio::select! {
            ended = main => Ok(ended?),
            () = async { stop.cancelled().await; tokio::time::sleep(GRACE).await } => Ok(()),
        }
    }
}

impl Routes {
    pub fn of_worker(worker: &Arc<Worker>, reloader: Arc<Reloader>, address: SocketAddr) -> Self {
        let main = Router::new().route("/", post(events::receive)).with_state(worker.clone());
        let main = main.merge(console::routes()).merge(reading::routes(worker, address.ip().is_loopback()));
        let ops =
            Router::new().route("/catalog-info.yaml", get(catalog::feed)).route("/debug/mirror", get(debug::mirror));
        let (probed, measured) = (worker.clone(), worker.clone());
        let routes = Self { main, ops: ops.with_state(worker.clone()) };
        routes.with_probes(
            move || probed.engine().is_ready(),
            move |snapshot| {
                measured.measure(snapshot);
                reloader.measure(snapshot);
            },
        )
    }

    pub fn of_relay(relay: &Arc<Relay>, reloader: Arc<Reloader>) -> Self {
        let main = Router::new().route("/audit", post(audit)).with_state(relay.clone());
        let (probed, measured) = (relay.clone(), relay.clone());
        Self { main, ops: Router::new() }.with_probes(
            move || probed.is_ready(),
            move |snapshot| {
                measured.measure(snapshot);
                reloader.measure(snapshot);
            },
        )
    }

    fn with_probes(
        self,
        is_ready: impl Fn() -> bool + Clone + Send + Sync + 'static,
        measure: impl Fn(&Snapshot) + Clone + Send + Sync + 'static,
    ) -> Self {
        let ready = move || async move {
            if is_ready() {
                "ok\n".into_response()
            } else {
                refuse(StatusCode::SERVICE_UNAVAILABLE, "not ready: still listing, or stopping")
            }
        };
        let metrics = move || async move {
            let snapshot = Snapshot::default();
            measure(&snapshot);
            ([(http::header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], snapshot.render())
        };
        let probes = Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready));
        Self { main: self.main.merge(probes.clone()), ops: self.ops.merge(probes).route("/metrics", get(metrics)) }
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
