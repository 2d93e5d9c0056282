//! The catalog, from a real API server into a real Backstage.

use std::time::Instant;

use super::*;

/// The teams' own Components, all in Backstage's namespace `operations`, with enough others to need a second page.
/// `fraud` has a label selector in the place of an id.
fn components(others: usize) -> String {
    let component = |name: &str, id: &str, namespace: Option<&str>| {
        let mut annotations = json!({"backstage.io/kubernetes-id": id});
        if name == "fraud" {
            annotations =
                json!({"backstage.io/kubernetes-label-selector": format!("backstage.io/kubernetes-id in ({id})")});
        }
        namespace.inspect(|namespace| annotations["backstage.io/kubernetes-namespace"] = (*namespace).into());
        let metadata = json!({"namespace": "operations", "name": name, "annotations": annotations});
        let spec = json!({"type": "service", "owner": "o", "lifecycle": "production"});
        format!(
            "---\n{}\n",
            json!({"apiVersion": "backstage.io/v1alpha1", "kind": "Component", "metadata": metadata, "spec": spec})
        )
    };
    let named = [
        component("payment", "app", Some("payment")),
        component("fraud", "app", Some("fraud")),
        component("look-alike", "app", None),
    ];
    named.into_iter().chain((0..others).map(|n| component(&format!("a{n}"), "other", None))).collect()
}

fn mesh_in(bed: &Bed, namespace: &str) -> Value {
    bed.namespace(namespace, "enabled");
    let mut ty = event_type(namespace, "done");
    ty["spec"]["reference"] = json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Broker", "name": "default"});
    bed.cluster.apply(&ty);
    let metadata = json!({"namespace": namespace, "name": "app", "labels": {"backstage.io/kubernetes-id": "app"}});
    bed.cluster.apply(
        &json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 80}]}}),
    );
    let subscriber = json!({"ref": {"apiVersion": "v1", "kind": "Service", "name": "app"}});
    let spec = json!({"broker": "default", "filter": {"attributes": {"type": "done"}}, "subscriber": subscriber});
    bed.cluster.apply(&json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Trigger", "metadata": {"namespace": namespace, "name": "t"}, "spec": spec}))
}

