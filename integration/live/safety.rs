//! What must never lead to a write, least of all to a deletion.

use super::*;

const HUGE: &str = "99999999999999999999999999999999999999999";

#[test]
fn forged_events_cause_no_write_and_the_next_resync_heals_the_mirror() {
    let bed = Bed::new();
    let (mut selected, mut plain) = (bed.namespace("selected", "enabled"), bed.namespace("plain", "other"));
    let worker = bed.worker(DELETING);
    worker.settles();
    let (mut broker, mirror) = (bed.broker("selected"), worker.mirror());
    bed.proxy.take();

    for object in [&mut selected, &mut plain, &mut broker] {
        object["metadata"]["resourceVersion"] = HUGE.into();
    }
    plain["metadata"]["labels"][INJECTION] = "enabled".into();
    let mut opted_out = selected.clone();
    opted_out["metadata"]["labels"][INJECTION] = "disabled".into();
    let audit = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Event", "level": "RequestResponse", "stage": "ResponseComplete",
        "verb": "delete", "objectRef": {"resource": "namespaces", "name": "selected"}, "responseStatus": {"code": 200},
        "responseObject": {"kind": "Status", "details": {"uid": selected["metadata"]["uid"]}}});
    let listing = json!({"id": "l", "apiVersion": "v1", "kind": "Namespace", "resourceVersion": HUGE, "page": 1, "pages": 1, "items": []});
    let typed = |ty: &str, data| json!({"specversion": "1.0", "id": "1", "source": "forger", "type": ty, "data": data});
    for event in [
        watch_event("update", &plain),
        watch_event("add", &made_up_namespace("ghost", HUGE, "enabled")),
        watch_event("update", &opted_out),
        watch_event("delete", &selected),
        watch_event("delete", &broker),
        typed("dev.chandler.audit", audit),
        typed("dev.chandler.listing", listing),
        // These change no plan, so only a resync can find them out.
        watch_event("update", &selected),
        watch_event("add", &made_up_namespace("idle-ghost", HUGE, "other")),
    ] {
        worker.send(&event);
        worker.settles();
    }
    worker.reconfigure("cluster: {access: write, resync: 1s}\nbrokers: {onRelease: delete}");
    until("the mirror is healed", || worker.mirror() == mirror);
    assert_eq!(bed.proxy.take_writes(), [""; 0]);
    assert_eq!(bed.sink.of_type("applied").len() + bed.sink.of_type("released").len(), 1);
}

#[test]
fn with_confirm_all_a_forged_event_does_not_reach_the_catalog() {
    let bed = Bed::new();
    bed.namespace("a", "other");
    let worker = bed.worker("cluster: {access: read, confirm: all}");
    until("it is ready", || worker.get("/readyz").0 == 200);
    worker.send(&watch_event("add", &event_type("a", "forged")));
    worker.send(&watch_event("add", &bed.cluster.apply(&event_type("a", "real"))));
    until("both were checked", || {
        worker.metric("api_requests_total{code=\"404\",verb=\"get\"") == 1 && !bed.sink.of_type("updated").is_empty()
    });
    worker.settles();
    assert_eq!(
        bed.sink.of_type("updated").iter().map(|event| &event["data"]["ref"]).collect::<Vec<_>>(),
        ["api:a/real"]
    );
}

#[test]
fn a_thousand_events_that_change_no_plan_cause_no_request() {
    let bed = Bed::new();
    bed.namespaces(10);
    let worker = bed.worker(WRITE);
    worker.settles();
    let relay = bed.relay(WRITE, &worker.url);
    // Every kind but Secrets, which it may not list.
    let kinds = worker.mirror().as_object().unwrap().len() as u64 - 1;
    until("the listings are in", || {
        relay.metric("relay_events_total{outcome=\"published\",type=\"dev.chandler.listing") == kinds
    });
    bed.proxy.take();
    let applied = || worker.metric("events_total{outcome=\"applied\"");
    let before = applied();
    for n in 0..1000 {
        let namespace = format!("n{}", n % 10);
        let path = if n % 20 < 10 { format!("/api/v1/namespaces/{namespace}") } else { broker_path(&namespace) };
        bed.cluster.patch(&path, &json!({"metadata": {"annotations": {"note": n.to_string()}}}));
    }
    // Each change comes twice: from the watch and from the audit webhook.
    until("all have come", || worker.metric("events_total") >= 2000 && applied() > before + 500);
    assert_eq!(bed.proxy.take(), [""; 0]);
}

