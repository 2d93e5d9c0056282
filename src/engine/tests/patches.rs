//! Fields of ours in other people's objects.

use super::scripted::{Simulation, rules};
use super::*;

/// Each ServiceAccount without the label `waits` labels its Namespace with its own name.
fn labelling(value: &str) -> Value {
    let patch = json!({
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "${object.metadata.namespace}", "labels": {"${object.metadata.name}": value}},
        "chandler": {"waitFor": "!('waits' in object.metadata.labels)"},
    });
    json!({"name": "r", "for": {"apiVersion": "v1", "kind": "ServiceAccount"}, "patches": [patch]})
}

#[test]
fn a_subject_that_waits_keeps_its_fields_in_a_patch_that_it_shares() {
    let mut simulation = Simulation::with_hosts(&rules(&[labelling("set")]));
    for name in ["a", "b"] {
        simulation.put(&Key::new(&account(), "n", name), json!({}));
    }
    simulation.start();
    let labels =
        |simulation: &Simulation| simulation.api.objects[&Key::of_namespace("n")]["metadata"]["labels"].clone();
    let second = Key::new(&account(), "n", "b");
    let change = simulation.put(&second, json!({"waits": "yes"}));
    simulation.send_event(change);
    assert_eq!(labels(&simulation), json!({"a": "set", "b": "set"}));
    let change = simulation.remove(&second);
    simulation.send_event(change);
    assert_eq!(labels(&simulation), json!({"a": "set"}));
}

#[test]
fn a_patch_that_is_refused_as_immutable_is_no_deletion_to_the_brake() {
    let config = |value| json!({"cluster": {"maxDeletes": 1}, "rules": [labelling(value)]}).to_string();
    let mut simulation = Simulation::with_hosts(&config("one"));
    for namespace in ["a", "b", "c"] {
        simulation.put(&Key::of_namespace(namespace), json!({}));
        simulation.put(&Key::new(&account(), namespace, "s"), json!({}));
    }
    simulation.start();
    simulation.fault =
        Box::new(|call| matches!(call, Call::Patch { .. }).then_some(Class::Immutable { recreatable: true }));
    simulation.reload(&config("two"));
    simulation.run(10);
    assert!(simulation.engine.held_batches().is_empty());
    assert_eq!(simulation.engine.verdict_counts().get(&("r", Reason::Immutable)), Some(&3));
}

#[test]
fn an_answer_that_was_asked_for_before_its_kind_had_parts_hides_none() {
    let namespace = Key::of_namespace("n");
    let mut simulation = Simulation::with_hosts("");
    simulation.put(&Key::new(&account(), "n", "s"), json!({}));
    simulation.start();
    let early = simulation.engine.request_to_get(&namespace);
    simulation.reload(&rules(&[labelling("set")]));
    assert_eq!(simulation.writes(), ["patch Namespace n (patch r)"]);
    simulation.answer(early);
    simulation.run(10);
    assert_eq!(simulation.writes(), [""; 0]);
}

#[test]
fn an_idle_edit_of_its_host_costs_no_call_for_a_patch_that_is_left_alone() {
    let mut simulation = Simulation::with_hosts(&rules(&[labelling("one")]));
    simulation.put(&Key::new(&account(), "n", "s"), json!({}));
    simulation.start();
    let mut paused = labelling("two");
    paused["paused"] = true.into();
    simulation.restart(setup(&rules(&[paused])));
    assert_eq!(simulation.writes(), ["patch Namespace n (patch r)"]);
    let change = simulation.edit(&Key::of_namespace("n"), json!({"metadata": {"annotations": {"idle": "yes"}}}));
    simulation.send_event(change);
    assert_eq!(simulation.calls, [""; 0]);
}
