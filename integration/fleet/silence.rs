//! Guarantee 15: a cluster that falls silent, or whose topic goes, is kept until it is forgotten.

use super::*;

/// A listing of every kind in use, with one namespace and one event type.
fn send_whole_cluster(hub: &Hub, client: &Client, cluster: &str) {
    let ask = || client.of_cluster(cluster).ask("{ kinds { schema } }")["data"]["kinds"].as_array().cloned();
    for mirrored in found("the cluster answers", ask) {
        let (resource, version) = mirrored["schema"].as_str().unwrap().split_once('/').unwrap();
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        let api_version = format!("{group}/{version}");
        let singular =
            plural.strip_suffix("sses").map_or(plural[..plural.len() - 1].to_owned(), |stem| format!("{stem}ss"));
        let kind = singular[..1].to_uppercase() + &singular[1..].replace("type", "Type");
        let metadata = json!({"namespace": "shop", "name": "order", "uid": "u", "resourceVersion": "4"});
        let items = match kind.as_str() {
            "Namespace" => json!([made_up_namespace("shop", "3", "enabled")]),
            "EventType" => json!([{"metadata": metadata, "spec": {"type": format!("order.in.{cluster}")}}]),
            _ => json!([]),
        };
        hub.send(cluster, &listing(api_version.trim_start_matches('/'), &kind, items));
    }
}

/// Tells of a new namespace again and again, until the cluster is live.
#[track_caller]
fn speaks_again(hub: &Hub, client: &Client, cluster: &str, namespace: &str) -> Value {
    found("it is live", || {
        hub.send(cluster, &watch_event("add", &made_up_namespace(namespace, "9", "enabled")));
        let has_namespace = hub.results(cluster).contains(&format!("planned {namespace}"));
        clusters(client).remove(cluster).filter(|it| it["state"] == "LIVE" && has_namespace)
    })
}

/// The clusters that the feed's one API is in. None while it is not served.
fn in_feed(replica: &Server) -> Option<String> {
    let (status, feed) = replica.get("/catalog-info.yaml");
    let clusters = |api: &Value| api["metadata"]["annotations"]["chandler.dev/clusters"].as_str().unwrap().to_owned();
    (status == 200).then(|| documents(&feed).first().map(clusters).unwrap_or_default())
}

#[test]
fn a_cluster_is_kept_through_silence_lost_history_and_a_lost_topic_until_it_is_forgotten() {
    let hub = Hub::with_clusters(&["expired", "gone", "silent"]);
    let config = hub.config(json!({"fleet": {"staleAfter": "8s"}, "catalog": {"enabled": true}}));
    let mut first = replica(&config);
    let client = Client::new(&first);
    for name in ["expired", "gone", "silent"] {
        send_whole_cluster(&hub, &client, name);
        becomes(&client, name, json!({"complete": true, "objects": 2}));
        hub.announces(name, "planned shop");
    }
    until("the feed has all", || in_feed(&first).as_deref() == Some("expired,gone,silent"));
    assert_has(&becomes(&client, "silent", json!({"state": "STALE"}))["reason"], "it has sent nothing for over 8s");
    assert_eq!(first.metric(r#"cluster_state{cluster="silent",state="stale"}"#), 1);
    assert_eq!(namespaces_in(&client, "silent"), "shop");
    assert_eq!(
        client.one(r#"effects(clusters: ["silent"]) { total complete }"#),
        json!({"total": 1, "complete": false})
    );
    let last_event = clusters(&client)["silent"]["lastEvent"].clone();

    // The next owner finds one topic without its history, and another not at all.
    first.stop();
    hub.kafka.delete_topic(&topic_of("gone"));
    hub.kafka.delete_records(&topic_of("expired"));
    let second = replica(&config);
    let client = Client::new(&second);
    until("both have their new owner", || {
        assert_eq!(in_feed(&second).as_deref(), Some("expired,gone,silent"));
        let all = clusters(&client);
        all["silent"]["complete"] == true
            && [&all["silent"], &all["expired"]].iter().all(|it| it["owner"] == second.url)
    });
    becomes(&client, "silent", json!({"state": "STALE", "objects": 2, "lastEvent": last_event}));
    becomes(&client, "gone", json!({"state": "STALE", "reason": "its topic is gone", "objects": 2, "owner": null}));
    let expired = speaks_again(&hub, &client, "expired", "bank");
    assert_eq!((&expired["complete"], &expired["objects"]), (&json!(false), &json!(2)));
    assert_has(&expired["reason"], "no complete listing");
    assert_eq!(in_feed(&second).as_deref(), Some("expired,gone,silent"));
    assert_eq!(hub.sink.of_type("withdrawn").len() + hub.sink.of_type("removed").len(), 0);

    let fleet = |args: &[&str]| Chandler::new(&[&["fleet"], args].concat()).config(&config).run();
    let listed = fleet(&["list"]).ok();
    assert!(
        listed.starts_with("NAME")
            && listed.lines().any(|it| it.starts_with("gone") && it.ends_with("its topic is gone")),
        "{listed}"
    );
    let mistyped = fleet(&["forget", "silnet"]);
    assert!(mistyped.status == 2 && mistyped.stderr.contains(r#"did you mean "silent""#), "{}", mistyped.stderr);
    hub.sink.take();
    for name in ["gone", "silent"] {
        assert_eq!(fleet(&["forget", name]).ok(), format!("Forgot {name}, which had 2 objects.\n"));
        hub.announces(name, "complete");
        assert_eq!(hub.results(name), ["complete"]);
    }
    assert_eq!(in_feed(&second).as_deref(), Some("expired"));
    assert_eq!(Vec::from_iter(clusters(&client).into_keys()), ["expired"]);
    assert_eq!(fleet(&["list", "-o", "json"]).json().as_array().unwrap().len(), 1);

    // What it had before stays forgotten.
    speaks_again(&hub, &client, "silent", "back");
    becomes(&client, "silent", json!({"objects": 1}));
    assert_eq!(namespaces_in(&client, "silent"), "back");
}
