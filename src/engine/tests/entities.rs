//! The entities of rules: how they come, are held and go, also across a restart.

use super::scripted::Simulation;
use super::*;
use crate::catalog::Directory;
use crate::protocol::entity::FormerEntity;
use crate::settings::Flaw;

const BACKSTAGE: &str = "catalog: {backstage: {url: 'http://backstage.invalid'}}\n";

/// A namespace labelled `team` gets a System that the label's value owns, a Group of that name, and a ConfigMap.
fn rule(name: &str, more: &str) -> String {
    format!(
        r#"rules:
- name: {name}
  for: {{apiVersion: v1, kind: Namespace, selector: team}}
  {more}
  objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c}}}}]
  entities:
  - apiVersion: backstage.io/v1alpha1
    kind: System
    metadata: {{name: "${{object.metadata.name}}"}}
    spec: {{owner: "${{object.metadata.labels.team}}"}}
  - apiVersion: backstage.io/v1alpha1
    kind: Group
    metadata: {{name: "${{object.metadata.labels.team}}"}}
    spec: {{type: "${{object.metadata.labels[?'sort'].orValue('team')}}", children: []}}
    chandler: {{when: "object.metadata.labels.team != 'nobody'"}}
"#
    )
}

fn started(config: &str) -> Simulation {
    let mut simulation = Simulation::new(config);
    simulation.put(&Key::of_namespace("shop"), json!({"team": "red"}));
    simulation.start();
    simulation
}

fn label(simulation: &mut Simulation, namespace: &str, labels: Value) {
    let change = simulation.put(&Key::of_namespace(namespace), labels);
    simulation.send_event(change);
}

/// The catalog's results since the last call.
fn results(simulation: &mut Simulation) -> Vec<String> {
    let of_catalog =
        simulation.results.drain(..).filter(|result| matches!(result.ty, ResultType::Updated | ResultType::Removed));
    of_catalog.map(|result| format!("{:?} {}", result.ty, result.key)).collect()
}

fn references(simulation: &Simulation) -> Vec<String> {
    simulation.engine.catalog().sorted().iter().map(|entity| entity.reference.to_string()).collect()
}

fn verdict(simulation: &Simulation, namespace: &str) -> String {
    let claimant = crate::object::Claimant { subject: Key::of_namespace(namespace), planner: "team".into() };
    let verdict = simulation.engine.world().explain(&claimant);
    format!("{}: {}", verdict.reason, verdict.message)
}

const BOTH: [&str; 2] = ["group:default/red", "system:default/shop"];

#[test]
fn they_come_and_go_with_their_subject_and_are_announced_to_its_namespace() {
    let mut simulation = started(&rule("team", ""));
    assert!(simulation.engine.is_catalog_complete());
    let annotations = json!({
        "chandler.dev/object": "Namespace//shop",
        "chandler.dev/claimant": "team/Namespace.v1//shop",
        "chandler.dev/worker": "default",
    });
    let metadata = json!({"namespace": "default", "name": "shop", "annotations": annotations});
    assert_eq!(
        simulation.engine.catalog().sorted()[1].value(),
        json!({"apiVersion": "backstage.io/v1alpha1", "kind": "System", "metadata": metadata, "spec": {"owner": "red"}})
    );
    let announced = simulation.results.iter().find(|result| *result.key == *BOTH[1]).unwrap();
    assert_eq!(announced.about.home(), "shop");
    assert_eq!(results(&mut simulation), BOTH.map(|entity| format!("Updated {entity}")));

    label(&mut simulation, "shop", json!({"team": "nobody"}));
    assert_eq!(results(&mut simulation), ["Updated system:default/shop", "Removed group:default/red"]);
    label(&mut simulation, "shop", json!({}));
    assert_eq!(results(&mut simulation), ["Removed system:default/shop"]);
    assert_eq!(simulation.engine.plans.entities.footprint() + simulation.engine.catalog().footprint(), 0);
}

#[test]
fn one_that_backstage_would_refuse_stays_out_holds_what_was_there_and_spoils_no_object() {
    let mut simulation = started(&rule("team", ""));
    results(&mut simulation);
    label(&mut simulation, "shop", json!({"team": ""}));
    label(&mut simulation, "new", json!({"team": ""}));
    assert_eq!((references(&simulation), results(&mut simulation)), (BOTH.map(String::from).into(), vec![]));
    let expected = "RuleError: test:7: rule team: the System's spec.owner must be a reference";
    assert!(verdict(&simulation, "new").starts_with(expected), "{}", verdict(&simulation, "new"));
    assert!(simulation.writes().iter().any(|write| write.ends_with("ConfigMap new/c")));
}

