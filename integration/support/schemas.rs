//! Holds real results to the schemas that `chandler manifests event-types` publishes.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;

use super::{Chandler, documents};

static PUBLISHED: LazyLock<(boon::Schemas, HashMap<String, boon::SchemaIndex>)> = LazyLock::new(|| {
    let (mut compiler, mut schemas, mut by_type) = (boon::Compiler::new(), boon::Schemas::new(), HashMap::new());
    for event_type in documents(&Chandler::new(&["manifests", "event-types"]).run().ok()) {
        let ty = event_type["spec"]["type"].as_str().unwrap();
        let mut schema: Value = serde_json::from_str(event_type["spec"]["schemaData"].as_str().unwrap()).unwrap();
        // A subscriber has to allow for new fields, but this build may send none that its schema lacks.
        schema["additionalProperties"] = false.into();
        let location = format!("urn:chandler:{ty}");
        compiler.add_resource(&location, schema).unwrap();
        by_type.insert(ty.to_owned(), compiler.compile(&location, &mut schemas).unwrap());
    }
    (schemas, by_type)
});

/// None if the event is a result that keeps to its schema, or is the relay's.
pub fn fault_in(event: &Value) -> Option<String> {
    if !event["source"].as_str()?.ends_with("/worker") {
        return None;
    }
    let (schemas, by_type) = &*PUBLISHED;
    let Some(schema) = by_type.get(event["type"].as_str()?) else { return Some(format!("no EventType: {event}")) };
    if let Err(error) = schemas.validate(&event["data"], *schema) {
        return Some(format!("{error:#}: {event}"));
    }
    let is_repeated = |name: &&str| event[name].as_str().unwrap_or("") == event["data"][name].as_str().unwrap_or("");
    let missing = ["planner", "reason", "effect"].into_iter().find(|name| !is_repeated(name));
    // The first release's binary has neither these extensions nor this one.
    missing.filter(|_| event["announcement"].is_string()).map(|name| format!("the extension {name} differs: {event}"))
}
