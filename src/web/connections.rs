//! Accepts connections, bounds their number, and closes those that make no progress.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::Request;
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::activity::{Activity, RequestInProgress, WatchedStream};
use super::senders::Certified;
use super::tls;
use crate::disk::Rotating;
use crate::settings::Connections;
use crate::telemetry::RateLimitedLog;

/// How often each connection is looked at. That costs less than a timer for each request.
const TICK: Duration = Duration::from_secs(1);
/// While there is no room, idle connections make way for those that wait.
const CROWDED_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Server {
    routes: TowerToHyperService<Router>,
    http: Builder<TokioExecutor>,
    tls: Option<Rotating<tls::Loaded>>,
    room: Arc<Semaphore>,
    timeout: Duration,
    accept_log: RateLimitedLog,
    handshake_log: RateLimitedLog,
}

impl Server {
    pub fn new(routes: Router, limits: Connections, tls: Option<Rotating<tls::Loaded>>) -> Arc<Self> {
        Arc::new(Self {
            // This builds each route once, and not for every request.
            routes: TowerToHyperService::new(routes.with_state(())),
            http: Builder::new(TokioExecutor::new()),
            tls,
            room: Arc::new(Semaphore::new(limits.max.get().into())),
            timeout: limits.timeout.0,
            accept_log: RateLimitedLog::default(),
            handshake_log: RateLimitedLog::default(),
        })
    }

    /// Returns once `stop` has been cancelled and the requests under way have ended.
    pub async fn run(self: Arc<Self>, listener: TcpListener, stop: CancellationToken) {
        let open = TaskTracker::new();
        while let Some(accepted) = stop.run_until_cancelled(self.accept(&listener)).await {
            if let Some(socket) = accepted {
                open.spawn(self.clone().serve_socket(socket, stop.child_token()));
            }
        }
        drop(listener);
        open.close();
        open.wait().await;
    }

    /// Beyond the bound, clients wait in the kernel's backlog.
    async fn accept(&self, listener: &TcpListener) -> Option<WatchedStream> {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => return None,
            Err(error) => {
                if self.accept_log.is_due() {
                    tracing::error!("cannot accept a connection: {error}");
                }
                sleep(Duration::from_millis(100)).await;
                return None;
            }
        };
        if self.is_crowded() && self.accept_log.is_due() {
            tracing::warn!("a listener has all the connections that it may, so new ones wait; see connections.max");
        }
        let room = self.room.clone().acquire_owned().await.ok()?;
        let _ = stream.set_nodelay(true);
        Some(WatchedStream::new(stream, room))
    }

    fn is_crowded(&self) -> bool {
        self.room.available_permits() == 0
    }

    fn idle_timeout(&self) -> Duration {
        if self.is_crowded() { self.timeout.min(CROWDED_TIMEOUT) } else { self.timeout }
    }

    /// Does the TLS handshake, if there is to be one, and then serves HTTP.
    async fn serve_socket(self: Arc<Self>, socket: WatchedStream, stop: CancellationToken) {
        let activity = socket.activity.clone();
        let Some(tls) = self.tls.as_ref().map(|tls| tls.get().server) else {
            self.serve_http(socket, activity, None, &stop).await;
            return;
        };
        let started = Instant::now();
        let mut handshake = TlsAcceptor::from(tls.clone()).accept(socket);
        let outcome = loop {
            match tokio::time::timeout(TICK, &mut handshake).await {
                Ok(outcome) => break outcome,
                Err(_) if stop.is_cancelled() || started.elapsed() >= self.idle_timeout() => return,
                Err(_) => {}
            }
        };
        match outcome {
            Ok(stream) => {
                let (_, session) = stream.get_ref();
                let certified_by = if session.peer_certificates().is_some() { Some(tls) } else { None };
                self.serve_http(stream, activity, certified_by, &stop).await;
            }
            // A TCP probe ends like this.
            Err(error) if matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset) => {}
            Err(error) if self.handshake_log.is_due() => {
                tracing::warn!("a TLS handshake failed: {error}; this is logged once a minute at most");
            }
            Err(_) => {}
        }
    }

    /// Returns when the connection has ended or become a WebSocket.
    async fn serve_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        activity: Arc<Activity>,
        certified_by: Option<Arc<ServerConfig>>,
        stop: &CancellationToken,
    ) {
        let service = service_fn(|mut request: Request<Incoming>| {
            if certified_by.is_some() {
                request.extensions_mut().insert(Certified);
            }
            let in_progress = RequestInProgress::new(&activity);
            let response = self.routes.call(request);
            async move {
                let _in_progress = in_progress;
                response.await
            }
        });
        let mut connection = pin!(self.http.serve_connection_with_upgrades(TokioIo::new(stream), service));
        let mut stopped = pin!(stop.cancelled());
        let mut ticks = interval_at(Instant::now() + TICK, TICK);
        // A process that was frozen has not watched its clients idle.
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut idle = Duration::ZERO;
        let mut is_closing = false;
        loop {
            tokio::select! {
                biased;
                _ = connection.as_mut() => return,
                () = stopped.as_mut(), if !is_closing => {}
                _ = ticks.tick() => {
                    idle = if activity.take() { Duration::ZERO } else { idle + TICK };
                    if is_closing && idle > self.idle_timeout() {
                        return;
                    }
                    if is_closing {
                        continue;
                    }
                    if idle < self.idle_timeout() && !self.is_outdated(certified_by.as_ref()) {
                        continue;
                    }
                }
            }
            connection.as_mut().graceful_shutdown();
            is_closing = true;
        }
    }

    /// A certificate is checked once for each connection, so a connection must not outlast the CA that vouched for it.
    fn is_outdated(&self, certified_by: Option<&Arc<ServerConfig>>) -> bool {
        let (Some(then), Some(tls)) = (certified_by, &self.tls) else { return false };
        !Arc::ptr_eq(then, &tls.get().server)
    }
}
