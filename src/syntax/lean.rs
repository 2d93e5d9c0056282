//! A JSON tree that borrows its text. It writes the same JSON as a `Value`, at a fraction of the allocations,
//! which are most of what an event costs.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt::{self, Write};

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Number, Value};

use super::json::{MAX_DEPTH, MAX_TREE_BYTES};
use super::tree;

/// A longer text could make too many nodes.
const MAX_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, PartialEq)]
pub enum Lean<'a> {
    Null,
    Bool(bool),
    Number(Number),
    Text(Cow<'a, str>),
    List(Vec<Lean<'a>>),
    /// Sorted by key.
    Map(Vec<(Cow<'a, str>, Lean<'a>)>),
}

/// An object's text as a tree, with its managedFields set aside. They are large, and seldom needed.
pub struct LeanObject<'a> {
    pub tree: Lean<'a>,
    pub managed_fields: ManagedFields<'a>,
}

/// The text of `metadata.managedFields`, if the object has any.
#[derive(Clone, Copy, Default)]
pub struct ManagedFields<'a>(Option<&'a RawValue>);

impl<'a> LeanObject<'a> {
    /// None if the text is long, deep or not JSON, which `json::parse` can deal with.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        if bytes.len() > MAX_BYTES {
            return None;
        }
        let mut deserializer = serde_json::Deserializer::from_str(str::from_utf8(bytes).ok()?);
        let managed_fields = Cell::default();
        let builder = LeanBuilder { level: Level::Top, managed_fields: Some(&managed_fields) };
        let tree = builder.deserialize(&mut deserializer).ok()?;
        deserializer.end().ok()?;
        Some(Self { tree, managed_fields: managed_fields.get() })
    }
}

impl ManagedFields<'_> {
    /// Null if there are none, or if they pass a limit.
    pub fn parse(self) -> Value {
        let Some(raw) = self.0 else { return Value::Null };
        let mut room = MAX_TREE_BYTES;
        // The object and its metadata have taken two levels.
        tree::build(raw.get().as_bytes(), MAX_DEPTH - 2, &mut room).unwrap_or_default()
    }
}

impl<'a> Lean<'a> {
    /// The tree of an object, without its managedFields.
    pub fn of_value(value: &'a Value) -> Self {
        let builder = LeanBuilder { level: Level::Top, managed_fields: None };
        builder.deserialize(value).unwrap_or(Self::Null)
    }

    /// A member of a map, or null if there is no such member.
    pub fn get(&self, key: &str) -> &Self {
        let Self::Map(members) = self else { return &Self::Null };
        members.iter().find(|(name, _)| name == key).map_or(&Self::Null, |(_, member)| member)
    }

    /// The string under a key, or the empty string.
    pub fn text(&self, key: &str) -> &str {
        if let Self::Text(text) = self.get(key) { text } else { "" }
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Self::Map(members) = self else { return None };
        members.iter_mut().find(|(name, _)| name == key).map(|(_, member)| member)
    }

    /// Drops the members of a map that are picked.
    pub fn remove(&mut self, is_picked: impl Fn(&str, &Self) -> bool) {
        if let Self::Map(members) = self {
            members.retain(|(name, member)| !is_picked(name, member));
        }
    }

    pub fn write(&self, json: &mut String) {
        match self {
            Self::Null => json.push_str("null"),
            Self::Bool(flag) => json.push_str(if *flag { "true" } else { "false" }),
            Self::Number(number) => write!(json, "{number}").expect("a String takes any text"),
            Self::Text(text) => write_text(text, json),
            Self::List(items) => {
                json.push('[');
                for (place, item) in items.iter().enumerate() {
                    if place > 0 {
                        json.push(',');
                    }
                    item.write(json);
                }
                json.push(']');
            }
            Self::Map(members) => {
                json.push('{');
                for (place, (key, member)) in members.iter().enumerate() {
                    if place > 0 {
                        json.push(',');
                    }
                    write_text(key, json);
                    json.push(':');
                    member.write(json);
                }
                json.push('}');
            }
        }
    }

    /// Sets a member of a map to a string.
    pub fn set(&mut self, key: &'a str, text: &'a str) {
        let Self::Map(members) = self else { return };
        match members.binary_search_by(|(name, _)| (**name).cmp(key)) {
            Ok(place) => members[place].1 = Self::Text(text.into()),
            Err(place) => members.insert(place, (key.into(), Self::Text(text.into()))),
        }
    }
}

fn write_text(text: &str, json: &mut String) {
    // Without short-circuits, the compiler can test many bytes at once.
    let is_special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    if text.bytes().fold(false, |found, byte| found | is_special(byte)) {
        json.push_str(&serde_json::to_string(text).unwrap_or_default());
    } else {
        json.push('"');
        json.push_str(text);
        json.push('"');
    }
}

