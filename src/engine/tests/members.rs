//! An engine that is one of a fleet, and follows its orders.

use super::scripted::{Simulation, rules};
use super::*;
use crate::schedule::DeletionOrder;

fn member_setup(config: &str, env: &str) -> Arc<Setup> {
    let source = Source { name: "test".into(), text: config.into() };
    let mut entry = crate::settings::Fleet::default().entry_for("a");
    entry.access = Access::Write;
    entry.labels.insert("env".into(), env.into());
    Setup::of_file(&source.parse().unwrap().for_member(&entry), &source).unwrap()
}

fn note_rule(says: &str, rollout: Value) -> String {
    let note = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "note"}, "data": {"says": says}});
    let subjects = json!({"apiVersion": "v1", "kind": "Namespace", "selector": "team"});
    rules(&[json!({"name": "note", "for": subjects, "objects": [note], "rollout": rollout})])
}

/// With the namespaces `n0` to `n2`, and their notes.
fn member(env: &str) -> Simulation {
    let mut simulation = Simulation::new("{}");
    for number in 0..3 {
        simulation.put(&Key::of_namespace(&format!("n{number}")), json!({"team": "a"}));
    }
    simulation.restart(member_setup(&note_rule("old", Value::Null), env));
    simulation.run(5);
    simulation.calls.clear();
    simulation
}

fn leave_team(simulation: &mut Simulation, namespace: &str) {
    let change = simulation.put(&Key::of_namespace(namespace), json!({}));
    simulation.send_event(change);
    simulation.run(5);
}

fn order(simulation: &mut Simulation, order: DeletionOrder) -> Vec<String> {
    simulation.feed(Input::Orders(Orders { deletions: [("note".to_owned(), order)].into(), ..Orders::default() }));
    simulation.run(5);
    simulation.writes().into_iter().filter(|write| !write.starts_with("notify")).collect()
}

fn serial(simulation: &Simulation) -> u64 {
    simulation.engine.waiting_deletions().unwrap()["note"].serial
}

#[test]
fn a_deletion_waits_quietly_for_an_order_that_covers_it() {
    let mut simulation = member("dev");
    leave_team(&mut simulation, "n0");
    let first = serial(&simulation);
    leave_team(&mut simulation, "n1");
    let is_held =
        |simulation: &Simulation| simulation.engine.verdict_counts().get(&("note", Reason::DeletionHeld)).copied();
    assert_eq!((simulation.writes(), is_held(&simulation)), (vec![], None));
    assert_eq!(order(&mut simulation, DeletionOrder::Pass(first)), ["delete ConfigMap n0/note"]);
    assert_eq!((order(&mut simulation, DeletionOrder::Hold), is_held(&simulation)), (vec![], Some(1)));

    // An order for the last writer lets nothing go.
    let second = serial(&simulation);
    simulation.feed(Input::StepDown);
    simulation.feed(Input::Lead(simulation.api.state.clone(), None));
    simulation.run(5);
    assert_eq!(order(&mut simulation, DeletionOrder::Approve(second)), [""; 0]);
    let third = serial(&simulation);
    assert_eq!(order(&mut simulation, DeletionOrder::Approve(third)), ["delete ConfigMap n1/note"]);
}

#[test]
fn the_clusters_own_brake_holds_what_the_fleet_passes_and_not_what_it_approves() {
    for (is_approved, deleted) in [(false, 0), (true, 3)] {
        let mut simulation = member("dev");
        simulation.feed(Input::Setup(member_setup("cluster: {maxDeletes: 2}", "dev")));
        simulation.run(5);
        let all = serial(&simulation);
        let writes =
            order(&mut simulation, if is_approved { DeletionOrder::Approve(all) } else { DeletionOrder::Pass(all) });
        assert_eq!(writes.len(), deleted, "{writes:?}");
    }
}

#[test]
fn a_wave_of_clusters_soaks_where_it_selects_and_no_cluster_goes_on_before_the_fleet() {
    let changed = note_rule("new", json!({"waves": [{"clusters": "env=dev"}], "soak": "1m"}));
    for (env, in_first_wave) in [("dev", 3), ("prod", 0)] {
        let mut simulation = member(env);
        simulation.feed(Input::Setup(member_setup(&changed, env)));
        let report = |simulation: &Simulation| simulation.engine.rollouts(simulation.now).remove(0);
        simulation.run(30);
        assert_eq!(simulation.writes().len(), in_first_wave);
        assert_eq!(matches!(report(&simulation).step, RolloutStep::Soaking(_)), env == "dev");
        simulation.run(300);
        assert_eq!((simulation.writes().len(), report(&simulation).step), (0, RolloutStep::AwaitingClusters));
        simulation.feed(Input::Orders(Orders {
            open_waves: [(report(&simulation).revision, 2)].into(),
            ..Orders::default()
        }));
        simulation.run(5);
        assert_eq!((simulation.writes().len(), report(&simulation).step), (3 - in_first_wave, RolloutStep::Complete));
    }
}

#[test]
fn a_wave_does_not_pass_while_its_deletions_wait_for_the_fleet() {
    let mut simulation = member("dev");
    let change = simulation.put(&Key::of_namespace("n0"), json!({"team": "a", "ring": "canary"}));
    simulation.send_event(change);
    let mut removing: Value = serde_json::from_str(&note_rule("old", json!({"waves": ["ring=canary"]}))).unwrap();
    removing["rules"][0]["when"] = "false".into();
    simulation.feed(Input::Setup(member_setup(&removing.to_string(), "dev")));
    simulation.run(30);
    let standing = |simulation: &Simulation| {
        let report = simulation.engine.rollouts(simulation.now).remove(0);
        (report.step, report.waves_begun, simulation.engine.waiting_deletions().unwrap()["note"].targets)
    };
    assert_eq!(standing(&simulation), (RolloutStep::Writing, 1, 1));
    let canary = serial(&simulation);
    assert_eq!(order(&mut simulation, DeletionOrder::Pass(canary)), ["delete ConfigMap n0/note"]);
    assert_eq!(standing(&simulation), (RolloutStep::Writing, 2, 2));
}
