//! Stands between chandler and the real API server, to count requests and inject faults.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

pub enum Fault {
    /// With `Retry-After: 2`.
    Answer(u16, Value),
    /// 200, and then nothing, for ever.
    Silence,
}

type Rule = Box<dyn FnMut(&str) -> Option<Fault> + Send>;

struct Shared {
    client: reqwest::Client,
    server: String,
    /// As `METHOD path?query accept`.
    requests: Mutex<Vec<String>>,
    rule: Mutex<Rule>,
}

pub struct Proxy {
    pub url: String,
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

impl Proxy {
    pub fn start(server: &str, ca: &str) -> Self {
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([reqwest::Certificate::from_pem(ca.as_bytes()).unwrap()]);
        let rule: Rule = Box::new(|_| None);
        let shared = Arc::new(Shared {
            client: client.build().unwrap(),
            server: server.into(),
            requests: Mutex::default(),
            rule: rule.into(),
        });
        let (url, _task) = super::serve(axum::Router::new().fallback(forward).with_state(shared.clone()));
        Self { url, shared, _task }
    }

    pub fn inject(&self, rule: impl FnMut(&str) -> Option<Fault> + Send + 'static) {
        *self.shared.rule.lock() = Box::new(rule);
    }

    /// The requests since the last call, apart from those for the Lease, which go on all the time.
    pub fn take(&self) -> Vec<String> {
        self.shared.requests.lock().drain(..).filter(|request| !request.contains("/leases/")).collect()
    }

    /// Of those, the writes to anything but the worker's own state.
    pub fn take_writes(&self) -> Vec<String> {
        self.take()
            .into_iter()
            .filter(|request| !request.starts_with("GET") && !request.contains("/chandler-state-"))
            .collect()
    }
}

/// Whether a request, as the proxy describes it, creates or changes something whose path has that part.
pub fn is_write_to(request: &str, part: &str) -> bool {
    (request.starts_with("PATCH") || request.starts_with("POST")) && request.contains(part)
}

async fn forward(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let line = format!("{} {} {}", head.method, head.uri, head.headers["accept"].to_str().unwrap());
    shared.requests.lock().push(line.clone());
    let fault = (shared.rule.lock())(&line);
    match fault {
        Some(Fault::Answer(code, status)) => {
            return (http::StatusCode::from_u16(code).unwrap(), [("retry-after", "2")], status.to_string())
                .into_response();
        }
        Some(Fault::Silence) => {
            return Body::from_stream(futures::stream::pending::<std::io::Result<Vec<u8>>>()).into_response();
        }
        None => {}
    }
    head.headers.remove("host");
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else {
        return http::StatusCode::BAD_REQUEST.into_response();
    };
    match shared
        .client
        .request(head.method, format!("{}{}", shared.server, head.uri))
        .headers(head.headers)
        .body(body)
        .send()
        .await
    {
        Ok(answer) => (answer.status(), Body::from_stream(answer.bytes_stream())).into_response(),
        Err(_) => http::StatusCode::BAD_GATEWAY.into_response(),
    }
}
