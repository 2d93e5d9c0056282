//! Which subjects have which revision, and when.

use std::time::Instant;

use chrono::DateTime;

use super::scripted::{Simulation, rules};
use super::*;
use crate::testing::simulation::api::merge;

/// The namespaces besides `n`. The first two are the canaries.
const COUNT: usize = 9;

/// Each Namespace gets a ConfigMap that says so. The waves have 2, 3 and 5 of them.
fn rule(says: &str, more: Value) -> Value {
    let mut rule = json!({
        "name": "note",
        "for": {"apiVersion": "v1", "kind": "Namespace"},
        "objects": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "note"}, "data": {"says": says}}],
        "rollout": {"waves": ["ring=canary", "50%"], "soak": "1m"},
    });
    merge(&mut rule, &more);
    rule
}

fn config(says: &str, more: Value) -> String {
    rules(&[rule(says, more)])
}

fn namespace(number: usize) -> Key {
    Key::of_namespace(&format!("n{number}"))
}

fn note(number: usize) -> Key {
    Key::new(&config_map(), &format!("n{number}"), "note")
}

fn with_namespaces(config: &str) -> Simulation {
    let mut simulation = Simulation::with_hosts(config);
    for number in 0..COUNT {
        simulation.put(&namespace(number), json!({"ring": if number < 2 { "canary" } else { "main" }}));
    }
    simulation
}

/// With the rollout of this config complete.
fn completed(config: &str) -> Simulation {
    let mut simulation = with_namespaces(config);
    simulation.start();
    simulation.run(200);
    assert_eq!(step(&simulation), RolloutStep::Complete);
    simulation.calls.clear();
    simulation
}

fn step(simulation: &Simulation) -> RolloutStep {
    simulation.engine.rollouts(simulation.now).remove(0).step
}

fn saying(simulation: &Simulation, text: &str) -> usize {
    simulation.api.objects.values().filter(|object| object["data"]["says"] == text).count()
}

fn with_reason(simulation: &Simulation, reason: Reason) -> usize {
    simulation.engine.world().plans.subjects().filter(|(_, found)| *found == reason).count()
}

fn problems_about(simulation: &Simulation, reason: &str) -> Vec<ResultType> {
    let is_about =
        |result: &&Announcement| serde_json::from_str::<Value>(&result.data.text()).unwrap()["reason"] == reason;
    simulation.results.iter().filter(is_about).map(|result| result.ty).filter(|ty| !ty.is_about_effect()).collect()
}

#[test]
fn a_change_goes_wave_by_wave_with_a_soak_between() {
    let mut simulation = completed(&config("old", json!({})));
    simulation.reload(&config("new", json!({})));
    assert_eq!(simulation.writes(), ["apply ConfigMap n0/note", "apply ConfigMap n1/note"]);
    assert_eq!(with_reason(&simulation, Reason::Staged), 8);
    for (seconds, reached) in [(55, 2), (10, 5), (50, 5), (10, 10)] {
        simulation.run(seconds);
        assert_eq!((saying(&simulation, "new"), saying(&simulation, "old")), (reached, 10 - reached));
    }
    assert_eq!((step(&simulation), with_reason(&simulation, Reason::Staged)), (RolloutStep::Complete, 0));
    assert_eq!(simulation.writes().len(), 8);
}

#[test]
fn a_staged_subject_is_kept_right_by_the_completed_revision_and_its_vars() {
    let with_var = |says: &str| json!({"vars": {"says": says}, "rules": [rule("${vars.says}", json!({}))]}).to_string();
    let mut simulation = completed(&with_var("old"));
    simulation.reload(&with_var("new"));
    let changes = [simulation.remove(&note(5)), simulation.put(&namespace(COUNT), json!({}))];
    for change in changes {
        simulation.send_event(change);
    }
    simulation.run(5);
    assert_eq!((saying(&simulation, "new"), saying(&simulation, "old")), (2, 9));
}

