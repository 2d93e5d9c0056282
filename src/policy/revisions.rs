//! A definition's revision: what its rule or section says, as a config of its own that the state can store.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Config, Offer, Source};
use crate::object::{name, secret};
use crate::planners::{Definition, WrittenDefinition};
use crate::protocol::Revision;
use crate::settings::{ClusterSettings, Flaw};
use crate::syntax::json;

/// How much the revisions of all that has a rollout may come to. A ConfigMap holds 1 MiB, and quoting can double this.
pub const MAX_STORED_BYTES: usize = 200 << 10;
/// These take effect at once, and are no part of a revision.
const UNSTAGED_KEYS: [&str; 3] = ["rollout", "paused", "statusCondition"];

impl Offer {
    /// Gives each definition what the source says of it. One that cannot be stored cannot have a rollout.
    pub fn add_written(&mut self, source: &Source, settings: &ClusterSettings) {
        let keys = source.merged_keys();
        let mut rules = json::items(&keys, "/rules").iter();
        let mut room = MAX_STORED_BYTES;
        for definition in &mut self.definitions {
            let value = if definition.is_built_in() { Some(&keys[&definition.section]) } else { rules.next() };
            let value = value.filter(|value| value.is_object()).cloned().unwrap_or_else(|| json!({}));
            let written = written_of(definition, &value);
            if definition.rollout.is_some() && definition.planners.is_ok() {
                let size = if definition.name == definition.section { written.revision.config.len() } else { 0 };
                if let Some(cause) = why_not_storable(definition, &written, &value, room.checked_sub(size), settings) {
                    definition.planners = Err(flaw_at_rollout(definition, &cause));
                }
                room = room.saturating_sub(size);
            }
            definition.written = Some(Arc::new(written));
        }
    }
}

fn flaw_at_rollout(definition: &Definition, cause: &str) -> Flaw {
    let sort = if definition.is_built_in() { "" } else { "rule " };
    let message =
        format!("{sort}{}: it cannot have a rollout, which stores it in a ConfigMap: {cause}", definition.section);
    Flaw { file: definition.file.name.to_string(), line: definition.line.max(1), ..Flaw::near("rollout:", message) }
}

fn why_not_storable(
    definition: &Definition,
    written: &WrittenDefinition,
    value: &Value,
    room_left: Option<usize>,
    settings: &ClusterSettings,
) -> Option<String> {
    if !written.is_whole {
        return Some("it spells out a Secret's data; use `generate` or `copy`".to_owned());
    }
    if room_left.is_none() {
        return Some(format!("all that has one, with its vars, may come to {} KiB", MAX_STORED_BYTES >> 10));
    }
    let read_back = Source { name: String::new(), text: config_of(definition, value) }.parse();
    let read_back = read_back.map(|config| Config { settings: settings.clone(), ..config }.offer().definitions);
    let read_back = read_back.unwrap_or_default();
    let is_same = read_back.iter().any(|other| (&other.name, &other.text) == (&definition.name, &definition.text));
    (!is_same).then(|| "some text in it reads as a number or a boolean, like 1.10 or yes; quote it".to_owned())
}

fn config_of(definition: &Definition, value: &Value) -> String {
    let mut config =
        if definition.is_built_in() { json!({&definition.section: value}) } else { json!({"rules": [value]}) };
    if !definition.vars.is_empty() {
        config["vars"] = definition.vars.clone().into();
    }
    json::yaml_safe(&config)
}

fn written_of(definition: &Definition, value: &Value) -> WrittenDefinition {
    let is_whole = !json::items(value, "/objects").iter().any(spells_out_secret);
    let mut shown = value.clone();
    for object in shown.get_mut("objects").and_then(Value::as_array_mut).into_iter().flatten() {
        if object["kind"] == "Secret" {
            hide_data(object);
        }
    }
    // The data may come from these.
    for key in ["variables", "forEach"].into_iter().filter(|key| !is_whole && !value[key].is_null()) {
        shown[key] = "(redacted)".into();
    }
    let mut staged = if is_whole { value.clone() } else { shown.clone() };
    for key in UNSTAGED_KEYS {
        json::take(&mut staged, key);
    }
    let config = if is_whole { config_of(definition, &staged) } else { staged.to_string() };
    let revision = Revision { id: format!("rev-{}", &name::digest([&config])[..12]), config: config.into() };
    WrittenDefinition { revision, is_whole, shown }
}

fn hide_data(secret: &mut Value) {
    secret::redact(secret);
    for field in ["data", "stringData"] {
        if secret[field].is_string() {
            secret[field] = "(redacted)".into();
        }
    }
}

/// A value that is just a field of the subject, like `${object.metadata.name}`, is not spelled out.
fn spells_out_secret(object: &Value) -> bool {
    let is_subjects_field = |value: &Value| {
        let path = value.as_str().and_then(|text| text.strip_prefix("${object.")?.strip_suffix('}'));
        path.is_some_and(|path| path.chars().all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '_'))
    };
    let is_spelled = |data: &Value| match data {
        Value::Null => false,
        Value::Object(members) => !members.values().all(is_subjects_field),
        whole => !is_subjects_field(whole),
    };
    object["kind"] == "Secret" && (is_spelled(&object["data"]) || is_spelled(&object["stringData"]))
}

/// The valid definitions of a completed revision, under today's settings but with its own `vars`.
pub fn definitions_of(revision: &Revision, settings: &ClusterSettings) -> Vec<Definition> {
    let source = Source { name: revision.id.clone(), text: revision.config.to_string() };
    let Ok(config) = source.parse() else { return Vec::new() };
    let settings = ClusterSettings { vars: config.settings.vars.clone(), ..settings.clone() };
    let definitions = Config { settings, ..config }.offer().definitions;
    definitions.into_iter().filter(|definition| definition.planners.is_ok()).collect()
}
