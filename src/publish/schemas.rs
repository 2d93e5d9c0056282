//! What each type of result means, and the JSON Schema of its data. A later release may add fields to any.

use crate::protocol::ResultType;

pub fn schema_of(ty: ResultType) -> &'static str {
    use ResultType::{Applied, Cleared, Complete, Failed, Planned, Raised, Released, Removed, Updated, Withdrawn};
    match ty {
        Planned | Withdrawn | Applied | Released | Failed => include_str!("schemas/effect.json"),
        Raised | Cleared => include_str!("schemas/verdict.json"),
        Updated | Removed => include_str!("schemas/catalog.json"),
        Complete => include_str!("schemas/announcement.json"),
    }
}

pub fn description_of(ty: ResultType) -> &'static str {
    match ty {
        ResultType::Planned => "Without write access, a claim on a target began or changed.",
        ResultType::Withdrawn => "Without write access, the last claim on a target ended.",
        ResultType::Applied => "A target was written.",
        ResultType::Released => "A target was deleted, lost its marks, or went away.",
        ResultType::Failed => "A write failed.",
        ResultType::Updated => "An entity of the catalog came or changed.",
        ResultType::Removed => "An entity left the catalog.",
        ResultType::Raised => "A verdict that needs attention began or changed.",
        ResultType::Cleared => "A verdict that needed attention ended.",
        ResultType::Complete => "All that exists has been announced. What was not repeated has gone.",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use strum::IntoEnumIterator;

    use super::*;
    use crate::engine::Effect;

    #[test]
    fn the_schema_names_every_effect() {
        let schema: Value = serde_json::from_str(schema_of(ResultType::Applied)).unwrap();
        let effects: Vec<&str> = Effect::iter().map(Into::into).collect();
        assert_eq!(schema["properties"]["effect"]["enum"], json!(effects));
    }
}
