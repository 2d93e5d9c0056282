//! What is refused when a config loads. What rules do is in `../fixtures/rules.yaml`.

use crate::engine::Setup;
use crate::policy::Source;

fn load(text: &str) -> Result<(), String> {
    Setup::load(&Source { name: "c".into(), text: text.into() }).map(drop).map_err(|error| error.0)
}

/// The value is on line 9, and `more` on line 10.
fn rule_with(value: &str, more: &str) -> String {
    let head = "rules:\n- name: r\n  for: {apiVersion: v1, kind: Namespace}\n  objects:\n  - apiVersion: v1\n    kind: ConfigMap";
    format!("{head}\n    metadata: {{name: x}}\n    data:\n      key: {value:?}\n{more}")
}

#[test]
fn a_flaw_is_reported_at_its_line() {
    let secret =
        |options: &str| format!("  - {{apiVersion: v1, kind: Secret, metadata: {{name: x}}, chandler: {options}}}");
    let patch = |kind: &str, more: &str| {
        format!("  patches: [{{apiVersion: v1, kind: {kind}, metadata: {{name: x}}, {more}}}]")
    };
    for (value, more, expected) in [
        ("${1 +}", "", "9: rule r: Syntax error"),
        ("a ${object.metadata.name", "", "9: rule r: `${object.metadata.name` is never closed"),
        ("${objet.spec}", "", "9: rule r: unknown variable `objet`"),
        ("${item}", "", "9: rule r: `item` exists only"),
        ("${'a'.toUpper()}", "", "9: rule r: unknown function `toUpper`"),
        (
            "${lookup('apps/v1', 'Deployment', 'a', 'b')}",
            "",
            "9: rule r: Deployment.apps is not declared; add `lookups: [deployments.apps/v1]`",
        ),
        ("${lookup(object.apiVersion, 'X', 'a')}", "", "9: rule r: call it as lookup("),
        ("x", "  when: item == 1", "10: rule r: `item` exists only"),
        ("x", "  onRelease: kep", "10: unknown value \"kep\"; did you mean \"keep\"?"),
        ("x", "  forEech: x", "10: unknown key \"forEech\"; did you mean \"forEach\"?"),
        (
            "x",
            "  - {apiVersion: v1, kind: '${object.kind}', metadata: {name: x}}",
            "10: rule r: an object needs apiVersion and kind",
        ),
        (
            "x",
            "  - {apiVersion: v1, kind: Pod, metadata: {name: x, finalizers: [a]}}",
            "10: rule r: metadata.finalizers cannot be set",
        ),
        (
            "x",
            "  copy: [{kind: Secret, name: s, namespace: '${object.metadata.name}'}]",
            "10: \"${object.metadata.name}\" will not do",
        ),
        ("${vars.a}", "", "9: rule r: unknown name `vars.a`; set it under"),
        (
            "${vars['regstry']}",
            "vars: {registry: a}",
            "9: rule r: unknown name `vars.regstry`; did you mean \"registry\"?",
        ),
        ("${cluster.label}", "", "9: rule r: unknown name `cluster.label`; did you mean \"labels\"?"),
        (
            "${variables.pod}",
            "  variables: [{name: pods, expression: '1'}]",
            "9: rule r: unknown name `variables.pod`; did",
        ),
        ("${size(variables)}", "", "9: rule r: a variable is read by its name alone"),
        (
            "x",
            "  variables: [{name: a, expression: variables.a}]",
            "10: rule r: unknown name `variables.a`; declare it",
        ),
        ("x", "  variables: [{name: a-b, expression: '1'}]", "10: rule r: a variable cannot be called \"a-b\""),
        (
            "x",
            "  variables:\n  - {name: a, expression: '1'}\n  - {name: a, expression: '2'}",
            "12: rule r: there are two",
        ),
        ("x", "  forEach: '[1]'\n  variables: [{name: a, expression: item}]", "11: rule r: `item` exists only"),
        ("x", "    chandler: {force: true}", "10: rule r: `force` is for patches"),
        ("x", "    chandler: {generate: {a: {}}}", "10: rule r: `generate` is for a Secret"),
        ("x", "    chandler: {ignore: [metadata.name]}", "10: rule r: chandler: \"metadata.name\" cannot be ignored"),
        ("x", "    chandler: {ignore: ['spec.ports[0]']}", "10: rule r: chandler: \"spec.ports[0]\" cannot be"),
        ("x", "    chandler: {waitfor: x}", "10: rule r: chandler: unknown key \"waitfor\"; did you mean \"waitFor\"?"),
        ("x", "    chandler:\n      when: !variables.off", "11: YAML drops a !"),
        ("x", "    chandler: {when: ''}", "5: rule r: an expression is empty; quote one that starts with `!`"),
        ("x", "    chandler: {waitFor: objet}", "10: rule r: unknown variable `objet`"),
        ("x", &secret("{generate: {a: {length: 0}}}"), "10: rule r: chandler: a generated value's length"),
        ("x", &secret("{generate: {a: {characters: a-zA-Z}}}"), "10: rule r: chandler: `characters` must spell"),
        ("x", &secret("{generate: {a/b: {}}}"), "10: rule r: \"a/b\" cannot be a key"),
        ("x", &patch("Pod", ""), "10: rule r: the patch of the Pod sets nothing"),
        ("x", &patch("Pod", "status: {a: b}"), "10: rule r: a patch cannot set a status"),
        ("x", &patch("Secret", "data: {a: b}"), "10: rule r: a patch of a Secret can set only labels"),
        ("x", &patch("Pod", "spec: {a: b}, chandler: {mode: once}"), "10: rule r: a patch's mode is"),
        ("x", &patch("Pod", "chandler: {append: {metadata.finalizers: [a]}}"), "10: rule r: `append` cannot add"),
        ("x", &patch("Pod", "chandler: {append: {'spec.containers[0].args': [a]}}"), "10: rule r: append: \"spec."),
        ("x", "  copy: [{kind: Secret}]", "10: rule r: a copy needs either its source's name"),
        ("x", "  copy: [{kind: Secret, selector: a, to: {name: b}}]", "10: rule r: to.name is for one source"),
        ("x", "  copy: [{kind: ConfigMap, name: a, type: b}]", "10: rule r: only a Secret has a type"),
        ("x", "  copy: [{kind: Secret, name: a, keys: {a: c, b: c}}]", "10: rule r: `keys` must name"),
        ("x", "  statusCondition: is ready", "10: \"is ready\" will not do"),
        ("x", "- {name: s, for: [{apiVersion: v1, knid: Pod}]}", "10: unknown key \"knid\"; did you mean \"kind\"?"),
        ("x", "- {name: r, for: {apiVersion: v1, kind: Pod}}", "10: rule r: the name is taken"),
    ] {
        let error = load(&rule_with(value, more)).unwrap_err();
        assert!(error.starts_with(&format!("c:{expected}")), "{expected}\n{error}");
    }
}

