//! `chandler test`, and the test files of the rules in `config/`.

use std::path::Path;

use crate::support::*;

const RULE: &str = r#"rules:
- name: team
  for: {apiVersion: v1, kind: Namespace, selector: tier=team}
  objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {pods: "${vars.pods}"}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}
"#;
const GIVEN: &str = r#"vars: {pods: "20"}
cases:
- name: a team
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: team}}}
"#;
const EXPECT: &str = r#"  expect:
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: b}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: a}, data: {pods: "20"}}
"#;

fn run(test: &str) -> Finished {
    Chandler::new(&["test", "x.test.yaml"]).file("x.yaml", RULE).file("x.test.yaml", test).run()
}

/// What `--update` has said, and the file afterwards.
fn update(test: &str) -> (Finished, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.test.yaml");
    std::fs::write(folder.path().join("x.yaml"), RULE).unwrap();
    std::fs::write(&path, test).unwrap();
    let finished = Chandler::new(&["test", "--update", path.to_str().unwrap()]).run();
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 2);
    (finished, std::fs::read_to_string(path).unwrap())
}

#[test]
fn every_shipped_rule_has_a_test_in_which_it_applies_and_all_pass() {
    let mut rules = 0;
    for folder in ["config", "config/library"] {
        for entry in std::fs::read_dir(in_repository(folder)).unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() || path.to_string_lossy().ends_with(".test.yaml") {
                continue;
            }
            let config = documents(&std::fs::read_to_string(&path).unwrap()).remove(0);
            for rule in config["rules"].as_array().into_iter().flatten() {
                assert_rule_applies_in_its_test(&path, rule["name"].as_str().unwrap());
                rules += 1;
            }
        }
    }
    assert!(rules > 0);
    let Finished { status, stdout, stderr } = Chandler::new(&["test", in_repository("config").to_str().unwrap()]).run();
    assert_eq!((status, stderr.as_str()), (0, ""), "{stdout}");
}

/// With empty `verdicts`, the output lists every subject that the rule has selected.
fn assert_rule_applies_in_its_test(config: &Path, rule: &str) {
    let test = config.with_extension("test.yaml");
    let text = std::fs::read_to_string(&test).unwrap_or_else(|_| panic!("{rule} needs {}", test.display()));
    let mut file = documents(&text).remove(0);
    for case in file["cases"].as_array_mut().unwrap() {
        case["verdicts"] = serde_json::json!([]);
    }
    let command = Chandler::new(&["test", "-c", config.to_str().unwrap(), "bare.test.yaml"]);
    let stdout = command.file("bare.test.yaml", file.to_string()).run().stdout;
    let applies = |line: &str| line.trim().starts_with(&format!("+{rule}: ")) && line.contains(": Selected.");
    assert!(stdout.lines().any(applies), "{rule} applies in no case of {}:\n{stdout}", test.display());
}

#[test]
fn objects_are_compared_whole_and_in_any_order() {
    let test = format!("{GIVEN}{EXPECT}");
    assert_eq!(run(&test).ok(), "ok   x.test.yaml:3: a team\n\n1 case: 1 passed, 0 failed.\n");
    for (changed, parts) in [
        (
            test.replace("- name: a team", "- name: a team\n  vars: {pods: none}"),
            &["ConfigMap shop/a differs (- expected, + claimed):", "-  pods: \"20\"", "+  pods: none"][..],
        ),
        (test.replace(", data: {pods: \"20\"}", ""), &["ConfigMap shop/a differs", "+data:"]),
        (
            test.replace("name: b", "name: c"),
            &["ConfigMap shop/c is expected, and is not claimed", "ConfigMap shop/b is claimed, and is not expected"],
        ),
        (test.replace("tier: team", "tier: other"), &["team: Namespace shop: NotSelected."]),
    ] {
        let Finished { status, stdout, .. } = run(&changed);
        assert_eq!(status, 1, "{changed}");
        assert!(stdout.starts_with("FAIL x.test.yaml:3: a team\n"), "{stdout}");
        assert!(parts.iter().all(|part| stdout.contains(part)), "{parts:?} are not all in\n{stdout}");
    }
}

#[test]
fn verdicts_are_compared_in_whichever_form_they_are_written() {
    for (verdicts, status) in [
        ("{shop: Selected}", 0),
        ("{'team: Namespace shop': 'Selected: rule applies', brokers/shop: NotSelected}", 0),
        ("{Namespace/shop: {reason: selected}}", 0),
        ("[Selected]", 0),
        ("[shop: Selected]", 0),
        ("['team: Namespace shop: Selected. The rule applies.']", 0),
        ("[{rule: team, subject: {kind: Namespace, name: shop}, reason: Selected, message: applies}]", 0),
        ("[{planner: team, subject: Namespace shop, reason: Selected}]", 0),
        ("[]", 1),
        ("{team: NotSelected}", 1),
        ("{shop: 'Selected: other words'}", 1),
        ("{shop: Selected, bank: Selected}", 1),
    ] {
        let finished = run(&format!("{GIVEN}{EXPECT}  verdicts: {verdicts}\n"));
        assert_eq!(finished.status, status, "{verdicts}\n{}{}", finished.stdout, finished.stderr);
        assert_eq!(finished.stdout.contains("The verdicts differ"), status == 1);
    }
}

