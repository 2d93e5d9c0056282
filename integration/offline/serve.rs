//! `chandler serve` as a sink.

use serde_json::{Value, json};

use super::ALL_KINDS;
use crate::support::*;

fn post_captured(worker: &Server, file: &str) {
    for line in std::fs::read_to_string(capture(file)).unwrap().lines() {
        let request: Value = serde_json::from_str(line).unwrap();
        let headers = request["headers"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str().unwrap()));
        assert_eq!(worker.post(&headers.collect::<Vec<_>>(), request["body"].as_str().unwrap()), (202, String::new()));
    }
}

/// The targets that are planned and not withdrawn.
fn planned(worker: &Server) -> Vec<String> {
    let mut latest = std::collections::BTreeMap::new();
    latest.extend(
        worker.results().into_iter().map(|result| (result["partitionkey"].as_str().unwrap().to_owned(), result)),
    );
    latest
        .into_iter()
        .filter(|(_, result)| result["type"] == "dev.chandler.effect.planned")
        .map(|(key, _)| key)
        .collect()
}

#[test]
fn posted_and_replayed_captures_end_in_the_final_plan_and_mirror_and_leak_nothing() {
    let replaying = |file: &str| {
        Chandler::new(&["serve", "--replay", &capture(file)]).config(ALL_KINDS).env("RUST_LOG", "debug").start()
    };
    let expected = replaying("final.json").mirror();
    let (posted, audited, both) =
        (Chandler::new(&["serve"]).config(ALL_KINDS).start(), replaying("audit.jsonl"), replaying("audit.jsonl"));
    for worker in [&posted, &both] {
        post_captured(worker, "apiserversource-resource.http.jsonl");
        post_captured(worker, "apiserversource-reference.http.jsonl");
    }
    for (kind, shelf) in expected.as_object().unwrap() {
        assert_eq!(posted.mirror()[kind]["digest"], shelf["digest"], "{kind}");
    }
    assert_eq!((posted.metric("mirror_complete"), posted.get("/catalog-info.yaml").0), (0, 503));
    assert_eq!((audited.metric("mirror_complete"), documents(&audited.get("/catalog-info.yaml").1).len()), (1, 4));

    for mut worker in [posted, audited, both] {
        let metrics = worker.get("/metrics").1;
        assert!(!metrics.contains("team-"), "{metrics}");
        assert_no_secret(&(metrics + &worker.get("/catalog-info.yaml").1));
        worker.stop();
        assert_eq!(planned(&worker), ["Broker.eventing.knative.dev/team-a/default", "ConfigMap/team-a/broker-env"]);
        assert_no_secret(&(worker.process.log() + &Value::from(worker.results()).to_string()));
    }
}

