//! A release's life on a real API server, with the worker and the relay started from its manifests.

use super::super::pod::Pod;
use super::super::running::{ask_for_broker, assert_nothing_was_refused, gets_broker};
use super::*;

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// Starts the worker and the relay of a release that has `knative: false`.
fn start_plain(cluster: &Cluster, chart: &Chart) -> [Pod; 2] {
    let installed = chart.installed();
    let worker = Pod::start(cluster, &installed, "chandler", &[], 0);
    worker.server.settles();
    let relay = Pod::start(cluster, &installed, "chandler-relay", &[("chandler", &worker.server.url)], 0);
    [worker, relay]
}

#[test]
fn with_knative_a_first_install_only_reads_an_upgrade_writes_and_a_rollback_only_reads_again() {
    let (cluster, results) = (cluster_with_crds(), Sink::start());
    let chart = Chart::for_cluster(&cluster, "platform");
    let run = |namespace: &str, result: &str| {
        let installed = chart.installed();
        let mut worker = Pod::start(&cluster, &installed, "chandler", &[("chandler-results", &results.url)], 0);
        worker.server.settles();
        let (broker, _task) = broker::start(&cluster, &installed, &worker.server.url);
        let relay = Pod::start(&cluster, &installed, "chandler-relay", &[("chandler-events", &broker)], 0);
        ask_for_broker(&cluster, namespace);
        until("there is a result", || results.of_type(result).iter().any(|event| event["namespace"] == namespace));
        assert_nothing_was_refused([&worker, &relay]);
        worker.server.stop();
    };
    let may_write = || {
        cluster.allows(
            "platform:chandler",
            json!({"group": "eventing.knative.dev", "resource": "brokers", "verb": "create"}),
        )
    };

    let notes = chart.with_values("install --create-namespace", "").ok();
    assert!(notes.contains("It only reads") && notes.contains("-n platform"), "{notes}");
    run("first", "planned");
    assert!(!may_write() && cluster.get(&broker_path("first")).is_none());

    // A SinkBinding's controller edits the list of containers, which server-side apply treats as one value.
    let service = "/apis/serving.knative.dev/v1/namespaces/platform/services/chandler";
    let sink = json!([{"name": "K_SINK", "value": "http://results"}]);
    let edit = json!([{"op": "add", "path": "/spec/template/spec/containers/0/env", "value": sink}]);
    assert_eq!(cluster.request(reqwest::Method::PATCH, service, "application/json-patch+json", &edit).0, 200);
    let force = if notes.contains("--force-conflicts") { "--force-conflicts" } else { "" };

    chart.with_values(&format!("upgrade {force}"), "{write: true, oidc: true}").ok();
    run("second", "applied");
    assert!(cluster.get(&broker_path("first")).is_some() && cluster.get(&broker_path("second")).is_some());

    chart.helm(&format!("rollback chandler 1 {force}")).ok();
    until("the worker may not write", || !may_write());
    run("third", "planned");
    assert!(cluster.get(&broker_path("second")).is_some() && cluster.get(&broker_path("third")).is_none());
}
