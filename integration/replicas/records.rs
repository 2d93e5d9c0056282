//! What goes into and comes out of topics.

use std::time::{Duration, Instant};

use base64::Engine as _;
use rdkafka::producer::Producer as _;
use serde_json::{Value, json};

use super::*;

#[test]
fn every_form_of_record_is_read_and_an_aborted_one_is_not() {
    let kafka = Kafka::start();
    let (worker, producer) = (replica(&kafka), kafka.producer(&[]));
    let binary = [
        ("ce_specversion", Some("1.0")),
        ("ce_id", Some("1")),
        ("ce_source", Some("s")),
        ("ce_subject", None),
        ("null", None),
    ];
    let typed = |ty| [&binary[..], &[("ce_type", Some(ty))]].concat();
    producer.send(
        0,
        &typed("dev.knative.apiserver.resource.add"),
        Some(made_up_namespace("binary", "1", "enabled").to_string().as_bytes()),
    );
    producer.send(0, &typed("com.example.dataless"), None);
    producer.send(0, &[], None);
    let gke = json!({"protoPayload": {"serviceName": "k8s.io", "methodName": "io.k8s.core.v1.namespaces.create",
        "resourceName": "core/v1/namespaces/gke", "response": made_up_namespace("gke", "1", "enabled")}});
    for bare in [
        audit_event("bare"),
        json!({"logEvents": [{"id": "1", "message": audit_event("eks").to_string()}]}),
        json!({"records": [{"category": "kube-audit", "properties": {"log": audit_event("aks").to_string()}}]}),
        json!({"message": {"data": base64::prelude::BASE64_STANDARD.encode(gke.to_string())}}),
    ] {
        producer.send(1, &[], Some(bare.to_string().as_bytes()));
    }
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        let mut event = selected(codec, "1");
        // A client leaves a record uncompressed unless that makes it smaller.
        event["padding"] = "x".repeat(2000).into();
        kafka.producer(&[("compression.type", codec)]).event(2, &event);
    }
    let (transactional, patience) = (kafka.producer(&[("transactional.id", "t")]), Duration::from_secs(60));
    transactional.0.init_transactions(patience).unwrap();
    for (name, commit) in [("committed", true), ("aborted", false)] {
        transactional.0.begin_transaction().unwrap();
        transactional.event(3, &selected(name, "1"));
        if commit { transactional.0.commit_transaction(patience) } else { transactional.0.abort_transaction(patience) }
            .unwrap();
    }
    kafka.grow_topic("k8s-events", 8);
    kafka.producer(&[]).event(7, &selected("new-partition", "1"));

    let expected =
        ["aks", "bare", "binary", "committed", "eks", "gke", "gzip", "lz4", "new-partition", "snappy", "zstd"];
    let expected: std::collections::BTreeSet<String> = expected.map(|name| format!("planned {name}")).into();
    until("all is read and committed", || {
        kafka.lag("chandler") == Some(0)
            && results(&kafka).into_iter().collect::<std::collections::BTreeSet<_>>() == expected
    });
    assert_eq!(
        [worker.metric("targets"), worker.metric("kafka_lag"), worker.metric("events_total{outcome=\"malformed\"")],
        [11, 0, 0]
    );
    let result = kafka.records("results").into_iter().find(|record| record.headers["ce_namespace"] == "bare").unwrap();
    assert_eq!(result.key.unwrap(), "Broker.eventing.knative.dev/bare/default");

    let Some(path) = upstream("cloudevents/features/kafka-protocol-binding.feature") else {
        return skipped("the Kafka binding scenarios");
    };
    let ignored = || worker.metric("events_total{outcome=\"ignored\"");
    let before = ignored();
    for scenario in std::fs::read_to_string(path).unwrap().split("Scenario").skip(1) {
        let cells = |text: &'_ str| {
            text.lines()
                .filter(|row| row.contains('|'))
                .skip(1)
                .map(|row| row.split('|').map(|cell| cell.trim().to_owned()).collect())
                .collect()
        };
        let headers: Vec<Vec<String>> =
            cells(scenario.split("Kafka headers:").nth(1).unwrap().split("When").next().unwrap());
        let examples: Vec<Vec<String>> = scenario.split("Examples:").nth(1).map_or(vec![vec![String::new(); 2]], cells);
        for example in examples {
            let values: Vec<String> = headers.iter().map(|row| row[2].replace("<contentType>", &example[1])).collect();
            let headers: Vec<_> =
                headers.iter().zip(&values).map(|(row, value)| (row[1].as_str(), Some(value.as_str()))).collect();
            producer.send(0, &headers, scenario.split("\"\"\"").nth(1).map(str::as_bytes));
        }
    }
    until("the three scenarios are accepted", || ignored() == before + 3);
}

