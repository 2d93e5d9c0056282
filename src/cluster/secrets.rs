//! The only code that reads a Secret's data. It goes into one write or one comparison, and nowhere else.

use std::sync::Arc;

use serde_json::Value;

use super::{Cluster, Exchange, built_in, failure};
use crate::object::{Key, Object, marks, secret};
use crate::protocol::{Class, Failure, Reply};

impl Cluster {
    async fn get_with_data(&self, key: &Key) -> Result<Option<Value>, Failure> {
        let resource = built_in("v1", "Secret");
        self.send_for_json(&Exchange::on("get", &resource, key.namespace(), key.name())).await
    }

    /// Completes the body of a copy with the data and type of this version of its source.
    pub(super) async fn fill_from(&self, source: &Object, body: &mut Value) -> Result<(), Failure> {
        let is_as_planned = |secret: &Value| {
            secret["metadata"]["uid"] == source.uid() && secret["metadata"]["resourceVersion"] == source.version_text()
        };
        let found = self.get_with_data(&source.key).await?.filter(is_as_planned);
        let mut secret = found.ok_or_else(|| Failure::new(Class::Conflict, format!("{} has changed", source.key)))?;
        let data = secret["data"].as_object_mut().map(std::mem::take).unwrap_or_default();
        body["metadata"]["annotations"][marks::COPIED_KEYS] = data.len().to_string().into();
        body["type"] = secret["type"].take();
        body["data"] = data.into();
        Ok(())
    }

    pub(super) async fn compare(&self, key: &Key, data: &Value) -> Result<Reply, Failure> {
        let Some(live) = self.get_with_data(key).await? else { return Ok(Reply::Object(None)) };
        let is_equal = secret::holds(&live, data);
        let secret = Object::parse(key.kind(), live).ok().filter(|secret| secret.key == *key);
        Ok(Reply::Compared { secret: Arc::new(secret.ok_or_else(failure::unreadable)?), is_equal })
    }
}
