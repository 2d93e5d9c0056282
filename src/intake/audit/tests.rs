//! The traps of audit events, each on a line of a real API server's log.

use super::*;

pub fn captured_kinds() -> Kinds {
    let mut kinds = Kinds::new("default");
    for (api_version, names) in [
        ("v1", &["Namespace", "ConfigMap", "Secret", "Service", "ServiceAccount"][..]),
        ("apps/v1", &["Deployment"]),
        ("rbac.authorization.k8s.io/v1", &["Role", "RoleBinding"]),
        ("eventing.knative.dev/v1", &["Broker", "Trigger"]),
        ("eventing.knative.dev/v1beta2", &["EventType"]),
    ] {
        for name in names {
            kinds.add(KindSpec::read(&Kind::new(api_version, name))).unwrap();
        }
    }
    kinds
}

pub fn captured_events(file: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(format!("{}/integration/fixtures/captures/{file}", env!("CARGO_MANIFEST_DIR")));
    text.unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn line(number: usize) -> Value {
    static LOG: std::sync::LazyLock<Vec<Value>> = std::sync::LazyLock::new(|| captured_events("audit.jsonl"));
    LOG[number - 1].clone()
}

pub fn said(event: Value) -> String {
    let describe = |observation: Observation| match observation.change {
        Change::Seen(object) if object.terminating => format!("terminating {}", object.key),
        Change::Seen(object) => format!("seen {}", object.key),
        Change::Gone { key, .. } => format!("gone {key}"),
        Change::Hint { key, .. } => format!("hint {key}"),
        Change::KindHint(kind) => format!("hint {kind}"),
        other => panic!("{other:?}"),
    };
    observe(event, &captured_kinds()).unwrap().into_iter().map(describe).collect::<Vec<_>>().join(", ")
}

#[test]
fn reads_and_unfinished_requests_say_nothing() {
    let is_idle = |event: &Value| {
        event["stage"] != "ResponseComplete" || ["get", "list", "watch"].contains(&json::text(event, "/verb"))
    };
    let idle: Vec<Value> = captured_events("audit.jsonl").into_iter().filter(is_idle).collect();
    assert!(idle.len() > 200);
    assert!(idle.into_iter().all(|event| said(event).is_empty()));
}

#[test]
fn failed_writes_say_nothing() {
    assert!([279, 291, 303, 305, 307, 313, 315, 317, 319, 489, 521].into_iter().all(|n| said(line(n)).is_empty()));
}

#[test]
fn dry_runs_say_nothing_even_when_only_the_body_marks_them() {
    assert!(!json::text(&line(253), "/requestURI").contains("dryRun"));
    assert!([251, 253, 322, 324, 326].into_iter().all(|n| said(line(n)).is_empty()));
    let mut collection = line(461);
    collection["requestObject"] = serde_json::json!({"dryRun": ["All"]});
    assert_eq!(said(collection), "");
}

#[test]
fn a_generated_name_comes_from_the_response() {
    assert_eq!(said(line(243)), "seen Namespace preview-jcdj9");
    assert_eq!(said(line(257)), "seen ConfigMap team-a/job-5jtk6");
}

#[test]
fn an_apply_can_create_and_a_namespace_is_not_inside_itself() {
    assert_eq!(said(line(247)), "seen Namespace team-c");
}

#[test]
fn an_immediate_delete_answers_with_a_status_or_the_object() {
    assert_eq!(said(line(408)), "gone ConfigMap team-a/csa");
    assert_eq!(said(line(360)), "gone Service team-a/old");
}

#[test]
fn a_delete_that_only_sets_the_deletion_timestamp_leaves_the_object() {
    assert_eq!(said(line(420)), "terminating ConfigMap team-a/held");
    assert_eq!(said(line(487)), "terminating Namespace team-b");
    assert_eq!(said(line(519)), "terminating Namespace team-b");
}

#[test]
fn the_write_that_drops_the_last_finalizer_is_the_deletion() {
    assert_eq!(said(line(426)), "gone ConfigMap team-a/held");
    assert_eq!(said(line(434)), "gone Broker team-a/held");
    assert_eq!(said(line(452)), "gone ConfigMap team-a/parent");
    assert_eq!(said(line(523)), "gone Namespace team-b");
}

#[test]
fn a_member_of_a_deleted_collection_survives_if_a_finalizer_holds_it() {
    let expected = "gone ConfigMap team-a/batch-1, gone ConfigMap team-a/batch-2, hint ConfigMap team-a/batch-3";
    assert_eq!(said(line(461)), expected);
}

#[test]
fn a_status_write_answers_with_its_whole_parent() {
    assert_eq!(said(line(394)), "seen Broker team-a/default");
}

#[test]
fn scale_table_and_partial_responses_are_hints() {
    assert_eq!(said(line(400)), "hint Deployment team-a/web");
    assert_eq!(said(line(471)), "hint ConfigMap team-a/settings");
    assert_eq!(said(line(473)), "hint ConfigMap team-a/settings");
}

#[test]
fn another_api_version_is_a_hint() {
    assert_eq!(said(line(390)), "hint EventType team-a/order-created");
}

#[test]
fn events_without_bodies_are_only_ever_hints() {
    let all: Vec<String> = captured_events("audit-metadata-level.jsonl").into_iter().map(said).collect();
    assert!(all.iter().all(|said| said.is_empty() || said.starts_with("hint ")));
    assert!(["hint ConfigMap team-a/csa", "hint Namespace"].iter().all(|hint| all.contains(&hint.to_string())));
    assert_eq!(said(captured_events("audit-truncated.jsonl").remove(0)), "hint ConfigMap default/big");
}

#[test]
fn the_actor_is_the_caller_and_whom_they_impersonated() {
    let actor = observe(line(372), &captured_kinds()).unwrap().remove(0).actor.unwrap();
    assert_eq!(
        (actor.username.as_str(), actor.impersonated_user.as_deref()),
        ("alice@example.com", Some("bob@example.com"))
    );
}

#[test]
fn a_status_code_counts_however_a_shipper_has_spelled_it() {
    let mut event = captured_events("audit.jsonl").into_iter().find(|event| !said(event.clone()).is_empty()).unwrap();
    let expected = said(event.clone());
    for (code, counts) in [(Value::from(201.0), true), ("201".into(), true), ("403".into(), false)] {
        event["responseStatus"]["code"] = code;
        assert_eq!(said(event.clone()) == expected, counts);
    }
}
