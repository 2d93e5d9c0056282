//! A client of the API server with its credentials. Those of an exec plugin are renewed as client-go renews them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use chrono::{DateTime, TimeDelta, Utc};
use http::{Request, Response, StatusCode};
use kube::client::Body;
use kube::config::ExecConfig;
use kube::{Client, Config};
use tokio::sync::Mutex;

use super::{failure, plugin};
use crate::protocol::{Class, Failure};

/// A plugin runs no more often than this, whatever has become of its last answer.
const MIN_GAP: Duration = Duration::from_secs(1);
const RENEW_BEFORE_EXPIRY: TimeDelta = TimeDelta::seconds(10);

#[derive(Clone)]
pub enum Login {
    Fixed(Client),
    Plugin(Arc<PluginLogin>),
}

pub struct PluginLogin {
    /// It lacks the credentials.
    config: Config,
    plugin: ExecConfig,
    /// It is held while the plugin runs, so that all requests wait for one run.
    latest: Mutex<Option<PluginRun>>,
}

#[derive(Clone)]
struct PluginRun {
    client: Result<Client, String>,
    ended_at: Instant,
    /// None if the credentials last until the API server refuses them.
    renew_at: Option<DateTime<Utc>>,
}

impl Login {
    pub fn new(mut config: Config) -> anyhow::Result<Self> {
        let user = &mut config.auth_info;
        let has_token = user.token.is_some() || user.token_file.is_some() || user.username.is_some();
        let has_certificate = user.client_certificate.is_some() || user.client_certificate_data.is_some();
        match user.exec.take() {
            Some(plugin) if !has_token && !has_certificate => {
                Ok(Self::Plugin(Arc::new(PluginLogin { config, plugin, latest: Mutex::default() })))
            }
            _ => Client::try_from(config).map(Self::Fixed).context("the kubeconfig cannot be used"),
        }
    }

    /// Runs a plugin that may talk to the person at the terminal, which takes longer than a request would wait.
    pub async fn sign_in_if_interactive(&self) -> anyhow::Result<()> {
        if let Self::Plugin(login) = self
            && plugin::is_interactive(&login.plugin)
        {
            login.clone().current().await.client.map_err(anyhow::Error::msg)?;
        }
        Ok(())
    }

    /// A client with the present credentials, and when the plugin gave them.
    pub async fn session(&self) -> Result<Session<'_>, Failure> {
        let (client, issued_at) = match self {
            Self::Fixed(client) => (client.clone(), None),
            Self::Plugin(login) => {
                // A request that gives up must not end the plugin for those that come after it.
                let run = tokio::spawn(login.clone().current()).await;
                let run = run.map_err(|stopping| Failure::new(Class::Unreachable, stopping))?;
                (run.client.map_err(|cause| Failure::new(Class::Unreachable, cause))?, Some(run.ended_at))
            }
        };
        Ok(Session { login: self, client, issued_at })
    }
}

pub struct Session<'a> {
    login: &'a Login,
    client: Client,
    issued_at: Option<Instant>,
}

impl Session<'_> {
    pub async fn send(self, request: Request<Body>) -> Result<Response<Body>, Failure> {
        let response = self.client.send(request).await.map_err(|error| failure::of_transport(&error))?;
        if response.status() == StatusCode::UNAUTHORIZED
            && let Login::Plugin(login) = self.login
            && let Some(run) = login.latest.lock().await.as_mut().filter(|run| Some(run.ended_at) == self.issued_at)
        {
            run.renew_at = Some(Utc::now());
        }
        Ok(response)
    }
}

impl PluginLogin {
    async fn current(self: Arc<Self>) -> PluginRun {
        let mut latest = self.latest.lock().await;
        let is_due = |run: &PluginRun| run.client.is_err() || run.renew_at.is_some_and(|at| at <= Utc::now());
        match &*latest {
            Some(run) if !is_due(run) || run.ended_at.elapsed() < MIN_GAP => run.clone(),
            _ => latest.insert(self.run_plugin().await).clone(),
        }
    }

    /// Each run gets a new client, since a certificate belongs to a connection.
    async fn run_plugin(&self) -> PluginRun {
        let answer = plugin::run(&self.plugin).await;
        let expiry = answer.as_ref().ok().and_then(|credential| credential.expiration_timestamp);
        let client = answer.and_then(|credential| {
            let mut config = self.config.clone();
            credential.put_into(&mut config.auth_info);
            Client::try_from(config).map_err(|error| format!("the exec plugin's credentials cannot be used: {error}"))
        });
        PluginRun { client, ended_at: Instant::now(), renew_at: expiry.map(|at| at - RENEW_BEFORE_EXPIRY) }
    }
}
