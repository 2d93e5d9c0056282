//! Parts of somebody else's object that are ours. Each is a target with a key and marks of its own, and the object
//! that has it is its host. The marks' format is described in `docs/ownership.md`.

use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::condition::Condition;
use super::fields::FieldSet;
use super::{Claimant, Key, Marks, OnRelease, fields, marks, name};
use crate::syntax::{Lean, json};

const PATCH_PREFIX: &str = "chandler.dev/patch.";
const RECORD_PREFIX: &str = "chandler.dev/once.";
/// An annotation's name may have 63 characters after this.
const DOMAIN: &str = "chandler.dev/";

/// Parts sort as their [`Part::words`] do.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Part {
    /// On a subject: the condition of this type in its status.
    Condition(CompactString),
    /// The fields that the rule of this name sets.
    Patch(CompactString),
    /// On a subject: which of its targets with the mode `once` the rule of this name has made.
    Record(CompactString),
}

impl Part {
    /// The annotation that holds the part's marks, which is also the name of its field manager.
    /// A condition has neither: its marks are in its message.
    pub fn mark_name(&self, instance: &str) -> String {
        let (prefix, planner) = match self {
            Self::Patch(planner) => (PATCH_PREFIX, planner),
            Self::Record(planner) => (RECORD_PREFIX, planner),
            Self::Condition(_) => return String::new(),
        };
        name::shorten(&format!("{prefix}{instance}.{planner}"), DOMAIN.len() + name::LABEL_LIMIT)
    }

    /// The sort of part and its name, as in `patch team`.
    pub fn words(&self) -> [&str; 2] {
        match self {
            Self::Patch(planner) => ["patch", planner],
            Self::Record(planner) => ["record", planner],
            Self::Condition(ty) => ["condition", ty],
        }
    }
}

/// Whether the annotation holds a part's marks, or the field manager writes a part.
pub fn is_mark_name(name: &str) -> bool {
    name.starts_with(PATCH_PREFIX) || name.starts_with(RECORD_PREFIX)
}

/// The value of a patch's or a record's annotation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PartMark {
    pub instance: String,
    /// The host's path. A mark that names another object is somebody's copy.
    pub target: String,
    /// Empty while a write of several requests is under way.
    pub hash: String,
    pub writes: u64,
    pub on_release: String,
    pub claimants: Vec<String>,
    /// The outline of the fields that were applied.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub fields: Value,
    /// Those of them that somebody else had set to the same value. After a restore, they are not taken back.
    #[serde(skip_serializing_if = "FieldSet::is_empty")]
    pub shared: FieldSet,
    /// The members that were added to lists, in maps of the object's shape.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub appended: Value,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub force: bool,
    /// In a record: the paths of the targets that have been made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub made: Vec<String>,
}

impl PartMark {
    pub fn new(host: &Key, marks: &Marks) -> Self {
        Self {
            instance: marks.instance.to_string(),
            target: host.path(),
            hash: marks.hash.to_string(),
            writes: marks.writes,
            on_release: <&str>::from(marks.on_release).to_owned(),
            claimants: marks.claimants.iter().map(Claimant::to_string).collect(),
            ..Self::default()
        }
    }

    /// None if the annotation is garbled, or is about another object.
    pub fn parse(host: &Key, text: &str) -> Option<Self> {
        let mark = Self::deserialize(json::parse(text.as_bytes()).ok()?).ok()?;
        marks::is_path_of(&mark.target, host).then_some(mark)
    }

    /// The marks among a whole object's annotations, each with its annotation's name.
    pub fn all_in<'a>(host: &'a Key, object: &'a Value) -> impl Iterator<Item = (&'a str, Self)> {
        let annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
        let of_parts = annotations.filter(|(name, _)| is_mark_name(name));
        of_parts.filter_map(|(name, text)| Some((name.as_str(), Self::parse(host, text.as_str()?)?)))
    }

    pub fn text(&self) -> String {
        json!(self).to_string()
    }

    /// None unless the annotation has the name that the mark's own content calls for.
    fn into_held(self, host: &Key, annotation: &str) -> Option<HeldPart> {
        let claimants = Claimant::parse_all(&self.claimants);
        let planner = claimants.first()?.planner.clone();
        let part = if annotation.starts_with(PATCH_PREFIX) { Part::Patch(planner) } else { Part::Record(planner) };
        if part.mark_name(&self.instance) != annotation {
            return None;
        }
        let marks = Marks {
            instance: self.instance.into(),
            hash: self.hash.into(),
            writes: self.writes,
            on_release: if self.on_release == "delete" { OnRelease::Delete } else { OnRelease::Keep },
            claimants,
        };
        Some(HeldPart { key: host.with_part(part), marks, made: self.made.into() })
    }
}

/// A part that a host has, of any instance.
#[derive(Debug, Clone, PartialEq)]
pub struct HeldPart {
    pub key: Key,
    pub marks: Marks,
    /// As in [`PartMark`].
    pub made: Box<[String]>,
}

/// What is kept of each object of a kind whose objects may have parts.
#[derive(Debug, Clone, PartialEq)]
pub struct Hosted {
    pub parts: Box<[HeldPart]>,
    /// The managedFields as JSON, without what differs between objects that have the same owners.
    entries: Arc<str>,
}

impl Hosted {
    pub fn read(host: &Key, object: &Lean<'_>, managed_fields: &Value) -> Self {
        let mut parts = Vec::new();
        if let Lean::Map(annotations) = object.get("metadata").get("annotations") {
            for (name, value) in annotations.iter().filter(|(name, _)| is_mark_name(name)) {
                let Lean::Text(text) = value else { continue };
                parts.extend(PartMark::parse(host, text).and_then(|mark| mark.into_held(host, name)));
            }
        }
        if let Lean::List(conditions) = object.get("status").get("conditions") {
            for condition in conditions {
                let Some(marks) = Condition::marks_in(host, condition.text("message")) else { continue };
                let key = host.with_part(Part::Condition(condition.text("type").into()));
                parts.push(HeldPart { key, marks, made: Box::default() });
            }
        }
        let entries = managed_fields.as_array().into_iter().flatten().map(|entry| {
            let kept = ["manager", "operation", "subresource", "fieldsV1"].into_iter();
            kept.filter_map(|field| Some((field, entry.get(field)?.clone()))).collect::<Value>()
        });
        Self { parts: parts.into(), entries: fields::share_text(Value::from_iter(entries).to_string()) }
    }

    pub fn entries(&self) -> Value {
        json::parse_own(&self.entries)
    }
}
