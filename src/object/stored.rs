//! An object as the mirror stores it: compact JSON, with the metadata that decisions need parsed beside it.

use compact_str::CompactString;
use serde_json::Value;

use super::{Key, Kind, Labels, Malformed, Marks, Version, fields, json, marks, secret};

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
    fields: Option<Box<str>>,
}

impl Object {
    /// The only way to make an object, so Secret data cannot get past here.
    pub fn parse(kind: &Kind, mut value: Value) -> Result<Self, Malformed> {
        if !value["metadata"].is_object() {
            return Err(Malformed(format!("the {} has no metadata", kind.name())));
        }
        let key = Key::checked(kind, json::text(&value, "/metadata/namespace"), json::text(&value, "/metadata/name"))?;
        // Members of a list lack both, and a metadata-only answer has its own.
        if !kind.takes_any_version() || value["apiVersion"].is_null() {
            value["apiVersion"] = kind.api_version().into();
        }
        if kind.is_named() {
            value["kind"] = kind.name().into();
        }
        if kind.is_metadata_only() {
            secret::strip(&mut value);
        }
        let managed_fields = json::take(&mut value["metadata"], "managedFields");
        let metadata = &value["metadata"];
        let marked = Marks::read(&key, metadata).map(|marks| {
            Box::new(Marked { marks, fields: fields::ours(&managed_fields).map(|entry| entry.to_string().into()) })
        });
        let created = chrono::DateTime::parse_from_rfc3339(json::text(metadata, "/creationTimestamp"));
        Ok(Self {
            uid: json::text(metadata, "/uid").into(),
            version: Version::parse(json::text(metadata, "/resourceVersion")),
            labels: Labels::parse(&metadata["labels"]).map_err(|error| error.within(&key))?,
            created: created.map_or(i64::MAX, |time| time.timestamp()),
            terminating: !metadata["deletionTimestamp"].is_null(),
            unmanaged: metadata["annotations"][marks::UNMANAGED] == "true",
            is_converted: value["apiVersion"] != kind.api_version(),
            marked,
            json: value.to_string().into(),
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