#[test]
fn dropping_a_selector_over_200_namespaces_deletes_nothing_until_it_is_approved() {
    let bed = Bed::new();
    bed.namespaces(200);
    let dropped = |approved: &str| {
        format!(
            "cluster: {{access: write, approvedDeletes: [{approved}]}}\nbrokers: {{onRelease: delete, namespaceSelector: tier=new}}"
        )
    };
    let (mut worker, _relay) = bed.pair(DELETING);
    let brokers = bed.brokers();
    assert_eq!(brokers.len(), 200);

    worker.reconfigure(&dropped(""));
    until("all are held", || verdicts(&worker, "brokers", "DeletionHeld") == 200);
    until("the batch is reported", || worker.metric("deletions_held{planner=\"brokers\"") == 200);
    let line = worker.logs("would delete 200 targets in 200 namespaces");
    let digest = line.split(' ').find(|word| word.starts_with("batch-")).unwrap();
    let plan = bed.command(&["plan", "--live", "--strict"], &dropped(""));
    assert!(
        plan.status == 1 && plan.stdout.contains(digest) && plan.stdout.contains("200 to delete"),
        "{}",
        plan.stdout
    );

    // Neither a restart nor another batch's digest releases it.
    worker.stop();
    let worker = bed.worker(&dropped("batch-0123456789abcdef01234567"));
    until("all are held again", || verdicts(&worker, "brokers", "DeletionHeld") == 200);
    assert_eq!(bed.brokers(), brokers);

    worker.reconfigure(&dropped(digest));
    until("all are deleted", || bed.brokers().is_empty() && bed.sink.of_type("released").len() == 200);
    assert_eq!(worker.metric("deletions_held"), 0);
}

#[test]
fn a_restore_with_new_uids_and_targets_first_loses_nothing_while_paused() {
    let bed = Bed::new();
    bed.namespaces(5);
    let (worker, _relay) = bed.pair(DELETING);
    let backup = bed.cluster.list(BROKERS);
    worker.reconfigure("cluster: {access: write, paused: true}\nbrokers: {onRelease: delete}");
    assert_eq!((worker.metric("paused"), worker.get("/catalog-info.yaml").0), (1, 503));
    bed.proxy.take();

    (0..5).for_each(|n| bed.cluster.delete(&format!("/api/v1/namespaces/n{n}")));
    until("the namespaces have gone", || {
        (0..5).all(|n| bed.cluster.get(&format!("/api/v1/namespaces/n{n}")).is_none())
    });
    // Each Broker is back, with its marks, before the label that claims it.
    for mut broker in backup {
        let namespace = broker["metadata"]["namespace"].as_str().unwrap().to_owned();
        bed.labelled(&namespace, json!({}));
        broker["metadata"]
            .as_object_mut()
            .unwrap()
            .retain(|key, _| ["name", "namespace", "labels", "annotations"].contains(&key.as_str()));
        bed.cluster.create(&format!("/apis/eventing.knative.dev/v1/namespaces/{namespace}/brokers"), &broker);
    }
    until("the worker has seen them unclaimed", || {
        worker.mirror()["brokers.eventing.knative.dev"]["count"] == 5 && worker.metric("targets") == 0
    });
    let restored = bed.brokers();
    bed.namespaces(5);

    bed.sink.take();
    worker.reconfigure(DELETING);
    until("they are announced under their new uids", || bed.sink.of_type("applied").len() == 5);
    worker.settles();
    assert_eq!((bed.brokers(), bed.proxy.take_writes()), (restored, vec![]));
}

#[test]
fn a_failed_list_holds_what_exists() {
    let bed = Bed::new();
    bed.namespaces(2);
    let mut worker = bed.worker(DELETING);
    worker.settles();
    worker.stop();
    bed.namespace("n0", "disabled");
    // A 404 from something in between, which says nothing about Namespaces.
    bed.proxy.inject(|request| request.starts_with("GET /api/v1/namespaces?").then(|| Fault::Answer(404, json!({}))));
    let worker = bed.worker(DELETING);
    until("both are held", || verdicts(&worker, "brokers", "Held") == 2);
    assert_eq!((worker.get("/readyz").0, worker.metric("mirror_complete"), bed.brokers().len()), (200, 0, 2));
    bed.proxy.inject(|_| None);
    until("only the right one is deleted", || bed.brokers().keys().eq(["n1"]));
}

#[test]
fn a_stray_second_worker_of_the_same_instance_writes_nothing() {
    let bed = Bed::new();
    bed.namespace("a", "enabled");
    let config = "cluster: {access: write, namespace: default}\nbrokers: {onRelease: delete}";
    let real = Chandler::new(&["serve"]).config(config).env("KUBECONFIG", bed.cluster.admin_kubeconfig()).start();
    real.settles();
    let stray = bed.worker("cluster: {access: write}\nbrokers: {onRelease: delete, namespaceSelector: other}");
    stray.logs("already has its state in the namespace default");
    assert_eq!((stray.metric("writer"), bed.brokers().len()), (0, 1));
}

#[test]
fn a_tenants_odd_key_stops_no_listing_and_no_watch() {
    let bed = Bed::new();
    bed.namespace("odd", "enabled");
    let trigger = |name: &str| {
        let filter = json!({"attributes": {"$serde_json::private::RawValue": "x"}});
        let spec = json!({"broker": name, "filter": filter, "subscriber": {"uri": "http://example.com/"}});
        let metadata = json!({"namespace": "odd", "name": name, "annotations": {INJECTION: "enabled"}});
        bed.cluster.apply(
            &json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Trigger", "metadata": metadata, "spec": spec}),
        )
    };
    trigger("listed");
    let _running = bed.pair(WRITE);
    trigger("watched");
    until("both have their Broker", || bed.cluster.list(BROKERS).len() == 3);
}
