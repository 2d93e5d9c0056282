//! Binding the two listeners, and serving on them until a stop.

use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::time::Duration;

use anyhow::Context;
use tokio::net::{TcpListener, lookup_host};
use tokio_util::sync::CancellationToken;

use super::connections::Server;
use super::{Routes, tls};
use crate::disk::Rotating;
use crate::settings::Connections;

/// How long a stop waits for requests under way.
const GRACE: Duration = Duration::from_secs(5);
/// The ops listener has a bound of its own, so that a crowd of senders keeps out no scrape.
const OPS_CONNECTIONS: NonZeroU16 = NonZeroU16::new(256).unwrap();

/// An address to listen on. It is resolved once, so that what is judged to be loopback is what gets bound.
pub struct Address {
    pub given: String,
    flag: &'static str,
    resolved: Vec<SocketAddr>,
}

impl Address {
    pub async fn resolve(given: &str, flag: &'static str) -> anyhow::Result<Self> {
        // `:8080` is how Go programs say all interfaces.
        let given = if given.starts_with(':') { format!("0.0.0.0{given}") } else { given.to_owned() };
        let mut address = Self { given, flag, resolved: Vec::new() };
        let resolved = lookup_host(&address.given).await.with_context(|| address.failure())?.collect();
        address.resolved = resolved;
        Ok(address)
    }

    pub fn is_loopback(&self) -> bool {
        self.resolved.iter().all(|address| address.ip().is_loopback())
    }

    async fn bind(&self) -> anyhow::Result<TcpListener> {
        TcpListener::bind(&self.resolved[..]).await.with_context(|| self.failure())
    }

    fn failure(&self) -> String {
        format!("cannot listen on {}; choose another with {}", self.given, self.flag)
    }
}

pub struct Listeners {
    main: TcpListener,
    ops: TcpListener,
    limits: Connections,
    tls: Option<Rotating<tls::Loaded>>,
}

impl Listeners {
    pub async fn bind(
        main: &Address,
        ops: &Address,
        limits: Connections,
        tls: Option<Rotating<tls::Loaded>>,
    ) -> anyhow::Result<Self> {
        Ok(Self { main: main.bind().await?, ops: ops.bind().await?, limits, tls })
    }

    pub fn addresses(&self) -> std::io::Result<(SocketAddr, SocketAddr)> {
        Ok((self.main.local_addr()?, self.ops.local_addr()?))
    }

    /// Returns once `stop` has been cancelled and the main listener's requests have ended. The ops listener stays.
    pub async fn serve(self, routes: Routes, stop: CancellationToken) -> anyhow::Result<()> {
        let (listen, ops) = self.addresses()?;
        tracing::info!(%listen, %ops, tls = self.tls.is_some(), "listening");
        let ops_limits = Connections { max: OPS_CONNECTIONS, ..self.limits };
        tokio::spawn(Server::new(routes.ops, ops_limits, None).run(self.ops, CancellationToken::new()));
        let grace_has_passed = async {
            stop.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            () = Server::new(routes.main, self.limits, self.tls).run(self.main, stop.clone()) => {}
            () = grace_has_passed => {}
        }
        Ok(())
    }
}
