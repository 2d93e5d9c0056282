//! Under a real API server's RBAC.

use super::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// A ServiceAccount that may do `verbs` to everything in its namespace. Returns its token.
pub fn tenant(bed: &Bed, namespace: &str, verbs: &[&str]) -> String {
    let (cluster, path) = (&bed.cluster, format!("{namespace}/dev"));
    let account = cluster.apply(&object("v1", "ServiceAccount", &path, json!({})));
    cluster.apply(&object(
        RBAC,
        "Role",
        &path,
        json!({"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]}),
    ));
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "dev"});
    let subjects = json!([{"kind": "ServiceAccount", "name": "dev", "namespace": namespace}]);
    cluster.apply(&object(RBAC, "RoleBinding", &path, json!({"roleRef": role, "subjects": subjects})));
    let attributes = json!({"namespace": namespace, "resource": "configmaps", "verb": verbs[0]});
    until("the binding counts", || cluster.allows(&format!("{namespace}:dev"), attributes.clone()));
    let request = cluster.create(&format!("{}/token", Cluster::path_of(&account)), &json!({"spec": {}}));
    request["status"]["token"].as_str().unwrap().to_owned()
}

/// Every name in it starts with the namespace's. Its Trigger delivers to a Service of the `other`.
fn furnish(bed: &Bed, own: &str, other: &str) -> String {
    let namespace = bed.namespace(own, "enabled");
    let owner = json!([{"apiVersion": "v1", "kind": "Namespace", "name": own, "uid": namespace["metadata"]["uid"]}]);
    let metadata = json!({"labels": {"backstage.io/kubernetes-id": format!("{own}-app")}, "ownerReferences": owner});
    bed.cluster.apply(&object(
        "v1",
        "Service",
        &format!("{own}/{own}-app"),
        json!({"metadata": metadata, "spec": {"ports": [{"port": 80}]}}),
    ));
    let broker = json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Broker", "name": "default"});
    let spec = json!({"type": format!("{own}.made"), "reference": broker});
    bed.cluster.apply(&object(
        "eventing.knative.dev/v1beta2",
        "EventType",
        &format!("{own}/{own}-made"),
        json!({"spec": spec}),
    ));
    for (name, broker, home, service) in
        [("near", "default", own, own), ("far", "default", other, other), ("lost", "missing", other, "none")]
    {
        let subscriber = json!({"ref": {"apiVersion": "v1", "kind": "Service", "namespace": home, "name": format!("{service}-app")}});
        let spec = json!({"spec": {"broker": broker, "subscriber": subscriber}});
        bed.cluster.apply(&object("eventing.knative.dev/v1", "Trigger", &format!("{own}/{own}-{name}"), spec));
    }
    tenant(bed, own, &["get", "list", "watch"])
}

fn listed(bed: &Bed, config: &str) -> Server {
    let worker = bed.worker(config);
    until("it has listed", || worker.metric("mirror_complete") == 1 && worker.get("/readyz").0 == 200);
    worker
}

const EVERYTHING: &str = r#"{
    viewer { username } kinds { schema count }
    genericList(schema: "services/v1") { ...R
        subResources(schema: "services/v1") { ...R } subCount(schema: "services/v1") subPage(schema: "namespaces/v1") { total items { ...R } }
        owners { ...R dependents { ...R } } }
    genericPage(schema: "brokers.eventing.knative.dev/v1") { total items { ...R why { ...E } } }
    genericCount(schema: "triggers.eventing.knative.dev/v1")
    summary { namespaces attention kinds { schema count } effects { state count } verdicts { reason count } }
    namespaces { total items { name attention effects summary { kinds { schema count } } } }
    verdicts { total items { ...V } }
    effects { total items { ...E } }
    eventMesh { nodes { id title ref { namespace name } finding { ...V } } edges { from to } }
    eventTypes { total items { type hub { namespace } consumers { via { name } workload { namespace name } } } }
}
fragment R on Resource { raw verdicts { ...V } }
fragment V on Verdict { about { namespace name } namespace reason message }
fragment E on Effect { target { namespace name } state desired claims { ...V } }"#;

