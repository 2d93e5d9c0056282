//! Where in a config something is written, and what is wrong there.

use std::fmt;

use serde::{Deserialize, Deserializer};

/// A value, with the line that it starts on.
#[derive(Clone, PartialEq)]
pub struct Located<T> {
    pub line: usize,
    pub value: T,
}

/// The line is left out, so that a definition that has only moved in its file has the same text.
impl<T: fmt::Debug> fmt::Debug for Located<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = serde_saphyr::Spanned::<T>::deserialize(deserializer)?;
        Ok(Self { line: usize::try_from(spanned.defined.line()).unwrap_or(1), value: spanned.value })
    }
}

/// What is wrong with a part of the config, found after it has been parsed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Flaw {
    /// The line on which the part starts, or 0 for the config as a whole.
    pub line: usize,
    /// Text by which to find the exact line, from there on.
    pub near: String,
    pub message: String,
}

/// A key whose value does not go with that of another key.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct BadKey {
    /// The key, without its section, by which to find the line.
    pub key: &'static str,
    pub message: &'static str,
}

impl From<String> for Flaw {
    fn from(message: String) -> Self {
        Self { message, ..Self::default() }
    }
}
