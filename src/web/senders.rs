//! Who may post events. A sender is checked before its body is read.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::MethodRouter;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::{bearer, body, refuse};
use crate::cluster::Cluster;
use crate::disk::{Rotating, Token};
use crate::settings::{Checks, Oidc};
use crate::telemetry::ClusterMetrics;

/// On each request of a connection whose client certificate was verified.
#[derive(Clone, Copy)]
pub struct Certified;

pub struct Guard {
    /// `senders.worker` or `senders.relay`
    key: &'static str,
    oidc: Option<(Oidc, Cluster)>,
    token: Option<Rotating<Token>>,
    takes_certificates: bool,
    log: RateLimitedLog,
    /// Where refusals are counted.
    metrics: Arc<ClusterMetrics>,
}

type Refusal = (StatusCode, String);

impl Guard {
    pub fn new(
        key: &'static str,
        checks: &Checks,
        cluster: Option<Cluster>,
        metrics: Arc<ClusterMetrics>,
    ) -> anyhow::Result<Self> {
        let token = checks.token_file.clone().map(Rotating::token);
        if let Some(Err(cause)) = token.as_ref().map(Rotating::get) {
            anyhow::bail!("{key}.tokenFile: {cause}");
        }
        anyhow::ensure!(checks.oidc.is_none() || cluster.is_some(), "{key}.oidc needs the API server");
        let (oidc, takes_certificates) = (checks.oidc.clone().zip(cluster), checks.takes_certificates());
        Ok(Self { key, oidc, token, takes_certificates, log: RateLimitedLog::default(), metrics })
    }

    /// Admitting anybody adds nothing to a request's way.
    pub fn around<S: Clone + Send + Sync + 'static>(self, route: MethodRouter<S>) -> MethodRouter<S> {
        if self.oidc.is_none() && self.token.is_none() && !self.takes_certificates {
            return route;
        }
        route.route_layer(middleware::from_fn_with_state(Arc::new(self), admit))
    }

    async fn check(&self, head: &Parts) -> Result<(), Refusal> {
        if self.takes_certificates && head.extensions.get::<Certified>().is_some() {
            return Ok(());
        }
        let key = self.key;
        let given = head.headers.get(AUTHORIZATION).and_then(|value| bearer(value.to_str().ok()?));
        let Some(given) = given.filter(|_| self.oidc.is_some() || self.token.is_some()) else {
            return Err((StatusCode::UNAUTHORIZED, format!("this needs {}; see {key}", self.wanted())));
        };
        let expected = self.token.as_ref().map(Rotating::get);
        // Digests are compared, so that the time taken says nothing about the token.
        if matches!(&expected, Some(Ok(token)) if Sha256::digest(given) == Sha256::digest(&**token)) {
            return Ok(());
        }
        let mut cause = format!("the token is not the one in {key}.tokenFile");
        if let Some((Oidc { audience, subjects }, cluster)) = &self.oidc {
            match cluster.identify(given, Some(audience)).await {
                Ok(Some(who)) if subjects.allows(&who.username) => return Ok(()),
                Ok(Some(who)) => {
                    return Err((StatusCode::FORBIDDEN, format!("{} is not in {key}.oidc.subjects", who.username)));
                }
                Ok(None) => cause = format!("the token is invalid, has expired, or is not for the audience {audience}"),
                Err(failure) => return Err(unavailable(format!("the token cannot be checked: {failure}"))),
            }
        }
        match expected {
            Some(Err(cause)) => Err(unavailable(format!("{key}.tokenFile: {cause}"))),
            _ => Err((StatusCode::UNAUTHORIZED, cause)),
        }
    }

    fn wanted(&self) -> String {
        let oidc = self.oidc.as_ref().map(|(oidc, _)| format!("a token for the audience {}", oidc.audience));
        let token = self.token.as_ref().map(|_| "the bearer token".to_owned());
        let certificate = self.takes_certificates.then(|| "a client certificate".to_owned());
        [oidc, token, certificate].into_iter().flatten().collect::<Vec<_>>().join(" or ")
    }
}

/// The sender may be a good one, and tries again after a 503.
fn unavailable(cause: String) -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, cause)
}

async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (head, mut stream) = request.into_parts();
    let Err((status, cause)) = guard.check(&head).await else {
        return next.run(Request::from_parts(head, stream)).await;
    };
    let outcome = if status.is_client_error() { "unauthorized" } else { "overloaded" };
    guard.metrics.count_event(outcome);
    if guard.log.is_due() {
        tracing::warn!(cause, "refused a sender; this is logged once a minute at most");
    }
    body::discard(&mut stream).await;
    let mut response = refuse(status, cause);
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

/// For a line of the log that anybody who can connect could cause.
#[derive(Default)]
pub struct RateLimitedLog(Mutex<Option<Instant>>);

impl RateLimitedLog {
    pub fn is_due(&self) -> bool {
        let mut last = self.0.lock();
        let is_due = last.is_none_or(|last| last.elapsed() >= Duration::from_mins(1));
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }
}
