//! Ownership marks: what a target carries so that any later worker knows it for its own.
//! They hold names and never uids, so that they survive a restore. The format is described in `docs/ownership.md`.

use std::fmt;

use compact_str::CompactString;
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::{Key, Kind};
use crate::syntax::Lean;

pub const INSTANCE: &str = "chandler.dev/instance";
pub const UNMANAGED: &str = "chandler.dev/unmanaged";
/// On a Secret, it asks for new generated values: `true`, or their keys with commas between. It goes with that write.
pub const ROTATE: &str = "chandler.dev/rotate";
const TARGET: &str = "chandler.dev/target";
const HASH: &str = "chandler.dev/hash";
const WRITES: &str = "chandler.dev/writes";
const ON_RELEASE: &str = "chandler.dev/on-release";
const CLAIMANTS: &str = "chandler.dev/claimants";
/// On a copy of a Secret: how many keys it was given. With fewer in our managedFields entry, it has drifted.
pub const COPIED_KEYS: &str = "chandler.dev/copied-keys";
/// On a target whose claim sets anything: the outline of that claim, which outlasts a restore.
pub const FIELDS: &str = "chandler.dev/fields";
/// The annotations that every target has.
pub(super) const ANNOTATIONS: [&str; 5] = [TARGET, HASH, WRITES, ON_RELEASE, CLAIMANTS];

/// Whether a label or annotation says whose an object is, or tells us what to do with it.
pub fn is_ours(key: &str) -> bool {
    [INSTANCE, UNMANAGED, ROTATE, COPIED_KEYS, FIELDS].contains(&key)
        || ANNOTATIONS.contains(&key)
        || super::part::is_mark_name(key)
}

/// How many claimants a target records.
pub const MAX_CLAIMANTS: usize = 16;

/// What happens to a target when its last claim goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize, strum::IntoStaticStr, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum OnRelease {
    Delete,
    Keep,
}

/// A subject, as one planner sees it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Claimant {
    pub subject: Key,
    pub planner: CompactString,
}

impl Claimant {
    /// Returns none of them if one is garbled.
    pub(super) fn parse_all(listed: &[String]) -> Vec<Self> {
        let claimants: Option<Vec<_>> = listed.iter().take(MAX_CLAIMANTS).map(|text| Self::parse(text)).collect();
        let mut claimants = claimants.unwrap_or_default();
        claimants.shrink_to_fit();
        claimants
    }

    pub fn parse(text: &str) -> Option<Self> {
        let [planner, kind, namespace, name] = text.split('/').collect::<Vec<_>>()[..] else { return None };
        let kind = Kind::from_qualified(kind)?;
        // Most claimants are Namespaces, which need no copy of their kind each.
        let kind = if kind.is_namespace() { Kind::namespace() } else { &kind };
        Some(Self { planner: planner.into(), subject: Key::checked(kind, namespace, name).ok()? })
    }
}

/// `brokers/Namespace.v1//team-a`
impl fmt::Display for Claimant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = &self.subject;
        write!(f, "{}/{}/{}/{}", self.planner, subject.kind().qualified(), subject.namespace(), subject.name())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Marks {
    pub instance: CompactString,
    /// Of the body that was last written.
    pub hash: CompactString,
    /// Raised by each write. With the uid, it is the id of the write's result.
    pub writes: u64,
    pub on_release: OnRelease,
    /// The winning claimant first.
    pub claimants: Vec<Claimant>,
}

