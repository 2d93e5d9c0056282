//! Takes each case through creation, an edit, a deletion and the rule's removal, one after another on one cluster.

use chrono::{SecondsFormat, TimeDelta, Utc};
use reqwest::Method;

use super::case::{Case, Upkeep, file_of};
use super::*;

const GROUPS: &str = "chandler.dev/creator-groups";

#[test]
fn each_rule_makes_its_objects_and_keeps_them_up_as_its_case_says() {
    let bed = Bed::on(Cluster::start_empty());
    stamp_creators(&bed.cluster);
    for name in names_in(CASES) {
        println!("the case {name}");
        run(&bed, &name, &Case::read(&name));
    }
}

/// Lets every user create namespaces, and installs the admission policies that say who did.
fn stamp_creators(cluster: &Cluster) {
    cluster.kubectl("create clusterrole self-service --verb create --resource namespaces");
    cluster.kubectl("create clusterrolebinding self-service --clusterrole self-service --group system:authenticated");
    cluster.kubectl(&format!("apply -k {}", in_repository("deploy/components/creator-v1beta1").display()));
    for mut object in documents(&read("deploy/admission", "creator-groups")) {
        object["apiVersion"] = "admissionregistration.k8s.io/v1beta1".into();
        cluster.kubectl(&format!("apply -f {}", cluster.file(&object)));
    }
    until("the policies are loaded", || {
        let probe = json!({"metadata": {"name": "probe"}});
        let (_, answer) = cluster.request(Method::POST, "/api/v1/namespaces?dryRun=All", "application/json", &probe);
        [GROUPS, "chandler.dev/creator"].iter().all(|key| answer["metadata"]["annotations"][key].is_string())
    });

    // The groups can be neither added, changed nor removed afterwards.
    let set = |name: &str, value: Value| {
        let edit = json!({"metadata": {"annotations": {GROUPS: value}}});
        cluster.patch(&format!("/api/v1/namespaces/{name}"), &edit)["metadata"]["annotations"][GROUPS].clone()
    };
    cluster.kubectl("create namespace chandler");
    assert_eq!(set("default", json!("other")), Value::Null);
    assert_eq!(set("chandler", json!("other")), "system:masters\nsystem:authenticated");
    assert_eq!(set("chandler", Value::Null), "system:masters\nsystem:authenticated");
}

fn run(bed: &Bed, name: &str, case: &Case) {
    let cluster = &bed.cluster;
    for kind in &case.kinds {
        cluster.install(&kind.definition());
    }
    let old: Vec<Value> = case.old.iter().map(|object| create(cluster, object)).collect();
    let settings = settings_from_now(name, case);
    let config = settings.clone() + &read(LIBRARY, file_of(name));
    let worker = bed.worker(&config);
    worker.settles();
    let _relay = bed.relay_via(&cluster.url, &config, &worker.url, free_port());

    let new: Vec<Value> = case.new.iter().map(|object| create(cluster, object)).collect();
    let targets = case.targets(&new);
    for target in &targets {
        comes_to_include(bed, &Cluster::path_of(target), target);
    }
    assert_at_rest(bed, &worker, &config);
    assert_eq!(marked_paths(cluster, &targets), targets.iter().map(Cluster::path_of).collect());

    let [first, .., last] = &targets[..] else { panic!("a case needs two targets") };
    let first_path = Cluster::path_of(first);
    let last_path = Cluster::path_of(last);
    assert!(includes(&cluster.patch(&first_path, &case.edit), &case.edit));
    assert_eq!(delete(cluster, &last_path), 200);
    if case.upkeep == Upkeep::Repaired {
        until("the edit is undone", || {
            cluster.get(&first_path).is_some_and(|live| includes(&live, first) && !includes(&live, &case.edit))
        });
    }
    if case.upkeep == Upkeep::Once {
        until("the deleted target has run", || verdicts(&worker, file_of(name), "RanOnce") == 1);
    } else {
        comes_to_include(bed, &last_path, last);
    }
    assert_at_rest(bed, &worker, &config);
    if let Some(path) = &case.last_goes_with {
        cluster.delete(path);
        until("the last target has gone", || cluster.get(&last_path).is_none());
    }

    worker.reconfigure(&settings);
    until("the targets are released", || marked_paths(cluster, &targets).is_empty());
    let is_edited = cluster.get(&first_path).map(|live| includes(&live, &case.edit));
    assert_eq!(is_edited, (case.upkeep != Upkeep::Repaired).then_some(true));
    assert_eq!(cluster.get(&last_path).is_some(), case.upkeep == Upkeep::IfAbsent);
    drop(worker);
    for object in old.iter().chain(&new).chain(&targets).rev() {
        remove(cluster, object);
    }
}

/// Returns once `vars.since` has come, which is later than the creation of anything that exists.
/// Each case is an instance of its own, with only the permissions that its file needs.
fn settings_from_now(name: &str, case: &Case) -> String {
    let since = Utc::now() + TimeDelta::seconds(1);
    until("the next second has begun", || Utc::now().timestamp() >= since.timestamp());
    let mut vars = json!(case.vars);
    vars["since"] = since.to_rfc3339_opts(SecondsFormat::Secs, true).into();
    let instance = name.replace('.', "-");
    format!("{SETTINGS}instance: {instance}\nprotectedNamespaces: [kube-*, default, chandler]\nvars: {vars}\n")
}

fn create(cluster: &Cluster, written: &Value) -> Value {
    let mut object = written.clone();
    let fields = object.as_object_mut().unwrap();
    let user = fields.remove("as");
    let status = fields.remove("status");
    let path = Cluster::path_of(&object);
    if let Some(Value::String(user)) = user {
        cluster.kubectl(&format!("create -f {} --as {user}", cluster.file(&object)));
    } else {
        cluster.apply(&object);
    }
    if let Some(status) = status {
        cluster.patch(&format!("{path}/status"), &json!({"status": status}));
    }
    cluster.get(&path).unwrap()
}

/// Returns the status. By default a Job would wait for the garbage collector, which does not run.
fn delete(cluster: &Cluster, path: &str) -> u16 {
    let options = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
    cluster.request(Method::DELETE, path, "application/json", &options).0
}

/// No controller runs, so this finishes the deletion of a namespace itself.
fn remove(cluster: &Cluster, object: &Value) {
    let path = Cluster::path_of(object);
    delete(cluster, &path);
    if let Some(mut namespace) = cluster.get(&path).filter(|left| left["kind"] == "Namespace") {
        namespace["spec"]["finalizers"] = json!([]);
        cluster.request(Method::PUT, &format!("{path}/finalize"), "application/json", &namespace);
    }
    until(&format!("{path} has gone"), || cluster.get(&path).is_none());
}

/// The paths of all objects of these targets' kinds that have chandler's marks.
fn marked_paths(cluster: &Cluster, targets: &[Value]) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for target in targets {
        let path_with = |metadata: &Value| {
            Cluster::path_of(&json!({"apiVersion": target["apiVersion"], "kind": target["kind"], "metadata": metadata}))
        };
        let all = cluster.list(path_with(&json!({"name": ""})).trim_end_matches('/'));
        paths.extend(all.iter().filter(|object| is_marked(object)).map(|object| path_with(&object["metadata"])));
    }
    paths
}
