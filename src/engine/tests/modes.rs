//! Targets that are made once or only if absent, and Secrets with generated values.

use super::scripted::{Simulation, rules};
use super::*;
use crate::drift::patch::PatchWrite;
use crate::protocol::Report;

/// Gives each Namespace without the label `off` one ConfigMap, named by its label `name`.
fn rule(name: &str, mode: &str) -> Value {
    let metadata = json!({"name": "${object.metadata.labels[?'name'].orValue('c')}"});
    json!({
        "name": name,
        "mode": mode,
        "for": {"apiVersion": "v1", "kind": "Namespace", "selector": "!off"},
        "objects": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"by": "us"}}],
    })
}

fn namespace() -> Key {
    Key::of_namespace("n")
}

fn target() -> Key {
    Key::new(&config_map(), "n", "c")
}

fn recorded(simulation: &Simulation) -> Vec<String> {
    simulation.api.read(&namespace()).unwrap().recorded_as_made("default").cloned().collect()
}

fn creations(simulation: &mut Simulation) -> usize {
    simulation.writes().iter().filter(|write| write.starts_with("apply")).count()
}

/// The target has been made and deleted, and every write of its record has failed.
fn unrecorded() -> Simulation {
    let mut simulation = Simulation::with_hosts(&rules(&[rule("r", "once")]));
    simulation.fault = Box::new(|call| matches!(call, Call::Patch { .. }).then_some(Class::Rejected));
    simulation.start();
    let change = simulation.remove(&target());
    simulation.send_event(change);
    assert_eq!((creations(&mut simulation), recorded(&simulation)), (1, vec![]));
    simulation
}

#[test]
fn no_forged_event_about_its_subject_has_an_unrecorded_target_made_again() {
    let mut recording = Simulation::with_hosts(&rules(&[rule("r", "once")]));
    recording.start();
    let with_record = Change::Seen(recording.api.read(&namespace()).unwrap());
    let with_other_uid = Change::Seen(object(&namespace(), "forged", u64::MAX, json!({})));
    for forged in [absent(&namespace(), u64::MAX), with_other_uid, with_record] {
        let mut simulation = unrecorded();
        simulation.send_event(forged.clone());
        simulation.fault = Box::new(|_| None);
        simulation.run(700);
        assert_eq!((creations(&mut simulation), recorded(&simulation)), (0, vec![target().path()]), "{forged:?}");
    }
}

#[test]
fn a_target_is_recorded_also_if_its_subject_is_no_longer_selected_by_then() {
    let mut simulation = unrecorded();
    let change = simulation.edit(&namespace(), json!({"metadata": {"labels": {"off": "yes"}}}));
    simulation.send_event(change);
    simulation.fault = Box::new(|_| None);
    simulation.run(120);
    assert_eq!(recorded(&simulation), [target().path()]);
}

#[test]
fn what_is_unrecorded_is_forgotten_with_its_subject() {
    let mut simulation = unrecorded();
    let change = simulation.remove(&namespace());
    simulation.send_event(change);
    simulation.run(7200);
    assert_eq!(simulation.engine.footprint(), 0);
}

#[test]
fn a_target_that_only_an_event_has_told_of_lately_is_recorded_when_its_mode_becomes_once() {
    let mut simulation = Simulation::with_hosts(&rules(&[rule("r", "repair")]));
    simulation.start();
    let change = simulation.edit(&target(), json!({"status": {"is": "running"}}));
    simulation.send_event(change);
    simulation.reload(&rules(&[rule("r", "once")]));
    assert_eq!(recorded(&simulation), [target().path()]);
}

