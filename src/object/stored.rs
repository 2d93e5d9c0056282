//! An object as the mirror stores it: the metadata that decisions need, parsed, and the rest as compact JSON.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use chrono::{DateTime, SecondsFormat, Timelike};
use compact_str::CompactString;
use serde_json::Value;
use serde_json::value::RawValue;

use super::fields::Owners;
use super::part::{HeldPart, Hosted};
use super::{Key, Kind, Labels, Marks, Version, marks, secret};
use crate::syntax::{Lean, LeanObject, Malformed, SharedText, json};

pub type Uid = CompactString;

#[derive(Debug, Clone, PartialEq)]
pub struct Object {
    /// None in a hand-written manifest.
    pub version: Option<Version>,
    pub key: Key,
    pub labels: Labels,
    /// Seconds since 1970. Unknown counts as the youngest.
    pub created: i64,
    pub terminating: bool,
    /// A team has taken the object over.
    pub unmanaged: bool,
    /// In another API version than the one that its kind prefers.
    pub is_converted: bool,
    marked: Option<Box<Marked>>,
    /// Only if its kind's detail asks for parts.
    hosted: Option<Box<Hosted>>,
    /// The uid, followed by the JSON that [`Self::with_rest`] gives.
    text: SharedText,
    uid_length: usize,
}

#[derive(Debug, Clone, PartialEq)]
struct Marked {
    marks: Marks,
    owners: Owners,
    /// The annotations are just what the marks would write, and so are not in the JSON.
    is_as_written: bool,
}

impl Marked {
    /// None for an object without marks, whose managedFields are then never parsed.
    fn read(key: &Key, metadata: &Lean<'_>, managed_fields: impl FnOnce() -> Value) -> Option<Box<Self>> {
        let marks = Marks::read(key, metadata)?;
        let owners = Owners::read(&managed_fields());
        let annotations = metadata.get("annotations");
        let is_found = |(name, text): &(&str, String)| !text.is_empty() && annotations.text(name) == text;
        let is_as_written = marks.annotations(key).iter().all(is_found);
        Some(Box::new(Self { marks, owners, is_as_written }))
    }
}

impl Object {
    pub fn parse(kind: &Kind, mut value: Value) -> Result<Self, Malformed> {
        if kind.is_metadata_only() {
            secret::strip(kind, &mut value);
        }
        Self::build(kind, Lean::of_value(&value), || value["metadata"]["managedFields"].clone())
    }

    pub fn of_text(kind: &Kind, text: &[u8]) -> Result<Self, Malformed> {
        Self::read(kind, LeanObject::parse(text), || json::parse(text))
    }

    /// Makes an object from the lean form of its text, which is the quick way. `parse` gives the same text as a
    /// `Value`, for when there is no lean form, or when the kind has data that must be stripped.
    pub fn read(
        kind: &Kind,
        lean: Option<LeanObject<'_>>,
        parse: impl FnOnce() -> Result<Value, Malformed>,
    ) -> Result<Self, Malformed> {
        match lean {
            Some(LeanObject { tree, managed_fields }) if !kind.is_metadata_only() => {
                Self::build(kind, tree, || managed_fields.parse())
            }
            _ => Self::parse(kind, parse()?),
        }
    }

