//! Cost follows size: ten times as much of any shape of input may cost twenty times as much, and not a hundred.
//! Both the work that the engine counts and the bytes that it allocates are compared, and never the time.

use fastrand::Rng;

use super::scripted::Simulation;
use super::*;
use crate::testing::seeds;

/// Makes a worker and a cluster with `n` of something.
type Shape = fn(usize, &mut Rng) -> Simulation;

fn word(rng: &mut Rng, length: usize) -> String {
    (0..length).map(|_| rng.lowercase()).collect()
}

/// A rule for every Namespace, which makes one ConfigMap that says what the expression gives.
fn rule_saying(expression: &str) -> String {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"says": format!("${{{expression}}}")}});
    let subjects = json!({"apiVersion": "v1", "kind": "Namespace"});
    json!({"rules": [{"name": "r", "for": subjects, "lookups": ["services/v1"], "objects": [object]}]}).to_string()
}

fn add_namespaces(simulation: &mut Simulation, count: usize) -> Vec<String> {
    let names: Vec<String> = (0..count).map(|number| format!("n{number}")).collect();
    for name in &names {
        simulation.put(&Key::of_namespace(name), json!({}));
    }
    names
}

fn with_annotation(config: &str, text: String) -> Simulation {
    let mut simulation = Simulation::new(config);
    simulation.store(&Key::of_namespace("n"), json!({"metadata": {"annotations": {"a": text}}}));
    simulation
}

fn assert_cost_follows_size(usual_n: usize, shape: Shape) {
    seeds::each(2, |rng| {
        let n = usual_n + rng.usize(..usual_n / 2);
        let [small, large] = [n, 10 * n].map(|n| {
            let mut simulation = shape(n, rng);
            simulation.api.page_size = Some(500);
            simulation.start();
            simulation.run(30);
            assert_eq!(simulation.engine.backlog(), 0);
            let errors =
                simulation.engine.verdict_counts().into_keys().filter(|(_, reason)| *reason == Reason::RuleError);
            assert_eq!(errors.count(), 0, "{:?}", simulation.reports);
            [simulation.work.iter().sum::<usize>() as u64, simulation.allocated_bytes]
        });
        for ((small, large), what) in small.into_iter().zip(large).zip(["work", "bytes"]) {
            assert!(
                large > 2 * small,
                "{what}: {small} for {n} is mostly not the shape's, since ten times that is {large}"
            );
            assert!(large < 20 * small, "{what}: {small} for {n}, and {large} for ten times as many");
        }
    });
}

#[test]
fn of_the_ports_of_an_exported_service() {
    assert_cost_follows_size(100, |n, rng| {
        let mut simulation = Simulation::new("exports: {enabled: true}");
        let ports: Value = (1..=n).map(|port| json!({"name": word(rng, 9), "port": port})).collect();
        let annotations =
            json!({"chandler.dev/exports": "[{kind: Service, name: copy}, {kind: ConfigMap, name: copy}]"});
        let service_value = json!({"metadata": {"annotations": annotations}, "spec": {"ports": ports}});
        simulation.store(&Key::new(&service(), "n", "s"), service_value);
        simulation
    });
}

#[test]
fn of_the_subjects_that_claim_one_target_differently() {
    assert_cost_follows_size(200, |n, rng| {
        let mut simulation = Simulation::new("");
        for _ in 0..n {
            let labels = json!({"wants": "x", "says": word(rng, 9)});
            simulation.put(&Key::new(&account(), "n", &word(rng, 9)), labels);
        }
        simulation
    });
}

#[test]
fn of_the_event_types_that_are_auto_created_for_one_type() {
    assert_cost_follows_size(100, |n, rng| {
        let mut simulation = Simulation::new("catalog: {definitions: asyncapi}");
        simulation.put(&Key::new(Kind::broker(), "n", "default"), json!({}));
        for number in 0..n {
            let key = Key::new(&crate::catalog::event_type_kind(), "n", &format!("et-default-{number:032x}"));
            let spec = json!({"broker": "default", "type": "seen", "source": word(rng, 9)});
            simulation.store(&key, json!({"metadata": {}, "spec": spec}));
        }
        simulation
    });
}