#[test]
fn the_record_of_a_renamed_rule_stays_until_the_new_one_is_written() {
    let mut simulation = Simulation::with_hosts(&rules(&[rule("r", "once")]));
    simulation.start();
    // The old record lists a target that the new one will not.
    let change = simulation.edit(&namespace(), json!({"metadata": {"labels": {"name": "d"}}}));
    simulation.send_event(change);
    let current = Key::new(&config_map(), "n", "d");
    let change = simulation.remove(&current);
    simulation.send_event(change);
    assert_eq!(creations(&mut simulation), 2);

    let sets = |call: &Call| matches!(call, Call::Patch { write, .. } if matches!(**write, PatchWrite::Set { .. }));
    simulation.fault = Box::new(move |call| sets(call).then_some(Class::Unavailable));
    simulation.reload(&rules(&[rule("renamed", "once")]));
    simulation.fault = Box::new(|_| None);
    simulation.run(60);
    assert_eq!((creations(&mut simulation), recorded(&simulation)), (0, vec![current.path()]));
}

#[test]
fn a_renamed_rule_takes_over_the_record_of_a_target_that_waits() {
    let mut simulation = Simulation::with_hosts(&rules(&[rule("r", "once")]));
    simulation.start();
    let change = simulation.remove(&target());
    simulation.send_event(change);
    let mut waiting = rule("renamed", "once");
    waiting["objects"][0]["chandler"] = json!({"waitFor": "false"});
    simulation.reload(&rules(&[waiting]));
    simulation.reload(&rules(&[rule("renamed", "once")]));
    assert_eq!(creations(&mut simulation), 1);
}

