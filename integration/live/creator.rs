//! The component `creator`, and the rule and the patch that `docs/creator.md` gives for it.

use std::path::PathBuf;
use std::process::Command;

use reqwest::Method;
use tempfile::TempDir;

use super::*;

const CREATOR: &str = "chandler.dev/creator";
const NAMESPACES: &str = "/api/v1/namespaces";
const UNCHANGEABLE: &str = "cannot be added, changed or removed";
const UNSTAMPED: &str = "must name the user who creates the object";
const ODD_NAME: &str = r#"https://id.example/#Zoë "O'Neil" \ ~1 <a&b>, ${object}"#;

/// The YAML example in the manual that starts with this key.
fn documented(key: &str) -> String {
    let manual = std::fs::read_to_string(in_repository("docs/creator.md")).unwrap();
    let mut examples = manual.split("```").filter_map(|block| block.strip_prefix("yaml\n"));
    examples.find(|example| example.starts_with(key)).expect(key).to_owned()
}

/// Installs the component from an overlay that ends in `more`, and lets every user write namespaces.
fn install(cluster: &Cluster, more: &str) {
    let dir = TempDir::new().unwrap();
    let copied = Command::new("cp").arg("-R").arg(in_repository("deploy/components")).arg(dir.path()).status();
    assert!(copied.unwrap().success());
    let overlay = format!("components: [components/creator-v1beta1]\n{more}");
    std::fs::write(dir.path().join("kustomization.yaml"), overlay).unwrap();
    cluster.kubectl(&format!("apply --validate=strict -k {}", dir.path().display()));

    let rule = json!({"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get", "create", "update", "patch"]});
    let version = "rbac.authorization.k8s.io/v1";
    let metadata = json!({"name": "self-service"});
    cluster.apply(&json!({"apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": [rule]}));
    cluster.apply(&json!({"apiVersion": version, "kind": "ClusterRoleBinding", "metadata": metadata,
        "roleRef": {"kind": "ClusterRole", "name": "self-service"},
        "subjects": [{"kind": "Group", "name": "system:authenticated"}]}));

    let probe = || send(cluster, "alice", "create --dry-run=server", &namespace("probe", None));
    until("the mutating policy is loaded", || probe().is_ok_and(|object| creator(&object) == Some("alice")));
    until("the validating policy is loaded", || {
        let path = format!("{NAMESPACES}/default?dryRun=All");
        cluster.request(Method::PATCH, &path, "application/merge-patch+json", &stamp("nobody".into())).0 == 403
    });
}

fn cluster_with_policies() -> Cluster {
    let cluster = Cluster::start_empty();
    install(&cluster, "");
    cluster
}

/// Gives kubectl the manifest, impersonating the user. The object that it prints, or its error.
fn send(cluster: &Cluster, user: &str, verb: &str, manifest: &Value) -> Result<Value, String> {
    let home = TempDir::new().unwrap();
    let output = Command::new(PathBuf::from(std::env::var_os("CHANDLER_TEST_KUBERNETES").unwrap()).join("kubectl"))
        .env_clear()
        .env("HOME", home.path())
        .env("KUBECONFIG", cluster.admin_kubeconfig())
        .args(verb.split(' '))
        .args(["--as", user, "-o", "json", "-f", &cluster.file(manifest)])
        .output()
        .unwrap();
    if output.status.success() {
        Ok(serde_json::from_slice(&output.stdout).unwrap())
    } else {
        Err(String::from_utf8(output.stderr).unwrap())
    }
}

fn namespace(name: &str, creator: Option<&str>) -> Value {
    let mut object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    if let Some(creator) = creator {
        object["metadata"]["annotations"] = json!({CREATOR: creator});
    }
    object
}

fn stamp(value: Value) -> Value {
    json!({"metadata": {"annotations": {CREATOR: value}}})
}

fn creator(object: &Value) -> Option<&str> {
    object["metadata"]["annotations"][CREATOR].as_str()
}

/// Tries to give the namespace this value, or none, in every way. Each way's name, status and answer.
fn write_by_every_route(cluster: &Cluster, name: &str, value: Option<&str>) -> Vec<(String, u16, Value)> {
    let whole = namespace(name, value);
    let annotations = value.map_or(json!({}), |value| json!({CREATOR: value}));
    let operations = json!([{"op": "add", "path": "/metadata/annotations", "value": annotations}]);
    let mut routes = vec![(Method::PUT, "/finalize", "json", whole.clone())];
    for subresource in ["", "/status"] {
        routes.extend([
            (Method::PUT, subresource, "json", whole.clone()),
            (Method::PATCH, subresource, "merge-patch+json", stamp(value.into())),
            (Method::PATCH, subresource, "strategic-merge-patch+json", stamp(value.into())),
            (Method::PATCH, subresource, "json-patch+json", operations.clone()),
        ]);
        // An apply removes only what its manager has applied before.
        if value.is_some() {
            routes.push((Method::PATCH, subresource, "apply-patch+yaml", whole.clone()));
        }
    }
    let mut answers = Vec::new();
    for (method, subresource, format, body) in routes {
        let force = if format.starts_with("apply") { "&force=true" } else { "" };
        let path = format!("{NAMESPACES}/{name}{subresource}?fieldManager=test{force}");
        let route = format!("{method} {path} as {format} with {value:?}");
        let (status, answer) = cluster.request(method, &path, &format!("application/{format}"), &body);
        answers.push((route, status, answer));
    }
    answers
}

