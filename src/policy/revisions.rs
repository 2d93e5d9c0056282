//! A definition's revision: what its rule or section says, as a config of its own that the state can store.

use std::collections::BTreeSet;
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
        let value_of = |definition: &Definition| {
            let value = if definition.is_built_in() { Some(&keys[&definition.section]) } else { rules.next() };
            value.filter(|value| value.is_object()).cloned().unwrap_or_else(|| json!({}))
        };
        let values: Vec<Value> = self.definitions.iter().map(value_of).collect();
        let with_secrets = self.definitions.iter().zip(&values).filter(|(_, value)| spells_out_any_secret(value));
        let secret_vars: BTreeSet<String> =
            with_secrets.flat_map(|(definition, _)| definition.vars.keys()).cloned().collect();

        let mut room = MAX_STORED_BYTES;
        for (definition, value) in self.definitions.iter_mut().zip(&values) {
            let uses_secret_var = definition.vars.keys().any(|name| secret_vars.contains(name));
            let written = written_of(definition, value, !uses_secret_var && !spells_out_any_secret(value));
            let size = written.revision.config.len();
            definition.written = Some(Arc::new(written));
            if definition.rollout.is_some() && definition.planners.is_ok() && definition.name == definition.section {
                if let Some(cause) = why_not_storable(definition, room, settings) {
                    definition.planners = Err(flaw_at_rollout(definition, &cause));
                }
                room = room.saturating_sub(size);
            }
        }
    }
}

/// How much of [`MAX_STORED_BYTES`] the definition takes.
pub(super) fn stored_size(definition: &Definition) -> usize {
    let is_stored = definition.rollout.is_some() && definition.name == definition.section;
    definition.written.as_ref().map_or(0, |written| if is_stored { written.revision.config.len() } else { 0 })
}

pub(super) fn no_room() -> String {
    format!("all that has one, with its vars, may come to {} KiB", MAX_STORED_BYTES >> 10)
}

pub(super) fn flaw_at_rollout(definition: &Definition, cause: &str) -> Flaw {
    let sort = if definition.is_built_in() { "" } else { "rule " };
    let message =
        format!("{sort}{}: it cannot have a rollout, which stores it in a ConfigMap: {cause}", definition.section);
    Flaw { file: definition.file.name.to_string(), line: definition.line.max(1), ..Flaw::near("rollout:", message) }
}

/// None if the definition's revision fits in `room` bytes, holds no Secret's data, and reads back as the definition.
pub fn why_not_storable(definition: &Definition, room: usize, settings: &ClusterSettings) -> Option<String> {
    let Some(WrittenDefinition { revision, whole_config: Some(whole_config), .. }) = definition.written.as_deref()
    else {
        let cause =
            "it spells out a Secret's data, or shares one of the vars with a rule that does; use `generate` or `copy`";
        return Some(cause.to_owned());
    };
    if revision.config.len() > room {
        return Some(no_room());
    }
    let read_back = Source { name: String::new(), text: whole_config.clone() }.parse();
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

/// `is_whole`: all of it may be stored.
pub(super) fn written_of(definition: &Definition, value: &Value, is_whole: bool) -> WrittenDefinition {
    let has_secret = spells_out_any_secret(value);
    let mut shown = value.clone();
    for object in shown.get_mut("objects").and_then(Value::as_array_mut).into_iter().flatten() {
        if object["kind"] == "Secret" {
            hide_data(object);
        }
    }
    // The data may come from these.
    for key in ["variables", "forEach"].into_iter().filter(|key| has_secret && !value[key].is_null()) {
        shown[key] = secret::REDACTED.into();
    }
    let mut staged = if is_whole { value.clone() } else { shown.clone() };
    for key in UNSTAGED_KEYS {
        json::take(&mut staged, key);
    }
    let config = if is_whole { config_of(definition, &staged) } else { staged.to_string() };
    let revision = Revision { id: format!("rev-{}", &name::digest([&config])[..12]), config: config.into() };
    WrittenDefinition { revision, whole_config: is_whole.then(|| config_of(definition, value)), shown }
}

fn hide_data(secret: &mut Value) {
    secret::redact(secret);
    for field in ["data", "stringData"] {
        if secret[field].is_string() {
            secret[field] = secret::REDACTED.into();
        }
    }
}

pub(super) fn spells_out_any_secret(rule: &Value) -> bool {
    json::items(rule, "/objects").iter().any(spells_out_secret)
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
