//! Creating, repairing and releasing.

use std::time::{Duration, Instant};

use super::*;

#[test]
fn a_labelled_namespace_gets_its_broker_which_returns_when_deleted() {
    let bed = Bed::new();
    let (worker, relay) = bed.pair(WRITE);
    bed.cluster.kubectl("create namespace shop");
    bed.cluster.kubectl(&format!("label namespace shop {INJECTION}=enabled"));
    let first = bed.broker("shop");
    assert!(
        is_marked(&first)
            && first["metadata"]["finalizers"].is_null()
            && first["metadata"]["ownerReferences"].is_null()
    );
    let applied = found("it is announced", || bed.sink.of_type("applied").pop());
    assert_eq!(applied["id"], format!("{}-1", first["metadata"]["uid"].as_str().unwrap()));

    // By now the audit event about the label has come too. Whoever set it has not caused the next result.
    until("audit events are published", || {
        relay.metric("relay_events_total{outcome=\"published\",type=\"dev.chandler.audit") >= 3
    });
    bed.cluster.kubectl("delete broker default -n shop");
    assert_ne!(bed.broker("shop")["metadata"]["uid"], first["metadata"]["uid"]);
    let actor = found("it is announced again", || bed.sink.of_type("applied").get(1).cloned())["data"]["actor"].take();
    assert!(actor.is_null() || actor["verb"] == "delete", "{actor}");

    // Opting out keeps the Broker, and leaves no trace of us on it.
    bed.namespace("shop", "disabled");
    until("the marks are gone", || !bed.broker("shop")["metadata"].to_string().contains("chandler.dev"));
    let released = found("the release is announced", || bed.sink.of_type("released").pop());
    assert_eq!((&released["data"]["reason"], &released["data"]["effect"]), (&json!("OptedOut"), &json!("keep")));
    assert_eq!(worker.metric("permission_missing"), 0);
}

#[test]
fn a_teams_own_broker_is_left_alone_and_ours_can_be_taken_over() {
    let bed = Bed::new();
    bed.namespace("theirs", "enabled");
    let theirs = bed.cluster.apply(&own_broker("theirs"));
    bed.namespace("ours", "enabled");
    let (worker, _relay) = bed.pair(DELETING);
    assert_eq!(verdicts(&worker, "brokers", "Satisfied"), 1);

    // A copy of our Broker carries our marks, and is not ours.
    let mut copy = own_broker("ours");
    copy["metadata"] = json!({"namespace": "ours", "name": "copy", "labels": bed.broker("ours")["metadata"]["labels"],
        "annotations": bed.broker("ours")["metadata"]["annotations"]});
    let copy = bed.cluster.apply(&copy);
    bed.namespace("theirs", "disabled");
    bed.cluster.kubectl("annotate broker default -n ours chandler.dev/unmanaged=true");
    until("our marks are gone", || !is_marked(&bed.broker("ours")));
    bed.cluster.delete(&broker_path("ours"));

    // Once a later change has had its effect, the deletion has had its turn.
    until("the deletion is seen", || worker.mirror()["brokers.eventing.knative.dev"]["count"] == 2);
    bed.namespace("later", "enabled");
    bed.broker("later");
    assert_eq!((bed.cluster.get(&broker_path("ours")), verdicts(&worker, "brokers", "Unmanaged")), (None, 1));
    assert_eq!((bed.broker("theirs"), bed.cluster.get(&Cluster::path_of(&copy))), (theirs, Some(copy)));
}

#[test]
fn an_apply_with_version_1_creates_or_fails_and_never_adopts() {
    // This is observed behaviour and no documented contract, and "only its own" rests on it.
    let bed = Bed::new();
    bed.namespace("a", "other");
    let mut body = own_broker("a");
    body["metadata"]["resourceVersion"] = "1".into();
    let path = broker_path("a") + "?fieldManager=chandler&force=true";
    let apply = || bed.cluster.request(reqwest::Method::PATCH, &path, "application/apply-patch+yaml", &body).0;
    assert_eq!([apply(), apply()], [201, 409]);

    // So a Broker that the worker has not heard of is safe from it.
    let worker = bed.worker(WRITE);
    worker.settles();
    let namespace = bed.namespace("b", "enabled");
    let theirs = bed.cluster.apply(&own_broker("b"));
    worker.send(&watch_event("add", &namespace));
    until("it has found out", || verdicts(&worker, "brokers", "Satisfied") == 1);
    assert_eq!(bed.broker("b"), theirs);
}

