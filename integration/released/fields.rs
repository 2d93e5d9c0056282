//! Reads fields that an object must have.

use serde_json::Value;

#[track_caller]
pub fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_else(|| panic!("no text at {pointer} in {value}"))
}

/// The annotation `chandler.dev/NAME`.
#[track_caller]
pub fn mark<'a>(target: &'a Value, name: &str) -> &'a str {
    text(target, &format!("/metadata/annotations/chandler.dev~1{name}"))
}
