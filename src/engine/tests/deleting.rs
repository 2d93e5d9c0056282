//! Ways to a wrong deletion, each of which must stay closed.

use super::scripted::Simulation;
use super::*;

fn namespace(n: usize) -> Key {
    Key::of_namespace(&format!("n{n}"))
}

fn deletions(simulation: &mut Simulation) -> usize {
    simulation.writes().iter().filter(|write| write.starts_with("delete")).count()
}

/// Eight Brokers whose namespaces lost their label while no worker ran, with a limit of three.
fn held_batch() -> Simulation {
    let mut simulation = Simulation::new("brokers: {onRelease: delete}\ncluster: {maxDeletes: 3}");
    for labels in [selected(), json!({})] {
        for n in 0..8 {
            simulation.put(&namespace(n), labels.clone());
        }
        simulation.start();
    }
    assert_eq!((simulation.engine.held_batches()[0].targets, deletions(&mut simulation)), (8, 0));
    simulation
}

#[test]
fn undoing_a_mistake_one_namespace_at_a_time_deletes_none_of_the_last() {
    let mut simulation = held_batch();
    for n in 0..8 {
        let change = simulation.put(&namespace(n), selected());
        simulation.send_event(change);
    }
    assert_eq!(
        (deletions(&mut simulation), simulation.engine.held_batches(), simulation.api.state.braked.len()),
        (0, vec![], 0)
    );
    // With the hold over, an ordinary deletion goes ahead.
    let change = simulation.put(&namespace(0), json!({}));
    simulation.send_event(change);
    assert_eq!(deletions(&mut simulation), 1);
}

#[test]
fn forged_events_neither_shrink_a_held_batch_nor_make_one() {
    let mut simulation = held_batch();
    let batch = simulation.engine.held_batches();
    for n in 0..8 {
        simulation.feed(event(Change::Seen(object(&namespace(n), "forged", u64::MAX, selected()))));
    }
    simulation.run(60);
    assert_eq!((deletions(&mut simulation), simulation.engine.held_batches()), (0, batch));

    for n in 0..8 {
        simulation.put(&namespace(n), selected());
    }
    simulation.start();
    let genuine = simulation.put(&namespace(0), json!({}));
    simulation.feed(event(genuine));
    for n in 1..8 {
        simulation.feed(event(absent(&namespace(n), u64::MAX)));
    }
    simulation.run(5);
    assert_eq!((deletions(&mut simulation), simulation.engine.held_batches()), (1, vec![]));
}

#[test]
fn a_hold_outlasts_failed_listings_and_restarts() {
    let mut simulation = held_batch();
    for n in 0..6 {
        simulation.put(&namespace(n), selected());
    }
    for restarts in [false, true] {
        simulation.fault = Box::new(|call| {
            matches!(call, Call::List { spec, .. } if spec.kind.is_namespace()).then_some(Class::Unavailable)
        });
        if restarts {
            simulation.start();
        }
        simulation.run(1800);
        simulation.fault = Box::new(|_| None);
        simulation.run(1800);
        assert_eq!((deletions(&mut simulation), simulation.engine.held_batches()[0].targets), (0, 2));
    }
}

fn rule(name: &str, subject: &str, more: &str, made: &str) -> String {
    format!(
        "- {{name: {name}, for: {{apiVersion: v1, {subject}}}, {more} objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {made}}}]}}\n"
    )
}

fn with_rules(rules: &str) -> Simulation {
    let mut simulation = Simulation::new(&format!("rules:\n{rules}"));
    simulation.put(&Key::new(&service(), "n", "a"), json!({"app": ""}));
    simulation.start();
    assert!(!simulation.writes().is_empty());
    simulation
}

#[test]
fn a_rule_whose_new_subject_is_a_typo_or_fails_keeps_its_targets() {
    for (subject, more) in [("kind: Typo", ""), ("kind: Service", "when: object.nothing,")] {
        let mut simulation = with_rules(&rule("r", "kind: Namespace", "", "{name: x}"));
        simulation.feed(Input::Setup(setup(&format!("rules:\n{}", rule("r", subject, more, "{name: x}")))));
        simulation.run(3600);
        assert_eq!(deletions(&mut simulation), 0, "{subject}");
        simulation.feed(Input::Setup(setup("")));
        simulation.run(1);
        assert_eq!(deletions(&mut simulation), 1, "{subject}");
    }
}

