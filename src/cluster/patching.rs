//! Writes to parts of other people's objects. `drift::patch` says which requests a patch takes.
//!
//! Each request has the host's uid and latest version as its preconditions, so none can create the object.

use std::sync::Arc;

use serde_json::{Value, json};

use super::discovery::{Resource, escape};
use super::reading::object_in;
use super::writing::{WriteResult, timestamp};
use super::{Cluster, Exchange, has_changed};
use crate::drift::patch::{Host, PatchRequest, PatchWrite};
use crate::object::{Condition, Key, Object};
use crate::protocol::{Class, Failure};

impl Cluster {
    pub(super) async fn patch(&self, target: &Key, host: &Object, write: &PatchWrite) -> WriteResult {
        let key = &host.key;
        let resource = self.resource(key.kind()).await?;
        let mut live = self.get_as_mirrored(&resource, host).await?;
        // An answer with only the metadata has an apiVersion of its own.
        live["apiVersion"] = resource.kind.api_version().into();
        let part = Host::new(target, &self.instance, &live);
        let mut written: Option<Arc<Object>> = None;
        for mut request in part.requests(write) {
            let (PatchRequest::Merge(body) | PatchRequest::Apply { body, .. }) = &mut request;
            body["apiVersion"] = resource.kind.api_version().into();
            body["kind"] = resource.kind.name().into();
            body["metadata"]["name"] = key.name().into();
            body["metadata"]["uid"] = host.uid().into();
            body["metadata"]["resourceVersion"] = written.as_deref().unwrap_or(host).version_text().into();
            let mut exchange = Exchange::on("patch", &resource, key.namespace(), key.name());
            exchange = match &request {
                // In a dry run, the requests before it have not given our manager its fields.
                PatchRequest::Apply { body, .. } if self.is_dry_run && written.is_some() => {
                    exchange.applying(body, part.manager(), true)
                }
                PatchRequest::Apply { body, force } => exchange.applying(body, part.manager(), *force),
                PatchRequest::Merge(body) => {
                    exchange.url += &format!("?fieldValidation=Strict&fieldManager={}", escape(part.manager()));
                    exchange.merging(body)
                }
            };
            let answer = self.send(&exchange).await?.ok_or_else(|| has_changed(key))?;
            written = Some(object_in(&answer, &resource, key)?);
        }
        Ok(written)
    }

    /// Sends the whole list, since in many custom kinds it is one value, and an apply would drop the others.
    pub(super) async fn set_condition(
        &self,
        target: &Key,
        host: &Object,
        condition: Option<&Condition>,
    ) -> WriteResult {
        let key = &host.key;
        let resource = self.resource(key.kind()).await?;
        let live = self.get_as_mirrored(&resource, host).await?;
        let ty = target.condition().unwrap_or_default();
        let patch = json!({
            "metadata": {"uid": host.uid(), "resourceVersion": host.version_text()},
            "status": Condition::status_patch(&live, &self.instance, ty, condition, &timestamp()),
        });
        let mut exchange = Exchange::on("patch", &resource, key.namespace(), key.name());
        exchange.url += &format!("/status?fieldManager={}", escape(&Condition::manager(&self.instance, ty)));
        let has_no_conditions = || Failure {
            invalid_fields: vec!["status".to_owned()],
            ..Failure::new(Class::Rejected, format!("a {} has no status.conditions, or does not keep them", key.kind()))
        };
        let answer = match self.send(&exchange.merging(&patch)).await {
            Ok(Some(answer)) => answer,
            Err(failure) if failure.class != Class::KindMissing => return Err(failure),
            // The object was there a moment ago, so it is most likely the subresource that is missing.
            _ => return Err(self.get(key).await?.map_or_else(|| has_changed(key), |_| has_no_conditions())),
        };
        let written = object_in(&answer, &resource, key)?;
        if condition.is_some_and(|condition| !condition.is_in(&written.value(), ty)) {
            return Err(has_no_conditions());
        }
        Ok(Some(written))
    }

    /// The whole object with its managedFields, if it is still the version that the mirror has.
    pub(super) async fn get_as_mirrored(&self, resource: &Resource, object: &Object) -> Result<Value, Failure> {
        let key = &object.key;
        let live = self.send_for_json(&Exchange::on("get", resource, key.namespace(), key.name())).await?;
        let is_same = |live: &Value| {
            live["metadata"]["uid"] == object.uid() && live["metadata"]["resourceVersion"] == object.version_text()
        };
        live.filter(is_same).ok_or_else(|| has_changed(key))
    }
}
