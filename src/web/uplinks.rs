//! `POST /clusters/NAME`: a member's events, on their way to its topic. The route and its token name the cluster, and
//! nothing in an event does.

use std::sync::{Arc, LazyLock};

use axum::body::HttpBody;
use axum::extract::{Path, Request, State};
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};

use super::destination::Destination;
use super::events::Inbox;
use super::{bearer, body, refuse};
use crate::disk::{is_same_token, read_token};
use crate::fleet::Hub;
use crate::intake::{Listings, MAX_EVENT_BYTES};
use crate::object::name;
use crate::query::Quota;
use crate::settings::{Access, MemberEntry};
use crate::telemetry::RateLimitedLog;

/// By cluster, so that no member can use up the room that all bodies have.
static BODIES: LazyLock<Quota> = LazyLock::new(|| Quota::of_mebibytes("events", 96, 16));
/// Each request counts as at least this large, which bounds their number.
const MIN_BYTES: usize = 64 << 10;

/// The file is read each time, so that it can be rotated.
fn check_token(entry: &MemberEntry, headers: &HeaderMap) -> Result<(), String> {
    let given = bearer(headers).ok_or("it has no token")?;
    let expected = read_token(entry.token_file.as_deref().ok_or("no entry of fleet.clusters gives it a tokenFile")?)?;
    if is_same_token(given, &expected) { Ok(()) } else { Err("it has another token".to_owned()) }
}

pub async fn receive(
    State((hub, inbox)): State<(Arc<Hub>, Inbox)>,
    Path(cluster): Path<String>,
    request: Request,
) -> Response {
    let config = hub.config();
    let entry = name::is_dns_label(&cluster).then(|| config.fleet.entry_for(&cluster));
    let checked = entry.ok_or_else(|| "no cluster can have that name".to_owned());
    let checked = checked.and_then(|entry| check_token(&entry, request.headers()).map(|()| entry));
    let (entry, kafka) =
        match checked.and_then(|entry| Ok((entry, hub.kafka.clone().ok_or("the demo takes no events")?))) {
            Ok(allowed) => allowed,
            Err(cause) => return turn_away(&hub, &cluster, &cause, request).await,
        };
    let size = request.body().size_hint().upper().map_or(MAX_EVENT_BYTES, |bytes| bytes as usize);
    let Ok(_room) = BODIES.empty_slot(&cluster).grown_to(size.clamp(MIN_BYTES, MAX_EVENT_BYTES)) else {
        hub.shared.metrics.count_event("overloaded");
        body::discard(&mut request.into_body()).await;
        return body::Problem::Overloaded.into_response();
    };
    let destination = Destination::Member {
        kafka,
        topic: config.fleet.topic_of(&cluster),
        kinds: config.kinds.clone(),
        listings: if entry.access == Access::None { Listings::Facts } else { Listings::Prompts },
        metrics: hub.shared.metrics.clone(),
    };
    inbox.receive(destination, request).await
}

/// Only the log has the cause, which would tell anybody what clusters there are.
async fn turn_away(hub: &Hub, cluster: &str, cause: &str, request: Request) -> Response {
    static LOG: LazyLock<RateLimitedLog> = LazyLock::new(RateLimitedLog::default);
    hub.shared.metrics.count_event("unauthorized");
    if LOG.is_due() {
        let cluster = &cluster[..cluster.floor_char_boundary(name::LABEL_LIMIT)];
        tracing::warn!(cluster, cause, "refused a sender; this is logged once a minute at most");
    }
    body::discard(&mut request.into_body()).await;
    let refusal =
        refuse(StatusCode::UNAUTHORIZED, "this needs the cluster's own token; see tokenFile in fleet.clusters");
    ([(WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}
