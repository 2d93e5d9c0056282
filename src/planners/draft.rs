//! Collects a plan target by target, so that trouble with one spoils no other.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{Claim, Hold, Plan};
use crate::object::{Key, Kind, marks, name};
use crate::protocol::{Reason, Verdict};

pub const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Default)]
pub struct Draft {
    claims: BTreeMap<Key, Claim>,
    held: Vec<Key>,
    holds_unclaimed: bool,
    troubles: Vec<Verdict>,
}

impl Draft {
    /// False if the target is already claimed differently. The first claim stands.
    pub fn claim(&mut self, claim: Claim) -> bool {
        *self.claims.entry(claim.target.clone()).or_insert_with(|| claim.clone()) == claim
    }

    pub fn note(&mut self, verdict: Verdict) {
        self.troubles.push(verdict);
    }

    pub fn hold(&mut self, target: Key, why: Verdict) {
        self.held.push(target);
        self.note(why);
    }

    /// For when it cannot be told which targets the trouble is about.
    pub fn hold_unclaimed(&mut self, why: Verdict) {
        self.holds_unclaimed = true;
        self.note(why);
    }

    /// What has been claimed so far stays if it exists, and is not made if it does not.
    pub fn defer(&mut self) {
        self.claims.values_mut().for_each(|claim| claim.policy.deferred = true);
    }

    /// The verdict is the first trouble that needs attention, or else the first of any sort, or else `Selected`.
    pub fn finish(mut self, all_well: &str) -> Plan {
        self.troubles.dedup();
        let worst = self.troubles.iter().find(|trouble| trouble.reason.needs_attention()).or(self.troubles.first());
        let Verdict { reason, mut message } =
            worst.cloned().unwrap_or_else(|| Verdict::new(Reason::Selected, all_well));
        if self.troubles.len() > 1 {
            message += &format!(" (And {} more.)", self.troubles.len() - 1);
        }
        self.held.retain(|target| !self.claims.contains_key(target));
        let hold = if self.holds_unclaimed { Hold::Subject } else { Hold::Targets(self.held) };
        Plan { hold, ..Plan::claiming(self.claims.into_values().collect(), reason, message) }
    }
}

/// A target's key from names that users chose. One that is too long is shortened.
pub fn target_key(kind: &Kind, namespace: &str, name: &str) -> Result<Key, String> {
    let short = name::shorten(name, name::limit_for(kind));
    let is_valid = kind.group() == RBAC || name::is_dns_subdomain(&short);
    let key = Key::checked(kind, namespace, &short).ok().filter(|_| is_valid);
    key.ok_or_else(|| format!("no {} can be called {short:?} in the namespace {namespace:?}", kind.name()))
}

/// Adds labels and annotations. Our own are left out, since they may have been copied from a subject that is a target.
pub fn with_metadata(mut content: Value, labels: &Value, annotations: &Value) -> Result<Value, String> {
    for (field, map) in [("labels", labels), ("annotations", annotations)] {
        let members = if map.is_null() {
            &Map::new()
        } else {
            map.as_object().ok_or_else(|| format!("metadata.{field} is not a map"))?
        };
        for (key, value) in members.iter().filter(|(key, _)| !marks::is_ours(key)) {
            let text = value
                .as_str()
                .ok_or_else(|| format!("metadata.{field}[{key:?}] is not a string; quote it, or use string()"))?;
            content["metadata"][field][key] =
                if field == "labels" { name::shorten(text, name::LABEL_LIMIT) } else { text.to_owned() }.into();
        }
    }
    Ok(content)
}
