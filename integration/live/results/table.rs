//! A table that is kept from results equals the worker's own.

use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::queries::client::Client;

/// As `docs/results.md` says to keep it. Each row is `target` or `problem`, and what it says.
fn table_of(events: &[Value]) -> BTreeSet<String> {
    let mut rows: BTreeMap<&str, &Value> = BTreeMap::new();
    for event in events {
        let subject = event["subject"].as_str().unwrap();
        match event["type"].as_str().unwrap().rsplit('.').next().unwrap() {
            "complete" => rows.retain(|_, row| row["announcement"].as_str() >= event["announcement"].as_str()),
            "released" | "withdrawn" | "cleared" => drop(rows.remove(subject)),
            "updated" | "removed" => {}
            _ => drop(rows.insert(subject, event)),
        }
    }
    let row = |event: &Value| {
        let data = &event["data"];
        let about = data.get("target").unwrap_or(&data["subject"]);
        if event["type"] == "dev.chandler.verdict.raised" { problem_row(about, data) } else { target_row(about) }
    };
    rows.into_values().map(row).collect()
}

fn target_row(about: &Value) -> String {
    format!("target {} {}/{}", about["kind"], about["namespace"].as_str().unwrap_or(""), about["name"])
}

fn problem_row(about: &Value, verdict: &Value) -> String {
    format!("problem of {} {} {} {}", target_row(about), verdict["planner"], verdict["reason"], verdict["message"])
}

fn table_of_worker(client: &Client) -> BTreeSet<String> {
    let effects = client.one("effects { items { target { kind namespace name } state } }");
    let verdicts =
        client.one("verdicts(attention: true) { items { about { kind namespace name } planner reason message } }");
    let is_writing = !effects.to_string().contains("PLANNED");
    let effects =
        effects["items"].as_array().unwrap().iter().filter(|effect| !is_writing || effect["state"] != "LEFT_ALONE");
    let problems = verdicts["items"].as_array().unwrap().iter().map(|verdict| problem_row(&verdict["about"], verdict));
    effects.map(|effect| target_row(&effect["target"])).chain(problems).collect()
}

#[track_caller]
fn assert_agree(bed: &Bed, worker: &Server, markers: usize, reasons: &[&str]) {
    until("the announcement is complete", || bed.sink.of_type("complete").len() == markers);
    let client = Client::new(worker).with(ADMIN_TOKEN);
    let mut last_difference = Vec::new();
    until("the tables agree", || {
        let (kept, own) = (table_of(&bed.sink.events()), table_of_worker(&client));
        let difference: Vec<String> = kept.symmetric_difference(&own).cloned().collect();
        if difference != last_difference {
            eprintln!("{difference:#?}");
            last_difference = difference;
        }
        let problems: Vec<&String> = own.iter().filter(|row| row.starts_with("problem")).collect();
        let has = |reason: &&str| problems.iter().any(|row| row.contains(&format!("\"{reason}\"")));
        kept == own && problems.len() == reasons.len() && reasons.iter().all(has)
    });
}

fn keeps_up_through_a_kill_and_after_starting_empty(access: &str) {
    let bed = Bed::new();
    let config = |announce: &str| {
        format!(
            "cluster: {{access: {access}}}\nresults: {{announce: {announce}}}\n{NOTES}
- {{name: widgets, for: {{apiVersion: v1, kind: Namespace, selector: widgets}}, objects: [{{apiVersion: example.com/v1, kind: Widget, metadata: {{name: w}}}}]}}
- {{name: abroad, for: {{apiVersion: v1, kind: Namespace, selector: abroad}}, objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c, namespace: default}}}}]}}"
        )
    };
    for name in ["fine", "taken", "leaving"] {
        bed.labelled(name, json!({"noted": "", "a": "1"}));
    }
    bed.cluster.kubectl("create configmap note -n taken");
    bed.labelled("odd", json!({"noted": ""}));
    bed.labelled("others", json!({"widgets": "", "abroad": ""}));
    let (worker, relay) = bed.pair(&config("first"));
    let spec = json!({"broker": "missing", "subscriber": {"uri": "https://example.com"}});
    let metadata = json!({"namespace": "fine", "name": "t"});
    bed.cluster.apply(
        &json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Trigger", "metadata": metadata, "spec": spec}),
    );
    assert_agree(&bed, &worker, 1, &["NotOurs", "RuleError", "KindMissing", "NoConsent", "BrokerMissing"]);

    // The Trigger in the manual filters on these.
    let raised =
        result_with(&bed, "verdict.raised", json!({"namespace": "taken", "planner": "notes", "reason": "NotOurs"}));
    assert_eq!(raised["subject"], "Namespace//taken/notes/ConfigMap/taken/note");
    bed.cluster.kubectl("delete trigger t -n fine");
    result_with(&bed, "verdict.cleared", json!({"namespace": "fine", "reason": "BrokerMissing"}));

    // Nobody sees these end.
    drop((worker, relay));
    bed.labelled("odd", json!({}));
    bed.labelled("leaving", json!({}));
    bed.cluster.kubectl("delete configmap note -n leaving --ignore-not-found");
    let worker = bed.worker(&config("first"));
    assert_agree(&bed, &worker, 2, &["NotOurs", "KindMissing", "NoConsent"]);

    bed.sink.take();
    worker.reconfigure(&config("2026-01-02"));
    assert_agree(&bed, &worker, 1, &["NotOurs", "KindMissing", "NoConsent"]);
    let events = bed.sink.events();
    let marker = events.last().unwrap();
    assert_eq!((&marker["subject"], &marker["data"]["problems"]), (&json!("announcement"), &json!(3)));
    assert!(events.iter().all(|event| event["announcement"] == marker["announcement"]));
}

#[test]
fn with_write_access_a_subscriber_keeps_up_through_a_kill_and_after_starting_empty() {
    keeps_up_through_a_kill_and_after_starting_empty("write");
}

#[test]
fn without_write_access_it_does_too() {
    keeps_up_through_a_kill_and_after_starting_empty("read");
}
