//! Whether an object says that it is ready, by the conventions that most kinds follow.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::{Kind, Object};
use crate::syntax::json;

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

/// An object's own word on why it is not ready.
pub struct Unreadiness {
    /// Its `Ready` is `False`, and not unknown or missing.
    pub is_false: bool,
    pub since: Option<DateTime<Utc>>,
    /// The condition's reason and message. None if there is no condition.
    pub explanation: Option<String>,
}

impl Object {
    /// None unless the object has a condition `Ready` that is not true, or is a Broker that has none.
    pub fn unreadiness(&self) -> Option<Unreadiness> {
        let created = DateTime::from_timestamp(self.created, 0);
        let value = if self.mentions("\"Ready\"") { self.value() } else { serde_json::Value::Null };
        let Some(ready) = super::Condition::find(&value, "Ready") else {
            let is_broker = self.key.kind() == Kind::broker();
            return is_broker.then_some(Unreadiness { is_false: false, since: created, explanation: None });
        };
        if ready["status"] == "True" || value["status"]["phase"] == "Succeeded" {
            return None;
        }
        let parts = ["/reason", "/message"].map(|field| json::text(ready, field));
        let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        Some(Unreadiness {
            is_false: ready["status"] == "False",
            since: json::text(ready, "/lastTransitionTime").parse().ok().or(created),
            explanation: Some(parts.join(": ")),
        })
    }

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