#[test]
fn what_was_made_for_a_target_survives_that_targets_repair_and_goes_with_it() {
    let child = rule("child", "kind: ConfigMap, selector: parent", "", "{name: child}");
    let mut simulation =
        with_rules(&(rule("parent", "kind: Service", "", "{name: parent, labels: {parent: ''}}") + &child));
    let change = simulation.remove(&Key::new(&config_map(), "n", "parent"));
    simulation.send_event(change);
    assert_eq!(simulation.writes(), ["apply ConfigMap n/parent"]);
    let change = simulation.remove(&Key::new(&service(), "n", "a"));
    simulation.send_event(change);
    assert_eq!(simulation.writes(), ["delete ConfigMap n/parent", "delete ConfigMap n/child"]);
}

#[test]
fn a_kind_that_a_plan_searched_is_listed_again_before_a_deletion() {
    let when = r#"lookups: [services/v1], when: "size(lookup('v1', 'Service', 'n')) > 0","#;
    let mut simulation = with_rules(&rule("r", "kind: Namespace", when, "{name: x}"));
    // The event about the second is lost.
    simulation.put(&Key::new(&service(), "n", "b"), json!({}));
    for (name, expected) in [("a", 0), ("b", 1)] {
        let change = simulation.remove(&Key::new(&service(), "n", name));
        simulation.send_event(change);
        simulation.run(15);
        assert_eq!(deletions(&mut simulation), expected);
    }
}

#[test]
fn turning_brokers_off_keeps_them_if_the_section_says_to() {
    let mut simulation = Simulation::new("brokers: {onRelease: delete}");
    simulation.put(&namespace(0), selected());
    simulation.start();
    simulation.restart(setup("brokers: {enabled: false}"));
    assert_eq!(simulation.writes(), ["apply Broker n0/default", "unmark Broker n0/default"]);
}

#[test]
fn marks_on_a_kind_that_was_never_written_count_for_nothing() {
    let mut simulation = Simulation::new("");
    let annotations = json!({"chandler.dev/target": "Namespace//n0", "chandler.dev/on-release": "delete",
        "chandler.dev/claimants": r#"["x/Namespace.v1//n0"]"#});
    let metadata = json!({"name": "n0", "labels": {"chandler.dev/instance": "default"}, "annotations": annotations});
    assert!(simulation.api.store(&namespace(0), json!({"metadata": metadata})).marks().is_some());
    simulation.start();
    assert_eq!(simulation.writes(), [""; 0]);
}

#[test]
fn a_forged_event_lifts_no_hold_of_a_rule_that_was_renamed_or_given_another_subject() {
    let subjects = [
        ("renamed", "kind: Namespace", Key::of_namespace("n")),
        ("r", "kind: Service", Key::new(&service(), "n", "a")),
    ];
    for (name, kind, subject) in subjects {
        let mut simulation = with_rules(&rule("r", "kind: Namespace", "", "{name: x}"));
        simulation.restart(setup(&format!("rules:\n{}", rule(name, kind, "when: object.nothing,", "{name: x}"))));
        simulation.send_event(absent(&subject, u64::MAX));
        simulation.run(60);
        assert_eq!(deletions(&mut simulation), 0, "{name}");
    }
}

#[test]
fn a_target_that_is_being_made_while_its_rule_is_removed_is_not_left_behind() {
    let mut simulation = Simulation::new(
        "rules: [{name: r, for: {apiVersion: v1, kind: Namespace, selector: tier=tin},
            objects: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}}]}]",
    );
    simulation.start();
    let change = simulation.put(&namespace(0), json!({"tier": "tin"}));
    simulation.feed(event(change));
    let apply = loop {
        match simulation.requests.pop_front().unwrap() {
            request if matches!(request.call, Call::Apply { .. }) => break request,
            request => simulation.answer(request),
        }
    };
    simulation.feed(Input::Setup(setup("{}")));
    simulation.run(2);
    simulation.answer(apply);
    simulation.run(2);
    assert_eq!(simulation.writes(), ["apply ResourceQuota n0/q", "delete ResourceQuota n0/q"]);
    assert!(simulation.api.state.kinds.targets.is_empty());
}