    /// The only way to make an object. Its callers see to it that the tree has no Secret's data.
    fn build<'a>(kind: &'a Kind, mut tree: Lean<'a>, managed_fields: impl Fn() -> Value) -> Result<Self, Malformed> {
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
        let marked = Marked::read(&key, metadata, &managed_fields);
        let hosted = kind.detail().parts.then(|| Box::new(Hosted::read(&key, &tree, &managed_fields())));
        let created = DateTime::parse_from_rfc3339(metadata.text("creationTimestamp")).ok();
        let mut text = String::with_capacity(1024);
        text.push_str(metadata.text("uid"));
        let object = Self {
            version: Version::parse(metadata.text("resourceVersion")),
            labels: Labels::parse(metadata.get("labels")).map_err(|error| error.within(&key))?,
            created: created.map_or(i64::MAX, |time| time.timestamp()),
            terminating: *metadata.get("deletionTimestamp") != Lean::Null,
            unmanaged: metadata.get("annotations").text(marks::UNMANAGED) == "true",
            is_converted: tree.text("apiVersion") != kind.api_version(),
            marked,
            hosted,
            text: SharedText::default(),
            uid_length: text.len(),
            key,
        };
        if let Some(metadata) = tree.get_mut("metadata") {
            object.drop_known(metadata, created.is_some_and(|time| time.nanosecond() == 0));
        }
        if object.has_its_kinds_names() {
            tree.remove(|name, _| matches!(name, "apiVersion" | "kind"));
        }
        tree.write(&mut text);
        Ok(Self { text: SharedText::with_head(&text, object.uid_length), ..object })
    }

    /// The uid, which is empty in a hand-written manifest.
    pub fn uid(&self) -> &str {
        &self.text.head()[..self.uid_length]
    }

    /// JSON with sorted keys. It lacks managedFields, a Secret's data, and whatever the fields give back exactly.
    fn with_rest<T>(&self, read: impl FnOnce(&str) -> T) -> T {
        read(&self.text.text()[self.uid_length..])
    }

    fn has_its_kinds_names(&self) -> bool {
        self.key.kind().is_named() && !self.is_converted
    }

    /// Removes the metadata that [`Self::value`] can put back from the fields. It is over half of a small object.
    fn drop_known(&self, metadata: &mut Lean<'_>, is_whole_second: bool) {
        // A key with a dollar may be one that `json::parse_own` has to rename.
        let is_plain =
            |(key, value): &(Cow<'_, str>, Lean<'_>)| !key.starts_with('$') && matches!(value, Lean::Text(_));
        metadata.remove(|name, member| match (name, member) {
            ("name", _) => true,
            ("namespace", _) => !self.key.namespace().is_empty(),
            ("uid", _) => self.uid_length > 0,
            ("resourceVersion", _) => self.version.is_some(),
            ("creationTimestamp", Lean::Text(time)) => {
                is_whole_second && matches!(time.as_bytes().get(10..), Some([b'T', _, _, _, _, _, _, _, _, b'Z']))
            }
            ("labels", Lean::Map(labels)) => !labels.is_empty() && labels.iter().all(is_plain),
            _ => false,
        });
        if self.marks_as_written().is_some()
            && let Some(annotations) = metadata.get_mut("annotations")
        {
            annotations.remove(|name, _| marks::ANNOTATIONS.contains(&name));
        }
    }

    fn marks_as_written(&self) -> Option<&Marks> {
        self.marked.as_ref().filter(|marked| marked.is_as_written).map(|marked| &marked.marks)
    }

    /// Builds the tree anew; callers turn it into a small typed struct and drop it.
    pub fn value(&self) -> Value {
        let mut value = self.with_rest(json::parse_own);
        if self.has_its_kinds_names() {
            value["apiVersion"] = self.key.kind().api_version().into();
            value["kind"] = self.key.kind().name().into();
        }
        let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) else { return value };
        let created =
            DateTime::from_timestamp(self.created, 0).map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
        let texts = [
            ("name", self.key.name()),
            ("namespace", self.key.namespace()),
            ("uid", self.uid()),
            ("resourceVersion", self.version_text()),
            ("creationTimestamp", created.as_deref().unwrap_or_default()),
        ];
        for (name, text) in texts.into_iter().filter(|(_, text)| !text.is_empty()) {
            metadata.entry(name).or_insert_with(|| text.into());
        }
        if self.labels.iter().next().is_some() {
            metadata.entry("labels").or_insert_with(|| self.labels.iter().collect());
        }
        if let Some(marks) = self.marks_as_written() {
            for (name, text) in marks.annotations(&self.key) {
                value["metadata"]["annotations"][name] = text.into();
            }
        }
        value
    }

    /// Where `find` has a copy of a key that this holds, takes that one, so that the key is in memory once.
    pub fn share_keys<'a>(&mut self, find: impl Fn(&Key) -> Option<&'a Key>) {
        let claimants = self.marked.iter_mut().flat_map(|marked| &mut marked.marks.claimants);
        for key in claimants.map(|claimant| &mut claimant.subject).chain([&mut self.key]) {
            if let Some(copy) = find(key)
                && *copy == *key
                && copy.kind().is_spelled_like(key.kind())
            {
                *key = copy.clone();
            }
        }
    }

    /// Its own `apiVersion` and `kind`, which its key may not know.
    pub fn type_names(&self) -> (String, String) {
        #[derive(Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct TypeNames {
            api_version: String,
            kind: String,
        }
        let kind = self.key.kind();
        if self.has_its_kinds_names() {
            return (kind.api_version().to_owned(), kind.name().to_owned());
        }
        let names: TypeNames = self.read_rest().unwrap_or_default();
        (names.api_version, names.kind)
    }

    /// Deserializes the stored JSON, which lacks whatever this struct has a field for.
    pub(super) fn read_rest<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        self.with_rest(|rest| json::parse_bounded(rest.as_bytes()).ok())
    }

    /// The same for two versions that differ only in their status, within one process.
    /// None for a kind of which only the metadata is held.
    pub fn content_digest(&self) -> Option<u64> {
        if self.key.kind().is_metadata_only() {
            return None;
        }
        let mut hasher = DefaultHasher::new();
        self.with_rest(|rest| {
            let fields: BTreeMap<String, &RawValue> = json::parse_bounded(rest.as_bytes()).unwrap_or_default();
            for (name, value) in fields.iter().filter(|(name, _)| *name != "status") {
                (name, value.get()).hash(&mut hasher);
            }
        });
        let labels: Vec<(&str, &str)> = self.labels.iter().collect();
        (self.uid(), labels, self.marks().map(|marks| marks.annotations(&self.key))).hash(&mut hasher);
        Some(hasher.finish())
    }

    /// About the length of its JSON.
    pub fn size(&self) -> usize {
        let labels = self.labels.iter().map(|(key, value)| key.len() + value.len() + 6).sum::<usize>();
        let marks = self.marks().map_or(0, |marks| 200 + 50 * marks.claimants.len());
        self.text.len() + self.key.name().len() + self.version_text().len() + labels + marks + 150
    }

    /// A quick way to rule out that the object has a key or a value, other than those that have a field here.
    pub fn mentions(&self, text: &str) -> bool {
        self.with_rest(|rest| rest.contains(text))
    }

    /// The marks of whichever instance owns the object.
    pub fn marks(&self) -> Option<&Marks> {
        self.marked.as_ref().map(|marked| &marked.marks)
    }

    pub fn marks_of(&self, instance: &str) -> Option<&Marks> {
        self.marks().filter(|marks| marks.instance == instance)
    }

    /// The parts that one instance has in the object.
    pub fn parts_of<'a>(&'a self, instance: &'a str) -> impl Iterator<Item = &'a HeldPart> {
        self.hosted.iter().flat_map(|hosted| &hosted.parts).filter(move |part| part.marks.instance == instance)
    }

    /// The paths of the targets that have been made once for this subject, by any rule of that instance.
    pub fn recorded_as_made<'a>(&'a self, instance: &'a str) -> impl Iterator<Item = &'a String> {
        self.parts_of(instance).flat_map(|part| &part.made)
    }

    /// That instance's marks for a key that is the object's own, or that of one of its parts.
    pub fn marks_for<'a>(&'a self, key: &Key, instance: &'a str) -> Option<&'a Marks> {
        match key.part() {
            None => self.marks_of(instance),
            Some(_) => self.parts_of(instance).find(|part| part.key == *key).map(|part| &part.marks),
        }
    }

    /// Like [`Self::value`], with the managedFields if the object can have parts.
    pub fn value_with_entries(&self) -> Value {
        let mut value = self.value();
        if let Some(hosted) = &self.hosted {
            value["metadata"]["managedFields"] = hosted.entries();
        }
        value
    }

    /// The text of one annotation, if it is not a mark that every target has.
    pub fn annotation(&self, name: &str) -> Option<String> {
        if !self.mentions(name) {
            return None;
        }
        self.value()["metadata"]["annotations"][name].as_str().map(str::to_owned)
    }

    /// Who owns which fields. Only a marked object has any owner here.
    pub fn owners(&self) -> Owners {
        self.marked.as_ref().map(|marked| marked.owners.clone()).unwrap_or_default()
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
    fn an_object_comes_back_as_it_was_whatever_its_metadata() {
        let marks = |writes: &str, note: Value| {
            json!({
                "chandler.dev/target": "Broker.eventing.knative.dev/a/b", "chandler.dev/hash": "0123",
                "chandler.dev/writes": writes, "chandler.dev/on-release": "delete",
                "chandler.dev/claimants": r#"["brokers/Namespace.v1//a"]"#, "chandler.dev/copied-keys": note,
            })
        };
        let times = ["T03:04:05Z", "T03:04:05.000Z", "T03:04:05+00:00", "t03:04:05Z", " 03:04:05Z", "T23:59:60Z", "T?"];
        let choices = [
            ("namespace", vec![json!("a"), json!(""), json!(1)]),
            ("uid", vec![json!("u\"\n"), json!(""), json!(1)]),
            ("resourceVersion", vec![json!("7"), json!("07"), json!(7)]),
            ("creationTimestamp", times.map(|time| json!(format!("2026-01-02{time}"))).into()),
            ("labels", vec![json!({marks::INSTANCE: "default", "": ""}), json!({}), json!({"a": null, "b": "c"})]),
            ("annotations", vec![marks("1", json!("2")), marks("01", Value::Null), json!({}), json!(1)]),
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let mut value =
                json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Broker", "metadata": {"name": "b"}});
            for (name, members) in &choices {
                let place = rng.usize(..members.len() + 2);
                if place <= members.len() {
                    value["metadata"][name] = members.get(place).cloned().unwrap_or_default();
                }
            }
            let object = Object::parse(Kind::broker(), value.clone()).unwrap();
            assert_eq!(Object::of_text(Kind::broker(), value.to_string().as_bytes()).unwrap(), object);
            assert_eq!(object.value(), value);
        }
    }

    #[test]
    fn our_managed_fields_entry_is_the_same_from_a_text_and_from_a_value() {
        let entry = json!({"f:spec": {"f:config": {}}});
        let value = json!({"metadata": {
            "name": "b", "namespace": "a", "labels": {marks::INSTANCE: "default"},
            "annotations": {"chandler.dev/target": "Broker.eventing.knative.dev/a/b"},
            "managedFields": [{"manager": crate::object::fields::MANAGER, "operation": "Apply", "fieldsV1": entry}],
        }});
        let object = Object::of_text(Kind::broker(), format!("{value:#}").as_bytes()).unwrap();
        assert_eq!(json!(object.owners().ours()), entry);
        assert_eq!(object, Object::parse(Kind::broker(), value).unwrap());
    }

    #[test]
    fn odd_shapes_are_errors_and_not_panics() {
        for value in [json!(1), json!([]), json!({"metadata": 1}), json!({"metadata": {"name": "a", "labels": [1]}})] {
            assert!(Object::parse(Kind::namespace(), value).is_err());
        }
    }
}
