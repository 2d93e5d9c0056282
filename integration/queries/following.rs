//! Subscriptions.

use super::*;

const PODS: &str = "query: {kinds: [pods/v1]}";

fn labelled(path: &str, version: usize, app: &str) -> Value {
    pod(path, version, json!({"metadata": {"labels": {"app": app}}}))
}

#[test]
fn a_watch_gives_the_current_state_and_then_what_enters_changes_and_leaves() {
    let (worker, client) =
        holding(PODS, &[labelled("a/one", 1, "web"), labelled("a/two", 1, "db"), labelled("b/one", 1, "web")]);
    let mut watch = client.watch(r#"schema: "pods/v1", namespace: "a", labelSelector: "app=web""#);
    assert_eq!([watch.change(), watch.change()], ["ADDED a/one", "SYNCED"]);
    send_all(
        &worker,
        [
            labelled("b/one", 2, "web"),
            labelled("a/two", 2, "web"),
            labelled("a/two", 3, "web"),
            labelled("a/one", 2, "db"),
        ]
        .into_iter(),
    );
    worker.send(&watch_event("delete", &labelled("a/two", 4, "web")));
    assert_eq!([(); 4].map(|()| watch.change()), ["ADDED a/two", "MODIFIED a/two", "DELETED a/one", "DELETED a/two"]);
    assert_eq!(worker.metric("subscriptions "), 1);
    worker.reconfigure("{}");
    assert_has(watch.change(), "NOT_MIRRORED");
    until("the subscription has gone", || worker.metric("subscriptions ") == 0);
}

#[test]
fn a_watch_that_starts_amid_changes_has_no_gap() {
    let (worker, client) = holding(PODS, &[pod("a/busy", 1, json!({}))]);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (2..=1000).for_each(|version| worker.send(&watch_event("update", &pod("a/busy", version, json!({})))))
        });
        let watches = [(); 10]
            .map(|()| client.subscribe(r#"watch(schema: "pods/v1") { object { metadata { resourceVersion } } }"#));
        for mut watch in watches {
            let mut versions: Vec<usize> = Vec::new();
            while versions.last() != Some(&1000) {
                let message = watch.hear();
                assert_eq!(message["type"], "next", "{message}");
                versions.extend(
                    message["payload"]["data"]["it"]["object"]["metadata"]["resourceVersion"]
                        .as_str()
                        .map(|text| text.parse::<usize>().unwrap()),
                );
            }
            assert_eq!(versions, (versions[0]..=1000).collect::<Vec<_>>());
        }
    });
}

