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

#[derive(Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Position(pub Rank, pub Vec<String>);

impl Position {
    /// In the order of keys, and then of `more`.
    pub fn of(key: &Key, more: &str) -> Self {
        let parts = [key.namespace(), key.kind().plural(), key.kind().group(), key.name(), more];
        Self(Rank::Missing, parts.map(str::to_owned).into())
    }
}

pub struct Window {
    first: usize,
    after: Option<Position>,
}

pub struct Cut<T> {
    pub items: Vec<T>,
    pub total: usize,
    pub next: Option<String>,
}

impl Window {
    pub fn new(first: i32, after: Option<&str>) -> Result<Self, Fault> {
        let first = usize::try_from(first).ok().filter(|first| *first <= MAX_PAGE);
        let decode = |cursor| {
            let position = BASE64.decode(cursor).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
            position.ok_or_else(|| Fault::argument("after", "this is not a cursor; use a page's `next`"))
        };
        Ok(Self {
            first: first.ok_or_else(|| Fault::argument("first", format!("use a number from 0 to {MAX_PAGE}")))?,
            after: after.map(decode).transpose()?,
        })
    }

    /// `sorted` is in the order of `position`, or in its reverse.
    pub fn cut<T>(&self, mut sorted: Vec<T>, is_reversed: bool, position: impl Fn(&T) -> Position) -> Cut<T> {
        let is_behind =
            |after: &Position, item: &T| if is_reversed { position(item) >= *after } else { position(item) <= *after };
        let start = self.after.as_ref().map_or(0, |after| sorted.partition_point(|item| is_behind(after, item)));
        let (total, end) = (sorted.len(), sorted.len().min(start + self.first));
        let items: Vec<T> = sorted.drain(start..end).collect();
        let last = items.last().filter(|_| end < total).and_then(|last| serde_json::to_vec(&position(last)).ok());
        Cut { items, total, next: last.map(|bytes| BASE64.encode(bytes)) }
    }
}