#[test]
fn going_back_is_immediate_and_a_second_change_starts_again() {
    let mut simulation = completed(&config("old", json!({})));
    simulation.reload(&config("new", json!({})));
    simulation.run(70);
    simulation.calls.clear();
    simulation.reload(&config("newer", json!({})));
    assert_eq!(simulation.writes().len(), 5, "no canary goes back first");
    assert_eq!(["old", "new", "newer"].map(|text| saying(&simulation, text)), [8, 0, 2]);
    simulation.reload(&config("old", json!({})));
    assert_eq!((saying(&simulation, "old"), step(&simulation)), (10, RolloutStep::Complete));
}

#[test]
fn turning_it_on_or_editing_it_changes_no_target() {
    let plain = config("old", json!({"rollout": null}));
    for is_restarted in [false, true] {
        let mut simulation = with_namespaces(&plain);
        simulation.start();
        simulation.calls.clear();
        let staged = config("old", json!({"rollout": {"approval": true}}));
        if is_restarted {
            simulation.restart(setup(&staged))
        } else {
            simulation.reload(&staged)
        }
        assert_eq!((simulation.writes(), step(&simulation)), (vec![], RolloutStep::Complete));

        simulation.reload(&config("new", json!({})));
        assert_eq!(simulation.writes().len(), 2);
        simulation.reload(&config("new", json!({"rollout": {"waves": ["ring=main"], "soak": "2m"}})));
        assert_eq!(simulation.writes(), [""; 0]);
    }
}

#[test]
fn the_wave_and_its_soak_outlast_a_kill_and_a_change_of_writer() {
    let mut simulation = with_namespaces(&config("old", json!({})));
    let began: Instant = simulation.now;
    simulation.start();
    simulation.run(200);
    simulation.reload(&config("new", json!({})));
    simulation.run(30);
    simulation.calls.clear();
    simulation.start();
    simulation.engine.set_date(began, DateTime::UNIX_EPOCH);
    simulation.feed(Input::StepDown);
    simulation.feed(Input::Lead(simulation.api.state.clone(), None));
    simulation.run(20);
    assert_eq!(simulation.writes(), [""; 0]);
    simulation.run(15);
    assert_eq!(saying(&simulation, "new"), 5);
}

#[test]
fn nothing_is_written_for_a_wave_that_the_state_does_not_have() {
    let mut simulation = completed(&config("old", json!({})));
    simulation.reload(&config("new", json!({})));
    simulation.run(5);
    simulation.fault = Box::new(|call| matches!(call, Call::SaveState(_)).then_some(Class::Unavailable));
    simulation.run(600);
    assert_eq!(saying(&simulation, "new"), 2);
}

#[test]
fn approval_is_of_one_revision_and_lets_it_past_the_first_wave() {
    let mut simulation = completed(&config("old", json!({})));
    let approving = |says: &str, revision: &str| {
        let rule = rule(says, json!({"rollout": {"approval": true}}));
        json!({"cluster": {"approvedRollouts": [revision]}, "rules": [rule]}).to_string()
    };
    simulation.reload(&approving("new", "rev-000000000000"));
    simulation.run(600);
    assert_eq!((saying(&simulation, "new"), step(&simulation)), (2, RolloutStep::AwaitingApproval));
    let revision = simulation.engine.rollouts(simulation.now).remove(0).revision;
    simulation.reload(&approving("new", &revision));
    simulation.run(70);
    assert_eq!(saying(&simulation, "new"), 10);
    simulation.reload(&approving("newer", &revision));
    simulation.run(600);
    assert_eq!(saying(&simulation, "newer"), 2);
}

#[test]
fn a_refused_write_stops_it_until_the_cause_is_gone() {
    let mut simulation = completed(&config("old", json!({})));
    simulation.fault =
        Box::new(|call| matches!(call, Call::Apply { target, .. } if *target == note(1)).then_some(Class::Rejected));
    simulation.reload(&config("new", json!({})));
    simulation.run(900);
    assert_eq!((saying(&simulation, "new"), with_reason(&simulation, Reason::RolloutFailed)), (1, 1));
    assert_eq!(problems_about(&simulation, "RolloutFailed"), [ResultType::Raised]);
    simulation.fault = Box::new(|_| None);
    simulation.run(300);
    assert_eq!((saying(&simulation, "new"), step(&simulation)), (10, RolloutStep::Complete));
    assert_eq!(problems_about(&simulation, "RolloutFailed"), [ResultType::Raised, ResultType::Cleared]);
}

