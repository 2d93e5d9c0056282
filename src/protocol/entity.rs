//! The entities that rules put in the catalog: what Backstage demands of them, and how they say whose they are.
//!
//! An entity without a name makes Backstage refuse its whole Location, and a key like `$text` makes it read a URL. So
//! nothing enters the feed that has not passed `check`.

use serde_json::Value;
use url::Url;

use super::component::DESCRIBES;
use crate::object::{Claimant, Key, Kind, name};
use crate::syntax::json;

const API_VERSIONS: [&str; 2] = ["backstage.io/v1alpha1", "backstage.io/v1beta1"];
const MAX_BYTES: usize = 64 << 10;

/// On an entity of a rule: the rule and the subject, and the worker that has the rule.
pub const CLAIMANT: &str = "chandler.dev/claimant";
pub const WORKER: &str = "chandler.dev/worker";
const LOCATION: &str = "backstage.io/managed-by-location";
const ORPHAN: &str = "backstage.io/orphan";

#[derive(Clone, Copy)]
enum Shape {
    Text,
    Reference,
    References,
    /// Backstage assumes no kind for these.
    ReferencesWithKind,
    Profile,
}

/// A field of `spec`, and whether it is required.
type Field = (&'static str, Shape, bool);

/// The mesh has the Components and the APIs, so a rule's entity can never take the name of one of those.
const KINDS: [(&str, &[Field]); 4] = {
    use Shape::*;
    [
        ("Domain", &[("owner", Reference, true), ("subdomainOf", Reference, false), ("type", Text, false)]),
        (
            "Group",
            &[
                ("type", Text, true),
                ("children", References, true),
                ("parent", Reference, false),
                ("members", References, false),
                ("profile", Profile, false),
            ],
        ),
        (
            "Resource",
            &[
                ("type", Text, true),
                ("owner", Reference, true),
                ("system", Reference, false),
                ("dependsOn", ReferencesWithKind, false),
                ("dependencyOf", ReferencesWithKind, false),
            ],
        ),
        ("System", &[("owner", Reference, true), ("domain", Reference, false), ("type", Text, false)]),
    ]
};

fn is_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.is_empty())
}

fn is_list_of(value: &Value, is_member: impl Fn(&Value) -> bool) -> bool {
    value.as_array().is_some_and(|members| members.iter().all(is_member))
}

impl Shape {
    /// The error says what the value should be.
    fn check(self, value: &Value) -> Result<(), &'static str> {
        let is_reference = |value: &Value| value.as_str().is_some_and(name::is_entity_ref);
        let has_kind = |value: &Value| is_reference(value) && value.as_str().is_some_and(|text| text.contains(':'));
        let (is_valid, wanted) = match self {
            Self::Text => (is_text(value), "a text that is not empty"),
            Self::Reference => (is_reference(value), "a reference like group:default/platform"),
            Self::References => (is_list_of(value, is_reference), "a list of references like default/platform"),
            Self::ReferencesWithKind => (is_list_of(value, has_kind), "a list of references like resource:default/db"),
            Self::Profile => (value.as_object().is_some_and(|map| map.values().all(is_text)), "a map of texts"),
        };
        if is_valid { Ok(()) } else { Err(wanted) }
    }
}

/// Backstage acts on these annotations, or they are ours to set.
pub fn is_reserved(key: &str) -> bool {
    key.starts_with("backstage.io/managed-by") || key == ORPHAN || key.starts_with("chandler.dev/")
}

fn is_tag(value: &Value) -> bool {
    let is_run =
        |run: &str| !run.is_empty() && run.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b':' | b'+' | b'#'));
    value.as_str().is_some_and(|tag| tag.len() <= name::LABEL_LIMIT && tag.split('-').all(is_run))
}

fn is_link(link: &Value) -> bool {
    let has_texts = ["title", "type", "icon"].iter().all(|field| link.get(field).is_none_or(is_text));
    has_texts && Url::parse(json::text(link, "/url")).is_ok()
}

fn placeholder_in(value: &Value) -> Option<&str> {
    match value {
        Value::Object(map) => map
            .iter()
            .find_map(|(key, member)| if key.starts_with('$') { Some(&**key) } else { placeholder_in(member) }),
        Value::Array(members) => members.iter().find_map(placeholder_in),
        _ => None,
    }
}

/// Checks what a template has to spell out. Returns the fields of its kind.
fn fields_of(entity: &Value) -> Result<&'static [Field], String> {
    if !API_VERSIONS.contains(&json::text(entity, "/apiVersion")) {
        return Err(format!("an entity needs apiVersion: {}", API_VERSIONS[0]));
    }
    let Some((kind, fields)) = KINDS.iter().find(|(kind, _)| entity["kind"] == *kind) else {
        return Err("an entity's kind must be Domain, Group, Resource or System".to_owned());
    };
    let mut keys = entity.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    if let Some(key) = keys.find(|key| !["apiVersion", "kind", "metadata", "spec"].contains(key)) {
        return Err(format!("the {kind} has {key:?}; an entity takes apiVersion, kind, metadata and spec"));
    }
    if entity["metadata"]["name"].is_null() {
        return Err(format!("the {kind} needs metadata.name"));
    }
    // A template may have one expression for the whole of it.
    let lacks = |field: &str| !entity["spec"].is_string() && entity["spec"][field].is_null();
    match fields.iter().find(|(field, _, is_required)| *is_required && lacks(field)) {
        Some((field, ..)) => Err(format!("the {kind} needs spec.{field}")),
        None => Ok(fields),
    }
}

