//! The kinds of object in `hosts.yaml`, and random fields and members for them.

use std::sync::LazyLock;

use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::live::truth::seeded::shapes::Shape;

pub static HOST_SHAPES: LazyLock<Vec<HostShape>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("hosts.yaml")).unwrap());

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HostShape {
    pub name: String,
    pub base: Value,
    fields: Value,
    /// A JSON pointer.
    pub list: Option<String>,
    member: Value,
}

impl HostShape {
    /// They have no identity, and may be an empty map.
    pub fn random_fields(&self, rng: &mut Rng) -> Value {
        let mut fields = Shape::default().expand(&self.fields, "", 0, rng);
        fields["metadata"].as_object_mut().unwrap().retain(|_, map| *map != json!({}));
        fields.as_object_mut().unwrap().retain(|field, value| field != "metadata" || *value != json!({}));
        fields
    }

    pub fn member(&self, name: &str) -> Value {
        serde_json::from_str(&self.member.to_string().replace("NAME", name)).unwrap()
    }

    pub fn random_members(&self, rng: &mut Rng) -> Vec<Value> {
        let mut names = vec!["first", "second", "third"];
        names.retain(|_| self.list.is_some() && rng.u8(..5) < 2);
        names.into_iter().map(|name| self.member(name)).collect()
    }

    pub fn members_in(&self, object: &Value) -> Vec<Value> {
        self.list.as_ref().and_then(|list| object.pointer(list)?.as_array().cloned()).unwrap_or_default()
    }
}
