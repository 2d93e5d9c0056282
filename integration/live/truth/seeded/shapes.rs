//! The kinds of target in `shapes.yaml`, and random claims for them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub static SHAPES: LazyLock<Vec<Shape>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("shapes.yaml")).unwrap());

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Shape {
    pub name: String,
    pub cluster_scoped: bool,
    /// It has the subresource `/scale`.
    pub scalable: bool,
    /// The claim is the content of a source, which the rule copies.
    pub copied: bool,
    pub fixed: Vec<String>,
    pub ignorable: Vec<String>,
    pub additions: BTreeMap<String, Value>,
    claim: Value,
}

impl Shape {
    /// Claims with the same `fixed_seed` agree in the fields that cannot change.
    pub fn random_claim(&self, namespace: &str, name: &str, fixed_seed: u64, rng: &mut Rng) -> Value {
        let mut claim = self.expand(&self.claim, "", fixed_seed, rng);
        claim["metadata"] = json!({});
        if !self.copied {
            let metadata = json!({"labels?": {"team": {"oneOf": ["a", "b", ""]}}, "annotations?": {"note?": "ours"}});
            claim["metadata"] = self.expand(&metadata, "/metadata", fixed_seed, rng);
        }
        claim["metadata"]["name"] = name.into();
        if !self.cluster_scoped {
            claim["metadata"]["namespace"] = namespace.into();
        }
        claim
    }

    pub fn expand(&self, pattern: &Value, pointer: &str, fixed_seed: u64, rng: &mut Rng) -> Value {
        if let Some(choices) = pattern["oneOf"].as_array() {
            return self.expand(&choices[rng.usize(..choices.len())], pointer, fixed_seed, rng);
        }
        if let Some(choices) = pattern["someOf"].as_array() {
            let mut chosen = choices.clone();
            chosen.retain(|_| rng.bool());
            return self.expand(&chosen.into(), pointer, fixed_seed, rng);
        }
        match pattern {
            Value::Array(members) => {
                members.iter().map(|member| self.expand(member, &format!("{pointer}/-"), fixed_seed, rng)).collect()
            }
            Value::Object(members) => self.expand_map(members, pointer, fixed_seed, rng).into(),
            scalar => scalar.clone(),
        }
    }

    fn expand_map(
        &self,
        pattern: &Map<String, Value>,
        pointer: &str,
        fixed_seed: u64,
        rng: &mut Rng,
    ) -> Map<String, Value> {
        let mut map = Map::new();
        for (key, value) in pattern {
            let name = key.trim_end_matches('?');
            let pointer = format!("{pointer}/{name}");
            let mut rng = match self.fixed.iter().position(|fixed| *fixed == pointer) {
                Some(place) => Rng::with_seed(fixed_seed.wrapping_add(place as u64)),
                None => rng.fork(),
            };
            if name == key || rng.u8(..5) < 3 {
                map.insert(name.to_owned(), self.expand(value, &pointer, fixed_seed, &mut rng));
            }
        }
        map
    }
}