impl Marks {
    /// The marks in an object's metadata. Marks that name another key are somebody's copy, and count as none.
    /// Whatever is missing or garbled reads as the value that deletes nothing.
    pub fn read(key: &Key, metadata: &Lean<'_>) -> Option<Self> {
        let Lean::Text(instance) = metadata.get("labels").get(INSTANCE) else { return None };
        let annotation = |name: &str| metadata.get("annotations").text(name);
        if !is_path_of(annotation(TARGET), key) {
            return None;
        }
        let listed: Vec<String> = serde_json::from_str(annotation(CLAIMANTS)).unwrap_or_default();
        let claimants = Claimant::parse_all(&listed);
        let deletes = annotation(ON_RELEASE) == "delete" && !claimants.is_empty();
        Some(Self {
            instance: instance.as_ref().into(),
            hash: annotation(HASH).into(),
            writes: annotation(WRITES).parse().unwrap_or(0),
            on_release: if deletes { OnRelease::Delete } else { OnRelease::Keep },
            claimants,
        })
    }

    /// Adds the marks to a body whose labels and annotations are maps or absent.
    pub fn write(&self, key: &Key, body: &mut Value) {
        let metadata = &mut body["metadata"];
        metadata["labels"][INSTANCE] = self.instance.as_str().into();
        for (name, text) in self.annotations(key) {
            metadata["annotations"][name] = text.into();
        }
    }

    pub(super) fn annotations(&self, key: &Key) -> [(&'static str, String); 5] {
        [
            (TARGET, key.path()),
            (HASH, self.hash.to_string()),
            (WRITES, self.writes.to_string()),
            (ON_RELEASE, <&str>::from(self.on_release).to_owned()),
            (CLAIMANTS, Value::from_iter(self.claimants.iter().map(Claimant::to_string)).to_string()),
        ]
    }

    /// A merge patch that removes the marks and nothing else.
    pub fn removal() -> Value {
        let names = ANNOTATIONS.into_iter().chain([COPIED_KEYS, FIELDS]);
        let annotations: Value = names.map(|name| (name, Value::Null)).collect();
        json!({"metadata": {"labels": {INSTANCE: null}, "annotations": annotations}})
    }
}

/// Whether the text is the [`Key::path`] of the key, with its kind spelled in any way.
pub(super) fn is_path_of(text: &str, key: &Key) -> bool {
    let Some((kind, names)) = text.split_once('/') else { return false };
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    Kind::new(&format!("{group}/v1"), kind) == *key.kind()
        && names.split_once('/') == Some((key.namespace(), key.name()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As the first release wrote them. Every later release must read these.
    fn stored() -> Value {
        json!({
            "labels": {"chandler.dev/instance": "default"},
            "annotations": {
                "chandler.dev/target": "Broker.eventing.knative.dev/team-a/default",
                "chandler.dev/hash": "0123",
                "chandler.dev/writes": "7",
                "chandler.dev/on-release": "delete",
                "chandler.dev/claimants": r#"["brokers/Namespace.v1//team-a"]"#,
            },
        })
    }

    #[test]
    fn the_stored_format_is_read_and_written_back_unchanged() {
        let key = Key::new(Kind::broker(), "team-a", "default");
        let marks = Marks::read(&key, &Lean::of_value(&stored())).unwrap();
        assert_eq!(marks.claimants[0].subject, Key::of_namespace("team-a"));
        let mut body = json!({});
        marks.write(&key, &mut body);
        assert_eq!(body["metadata"], stored());
    }

    #[test]
    fn a_copy_of_a_target_is_not_a_target() {
        for key in [
            Key::new(Kind::broker(), "team-b", "default"),
            Key::new(Kind::broker(), "team-a", "copy"),
            Key::new(&Kind::new("v1", "ConfigMap"), "team-a", "default"),
        ] {
            assert_eq!(Marks::read(&key, &Lean::of_value(&stored())), None);
        }
    }

    #[test]
    fn garbled_claimants_never_lead_to_a_deletion() {
        let mut metadata = stored();
        metadata["annotations"][CLAIMANTS] = r#"["brokers/Namespace.v1//team-a", "nonsense"]"#.into();
        let marks = Marks::read(&Key::new(Kind::broker(), "team-a", "default"), &Lean::of_value(&metadata)).unwrap();
        assert_eq!(marks.on_release, OnRelease::Keep);
    }
}