#[test]
fn garbage_oversized_and_over_nested_input_is_refused_and_the_next_event_is_handled() {
    let worker = Chandler::new(&["serve"]).start();
    let structured = &[("content-type", "application/cloudevents+json")][..];
    let batch = &[("content-type", "application/cloudevents-batch+json")][..];
    let binary = &[
        ("ce-specversion", "1.0"),
        ("ce-id", "1"),
        ("ce-source", "s"),
        ("ce-type", "dev.knative.apiserver.resource.add"),
    ][..];
    let long_version = "9\u{e9}".repeat(2000);
    let odd_version = &[&[("ce-specversion", long_version.as_str())], &binary[1..]].concat();
    let padded = json!({"specversion": "1.0", "id": "1", "source": "s", "type": "t", "data": "x".repeat(5 << 20)});
    let cases = [
        (&[][..], "hello".into(), 400, "not a CloudEvent"),
        (structured, "\u{0}\u{1}".into(), 400, "not valid JSON"),
        (structured, r#"{"specversion":"1.0","id":"","source":"s","type":"t"}"#.into(), 400, "id is missing"),
        (structured, "[".repeat(1 << 20), 400, "nested deeper than 128"),
        (binary, r#"{"a":"#.repeat(200) + "1" + &"}".repeat(200), 400, "nested deeper than 128"),
        (binary, "[1]".into(), 400, "needs apiVersion and kind"),
        (binary, r#"{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"a\nb"}}"#.into(), 400, "name is not one"),
        (odd_version, String::new(), 400, "not a valid CloudEvent"),
        (batch, "{}".into(), 400, "must be a JSON array"),
        (binary, "x".repeat((4 << 20) + 1), 413, "too large"),
        (batch, format!("[{padded}]"), 413, "event 1: too large"),
        (batch, " ".repeat((32 << 20) + 1), 413, "too large"),
    ];
    for (index, (headers, body, status, cause)) in cases.into_iter().enumerate() {
        let (answered, line) = worker.post(headers, body);
        assert!(answered == status && line.contains(cause), "case {index}: {answered} {line}");
        assert!(line.len() < 512 && line.lines().count() == 1, "{line}");
        worker.send(&watch_event("add", &made_up_namespace(&format!("n{index}"), "1", "enabled")));
        until("the good event has its result", || planned(&worker).len() == index + 1);
    }
    let outcome = |name: &str| worker.metric(&format!("events_total{{outcome=\"{name}\""));
    assert_eq!([outcome("applied"), outcome("malformed"), outcome("too_large")], [12, 9, 3]);
}

#[test]
fn a_batch_keeps_its_good_events_and_names_the_bad_one() {
    let worker = Chandler::new(&["serve"]).start();
    let good = |name| watch_event("add", &made_up_namespace(name, "1", "enabled"));
    let (status, line) = worker.post(
        &[("content-type", "Application/CloudEvents-Batch+JSON; charset=utf-8")],
        json!([good("a"), {}, good("b")]).to_string(),
    );
    assert!(status == 400 && line.starts_with("event 2: "), "{line}");
    until("both have results", || planned(&worker).len() == 2);
}

#[test]
fn too_many_bytes_at_once_are_answered_503_and_then_it_recovers() {
    use std::io::Write;
    let worker = Chandler::new(&["serve"]).start();
    let head = "POST / HTTP/1.1\r\nhost: x\r\ncontent-type: application/cloudevents-batch+json\r\ncontent-length: 33554432\r\n\r\n";
    let stall = || {
        let mut stream = std::net::TcpStream::connect(&worker.url["http://".len()..]).unwrap();
        stream.write_all(&[head.as_bytes(), &vec![b' '; (32 << 20) - 100_000]].concat()).unwrap();
        stream
    };
    let stalled = [stall(), stall(), stall()];
    let status =
        || worker.post(&[("content-type", "application/cloudevents-batch+json")], " ".repeat(1 << 20) + "[]").0;
    // Nothing else is posted until the three are read, or one of them would be the one refused.
    let resident = || std::fs::read_to_string(format!("/proc/{}/statm", worker.process.child.id())).ok();
    until("the stalled bodies are read", || {
        resident().is_none_or(|pages| pages.split(' ').nth(1).unwrap().parse::<usize>().unwrap() > 24_000)
    });
    until("it is overloaded", || status() == 503 || worker.metric("events_total{outcome=\"overloaded\"") > 0);
    drop(stalled);
    until("it has recovered", || status() == 202);
}

#[test]
fn a_paged_listing_completes_the_mirror_and_withdraws_what_it_leaves_out() {
    let worker = Chandler::new(&["serve"]).config("exports: {enabled: false}\ncatalog: {enabled: false}").start();
    let page = |page: u32, name| {
        let data = json!({"id": "l", "apiVersion": "v1", "kind": "Namespace", "resourceVersion": "50", "page": page, "pages": 2,
            "items": [made_up_namespace(name, "20", "enabled")]});
        json!({"specversion": "1.0", "id": name, "source": "test", "type": "dev.chandler.listing", "data": data})
    };
    worker.send(&watch_event("add", &made_up_namespace("deleted", "10", "enabled")));
    for kind in ["Broker", "Trigger"] {
        worker.send(&listing("eventing.knative.dev/v1", kind, json!([])));
    }
    worker.send(&page(2, "b"));
    assert_eq!(worker.metric("mirror_complete"), 0);
    worker.send(&page(1, "a"));
    assert_eq!(worker.metric("mirror_complete"), 1);
    until("the plan is the listing's", || {
        planned(&worker) == ["a", "b"].map(|name| format!("Broker.eventing.knative.dev/{name}/default"))
    });
}

#[test]
fn the_demo_shows_results_and_keeps_serving() {
    let mut worker = Chandler::new(&["serve", "--demo"]).start();
    assert!(!worker.process.log().contains("skipped a bad record"));
    for base in [&worker.url, &worker.ops] {
        assert!(
            ["healthz", "readyz"]
                .iter()
                .all(|path| http().get(format!("{base}/{path}")).send().unwrap().status() == 200)
        );
    }
    let feed = http().get(format!("{}/catalog-info.yaml", worker.ops)).send().unwrap();
    assert_eq!(
        http().get(feed.url().clone()).header("if-none-match", &feed.headers()["etag"]).send().unwrap().status(),
        304
    );
    worker.stop();
    let results = worker.results();
    let mut types: Vec<&str> =
        results.iter().map(|result| result["type"].as_str().unwrap().rsplit('.').next().unwrap()).collect();
    types.sort_unstable();
    assert_eq!(types, ["planned", "updated", "updated", "updated", "withdrawn"]);
    assert_eq!(results[0]["data"]["actor"]["username"], "system:serviceaccount:ci:deployer");
    assert!(worker.process.log().lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
}

#[test]
fn a_changed_config_is_loaded_and_a_bad_one_keeps_the_last_good_one() {
    let worker = Chandler::new(&["serve"]).config("{}").start();
    worker.send(&watch_event("add", &made_up_namespace("a", "1", "other")));
    worker.reconfigure("brokers: {namespaceSelector: {}}");
    until("the new selector counts", || planned(&worker).len() == 1);
    for (bad, said) in
        [("brokers: {enabeld: false}", "did you mean"), ("", "is empty"), ("instance: other", "needs a restart")]
    {
        worker.reconfigure(bad);
        assert!(worker.logs(said).contains("the last good config stays in use"));
        assert_eq!((worker.metric("config_valid"), worker.metric("targets")), (0, 1));
    }
    worker.reconfigure("{}");
    until("the claim is withdrawn", || planned(&worker).is_empty() && worker.metric("config_valid") == 1);
}