#[test]
fn two_tenants_see_only_their_own_by_every_route() {
    let bed = Bed::new();
    let tokens = [furnish(&bed, "apple", "birch"), furnish(&bed, "birch", "apple")];
    let (worker, _relay) =
        bed.pair("cluster: {access: write}\nquery: {reviewCache: 1s, kinds: [absent.example.com/v1]}");
    let nobody = Client::new(&worker);
    let admin = nobody.with("admin-token");
    assert_eq!(
        admin.one("summary { attention effects { state count } }"),
        json!({"attention": 2, "effects": [{"state": "APPLIED", "count": 2}]})
    );
    let whole = admin.ask(EVERYTHING);
    assert_eq!((&whole["errors"], &whole["data"]["genericCount"]), (&Value::Null, &json!(6)));
    assert_has(admin.mesh().1, r#""consumedBy":["apple-app","birch-app"]"#);
    assert_has(admin.one("verdicts { items { reason } }"), "SubscriberMissing");
    assert_has(admin.fault(r#"genericCount(schema: "absent.example.com/v1")"#), "NOT_INSTALLED");
    assert_has(admin.fault(r#"genericCount(schema: "configmaps/v1")"#), "NOT_MIRRORED: only chandler's own");
    for stranger in [nobody.clone(), nobody.with("wrong")] {
        assert_has(error_in(&stranger.ask(EVERYTHING)["errors"]), "UNAUTHENTICATED");
        assert_eq!((stranger.mesh().0, stranger.connect().1["closed"].take()), (401, json!(4403)));
    }

    for (token, own, other) in [(&tokens[0], "apple", "birch"), (&tokens[1], "birch", "apple")] {
        let client = nobody.with(token);
        let answer = client.ask(EVERYTHING);
        let (data, mesh) = (&answer["data"], client.mesh().1);
        assert_eq!(answer["errors"], Value::Null);
        let asyncapi = |namespace: &str| client.get(&format!("/v1/namespaces/{namespace}/asyncapi.json"));
        assert_eq!((asyncapi(other).0, nobody.get("/v1/namespaces/apple/asyncapi.json").0), (403, 401));
        assert_has(asyncapi(own).1, &format!("Service {own}/{own}-app receives it"));
        let far = json!({"via": [{"name": format!("{own}-far")}], "workload": null});
        assert_eq!((&data["eventTypes"]["total"], &data["eventTypes"]["items"][0]["consumers"][0]), (&json!(1), &far));
        let by_other = format!(r#"eventTypes(consumer: "{other}/{other}-app") {{ total }}"#);
        assert_eq!([&client, &admin].map(|viewer| viewer.one(&by_other)["total"].take()), [0, 2]);
        for text in [data.to_string(), mesh.clone(), asyncapi(own).1] {
            assert!(!text.contains(other) && !text.contains("kube-") && !text.contains("SubscriberMissing"), "{text}");
        }
        assert_has(&mesh, &format!(r#""consumedBy":["{own}-app"]"#));
        let service = &data["genericList"][0];
        let counts = [
            &data["genericCount"],
            &data["genericPage"]["total"],
            &data["namespaces"]["total"],
            &data["effects"]["total"],
        ];
        assert_eq!(counts, [3, 1, 1, 1]);
        assert_eq!(
            [
                &service["subCount"],
                &service["subPage"]["total"],
                &data["summary"]["namespaces"],
                &data["summary"]["attention"]
            ],
            [1; 4]
        );
        assert_eq!(service["owners"][0]["dependents"][0]["raw"], service["raw"]);
        assert_has(&data["summary"]["kinds"], r#"{"count":1,"schema":"services/v1"}"#);
        assert_has(&data["kinds"], r#"{"count":1,"schema":"namespaces/v1"}"#);
        assert_has(&data["effects"]["items"][0]["claims"], "Selected");
        assert_has(&data["eventMesh"]["edges"], &format!("services./{own}/{own}-app"));
        let through = format!("eventtypes.eventing.knative.dev/{own}/{own}-made");
        let traced = format!(r#"eventMesh(through: "{through}") {{ trace {{ node {{ title }} }} }}"#);
        let found = format!(r#"eventMesh(search: "{other}.made") {{ nodes {{ id }} }}"#);
        for field in [&traced, &found] {
            assert_eq!([&client, &admin].map(|viewer| viewer.one(field).to_string().contains(other)), [false, true]);
        }
        assert_has(client.one(&traced), &format!("{own}-app"));

        // What exists and what does not are refused alike.
        for name in [format!("{other}-app"), "none".to_owned()] {
            let get = format!(r#"genericGet(schema: "services/v1", namespace: "{other}", name: "{name}") {{ kind }}"#);
            assert_has(client.fault(&get), &format!("FORBIDDEN: system:serviceaccount:{own}:dev may not get services"));
        }
        for field in [
            format!(r#"genericCount(schema: "services/v1", namespace: "{other}")"#),
            format!(r#"genericGet(schema: "namespaces/v1", name: "{other}") {{ kind }}"#),
            format!(
                r#"why(schema: "brokers.eventing.knative.dev/v1", namespace: "{other}", name: "default") {{ state }}"#
            ),
            r#"genericCount(schema: "customresourcedefinitions.apiextensions.k8s.io/v1")"#.to_owned(),
        ] {
            assert_has(client.fault(&field), "FORBIDDEN");
        }
        let nested = format!(
            r#"{{ genericList(schema: "services/v1") {{ subResource(schema: "services/v1", namespace: "{other}", name: "{other}-app") {{ raw }} }} }}"#
        );
        assert_eq!(client.ask(&nested)["data"], json!({"genericList": [{"subResource": null}]}));
        let theirs = client.ask(&format!(
            r#"{{ summary(namespace: "{other}") {{ namespaces attention kinds {{ count }} effects {{ count }} verdicts {{ count }} }}
                verdicts(namespace: "{other}") {{ total }} effects(namespace: "{other}") {{ total }} }}"#
        ));
        let summary = json!({"namespaces": 0, "attention": 0, "kinds": [], "effects": [], "verdicts": []});
        assert_eq!(theirs["data"], json!({"summary": summary, "verdicts": {"total": 0}, "effects": {"total": 0}}));
        // Its mesh has only the viewer's own ties to it.
        let ties = client.one(&format!(r#"eventMesh(namespace: "{other}") {{ nodes {{ id }} }}"#)).to_string();
        assert!(ties.contains(&format!("{own}-far")) && !ties.contains(other), "{ties}");
        assert_has(client.watch(&format!(r#"schema: "services/v1", namespace: "{other}""#)).change(), "FORBIDDEN");
    }

    let [apple, birch] = tokens.each_ref().map(|token| nobody.with(token));
    let mut watches =
        [apple.watch(r#"schema: "services/v1""#), apple.watch(r#"schema: "services/v1", namespace: "apple""#)];
    let (mut pulse, mut other) =
        (apple.subscribe(r#"pulse(namespace: "apple")"#), birch.watch(r#"schema: "services/v1""#));
    assert_eq!([other.change(), other.change()], ["ADDED birch/birch-app", "SYNCED"]);
    for watch in &mut watches {
        assert_eq!([watch.change(), watch.change()], ["ADDED apple/apple-app", "SYNCED"]);
    }
    let touch = |own: &str, text: &str| {
        bed.cluster.patch(
            &format!("/api/v1/namespaces/{own}/services/{own}-app"),
            &json!({"metadata": {"annotations": {"a": text}}}),
        )
    };
    touch("birch", "1");
    touch("apple", "1");
    assert_eq!(watches.each_mut().map(Socket::change), ["MODIFIED apple/apple-app"; 2]);
    bed.cluster.delete(&format!("/apis/{RBAC}/namespaces/apple/rolebindings/dev"));
    for watch in &mut watches {
        assert_has(watch.change(), "FORBIDDEN: system:serviceaccount:apple:dev may no longer watch services");
    }
    assert_has(
        std::iter::repeat_with(|| pulse.hear()).find(|message| message["type"] != "next").unwrap(),
        "may no longer",
    );
    touch("birch", "2");
    assert_eq!([other.change(), other.change()], ["MODIFIED birch/birch-app"; 2]);

    bed.proxy.inject(|request| request.contains("subjectaccessreviews").then(|| Fault::Answer(500, json!({}))));
    assert_has(other.change(), "UNAVAILABLE: access is denied");
    until("an error denies", || {
        birch.ask(r#"{ genericCount(schema: "services/v1") }"#)["data"] == json!({"genericCount": null})
    });
    until("it denies the mesh too", || birch.mesh().0 == 503);
}

#[test]
fn a_thousand_queries_cause_no_request_beyond_the_cached_reviews() {
    let bed = Bed::new();
    let token = furnish(&bed, "apple", "birch");
    bed.namespaces(220);
    let config =
        "cluster: {access: read}\nquery: {reviewCache: 10m, kinds: [rolebindings.rbac.authorization.k8s.io/v1]}";
    let worker = listed(&bed, config);
    let client = Client::new(&worker).with(&token);
    let reviews = || bed.proxy.take().into_iter().filter(|request| request.starts_with("POST")).collect::<Vec<_>>();
    assert_eq!(client.ask(EVERYTHING)["data"]["namespaces"]["total"], 1);
    // RoleBindings rule out the other namespaces without a review of each.
    let first = reviews();
    assert!(first.iter().all(|request| request.contains("reviews")) && (2..40).contains(&first.len()), "{first:#?}");
    for n in 0..1000 {
        let query =
            if n % 50 == 0 { EVERYTHING } else { r#"{ genericList(schema: "services/v1") { yaml owners { kind } } }"# };
        assert_eq!(client.ask(query)["data"]["genericList"].as_array().map(Vec::len), Some(1));
    }
    assert_eq!(bed.proxy.take(), [""; 0]);
}

#[test]
fn which_reviews_are_made_does_not_depend_on_what_a_hidden_object_holds() {
    let bed = Bed::new();
    let tokens = [furnish(&bed, "apple", "birch"), furnish(&bed, "birch", "apple"), furnish(&bed, "cedar", "birch")];
    let worker = listed(&bed, "cluster: {access: read}");
    let guesses = [(&tokens[0], 80), (&tokens[2], 81)].map(|(token, port)| {
        bed.proxy.take();
        let guess = format!(r#"genericCount(schema: "services/v1", fieldSelector: "metadata.namespace=birch,spec.ports[0].port={port}")"#);
        (Client::new(&worker).with(token).one(&guess), bed.proxy.take())
    });
    assert_eq!((&guesses[0].0, &guesses[0].1), (&json!(0), &guesses[1].1));
}

#[test]
fn no_finding_tells_whether_a_hidden_subscriber_exists() {
    let bed = Bed::new();
    let token = furnish(&bed, "apple", "birch");
    furnish(&bed, "birch", "apple");
    bed.cluster.apply(&object("eventing.knative.dev/v1", "Broker", "apple/default", json!({})));
    let guesses = [("own", "apple-app.apple"), ("right", "birch-app.birch"), ("wrong", "none.birch")];
    for (name, host) in guesses {
        let spec = json!({"broker": "default", "filter": {"attributes": {"type": "none"}}, "subscriber": {"uri": format!("http://{host}.svc")}});
        bed.cluster.apply(&object(
            "eventing.knative.dev/v1",
            "Trigger",
            &format!("apple/{name}"),
            json!({"spec": spec}),
        ));
    }
    let worker = listed(&bed, "cluster: {access: read}");
    let findings = |token: &str| {
        let page =
            Client::new(&worker).with(token).one(r#"verdicts(planner: "catalog") { items { about { name } reason } }"#);
        let on = |name: &str| page["items"].as_array().unwrap().iter().find(|one| one["about"]["name"] == name);
        json!(guesses.map(|(name, _)| on(name).map(|one| &one["reason"])))
    };
    assert_eq!(findings("admin-token"), json!(["MatchesNothing", "MatchesNothing", "SubscriberMissing"]));
    assert_eq!(findings(&token), json!(["MatchesNothing", null, null]));
}

#[test]
fn a_list_that_would_take_over_two_thousand_reviews_is_refused_before_any_is_made() {
    let bed = Bed::new();
    bed.namespace("apple", "enabled");
    let token = tenant(&bed, "apple", &["list"]);
    let worker = listed(&bed, "cluster: {access: read}\nquery: {kinds: [pods/v1]}");
    // Events fill the mirror until the next resync, which spares the API server the namespaces.
    let namespaces = (0..2000).map(|n| format!("n{n}")).chain(["apple".to_owned()]);
    send_all(&worker, namespaces.map(|namespace| pod(&format!("{namespace}/p"), 1_000_000, json!({}))));
    let client = Client::new(&worker).with(&token);
    bed.proxy.take();
    assert_has(
        client.fault(r#"genericCount(schema: "pods/v1")"#),
        "LIMIT: this would take more than 2000 access reviews",
    );
    let requests = bed.proxy.take();
    assert!(requests.iter().filter(|request| request.contains("accessreviews")).count() < 3, "{requests:#?}");
    assert_eq!(client.one(r#"genericCount(schema: "pods/v1", namespace: "apple")"#), 1);
    assert_eq!(client.with("admin-token").one(r#"genericCount(schema: "pods/v1")"#), 2001);
}

#[test]
fn who_may_only_get_sees_verdicts_by_name_and_in_no_list() {
    let bed = Bed::new();
    bed.namespace("apple", "enabled");
    let token = tenant(&bed, "apple", &["get"]);
    let spec = json!({"spec": {"broker": "missing", "subscriber": {"uri": "https://pay.example.com"}}});
    bed.cluster.apply(&object("eventing.knative.dev/v1", "Trigger", "apple/lost", spec));
    let worker = listed(&bed, "cluster: {access: read}");
    let client = Client::new(&worker).with(&token);
    assert_eq!(
        client.one(r#"genericGet(schema: "triggers.eventing.knative.dev/v1", namespace: "apple", name: "lost") { verdicts { reason } }"#),
        json!({"verdicts": [{"reason": "BrokerMissing"}]})
    );
    assert_eq!(
        client.one(r#"why(schema: "brokers.eventing.knative.dev/v1", namespace: "apple", name: "default") { claims { reason } }"#),
        json!({"claims": [{"reason": "Selected"}]})
    );
    // For a Namespace, `get` is enough in a list too.
    for place in ["", r#"namespace: "apple","#] {
        let verdicts = format!(r#"verdicts({place} planner: "brokers") {{ items {{ about {{ kind name }} }} }}"#);
        assert_eq!(client.one(&verdicts), json!({"items": [{"about": {"kind": "Namespace", "name": "apple"}}]}));
        assert_eq!(client.one(&format!("effects({place} first: 1) {{ total }}")), json!({"total": 0}));
    }
    assert_eq!(
        ["admin-token", &token].map(|token| client.with(token).one("summary { attention }")["attention"].take()),
        [1, 0]
    );
}

#[test]
fn why_finds_a_custom_kind_without_namespaces_and_no_role_in_a_namespace_opens_it() {
    let bed = Bed::new();
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let spec = json!({"group": "example.com", "scope": "Cluster", "names": {"kind": "Zone", "plural": "zones"}, "versions": [version]});
    bed.cluster.install(&object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "zones.example.com",
        json!({"spec": spec}),
    ));
    bed.labelled("apple", json!({"zoned": "yes"}));
    let token = tenant(&bed, "apple", &["get"]);
    let rules = "rules:
- name: zones
  for: {apiVersion: v1, kind: Namespace, selector: {matchLabels: {zoned: 'yes'}}}
  objects: [{apiVersion: example.com/v1, kind: Zone, metadata: {name: one, namespace: ''}}]";
    let why = |place: &str| {
        format!(r#"why(schema: "zones.example.com/v1", name: "one" {place}) {{ state target {{ kind namespace }} }}"#)
    };
    let effect = |state: &str| json!({"state": state, "target": {"kind": "Zone", "namespace": null}});

    let reader = listed(&bed, &format!("cluster: {{access: read}}\n{rules}"));
    assert_eq!(Client::new(&reader).with("admin-token").one(&why("")), effect("PLANNED"));
    assert_has(Client::new(&reader).with(&token).fault(&why("")), "FORBIDDEN");
    drop(reader);

    // Once one exists, it shows that the kind has no namespaces, and one that is given is ignored.
    let writer = listed(&bed, &format!("cluster: {{access: write}}\n{rules}"));
    let admin = Client::new(&writer).with("admin-token");
    until("it is applied", || admin.one(&why("")) == effect("APPLIED"));
    assert_eq!(admin.one(&why(r#"namespace: "apple""#)), effect("APPLIED"));
    assert_has(
        admin.with(&token).fault(&why(r#"namespace: "apple""#)),
        r#"may not get zones.example.com "one" in the whole cluster"#,
    );
}
