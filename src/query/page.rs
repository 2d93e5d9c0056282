//! Sorting and cursors. A cursor is a place in the order and not an offset, so that changes between two pages
//! neither repeat nor skip anything else.

use std::cmp::Ordering;

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Fault;
use super::limits::MAX_PAGE;
use crate::object::Key;

/// Longer texts are sorted by their start, which keeps a cursor short.
const MAX_RANK_BYTES: usize = 256;

/// What is sorted by. JSON has no NaN, so the order is total.
#[derive(Debug, Clone, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Rank {
    Missing,
    Number(f64),
    Text(String),
}

impl Rank {
    pub fn of(value: Option<&Value>) -> Self {
        match value {
            Some(Value::Number(number)) => number.as_f64().map_or(Self::Missing, Self::Number),
            Some(Value::Bool(flag)) => Self::Number(u8::from(*flag).into()),
            Some(Value::String(text)) => Self::Text(text[..text.floor_char_boundary(MAX_RANK_BYTES)].to_owned()),
            _ => Self::Missing,
        }
    }

    pub fn order(&self, other: &Self) -> Ordering {
        self.partial_cmp(other).unwrap_or(Ordering::Equal)
    }
}

/// A place in a sorted list. A cursor is its JSON, in base64.
#[derive(Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Position(Rank, Vec<String>);

impl Position {
    /// In the order of keys, and then of `more`.
    pub fn of(key: &Key, more: &str) -> Self {
        // A part comes after its host and before the next name. No name has this character.
        let part = key.part().map(|part| format!("\0{}", part.words().join(" "))).unwrap_or_default();
        let name = format!("{}{part}", key.name());
        let parts = [key.namespace(), key.kind().plural(), key.kind().group(), &name, more];
        Self(Rank::Missing, parts.map(str::to_owned).into())
    }

    /// In the order of ranks, and then of keys.
    pub fn ranked(rank: Rank, key: &Key) -> Self {
        let Self(_, parts) = Self::of(key, "");
        Self(rank, parts)
    }

    fn of_cursor(cursor: &str) -> Result<Self, Fault> {
        let position = BASE64.decode(cursor).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        position.ok_or_else(|| Fault::argument("after", "this is not a cursor; use a page's `next`"))
    }

    fn cursor(&self) -> Option<String> {
        serde_json::to_vec(self).ok().map(|bytes| BASE64.encode(bytes))
    }
}

/// The part of a sorted list that a request asks for.
pub struct Window {
    first: usize,
    after: Option<Position>,
}

/// The items in a [`Window`], the length of the whole list, and the cursor of the next page.
pub struct Cut<T> {
    pub items: Vec<T>,
    pub total: usize,
    pub next: Option<String>,
}

impl Window {
    pub fn new(first: i32, after: Option<&str>) -> Result<Self, Fault> {
        let Ok(first @ 0..=MAX_PAGE) = usize::try_from(first) else {
            return Err(Fault::argument("first", format!("use a number from 0 to {MAX_PAGE}")));
        };
        Ok(Self { first, after: after.map(Position::of_cursor).transpose()? })
    }

    /// `sorted` is in the order of `position`, or in its reverse.
    pub fn cut<T>(&self, mut sorted: Vec<T>, is_reversed: bool, position: impl Fn(&T) -> Position) -> Cut<T> {
        let start = match &self.after {
            None => 0,
            Some(after) if is_reversed => sorted.partition_point(|item| position(item) >= *after),
            Some(after) => sorted.partition_point(|item| position(item) <= *after),
        };
        let total = sorted.len();
        let end = total.min(start + self.first);
        let items: Vec<T> = sorted.drain(start..end).collect();
        let next = match items.last() {
            Some(last) if end < total => position(last).cursor(),
            _ => None,
        };
        Cut { items, total, next }
    }
}
