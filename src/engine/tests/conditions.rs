//! What `statusCondition` says, and when.

use std::time::Duration;

use super::scripted::{Simulation, rules};
use super::*;
use crate::object::Condition;
use crate::object::marks::MAX_CLAIMANTS;

const APPLIED: &str = "set Namespace n (condition Provisioned) to Applied";

/// A rule with the condition, which gives each Namespace a ConfigMap of the rule's name.
fn rule(name: &str, more: Value) -> Value {
    let mut rule = json!({
        "name": name,
        "statusCondition": "Provisioned",
        "for": {"apiVersion": "v1", "kind": "Namespace"},
        "objects": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}],
    });
    crate::testing::simulation::api::merge(&mut rule, &more);
    rule
}

fn namespace() -> Key {
    Key::of_namespace("n")
}

/// The condition's status and reason.
fn said(simulation: &Simulation, subject: &Key) -> Option<String> {
    let condition = Condition::find(&simulation.api.objects[subject], "Provisioned")?;
    Some(format!("{} {}", condition["status"].as_str()?, condition["reason"].as_str()?))
}

fn settled(all: &[Value]) -> Simulation {
    let mut simulation = Simulation::with_hosts(&rules(all));
    simulation.start();
    assert_eq!(simulation.writes().last().unwrap(), APPLIED);
    simulation
}

#[test]
fn a_trigger_whose_broker_exists_has_a_true_condition() {
    let mut simulation = Simulation::with_hosts("brokers: {statusCondition: Provisioned}");
    let trigger = Key::new(&Kind::new("eventing.knative.dev/v1", "Trigger"), "n", "t");
    simulation.store(&trigger, json!({"metadata": {}, "spec": {"broker": "b"}}));
    simulation.start();
    assert_eq!(said(&simulation, &trigger).unwrap(), "False BrokerMissing");
    let change = simulation.put(&Key::new(Kind::broker(), "n", "b"), json!({}));
    simulation.send_event(change);
    assert_eq!(said(&simulation, &trigger).unwrap(), "True Applied");
}

#[test]
fn a_condition_stops_naming_a_missing_broker_that_a_failed_rollouts_trigger_no_longer_awaits() {
    let config = "brokers: {name: default, statusCondition: Provisioned, rollout: {waves: [ring=canary], soak: 1m}}";
    let mut simulation = Simulation::with_hosts(config);
    simulation.put(&Key::new(Kind::broker(), "n", "default"), json!({}));
    simulation.put(&namespace(), json!({"ring": "canary"}));
    let trigger = Key::new(&Kind::new("eventing.knative.dev/v1", "Trigger"), "n", "t");
    simulation.store(&trigger, json!({"metadata": {}}));
    simulation.start();
    simulation.run(200);
    simulation.reload(&config.replace("default", "b"));
    simulation.run(10);
    let message = |simulation: &Simulation| {
        Condition::find(&simulation.api.objects[&trigger], "Provisioned").unwrap()["message"].to_string()
    };
    assert_eq!(said(&simulation, &trigger).unwrap(), "False RolloutFailed");
    assert!(message(&simulation).starts_with("\"Broker n/b does not exist."), "{}", message(&simulation));

    let change = simulation.edit(&namespace(), json!({"metadata": {"labels": {"ring": "main"}}}));
    simulation.send_event(change);
    simulation.run(10);
    assert!(message(&simulation).contains("has stopped here"), "{}", message(&simulation));
}

#[test]
fn a_shared_condition_is_not_true_while_one_of_its_planners_cannot_plan() {
    let looks = json!({"lookups": ["services/v1"], "when": "lookup('v1', 'Service', 'n', 's') == null"});
    let mut simulation = Simulation::with_hosts(&rules(&[rule("a", json!({})), rule("b", looks)]));
    simulation.fault = Box::new(|call| {
        matches!(call, Call::List { spec, .. } if spec.kind == service()).then_some(Class::Unavailable)
    });
    simulation.start();
    simulation.run(10);
    assert_eq!(simulation.writes(), ["apply ConfigMap n/a"]);
    simulation.fault = Box::new(|_| None);
    simulation.run(120);
    assert_eq!(simulation.writes(), ["apply ConfigMap n/b", APPLIED]);
}

