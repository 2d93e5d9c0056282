//! `chandler plan` over files.

use serde_json::{Value, json};

use super::ALL_KINDS;
use crate::support::*;

const MANIFESTS: &str = "\
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {eventing.knative.dev/injection: enabled}
---
apiVersion: v1
kind: Namespace
metadata: {name: quiet}
";

fn claimed(list: &Value) -> Vec<&str> {
    list["items"].as_array().unwrap().iter().map(|item| item["metadata"]["namespace"].as_str().unwrap()).collect()
}

#[test]
fn every_form_of_the_captures_gives_the_plan_of_the_final_state() {
    let plan = |files: &[&str]| {
        let files: Vec<String> = files.iter().map(|file| capture(file)).collect();
        let args = ["plan", "-o", "json"].into_iter().chain(files.iter().map(String::as_str));
        Chandler::new(&args.collect::<Vec<_>>()).config(ALL_KINDS).run().json()
    };
    let broker = json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Broker", "metadata": {"namespace": "team-a", "name": "default"}});
    let data = json!({"BROKER_URL": "http://broker-ingress.knative-eventing.svc.cluster.local/team-a/default"});
    let env = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "team-a", "name": "broker-env"}, "data": data});
    let expected = json!({"apiVersion": "v1", "kind": "List", "items": [broker, env]});
    for files in [
        &["final.json"][..],
        &["apiserversource-resource.http.jsonl"],
        &["apiserversource-resource.jsonl"],
        &["audit.jsonl"],
        &["audit-webhook"],
        &["watch", "watch-expired.jsonl"],
        &["apiserversource-resource.http.jsonl", "audit.jsonl", "audit-truncated.jsonl"],
    ] {
        assert_eq!(plan(files), expected, "{files:?}");
    }
}

#[test]
fn no_output_of_any_format_holds_a_secret() {
    for args in [&["-o", "text"][..], &["-o", "yaml"], &["--catalog", "-o", "json"]] {
        let finished = Chandler::new(&[&["plan", &capture("")], args].concat()).config(ALL_KINDS).run();
        assert_no_secret(&finished.stderr);
        assert_no_secret(&finished.ok());
    }
    let broken = "kind: Secret\nstringData:\n  a: made-up-one: x\n---\n{\"kind\": \"Secret\", \"data\": made-up-two}\n";
    let finished = Chandler::new(&["plan"]).run_with(broken.as_bytes());
    assert_eq!(finished.status, 2);
    assert_no_secret(&finished.stderr);
}

#[test]
fn the_text_says_what_should_exist_and_why_or_why_not() {
    let expected = "\
quiet
  brokers: NotSelected. brokers.namespaceSelector does not select it. This would: kubectl label --overwrite namespace quiet eventing.knative.dev/injection=enabled
shop
  brokers: Selected. brokers.namespaceSelector selects the namespace.
    + Broker default
  brokers-env: Waiting. BROKER_URL waits for Broker shop/default to have an address.

2 namespaces. Targets: 1 claimed.
";
    assert_eq!(Chandler::new(&["plan", "--strict", "-"]).run_with(MANIFESTS.as_bytes()).ok(), expected);
    let filtered = Chandler::new(&["plan", "-n", "quiet", "-"]).run_with(MANIFESTS.as_bytes()).ok();
    assert!(filtered.contains("quiet") && !filtered.contains("shop"), "{filtered}");
}

#[test]
fn a_bad_record_is_reported_with_file_and_line_and_the_rest_is_planned() {
    let event = |name| watch_event("add", &made_up_namespace(name, "5", "enabled")).to_string();
    let deep = "[".repeat(100_000);
    let lines = [
        &event("a"),
        &event("lost")[..70],
        &event("b"),
        "plain words",
        &event("c"),
        &deep,
        &event("Bad_Name"),
        &event("d"),
    ];
    let finished = Chandler::new(&["plan", "-o", "json", "in", "missing.yaml"])
        .file("in/events.log", lines.join("\n"))
        .file("in/README.md", "# Notes\n\nNot input: at all: really.\n")
        .file("in/.git/config.json", "{")
        .run();
    assert_eq!(
        (finished.status, claimed(&serde_json::from_str(&finished.stdout).unwrap())),
        (2, vec!["a", "b", "c", "d"])
    );
    let places: Vec<&str> = finished.stderr.lines().map(|line| line.split(": ").next().unwrap()).collect();
    let expected =
        ["in/events.log:2", "in/events.log:4", "in/events.log:6", "in/events.log:7", "missing.yaml", "note", "error"];
    assert_eq!(places, expected, "{}", finished.stderr);
}

