//! An edit: the difference between an object's YAML as it was read and as it was left, as a merge patch.

use serde_json::{Map, Value, json};

use super::command::{self, keyed_objects};
use super::{Code, Fault};
use crate::cluster::EDIT_MANAGER;
use crate::object::{Key, KindSpec};
use crate::syntax::json;

/// The API server sets these, so an edit says nothing of them.
const NOT_EDITED: [&str; 5] = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];

pub struct Edit {
    pub key: Key,
    /// It fails unless the object is still the version that was read, so replacing a list whole loses nothing.
    pub patch: Value,
}

impl Edit {
    pub fn parse(base: &str, edited: &str) -> Result<Self, Fault> {
        let (key, mut before) = one_object(base, None).map_err(|cause| Fault::argument("base", cause))?;
        let namespace = Some(key.namespace()).filter(|namespace| !namespace.is_empty());
        let (edited_key, mut after) = one_object(edited, namespace).map_err(|cause| Fault::argument("yaml", cause))?;
        if edited_key != key || ["apiVersion", "kind"].iter().any(|field| before[field] != after[field]) {
            return Err(Code::BadArgument.because(format!(
                "This is an edit of {key}, and the text is now another object, {edited_key}. \
                 An edit cannot change apiVersion, kind, name or namespace."
            )));
        }
        let [uid, version] = ["uid", "resourceVersion"].map(|field| before["metadata"][field].clone());
        for field in NOT_EDITED.into_iter().chain(["namespace"]) {
            json::take(&mut before["metadata"], field);
            json::take(&mut after["metadata"], field);
        }
        let mut patch = merge_patch(&before, &after).unwrap_or_else(|| json!({}));
        for (field, value) in [("uid", uid), ("resourceVersion", version)].into_iter().filter(|(_, it)| it.is_string())
        {
            patch["metadata"][field] = value;
        }
        Ok(Self { key, patch })
    }

    pub fn has_precondition(&self) -> bool {
        self.patch["metadata"]["resourceVersion"].is_string()
    }

    /// A Secret's patch is not repeated, since a shell's history is no place for it.
    pub fn command(&self, spec: &KindSpec, dry_run: bool) -> String {
        let patch = if self.key.kind().is_secret() {
            "--patch-file YOUR-FILE.json".to_owned()
        } else {
            format!("-p {}", command::quoted(&json::yaml_safe(&self.patch)))
        };
        let flags = format!(" --type merge --field-manager {EDIT_MANAGER}{} {patch}", command::dry_run_flag(dry_run));
        command::on_object("patch", spec, &self.key, &flags)
    }
}

fn one_object(text: &str, namespace: Option<&str>) -> Result<(Key, Value), String> {
    let mut objects = keyed_objects(text, namespace)?;
    let count = objects.len();
    objects.pop().filter(|_| count == 1).ok_or_else(|| format!("it has {count} objects, and an edit is of one"))
}

/// None if the two are equal.
fn merge_patch(before: &Value, after: &Value) -> Option<Value> {
    let (Value::Object(before), Value::Object(after)) = (before, after) else {
        return (before != after).then(|| after.clone());
    };
    let removed = before.keys().filter(|key| !after.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = after
        .iter()
        .filter_map(|(key, value)| Some((key.clone(), merge_patch(before.get(key).unwrap_or(&Value::Null), value)?)));
    let patch: Map<String, Value> = removed.chain(changed).collect();
    (!patch.is_empty()).then(|| patch.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: &str = "apiVersion: v1
kind: ConfigMap
metadata: {name: a, namespace: n1, uid: u, resourceVersion: '7', labels: {x: '1'}}
data: {a: b, c: d}
list: [1, 2]
";

    #[test]
    fn the_patch_has_what_was_changed_and_the_version_that_was_read() {
        let edited = BASE.replace("a: b,", "e: {},").replace("[1, 2]", "[1]").replace("'7'", "'8'");
        let patch =
            json!({"metadata": {"uid": "u", "resourceVersion": "7"}, "data": {"a": null, "e": {}}, "list": [1]});
        assert_eq!(Edit::parse(BASE, &edited).unwrap().patch, patch);
        let as_in_a_file = BASE.replace(" namespace: n1, uid: u, resourceVersion: '7',", "");
        assert_eq!(Edit::parse(BASE, &as_in_a_file).unwrap().patch, json!({"metadata": patch["metadata"]}));
    }

    #[test]
    fn a_text_that_is_another_object_or_several_is_refused() {
        let others = [("name: a", "name: b"), ("n1", "n2"), ("ConfigMap", "Service"), ("v1", "v2")];
        for edited in others.map(|(old, new)| BASE.replace(old, new)).into_iter().chain([format!("{BASE}---\n{BASE}")])
        {
            assert_eq!(Edit::parse(BASE, &edited).err().map(|fault| fault.code), Some(Code::BadArgument), "{edited}");
        }
    }
}