#[test]
fn an_error_in_the_canaries_plans_stops_it() {
    let mut simulation = completed(&config("old", json!({})));
    simulation.reload(&config("${object.metadata.labels.missing}", json!({})));
    simulation.run(600);
    assert!(matches!(step(&simulation), RolloutStep::Failed(failure) if failure.message.starts_with("RuleError")));
    assert_eq!((saying(&simulation, "old"), with_reason(&simulation, Reason::Staged)), (10, 8));
}

#[test]
fn health_is_judged_again_when_a_var_that_only_it_reads_changes() {
    let wanting = |wanted: &str| {
        let rule = rule("new", json!({"rollout": {"healthy": "target.data.says == vars.wanted"}}));
        json!({"vars": {"wanted": wanted}, "rules": [rule]}).to_string()
    };
    let mut simulation = completed(&config("old", json!({})));
    simulation.reload(&wanting("new"));
    simulation.run(10);
    simulation.reload(&wanting("other"));
    simulation.run(70);
    assert!(matches!(step(&simulation), RolloutStep::Failed(_)));
    assert_eq!(saying(&simulation, "new"), 2);
}

#[test]
fn a_target_that_is_not_healthy_stops_it_and_a_forged_event_does_not_heal_it() {
    let mut simulation = completed(&config("old", json!({})));
    simulation.reload(&config("new", json!({"rollout": {"healthy": "'ok' in target.metadata.labels"}})));
    simulation.run(70);
    assert!(
        matches!(step(&simulation), RolloutStep::Failed(failure) if failure.message.contains("n0/note is not healthy"))
    );

    let label = json!({"metadata": {"labels": {"ok": "yes"}}});
    let genuine = simulation.api.objects.clone();
    let forgeries = [0, 1].map(|number| simulation.edit(&note(number), label.clone()));
    simulation.api.objects = genuine;
    for forgery in forgeries {
        simulation.send_event(forgery);
    }
    simulation.run(120);
    assert_eq!(saying(&simulation, "new"), 2);

    for number in [0, 1] {
        let change = simulation.edit(&note(number), label.clone());
        simulation.send_event(change);
    }
    simulation.run(70);
    assert_eq!(saying(&simulation, "new"), 5);
}

#[test]
fn deletions_and_patches_are_staged() {
    let mut simulation = completed(&config("old", json!({})));
    let metadata = json!({"name": "${object.metadata.name}", "labels": {"patched": "yes"}});
    let patch = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
    simulation.reload(&config("", json!({"objects": [], "patches": [patch]})));
    let patched = |simulation: &Simulation| {
        simulation.api.objects.values().filter(|object| object["metadata"]["labels"]["patched"] == "yes").count()
    };
    simulation.run(10);
    assert_eq!((saying(&simulation, "old"), patched(&simulation)), (8, 2));
    simulation.run(200);
    assert_eq!((saying(&simulation, "old"), patched(&simulation)), (0, 10));
}

#[test]
fn without_a_completed_revision_a_subject_keeps_what_it_has() {
    let mut simulation = with_namespaces(&config("old", json!({"rollout": null})));
    simulation.start();
    simulation.restart(setup(&config("old", json!({"for": {"selector": "ring=none"}}))));
    simulation.run(10);
    assert_eq!(saying(&simulation, "old"), 8);
    simulation.run(200);
    assert_eq!((saying(&simulation, "old"), step(&simulation)), (0, RolloutStep::Complete));
}

#[test]
fn a_wave_that_changes_nothing_passes_at_once() {
    let mut simulation = completed(&config("old", json!({})));
    simulation
        .reload(&config("${object.metadata.labels[?'ring'] == optional.of('canary') ? 'old' : 'new'}", json!({})));
    assert_eq!(saying(&simulation, "new"), 3);
}

