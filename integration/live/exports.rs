//! Exports, from an AddressSpace and from the annotation.

use super::*;

#[test]
fn an_address_spaces_exports_are_created_changed_moved_and_deleted() {
    let bed = Bed::on(Cluster::start_bare());
    // EnMasse's own CRD prunes an export's namespace.
    bed.cluster.install_stand_in("enmasse.io", "v1beta1", "AddressSpace");
    ["app", "other"].iter().for_each(|name| _ = bed.labelled(name, json!({})));
    bed.cluster.kubectl("annotate namespace other chandler.dev/accept-from=app");
    let (worker, _relay) = bed.pair(WRITE);
    assert!(!worker.process.log().contains("ERROR") && worker.metric("permission_missing") == 0);
    let get = |namespace: &str, what: &str| bed.cluster.get(&format!("/api/v1/namespaces/{namespace}/{what}"));
    let exports = |config_map: Value| {
        let listed =
            json!([config_map, {"kind": "Secret", "name": "mysecret"}, {"kind": "Service", "name": "myservice"}]);
        json!({"endpoints": [{"name": "messaging", "service": "messaging", "exports": listed}]})
    };
    let spec = exports(json!({"kind": "ConfigMap", "name": "myconfig", "namespace": "other"}));
    let space = Cluster::path_of(&bed.cluster.apply(
        &json!({"apiVersion": "enmasse.io/v1beta1", "kind": "AddressSpace", "metadata": {"namespace": "app", "name": "myspace"}, "spec": spec}),
    ));
    until("it waits for an address", || verdicts(&worker, "exports", "Waiting") == 1);
    let report = |host: &str, ports: Value| {
        bed.cluster.patch(&space, &json!({"status": {"endpointStatuses": [{"name": "messaging", "serviceHost": host, "servicePorts": ports}]}}))
    };
    report("messaging.infra.svc", json!([{"name": "amqp", "port": 5672}, {"name": "amqps", "port": 5671}]));
    assert_eq!(
        found("the ConfigMap is there", || get("other", "configmaps/myconfig"))["data"]["service.port.amqp"],
        "5672"
    );
    assert_eq!(
        found("the Service is there", || get("app", "services/myservice"))["spec"]["externalName"],
        "messaging.infra.svc.cluster.local"
    );

    // The default RBAC has nothing on Secrets. The verdict's own commands put that right.
    let message = bed.event("app", "Forbidden");
    message
        .split_once("alone: ")
        .unwrap()
        .1
        .split(" && ")
        .for_each(|command| _ = bed.cluster.kubectl(command.strip_prefix("kubectl ").unwrap()));
    found("the Secret is there", || get("app", "secrets/mysecret"));

    report("second.infra.svc", json!([{"name": "amqps", "port": 5671}]));
    until("the port has gone from all three", || {
        get("other", "configmaps/myconfig").unwrap()["data"]
            == json!({"service.host": "second.infra.svc", "service.port.amqps": "5671"})
            && get("app", "secrets/mysecret").unwrap()["data"].as_object().unwrap().len() == 2
            && get("app", "services/myservice").unwrap()["spec"]["ports"].as_array().unwrap().len() == 1
    });
    bed.cluster.kubectl("annotate namespace other chandler.dev/accept-from-");
    until("it has gone with the consent", || get("other", "configmaps/myconfig").is_none());
    bed.cluster.patch(&space, &json!({"spec": exports(json!({"kind": "ConfigMap", "name": "moved"}))}));
    found("it has moved", || get("app", "configmaps/moved"));

    let all = || ["configmaps/moved", "secrets/mysecret", "services/myservice"].map(|what| get("app", what).is_some());
    bed.cluster.patch(&space, &json!({"status": null}));
    until("all three are held", || verdicts(&worker, "exports", "Held") == 3);
    assert_eq!(all(), [true; 3]);
    bed.cluster.delete(&space);
    until("all three are deleted", || all() == [false; 3]);
}