fn consumers_appear(with_module: bool) {
    let (bed, [port, ops, backstage_port]) = (Bed::new(), [(); 3].map(|()| free_port()));
    let others = if with_module { 500 } else { 0 };
    let (teams, _server) = serve(axum::Router::new().fallback(axum::routing::get(components(others))));
    let feed = format!("http://127.0.0.1:{ops}/catalog-info.yaml");
    let section = json!({"url": format!("http://127.0.0.1:{backstage_port}"), "tokenFile": "token", "feedUrl": feed, "interval": "1s"});
    let config = format!("{WRITE}\ncatalog: {{annotations: ['*'], meshTokenFile: token, backstage: {section}}}");
    let kubeconfig = bed.cluster.kubeconfig(&bed.cluster.url, &bed.token(&config));
    let start = || {
        let worker = Chandler::new(&["serve"]).config(&config).file("token", Backstage::TOKEN);
        worker.env("KUBECONFIG", &kubeconfig).env("K_SINK", &bed.sink.url).start_on_both(port, ops)
    };
    let triggers = ["payment", "fraud"].map(|namespace| mesh_in(&bed, namespace));
    let mut odd = event_type("fraud", &format!("a.{}", "x".repeat(200)));
    odd["spec"] = json!({"type": " ", "description": "$text: /etc/passwd\n---\n\u{85}", "schemaData": "{\"$text\": \"x\"}", "schema": "not a url"});
    odd["metadata"]["annotations"] = json!({"chandler.dev/owner": "::", "backstage.io/managed-by-location": "url:x"});
    bed.cluster.apply(&odd);

    // Until Backstage has answered, there is neither a feed nor a catalog event.
    let worker = start();
    worker.settles();
    assert_eq!((worker.get("/catalog-info.yaml").0, bed.sink.of_type("updated").len()), (503, 0));
    let _relay = bed.relay(&config, &worker.url);
    let backstage = Backstage::start(backstage_port, &[&feed, &format!("{teams}/teams.yaml")], with_module);
    let consumers = |namespace: &str| backstage.relations(&format!("api/{namespace}/done"), "apiConsumedBy");
    let expected = |namespace: &str| {
        let mut expected = vec![format!("component:{namespace}/trigger-t")];
        expected.extend(with_module.then(|| format!("component:operations/{namespace}")));
        expected.sort();
        expected
    };
    for namespace in ["payment", "fraud"] {
        until("the service is a consumer", || {
            consumers(namespace) == expected(namespace)
                && backstage.relations(&format!("component/operations/{namespace}"), "dependsOn")
                    == [format!("component:{namespace}/trigger-t")]
        });
    }
    until("everything is in", || {
        backstage.get("entities/by-query?filter=kind=component&limit=0")["totalItems"] == others + 7
    });
    assert!(
        ["dependsOn", "consumesApi"]
            .iter()
            .all(|relation| backstage.relations("component/operations/look-alike", relation).is_empty())
    );
    let ours = || {
        backstage.get("entities/by-query?filter=metadata.annotations.chandler.dev/object&fields=metadata.uid,status")["items"].clone()
    };
    until("all seven are valid", || ours().as_array().unwrap().len() == 7 && !ours().to_string().contains("error"));
    let mesh = |token: &str| http().get(format!("{}/v1/getEventMesh", worker.url)).bearer_auth(token).send().unwrap();
    assert_eq!(
        (
            mesh("wrong").status().as_u16(),
            mesh(Backstage::TOKEN).json::<Value>().unwrap()["eventTypes"][2]["consumedBy"].clone()
        ),
        (401, json!(["app"]))
    );

    // Backstage reads the feed again after the restart, and finds nothing missing.
    let before = ours();
    drop(worker);
    let worker = start();
    until("it has had the feed refreshed", || {
        worker.metric("backstage_requests_total{call=\"refresh\",outcome=\"ok\"") > 0
    });
    assert!(bed.sink.of_type("removed").is_empty());

    let applied = Instant::now();
    bed.cluster.kubectl(&format!("apply -f {}", bed.cluster.file(&event_type("payment", "new"))));
    until("a new type has arrived", || backstage.get("entities/by-name/api/payment/new")["kind"] == "API");
    tell(&format!(
        "measured: from kubectl apply to Backstage took {:.1?}, beside {others} other Components",
        applied.elapsed()
    ));
    assert!(before.as_array().unwrap().iter().all(|entity| ours().as_array().unwrap().contains(entity)));

    bed.cluster.delete(&Cluster::path_of(&triggers[0]));
    until("the relation has gone", || {
        consumers("payment").is_empty() && backstage.relations("component/operations/payment", "dependsOn").is_empty()
    });
    assert_eq!(consumers("fraud"), expected("fraud"));

    drop(backstage);
    until("it has noticed", || worker.metric("backstage_requests_total{call=\"components\",outcome=\"failed\"") > 0);
    assert!(worker.get("/catalog-info.yaml").1.contains("component:operations/fraud"));
}

#[test]
fn a_stock_backstage_shows_consumers_across_namespaces_by_way_of_their_triggers() {
    consumers_appear(false);
}

#[test]
fn with_the_module_it_links_them_directly_too() {
    consumers_appear(true);
}

#[test]
fn a_source_is_found_by_its_crds_duck_label() {
    let bed = Bed::new();
    let worker = bed.worker("cluster: {access: read, resync: 2s}");
    bed.cluster.install_stand_in("example.com", "v1alpha1", "WidgetSource");
    bed.cluster.kubectl(r#"annotate crd widgetsources.example.com registry.knative.dev/eventTypes=[{"type":"made"}]"#);
    bed.cluster.kubectl("label crd widgetsources.example.com duck.knative.dev/source=true");
    bed.cluster.apply(&json!({"apiVersion": "example.com/v1alpha1", "kind": "WidgetSource", "metadata": {"namespace": "default", "name": "w"}}));
    bed.cluster.apply(&event_type("default", "made"));
    worker.logs("the permission to list widgetsources.example.com is missing");
    until("the feed is served without it", || worker.get("/catalog-info.yaml").0 == 200);

    bed.cluster.kubectl("create clusterrole widgets --verb get,list --resource widgetsources");
    bed.cluster.kubectl("create clusterrolebinding widgets --clusterrole widgets --serviceaccount chandler:chandler");
    let source = found("it is announced", || {
        bed.sink.events().into_iter().find(|event| event["data"]["ref"] == "component:default/widgetsource-w")
    });
    assert_eq!(source["data"]["entity"]["spec"]["providesApis"], json!(["api:default/made"]));
}