#[test]
fn subjects_share_an_equal_entity_and_of_differing_ones_the_oldest_wins() {
    let mut simulation = started(&rule("team", ""));
    label(&mut simulation, "till", json!({"team": "red"}));
    assert!(verdict(&simulation, "till").starts_with("Selected"));
    label(&mut simulation, "till", json!({"team": "red", "sort": "guild"}));
    assert!(verdict(&simulation, "till").starts_with("Overruled: Namespace shop (team) wants a different Group"));
    assert_eq!(simulation.engine.problems.open().len(), 1);

    results(&mut simulation);
    label(&mut simulation, "shop", json!({}));
    assert_eq!(results(&mut simulation), ["Updated group:default/red", "Removed system:default/shop"]);
    assert_eq!(simulation.engine.catalog().sorted()[0].value()["spec"]["type"], "guild");
    assert_eq!(simulation.engine.problems.open().len(), 0);
}

#[test]
fn a_paused_or_invalid_rule_keeps_them_and_only_its_absence_takes_them_out() {
    let mut simulation = started(&rule("team", ""));
    results(&mut simulation);
    simulation.reload(&rule("team", "paused: true"));
    label(&mut simulation, "shop", json!({"team": "nobody"}));
    let invalid = Definition::new("team", &"broken", Err(Flaw::from("it is broken".to_owned())));
    simulation.feed(Input::Setup(setup_with("", Offer { definitions: vec![invalid], gap: None })));
    simulation.run(1);
    assert_eq!(results(&mut simulation), [""; 0]);
    simulation.reload("");
    assert_eq!(results(&mut simulation), BOTH.map(|entity| format!("Removed {entity}")));
}

#[test]
fn however_small_the_slices_none_is_missing_from_a_complete_catalog_or_lost_to_a_renamed_rule() {
    let mut simulation = Simulation::new(&rule("team", ""));
    for number in 0..20 {
        simulation.put(&Key::of_namespace(&format!("n{number}")), json!({"team": "nobody"}));
    }
    simulation.engine.work_in_slices_of(1);
    simulation.feed(Input::Lead(State::default(), None));
    let mut incomplete_ticks = 0;
    for tick in 0..600 {
        if tick == 300 {
            simulation.feed(Input::Setup(setup(&rule("zone", ""))));
        }
        simulation.tick();
        if simulation.engine.is_catalog_complete() {
            assert_eq!(references(&simulation).len(), 20);
        } else {
            incomplete_ticks += 1;
        }
    }
    assert!((5..300).contains(&incomplete_ticks), "{incomplete_ticks}");
    assert!(simulation.engine.catalog().iter().all(|(_, entity)| entity.json.contains("zone/Namespace")));
    assert!(!results(&mut simulation).iter().any(|result| result.starts_with("Removed")));
}

#[test]
fn after_a_restart_what_is_held_is_taken_back_from_backstage_and_nothing_else_is() {
    let config = BACKSTAGE.to_owned() + &rule("team", "");
    let mut simulation = started(&config);
    label(&mut simulation, "gone", json!({"team": "nobody"}));
    let served = simulation.engine.catalog().sorted();
    let mut in_backstage: Vec<Value> = served.iter().map(|entity| entity.value()).collect();
    for entity in &mut in_backstage {
        entity["metadata"]["uid"] = "u".into();
        entity["metadata"]["annotations"]["backstage.io/managed-by-location"] = "url:http://feed".into();
        entity["metadata"]["annotations"]["backstage.io/view-url"] = "http://feed".into();
    }
    let mut foreign = in_backstage[2].clone();
    foreign["metadata"]["name"] = "of-another-cluster".into();
    foreign["metadata"]["annotations"]["chandler.dev/worker"] = "eu/default".into();
    in_backstage.push(foreign);

    simulation.put(&Key::of_namespace("shop"), json!({"team": ""}));
    simulation.put(&Key::of_namespace("gone"), json!({}));
    simulation.start();
    assert!(!simulation.engine.is_catalog_complete());
    simulation.feed(Input::FormerEntities(in_backstage.into_iter().filter_map(FormerEntity::parse).collect()));
    simulation.feed(Input::Components(Directory::default().into()));
    simulation.run(1);
    assert!(simulation.engine.is_catalog_complete());
    assert_eq!(simulation.engine.catalog().sorted(), [served[0].clone(), served[2].clone()]);
    label(&mut simulation, "shop", json!({}));
    assert_eq!(references(&simulation), [""; 0]);
}

#[test]
fn without_backstage_to_ask_the_catalog_waits_for_every_rule_to_be_known() {
    let mut simulation = Simulation::new("");
    simulation.restart(setup_with("", Offer { definitions: Vec::new(), gap: Some(crate::policy::Gap::Unread) }));
    assert!(!simulation.engine.is_catalog_complete());
    simulation.reload("");
    assert!(simulation.engine.is_catalog_complete());
}

#[test]
fn a_protected_namespace_gets_none() {
    let simulation = started(&("protectedNamespaces: [shop]\n".to_owned() + &rule("team", "")));
    assert_eq!(references(&simulation), [""; 0]);
}
