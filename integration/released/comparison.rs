//! Compares what a build does with what the release was recorded to do.

use serde_json::{Value, json};

use super::files::{self, Content, Observed};

/// The text of these fields differs from run to run, or is prose that may be reworded.
const VARYING_FIELDS: [&str; 13] = [
    "resourceVersion",
    "creationTimestamp",
    "renewTime",
    "time",
    "ce_time",
    "holderIdentity",
    "message",
    "chandler-reason",
    "chandler-withheld",
    // These two cover uids. `digests` checks them.
    "handover",
    "digest",
    // An adopted target's count starts at its resource version. `writing` checks the counts.
    "chandler.dev/writes",
    // It depends on how many kinds the relay lists. `kafka` checks it.
    "chandler-offset",
];

#[track_caller]
pub fn assert_as_recorded(observed: &[Observed]) {
    let losses: Vec<String> = observed.iter().flat_map(losses).collect();
    assert!(losses.is_empty(), "this build differs from the release:\n{}", losses.join("\n"));
}

fn losses(Observed { file, content }: &Observed) -> Vec<String> {
    let recorded = files::read(file);
    match content {
        Content::Text(text) if *text == recorded => Vec::new(),
        Content::Text(text) => {
            let diff = similar::TextDiff::from_lines(&recorded, text);
            vec![diff.unified_diff().header(file, "this build").to_string()]
        }
        Content::Facts(facts) => {
            let missing = recorded.lines().filter(|fact| !facts.contains(*fact));
            missing.map(|fact| format!("{file}: missing: {fact}")).collect()
        }
        Content::Objects(objects) => {
            let objects: Vec<Value> = objects.iter().map(masked).collect();
            let mut losses = Vec::new();
            for (index, wanted) in
                files::read_objects(file).iter().map(masked).map(corrected).map(however_created).enumerate()
            {
                let nearest = objects.iter().map(|object| differences("", &wanted, object)).min_by_key(Vec::len);
                for difference in nearest.unwrap_or_else(|| vec!["this build gave nothing".to_owned()]) {
                    losses.push(format!("{file}:{}: {difference}", index + 1));
                }
            }
            losses
        }
    }
}

/// The release named whoever had last changed the subject as the actor of these results, which watch events cause.
fn corrected(mut recorded: Value) -> Value {
    if recorded["causeid"] == "repair" || recorded["causeid"] == "disown" {
        recorded["data"]["actor"] = Value::Null;
    }
    recorded
}

/// The release applied every target. One with nothing but marks may be created by POST, whose operation is `Update`.
fn however_created(mut recorded: Value) -> Value {
    let entries = recorded.pointer_mut("/metadata/managedFields").and_then(Value::as_array_mut);
    for entry in entries.into_iter().flatten().filter(|entry| entry["manager"] == "chandler") {
        let fields = entry["fieldsV1"].to_string();
        let mut names = fields.split('"').filter_map(|text| text.strip_prefix("f:"));
        if names.all(|name| ["metadata", "labels", "annotations"].contains(&name) || name.starts_with("chandler.dev/"))
        {
            entry.as_object_mut().unwrap().remove("operation");
        }
    }
    recorded
}

/// Each place at which `found` lacks something that `wanted` has.
fn differences(path: &str, wanted: &Value, found: &Value) -> Vec<String> {
    match (wanted, found) {
        (Value::Object(fields), Value::Object(_)) => fields
            .iter()
            .flat_map(|(name, field)| differences(&format!("{path}/{name}"), field, &found[name]))
            .collect(),
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => items
            .iter()
            .enumerate()
            .flat_map(|(index, item)| differences(&format!("{path}/{index}"), item, &others[index]))
            .collect(),
        _ if wanted == found => Vec::new(),
        _ => vec![format!("{path} was {wanted}, and in the nearest object is {found}")],
    }
}

/// The value, with a placeholder for whatever differs between two runs of one binary.
pub fn masked(value: &Value) -> Value {
    match value {
        Value::String(text) => without_uuid(text).into(),
        Value::Array(items) => items.iter().map(masked).collect(),
        Value::Object(fields) => fields.iter().map(|(name, _)| (name, masked_field(value, name))).collect(),
        other => other.clone(),
    }
}

fn masked_field(object: &Value, name: &str) -> Value {
    match &object[name] {
        Value::String(text) if !text.is_empty() && varies(object, name) => json!("<text>"),
        // The state's kinds are a set, to which a later build may add.
        Value::String(lines) if name == "kinds" => lines.split_inclusive('\n').map(|line| (line, true)).collect(),
        // The API server orders the entries by the second in which each was written.
        Value::Array(entries) if name == "managedFields" => {
            let mut entries: Vec<Value> = entries.iter().map(masked).collect();
            entries.sort_by_key(|entry| format!("{} {}", entry["manager"], entry["operation"]));
            entries.into()
        }
        other => masked(other),
    }
}

fn varies(object: &Value, name: &str) -> bool {
    match name {
        // These three are digests of resource versions. `digests` checks the first two, and the third repeats an id.
        // The release's hash of a templated Secret covered its values. `upgrade.rs` tests the migration.
        "chandler.dev/hash" => {
            object["chandler.dev/copied-keys"].is_string()
                || object["chandler.dev/target"] == super::digests::TEMPLATED_SECRET
        }
        "ce_id" => super::digests::is_relayed_change(object),
        "ce_causeid" => true,
        _ => VARYING_FIELDS.contains(&name),
    }
}

/// An id is a UUID, alone or with a count of writes or a page number after it.
fn without_uuid(text: &str) -> String {
    match text.split_at_checked(36) {
        Some((start, rest)) if uuid::Uuid::try_parse(start).is_ok() => {
            format!("<uuid>{}", rest.trim_end_matches(|c: char| c.is_ascii_digit()))
        }
        _ => text.to_owned(),
    }
}

#[test]
fn the_comparison_allows_additions_and_reports_a_field_that_is_gone_or_changed() {
    let recorded = json!({"a": {"b": 1}, "list": [{"c": "d"}]});
    assert_eq!(differences("", &recorded, &json!({"a": {"b": 1, "e": 2}, "list": [{"c": "d", "f": 3}]})), [""; 0]);
    assert_eq!(
        differences("", &recorded, &json!({"a": {"b": "1"}, "list": [{}]})),
        [r#"/a/b was 1, and in the nearest object is "1""#, r#"/list/0/c was "d", and in the nearest object is null"#]
    );
}
