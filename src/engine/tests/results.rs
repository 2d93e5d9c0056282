//! Problems, full announcements and readiness, as a subscriber sees them.

use super::scripted::Simulation;
use super::*;

const NOTES: &str = "
exports: {enabled: false}
rules:
- name: notes
  for: {apiVersion: v1, kind: Namespace, selector: noted}
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {a: '${object.metadata.labels.a}'}}]
";

fn note_in(namespace: &str) -> Key {
    Key::new(&config_map(), namespace, "note")
}

impl Simulation {
    fn noted(&mut self, name: &str, has_value: bool) -> Change {
        self.put(
            &Key::of_namespace(name),
            if has_value { json!({"noted": "", "a": "1"}) } else { json!({"noted": ""}) },
        )
    }

    /// The results since the last call, each as the end of its type and its reason.
    fn said(&mut self) -> Vec<String> {
        let describe = |result: Announcement| {
            let reason = result.extensions.map(|extensions| format!(" {}", extensions.reason));
            format!("{:?}{}", result.ty, reason.unwrap_or_default())
        };
        self.results.drain(..).map(describe).collect()
    }

    fn restart_cleanly(&mut self, change: impl FnOnce(&mut Self)) {
        self.api.state = self.engine.handover(self.now).unwrap();
        self.results.clear();
        change(self);
        self.start();
    }

    #[track_caller]
    fn assert_subscriber_agrees(&self) {
        self.subscriber.assert_same_as(&self.engine, self.access == Access::Write);
    }
}

#[test]
fn an_inherited_problem_is_raised_again_if_another_was_raised_in_its_place() {
    let mut simulation = Simulation::new(NOTES);
    for name in ["slow", "taken"] {
        simulation.noted(name, true);
        simulation.put(&note_in(name), json!({}));
    }
    simulation.start();
    simulation.restart_cleanly(|simulation| {
        simulation.fault = Box::new(|call| matches!(call, Call::Get(_)).then_some(Class::Rejected));
        // Until every target has been tried, the new writer does not judge what it has inherited.
        simulation.stalls = Box::new(|call| matches!(call, Call::Get(key) if key.namespace() == "slow"));
    });
    assert_eq!(simulation.said(), ["Raised Rejected"]);
    simulation.fault = Box::new(|_| None);
    simulation.run(10);
    simulation.resume();
    simulation.run(10);
    simulation.assert_subscriber_agrees();
}

#[test]
fn a_problem_is_raised_once_and_cleared_with_or_without_write_access() {
    for access in [Access::Read, Access::Write] {
        let mut simulation = Simulation::new(NOTES);
        simulation.access = access;
        simulation.noted("taken", true);
        simulation.put(&note_in("taken"), json!({}));
        simulation.noted("odd", false);
        simulation.start();
        simulation.run(1500);
        let mut problems: Vec<String> =
            simulation.said().into_iter().filter(|said| said != "Planned Selected").collect();
        assert_eq!(problems.pop().unwrap(), "Complete");
        problems.sort();
        assert_eq!(problems, ["Raised NotOurs", "Raised RuleError"], "{access}");
        simulation.assert_subscriber_agrees();

        let change = simulation.noted("odd", true);
        simulation.send_event(change);
        simulation.remove(&note_in("taken"));
        simulation.run(700);
        let cleared: Vec<String> = simulation.said().into_iter().filter(|said| !said.ends_with("Selected")).collect();
        assert_eq!(cleared, ["Cleared RuleError", "Cleared NotOurs"], "{access}");
        simulation.assert_subscriber_agrees();
    }
}

#[test]
fn a_forged_event_neither_raises_a_problem_nor_clears_one() {
    let mut simulation = Simulation::new(NOTES);
    simulation.noted("odd", false);
    simulation.noted("fine", true);
    simulation.start();
    simulation.results.clear();
    for (name, labels) in [("odd", json!({})), ("fine", json!({"noted": ""}))] {
        simulation.send_event(Change::Seen(object(&Key::of_namespace(name), "forged", 9999, labels)));
    }
    simulation.run(10);
    assert_eq!(simulation.said(), [""; 0]);
}

#[test]
fn a_verdict_that_another_subject_ends_is_cleared() {
    let mut simulation = Simulation::new("");
    let [first, second] = ["first", "second"].map(|name| Key::new(&account(), "n", name));
    simulation.put(&first, json!({"wants": "x", "says": "1"}));
    simulation.put(&second, json!({"wants": "x", "says": "2"}));
    simulation.start();
    assert!(simulation.said().contains(&"Raised Overruled".to_owned()));
    let change = simulation.remove(&first);
    simulation.send_event(change);
    simulation.run(2);
    assert!(simulation.said().contains(&"Cleared Overruled".to_owned()));
    simulation.assert_subscriber_agrees();
}

