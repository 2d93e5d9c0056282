//! The fields of a Kabanero or a Stack that ask for something which is not done. Whatever is not known to be acted on
//! counts, so that no field is passed over in silence.

use std::collections::BTreeSet;

use serde_json::Value;

const MAX_NAMED: usize = 50;
const MAX_PATH_BYTES: usize = 200;

/// Paths under `spec`, without their lists' indexes. Tasks read the governance policy for themselves.
const OF_KABANERO: &[&str] = &["pipelinesNamespace", "targetNamespaces", "governancePolicy.stackPolicy"];
const OF_STACK: &[&str] =
    &["name", "versions.version", "versions.desiredState", "versions.images.id", "versions.images.image"];
const OF_PIPELINE: &[&str] = &[
    "id",
    "sha256",
    "https.url",
    "gitRelease.hostname",
    "gitRelease.organization",
    "gitRelease.project",
    "gitRelease.release",
    "gitRelease.assetName",
];

pub fn of_kabanero(kabanero: &Value, has_gitops: bool) -> Vec<String> {
    let mut ignored = find(kabanero, OF_KABANERO, has_gitops.then_some("gitops.pipelines"));
    // These are about pipelines, so people expect them to work, and their members are named one by one.
    for whole in ["gitops", "stacks", "collections"] {
        let path = format!("spec.{whole}");
        if ignored.remove(&path) {
            let members = kabanero["spec"][whole].as_object().into_iter().flatten();
            let asking: Vec<_> = members.filter(|(_, value)| asks_for_something(value)).collect();
            ignored.extend(asking.iter().map(|(name, _)| format!("{path}.{name}")));
            ignored.extend(asking.is_empty().then_some(path));
        }
    }
    within_limits(ignored)
}

pub fn of_stack(stack: &Value) -> Vec<String> {
    within_limits(find(stack, OF_STACK, Some("versions.pipelines")))
}

/// What a verdict says of them. It is empty if there are none.
pub fn sentence(ignored: &[String]) -> String {
    if ignored.is_empty() { String::new() } else { format!(" Nothing is done about {}.", ignored.join(", ")) }
}

fn within_limits(paths: BTreeSet<String>) -> Vec<String> {
    let shorten = |path: &String| path[..path.floor_char_boundary(MAX_PATH_BYTES)].to_owned();
    let mut named: Vec<String> = paths.iter().take(MAX_NAMED).map(shorten).collect();
    if paths.len() > MAX_NAMED {
        named.push(format!("{} more", paths.len() - MAX_NAMED));
    }
    named
}

fn find(object: &Value, used: &[&str], pipelines: Option<&str>) -> BTreeSet<String> {
    let mut used: Vec<String> = used.iter().map(|path| format!("spec.{path}")).collect();
    if let Some(list) = pipelines {
        used.extend(OF_PIPELINE.iter().map(|path| format!("spec.{list}.{path}")));
    }
    let mut ignored = BTreeSet::new();
    collect(&object["spec"], "spec", &used, &mut ignored);
    ignored
}

fn collect(value: &Value, path: &str, used: &[String], ignored: &mut BTreeSet<String>) {
    if used.iter().any(|used| used == path) || !asks_for_something(value) {
        return;
    }
    let has_used_part = used.iter().any(|used| used.strip_prefix(path).is_some_and(|rest| rest.starts_with('.')));
    match value {
        Value::Array(members) if has_used_part => {
            for member in members {
                collect(member, path, used, ignored);
            }
        }
        Value::Object(members) if has_used_part => {
            for (name, member) in members {
                collect(member, &format!("{path}.{name}"), used, ignored);
            }
        }
        _ => {
            ignored.insert(path.to_owned());
        }
    }
}

/// Kabanero's own client writes every field out, as `{}`, `""` or `false`.
fn asks_for_something(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(members) => members.iter().any(asks_for_something),
        Value::Object(members) => members.values().any(asks_for_something),
        Value::Bool(true) | Value::Number(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_field_that_asks_for_something_is_acted_on_or_named() {
        let pipelines = json!([{"id": "a", "https": {"url": "u", "skipCertVerification": true}}]);
        let kabanero = json!({"spec": {
            "version": "0.9.0", "targetNamespaces": ["a"], "cliServices": {}, "landing": {"enable": false},
            "sso": {"enable": true}, "stacks": {"repositories": [{"name": "central"}], "pipelines": []},
            "governancePolicy": {"stackPolicy": "none"}, "gitops": {"pipelines": pipelines},
        }});
        let others = ["spec.sso", "spec.stacks.repositories", "spec.version"];
        assert_eq!(of_kabanero(&kabanero, false), [&["spec.gitops.pipelines"][..], &others].concat());
        let unverified = "spec.gitops.pipelines.https.skipCertVerification";
        assert_eq!(of_kabanero(&kabanero, true), [&[unverified][..], &others].concat());

        let version =
            json!({"version": "1.0.0", "images": [{"id": "a", "image": "b"}], "devfile": "d", "pipelines": pipelines});
        assert_eq!(
            of_stack(&json!({"spec": {"name": "web", "versions": [version, version]}})),
            ["spec.versions.devfile", "spec.versions.pipelines.https.skipCertVerification"]
        );
    }
}
