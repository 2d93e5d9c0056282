//! A JSON tree that borrows its text. It writes the same JSON as a `Value`, at a fraction of the allocations,
//! which are most of what an event costs.

use std::borrow::Cow;
use std::fmt::{self, Write};

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Number, Value};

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

impl<'a> Lean<'a> {
    /// An object, without its managedFields. None if the text is long, deep or not JSON, which `json::parse` can
    /// deal with.
    pub fn of_text(bytes: &'a [u8]) -> Option<Self> {
        let text = std::str::from_utf8(bytes).ok().filter(|text| text.len() <= MAX_BYTES)?;
        let mut deserializer = serde_json::Deserializer::from_str(text);
        let tree = Place::Top.deserialize(&mut deserializer).ok()?;
        deserializer.end().ok().map(|()| tree)
    }

    /// An object, without its managedFields.
    pub fn of_value(value: &'a Value) -> Self {
        Place::Top.deserialize(value).unwrap_or(Self::Null)
    }

    /// Null if there is no such member.
    pub fn get(&self, key: &str) -> &Self {
        let Self::Map(members) = self else { return &Self::Null };
        members.iter().find(|(name, _)| name == key).map_or(&Self::Null, |(_, member)| member)
    }

    /// The empty string if it is no string.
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
            Self::Number(number) => _ = write!(json, "{number}"),
            Self::Text(text) => write_text(text, json),
            Self::List(items) => {
                json.push('[');
                for (place, item) in items.iter().enumerate() {
                    json.push_str(if place > 0 { "," } else { "" });
                    item.write(json);
                }
                json.push(']');
            }
            Self::Map(members) => {
                json.push('{');
                for (place, (key, member)) in members.iter().enumerate() {
                    json.push_str(if place > 0 { "," } else { "" });
                    write_text(key, json);
                    json.push(':');
                    member.write(json);
                }
                json.push('}');
            }
        }
    }

    pub fn set(&mut self, key: &'a str, text: &'a str) {
        let Self::Map(members) = self else { return };
        match members.binary_search_by(|(name, _)| (**name).cmp(key)) {
            Ok(place) => members[place].1 = Self::Text(text.into()),
            Err(place) => members.insert(place, (key.into(), Self::Text(text.into()))),
        }
    }
}

fn write_text(text: &str, json: &mut String) {
    if text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
        json.push_str(&serde_json::to_string(text).unwrap_or_default());
    } else {
        json.push('"');
        json.push_str(text);
        json.push('"');
    }
}

/// Where in an object a value is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Top,
    Metadata,
    Elsewhere,
}

impl<'de> DeserializeSeed<'de> for Place {
    type Value = Lean<'de>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Lean<'de>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Place {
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
        let items = std::iter::from_fn(|| access.next_element_seed(Self::Elsewhere).transpose());
        items.collect::<Result<_, _>>().map(Lean::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Lean<'de>, A::Error> {
        let mut members = Vec::with_capacity(if self == Self::Elsewhere { 0 } else { 8 });
        while let Some(Lean::Text(key)) = access.next_key_seed(Self::Elsewhere)? {
            match (self, &*key) {
                (Self::Metadata, "managedFields") => _ = access.next_value::<IgnoredAny>()?,
                (Self::Top, "metadata") => members.push((key, access.next_value_seed(Self::Metadata)?)),
                _ => members.push((key, access.next_value_seed(Self::Elsewhere)?)),
            }
        }
        members.sort_by(|(a, _), (b, _)| a.cmp(b));
        // Of a key that is there twice, the later stays.
        members.dedup_by(|later, earlier| {
            later.0 == earlier.0 && {
                std::mem::swap(later, earlier);
                true
            }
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
        let written = [Lean::of_text(text.as_bytes()).unwrap(), Lean::of_value(&value)].map(|tree| {
            let mut json = String::new();
            tree.write(&mut json);
            json
        });
        value["metadata"].as_object_mut().unwrap().remove("managedFields");
        assert_eq!(written, [value.to_string(), value.to_string()]);
    }
}
