//! Rule objects, in interleavings that a real cluster cannot be made to play on cue.

use std::collections::BTreeSet;

use super::scripted::Simulation;
use super::*;
use crate::testing::seeds::{self, pick};

const ON: &str = "ruleObjects: {enabled: true}";

/// Each Namespace without the label `out` gets a ConfigMap of the rule's name.
fn spec(name: &str, says: &str) -> Value {
    let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"says": says}});
    json!({"for": {"apiVersion": "v1", "kind": "Namespace", "selector": "!out"}, "objects": [target]})
}

fn put_rule(simulation: &mut Simulation, name: &str, spec: Value) -> Change {
    let key = Key::of_rule(name);
    let mut rule = simulation.api.objects.get(&key).cloned().unwrap_or_else(|| json!({}));
    rule["metadata"]["generation"] = (rule["metadata"]["generation"].as_u64().unwrap_or(0) + 1).into();
    rule["spec"] = spec;
    simulation.store(&key, rule)
}

fn install_crd(simulation: &mut Simulation) {
    simulation.api.unserved.remove(Kind::rule());
    simulation.store(&Key::of_rule_crd(), json!({}));
}

/// As the API server does it, but for the CRD's own removal. Returns the events of the Rules.
fn begin_deleting_crd(simulation: &mut Simulation) -> Vec<Change> {
    simulation.edit(&Key::of_rule_crd(), json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
    let rules: Vec<Key> = simulation.api.objects.keys().filter(|key| key.kind() == Kind::rule()).cloned().collect();
    rules.iter().map(|key| simulation.remove(key)).collect()
}

fn finish_deleting_crd(simulation: &mut Simulation) {
    simulation.remove(&Key::of_rule_crd());
    simulation.api.unserved.insert(Kind::rule().clone());
}

/// With the Rule `a` applied.
fn settled() -> Simulation {
    let mut simulation = Simulation::new(ON);
    install_crd(&mut simulation);
    put_rule(&mut simulation, "a", spec("a", "1"));
    simulation.start();
    simulation.run(5);
    assert_eq!(simulation.writes().last().unwrap(), "status Rule a Applied");
    simulation
}

fn target(simulation: &Simulation, name: &str) -> Option<Value> {
    simulation.api.objects.get(&Key::new(&config_map(), "n", name)).cloned()
}

#[test]
fn a_rule_that_goes_while_its_crd_is_being_deleted_or_is_made_anew_unseen_keeps_its_targets() {
    let mut simulation = settled();
    for event in begin_deleting_crd(&mut simulation) {
        simulation.send_event(event);
    }
    simulation.run(3600);
    assert_eq!((simulation.writes(), simulation.engine.held_batches().len()), (vec![], 1));

    let mut simulation = settled();
    begin_deleting_crd(&mut simulation);
    finish_deleting_crd(&mut simulation);
    install_crd(&mut simulation);
    simulation.run(3600);
    assert_eq!((simulation.writes(), simulation.engine.held_batches().len()), (vec![], 1));
}

#[test]
fn a_rule_that_goes_with_its_crd_keeps_its_entities_until_that_is_approved() {
    let mut simulation = Simulation::new(ON);
    install_crd(&mut simulation);
    let system = json!({"apiVersion": "backstage.io/v1alpha1", "kind": "System", "metadata": {"name": "s"}, "spec": {"owner": "o"}});
    put_rule(&mut simulation, "a", json!({"for": {"apiVersion": "v1", "kind": "Namespace"}, "entities": [system]}));
    simulation.start();
    for event in begin_deleting_crd(&mut simulation) {
        simulation.send_event(event);
    }
    finish_deleting_crd(&mut simulation);
    simulation.run(3600);
    assert_eq!(simulation.engine.catalog().iter().len(), 1);
    let digest = simulation.engine.held_batches().remove(0).digest;
    simulation.reload(&format!("{ON}\ncluster: {{approvedDeletes: [{digest}]}}"));
    simulation.run(10);
    assert_eq!(simulation.engine.catalog().iter().len(), 0);
}

#[test]
fn a_loss_ends_when_the_rules_are_back_and_deleting_one_then_releases_it() {
    let mut simulation = settled();
    begin_deleting_crd(&mut simulation);
    finish_deleting_crd(&mut simulation);
    simulation.start();
    install_crd(&mut simulation);
    let back = put_rule(&mut simulation, "a", spec("a", "1"));
    simulation.send_event(back);
    simulation.run(30);
    assert_eq!((simulation.writes(), simulation.engine.held_batches()), (vec!["status Rule a Applied".into()], vec![]));
    let gone = simulation.remove(&Key::of_rule("a"));
    simulation.send_event(gone);
    assert_eq!(simulation.writes(), ["delete ConfigMap n/a"]);
}

fn approving(simulation: &Simulation, config: &str) -> String {
    format!("{config}\ncluster: {{approvedDeletes: [{}]}}", simulation.engine.held_batches()[0].digest)
}

#[test]
fn turning_rule_objects_off_holds_and_an_approval_that_stays_in_the_config_approves_no_later_loss() {
    let mut simulation = settled();
    simulation.reload("");
    let [off, on] = ["", ON].map(|config| approving(&simulation, config));
    assert!(target(&simulation, "a").is_some());
    simulation.reload(&off);
    assert!(target(&simulation, "a").is_none());
    simulation.reload(&on);
    simulation.reload(&off);
    simulation.run(3600);
    assert!(target(&simulation, "a").is_some());
}

#[test]
fn turning_them_off_holds_even_if_the_crd_could_never_be_read() {
    let mut simulation = Simulation::new(ON);
    put_rule(&mut simulation, "a", spec("a", "1"));
    simulation.fault =
        Box::new(|call| matches!(call, Call::Get(key) if key.kind().is_crd()).then_some(Class::Unavailable));
    simulation.start();
    simulation.reload("");
    simulation.run(3600);
    assert!(target(&simulation, "a").is_some());
}

#[test]
fn a_loss_is_not_ended_by_a_failed_listing_or_a_forged_deletion_and_keeps_the_completed_revision() {
    let mut simulation = settled();
    let mut staged = spec("a", "1");
    staged["rollout"] = json!({"waves": ["10%"]});
    let edited = put_rule(&mut simulation, "a", staged);
    simulation.send_event(edited);
    simulation.reload("");

    simulation.fault = Box::new(|call| {
        matches!(call, Call::List { spec, .. } if spec.kind == config_map()).then_some(Class::Unavailable)
    });
    simulation.start();
    simulation.run(30);
    simulation.fault = Box::new(|_| None);
    simulation.run(30);
    simulation.stalls = Box::new(|call| matches!(call, Call::Get(_)));
    simulation.send_event(absent(&Key::new(&config_map(), "n", "a"), 999_999));
    simulation.run(10);
    simulation.resume();
    simulation.run(3600);
    assert!(target(&simulation, "a").is_some() && simulation.api.state.rollouts["a"].completed.is_some());
}

#[test]
fn a_typo_in_a_targets_kind_deletes_nothing_until_the_claim_goes() {
    let mut simulation = settled();
    simulation.api.unserved.insert(Kind::new("v1", "ConfigMapp"));
    let mut misspelt = spec("a", "1");
    misspelt["objects"][0]["kind"] = "ConfigMapp".into();
    let edited = put_rule(&mut simulation, "a", misspelt);
    simulation.send_event(edited);
    simulation.run(3600);
    simulation.start();
    simulation.run(3600);
    assert!(target(&simulation, "a").is_some());
    let left = simulation.edit(&Key::of_namespace("n"), json!({"metadata": {"labels": {"out": "true"}}}));
    simulation.send_event(left);
    assert!(target(&simulation, "a").is_none());
}

#[test]
fn a_bad_edit_of_an_older_rule_spoils_no_younger_one() {
    let mut simulation = settled();
    let reading = |name: &str, version: &str| {
        let mut reading = spec(name, "1");
        reading["lookups"] = json!([format!("widgets.example.com/{version}")]);
        reading
    };
    for (name, version) in [("a", "v1"), ("b", "v1"), ("a", "v2")] {
        let edited = put_rule(&mut simulation, name, reading(name, version));
        simulation.send_event(edited);
        simulation.run(5);
    }
    for _ in 0..2 {
        assert_eq!(Vec::from_iter(simulation.engine.setup().invalid_rule_objects().map(|(name, _)| name)), ["a"]);
        simulation.start();
    }
}

#[test]
fn rules_that_cannot_be_listed_or_whose_crd_cannot_be_read_release_nothing() {
    for fails in [Kind::rule().clone(), Key::of_rule_crd().kind().clone()] {
        let mut simulation = settled();
        simulation.remove(&Key::of_rule("a"));
        let kind_of = crate::testing::simulation::api::kind_of;
        simulation.fault = Box::new(move |call| (kind_of(call) == Some(&fails)).then_some(Class::Unavailable));
        simulation.start();
        simulation.run(3600);
        assert!(target(&simulation, "a").is_some());
        simulation.fault = Box::new(|_| None);
        simulation.run(90);
        assert!(target(&simulation, "a").is_none());
    }
}

#[test]
fn a_deletion_waits_for_a_rule_whose_event_is_lost() {
    let mut simulation = settled();
    put_rule(&mut simulation, "renamed", spec("a", "1"));
    let gone = simulation.remove(&Key::of_rule("a"));
    simulation.send_event(gone);
    assert!(!simulation.writes().iter().any(|write| write.starts_with("delete")));

    let mut simulation = settled();
    let mut for_all = spec("a", "1");
    for_all["for"]["selector"] = json!({});
    put_rule(&mut simulation, "a", for_all);
    let labelled = simulation.put(&Key::of_namespace("n"), json!({"out": ""}));
    simulation.send_event(labelled);
    assert!(!simulation.writes().iter().any(|write| write.starts_with("delete")));
}

#[test]
fn a_forged_subject_changes_no_status_and_an_idle_rule_costs_no_call() {
    let mut simulation = settled();
    // With no object to claim, no job would ask about the subject.
    let mut idle = spec("idle", "1");
    idle["objects"][0]["chandler"] = json!({"when": false});
    let created = put_rule(&mut simulation, "a", idle);
    simulation.send_event(created);
    simulation.run(10);
    simulation.writes();
    simulation.send_event(Change::Seen(object(&Key::of_namespace("forged"), "u", 999, json!({}))));
    simulation.run(300);
    assert_eq!(simulation.calls, ["get Namespace forged"]);
}

#[test]
fn a_count_that_keeps_changing_is_written_once_a_second_and_stays_ready() {
    let mut simulation = settled();
    for number in 0..1000 {
        let created = simulation.put(&Key::of_namespace(&format!("n{number}")), json!({}));
        simulation.feed(event(created));
        simulation.tick();
    }
    simulation.run(5);
    let statuses: Vec<String> = simulation.writes().into_iter().filter(|write| write.starts_with("status")).collect();
    assert!((2..=11).contains(&statuses.len()), "{statuses:?}");
    assert_eq!(simulation.api.objects[&Key::of_rule("a")]["status"]["subjects"], 1001);
    assert_eq!(statuses.last().unwrap(), "status Rule a Applied");
}

/// The data that the Rule asks for. The outer None is for no Rule, and the inner one for an invalid one.
fn wanted(simulation: &Simulation, name: &str) -> Option<Option<Value>> {
    let spec = &simulation.api.objects.get(&Key::of_rule(name))?["spec"];
    Some(spec["when"].is_null().then(|| spec["objects"][0]["data"].clone()))
}

#[test]
fn whatever_happens_only_a_deleted_rule_loses_a_target_and_ready_is_true() {
    let names = ["a", "b", "c"];
    seeds::each(15, |rng| {
        let mut simulation = settled();
        // Each deletion of a Rule on purpose allows one of its target.
        let mut deleted = BTreeSet::new();
        let mut late = Vec::new();
        for _ in 0..150 {
            let name = pick(rng, &names);
            let has_crd = simulation.api.read(&Key::of_rule_crd()).map(|crd| !crd.terminating);
            match (rng.u8(..20), has_crd) {
                (0..=3, Some(true)) => late.push(put_rule(&mut simulation, name, spec(name, &rng.u8(..3).to_string()))),
                (4, Some(true)) => late.push(put_rule(&mut simulation, name, json!({"when": "a +"}))),
                (5, Some(true)) if wanted(&simulation, name).is_some() => {
                    deleted.insert(name);
                    late.push(simulation.remove(&Key::of_rule(name)));
                }
                (6, Some(true)) if rng.u8(..3) == 0 => late.extend(begin_deleting_crd(&mut simulation)),
                (0..=6, Some(false)) => finish_deleting_crd(&mut simulation),
                (0..=6, None) => install_crd(&mut simulation),
                (7, _) => late.push(absent(&Key::of_rule(name), 999_999)),
                (8, _) => late.push(Change::Seen(object(&Key::of_rule(name), "forged", 999_999, json!({})))),
                (9, _) => late.clear(),
                (10, _) => simulation.start(),
                (11, _) => simulation.run(pick(rng, &[1, 15, 700])),
                (12..=15, _) if !late.is_empty() => simulation.feed(event(late.swap_remove(rng.usize(..late.len())))),
                _ => {
                    if let Some(request) = simulation.requests.remove(rng.usize(..=simulation.requests.len())) {
                        simulation.answer(request);
                    }
                }
            }
            let writes = simulation.writes();
            for name in names {
                let is_deleted = writes.contains(&format!("delete ConfigMap n/{name}"));
                assert!(!is_deleted || deleted.remove(name), "{name}: {writes:?}");
                let Some(rule) = simulation.api.objects.get(&Key::of_rule(name)) else { continue };
                let is_current = rule["status"]["observedGeneration"] == rule["metadata"]["generation"];
                if is_current && rule["status"]["conditions"][0]["status"] == "True" {
                    assert_eq!(Some(target(&simulation, name).map(|it| it["data"].clone())), wanted(&simulation, name));
                }
            }
        }
        simulation.run(1500);
        for name in names {
            let Some(wanted) = wanted(&simulation, name) else { continue };
            let reason = &simulation.api.objects[&Key::of_rule(name)]["status"]["conditions"][0]["reason"];
            assert_eq!(reason, if wanted.is_some() { "Applied" } else { "Invalid" });
        }
    });
}
