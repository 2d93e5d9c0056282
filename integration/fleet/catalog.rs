//! One catalog, from the relays of a real API server into a real Backstage.

use super::*;

#[test]
fn an_event_type_in_two_clusters_is_one_api_with_its_consumers_in_each() {
    let hub = Hub::with_clusters(&["eu", "us"]);
    let bed = Bed::on(Cluster::start_quiet());
    bed.namespace("shop", "enabled");
    let broker = json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Broker", "name": "default"});
    let in_shop =
        |name: &str| json!({"namespace": "shop", "name": name, "labels": {"backstage.io/kubernetes-id": "app"}});
    let subscriber = json!({"ref": {"apiVersion": "v1", "kind": "Service", "name": "app"}});
    for object in [
        json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Broker", "metadata": in_shop("default"), "spec": {}}),
        json!({"apiVersion": "eventing.knative.dev/v1beta2", "kind": "EventType", "metadata": in_shop("order"), "spec": {"type": "order", "reference": broker}}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": in_shop("app"), "spec": {"ports": [{"port": 80}]}}),
        json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Trigger", "metadata": in_shop("t"), "spec": {"broker": "default", "subscriber": subscriber}}),
    ] {
        bed.cluster.apply(&object);
    }
    let metadata = json!({"namespace": "shop", "name": "app", "annotations": {"backstage.io/kubernetes-id": "app"}});
    let spec = json!({"type": "service", "owner": "o", "lifecycle": "production"});
    let component =
        json!({"apiVersion": "backstage.io/v1alpha1", "kind": "Component", "metadata": metadata, "spec": spec});
    let (teams, _server) =
        crate::support::serve(axum::Router::new().fallback(axum::routing::get(component.to_string())));

    let [ops, backstage_port] = [(); 2].map(|()| free_port());
    let feed = format!("http://127.0.0.1:{ops}/catalog-info.yaml");
    let system = json!({"apiVersion": "backstage.io/v1alpha1", "kind": "System", "metadata": {"name": "${object.metadata.name}"}, "spec": {"owner": "o"}});
    let config = hub.config(json!({
        "fleet": {"clusters": [{"name": "us", "tokenFile": "uplink"}]},
        "relay": {"tokenFile": "uplink"},
        "catalog": {"enabled": true, "backstage": {"url": format!("http://127.0.0.1:{backstage_port}"), "tokenFile": "backstage", "feedUrl": feed, "interval": "1s"}},
        "rules": [{"name": "system", "for": {"apiVersion": "v1", "kind": "Namespace", "selector": INJECTION}, "entities": [system]}],
    }));
    let start =
        |ops| ready(serve(&config).file("uplink", "u").file("backstage", Backstage::TOKEN).start_on_both(0, ops));
    let replicas = [start(ops), start(0)];
    let rbac = Chandler::new(&["manifests", "rbac", "--relay", "--cluster", "eu"]).config(&config).run().ok();
    let kubeconfig = bed.cluster.kubeconfig(&bed.cluster.url, &bed.cluster.grant(&rbac));
    let relay =
        |args: &[&str]| Chandler::new(args).config(&config).file("uplink", "u").env("KUBECONFIG", &kubeconfig).start();
    let _to_topic = relay(&["relay", "--cluster", "eu"]);
    let _to_hub = relay(&["relay", "--cluster", "us", "--sink", &format!("{}/clusters/us", replicas[1].url)]);

    let backstage = Backstage::start(backstage_port, &[&feed, &format!("{teams}/teams.yaml")], true);
    until("the API has its consumers", || {
        backstage.relations("api/shop/order", "apiConsumedBy")
            == ["component:shop/app", "component:shop/eu_trigger-t", "component:shop/us_trigger-t"]
    });
    let providers = backstage.relations("api/shop/order", "apiProvidedBy");
    assert_eq!(providers, ["component:shop/eu_broker-default", "component:shop/us_broker-default"]);
    let feeds = replicas.each_ref().map(|replica| replica.get("/catalog-info.yaml").1);
    assert_eq!(feeds[0], feeds[1]);
    let entities = documents(&feeds[0]);
    assert!(entities.iter().all(|entity| backstage.accepts(entity)));
    let shared = entities.iter().filter(|entity| entity["metadata"]["annotations"]["chandler.dev/clusters"] == "eu,us");
    assert_eq!(shared.map(|entity| entity["kind"].as_str().unwrap()).collect::<Vec<_>>(), ["API", "System"]);
    assert!(entities.len() == 6 && !feeds[0].contains("differs-in"), "{}", feeds[0]);
}
