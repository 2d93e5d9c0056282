//! A release's life on a real API server, with the worker and the relay started from its manifests.

use super::super::running::{ask_for_broker, assert_nothing_was_refused, gets_broker};
use super::*;

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const RULE: &str = "/apis/chandler.dev/v1alpha1/rules/team";
const TARGET: &str = "/api/v1/namespaces/shop/configmaps/team";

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

#[test]
fn an_upgrade_renews_the_crd_and_uninstalling_leaves_all_that_a_new_install_takes_up() {
    let cluster = Cluster::start();
    let chart = Chart::for_cluster(&cluster, "platform");
    let values = "{knative: false, write: true, ruleObjects: true, pipelines: true}";
    let in_crd = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
    let knows_paused =
        || cluster.get(&format!("{CRDS}/rules.chandler.dev")).unwrap().pointer(in_crd).unwrap()["paused"].is_object();

    // An earlier version of the chart, whose CRD lacks a field.
    let earlier = Chart::for_cluster(&cluster, "platform");
    let file = earlier.file("files/rules/crd.yaml");
    let mut crd = documents(&read(&file)).remove(0);
    crd.pointer_mut(in_crd).unwrap().as_object_mut().unwrap().remove("paused");
    std::fs::write(file, crd.to_string()).unwrap();
    earlier.with_values("install --create-namespace", values).ok();
    assert!(!knows_paused());
    chart.with_values("upgrade", values).ok();
    assert!(knows_paused());

    let mut pods = chart.start_plain(&cluster);
    gets_broker(&cluster, "shop");
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "team"}, "data": {"a": "1"}});
    let spec = json!({"for": {"apiVersion": "v1", "kind": "Namespace", "selector": INJECTION}, "objects": [object]});
    cluster.apply(
        &json!({"apiVersion": "chandler.dev/v1alpha1", "kind": "Rule", "metadata": {"name": "team"}, "spec": spec}),
    );
    cluster.kubectl("wait --for condition=Ready --timeout 2m rule/team");
    assert_nothing_was_refused(pods.each_ref());

    let targets = || [broker_path("shop").as_str(), TARGET].map(|path| cluster.get(path).expect(path));
    let kept = || {
        let paths = [
            RULE,
            "/api/v1/namespaces/platform/configmaps/chandler-state-default",
            "/apis/rbac.authorization.k8s.io/v1/clusterroles/kabanero-pipeline-role",
            &format!("{CRDS}/rules.chandler.dev"),
            &format!("{CRDS}/kabaneros.kabanero.io"),
            &format!("{CRDS}/stacks.kabanero.io"),
        ];
        paths.map(|path| {
            let metadata = cluster.get(path).expect(path)["metadata"].take();
            assert!(metadata["deletionTimestamp"].is_null(), "{path}");
            metadata["uid"].clone()
        })
    };
    let before = (targets(), kept());

    // The pods outlive their objects for a moment, as they do under a kubelet.
    chart.helm("uninstall chandler --wait --cascade foreground").ok();
    pods.iter_mut().for_each(|pod| pod.server.stop());
    assert_eq!((targets(), kept()), before);
    let left =
        cluster.kubectl("get deployments,services,networkpolicies,roles,clusterrolebindings -n platform -o name");
    assert!(!left.contains("chandler"), "{left}");

    chart.with_values("install", values).ok();
    let mut pods = chart.start_plain(&cluster);
    gets_broker(&cluster, "billing");
    until("the Rule has a second target", || cluster.get(RULE).unwrap()["status"]["targets"] == 2);
    assert_eq!((targets(), kept()), before);
    pods.iter_mut().for_each(|pod| pod.server.stop());

    // Turning the values off keeps as much, whether by an upgrade or by a rollback.
    chart.with_values("upgrade", "{knative: false, write: true}").ok();
    let worker = Pod::start(&cluster, &chart.installed(), "chandler", &[], 0);
    until("the Rule's targets are held", || worker.server.metric("deletions_held") == 2);
    assert_eq!((targets(), kept()), before);
    drop(worker);
    chart.with_values("upgrade", values).ok();
    chart.helm("rollback chandler").ok();
    assert_eq!(kept(), before.1);
}

#[test]
fn the_chart_takes_over_from_kustomize_and_runs_beside_a_second_instance() {
    let cluster = Cluster::start_quiet();
    Overlay::with("relay plain write rules").apply(&cluster);
    cluster.kubectl("delete -n chandler configmap/chandler-config");
    cluster.kubectl("delete -n chandler deployments -l app.kubernetes.io/name=chandler");
    let first = Chart::for_cluster(&cluster, "chandler");
    let force = if first.helm("version --short").ok().starts_with("v3.") { "" } else { "--force-conflicts" };
    let values = "{knative: false, write: true, ruleObjects: true}";
    first.with_values(&format!("install --take-ownership {force}"), values).ok();

    // Nothing of the overlay's is left to outvote a later value.
    first.with_values("upgrade", "{knative: false, ruleObjects: true}").ok();
    let config = cluster.get("/api/v1/namespaces/chandler/configmaps/chandler-config").unwrap();
    assert_eq!(config["data"], first.installed().named("ConfigMap", "chandler-config")["data"]);
    until("the first may not write", || {
        !cluster.allows("chandler:chandler", json!({"resource": "configmaps", "verb": "delete"}))
    });

    let second = Chart::for_cluster(&cluster, "other");
    second.with_values("install --create-namespace", "{knative: false, write: true, config: {instance: b}}").ok();
    let pods = second.start_plain(&cluster);
    gets_broker(&cluster, "shop");
    assert_eq!(cluster.get(&broker_path("shop")).unwrap()["metadata"]["labels"]["chandler.dev/instance"], "b");
    assert_nothing_was_refused(pods.each_ref());
}
