//! A real Prometheus scrapes a hub that has a silent cluster, a rollout and held deletions.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::dashboard::{metrics_named_in, queries_of};
use super::prometheus::{Prometheus, promtool};
use super::*;

/// It writes to `lab`, where a rule's ConfigMap is deleted when a namespace loses a label.
fn config(kafka: &Kafka) -> String {
    let template = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "note"}});
    let subjects = json!({"apiVersion": "v1", "kind": "Namespace", "selector": "noted"});
    let rollout = json!({"waves": [{"clusters": "env=test"}], "soak": "1s"});
    let lab = json!({"name": "lab", "labels": {"env": "test"}, "access": "write", "kubeconfig": "kubeconfig"});
    json!({
        "kafka": {"brokers": kafka.address},
        "fleet": {"staleAfter": "15s", "maxDeletes": 0, "clusters": [lab]},
        "relay": {"relist": "5s"},
        "rules": [{"name": "notes", "for": subjects, "objects": [template], "rollout": rollout}],
    })
    .to_string()
}

#[test]
fn every_query_of_the_fleet_row_returns_data_and_only_the_fleets_alerts_have_a_cause() {
    let (kafka, bed) = (Kafka::start(), Bed::new());
    kafka.create_compacted_topic("chandler.fleet");
    let config = config(&kafka);
    let kubeconfig_for = |args: &[&str]| {
        let rbac = Chandler::new(&[&["manifests", "rbac", "--cluster", "lab"], args].concat()).config(&config).run();
        bed.cluster.kubeconfig(&bed.cluster.url, &bed.cluster.grant(&rbac.ok()))
    };
    let for_relay = kubeconfig_for(&["--relay"]);
    let [relay, mut silent] = ["lab", "silent"].map(|name| {
        kafka.create_topic(&format!("chandler.cluster.{name}"), 1);
        Chandler::new(&["relay", "--cluster", name]).config(&config).env("KUBECONFIG", &for_relay).start()
    });
    let kubeconfig = std::fs::read(kubeconfig_for(&[])).unwrap();
    let hub = Chandler::new(&["serve"]).config(&config).file("kubeconfig", kubeconfig).start();
    let prometheus = Prometheus::start(&[("worker", &hub), ("relay", &relay)]);
    until("both are live", || prometheus.values(r#"chandler_fleet_clusters{state="live"}"#) == [2.0]);

    silent.stop();
    bed.labelled("tenant-a", json!({"noted": "true"}));
    until("the rule has written", || bed.cluster.get("/api/v1/namespaces/tenant-a/configmaps/note").is_some());
    bed.labelled("tenant-a", json!({}));

    let dashboard: Value = serde_json::from_str(&component("dashboard.json")).unwrap();
    let mut empty = queries_of(dashboard["panels"].as_array().unwrap().last().unwrap());
    assert!(empty.len() >= 10);
    let deadline = Instant::now() + Duration::from_secs(120);
    while !empty.is_empty() {
        assert!(Instant::now() < deadline, "no data for {empty:#?}");
        std::thread::sleep(Duration::from_millis(500));
        empty.retain(|query| prometheus.values(query).is_empty());
    }
    for alert in [r#""ChandlerClusterStale", cluster="silent""#, r#""ChandlerFleetDeletionsHeld", planner="notes""#] {
        until(alert, || prometheus.values(&format!("ALERTS{{alertname={alert}}}")).len() == 1);
    }
    // None of a worker's alerts is even pending.
    let others = r#"ALERTS{alertname!~"Chandler(Cluster|Fleet).*"}"#;
    assert_eq!(prometheus.get("query", &[("query", others)])["result"], json!([]));
    let rules = prometheus.get("rules", &[]);
    let mut rules = rules["groups"].as_array().unwrap().iter().flat_map(|group| group["rules"].as_array().unwrap());
    assert_eq!(rules.find(|rule| rule["health"] != "ok"), None);

    let scrape = hub.get("/metrics").1;
    assert_eq!(promtool("check metrics", &scrape), "");
    assert!(!scrape.contains("tenant-"), "{scrape}");
    assert_eq!(scrape.matches(r#"cluster="lab""#).count(), 4, "{scrape}");
    assert_manual_has_every_metric(&scrape);
    let alerts = rule_file()["groups"][1].to_string().replace("\\n", " ");
    assert_eq!(&metrics_named_in(&alerts) - &metrics_named_in(&scrape), BTreeSet::new());
}
