//! `chandler manifests schema`, `manifests crd` and `completions`.

use std::process::Command;

use serde_json::Value;

use crate::support::*;

fn faults_by_schema() -> impl Fn(&Value) -> Option<String> {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:chandler", Chandler::new(&["manifests", "schema"]).run().json()).unwrap();
    let index = compiler.compile("urn:chandler", &mut schemas).unwrap();
    move |document| schemas.validate(document, index).err().map(|error| format!("{error:#}"))
}

#[test]
fn every_shipped_config_and_test_file_keeps_to_the_schema() {
    let fault_in = faults_by_schema();
    let files =
        |folder| walkdir::WalkDir::new(in_repository(folder)).into_iter().map(|entry| entry.unwrap().into_path());
    let deployed =
        files("deploy").filter(|path| path.ends_with("config.yaml") && !path.iter().any(|part| part == "chart"));
    let paths: Vec<_> = files("config").filter(|path| path.is_file()).chain(deployed).collect();
    assert!(paths.len() > 40);
    for path in paths {
        for document in documents(&std::fs::read_to_string(&path).unwrap()) {
            assert_eq!(fault_in(&document), None, "{}", path.display());
        }
    }
    assert_eq!(fault_in(&documents(&example_rule()).remove(0)), None);
}

#[test]
fn the_schema_and_the_parser_agree() {
    let fault_in = faults_by_schema();
    let rule = |more: &str| format!("rules: [{{name: a, copy: [{{kind: Secret, name: s}}], {more}}}]");
    let for_pods = |more: &str| rule(&format!("for: {{apiVersion: v1, kind: Pod}}, {more}"));
    let object = |more: &str| for_pods(&format!("objects: [{{apiVersion: v1, kind: Secret, {more}}}]"));
    let good = [
        "cluster:\nbrokers:\nvars:\nruleObjects:".to_owned(),
        "brokers: {namespace-selector: a=b, triggerSelector: {matchExpressions: [{key: a, operator: Exists}]}}".into(),
        "senders: {worker: none, relay: {tokenFile: t}}".into(),
        "kafka: {brokers: b, properties: {linger.ms: 5}}".into(),
        "query: {kinds: [pods/v1, {apiVersion: a.b/v1, kind: Cactus, resource: cacti}]}".into(),
        rule("for: [{apiVersion: v1, kind: Pod, selector: a=b}], rollout: {waves: [10%, {matchLabels: {a: b}}]}"),
        object("metadata: {name: a}, chandler: {when: true, generate: {p: , q: {length: 9}}}"),
    ];
    let bad = [
        "clutser: {}".to_owned(),
        "cluster: {access: wirte}".into(),
        "cluster: {maxDeletes: -1}".into(),
        "rules:".into(),
        "protectedNamespaces:".into(),
        "brokers: {namespaceSelector: {matchLabel: {}}}".into(),
        "senders: {worker: anybody}".into(),
        "query: {kinds: [pods]}".into(),
        rule("for: {apiVersion: v1}"),
        rule("for: [{apiVersion: v1, kind: Pod, selectr: a=b}]"),
        for_pods("mode: repare"),
        object("metadata: {name: a, finalizers: [f]}"),
        object("metadata: {name: a}, chandler: {mod: once}"),
    ];
    for (configs, is_good) in [(&good[..], true), (&bad[..], false)] {
        for config in configs {
            let parsed = Chandler::new(&["manifests", "rbac"]).config(config).run();
            let fault = fault_in(&documents(config).remove(0));
            assert_eq!(
                (parsed.status == 0, fault.is_none()),
                (is_good, is_good),
                "{config}\n{}{fault:?}",
                parsed.stderr
            );
        }
    }
    for other in ["cases: [{name: a, objects: [], expct: []}]", &example_rule().replace("objects", "objcts")] {
        assert!(fault_in(&documents(other).remove(0)).is_some(), "{other}");
    }
}

fn undescribed(schema: &Value, path: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{key}");
        paths.extend(undescribed(property, &path));
        paths.extend((!property["description"].is_string()).then_some(path));
    }
    for inner in [&schema["items"], &schema["additionalProperties"]].into_iter().filter(|inner| inner.is_object()) {
        paths.extend(undescribed(inner, path));
    }
    paths
}

#[test]
fn the_shipped_crd_is_the_printed_one_and_describes_every_key() {
    let printed = Chandler::new(&["manifests", "crd"]).run();
    assert_eq!(printed.stderr, "");
    let shipped = std::fs::read_to_string(in_repository("deploy/rules/crd.yaml")).unwrap();
    assert!(shipped == printed.stdout, "run `chandler manifests crd > deploy/rules/crd.yaml`");
    let root = &documents(&shipped)[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    // The API server describes these itself.
    assert_eq!(undescribed(root, ""), [".apiVersion", ".kind", ".metadata.name", ".metadata"]);
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = Chandler::new(&["completions", "bash"]).run().ok();
    for (line, completed) in [("chandler manifests sch", "schema"), ("chandler plan --li", "--live")] {
        let words: Vec<&str> = line.split(' ').collect();
        let [.., before, last] = words[..] else { unreachable!() };
        let ask = format!("COMP_WORDS=({line}); COMP_CWORD=2; _chandler chandler {last} {before}; echo $COMPREPLY");
        let output = Command::new("bash").args(["-c", &format!("{script}\n{ask}")]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), completed);
    }
}
