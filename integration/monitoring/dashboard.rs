//! A real Prometheus scrapes a worker and a relay that have every sort of work and trouble.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::prometheus::{Prometheus, promtool};
use super::*;

/// Those of the dashboard's open rows, or of a row that is collapsed, with Grafana's variables filled in.
pub fn queries_of(parent: &Value) -> Vec<String> {
    let panels = parent["panels"].as_array().unwrap().iter().filter(|panel| panel["type"] != "row");
    let targets = panels.flat_map(|panel| panel["targets"].as_array().unwrap());
    let fill = |expr: &str| expr.replace("$namespace", "chandler").replace("$__rate_interval", "1m");
    targets.map(|target| fill(target["expr"].as_str().unwrap())).collect()
}

pub fn metrics_named_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !(c.is_ascii_alphanumeric() || c == '_'));
    words.filter(|word| word.starts_with("chandler_") || word.starts_with("process_")).collect()
}

/// It selects namespaces, and has a rule whose ConfigMaps are deleted when a namespace loses a label.
fn config(kafka: &Kafka, backstage: &str) -> String {
    let template = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "note"}});
    let subjects = json!({"apiVersion": "v1", "kind": "Namespace", "selector": "noted"});
    json!({
        "cluster": {"access": "write", "resync": "3s", "maxDeletes": 1},
        "kafka": {"brokers": kafka.address, "topic": "late", "deadLetterTopic": "dead"},
        "catalog": {"backstage": {"url": backstage, "interval": "1s"}},
        "rules": [{"name": "notes", "for": subjects, "objects": [template]}],
    })
    .to_string()
}

#[test]
fn every_query_of_the_dashboard_returns_data_and_the_metrics_are_clean() {
    let (kafka, bed) = (Kafka::start(), Bed::new());
    let (backstage, _backstage) = serve(axum::Router::new().fallback(async || r#"{"items": []}"#));
    let config = config(&kafka, &backstage);
    let token = bed.token(&config);
    // A Kafka error, a permission that is missing, and a write that is refused.
    let worker = bed.worker_as(&token, &config);
    worker.logs("the Kafka topic late does not exist");
    kafka.create_topic("late", 1);
    worker.settles();
    bed.proxy.inject(|request| {
        let message = r#"User "chandler" cannot patch resource "brokers" in API group "eventing.knative.dev""#;
        let status = json!({"kind": "Status", "reason": "Forbidden", "message": message, "code": 403});
        is_write_to(request, "/tenant-refused/brokers").then_some(Fault::Answer(403, status))
    });
    let relay = bed.relay(&config, &worker.url);
    let prometheus = Prometheus::start(&[("worker", &worker), ("relay", &relay)]);
    until("both are scraped", || prometheus.values("up") == [1.0, 1.0]);
    bed.namespace("tenant-refused", "enabled");

    // Held deletions.
    let noted = ["tenant-a", "tenant-b", "tenant-c"];
    noted.iter().for_each(|name| _ = bed.labelled(name, json!({"noted": "true"})));
    until("the rule has written", || {
        bed.cluster.list("/api/v1/configmaps?fieldSelector=metadata.name=note").len() == 3
    });
    noted.iter().for_each(|name| _ = bed.labelled(name, json!({})));
    until("deletions are held", || worker.metric("deletions_held") > 0);

    let dashboard = serde_json::from_str(&component("dashboard.json")).unwrap();
    let (mut silent, deadline) = (queries_of(&dashboard), Instant::now() + Duration::from_secs(120));
    assert!(silent.len() > 40 && silent.iter().all(|query| !query.contains("vector(") && !query.contains('$')));
    for round in 0.. {
        bed.namespace(&format!("tenant-{round}"), "enabled");
        // No API server has this one, so the next resync takes it out, as it would after a lost deletion.
        worker.send(&watch_event("add", &made_up_namespace(&format!("tenant-lost-{round}"), "999999", "disabled")));
        assert_eq!(worker.post(&[("content-type", "application/cloudevents+json")], "{").0, 400);
        let query = http().post(format!("{}/graphql", worker.url)).bearer_auth(&token);
        assert_eq!(query.json(&json!({"query": "{ kinds { schema } }"})).send().unwrap().status(), 200);
        silent.retain(|query| prometheus.values(query).is_empty());
        if silent.is_empty() {
            break;
        }
        assert!(Instant::now() < deadline, "no data for {silent:#?}");
        std::thread::sleep(Duration::from_millis(500));
    }
    let installations = prometheus.get("label/namespace/values", &[("match[]", "chandler_build_info")]);
    assert_eq!(installations, json!(["chandler"]));

    let scrapes = [&worker, &relay].map(|server| server.get("/metrics").1);
    for scrape in &scrapes {
        assert_eq!(promtool("check metrics", scrape), "");
        assert!(!scrape.contains("tenant-"), "{scrape}");
        assert_manual_has_every_metric(scrape);
    }
    let (alerts, scraped) = (rule_file()["groups"][0]["rules"].to_string().replace("\\n", " "), scrapes.concat());
    // These have a series only on a hub, while a team withholds a permission, as in `live::fairness`, and in
    // `live::rollouts`.
    let absent = BTreeSet::from([
        "chandler_fleet_directory_read",
        "chandler_permission_missing_for_teams",
        "chandler_rollout_state",
    ]);
    assert_eq!(&metrics_named_in(&alerts) - &metrics_named_in(&scraped), absent);
    let rules = prometheus.get("rules", &[]);
    assert!(rules["groups"][0]["rules"].as_array().unwrap().iter().all(|rule| rule["health"] == "ok"), "{rules}");
    for alert in ["ChandlerDeletionsHeld", "ChandlerPermissionMissing", "ChandlerEffectsFailing", "ChandlerEventsLost"]
    {
        until(alert, || !prometheus.values(&format!("ALERTS{{alertname={alert:?}}}")).is_empty());
    }
}

#[test]
fn a_resync_counts_the_changes_that_the_relay_did_not_send_and_no_others() {
    let (bed, config) = (Bed::new(), "cluster: {access: write, resync: 5s}");
    bed.namespace("before", "enabled");
    let (worker, mut relay) = bed.pair(config);
    let resyncs = |count: u64| {
        let mut seen = 0;
        bed.proxy.take();
        until("it has resynced", || {
            seen += bed.proxy.take().iter().filter(|request| request.starts_with("GET /api/v1/namespaces?")).count();
            seen as u64 >= count
        });
    };
    let repairs = || worker.metric("resync_repairs_total");
    bed.namespaces(10);
    bed.broker("n9");
    resyncs(3);
    assert_eq!(repairs(), 0);

    relay.stop();
    bed.labelled("unheard-of", json!({}));
    bed.labelled("n0", json!({INJECTION: "enabled", "team": "blue"}));
    until("both are counted", || repairs() >= 2);
    assert_eq!((repairs(), worker.metric("resync_repairs_total{kind=\"namespaces\"")), (2, 2));
    worker.logs("a resync found changes that no event has told of");
}
