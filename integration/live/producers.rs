//! Producers, AsyncAPI definitions and the entities of a rule, from a real API server into a real Backstage.

use super::*;

/// `checkout` sends `ordered` by a SinkBinding. In `billing`, `invoicer` gets it and replies with `billed`.
/// The Channel, the Subscription and the second EventType are what Knative would add.
const MESH: &str = r#"
- {apiVersion: eventing.knative.dev/v1, kind: Broker, metadata: {namespace: shop, name: orders}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {namespace: shop, name: checkout, labels: &checkout {backstage.io/kubernetes-id: checkout}}
  spec: {selector: {matchLabels: *checkout}, template: {metadata: {labels: *checkout}, spec: {containers: [{name: c, image: c}]}}}
- apiVersion: sources.knative.dev/v1
  kind: SinkBinding
  metadata: {namespace: shop, name: checkout, annotations: {chandler.dev/sends: ordered}}
  spec:
    subject: {apiVersion: apps/v1, kind: Deployment, name: checkout}
    sink: {ref: &broker {apiVersion: eventing.knative.dev/v1, kind: Broker, name: orders}}
- apiVersion: eventing.knative.dev/v1beta2
  kind: EventType
  metadata: {namespace: shop, name: ordered}
  spec: {type: ordered, reference: *broker, schemaData: '{"properties": {"$text": {"type": "string"}}}'}
- apiVersion: v1
  kind: Service
  metadata: {namespace: billing, name: invoicer, labels: {backstage.io/kubernetes-id: invoicer}}
  spec: {ports: [{port: 80}]}
- apiVersion: eventing.knative.dev/v1
  kind: Trigger
  metadata: {namespace: shop, name: invoice}
  spec:
    broker: orders
    filters: [{cesql: "UPPER(LEFT(type, 5)) = 'ORDER'"}]
    subscriber: {ref: {apiVersion: v1, kind: Service, namespace: billing, name: invoicer}}
- apiVersion: eventing.knative.dev/v1beta2
  kind: EventType
  metadata:
    namespace: shop
    name: et-invoice-5d41402abc4b2a76b9719d911017c592
    ownerReferences: [{apiVersion: eventing.knative.dev/v1, kind: Trigger, name: invoice, uid: uid-of-Trigger}]
  spec: {type: billed, source: /invoicer, reference: {apiVersion: eventing.knative.dev/v1, kind: Trigger, name: invoice}}
- apiVersion: messaging.knative.dev/v1
  kind: InMemoryChannel
  metadata:
    namespace: shop
    name: orders-kne-trigger
    ownerReferences: [{<<: *broker, uid: uid-of-Broker, controller: true}]
- apiVersion: messaging.knative.dev/v1
  kind: Subscription
  metadata:
    namespace: shop
    name: orders-invoice-t
    ownerReferences: [{apiVersion: eventing.knative.dev/v1, kind: Trigger, name: invoice, uid: uid-of-Trigger, controller: true}]
  spec:
    channel: {apiVersion: messaging.knative.dev/v1, kind: InMemoryChannel, name: orders-kne-trigger}
    subscriber: {uri: "http://broker-filter.knative-eventing.svc.cluster.local/triggers/shop/invoice/t"}
"#;

const ADDRESS: &str = "http://broker-ingress.knative-eventing.svc.cluster.local/shop/orders";

fn component(name: &str, namespace: &str) -> String {
    let annotations = json!({"backstage.io/kubernetes-id": name, "backstage.io/kubernetes-namespace": namespace});
    let spec = json!({"type": "service", "owner": "o", "lifecycle": "production"});
    let metadata = json!({"name": name, "annotations": annotations});
    format!(
        "---\n{}\n",
        json!({"apiVersion": "backstage.io/v1alpha1", "kind": "Component", "metadata": metadata, "spec": spec})
    )
}

fn furnished() -> Bed {
    let bed = Bed::new();
    bed.cluster.install_upstream("knative/sinkbindings.yaml", "sources.knative.dev", "v1", "SinkBinding");
    bed.cluster.install_upstream("knative/subscription.yaml", "messaging.knative.dev", "v1", "Subscription");
    bed.cluster.install_stand_in("messaging.knative.dev", "v1", "InMemoryChannel");
    for namespace in ["shop", "billing"] {
        bed.labelled(namespace, json!({}));
    }
    // The garbage collector deletes an object whose owner has another uid.
    let mut mesh = MESH.to_owned();
    for place in 0..documents(MESH)[0].as_array().unwrap().len() {
        let made = bed.cluster.apply(&documents(&mesh)[0][place]);
        let placeholder = format!("uid-of-{}", made["kind"].as_str().unwrap());
        mesh = mesh.replace(&placeholder, made["metadata"]["uid"].as_str().unwrap());
    }
    let status = "/apis/eventing.knative.dev/v1/namespaces/shop/brokers/orders/status";
    bed.cluster.patch(status, &json!({"status": {"address": {"url": ADDRESS}}}));
    bed
}

#[test]
fn backstage_shows_who_sends_and_gets_a_type_its_definition_and_a_teams_system_while_it_has_the_label() {
    let bed = furnished();
    let [port, ops, backstage_port] = [(); 3].map(|()| free_port());
    let teams = component("checkout", "shop") + &component("invoicer", "billing");
    let (teams, _server) = serve(axum::Router::new().fallback(axum::routing::get(teams)));
    let feed = format!("http://127.0.0.1:{ops}/catalog-info.yaml");
    let mut config = documents(&std::fs::read_to_string(in_repository("config/team-catalog.yaml")).unwrap()).remove(0);
    config["catalog"]["backstage"] = json!({"url": format!("http://127.0.0.1:{backstage_port}"), "tokenFile": "token", "feedUrl": feed, "interval": "1s"});
    let config = config.to_string();
    let kubeconfig = bed.cluster.kubeconfig(&bed.cluster.url, &bed.token(&config));
    let start = || {
        let worker = Chandler::new(&["serve"]).config(&config).file("token", Backstage::TOKEN);
        worker.env("KUBECONFIG", &kubeconfig).env("K_SINK", &bed.sink.url).start_on_both(port, ops)
    };
    let worker = start();
    let _relay = bed.relay(&config, &worker.url);
    let backstage = Backstage::start(backstage_port, &[&feed, &format!("{teams}/teams.yaml")], true);

    let reply = "api/shop/et-invoice-5d41402abc4b2a76b9719d911017c592";
    for (api, relation, expected) in [
        (
            "api/shop/ordered",
            "apiProvidedBy",
            ["default/checkout", "shop/broker-orders", "shop/sinkbinding-checkout"].as_slice(),
        ),
        ("api/shop/ordered", "apiConsumedBy", &["default/invoicer", "shop/trigger-invoice"]),
        (reply, "apiProvidedBy", &["default/invoicer", "shop/broker-orders", "shop/trigger-invoice"]),
        ("component/default/checkout", "dependsOn", &["shop/sinkbinding-checkout"]),
    ] {
        let expected = Vec::from_iter(expected.iter().map(|name| format!("component:{name}")));
        until(&format!("{api} has {relation} {expected:?}"), || backstage.relations(api, relation) == expected);
    }
    let ours = || backstage.get("entities/by-query?filter=metadata.annotations.chandler.dev/object")["items"].take();
    assert_eq!(ours().as_array().unwrap().len(), 5, "the plumbing is left out");
    assert_eq!(verdicts(&worker, "catalog", "MatchesNothing"), 0);
    assert_eq!(backstage.get(&format!("entities/by-name/{reply}"))["metadata"]["title"], "billed");
    let spec = backstage.get("entities/by-name/api/shop/ordered")["spec"].take();
    let definition = spec["definition"].as_str().unwrap();
    assert_eq!((&spec["type"], asyncapi_errors(&[definition])), (&json!("asyncapi"), vec![]));
    for part in [ADDRESS, "component:default/checkout sends it", "component:default/invoicer receives it", "$text"] {
        assert!(definition.contains(part), "{part} is not in {definition}");
    }

    bed.cluster.kubectl("label namespace shop team=sales");
    until("the team owns its System", || {
        backstage.relations("group/default/sales", "ownerOf") == ["resource:shop/namespace", "system:default/shop"]
    });
    until("the namespace is a part of it", || {
        backstage.relations("system/default/shop", "hasPart") == ["resource:shop/namespace"]
    });
    assert!(!ours().to_string().contains("\"status\""), "Backstage finds no fault");

    // The rule cannot make these entities now, and the process that made them has gone.
    let of_rule = |worker: &Server| {
        let feed =
            found("the feed is served", || Some(worker.get("/catalog-info.yaml")).filter(|(status, _)| *status == 200));
        Vec::from_iter(feed.1.lines().filter(|line| line.contains("chandler.dev/claimant")).map(str::to_owned))
    };
    let before = of_rule(&worker);
    drop(worker);
    bed.cluster.kubectl("label --overwrite namespace shop team=");
    let worker = start();
    assert_eq!((of_rule(&worker), before.len()), (before, 3));
    until("the cause is a verdict", || verdicts(&worker, "team-catalog", "RuleError") == 1);
    assert!(bed.sink.of_type("removed").is_empty());

    bed.cluster.kubectl("label namespace shop team-");
    until("its removal is announced", || {
        bed.sink.of_type("removed").iter().any(|result| result["subject"] == "system:default/shop")
    });
    until("the System has gone", || backstage.get("entities/by-name/system/default/shop")["kind"].is_null());
    assert_eq!(backstage.get("entities/by-name/api/shop/ordered")["kind"], "API");
}

/// Each is laid over a valid entity of its kind, one level deep.
const VARIATIONS: &str = r#"
- [System, {}]
- [System, {metadata: {name: A_b.c, namespace: ns, title: T, description: "", tags: ["c++", a-b], labels: {a.b/c: d}}}]
- [System, {metadata: {annotations: {a/b: "any text"}, links: [{url: "https://example.com", title: T, icon: docs}]}}]
- [System, {spec: {domain: "domain:n/d", more: {a: 1}}}]
- [System, {metadata: {name: "-a"}}]
- [System, {metadata: {name: 7}}]
- [System, {metadata: {namespace: a.b}}]
- [System, {metadata: {title: ""}}]
- [System, {metadata: {tags: [Upper]}}]
- [System, {metadata: {tags: [a--b]}}]
- [System, {metadata: {labels: {a: "b c"}}}]
- [System, {metadata: {annotations: {a: 1}}}]
- [System, {metadata: {annotations: {"A.b/c": d}}}]
- [System, {metadata: {links: [{url: /relative}]}}]
- [System, {metadata: {links: [{url: "https://example.com", icon: ""}]}}]
- [System, {spec: {owner: ""}}]
- [System, {spec: {owner: "group:"}}]
- [Domain, {spec: {subdomainOf: d}}]
- [Domain, {spec: {type: 1}}]
- [Group, {spec: {members: [ann, "user:n/bob"], parent: all, profile: {displayName: D}}}]
- [Group, {spec: {children: none}}]
- [Group, {spec: {profile: {email: ""}}}]
- [Resource, {spec: {system: s, dependsOn: ["resource:db"], dependencyOf: ["component:n/c"]}}]
- [Resource, {spec: {dependsOn: [db]}}]
"#;

#[test]
fn an_entity_enters_the_catalog_exactly_if_backstage_accepts_it() {
    let backstage = Backstage::start(free_port(), &[], false);
    let plan = |entity: &Value| {
        let rule = json!({"name": "r", "for": {"apiVersion": "v1", "kind": "Namespace"}, "entities": [entity]});
        let plan = Chandler::new(&["plan", "--catalog", "-o", "json"]).config(&json!({"rules": [rule]}).to_string());
        plan.run_with(b"apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n")
    };
    let mut accepted = 0;
    for case in documents(VARIATIONS)[0].as_array().unwrap() {
        let spec = json!({"owner": "o", "type": "t", "children": []});
        let mut entity =
            json!({"apiVersion": "backstage.io/v1alpha1", "kind": case[0], "metadata": {"name": "e"}, "spec": spec});
        for (part, fields) in case[1].as_object().unwrap() {
            entity[part].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        }
        let planned = plan(&entity);
        let is_refused = planned.stderr.contains("RuleError");
        let in_catalog = planned.json()[0].clone();
        assert_eq!(in_catalog.is_null(), is_refused, "{case}");
        assert_eq!(backstage.accepts(if is_refused { &entity } else { &in_catalog }), !is_refused, "{case}");
        accepted += usize::from(!is_refused);
    }
    assert_eq!(accepted, 7);
}
