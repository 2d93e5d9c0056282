//! Planners from two sources: which are planned again when a definition changes, and which hold their targets.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::scripted::Simulation;
use super::*;
use crate::settings::Flaw;

/// Claims a ConfigMap of its own name in every namespace, and counts how often it is asked.
struct Counting {
    name: &'static str,
    says: &'static str,
    runs: Arc<AtomicUsize>,
}

impl Planner for Counting {
    fn name(&self) -> &str {
        self.name
    }

    fn subjects(&self) -> &[Kind] {
        std::slice::from_ref(Kind::namespace())
    }

    fn uses(&self) -> Vec<KindSpec> {
        vec![KindSpec::written(&config_map())]
    }

    fn keeps(&self, _: &Kind) -> bool {
        false
    }

    fn plan(&self, subject: &Object, _: &mut View<'_>) -> Plan {
        self.runs.fetch_add(1, Ordering::Relaxed);
        let claim = Claim {
            target: Key::new(&config_map(), subject.key.name(), self.name),
            body: Body::new(&json!({"data": {"says": self.says}})),
            policy: ClaimPolicy::default(),
        };
        Plan::claiming(vec![claim], Reason::Selected, "")
    }
}

fn counting(name: &'static str, says: &'static str, runs: &Arc<AtomicUsize>) -> Definition {
    Definition::new(name, &says, Ok(vec![Box::new(Counting { name, says, runs: runs.clone() })]))
}

fn complete(definitions: Vec<Definition>) -> Offer {
    Offer { definitions, gap: None }
}

fn ready() -> Offer {
    complete(vec![counting("a", "x", &Arc::default())])
}

fn invalid() -> Offer {
    complete(vec![Definition::new("a", &"broken", Err(Flaw::from("it is broken".to_owned())))])
}

fn unknown() -> Offer {
    Offer { definitions: Vec::new(), gap: Some(crate::policy::Gap::Unread) }
}

fn absent() -> Offer {
    complete(Vec::new())
}

fn file(text: &str) -> Arc<Setup> {
    Setup::load(&Source { name: "c".into(), text: text.into() }).unwrap()
}

fn rule(name: &str, subject: &str, more: &str) -> String {
    format!(
        "- {{name: {name}, for: {{apiVersion: v1, kind: {subject}}}, {more}
    objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}]}}\n"
    )
}

#[test]
fn changing_one_definition_plans_only_that_one_again() {
    let runs = [Arc::default(), Arc::default()];
    let setup_where_b =
        |says, config| setup_with(config, complete(vec![counting("a", "x", &runs[0]), counting("b", says, &runs[1])]));
    let mut engine = Engine::new(setup_where_b("x", "{}"), Access::None, Instant::now());
    let mut runs_for = |input| {
        engine.step(input, Instant::now());
        engine.plans.assert_same_as(&Plans::from_scratch(&engine.setup, &engine.mirror));
        // The comparison has run each planner once for the one namespace.
        runs.each_ref().map(|runs| runs.swap(0, Ordering::Relaxed) - 1)
    };
    assert_eq!(runs_for(event(Change::Seen(object(&Key::of_namespace("n"), "u", 1, json!({}))))), [1, 1]);
    assert_eq!(runs_for(Input::Setup(setup_where_b("y", "{}"))), [0, 1]);
    assert_eq!(runs_for(Input::Setup(setup_where_b("y", "cluster: {maxDeletes: 7}\nbrokers: {name: b}"))), [0, 0]);
    assert_eq!(runs_for(Input::Setup(setup_where_b("y", "protectedNamespaces: [n]"))), [1, 1]);
}

#[test]
fn a_rule_in_the_file_changes_only_with_its_own_content() {
    let [a, b] = ["a", "b"].map(|name| rule(name, "Namespace", ""));
    let looking_up = |kind| rule("b", "Namespace", &format!("lookups: [{kind}],"));
    let changed = |before: String, after: String| Vec::from_iter(file(&after).planners_changed_since(&file(&before)));
    let both = || format!("rules:\n{a}{b}");

    assert_eq!(changed(both(), format!("# They have moved.\n\nrules:\n{b}{a}")), [""; 0]);
    assert_eq!(changed(both(), format!("rules:\n{a}{}", rule("b", "Namespace", "adopt: true,"))), ["b"]);
    assert_eq!(changed(both(), format!("rules:\n{b}{}", rule("c", "Service", ""))), ["a", "c"]);
    assert_eq!(changed(both(), format!("{}exports: {{enabled: false}}", both())), ["exports"]);
    // Two kinds that differ in their version alone are equal, and their definitions are not.
    let [v1, v2] =
        ["widgets.example.com/v1", "widgets.example.com/v2"].map(|kind| format!("rules:\n{}", looking_up(kind)));
    assert_eq!(changed(v1, v2), ["b"]);
}

#[test]
fn a_rule_changes_with_the_vars_and_cluster_labels_that_it_reads() {
    let reads = [
        ("a", "vars.a"),
        ("all", "size(vars)"),
        ("b", "vars.?b"),
        ("labels", "cluster.labels"),
        ("none", "[1].map(vars, vars)"),
    ];
    let rules = reads.map(|(name, read)| rule(name, "Namespace", &format!("when: '{read} != 0',"))).concat();
    let with = |settings: &str| file(&format!("{settings}\nrules:\n{rules}"));
    let changed = |settings| Vec::from_iter(with(settings).planners_changed_since(&with("vars: {a: 1}")));

    assert_eq!(changed("vars: {a: 2}"), ["a", "all"]);
    assert_eq!(changed("vars: {a: 1, b: null}"), ["all", "b"]);
    assert_eq!(changed("vars: {a: 1}\ncluster: {labels: {env: prod}}"), ["labels"]);
}

