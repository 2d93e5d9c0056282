//! One random edit of an object, and the four ways to send it.

use fastrand::Rng;
use serde_json::{Value, json};

use super::fields::keys_of;
use super::shapes::Shape;
use crate::live::truth::api::{Answer, Client, path_of};

pub struct Edit {
    /// A JSON pointer whose parent exists.
    pub pointer: String,
    /// None removes what is there.
    pub value: Option<Value>,
    pub is_addition: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Way {
    MergePatch,
    JsonPatch,
    Put,
    Apply,
}

impl Edit {
    /// `serial` makes the values differ from those of any other edit of this object.
    pub fn random(shape: &Shape, claim: &Value, live: &Value, serial: usize, rng: &mut Rng) -> Option<Self> {
        let mut pointers = Vec::new();
        collect_pointers(claim, "", &mut pointers);
        pointers.retain(|pointer| is_editable(pointer) && live.pointer(split(pointer).0).is_some());
        match rng.u8(..10) {
            0..4 => Some(Self::addition(shape, live, serial, rng)),
            4..6 => {
                // The server takes a member without its key here, and such a list cannot be merged any more.
                let is_secrets_name = |pointer: &str| pointer.starts_with("/secrets/") && is_key(pointer);
                pointers.retain(|pointer| live.pointer(pointer).is_some() && !is_secrets_name(pointer));
                Some(Self { pointer: rng.choice(pointers)?, value: None, is_addition: false })
            }
            6 if pointers.iter().any(|pointer| pointer.ends_with("/env/0/value")) => {
                let value = pointers.iter().find(|pointer| pointer.ends_with("/env/0/value"))?;
                let member = split(value).0;
                let from = json!({"configMapKeyRef": {"name": "theirs", "key": "theirs"}});
                let value = json!({"name": live.pointer(member)?["name"], "valueFrom": from});
                Some(Self { pointer: member.to_owned(), value: Some(value), is_addition: false })
            }
            sort => {
                if sort == 7 && pointers.iter().any(|pointer| is_key(pointer)) {
                    pointers.retain(|pointer| is_key(pointer));
                }
                pointers.retain(|pointer| claim.pointer(pointer).is_some_and(|v| !v.is_object() && !v.is_array()));
                let pointer = rng.choice(pointers)?;
                let value = other_value(claim, &pointer, serial);
                Some(Self { pointer, value: Some(value), is_addition: false })
            }
        }
    }

    fn addition(shape: &Shape, live: &Value, serial: usize, rng: &mut Rng) -> Self {
        let addition = match rng.u8(..8) {
            0 => json!(["/metadata/labels/theirs", "theirs"]),
            _ => json!(rng.choice(&shape.additions)),
        };
        let unique = addition.to_string().replace("theirs", &format!("theirs-{serial}"));
        let unique = unique.replace("7000", &(7000 + serial).to_string());
        let (mut pointer, mut value): (String, Value) = serde_json::from_str(&unique).unwrap();
        loop {
            let (parent, name) = split(&pointer);
            match live.pointer(parent) {
                Some(Value::Array(members)) if name == "-" => pointer = format!("{parent}/{}", members.len()),
                Some(_) => return Self { pointer, value: Some(value), is_addition: true },
                None => {
                    value = if name == "-" || name == "0" { json!([value]) } else { json!({name: value}) };
                    pointer = parent.to_owned();
                }
            }
        }
    }

    pub fn send(&self, client: &Client, way: Way, live: &Value) -> Answer {
        let edited = self.applied_to(live);
        let steps: Vec<&str> = self.pointer.split('/').skip(1).collect();
        match way {
            Way::MergePatch => client.merge_patch(&path_of(live), &merge_patch(&edited, &steps)),
            Way::JsonPatch => {
                let operation = match (&self.value, live.pointer(&self.pointer)) {
                    (None, _) => "remove",
                    (Some(_), None) => "add",
                    (Some(_), Some(_)) => "replace",
                };
                client
                    .json_patch(&path_of(live), &json!([{"op": operation, "path": self.pointer, "value": self.value}]))
            }
            Way::Put => client.put(&edited),
            Way::Apply if self.value.is_none() => Err("an apply cannot remove what others own".to_owned()),
            Way::Apply => {
                let mut body = fragment(&edited, "", &steps);
                body["apiVersion"] = live["apiVersion"].clone();
                body["kind"] = live["kind"].clone();
                body["metadata"]["name"] = live["metadata"]["name"].clone();
                body["metadata"]["namespace"] = live["metadata"]["namespace"].clone();
                client.apply(&body)
            }
        }
    }