#[test]
fn a_poison_record_between_two_good_ones_costs_neither_and_is_dead_lettered_once() {
    let kafka = Kafka::start();
    let (replicas, producer) = ([replica(&kafka), replica(&kafka)], kafka.producer(&[]));
    until("both have joined", || kafka.members("chandler") == 2);
    writer(&replicas);
    producer.event(4, &selected("before", "1"));
    producer.send(4, &[("note", Some("kept"))], Some(b"\xff not json"));
    producer.send(4, &[("content-type", Some("application/cloudevents+json"))], None);
    producer.send(4, &[], Some(br#"{"apiVersion":"v1","data":{"k":"made-up-value"},"kind":"Sec"#));
    producer.event(4, &selected("after", "1"));
    until("the partition is committed", || kafka.lag("chandler") == Some(0) && results(&kafka).len() == 2);

    // New replicas read it all again, and know that the group has dealt with it.
    drop(replicas);
    let replicas = [replica(&kafka)];
    writer(&replicas);
    producer.send(4, &[], Some(b"{}"));
    until("the last is committed", || kafka.lag("chandler") == Some(0));
    let mut letters = kafka.records("dead");
    letters.sort_by_key(|letter| letter.headers["chandler-offset"].clone());
    assert_eq!(
        letters.iter().map(|letter| letter.headers["chandler-offset"].as_str()).collect::<Vec<_>>(),
        ["1", "2", "3", "5"]
    );
    let headers = ["note", "chandler-topic", "chandler-partition"].map(|name| letters[0].headers[name].as_str());
    assert_eq!((letters[0].payload.as_deref(), headers), (Some(&b"\xff not json"[..]), ["kept", "k8s-events", "4"]));
    assert!(letters[0].headers["chandler-reason"].starts_with("not valid JSON"));
    assert_eq!(
        (&letters[2].payload, letters[2].headers["chandler-withheld"].as_str()),
        (&None, "it may hold Secret data")
    );
    assert!(!replicas[0].process.log().contains("made-up-"));
}

#[test]
fn a_header_name_that_is_not_utf8_does_not_crash_the_worker() {
    use std::io::{Read, Write};
    let kafka = Kafka::start();
    let worker = replica(&kafka);
    // No client library writes such a name, so this is a Produce request, version 3, put together by hand.
    let payload = selected("odd", "1").to_string();
    let varint = |n: usize| if n < 64 { vec![n as u8 * 2] } else { vec![(n * 2) as u8 | 0x80, ((n * 2) >> 7) as u8] };
    let record = [&[0, 0, 0, 1][..], &varint(payload.len()), payload.as_bytes(), &[2, 2, 0xff, 0]].concat();
    let time = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 * 1000;
    let checked = [
        &[0; 6][..],
        &time.to_be_bytes(),
        &time.to_be_bytes(),
        &[0xff; 14],
        &[0, 0, 0, 1],
        &varint(record.len()),
        &record,
    ]
    .concat();
    let crc32c = !checked
        .iter()
        .fold(!0_u32, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), |crc, _| (crc >> 1) ^ (0x82f6_3b78 * (crc & 1))));
    let sized = |bytes: Vec<u8>| [&(bytes.len() as u32).to_be_bytes()[..], &bytes].concat();
    let batch = [vec![0; 8], sized([&[0, 0, 0, 0, 2][..], &crc32c.to_be_bytes(), &checked].concat())].concat();
    let head = b"\0\0\0\x03\0\0\0\x01\xff\xff\xff\xff\0\x01\0\0\x27\x10\0\0\0\x01\0\x0ak8s-events\0\0\0\x01\0\0\0\0";
    kafka.producer(&[]).event(0, &selected("first", "1"));
    let mut socket = std::net::TcpStream::connect(&kafka.address).unwrap();
    socket.write_all(&sized([&head[..], &sized(batch)].concat())).unwrap();
    socket.read_exact(&mut [0; 4]).unwrap();
    until("it is read", || worker.metric("targets") == 2);
}

