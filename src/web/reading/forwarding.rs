//! Passes a reader's request to the replica that owns its cluster, as it came. A WebSocket is passed through too.

use std::sync::LazyLock;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{CONNECTION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING, UPGRADE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::stream;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::time::timeout;

use super::graphql::refusal;
use crate::fleet::hub::Peers;
use crate::query::{Code, MAX_BODY_BYTES, Quota, Slot};
use crate::web::body;

/// It gives no right, and only keeps two replicas that disagree from passing a request back and forth.
const FORWARDED: &str = "chandler-forwarded";
/// A little longer than an answer may take.
const ANSWER_WITHIN: Duration = Duration::from_secs(12);

/// By owner, so that one that hangs leaves room for the others.
static UNDER_WAY: LazyLock<Quota> = LazyLock::new(|| Quota::new("forwarded requests", 1000, 500));

pub fn is_forwarded(request: &Request) -> bool {
    request.headers().contains_key(FORWARDED)
}

pub async fn forward(peers: &Peers, owner: &str, request: Request) -> Response {
    let (mut head, stream) = request.into_parts();
    let body = match body::read(stream, MAX_BODY_BYTES, &body::OF_QUERIES).await {
        Ok(body) => body,
        Err(body::Problem::TooLarge) => {
            return refusal(StatusCode::PAYLOAD_TOO_LARGE, &Code::Limit.because("a request may have 1 MiB"));
        }
        Err(problem) => return problem.into_response(),
    };
    let slot = match UNDER_WAY.take(owner) {
        Ok(slot) => slot,
        Err(fault) => return refusal(StatusCode::SERVICE_UNAVAILABLE, &fault),
    };
    let mut headers = head.headers;
    headers.remove(TRANSFER_ENCODING);
    headers.remove(CONTENT_LENGTH);
    if !headers.contains_key(UPGRADE) {
        headers.remove(CONNECTION);
    }
    // The owner checks the Origin against it, and HTTP/2 has it in another place.
    if let Some(host) = head.uri.authority().and_then(|host| HeaderValue::from_str(host.as_str()).ok()) {
        headers.entry(HOST).or_insert(host);
    }
    headers.insert(FORWARDED, HeaderValue::from_static("1"));
    let url = format!("{owner}{}", head.uri.path());
    let sent = peers.client.request(head.method, url).headers(headers).body(body.bytes.clone()).send();
    match timeout(ANSWER_WITHIN, sent).await {
        Ok(Ok(answer)) => pass_back(answer, head.extensions.remove(), slot),
        _ => refusal(
            StatusCode::SERVICE_UNAVAILABLE,
            &Code::Unavailable.because("the cluster's replica does not answer"),
        ),
    }
}

fn pass_back(answer: reqwest::Response, upgrade: Option<OnUpgrade>, slot: Slot) -> Response {
    let status = answer.status();
    let mut headers = answer.headers().clone();
    if let Some(upgrade) = upgrade.filter(|_| status == StatusCode::SWITCHING_PROTOCOLS) {
        tokio::spawn(async move {
            if let (Ok(client), Ok(mut owner)) = (upgrade.await, answer.upgrade().await) {
                let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut owner).await;
            }
            drop(slot);
        });
        return (status, headers).into_response();
    }
    headers.remove(TRANSFER_ENCODING);
    headers.remove(CONNECTION);
    let chunks = stream::try_unfold((answer, slot), async |(mut answer, slot)| {
        Ok::<_, reqwest::Error>(answer.chunk().await?.map(|chunk| (chunk, (answer, slot))))
    });
    (status, headers, Body::from_stream(chunks)).into_response()
}