#[test]
fn withdrawn_consent_is_not_staged() {
    let reaching = |namespaces: Value| {
        let metadata = json!({"namespace": "n", "name": "${object.metadata.name}"});
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"says": "far"}});
        config("", json!({"objects": [object], "targetNamespaces": namespaces}))
    };
    let mut simulation = completed(&reaching(json!(["n"])));
    assert_eq!(saying(&simulation, "far"), 10);
    simulation.reload(&reaching(json!([])));
    simulation.run(10);
    assert_eq!(saying(&simulation, "far"), 1);
}

#[test]
fn the_settings_of_brokers_are_staged_too() {
    let config = |retry: u8| {
        let rollout = json!({"waves": ["ring=canary"], "soak": "1m"});
        json!({"brokers": {"namespaceSelector": "ring", "delivery": {"retry": retry}, "rollout": rollout}}).to_string()
    };
    let retrying = |simulation: &Simulation| {
        [1, 2].map(|retry| {
            simulation.api.objects.values().filter(|object| object["spec"]["delivery"]["retry"] == retry).count()
        })
    };
    let report_ready = |simulation: &mut Simulation| {
        for key in simulation.api.objects.keys().filter(|key| key.kind() == Kind::broker()).cloned().collect::<Vec<_>>()
        {
            let change =
                simulation.edit(&key, json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}));
            simulation.send_event(change);
        }
        simulation.run(2);
    };
    let mut simulation = with_namespaces(&config(1));
    simulation.start();
    simulation.run(200);
    assert_eq!(retrying(&simulation), [2, 0], "the canaries are not ready yet");
    report_ready(&mut simulation);
    report_ready(&mut simulation);
    simulation.reload(&config(2));
    assert_eq!(retrying(&simulation), [7, 2]);
    simulation.run(70);
    assert_eq!(retrying(&simulation), [0, 9]);
}

#[test]
fn no_wave_is_used_up_while_it_waits_for_approval() {
    let mut simulation = completed(&config("old", json!({})));
    simulation.reload(&config("new", json!({"rollout": {"approval": true}})));
    simulation.run(70);
    assert!(format!("{:?}", simulation.reports).contains("waits after wave 1 to be put in cluster.approvedRollouts"));
    for number in 2..5 {
        let change = simulation.edit(&namespace(number), json!({"metadata": {"labels": {"ring": "canary"}}}));
        simulation.send_event(change);
    }
    simulation.run(70);
    assert_eq!((saying(&simulation, "new"), simulation.engine.rollouts(simulation.now)[0].waves_begun), (5, 1));
}

#[test]
fn a_state_that_was_deleted_is_back_after_a_resync() {
    let mut simulation = completed(&config("old", json!({})));
    let state = std::mem::take(&mut simulation.api.state);
    simulation.run(600);
    assert_eq!(simulation.api.state, state);
}

#[test]
fn a_typo_in_the_subjects_kind_deletes_nothing() {
    let mut simulation = completed(&config("old", json!({})));
    simulation.reload(&config("old", json!({"for": {"kind": "Typo"}})));
    simulation.run(600);
    assert_eq!((simulation.writes(), step(&simulation)), (vec![], RolloutStep::Writing));
}

#[test]
fn taking_every_canary_out_of_a_failed_wave_lets_nothing_through() {
    let mut simulation = completed(&config("old", json!({})));
    simulation.reload(&config("new", json!({"rollout": {"healthy": "target.data.says == 'old'"}})));
    simulation.run(70);
    let changes =
        [0, 1].map(|number| simulation.edit(&namespace(number), json!({"metadata": {"labels": {"ring": null}}})));
    for change in changes {
        simulation.send_event(change);
    }
    simulation.run(600);
    assert!(matches!(step(&simulation), RolloutStep::Failed(_)) && saying(&simulation, "new") == 0);
}

