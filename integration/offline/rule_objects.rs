//! Rule objects in files, and at a worker without cluster access.

use serde_json::{Value, json};

use crate::queries::client::assert_has;
use crate::support::*;

const ON: &str = "ruleObjects: {enabled: true}\nbrokers: {enabled: false}";
const ACCOUNT: &str = "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: robot}}";
/// Its subjects are of a kind that the default config passes over.
const RULE: &str = "apiVersion: chandler.dev/v1alpha1
kind: Rule
metadata: {name: note}
spec:
  for: {apiVersion: v1, kind: ServiceAccount}
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: '${object.metadata.name}'}}]
";

fn claimed(finished: Finished) -> Vec<Value> {
    finished.json()["items"].as_array().unwrap().iter().map(|item| item["metadata"]["name"].clone()).collect()
}

#[test]
fn plan_takes_a_rule_wherever_it_is_among_its_inputs() {
    let plan = |inputs: &[&str]| {
        Chandler::new(&[&["plan", "-o", "json"], inputs].concat()).file("rule.yaml", RULE).file("account.yaml", ACCOUNT)
    };
    assert_eq!(claimed(plan(&["account.yaml", "rule.yaml"]).run()), ["robot"]);
    assert_eq!(claimed(plan(&["-", "rule.yaml"]).config(ON).run_with(ACCOUNT.as_bytes())), ["robot"]);
    assert_eq!(claimed(plan(&[]).run_with(format!("{ACCOUNT}\n---\n{RULE}").as_bytes())), ["robot"]);

    let turned_off = plan(&["account.yaml", "rule.yaml"]).config("{}").run();
    assert_has(&turned_off.stderr, "Rule objects are passed over");
    assert_eq!(claimed(turned_off), [""; 0]);
    assert_has(Chandler::new(&["plan", "-"]).config(RULE).run().stderr, "a Rule object is no config");

    let with_fault = plan(&["bad.yaml", "rule.yaml"]).file("bad.yaml", "kind: [").run();
    assert_eq!((with_fault.stderr.matches("bad.yaml").count(), with_fault.status), (1, 2), "{}", with_fault.stderr);
}

#[test]
fn a_typo_in_a_rules_type_is_named_and_a_list_of_rules_is_read() {
    let rbac = |text: &str| Chandler::new(&["manifests", "rbac", "--rule", "rule.yaml"]).file("rule.yaml", text).run();
    for (right, wrong) in [("v1alpha1", "v1"), ("chandler.dev", "chandler.io"), ("kind: Rule", "kind: Rules")] {
        let rule = RULE.replace(right, wrong);
        for refused in [Chandler::new(&["plan"]).run_with(rule.as_bytes()), rbac(&rule)] {
            assert_has(&refused.stderr, "a Rule object has apiVersion chandler.dev/v1alpha1 and kind Rule, not");
            assert_eq!(refused.status, 2);
        }
    }
    let list = format!("apiVersion: v1\nkind: List\nitems:\n- {}", RULE.replace('\n', "\n  "));
    assert_has(rbac(&list).stdout, "name: chandler-rule-note");
}