#[test]
fn the_librarys_functions_and_macros_all_compile() {
    for source in [
        "base64.encode(bytes(object.metadata.name.upperAscii()))",
        "string(math.greatest(1, 2)) + shorten('a', 20) + string(type(1) == int)",
        "[1].exists_one(x, has(object.spec) && [x].all(y, y == x)) ? optional.of(1) : optional.none()",
        "object.?spec.optMap(spec, size(spec)).orValue(timestamp('2026-01-01T00:00:00Z').getHours())",
        "r'\\' + '''}''' + \"\\\"}\"",
    ] {
        assert_eq!(load(&rule_with(&format!("${{{source}}}"), "")), Ok(()));
    }
}

#[test]
fn a_flaw_in_a_secrets_data_does_not_quote_it() {
    for password in ["a${hunter2", "a${hunter2}", "a${hunter2 +}", "${hunter2()}"] {
        let secret =
            format!("  - {{apiVersion: v1, kind: Secret, metadata: {{name: x}}, stringData: {{a: '{password}'}}}}");
        let error = load(&rule_with("x", &secret)).unwrap_err();
        assert!(
            error.contains("10: rule r: an expression in the Secret's stringData") && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn every_example_config_loads() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/config")).unwrap() {
        let path = entry.unwrap().path();
        // The library's folder has tests of its own.
        if path.is_file() && crate::policy::tested_name(&path.to_string_lossy()).is_none() {
            assert_eq!(load(&std::fs::read_to_string(path).unwrap()), Ok(()));
        }
    }
}

#[test]
fn a_null_condition_is_no_condition() {
    assert_eq!(load(&rule_with("x", "    chandler: {when: null, waitFor: null}\n  when: null")), Ok(()));
}