#[test]
fn a_clean_restart_says_nothing_unless_something_has_ended_meanwhile() {
    let mut simulation = Simulation::new(NOTES);
    for (name, has_value) in [("odd", false), ("fine", true), ("leaving", true)] {
        simulation.noted(name, has_value);
    }
    simulation.start();
    simulation.restart_cleanly(|_| {});
    assert_eq!(simulation.said(), [""; 0]);

    for gone in [vec![Key::of_namespace("odd")], vec![note_in("leaving"), Key::of_namespace("leaving")]] {
        simulation.restart_cleanly(|simulation| {
            for key in &gone {
                simulation.remove(key);
            }
        });
        assert_eq!(simulation.said().last().unwrap(), "Complete");
        simulation.assert_subscriber_agrees();
    }
}

#[test]
fn a_full_announcement_repeats_what_is_held_or_failing_and_calls_neither_up_to_date() {
    let mut simulation = Simulation::new(NOTES);
    for name in ["held", "fine"] {
        simulation.noted(name, true);
    }
    simulation.start();
    simulation.fault = Box::new(|call| matches!(call, Call::Apply { .. }).then_some(Class::Rejected));
    for (name, has_value) in [("held", false), ("failing", true)] {
        let change = simulation.noted(name, has_value);
        simulation.send_event(change);
    }
    simulation.results.clear();
    simulation.subscriber = Default::default();
    simulation.feed(Input::Setup(setup(&format!("{NOTES}results: {{announce: 2}}"))));
    simulation.run(2);
    let held = simulation.results.iter().find(|result| result.about == note_in("held")).unwrap();
    assert!(held.id.is_none() && !held.data.text().contains("\"object\""));
    let mut said = simulation.said();
    assert_eq!(said.pop().unwrap(), "Complete");
    said.sort();
    assert_eq!(said, ["Applied Held", "Applied Selected", "Failed Rejected", "Raised Rejected", "Raised RuleError"]);
    simulation.assert_subscriber_agrees();
}

#[test]
fn no_marker_comes_while_a_kind_cannot_be_listed_and_that_is_a_problem() {
    let mut simulation = Simulation::new(NOTES);
    simulation.noted("fine", true);
    let forbidden = Class::Forbidden(Permission { verb: "list".into(), resource: "services".into() });
    simulation.fault = Box::new(move |call| {
        matches!(call, Call::List { spec, .. } if spec.kind == service()).then(|| forbidden.clone())
    });
    simulation.start();
    simulation.run(100);
    assert_eq!(simulation.said(), ["Raised Forbidden", "Applied Selected"]);
    simulation.fault = Box::new(|_| None);
    simulation.run(100);
    assert_eq!(simulation.said(), ["Cleared Forbidden", "Complete"]);
}

#[test]
fn a_broker_is_not_ready_only_past_the_grace_period_however_its_message_changes() {
    let mut simulation = Simulation::new("brokers: {env: {}}\ncatalog: {enabled: false}");
    simulation.put(&Key::of_namespace("n"), selected());
    simulation.start();
    simulation.results.clear();
    let broker = Key::new(Kind::broker(), "n", "default");
    let report = |simulation: &mut Simulation, status: &str, message: &str| {
        let conditions = json!([{"type": "Ready", "status": status, "reason": "Topic", "message": message}]);
        let object = simulation.api.edit(&broker, &json!({"status": {"conditions": conditions}}));
        simulation.send_event(Change::Seen(object));
    };
    simulation.run(290);
    assert_eq!(simulation.said(), [""; 0]);
    simulation.run(20);
    assert!(simulation.subscriber.problems()[0].contains("no controller has picked it up"));

    report(&mut simulation, "True", "");
    assert_eq!(simulation.said(), ["Raised NotReady", "Cleared NotReady"]);
    for message in ["no broker", "no topic"] {
        assert_eq!(simulation.said(), [""; 0]);
        report(&mut simulation, "False", message);
        simulation.run(200);
    }
    assert!(simulation.subscriber.problems()[0].ends_with("is not ready: Topic: no topic"));
    assert!(simulation.writes().iter().any(|call| call.contains("NotReady")));
    simulation.assert_subscriber_agrees();
}

#[test]
fn a_full_announcement_keeps_a_target_whose_forged_deletion_cannot_be_checked() {
    let mut simulation = Simulation::new("");
    simulation.put(&Key::of_namespace("n"), selected());
    simulation.start();
    simulation.fault = Box::new(|call| matches!(call, Call::Get(_)).then_some(Class::Unavailable));
    simulation.send_event(absent(&Key::new(Kind::broker(), "n", "default"), u64::MAX));
    let markers = simulation.subscriber.markers;
    simulation.reload("results: {announce: again}");
    assert_eq!(simulation.subscriber.markers, markers + 1);
    simulation.fault = Box::new(|_| None);
    simulation.run(130);
    simulation.subscriber.assert_same_as(&simulation.engine, true);
}
