//! What is posted to a worker, and how much of it reaches the topic.

use serde_json::json;

use super::*;

fn binary(ty: &str) -> [(&str, &str); 4] {
    [("ce-specversion", "1.0"), ("ce-id", "1"), ("ce-source", "s"), ("ce-type", ty)]
}

#[test]
fn only_what_was_understood_is_appended_and_never_secret_data() {
    let kafka = Kafka::start();
    let worker = Chandler::new(&["serve"]).config(&config(&kafka, "query: {kinds: [secrets/v1]}")).start();
    let mut bodies = 0;
    for (prefix, headers) in
        [("foreign", &binary("com.example.log")[..]), ("ours", &binary("dev.chandler.audit")), ("bare", &[])]
    {
        for (name, body) in shipped_bodies(prefix) {
            assert_eq!(worker.post(headers, body), (202, String::new()), "{name}");
            bodies += 1;
        }
    }
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "a", "name": "s"}, "data": {"k": "made-up-1"}});
    let page = |kind: &str| listing("v1", kind, json!([secret]))["data"].take();
    for (ty, data) in [
        ("com.example.object", secret.clone()),
        ("com.example.list", json!([secret])),
        ("com.example.watch", json!({"type": "ADDED", "object": secret})),
        ("dev.chandler.effect.applied", json!({"object": secret})),
        ("dev.knative.apiserver.resource.add", json!({"apiVersion": "v1", "kind": "SecretList", "items": [secret]})),
    ] {
        assert_eq!(worker.post(&binary(ty), data.to_string()).0, 202, "{ty}");
    }
    assert_eq!(kafka.records("k8s-events").len(), bodies);
    for (ty, data) in [
        ("dev.knative.apiserver.resource.delete", secret.clone()),
        (
            "dev.knative.apiserver.ref.add",
            json!({"apiVersion": "v1", "kind": "Secret", "namespace": "a", "name": "s", "object": secret}),
        ),
        ("dev.chandler.listing", page("Secret")),
        ("dev.chandler.listing", page("secrets")),
    ] {
        assert_eq!(worker.post(&binary(ty), data.to_string()).0, 202, "{ty}");
    }
    let records = kafka.records("k8s-events");
    assert_eq!(records.len(), bodies + 4);
    for record in records {
        let payload = String::from_utf8(record.payload.unwrap()).unwrap();
        assert!(payload.contains("ecret"), "{payload}");
        assert_no_secret(&payload);
    }

    // The same shapes are read from the topic, and a batch that is larger than the topic takes is split.
    let producer = kafka.producer(&[]);
    for (_, body) in shipped_bodies("record") {
        producer.send(0, &[], Some(&body));
        bodies += 1;
    }
    let large = (0..20).map(|number| {
        let mut event = audit_event(&format!("large{number}"));
        event["responseObject"]["spec"] = "x".repeat(100_000).into();
        event.to_string()
    });
    assert_eq!(worker.post(&[], large.collect::<String>()).0, 202);
    until("every namespace is planned", || worker.metric("targets ") == bodies as u64 + 20);
    assert_eq!(worker.metric("events_total{outcome=\"malformed\""), 0);
}

#[test]
fn with_a_brokers_own_topic_and_a_trigger_on_the_worker_an_event_is_appended_once() {
    let kafka = Kafka::start();
    let worker = replica(&kafka);
    worker.send(&selected("a", "1"));
    // This is what a Kafka Broker's dispatcher does with each record of its topic.
    for _ in 0..3 {
        for record in kafka.records("k8s-events") {
            let headers =
                Vec::from_iter(record.headers.iter().map(|(name, value)| (name.replace("ce_", "ce-"), value)));
            let headers = Vec::from_iter(headers.iter().map(|(name, value)| (name.as_str(), value.as_str())));
            assert_eq!(worker.post(&headers, record.payload.unwrap()).0, 202);
        }
    }
    assert_eq!(kafka.records("k8s-events").len(), 1);
    worker.logs("remove the Trigger");

    // The event is news to a worker with another topic, and comes back from that in vain.
    kafka.create_topic("other", 1);
    let other = format!("kafka: {{brokers: {:?}, topic: other, group: other}}", kafka.address);
    let other = Chandler::new(&["serve"]).config(&other).start();
    for (topic, receiver) in [("k8s-events", &other), ("other", &worker)] {
        let record = kafka.records(topic).remove(0);
        let mut event = selected("a", "1");
        event["chandlertopics"] = record.headers["ce_chandlertopics"].as_str().into();
        receiver.send(&event);
    }
    assert_eq!(["k8s-events", "other"].map(|topic| kafka.records(topic).len()), [1, 1]);
}
