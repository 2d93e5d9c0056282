//! The current build in a cluster that holds what the release left there.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::comparison::masked;
use super::fields::{mark, text};
use super::installation::{Installation, LEASE, SOURCE_SECRET, STATE, await_settled};
use super::writing::logged_batch;
use super::{current_build, digests, files};
use crate::support::*;

/// The recorded targets and Lease, and the state ConfigMap in this file.
///
/// The API server gives each object a new uid and version. So the copied Secret's hash and the handover are computed
/// for those, by the formulas in `digests`. Everything else is as it was recorded.
fn restore_with(state_file: &str, templated_secret_hash: Option<String>) -> Installation {
    let installation = Installation::start(current_build());
    let cluster = &installation.bed.cluster;
    for mut target in files::read_objects("cluster/targets.jsonl") {
        if digests::is_copied_secret(&target) {
            let hash = digests::copied_secret_hash(&installation.get(SOURCE_SECRET));
            target["metadata"]["annotations"]["chandler.dev/hash"] = json!(hash);
        }
        if let Some(hash) = &templated_secret_hash
            && mark(&target, "target") == digests::TEMPLATED_SECRET
        {
            target["metadata"]["annotations"]["chandler.dev/hash"] = json!(hash);
        }
        restore_object(cluster, &target);
    }
    let mut state = files::read_object(state_file);
    state["data"]["handover"] = json!(digests::handover(&installation.targets(), &state));
    restore_object(cluster, &state);
    restore_object(cluster, &files::read_object("cluster/lease-free.json"));
    installation
}

/// As it is once the templated Secret's hash has been migrated, which is the only write that an upgrade makes.
fn restore(state_file: &str) -> Installation {
    restore_with(state_file, Some(digests::templated_secret_hash()))
}

fn restore_object(cluster: &Cluster, recorded: &Value) {
    let path = Cluster::path_of(recorded);
    let mut object = recorded.clone();
    for field in ["uid", "resourceVersion", "creationTimestamp", "managedFields"] {
        object["metadata"].as_object_mut().unwrap().remove(field);
    }
    // The adopted target is among the subjects too.
    if cluster.get(&path).is_some() {
        cluster.delete(&path);
    }
    cluster.create(path.rsplit_once('/').unwrap().0, &object);
    if recorded["kind"] == "Broker" && recorded["status"].is_object() {
        cluster.patch(&format!("{path}/status"), &json!({"status": recorded["status"]}));
    }
    // A create makes its caller the owner of every field, so the owners are put back afterwards.
    let owners = json!({"metadata": {"managedFields": recorded["metadata"]["managedFields"]}});
    assert_eq!(masked(&cluster.patch(&path, &owners)), masked(recorded));
}

/// The worker's writes since the last call, apart from its state, Kubernetes Events, and the status of its subjects.
fn writes_to_targets(installation: &Installation) -> Vec<String> {
    let mut writes = installation.bed.proxy.take_writes();
    writes.retain(|write| !write.contains("/events/") && !write.contains("/status?"));
    writes
}

/// Runs a worker until it has nothing left to do, and returns what it announced.
#[track_caller]
fn run_without_writing(installation: &Installation) -> Vec<Value> {
    let targets = installation.targets();
    let mut worker = installation.worker(&installation.config);
    await_settled(&worker, targets.len());
    worker.stop();
    assert_eq!(writes_to_targets(installation), [""; 0]);
    assert_eq!(installation.targets(), targets);
    installation.bed.sink.take()
}

#[test]
fn an_upgrade_writes_only_a_templated_secrets_marks_and_only_once() {
    let installation = restore_with("cluster/state.json", None);
    let before = installation.targets();
    let mut worker = installation.worker(&installation.config);
    await_settled(&worker, before.len());
    worker.stop();

    let after = installation.targets();
    let changed: Vec<_> = before.iter().zip(&after).filter(|(before, after)| before != after).collect();
    let [(old, new)] = changed[..] else { panic!("{changed:?}") };
    assert_eq!(mark(new, "target"), digests::TEMPLATED_SECRET);
    assert_eq!(mark(new, "hash"), digests::templated_secret_hash());
    assert_eq!((&new["data"], &new["metadata"]["uid"]), (&old["data"], &old["metadata"]["uid"]));
    assert_eq!(writes_to_targets(&installation).len(), 1);
    assert_eq!(installation.bed.sink.take().len(), 1);
    assert_eq!(run_without_writing(&installation), Vec::<Value>::new());
}

