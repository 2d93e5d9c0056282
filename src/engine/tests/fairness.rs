//! What one rule or one tenant does holds up no other, and makes no release wrong.

use super::scripted::Simulation;
use super::*;
use crate::object::{Cause, Claimant, Marks, OnRelease};
use crate::protocol::Report;
use crate::schedule::SLICE;

const NAMESPACES: usize = 20;
/// About 2,500 iterations, so that a slice has room for a few subjects.
const HEAVY: &str = "!lists.range(50).exists(a, lists.range(50).exists(b, a + b < 0))";

fn rule(name: &str, when: &str) -> String {
    let object = "{apiVersion: v1, kind: Service, metadata: {name: made}}";
    let subjects = "{apiVersion: v1, kind: Namespace}";
    format!(
        "{{name: {name}, for: {subjects}, lookups: [configmaps/v1], when: \"{HEAVY} && {when}\", objects: [{object}]}}"
    )
}

fn config(max_deletes: usize, rules: &[String]) -> String {
    format!("cluster: {{maxDeletes: {max_deletes}}}\nrules: [{}]", rules.join(", "))
}

/// Whether the ConfigMap `switch` has this value.
fn switch_is(value: &str) -> String {
    format!("lookup('v1', 'ConfigMap', 'n', 'switch').metadata.labels.at == '{value}'")
}

fn set_switch(simulation: &mut Simulation, value: &str) -> Input {
    let nonce = simulation.api.version.to_string();
    event(simulation.put(&Key::new(&config_map(), "n", "switch"), json!({"at": value, "nonce": nonce})))
}

/// With `n`, it has one namespace more than `NAMESPACES`.
fn settled(config: &str) -> Simulation {
    let mut simulation = Simulation::new(config);
    for number in 0..NAMESPACES {
        simulation.put(&Key::of_namespace(&format!("n{number}")), json!({}));
    }
    set_switch(&mut simulation, "a");
    simulation.start();
    simulation.calls.clear();
    simulation
}

fn count_of(verb: &str, simulation: &Simulation) -> usize {
    simulation.calls.iter().filter(|call| call.starts_with(verb)).count()
}

#[test]
fn a_heavy_rule_is_planned_in_slices_and_a_quiet_namespace_gets_its_broker_before_the_next() {
    let mut simulation = settled("");
    simulation.work.clear();
    simulation.feed(Input::Setup(setup(&config(50, &[rule("heavy", "true")]))));
    let waiting = simulation.engine.postponed_count();
    assert!(waiting > NAMESPACES / 2 && simulation.engine.backlog() >= waiting);

    let change = simulation.put(&Key::of_namespace("quiet"), selected());
    simulation.feed(event(change));
    simulation.tick();
    assert!(simulation.api.objects.contains_key(&Key::new(Kind::broker(), "quiet", "default")));
    assert!(simulation.engine.postponed_count() > 0);

    simulation.run(1);
    assert_eq!(count_of("apply", &simulation), NAMESPACES + 3);
    assert!(simulation.work.iter().sum::<usize>() > 6 * SLICE);
    assert!(simulation.work.iter().all(|work| *work < 2 * SLICE), "{:?}", simulation.work);
}

#[test]
fn a_claim_that_one_change_moves_to_another_rule_is_not_released_while_that_is_being_planned() {
    for (first, second) in [("early", "late"), ("late", "early")] {
        let mut simulation = settled(&config(50, &[rule(first, &switch_is("a")), rule(second, &switch_is("b"))]));
        let input = set_switch(&mut simulation, "b");
        simulation.feed(input);
        let target = Key::new(&service(), "n7", "made");
        assert_eq!(simulation.engine.progress(&target).unwrap().stage, Stage::Pending);
        simulation.run(30);
        assert_eq!((count_of("delete", &simulation), count_of("apply", &simulation)), (0, NAMESPACES + 1));

        simulation.feed(Input::Setup(setup(&config(50, &[rule("renamed", "true")]))));
        simulation.run(30);
        assert_eq!((count_of("delete", &simulation), simulation.engine.backlog()), (0, 0));
        assert!(simulation.results.iter().all(|result| !result.ty.is_removal()));
    }
}

