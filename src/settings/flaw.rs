//! Where in a config something is written, and what is wrong there.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

/// A value, with the line that it starts on.
#[derive(Clone, PartialEq, JsonSchema)]
#[schemars(with = "T", description = "")]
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

/// One file of the config, in which the line of a flaw can be looked for.
#[derive(Clone, Default, PartialEq)]
pub struct ConfigFile {
    pub name: Arc<str>,
    pub text: Arc<str>,
}

/// Nothing is written, so that a definition that has only moved to another file has the same text.
impl fmt::Debug for ConfigFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("_")
    }
}

/// What is wrong with a part of the config, found after it has been parsed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Flaw {
    /// The name of the file that has the part. It is empty where that is not known.
    pub file: String,
    /// The line on which the part starts, or 0 for the config as a whole.
    pub line: usize,
    /// Text by which to find the exact line, from there on.
    pub near: String,
    pub message: String,
}

impl Flaw {
    /// Makes a flaw on the first line of its part that has the text `near`.
    pub fn near(near: impl Into<String>, message: impl Into<String>) -> Self {
        Self { near: near.into(), message: message.into(), ..Self::default() }
    }

    /// Finds the flaw's exact line in the text of its file.
    pub fn line_in(&self, text: &str) -> usize {
        // YAML folds lines and escapes quotes, so the file may spell these otherwise than the value does.
        let is_kept = |c: &char| !c.is_whitespace() && !['\'', '"', '\\'].contains(c);
        let near: String = self.near.chars().filter(is_kept).collect();
        let Some(first) = near.chars().next() else { return self.line };
        let length = near.chars().count();
        let is_near = |rest: &str| rest.chars().filter(is_kept).take(length).eq(near.chars());
        let mut offset = 0;
        for (number, line) in (1..).zip(text.split_inclusive('\n')) {
            let is_candidate = number >= self.line && !line.trim_start().starts_with('#');
            if is_candidate && line.match_indices(first).any(|(column, _)| is_near(&text[offset + column..])) {
                return number;
            }
            offset += line.len();
        }
        self.line
    }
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
