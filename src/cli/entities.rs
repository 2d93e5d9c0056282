//! `plan --catalog`: the catalog's entities, as text, YAML or JSON.

use serde_json::Value;

use super::plan::OutputFormat;
use crate::engine::Engine;
use crate::object::name;
use crate::syntax::{json, yaml};

/// The relations that the text shows, each with where an entity lists it.
const RELATIONS: [(&str, &str); 3] =
    [("provides", "/spec/providesApis"), ("consumes", "/spec/consumesApis"), ("delivers to", "/spec/dependencyOf")];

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
    let mut lines = String::new();
    for (verb, pointer) in RELATIONS {
        for other in json::items(entity, pointer).iter().filter_map(Value::as_str) {
            lines += &format!("  {verb} {other}\n");
        }
    }
    if let Some(consumers) = entity["metadata"]["annotations"]["chandler.dev/consumed-by"].as_str() {
        lines += &format!("  is consumed by {consumers}\n");
    }
    lines
}
