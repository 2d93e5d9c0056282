//! What queries answer.

use super::*;

const CLASSES: &str = "clusterserviceclasses.service-catalog.k8s.io/v1beta1";
const INSTANCES: &str = "serviceinstances.service-catalog.k8s.io/v1beta1";
const PODS: &str = "query: {kinds: [pods/v1, deployments.apps/v1, secrets/v1]}";

fn shop() -> Vec<Value> {
    let owned = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "uid-web"}]);
    let web = |ready: &str, priority: u32| {
        json!({
            "metadata": {"labels": {"app.kubernetes.io/name": "web"}, "ownerReferences": owned},
            "spec": {"priority": priority, "containers": [{"name": "web", "image": "web:1"}, {"name": "proxy", "image": "proxy:2"}]},
            "status": {"conditions": [{"type": "Ready", "status": ready}]},
        })
    };
    let selector = json!({"matchLabels": {"app.kubernetes.io/name": "web"}});
    vec![
        pod("shop/web-1", 1, web("True", 10)),
        pod("shop/web-2", 1, web("False", 9)),
        pod("shop/odd", 1, json!({"metadata": {"annotations": {"peer": "web,app.kubernetes.io/name"}}})),
        pod("bank/web-1", 1, json!({"metadata": {"labels": {"app.kubernetes.io/name": "web"}}})),
        object(
            "apps/v1",
            "Deployment",
            "shop/web",
            json!({"metadata": {"uid": "uid-web"}, "spec": {"selector": selector, "replicas": 3}, "status": {"replicas": 1, "readyReplicas": 1}}),
        ),
        object("v1", "Secret", "shop/key", json!({"stringData": {"key": "made-up-secret"}})),
    ]
}