/// Where in an object a value is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    Top,
    Metadata,
    Elsewhere,
}

#[derive(Clone, Copy)]
struct LeanBuilder<'c, 'de> {
    level: Level,
    /// Where the text of the managedFields goes. None drops them, as for a `Value`, which has no text.
    managed_fields: Option<&'c Cell<ManagedFields<'de>>>,
}

impl LeanBuilder<'_, '_> {
    const ELSEWHERE: Self = Self { level: Level::Elsewhere, managed_fields: None };
}

impl<'de> DeserializeSeed<'de> for LeanBuilder<'_, 'de> {
    type Value = Lean<'de>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Lean<'de>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for LeanBuilder<'_, 'de> {
    type Value = Lean<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Lean<'de>, E> {
        Ok(Lean::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Lean<'de>, E> {
        Ok(Lean::Bool(flag))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Lean<'de>, E> {
        Ok(Lean::Number(number.into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Lean<'de>, E> {
        Ok(Lean::Number(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Lean<'de>, E> {
        Ok(Number::from_f64(number).map_or(Lean::Null, Lean::Number))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Lean<'de>, E> {
        Ok(Lean::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Lean<'de>, E> {
        Ok(Lean::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Lean<'de>, A::Error> {
        let items = std::iter::from_fn(|| access.next_element_seed(Self::ELSEWHERE).transpose());
        items.collect::<Result<_, _>>().map(Lean::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Lean<'de>, A::Error> {
        let mut members = Vec::with_capacity(if self.level == Level::Elsewhere { 0 } else { 8 });
        while let Some(Lean::Text(key)) = access.next_key_seed(Self::ELSEWHERE)? {
            match (self.level, &*key) {
                (Level::Metadata, "managedFields") => {
                    if let Some(kept) = self.managed_fields {
                        kept.set(ManagedFields(Some(access.next_value()?)));
                    } else {
                        access.next_value::<IgnoredAny>()?;
                    }
                }
                (Level::Top, "metadata") => {
                    // If `metadata` is there twice, the managedFields of the earlier one go with it.
                    if let Some(kept) = self.managed_fields {
                        kept.set(ManagedFields(None));
                    }
                    let builder = Self { level: Level::Metadata, ..self };
                    members.push((key, access.next_value_seed(builder)?));
                }
                _ => members.push((key, access.next_value_seed(Self::ELSEWHERE)?)),
            }
        }
        members.sort_by(|(a, _), (b, _)| a.cmp(b));
        // Of a key that is there twice, the later stays.
        members.dedup_by(|later, earlier| {
            let is_repeated = later.0 == earlier.0;
            if is_repeated {
                std::mem::swap(later, earlier);
            }
            is_repeated
        });
        Ok(Lean::Map(members))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_writes_what_a_value_would_less_the_managed_fields() {
        let text = r#"{"z": [1, -2, 1.0, 1e300, 18446744073709551616, null, true, {"metadata": {"managedFields": 1}}],
            "metadata": {"name": "a", "managedFields": [{}], "\u006eame": "\u00e9\n\"", "é": {}}, "a": 1, "a": 2}"#;
        let mut value: Value = serde_json::from_str(text).unwrap();
        let written = [LeanObject::parse(text.as_bytes()).unwrap().tree, Lean::of_value(&value)].map(|tree| {
            let mut json = String::new();
            tree.write(&mut json);
            json
        });
        value["metadata"].as_object_mut().unwrap().remove("managedFields");
        assert_eq!(written, [value.to_string(), value.to_string()]);
    }

    #[test]
    fn the_managed_fields_are_those_that_parsing_the_whole_text_gives() {
        let nested = |depth: usize| {
            let list = "[".repeat(depth) + &"]".repeat(depth);
            format!(r#"{{"metadata": {{"managedFields": {list}}}}}"#)
        };
        for text in [
            r#"{"metadata": {"managedFields": [ {"manager": "a"} ]}}"#,
            r#"{"metadata": {"managedFields": [1], "managedFields": [2]}}"#,
            r#"{"metadata": {"managedFields": [1]}, "metadata": {}}"#,
            r#"{"managedFields": [1], "spec": {"metadata": {"managedFields": [2]}}}"#,
            &nested(MAX_DEPTH - 2),
            &nested(MAX_DEPTH - 1),
        ] {
            let whole = crate::syntax::json::parse(text.as_bytes()).unwrap_or_default();
            let kept = LeanObject::parse(text.as_bytes()).unwrap().managed_fields;
            assert_eq!(kept.parse(), whole["metadata"]["managedFields"], "{text}");
        }
    }
}