#[test]
fn a_posted_event_is_acknowledged_only_once_it_is_in_kafka_and_without_secret_data() {
    let mut kafka = Kafka::start();
    let config = config(&kafka, "query: {kinds: [secrets/v1]}");
    let [posted, other] = [(); 2].map(|()| Chandler::new(&["serve"]).config(&config).start());
    let lines = std::fs::read_to_string(capture("apiserversource-resource.jsonl")).unwrap();
    let mut events: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for batch in
        std::fs::read_dir(capture("audit-webhook")).unwrap().map(|entry| std::fs::read(entry.unwrap().path()).unwrap())
    {
        let data = serde_json::from_slice::<Value>(&batch);
        events.extend(data.map(
            |data| json!({"specversion": "1.0", "id": "1", "source": "s", "type": "dev.chandler.audit", "data": data}),
        ));
    }
    events.iter().for_each(|event| posted.send(event));
    let records = kafka.records("k8s-events");
    let [appended, ignored] = [records.len() as u64, events.len() as u64 - records.len() as u64];
    assert!(appended > 20 && ignored > 20, "{appended} {ignored}");
    let all = String::from_utf8(records.into_iter().flat_map(|record| record.payload.unwrap()).collect()).unwrap();
    assert!(all.contains("\"Secret\""));
    assert_no_secret(&all);
    until("both have it all", || {
        [&posted, &other].map(|replica| replica.metric("events_total")) == [appended + ignored, appended]
    });
    assert!(posted.mirror() == other.mirror() && other.mirror()["secrets"]["count"] == 1);

    let post = |event: &Value| posted.post(&[("content-type", "application/cloudevents+json")], event.to_string());
    let mut large = selected("large", "1");
    large["data"]["spec"] = "x".repeat(2 << 20).into();
    assert_eq!(post(&large).0, 413);
    kafka.kill();
    let started = Instant::now();
    let (status, line) = post(&selected("lost", "1"));
    assert!(
        status == 503 && line.contains("not acknowledged") && started.elapsed() < Duration::from_secs(10),
        "{status} {line}"
    );
}

#[test]
fn sasl_over_tls_works_and_each_failure_names_its_cause_and_is_retried() {
    let kafka = Kafka::start();
    let start = |address: &str, topic: &str, mechanism: &str, password: &str| {
        let properties = json!({"security.protocol": "SASL_SSL", "ssl.ca.location": "ca.crt", "sasl.mechanism": mechanism, "sasl.username": "worker"});
        let kafka_section = json!({"brokers": address, "topic": topic, "group": mechanism, "properties": properties, "propertyFiles": {"sasl.password": "password"}});
        Chandler::new(&["serve"])
            .config(&json!({"kafka": kafka_section}).to_string())
            .file("ca.crt", &kafka.ca)
            .file("password", format!("{password}\n"))
            .start()
    };
    for mechanism in ["SCRAM-SHA-512", "PLAIN"] {
        let worker = start(&kafka.secure_address, "k8s-events", mechanism, "made-up-password");
        worker.send(&selected("a", "1"));
        until("it has come back through Kafka", || worker.results().len() == 1);
    }
    let mut wrong = start(&kafka.secure_address, "k8s-events", "SCRAM-SHA-512", "made-up-wrong");
    let mut unreachable = start(&format!("127.0.0.1:{}", free_port()), "k8s-events", "PLAIN", "made-up-password");
    assert!(wrong.logs("invalid credentials").contains("still trying") && !wrong.process.log().contains("made-up-"));
    unreachable.logs("Connection refused");
    until("it has tried again", || wrong.metric("kafka_errors_total{code=\"Authentication\"") > 3);
    wrong.stop();
    unreachable.stop();

    let early = start(&kafka.secure_address, "later", "PLAIN", "made-up-password");
    early.logs("the Kafka topic later does not exist");
    let (status, line) =
        early.post(&[("content-type", "application/cloudevents+json")], selected("a", "1").to_string());
    assert!(status == 503 && line.contains("does not exist"), "{status} {line}");
    kafka.create_topic("later", 1);
    until("it has found the topic", || early.metric("writer") == 1);

    let finished = Chandler::new(&["serve"])
        .config("kafka: {brokers: '127.0.0.1:1', properties: {sasl.pasword: made-up-x}}")
        .run();
    assert!(
        finished.status == 2 && finished.stderr.contains("sasl.pasword") && !finished.stderr.contains("made-up-"),
        "{}",
        finished.stderr
    );
}
