//! Whether an object says that it is ready, by the conventions that most kinds follow.

use serde::Deserialize;

use super::Object;

/// The first of these that an object has decides.
const CONDITIONS: [&str; 3] = ["Ready", "Available", "Succeeded"];

#[derive(Deserialize)]
struct Whole {
    spec: Option<Spec>,
    status: Status,
}

#[derive(Deserialize)]
struct Spec {
    replicas: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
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
    /// None if it has no such notion, or has run to its end.
    pub fn is_ready(&self) -> Option<bool> {
        if !self.mentions("\"conditions\"") && !self.mentions("\"replicas\"") {
            return None;
        }
        let Whole { spec, status } = self.read_rest()?;
        let conditions = status.conditions.unwrap_or_default();
        let said = CONDITIONS.iter().find_map(|name| conditions.iter().find(|condition| condition.r#type == *name));
        let wanted = status.replicas.map(|there| spec.and_then(|spec| spec.replicas).unwrap_or(there));
        let counted = wanted.map(|wanted| status.ready_replicas >= wanted);
        said.map(|condition| condition.status == "True").or(counted).filter(|_| status.phase != "Succeeded")
    }
}