#[test]
fn what_was_made_for_a_target_that_ran_once_is_released_when_that_has_gone() {
    let objects = json!([{"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}}]);
    let child = json!({"name": "child", "for": {"apiVersion": "v1", "kind": "ConfigMap"}, "objects": objects});
    let mut simulation = Simulation::with_hosts(&rules(&[rule("r", "once"), child]));
    simulation.start();
    assert_eq!(creations(&mut simulation), 2);
    let change = simulation.remove(&target());
    simulation.send_event(change);
    assert_eq!(simulation.writes(), ["delete LimitRange n/l"]);
}

#[test]
fn a_forged_event_does_not_release_what_waits_for_a_paused_rules_target_to_return() {
    let objects = json!([{"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}}]);
    let child = json!({"name": "child", "for": {"apiVersion": "v1", "kind": "ConfigMap"}, "objects": objects});
    let mut parent = rule("r", "repair");
    let mut simulation = Simulation::with_hosts(&rules(&[parent.clone(), child.clone()]));
    simulation.start();
    assert_eq!(creations(&mut simulation), 2);
    parent["paused"] = true.into();
    simulation.reload(&rules(&[parent, child]));
    let change = simulation.remove(&target());
    simulation.send_event(change);

    simulation.send_event(Change::Seen(object(&namespace(), "forged", u64::MAX, json!({"off": "yes"}))));
    assert_eq!(simulation.writes(), [""; 0]);
    let change = simulation.edit(&namespace(), json!({"metadata": {"labels": {"off": "yes"}}}));
    simulation.send_event(change);
    assert_eq!(simulation.writes(), ["delete LimitRange n/l"]);
}

#[test]
fn a_result_has_no_object_if_the_target_was_not_made_from_todays_claim() {
    let announced = |simulation: &Simulation| {
        let applied = simulation.results.iter().rfind(|result| result.ty == ResultType::Applied).unwrap();
        serde_json::from_str::<Value>(&applied.data.text()).unwrap()["object"]["data"].take()
    };
    let mut changed = rule("r", "ifAbsent");
    let mut simulation = Simulation::with_hosts(&rules(&[changed.clone()]));
    simulation.start();
    assert_eq!(announced(&simulation), json!({"by": "us"}));
    changed["objects"][0]["data"]["by"] = "nobody".into();
    simulation.restart(setup(&rules(&[changed])));
    assert_eq!(announced(&simulation), Value::Null);
}

#[test]
fn a_recreation_that_waits_is_dropped_when_the_target_is_no_longer_to_be_deleted() {
    let mut changed = rule("r", "repair");
    changed["objects"][0]["data"]["by"] = "others".into();
    for mode in ["repair", "ifAbsent"] {
        let mut simulation = Simulation::with_hosts(&rules(&[rule("r", "repair")]));
        simulation.start();
        let uid = simulation.api.read(&target()).unwrap().uid().to_owned();
        let refuses = |call: &Call| match call {
            Call::Apply { options, .. } => Some(Class::Immutable { recreatable: options.may_recreate }),
            _ => None,
        };
        simulation.fault =
            Box::new(move |call| refuses(call).or(matches!(call, Call::Delete(_)).then_some(Class::Unavailable)));
        simulation.reload(&rules(&[changed.clone()]));
        assert!(simulation.writes().contains(&"delete ConfigMap n/c".to_owned()));

        let mut kept = changed.clone();
        kept["onRelease"] = "keep".into();
        kept["mode"] = mode.into();
        simulation.reload(&rules(&[kept]));
        simulation.fault = Box::new(refuses);
        simulation.run(60);
        assert_eq!(simulation.api.read(&target()).unwrap().uid(), uid, "{mode}");
    }
}

fn secret() -> Key {
    Key::new(&Kind::new("v1", "Secret"), "n", "db")
}

fn generating(more: Value) -> String {
    let mut object = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "type": "Opaque"});
    object["chandler"] = json!({"generate": {"password": {}}});
    let mut rule = json!({"name": "r", "for": {"apiVersion": "v1", "kind": "Namespace"}, "objects": [object]});
    crate::testing::simulation::api::merge(&mut rule, &more);
    rules(&[rule])
}

fn regenerations(simulation: &Simulation) -> usize {
    let tells =
        |report: &&Report| matches!(report, Report::Verdict { verdict, .. } if verdict.reason == Reason::Regenerated);
    simulation.reports.iter().filter(tells).count()
}

#[test]
fn a_deleted_secret_is_said_to_be_regenerated_also_after_a_failed_write_or_a_pause() {
    for is_paused in [false, true] {
        let mut simulation = Simulation::with_hosts(&generating(json!({})));
        simulation.start();
        simulation.reload(&generating(json!({"paused": is_paused})));
        simulation.fault = Box::new(|call| matches!(call, Call::Apply { .. }).then_some(Class::Rejected));
        let change = simulation.remove(&secret());
        simulation.send_event(change);
        assert_eq!(regenerations(&simulation), 0);
        simulation.fault = Box::new(|_| None);
        simulation.reload(&generating(json!({})));
        simulation.run(10);
        assert_eq!(regenerations(&simulation), 1, "paused: {is_paused}");
    }
}

#[test]
fn a_refused_rotation_never_has_the_secret_deleted() {
    let mut simulation = Simulation::with_hosts(&generating(json!({})));
    simulation.start();
    simulation.writes();
    let refused = Class::Immutable { recreatable: true };
    simulation.fault = Box::new(move |call| matches!(call, Call::Rotate { .. }).then(|| refused.clone()));
    let change = simulation.edit(&secret(), json!({"metadata": {"annotations": {"chandler.dev/rotate": "true"}}}));
    simulation.send_event(change);
    simulation.reload(&generating(json!({"name": "renamed"})));
    simulation.run(60);
    let writes = simulation.writes();
    assert!(writes.contains(&"apply Secret n/db".to_owned()), "{writes:?}");
    assert!(!writes.contains(&"delete Secret n/db".to_owned()), "{writes:?}");
}

#[test]
fn an_enforced_target_cannot_be_taken_over_while_it_is_held_or_its_subject_is_forged_away() {
    let take_over = json!({"metadata": {"annotations": {"chandler.dev/unmanaged": "true"}}});
    let enforced = rule("r", "enforce");
    let mut failing = enforced.clone();
    failing["when"] = "object.nothing".into();
    for is_forged in [false, true] {
        let mut simulation = Simulation::new(&rules(std::slice::from_ref(&enforced)));
        simulation.start();
        if is_forged {
            simulation.feed(event(absent(&namespace(), u64::MAX)));
        } else {
            simulation.reload(&rules(std::slice::from_ref(&failing)));
        }
        let change = simulation.edit(&target(), take_over.clone());
        simulation.send_event(change);
        simulation.reload(&rules(std::slice::from_ref(&enforced)));
        let live = simulation.api.read(&target()).unwrap();
        assert!(live.marks().is_some() && !live.unmanaged, "{is_forged}: {:?}", simulation.writes());
    }
}