/// Checks what can be known of an entity before its expressions are evaluated.
pub fn check_template(template: &Value) -> Result<(), String> {
    fields_of(template).map(drop)
}

fn check_metadata(field: &str, value: &Value) -> Result<(), &'static str> {
    let is_map_of = |is_value: fn(&str) -> bool| {
        let is_entry = |(key, value): (&String, &Value)| {
            name::is_label_key(key) && !is_reserved(key) && value.as_str().is_some_and(is_value)
        };
        value.as_object().is_some_and(|map| map.iter().all(is_entry))
    };
    let text = value.as_str().unwrap_or_default();
    let (is_valid, wanted) = match field {
        "name" => (
            is_text(value) && name::is_label_value(text),
            "up to 63 letters, digits, dashes, underscores and dots, with a letter or a digit at each end",
        ),
        "namespace" => (name::is_dns_label(text), "up to 63 small letters, digits and dashes"),
        "title" => return Shape::Text.check(value),
        "description" => (value.is_string(), "a text"),
        "labels" => (is_map_of(name::is_label_value), "labels as in Kubernetes, and none of chandler's"),
        "annotations" => {
            (is_map_of(|_| true), "texts, under keys as in Kubernetes that are not Backstage's or chandler's to set")
        }
        "tags" => {
            (is_list_of(value, is_tag), "a list of words of small letters and digits, with single dashes between")
        }
        "links" => (is_list_of(value, is_link), "a list of links, each with an absolute url"),
        _ => {
            (false, "left out; metadata takes name, namespace, title, description, labels, annotations, tags and links")
        }
    };
    if is_valid { Ok(()) } else { Err(wanted) }
}

/// Checks an entity that has its namespace. Returns a key that is the same for all that Backstage takes for one entity.
pub fn check(entity: &Value) -> Result<Key, String> {
    let fields = fields_of(entity)?;
    let kind = json::text(entity, "/kind");
    if entity.to_string().len() > MAX_BYTES {
        return Err(format!("the {kind} is larger than {} KiB", MAX_BYTES >> 10));
    }
    if let Some(key) = placeholder_in(entity) {
        return Err(format!("the {kind} has the key {key:?}, and Backstage acts on keys that start with $"));
    }
    for (field, value) in entity["metadata"].as_object().into_iter().flatten() {
        check_metadata(field, value).map_err(|wanted| format!("the {kind}'s metadata.{field} must be {wanted}"))?;
    }
    let spec = entity["spec"].as_object().ok_or_else(|| format!("the {kind}'s spec must be a map"))?;
    for (field, shape, _) in fields {
        if let Some(value) = spec.get(*field) {
            shape.check(value).map_err(|wanted| format!("the {kind}'s spec.{field} must be {wanted}"))?;
        }
    }
    let name = json::text(entity, "/metadata/name").to_ascii_lowercase();
    Ok(Key::new(&Kind::new(API_VERSIONS[0], kind), json::text(entity, "/metadata/namespace"), &name))
}

/// What tells this worker's entities from those of another that feeds the same Backstage.
pub fn worker_name(cluster: &str, instance: &str) -> String {
    format!("{cluster}/{instance}").trim_start_matches('/').to_owned()
}

pub fn add_marks(entity: &mut Value, claimant: &Claimant, worker: &str) {
    let annotations = &mut entity["metadata"]["annotations"];
    annotations[DESCRIBES] = claimant.subject.path().into();
    annotations[CLAIMANT] = claimant.to_string().into();
    annotations[WORKER] = worker.into();
}

/// An entity of a rule that Backstage has from an earlier process.
#[derive(Debug, Clone, PartialEq)]
pub struct FormerEntity {
    pub key: Key,
    pub claimant: Claimant,
    pub worker: String,
    /// As the rule made it.
    pub entity: Value,
}

impl FormerEntity {
    /// None for what is no rule's, or is on its way out.
    pub fn parse(mut entity: Value) -> Option<Self> {
        let metadata = entity.get_mut("metadata")?;
        let Value::Object(mut annotations) = json::take(metadata, "annotations") else { return None };
        let text = |key: &str| Some(annotations.get(key)?.as_str()?.to_owned());
        let claimant = Claimant::parse(&text(CLAIMANT)?)?;
        let worker = text(WORKER)?;
        let location = text(LOCATION).unwrap_or_default();
        if text(ORPHAN).is_some() {
            return None;
        }
        // Backstage adds the feed's URL under several keys.
        let is_location = |value: &Value| *value == location || value.as_str() == location.strip_prefix("url:");
        annotations.retain(|key, value| !is_reserved(key) && !is_location(value));
        if !annotations.is_empty() {
            metadata["annotations"] = annotations.into();
        }
        for field in ["uid", "etag"] {
            json::take(metadata, field);
        }
        Some(Self { key: check(&entity).ok()?, claimant, worker, entity })
    }
}