#[track_caller]
fn assert_refused_by_every_route(cluster: &Cluster, name: &str, value: Option<&str>) {
    let before = cluster.get(&format!("{NAMESPACES}/{name}")).unwrap();
    for (route, status, answer) in write_by_every_route(cluster, name, value) {
        assert!(status == 403 && answer.to_string().contains(UNCHANGEABLE), "{route}: {answer}");
    }
    assert_eq!(cluster.get(&format!("{NAMESPACES}/{name}")), Some(before));
}

#[test]
fn a_new_namespace_names_its_creator_whatever_was_supplied() {
    let cluster = cluster_with_policies();
    for (v, verb) in ["create", "apply", "apply --server-side"].into_iter().enumerate() {
        for (s, supplied) in [None, Some("bob"), Some("")].into_iter().enumerate() {
            let created = send(&cluster, "alice", verb, &namespace(&format!("n{v}{s}"), supplied)).unwrap();
            assert_eq!(creator(&created), Some("alice"), "{verb} with {supplied:?}");
        }
    }
    for user in [ODD_NAME, "system:serviceaccount:ci:deployer", "123"] {
        let metadata = json!({"generateName": "team-", "annotations": {"note": "kept"}});
        let manifest = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        let created = send(&cluster, user, "create", &manifest).unwrap();
        assert_eq!(created["metadata"]["annotations"], json!({CREATOR: user, "note": "kept"}));
    }

    assert_eq!(creator(&cluster.create(NAMESPACES, &namespace("restored", Some("alice")))), Some("admin"));
    cluster.kubectl("create namespace prepared --as alice --as-group system:masters");
    assert_eq!(creator(&cluster.apply(&namespace("prepared", Some("alice")))), Some("alice"));
}

#[test]
fn no_route_alters_adds_or_removes_the_stamp() {
    let cluster = Cluster::start_empty();
    cluster.create(NAMESPACES, &namespace("older", None));
    install(&cluster, "");
    send(&cluster, "alice", "create", &namespace("shop", None)).unwrap();
    for name in ["shop", "older"] {
        for value in ["admin", ""] {
            assert_refused_by_every_route(&cluster, name, Some(value));
        }
    }
    for (name, value, kept) in
        [("shop", None, Some("alice")), ("shop", Some("alice"), Some("alice")), ("older", None, None)]
    {
        for (route, status, answer) in write_by_every_route(&cluster, name, value) {
            assert_eq!((status, creator(&answer)), (200, kept), "{route}: {answer}");
        }
    }
}

#[test]
fn a_manifest_can_be_sent_again_unless_it_names_another_creator() {
    let cluster = cluster_with_policies();
    for (name, first, again) in [
        ("client", "apply", "apply"),
        ("server", "apply --server-side", "apply --server-side"),
        ("whole", "create", "replace"),
    ] {
        let exported = namespace(name, Some("carol"));
        assert_eq!(creator(&send(&cluster, "alice", first, &exported).unwrap()), Some("alice"));
        let refusal = send(&cluster, "alice", again, &exported).unwrap_err();
        assert!(refusal.contains(UNCHANGEABLE), "{again}: {refusal}");

        for user in ["alice", "bob"] {
            let mut plain = namespace(name, None);
            plain["metadata"]["labels"] = json!({"by": user});
            let sent = send(&cluster, user, again, &plain).unwrap();
            assert_eq!((creator(&sent), &sent["metadata"]["labels"]["by"]), (Some("alice"), &json!(user)), "{again}");
        }
    }
}

#[test]
fn without_the_mutating_policy_nothing_false_gets_in() {
    let cluster = cluster_with_policies();
    send(&cluster, "alice", "create", &namespace("shop", None)).unwrap();
    cluster.kubectl("delete mutatingadmissionpolicy chandler-creator");
    let create = |supplied| send(&cluster, "bob", "create --dry-run=server", &namespace("new", supplied));
    until("the policy is unloaded", || create(None).is_err());
    for supplied in [None, Some("alice"), Some("")] {
        let refusal = create(supplied).unwrap_err();
        assert!(refusal.contains(UNSTAMPED), "{refusal}");
    }
    assert_eq!(creator(&create(Some("bob")).unwrap()), Some("bob"));
    for value in [None, Some("bob")] {
        assert_refused_by_every_route(&cluster, "shop", value);
    }
}

