//! Reading JSON from outside, within bounds.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Malformed, tree};

pub const MAX_DEPTH: usize = 128;
/// The memory that one text may take once parsed. Four megabytes of real objects take about half of it.
pub const MAX_TREE_BYTES: usize = 96 << 20;
/// The members that a batch may have.
pub const MAX_MEMBERS: usize = 250_000;
/// The longest text that is pruned field by field. It is more than etcd takes.
const MAX_PRUNED_BYTES: usize = 8 << 20;

/// Parses JSON whose depth is already known to be bounded.
pub fn parse_bounded<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> serde_json::Result<T> {
    let mut deserializer = serde_json::Deserializer::from_slice(bytes);
    deserializer.disable_recursion_limit();
    let value = T::deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(value)
}

/// Parses JSON that we wrote from a tree.
pub fn parse_own(text: &str) -> Value {
    tree::build(text.as_bytes(), usize::MAX, &mut { usize::MAX }).unwrap_or_default()
}

/// Parses a document of a file, which may be a dump of a whole cluster. Two more levels allow for a list around it.
pub fn parse_document(bytes: &[u8]) -> serde_json::Result<Value> {
    tree::build(bytes, MAX_DEPTH + 2, &mut { usize::MAX })
}

pub fn parse(bytes: &[u8]) -> Result<Value, Malformed> {
    parse_if_valid(bytes)?.map_err(|error| Malformed(format!("not valid JSON: {error}")))
}

/// Passing a limit is an error of the category `Data`.
pub fn parse_within_limits(bytes: &[u8]) -> serde_json::Result<Value> {
    tree::build(bytes, MAX_DEPTH, &mut { MAX_TREE_BYTES })
}

/// The outer error is a limit, and the inner one the syntax.
pub fn parse_if_valid(bytes: &[u8]) -> Result<serde_json::Result<Value>, Malformed> {
    match parse_within_limits(bytes) {
        Err(error) if error.is_data() => Err(Malformed::new(cause_of(&error))),
        parsed => Ok(parsed),
    }
}

/// The error's message, without its line and column.
pub fn cause_of(error: &serde_json::Error) -> String {
    error.to_string().split(" at line ").next().unwrap_or_default().to_owned()
}

/// Parses one member of a list from the API server, which allows more than we do. Whatever field is too deep or has
/// too many values becomes null, so that one tenant's odd object cannot fail a whole list.
pub fn parse_pruned(raw: &RawValue) -> Value {
    fn prune(raw: &RawValue, levels: usize, room: &mut usize) -> Value {
        let bytes = raw.get().as_bytes();
        if let Ok(whole) = tree::build(bytes, MAX_DEPTH - 8, room) {
            return whole;
        }
        if levels == 0 || bytes.len() > MAX_PRUNED_BYTES {
            return Value::Null;
        }
        let Ok(members) = serde_json::from_slice::<BTreeMap<String, &RawValue>>(bytes) else {
            return Value::Null;
        };
        members.into_iter().map(|(key, raw)| (key, prune(raw, levels - 1, room))).collect()
    }
    prune(raw, 3, &mut { MAX_TREE_BYTES })
}

/// serde_json refuses to skip over a map whose first key is its own marker for raw values, and any tenant can put that
/// key in a custom resource. In compact JSON, as an API server writes it, this renames the key as `tree` would, so that
/// it fails no list or batch.
pub fn rename_raw_marker(bytes: Bytes) -> Bytes {
    if bytes.contains(&b'$')
        && let Ok(text) = str::from_utf8(&bytes)
        && text.contains(tree::MARKER)
    {
        let as_first_key = format!("{{\"{}", tree::MARKER);
        let renamed = format!("{{\"_{}", tree::MARKER);
        return text.replace(&as_first_key, &renamed).into();
    }
    bytes
}

/// The members of an array, unparsed. They are skipped without recursion, so a member's depth is its own fault.
pub struct Members<'a>(pub Vec<&'a RawValue>);

impl<'de: 'a, 'a> Deserialize<'de> for Members<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct MembersVisitor;
        impl<'de> Visitor<'de> for MembersVisitor {
            type Value = Members<'de>;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "an array of up to {MAX_MEMBERS} members")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Self::Value, A::Error> {
                let members = std::iter::from_fn(|| access.next_element().transpose()).take(MAX_MEMBERS + 1);
                let members = members.collect::<Result<Vec<_>, _>>()?;
                if members.len() > MAX_MEMBERS {
                    return Err(de::Error::invalid_length(members.len(), &self));
                }
                Ok(Members(members))
            }
        }
        deserializer.deserialize_seq(MembersVisitor)
    }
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
            for member in map.values_mut() {
                drop_nulls(member);
            }
        }
        Value::Array(items) => {
            for item in items {
                drop_nulls(item);
            }
        }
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

/// The items of a List, as kubectl prints several objects, or else the document itself.
pub fn objects_of(mut document: Value) -> Vec<Value> {
    if document["kind"] == "List" { take_items(&mut document, "items") } else { vec![document] }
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

    #[test]
    fn the_key_that_serde_json_keeps_for_itself_is_renamed_and_fails_nothing() {
        let text = r#"{"$serde_json::private::RawValue":"[1]","a":"{\"$serde_json::private::RawValue"}"#;
        let renamed = text.replacen('$', "_$", 1);
        assert_eq!(parse(text.as_bytes()).unwrap().to_string(), renamed);
        let list = rename_raw_marker(format!("[{text}]").into());
        let Members(members) = serde_json::from_slice(&list).unwrap();
        assert_eq!(parse_pruned(members[0]).to_string(), renamed);
    }

    #[test]
    fn a_short_text_of_very_many_values_is_refused_or_pruned() {
        let text = format!(r#"{{"metadata":{{"name":"a"}},"spec":[{}0]}}"#, r#"{"":0},"#.repeat(150_000));
        assert_eq!(parse(text.as_bytes()).unwrap_err().0, "too many values: they take more than 96 MiB");
        let pruned = parse_pruned(serde_json::from_str(&text).unwrap());
        assert_eq!(pruned, serde_json::json!({"metadata": {"name": "a"}, "spec": null}));
    }
}
