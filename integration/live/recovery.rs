//! Lost events, kills and outages.

use std::collections::BTreeSet;

use super::*;

#[test]
fn with_a_third_of_the_events_dropped_and_the_rest_shuffled_one_resync_makes_it_right() {
    let bed = Bed::new();
    bed.namespaces(20);
    let (worker, lossy) = (bed.worker(DELETING), Sink::start());
    worker.settles();
    let _relay = bed.relay(DELETING, &lossy.url);
    let (mut rng, mut selected) =
        (fastrand::Rng::with_seed(7), (0..20).map(|n| format!("n{n}")).collect::<BTreeSet<_>>());
    for _ in 0..10 {
        for _ in 0..15 {
            let name = format!("n{}", rng.usize(..40));
            match rng.u8(..3) {
                0 => {
                    _ = bed.cluster.request(
                        reqwest::Method::DELETE,
                        &broker_path(&name),
                        "application/json",
                        &Value::Null,
                    )
                }
                1 => _ = (bed.namespace(&name, "enabled"), selected.insert(name)),
                _ => _ = (bed.namespace(&name, "other"), selected.remove(&name)),
            }
        }
        until("events have come", || lossy.events().len() >= 5);
        let mut events = lossy.take();
        // A relay's listing would prompt a resync of its own.
        events.retain(|event| event["type"] != "dev.chandler.listing" && rng.u8(..3) > 0);
        rng.shuffle(&mut events);
        events.iter().for_each(|event| worker.send(event));
    }
    worker.settles();
    assert!(!bed.brokers().keys().eq(&selected), "the lost events made no difference");

    // A shorter period brings the next resync forward. Three seconds into it, listings stop being answered, so that
    // no later resync can help.
    bed.proxy.take();
    worker.reconfigure("cluster: {access: write, resync: 5s}\nbrokers: {onRelease: delete}");
    until("the resync has begun", || bed.proxy.take().iter().any(|request| request.contains("/brokers?limit")));
    bed.proxy.inject({
        let deadline = std::time::Instant::now() + std::time::Duration::from_secs(3);
        move |request| (request.contains("?limit") && std::time::Instant::now() > deadline).then_some(Fault::Silence)
    });
    until("the cluster is right", || bed.brokers().keys().eq(&selected));
}

#[test]
fn a_kill_in_a_backfill_loses_nothing_and_a_clean_restart_is_silent() {
    let bed = Bed::new();
    bed.namespaces(150);
    let config = "cluster: {access: write, writesPerSecond: 30}";
    let worker = bed.worker(config);
    until("some results are out", || bed.sink.of_type("applied").len() >= 20);
    bed.sink.fail_with(503);
    let announced = bed.sink.of_type("applied").len();
    until("effects have gone on without the sink", || bed.brokers().len() >= announced + 20);
    drop(worker);
    assert!(bed.brokers().len() < 150);

    bed.sink.fail_with(0);
    let (mut worker, _relay) = bed.pair(config);
    let ids: BTreeSet<String> =
        bed.sink.of_type("applied").iter().map(|result| result["id"].as_str().unwrap().to_owned()).collect();
    assert_eq!(ids, bed.brokers().values().map(|uid| format!("{uid}-1")).collect());
    let refs: BTreeSet<String> =
        bed.sink.of_type("updated").iter().map(|result| result["data"]["ref"].to_string()).collect();
    assert_eq!((ids.len(), refs.len()), (150, 150));

    worker.stop();
    bed.sink.take();
    bed.proxy.take();
    let mut worker = bed.worker(config);
    worker.settles();
    worker.stop();
    assert_eq!((bed.proxy.take_writes(), bed.sink.events()), (vec![], vec![]));

    // What changed while no worker ran is announced all the same, as part of a full announcement.
    bed.cluster.apply(&event_type("n0", "new"));
    bed.worker(config).settles();
    assert!(bed.sink.of_type("updated").iter().any(|result| result["data"]["ref"] == "api:n0/new"));
    assert_eq!((bed.sink.of_type("applied").len(), bed.sink.of_type("complete").len()), (150, 1));
}

#[test]
fn the_api_server_may_be_down_at_start_or_at_any_time() {
    let mut bed = Bed::new();
    let (first, kubeconfig) =
        (bed.namespace("first", "enabled"), bed.cluster.kubeconfig(&bed.cluster.url, &bed.token(WRITE)));
    bed.cluster.kill_api_server();
    let worker = Chandler::new(&["serve"]).config(WRITE).env("KUBECONFIG", kubeconfig).start();
    until("its first listing has ended", || worker.get("/readyz").0 == 200);
    worker.send(&watch_event("add", &first));
    assert_eq!([worker.metric("mirror_complete"), worker.metric("targets")], [0, 1]);
    bed.cluster.start_api_server();
    bed.broker("first");

    let (second, relay) = (bed.namespace("second", "enabled"), Sink::start());
    let _relay = bed.relay(WRITE, &relay.url);
    bed.cluster.kill_api_server();
    worker.send(&watch_event("add", &second));
    bed.cluster.start_api_server();
    bed.broker("second");
    until("the relay has listed again after the gap", || {
        relay.of_type("listing").iter().filter(|page| page["kind"] == "Namespace").count() >= 2
    });
}
