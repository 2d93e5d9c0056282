//! Stands in for the manifests' Brokers.

use std::time::Duration;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use tokio_util::task::AbortOnDropHandle;

use super::*;

pub fn passes(trigger: &Value, ty: &str) -> bool {
    fn holds(filter: &Value, ty: &str) -> bool {
        let (dialect, operand) = filter.as_object().unwrap().iter().next().unwrap();
        match dialect.as_str() {
            "any" => each(operand).iter().any(|filter| holds(filter, ty)),
            "exact" => operand["type"] == ty,
            "prefix" => ty.starts_with(operand["type"].as_str().unwrap()),
            other => panic!("{other}"),
        }
    }
    each(&trigger["spec"]["filters"]).iter().all(|filter| holds(filter, ty))
}

/// `chandler-events`, which passes events to the worker as the manifests' Triggers say.
pub fn start(cluster: &Cluster, manifests: &Manifests, worker: &str) -> (String, AbortOnDropHandle<()>) {
    let namespace = manifests.namespace();
    let with_token = |trigger: &Value| {
        assert_eq!(
            [&trigger["spec"]["broker"], &trigger["spec"]["subscriber"]["ref"]["name"]],
            ["chandler-events", "chandler"]
        );
        let token = trigger["spec"]["subscriber"].get("audience").map(|audience| {
            // As Knative names a Trigger's identity.
            let account = format!("{}-oidc-eventing.knative.dev-trigger", text(&trigger["metadata"]["name"]));
            cluster.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": namespace, "name": account}}));
            pod::token(cluster, namespace, &account, json!({"audiences": [audience]}))
        });
        (trigger.clone(), token)
    };
    let triggers = Vec::from_iter(manifests.of_kind("Trigger").into_iter().map(with_token));
    let (client, worker) = (reqwest::Client::builder().no_proxy().build().unwrap(), worker.to_owned());
    let receive = move |headers: HeaderMap, body: Bytes| async move {
        let ty = headers["ce-type"].to_str().unwrap();
        let Some((_, token)) = triggers.iter().find(|(trigger, _)| passes(trigger, ty)) else {
            return StatusCode::BAD_REQUEST;
        };
        let request =
            token.iter().fold(client.post(&worker).headers(headers), |request, token| request.bearer_auth(token));
        request.body(body).send().await.map_or(StatusCode::BAD_GATEWAY, |response| response.status())
    };
    serve(axum::Router::new().route("/", axum::routing::post(receive)))
}

/// As Knative's stock Broker does, it answers only once every subscriber has finished, by the named Broker's delivery.
/// If the sender hangs up, the delivery is abandoned.
pub fn synchronous(
    manifests: &Manifests,
    name: &str,
    subscribers: &[&str],
    dead_letters: &str,
) -> (String, AbortOnDropHandle<()>) {
    let delivery = &manifests.named("Broker", name)["spec"]["delivery"];
    let period = |field: &str, default: f64| {
        Duration::from_secs_f64(text(&delivery[field]).trim_matches(['P', 'T', 'S']).parse().unwrap_or(default))
    };
    let retries = delivery["retry"].as_u64().unwrap_or(if delivery.is_null() { 10 } else { 0 }) as u32;
    let delay = period("backoffDelay", 0.2);
    let client = reqwest::Client::builder().no_proxy().timeout(period("timeout", 600.0)).build().unwrap();
    let dead_letters = delivery.get("deadLetterSink").map(|_| dead_letters.to_owned());
    let subscribers = Vec::from_iter(subscribers.iter().map(ToString::to_string));
    let receive = move |headers: HeaderMap, body: Bytes| async move {
        let (client, headers, body, dead_letters) = (&client, &headers, &body, &dead_letters);
        let deliver = move |subscriber: String| async move {
            for url in [subscriber].iter().chain(dead_letters) {
                for attempt in 0..=retries {
                    tokio::time::sleep(if attempt == 0 { Duration::ZERO } else { delay * (1 << attempt) }).await;
                    let sent = client.post(url).headers(headers.clone()).body(body.clone()).send().await;
                    if sent.is_ok_and(|response| response.status().is_success()) {
                        return true;
                    }
                }
            }
            false
        };
        let taken = futures::future::join_all(subscribers.into_iter().map(deliver)).await;
        if taken.contains(&false) { StatusCode::BAD_GATEWAY } else { StatusCode::ACCEPTED }
    };
    serve(axum::Router::new().route("/", axum::routing::post(receive)))
}
