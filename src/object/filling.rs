//! What a claim leaves to be filled in when it is written.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::syntax::path::Path;

/// Past this, a value is no password any more.
const MAX_GENERATED_LENGTH: usize = 4096;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filling {
    /// These get the claim's values when the target is created, and the live ones from then on.
    pub ignored: Vec<IgnoredPath>,
    /// Keys of a Secret that get a random value if they have none.
    pub generated: BTreeMap<String, Generator>,
    /// For the copy of a Secret: the source's keys to take, each with its name in the copy. None takes all.
    pub copied_keys: Option<BTreeMap<String, String>>,
    /// For the copy of a Secret: its type. None takes the source's.
    pub copied_type: Option<String>,
}

impl Filling {
    /// All of it that bears on a target that exists, for the stored hash. It must never change.
    pub fn stored_text(&self) -> String {
        let ignored: Vec<&str> = self.ignored.iter().map(|ignored| ignored.text.as_str()).collect();
        json!([ignored, Vec::from_iter(self.generated.keys()), self.copied_keys, self.copied_type]).to_string()
    }

    /// Whether the write needs the live object's values.
    pub fn keeps_live_values(&self) -> bool {
        !self.ignored.is_empty() || !self.generated.is_empty()
    }

    pub fn leave_out_ignored(&self, content: &mut Value) {
        for ignored in &self.ignored {
            ignored.path.remove_from(content);
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(!try_from, with = "String")]
pub struct IgnoredPath {
    text: String,
    pub path: Path,
}

impl TryFrom<String> for IgnoredPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let path = Path::parse(&text)?;
        let is_allowed = match path.leading_fields()[..] {
            [] | ["apiVersion" | "kind" | "status", ..] => false,
            // A Secret's stringData is written as its data.
            ["stringData", ..] => return Err(format!("{text:?} is never stored; ignore that key under data")),
            ["metadata", "labels" | "annotations", key] => !super::marks::is_ours(key),
            ["metadata", ..] => false,
            _ => true,
        };
        if !is_allowed || !path.ends_with_field() {
            return Err(format!(
                "{text:?} cannot be ignored; name a field, like spec.replicas, \
                 spec.containers[*].image or metadata.labels['example.com/key']"
            ));
        }
        Ok(Self { text, path })
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Option<WrittenGenerator>")]
#[schemars(!try_from, with = "Option<WrittenGenerator>")]
pub struct Generator {
    pub length: usize,
    /// Each is there once, and there are at least ten.
    pub characters: Vec<char>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map, like {length: 32}")]
struct WrittenGenerator {
    /// From 1 to 4096. Unset, 32.
    length: Option<usize>,
    /// Spells out what the value may consist of. Unset, letters and digits.
    characters: Option<String>,
}

impl TryFrom<Option<WrittenGenerator>> for Generator {
    type Error = String;

    fn try_from(written: Option<WrittenGenerator>) -> Result<Self, String> {
        let written = written.unwrap_or_default();
        let length = written.length.unwrap_or(32);
        if !(1..=MAX_GENERATED_LENGTH).contains(&length) {
            return Err(format!("a generated value's length must be from 1 to {MAX_GENERATED_LENGTH}"));
        }
        let mut characters: Vec<char> = match written.characters {
            Some(listed) => listed.chars().collect(),
            None => ('0'..='9').chain('A'..='Z').chain('a'..='z').collect(),
        };
        characters.sort_unstable();
        characters.dedup();
        // Whoever writes `a-z` would get passwords of three characters.
        if characters.len() < 10 {
            return Err("`characters` must spell out at least 10 characters; it takes no ranges".to_owned());
        }
        Ok(Self { length, characters })
    }
}
