//! The writer, against a simulated cluster.

use super::scripted::Simulation;
use super::*;

fn subject(name: &str) -> Key {
    Key::new(&account(), "n", name)
}

fn target() -> Key {
    Key::new(&config_map(), "n", "x")
}

/// A settled cluster in which the subject `s` has its target.
fn settled() -> Simulation {
    let mut simulation = Simulation::new("");
    simulation.put(&subject("s"), json!({"wants": "x"}));
    simulation.start();
    assert_eq!(simulation.writes(), ["apply ConfigMap n/x"]);
    simulation.results.clear();
    simulation
}

fn forbidden() -> Class {
    Class::Forbidden(Permission { verb: "list".into(), resource: "things".into() })
}

#[test]
fn a_forged_event_of_any_sort_causes_no_write() {
    let forged = |key: &Key, labels| Change::Seen(object(key, "forged", u64::MAX, labels));
    for change in [
        forged(&subject("other"), json!({"wants": "y"})),
        forged(&subject("a"), json!({"wants": "x", "says": "2"})),
        forged(&subject("s"), json!({})),
        forged(&Key::new(&service(), "n", "x"), json!({})),
        forged(&Key::new(&service(), "n", "unrelated"), json!({"lit": "on"})),
        forged(&target(), json!({})),
        absent(&subject("s"), u64::MAX),
        absent(&target(), u64::MAX),
    ] {
        let mut simulation = settled();
        simulation.send_event(change.clone());
        simulation.run(30);
        assert_eq!((simulation.writes(), &simulation.results), (vec![], &vec![]), "{change:?}");
    }
}

#[test]
fn a_claim_that_a_lost_event_brought_back_stops_the_deletion() {
    let mut simulation = settled();
    simulation.put(&subject("s"), json!({}));
    simulation.fault = Box::new(|call| matches!(call, Call::Delete(_)).then_some(Class::Unavailable));
    simulation.start();
    simulation.writes();
    simulation.put(&subject("s"), json!({"wants": "x"}));
    simulation.fault = Box::new(|_| None);
    simulation.run(60);
    assert!(simulation.writes().is_empty() && simulation.api.objects.contains_key(&target()));
}

#[test]
fn nothing_is_released_while_a_kind_that_it_depends_on_is_not_listed() {
    for class in [Class::Unavailable, Class::KindMissing, forbidden()] {
        let mut simulation = settled();
        simulation.remove(&subject("s"));
        simulation.fault = Box::new(move |call| {
            matches!(call, Call::List { spec, .. } if spec.kind == account()).then(|| class.clone())
        });
        simulation.start();
        simulation.run(3600);
        assert_eq!(simulation.writes(), [""; 0]);
        simulation.fault = Box::new(|_| None);
        simulation.run(601);
        assert_eq!(simulation.writes(), ["delete ConfigMap n/x"]);
    }
}

#[test]
fn a_hold_stops_writes_and_releases_also_after_a_restart() {
    for says in ["hold", "error"] {
        let mut simulation = settled();
        let change = simulation.put(&subject("s"), json!({"wants": "x", "says": says}));
        simulation.send_event(change);
        simulation.start();
        simulation.run(3600);
        assert_eq!(simulation.writes(), [""; 0]);
        let change = simulation.put(&subject("s"), json!({}));
        simulation.send_event(change);
        assert_eq!(simulation.writes(), ["delete ConfigMap n/x"]);
    }
}

#[test]
fn a_shared_target_is_released_with_its_last_claim() {
    let mut simulation = settled();
    let change = simulation.put(&subject("t"), json!({"wants": "x"}));
    simulation.send_event(change);
    for name in ["s", "t"] {
        assert!(simulation.api.objects.contains_key(&target()));
        let change = simulation.remove(&subject(name));
        simulation.send_event(change);
    }
    assert_eq!(simulation.writes(), ["apply ConfigMap n/x", "apply ConfigMap n/x", "delete ConfigMap n/x"]);
}

#[test]
fn targets_of_a_planner_that_went_away_while_the_worker_was_down_are_released() {
    let mut simulation = settled();
    simulation.restart(
        Setup::load(&Source { name: "test".into(), text: "brokers: {env: {}}\nexports: {enabled: false}".into() })
            .unwrap(),
    );
    assert_eq!(simulation.writes(), ["delete ConfigMap n/x"]);
    assert!(simulation.api.state.kinds.targets.is_empty() && simulation.engine.mirror.spec(&config_map()).is_none());
}

#[test]
fn a_target_whose_name_is_taken_in_the_middle_of_its_recreation_is_announced_as_gone() {
    let mut simulation = settled();
    let is_update = |call: &Call| matches!(call, Call::Apply { body, .. } if body["metadata"]["uid"].is_string());
    simulation.fault = Box::new(move |call| is_update(call).then_some(Class::Immutable { recreatable: true }));
    simulation.stalls = Box::new(move |call| matches!(call, Call::Apply { .. }) && !is_update(call));
    let change = simulation.put(&subject("s"), json!({"wants": "x", "says": "2"}));
    simulation.send_event(change);
    simulation.run(10);
    assert_eq!(simulation.writes(), ["apply ConfigMap n/x", "delete ConfigMap n/x"]);
    simulation.put(&target(), json!({}));
    simulation.resume();
    let results: Vec<_> = simulation.results.iter().map(|result| result.ty).collect();
    assert_eq!(results, [ResultType::Released, ResultType::Raised]);
}

