//! Reading JSON from outside, within bounds.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Malformed;

pub const MAX_DEPTH: usize = 128;

/// Refuses JSON nested deeper than `limit`, without recursing.
pub fn check_depth(bytes: &[u8], limit: usize) -> Result<(), Malformed> {
    let (mut depth, mut rest) = (0_usize, bytes.iter());
    while let Some(byte) = rest.next() {
        match byte {
            b'{' | b'[' if depth == limit => return Err(Malformed(format!("nested deeper than {MAX_DEPTH} levels"))),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'"' => loop {
                match rest.next() {
                    Some(b'\\') => _ = rest.next(),
                    Some(b'"') | None => break,
                    Some(_) => {}
                }
            },
            _ => {}
        }
    }
    Ok(())
}

/// Parses JSON whose depth is already known to be bounded.
pub fn parse_bounded<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> serde_json::Result<T> {
    let mut deserializer = serde_json::Deserializer::from_slice(bytes);
    deserializer.disable_recursion_limit();
    let value = T::deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(value)
}

pub fn parse(bytes: &[u8]) -> Result<Value, Malformed> {
    check_depth(bytes, MAX_DEPTH)?;
    parse_bounded(bytes).map_err(|error| Malformed(format!("not valid JSON: {error}")))
}

/// Parses one member of a list from the API server, which allows deeper nesting than we do. Whatever field is too
/// deep becomes null, so that one tenant's odd object cannot fail a whole list.
pub fn parse_pruned(raw: &RawValue) -> Value {
    fn prune(raw: &RawValue, levels: usize) -> Value {
        let bytes = raw.get().as_bytes();
        if check_depth(bytes, MAX_DEPTH - 8).is_ok() {
            return parse_bounded(bytes).unwrap_or_default();
        }
        let members = serde_json::from_slice::<BTreeMap<String, &RawValue>>(bytes).ok().filter(|_| levels > 0);
        members.map_or(Value::Null, |map| map.into_iter().map(|(key, raw)| (key, prune(raw, levels - 1))).collect())
    }
    prune(raw, 3)
}

/// JSON that is the same when read as YAML, which forbids or folds some characters that JSON allows raw.
pub fn yaml_safe(body: &Value) -> String {
    let is_unsafe =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let text = body.to_string();
    if !text.contains(is_unsafe) {
        return text;
    }
    text.chars().map(|c| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() }).collect()
}

/// The string at a JSON pointer, or the empty string.
pub fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    at(value, pointer).as_str().unwrap_or_default()
}

/// The array at a JSON pointer, or an empty one.
pub fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    at(value, pointer).as_array().map_or(&[], Vec::as_slice)
}

/// The value at a pointer made of plain keys, or null.
fn at<'a>(value: &'a Value, pointer: &str) -> &'a Value {
    pointer.split('/').skip(1).fold(value, |value, key| &value[key])
}

/// Removes null members from maps, at any depth. To Kubernetes they are unset.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, member| !member.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Moves a member out of a map. Unlike indexing, it never panics on another type of value.
pub fn take(value: &mut Value, key: &str) -> Value {
    value.as_object_mut().and_then(|map| map.remove(key)).unwrap_or_default()
}

/// Moves an array out of a map, or gives an empty one.
pub fn take_items(value: &mut Value, key: &str) -> Vec<Value> {
    match take(value, key) {
        Value::Array(items) => items,
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nesting_is_allowed_up_to_the_limit() {
        let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
        assert!(parse(nested(128).as_bytes()).is_ok());
        assert_eq!(parse(nested(129).as_bytes()).unwrap_err().0, "nested deeper than 128 levels");
    }

    #[test]
    fn pruning_keeps_all_but_the_deep_field() {
        let text =
            format!(r#"{{"metadata":{{"name":"a"}},"spec":{{"deep":{}{}}}}}"#, "[".repeat(9000), "]".repeat(9000));
        let pruned = parse_pruned(serde_json::from_str(&text).unwrap());
        assert_eq!(pruned, serde_json::json!({"metadata": {"name": "a"}, "spec": {"deep": null}}));
    }

    #[test]
    fn brackets_in_strings_are_not_nesting() {
        assert!(parse(format!(r#"["\"{}"]"#, "[".repeat(500)).as_bytes()).is_ok());
    }
}
