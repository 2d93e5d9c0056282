//! Lists of namespaces, as the config gives them.

use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::object::name;

/// Namespace names, in which `*` and `?` are wildcards.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Option<Vec<String>>")]
#[schemars(!try_from, with = "Vec<String>")]
pub struct Patterns(Vec<WildMatch>);

impl Patterns {
    pub fn of(patterns: &[&str]) -> Self {
        Self(patterns.iter().map(|pattern| WildMatch::new(pattern)).collect())
    }

    /// A pattern has only letters, digits and dashes besides its wildcards, so nothing needs escaping.
    pub fn regexes(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|pattern| format!("^{}$", pattern.to_string().replace('*', ".*").replace('?', ".")))
    }

    pub fn matches(&self, namespace: &str) -> bool {
        !namespace.is_empty() && self.0.iter().any(|pattern| pattern.matches(namespace))
    }
}

impl TryFrom<Option<Vec<String>>> for Patterns {
    type Error = String;

    /// A pattern that can match no namespace, such as a regular expression, would silently protect nothing.
    fn try_from(patterns: Option<Vec<String>>) -> Result<Self, String> {
        let patterns = patterns.ok_or("a list of namespaces is missing; write [] for none")?;
        match patterns.iter().find(|pattern| !name::is_dns_label(&pattern.replace(['*', '?'], "x"))) {
            Some(bad) => Err(format!("{bad:?} can match no namespace; use a name, with * for any text")),
            None => Ok(Self(patterns.iter().map(|pattern| WildMatch::new(pattern)).collect())),
        }
    }
}
