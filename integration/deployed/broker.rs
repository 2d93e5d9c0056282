//! Stands in for the Broker `chandler-events`: it passes events to the worker as the overlay's Triggers say.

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

pub fn start(cluster: &Cluster, overlay: &Overlay, worker: &str) -> (String, AbortOnDropHandle<()>) {
    let with_token = |trigger: &Value| {
        assert_eq!(
            [&trigger["spec"]["broker"], &trigger["spec"]["subscriber"]["ref"]["name"]],
            ["chandler-events", "chandler"]
        );
        let token = trigger["spec"]["subscriber"].get("audience").map(|audience| {
            // As Knative names a Trigger's identity.
            let account = format!("{}-oidc-eventing.knative.dev-trigger", text(&trigger["metadata"]["name"]));
            cluster.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "chandler", "name": account}}));
            pod::token(cluster, &account, json!({"audiences": [audience]}))
        });
        (trigger.clone(), token)
    };
    let triggers = Vec::from_iter(overlay.of_kind("Trigger").into_iter().map(with_token));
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
