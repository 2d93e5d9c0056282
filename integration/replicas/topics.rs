//! Topics that are made anew, that take only small batches, or that want a token.

use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;

use super::*;

#[test]
fn a_recreated_topic_is_read_from_its_start_with_its_dead_letters_and_the_cluster_is_listed() {
    let (bed, kafka) = (Bed::on(Cluster::start_quiet()), Kafka::start());
    let config = config(&kafka, "cluster: {access: read}");
    let worker = bed.serve_as(&bed.token(&config), &config).start();
    worker.settles();
    let producer = kafka.producer(&[]);
    let append = |producer: &Producer, count| {
        for _ in 0..count {
            producer.event(0, &json!({"specversion": "1.0", "id": "1", "source": "s", "type": "other"}));
        }
    };
    append(&producer, 8);
    until("those are committed", || kafka.lag("chandler") == Some(0) && worker.metric("events_total") == 8);

    // The worker never sees the topic missing, or shorter than it was.
    worker.process.signal("STOP");
    kafka.delete_topic("k8s-events");
    kafka.create_topic("k8s-events", 2);
    let producer = kafka.producer(&[]);
    producer.send(0, &[], Some(b"not json"));
    append(&producer, 99);
    bed.namespace("unannounced", "enabled");
    worker.process.signal("CONT");

    worker.logs("the Kafka topic has been made anew");
    until("all is read and committed", || worker.metric("events_total") >= 108 && kafka.lag("chandler") == Some(0));
    let letters = kafka.records("dead");
    assert_eq!(Vec::from_iter(letters.iter().map(|letter| &letter.headers["chandler-offset"])), ["0"]);
    until("the cluster is listed", || results(&kafka).contains(&"planned unannounced".to_owned()));
}

#[test]
fn a_batch_over_a_topics_size_limit_costs_no_record_that_fits() {
    let kafka = Kafka::start();
    kafka.create_topic_with_size_limit("small", "4000");
    let section = json!({"brokers": kafka.address, "resultsTopic": "small", "properties": {"linger.ms": "50"}});
    let worker =
        Chandler::new(&["serve"]).config(&json!({"kafka": section, "catalog": {"enabled": false}}).to_string());
    let worker = worker.start();
    worker.settles();
    let namespaces = (0..600).map(|number| made_up_namespace(&format!("n{number}"), "1", "enabled"));
    worker.send(&listing("v1", "Namespace", namespaces.collect()));
    until("all have arrived", || kafka.records("small").len() == 600);
    assert!(!worker.process.log().contains("refused"));
}

#[test]
fn a_token_from_an_oidc_provider_logs_in_and_what_cannot_is_refused_by_name() {
    let kafka = Kafka::start();
    let token = kafka.token();
    let issue = move |headers: HeaderMap| async move {
        if headers["authorization"] != format!("Basic {}", BASE64_STANDARD.encode("worker:made-up-secret")) {
            return Err(StatusCode::UNAUTHORIZED);
        }
        Ok(([("content-type", "application/json")], json!({"access_token": token}).to_string()))
    };
    let (provider, provider_ca, _task) = serve_tls(axum::Router::new().route("/", axum::routing::post(issue)));
    let with = |mut properties: serde_json::Value, secret: &str| {
        properties["security.protocol"] = "SASL_SSL".into();
        properties["ssl.ca.location"] = "ca.crt".into();
        let files = json!({"sasl.oauthbearer.client.secret": "secret"});
        let section = json!({"brokers": kafka.secure_address, "properties": properties, "propertyFiles": files});
        let worker = Chandler::new(&["serve"]).config(&json!({"kafka": section}).to_string());
        worker.file("ca.crt", &kafka.ca).file("provider.crt", &provider_ca).file("secret", secret)
    };
    let oidc = json!({
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.oauthbearer.method": "oidc",
        "sasl.oauthbearer.client.id": "worker",
        "sasl.oauthbearer.token.endpoint.url": provider,
        "https.ca.location": "provider.crt",
    });
    let worker = with(oidc.clone(), "made-up-secret\n").start();
    worker.send(&selected("a", "1"));
    until("it has come back through Kafka", || worker.results().len() == 1);
    let wrong = with(oidc, "made-up-wrong").start();
    assert!(wrong.logs("Failed to acquire SASL OAUTHBEARER token").contains("ERROR"));
    assert_no_secret(&wrong.process.log());

    for (properties, cause) in [
        (json!({"sasl.mechanism": "OAUTHBEARER"}), "OAUTHBEARER needs sasl.oauthbearer.method: oidc"),
        (json!({"sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.method": "oidc"}), "token.endpoint.url"),
        (json!({"sasl.mechanisms": "GSSAPI"}), "GSSAPI (Kerberos)"),
        (json!({}), "GSSAPI (Kerberos)"),
    ] {
        let finished = with(properties, "made-up-secret").run();
        assert!(finished.status == 2 && finished.stderr.contains(cause), "{}", finished.stderr);
    }
}
