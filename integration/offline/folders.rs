//! `chandler plan` on a repository's folders.

use crate::support::*;

const SHOP: &str =
    "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n  labels: {eventing.knative.dev/injection: enabled}\n";
const TEMPLATE: &str =
    "{{- if .Values.enabled }}\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: {{ .Release.Name }}\n{{- end }}\n";

fn plan(path: &str, files: &[(&str, &str)]) -> Finished {
    files.iter().fold(Chandler::new(&["plan", path]), |plan, (name, content)| plan.file(name, content)).run()
}

#[test]
fn a_commit_hash_as_a_label_is_a_text() {
    let finished = plan("a.yaml", &[("a.yaml", &SHOP.replace("enabled}", "enabled, commit: 123e456}"))]);
    assert!(finished.ok().contains("+ Broker default"));
}

#[test]
fn a_kustomize_folder_gets_one_message_and_an_object_that_is_defined_twice_a_warning() {
    let finished = plan(
        "k",
        &[
            ("k/base/kustomization.yaml", "resources: [namespace.yaml]"),
            ("k/base/namespace.yaml", SHOP),
            ("k/overlay/kustomization.yaml", "resources: [../base]\npatches: [{path: patch.yaml}]"),
            ("k/overlay/patch.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {stage: prod}}"),
        ],
    );
    let [advice, twice] = Vec::from_iter(finished.stderr.lines())[..] else { panic!("{}", finished.stderr) };
    assert!(advice.starts_with("warning: k/base/kustomization.yaml") && advice.contains("`kubectl kustomize "));
    assert_eq!(
        twice,
        "warning: k/overlay/patch.yaml:1: Namespace shop is defined twice; this replaces the one at k/base/namespace.yaml:1"
    );
}

#[test]
fn a_chart_gets_one_message_whether_it_or_its_templates_are_named() {
    let files = [
        ("chart/Chart.yaml", "apiVersion: v2\nname: shop"),
        ("chart/values.yaml", "enabled: true"),
        ("chart/templates/a.yaml", TEMPLATE),
        ("chart/templates/b.yaml", "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {{ .Release.Name }}\n"),
    ];
    for path in ["chart", "chart/templates", "chart/templates/b.yaml"] {
        let finished = plan(path, &files);
        let [advice, _summary] = Vec::from_iter(finished.stderr.lines())[..] else { panic!("{}", finished.stderr) };
        assert!(finished.status == 2 && advice.contains("pipe in `helm template "), "{advice}");
    }
}

#[test]
fn in_a_folder_what_is_no_manifest_is_passed_over_with_a_note_and_a_broken_one_is_not() {
    let mut files = vec![
        ("repo/README.md", "# Shop\n\nIt sells things."),
        ("repo/package.json", r#"{"name": "shop"}"#),
        ("repo/playbook.yml", "- hosts: all"),
        ("repo/shop.yaml", SHOP),
    ];
    let finished = plan("repo", &files);
    let note =
        "note: passed over what holds no manifest or event: repo/README.md, repo/package.json, repo/playbook.yml\n";
    assert_eq!(finished.stderr, note);
    assert!(finished.ok().contains("+ Broker default"));
    assert_eq!(plan("repo/package.json", &files).status, 2);

    let mixed = format!("metadata: {{name: a}}\n---\n{}", SHOP.replace("shop", "other"));
    files.extend([("repo/broken.yaml", "apiVersion: v1\nkind: [\n"), ("repo/mixed.yaml", &mixed)]);
    let finished = plan("repo", &files);
    assert!(finished.status == 2 && finished.stderr.contains("skipped 2 bad records"), "{}", finished.stderr);
}