#[test]
fn an_upgrade_rewrites_no_target_and_announces_again_only_without_a_handover() {
    let installation = restore("cluster/state.json");
    let state = installation.get(STATE);
    assert_eq!(run_without_writing(&installation), Vec::<Value>::new());
    // The worker wiped the handover when it started, and wrote it again when it stopped.
    assert_ne!(installation.get(STATE)["metadata"]["resourceVersion"], state["metadata"]["resourceVersion"]);
    assert_eq!(digests::released_handover(&installation.get(STATE)), state["data"]["handover"]);

    // A worker that is killed leaves no handover.
    installation.bed.cluster.patch(STATE, &json!({"data": {"handover": ""}}));
    let results = run_without_writing(&installation);
    let applied = results.iter().filter(|result| result["type"] == "dev.chandler.effect.applied");
    let ids: BTreeSet<String> = applied.map(|result| text(result, "/id").to_owned()).collect();
    assert_eq!(ids, installation.targets().iter().map(digests::result_id).collect());
}

#[test]
fn a_new_worker_waits_for_the_released_workers_lease_and_then_honours_its_brake() {
    let installation = restore("cluster/state-braked.json");
    let Bed { cluster, proxy, .. } = &installation.bed;
    let targets = installation.targets();
    let mut held = files::read_object("cluster/lease-held.json")["spec"].take();
    held["renewTime"] = json!(chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Micros, true));
    let lease = cluster.patch(LEASE, &json!({"spec": held}));
    let reads = Arc::new(AtomicUsize::new(0));
    let counted = reads.clone();
    proxy.inject(move |request| {
        if request.starts_with(&format!("GET {LEASE}")) {
            counted.fetch_add(1, Ordering::SeqCst);
        }
        None
    });

    // Two deletions are far below this limit, so only the recorded brake can hold them.
    let mut config = installation.config_without_teams(50);
    let worker = installation.worker(&config);
    until("the worker has asked for the Lease twice", || reads.load(Ordering::SeqCst) >= 2);
    assert_eq!(installation.get(LEASE), lease);
    assert_eq!(worker.metric("writer"), 0);

    cluster.patch(LEASE, &json!({"spec": files::read_object("cluster/lease-free.json")["spec"]}));
    until("the deletions are held, or one is made", || {
        worker.metric("deletions_held{planner=\"team\"") == 2 || installation.targets() != targets
    });
    assert_eq!(writes_to_targets(&installation), [""; 0]);
    assert_eq!(installation.get(STATE)["data"]["braked"], "team\n");
    let batch = digests::held_batch(&targets);
    assert_eq!(logged_batch(&worker), batch);
    assert_eq!(installation.targets(), targets);

    config["cluster"]["approvedDeletes"] = json!([batch]);
    worker.reconfigure(&config.to_string());
    let mut rest = targets;
    rest.retain(|target| target["kind"] != "ResourceQuota");
    until("the approved batch is deleted", || installation.targets() == rest);
    until("the brake is off", || installation.get(STATE)["data"]["braked"] == "");
}

/// With no planner on, only the state ConfigMap says which kinds have targets.
fn config_without_planners(installation: &Installation) -> Value {
    json!({
        "instance": installation.config["instance"],
        "cluster": installation.config["cluster"],
        "brokers": {"enabled": false},
        "exports": {"enabled": false},
        "catalog": {"enabled": false},
    })
}

/// Each target is deleted, or is kept with everything but its marks, as its marks said.
#[track_caller]
fn assert_released(installation: &Installation, targets: &[Value]) {
    for target in targets {
        let found = installation.bed.cluster.get(&Cluster::path_of(target));
        if mark(target, "on-release") == "delete" {
            assert_eq!(found, None);
        } else {
            let kept = found.unwrap_or_else(|| panic!("{} was deleted", mark(target, "target")));
            assert!(!kept["metadata"].to_string().contains("chandler.dev/"), "{kept}");
            for part in ["/metadata/uid", "/spec", "/data", "/status"] {
                assert_eq!(kept.pointer(part), target.pointer(part));
            }
        }
    }
}

#[test]
fn a_worker_releases_the_recorded_targets_once_their_planners_have_left_the_config() {
    let installation = restore("cluster/state.json");
    let targets = installation.targets();
    let worker = installation.worker(&config_without_planners(&installation));
    until("no target is left", || installation.targets().is_empty());
    worker.settles();
    assert_released(&installation, &targets);
    assert_eq!(installation.bed.sink.of_type("effect.released").len(), targets.len());
}

#[test]
fn the_release_command_releases_the_recorded_targets() {
    let installation = restore("cluster/state.json");
    let targets = installation.targets();
    installation.bed.command(&["release", "--yes"], &config_without_planners(&installation).to_string()).ok();
    assert_released(&installation, &targets);
}
