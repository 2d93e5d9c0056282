//! Accepts connections, bounds their number, and closes those that make no progress.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::http::Request;
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::senders::{Certified, RateLimitedLog};
use super::tls;
use crate::disk::Rotating;
use crate::settings::Connections;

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
                open.spawn(self.clone().greet(socket, stop.child_token()));
            }
        }
        drop(listener);
        open.close();
        open.wait().await;
    }

    /// Beyond the bound, clients wait in the kernel's backlog.
    async fn accept(&self, listener: &TcpListener) -> Option<Socket> {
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
        let _room = self.room.clone().acquire_owned().await.ok()?;
        let _ = stream.set_nodelay(true);
        Some(Socket { stream, activity: Arc::default(), _room })
    }

    fn is_crowded(&self) -> bool {
        self.room.available_permits() == 0
    }

    fn patience(&self) -> Duration {
        if self.is_crowded() { self.timeout.min(CROWDED_TIMEOUT) } else { self.timeout }
    }

    async fn greet(self: Arc<Self>, socket: Socket, stop: CancellationToken) {
        let activity = socket.activity.clone();
        let Some(tls) = self.tls.as_ref().map(|tls| tls.get().server) else {
            return self.converse(socket, activity, None, &stop).await;
        };
        let (started, mut handshake) = (Instant::now(), TlsAcceptor::from(tls.clone()).accept(socket));
        let shaken = loop {
            match tokio::time::timeout(TICK, &mut handshake).await {
                Ok(shaken) => break shaken,
                Err(_) if stop.is_cancelled() || started.elapsed() >= self.patience() => return,
                Err(_) => {}
            }
        };
        match shaken {
            Ok(stream) => {
                let certified_by = stream.get_ref().1.peer_certificates().map(|_| tls);
                self.converse(stream, activity, certified_by, &stop).await;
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
    async fn converse(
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
            let (handling, response) = (Handling::new(&activity), self.routes.call(request));
            async move {
                let _handling = handling;
                response.await
            }
        });
        let mut connection = pin!(self.http.serve_connection_with_upgrades(TokioIo::new(stream), service));
        let (mut stopped, mut ticks) = (pin!(stop.cancelled()), interval_at(Instant::now() + TICK, TICK));
        // A process that was frozen has not watched its clients idle.
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut idle, mut closing) = (Duration::ZERO, false);
        loop {
            tokio::select! {
                biased;
                _ = connection.as_mut() => return,
                () = stopped.as_mut(), if !closing => {}
                _ = ticks.tick() => {
                    idle = if activity.take() { Duration::ZERO } else { idle + TICK };
                    if closing && idle > self.patience() {
                        return;
                    }
                    if closing || idle < self.patience() && !self.is_outdated(certified_by.as_ref()) {
                        continue;
                    }
                }
            }
            connection.as_mut().graceful_shutdown();
            closing = true;
        }
    }

    /// A certificate is checked once for each connection, so a connection must not outlast the CA that vouched for it.
    fn is_outdated(&self, certified_by: Option<&Arc<ServerConfig>>) -> bool {
        certified_by.zip(self.tls.as_ref()).is_some_and(|(then, tls)| !Arc::ptr_eq(then, &tls.get().server))
    }
}

/// Bytes from the client do not count, or one could hold a connection by trickling headers. A body has its own deadline.
#[derive(Default)]
struct Activity {
    handling: AtomicUsize,
    wrote: AtomicBool,
}

impl Activity {
    /// Whether there has been any since the last call.
    fn take(&self) -> bool {
        self.wrote.swap(false, Relaxed) || self.handling.load(Relaxed) > 0
    }
}

/// A request, from its headers until its response is ready or it is given up.
struct Handling(Arc<Activity>);

impl Handling {
    fn new(activity: &Arc<Activity>) -> Self {
        activity.handling.fetch_add(1, Relaxed);
        Self(activity.clone())
    }
}

impl Drop for Handling {
    fn drop(&mut self) {
        self.0.handling.fetch_sub(1, Relaxed);
    }
}

/// It holds its own place under the bound, and so keeps it as a WebSocket.
struct Socket {
    stream: TcpStream,
    activity: Arc<Activity>,
    _room: OwnedSemaphorePermit,
}

impl Socket {
    fn noted(&self, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if written.is_ready() {
            self.activity.wrote.store(true, Relaxed);
        }
        written
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.noted(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        self.noted(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
