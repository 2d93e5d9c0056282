//! A valid claim can be invalid beside what else the object holds: our port beside its edited twin of the same name,
//! `value` beside `valueFrom`, or `Recreate` beside a defaulted `rollingUpdate`.
//!
//! Only the API server knows which parts clash. This lists the suspects, and builds the objects to ask it about.

use serde_json::{Value, json};

use super::lookup::{Lookup, field_of, name_of_field};
use super::surplus::{entries_of, is_content};
use crate::object::fields::{self, FieldSet};

/// Finding the guilty ones among so many takes as many dry runs.
const MAX_SUSPECTS: usize = 64;

/// A map's key or a list's member that the object has and the claim does not, as the names that lead to it.
#[derive(Debug, Clone, PartialEq)]
pub struct Part(Vec<String>);

pub struct Clash<'a> {
    live: &'a Value,
    body: &'a Value,
    /// Everybody's fields. They show which lists are merged by their members, and by which keys.
    known: FieldSet,
}

impl<'a> Clash<'a> {
    pub fn new(live: &'a Value, body: &'a Value) -> Self {
        let mut known = FieldSet::default();
        for entry in entries_of(live) {
            known.add_all(&FieldSet::of_entry(entry));
        }
        Self { live, body, known }
    }

    /// The sets of parts to try without: those nearest to the fields that the API server named, and then all that are
    /// under the same top-level field. In each, the nearest part comes last.
    pub fn suspects(&self, refused_fields: &[String]) -> Vec<Vec<Part>> {
        let mut parts = Vec::new();
        collect_unclaimed(&[], self.live, self.body, &self.known, &mut parts);
        let nearness =
            |part: &Part| refused_fields.iter().map(|field| part.steps_shared_with(field)).max().unwrap_or(0);
        parts.retain(|part| nearness(part) > 0 && part.is_content() && !self.is_a_controllers(part));
        parts.sort_by_key(nearness);
        let greatest = parts.last().map_or(0, nearness);
        let nearest: Vec<Part> = parts.iter().filter(|part| nearness(part) == greatest).cloned().collect();
        let mut sets = vec![nearest, parts];
        sets.dedup();
        sets.retain(|set| (1..=MAX_SUSPECTS).contains(&set.len()));
        sets
    }

    fn is_a_controllers(&self, Part(names): &Part) -> bool {
        let holds_part = |fields: FieldSet| fields.at(names).is_some();
        let controllers = entries_of(self.live).iter().filter(|entry| fields::is_subresource_entry(entry));
        controllers.map(FieldSet::of_entry).any(holds_part)
    }

    /// A JSON patch that does to the object what the apply would, if these parts had been seized.
    pub fn patch_without(&self, parts: &[Part]) -> Value {
        let mut outcome = self.live.clone();
        for Part(names) in parts {
            remove(&mut outcome, names);
        }
        merge(&mut outcome, self.body, &self.known);
        let pointer = |field: &str| format!("/{}", field.replace('~', "~0").replace('/', "~1"));
        let fields_of = |object: &Value| -> Vec<String> {
            object
                .as_object()
                .into_iter()
                .flat_map(|map| map.keys())
                .filter(|field| is_content(field))
                .cloned()
                .collect()
        };
        let mut operations = Vec::new();
        for field in fields_of(self.live) {
            operations.push(json!({"op": "remove", "path": pointer(&field)}));
        }
        for field in fields_of(&outcome) {
            operations.push(json!({"op": "add", "path": pointer(&field), "value": outcome[&field]}));
        }
        operations.into()
    }

    pub fn fields_of(parts: &[Part]) -> FieldSet {
        let mut fields = FieldSet::default();
        for Part(names) in parts {
            fields.add_all(&FieldSet::of_path(names));
        }
        fields
    }
}

impl Part {
    fn is_content(&self) -> bool {
        self.0.first().and_then(|name| field_of(name)).is_some_and(is_content)
    }

    /// `field` is like `spec.ports[1].name`. Its indexes are of a merged list that only the API server has seen.
    fn steps_shared_with(&self, field: &str) -> usize {
        let theirs = field.split('.').map(|step| step.split('[').next().unwrap_or_default());
        self.0.iter().filter_map(|name| field_of(name)).zip(theirs).take_while(|(ours, theirs)| ours == theirs).count()
    }
}

fn collect_unclaimed(path: &[String], live: &Value, claim: &Value, known: &FieldSet, parts: &mut Vec<Part>) {
    let names: Vec<String> = match live {
        Value::Object(members) => members.keys().map(|field| name_of_field(field)).collect(),
        _ => known.children().map(|(name, _)| name.to_owned()).collect(),
    };
    let in_live = Lookup::new(live, known);
    let in_claim = Lookup::new(claim, known);
    let unknown = FieldSet::default();
    for name in names {
        let Some(live) = in_live.find(&name) else { continue };
        let path = [path, std::slice::from_ref(&name)].concat();
        match in_claim.find(&name) {
            Some(claim) => collect_unclaimed(&path, live, claim, known.get(&name).unwrap_or(&unknown), parts),
            None => parts.push(Part(path)),
        }
    }
}

fn remove(content: &mut Value, names: &[String]) {
    let [name, rest @ ..] = names else { return };
    let place = Lookup::new(content, &FieldSet::of_path(&[name])).place_of(name);
    match (content, field_of(name), place) {
        (Value::Object(members), Some(field), _) if rest.is_empty() => {
            members.remove(field);
        }
        (Value::Object(members), Some(field), _) => {
            if let Some(member) = members.get_mut(field) {
                remove(member, rest);
            }
        }
        (Value::Array(members), None, Some(place)) if rest.is_empty() => {
            members.remove(place);
        }
        (Value::Array(members), None, Some(place)) => remove(&mut members[place], rest),
        _ => {}
    }
}

/// Lays the claim over the content, as an apply does.
fn merge(content: &mut Value, claim: &Value, known: &FieldSet) {
    let unknown = FieldSet::default();
    match claim {
        Value::Object(claimed) if content.is_object() => {
            for (field, claimed) in claimed {
                merge(&mut content[field], claimed, known.get(&name_of_field(field)).unwrap_or(&unknown));
            }
        }
        Value::Array(claimed) if content.is_array() && known.children().next().is_some() => {
            let in_claim = Lookup::new(claim, known);
            let in_content = Lookup::new(content, known);
            let mut twins = vec![None; claimed.len()];
            for (name, inside) in known.children() {
                if let (Some(index), Some(place)) = (in_claim.place_of(name), in_content.place_of(name)) {
                    twins[index] = Some((place, inside));
                }
            }
            let Some(members) = content.as_array_mut() else { return };
            for (claimed, twin) in claimed.iter().zip(twins) {
                match twin {
                    Some((place, inside)) => merge(&mut members[place], claimed, inside),
                    None => members.push(claimed.clone()),
                }
            }
        }
        _ => *content = claim.clone(),
    }
}
