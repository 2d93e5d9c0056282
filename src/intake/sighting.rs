//! Changes from a whole object or a reference to one, as watches, lists and manifests give them.

use std::sync::Arc;

use serde_json::Value;

use crate::object::{Change, Key, Kind, KindSpec, Kinds, Object, Observation, Version, name};
use crate::syntax::{LeanObject, Malformed, json};

pub fn seen(value: Value, kinds: &Kinds) -> Result<Vec<Observation>, Malformed> {
    let Some(spec) = spec_of(&value, kinds)? else { return Ok(Vec::new()) };
    // Conversion between versions can lose fields, so only the configured one is content.
    let change = if spec.kind.takes(json::text(&value, "/apiVersion")) {
        Change::Seen(Arc::new(Object::parse(&spec.kind, value)?))
    } else {
        Change::Hint { key: key_of(&spec.kind, &value["metadata"])?, version: version_of(&value) }
    };
    Ok(vec![change.into()])
}

/// The usual cases of [`seen`], without building a `Value`. None for any other.
pub fn seen_in_text(text: &[u8], kinds: &Kinds) -> Option<Vec<Observation>> {
    let lean = LeanObject::parse(text)?;
    let api_version = lean.tree.text("apiVersion");
    let spec = spec_named(api_version, lean.tree.text("kind"), kinds).ok()?;
    let Some(spec) = spec else { return Some(Vec::new()) };
    if !spec.kind.takes(api_version) {
        return None;
    }
    let object = Object::read(&spec.kind, Some(lean), || json::parse(text)).ok()?;
    Some(vec![Change::Seen(Arc::new(object)).into()])
}

pub fn deleted(value: Value, kinds: &Kinds) -> Result<Vec<Observation>, Malformed> {
    let Some(spec) = spec_of(&value, kinds)? else { return Ok(Vec::new()) };
    Ok(vec![Change::Absent { key: key_of(&spec.kind, &value["metadata"])?, version: version_of(&value) }.into()])
}

pub fn referenced(value: Value, kinds: &Kinds) -> Result<Vec<Observation>, Malformed> {
    let Some(spec) = spec_of(&value, kinds)? else { return Ok(Vec::new()) };
    Ok(vec![Change::Hint { key: key_of(&spec.kind, &value)?, version: None }.into()])
}

/// None for a kind that the config does not use.
pub fn spec_of<'a>(value: &Value, kinds: &'a Kinds) -> Result<Option<&'a KindSpec>, Malformed> {
    spec_named(json::text(value, "/apiVersion"), json::text(value, "/kind"), kinds)
}

fn spec_named<'a>(api_version: &str, kind: &str, kinds: &'a Kinds) -> Result<Option<&'a KindSpec>, Malformed> {
    if api_version.is_empty() || kind.is_empty() {
        return Err(Malformed::new("not a Kubernetes object: it needs apiVersion and kind"));
    }
    let spec = kinds.by_name(api_version, kind);
    // A stray space or full stop must not make an object one of no interest.
    if spec.is_none() && !name::is_dns_label(&kind.to_ascii_lowercase()) {
        return Err(Malformed::new("its kind has a space or another character that no kind has"));
    }
    Ok(spec)
}

/// The key from anything with `namespace` and `name`: metadata or a reference.
pub fn key_of(kind: &Kind, names: &Value) -> Result<Key, Malformed> {
    Key::checked(kind, json::text(names, "/namespace"), json::text(names, "/name"))
}

pub fn version_of(object: &Value) -> Option<Version> {
    Version::parse(json::text(object, "/metadata/resourceVersion"))
}
