//! The alert rules and the PodMonitor, through promtool.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::prometheus::{job, promtool};
use super::*;

fn with_target_labels(series: &str) -> String {
    let defaults = [("namespace", "chandler"), ("job", "chandler-worker"), ("pod", "pod"), ("instance", "one")];
    let missing = defaults.into_iter().filter(|(name, _)| !series.contains(&format!("{name}=")));
    series.replace('{', &format!("{{{}", missing.map(|(name, value)| format!("{name}={value:?},")).collect::<String>()))
}

/// A series with `cluster="*"` stands for one for each of a thousand clusters.
fn for_each_cluster((series, values): (String, Value)) -> Vec<(String, Value)> {
    let count = if series.contains(r#"cluster="*""#) { 1000 } else { 1 };
    (0..count).map(|number| (series.replace('*', &format!("c{number}")), values.clone())).collect()
}

fn test_of(healthy: &Value, case: &Value) -> Value {
    let mut series = healthy.as_object().unwrap().clone();
    series.extend(case["series"].as_object().unwrap().clone().into_iter().flat_map(for_each_cluster));
    assert!(series.values().all(Value::is_string), "YAML reads a bare 0x9 as a number: {series:?}");
    let input = series.iter().map(|(series, values)| json!({"series": with_target_labels(series), "values": values}));
    let firing = |minute: &Value, samples: Value| {
        let expr = r#"count by (alertname, cluster) (ALERTS{alertstate="firing"})"#;
        json!({"expr": expr, "eval_time": format!("{minute}m"), "exp_samples": samples})
    };
    let cluster = case.get("cluster").map(|name| format!(",cluster={name}")).unwrap_or_default();
    let alone = json!([{"labels": format!("{{alertname={}{cluster}}}", case["alert"]), "value": 1}]);
    let quiet = case["quiet"].as_array().unwrap().iter().map(|minute| firing(minute, json!([])));
    let checks: Value = quiet.chain(case.get("fires").map(|minute| firing(minute, alone))).collect();
    json!({"name": case["alert"], "interval": "1m", "input_series": input.collect::<Value>(), "promql_expr_test": checks})
}

#[test]
fn each_alert_fires_alone_and_clears() {
    let files = [include_str!("alerts.yaml"), include_str!("hub-alerts.yaml")].map(|text| documents(text).remove(0));
    let cases = || files.iter().flat_map(|file| file["cases"].as_array().unwrap().iter().map(move |case| (file, case)));
    let clears = |case: &&Value| {
        let last_quiet = case["quiet"].as_array().unwrap().last().unwrap().as_u64();
        case["fires"].is_u64() && last_quiet > case["fires"].as_u64()
    };
    let covered: BTreeSet<String> =
        cases().map(|(_, case)| case).filter(clears).map(|case| case["alert"].to_string()).collect();
    assert_eq!(covered, rules().iter().map(|rule| rule["alert"].to_string()).collect());

    promtool("check rules --lint-fatal rules.json", "");
    let tests: Value = cases().map(|(file, case)| test_of(&file["healthy"], case)).collect();
    promtool("test rules input", &json!({"rule_files": ["rules.json"], "tests": tests}).to_string());
}

#[test]
fn each_alert_has_a_runbook_entry_and_each_entry_an_alert() {
    let manual = std::fs::read_to_string(in_repository("docs/monitoring.md")).unwrap();
    let entries: Vec<&str> = manual.lines().filter_map(|line| line.strip_prefix("### ")).collect();
    assert_eq!(json!(entries), rules().iter().map(|rule| rule["alert"].clone()).collect::<Value>());
    for (entry, rule) in entries.iter().zip(rules()) {
        assert_eq!(rule["annotations"]["runbook"], format!("docs/monitoring.md#{}", entry.to_lowercase()));
    }
}

/// promtool only works out the targets, and connects to none.
#[test]
fn the_pod_monitor_makes_one_target_of_a_pod_on_the_ops_port() {
    for (ip, address) in [("127.0.0.1", "127.0.0.1:9464"), ("::1", "[::1]:9464")] {
        let config = json!({"scrape_configs": [job("relay", ip, "9464")]});
        let found: Value =
            serde_json::from_str(&promtool("check service-discovery --timeout 1s input relay", &config.to_string()))
                .unwrap();
        let targets: BTreeSet<String> = found.as_array().unwrap().iter().map(|one| one["labels"].to_string()).collect();
        assert_eq!(targets.len(), 1, "{found}");
        let labels = &found[0]["labels"];
        assert_eq!((&labels["instance"], &labels["job"]), (&json!(address), &json!("chandler-relay")));
    }
}
