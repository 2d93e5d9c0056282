//! The chart and the kustomize tree give the same objects.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

/// The values that stand for a mix of components.
fn values_for(mix: &str) -> Value {
    let mut values = json!({"source": "none"});
    for component in mix.split_whitespace() {
        if component.ends_with("-v1beta1") {
            values["admissionVersion"] = json!("v1beta1");
        }
        match component.trim_end_matches("-v1beta1") {
            "relay" | "apiserversource" => values["source"] = json!(component),
            "plain" => values["knative"] = json!(false),
            "rules" => values["ruleObjects"] = json!(true),
            "trigger-defaulting" => values["triggerDefaulting"] = json!(true),
            same_name => values[same_name] = json!(true),
        }
    }
    values
}

/// Each object by its kind and name, less what is meant to differ.
fn comparable(manifests: &Manifests) -> BTreeMap<String, Value> {
    let remove = |object: &mut Value, path: &str, keys: &[&str]| {
        if let Some(Value::Object(map)) = object.pointer_mut(path) {
            map.retain(|key, _| !keys.iter().any(|start| key.starts_with(start)));
        }
    };
    let mut objects = BTreeMap::new();
    // Helm's own namespace cannot be part of a release.
    for object in manifests.objects.iter().filter(|object| object["kind"] != "Namespace") {
        let mut object = object.clone();
        // Each has its own way to replace the pods, to find the writer's role, and to take the user's keys.
        remove(&mut object, "/spec/template/metadata/annotations", &["chandler.dev/"]);
        remove(&mut object, "/metadata/labels", &["chandler.dev/access"]);
        remove(&mut object, "/data", &["90-values"]);
        // Only the chart can keep an object.
        remove(&mut object, "/metadata/annotations", &["helm.sh/resource-policy", "argocd.argoproj.io/sync-options"]);
        object["metadata"].as_object_mut().unwrap().retain(|_, value| *value != json!({}));
        if object["metadata"]["name"] == "chandler-config" {
            for file in object["data"].as_object_mut().unwrap().values_mut() {
                *file = json!(documents(text(file)));
            }
        }
        // The order in these lists means nothing. Kustomize leaves `env: []` where it has deleted the last variable.
        for list in ["env", "ports", "volumeMounts"].map(|list| format!("/spec/template/spec/containers/0/{list}")) {
            sort(&mut object, &list);
        }
        sort(&mut object, "/spec/template/spec/volumes");
        sort(&mut object, "/rules");
        if let Some(Value::Object(container)) = object.pointer_mut("/spec/template/spec/containers/0") {
            container.retain(|_, value| *value != json!([]));
        }
        let name = format!("{} {} {}", text(&object["apiVersion"]), text(&object["kind"]), object["metadata"]["name"]);
        assert!(objects.insert(name.clone(), object).is_none(), "{name} is there twice");
    }
    objects
}

fn sort(object: &mut Value, path: &str) {
    if let Some(Value::Array(items)) = object.pointer_mut(path) {
        items.sort_by_key(Value::to_string);
    }
}

#[test]
fn the_charts_files_are_copies_of_the_kustomize_trees() {
    let folder = in_repository("deploy/chart/files");
    let files = walkdir::WalkDir::new(&folder).into_iter().map(Result::unwrap).filter(|entry| !entry.path().is_dir());
    for copy in files {
        let original = Path::new("deploy").join(copy.path().strip_prefix(&folder).unwrap());
        let is_same = read(copy.path()) == read(&in_repository(original.to_str().unwrap()));
        assert!(is_same, "{} has changed: run deploy/renew-chart", original.display());
    }
}

#[test]
fn every_mix_of_components_equals_the_chart_with_the_same_values() {
    // Beside the usual mixes: choices among the components that change the workloads and the roles.
    let mut mixes = BTreeSet::from_iter(MIXES.iter().map(ToString::to_string));
    for start in ["relay", "relay plain"] {
        for access in ["", "write rules", "pipelines rules", "write pipelines"] {
            for transport in ["", "kafka", "audit"] {
                mixes.insert(
                    Vec::from_iter([start, access, transport].into_iter().filter(|part| !part.is_empty())).join(" "),
                );
            }
        }
    }
    let chart = Chart::offline("chandler");
    for mix in mixes {
        let kustomized = comparable(&Overlay::with(&mix));
        let rendered = comparable(&chart.render(&values_for(&mix).to_string()));
        for name in BTreeSet::from_iter(kustomized.keys().chain(rendered.keys())) {
            let (theirs, ours) = (kustomized.get(name), rendered.get(name));
            if theirs != ours {
                let [theirs, ours] = [theirs, ours].map(|object| format!("{:#}\n", json!(object)));
                panic!(
                    "with [{mix}], {name} differs. Run deploy/renew-chart; what a kustomization.yaml patches must be \
                     repeated in deploy/chart/templates.\n{}",
                    similar::TextDiff::from_lines(&theirs, &ours).unified_diff().header("kustomize", "chart")
                );
            }
        }
    }
}

#[test]
fn in_another_namespace_and_instance_the_permissions_are_those_that_the_generator_derives() {
    // Unquoted, YAML would read both names as numbers.
    let chart = Chart::offline("123");
    for mix in ["relay oidc write pipelines rules", "relay plain write kafka audit monitoring", "apiserversource write"]
    {
        let mut values = values_for(mix);
        values["config"] = json!({"instance": "456"});
        let rendered = chart.render(&values.to_string());
        for left in
            ["namespace: chandler", "serviceaccount:chandler:", ".chandler.svc", "state-default", "instance: default"]
        {
            assert!(!rendered.text.contains(left), "{mix}: {left}");
        }
        let mut accounts = vec![("chandler-456", &["rbac"][..])];
        if mix.starts_with("relay") {
            accounts.push(("chandler-456-relay", &["rbac", "--relay"]));
        } else {
            accounts.push(("chandler-456-source", generated::SOURCES));
        }
        for (account, args) in accounts {
            let given = generated::permissions(&rendered.objects, account);
            assert!(!given.is_empty() && rendered.text.contains(&format!("serviceAccountName: {account}\n")), "{mix}");
            assert_eq!(given, generated::permissions(&rendered.generated(args), account), "{mix}");
        }
    }
}
