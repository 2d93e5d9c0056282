//! Collects a plan target by target, so that a problem with one spoils no other.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Claim, Hold, Plan};
use crate::object::{Key, Kind, marks, name};
use crate::protocol::{Reason, Verdict};

pub const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Default)]
pub struct Draft {
    claims: BTreeMap<Key, Claim>,
    held: Vec<Key>,
    holds_unclaimed: bool,
    entities: BTreeMap<Key, Claim>,
    holds_entities: bool,
    problems: Vec<Verdict>,
}

impl Draft {
    /// Adds a claim. Returns false if the target is already claimed differently, and then the first claim stands.
    pub fn claim(&mut self, claim: Claim) -> bool {
        *self.claims.entry(claim.target.clone()).or_insert_with(|| claim.clone()) == claim
    }

    /// Like `claim`, for an entity.
    pub fn claim_entity(&mut self, claim: Claim) -> bool {
        *self.entities.entry(claim.target.clone()).or_insert_with(|| claim.clone()) == claim
    }

    /// Records a problem with an entity, and holds every entity that the plan does not claim.
    pub fn hold_entities(&mut self, why: Verdict) {
        self.holds_entities = true;
        self.note(why);
    }

    /// Records a problem for the verdict, and holds nothing.
    pub fn note(&mut self, verdict: Verdict) {
        self.problems.push(verdict);
    }

    /// Records a problem, and holds the one target that it is about.
    pub fn hold(&mut self, target: Key, why: Verdict) {
        self.held.push(target);
        self.note(why);
    }

    /// Records a problem whose targets are not known, and so holds every target that the plan does not claim.
    pub fn hold_unclaimed(&mut self, why: Verdict) {
        self.holds_unclaimed = true;
        self.note(why);
    }

    /// What has been claimed so far stays if it exists, and is not made if it does not.
    pub fn defer(&mut self) {
        for claim in self.claims.values_mut() {
            claim.policy.deferred = true;
        }
    }

    /// The verdict is the first problem that needs attention, or else the first of any sort, or else `Selected`.
    pub fn finish(mut self, success_message: &str) -> Plan {
        self.problems.dedup();
        let worst = self.problems.iter().find(|problem| problem.reason.needs_attention()).or(self.problems.first());
        let Verdict { reason, mut message } =
            worst.cloned().unwrap_or_else(|| Verdict::new(Reason::Selected, success_message));
        if self.problems.len() > 1 {
            message += &format!(" (And {} more.)", self.problems.len() - 1);
        }
        self.held.retain(|target| !self.claims.contains_key(target));
        let hold = if self.holds_unclaimed { Hold::Subject } else { Hold::Targets(self.held) };
        let plan = Plan::claiming(self.claims.into_values().collect(), reason, message);
        Plan { hold, entities: self.entities.into_values().collect(), holds_entities: self.holds_entities, ..plan }
    }
}

/// Makes a target's key from names that users chose. A name that is too long is shortened.
pub fn target_key(kind: &Kind, namespace: &str, name: &str) -> Result<Key, String> {
    let short = name::shorten(name, name::limit_for(kind));
    let is_valid = kind.group() == RBAC || name::is_dns_subdomain(&short);
    match Key::checked(kind, namespace, &short) {
        Ok(key) if is_valid => Ok(key),
        _ => Err(format!("no {} can be called {short:?} in the namespace {namespace:?}", kind.name())),
    }
}

/// Adds labels and annotations. Our own are left out, since they may have been copied from a subject that is a target.
pub fn with_metadata(mut content: Value, labels: &Value, annotations: &Value) -> Result<Value, String> {
    for (field, map) in [("labels", labels), ("annotations", annotations)] {
        let members = match map {
            Value::Null => continue,
            Value::Object(members) => members,
            _ => return Err(format!("metadata.{field} is not a map")),
        };
        for (key, value) in members.iter().filter(|(key, _)| !marks::is_ours(key)) {
            let Some(text) = value.as_str() else {
                return Err(format!("metadata.{field}[{key:?}] is not a string; quote it, or use string()"));
            };
            let text = if field == "labels" { name::shorten(text, name::LABEL_LIMIT) } else { text.to_owned() };
            content["metadata"][field][key] = text.into();
        }
    }
    Ok(content)
}
