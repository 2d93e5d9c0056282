//! `team.yaml`, from a team's first day to the rule's removal.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use reqwest::Method;

use super::*;

pub const FILE: &str = "team";

const SHOP: &str = "/api/v1/namespaces/shop";
const ACCOUNT: &str = "/api/v1/namespaces/shop/serviceaccounts/default";
const QUOTA: &str = "/api/v1/namespaces/shop/resourcequotas/platform";
const PASSWORD: &str = "/api/v1/namespaces/shop/secrets/database";
const SEED: &str = "/api/v1/namespaces/shop/configmaps/settings";
const DENY: &str = "/apis/networking.k8s.io/v1/namespaces/shop/networkpolicies/platform-default-deny";
const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/shop/rolebindings";

#[test]
fn a_team_is_onboarded_whole_and_removing_the_rule_leaves_only_its_password_and_settings() {
    let bed = Bed::on(Cluster::start_with_controllers("serviceaccount-controller"));
    let cluster = &bed.cluster;
    cluster.kubectl("create namespace platform");
    cluster
        .kubectl("create secret docker-registry registry -n platform --docker-username u --docker-password made-up-1");
    bed.labelled("shop", json!({"tier": "team"}));
    annotate(&bed, json!({"admin": "leads", "edit": "developers, on call", "memory": "12Gi"}));
    cluster.kubectl("create configmap theirs -n shop");
    found("the namespace has its account", || cluster.get(ACCOUNT));
    cluster.patch(ACCOUNT, &json!({"imagePullSecrets": [{"name": "theirs"}]}));
    let before = contents(cluster);

    let config = format!("{SETTINGS}{}", read(LIBRARY, FILE));
    let (worker, _relay) = bed.pair(&config);
    cluster.kubectl("wait --for=condition=Provisioned namespace/shop");
    assert_onboarded(cluster);
    let password = cluster.get(PASSWORD).unwrap()["data"].clone();
    survives_a_careless_team(&bed);
    assert_at_rest(&bed, &worker, &config);

    // What was kept when a team left is taken up again, unchanged, when it returns.
    bed.labelled("shop", json!({}));
    until("the password is released", || !is_marked(&cluster.get(PASSWORD).unwrap()));
    bed.labelled("shop", json!({"tier": "team"}));
    until("the password is taken up", || is_marked(&cluster.get(PASSWORD).unwrap()));
    cluster.kubectl("wait --for=condition=Provisioned namespace/shop");
    assert_at_rest(&bed, &worker, &config);

    worker.reconfigure(SETTINGS);
    let mut after = found("nothing of chandler's is left", || {
        let left = json!(contents(cluster));
        let text = left.to_string();
        (!text.contains("chandler.dev/") && !text.contains("Provisioned")).then_some(left)
    });
    let after = after.as_object_mut().unwrap();
    assert_eq!(after.remove("Secret database").unwrap()["data"], password);
    assert_eq!(after.remove("ConfigMap settings").unwrap()["data"], json!({"TEAM": "shop", "LOG_LEVEL": "debug"}));
    assert_eq!(json!(after), json!(before));
}

/// Nothing here waits, since the condition says that all is done.
fn assert_onboarded(cluster: &Cluster) {
    let get = |path: &str| cluster.get(path).expect(path);
    assert_eq!(get(SHOP)["metadata"]["labels"]["pod-security.kubernetes.io/enforce"], "restricted");
    assert_eq!(get(ACCOUNT)["imagePullSecrets"], json!([{"name": "theirs"}, {"name": "platform-registry"}]));
    let source = get("/api/v1/namespaces/platform/secrets/registry");
    let copy = get(&format!("{SHOP}/secrets/platform-registry"));
    assert_eq!((&copy["type"], &copy["data"]), (&source["type"], &source["data"]));
    assert_eq!(get(QUOTA)["spec"]["hard"], json!({"pods": "50", "requests.cpu": "8", "limits.memory": "12Gi"}));
    assert_eq!(
        get(&format!("{SHOP}/limitranges/platform"))["spec"]["limits"][0]["default"],
        json!({"memory": "512Mi"})
    );
    assert_eq!(get(DENY)["spec"], deny_all());
    let allowed = get(&DENY.replace("default-deny", "own-pods-and-dns"));
    assert_eq!(allowed["spec"]["egress"][1]["ports"][0], json!({"port": 53, "protocol": "UDP"}));
    assert_eq!(groups_by_role(cluster), json!({"admin": ["leads"], "edit": ["developers", "on call"]}));
    assert_eq!(BASE64_STANDARD.decode(get(PASSWORD)["data"]["password"].as_str().unwrap()).unwrap().len(), 32);
    assert_eq!(get(SEED)["data"], json!({"TEAM": "shop", "LOG_LEVEL": "info"}));
}