#[test]
fn a_rules_error_names_the_line_that_the_rule_has_moved_to() {
    let cheap = "object.spec.absent";
    let costly = "lists.range(300).all(a, lists.range(300).all(b, true))";
    for when in [cheap, costly] {
        let rules = format!("rules:\n{}", rule("a", "Namespace", &format!("when: '{when}',")));
        let now = Instant::now();
        let mut engine = Engine::new(file(&rules), Access::None, now);
        let mut message_after = |input| {
            engine.step(input, now);
            engine.step(Input::Tick, now);
            let world = engine.world();
            let (claimant, _) = world.plans.subjects().find(|(claimant, _)| claimant.planner == "a").unwrap();
            world.explain(claimant).message
        };
        let message = message_after(event(Change::Seen(object(&Key::of_namespace("n"), "u", 1, json!({})))));
        assert!(message.starts_with(&format!("c:2: rule a: `{when}` failed: ")), "{message}");
        let message = message_after(Input::Setup(file(&format!("\n\n{rules}"))));
        assert!(message.starts_with("c:4: rule a: "), "{message}");
    }
}

#[test]
fn a_planner_that_is_invalid_or_unknown_holds_its_targets_and_only_its_absence_releases_them() {
    let target = Key::new(&config_map(), "n", "a");
    for (offer, cause) in [(invalid as fn() -> Offer, "is invalid: it is broken"), (unknown, "is not known yet")] {
        let mut simulation = Simulation::new("{}");
        simulation.restart(setup_with("{}", ready()));
        assert_eq!(simulation.writes(), ["apply ConfigMap n/a"]);

        simulation.feed(Input::Setup(setup_with("{}", offer())));
        simulation.run(3600);
        simulation.start();
        assert_eq!(simulation.writes(), [""; 0]);
        let world = simulation.engine.world();
        assert_eq!(world.decide(&target), Decision::Leave(Reason::Held));
        assert!(world.explain(&world.recorded(&target)[0]).message.contains(cause));

        simulation.feed(Input::Setup(setup_with("{}", absent())));
        simulation.run(60);
        assert_eq!(simulation.writes(), ["delete ConfigMap n/a"]);
    }
}

#[test]
fn without_write_access_only_a_planners_absence_withdraws_its_claims() {
    let now = Instant::now();
    let mut engine = Engine::new(setup_with("{}", ready()), Access::None, now);
    engine.step(Input::Lead(State::default(), None), now);
    let mut results_of = |input| Vec::from_iter(engine.step(input, now).results.into_iter().map(|result| result.ty));
    let namespace = object(&Key::of_namespace("n"), "u", 1, json!({}));
    assert_eq!(results_of(event(Change::Seen(namespace))), [ResultType::Planned]);
    assert_eq!(results_of(Input::Setup(setup_with("{}", invalid()))), []);
    assert_eq!(results_of(Input::Setup(setup_with("{}", unknown()))), []);
    assert_eq!(results_of(Input::Setup(setup_with("{}", absent()))), [ResultType::Withdrawn]);
}

#[test]
fn a_claim_that_moves_to_another_api_version_is_announced_in_that_version() {
    let widgets = |version: &str| {
        let widget =
            json!({"apiVersion": format!("example.com/{version}"), "kind": "Widget", "metadata": {"name": "w"}});
        let subjects = json!({"apiVersion": "v1", "kind": "Namespace"});
        let rule = json!({"name": "a", "for": subjects, "objects": [widget]});
        file(&json!({"rules": [rule]}).to_string())
    };
    let now = Instant::now();
    let mut engine = Engine::new(widgets("v1beta1"), Access::None, now);
    engine.step(Input::Lead(State::default(), None), now);
    let mut versions_after = |input| {
        let planned = engine.step(input, now).results.into_iter().filter(|result| result.ty == ResultType::Planned);
        Vec::from_iter(planned.map(|result| result.about.kind().version().to_owned()))
    };
    let namespace = object(&Key::of_namespace("n"), "u", 1, json!({}));
    assert_eq!(versions_after(event(Change::Seen(namespace))), ["v1beta1"]);
    assert_eq!(versions_after(Input::Setup(widgets("v1"))), ["v1"]);
    assert_eq!(Vec::from_iter(engine.world().plans.all_targets().map(|key| key.kind().version())), ["v1"]);
}

#[test]
fn a_second_source_cannot_take_a_name_from_the_file_even_where_its_section_is_off() {
    let runs = Arc::default();
    let duplicates = ["a", "pipelines", "catalog"].map(|name| counting(name, "x", &runs));
    let mut simulation = Simulation::new("{}");
    simulation.restart(setup_with(&format!("rules:\n{}", rule("a", "Namespace", "")), complete(duplicates.into())));
    assert_eq!(simulation.writes(), ["apply ConfigMap n/a"]);
    assert_eq!(runs.load(Ordering::Relaxed), 0);
}