#[test]
fn of_the_sources_that_send_one_type_to_one_broker() {
    assert_cost_follows_size(50, |n, _| {
        let mut simulation = Simulation::new("");
        let broker = Key::new(Kind::broker(), "n", "default");
        simulation.put(&broker, json!({}));
        for name in (0..n).map(|number| format!("p{number}")) {
            let sent = json!({"type": "ping", "source": name, "broker": "default"});
            let source = json!({"metadata": {}, "spec": {"sink": {"ref": broker.reference()}}, "status": {"ceAttributes": [sent]}});
            simulation.store(&Key::new(&Kind::new("sources.knative.dev/v1", "PingSource"), "n", &name), source);
            simulation.store(
                &Key::new(&crate::catalog::event_type_kind(), "n", &name),
                json!({"metadata": {}, "spec": sent}),
            );
        }
        simulation
    });
}

#[test]
fn of_the_subjects_that_claim_one_entity() {
    assert_cost_follows_size(100, |n, _| {
        let spec = json!({"owner": "${object.metadata.name}"});
        let entity =
            json!({"apiVersion": "backstage.io/v1alpha1", "kind": "System", "metadata": {"name": "s"}, "spec": spec});
        let rule = json!({"name": "r", "for": {"apiVersion": "v1", "kind": "Namespace"}, "entities": [entity]});
        let mut simulation = Simulation::new(&json!({"rules": [rule]}).to_string());
        add_namespaces(&mut simulation, n);
        simulation
    });
}

#[test]
fn of_the_members_that_distinct_goes_through() {
    assert_cost_follows_size(2000, |n, rng| {
        let members: Vec<String> = (0..n).map(|_| word(rng, 6)).collect();
        let expression = "object.metadata.annotations.a.replace(' ', ',').split(',').distinct().join(' ')";
        with_annotation(&rule_saying(expression), members.join(" "))
    });
}

#[test]
fn of_the_subjects_that_look_up_all_of_a_kind_that_grows_with_them() {
    assert_cost_follows_size(30, |n, _| {
        let mut simulation = Simulation::new(&rule_saying("string(lookup('v1', 'Service', '').size())"));
        for namespace in add_namespaces(&mut simulation, n) {
            simulation.put(&Key::new(&service(), &namespace, "s"), json!({}));
        }
        simulation
    });
}

#[test]
fn of_the_namespaces_that_one_subject_writes_to() {
    assert_cost_follows_size(30, |n, _| {
        let rule =
            "{name: r, for: {apiVersion: v1, kind: ServiceAccount}, lookups: [namespaces/v1], targetNamespaces: ['*'],
            forEach: \"lookup('v1', 'Namespace', '')\",
            objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: '${item.metadata.name}'}}]}";
        let mut simulation = Simulation::new(&format!("rules:\n  - {rule}"));
        simulation.put(&Key::new(&account(), "n", "a"), json!({}));
        add_namespaces(&mut simulation, n);
        simulation
    });
}

fn with_fast_writes(rule: &str) -> Simulation {
    Simulation::with_hosts(&format!("cluster: {{writesPerSecond: 200}}\nrules:\n  - {rule}"))
}

#[test]
fn of_the_subjects_with_a_patch_a_record_and_a_condition() {
    assert_cost_follows_size(10, |n, _| {
        let mut simulation = with_fast_writes(
            "{name: r, for: {apiVersion: v1, kind: Namespace}, statusCondition: Provisioned, mode: once,
            objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}],
            patches: [{apiVersion: v1, kind: Namespace, metadata: {name: '${object.metadata.name}', labels: {a: b}}}]}",
        );
        add_namespaces(&mut simulation, n);
        simulation
    });
}

#[test]
fn of_the_targets_behind_one_condition() {
    assert_cost_follows_size(30, |n, _| {
        let mut simulation = with_fast_writes(
            "{name: r, for: {apiVersion: v1, kind: Namespace}, statusCondition: Provisioned,
            forEach: \"object.metadata.annotations.a.split(',')\",
            objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: '${item}'}}]}",
        );
        let names: Vec<String> = (0..n).map(|number| format!("c{number}")).collect();
        simulation.store(&Key::of_namespace("n"), json!({"metadata": {"annotations": {"a": names.join(",")}}}));
        simulation
    });
}

