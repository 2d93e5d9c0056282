//! Where events go, and what the answer means. Retrying is the caller's business.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::sync::Semaphore;
use url::Url;

use super::trust::TrustingClient;
use super::{LEAD_LOST, Outgoing, stdout};
use crate::disk::{Rotating, Token};
use crate::kafka::Kafka;
use crate::lead::Permit;
use crate::object::name;
use crate::settings::HttpUrl;

/// What the HTTP binding says to encode in a header, besides anything outside ASCII.
const ENCODED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%');
/// Where a SinkBinding mounts its token, if its sink has an audience.
const BOUND_TOKEN: &str = "/oidc/token";
/// Where a SinkBinding mounts the cluster's trust bundles.
const BOUND_BUNDLES: &str = "/knative-custom-certs";
/// The clusters of a fleet take turns at these.
static REQUESTS: Semaphore = Semaphore::const_new(64);

pub enum Sink {
    /// One structured CloudEvent a line.
    Stdout,
    Http {
        client: Rotating<TrustingClient>,
        url: Url,
        token: Option<Rotating<Token>>,
    },
    /// The producer, and the topic to append to.
    Kafka(Arc<Kafka>, String),
}

#[derive(Debug)]
pub enum Delivery {
    Done,
    /// `after`: the sink has asked for this wait.
    Later {
        cause: String,
        after: Option<Duration>,
        extent: FailureExtent,
    },
    Refused {
        cause: String,
        too_large: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureExtent {
    /// The sink cannot be reached, or has asked everybody to slow down.
    AllEvents,
    /// The sink may well take others.
    ThisEvent,
}

impl Delivery {
    fn sink_down(cause: String) -> Self {
        Self::Later { cause, after: None, extent: FailureExtent::AllEvents }
    }
}

impl Sink {
    /// Makes a sink of the given URL, or else of `K_SINK`. Returns None if there is neither.
    pub fn http(given: Option<&HttpUrl>, token_file: Option<&Path>) -> anyhow::Result<Option<Self>> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let HttpUrl(url) = match (given, variable("K_SINK")) {
            (Some(given), _) => given.clone(),
            (None, Some(bound)) => bound.parse().map_err(|error| anyhow!("K_SINK: {error}"))?,
            (None, None) => return Ok(None),
        };
        let given_cas = variable("K_CA_CERTS").unwrap_or_default();
        let client = TrustingClient::rotating(given_cas, BOUND_BUNDLES.into())?;
        let token_file = token_for(token_file, given.is_none(), Path::new(BOUND_TOKEN));
        let token = token_file.map(|path| Rotating::token(path.to_owned()));
        if let Some(Err(cause)) = token.as_ref().map(Rotating::get) {
            bail!("the token for the sink: {cause}");
        }
        Ok(Some(Self::Http { client, url, token }))
    }

    /// Tells one sink from another. It is stored in the cluster, so it is made without the URL's password.
    pub fn digest(&self) -> String {
        match self {
            Self::Stdout => name::digest(["stdout"]),
            Self::Http { url, .. } => name::digest([&url[url::Position::BeforeHost..]]),
            Self::Kafka(kafka, topic) => name::digest([&kafka.config.brokers, topic]),
        }
    }

    pub fn concurrency(&self) -> usize {
        match self {
            Self::Http { .. } => 8,
            Self::Stdout | Self::Kafka(..) => 256,
        }
    }

    /// An event that waits for its turn at stdout or for a request is held back if its permit has lapsed by then.
    /// What Kafka's client has been given cannot be.
    pub async fn send(&self, outgoing: &Outgoing, permit: Option<Permit>) -> Delivery {
        match self {
            Self::Stdout => match stdout::write_line(outgoing.line(), permit).await {
                Ok(()) => Delivery::Done,
                Err(error) => Delivery::sink_down(format!("stdout: {error}")),
            },
            Self::Http { client, url, token } => {
                let _turn = REQUESTS.acquire().await;
                if permit.is_some_and(|permit| !permit.is_valid()) {
                    return Delivery::sink_down(LEAD_LOST.to_owned());
                }
                match token.as_ref().map(Rotating::get).transpose() {
                    Ok(token) => post(&client.get().client, url, token.as_deref(), outgoing).await,
                    Err(cause) => Delivery::sink_down(cause),
                }
            }
            Self::Kafka(kafka, topic) => match kafka.append(topic, outgoing.record()).await {
                Ok(()) => Delivery::Done,
                Err(error) if error.too_large => Delivery::Refused { cause: error.cause, too_large: true },
                // One partition can be without a leader while the others work.
                Err(error) => Delivery::Later { cause: error.cause, after: None, extent: FailureExtent::ThisEvent },
            },
        }
    }
}

/// Chooses the token file: the configured one, or else the one that a SinkBinding has mounted.
/// A binding's token is shown only to the binding's sink, since whoever sees it could use it there.
fn token_for<'a>(configured: Option<&'a Path>, is_bound: bool, mounted: &'a Path) -> Option<&'a Path> {
    if configured.is_none() && is_bound && mounted.exists() { Some(mounted) } else { configured }
}

async fn post(client: &reqwest::Client, url: &Url, token: Option<&str>, outgoing: &Outgoing) -> Delivery {
    let mut request = client.post(url.clone()).body(outgoing.data.clone());
    if let Some(token) = token {
        request = request.bearer_auth(token);
    }
    for (name, value) in outgoing.headers("ce-") {
        request = request.header(name, utf8_percent_encode(&value, ENCODED).to_string());
    }
    // A Broker continues a trace from the plain header, and not from the extension.
    if let Some(traceparent) = outgoing.event.extension("traceparent") {
        request = request.header("traceparent", utf8_percent_encode(&traceparent.to_string(), ENCODED).to_string());
    }
    let mut response = match request.send().await {
        Ok(response) => response,
        Err(error) => {
            // The URL may hold a password.
            let error = error.without_url();
            let root = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last();
            let extent = if error.is_connect() { FailureExtent::AllEvents } else { FailureExtent::ThisEvent };
            return Delivery::Later { cause: root.map(ToString::to_string).unwrap_or_default(), after: None, extent };
        }
    };
    let status = response.status();
    let cause = format!("it answered {status}");
    let after = response.headers().get(http::header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    // Reading a short body lets the connection be used again.
    let _ = response.chunk().await;
    let after = after.map(|seconds: u64| Duration::from_secs(seconds.clamp(1, 60)));
    match (status.as_u16(), after) {
        (200..300, _) => Delivery::Done,
        // These are about this event for good. Anything else somebody can put right.
        (code @ (400 | 413 | 415 | 422), _) => Delivery::Refused { cause, too_large: code == 413 },
        (429, _) | (503, Some(_)) => Delivery::Later { cause, after, extent: FailureExtent::AllEvents },
        _ => Delivery::Later { cause, after, extent: FailureExtent::ThisEvent },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lead::Lead;
    use crate::publish::Origin;

    #[tokio::test]
    async fn a_result_whose_permit_has_lapsed_by_its_turn_is_not_posted() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url: HttpUrl = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
        let sink = Sink::http(Some(&url), None).unwrap().unwrap();
        let origin = Origin::new(&Default::default(), "worker").unwrap();
        let result = origin.event("t", "1", "s", [("planner", "p")], "{}".into());
        let delivery = sink.send(&result, Some(Lead::default().permit())).await;
        assert!(matches!(&delivery, Delivery::Later { cause, .. } if cause == LEAD_LOST), "{delivery:?}");
    }

    #[test]
    fn a_bindings_token_goes_only_to_its_sink_and_only_if_it_is_mounted() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mounted = file.path();
        let configured = Path::new("configured");
        assert_eq!(token_for(None, true, mounted), Some(mounted));
        assert_eq!(token_for(None, false, mounted), None);
        assert_eq!(token_for(None, true, &mounted.with_extension("absent")), None);
        assert_eq!(token_for(Some(configured), true, mounted), Some(configured));
    }
}