    fn applied_to(&self, live: &Value) -> Value {
        let mut edited = live.clone();
        let (parent, name) = split(&self.pointer);
        match (edited.pointer_mut(parent).unwrap(), self.value.clone()) {
            (Value::Array(members), value) => {
                let start = name.parse::<usize>().unwrap().min(members.len());
                members.splice(start..members.len().min(start + 1), value);
            }
            (Value::Object(members), Some(value)) => {
                members.insert(name.to_owned(), value);
            }
            (Value::Object(members), None) => {
                members.remove(name);
            }
            _ => {}
        }
        edited
    }
}

/// The parent's pointer, and the last step.
fn split(pointer: &str) -> (&str, &str) {
    pointer.rsplit_once('/').unwrap()
}

fn collect_pointers(value: &Value, pointer: &str, pointers: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(members) => members.iter().map(|(name, member)| (name.clone(), member)).collect(),
        Value::Array(members) => {
            members.iter().enumerate().map(|(index, member)| (index.to_string(), member)).collect()
        }
        _ => Vec::new(),
    };
    for (step, child) in children {
        let pointer = format!("{pointer}/{step}");
        collect_pointers(child, &pointer, pointers);
        pointers.push(pointer);
    }
}

/// The object's identity and chandler's marks are left alone.
fn is_editable(pointer: &str) -> bool {
    if pointer.starts_with("/metadata") {
        return pointer.matches('/').count() == 3;
    }
    pointer != "/apiVersion" && pointer != "/kind"
}

/// Whether the pointer names a key of a member of a list that the server merges.
fn is_key(pointer: &str) -> bool {
    let steps: Vec<&str> = pointer.rsplit('/').collect();
    steps.get(2).and_then(|list| keys_of(list)).is_some_and(|keys| keys.contains(&steps[0]))
}

/// A value other than the claimed one, which is likely to be valid.
fn other_value(claim: &Value, pointer: &str, serial: usize) -> Value {
    match claim.pointer(pointer).unwrap() {
        Value::Bool(flag) => json!(!flag),
        Value::Number(_) => json!(7000 + serial),
        _ if claim["kind"] == "Secret" && pointer.starts_with("/data") => json!("BBBB"),
        text if text == "TCP" || text == "UDP" => json!("SCTP"),
        text if text == "Recreate" || text == "OnDelete" => json!("RollingUpdate"),
        Value::String(text) if text.starts_with(|first: char| first.is_ascii_digit()) => json!(format!("700{serial}")),
        _ => json!(format!("theirs-{serial}")),
    }
}

/// A merge patch cannot reach into a list, so it has the whole of the first one on the way.
fn merge_patch(edited: &Value, steps: &[&str]) -> Value {
    match steps {
        [name, rest @ ..] if edited.is_object() => json!({*name: merge_patch(&edited[name], rest)}),
        _ => edited.clone(),
    }
}

/// The least that an apply must say to set what the steps lead to. `name` is the step that led to `edited`.
fn fragment(edited: &Value, name: &str, steps: &[&str]) -> Value {
    let [step, rest @ ..] = steps else { return edited.clone() };
    match (edited, keys_of(name)) {
        (Value::Object(_), _) => json!({*step: fragment(&edited[step], step, rest)}),
        (Value::Array(members), Some(keys)) => {
            let member = &members[step.parse::<usize>().unwrap().min(members.len() - 1)];
            let mut part = fragment(member, step, rest);
            for key in keys {
                if let Some(value) = member.get(key) {
                    part[key] = value.clone();
                }
            }
            json!([part])
        }
        _ => edited.clone(),
    }
}
