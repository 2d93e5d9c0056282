//! The examples in `config/`, each through opt-in, a change of config, drift and opt-out.

use super::*;

fn example(name: &str) -> String {
    std::fs::read_to_string(in_repository("config").join(name)).unwrap()
}

/// Waits until the value at the pointer is as expected, and returns the object.
#[track_caller]
fn shows(bed: &Bed, path: &str, pointer: &str, expected: Value) -> Value {
    found(&format!("{path} has {expected} at {pointer}"), || {
        bed.cluster.get(path).filter(|object| object.pointer(pointer) == Some(&expected))
    })
}

/// A restart on a settled cluster writes nothing, however the API server has normalised the targets.
fn assert_restart_is_quiet(bed: &Bed, mut worker: Server, config: &str) {
    worker.settles();
    worker.stop();
    bed.proxy.take();
    bed.worker(config).settles();
    assert_eq!(bed.proxy.take_writes(), [""; 0]);
}

#[test]
fn a_broker_with_a_dead_letter_logger() {
    let (bed, config) = (Bed::new(), example("dead-letter-logger.yaml"));
    let (deployment, service) =
        ("/apis/apps/v1/namespaces/a/deployments/dead-letters", "/api/v1/namespaces/a/services/dead-letters");
    let (worker, _relay) = bed.pair(&config);
    bed.namespace("stays", "enabled");
    bed.namespace("a", "enabled");
    shows(&bed, &broker_path("a"), "/spec/delivery/deadLetterSink/ref/name", json!("dead-letters"));
    shows(&bed, deployment, "/spec/template/spec/containers/0/resources/requests/cpu", json!("10m"));
    shows(&bed, service, "/spec/ports/0/targetPort", json!(8080));

    let config = config.replace("retry: 5", "retry: 7").replace("display:1", "display:2");
    worker.reconfigure(&config);
    shows(&bed, &broker_path("a"), "/spec/delivery/retry", json!(7));
    shows(&bed, deployment, "/spec/template/spec/containers/0/image", json!("example.com/event-display:2"));

    bed.cluster.kubectl("set image deployment/dead-letters -n a logger=other");
    bed.cluster.patch(&broker_path("a"), &json!({"spec": {"delivery": {"retry": null}}}));
    bed.cluster.patch(service, &json!({"spec": {"selector": {"app": "other"}}}));
    shows(&bed, deployment, "/spec/template/spec/containers/0/image", json!("example.com/event-display:2"));
    shows(&bed, &broker_path("a"), "/spec/delivery/retry", json!(7));
    shows(&bed, service, "/spec/selector/app", json!("dead-letters"));

    bed.namespace("a", "disabled");
    until("only the Broker is left", || {
        bed.cluster.get(deployment).is_none() && bed.cluster.get(service).is_none() && !is_marked(&bed.broker("a"))
    });
    assert_restart_is_quiet(&bed, worker, &config);
}

