//! Writes to targets, each under preconditions, and Kubernetes Events.

use std::sync::Arc;

use chrono::{SecondsFormat, Utc};
use serde_json::{Value, json};

use super::discovery::Resource;
use super::reading::object_in;
use super::{Cluster, Exchange, built_in, failure, parse_answer};
use crate::object::{Key, Marks, Object, marks};
use crate::protocol::{Class, Failure, Notice};

/// What the key holds after a write.
type WriteResult = Result<Option<Arc<Object>>, Failure>;

impl Cluster {
    pub(super) async fn apply(
        &self,
        key: &Key,
        mut body: Value,
        may_recreate: bool,
        source: Option<&Object>,
    ) -> WriteResult {
        let resource = self.resource(key.kind()).await?;
        if let Some(source) = source {
            self.fill_from(source, &mut body).await?;
        }
        let body = &body;
        if resource.namespaced == key.namespace().is_empty() {
            let scope = if resource.namespaced {
                "needs a namespace"
            } else {
                "has no namespace; set metadata.namespace to \"\""
            };
            return Err(Failure::new(Class::Rejected, format!("a {} {scope}", key.kind())));
        }
        match self.send(&Exchange::apply(&resource, key.namespace(), key.name(), body)).await {
            Ok(answer) => object_in(&answer.ok_or_else(failure::unreadable)?, &resource, key).map(Some),
            Err(failure) if failure.class == (Class::Immutable { recreatable: true }) => {
                let recreatable = may_recreate && self.would_be_created(&resource, key, body).await?;
                Err(Failure { class: Class::Immutable { recreatable }, ..failure })
            }
            Err(failure) => Err(failure),
        }
    }

    /// The one place where Secret data is read. It goes into the body of one write, and nowhere else.
    async fn fill_from(&self, source: &Object, body: &mut Value) -> Result<(), Failure> {
        let resource = built_in("v1", "Secret");
        let key = &source.key;
        let found = self.send_for_json(&Exchange::on("get", &resource, key.namespace(), key.name())).await?;
        let is_as_planned = |secret: &Value| {
            secret["metadata"]["uid"] == source.uid() && secret["metadata"]["resourceVersion"] == source.version_text()
        };
        let mut secret =
            found.filter(is_as_planned).ok_or_else(|| Failure::new(Class::Conflict, format!("{key} has changed")))?;
        let data = secret["data"].as_object_mut().map(std::mem::take).unwrap_or_default();
        body["metadata"]["annotations"][marks::COPIED_KEYS] = data.len().to_string().into();
        body["type"] = secret["type"].take();
        body["data"] = data.into();
        Ok(())
    }

    /// A dry-run create gets as far as "already exists" only if permissions, validation and admission all let it.
    async fn would_be_created(&self, resource: &Resource, key: &Key, body: &Value) -> Result<bool, Failure> {
        let mut fresh = body.clone();
        if let Some(metadata) = fresh["metadata"].as_object_mut() {
            metadata.retain(|name, _| name != "uid" && name != "resourceVersion");
        }
        let mut exchange = Exchange {
            body: Some(("application/json", &fresh)),
            ..Exchange::on("create", resource, key.namespace(), "")
        };
        exchange.url += "?dryRun=All&fieldValidation=Strict";
        match self.send(&exchange).await {
            Ok(_) => Ok(true),
            Err(failure) => match failure.class {
                Class::Conflict => Ok(true),
                Class::Throttled(_) | Class::Unreachable | Class::Unavailable | Class::Rejected => Err(failure),
                _ => Ok(false),
            },
        }
    }

    /// Removes our marks with a merge patch. An apply without our fields would remove those from the object too.
    pub async fn unmark(&self, object: &Object) -> WriteResult {
        let key = &object.key;
        let mut patch = Marks::removal();
        patch["metadata"]["uid"] = object.uid().into();
        patch["metadata"]["resourceVersion"] = object.version_text().into();
        let resource = self.resource(key.kind()).await?;
        let exchange = Exchange::on("patch", &resource, key.namespace(), key.name());
        let answer = self.send(&Exchange { body: Some(("application/merge-patch+json", &patch)), ..exchange }).await?;
        answer.map(|answer| object_in(&answer, &resource, key)).transpose()
    }

    /// Deletes this version of this uid. Returns the object if finalizers hold it.
    pub async fn delete(&self, object: &Object) -> WriteResult {
        let key = &object.key;
        let options = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "propagationPolicy": "Background",
            "preconditions": {"uid": object.uid(), "resourceVersion": object.version_text()},
        });
        let resource = self.resource(key.kind()).await?;
        let mut exchange = Exchange::on("delete", &resource, key.namespace(), key.name());
        exchange.body = Some(("application/json", &options));
        let Some(answer) = self.send(&exchange).await? else { return Ok(None) };
        // The answer is a Status, or the object as it last was, unless the object is still terminating.
        if parse_answer(&answer)?["metadata"]["deletionTimestamp"].is_null() {
            return Ok(None);
        }
        object_in(&answer, &resource, key).map(Some)
    }

    pub(super) async fn notify(&self, notice: &Notice) -> Result<(), Failure> {
        let Notice { name, namespace, about, verdict, count } = notice;
        let now = Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true);
        // The API server wants the subject's namespace to be the Event's, even if the subject is a Namespace.
        let mut involved = about.key.reference();
        involved["namespace"] = namespace.as_str().into();
        involved["uid"] = about.uid().into();
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": name, "namespace": namespace},
            "involvedObject": involved,
            "type": "Warning",
            "reason": verdict.reason.to_string(),
            "message": verdict.message[..verdict.message.floor_char_boundary(1024)],
            "source": {"component": "chandler"},
            "count": count,
            "firstTimestamp": now,
            "lastTimestamp": now,
        });
        self.send(&Exchange::apply(&built_in("v1", "Event"), namespace, name, &event)).await.map(drop)
    }
}
