//! Secrets, whose data the worker must put right without holding it.

use base64::Engine as _;
use serde_json::{Value, json};

use super::api::{Client, path_of};
use super::installation::{Installation, calls_up_to_date};
use super::with_rules;
use crate::support::{Fault, assert_no_secret};

const HASH: &str = "/metadata/annotations/chandler.dev~1hash";

fn encoded(text: &str) -> Value {
    base64::prelude::BASE64_STANDARD.encode(text).into()
}

fn secret(namespace: &str, name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": namespace, "name": name}, "data": data})
}

/// A rule for the Secret `login` with this password.
fn login(password: &str) -> String {
    with_rules(&format!(
        "- name: team
  for: {{apiVersion: v1, kind: Namespace, selector: tier=team}}
  objects: [{{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{password: {password}}}}}]"
    ))
}

#[track_caller]
fn assert_nothing_shows(chandler: &Installation) {
    let worker = chandler.worker();
    assert_no_secret(&worker.process.log());
    assert_no_secret(&json!(worker.results()).to_string());
    assert_no_secret(&worker.get("/debug/mirror").1);
    assert_no_secret(&worker.get("/metrics").1);
    assert_no_secret(&json!(chandler.cluster.list(&chandler.path("v1", "events"))).to_string());
    assert_no_secret(&chandler.get(&chandler.path("v1", "secrets/login"))["metadata"].to_string());
}

#[test]
fn a_key_that_leaves_the_source_leaves_an_adopted_copy() {
    let mut chandler = Installation::new("adopted-copy");
    let data = json!({"current": encoded("made-up-current"), "revoked": encoded("made-up-revoked")});
    let source = path_of(&chandler.cluster.apply(&secret("platform", "login", data.clone())));
    let copy = secret(&chandler.name, "login", data);
    Client::new(&chandler.cluster, "replicator").create(&copy).unwrap();
    let copy = path_of(&copy);
    chandler.configure(include_str!("cases/adopted-copy.yaml"));
    chandler.start();
    chandler.expect(&copy, "/metadata/labels/chandler.dev~1instance", json!(chandler.name));

    chandler.edit(&source, &json!({"data": {"revoked": null}}));
    chandler.expect(&copy, "/data", json!({"current": encoded("made-up-current")}));
    assert_nothing_shows(&chandler);
    chandler.assert_settled(&[&copy]);
}

#[test]
fn a_copy_of_a_service_account_token_gets_a_verdict_that_names_the_type() {
    let mut chandler = Installation::new("token-copy");
    let mut token = secret("platform", "bot", json!({"token": encoded("made-up-token")}));
    token["type"] = "kubernetes.io/service-account-token".into();
    token["metadata"]["annotations"] = json!({"kubernetes.io/service-account.name": "bot"});
    chandler.cluster.apply(&token);
    chandler.configure(include_str!("cases/token-copy.yaml"));
    chandler.start();
    // Any reason will do, since only a verdict that needs attention becomes an Event.
    chandler.expect_verdict("", &["kubernetes.io/service-account-token"]);
    assert_eq!(chandler.get(&chandler.path("v1", "secrets/bot")), Value::Null);
    assert_nothing_shows(&chandler);
}

#[test]
fn two_templated_secrets_that_differ_only_in_their_values_have_the_same_hash() {
    let config = with_rules(
        "- name: team
  for: {apiVersion: v1, kind: Namespace, selector: tier=team}
  objects:
  - {apiVersion: v1, kind: Secret, metadata: {name: one}, stringData: {password: made-up-one}}
  - {apiVersion: v1, kind: Secret, metadata: {name: two}, stringData: {password: made-up-and-longer}}",
    );
    let chandler = Installation::running("equal-hashes", &config);
    let one = chandler.path("v1", "secrets/one");
    chandler.expect(&one, "/data/password", encoded("made-up-one"));
    let hash = chandler.get(&one).pointer(HASH).unwrap().clone();
    chandler.expect(&chandler.path("v1", "secrets/two"), HASH, hash);
}

#[test]
fn a_change_of_a_templated_value_alone_is_written_also_after_a_stop_and_shows_nowhere() {
    let mut chandler = Installation::running("changed-value", &login("made-up-first"));
    let path = chandler.path("v1", "secrets/login");
    chandler.expect(&path, "/data/password", encoded("made-up-first"));
    let hash = chandler.get(&path).pointer(HASH).unwrap().clone();

    chandler.configure(&login("made-up-second"));
    chandler.expect(&path, "/data/password", encoded("made-up-second"));
    chandler.edit(&path, &json!({"data": {"password": encoded("made-up-theirs")}}));
    chandler.expect(&path, "/data/password", encoded("made-up-second"));
    assert_nothing_shows(&chandler);

    chandler.stop();
    chandler.configure(&login("made-up-third"));
    let plan = chandler.plan();
    assert!(!calls_up_to_date(&plan, &chandler.get(&path)), "{plan}");
    assert_no_secret(&plan);
    chandler.start();
    chandler.expect(&path, "/data/password", encoded("made-up-third"));
    assert_nothing_shows(&chandler);
    chandler.assert_settled(&[&path]);
    chandler.expect(&path, HASH, hash);
}

#[test]
fn a_plan_that_cannot_fetch_a_secret_tells_an_outage_from_a_missing_permission() {
    let mut chandler = Installation::running("unfetched", &login("made-up-password"));
    chandler.expect(&chandler.path("v1", "secrets/login"), "/data/password", encoded("made-up-password"));
    chandler.stop();
    let strict_plan = || chandler.command_at(&chandler.proxy.url, &["plan", "--live", "--strict"]).run();
    strict_plan().ok();
    let refusal =
        json!({"message": r#"secrets "login" is forbidden: User "a" cannot get resource "secrets" in API group """#});
    for (status, body, reason) in [(500, json!({}), "Unavailable"), (403, refusal, "Forbidden")] {
        let fault =
            move |request: &str| request.contains("/secrets/login").then(|| Fault::Answer(status, body.clone()));
        chandler.proxy.inject(fault);
        let plan = strict_plan();
        assert!(plan.stdout.contains(&format!("{reason}. Could not check it")), "{}", plan.stdout);
        assert_eq!(plan.status, 1, "{}", plan.stdout);
    }
}