#[test]
fn of_the_subjects_with_a_condition_that_patch_one_object_differently() {
    assert_cost_follows_size(30, |n, rng| {
        let mut simulation = with_fast_writes(
            "{name: r, for: {apiVersion: v1, kind: ServiceAccount}, statusCondition: Provisioned,
            patches: [{apiVersion: v1, kind: Namespace, metadata: {name: 'n', labels: {'${object.metadata.name}': b}}}]}",
        );
        for _ in 0..n {
            simulation.put(&Key::new(&account(), "n", &word(rng, 9)), json!({}));
        }
        simulation
    });
}

#[test]
fn of_the_wildcards_in_a_filter_and_the_length_of_a_type() {
    assert_cost_follows_size(260, |n, rng| {
        let mut simulation = Simulation::new("");
        let eventing = |api_version: &str, kind: &str| Key::new(&Kind::new(api_version, kind), "n", "default");
        let filter = json!({"cesql": format!("type LIKE '{}!'", "%a".repeat(n))});
        let ty = format!("{}{}", word(rng, 3), "a".repeat(n * 100));
        simulation.put(&Key::new(Kind::broker(), "n", "default"), json!({}));
        for (key, spec) in [
            (eventing("eventing.knative.dev/v1", "Trigger"), json!({"broker": "default", "filters": [filter]})),
            (eventing("eventing.knative.dev/v1beta2", "EventType"), json!({"broker": "default", "type": ty})),
        ] {
            simulation.store(&key, json!({"metadata": {}, "spec": spec}));
        }
        simulation
    });
}

#[test]
fn a_pattern_that_a_rule_spells_out_is_not_compiled_for_each_subject() {
    let allocated = |expression: &str| {
        let mut simulation = Simulation::new(&rule_saying(&format!("string({expression})")));
        add_namespaces(&mut simulation, 100);
        simulation.start();
        assert_eq!(simulation.writes().len(), 101);
        simulation.allocated_bytes
    };
    let with_pattern = allocated(r"object.metadata.name.matches('^\\w{1,20}$')");
    assert!(with_pattern < 2 * allocated("object.metadata.name.startsWith('n')"));
}

#[test]
fn a_change_to_a_brokers_status_describes_no_neighbour_again() {
    let mut simulation = Simulation::new("");
    let broker = Key::new(Kind::broker(), "n", "default");
    simulation.put(&broker, json!({}));
    for number in 0..100 {
        let key = Key::new(&Kind::new("eventing.knative.dev/v1", "Trigger"), "n", &format!("t{number}"));
        simulation.store(&key, json!({"metadata": {}, "spec": {"broker": "default"}}));
    }
    simulation.start();
    let generation = simulation.engine.catalog().generation();
    let change = simulation.store(&broker, json!({"metadata": {}, "status": {"observedGeneration": 1}}));
    let Change::Seen(object) = &change else { unreachable!() };
    let diff = crate::mirror::Diff { key: broker.clone(), old: None, new: Some(object.clone()) };
    assert_eq!(simulation.engine.catalog.update(&[diff], &Default::default()), [broker].into());
    assert!(generation > 100);
}

#[test]
fn copies_of_a_large_object_their_claim_and_their_results_hold_its_content_once() {
    const SIZE: usize = 300_000;
    let rule = "{name: r, for: {apiVersion: v1, kind: Namespace}, copy: [{kind: ConfigMap, namespace: n, name: big}]}";
    let mut simulation = Simulation::new(&format!("rules: [{rule}]"));
    let text = word(&mut Rng::with_seed(1), SIZE);
    simulation.store(&Key::new(&config_map(), "n", "big"), json!({"metadata": {}, "data": {"text": text}}));
    add_namespaces(&mut simulation, 30);
    simulation.start();
    let Simulation { engine, results, api, subscriber, .. } = simulation;
    assert_eq!(results.iter().filter(|result| result.data.len() > SIZE).count(), 30);
    drop((api, subscriber));
    let held = -allocation_counter::measure(|| drop((engine, results))).bytes_current;
    assert!((SIZE..4 * SIZE).contains(&(held as usize)), "{held} bytes");
}
