//! How many requests and how much work a backfill and a reload take.

use std::time::Duration;

use super::scripted::{Simulation, rules};
use super::*;

/// A rule that gives every Namespace a ConfigMap of its own name.
fn rule(name: &str, says: &str) -> Value {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"says": says}});
    json!({"name": name, "for": {"apiVersion": "v1", "kind": "Namespace"}, "objects": [object]})
}

fn target() -> Key {
    Key::new(&config_map(), "n", "r")
}

fn with_namespaces(config: &str, count: usize) -> Simulation {
    let mut simulation = Simulation::new(config);
    for number in 1..count {
        simulation.put(&Key::of_namespace(&format!("n{number}")), json!({}));
    }
    simulation
}

fn reason(simulation: &Simulation) -> Option<Reason> {
    Some(simulation.engine.writer()?.verdict(&target())?.reason)
}

#[test]
fn a_new_claim_takes_one_request_if_a_start_or_a_reload_brings_it() {
    let mut simulation = Simulation::new(&rules(&[rule("r", "a")]));
    simulation.start();
    assert_eq!(std::mem::take(&mut simulation.calls), ["apply ConfigMap n/r"]);

    simulation.start();
    simulation.reload(&rules(&[rule("r", "b"), rule("s", "a")]));
    assert_eq!(std::mem::take(&mut simulation.calls), ["apply ConfigMap n/r", "apply ConfigMap n/s"]);
}

#[test]
fn a_claim_that_a_forged_event_takes_away_for_a_moment_sends_no_create_at_somebody_elses_object() {
    let mut simulation = Simulation::new("");
    let subject = Key::new(&account(), "n", "s");
    simulation.put(&subject, json!({"wants": "r"}));
    simulation.put(&target(), json!({}));
    simulation.start();
    simulation.writes();
    // The resync that brings the subject back also takes the other object out of the mirror.
    simulation.send_event(absent(&subject, u64::MAX));
    simulation.stalls = Box::new(|call| matches!(call, Call::List { spec, .. } if spec.kind == account()));
    simulation.feed(Input::Relist);
    simulation.run(10);
    simulation.resume();
    simulation.run(60);
    assert_eq!(reason(&simulation), Some(Reason::NotOurs));
    assert!(simulation.writes().iter().all(|write| write.starts_with("notify")));
}

#[test]
fn somebody_elses_object_fails_one_create_and_is_only_read_at_a_resync_or_a_restart() {
    let mut simulation = Simulation::new(&rules(&[rule("r", "a")]));
    simulation.put(&target(), json!({}));
    let before = simulation.api.read(&target());
    simulation.start();
    assert_eq!(std::mem::take(&mut simulation.calls), ["apply ConfigMap n/r", "get ConfigMap n/r", "notify n NotOurs"]);
    assert_eq!(reason(&simulation), Some(Reason::NotOurs));

    simulation.run(1300);
    simulation.start();
    assert!(simulation.calls.iter().any(|call| call == "get ConfigMap n/r"));
    assert!(!simulation.calls.iter().any(|call| call.starts_with("apply")), "{:?}", simulation.calls);
    assert_eq!((reason(&simulation), simulation.api.read(&target())), (Some(Reason::NotOurs), before));
}

#[test]
fn a_failed_create_counts_only_once_the_name_is_known_to_be_free() {
    for (class, reason_if_free) in [(Class::Rejected, Reason::Rejected), (Class::Unavailable, Reason::Unavailable)] {
        for is_taken in [true, false] {
            let mut simulation = Simulation::new(&rules(&[rule("r", "a")]));
            if is_taken {
                simulation.put(&target(), json!({}));
            }
            let class = class.clone();
            simulation.fault = Box::new(move |call| matches!(call, Call::Apply { .. }).then(|| class.clone()));
            simulation.start();
            let results: Vec<_> =
                simulation.results.iter().map(|result| result.ty).filter(|ty| ty.is_about_effect()).collect();
            let expected =
                if is_taken { (Reason::NotOurs, vec![]) } else { (reason_if_free, vec![ResultType::Failed]) };
            assert_eq!((reason(&simulation).unwrap(), results), expected);
        }
    }
}

#[test]
fn a_restart_whose_subjects_are_listed_late_sends_no_create_at_somebody_elses_object() {
    let mut simulation = Simulation::new("");
    simulation.put(&Key::new(&account(), "n", "s"), json!({"wants": "r"}));
    simulation.put(&target(), json!({}));
    simulation.start();
    simulation.writes();
    simulation.fault = Box::new(|call| {
        matches!(call, Call::List { spec, .. } if spec.kind == account()).then_some(Class::Unavailable)
    });
    simulation.start();
    simulation.fault = Box::new(|_| None);
    simulation.run(60);
    assert_eq!(
        (reason(&simulation), simulation.writes()),
        (Some(Reason::NotOurs), vec!["notify n NotOurs".to_owned()])
    );
}

