//! Builds a JSON tree within limits of depth and memory. Size alone bounds neither: `{"":0},` takes 90 times its length.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::json::{MAX_DEPTH, MAX_TREE_BYTES};

/// serde_json reads the value of this key as JSON, or fails on it. So it gets an underscore in front.
pub const MARKER: &str = "$serde_json::private::RawValue";
/// About what each allocates: a member, with its share of spare room, and a map's first node.
const MEMBER_BYTES: usize = 96;
const MAP_BYTES: usize = 544;

/// Takes what it uses off `room`. An error for which `is_data` holds is about a limit.
pub fn build(bytes: &[u8], levels: usize, room: &mut usize) -> serde_json::Result<Value> {
    let mut deserializer = serde_json::Deserializer::from_slice(bytes);
    deserializer.disable_recursion_limit();
    let left = Cell::new(*room);
    let value = ValueBuilder { levels, room: &left }.deserialize(&mut deserializer)?;
    deserializer.end()?;
    *room = left.get();
    Ok(value)
}

#[derive(Clone, Copy)]
struct ValueBuilder<'a> {
    levels: usize,
    room: &'a Cell<usize>,
}

impl ValueBuilder<'_> {
    fn inside<E: Error>(self) -> Result<Self, E> {
        let too_deep = || E::custom(format_args!("nested deeper than {MAX_DEPTH} levels"));
        Ok(Self { levels: self.levels.checked_sub(1).ok_or_else(too_deep)?, ..self })
    }

    fn spend<E: Error>(self, bytes: usize) -> Result<(), E> {
        let too_many = || E::custom(format_args!("too many values: they take more than {} MiB", MAX_TREE_BYTES >> 20));
        self.room.set(self.room.get().checked_sub(bytes).ok_or_else(too_many)?);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for ValueBuilder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ValueBuilder<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(truth.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inside = self.inside()?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(inside)? {
            self.spend(MEMBER_BYTES)?;
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inside = self.inside()?;
        let mut members = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            self.spend(MEMBER_BYTES + if members.is_empty() { MAP_BYTES } else { 0 })?;
            let key = if key.starts_with(MARKER) { format!("_{key}") } else { key };
            members.insert(key, access.next_value_seed(inside)?);
        }
        Ok(members.into())
    }
}
