//! An object's labels, packed into one allocation.

use serde_json::Value;

use super::Malformed;

/// Keys and values in turn, each ended by a NUL, which neither may contain.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Labels(Box<str>);

impl Labels {
    pub fn parse(labels: &Value) -> Result<Self, Malformed> {
        let map = match labels {
            Value::Null => return Ok(Self::default()),
            Value::Object(map) => map,
            _ => return Err(Malformed::new("metadata.labels is not a map")),
        };
        let mut packed = String::new();
        for (key, value) in map {
            // The API server reads a null as the empty string.
            let value = if value.is_null() { Some("") } else { value.as_str() };
            let Some(value) = value.filter(|value| !value.contains('\0') && !key.contains('\0')) else {
                return Err(Malformed(format!("the label {key:?} is not a string; put its value in quotes")));
            };
            packed.extend([key, "\0", value, "\0"]);
        }
        Ok(Self(packed.into()))
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.iter().find(|(key, _)| *key == wanted).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut parts = self.0.split_terminator('\0');
        std::iter::from_fn(move || parts.next().zip(parts.next()))
    }
}