#[test]
fn a_reload_works_only_on_the_rule_that_has_changed() {
    let work_of_change = |other_rules: usize| {
        let others = (0..other_rules).map(|number| rule(&format!("other{number}"), "a"));
        let config = |says| rules(&others.clone().chain([rule("r", says)]).collect::<Vec<_>>());
        let mut simulation = with_namespaces(&config("a"), 20);
        simulation.start();
        simulation.run(60);
        simulation.work.clear();
        simulation.calls.clear();
        simulation.reload(&config("b"));
        assert_eq!(simulation.calls.len(), 20);
        simulation.work.iter().sum::<usize>()
    };
    let (alone, beside_nine) = (work_of_change(0), work_of_change(9));
    assert!(beside_nine < alone + alone / 10, "{alone} alone, and {beside_nine} beside nine others");
}

#[test]
fn a_label_that_no_planner_looks_at_costs_no_plan() {
    let mut unselecting = rule("r", "a");
    unselecting["for"]["selector"] = "tier=team".into();
    let mut simulation = Simulation::new(&json!({"catalog": {"enabled": false}, "rules": [unselecting]}).to_string());
    let namespace = Key::of_namespace("n");
    simulation.put(&namespace, selected());
    simulation.start();
    simulation.writes();
    let mut work_of_label = |label: Value| {
        let change = simulation.edit(&namespace, json!({"metadata": {"labels": label}}));
        simulation.work.clear();
        simulation.send_event(change);
        (simulation.work[0] > 0, simulation.writes().len())
    };
    assert_eq!(work_of_label(json!({"other": "x"})), (false, 0));
    assert_eq!(work_of_label(json!({"tier": "team"})), (true, 1));
    assert_eq!(work_of_label(json!({"eventing.knative.dev/injection": "disabled"})), (true, 1));
}

#[test]
fn a_full_announcement_waits_for_a_sink_that_is_behind_and_an_event_does_not() {
    let config = |announce: &str| json!({"results": {"announce": announce}, "rules": [rule("r", "a")]}).to_string();
    let mut simulation = with_namespaces(&config("first"), 5);
    simulation.start();
    simulation.results.clear();
    simulation.engine.set_waiting_results(10_000);
    simulation.reload(&config("second"));
    let added = simulation.put(&Key::of_namespace("m"), json!({}));
    simulation.send_event(added);
    let types = |simulation: &Simulation| Vec::from_iter(simulation.results.iter().map(|result| result.ty));
    assert_eq!(types(&simulation), [ResultType::Applied]);

    simulation.engine.set_waiting_results(0);
    simulation.run(1);
    assert_eq!(types(&simulation), [&[ResultType::Applied; 6][..], &[ResultType::Complete]].concat());
}

#[test]
fn after_a_429_the_writes_go_on_at_half_their_rate() {
    let config = json!({"cluster": {"writesPerSecond": 100}, "rules": [rule("r", "a")]}).to_string();
    let mut simulation = with_namespaces(&config, 500);
    simulation.start();
    simulation.run(1);
    simulation.fault = Box::new(|_| Some(Class::Throttled(Duration::from_secs(2))));
    simulation.run(1);
    simulation.fault = Box::new(|_| None);
    simulation.run(1);
    simulation.writes();
    simulation.run(1);
    let writes = simulation.writes().len();
    assert!((50..60).contains(&writes), "{writes}");
    simulation.run(10);
    assert_eq!((simulation.engine.backlog(), simulation.engine.write_rate_limit(simulation.now)), (0, Some(100.0)));
}

#[test]
fn a_backfills_progress_counts_each_target_once() {
    let mut simulation = with_namespaces(&rules(&[rule("r", "a")]), 300);
    simulation.start();
    let slowly = json!({"cluster": {"writesPerSecond": 20}, "rules": [rule("r", "b")]});
    simulation.reload(&slowly.to_string());
    simulation.run(2);
    // A further change has every job wait for its plan, while it is still in the queue.
    simulation.engine.work_in_slices_of(1);
    simulation.feed(Input::Setup(setup(&slowly.to_string().replace("\"b\"", "\"c\""))));
    for _ in 0..1000 {
        simulation.feed(Input::Tick);
        let remaining = simulation.engine.backfill(simulation.now).unwrap().remaining;
        assert!((200..=300).contains(&remaining), "{remaining}");
    }
}
