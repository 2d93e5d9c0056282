//! An EventType, parsed. v1beta2 has a field for each attribute, and v1beta3 a list of them.

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::destination::{referent, text_or};
use crate::catalog::filter::Attributes;
use crate::object::Key;
use crate::syntax::json::{items, text};

#[derive(Debug, PartialEq)]
pub struct EventType {
    pub attributes: Attributes,
    /// Without escapes. Empty if it is not fixed.
    pub source: String,
    /// The names of the attributes that only some events have.
    pub optional: Vec<String>,
    pub schema_url: String,
    pub schema_data: String,
    pub description: String,
    /// Its owner, unless that is what it refers to. Knative makes EventTypes for a Source, and gives them to it.
    pub owner: Option<Key>,
    /// Knative has made it on seeing an event. It makes one for each `source` that it sees.
    pub is_auto_created: bool,
}

/// None for a template, which has braces. Where v1beta2 holds it as a URL, they are escaped.
fn fixed(value: &str) -> Option<String> {
    let is_template = ["{", "%7B", "%7b"].iter().any(|brace| value.contains(brace));
    if value.is_empty() || is_template { None } else { Some(value.to_owned()) }
}

/// An EventType holds its source as a URL, which may be escaped where the Source's status is not.
pub fn unescaped(source: &str) -> String {
    percent_decode_str(source).decode_utf8_lossy().into_owned()
}

/// Those of events that no EventType declares. An empty type or source is not fixed.
pub(super) fn attributes_of(ty: &str, source: &str) -> Attributes {
    let required = [("type", ty), ("source", source), ("id", ""), ("specversion", "")];
    required.map(|(name, value)| (name.to_owned(), fixed(value))).into()
}

impl EventType {
    /// Empty if it is not fixed.
    pub fn ty(&self) -> &str {
        self.attributes.get("type").and_then(Option::as_deref).unwrap_or_default()
    }

    /// Backstage refuses a link that is not absolute. An auto-created type has its link in the place of the schema.
    pub fn schema_link(&self) -> Option<Url> {
        let texts = [&self.schema_url, &self.schema_data].into_iter();
        texts.filter_map(|text| Url::parse(text).ok()).find(|url| matches!(url.scheme(), "http" | "https"))
    }

    pub(super) fn parse(key: &Key, value: &Value, reference: Option<&Key>) -> Self {
        let spec = &value["spec"];
        let entries = items(spec, "/attributes");
        let listed = |name: &str| entries.iter().find(|entry| entry["name"] == name).map_or("", |e| text(e, "/value"));
        let either = |field: &str, name: &str| text_or(spec, field, listed(name)).trim().to_owned();
        let (required, optional): (Vec<&Value>, _) = entries.iter().partition(|entry| entry["required"] == true);
        let mut attributes: Attributes =
            required.iter().map(|entry| (text(entry, "/name").to_owned(), fixed(text(entry, "/value")))).collect();
        for name in ["type", "source", "id", "specversion"] {
            attributes.insert(name.to_owned(), fixed(&either(&format!("/{name}"), name)));
        }
        // It says where the schema is, and no event has it.
        attributes.remove("schemadata");

        let owners = items(value, "/metadata/ownerReferences").iter();
        let (referred, others): (Vec<Key>, _) =
            owners.filter_map(|owner| referent(owner, key.namespace())).partition(|owner| Some(owner) == reference);
        let hash = key.name().rsplit('-').next().unwrap_or_default();
        let has_hash = hash.len() == 32 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        Self {
            optional: optional.iter().map(|entry| text(entry, "/name").to_owned()).collect(),
            source: unescaped(attributes["source"].as_deref().unwrap_or_default()),
            attributes,
            schema_url: either("/schema", "dataschema"),
            schema_data: either("/schemaData", "schemadata"),
            description: text(spec, "/description").trim().to_owned(),
            owner: others.into_iter().next(),
            is_auto_created: key.name().starts_with("et-") && (has_hash || !referred.is_empty()),
        }
    }
}
