//! Where a server listens, and whether the config lets it.

use std::sync::Arc;

use super::Exit;
use crate::cluster::Cluster;
use crate::settings::{Checks, ProcessSettings};
use crate::telemetry::ClusterMetrics;
use crate::web::{Address, Guard, Listeners, tls};

#[derive(clap::Args)]
pub struct Listen {
    /// Where to take requests [default: 127.0.0.1:8080, or all interfaces on $PORT]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<String>,
    /// Where to serve metrics
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9464", value_parser = address)]
    ops_listen: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ServerRole {
    Worker,
    /// It knows each sender by its cluster's token, and takes only TLS from `senders.worker`.
    Hub,
    Relay,
}

fn address(text: &str) -> Result<String, &'static str> {
    let has_port = text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    if has_port { Ok(text.to_owned()) } else { Err("write it as HOST:PORT, like 127.0.0.1:8080") }
}

impl Listen {
    pub async fn bind(
        &self,
        process: &ProcessSettings,
        role: ServerRole,
        cluster: Option<&Cluster>,
        metrics: &Arc<ClusterMetrics>,
    ) -> Result<(Listeners, Guard), Exit> {
        let (name, chosen) = match role {
            ServerRole::Worker | ServerRole::Hub => ("worker", &process.senders.worker),
            ServerRole::Relay => ("relay", &process.senders.relay),
        };
        let key = match role {
            ServerRole::Worker | ServerRole::Hub => "senders.worker",
            ServerRole::Relay => "senders.relay",
        };
        let main = Address::resolve(&self.main_address()?, "--listen").await?;
        if chosen.is_none() && !main.is_loopback() && role != ServerRole::Hub {
            return Err(Exit::usage(format!(
                "{} is not a loopback address, so the config must say who may send: set {key}.oidc, .tokenFile or .tls, \
                 or write `senders: {{{name}: none}}` to let in anybody who can connect. See docs/senders.md",
                main.given
            )));
        }
        let checks: Checks = chosen.clone().unwrap_or_default();
        let guard = Guard::new(key, &checks, cluster.cloned(), metrics.clone()).map_err(Exit::usage)?;
        if checks.tls.is_some() && checks.admits_anybody() && role != ServerRole::Hub {
            tracing::warn!(
                "{key}.tls has no clientCaFile and there is no token check, so anybody who can connect may send"
            );
        }
        let tls = checks.tls.map(tls::load_rotating).transpose();
        let tls = tls.map_err(|error| Exit::usage(format!("{key}.tls: {error:#}")))?;
        let ops = Address::resolve(&self.ops_listen, "--ops-listen").await?;
        Ok((Listeners::bind(&main, &ops, process.connections, tls).await?, guard))
    }

    fn main_address(&self) -> Result<String, Exit> {
        match (&self.listen, std::env::var("PORT").ok().filter(|port| !port.is_empty())) {
            (Some(given), _) => Ok(given.clone()),
            (None, Some(port)) => address(&format!(":{port}")).map_err(|_| Exit::usage("$PORT is not a port number")),
            (None, None) => Ok("127.0.0.1:8080".to_owned()),
        }
    }
}
