//! Makes `docs/config.md` from the schema. That lacks most defaults and has no order, so both come from
//! `config/default.yaml`, which a unit test holds equal to the built-in defaults.

use serde_json::Value;

use super::*;

const HEADER: &str = "| Key | Type | Default | Meaning |\n|---|---|---|---|\n";

/// The forms that a value may take.
fn forms(schema: &Value) -> Vec<&Value> {
    match schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        Some(choices) => choices.iter().flat_map(forms).collect(),
        None => vec![schema],
    }
}

fn type_of(schema: &Value) -> String {
    let mut names: Vec<String> = Vec::new();
    for form in forms(schema) {
        let literals = form["enum"].as_array().into_iter().flatten().chain(form.get("const"));
        let literals: Vec<String> = literals.filter_map(Value::as_str).map(|text| format!("`{text}`")).collect();
        if form.get("enum").is_some() || form.get("const").is_some() {
            names.extend(literals);
            continue;
        }
        let types = form["type"].as_array().into_iter().flatten().chain([&form["type"]]);
        names.extend(types.filter_map(Value::as_str).filter(|name| *name != "null").map(|name| match name {
            "array" => "list".to_owned(),
            "object" => "map".to_owned(),
            other => other.to_owned(),
        }));
    }
    names.dedup();
    if names.is_empty() { "any".to_owned() } else { names.join(", ") }
}

/// The map with fixed keys that a value is or holds, and what leads to it: `[]` in a list, and `.*` in a map.
fn fixed_keys(schema: &Value) -> Option<(String, &Value)> {
    forms(schema).into_iter().find_map(|form| {
        if form["properties"].is_object() {
            // The page's introduction explains label selectors.
            let is_selector = form["properties"]["matchLabels"].is_object();
            return if is_selector { None } else { Some((String::new(), form)) };
        }
        [("items", "[]"), ("additionalProperties", ".*")].into_iter().find_map(|(keyword, step)| {
            let (rest, map) = fixed_keys(form.get(keyword)?)?;
            Some((format!("{step}{rest}"), map))
        })
    })
}

fn is_required(map: &Value, key: &str) -> bool {
    map["required"].as_array().is_some_and(|keys| keys.iter().any(|required| required == key))
}

/// One row. `default` is the key's value in `config/default.yaml`.
fn row(name: &str, schema: &Value, required: bool, default: &Value, note: &str) -> String {
    let is_section = schema["properties"].is_object();
    // The schema's own default for a duration is a map, which no config may have.
    let default = if default.is_null() && !schema["default"].is_object() { &schema["default"] } else { default };
    let default = match default {
        _ if required => "required".to_owned(),
        _ if is_section || default.is_null() => String::new(),
        Value::String(text) if !text.is_empty() => format!("`{text}`"),
        other => format!("`{other}`"),
    };
    let description = schema["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|");
    format!("| {name} | {} | {default} | {} |\n", type_of(schema), format!("{description} {note}").trim())
}

#[derive(Default)]
struct Tables<'a> {
    text: String,
    /// The keys of each map that has been written out, and where. A second map with the same keys refers to it.
    written: Vec<(&'a Value, String)>,
}

impl<'a> Tables<'a> {
    /// `example` is this section's text in `config/default.yaml`.
    fn add_keys(&mut self, path: &str, map: &'a Value, defaults: &Value, example: &str) {
        self.written.push((&map["properties"], path.to_owned()));
        let mut keys = Vec::from_iter(map["properties"].as_object().unwrap());
        let place = |key: &str| {
            example.find(&format!(" {key}:")).or(example.find(&format!("{{{key}:"))).unwrap_or(example.len())
        };
        keys.sort_by_key(|(key, _)| (!is_required(map, key), place(key)));
        for (key, schema) in keys {
            let path = format!("{path}.{key}");
            let inner = fixed_keys(schema);
            let earlier = inner.as_ref().and_then(|(_, inner)| self.written_at(inner));
            let note = earlier.as_ref().map(|path| format!("Keys as in `{path}`.")).unwrap_or_default();
            self.text += &row(&format!("`{path}`"), schema, is_required(map, key), &defaults[key], &note);
            if let (Some((step, inner)), None) = (inner, earlier) {
                self.add_keys(&format!("{path}{step}"), inner, &defaults[key], &example[place(key)..]);
            }
        }
    }

    fn written_at(&self, map: &Value) -> Option<String> {
        self.written.iter().find(|(keys, _)| **keys == map["properties"]).map(|(_, path)| path.clone())
    }
}

#[test]
fn the_page_of_config_keys_is_what_the_schema_says() {
    let schema = Chandler::new(&["manifests", "schema"]).run().json();
    let example = read("config/default.yaml");
    let defaults = documents(&example).remove(0);
    let place = |key: &str| {
        let place = example.find(&format!("\n{key}:")).or(example.find(&format!("\n# {key}:")));
        place.unwrap_or_else(|| panic!("config/default.yaml lacks {key}"))
    };
    // The schema's first two branches are for Rule objects and test files.
    let mut keys = Vec::from_iter(schema["else"]["else"]["properties"].as_object().unwrap());
    keys.sort_by_key(|(key, _)| place(key));

    let mut top = format!("\n## Top level\n\n{HEADER}");
    let mut sections = Tables::default();
    for (key, schema) in keys {
        let mut name = format!("`{key}`");
        if let Some((step, map)) = fixed_keys(schema) {
            name = format!("[{name}](#{})", key.to_lowercase());
            sections.text += &format!("\n## {key}\n\n{HEADER}");
            let example = example[place(key)..].split("\n\n").next().unwrap();
            sections.add_keys(&format!("{key}{step}"), map, &defaults[key], example);
        }
        top += &row(&name, schema, false, &defaults[key], "");
    }
    assert_current("docs/config.md", &(top + &sections.text));
}
