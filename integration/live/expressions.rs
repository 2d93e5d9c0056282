//! The API server and `chandler plan` get the same expressions, and must agree on each.

use reqwest::Method;

use super::*;

const CASES: &str = "src/planners/rules/library/kubernetes.yaml";
const HOLDS: &str = "the expression holds";

/// What each expression gives in an admission policy. None is an error.
fn in_kubernetes(sources: &[&str]) -> Vec<Option<bool>> {
    let cluster = Cluster::start_bare();
    let validation = |(index, source)| json!({"expression": format!("object.metadata.name == 'case-{index}' ? !({source}) : true"), "message": HOLDS});
    let validations: Vec<Value> = sources.iter().enumerate().map(validation).collect();
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations});
    let binding = json!({"policyName": "cases", "validationActions": ["Deny"]});
    for (resource, spec) in [("validatingadmissionpolicies", policy), ("validatingadmissionpolicybindings", binding)] {
        let path = format!("/apis/admissionregistration.k8s.io/v1/{resource}");
        cluster.create(&path, &json!({"metadata": {"name": "cases"}, "spec": spec}));
    }
    let outcome = |index| {
        let config_map = json!({"metadata": {"name": format!("case-{index}")}});
        let path = "/api/v1/namespaces/default/configmaps?dryRun=All";
        let (status, answer) = cluster.request(Method::POST, path, "application/json", &config_map);
        (status, answer["message"].as_str().unwrap_or_default().to_owned())
    };
    until("the policy is in force", || outcome(0).1.ends_with(HOLDS));
    let value = |index| match outcome(index) {
        (201, _) => Some(false),
        (_, message) if message.ends_with(HOLDS) => Some(true),
        (_, message) => {
            assert!(message.contains("resulted in error"), "{message}");
            None
        }
    };
    (0..sources.len()).map(value).collect()
}

/// What each expression gives in a rule. None is an error.
fn in_chandler(sources: &[&str]) -> Vec<Option<bool>> {
    let rule = |(index, source)| {
        let name = format!("case-{index}");
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": format!("${{string({source})}}")}});
        json!({"name": name, "for": {"apiVersion": "v1", "kind": "Namespace"}, "objects": [object]})
    };
    let config = json!({"rules": Vec::from_iter(sources.iter().enumerate().map(rule))});
    let plan = Chandler::new(&["plan", "-o", "json", "a.yaml"]).config(&config.to_string());
    let finished = plan.file("a.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}").run();
    let planned: Value = serde_json::from_str(&finished.stdout).expect(&finished.stderr);
    let value = |index| {
        let items = planned["items"].as_array().unwrap();
        let claimed = items.iter().find(|item| item["metadata"]["name"] == format!("case-{index}"))?;
        Some(claimed["data"]["value"] == "true")
    };
    (0..sources.len()).map(value).collect()
}

#[test]
fn kubernetes_own_functions_give_in_a_rule_what_they_give_in_an_admission_policy() {
    let cases = documents(&std::fs::read_to_string(in_repository(CASES)).unwrap()).remove(0);
    let mut sources = Vec::new();
    let mut expected = Vec::new();
    for (key, outcome) in [("hold", Some(true)), ("fail", None)] {
        for source in cases[key].as_array().unwrap() {
            sources.push(source.as_str().unwrap());
            expected.push(outcome);
        }
    }
    let mut differences = Vec::new();
    for (judge, outcomes) in [("Kubernetes", in_kubernetes(&sources)), ("chandler", in_chandler(&sources))] {
        for index in (0..sources.len()).filter(|index| outcomes[*index] != expected[*index]) {
            differences.push(format!("{judge} gives {:?} for {}", outcomes[index], sources[index]));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
