//! Clusters on replicas that come and go.

use super::*;

const NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

/// Each cluster's owner, once all are live and each of the replicas has its share.
#[track_caller]
fn owners(replicas: &[&Server], count: usize) -> BTreeMap<String, String> {
    found("the clusters are spread", || {
        let all = clusters(&Client::new(replicas[0]));
        let owned_by =
            |replica: &Server| all.values().filter(|it| it["state"] == "LIVE" && it["owner"] == replica.url).count();
        let shares: Vec<usize> = replicas.iter().map(|replica| owned_by(replica)).collect();
        // The directory topic and a topic's earlier partitions are spread too.
        let is_even = shares.iter().all(|share| *share + 1 >= count / replicas.len());
        let is_settled = replicas
            .iter()
            .zip(&shares)
            .all(|(replica, share)| replica.metric("fleet_clusters_owned") == *share as u64);
        let owners = all.into_iter().map(|(name, it)| (name, it["owner"].as_str().unwrap_or_default().to_owned()));
        (shares.iter().sum::<usize>() == count && is_even && is_settled).then(|| owners.collect())
    })
}

#[test]
fn a_replica_that_joins_leaves_or_dies_moves_only_its_share_and_any_replica_answers() {
    let hub = Hub::with_clusters(&NAMES[..7]);
    let config = hub.config(json!({}));
    for name in &NAMES[..7] {
        hub.send_namespaces(name, &[&format!("in-{name}"), "shop"]);
    }
    let (first, second) = (replica(&config), replica(&config));
    owners(&[&first, &second], 7);

    // A new topic needs no restart. This one has several partitions, and still one owner.
    hub.kafka.create_topic(&topic_of("h"), 2);
    hub.send_namespaces("h", &["in-h", "shop"]);
    let client = Client::new(&first);
    becomes(&client, "h", json!({"state": "LIVE", "objects": 2, "targets": 2}));
    let of_two = owners(&[&first, &second], 8);
    let mut third = replica(&config);
    let of_three = owners(&[&first, &second, &third], 8);
    assert!(
        NAMES.iter().all(|name| of_three[*name] == of_two[*name] || of_three[*name] == third.url),
        "{of_two:?} {of_three:?}"
    );
    for name in NAMES {
        hub.announces(name, &format!("planned in-{name}"));
        for replica in [&first, &second, &third] {
            assert_eq!(namespaces_in(&Client::new(replica), name), format!("in-{name} shop"));
        }
    }

    // A subscription is passed through, and ends when its cluster moves.
    let of_third = NAMES.into_iter().find(|name| of_three[*name] == third.url).unwrap();
    let mut socket = client.of_cluster(of_third).watch(r#"schema: "namespaces/v1""#);
    while socket.change() != "SYNCED" {}
    hub.send(of_third, &watch_event("add", &made_up_namespace("new", "9", "enabled")));
    assert_eq!(socket.change(), "ADDED new");
    third.stop();
    let after_leaving = owners(&[&first, &second], 8);
    assert!(NAMES.iter().all(|name| after_leaving[*name] == of_three[*name] || of_three[*name] == third.url));

    // A page goes on in the next cluster, and in the middle of one.
    let mut listed = Vec::new();
    let mut after = Value::Null;
    loop {
        let field = format!(
            r#"genericPage(schema: "namespaces/v1", first: 3, after: {after}) {{ total next items {{ cluster name }} }}"#
        );
        let mut page = client.one(&field);
        assert_eq!(page["total"], 17);
        listed.extend(page["items"].as_array().unwrap().iter().map(|it| format!("{}/{}", it["cluster"], it["name"])));
        after = page["next"].take();
        if after.is_null() {
            break;
        }
    }
    assert!(listed.len() == 17 && listed.is_sorted_by(|a, b| a < b), "{listed:?}");
    assert_has(
        client.fault(r#"genericPage(schema: "namespaces/v1", labelSelector: "a in (b") { total }"#),
        "BAD_ARGUMENT",
    );

    let (kept, lost): (Vec<&str>, Vec<&str>) = NAMES.iter().partition(|name| after_leaving[**name] == first.url);
    second.process.signal("KILL");
    let page = client.one("effects { total complete unanswered { cluster } }");
    assert_eq!(page["unanswered"], lost.iter().map(|name| json!({"cluster": name})).collect::<Value>());
    assert_eq!(page["complete"], false);
    until("its clusters are live here", || {
        for name in &kept {
            assert_eq!(client.of_cluster(name).one("status { cluster }")["cluster"], *name);
        }
        clusters(&client).values().all(|cluster| cluster["state"] == "LIVE" && cluster["owner"] == first.url)
    });
    assert_eq!(client.one("effects { total unanswered { cluster } }"), json!({"total": 17, "unanswered": []}));
    assert_eq!(hub.sink.of_type("withdrawn"), [Value::Null; 0]);
    assert_eq!(first.metric("cluster_state"), 8);
}

#[test]
fn a_hub_waits_for_its_directory_and_outlives_kafka_and_a_directory_made_anew() {
    let mut hub = Hub::with_clusters(&["a", "Not_a_name"]);
    hub.kafka.delete_topic("chandler.fleet");
    hub.send_namespaces("a", &["shop"]);
    let replica = serve(&hub.config(json!({}))).start();
    replica.logs("the Kafka topic chandler.fleet does not exist; create it");
    assert_eq!(replica.get("/readyz").0, 503);
    hub.kafka.create_topic("chandler.fleet", 3);
    let replica = ready(replica);
    replica.logs("cleanup.policy=delete");
    assert_has(replica.logs("a topic is passed over"), "Not_a_name");
    let client = Client::new(&replica);
    becomes(&client, "a", json!({"state": "LIVE", "objects": 1}));

    hub.kafka.delete_topic("chandler.fleet");
    until("the topic can be made again", || !hub.kafka.has_topic("chandler.fleet"));
    hub.kafka.create_compacted_topic("chandler.fleet");
    let has_summary = |record: &Record| record.key.as_deref() == Some("summary/a");
    until("the owner has reported again", || hub.kafka.records("chandler.fleet").iter().any(has_summary));

    hub.kafka.restart();
    hub.send("a", &watch_event("add", &made_up_namespace("bank", "9", "enabled")));
    hub.announces("a", "planned bank");
    becomes(&client, "a", json!({"state": "LIVE", "objects": 2}));
}
