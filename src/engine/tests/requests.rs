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
fn a_new_claim_takes_one_request_whether_a_start_a_reload_or_an_event_brings_it() {
    let mut simulation = Simulation::new(&rules(&[rule("r", "a")]));
    simulation.start();
    assert_eq!(std::mem::take(&mut simulation.calls), ["apply ConfigMap n/r"]);

    simulation.start();
    simulation.reload(&rules(&[rule("r", "b"), rule("s", "a")]));
    assert_eq!(std::mem::take(&mut simulation.calls), ["apply ConfigMap n/r", "apply ConfigMap n/s"]);

    let added = simulation.put(&Key::of_namespace("m"), json!({}));
    simulation.send_event(added);
    assert_eq!(simulation.calls, ["get Namespace m", "apply ConfigMap m/r", "apply ConfigMap m/s"]);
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
fn a_refusal_counts_only_once_the_name_is_known_to_be_free() {
    for (is_taken, expected) in [(true, Reason::NotOurs), (false, Reason::Rejected)] {
        let mut simulation = Simulation::new(&rules(&[rule("r", "a")]));
        if is_taken {
            simulation.put(&target(), json!({}));
        }
        simulation.fault = Box::new(|call| matches!(call, Call::Apply { .. }).then_some(Class::Rejected));
        simulation.start();
        let failures = simulation.results.iter().filter(|result| result.ty == ResultType::Failed).count();
        assert_eq!((reason(&simulation), failures), (Some(expected), usize::from(!is_taken)));
    }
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
