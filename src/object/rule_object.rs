//! Tells a Rule object in a file from one that was meant to be.

use serde_json::Value;

use super::Kind;
use crate::syntax::json;

/// Whether it is a Rule object, perhaps with a typo in its `apiVersion` or its `kind`. Other products have a kind Rule too.
pub fn resembles_rule_object(document: &Value) -> bool {
    let api_version = json::text(document, "/apiVersion");
    api_version == Kind::rule().api_version()
        || (document["kind"] == Kind::rule().name() && api_version.starts_with("chandler"))
}

pub fn require_rule_object(document: &Value) -> Result<(), String> {
    let (api_version, kind) = (json::text(document, "/apiVersion"), json::text(document, "/kind"));
    let rule = Kind::rule();
    if api_version == rule.api_version() && kind.eq_ignore_ascii_case(rule.name()) {
        return Ok(());
    }
    Err(format!(
        "a Rule object has apiVersion {} and kind {}, not {api_version:?} and {kind:?}",
        rule.api_version(),
        rule.name()
    ))
}
