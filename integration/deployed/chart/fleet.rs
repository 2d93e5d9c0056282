//! A hub and two members, started from the chart's releases on a real Kafka.

use super::super::pod::token;
use super::super::running::{assert_nothing_was_refused, gets_broker};
use super::*;

fn secret(cluster: &Cluster, namespace: &str, name: &str, data: Value) {
    let metadata = json!({"namespace": namespace, "name": name});
    cluster.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}));
}

fn install(cluster: &Cluster, namespace: &str, values: Value) -> Manifests {
    let chart = Chart::for_cluster(cluster, namespace);
    chart.with_values("install --create-namespace", &values.to_string()).ok();
    chart.installed()
}

fn ask(replica: &Pod, token: &str, query: &str) -> Value {
    let request = http().post(format!("{}/graphql", replica.server.url)).bearer_auth(token);
    request.json(&json!({"query": query})).send().unwrap().json::<Value>().unwrap()["data"].take()
}

/// The hub's own cluster is the member `lab`, which posts to it and lets it write. `edge` publishes to its topic.
#[test]
fn members_become_live_by_url_and_by_topic_and_the_hub_writes_with_the_members_account() {
    let (cluster, edge, kafka) = (Cluster::start(), Cluster::start_empty(), Kafka::start());
    kafka.create_compacted_topic("chandler.fleet");
    for topic in ["chandler.cluster.lab", "chandler.cluster.edge", "chandler-results", "chandler-dead-letters"] {
        kafka.create_topic(topic, 1);
    }
    let config = json!({"kafka": {"brokers": kafka.address}});
    let ports = [free_port(), free_port()];

    let member = json!({"name": "lab", "hubUrl": format!("http://127.0.0.1:{}", ports[0]), "access": "write"});
    let lab_release = install(&cluster, "member", json!({"role": "member", "member": member}));
    secret(&cluster, "member", "chandler-member", json!({"token": "made-up-lab-token"}));
    let edge_release =
        install(&edge, "member", json!({"role": "member", "member": {"name": "edge"}, "config": config}));

    let hub = json!({
        "memberTokenSecrets": ["tokens", "more-tokens"],
        "kubeconfigSecrets": ["kubeconfigs"],
        "clusters": [{"name": "lab", "access": "write", "namespace": "member"}],
    });
    let hub_release = install(&cluster, "hub", json!({"role": "hub", "hub": hub, "config": config}));
    cluster.await_roles("chandler", &lab_release.objects);
    let kubeconfig = cluster.kubeconfig(&cluster.url, &token(&cluster, "member", "chandler", json!({})));
    secret(&cluster, "hub", "chandler-fleet", json!({"token": "made-up-fleet-token"}));
    secret(&cluster, "hub", "tokens", json!({"edge": "made-up-edge-token"}));
    secret(&cluster, "hub", "more-tokens", json!({"lab": "made-up-lab-token"}));
    secret(&cluster, "hub", "kubeconfigs", json!({"lab": read(&kubeconfig)}));

    let replicas = ports.map(|port| Pod::start(&cluster, &hub_release, "chandler", &[], port));
    let relays = [(&cluster, &lab_release), (&edge, &edge_release)]
        .map(|(cluster, release)| Pod::start(cluster, release, "chandler-relay", &[], 0));

    let [reader, stranger] = ["reader", "stranger"].map(|name| {
        cluster.kubectl(&format!("create serviceaccount -n hub {name}"));
        token(&cluster, "hub", name, json!({}))
    });
    cluster.kubectl("create clusterrolebinding readers --clusterrole chandler-hub-reader --serviceaccount hub:reader");
    let live = json!([{"name": "edge", "state": "LIVE"}, {"name": "lab", "state": "LIVE"}]);
    until("each replica holds one", || replicas.iter().all(|pod| pod.server.metric("fleet_clusters_owned") == 1));
    for replica in &replicas {
        until("both are live", || ask(replica, &reader, "{ clusters { name state } }")["clusters"] == live);
        assert_eq!(ask(replica, &stranger, "{ clusters { name } }"), json!({"clusters": []}));
        // Half of this comes from the other replica, by its address and the fleet's token.
        let query = r#"{ genericPage(schema: "namespaces/v1", fieldSelector: "metadata.name=member") {
            items { cluster } unanswered { reason } } }"#;
        let both = json!({"items": [{"cluster": "edge"}, {"cluster": "lab"}], "unanswered": []});
        assert_eq!(ask(replica, &reader, query)["genericPage"], both);
    }

    gets_broker(&cluster, "shop");
    until("the result is in its topic", || !kafka.records("chandler-results").is_empty());
    assert!(cluster.get("/apis/coordination.k8s.io/v1/namespaces/member/leases/chandler-state-default").is_some());
    assert_nothing_was_refused(replicas.each_ref());
    assert_nothing_was_refused(relays.each_ref());

    // A cluster that hub.clusters does not list can post with its own token, and with no other.
    let post = |token: &str| {
        let request = http().post(format!("{}/clusters/edge", replicas[0].server.url)).bearer_auth(token);
        let event = watch_event("add", &made_up_namespace("posted", "1", "disabled"));
        request.header("content-type", "application/cloudevents+json").body(event.to_string()).send().unwrap().status()
    };
    assert_eq!(["made-up-edge-token", "made-up-lab-token"].map(post), [202, 401]);
}
