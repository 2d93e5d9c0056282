//! Makes a tenant's JSON Schema fit for a document that others share.
//!
//! It is copied keyword by keyword, and each is checked as AsyncAPI's parser would, so one wrong schema cannot make the
//! document invalid. References within it are replaced by what they lead to, and no other is followed or passed on.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::as_markdown;
use crate::syntax::{json, yaml};

const MAX_BYTES: usize = 64 << 10;
/// With its references replaced.
const MAX_EXPANDED_BYTES: usize = 4 * MAX_BYTES;
const MAX_DEPTH: usize = 32;
/// What a subschema counts for beside its text, since the document is indented.
const BYTES_PER_SUBSCHEMA: usize = 40;

/// As a key, a reader takes the first for a reference, and in JavaScript trips over the others.
const RESERVED_NAMES: [&str; 3] = ["$ref", "__proto__", "hasOwnProperty"];

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];

/// The error is the cause, as part of a sentence.
pub fn schema(text: &str) -> Result<Value, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("it is larger than {} KiB", MAX_BYTES >> 10));
    }
    let root = if text.starts_with('{') {
        json::parse(text.as_bytes()).map_err(|malformed| format!("it is {}", malformed.0))?
    } else {
        let documents =
            yaml::parse_within(text, &mut (MAX_BYTES / 4)).map_err(|(_, cause)| format!("it is {cause}"))?;
        documents.into_iter().next().unwrap_or_default()
    };
    if !root.is_object() {
        return Err("it is no JSON Schema".to_owned());
    }
    let copy = Copier { root: &root, ancestors: Vec::new(), room: MAX_EXPANDED_BYTES }.subschema(&root)?;
    Ok(if copy.is_object() { copy } else { json!({"allOf": [copy]}) })
}

struct Copier<'a> {
    root: &'a Value,
    /// The subschemas that are being copied.
    ancestors: Vec<&'a Value>,
    room: usize,
}

impl<'a> Copier<'a> {
    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        let too_large = || format!("with its references replaced, it is larger than {} KiB", MAX_EXPANDED_BYTES >> 10);
        self.room = self.room.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }

    fn subschema(&mut self, schema: &'a Value) -> Result<Value, String> {
        self.spend(BYTES_PER_SUBSCHEMA)?;
        let keywords = match schema {
            Value::Bool(_) => return Ok(schema.clone()),
            Value::Object(keywords) => keywords,
            _ => return Err("something that should be a schema is no map".to_owned()),
        };
        if self.ancestors.iter().any(|ancestor| std::ptr::eq(*ancestor, schema)) {
            return Ok(json!({"description": "The same as a schema that holds this one."}));
        }
        if self.ancestors.len() >= MAX_DEPTH {
            return Err(format!("it has more than {MAX_DEPTH} levels"));
        }
        self.ancestors.push(schema);
        let mut copy = Map::new();
        for (keyword, value) in keywords {
            self.spend(keyword.len())?;
            // Since 2020, `items` is for what comes after these. A reader of draft 7 would apply it to all.
            if !(keyword == "items" && keywords.contains_key("prefixItems")) {
                copy.extend(self.keyword(keyword, value)?.map(|value| (keyword.clone(), value)));
            }
        }
        let copy = match keywords.get("$ref") {
            None => copy.into(),
            Some(reference) if copy.is_empty() => self.referent(reference)?,
            Some(reference) => json!({"allOf": [self.referent(reference)?, copy]}),
        };
        self.ancestors.pop();
        Ok(copy)
    }

    fn referent(&mut self, reference: &Value) -> Result<Value, String> {
        let reference = reference.as_str().ok_or("a $ref is no text")?;
        self.spend(reference.len())?;
        match reference.strip_prefix('#').filter(|pointer| pointer.is_empty() || pointer.starts_with('/')) {
            Some(pointer) => {
                let found = self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
                self.subschema(found.ok_or_else(|| format!("its $ref to {reference} leads nowhere"))?)
            }
            None => Ok(json!({"description": format!("As in {}, which is not fetched.", as_markdown(reference))})),
        }
    }

    /// None for a keyword that draft 7 does not have, or that only serves references.
    fn keyword(&mut self, keyword: &str, value: &'a Value) -> Result<Option<Value>, String> {
        let wrong = || format!("{keyword} has a value that JSON Schema draft 7 does not allow");
        let is_valid = match keyword {
            "items" | "allOf" | "anyOf" | "oneOf" if value.is_array() || keyword != "items" => {
                let members = value.as_array().filter(|members| !members.is_empty()).ok_or_else(wrong)?;
                return members.iter().map(|member| self.subschema(member)).collect::<Result<_, _>>().map(Some);
            }
            "items"
            | "additionalItems"
            | "additionalProperties"
            | "contains"
            | "propertyNames"
            | "not"
            | "if"
            | "then"
            | "else" => return self.subschema(value).map(Some),
            "properties" | "patternProperties" => {
                let mut copy = Map::new();
                for (name, member) in value.as_object().ok_or_else(wrong)? {
                    self.spend(name.len())?;
                    if RESERVED_NAMES.contains(&name.as_str()) {
                        return Err(format!("it has a property called {name}, which readers misread"));
                    }
                    copy.insert(name.clone(), self.subschema(member)?);
                }
                return Ok(Some(copy.into()));
            }
            "const" | "default" | "enum" | "examples" if !is_plain_data(value, 0) => return Ok(None),
            "const" | "default" => true,
            "examples" => value.is_array(),
            "enum" => value.as_array().is_some_and(|members| !members.is_empty() && are_distinct(members)),
            "required" => {
                value.as_array().is_some_and(|names| names.iter().all(Value::is_string) && are_distinct(names))
            }
            "type" => {
                let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                !names.is_empty() && are_distinct(names) && names.iter().all(|name| TYPES.iter().any(|ty| name == ty))
            }
            "title" | "description" | "format" | "pattern" | "contentEncoding" | "contentMediaType" => {
                value.is_string()
            }
            "uniqueItems" | "readOnly" | "writeOnly" | "deprecated" => value.is_boolean(),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
            "multipleOf" => value.as_f64().is_some_and(|number| number > 0.0),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => value.is_u64(),
            _ => return Ok(None),
        };
        if !is_valid {
            return Err(wrong());
        }
        self.spend(value.to_string().len())?;
        Ok(Some(value.clone()))
    }
}

/// A reader acts on a reserved name wherever it finds one, also in an example.
fn is_plain_data(value: &Value, depth: usize) -> bool {
    let is_plain = |member| depth < 8 && is_plain_data(member, depth + 1);
    match value {
        Value::Object(map) => !RESERVED_NAMES.iter().any(|name| map.contains_key(*name)) && map.values().all(is_plain),
        Value::Array(members) => members.iter().all(is_plain),
        _ => true,
    }
}

/// As JavaScript sees them, to which 1 and 1.0 are one number.
fn are_distinct(members: &[Value]) -> bool {
    fn with_floats(value: &Value) -> Value {
        match value {
            Value::Number(number) => number.as_f64().map(|number| number + 0.0).into(),
            Value::Array(members) => members.iter().map(with_floats).collect(),
            Value::Object(map) => map.iter().map(|(key, member)| (key, with_floats(member))).collect(),
            other => other.clone(),
        }
    }
    BTreeSet::from_iter(members.iter().map(|member| with_floats(member).to_string())).len() == members.len()
}