#[test]
fn a_value_from_before_the_policies_is_listed_and_can_be_corrected_without_the_validating_binding() {
    let cluster = Cluster::start_empty();
    cluster.create(NAMESPACES, &namespace("older", Some("mallory")));
    install(&cluster, "");
    let listed = cluster
        .kubectl(r"get namespaces -o custom-columns=N:.metadata.name,C:.metadata.annotations.chandler\.dev/creator");
    assert!(listed.lines().any(|line| line.split_whitespace().eq(["older", "mallory"])), "{listed}");
    assert_refused_by_every_route(&cluster, "older", Some(""));

    cluster.kubectl("delete validatingadmissionpolicybinding chandler-creator");
    until("it can be corrected", || send(&cluster, "alice", "replace", &namespace("older", Some(""))).is_ok());
    install(&cluster, "");
    assert_eq!(creator(&cluster.get(&format!("{NAMESPACES}/older")).unwrap()), Some(""));
    assert_refused_by_every_route(&cluster, "older", Some("mallory"));
}

#[test]
fn the_documented_patch_covers_another_kind() {
    let cluster = Cluster::start_empty();
    install(&cluster, &documented("patches:"));
    let metadata = json!({"name": "web", "annotations": {CREATOR: "bob"}});
    let path = format!("{NAMESPACES}/default/services");
    let created = cluster.create(&path, &json!({"metadata": metadata, "spec": {"ports": [{"port": 80}]}}));
    assert_eq!(creator(&created), Some("admin"));
    for path in [format!("{path}/web"), format!("{path}/web/status")] {
        let (status, answer) =
            cluster.request(Method::PATCH, &path, "application/merge-patch+json", &stamp("bob".into()));
        assert!(status == 403 && answer.to_string().contains(UNCHANGEABLE), "{answer}");
        assert_eq!(creator(&cluster.patch(&path, &stamp(Value::Null))), Some("admin"));
    }
}

#[test]
fn the_creator_becomes_admin_and_neither_a_forged_event_nor_a_restart_writes() {
    let bed = Bed::new();
    let cluster = &bed.cluster;
    let older = cluster.create(NAMESPACES, &namespace("older", None));
    cluster.create(NAMESPACES, &namespace("nobodys", Some("")));
    let config = format!("{WRITE}\n{}", documented("rules:"));
    let token = bed.token(&config);
    install(cluster, "");
    let mut worker = bed.worker_as(&token, &config);
    worker.settles();
    let relay = bed.relay(&config, &worker.url);

    let bindings =
        || cluster.list("/apis/rbac.authorization.k8s.io/v1/rolebindings?fieldSelector=metadata.name=creator");
    let creators = [("ci", "system:serviceaccount:tools:deployer"), ("odd", ODD_NAME), ("shop", "alice")];
    for (name, user) in creators {
        send(cluster, user, "create", &namespace(name, Some("mallory"))).unwrap();
    }
    until("each has its binding", || bindings().len() >= creators.len());
    worker.settles();
    drop(relay);
    let bound = bindings();
    assert_eq!(bound.len(), creators.len());
    for (binding, (name, user)) in bound.iter().zip(creators) {
        let group = "rbac.authorization.k8s.io";
        assert_eq!(binding["metadata"]["namespace"], name);
        assert_eq!(binding["roleRef"], json!({"apiGroup": group, "kind": "ClusterRole", "name": "admin"}));
        assert_eq!(binding["subjects"], json!([{"apiGroup": group, "kind": "User", "name": user}]));
    }
    // No controller aggregates this role here.
    let rules = json!({"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]});
    cluster.patch("/apis/rbac.authorization.k8s.io/v1/clusterroles/admin", &rules);
    let reads =
        |name| cluster.allows("tools:deployer", json!({"namespace": name, "resource": "secrets", "verb": "get"}));
    until("the ServiceAccount is admin", || reads("ci"));
    assert!(!reads("shop"));

    bed.proxy.take();
    let shop = cluster.get(&format!("{NAMESPACES}/shop")).unwrap();
    let mut version = 1_000_000;
    for mut forged in [shop, older] {
        let name = forged["metadata"]["name"].as_str().unwrap().to_owned();
        forged["metadata"]["annotations"] = json!({CREATOR: "mallory"});
        for is_audit in [false, true] {
            version += 1;
            forged["metadata"]["resourceVersion"] = version.to_string().into();
            let mut event = watch_event("update", &forged);
            if is_audit {
                event["type"] = "dev.chandler.audit".into();
                event["data"] = audit_event(&name);
                event["data"]["user"] = json!({"username": "mallory"});
                event["data"]["responseObject"] = forged.clone();
            }
            worker.send(&event);
            let mut requests = Vec::new();
            until("the worker has asked the API server", || {
                requests.extend(bed.proxy.take());
                requests.iter().any(|request| request.contains(&format!("{NAMESPACES}/{name}")))
            });
            worker.settles();
            requests.extend(bed.proxy.take());
            assert!(requests.iter().all(|request| request.starts_with("GET")), "{requests:?}");
        }
    }

    worker.stop();
    let restarted = bed.worker_as(&token, &config);
    restarted.settles();
    assert_eq!(bed.proxy.take_writes(), [""; 0]);
    assert_eq!(bindings(), bound);

    // The namespace controller writes through both subresources.
    cluster.delete(&format!("{NAMESPACES}/shop"));
    until("a stamped namespace is gone", || cluster.get(&format!("{NAMESPACES}/shop")).is_none());
}
