//! The only code that reads or makes a Secret's data. It goes into one write or one comparison, and nowhere else.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine as _;
use parking_lot::Mutex;
use rand::rand_core::UnwrapErr;
use rand::rngs::SysRng;
use rand::seq::IndexedRandom;
use serde_json::{Map, Value, json};

use super::discovery::Resource;
use super::writing::WriteResult;
use super::{Cluster, built_in, failure, has_changed};
use crate::object::{Filling, Generator, Key, Marks, Object, marks, secret};
use crate::protocol::{Class, Failure, Reply};

/// The generated values of each Secret that is being recreated, from its deletion until its successor exists.
#[derive(Default)]
pub struct CarriedValues(Mutex<HashMap<Key, Map<String, Value>>>);

impl CarriedValues {
    pub fn forget(&self, key: &Key) {
        self.0.lock().remove(key);
    }
}

/// A value from the operating system's secure source, in base64.
fn generate(generator: &Generator) -> Value {
    let mut source = UnwrapErr(SysRng);
    let text: String = (0..generator.length).filter_map(|_| generator.characters.choose(&mut source)).collect();
    base64::prelude::BASE64_STANDARD.encode(text).into()
}

impl Cluster {
    /// Gets an object with more than its metadata, whatever its kind.
    pub(super) async fn get_whole(&self, key: &Key) -> Result<Option<Value>, Failure> {
        let resource = Resource { metadata_only: false, ..self.resource(key.kind()).await? };
        self.get_unpruned(&resource, key).await
    }

    /// Completes the body of a copy with the data and type of this version of its source.
    pub(super) async fn fill_from(&self, source: &Object, filling: &Filling, body: &mut Value) -> Result<(), Failure> {
        let mut secret = self.get_as_mirrored(&built_in("v1", "Secret"), source).await?;
        let all = secret["data"].as_object_mut().map(std::mem::take).unwrap_or_default();
        let data = match &filling.copied_keys {
            None => all,
            Some(names) => {
                let lacks = |key: &str| Failure::new(Class::Rejected, format!("{} has no key {key:?}", source.key));
                let picked =
                    names.iter().map(|(key, name)| Ok((name.clone(), all.get(key).ok_or_else(|| lacks(key))?.clone())));
                picked.collect::<Result<_, Failure>>()?
            }
        };
        body["metadata"]["annotations"][marks::COPIED_KEYS] = data.len().to_string().into();
        body["type"] = filling.copied_type.as_deref().map_or_else(|| secret["type"].take(), Value::from);
        body["data"] = data.into();
        Ok(())
    }

    /// Gives a value to each generated key that the body lacks. Returns the keys whose values are new.
    pub(super) fn fill_in_generated(&self, key: &Key, filling: &Filling, body: &mut Value) -> Vec<String> {
        // A key that has gone from a Secret that exists was removed by somebody, and not by our recreation.
        if body["metadata"]["uid"].is_string() {
            self.carried.forget(key);
        }
        let mut new_keys = Vec::new();
        for (name, generator) in &filling.generated {
            if body["data"].get(name).is_some() {
                continue;
            }
            let carried = self.carried.0.lock().get(key).and_then(|values| values.get(name).cloned());
            body["data"][name] = carried.unwrap_or_else(|| {
                new_keys.push(name.clone());
                generate(generator)
            });
        }
        new_keys
    }

    pub(super) async fn delete_to_recreate(&self, secret: &Object, filling: &Filling) -> WriteResult {
        let mut live = self.get_as_mirrored(&built_in("v1", "Secret"), secret).await?;
        let mut values = live["data"].as_object_mut().map(std::mem::take).unwrap_or_default();
        values.retain(|name, _| filling.generated.contains_key(name));
        self.carried.0.lock().insert(secret.key.clone(), values);
        let outcome = self.delete(secret).await;
        // Without an answer, the Secret may have gone all the same.
        if outcome.as_ref().is_err_and(|failure| failure.class != Class::Unavailable) {
            self.carried.forget(&secret.key);
        }
        outcome
    }

    /// The annotation that asks for it goes in the same write, so the values change exactly once.
    pub(super) async fn rotate(
        &self,
        secret: &Object,
        marks: &Marks,
        filling: &Filling,
        keys: Vec<String>,
    ) -> Result<Reply, Failure> {
        self.carried.forget(&secret.key);
        let asked = filling.generated.iter().filter(|(name, _)| keys.contains(name));
        let data: Value = asked.map(|(name, generator)| (name.clone(), generate(generator))).collect();
        let patch = json!({"metadata": {"annotations": {marks::ROTATE: null}}, "data": data});
        let secret = self.remark(secret, marks, patch).await?.ok_or_else(|| has_changed(&secret.key))?;
        Ok(Reply::Generated { secret, keys })
    }

    pub(super) async fn compare(&self, key: &Key, data: &Value) -> Result<Reply, Failure> {
        let Some(live) = self.get_whole(key).await? else { return Ok(Reply::Object(None)) };
        let is_equal = secret::holds(&live, data);
        let secret = Object::parse(key.kind(), live).ok().filter(|secret| secret.key == *key);
        Ok(Reply::Compared { secret: Arc::new(secret.ok_or_else(failure::unreadable)?), is_equal })
    }
}