#[test]
fn without_access_such_a_claim_is_not_withdrawn_either() {
    let now = Instant::now();
    let rules = [rule("early", &switch_is("a")), rule("late", &switch_is("b"))];
    let mut engine = Engine::new(setup(&config(50, &rules)), Access::None, now);
    engine.work_in_slices_of(SLICE);
    let mut results_of = |input: Input| {
        let mut results = engine.step(input, now).results;
        while engine.postponed_count() > 0 {
            results.extend(engine.step(Input::Tick, now).results);
        }
        results.into_iter().map(|result| result.ty).collect::<Vec<_>>()
    };
    let switch = |value: &str, version| {
        event(Change::Seen(object(&Key::new(&config_map(), "n", "switch"), "u", version, json!({"at": value}))))
    };
    results_of(Input::Lead(State::default(), None));
    results_of(switch("a", 1));
    for number in 0..NAMESPACES {
        results_of(event(Change::Seen(object(&Key::of_namespace(&format!("n{number}")), "", 1, json!({})))));
    }
    assert_eq!(results_of(switch("b", 2)), [ResultType::Planned; NAMESPACES]);
    assert_eq!(results_of(switch("c", 3)), [ResultType::Withdrawn; NAMESPACES]);
}

#[test]
fn the_brake_holds_all_of_a_change_that_is_planned_in_slices_among_other_changes() {
    let mut simulation = settled(&config(NAMESPACES, &[rule("heavy", &switch_is("a"))]));
    let input = set_switch(&mut simulation, "off");
    simulation.feed(input);
    for round in 0..30 {
        let change = simulation.put(&Key::of_namespace(&format!("new{round}")), json!({}));
        simulation.feed(event(change));
        simulation.tick();
    }
    simulation.run(5);
    assert_eq!((count_of("delete", &simulation), simulation.engine.held_batches()[0].targets), (0, NAMESPACES + 1));
}

#[test]
fn a_rule_that_is_never_caught_up_with_does_not_put_a_release_off_for_ever() {
    let light = "{name: light, for: {apiVersion: v1, kind: ServiceAccount}, objects: [{apiVersion: v1, kind: Service, metadata: {name: own}}]}";
    let mut simulation = settled(&config(50, &[rule("heavy", &switch_is("a")), light.to_owned()]));
    let subject = Key::new(&account(), "n", "a");
    let change = simulation.put(&subject, json!({}));
    simulation.send_event(change);
    for round in 0..20 {
        let input = set_switch(&mut simulation, "a");
        simulation.feed(input);
        if round == 0 {
            let change = simulation.remove(&subject);
            simulation.feed(event(change));
        }
        simulation.tick();
        assert!(simulation.engine.postponed_count() > 0);
        assert!(round > 0 || count_of("delete", &simulation) == 0);
    }
    assert_eq!(count_of("delete", &simulation), 1);
}

/// Puts a ConfigMap with our marks into each of these namespaces. No subject has ever claimed it.
fn imitate(simulation: &mut Simulation, namespaces: std::ops::Range<usize>, planner: impl Fn(usize) -> String) {
    let changes: Vec<_> = namespaces
        .map(|number| {
            let key = Key::new(&config_map(), &format!("n{number}"), "imitation");
            let claimant =
                Claimant { subject: Key::new(&account(), key.namespace(), "nobody"), planner: planner(number).into() };
            let marks = Marks {
                instance: "default".into(),
                hash: "0".into(),
                writes: 1,
                on_release: OnRelease::Delete,
                claimants: vec![claimant],
            };
            let mut value = json!({"metadata": {}});
            marks.write(&key, &mut value);
            simulation.store(&key, value).into()
        })
        .collect();
    simulation.feed(Input::Event(changes, Cause::default()));
    simulation.run(30);
}

#[test]
fn imitated_marks_are_held_and_hold_no_deletion_whose_claim_was_seen_to_end() {
    let mut simulation = settled(&config(5, &[]));
    imitate(&mut simulation, 0..6, |_| "exercise".to_owned());
    assert_eq!((count_of("delete", &simulation), simulation.engine.held_batches()[0].targets), (0, 6));
    // A new writer inherits the hold.
    for restarts in [false, true] {
        if restarts {
            simulation.start();
        }
        for labels in [json!({"wants": "real"}), json!({})] {
            let change = simulation.put(&Key::new(&account(), "n", "a"), labels);
            simulation.send_event(change);
            simulation.run(30);
        }
        assert_eq!(
            simulation.writes().iter().filter(|call| call.starts_with("delete")).collect::<Vec<_>>(),
            ["delete ConfigMap n/real"]
        );
    }
}