#[test]
fn a_shared_condition_waits_for_a_planner_that_has_yet_to_plan_the_subject() {
    let between = (0..20).map(|number| rule(&format!("b{number}"), json!({"statusCondition": null, "when": "false"})));
    let all: Vec<Value> = [rule("a", json!({}))].into_iter().chain(between).chain([rule("z", json!({}))]).collect();
    let mut simulation = settled(&all);
    simulation.engine.work_in_slices_of(1);
    let change = simulation.put(&Key::of_namespace("m"), json!({}));
    simulation.send_event(change);
    simulation.run(1);
    let expected = ["apply ConfigMap m/a", "apply ConfigMap m/z", "set Namespace m (condition Provisioned) to Applied"];
    assert_eq!(simulation.writes(), expected);
}

#[test]
fn a_condition_tells_of_one_rules_error_when_the_other_rule_has_gone() {
    let mut simulation = settled(&[rule("a", json!({})), rule("b", json!({}))]);
    simulation.reload(&rules(&[rule("a", json!({"when": "object.metadata.labels.missing == 'x'"}))]));
    assert_eq!(said(&simulation, &namespace()).unwrap(), "False RuleError");
}

#[test]
fn a_condition_keeps_a_paused_planner_that_has_stopped_selecting_the_subject() {
    let mut simulation = settled(&[rule("a", json!({})), rule("b", json!({}))]);
    simulation.reload(&rules(&[rule("a", json!({})), rule("b", json!({"paused": true, "when": "false"}))]));
    simulation.run(10);
    assert_eq!(simulation.writes(), [""; 0]);
}

#[test]
fn a_target_that_an_earlier_writer_made_once_is_recorded_before_the_condition_is_true() {
    let mut simulation = Simulation::with_hosts(&rules(&[rule("a", json!({"mode": "once"}))]));
    simulation.stalls = Box::new(|call| matches!(call, Call::Patch { .. }));
    simulation.start();
    assert_eq!(simulation.writes(), ["apply ConfigMap n/a"]);
    simulation.stalls = Box::new(|_| false);
    simulation.engine = Engine::new(simulation.engine.setup.clone(), Access::Write, simulation.now);
    simulation.engine.work_in_slices_of(6000);
    simulation.feed(Input::Lead(simulation.api.state.clone(), None));
    simulation.run(2);
    assert_eq!(simulation.writes(), ["patch Namespace n (record a)", APPLIED]);
}

#[test]
fn many_targets_that_events_have_changed_are_fetched_side_by_side_for_their_condition() {
    let objects = json!([{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "${item}"}}]);
    let names: Vec<String> = (0..20).map(|number| format!("c{number}")).collect();
    let many = rule("a", json!({"forEach": json!(names).to_string(), "objects": objects}));
    let mut simulation = settled(&[many]);
    for name in &names {
        let change = simulation.edit(&Key::new(&config_map(), "n", name), json!({"status": {"is": "running"}}));
        simulation.feed(event(change));
    }
    simulation.stalls = Box::new(|call| matches!(call, Call::Get(key) if *key.kind() == config_map()));
    let change = simulation.edit(&namespace(), json!({"status": null}));
    simulation.send_event(change);
    assert!(simulation.stalled.len() > 1 && said(&simulation, &namespace()).is_none());
    simulation.resume();
    simulation.run(1);
    assert_eq!(simulation.writes(), [APPLIED]);
}