#[test]
fn a_client_that_stops_reading_is_dropped_with_a_reason_and_holds_nobody_up() {
    let (worker, client) = holding(PODS, &[pod("a/big", 1, json!({}))]);
    let (mut slow, mut quick) =
        (client.subscribe(r#"watch(schema: "pods/v1") { object { raw } }"#), client.watch(r#"schema: "pods/v1""#));
    assert_eq!(
        (slow.hear()["type"].take(), [quick.change(), quick.change()]),
        (json!("next"), ["ADDED a/big".into(), "SYNCED".into()])
    );
    for version in 2..60 {
        worker.send(&watch_event("update", &pod("a/big", version, json!({"spec": {"filler": "x".repeat(500_000)}}))));
        assert_eq!(quick.change(), "MODIFIED a/big");
    }
    until("the slow one is dropped", || worker.metric("subscriptions_dropped_total{reason=\"slow\"") == 1);
    let last = std::iter::repeat_with(|| slow.hear()).find(|message| message["type"] != "next").unwrap();
    assert_eq!(last["closed"], 1013);
    assert_has(&last["reason"], "too slow");
    worker.send(&watch_event("delete", &pod("a/big", 60, json!({}))));
    assert_eq!(quick.change(), "DELETED a/big");
}

#[test]
fn a_watch_that_falls_too_far_behind_ends_rather_than_skip() {
    let (worker, client) = holding(PODS, &[pod("a/one", 1, json!({}))]);
    let mut watch = client.watch(r#"schema: "pods/v1""#);
    assert_eq!([watch.change(), watch.change()], ["ADDED a/one", "SYNCED"]);
    worker.send(&listing("v1", "Pod", (0..25_000).map(|n| pod(&format!("a/p{n}"), 2, json!({}))).collect()));
    let last = std::iter::repeat_with(|| watch.change()).find(|change| !change.starts_with("ADDED")).unwrap();
    assert_has(last, "TOO_SLOW: the subscription fell 10000 changes behind");
}

#[test]
fn a_pulse_beats_for_changes_in_its_namespace() {
    let (worker, client) = holding(PODS, &[pod("a/one", 1, json!({}))]);
    let mut pulse = client.subscribe(r#"pulse(namespace: "a")"#);
    assert_eq!(pulse.hear()["payload"]["data"], json!({"it": 0}));
    worker.send(&watch_event("update", &pod("a/one", 2, json!({}))));
    assert_eq!(pulse.hear()["payload"]["data"], json!({"it": 1}));
}

#[test]
fn the_protocol_is_kept_and_its_breaches_are_named() {
    let (_worker, client) = holding(PODS, &[pod("a/one", 1, json!({}))]);
    let mut early = client.dial(&[]).unwrap();
    early.start("1", "pulse");
    assert_eq!(early.hear()["closed"], 4401);

    let mut socket = client.connect().0;
    socket.say(&json!({"type": "ping"}));
    assert_eq!(socket.hear(), json!({"type": "pong"}));
    socket.say(&json!({"type": "subscribe", "id": "q", "payload": {"query": "{ status { access } }"}}));
    assert_eq!(socket.hear(), json!({"type": "next", "id": "q", "payload": {"data": {"status": {"access": "none"}}}}));
    assert_eq!(socket.hear(), json!({"type": "complete", "id": "q"}));
    socket.start("q", "nonsense");
    assert_eq!(socket.hear()["type"], "error");
    for id in 0..20 {
        socket.start(&id.to_string(), "pulse");
        assert_eq!(socket.hear()["type"], "next");
    }
    socket.start("one more", "pulse");
    assert_has(socket.change(), "LIMIT: a connection may have 20");
    socket.say(&json!({"type": "complete", "id": "0"}));
    socket.start("one more", "pulse");
    assert_eq!(socket.hear()["type"], "next");
    socket.start("1", "pulse");
    assert_eq!(socket.hear()["closed"], 4409);

    for (message, code) in [(json!({"type": "connection_init"}), 4429), (json!({"type": "start"}), 4400)] {
        let mut socket = client.connect().0;
        socket.say(&message);
        assert_eq!(socket.hear()["closed"], code);
    }
}

#[test]
fn subscribers_that_never_read_are_cut_off_by_bytes_and_one_that_reads_goes_on() {
    let large =
        |version: usize| pod("a/large", version, json!({"spec": {"text": version.to_string().repeat(500_000)}}));
    let (worker, client) = holding("query: {kinds: [pods/v1]}", &[large(10)]);
    let mut idle = [(); 5].map(|()| client.subscribe(r#"watch(schema: "pods/v1") { object { raw } }"#));
    let mut reading = client.watch(r#"schema: "pods/v1""#);
    assert_eq!([reading.change(), reading.change()], ["ADDED a/large", "SYNCED"]);
    until("all have subscribed", || worker.metric("subscriptions ") == 6);
    // These are 60 MB, and far fewer changes than a queue may have.
    for version in 11..71 {
        worker.send(&watch_event("update", &large(version)));
        assert_eq!(reading.change(), "MODIFIED a/large");
    }
    for socket in &mut idle {
        let messages = std::iter::repeat_with(|| socket.hear());
        let (taken, last) = messages
            .enumerate()
            .find(|(_, said)| said["type"] != "next" || said["payload"]["errors"].is_array())
            .unwrap();
        assert!(taken < 40 && last.to_string().contains("subscribe again"), "{taken}: {last}");
    }
}