#[test]
fn hand_written_objects_may_leave_out_their_namespace() {
    let manifests = "\
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata: {name: paid}
spec: {type: 'com.example: paid', reference: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: default}}
---
{apiVersion: eventing.knative.dev/v1, kind: Broker, metadata: {name: default}}
";
    let config = "brokers: {namespaceSelector: {}}\ncluster: {name: prod}";
    let run = |args: &[&str]| Chandler::new(args).config(config).run_with(manifests.as_bytes()).json();
    assert_eq!(claimed(&run(&["plan", "-o", "json"])), ["default"]);
    let entities = run(&["plan", "-o", "json", "--catalog", "-n", "shop"]);
    let [api, component] = &entities.as_array().unwrap()[..] else { panic!("{entities}") };
    assert_eq!((&api["kind"], &api["metadata"]["title"]), (&json!("API"), &json!("com.example: paid")));
    assert_eq!(
        (&component["kind"], &component["spec"]["providesApis"]),
        (&json!("Component"), &json!(["api:shop/prod_paid"]))
    );
}

#[test]
fn a_bad_config_is_refused_with_its_line() {
    let finished = Chandler::new(&["plan"]).config("brokers:\n  namespaceSelecter: {}\n").run();
    let expected = "error: config.yaml:2: unknown key \"namespaceSelecter\"; did you mean \"namespaceSelector\"?\n";
    assert_eq!((finished.status, finished.stderr.as_str()), (2, expected));
}

#[test]
fn an_exported_target_of_ours_whose_ready_is_false_fails_strict_and_no_other_of_its_kind_is_read() {
    let config = "rules: [{name: r, for: {apiVersion: v1, kind: Namespace},
        objects: [{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}]}]";
    let plan = |status: &str| {
        let input = format!(
            "{{apiVersion: v1, kind: Namespace, metadata: {{name: a}}}}
---
{{apiVersion: example.com/v1, kind: Widget, metadata: {{name: hand-written, labels: {{number: 1}}}}}}
---
apiVersion: example.com/v1
kind: Widget
metadata: {{namespace: a, name: w, uid: u, labels: {{chandler.dev/instance: default}}}}
status: {{conditions: [{{type: Ready, status: '{status}', message: out of cogs}}]}}"
        );
        Chandler::new(&["plan", "--strict"]).config(config).run_with(input.as_bytes())
    };
    assert_eq!([plan("True").status, plan("Unknown").status, plan("False").status], [0, 0, 1]);
    assert!(plan("False").stdout.contains("NotReady. Widget a/w is not ready: out of cogs"));
}

#[test]
fn one_namespace_is_shown_with_the_cluster_scoped_targets_that_it_has() {
    let config = r#"rules: [{name: r, for: {apiVersion: v1, kind: Namespace}, objects: [
        {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "r-${object.metadata.name}"}}]}]"#;
    for output in ["text", "yaml"] {
        let plan = Chandler::new(&["plan", "-n", "shop", "-o", output, "all.yaml"]).file("all.yaml", MANIFESTS);
        let shown = plan.config(config).run().ok();
        assert!(shown.contains("r-shop") && !shown.contains("quiet"), "{shown}");
    }
}

#[test]
fn a_kind_whose_name_ends_in_list_is_read_alone_and_in_its_list() {
    let config = "rules: [{name: r, for: {apiVersion: a.b/v1, kind: AccessList},
        objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}]}]";
    let alone = "{apiVersion: a.b/v1, kind: AccessList, metadata: {namespace: one, name: x}, items: [alice]}";
    let listed = "{apiVersion: a.b/v1, kind: AccessListList, items: [{metadata: {namespace: two, name: x}}]}";
    let plan = Chandler::new(&["plan", "-o", "json", "all.yaml"]).file("all.yaml", format!("{alone}\n---\n{listed}\n"));
    assert_eq!(claimed(&plan.config(config).run().json()), ["one", "two"]);
}

#[test]
fn a_name_that_a_shell_would_not_take_as_one_word_gets_no_command() {
    let config = "rules: [{name: r, for: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, selector: tier=team},
        objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}]}]";
    for (name, has_command) in [("system:web-1.a", true), ("a; echo hi", false), ("--all", false)] {
        let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role",
            "metadata": {"namespace": "shop", "name": name}});
        let plan = Chandler::new(&["plan", "--verbose", "role.json"]).file("role.json", role.to_string());
        let shown = plan.config(config).run().ok();
        assert!(shown.contains("tier=team") && shown.contains("--overwrite role") == has_command, "{shown}");
    }
}