#[test]
fn a_quota_a_network_policy_and_a_role_binding_for_each_team() {
    let (bed, config) = (Bed::on(Cluster::start_bare()), example("team-defaults.yaml"));
    let quota = "/api/v1/namespaces/a/resourcequotas/default";
    let policy = "/apis/networking.k8s.io/v1/namespaces/a/networkpolicies/same-namespace";
    let binding = "/apis/rbac.authorization.k8s.io/v1/namespaces/a/rolebindings/team";
    let (worker, _relay) = bed.pair(&config);
    bed.labelled("stays", json!({"tier": "team"}));
    bed.labelled("a", json!({"tier": "team"}));
    shows(&bed, quota, "/spec/hard/pods", json!("20"));
    shows(&bed, policy, "/spec/policyTypes", json!(["Ingress"]));
    bed.cluster.kubectl("annotate namespace a pods=1000 groups=one,two");
    shows(&bed, quota, "/spec/hard/pods", json!("1k"));
    let first = shows(&bed, binding, "/subjects/1/name", json!("two"));

    // Without the permission to bind the new role, the old binding stays. With it, it is recreated.
    let config = config.replace("name: edit", "name: admin").replace("'20'", "'30'");
    bed.cluster.apply(
        &json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "admin"},
        "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["delete"]}]}),
    );
    worker.reconfigure(&config);
    assert!(bed.event("a", "Forbidden").contains("bind clusterroles"));
    assert_eq!(bed.cluster.get(binding).unwrap(), first);
    bed.token(&config);
    assert_ne!(shows(&bed, binding, "/roleRef/name", json!("admin"))["metadata"]["uid"], first["metadata"]["uid"]);
    shows(&bed, "/api/v1/namespaces/stays/resourcequotas/default", "/spec/hard/pods", json!("30"));

    // The rule enforces, so what somebody adds goes, and what they change or remove comes back.
    bed.cluster.patch(quota, &json!({"spec": {"hard": {"pods": "9", "services": "3"}}}));
    bed.cluster.patch(binding, &json!({"subjects": [{"kind": "Group", "name": "intruders"}]}));
    bed.cluster.patch(policy, &json!({"spec": {"ingress": null}}));
    shows(&bed, quota, "/spec/hard", json!({"pods": "1k"}));
    shows(&bed, binding, "/subjects/0/name", json!("one"));
    shows(&bed, policy, "/spec/ingress", json!([{"from": [{"podSelector": {}}]}]));

    bed.labelled("a", json!({"tier": "team", "legacy": "true"}));
    until("all three are deleted", || [quota, policy, binding].iter().all(|path| bed.cluster.get(path).is_none()));
    assert_restart_is_quiet(&bed, worker, &config);
}

#[test]
fn a_pull_secret_everywhere() {
    let (bed, config) = (Bed::on(Cluster::start_bare()), example("pull-secret.yaml"));
    ["platform", "a", "b", "theirs"].iter().for_each(|name| _ = bed.labelled(name, json!({})));
    let secret = |namespace: &str, ty: &str, value: &str| {
        let metadata = json!({"namespace": namespace, "name": "registry", "labels": {"team": "p"}, "annotations": {"meta.helm.sh/release-name": "x"}});
        bed.cluster.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": ty, "stringData": {"token": value}}))
    };
    let path = |namespace: &str| format!("/api/v1/namespaces/{namespace}/secrets/registry");
    let (source, theirs) = (secret("platform", "Opaque", "made-up-1"), secret("theirs", "Opaque", "made-up-theirs"));
    let (worker, relay) = bed.pair(&config);
    let copy = shows(&bed, &path("a"), "/data", source["data"].clone());
    assert!(!copy.to_string().contains("helm") && copy["metadata"]["labels"]["team"].is_null());
    assert!(bed.event("theirs", "NotOurs").contains("is not ours"));

    let source = secret("platform", "Opaque", "made-up-2");
    shows(&bed, &path("a"), "/data", source["data"].clone());
    let config = config.replace("name: registry}", "name: registry, labels: [team]}");
    worker.reconfigure(&config);
    shows(&bed, &path("b"), "/metadata/labels/team", json!("p"));
    for edit in [json!({"token": "eA=="}), json!({"token": null})] {
        bed.cluster.patch(&path("a"), &json!({"data": edit}));
        shows(&bed, &path("a"), "/data", source["data"].clone());
    }

    // Without their source the copies stay. It comes back with another type, which takes new copies.
    bed.cluster.delete(&path("platform"));
    assert!(bed.event("a", "SourceMissing").contains("Its copies stay"));
    assert_eq!(bed.cluster.get(&path("a")).unwrap()["data"], source["data"]);
    secret("platform", "example.com/token", "made-up-3");
    let other = shows(&bed, &path("b"), "/type", json!("example.com/token"));

    bed.labelled("a", json!({"pull-secret": "none"}));
    until("the copy is deleted", || bed.cluster.get(&path("a")).is_none());
    assert_eq!((bed.cluster.get(&path("b")).unwrap(), bed.cluster.get(&path("theirs")).unwrap()), (other, theirs));
    let said = [
        worker.process.log(),
        relay.process.log(),
        Value::from(bed.sink.events()).to_string(),
        bed.command(&["plan", "--live", "-o", "json"], &config).ok(),
    ];
    assert_no_secret(&said.concat());
    bed.labelled("theirs", json!({"pull-secret": "none"}));
    assert_restart_is_quiet(&bed, worker, &config);
}