#[test]
fn a_planner_that_only_marks_name_is_counted_as_unknown_and_one_that_has_left_the_config_is_not() {
    let mut simulation = settled(&config(5, &[rule("former", "true")]));
    simulation.restart(setup(&config(5, &[])));
    imitate(&mut simulation, 0..2, |number| format!("made-up-{number}"));
    imitate(&mut simulation, 2..NAMESPACES, |number| format!("made-up-{number}"));
    let held: Vec<_> =
        simulation.engine.held_batches().iter().map(|batch| format!("{} {}", batch.planner, batch.targets)).collect();
    assert_eq!(held, ["(unknown) 18", "former 21"]);
    let written = simulation
        .reports
        .iter()
        .filter_map(|report| if let Report::Wrote { planner, .. } = report { Some(planner) } else { None });
    let counted = format!(
        "{:?} {:?} {:?}",
        simulation.engine.verdict_counts(),
        simulation.api.state,
        written.collect::<Vec<_>>()
    );
    assert!(count_of("delete", &simulation) == 2 && !counted.contains("made-up"), "{counted}");
}

#[test]
fn an_approval_outlasts_churn_and_one_that_matches_nothing_is_logged_once() {
    let mut simulation = settled(&config(5, &[]));
    imitate(&mut simulation, 0..8, |_| "exercise".to_owned());
    let digest = simulation.engine.held_batches().remove(0).digest;
    imitate(&mut simulation, 8..9, |_| "exercise".to_owned());
    let change = simulation.remove(&Key::new(&config_map(), "n0", "imitation"));
    simulation.send_event(change);

    simulation
        .feed(Input::Setup(setup(&format!("cluster: {{maxDeletes: 5, approvedDeletes: [{digest}, batch-stale]}}"))));
    simulation.run(60);
    let rest = simulation.engine.held_batches().remove(0);
    assert_eq!((count_of("delete", &simulation), rest.targets), (7, 1));
    let warnings: Vec<_> = simulation.reports.iter().filter(|report| matches!(report, Report::Warning(_))).collect();
    let expected = format!(
        "\"batch-stale\" in cluster.approvedDeletes matches no batch, and has released nothing. The brake now holds {} (exercise).",
        rest.digest
    );
    assert_eq!(warnings, [&Report::Warning(expected)]);
}

#[test]
fn forged_objects_are_held_up_to_a_bound_in_bytes_and_the_rest_are_fetched() {
    let mut simulation = settled("");
    let padding = "x".repeat(3 << 20);
    for number in 0..15 {
        let value =
            json!({"metadata": {"name": format!("forged{number}"), "resourceVersion": "999999"}, "spec": padding});
        simulation.feed(event(Change::Seen(Arc::new(Object::parse(Kind::namespace(), value).unwrap()))));
    }
    simulation.run(1);
    assert_eq!((simulation.engine.mirror.bytes_from_events() >> 20, count_of("get", &simulation)), (30, 5));
    let change = simulation.put(&Key::of_namespace("quiet"), json!({}));
    simulation.feed(event(change));
    assert!(simulation.engine.mirror.get(&Key::of_namespace("quiet")).is_some());
    simulation.run(3600);
    assert_eq!(simulation.engine.mirror.bytes_from_events(), 0);
}

#[test]
fn a_refusal_is_a_teams_matter_until_the_planner_is_refused_in_three_namespaces() {
    let mut simulation = settled("");
    simulation.fault = Box::new(|call| matches!(call, Call::Apply { .. }).then_some(Class::Rejected));
    let for_teams = (0..3).map(|number| {
        let change = simulation.put(&Key::of_namespace(&format!("n{number}")), selected());
        simulation.send_event(change);
        let Backlog { failing, failing_for_teams, .. } = simulation.engine.backlog_parts();
        (failing, failing_for_teams)
    });
    assert_eq!(for_teams.collect::<Vec<_>>(), [(1, 1), (2, 2), (3, 0)]);
}
