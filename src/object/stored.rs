//! An object as the mirror stores it: compact JSON, with the metadata that decisions need parsed beside it.

use std::sync::Arc;

use compact_str::CompactString;
use serde_json::Value;

use super::{Key, Kind, Labels, Lean, Malformed, Marks, Version, fields, json, marks, secret};

pub type Uid = CompactString;

#[derive(Debug, Clone, PartialEq)]
pub struct Object {
    pub key: Key,
    /// Empty in a hand-written manifest, like the version.
    pub uid: Uid,
    pub version: Option<Version>,
    pub labels: Labels,
    /// Seconds since 1970. Unknown counts as the youngest.
    pub created: i64,
    pub terminating: bool,
    /// A team has taken the object over.
    pub unmanaged: bool,
    /// In another API version than the one that its kind prefers.
    pub is_converted: bool,
    marked: Option<Box<Marked>>,
    /// With sorted keys, without managedFields and, for a Secret, without data.
    json: Box<str>,
}

#[derive(Debug, Clone, PartialEq)]
struct Marked {
    marks: Marks,
    /// Our managedFields entry, as JSON.
    fields: Option<Arc<str>>,
}

impl Object {
    pub fn parse(kind: &Kind, mut value: Value) -> Result<Self, Malformed> {
        if kind.is_metadata_only() {
            secret::strip(&mut value);
        }
        Self::build(kind, Lean::of_value(&value), || value["metadata"]["managedFields"].clone())
    }

    pub fn of_text(kind: &Kind, text: &[u8]) -> Result<Self, Malformed> {
        match Lean::of_text(text) {
            Some(tree) => Self::read(kind, tree, text),
            None => Self::parse(kind, json::parse(text)?),
        }
    }

    /// `tree` is what [`Lean::of_text`] made of it.
    pub fn read(kind: &Kind, tree: Lean<'_>, text: &[u8]) -> Result<Self, Malformed> {
        if kind.is_metadata_only() {
            return Self::parse(kind, json::parse(text)?);
        }
        let take = |mut value| json::take(&mut json::take(&mut value, "metadata"), "managedFields");
        Self::build(kind, tree, || json::parse(text).map(take).unwrap_or_default())
    }

    /// The only way to make an object. Both its callers have stripped a Secret.
    fn build<'a>(
        kind: &'a Kind,
        mut tree: Lean<'a>,
        managed_fields: impl FnOnce() -> Value,
    ) -> Result<Self, Malformed> {
        // Members of a list lack both, and a metadata-only answer has its own.
        if !kind.takes_any_version() || *tree.get("apiVersion") == Lean::Null {
            tree.set("apiVersion", kind.api_version());
        }
        if kind.is_named() {
            tree.set("kind", kind.name());
        }
        let metadata @ Lean::Map(_) = tree.get("metadata") else {
            return Err(Malformed(format!("the {} has no metadata", kind.name())));
        };
        let key = Key::checked(kind, metadata.text("namespace"), metadata.text("name"))?;
        let marked = Marks::read(&key, metadata).map(|marks| {
            Box::new(Marked { marks, fields: fields::ours(&managed_fields()).map(|entry| fields::shared(&entry)) })
        });
        let created = chrono::DateTime::parse_from_rfc3339(metadata.text("creationTimestamp"));
        Ok(Self {
            uid: metadata.text("uid").into(),
            version: Version::parse(metadata.text("resourceVersion")),
            labels: Labels::parse(metadata.get("labels")).map_err(|error| error.within(&key))?,
            created: created.map_or(i64::MAX, |time| time.timestamp()),
            terminating: *metadata.get("deletionTimestamp") != Lean::Null,
            unmanaged: metadata.get("annotations").text(marks::UNMANAGED) == "true",
            is_converted: tree.text("apiVersion") != kind.api_version(),
            marked,
            json: tree.to_json(),
            key,
        })
    }

    /// Builds the tree anew; callers turn it into a small typed struct and drop it.
    pub fn value(&self) -> Value {
        json::parse_own(&self.json)
    }

    /// Its own `apiVersion` and `kind`, which its key may not know.
    pub fn type_names(&self) -> (String, String) {
        #[derive(Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Names {
            api_version: String,
            kind: String,
        }
        let kind = self.key.kind();
        if kind.is_named() && !self.is_converted {
            return (kind.api_version().to_owned(), kind.name().to_owned());
        }
        let names: Names = json::parse_bounded(self.json.as_bytes()).unwrap_or_default();
        (names.api_version, names.kind)
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    /// A quick way to rule out that the object has a key or a value.
    pub fn mentions(&self, text: &str) -> bool {
        self.json.contains(text)
    }

    /// The marks of whichever instance owns the object.
    pub fn marks(&self) -> Option<&Marks> {
        self.marked.as_ref().map(|marked| &marked.marks)
    }

    pub fn marks_of(&self, instance: &str) -> Option<&Marks> {
        self.marks().filter(|marks| marks.instance == instance)
    }

    /// Our managedFields entry, on a marked object that has one.
    pub fn fields(&self) -> Option<&str> {
        self.marked.as_ref()?.fields.as_deref()
    }

    pub fn version_text(&self) -> &str {
        self.version.as_ref().map_or("", Version::as_str)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_secret_keeps_only_metadata_that_does_not_repeat_its_data() {
        let secret = json!({
            "metadata": {
                "name": "s", "namespace": "a", "managedFields": [{}],
                "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "hunter2", "note": "kept"},
            },
            "data": {"k": "hunter2"}, "stringData": {"k": "hunter2"},
        });
        let object = Object::parse(&Kind::new("v1", "Secret"), secret).unwrap();
        let metadata = json!({"name": "s", "namespace": "a", "annotations": {"note": "kept"}});
        assert_eq!(object.value(), json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}));
    }

    #[test]
    fn odd_shapes_are_errors_and_not_panics() {
        for value in [json!(1), json!([]), json!({"metadata": 1}), json!({"metadata": {"name": "a", "labels": [1]}})] {
            assert!(Object::parse(Kind::namespace(), value).is_err());
        }
    }
}