/// Returns with a child that is held, because its subject, the quota, is missing and a paused rule claims it.
fn child_of_a_claimed_quota() -> (Simulation, Key) {
    let config = |is_paused: bool| {
        let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}});
        let child = json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "child"}});
        let namespaces = json!({"apiVersion": "v1", "kind": "Namespace", "selector": "tier"});
        super::scripted::rules(&[
            json!({"name": "quota", "for": namespaces, "objects": [quota], "paused": is_paused}),
            json!({"name": "child", "for": {"apiVersion": "v1", "kind": "ResourceQuota"}, "objects": [child]}),
        ])
    };
    let namespace = Key::of_namespace("n");
    let quota = Key::new(&Kind::new("v1", "ResourceQuota"), "n", "q");
    let mut simulation = Simulation::new(&config(false));
    simulation.put(&namespace, json!({"tier": "a"}));
    simulation.start();
    simulation.reload(&config(true));
    let removed = simulation.remove(&quota);
    simulation.send_event(removed);
    simulation.writes();
    (simulation, quota)
}

#[test]
fn a_claim_on_a_missing_subject_holds_nothing_of_a_rule_that_has_gone() {
    let (mut simulation, _) = child_of_a_claimed_quota();
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}});
    let namespaces = json!({"apiVersion": "v1", "kind": "Namespace", "selector": "tier"});
    let paused = json!({"name": "quota", "for": namespaces, "objects": [quota], "paused": true});
    simulation.reload(&super::scripted::rules(&[paused]));
    simulation.run(10);
    assert_eq!(simulation.writes(), ["delete LimitRange n/child"]);
}

#[test]
fn a_namespace_that_was_forged_as_terminating_is_planned_again_before_anything_in_it_is_deleted() {
    let (mut simulation, quota) = child_of_a_claimed_quota();
    let metadata = json!({"name": "n", "uid": "forged", "resourceVersion": u64::MAX.to_string(),
        "deletionTimestamp": "2026-01-01T00:00:00Z"});
    let terminating = Object::parse(Kind::namespace(), json!({"metadata": metadata})).unwrap();
    simulation.feed(event(Change::Seen(object(&quota, "forged", u64::MAX - 1, json!({})))));
    simulation.feed(event(Change::Seen(Arc::new(terminating))));
    simulation.feed(event(absent(&quota, u64::MAX)));
    // The Namespace is now too large to be planned in the step that brings it back.
    simulation.engine.work_in_slices_of(1000);
    simulation.feed(Input::Relist);
    simulation.run(60);
    assert_eq!(simulation.writes(), [""; 0]);
}

#[test]
fn two_forged_events_do_not_delete_what_was_made_for_a_subject_that_is_still_claimed() {
    let (mut simulation, quota) = child_of_a_claimed_quota();
    let namespace = Key::of_namespace("n");
    simulation.feed(event(Change::Seen(object(&quota, "forged", u64::MAX - 1, json!({})))));
    simulation.feed(event(Change::Seen(object(&namespace, "forged", u64::MAX, json!({})))));
    simulation.send_event(absent(&quota, u64::MAX));
    simulation.run(60);
    assert_eq!(simulation.writes(), [""; 0]);
}

/// Returns the Service `n/maker`, for which a rule claims the quota `other/q`, and that quota, which has a child.
fn maker_in_another_namespace() -> (Simulation, Key, Key) {
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q", "namespace": "other"}});
    let child = json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "child"}});
    let mut simulation = Simulation::new(&super::scripted::rules(&[
        json!({"name": "quota", "for": {"apiVersion": "v1", "kind": "Service"}, "objects": [quota]}),
        json!({"name": "child", "for": {"apiVersion": "v1", "kind": "ResourceQuota"}, "objects": [child]}),
    ]));
    let maker = Key::new(&service(), "n", "maker");
    let consent = json!({"metadata": {"annotations": {"chandler.dev/accept-from": "n"}}});
    simulation.store(&Key::of_namespace("other"), consent);
    simulation.put(&maker, json!({}));
    (simulation, maker, Key::new(&Kind::new("v1", "ResourceQuota"), "other", "q"))
}

