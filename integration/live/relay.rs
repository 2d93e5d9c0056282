//! `chandler relay`

use super::*;

fn listings(relay: &Server, kind: &str, reason: &str) -> u64 {
    relay.metric(&format!("relay_listings_total{{kind=\"{kind}\",reason=\"{reason}\""))
}

#[test]
fn two_relays_give_a_worker_without_cluster_access_the_whole_cluster() {
    let bed = Bed::new();
    bed.namespaces(20);
    let config =
        "query: {kinds: [configmaps/v1, absents.example.com/v1]}\nrelay: {relist: 2s}\nexports: {enabled: false}";
    for n in 0..12 {
        let metadata = json!({"namespace": "n0", "name": format!("big{n}")});
        bed.cluster.apply(
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"x": "x".repeat(200_000)}}),
        );
    }
    let worker = Chandler::new(&["serve"]).config(config).start();
    let relays = [bed.relay(config, &worker.url), bed.relay_via(&bed.cluster.url, config, &worker.url, 0)];
    (0..10).for_each(|n| _ = bed.namespace(&format!("n{n}"), "disabled"));
    bed.cluster.delete("/api/v1/namespaces/n0/configmaps/big0");
    until("both have listed again", || relays.iter().all(|relay| listings(relay, "configmaps", "periodic") > 0));

    let direct = bed.worker(&format!("cluster: {{access: read, resync: 1s}}\n{config}"));
    until("the mirrors are the same", || direct.metric("mirror_complete") == 1 && worker.mirror() == direct.mirror());
    assert_eq!([worker.metric("mirror_complete"), worker.metric("targets")], [1, 10]);
}

#[test]
fn a_restarted_worker_without_cluster_access_hears_again_that_a_kind_is_not_served() {
    let (bed, port) = (Bed::on(Cluster::start_quiet()), free_port());
    let config = "query: {kinds: [absents.example.com/v1]}\nrelay: {relist: 2s}\nexports: {enabled: false}\ncatalog: {enabled: false}";
    let _relay = bed.relay(config, &format!("http://127.0.0.1:{port}"));
    for _ in 0..2 {
        let mut worker = Chandler::new(&["serve"]).config(config).start_on(port);
        until("the mirror is complete", || worker.metric("mirror_complete") == 1);
        worker.stop();
    }
}

#[test]
fn it_publishes_no_read_and_no_secret_and_sends_an_oversized_object_as_a_hint() {
    let bed = Bed::new();
    bed.namespace("a", "other");
    bed.cluster.kubectl("create secret generic listed -n a --from-literal k=made-up-1 --save-config");
    let _relay = bed.relay("query: {kinds: [secrets/v1, configmaps/v1]}", &bed.sink.url);
    bed.cluster.kubectl("create secret generic watched -n a --from-literal k=made-up-2 --save-config");
    bed.cluster.kubectl("get secrets -n a -o yaml");
    bed.cluster.kubectl("create secret generic dry -n a --from-literal k=made-up-3 --dry-run=server");
    bed.cluster.delete("/api/v1/namespaces/a/secrets");
    bed.cluster.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "a", "name": "big"}, "data": {"x": "x".repeat(900_000)}}));

    let audited = |verb: &str| bed.sink.of_type("audit").iter().filter(|event| event["data"]["verb"] == verb).count();
    until("all has come", || {
        audited("deletecollection") == 1
            && bed.sink.of_type("resource.delete").len() == 2
            && !bed.sink.of_type("ref.add").is_empty()
    });
    assert_eq!(
        bed.sink.of_type("ref.add")[0]["data"],
        json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "a", "name": "big"})
    );
    let all = Value::from(bed.sink.events()).to_string();
    assert!(all.contains("listed") && all.contains("watched") && audited("list") + audited("get") == 0);
    assert!(!all.contains("\"dry\""), "{all}");
    assert_no_secret(&all);
}

#[test]
fn while_the_sink_is_down_it_retries_withholds_the_audit_ack_and_lists_again_on_overflow() {
    let bed = Bed::new();
    let relay = bed.relay_via(
        &bed.cluster.url,
        "relay: {backlogMegabytes: 0.005}\ncatalog: {enabled: false}\nexports: {enabled: false}",
        &bed.sink.url,
        0,
    );
    until("the listings are out", || bed.sink.of_type("listing").len() == 4);
    let batch = std::fs::read(capture("audit-webhook/00007.json")).unwrap();
    let post = |body: &[u8]| http().post(format!("{}/audit", relay.url)).body(body.to_vec()).send().unwrap().status();

    bed.sink.fail_with(503);
    bed.namespace("retried", "other");
    until("it has retried", || bed.sink.refused() >= 2);
    bed.namespaces(30);
    relay.logs("the backlog is full");
    assert_eq!([post(&batch), post(b"{}")], [503, 400]);

    bed.sink.fail_with(0);
    assert_eq!(post(&batch), 200);
    assert!(!bed.sink.of_type("audit").is_empty());
    until("the new listing has them all", || {
        bed.sink.of_type("listing").iter().any(|page| page.to_string().contains("\"n29\""))
    });
    assert_eq!((listings(&relay, "namespaces", "overflow"), bed.sink.of_type("resource.add").len()), (1, 1));
}

#[test]
fn it_notices_a_silent_watch_and_an_expired_one() {
    let bed = Bed::new();
    let mut faults =
        [Fault::Silence, Fault::Answer(200, json!({"type": "ERROR", "object": {"code": 410, "message": "too old"}}))]
            .into_iter();
    bed.proxy.inject(move |request| request.contains("/namespaces?watch").then(|| faults.next())?);
    let relay = bed.relay_via(&bed.proxy.url, "relay: {watchTimeout: 1s}", &bed.sink.url, 0);
    bed.namespace("unseen", "other");
    until("it has listed after both", || {
        listings(&relay, "namespaces", "silence") == 1 && listings(&relay, "namespaces", "gap") == 1
    });
    until("a listing has it", || bed.sink.of_type("listing").iter().any(|page| page.to_string().contains("unseen")));

    // Watches that merely time out are resumed, and need no listing.
    bed.namespace("seen", "other");
    until("the watch works", || bed.sink.of_type("resource.add").iter().any(|event| event["name"] == "seen"));
    assert_eq!(
        listings(&relay, "brokers.eventing.knative.dev", "silence")
            + listings(&relay, "brokers.eventing.knative.dev", "gap"),
        0
    );
}