#[test]
fn a_bad_export_neither_stops_nor_deletes_its_siblings_and_nobody_elses_object_is_touched() {
    let bed = Bed::on(Cluster::start_bare());
    bed.labelled("app", json!({}));
    let theirs = bed
        .cluster
        .apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "app", "name": "theirs"}}));
    let (worker, _relay) = bed.pair(WRITE);
    let export = |port: u16, exports: &str| {
        let metadata = json!({"namespace": "app", "name": "db", "annotations": {"chandler.dev/exports": exports}});
        bed.cluster.apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"name": "sql", "port": port}]}}));
    };
    let port = |name: &str| {
        bed.cluster
            .get(&format!("/api/v1/namespaces/app/configmaps/{name}"))
            .map(|found| found["data"]["service.port.sql"].clone())
    };
    export(
        1,
        "[{kind: ConfigMap, name: a}, {kind: ConfigMap, name: b}, {kind: ConfigMap, name: theirs}, {kind: ConfigMap, name: x, namespace: kube-system}]",
    );
    until("both are there", || port("a").is_some() && port("b").is_some());
    assert!(bed.event("app", "NotOurs").contains("theirs") && bed.event("app", "NoConsent").contains("kube-system"));

    // Another subject that waits for an address under the same name holds nothing of this one's.
    let metadata = json!({"namespace": "app", "name": "idle", "annotations": {"chandler.dev/exports": "[{kind: ConfigMap, name: a}]"}});
    let spec = json!({"defaultBackend": {"service": {"name": "db", "port": {"number": 1}}}});
    bed.cluster
        .create("/apis/networking.k8s.io/v1/namespaces/app/ingresses", &json!({"metadata": metadata, "spec": spec}));
    until("it waits", || verdicts(&worker, "exports", "Waiting") == 1);
    export(2, "[{kind: ConfigMap, name: a}, {kind: ConfigMap, nmae: b}]");
    until("the good one is changed", || port("a") == Some(json!("2")));
    assert_eq!(port("b"), Some(json!("1")));
    export(2, "[{kind: ConfigMap, name: a}, {kind: ConfigMap, name: renamed}]");
    until("the other is renamed", || port("b").is_none() && port("renamed").is_some());
    assert_eq!(bed.cluster.get(&Cluster::path_of(&theirs)), Some(theirs));
    assert!(bed.proxy.take_writes().iter().all(|write| !write.contains("kube-system")));
}

#[test]
fn what_enmasse_made_is_adopted_and_nothing_that_its_subject_does_not_own() {
    let bed = Bed::on(Cluster::start_empty());
    bed.cluster.install_stand_in("enmasse.io", "v1beta1", "AddressSpace");
    let space = |name: &str, exports: Value| {
        let ports = json!([{"name": "amqps", "port": 5671}]);
        let endpoint = json!({"name": "messaging", "serviceHost": "messaging.infra.svc", "servicePorts": ports});
        bed.cluster.apply(&json!({
            "apiVersion": "enmasse.io/v1beta1", "kind": "AddressSpace", "metadata": {"namespace": "default", "name": name},
            "spec": {"endpoints": [{"name": "messaging", "exports": exports}]}, "status": {"endpointStatuses": [endpoint]},
        }))
    };
    let named = [
        ("ConfigMap", "mine"),
        ("Secret", "mine"),
        ("Service", "mine"),
        ("ConfigMap", "theirs"),
        ("ConfigMap", "unowned"),
    ];
    let mine = space("mine", named.map(|(kind, name)| json!({"kind": kind, "name": name})).into());
    let theirs = space("theirs", json!([]));
    let objects = named.map(|(kind, name)| {
        let mut object = match kind {
            "Service" => json!({"spec": {"type": "ExternalName", "externalName": "old.infra.svc.cluster.local"}}),
            "Secret" => json!({"stringData": {"service.host": "old.infra.svc"}}),
            _ => json!({"data": {"service.host": "old.infra.svc"}}),
        };
        let owner = [&mine, &theirs].into_iter().find(|owner| owner["metadata"]["name"] == name).map(|owner| {
            let uid = &owner["metadata"]["uid"];
            [json!({"apiVersion": "enmasse.io/v1beta1", "kind": "AddressSpace", "name": name, "uid": uid, "controller": true})]
        });
        object["metadata"] = json!({"name": name, "ownerReferences": owner});
        bed.cluster.create(&format!("/api/v1/namespaces/default/{}s", kind.to_lowercase()), &object)
    });
    let now = |object: &Value| bed.cluster.get(&Cluster::path_of(object)).unwrap();
    let config = format!("{WRITE}\nexports: {{adopt: true}}");
    let adopted = |config| bed.command(&["plan", "--live"], config).ok().matches(": adopt\n").count();
    assert_eq!([adopted(WRITE), adopted(&config)], [0, 3]);

    bed.cluster
        .kubectl("create role mine -n default --verb get,create,patch,delete --resource secrets --resource-name mine");
    bed.cluster
        .kubectl("create rolebinding mine -n default --role mine --user system:serviceaccount:chandler:chandler");
    let worker = bed.worker(&config);
    let (made, others) = objects.split_at(3);
    until("they are adopted", || made.iter().all(|object| is_marked(&now(object))));
    until("the others are in the way", || verdicts(&worker, "exports", "NotOurs") == 2);
    assert!(made.iter().all(|object| now(object)["metadata"]["uid"] == object["metadata"]["uid"]));
    assert_eq!(now(&made[0])["data"], json!({"service.host": "messaging.infra.svc", "service.port.amqps": "5671"}));
    assert!(others.iter().all(|object| now(object) == *object));
}
