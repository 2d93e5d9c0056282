//! Several replicas, one writer.

use std::collections::BTreeSet;
use std::time::Instant;

use serde_json::json;

use super::*;

/// Three writing replicas that have settled into their group, and a relay that publishes to their topic.
fn fleet(bed: &Bed, kafka: &Kafka, cluster: &str) -> (Vec<Server>, Server) {
    let config = config(kafka, cluster);
    let start = |args: &[&str], token: &str| {
        Chandler::new(args).config(&config).env("KUBECONFIG", bed.cluster.kubeconfig(&bed.proxy.url, token))
    };
    let token = bed.token(&config);
    let replicas: Vec<Server> = (0..3).map(|_| start(&["serve"], &token).start()).collect();
    let relay = start(&["relay"], &bed.relay_token(&config)).start_on(bed.cluster.audit_port);
    until("all have joined", || kafka.members("chandler") == 3 && relay.get("/readyz").0 == 200);
    writer(&replicas);
    (replicas, relay)
}

fn applied_ids(kafka: &Kafka) -> BTreeSet<String> {
    let applied = kafka.records("results").into_iter().filter(|record| record.headers["ce_type"].ends_with("applied"));
    applied.map(|record| record.headers["ce_id"].clone()).collect()
}

fn first_writes(bed: &Bed) -> BTreeSet<String> {
    bed.brokers().values().map(|uid| format!("{uid}-1")).collect()
}

#[test]
fn three_replicas_settle_1000_namespaces_with_each_target_created_once() {
    let (bed, kafka) = (Bed::new(), Kafka::start());
    let (replicas, _relay) = fleet(&bed, &kafka, "cluster: {access: write}");
    bed.namespaces(1000);
    until("all are written", || replicas.iter().map(|replica| replica.metric("effects_total")).sum::<u64>() == 1000);
    until("all are announced", || applied_ids(&kafka) == first_writes(&bed));
    until("the mirrors are the same", || {
        kafka.lag("chandler") == Some(0) && replicas.iter().all(|replica| replica.mirror() == replicas[0].mirror())
    });
    let writes = bed.proxy.take_writes();
    assert_eq!((writes.len(), writes.iter().collect::<BTreeSet<_>>().len()), (1000, 1000));
    assert_eq!(replicas[0].mirror()["brokers.eventing.knative.dev"]["count"], 1000);
}

#[test]
fn killing_the_writer_and_then_kafka_in_mid_stream_loses_no_effect_and_no_result() {
    let (bed, mut kafka) = (Bed::new(), Kafka::start());
    let (mut replicas, _relay) = fleet(&bed, &kafka, "cluster: {access: write, writesPerSecond: 20}");
    bed.namespaces(200);
    until("it is in mid-stream", || bed.brokers().len() >= 20);
    drop(replicas.remove(writer(&replicas)));
    let killed = Instant::now();
    until("another has written", || replicas.iter().any(|replica| replica.metric("effects_total") > 0));
    tell(&format!("measured: takeover after a kill took {:.1?}", killed.elapsed()));

    kafka.kill();
    assert!(bed.brokers().len() < 200);
    until("the writer has stopped, being out of touch", || {
        replicas.iter().all(|replica| replica.metric("writer") == 0)
    });
    bed.namespaces(230);
    kafka.restart();
    until("nothing is missing", || bed.brokers().len() == 230 && applied_ids(&kafka) == first_writes(&bed));

    let mut leaving = replicas.remove(writer(&replicas));
    let stopped = Instant::now();
    leaving.stop();
    writer(&replicas);
    tell(&format!("measured: takeover after a clean stop took {:.1?}", stopped.elapsed()));
}

#[test]
fn joining_replicas_do_not_unseat_the_writer_and_one_that_is_cut_off_gives_way() {
    let kafka = Kafka::start();
    let (mut replicas, producer) = (vec![replica(&kafka)], kafka.producer(&[]));
    writer(&replicas);
    producer.event(0, &selected("a", "1"));
    for count in 2..=4 {
        replicas.push(replica(&kafka));
        until("it has joined", || kafka.members("chandler") == count);
        producer.event(0, &selected(&format!("n{count}"), "1"));
        until("all is committed", || kafka.lag("chandler") == Some(0) && results(&kafka).len() >= count);
    }
    // A new writer would have announced everything again.
    assert_eq!((writer(&replicas), results(&kafka).len()), (0, 4));
    assert!(!replicas[0].process.log().contains("no longer the writer"));

    // The standbys see this removal while nobody leads.
    replicas[0].process.signal("STOP");
    producer.event(0, &watch_event("delete", &made_up_namespace("a", "2", "enabled")));
    let successor = writer(&replicas[1..]) + 1;
    until("the removal is announced", || results(&kafka).contains(&"withdrawn a".to_owned()));
    replicas[0].process.signal("CONT");
    replicas[0].logs("no longer the writer");
    until("it has joined again", || kafka.members("chandler") == 4);
    assert_eq!(writer(&replicas), successor);

    kafka.signal("STOP");
    until("nobody leads without the group", || replicas.iter().all(|replica| replica.metric("writer") == 0));
    kafka.signal("CONT");
    writer(&replicas);
}

#[test]
fn without_cluster_access_a_restart_rebuilds_the_mirror_and_announces_only_the_end_of_history() {
    let kafka = Kafka::start();
    let producer = kafka.producer(&[("linger.ms", "0")]);
    producer.event(0, &listing("v1", "Namespace", json!([made_up_namespace("listed", "1", "enabled")])));
    producer.event(1, &listing("eventing.knative.dev/v1", "Broker", json!([])));
    producer.event(3, &listing("eventing.knative.dev/v1", "Trigger", json!([])));
    for n in 0..1000 {
        producer.event(n % 6, &selected(&format!("n{n}"), "10"));
    }
    for n in 1..1000 {
        producer.event((n + 1) % 6, &watch_event("delete", &made_up_namespace(&format!("n{n}"), "11", "enabled")));
    }
    let mut mirrors = Vec::new();
    for _ in 0..2 {
        let mut worker = replica(&kafka);
        worker.settles();
        assert_eq!(worker.metric("mirror_complete"), 1);
        mirrors.push(worker.mirror());
        worker.stop();
    }
    let mut results = results(&kafka);
    results.sort();
    assert_eq!(results, ["planned listed", "planned listed", "planned n0", "planned n0"]);
    assert_eq!(mirrors[0], mirrors[1]);
}
