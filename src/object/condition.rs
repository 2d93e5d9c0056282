//! The condition that `statusCondition` puts in a subject's status. Its message ends with its marks, as in
//! `(chandler/default: brokers, team)`, so that writing it takes no permission beyond the status.

use serde_json::{Value, json};

use super::{Claimant, Key, Marks, OnRelease, marks, name};
use crate::syntax::json;

const MARKS_START: &str = " (chandler/";

#[derive(Debug, Clone, PartialEq)]
pub struct Condition {
    pub is_true: bool,
    pub reason: &'static str,
    /// It ends with the marks.
    message: String,
    /// Other fields of the status that come and go with the condition. A null removes its field.
    pub fields: Value,
}

impl Condition {
    pub fn new(is_true: bool, reason: &'static str, sentence: &str, instance: &str, planners: &[&str]) -> Self {
        let sentence = &sentence[..sentence.floor_char_boundary(1024)];
        let message = format!("{sentence}{MARKS_START}{instance}: {})", planners.join(", "));
        Self { is_true, reason, message, fields: Value::Null }
    }

    /// The field manager that writes a condition. Its entry shows which other fields have come with it.
    pub fn manager(instance: &str, ty: &str) -> String {
        name::shorten(&format!("chandler.dev/status.{instance}.{ty}"), 128)
    }

    pub(super) fn marks_in(host: &Key, message: &str) -> Option<Marks> {
        let (instance, planners) = message.rsplit_once(MARKS_START)?.1.strip_suffix(')')?.split_once(": ")?;
        let planners: Vec<&str> = planners.split(", ").take(marks::MAX_CLAIMANTS).collect();
        if !planners.iter().all(|planner| name::is_dns_label(planner)) {
            return None;
        }
        let claimants = planners.into_iter().map(|planner| Claimant { subject: host.clone(), planner: planner.into() });
        Some(Marks {
            instance: instance.into(),
            hash: "".into(),
            writes: 0,
            on_release: OnRelease::Delete,
            claimants: claimants.collect(),
        })
    }

    /// The condition of that type in a whole object.
    pub fn find<'a>(object: &'a Value, ty: &str) -> Option<&'a Value> {
        json::items(object, "/status/conditions").iter().find(|condition| condition["type"] == ty)
    }

    fn status(&self) -> &'static str {
        if self.is_true { "True" } else { "False" }
    }

    /// Many kinds have no `observedGeneration` in their conditions, and drop it.
    pub fn is_in(&self, object: &Value, ty: &str) -> bool {
        Self::find(object, ty).is_some_and(|live| {
            let is_current =
                live.get("observedGeneration").is_none_or(|seen| *seen == object["metadata"]["generation"]);
            is_current
                && live["status"] == self.status()
                && live["reason"] == self.reason
                && live["message"] == *self.message
                && (self.fields.is_null() || is_merged(&self.fields, &object["status"]))
        })
    }

    /// The merge patch of a whole object's status that sets the condition and its fields, or with None removes them.
    pub fn status_patch(object: &Value, instance: &str, ty: &str, wanted: Option<&Self>, now: &str) -> Value {
        let mut patch = match wanted {
            Some(wanted) => wanted.fields.clone(),
            None => {
                let manager = Self::manager(instance, ty);
                let entries = json::items(object, "/metadata/managedFields").iter();
                let ours = entries.filter(|entry| entry["manager"] == manager);
                let owned = ours.filter_map(|entry| entry["fieldsV1"]["f:status"].as_object()).flatten();
                owned.filter_map(|(name, _)| Some((name.strip_prefix("f:")?, Value::Null))).collect()
            }
        };
        patch["conditions"] = Self::list_with(object, ty, wanted, now).into();
        patch
    }

    /// The object's conditions, with `wanted` in the place of the one of that type, or with none of that type.
    pub fn list_with(object: &Value, ty: &str, wanted: Option<&Self>, now: &str) -> Vec<Value> {
        let mut conditions = json::items(object, "/status/conditions").to_vec();
        conditions.retain(|condition| condition["type"] != ty);
        let Some(wanted) = wanted else { return conditions };
        let unchanged = Self::find(object, ty).filter(|live| live["status"] == wanted.status());
        let mut condition = json!({
            "type": ty,
            "status": wanted.status(),
            "reason": wanted.reason,
            "message": wanted.message,
            "lastTransitionTime": unchanged.and_then(|live| live["lastTransitionTime"].as_str()).unwrap_or(now),
            "observedGeneration": object["metadata"]["generation"],
        });
        // A controller built on Knative's library takes a false condition without a severity for its own failure, and
        // copies it into `Ready`, marks and all. Kinds without the field drop it.
        if json::text(object, "/apiVersion").contains('.') {
            condition["severity"] = "Info".into();
        }
        json::drop_nulls(&mut condition);
        conditions.push(condition);
        conditions
    }
}

/// Whether the merge patch would change nothing.
fn is_merged(patch: &Value, live: &Value) -> bool {
    match patch.as_object() {
        Some(members) => members.iter().all(|(name, member)| is_merged(member, &live[name])),
        None => patch == live,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_on_a_custom_kind_has_a_severity_that_does_not_count_against_its_readiness() {
        let condition = Condition::new(false, "Pending", "Targets are being written.", "default", &["team"]);
        for (api_version, severity) in [("eventing.knative.dev/v1", json!("Info")), ("v1", Value::Null)] {
            let list = Condition::list_with(&json!({"apiVersion": api_version}), "Provisioned", Some(&condition), "");
            assert_eq!(list[0]["severity"], severity);
        }
    }
}