#[test]
fn work_for_a_terminating_namespace_ends_quietly() {
    let bed = Bed::new();
    let stale = bed.namespace("unheard", "enabled");
    bed.namespace("heard", "enabled");
    let worker = bed.worker(DELETING);
    worker.settles();
    // The worker learns that this Broker has gone, but not that its namespace is going.
    let broker = bed.broker("unheard");
    bed.cluster.delete(&Cluster::path_of(&stale));
    bed.cluster.delete(&broker_path("unheard"));
    worker.send(&watch_event("delete", &json!({"apiVersion": broker["apiVersion"], "kind": "Broker", "metadata": {"namespace": "unheard", "name": "default"}})));
    until("it has given up", || worker.metric("targets") == 1);

    let _relay = bed.relay(DELETING, &worker.url);
    bed.cluster.delete("/api/v1/namespaces/heard");
    until("both releases are announced", || bed.sink.of_type("released").len() == 2);
    worker.settles();
    assert!(bed.sink.of_type("failed").is_empty() && bed.brokers().is_empty());
    assert!(!["WARN", "ERROR"].iter().any(|level| worker.process.log().contains(level)));
}

#[test]
fn a_fresh_event_overtakes_a_backfill_that_keeps_to_its_rate() {
    let bed = Bed::new();
    bed.namespaces(100);
    let started = Instant::now();
    let worker = bed.worker("cluster: {access: write, writesPerSecond: 10}");
    until("the backfill has begun", || !bed.brokers().is_empty());
    worker.send(&watch_event("add", &bed.namespace("urgent", "enabled")));
    bed.broker("urgent");
    assert!(bed.brokers().len() < 90);
    until("the backfill is done", || bed.brokers().len() == 101);
    assert!(started.elapsed() > Duration::from_millis(9500));
}

#[test]
fn a_429_pauses_writes_for_as_long_as_it_says() {
    let bed = Bed::new();
    bed.namespace("a", "enabled");
    let (sender, tries) = std::sync::mpsc::channel();
    let mut refusals = 0..2;
    bed.proxy.inject(move |request| {
        is_write_to(request, "/brokers").then(|| sender.send(Instant::now()))?.unwrap();
        refusals.next().map(|_| Fault::Answer(429, json!({})))
    });
    let _worker = bed.worker(WRITE);
    bed.broker("a");
    let tries: Vec<Instant> = tries.try_iter().collect();
    assert!(tries.len() == 3 && tries.windows(2).all(|pair| pair[1] - pair[0] >= Duration::from_secs(2)), "{tries:?}");
    assert!(bed.sink.of_type("failed").is_empty());
}

#[test]
fn a_rejected_target_is_explained_in_its_namespace_stalls_no_other_and_is_retried() {
    let bed = Bed::new();
    bed.namespaces(3);
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"namespace": "n1", "name": "none"},
        "spec": {"hard": {"count/brokers.eventing.knative.dev": "0"}}});
    bed.cluster.apply(&quota);
    let usage = json!({"status": {"hard": quota["spec"]["hard"], "used": quota["spec"]["hard"]}});
    bed.cluster.patch(&(Cluster::path_of(&quota) + "/status"), &usage);
    let _worker = bed.worker(WRITE);

    assert!(bed.event("n1", "Rejected").contains("exceeded quota"));
    assert!(bed.cluster.kubectl("get events -n n1").contains("Could not create Broker n1/default"));
    until("the others have theirs", || bed.brokers().len() == 2);
    bed.cluster.delete(&Cluster::path_of(&quota));
    until("the retry has worked", || bed.sink.of_type("applied").len() == 3);
    assert_eq!(bed.sink.of_type("failed").len(), 1);
}

#[test]
fn a_fight_with_another_controller_backs_off_and_is_reported() {
    let bed = Bed::new();
    bed.namespace("a", "enabled");
    let (worker, _relay) = bed.pair(WRITE);
    let mut deletions = 0;
    until("the fight is reported", || {
        deletions += u64::from(
            bed.cluster.request(reqwest::Method::DELETE, &broker_path("a"), "application/json", &Value::Null).0 == 200,
        );
        verdicts(&worker, "brokers", "Fight") == 1
    });
    assert!((5..10).contains(&deletions), "{deletions}");
    assert!(bed.event("a", "Fight").contains("keeps changing or deleting"));
    bed.broker("a");
}

#[test]
fn of_two_overlapping_revisions_only_one_writes() {
    let bed = Bed::new();
    let mut old = bed.worker(WRITE);
    old.settles();
    let new = bed.worker(WRITE);
    new.logs("waiting for the Lease");
    let event = watch_event("add", &bed.namespace("a", "enabled"));
    new.send(&event);
    old.send(&event);
    bed.broker("a");
    assert_eq!([new.metric("writer"), new.metric("effects_total")], [0, 0]);

    // Neither hears of this one, so the new writer can only find it by listing again.
    bed.namespace("b", "enabled");
    old.stop();
    bed.broker("b");
    new.settles();
    assert_eq!((new.metric("effects_total"), bed.sink.of_type("applied").len()), (1, 2));
}
