//! Workers that differ: in their transport, their permissions, their access or their instance.

use super::*;

const WRITE: &str = "cluster: {access: write}";

fn start(bed: &Bed, config: &str) -> Server {
    bed.serve_as(&bed.token(config), config).start()
}

#[test]
fn a_worker_on_kafka_and_one_on_http_wait_for_each_others_lease() {
    let (bed, kafka) = (Bed::on(Cluster::start_quiet()), Kafka::start());
    let mut on_http = start(&bed, WRITE);
    on_http.settles();
    let mut on_kafka = start(&bed, &config(&kafka, WRITE));
    on_kafka.logs("waiting for the Lease");
    assert_eq!(on_kafka.metric("writer "), 0);
    on_http.stop();
    on_kafka.settles();

    let on_http = start(&bed, WRITE);
    on_http.logs("waiting for the Lease");
    on_kafka.stop();
    on_http.settles();
}

#[test]
fn with_the_first_releases_rbac_a_worker_on_kafka_warns_and_writes() {
    let (bed, kafka) = (Bed::on(Cluster::start_quiet()), Kafka::start());
    let config = config(&kafka, WRITE);
    let rbac = Chandler::new(&["manifests", "rbac"]).config(&config).run().ok();
    let token = bed.cluster.grant(&rbac.replace("- leases", "- no-leases"));
    bed.namespace("shop", "enabled");
    let worker = bed.serve_as(&token, &config).start();
    bed.broker("shop");
    let warning = worker.logs("writing without the Lease");
    assert!(warning.contains("WARN") && warning.contains("leases.coordination.k8s.io"), "{warning}");
    bed.cluster.grant(&rbac);
    worker.logs("holding the Lease");
    worker.settles();
}

#[test]
fn a_replica_that_may_write_is_elected_over_those_that_may_not() {
    let (bed, kafka) = (Bed::on(Cluster::start_quiet()), Kafka::start());
    bed.namespace("shop", "enabled");
    let token = bed.token(&config(&kafka, WRITE));
    let start = |access: &str| bed.serve_as(&token, &config(&kafka, &format!("cluster: {{access: {access}}}"))).start();
    let mut replicas = vec![start("read"), start("read")];
    writer(&replicas);
    replicas.push(start("write"));
    bed.broker("shop");
    assert_eq!(writer(&replicas), 2);
}

#[test]
fn a_second_instance_in_a_group_says_so_and_writes_if_it_has_a_lease_to_go_by() {
    let (bed, kafka) = (Bed::on(Cluster::start_quiet()), Kafka::start());
    let first = start(&bed, &config(&kafka, WRITE));
    first.settles();
    let rule = "{name: r, for: {apiVersion: v1, kind: Namespace}, objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}]}";
    let second = start(&bed, &config(&kafka, &format!("{WRITE}\ninstance: b\nrules: [{rule}]")));
    let third = start(&bed, &config(&kafka, "cluster: {access: read}\ninstance: c"));
    for replica in [&second, &third] {
        assert!(replica.logs("the instance default leads the Kafka group chandler").contains("kafka.group of its own"));
    }
    until("the second has written", || bed.cluster.get("/api/v1/namespaces/default/configmaps/b").is_some());
    assert_eq!([&first, &second, &third].map(|replica| replica.metric("writer ")), [1, 1, 0]);
}
