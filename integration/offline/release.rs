//! `chandler release` and `plan --live`, for a target whose kind only the state ConfigMap tells of.

use axum::http::{StatusCode, Uri};
use serde_json::{Value, json};

use crate::support::*;

const NO_PLANNERS: &str = "brokers: {enabled: false}\nexports: {enabled: false}\ncatalog: {enabled: false}\n";

fn answer(path: &str) -> (StatusCode, Value) {
    let list_of = |item: Value| json!({"metadata": {"resourceVersion": "9"}, "items": [item]});
    match path {
        "/api/v1" => {
            let resources = json!([
                {"name": "namespaces", "kind": "Namespace"},
                {"name": "resourcequotas", "kind": "ResourceQuota", "namespaced": true},
            ]);
            (StatusCode::OK, json!({"resources": resources}))
        }
        "/api/v1/configmaps" => (StatusCode::OK, list_of(json!({"data": {"kinds": "ResourceQuota.v1\n"}}))),
        "/api/v1/namespaces" => (StatusCode::OK, list_of(made_up_namespace("shop", "2", "disabled"))),
        "/api/v1/resourcequotas" => {
            let metadata = json!({
                "namespace": "shop",
                "name": "q",
                "uid": "u",
                "resourceVersion": "5",
                "labels": {"chandler.dev/instance": "default"},
                "annotations": {
                    "chandler.dev/target": "ResourceQuota/shop/q",
                    "chandler.dev/claimants": r#"["quota/Namespace.v1//shop"]"#,
                },
            });
            (StatusCode::OK, list_of(json!({"metadata": metadata})))
        }
        _ => (StatusCode::NOT_FOUND, json!({"details": {"kind": "configmaps", "name": "chandler-state-default"}})),
    }
}

fn refusal(path: &str, status: StatusCode) -> (StatusCode, Value) {
    let resource = path.trim_start_matches("/api/v1/");
    let message = format!(r#"{resource} is forbidden: User "u" cannot list resource "{resource}" in API group """#);
    (
        status,
        json!({"kind": "Status", "code": status.as_u16(), "reason": status.canonical_reason(), "message": message}),
    )
}

/// The search for the state is answered with `of_states`, and the kubeconfig's own namespace has none.
fn release(config: &str, of_states: StatusCode) -> Finished {
    run(&["release"], config, ("/api/v1/configmaps", of_states))
}

/// Requests for the one path are answered with the given status.
fn run(args: &[&str], config: &str, (path, given): (&'static str, StatusCode)) -> Finished {
    let (url, _task) = serve(axum::Router::new().fallback(move |uri: Uri| async move {
        let (status, body) =
            if uri.path() == path && !given.is_success() { refusal(path, given) } else { answer(uri.path()) };
        (status, body.to_string())
    }));
    let kubeconfig = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": url}}],
    });
    let command = Chandler::new(args).config(config).file("kubeconfig", kubeconfig.to_string());
    command.env("KUBECONFIG", "kubeconfig").run()
}

#[test]
fn it_fails_if_the_state_cannot_be_looked_for() {
    assert!(release(NO_PLANNERS, StatusCode::OK).ok().contains("1 target."));
    for refusal in [StatusCode::FORBIDDEN, StatusCode::INTERNAL_SERVER_ERROR] {
        let Finished { status, stderr, .. } = release(NO_PLANNERS, refusal);
        assert!(status == 1 && stderr.contains("only an earlier config wrote are left out"), "{status} {stderr}");
    }
}

#[test]
fn a_kind_that_the_config_knows_only_by_its_plural_is_called_by_its_name() {
    let config = format!("{NO_PLANNERS}query: {{kinds: [resourcequotas/v1]}}");
    let listed = release(&config, StatusCode::OK).ok();
    assert!(listed.starts_with("keep     ResourceQuota shop/q\n"), "{listed}");
}

#[test]
fn a_strict_plan_fails_if_it_cannot_list_a_kind_that_an_earlier_config_wrote() {
    let plan = |status| run(&["plan", "--live", "--strict"], NO_PLANNERS, ("/api/v1/resourcequotas", status));
    let listed = plan(StatusCode::OK).ok();
    assert!(listed.contains("ResourceQuota q: release"), "{listed}");
    let Finished { status, stdout, stderr, .. } = plan(StatusCode::FORBIDDEN);
    assert!(status == 1 && stdout.contains("Forbidden"), "{status} {stdout} {stderr}");
}
