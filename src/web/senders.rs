//! Who may post events. A sender is checked before its body is read.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::MethodRouter;

use super::{bearer, body, refuse};
use crate::cluster::Cluster;
use crate::disk::{Rotating, Token, is_same_token};
use crate::settings::{Checks, Oidc};
use crate::telemetry::{ClusterMetrics, RateLimitedLog};

/// An extension on each request of a connection whose client certificate was verified.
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

/// Why a sender is not let in.
struct Denial {
    status: StatusCode,
    cause: String,
}

impl Denial {
    fn unauthorized(cause: String) -> Self {
        Self { status: StatusCode::UNAUTHORIZED, cause }
    }

    /// The sender may be a good one, and tries again after a 503.
    fn unavailable(cause: String) -> Self {
        Self { status: StatusCode::SERVICE_UNAVAILABLE, cause }
    }
}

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
        let oidc = checks.oidc.clone().zip(cluster);
        let takes_certificates = checks.takes_certificates();
        Ok(Self { key, oidc, token, takes_certificates, log: RateLimitedLog::default(), metrics })
    }

    /// Puts the check before the route. If anybody may post, it adds nothing that a request would have to pass.
    pub fn around<S: Clone + Send + Sync + 'static>(self, route: MethodRouter<S>) -> MethodRouter<S> {
        if !self.takes_tokens() && !self.takes_certificates {
            return route;
        }
        route.route_layer(middleware::from_fn_with_state(Arc::new(self), check_sender))
    }

    fn takes_tokens(&self) -> bool {
        self.oidc.is_some() || self.token.is_some()
    }

    async fn check(&self, head: &Parts) -> Result<(), Denial> {
        if self.takes_certificates && head.extensions.get::<Certified>().is_some() {
            return Ok(());
        }
        let key = self.key;
        let given = match bearer(&head.headers) {
            Some(given) if self.takes_tokens() => given,
            _ => return Err(Denial::unauthorized(format!("this needs {}; see {key}", self.wanted()))),
        };
        let expected = self.token.as_ref().map(Rotating::get);
        if matches!(&expected, Some(Ok(token)) if is_same_token(given, token)) {
            return Ok(());
        }
        let mut cause = format!("the token is not the one in {key}.tokenFile");
        if let Some((Oidc { audience, subjects }, cluster)) = &self.oidc {
            match cluster.identify(given, Some(audience)).await {
                Ok(Some(who)) if subjects.allows(&who.username) => return Ok(()),
                Ok(Some(who)) => {
                    let cause = format!("{} is not in {key}.oidc.subjects", who.username);
                    return Err(Denial { status: StatusCode::FORBIDDEN, cause });
                }
                Ok(None) => cause = format!("the token is invalid, has expired, or is not for the audience {audience}"),
                Err(failure) => return Err(Denial::unavailable(format!("the token cannot be checked: {failure}"))),
            }
        }
        match expected {
            Some(Err(cause)) => Err(Denial::unavailable(format!("{key}.tokenFile: {cause}"))),
            _ => Err(Denial::unauthorized(cause)),
        }
    }

    /// The credentials that would do, in words.
    fn wanted(&self) -> String {
        let mut choices = Vec::new();
        if let Some((oidc, _)) = &self.oidc {
            choices.push(format!("a token for the audience {}", oidc.audience));
        }
        if self.token.is_some() {
            choices.push("the bearer token".to_owned());
        }
        if self.takes_certificates {
            choices.push("a client certificate".to_owned());
        }
        choices.join(" or ")
    }
}

async fn check_sender(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (head, mut stream) = request.into_parts();
    let Err(Denial { status, cause }) = guard.check(&head).await else {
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
