//! `mode: enforce`, on a rule and on one of its objects.

use serde_json::{Value, json};

use super::installation::Installation;
use super::with_rules;

/// A rule with the policies `first` and `second`. Each argument is a line of YAML, or empty.
fn policies(on_rule: &str, on_first: &str) -> String {
    with_rules(&format!(
        "- name: team
  for: {{apiVersion: v1, kind: Namespace, selector: tier=team}}
  {on_rule}
  objects:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {{name: first}}
    spec: {{podSelector: {{}}, policyTypes: [Ingress]}}
    {on_first}
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {{name: second}}
    spec: {{podSelector: {{}}, policyTypes: [Ingress]}}"
    ))
}

fn policy(chandler: &Installation, name: &str) -> String {
    chandler.path("networking.k8s.io/v1", &format!("networkpolicies/{name}"))
}

fn assert_only_one_is_enforced(mut chandler: Installation, enforced: &str, repaired: &str) {
    let enforced = policy(&chandler, enforced);
    let repaired = policy(&chandler, repaired);
    for path in [&enforced, &repaired] {
        chandler.edit(path, &json!({"metadata": {"labels": {"theirs": "kept"}}, "spec": {"ingress": [{}]}}));
    }
    chandler.expect(&enforced, "/spec/ingress", Value::Null);
    chandler.assert_settled(&[&enforced, &repaired]);
    chandler.expect(&enforced, "/metadata/labels/theirs", json!("kept"));
    chandler.expect(&repaired, "/spec/ingress", json!([{}]));

    for path in [&enforced, &repaired] {
        chandler.edit(path, &json!({"metadata": {"annotations": {"chandler.dev/unmanaged": "true"}}}));
    }
    chandler.expect(&repaired, "/metadata/labels/chandler.dev~1instance", Value::Null);
    chandler.expect(&enforced, "/metadata/annotations/chandler.dev~1unmanaged", Value::Null);
    chandler.assert_settled(&[&enforced]);
    chandler.expect(&enforced, "/metadata/labels/chandler.dev~1instance", json!(chandler.name));
}

#[test]
fn enforce_on_a_rule_removes_additions_and_refuses_unmanaged_except_where_an_object_says_repair() {
    let config = policies("mode: enforce", "chandler: {mode: repair}");
    assert_only_one_is_enforced(Installation::running("enforced-rule", &config), "second", "first");
}

#[test]
fn enforce_on_an_object_removes_additions_and_refuses_unmanaged_for_that_object_alone() {
    let config = policies("", "chandler: {mode: enforce}");
    assert_only_one_is_enforced(Installation::running("enforced-object", &config), "first", "second");
}

#[test]
fn an_enforced_target_whose_marks_are_stripped_is_not_ours_until_the_rule_adopts() {
    let mut chandler = Installation::running("stripped-marks", &policies("mode: enforce", ""));
    let first = policy(&chandler, "first");
    chandler.edit(&first, &json!({"metadata": {"labels": null, "annotations": null}, "spec": {"ingress": [{}]}}));
    chandler.expect_verdict("NotOurs", &["first"]);
    chandler.expect(&first, "/spec/ingress", json!([{}]));

    chandler.configure(&policies("mode: enforce\n  adopt: true", ""));
    chandler.expect(&first, "/spec/ingress", Value::Null);
    chandler.expect(&first, "/metadata/labels/chandler.dev~1instance", json!(chandler.name));
    chandler.assert_settled(&[&first]);
}

#[test]
fn changing_only_the_mode_rewrites_nothing_but_what_has_additions() {
    let mut chandler = Installation::running("changed-mode", &policies("", ""));
    let first = policy(&chandler, "first");
    let second = policy(&chandler, "second");
    chandler.expect(&second, "/spec/podSelector", json!({}));
    chandler.take_writes();
    for config in [policies("mode: enforce", ""), policies("mode: repair", "chandler: {mode: enforce}")] {
        chandler.configure(&config);
        assert_eq!(chandler.take_writes(), [""; 0]);
    }

    let untouched = chandler.get(&first);
    chandler.edit(&second, &json!({"spec": {"ingress": [{}]}}));
    chandler.configure(&policies("mode: enforce", ""));
    chandler.expect(&second, "/spec/ingress", Value::Null);
    assert_eq!(chandler.get(&first), untouched);
}
