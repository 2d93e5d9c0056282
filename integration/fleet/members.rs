//! What a member can and cannot do by what it sends.

use super::*;

fn post(replica: &Server, cluster: &str, token: &str, event: &Value) -> (u16, String) {
    let request = http().post(format!("{}/clusters/{cluster}", replica.url)).bearer_auth(token);
    let response =
        request.header("content-type", "application/cloudevents+json").body(event.to_string()).send().unwrap();
    (response.status().as_u16(), response.text().unwrap())
}

#[test]
fn a_member_speaks_only_for_itself_and_brings_no_rules() {
    let hub = Hub::with_clusters(&["prod-eu", "prod-us", "lab"]);
    let data = json!({"where": "${cluster.name} ${cluster.labels[?'env'].orValue('none')} ${cluster.labels.org}"});
    let note = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "note"}, "data": data});
    let config = hub.config(json!({
        "cluster": {"labels": {"org": "shop"}},
        "fleet": {"clusters": [{"name": "prod-*", "labels": {"env": "prod"}, "tokenFile": "uplinks/{name}"}]},
        "ruleObjects": {"enabled": true},
        "brokers": {"enabled": false},
        "rules": [{"name": "note", "for": {"apiVersion": "v1", "kind": "Namespace"}, "objects": [note]}],
    }));
    let files = ["prod-eu", "prod-us", "prod-new"];
    let replica = ready(
        files
            .iter()
            .fold(serve(&config), |it, name| it.file(&format!("uplinks/{name}"), format!("of-{name}\n")))
            .start(),
    );
    replica.logs("a hub takes its rules from the config alone");

    let mut event = watch_event("add", &made_up_namespace("from-eu", "7", "enabled"));
    (event["source"], event["cluster"]) = ("/clusters/prod-us/chandler/default/relay".into(), "prod-us".into());
    let refusals =
        [("prod-us", "of-prod-eu"), ("prod-eu", FLEET_TOKEN), ("lab", "of-prod-eu"), ("prod-x", "x"), ("..%2Fa", "x")];
    let refusals = refusals.map(|(cluster, token)| post(&replica, cluster, token, &event));
    assert!(refusals.iter().all(|refusal| refusal.0 == 401 && *refusal == refusals[0]), "{refusals:?}");
    let (status, cause) = post(&replica, "prod-new", "of-prod-new", &event);
    assert_eq!((status, cause.trim()), (503, "the Kafka topic chandler.cluster.prod-new does not exist; create it"));
    assert_eq!(replica.post(&[], "{}").0, 404);
    assert_eq!(post(&replica, "prod-eu", "of-prod-eu", &event).0, 202);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "a", "name": "s"}, "stringData": {"k": "made-up-x"}});
    assert_eq!(post(&replica, "prod-eu", "of-prod-eu", &watch_event("add", &secret)).0, 202);
    assert_eq!(["prod-eu", "prod-us"].map(|name| hub.kafka.records(&topic_of(name)).len()), [1, 0]);

    let mut rule = documents(&example_rule()).remove(0);
    (rule["metadata"]["uid"], rule["metadata"]["resourceVersion"]) = ("u".into(), "4".into());
    hub.send("lab", &listing("chandler.dev/v1alpha1", "Rule", json!([rule])));
    hub.send_namespaces("lab", &["from-lab"]);
    hub.announces("prod-eu", "planned from-eu");
    hub.announces("lab", "planned from-lab");
    let mut planned: Vec<String> = hub
        .sink
        .of_type("planned")
        .iter()
        .map(|it| format!("{} {} {}", it["source"], it["partitionkey"], it["data"]["object"]["data"]["where"]))
        .collect();
    planned.sort();
    assert_eq!(planned.len(), 2, "{planned:?}");
    for (line, (cluster, says)) in planned.iter().zip([("lab", "lab none shop"), ("prod-eu", "prod-eu prod shop")]) {
        assert!(line.starts_with(&format!(r#""/clusters/{cluster}/chandler/default/worker" "{cluster}/"#)), "{line}");
        assert!(line.ends_with(&format!("{says:?}")), "{line}");
    }
    let rules = Client::new(&replica).of_cluster("lab").one("rules { name }").to_string();
    assert!(rules.contains("note") && !rules.contains(rule["metadata"]["name"].as_str().unwrap()), "{rules}");

    // A changed label is a change of config for that cluster alone.
    hub.sink.take();
    replica.reconfigure(&config.replace(r#""env":"prod""#, r#""env":"live""#));
    hub.announces("prod-eu", "planned from-eu");
    assert_eq!(hub.sink.of_type("planned")[0]["data"]["object"]["data"]["where"], "prod-eu live shop");
    assert_eq!(hub.results("lab").iter().filter(|it| it.starts_with("planned")).count(), 0);
}

#[test]
fn a_rebuilt_member_heals_with_its_second_listing_and_stays_healed_on_another_replica() {
    let hub = Hub::with_clusters(&["a"]);
    let list = |id: &str, version: &str, names: &[&str]| {
        let mut event =
            listing("v1", "Namespace", names.iter().map(|name| made_up_namespace(name, version, "enabled")).collect());
        (event["data"]["id"], event["data"]["resourceVersion"]) = (id.into(), version.into());
        hub.send("a", &event);
    };
    let config = hub.config(json!({}));
    let mut first = replica(&config);
    list("before", "9000", &["old", "shop"]);
    hub.announces("a", "planned old");
    list("first", "40", &["new", "shop"]);
    list("second", "41", &["new", "shop"]);
    hub.announces("a", "withdrawn old");
    hub.announces("a", "planned new");
    hub.send("a", &watch_event("update", &made_up_namespace("shop", "42", "disabled")));
    hub.announces("a", "withdrawn shop");

    first.stop();
    let second = replica(&config);
    let client = Client::new(&second);
    becomes(&client, "a", json!({"state": "LIVE", "owner": second.url, "targets": 1}));
    assert_eq!(namespaces_in(&client, "a"), "new shop");
}

#[test]
fn a_member_past_its_limits_fails_alone_and_one_that_floods_waits_alone() {
    let hub = Hub::with_clusters(&["big", "noisy", "quiet"]);
    let config = |max: usize| hub.config(json!({"fleet": {"maxObjects": max}, "kafka": {"deadLetterTopic": "dead"}}));
    let replica = replica(&config(3));
    let client = Client::new(&replica);
    hub.send_namespaces("big", &["a", "b", "c", "d"]);
    hub.send_namespaces("quiet", &["shop"]);
    assert_has(
        &becomes(&client, "big", json!({"state": "FAILED"}))["reason"],
        "more than 3 objects, which is fleet.maxObjects",
    );
    assert_has(replica.logs("the cluster is FAILED"), r#""cluster":"big""#);
    let (status, refusal) = client.of_cluster("big").post(&[], &json!({"query": "{ status { cluster } }"}));
    assert_eq!(status, 503);
    assert_has(refusal, "fleet.maxObjects");
    assert_eq!(client.one("verdicts { unanswered { cluster } }")["unanswered"], json!([{"cluster": "big"}]));
    hub.announces("quiet", "planned shop");
    replica.reconfigure(&config(4));
    becomes(&client, "big", json!({"state": "LIVE", "objects": 4}));

    hub.producer
        .append(&topic_of("noisy"), &Record { key: None, headers: BTreeMap::new(), payload: Some(b"{]".to_vec()) });
    let letter = found("there is a dead letter", || hub.kafka.records("dead").pop());
    assert_eq!(letter.headers["chandler-topic"], topic_of("noisy"));

    // The flood is all in its topic before the other cluster's event is, and is larger than its inbox.
    replica.process.signal("STOP");
    let events =
        (10..30_000).map(|version| watch_event("update", &made_up_namespace("n", &version.to_string(), "disabled")));
    hub.producer.append_all(
        &topic_of("noisy"),
        events.chain([watch_event("add", &made_up_namespace("last", "30000", "enabled"))]),
    );
    hub.send("quiet", &watch_event("add", &made_up_namespace("bank", "9", "enabled")));
    replica.process.signal("CONT");
    becomes(&client, "noisy", json!({"state": "CATCHING_UP"}));
    hub.announces("noisy", "planned last");
    becomes(&client, "noisy", json!({"state": "LIVE"}));
    hub.announces("quiet", "planned bank");
    let position = |namespace: &str| hub.sink.events().iter().position(|event| event["namespace"] == namespace);
    assert!(position("bank") < position("last"));
    assert!(replica.metric("events_total") >= 29_990);
}
