//! What shippers and kubectl really send.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::*;
use crate::queries::client::Client;

/// Debian's syslog-ng, with the config in `docs/audit.md`. It tails `audit.log` in the folder.
fn syslog_ng(folder: &TempDir, worker: &str) -> Process {
    let manual = std::fs::read_to_string(in_repository("docs/audit.md")).unwrap();
    let config = manual.split("```").find(|block| block.contains("@version")).unwrap();
    let config = config.replace("/var/log/kubernetes", folder.path().to_str().unwrap());
    let config = config.replace("http://chandler.chandler.svc", worker).replace("TOKEN", "made-up-token");
    std::fs::write(folder.path().join("config"), config).unwrap();

    let root = PathBuf::from(std::env::var("CHANDLER_TEST_SYSLOG_NG").expect("run the tests with integration/run"));
    let inside = |folder: &str| std::fs::read_dir(root.join(folder)).into_iter().flatten().map(|it| it.unwrap().path());
    let folders = Vec::from_iter(["usr/lib", "lib", "usr/lib/syslog-ng"].into_iter().flat_map(inside));
    let folders = std::env::join_paths(folders).unwrap();
    let mut command = Command::new(root.join("usr/sbin/syslog-ng"));
    command.env_clear().env("LD_LIBRARY_PATH", &folders).arg("--module-path").arg(&folders);
    for (flag, file) in [("-f", "config"), ("-R", "persist"), ("-p", "pid"), ("-c", "control")] {
        command.arg(flag).arg(folder.path().join(file));
    }
    Process::spawn(command.args(["--foreground", "--stderr", "--no-caps"]), folder.path().join("syslog-ng.log"))
}

#[test]
fn syslog_ng_ships_the_api_servers_log_with_the_config_in_the_manual() {
    let (mut cluster, folder) = (Cluster::start_quiet(), TempDir::new().unwrap());
    let policy = in_repository("deploy/components/audit/api-server/policy.yaml");
    let log = folder.path().join("audit.log");
    cluster.restart_with(&format!("--audit-policy-file {} --audit-log-path {}", policy.display(), log.display()));
    let bed = Bed::on(cluster);
    bed.namespaces(300);
    let metadata =
        json!({"name": "large", "labels": {INJECTION: "enabled"}, "annotations": {"a": "é".repeat(100_000)}});
    bed.cluster.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));

    let config = "senders: {worker: {tokenFile: token}}";
    let worker = Chandler::new(&["serve"]).config(config).file("token", "made-up-token").start();
    let _shipper = syslog_ng(&folder, &worker.url);
    until("every namespace is planned", || worker.metric("targets ") == 301);
    assert!(worker.metric("events_total") < 100, "the lines came one at a time");
    assert_eq!(worker.metric("events_total{outcome=\"malformed\""), 0);
    let large =
        Client::new(&worker).one(r#"genericGet(schema: "namespaces/v1", name: "large") { lastChange { username } }"#);
    assert_eq!(large["lastChange"]["username"], "admin");
}

#[test]
fn the_relay_takes_every_shape_that_the_worker_takes() {
    let bed = Bed::on(Cluster::start_quiet());
    let config = "query: {kinds: [secrets/v1]}";
    let relay = bed.relay(config, &bed.sink.url);
    for (name, body) in shipped_bodies("relayed") {
        assert_eq!(http().post(format!("{}/audit", relay.url)).body(body).send().unwrap().status(), 200, "{name}");
        let published = bed.sink.of_type("audit");
        assert_eq!(published.iter().filter(|event| event["subject"].as_str().unwrap().contains(&name)).count(), 2);
        assert_no_secret(&json!(published).to_string());
    }
}

#[test]
fn whatever_label_kubectl_prints_as_yaml_is_read_as_the_same_text() {
    let bed = Bed::on(Cluster::start_empty());
    let long_number = "9".repeat(63);
    let values = "123e456 1e3 9e999 1e-999 1_0e400 0x1f 0xffffffffffffffff01 0XFFFFFFFFFFFFFFFFF 0o17 0b11 017 089 1_000 1__0 1.2.3 \
                  1.0 12e_3 inf Infinity NaN nan y N oN yEs tRue True nULL null 2026-01-02 1e5e 0e0 00 0_1 0o7777777777777777777777777";
    let labels: Value = values.split(' ').chain([&*long_number]).map(|value| (value, value)).collect();
    let mut labels = bed.labelled("odd", labels)["metadata"]["labels"].take();
    let rule = "{name: r, for: {apiVersion: v1, kind: Namespace},
        objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: '${object.metadata.labels}'}]}";
    let printed = bed.cluster.kubectl("get namespace odd -o yaml");
    let plan = Chandler::new(&["plan", "-o", "json"]).config(&format!("rules: [{rule}]")).run_with(printed.as_bytes());
    assert_eq!(plan.json()["items"][0]["data"], labels.take());
}