/// Leaves the annotations as it found them.
fn survives_a_careless_team(bed: &Bed) {
    let cluster = &bed.cluster;
    cluster.patch(SEED, &json!({"data": {"LOG_LEVEL": "debug"}}));
    let open = json!({"metadata": {"name": "platform-default-deny"}, "spec": {"ingress": [{}]}});
    assert_eq!(cluster.request(Method::PUT, DENY, "application/json", &open).0, 200);
    cluster.patch(ACCOUNT, &json!({"imagePullSecrets": [{"name": "theirs"}]}));
    cluster.kubectl("label namespace shop --overwrite pod-security.kubernetes.io/enforce=privileged");
    cluster.delete(QUOTA);
    until("the opening is closed", || cluster.get(DENY).unwrap()["spec"] == deny_all());
    comes_to_include(bed, ACCOUNT, &json!({"imagePullSecrets": [{"name": "theirs"}, {"name": "platform-registry"}]}));
    let label = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    comes_to_include(bed, SHOP, &json!({"metadata": {"labels": label}}));

    for (asked, given) in [("1Ti", "64Gi"), ("plenty", "8Gi"), (" 1.5Gi ", "1536Mi"), ("512m", "8Gi"), ("12Gi", "12Gi")]
    {
        annotate(bed, json!({"memory": asked}));
        comes_to_include(bed, QUOTA, &json!({"spec": {"hard": {"limits.memory": given}}}));
    }
    let many: Vec<String> = (0..20_000).map(|n| format!("g{n}")).collect();
    annotate(bed, json!({"admin": " , system:authenticated,", "edit": "a,,a\n${b} ", "view": many.join(",")}));
    until("the odd lists count", || groups_by_role(cluster) == json!({"edit": ["a", "${b}"], "view": many[..100]}));
    annotate(bed, json!({"admin": "leads", "edit": "developers, on call", "view": null}));
    until("the first lists count", || {
        groups_by_role(cluster) == json!({"admin": ["leads"], "edit": ["developers", "on call"]})
    });
}

fn deny_all() -> Value {
    json!({"podSelector": {}, "policyTypes": ["Ingress", "Egress"]})
}

/// Sets the namespace's annotations under `team.example.com/`.
fn annotate(bed: &Bed, values: Value) {
    let values = values.as_object().unwrap().iter();
    let annotations: BTreeMap<_, _> = values.map(|(key, value)| (format!("team.example.com/{key}"), value)).collect();
    bed.cluster.patch(SHOP, &json!({"metadata": {"annotations": annotations}}));
}

fn groups_by_role(cluster: &Cluster) -> Value {
    let mut groups = json!({});
    for binding in cluster.list(BINDINGS) {
        let subjects = binding["subjects"].as_array().unwrap().iter().filter(|subject| subject["kind"] == "Group");
        groups[binding["roleRef"]["name"].as_str().unwrap()] = subjects.map(|group| group["name"].clone()).collect();
    }
    groups
}

/// The namespace and all that is in it but Events, by kind and name. Of managedFields, only chandler's entries stay.
fn contents(cluster: &Cluster) -> BTreeMap<String, Value> {
    let served = cluster.kubectl("api-resources --namespaced --verbs list -o name");
    let kinds: Vec<&str> = served.lines().filter(|kind| !kind.starts_with("events")).collect();
    let listed = cluster.kubectl(&format!("get {} -n shop -o json --show-managed-fields", kinds.join(",")));
    let mut objects = serde_json::from_str::<Value>(&listed).unwrap()["items"].as_array().unwrap().clone();
    objects.extend(cluster.get(SHOP));
    let mut contents = BTreeMap::new();
    for mut object in objects {
        let metadata = &mut object["metadata"];
        metadata["resourceVersion"] = Value::Null;
        let entries = metadata["managedFields"].as_array().into_iter().flatten();
        let ours = entries.filter(|entry| entry["manager"].as_str().unwrap().starts_with("chandler")).cloned();
        metadata["managedFields"] = ours.collect();
        let name = format!("{} {}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
        contents.insert(name, object);
    }
    contents
}
