//! `manifests schema`: one JSON Schema for configs, test files and Rule objects, derived from their types.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::cli::test::TestFile;
use crate::object::Kind;
use crate::planners::Rule;
use crate::policy::Config;
use crate::syntax::json;

/// Editors know this draft best.
const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

/// A test file is told by its `cases`, and a Rule object by its `kind`.
pub fn of_files() -> Value {
    let rule = Kind::rule();
    let rule_object = json!({
        "required": ["apiVersion", "kind", "metadata", "spec"],
        "properties": {
            "apiVersion": {"const": rule.api_version()},
            "kind": {"const": rule.name()},
            "metadata": {"type": "object"},
            "spec": of_rule_spec(),
            "status": {"type": "object"},
        },
        "additionalProperties": false,
    });
    json!({
        "$schema": DRAFT,
        "title": "chandler",
        "description": "A config, a test file or a Rule object.",
        "if": {"type": "object", "required": ["cases"]},
        "then": of::<TestFile>(),
        "else": {"if": {"type": "object", "required": ["kind"]}, "then": rule_object, "else": of::<Option<Config>>()},
    })
}

/// A Rule object has its name in its metadata.
pub fn of_rule_spec() -> Value {
    let mut spec = of::<Rule>();
    json::take(&mut spec["properties"], "name");
    let mut required = json::take_items(&mut spec, "required");
    required.retain(|key| key != "name");
    spec["required"] = required.into();
    spec
}

/// The schema has no references, which a CRD does not allow.
pub fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    json::take(&mut schema, "title");
    keep_descriptions_of_keys(&mut schema, false);
    schema
}

/// The comment on a key is written for users. One on a type is written for the code's readers, and is taken out.
fn keep_descriptions_of_keys(schema: &mut Value, is_key: bool) {
    let Value::Object(keywords) = schema else { return };
    if let Some(Value::String(comment)) = keywords.remove("description")
        && is_key
    {
        keywords.insert("description".to_owned(), comment.replace('\n', " ").into());
    }
    for (keyword, value) in keywords {
        let inner: Vec<&mut Value> = match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().collect(),
            ("anyOf" | "oneOf", Value::Array(alternatives)) => alternatives.iter_mut().collect(),
            ("items" | "additionalProperties", one) => vec![one],
            _ => continue,
        };
        for schema in inner {
            keep_descriptions_of_keys(schema, keyword == "properties");
        }
    }
}