#[test]
fn a_rule_that_cannot_be_used_says_why_and_spoils_no_other() {
    let other = RULE.replace("name: note", "name: other");
    for (rule, cause) in [
        (other.replace("objects:", "objcts:"), r#"rule other: unknown key "objcts"; did you mean "objects"?"#),
        (other.replace("object.metadata.name", "a +"), "a +"),
        (other.replace("ServiceAccount}", "ServiceAccount, selector: }"), "a label selector"),
        (other.replace("spec:", "spec:\n  name: a"), "spec takes no name"),
        (format!("{other}  patches:"), "patches has no value"),
        (format!("{other}  entities:"), "entities has no value"),
        (format!("{other}  lookups: [namespaces/v2]"), "is used both as v1 and as v2"),
        (RULE.replace("name: note", "name: brokers"), "the name is taken by a built-in planner"),
    ] {
        let input = [ACCOUNT, &rule, RULE].join("\n---\n");
        let plan = Chandler::new(&["plan", "--strict"]).run_with(input.as_bytes());
        assert_has(&plan.stdout, cause);
        assert!(plan.status == 1 && plan.stdout.contains("Targets: 1 claimed"), "{}", plan.stdout);
    }
}

#[test]
fn a_rule_may_spell_out_a_secret_in_a_rollout_unless_a_var_is_in_any_rules_secret() {
    let rule = |name: &str, kind: &str, value: &str, rollout: &str| {
        let data = if kind == "Secret" { "stringData" } else { "data" };
        let object = format!("{kind}, {data}: {{a: '{value}'}}");
        RULE.replace("name: note", &format!("name: {name}")).replace("ConfigMap", &object) + rollout + "\n---\n"
    };
    let staged = "  rollout: {waves: [10%]}";
    let plan = |rules: String| {
        Chandler::new(&["plan"]).config(&format!("{ON}\nvars: {{a: b}}")).run_with(rules.as_bytes()).ok()
    };
    assert!(!plan(rule("a", "Secret", "app", staged)).contains("cannot"));
    assert_has(
        plan(rule("a", "ConfigMap", "${vars.a}", staged) + &rule("b", "Secret", "${vars.a}", "")),
        "rule a: it cannot have a rollout",
    );
}

#[test]
fn only_the_oldest_five_hundred_are_used() {
    let rules = (0..=500).map(|number| RULE.replace("name: note", &format!("name: r{number:03}")));
    let plan = Chandler::new(&["plan"]).run_with(rules.collect::<Vec<_>>().join("---\n").as_bytes()).ok();
    assert_eq!(plan.matches("only the 500 oldest").count(), 1);
    assert_has(plan, "Rule r500");
}

#[test]
fn a_test_file_tests_the_rule_objects_beside_it() {
    let expect = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: robot}}";
    let test = format!("cases: [{{name: one, objects: [{ACCOUNT}], expect: [{expect}]}}]");
    let run =
        |rule: &str| Chandler::new(&["test", "x.test.yaml"]).file("x.yaml", rule).file("x.test.yaml", &test).run();
    assert_has(run(RULE).ok(), "1 passed");
    assert_has(run(&RULE.replace("objects:", "objcts:")).stderr, "x.yaml: rule note: unknown key");
}

#[test]
fn the_roles_for_a_rules_file_have_its_kinds_and_no_others() {
    let printed =
        Chandler::new(&["manifests", "rbac", "--rule", "rule.yaml", "-n", "ops"]).file("rule.yaml", RULE).run();
    assert_eq!(printed.stderr, "");
    let objects = documents(&printed.ok());
    let rule = |resource, verbs: &[&str]| json!({"apiGroups": [""], "resources": [resource], "verbs": verbs});
    let writing = rule("configmaps", &["get", "list", "create", "patch", "delete"]);
    assert_eq!(objects[0]["rules"], json!([writing, rule("serviceaccounts", &["get", "list"])]));
    assert_eq!(objects[2]["rules"], json!(["configmaps", "serviceaccounts"].map(|it| rule(it, &["list", "watch"]))));
    assert_eq!(
        objects[3]["subjects"],
        json!([{"kind": "ServiceAccount", "name": "chandler-relay", "namespace": "ops"}])
    );

    let changed = Chandler::new(&["manifests", "rbac", "--rule", "new.yaml", "--previous", "old.yaml"]);
    let printed = changed.file("old.yaml", RULE).file("new.yaml", RULE.replace("ConfigMap", "LimitRange")).run().ok();
    let resources = documents(&printed)[0]["rules"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["resources"][0].clone())
        .collect::<Value>();
    assert_eq!(resources, json!(["limitranges", "serviceaccounts", "configmaps"]));
}

#[test]
fn without_cluster_access_only_a_complete_listing_lets_a_deleted_rule_withdraw_its_claims() {
    let worker = Chandler::new(&["serve"]).config(ON).start();
    let count = |ty: &str| {
        worker.results().iter().filter(|result| result["type"] == format!("dev.chandler.effect.{ty}")).count()
    };
    let mut rule = documents(&example_rule()).remove(0);
    rule["metadata"]["resourceVersion"] = "2".into();
    let mut shop = made_up_namespace("shop", "1", "disabled");
    shop["metadata"]["labels"]["tier"] = "team".into();
    worker.send(&listing("v1", "Namespace", json!([shop])));
    worker.send(&watch_event("add", &rule));
    until("it is planned", || count("planned") == 1);

    rule["metadata"]["resourceVersion"] = "3".into();
    worker.send(&watch_event("delete", &rule));
    until("the claim has gone", || worker.metric("targets ") == 0 && worker.metric("results_pending") == 0);
    assert_eq!(count("withdrawn"), 0);
    worker.send(&listing("chandler.dev/v1alpha1", "Rule", json!([])));
    until("it is withdrawn", || count("withdrawn") == 1);
}
