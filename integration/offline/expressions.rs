//! What `chandler plan` says of an expression that is wrong, in a config of several files.

use crate::support::*;

const OTHER_RULES: &str = "vars: {pods: 20}
rules:
- {name: other, for: {apiVersion: v1, kind: Pod}, copy: [{kind: Secret, name: s, namespace: platform}]}
";

/// The variable's expression is on line 5, and the value starts on line 12.
fn plan_as(format: &str, kind: &str, variable: &str, value: &str) -> Finished {
    let rules = format!(
        "rules:
- name: team
  for: {{apiVersion: v1, kind: Namespace}}
  variables:
  - {{name: v, expression: {variable:?}}}
  objects:
  - apiVersion: v1
    kind: {kind}
    metadata: {{name: \"${{object.metadata.name}}\"}}
    # It is not ${{HOME}}.
    data:
      key: {value}
"
    );
    let plan = Chandler::new(&["plan", "-c", "config", "-o", format, "shop.yaml"]);
    let plan = plan.file("config/a.yaml", rules).file("config/b.yaml", OTHER_RULES);
    plan.file("shop.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}").run()
}

fn plan(kind: &str, variable: &str, value: &str) -> Finished {
    plan_as("text", kind, variable, value)
}

#[test]
fn what_was_meant_for_a_shell_is_refused_with_the_way_to_escape_it() {
    for source in ["HOME", "HOME:-x", "file%.txt", "#list[@]", "{ github.sha }", "server.port", ""] {
        let Finished { status, stderr, .. } = plan("ConfigMap", "1", &format!("\"echo ${{{source}}}\""));
        assert!(status == 2 && stderr.contains("config/a.yaml:12: rule team: "), "{stderr}");
        assert!(stderr.contains(&format!("in `{source}`; write $${{ for a literal ${{")), "{stderr}");
    }
    let planned = plan_as("json", "ConfigMap", "1", "echo $${HOME:-x} ${vars.pods}").json();
    assert_eq!(planned["items"][0]["data"]["key"], "echo ${HOME:-x} 20");
}

#[test]
fn a_failure_names_the_file_the_line_the_rule_and_the_expression() {
    for (variable, value, expected) in [
        ("1", "${object.metadata.nam}", "a.yaml:12: rule team: `object.metadata.nam` failed: No such key: nam"),
        ("1", "'${''a'' + object.absent}'", "a.yaml:12: rule team: `'a' + object.absent` failed"),
        (
            "1",
            ">-\n        text\n        ${1 +\n        object.absent}",
            "a.yaml:14: rule team: `1 + object.absent` failed",
        ),
        ("1", "a${object.metadata}", "a.yaml:12: rule team: `object.metadata` failed: it is part of a text"),
        ("quantity('many')", "${variables.v}", "a.yaml:5: rule team: `quantity('many')` failed"),
    ] {
        let stdout = plan("ConfigMap", variable, value).stdout;
        assert!(stdout.contains(expected), "{expected}\n{stdout}");
    }
}

#[test]
fn a_failure_in_a_secret_has_its_line_and_quotes_no_expression() {
    for (variable, value, line) in
        [("1", "${'hunter2' + object.absent}", 12), ("'hunter2' + object.absent", "${variables.v}", 5)]
    {
        let Finished { stdout, stderr, .. } = plan("Secret", variable, value);
        let expected = format!("a.yaml:{line}: rule team: An expression in a Secret failed: No such key: absent");
        assert!(stdout.contains(&expected) && !format!("{stdout}{stderr}").contains("hunter2"), "{stdout}");
    }
}

#[test]
fn a_long_chain_of_variables_is_refused_before_it_could_use_up_the_stack() {
    let plan = |length: usize| {
        let variable = |n| format!("  - {{name: v{n}, expression: 'variables.v{} + 1'}}\n", n - 1);
        let config = format!(
            "rules:\n- name: r\n  for: {{apiVersion: v1, kind: Namespace}}
  objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: 'n${{variables.v{length}}}'}}}}]
  variables:\n  - {{name: v0, expression: '0'}}\n{}",
            String::from_iter((1..=length).map(variable))
        );
        let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}";
        Chandler::new(&["plan", "shop.yaml"]).config(&config).file("shop.yaml", namespace).run()
    };
    assert!(plan(20).ok().contains("n20"));
    let Finished { status, stderr, .. } = plan(5000);
    assert!(status == 2 && stderr.contains("nested too deeply"), "{stderr}");
}