#[test]
fn bad_input_exits_2_with_its_file_and_line() {
    let test = format!("{GIVEN}{EXPECT}");
    for (bad, error) in [
        (String::new(), "x.test.yaml:1: there is no case"),
        ("cases: []".to_owned(), "x.test.yaml:1: there is no case"),
        (GIVEN.to_owned(), "x.test.yaml:3: the case has no expect"),
        (test.replace("expect:", "expects:"), "x.test.yaml:6: unknown key \"expects\"; did you mean \"expect\"?"),
        (test.replace("name: shop, labels", "labels"), "x.test.yaml:5: the Namespace has no name"),
        (format!("{test}  - text\n"), "x.test.yaml:9: not a Kubernetes object"),
        (format!("{test}  verdicts: {{shop: Selectd}}"), "x.test.yaml:9: verdicts: unknown reason \"Selectd\"; did"),
        (format!("{test}---\n{test}"), "x.test.yaml: a test file must be one YAML document"),
        (test.replace("vars: {pods: \"20\"}", ""), "x.yaml:5: rule team"),
    ] {
        let Finished { status, stderr, .. } = run(&bad);
        assert!(status == 2 && stderr.starts_with(&format!("error: {error}")), "{error}\n{status} {stderr}");
    }
    for (path, error) in [
        ("empty", "empty: there is no *.test.yaml in it"),
        ("missing.test.yaml", "missing.test.yaml: cannot read the test file"),
        ("alone.test.yaml", "alone.test.yaml: there is no alone.yaml beside it"),
    ] {
        let finished = Chandler::new(&["test", path]).file("empty/x.yaml", RULE).file("alone.test.yaml", &test).run();
        assert!(finished.status == 2 && finished.stderr.contains(error), "{}", finished.stderr);
    }
}

#[test]
fn a_folder_is_a_config_and_an_input_without_its_test_files() {
    let in_folder = |args: &[&str]| {
        let command = Chandler::new(args).file("rules/team.yaml", format!("{RULE}vars: {{pods: '1'}}"));
        let command = command.file("rules/other.test.yaml", format!("{GIVEN}{EXPECT}"));
        let command = command.file("objects/shop.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}");
        command.file("objects/broken.test.yaml", "cases: [").run()
    };
    assert!(in_folder(&["test", "-c", "rules", "rules"]).ok().ends_with("1 passed, 0 failed.\n"));
    let Finished { status, stdout, stderr } = in_folder(&["plan", "-c", "rules", "objects"]);
    assert!(status == 0 && stderr.is_empty() && stdout.contains("team: NotSelected"), "{stdout}{stderr}");
}

#[test]
fn an_update_writes_what_differs_and_keeps_all_other_text() {
    let head = format!("# Of the file.\n{}", GIVEN.replace("team}}}", "team}}}   # Of the object."));
    let stale = "  expect: # On the key.\n  # Inside.\n  - kind: ConfigMap # After a value.\n    data:\n      a: |\n        # Text.\n";
    let tail = "\n# Of the next case.\n- name: right\n  objects: []\n  expect: [ ]   # As written.\n";
    for ending in ["\n", "\r\n"] {
        let ended = |text: &str| text.replace('\n', ending);
        let (finished, text) = update(&ended(&format!("\u{feff}{head}{stale}  verdicts: {{shop: Loop}}\n{tail}")));
        assert!(finished.ok().ends_with("2 cases: 1 passed, 1 updated.\n"));
        let start =
            format!("\u{feff}{head}  expect:\n  # On the key.\n  # Inside.\n  # After a value.\n  - apiVersion");
        let end = format!("  verdicts:\n    \"team: Namespace shop\": Selected\n{tail}");
        assert!(text.starts_with(&ended(&start)) && text.ends_with(&ended(&end)) && !text.contains("Text"), "{text}");
        assert_eq!(text.matches('\n').count(), text.matches(ending).count());
        assert_eq!(run(&text).status, 0);
        assert_eq!(update(&text).1, text);
    }
}

#[test]
fn an_update_fills_in_a_case_of_any_style() {
    let shop = "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: team}}}";
    for test in [
        GIVEN.trim_end().to_owned(),
        format!("{GIVEN}  expect:\n"),
        format!("vars: {{pods: a}}\ncases:\n  -   expect: [\n      ]\n      name: a\n      objects: [{shop}]\n"),
        format!(
            "vars: {{pods: a}}\ncases:\n- {{name: a, objects: [&shop {shop}]}}\n- {{name: b, objects: [*shop], expect: [] }} # c\n"
        ),
    ] {
        let (finished, text) = update(&test);
        assert_eq!(finished.status, 0, "{test}\n{}", finished.stderr);
        assert!(text.contains(shop) && text.contains("ConfigMap") && run(&text).status == 0, "{text}");
    }
}

#[test]
fn an_update_that_would_change_another_case_leaves_the_file_as_it_is() {
    let test = format!("{GIVEN}  expect: &none []\n- name: b\n  objects: []\n  expect: *none\n");
    let (finished, text) = update(&test);
    assert!(finished.status == 2 && finished.stderr.contains("x.test.yaml:3: this case's expect cannot be rewritten"));
    assert_eq!(text, test);
}

#[test]
fn a_part_of_a_config_that_is_only_named_like_a_test_still_counts() {
    let command = Chandler::new(&["manifests", "-c", "rules", "rbac"]).file("rules/a.yaml", "cluster: {access: read}");
    let rbac = command.file("rules/env.test.yaml", "query: {kinds: [widgets.example.com/v1]}").run().ok();
    assert!(rbac.contains("widgets"), "{rbac}");
}
