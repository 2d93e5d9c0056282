//! The worker and the relay, started as the manifests say.

use super::pod::Pod;
use super::*;

pub fn ask_for_broker(cluster: &Cluster, name: &str) {
    cluster.apply(
        &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {INJECTION: "enabled"}}}),
    );
}

#[track_caller]
pub fn gets_broker(cluster: &Cluster, name: &str) {
    ask_for_broker(cluster, name);
    until(&format!("{name} has a Broker"), || cluster.get(&broker_path(name)).is_some());
}

#[track_caller]
pub fn assert_nothing_was_refused(pods: [&Pod; 2]) {
    for Pod { server, .. } in pods {
        let metrics = server.get("/metrics").1;
        let is_refusal = |line: &&str| {
            ["chandler_permission_missing{", "outcome=\"refused\""].iter().any(|label| line.contains(label))
        };
        assert_eq!(metrics.lines().filter(is_refusal).find(|line| !line.ends_with(" 0")), None);
    }
}

#[test]
fn a_first_install_changes_nothing_and_with_write_a_namespace_gets_its_broker() {
    let (cluster, results) = (cluster_with_crds(), Sink::start());
    for (mix, namespace, result) in [
        ("relay", "first", "planned"),
        ("relay write", "second", "applied"),
        ("relay oidc write pipelines", "third", "applied"),
    ] {
        let overlay = Overlay::with(mix);
        overlay.apply(&cluster);
        let mut worker = Pod::start(&cluster, &overlay, "chandler", &[("chandler-results", &results.url)], 0);
        worker.server.settles();
        let (broker, _task) = broker::start(&cluster, &overlay, &worker.server.url);
        let relay = Pod::start(&cluster, &overlay, "chandler-relay", &[("chandler-events", &broker)], 0);

        ask_for_broker(&cluster, namespace);
        until("there is a result", || results.of_type(result).iter().any(|event| event["namespace"] == namespace));
        assert_eq!(cluster.get(&broker_path(namespace)).is_some(), mix.contains("write"));
        assert_eq!(worker.server.post(&[], "").0, if mix.contains("oidc") { 401 } else { 400 });
        assert_nothing_was_refused([&worker, &relay]);
        for event in results.take() {
            assert!(
                !overlay.of_kind("Trigger").iter().any(|trigger| broker::passes(trigger, text(&event["type"]))),
                "{event}"
            );
        }
        worker.server.stop();
    }
}

#[test]
fn without_knative_the_relay_shows_its_token_and_the_api_server_its_certificate() {
    let (mut cluster, overlay) = (Cluster::start_quiet(), Overlay::with("relay plain write audit"));
    overlay.apply(&cluster);
    let (files, authority, port) = (TempDir::new().unwrap(), Authority::new(), free_port());
    let (served, client) = (authority.issue("chandler-audit.chandler.svc"), authority.issue("kube-apiserver"));
    let secret = json!({"tls.crt": served.certificate, "tls.key": served.key, "ca.crt": authority.certificate()});
    cluster.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "chandler", "name": "chandler-audit"}, "stringData": secret}));
    let shipped = |name: &str| {
        let text = std::fs::read_to_string(in_repository("deploy/components/audit/api-server").join(name)).unwrap();
        text.replace("/etc/kubernetes/chandler", files.path().to_str().unwrap())
            .replace("CLUSTER_IP", &format!("127.0.0.1:{port}"))
    };
    for (name, content) in [
        ("policy.yaml", shipped("policy.yaml")),
        ("webhook.yaml", shipped("webhook.yaml")),
        ("ca.crt", authority.certificate()),
        ("client.crt", client.certificate),
        ("client.key", client.key),
    ] {
        std::fs::write(files.path().join(name), content).unwrap();
    }
    let log = files.path().join("audit.log");
    cluster.restart_with(&format!("{} --audit-log-path={}", shipped("flags"), log.display()));

    let worker = Pod::start(&cluster, &overlay, "chandler", &[], 0);
    worker.server.settles();
    let relay = Pod::start(&cluster, &overlay, "chandler-relay", &[("chandler", &worker.server.url)], port);
    cluster.kubectl("create secret generic kept -n chandler --from-literal k=made-up-1 --save-config");
    gets_broker(&cluster, "shop");
    until("an audit event has passed", || {
        relay.server.metric("relay_events_total{outcome=\"published\",type=\"dev.chandler.audit") > 0
    });
    until("the result is on stdout", || worker.server.results().iter().any(|event| event["namespace"] == "shop"));
    assert_nothing_was_refused([&worker, &relay]);

    let log = std::fs::read_to_string(log).unwrap();
    assert!(log.contains("\"kept\"") && log.contains("tokenreviews") && log.contains("responseObject"));
    assert_no_secret(&log);
    assert!(!log.contains("eyJhbGci"), "the log holds a token");
    assert_eq!(worker.server.post(&[], "").0, 401);
    let stranger = https(&authority, None).resolve("chandler-audit.chandler.svc", ([127, 0, 0, 1], port).into());
    let url = format!("https://chandler-audit.chandler.svc:{port}/audit");
    assert_eq!(stranger.build().unwrap().post(url).body("{\"items\": []}").send().unwrap().status(), 401);
}

#[test]
fn with_kafka_the_replicas_elect_a_writer_that_holds_the_lease() {
    let (cluster, kafka) = (cluster_with_crds(), Kafka::start());
    ["chandler-results", "chandler-dead-letters"].iter().for_each(|topic| kafka.create_topic(topic, 1));
    let overlay =
        Overlay::with_config("relay write kafka", Some(&format!("kafka: {{brokers: \"{}\"}}", kafka.address)));
    overlay.apply(&cluster);
    let workers = [(); 2].map(|()| Pod::start(&cluster, &overlay, "chandler", &[], 0));
    let relay = Pod::start(&cluster, &overlay, "chandler-relay", &[], 0);
    gets_broker(&cluster, "shop");
    until("one is the writer", || workers.iter().map(|worker| worker.server.metric("writer ")).sum::<u64>() == 1);
    assert!(workers.iter().any(|worker| worker.server.process.log().contains("holding the Lease")));
    until("the result is in its topic", || !kafka.records("chandler-results").is_empty());
    workers.iter().for_each(|worker| assert_nothing_was_refused([worker, &relay]));
}

#[test]
fn a_dead_or_hanging_subscriber_of_the_results_costs_the_others_nothing() {
    let (cluster, overlay) = (cluster_with_crds(), Overlay::with_config("relay", Some("catalog: {enabled: false}")));
    overlay.apply(&cluster);
    let (healthy, dead_letters) = (Sink::start(), Sink::start());
    let (hanging, _task) = serve(axum::Router::new().fallback(std::future::pending::<()>));
    let dead = format!("http://127.0.0.1:{}", free_port());
    let (dead_letter_broker, _task) = broker::synchronous(&overlay, "chandler-dead-letters", &[&dead_letters.url], "");
    let subscribers = [&*healthy.url, &hanging, &dead];
    let (results, _task) = broker::synchronous(&overlay, "chandler-results", &subscribers, &dead_letter_broker);
    ask_for_broker(&cluster, "shop");
    let worker = Pod::start(&cluster, &overlay, "chandler", &[("chandler-results", &results)], 0);
    until("the result and the marker count as delivered", || {
        worker.server.metric("results_total{outcome=\"delivered\"") == 2
    });
    assert_eq!((healthy.events().len(), dead_letters.events().len()), (2, 4));
}