#[test]
fn fields_are_picked_by_path_and_the_whole_object_is_there_too() {
    let (_worker, client) = holding(PODS, &shop());
    let found = client.one(
        r#"genericGet(schema: "pods/v1", name: "web-1", namespace: "shop") {
            apiVersion kind schema ready kubectl raw yaml metadata { name uid labels annotations }
            spec(fields: [{key: "containers", path: "spec.containers"}, {path: "containers[?(@.name==\"proxy\")].image"}, {key: "none", path: "absent"}])
            app: spec(rootField: "metadata", fields: [{key: "app", path: "labels.app\\.kubernetes\\.io/name"}])
        }"#,
    );
    let pod = &shop()[0];
    let expected = json!({
        "apiVersion": "v1", "kind": "Pod", "schema": "pods/v1", "ready": true, "kubectl": "kubectl get pods/web-1 -n shop -o yaml",
        "raw": pod, "yaml": found["yaml"], "app": {"app": "web"},
        "metadata": {"name": "web-1", "uid": "uid-shop/web-1", "labels": pod["metadata"]["labels"], "annotations": {}},
        "spec": {"containers": pod["spec"]["containers"], "containers[?(@.name==\"proxy\")].image": ["proxy:2"], "none": null},
    });
    assert_eq!(found, expected);
    assert_eq!(documents(found["yaml"].as_str().unwrap()), std::slice::from_ref(pod));
    assert_eq!(client.one(r#"genericGet(schema: "pods/v1", name: "none", namespace: "shop") { kind }"#), Value::Null);
    assert_has(client.fault(r#"genericGet(schema: "pods/v1", name: "web-1") { kind }"#), "BAD_ARGUMENT: namespace");

    let secret =
        client.one(r#"genericGet(schema: "secrets/v1", name: "key", namespace: "shop") { metadataOnly raw yaml }"#);
    assert!(secret["metadataOnly"] == true && !secret.to_string().contains("made-up"), "{secret}");
}

#[test]
fn objects_are_selected_sorted_and_related() {
    let (_worker, client) = holding(PODS, &shop());
    let list = |arguments: &str| names(&client.one(&format!(r#"genericList(schema: "pods/v1", {arguments}) {NAMES}"#)));
    assert_eq!(list(r#"labelSelector: "app.kubernetes.io/name in (web)""#), "bank/web-1 shop/web-1 shop/web-2");
    assert_eq!(
        list(r#"fieldSelector: "status.conditions[?(@.type=='Ready')].status!=True", namespace: "shop""#),
        "shop/odd shop/web-2"
    );
    assert_eq!(list(r#"name: "web-1""#), "bank/web-1 shop/web-1");
    assert_eq!(list(r#"namespace: "shop", sortBy: "-spec.priority""#), "shop/web-1 shop/web-2 shop/odd");

    let deployment = client.one(&format!(
        r#"genericGet(schema: "deployments.apps/v1", name: "web", namespace: "shop") {{
            ready dependents {NAMES}
            subResources(schema: "pods/v1", namespace: "$parent.metadata.namespace", labelSelector: "$parent.spec.selector") {NAMES}
            subResource(schema: "pods/v1", name: "web-2", namespace: "$parent.metadata.namespace") {{ parent {{ kind }} owners {NAMES} }}
            same: subResources(schema: "pods/v1", labelSelector: "app.kubernetes.io/name=$parent.metadata.name") {NAMES}
            lacking: subCount(schema: "pods/v1", namespace: "$parent.spec.absent")
        }}"#
    ));
    assert_eq!([names(&deployment["dependents"]), names(&deployment["subResources"])], ["shop/web-1 shop/web-2"; 2]);
    assert_eq!(names(&deployment["same"]), "bank/web-1 shop/web-1 shop/web-2");
    assert_eq!(
        (names(&deployment["subResource"]["owners"]), &deployment["subResource"]["parent"]["kind"]),
        ("shop/web".into(), &json!("Deployment"))
    );
    assert_eq!((&deployment["lacking"], &deployment["ready"]), (&json!(0), &json!(false)));
    let pathless = client.fault(r#"genericCount(schema: "pods/v1", labelSelector: "app!=$parent")"#);
    assert!(pathless.contains("$parent needs a path"), "{pathless}");
    let plural = r#"{ genericList(schema: "pods/v1") { subCount(schema: "pods/v1", namespace: "$parent.spec.containers[*].name") } }"#;
    assert_has(error_in(&client.ask(plural)["errors"]), "is 2 values, and must be one");

    // Read as syntax, this annotation would select three pods.
    let odd = r#"genericGet(schema: "pods/v1", name: "odd", namespace: "shop") {
        subCount(schema: "pods/v1", labelSelector: "app.kubernetes.io/name=$parent.metadata.annotations.peer") }"#;
    assert_eq!(client.one(odd), json!({"subCount": 0}));
    assert_has(
        client.fault(r#"genericCount(schema: "pods/v1", namespace: "$parent.metadata.name")"#),
        "only below another object",
    );
    assert_has(
        client.fault(r#"genericCount(schema: "pods/v1", fieldSelector: "..name=a")"#),
        "fieldSelector: \"..name\" is not a path",
    );
}

#[test]
fn a_class_list_with_instance_counts_is_one_query_and_follows_changes() {
    let catalog = |kind: &str, path: String, rest| object("service-catalog.k8s.io/v1beta1", kind, &path, rest);
    let instance = |n: usize, class: usize| {
        let rest = json!({"metadata": {"labels": {"class": format!("c{class}")}}, "spec": {"classRef": {"name": format!("c{class}")}}});
        catalog("ServiceInstance", format!("n{}/i{n}", n % 7), rest)
    };
    let classes = (0..1000).map(|n| catalog("ClusterServiceClass", format!("c{n}"), json!({})));
    let objects: Vec<Value> = classes.chain((0..5000).map(|n| instance(n, n % 1000))).collect();
    let (worker, client) = holding(&format!("query: {{kinds: [{CLASSES}, {INSTANCES}]}}"), &objects);
    // Without indexes this would parse five million objects, far beyond the time that an answer may take.
    let counts = || {
        client.one(&format!(
            r#"genericList(schema: "{CLASSES}") {{
                byField: subCount(schema: "{INSTANCES}", fieldSelector: "spec.classRef.name=$parent.metadata.name")
                byLabel: subCount(schema: "{INSTANCES}", labelSelector: "class=$parent.metadata.name")
            }}"#
        ))
    };
    let both = |count: usize| json!({"byField": count, "byLabel": count});
    assert_eq!(counts(), Value::from(vec![both(5); 1000]));
    worker.send(&watch_event("update", &instance(0, 1)));
    worker.send(&watch_event("delete", &instance(1000, 0)));
    assert_eq!(counts().as_array().unwrap()[..3], [both(3), both(6), both(5)]);
    let narrowed = format!(
        r#"genericList(schema: "{INSTANCES}", namespace: "n0", fieldSelector: "spec.classRef.name=c1") {NAMES}"#
    );
    assert_eq!(names(&client.one(&narrowed)), "n0/i0 n0/i1001");
}

#[test]
fn pages_neither_repeat_nor_skip_while_objects_come_and_go() {
    let numbered = |n: usize| pod(&format!("a/p{n:04}"), 1, json!({"spec": {"priority": n / 2}}));
    let (worker, client) = holding(PODS, &(0..1200).map(numbered).collect::<Vec<_>>());
    assert_has(client.fault(&format!(r#"genericList(schema: "pods/v1") {NAMES}"#)), "LIMIT: there are 1200 objects");
    let query = format!(
        r#"query($after: String) {{ genericPage(schema: "pods/v1", sortBy: "-spec.priority", first: 499, after: $after) {{ next items {NAMES} }} }}"#
    );
    let (mut after, mut pages) = (Value::Null, Vec::new());
    while pages.is_empty() || !after.is_null() {
        let mut page = client.ask_with(&query, json!({"after": after}))["data"]["genericPage"].take();
        // The object that the cursor was made from goes, which would shift an offset.
        let last = page["items"].as_array().unwrap().last().unwrap()["metadata"]["name"].as_str().unwrap();
        worker.send(&watch_event("delete", &pod(&format!("a/{last}"), 2, json!({}))));
        pages.push(names(&page["items"]));
        after = page["next"].take();
    }
    assert_eq!(pages.join(" "), (0..1200).rev().map(|n| format!("a/p{n:04}")).collect::<Vec<_>>().join(" "));
    assert_eq!(
        client.one(r#"genericPage(schema: "pods/v1", first: 0) { total complete }"#),
        json!({"total": 1197, "complete": true})
    );
    assert_has(client.fault(r#"genericPage(schema: "pods/v1", after: "x") { total }"#), "not a cursor");
    assert_has(client.fault(r#"genericPage(schema: "pods/v1", first: 1001) { total }"#), "from 0 to 1000");
}

#[test]
fn a_kind_is_added_live_and_never_passes_for_empty_before_it_is_listed() {
    let worker = Chandler::new(&["serve"]).config("{}").start();
    let (client, pods) = (Client::new(&worker), format!(r#"genericList(schema: "pods/v1") {NAMES}"#));
    let answer = client.ask(&format!("{{ {pods} status {{ access }} }}"));
    assert_eq!(answer["data"], json!({"genericList": null, "status": {"access": "none"}}));
    assert_eq!(answer["errors"][0]["path"], json!(["genericList"]));
    assert_eq!(error_in(&answer["errors"]), "NOT_MIRRORED: pods/v1 is not mirrored; add it to query.kinds");

    worker.reconfigure(PODS);
    until("the kind is known", || client.fault(&pods).starts_with("INCOMPLETE"));
    worker.send(&watch_event("add", &pod("a/heard-of", 9, json!({}))));
    for field in [
        &pods,
        r#"genericCount(schema: "pods/v1")"#,
        r#"genericGet(schema: "pods/v1", namespace: "a", name: "b") { kind }"#,
    ] {
        assert_has(client.fault(field), "INCOMPLETE: the mirror of pods/v1");
    }
    assert_eq!(
        client.one(r#"genericPage(schema: "pods/v1", partial: true) { total complete }"#),
        json!({"total": 1, "complete": false})
    );
    assert_has(client.one("kinds { schema state count }"), r#"{"count":1,"schema":"pods/v1","state":"INCOMPLETE"}"#);

    let heard_of = r#"genericGet(schema: "pods/v1", namespace: "a", name: "heard-of")"#;
    let answer = client
        .ask(&format!("{{ {heard_of} {{ dependents {{ kind }} known: dependents(partial: true) {{ kind }} }} }}"));
    assert_eq!(answer["data"]["genericGet"], json!({"dependents": null, "known": []}));
    assert_has(error_in(&answer["errors"]), "INCOMPLETE");

    worker.send(&listing("v1", "Pod", json!([pod("a/listed", 3, json!({}))])));
    assert_eq!(names(&client.one(&pods)), "a/heard-of a/listed");
    assert_has(
        client.fault(r#"genericCount(schema: "deployments.apps/v1beta1")"#),
        "is mirrored as deployments.apps/v1",
    );
}

#[test]
fn one_object_without_a_namespace_does_not_take_the_namespaces_from_its_kind() {
    let (worker, client) = holding(PODS, &shop());
    worker.send(&watch_event("add", &pod("astray", 9, json!({}))));
    assert_eq!(client.one(r#"genericCount(schema: "pods/v1")"#), 5);
    let in_bank = client.one(&format!(r#"genericList(schema: "pods/v1", namespace: "bank") {NAMES}"#));
    assert_eq!(names(&in_bank), "bank/web-1");
    let named = r#"genericGet(schema: "pods/v1", namespace: "bank", name: "web-1") { kind }"#;
    assert_eq!(client.one(named), json!({"kind": "Pod"}));
}

#[test]
fn audit_says_who_last_changed_an_object() {
    let (worker, client) = holding(PODS, &shop());
    let audit = json!({
        "apiVersion": "audit.k8s.io/v1", "kind": "Event", "stage": "ResponseComplete", "verb": "patch", "user": {"username": "ci"},
        "objectRef": {"resource": "pods", "namespace": "shop", "name": "odd", "apiVersion": "v1"}, "responseStatus": {"code": 200},
        "responseObject": pod("shop/odd", 2, json!({})), "stageTimestamp": "2026-01-05T10:00:00.000000Z",
    });
    worker
        .send(&json!({"specversion": "1.0", "id": "1", "source": "test", "type": "dev.chandler.audit", "data": audit}));
    let changed = || {
        client.one(r#"genericGet(schema: "pods/v1", name: "odd", namespace: "shop") { lastChange { username verb } }"#)
    };
    assert_eq!(changed(), json!({"lastChange": {"username": "ci", "verb": "patch"}}));
    worker.send(&watch_event("update", &pod("shop/odd", 3, json!({"status": {"phase": "Running"}}))));
    assert_eq!(changed()["lastChange"]["username"], "ci");
    worker.send(&watch_event("update", &pod("shop/odd", 4, json!({"spec": {"priority": 1}}))));
    assert_eq!(changed(), json!({"lastChange": null}));
}

#[test]
fn summaries_effects_and_the_mesh_say_what_there_is_and_why() {
    let eventing =
        |kind: &str, path: &str, spec: Value| object("eventing.knative.dev/v1", kind, path, json!({"spec": spec}));
    let broker = json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Broker", "name": "default"});
    let objects = [
        made_up_namespace("shop", "1", "enabled"),
        made_up_namespace("bank", "1", "enabled"),
        eventing("Broker", "shop/default", json!({})),
        eventing(
            "Trigger",
            "shop/paid",
            json!({"broker": "default", "subscriber": {"uri": "https://pay.example.com/in"}}),
        ),
        eventing(
            "Trigger",
            "bank/lost",
            json!({"broker": "other", "subscriber": {"ref": {"apiVersion": "v1", "kind": "Service", "name": "gone"}}}),
        ),
        object(
            "eventing.knative.dev/v1beta2",
            "EventType",
            "shop/tick",
            json!({"spec": {"type": "com.example.tick", "reference": broker}}),
        ),
        object("sources.knative.dev/v1", "PingSource", "shop/clock", json!({"spec": {"sink": {"ref": broker}}})),
    ];
    let (_worker, client) = holding(PODS, &[&objects[..], &shop()].concat());

    let summary = client
        .one(r#"summary(namespace: "shop") { complete namespaces attention kinds { kind count ready notReady } }"#);
    assert_has(&summary, r#"{"count":3,"kind":"Pod","notReady":1,"ready":1}"#);
    assert_eq!(
        [&summary["complete"], &summary["namespaces"], &summary["attention"]],
        [&json!(true), &json!(1), &json!(0)]
    );
    let summary =
        client.one("summary { namespaces attention effects { state count } verdicts { planner reason count } }");
    assert_eq!(summary["effects"], json!([{"state": "PLANNED", "count": 1}, {"state": "LEFT_ALONE", "count": 1}]));
    assert_has(&summary, r#"{"count":2,"planner":"brokers","reason":"Selected"}"#);
    assert_eq!(
        client.one("namespaces(attention: true) { items { name attention effects } }")["items"],
        json!([{"name": "bank", "attention": 1, "effects": 1}])
    );
    let troubled = client.one("verdicts(attention: true) { items { about { kind name } namespace reason } }");
    assert_eq!(
        troubled["items"],
        json!([{"about": {"kind": "Trigger", "name": "lost"}, "namespace": "bank", "reason": "BrokerMissing"}])
    );

    let why = |namespace: &str| {
        let fields = "{ state action exists verdict { reason } claims { about { kind } planner reason } }";
        client.one(&format!(
            r#"why(schema: "brokers.eventing.knative.dev/v1", namespace: "{namespace}", name: "default") {fields}"#
        ))
    };
    let claims = json!([{"about": {"kind": "Namespace"}, "planner": "brokers", "reason": "Selected"}]);
    assert_eq!(
        why("bank"),
        json!({"state": "PLANNED", "action": "create", "exists": false, "verdict": null, "claims": claims})
    );
    assert_eq!(
        why("shop"),
        json!({"state": "LEFT_ALONE", "action": null, "exists": true, "verdict": {"reason": "Satisfied"}, "claims": claims})
    );
    assert_eq!(why("other"), Value::Null);

    let graph = |namespace: &str| {
        let mesh = client.one(&format!(
            r#"eventMesh(namespace: "{namespace}") {{ nodes {{ id role title exists }} edges {{ from to relation }} }}"#
        ));
        let node = |id: &Value| {
            let node = mesh["nodes"].as_array().unwrap().iter().find(|node| node["id"] == *id).unwrap();
            format!("{} {}{}", node["role"], node["title"], if node["exists"] == false { "?" } else { "" })
        };
        let edge = |edge: &Value| {
            format!("{} {} {}", node(&edge["from"]), edge["relation"], node(&edge["to"])).replace('"', "")
        };
        mesh["edges"].as_array().unwrap().iter().map(edge).collect::<Vec<_>>()
    };
    let flow = [
        "BROKER default CARRIES EVENT_TYPE com.example.tick",
        "SOURCE clock SENDS BROKER default",
        "BROKER default ROUTES TRIGGER paid",
        "TRIGGER paid DELIVERS CONSUMER https://pay.example.com/in",
        "EVENT_TYPE com.example.tick MATCHES TRIGGER paid",
    ];
    assert_eq!(graph("shop"), flow);
    assert_eq!(graph("bank"), ["BROKER other? ROUTES TRIGGER lost", "TRIGGER lost DELIVERS CONSUMER gone?"]);
}