#[test]
fn a_held_target_whose_kind_is_listed_only_after_the_full_announcement_still_gets_a_result() {
    let mut simulation = settled();
    simulation.put(&subject("s"), json!({"wants": "x", "says": "hold"}));
    let is_listing = |call: &Call| matches!(call, Call::List { spec, .. } if spec.kind == config_map());
    simulation.fault = Box::new(move |call| is_listing(call).then(forbidden));
    simulation.start();
    assert_eq!(simulation.results.drain(..).map(|result| result.ty).collect::<Vec<_>>(), [ResultType::Complete]);
    simulation.fault = Box::new(|_| None);
    simulation.run(700);
    let results: Vec<_> = simulation.results.iter().map(|result| (result.ty, &result.about, &result.id)).collect();
    assert_eq!(results, [(ResultType::Applied, &target(), &None)]);
}

#[test]
fn somebody_elses_object_is_left_alone_and_its_event_is_refreshed_until_it_goes() {
    let mut simulation = Simulation::new("");
    simulation.put(&subject("s"), json!({"wants": "x"}));
    simulation.put(&target(), json!({}));
    simulation.start();
    assert_eq!(simulation.writes(), ["apply ConfigMap n/x", "notify n NotOurs"], "the create finds the name taken");
    simulation.run(3700);
    assert_eq!(simulation.writes(), ["notify n NotOurs"; 2]);
    simulation.remove(&target());
    simulation.run(7200);
    assert_eq!(simulation.writes(), ["apply ConfigMap n/x"]);
}

#[test]
fn a_kind_that_cannot_be_listed_is_kept_up_by_get() {
    let mut simulation = Simulation::new("");
    simulation.put(&subject("s"), json!({"wants": "x"}));
    simulation.fault =
        Box::new(|call| matches!(call, Call::List { spec, .. } if spec.kind == config_map()).then(forbidden));
    simulation.start();
    simulation.start();
    simulation.remove(&target());
    simulation.run(601);
    assert_eq!(simulation.writes(), ["apply ConfigMap n/x"; 2]);
}

#[test]
fn a_target_that_was_taken_over_and_deleted_is_not_recreated_for_five_minutes() {
    let mut simulation = settled();
    let mut value = simulation.api.objects[&target()].clone();
    value["metadata"]["annotations"]["chandler.dev/unmanaged"] = "true".into();
    let annotated = simulation.api.store(&target(), value);
    simulation.send_event(Change::Seen(annotated));
    let change = simulation.remove(&target());
    simulation.send_event(change);
    simulation.run(295);
    assert_eq!(simulation.writes(), ["unmark ConfigMap n/x"]);
    simulation.run(10);
    assert_eq!(simulation.writes(), ["apply ConfigMap n/x"]);
}

#[test]
fn a_failing_target_backs_off_to_a_cap_and_is_announced_once() {
    let mut simulation = settled();
    simulation.fault = Box::new(|call| matches!(call, Call::Apply { .. }).then_some(Class::Rejected));
    let change = simulation.put(&subject("s"), json!({"wants": "x", "says": "2"}));
    simulation.send_event(change);
    simulation.run(600);
    simulation.writes();
    simulation.run(1080);
    assert_eq!(simulation.writes(), ["apply ConfigMap n/x"; 9]);
    simulation.fault = Box::new(|_| None);
    simulation.run(120);
    assert_eq!(
        simulation.results.iter().map(|result| result.ty).collect::<Vec<_>>(),
        [ResultType::Failed, ResultType::Raised, ResultType::Applied, ResultType::Cleared]
    );
}

#[test]
fn an_immutable_change_recreates_only_what_would_then_be_accepted_and_is_never_retried() {
    for (recreatable, expected) in [
        (true, &["apply ConfigMap n/x", "delete ConfigMap n/x", "apply ConfigMap n/x"][..]),
        (false, &["apply ConfigMap n/x", "notify n Immutable"]),
    ] {
        let mut simulation = settled();
        let is_update = |call: &Call| matches!(call, Call::Apply { body, .. } if body["metadata"]["uid"].is_string());
        simulation.fault = Box::new(move |call| is_update(call).then_some(Class::Immutable { recreatable }));
        let change = simulation.put(&subject("s"), json!({"wants": "x", "says": "2"}));
        simulation.send_event(change);
        simulation.run(1500);
        assert_eq!(simulation.writes(), expected);
    }
}

#[test]
fn a_writer_whose_lease_has_run_out_writes_nothing_until_it_is_renewed() {
    let mut simulation = settled();
    simulation.engine.renew_lead(simulation.now);
    let change = simulation.remove(&target());
    simulation.send_event(change);
    simulation.run(60);
    assert_eq!(simulation.writes(), [""; 0]);
    simulation.engine.renew_lead(simulation.now + std::time::Duration::from_secs(10));
    simulation.run(2);
    assert_eq!(simulation.writes(), ["apply ConfigMap n/x"]);
}

#[test]
fn the_writer_forgets_what_has_gone() {
    let mut simulation = Simulation::new("brokers: {onRelease: delete}\ncluster: {maxDeletes: 1000}");
    simulation.start();
    let before = simulation.engine.footprint();
    for n in 0..200 {
        let namespace = Key::of_namespace(&format!("n{n}"));
        let change = simulation.put(&namespace, selected());
        simulation.send_event(change);
        let change = simulation.remove(&namespace);
        simulation.send_event(change);
    }
    assert_eq!(simulation.writes().len(), 400);
    simulation.run(3700);
    assert_eq!(simulation.engine.footprint(), before);
}
