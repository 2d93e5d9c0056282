//! One rule with one patch, and what it has written so far.

use fastrand::Rng;
use serde_json::{Value, json};

use super::shapes::HostShape;
use crate::live::truth::seeded::fields::Fields;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Manner {
    Plain,
    Force,
    IfAbsent,
}

#[derive(Clone, PartialEq)]
pub struct Patch {
    /// Without the object's identity.
    pub fields: Value,
    pub members: Vec<Value>,
    pub manner: Manner,
}

impl Patch {
    pub fn random(shape: &HostShape, rng: &mut Rng) -> Self {
        let members = shape.random_members(rng);
        let mut fields = if !members.is_empty() && rng.u8(..3) == 0 { json!({}) } else { shape.random_fields(rng) };
        if fields == json!({}) && members.is_empty() {
            fields = json!({"metadata": {"labels": {"level": "high"}}});
        }
        let manner = rng.choice([Manner::Plain, Manner::Plain, Manner::Force, Manner::IfAbsent]).unwrap();
        Self { fields, members, manner }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Claims,
    /// It is in the config, and its `when` is false.
    NotSelected,
    /// It is not in the config.
    Gone,
}

/// What a rule's last write did.
#[derive(Clone)]
pub struct Written {
    pub patch: Patch,
    pub fields: Fields,
    /// The members that are in the list on a rule's account.
    pub added: Vec<Value>,
    /// The object has since been restored, or its managedFields wiped.
    pub has_lost_entry: bool,
}

pub struct Rule {
    pub name: String,
    /// Of the patch's annotation, and of its field manager.
    pub mark_name: String,
    pub patch: Patch,
    pub standing: Standing,
    pub written: Option<Written>,
}

impl Rule {
    pub fn claims(&self) -> bool {
        self.standing == Standing::Claims
    }

    /// Whether the worker has to keep the object to the patch.
    pub fn keeps_content(&self) -> bool {
        self.claims() && self.patch.manner != Manner::IfAbsent
    }

    pub fn written_value(&self, path: &str) -> Option<&Value> {
        self.written.as_ref()?.fields.get(path)
    }

    pub fn has_added(&self, member: &Value) -> bool {
        self.written.as_ref().is_some_and(|written| written.added.contains(member))
    }

    pub fn has_lost_entry(&self) -> bool {
        self.written.as_ref().is_some_and(|written| written.has_lost_entry)
    }

    /// `object` is the patch's fields with the host's identity.
    pub fn definition(&self, shape: &HostShape, mut object: Value) -> Value {
        let mut options = match self.patch.manner {
            Manner::Plain => json!({}),
            Manner::Force => json!({"force": true}),
            Manner::IfAbsent => json!({"mode": "ifAbsent"}),
        };
        if let Some(list) = &shape.list
            && !self.patch.members.is_empty()
        {
            options["append"][list[1..].replace('/', ".")] = self.patch.members.clone().into();
        }
        object["chandler"] = options;
        json!({
            "name": self.name,
            "for": {"apiVersion": "v1", "kind": "Namespace", "selector": "tier=team"},
            "when": self.claims().to_string(),
            "targetNamespaces": [object["metadata"]["name"]],
            "patches": [object],
        })
    }
}

/// It selects nothing. With it, the worker may still patch Namespaces when the last rule that did has gone.
pub fn idle_rule() -> Value {
    json!({
        "name": "idle",
        "for": {"apiVersion": "v1", "kind": "Namespace", "selector": "never"},
        "patches": [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "none", "labels": {"a": "b"}}}],
    })
}
