//! Tells a connection that makes progress from one that is idle.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;

/// Whether a connection makes progress. Bytes from the client do not count, or one could hold a connection by
/// trickling headers. A body has its own deadline.
#[derive(Default)]
pub struct Activity {
    handling: AtomicUsize,
    wrote: AtomicBool,
}

impl Activity {
    /// Whether there has been progress since the last call.
    pub fn take(&self) -> bool {
        self.wrote.swap(false, Relaxed) || self.handling.load(Relaxed) > 0
    }
}

/// A request, from its headers until its response is ready or it is given up.
pub struct RequestInProgress(Arc<Activity>);

impl RequestInProgress {
    pub fn new(activity: &Arc<Activity>) -> Self {
        activity.handling.fetch_add(1, Relaxed);
        Self(activity.clone())
    }
}

impl Drop for RequestInProgress {
    fn drop(&mut self) {
        self.0.handling.fetch_sub(1, Relaxed);
    }
}

/// A stream that notes its writes. It holds its place under the listener's bound, and so keeps it as a WebSocket.
pub struct WatchedStream {
    stream: TcpStream,
    pub activity: Arc<Activity>,
    _room: OwnedSemaphorePermit,
}

impl WatchedStream {
    pub fn new(stream: TcpStream, room: OwnedSemaphorePermit) -> Self {
        Self { stream, activity: Arc::default(), _room: room }
    }

    fn note_write(&self, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if written.is_ready() {
            self.activity.wrote.store(true, Relaxed);
        }
        written
    }
}

impl AsyncRead for WatchedStream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for WatchedStream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.note_write(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        self.note_write(written)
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
