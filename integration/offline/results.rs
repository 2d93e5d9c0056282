//! Result events on their way to an HTTP sink.

use std::sync::Arc;

use serde_json::json;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::support::*;

#[test]
fn a_result_has_the_documented_attributes_and_data_and_is_never_input() {
    let sink = Sink::start();
    let overrides = r#"{"extensions":{"site":"north"}}"#;
    let worker = Chandler::new(&["serve"])
        .config("cluster: {name: prod}")
        .env("K_SINK", &sink.url)
        .env("K_CE_OVERRIDES", overrides)
        .start();
    let mut event = watch_event("add", &made_up_namespace("a", "1", "enabled"));
    event["traceparent"] = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01".into();
    worker.send(&event);

    let result = found("there is a result", || sink.events().pop());
    let expected = json!({
        "specversion": "1.0", "id": result["id"], "time": result["time"],
        "type": "dev.chandler.effect.planned",
        "source": "/clusters/prod/chandler/default/worker",
        "subject": "Broker.eventing.knative.dev/a/default",
        "partitionkey": "Broker.eventing.knative.dev/a/default",
        "namespace": "a", "causeid": event["id"], "traceparent": event["traceparent"], "site": "north",
        "planner": "brokers", "reason": "Selected", "announcement": result["announcement"].as_str().unwrap(),
        "data": {
            "target": {"apiVersion": "eventing.knative.dev/v1", "kind": "Broker", "namespace": "a", "name": "default"},
            "subject": {"apiVersion": "v1", "kind": "Namespace", "namespace": "", "name": "a"},
            "planner": "brokers", "reason": "Selected", "message": "brokers.namespaceSelector selects the namespace.",
            "object": {"apiVersion": "eventing.knative.dev/v1", "kind": "Broker", "metadata": {"namespace": "a", "name": "default"}},
        },
    });
    assert_eq!(result, expected);
    worker.send(&result);
    assert_eq!(worker.metric("events_total{outcome=\"ignored\""), 1);
}

#[test]
fn while_the_sink_is_down_results_coalesce_and_a_stop_waits_for_them() {
    let sink = Sink::start();
    sink.fail_with(503);
    let mut worker = Chandler::new(&["serve"])
        .config(&format!("results: {{sink: {:?}}}", sink.url))
        .env("K_CE_OVERRIDES", "")
        .start();
    worker.send(&watch_event("add", &made_up_namespace("a", "1", "enabled")));
    until("it has retried", || sink.refused() >= 2);
    for version in 2..=20 {
        let injection = if version % 2 == 0 { "disabled" } else { "enabled" };
        worker.send(&watch_event("update", &made_up_namespace("a", &version.to_string(), injection)));
    }
    let refused = sink.refused();
    worker.process.signal("TERM");
    until("it has retried while stopping", || sink.refused() > refused);
    sink.fail_with(0);
    assert_eq!(found("it exits", || worker.process.child.try_wait().unwrap()).code(), Some(0));
    let results = sink.events();
    assert_eq!((results.len(), &results[0]["data"]["reason"]), (1, &json!("OptedOut")));
}

#[test]
fn a_sink_behind_tls_is_trusted_only_through_k_ca_certs() {
    let (sink, (ca, certificate, key)) = (Sink::start(), certificates());
    let (chain, key) = (
        CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap(),
        PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap(),
    );
    let builder = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = builder.with_single_cert(vec![chain], key).unwrap();
    let listener = runtime().block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let (url, behind) = (format!("https://{}", listener.local_addr().unwrap()), sink.url["http://".len()..].to_owned());
    let _terminator = tokio_util::task::AbortOnDropHandle::new(runtime().spawn(async move {
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
        loop {
            if let Ok(mut outer) = acceptor.accept(listener.accept().await.unwrap().0).await {
                let mut inner = tokio::net::TcpStream::connect(&behind).await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut outer, &mut inner).await });
            }
        }
    }));

    let stranger = Chandler::new(&["serve"]).env("K_SINK", &url).env("K_CA_CERTS", certificates().0).start();
    stranger.send(&watch_event("add", &made_up_namespace("a", "1", "enabled")));
    assert!(stranger.logs("the results sink is failing").contains("certificate"));
    let trusting = Chandler::new(&["serve"]).env("K_SINK", &url).env("K_CA_CERTS", ca).start();
    trusting.send(&watch_event("add", &made_up_namespace("b", "1", "enabled")));
    assert_eq!(found("there is a result", || sink.events().pop())["namespace"], "b");
}

#[test]
fn a_bad_sink_binding_is_refused_at_start_by_name() {
    for (name, value) in [("K_SINK", "broker:80"), ("K_CE_OVERRIDES", "site=north"), ("K_CA_CERTS", "ca.crt")] {
        let finished = Chandler::new(&["serve"]).env("K_SINK", "http://127.0.0.1:1").env(name, value).run();
        assert!(finished.status == 2 && finished.stderr.contains(name), "{}", finished.stderr);
    }
}

#[test]
fn results_that_the_sink_keeps_failing_hold_up_none_that_it_would_take() {
    let sink = Sink::start();
    sink.fail_only("/bad");
    sink.fail_with(500);
    let worker = Chandler::new(&["serve"]).env("K_SINK", &sink.url).start();
    for name in (0..300).map(|number| format!("bad{number}")) {
        worker.send(&watch_event("add", &made_up_namespace(&name, "1", "enabled")));
    }
    until("each has failed", || sink.refused() >= 300);
    let before = sink.refused();
    worker.send(&watch_event("add", &made_up_namespace("good", "1", "enabled")));
    until("the good one is delivered", || sink.events().len() == 1);
    assert!(sink.refused() < before + 300, "it has waited for a retry of every other");

    sink.fail_with(0);
    worker.settles();
    assert_eq!(sink.events().len(), 301);
}

#[test]
fn a_result_that_a_kafka_broker_would_not_take_goes_without_its_object() {
    let data = "{a: '${object.metadata.annotations.a}', b: '${object.metadata.annotations.a}'}";
    let object = format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c}}, data: {data}}}");
    let config = format!("rules: [{{name: r, for: {{apiVersion: v1, kind: Namespace}}, objects: [{object}]}}]");
    let worker = Chandler::new(&["serve"]).config(&config).start();
    for (name, bytes) in [("fits", 490_000), ("large", 510_000)] {
        let mut namespace = made_up_namespace(name, "1", "other");
        namespace["metadata"]["annotations"]["a"] = "x".repeat(bytes).into();
        worker.send(&watch_event("add", &namespace));
    }
    let results = found("both are announced", || Some(worker.results()).filter(|results| results.len() == 2));
    let summary = |result: &serde_json::Value| {
        let data = &result["data"];
        format!("{} {} {}", data["target"]["namespace"], data["object"]["kind"], data["truncated"])
    };
    let mut summaries = Vec::from_iter(results.iter().map(summary));
    summaries.sort();
    assert_eq!(summaries, [r#""fits" "ConfigMap" null"#, r#""large" null true"#]);
}