#[test]
fn a_forged_rival_changes_no_condition() {
    let data = json!({"says": "${object.metadata.name}"});
    let objects = json!([{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": data}]);
    let subjects = json!({"kind": "ServiceAccount"});
    let mut simulation = Simulation::with_hosts(&rules(&[rule("a", json!({"for": subjects, "objects": objects}))]));
    let subject = Key::new(&account(), "n", "s");
    simulation.put(&subject, json!({}));
    simulation.start();
    assert_eq!(said(&simulation, &subject).unwrap(), "True Applied");
    simulation.writes();

    let metadata = json!({
        "namespace": "n", "name": "rival", "uid": "forged", "resourceVersion": "999",
        "creationTimestamp": "1960-01-01T00:00:00Z",
    });
    simulation.stalls = Box::new(|call| matches!(call, Call::Get(key) if key.name() == "rival"));
    simulation.send_event(Change::Seen(Arc::new(Object::parse(&account(), json!({"metadata": metadata})).unwrap())));
    simulation.run(10);
    simulation.resume();
    assert_eq!(simulation.writes(), [""; 0]);
}

#[test]
fn a_slow_write_makes_the_condition_pending_also_if_the_worker_was_frozen_when_that_fell_due() {
    let mut simulation = settled(&[rule("a", json!({}))]);
    simulation.stalls = Box::new(|call| matches!(call, Call::Apply { .. }));
    let change = simulation.remove(&Key::new(&config_map(), "n", "a"));
    simulation.send_event(change);
    assert_eq!(said(&simulation, &namespace()).unwrap(), "True Applied");
    simulation.now += Duration::from_secs(10);
    simulation.run(1);
    assert_eq!(said(&simulation, &namespace()).unwrap(), "False Pending");
    simulation.resume();
    assert_eq!(said(&simulation, &namespace()).unwrap(), "True Applied");
}

#[test]
fn a_slow_comparison_of_a_secret_after_a_restart_changes_no_condition() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "b"}});
    let mut simulation = settled(&[rule("a", json!({"objects": [secret]}))]);
    simulation.stalls = Box::new(|call| matches!(call, Call::Compare { .. }));
    simulation.start();
    simulation.run(10);
    assert_eq!(simulation.stalled.len(), 1);
    simulation.resume();
    assert_eq!(simulation.writes(), [""; 0]);
}

#[test]
fn a_slow_look_at_somebody_elses_object_after_a_resync_changes_no_condition() {
    let objects = json!([{"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}}]);
    let mut simulation = Simulation::with_hosts(&rules(&[rule("a", json!({"mode": "ifAbsent", "objects": objects}))]));
    simulation.put(&Key::new(&Kind::new("v1", "LimitRange"), "n", "l"), json!({}));
    simulation.start();
    // The create finds the name taken.
    assert_eq!(simulation.writes(), ["apply LimitRange n/l", APPLIED]);
    simulation.stalls = Box::new(|call| matches!(call, Call::Get(key) if key.name() == "l"));
    simulation.run(700);
    assert_eq!(simulation.stalled.len(), 1);
    simulation.resume();
    assert_eq!(simulation.writes(), [""; 0]);
}

#[test]
fn a_forged_event_that_hides_a_released_condition_does_not_leave_it_behind() {
    let mut simulation = Simulation::with_hosts(&rules(&[rule("a", json!({}))]));
    simulation.start();
    simulation.fault = Box::new(|call| matches!(call, Call::SetCondition { .. }).then_some(Class::Unavailable));
    simulation.reload("");
    simulation.fault = Box::new(|call| matches!(call, Call::SetCondition { .. }).then_some(Class::Rejected));
    simulation.run(60);
    let uid = simulation.api.read(&namespace()).unwrap().uid().to_owned();
    simulation.send_event(Change::Seen(object(&namespace(), &uid, u64::MAX, json!({}))));
    simulation.fault = Box::new(|_| None);
    simulation.run(1300);
    assert_eq!(said(&simulation, &namespace()), None);
    assert!(simulation.api.state.kinds.hosts.is_empty());
}

/// The rule also labels the ServiceAccount `s`.
fn patching(objects: Value) -> String {
    let patch = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "s", "labels": {"a": "b"}}});
    rules(&[rule("a", json!({"objects": objects, "patches": [patch]}))])
}

