//! Changes from audit events. An audit event records a request, so most of the work is to decide whether anything
//! changed, and whether the response can be believed as the object's new state.

mod envelopes;
mod gke;
mod reduce;
#[cfg(test)]
pub mod tests;

use std::sync::Arc;

use serde_json::Value;

pub use envelopes::{Declared, each_event, recognises};
pub use reduce::reduce;

use super::payload::{Payload, Room};
use super::{Intake, sighting};
use crate::object::{Actor, Change, Key, Kind, KindSpec, Kinds, Object, Observation};
use crate::syntax::{Malformed, json};

/// Subresources that take a write verb and change nothing in their parent.
const INERT: &[&str] = &["token", "exec", "attach", "portforward", "proxy", "log"];

pub fn read(payload: Payload, declared: Declared, kinds: &Kinds, room: &mut Room) -> Intake {
    let mut intake = Intake::default();
    let take = |index, event: Result<Value, Malformed>| intake.add(index, event.and_then(|it| observe(it, kinds)));
    match each_event(payload, declared, room, take) {
        // Broken JSON in somebody else's event is no fault of ours to report.
        Ok(false) if declared == Declared::Anything => intake.faults.clear(),
        Ok(_) => {}
        Err(error) => intake.add(None, Err(error.within("data"))),
    }
    intake
}

/// The kind that the event wrote to, if it is a completed, successful, real write to a kind in use.
pub fn written_kind<'a>(event: &Value, kinds: &'a Kinds) -> Option<&'a KindSpec> {
    let verb = json::text(event, "/verb");
    let is_write = matches!(verb, "create" | "update" | "patch" | "delete" | "deletecollection");
    let succeeded = status_code(event).is_some_and(|code| (200.0..300.0).contains(&code));
    let counts = is_write
        && succeeded
        && event["stage"] == "ResponseComplete"
        && !INERT.contains(&json::text(event, "/objectRef/subresource"))
        && !is_dry_run(event);
    if !counts {
        return None;
    }
    let group = json::text(event, "/objectRef/apiGroup");
    kinds.by_resource(group, json::text(event, "/objectRef/resource"))
}

/// A shipper's filters may have made it `201.0` or `"201"`.
fn status_code(event: &Value) -> Option<f64> {
    let code = &event["responseStatus"]["code"];
    code.as_f64().or_else(|| code.as_str()?.parse().ok())
}

fn is_dry_run(event: &Value) -> bool {
    let query = json::text(event, "/requestURI").split_once('?').map_or("", |(_, query)| query);
    let mut parameters = url::form_urlencoded::parse(query.as_bytes());
    if parameters.any(|(name, value)| name == "dryRun" && !value.is_empty()) {
        return true;
    }
    // kubectl marks a dry delete only in the body.
    let is_delete = json::text(event, "/verb").starts_with("delete");
    is_delete && !json::items(event, "/requestObject/dryRun").is_empty()
}

fn observe(mut event: Value, kinds: &Kinds) -> Result<Vec<Observation>, Malformed> {
    let Some(spec) = written_kind(&event, kinds) else { return Ok(Vec::new()) };
    let response = json::take(&mut event, "responseObject");
    let actor = Arc::new(Actor {
        username: json::text(&event, "/user/username").to_owned(),
        impersonated_user: event["impersonatedUser"]["username"].as_str().map(str::to_owned),
        verb: json::text(&event, "/verb").to_owned(),
        time: json::text(&event, "/stageTimestamp").to_owned(),
        version: sighting::version_of(&response),
        wrote_status: event["objectRef"]["subresource"] == "status",
    });
    let changes = match actor.verb.as_str() {
        "deletecollection" => changes_of_collection(&spec.kind, &event, &response)?,
        _ => vec![change_of_object(&spec.kind, &event, response)?],
    };
    Ok(changes.into_iter().map(|change| Observation { change, actor: Some(actor.clone()) }).collect())
}

fn change_of_object(kind: &Kind, event: &Value, response: Value) -> Result<Change, Malformed> {
    // With generateName, only the response has the name.
    let names = [
        &event["objectRef"]["name"],
        &response["metadata"]["name"],
        &response["rows"][0]["object"]["metadata"]["name"],
    ];
    let Some(name) = names.into_iter().filter_map(Value::as_str).find(|name| !name.is_empty()) else {
        return Ok(Change::KindHint(kind.clone()));
    };
    let key = Key::checked(kind, json::text(event, "/objectRef/namespace"), name)?;
    let version = sighting::version_of(&response);
    let is_delete = event["verb"] == "delete";

    // Without bodies a dry delete looks real, so its uid cannot be marked as gone.
    let has_bodies = event["level"] != "Metadata" && event["annotations"]["audit.k8s.io/truncated"] != "true";
    let deleted_uid =
        [&response, &event["responseStatus"]].into_iter().find_map(|status| status["details"]["uid"].as_str());
    if is_delete
        && has_bodies
        && let Some(uid) = deleted_uid
        && !uid.is_empty()
    {
        return Ok(Change::Gone { key, uid: uid.into(), version: None });
    }

    // The response follows the caller's Accept header and API version, and may be a Scale, a Table or a Status.
    let answered_kind = json::text(&response, "/kind");
    let is_partial = answered_kind == "PartialObjectMetadata";
    let is_whole = Kind::new(json::text(&response, "/apiVersion"), answered_kind) == *kind;
    let uid = json::text(&response, "/metadata/uid");
    if uid.is_empty() || !(is_whole || is_partial) {
        return Ok(Change::Hint { key, version });
    }
    let gone = match response["metadata"]["deletionTimestamp"] {
        Value::Null => is_delete,
        // A Namespace's own finalizers are in its spec, which a partial response lacks.
        _ => nothing_delays_deletion(&response) && (is_whole || !kind.is_namespace()),
    };
    Ok(if gone {
        Change::Gone { key, uid: uid.into(), version }
    } else if is_whole && kind.takes(json::text(&response, "/apiVersion")) {
        Change::Seen(Arc::new(Object::parse(kind, response)?))
    } else {
        Change::Hint { key, version }
    })
}

/// The final deletion has no event of its own: it is the write that leaves a terminating object with no finalizer.
fn nothing_delays_deletion(object: &Value) -> bool {
    json::items(object, "/metadata/finalizers").is_empty()
        && (object["kind"] != "Namespace" || json::items(object, "/spec/finalizers").is_empty())
        && object["metadata"]["deletionGracePeriodSeconds"].as_u64().unwrap_or(0) == 0
}

/// The response lists the members as they were before the request, survivors included.
fn changes_of_collection(kind: &Kind, event: &Value, response: &Value) -> Result<Vec<Change>, Malformed> {
    if !json::text(response, "/kind").ends_with("List") {
        return Ok(vec![Change::KindHint(kind.clone())]);
    }
    let adds_finalizer = |policy: &str| {
        event["requestObject"]["propagationPolicy"] == policy
            || json::text(event, "/requestURI").contains(&format!("propagationPolicy={policy}"))
    };
    // Pods get a grace period.
    let lingers =
        adds_finalizer("Foreground") || adds_finalizer("Orphan") || kind.is_core("pods") || kind.is_namespace();
    let change = |item: &Value| {
        let key = sighting::key_of(kind, &item["metadata"])?;
        let uid = json::text(item, "/metadata/uid");
        if uid.is_empty() || lingers || !nothing_delays_deletion(item) {
            return Ok(Change::Hint { key, version: None });
        }
        Ok(Change::Gone { key, uid: uid.into(), version: sighting::version_of(item) })
    };
    json::items(response, "/items").iter().map(change).collect()
}
