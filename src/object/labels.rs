//! An object's labels, packed into one allocation.

use std::collections::BTreeMap;

use crate::syntax::{Lean, Malformed};

/// Keys and values in turn, each ended by a NUL, which neither may contain.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Labels(Box<str>);

impl Labels {
    pub fn parse(labels: &Lean<'_>) -> Result<Self, Malformed> {
        let map = match labels {
            Lean::Null => return Ok(Self::default()),
            Lean::Map(map) => map,
            _ => return Err(Malformed::new("metadata.labels is not a map")),
        };
        let mut packed = String::with_capacity(256);
        for (key, value) in map {
            // The API server reads a null as the empty string.
            let value = match value {
                Lean::Null => Some(""),
                Lean::Text(text) => Some(&**text),
                _ => None,
            };
            let Some(value) = value.filter(|value| !value.contains('\0') && !key.contains('\0')) else {
                return Err(Malformed(format!("the label {key:?} is not a string; put its value in quotes")));
            };
            packed.extend([&**key, "\0", value, "\0"]);
        }
        Ok(Self(packed.as_str().into()))
    }

    /// For labels that the config has checked.
    pub fn of_checked(labels: &BTreeMap<String, String>) -> Self {
        Self(labels.iter().flat_map(|(key, value)| [key, "\0", value, "\0"]).collect())
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.iter().find(|(key, _)| *key == wanted).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut ends = memchr::memchr_iter(0, self.0.as_bytes());
        let mut start = 0;
        let mut next = move || {
            let end = ends.next()?;
            let part = &self.0[start..end];
            start = end + 1;
            Some(part)
        };
        std::iter::from_fn(move || next().zip(next()))
    }
}
