//! One failure stays where it is, and a writer knows when it is no longer one.

use super::*;

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/chandler/leases/chandler-state-default";
const SETTINGS_RULE: &str = "rules:
- name: settings
  for: {apiVersion: v1, kind: Namespace, selector: settings=on}
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}]";

fn settings_of(bed: &Bed, namespace: &str) -> Option<Value> {
    bed.cluster.get(&format!("/api/v1/namespaces/{namespace}/configmaps/settings"))
}

#[test]
fn a_webhooks_429_holds_up_only_its_own_target_which_says_why() {
    let bed = Bed::new();
    bed.namespace("throttled", "other");
    let webhook = ThrottlingWebhook::start(&bed.cluster, "throttled");
    let (worker, _relay) = bed.pair(WRITE);
    bed.namespace("throttled", "enabled");
    assert!(bed.event("throttled", "Rejected").contains("not so fast"));
    for number in 0..5 {
        bed.namespace(&format!("n{number}"), "enabled");
        bed.broker(&format!("n{number}"));
    }
    // Had the others waited for the minute, the target would have been tried again by now.
    assert_eq!((webhook.refused(), verdicts(&worker, "brokers", "Rejected")), (1, 1));
    assert_eq!(["effects_failing_for_teams ", "webhook_throttles_total "].map(|name| worker.metric(name)), [1, 1]);
}

#[test]
fn quotas_and_a_secret_that_is_not_granted_are_counted_as_the_teams_matters() {
    let bed = Bed::new();
    let (worker, _relay) = bed.pair(&format!("{WRITE}\n{SETTINGS_RULE}"));
    for namespace in ["a", "b", "c"] {
        bed.labelled(namespace, json!({}));
        bed.cluster.forbid_config_maps_by_quota(namespace);
        bed.labelled(namespace, json!({"settings": "on"}));
        assert!(bed.event(namespace, "Rejected").contains("quota"));
    }
    let annotations = json!({"chandler.dev/exports": "[{kind: Secret, name: orders}]"});
    let metadata = json!({"namespace": "a", "name": "orders", "annotations": annotations});
    bed.cluster.apply(
        &json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 80}]}}),
    );
    bed.event("a", "Forbidden");
    let counts =
        ["effects_failing ", "effects_failing_for_teams ", "permission_missing{", "permission_missing_for_teams{"];
    assert_eq!(counts.map(|name| worker.metric(name)), [4, 4, 1, 1]);
}

#[test]
fn imitated_marks_hold_no_real_deletion_and_their_names_reach_no_metric_and_no_state() {
    let bed = Bed::new();
    let config = |approved: &str| {
        format!("cluster: {{access: write, maxDeletes: 3, approvedDeletes: [{approved}]}}\n{SETTINGS_RULE}")
    };
    bed.labelled("real", json!({"settings": "on"}));
    for number in 0..4 {
        let namespace = format!("n{number}");
        bed.labelled(&namespace, json!({}));
        bed.cluster.imitate_marks(&namespace, "as-real", "settings");
        bed.cluster.imitate_marks(&namespace, "as-other", &format!("invented-{number}"));
    }
    let worker = bed.worker(&config(""));
    until("both batches are held", || worker.metric("deletions_held{") == 8 && settings_of(&bed, "real").is_some());
    let _relay = bed.relay(&config(""), &worker.url);
    let logged = worker.logs("settings would delete 4 targets");
    let digest = logged.split(' ').find(|word| word.starts_with("batch-")).unwrap();

    bed.labelled("real", json!({}));
    until("the real target is deleted", || settings_of(&bed, "real").is_none());
    let state = bed.cluster.get("/api/v1/namespaces/chandler/configmaps/chandler-state-default").unwrap();
    assert_eq!(state["data"]["braked"], "(unknown)\nsettings\n");
    assert!(!state.to_string().contains("invented") && !worker.get("/metrics").1.contains("invented"));

    // The batch changes before its approval arrives.
    bed.cluster.imitate_marks("real", "later", "settings");
    until("the later one is held too", || worker.metric("deletions_held{planner=\"settings\"") == 5);
    worker.reconfigure(&config(&format!("{digest}, batch-of-last-year")));
    assert!(worker.logs("matches no batch").contains("batch-of-last-year"));
    let left = || bed.cluster.list("/api/v1/configmaps?labelSelector=chandler.dev/instance");
    until("the approved ones are deleted", || left().len() == 5);
    assert!(left().iter().all(|object| object["metadata"]["name"] != "as-real"));
}

#[test]
fn a_writer_that_wakes_after_its_lease_sends_no_old_result() {
    let bed = Bed::new();
    bed.namespaces(10);
    bed.sink.fail_with(429);
    let old = bed.worker(WRITE);
    // The pauses between its tries have grown, so that it is frozen in one of them.
    until("results have piled up", || old.metric("results_pending ") == 21 && bed.sink.refused() > 10);
    old.process.signal("STOP");
    bed.sink.fail_with(0);
    let new = bed.worker(WRITE);
    new.settles();
    assert_eq!(bed.sink.take().len(), 21, "ten Brokers, their entities and the marker");

    old.process.signal("CONT");
    old.logs("waiting for the Lease");
    assert_eq!((old.metric("results_pending "), bed.sink.events()), (0, vec![]));
}

#[test]
fn a_lease_whose_holders_clock_is_behind_is_not_taken_while_it_is_renewed() {
    let bed = Bed::new();
    let token = bed.token(WRITE);
    let renew = || {
        let behind = chrono::Utc::now() - chrono::Duration::minutes(6);
        let spec =
            json!({"holderIdentity": "slow", "renewTime": behind.to_rfc3339_opts(chrono::SecondsFormat::Micros, true)});
        let metadata = json!({"namespace": "chandler", "name": "chandler-state-default"});
        bed.cluster.apply(
            &json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}),
        );
    };
    renew();
    let (sender, at_lease) = std::sync::mpsc::channel();
    bed.proxy.inject(move |request| {
        if request.contains(LEASE) {
            sender.send(request.to_owned()).ok();
        }
        None
    });
    let worker = bed.worker_as(&token, WRITE);
    let mut looks = Vec::new();
    until("it has looked at the Lease three times", || {
        renew();
        looks.extend(at_lease.try_iter());
        looks.len() >= 3
    });
    assert!(looks.iter().all(|request| request.starts_with("GET")), "{looks:?}");
    assert!(worker.logs("waiting for the Lease").contains("slow"));
    worker.settles();
}
