//! `plan --catalog`: the catalog's entities, as text, YAML or JSON.

use serde_json::Value;

use super::plan::OutputFormat;
use crate::engine::Engine;
use crate::object::name;
use crate::syntax::{json, yaml};

/// Renders the entities of the namespace `only`, or else all of them.
pub fn render(engine: &Engine, format: OutputFormat, only: Option<&str>) -> String {
    let all = engine.catalog().sorted().into_iter().map(|entity| (entity.value(), entity.reference));
    let shown = all.filter(|(entity, _)| only.is_none_or(|only| entity["metadata"]["namespace"] == only));
    match format {
        OutputFormat::Json => format!("{:#}\n", shown.map(|(entity, _)| entity).collect::<Value>()),
        OutputFormat::Yaml => shown.map(|(entity, _)| format!("---\n{}", yaml::write(&entity))).collect(),
        OutputFormat::Text | OutputFormat::Markdown => {
            let mut lines = String::new();
            for (entity, reference) in shown {
                lines += &format!("{reference}  {}\n", name::printable(json::text(&entity, "/metadata/title")));
                lines += &relation_lines(&entity);
            }
            if lines.is_empty() { "The catalog is empty.\n".to_owned() } else { lines }
        }
    }
}

fn relation_lines(entity: &Value) -> String {
    let is_sender = matches!(json::text(entity, "/spec/type"), "source" | "sender");
    let towards_components = match json::text(entity, "/kind") {
        "Component" if is_sender => "sends for",
        "Component" => "delivers to",
        _ => "is a dependency of",
    };
    let mut lines = String::new();
    for (verb, field) in
        [("provides", "providesApis"), ("consumes", "consumesApis"), (towards_components, "dependencyOf")]
    {
        for other in json::items(&entity["spec"], &format!("/{field}")).iter().filter_map(Value::as_str) {
            lines += &format!("  {verb} {other}\n");
        }
    }
    for (verb, name) in [("is produced by", "produced-by"), ("is consumed by", "consumed-by"), ("counts as", "same-as")]
    {
        if let Some(others) = entity["metadata"]["annotations"][format!("chandler.dev/{name}")].as_str() {
            lines += &format!("  {verb} {others}\n");
        }
    }
    lines
}