#[test]
fn a_forged_end_of_a_claim_from_another_namespace_does_not_delete_what_was_made_for_the_claimed_subject() {
    for is_ours in [true, false] {
        for seconds_between in [None, Some(30)] {
            let (mut simulation, maker, quota) = maker_in_another_namespace();
            if !is_ours {
                simulation.put(&quota, json!({}));
            }
            simulation.start();
            assert_eq!(simulation.writes().last().unwrap(), "apply LimitRange other/child");

            simulation.stalls = Box::new(|call| matches!(call, Call::Get(key) if *key.kind() == service()));
            simulation.feed(event(absent(&maker, u64::MAX)));
            if let Some(seconds) = seconds_between {
                simulation.run(seconds);
            }
            let removed = simulation.remove(&quota);
            simulation.send_event(removed);
            simulation.resume();
            let mut writes = simulation.writes();
            writes.retain(|write| !write.starts_with("notify"));
            assert_eq!(writes, ["apply ResourceQuota other/q"], "{is_ours} {seconds_between:?}");
        }
    }
}

#[test]
fn a_claim_that_is_forged_away_while_its_target_is_being_repaired_still_holds_what_was_made_for_that() {
    let (mut simulation, maker, quota) = maker_in_another_namespace();
    simulation.start();
    simulation.stalls = Box::new(|call| matches!(call, Call::Apply { .. }));
    let removed = simulation.remove(&quota);
    simulation.send_event(removed);
    simulation.feed(event(absent(&maker, u64::MAX)));
    simulation.stalls = Box::new(|call| matches!(call, Call::Get(key) if *key.kind() == service()));
    let repair = simulation.stalled.pop().unwrap();
    simulation.answer(repair);
    let removed = simulation.remove(&quota);
    simulation.send_event(removed);
    simulation.resume();
    simulation.run(10);
    assert_eq!(deletions(&mut simulation), 0);
    assert!(simulation.api.read(&quota).is_some());
}

#[test]
fn what_was_made_for_a_subject_goes_once_the_end_of_the_claim_on_that_is_confirmed() {
    let (mut simulation, maker, quota) = maker_in_another_namespace();
    simulation.start();
    simulation.writes();
    for removed in [simulation.remove(&maker), simulation.remove(&quota)] {
        simulation.feed(event(removed));
    }
    simulation.run(1);
    assert_eq!(
        (simulation.writes(), simulation.engine.backlog()),
        (vec!["delete LimitRange other/child".to_owned()], 0)
    );
}

#[test]
fn a_forged_event_does_not_have_a_target_recorded_as_made_once() {
    let job = json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "${object.metadata.labels.tier}"}});
    let subjects = json!({"apiVersion": "v1", "kind": "Namespace"});
    let config = super::scripted::rules(&[json!({"name": "r", "for": subjects, "mode": "once", "objects": [job]})]);
    let namespace = Key::of_namespace("n");
    let mut simulation = Simulation::with_hosts(&config);
    simulation.put(&namespace, json!({"tier": "a"}));
    simulation.stalls = Box::new(|call| matches!(call, Call::Patch { .. }));
    simulation.start();
    // The worker is killed before its record, and the rule then fails for the subject, which holds the target.
    simulation.stalled.clear();
    simulation.stalls = Box::new(|_| false);
    simulation.edit(&namespace, json!({"metadata": {"labels": {"tier": null}}}));
    simulation.start();
    simulation.writes();

    let uid = simulation.api.read(&namespace).unwrap().uid().to_owned();
    simulation.send_event(Change::Seen(object(&namespace, &uid, u64::MAX, json!({"tier": "a"}))));
    simulation.run(60);
    assert!(simulation.writes().iter().all(|write| write.starts_with("notify")));
}

#[test]
fn a_forged_deletion_of_a_held_target_does_not_take_its_kind_off_the_record() {
    let mut simulation = with_rules(&rule("r", "kind: Namespace", "", "{name: x}"));
    // While the subjects cannot be listed, a new writer has announced nothing about a held target.
    simulation.fault = Box::new(|call| {
        matches!(call, Call::List { spec, .. } if spec.kind.is_namespace()).then_some(Class::Unavailable)
    });
    let marked = Kind::new("v1", "LimitRange");
    let target = Key::new(&marked, "n", "old");
    let annotations = json!({"chandler.dev/target": target.path(), "chandler.dev/on-release": "delete",
        "chandler.dev/claimants": r#"["r/Namespace.v1//n"]"#});
    let labels = json!({"chandler.dev/instance": "default"});
    simulation.store(&target, json!({"metadata": {"labels": labels, "annotations": annotations}}));
    simulation.api.state.kinds.targets.insert(marked.clone());
    simulation.start();
    simulation.send_event(absent(&target, u64::MAX));
    simulation.run(5);
    assert!(simulation.api.state.kinds.targets.contains(&marked));
}