#[test]
fn the_last_wave_is_complete_despite_a_few_teams_and_not_despite_many() {
    for (refusing, is_complete) in [(1, true), (2, false)] {
        let only_canaries = json!({"rollout": {"waves": ["ring=canary"]}});
        let mut simulation = with_namespaces(&config("old", only_canaries.clone()));
        for number in COUNT..20 {
            simulation.put(&namespace(number), json!({}));
        }
        simulation.start();
        simulation.run(100);
        let refused: Vec<Key> = (5..5 + refusing).map(note).collect();
        simulation.fault = Box::new(move |call| {
            matches!(call, Call::Apply { target, .. } if refused.contains(target)).then_some(Class::Rejected)
        });
        simulation.reload(&config("new", only_canaries));
        simulation.run(200);
        assert_eq!(step(&simulation) == RolloutStep::Complete, is_complete);
    }
}

#[test]
fn an_old_problem_does_not_hold_a_rollout_that_changes_nothing() {
    let says = "${object.metadata.labels.ring}";
    let mut simulation = with_namespaces(&config(says, json!({"rollout": null})));
    simulation.start();
    assert_eq!(with_reason(&simulation, Reason::RuleError), 1);
    simulation.restart(setup(&config(says, json!({}))));
    assert_eq!(step(&simulation), RolloutStep::Complete);
}

#[test]
fn a_definition_that_would_be_stored_otherwise_than_it_was_meant_is_no_completed_revision() {
    let config = |version: &str, more: &str| {
        format!(
            "rules: [{{name: note, for: {{apiVersion: v1, kind: Namespace, selector: {{matchLabels: {{version: {version}}}}}}},
              {more} objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: note}}}}]}}]"
        )
    };
    let mut simulation = Simulation::new(&config("1.10", ""));
    simulation.put(&namespace(0), json!({"version": "1.10"}));
    simulation.put(&namespace(1), json!({"version": "1.10"}));
    simulation.start();
    assert_eq!(simulation.writes().len(), 2);
    simulation.reload(&config("'1.10'", "rollout: {waves: [1%], soak: 1h},"));
    simulation.run(5);
    assert_eq!((simulation.writes(), step(&simulation)), (vec![], RolloutStep::Complete));
}

#[test]
fn a_selector_that_matches_no_subject_is_warned_of() {
    let mut simulation = completed(&config("old", json!({})));
    simulation.reload(&config("new", json!({"rollout": {"waves": ["ring=canery", "50%"]}})));
    assert!(format!("{:?}", simulation.reports).contains("the wave ring=canery of note has no subject"));
}

#[test]
fn a_rollout_that_cannot_be_used_is_refused_with_its_cause() {
    let secret = |value: &str| json!({"objects": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": value}}]});
    let cases = [
        (json!({"rollout": {"waves": []}}), "a rollout needs a wave"),
        (json!({"rollout": {"waves": ["50%", "10%"]}}), "each must be larger"),
        (json!({"rollout": {"waves": ["0%"]}}), "from 0.01% to 100%"),
        (json!({"rollout": {"waves": ["10"]}}), "a share like 10%"),
        (json!({"rollout": {"soak": "soon"}}), "like 30s"),
        (json!({"rollout": {"sook": "1m"}}), "sook"),
        (json!({"rollout": {"healthy": "targt.ready"}}), "`targt`; use target,"),
        (json!({"when": "target.ready"}), "only in a rollout's `healthy`"),
        (secret("hunter2"), "spells out a Secret's data"),
        (secret("${'hunter2'}"), "spells out a Secret's data"),
    ];
    let load = |text: String| Setup::load(&Source { name: "c".into(), text }).err().map(|error| error.to_string());
    for (more, cause) in cases {
        let error = load(config("x", more)).unwrap_or_default();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
    assert!(load(config(&"x".repeat(300_000), json!({}))).unwrap().contains("may come to 200 KiB"));
    assert!(load("cluster: {approvedRollouts: [3fa9c2d41b07]}".into()).unwrap().contains("like rev-"));
    let mut login = rule("", secret("${vars.db.password}"));
    merge(&mut login, &json!({"name": "login", "rollout": null}));
    let sharing = json!({"vars": {"db": {"host": "h", "password": "hunter2"}}, "rules": [login, rule("${vars.db.host}", json!({}))]});
    assert!(load(sharing.to_string()).unwrap().contains("shares one of the vars"));
    assert_eq!(load(config("x", secret("${object.metadata.name}"))), None);
}
