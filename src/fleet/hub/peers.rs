//! How a replica reaches the others.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use reqwest::{Certificate, Client};

use crate::disk::{Rotating, Token, is_same_token};
use crate::settings::{Fleet, ProcessSettings, Tls};

pub struct Peers {
    pub client: Client,
    token: Option<Rotating<Token>>,
}

fn tls_of(process: &ProcessSettings) -> Option<&Tls> {
    process.senders.worker.as_ref()?.tls.as_ref()
}

/// The URL of this replica, which listens on that address.
pub fn advertised(fleet: &Fleet, process: &ProcessSettings, listen: SocketAddr) -> anyhow::Result<String> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    if let Some(url) = &fleet.advertise {
        let host = variable("HOSTNAME");
        ensure!(host.is_some() || !url.contains("{host}"), "fleet.advertise has {{host}}, and $HOSTNAME is not set");
        return Ok(url.replace("{host}", &host.unwrap_or_default()).trim_end_matches('/').to_owned());
    }
    ensure!(
        tls_of(process).is_none(),
        "with TLS, set fleet.advertise to an https URL whose name is in the certificate"
    );
    let address: IpAddr = match variable("POD_IP") {
        _ if !listen.ip().is_unspecified() => listen.ip(),
        Some(of_pod) => of_pod.parse().context("$POD_IP is not an address")?,
        None => bail!("other replicas cannot tell where {listen} is; set fleet.advertise, or $POD_IP"),
    };
    Ok(format!("http://{}", SocketAddr::new(address, listen.port())))
}

impl Peers {
    pub fn new(fleet: &Fleet, process: &ProcessSettings) -> anyhow::Result<Self> {
        let token = fleet.token_file.clone().map(Rotating::token);
        if let Some(Err(cause)) = token.as_ref().map(Rotating::get) {
            bail!("fleet.tokenFile: {cause}");
        }
        // Replicas have one certificate, or one issuer, which their own chain then has.
        let own_chain = tls_of(process).map(|tls| std::fs::read(&tls.cert_file)).transpose()?.unwrap_or_default();
        let client = Client::builder()
            .no_proxy()
            .http1_only()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(2))
            .pool_idle_timeout(Duration::from_secs(5))
            .tls_certs_merge(Certificate::from_pem_bundle(&own_chain)?);
        Ok(Self { client: client.build().context("cannot set up TLS for other replicas")?, token })
    }

    pub fn token(&self) -> Token {
        let unset = || Err("fleet.tokenFile is not set, so replicas cannot ask each other".to_owned());
        self.token.as_ref().map_or_else(unset, Rotating::get)
    }

    pub fn is_token(&self, given: &str) -> bool {
        self.token().is_ok_and(|token| is_same_token(given, &token))
    }
}
