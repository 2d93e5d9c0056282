//! What a rule's author is told about the usual slips.

use crate::support::*;

/// `plan` over one namespace. The rule's other keys start on line 4.
fn plan(keys: &str) -> Finished {
    let config = format!("rules:\n- name: r\n  for: {{apiVersion: v1, kind: Namespace}}\n{keys}");
    Chandler::new(&["plan"]).config(&config).run_with(made_up_namespace("a", "1", "disabled").to_string().as_bytes())
}

#[test]
fn an_option_that_is_not_under_chandler_gets_a_warning_at_its_line() {
    let account = "  - apiVersion: v1\n    kind: ServiceAccount\n    metadata: {name: x}";
    for (list, name, value) in [("objects", "mode", "once"), ("patches", "append", "{secrets: [{name: a}]}")] {
        let misplaced = plan(&format!("  {list}:\n{account}\n    {name}: {value}"));
        let warning = format!(
            "warning: config.yaml:8: rule r: `{name}` is sent as a field of the ServiceAccount; \
             as an option, it goes under `chandler:`\n"
        );
        assert_eq!((misplaced.status, misplaced.stderr), (0, warning));
        assert_eq!(plan(&format!("  {list}:\n{account}\n    chandler: {{{name}: {value}}}")).stderr, "");
    }
}

#[test]
fn a_field_of_what_was_not_found_is_explained_with_the_expression_on_one_line() {
    let shown = plan(
        "  lookups: [configmaps/v1]
  when: |
    lookup('v1', 'ConfigMap', 'a', 'b')
      .data.k == 'v'
  objects: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: x}}]",
    )
    .ok();
    let expected = "`lookup('v1', 'ConfigMap', 'a', 'b') .data.k == 'v'` failed: it reads a field of null, which is";
    assert!(shown.contains(expected), "{shown}");
}
