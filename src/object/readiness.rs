//! Whether an object says that it is ready, by the conventions that most kinds follow.

use serde::Deserialize;

use super::Object;

/// The first of these that an object has decides.
const CONDITIONS: [&str; 3] = ["Ready", "Available", "Succeeded"];

#[derive(Deserialize)]
struct SpecAndStatus {
    spec: Option<Spec>,
    status: ReadinessStatus,
}

#[derive(Deserialize)]
struct Spec {
    replicas: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ReadinessStatus {
    conditions: Option<Vec<Condition>>,
    phase: String,
    replicas: Option<u64>,
    ready_replicas: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}

impl Object {
    /// Whether the object says that it is ready. None if it has no such notion, or has run to its end.
    pub fn is_ready(&self) -> Option<bool> {
        if !self.mentions("\"conditions\"") && !self.mentions("\"replicas\"") {
            return None;
        }
        let SpecAndStatus { spec, status } = self.read_rest()?;
        if status.phase == "Succeeded" {
            return None;
        }
        let conditions = status.conditions.unwrap_or_default();
        let find = |name: &&str| conditions.iter().find(|condition| condition.r#type == *name);
        if let Some(condition) = CONDITIONS.iter().find_map(find) {
            return Some(condition.status == "True");
        }
        let existing = status.replicas?;
        let wanted = spec.and_then(|spec| spec.replicas).unwrap_or(existing);
        Some(status.ready_replicas >= wanted)
    }
}