#[test]
fn a_restart_leaves_a_condition_that_is_false_for_two_reasons() {
    let objects = json!([{"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}}]);
    let mut simulation = Simulation::with_hosts(&patching(objects));
    simulation.put(&Key::new(&Kind::new("v1", "LimitRange"), "n", "l"), json!({}));
    simulation.start();
    simulation.run(5);
    assert_eq!(said(&simulation, &namespace()).unwrap(), "False NotOurs");
    simulation.writes();
    simulation.stalls = Box::new(|call| matches!(call, Call::Get(key) if key.name() == "l"));
    simulation.start();
    simulation.resume();
    simulation.run(5);
    assert_eq!(simulation.writes(), ["notify n NotOurs"]);
}

#[test]
fn a_condition_does_not_repeat_why_a_target_was_left_alone_that_is_now_being_written() {
    let mut simulation = Simulation::with_hosts(&patching(json!([])));
    simulation.start();
    assert_eq!(said(&simulation, &namespace()).unwrap(), "False Waiting");
    simulation.stalls = Box::new(|call| matches!(call, Call::Patch { .. }));
    let change = simulation.put(&Key::new(&account(), "n", "s"), json!({}));
    simulation.send_event(change);
    simulation.run(5);
    assert_eq!(said(&simulation, &namespace()).unwrap(), "False Pending");
}

#[test]
fn a_target_that_does_not_become_ready_makes_the_condition_false() {
    let mut simulation = Simulation::with_hosts("brokers: {statusCondition: Provisioned}");
    simulation.put(&namespace(), selected());
    simulation.start();
    simulation.run(305);
    assert_eq!(said(&simulation, &namespace()).unwrap(), "False NotReady");
}

#[test]
fn a_stack_keeps_the_rest_of_its_status_while_it_cannot_be_planned() {
    let [kabanero, stack] =
        ["Kabanero", "Stack"].map(|name| Key::new(&Kind::in_any_version("kabanero.io/v1alpha2", name), "n", "x"));
    let mut simulation = Simulation::with_hosts("pipelines: {enabled: true, controlNamespaces: ['n']}");
    simulation.store(&kabanero, json!({"metadata": {}, "spec": {}}));
    let managed_fields =
        json!([{"manager": "tenant", "operation": "Update", "fieldsV1": {"f:spec": {"f:versions": {}}}}]);
    let spec = json!({"versions": [{"version": "1.0"}]});
    simulation.store(&stack, json!({"metadata": {"managedFields": managed_fields}, "spec": spec}));
    simulation.start();
    simulation.run(5);
    let versions = simulation.api.objects[&stack]["status"]["versions"].clone();
    assert_eq!(versions[0]["version"], "1.0");

    let is_listing = move |call: &Call| matches!(call, Call::List { spec, .. } if spec.kind == *kabanero.kind());
    simulation.fault = Box::new(move |call| is_listing(call).then_some(Class::Unavailable));
    simulation.start();
    simulation.run(10);
    let live = &simulation.api.objects[&stack];
    assert_eq!(Condition::find(live, "Ready").unwrap()["reason"], "Held");
    assert_eq!(live["status"]["versions"], versions);
}

#[test]
fn somebody_elses_object_does_only_for_the_rule_that_says_so_whichever_rule_wins() {
    let claiming = |name: &str, mode: &str| {
        let objects =
            json!([{"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": {"by": name}}]);
        rule(
            name,
            json!({"mode": mode, "objects": objects, "statusCondition": if name == "a" { None } else { Some("Provisioned") }}),
        )
    };
    for (winners_mode, mode, expected) in
        [("ifAbsent", "repair", "False NotOurs"), ("repair", "ifAbsent", "True Applied")]
    {
        let mut simulation = Simulation::with_hosts(&rules(&[claiming("a", winners_mode), claiming("b", mode)]));
        simulation.put(&Key::new(&Kind::new("v1", "LimitRange"), "n", "l"), json!({}));
        simulation.start();
        simulation.writes();
        simulation.stalls = Box::new(|call| matches!(call, Call::Get(key) if key.name() == "l"));
        simulation.start();
        simulation.resume();
        assert_eq!(said(&simulation, &namespace()).unwrap(), expected);
        assert!(simulation.writes().iter().all(|write| write.starts_with("notify")), "{expected}");
    }
}

#[test]
fn a_condition_becomes_true_when_an_event_ends_the_claim_that_was_in_its_way() {
    let object = json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"},
        "chandler": {"when": "lookup('v1', 'Service', 'n', 's') != null"}});
    let mut simulation =
        Simulation::with_hosts(&rules(&[rule("a", json!({"lookups": ["services/v1"], "objects": [object]}))]));
    simulation.put(&Key::new(&Kind::new("v1", "LimitRange"), "n", "l"), json!({}));
    simulation.put(&Key::new(&service(), "n", "s"), json!({}));
    simulation.start();
    simulation.run(10);
    assert!(simulation.writes().iter().any(|write| write.ends_with("to NotOurs")));
    let change = simulation.remove(&Key::new(&service(), "n", "s"));
    simulation.send_event(change);
    assert_eq!(simulation.writes(), [APPLIED]);
}

#[test]
fn a_condition_tells_of_more_rules_than_its_marks_can_name() {
    let mut all: Vec<Value> = (0..MAX_CLAIMANTS).map(|number| rule(&format!("a{number}"), json!({}))).collect();
    all.push(rule("z", json!({"when": "object.metadata.labels.needed == 'yes'"})));
    let mut simulation = Simulation::with_hosts(&rules(&all));
    simulation.start();
    simulation.run(10);
    assert_eq!(said(&simulation, &namespace()).unwrap(), "False RuleError");

    simulation.put(&Key::new(&config_map(), "n", "z"), json!({}));
    let change = simulation.edit(&namespace(), json!({"metadata": {"labels": {"needed": "yes"}}}));
    simulation.send_event(change);
    simulation.run(10);
    assert_eq!(said(&simulation, &namespace()).unwrap(), "False NotOurs");
}

#[test]
fn a_condition_keeps_to_a_lasting_reason_while_another_target_is_held_or_waits_for_plans() {
    let of_kind = |kind: &str| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "x"}});
    let former = rule("former", json!({"statusCondition": null, "objects": [of_kind("ConfigMap")]}));
    let mut simulation = Simulation::with_hosts(&rules(&[former]));
    simulation.put(&Key::new(&Kind::new("v1", "LimitRange"), "n", "x"), json!({}));
    simulation.start();
    // The failing rule may be the former one by another name, so it holds the ConfigMap.
    let failing = rule("failing", json!({"statusCondition": null, "when": "object.nothing"}));
    let both = rule("both", json!({"objects": [of_kind("ConfigMap"), of_kind("LimitRange")]}));
    simulation.reload(&rules(&[both, failing]));
    simulation.run(10);
    assert_eq!(said(&simulation, &namespace()).unwrap(), "False NotOurs");
    simulation.writes();

    simulation.engine.work_in_slices_of(1);
    for number in 0..400 {
        let change = simulation.put(&Key::of_namespace(&format!("kube-{number}")), json!({}));
        simulation.feed(event(change));
        let change = simulation.edit(&namespace(), json!({"metadata": {"labels": {"turn": number.to_string()}}}));
        simulation.feed(event(change));
        simulation.tick();
    }
    simulation.run(10);
    let rewrites = simulation.writes().into_iter().filter(|write| write.starts_with("set Namespace n "));
    assert_eq!(Vec::from_iter(rewrites), [""; 0]);
}
