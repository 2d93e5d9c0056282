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
use crate::syntax::json;

/// One write of a patch or a record.
struct Patching<'a> {
    cluster: &'a Cluster,
    resource: &'a Resource,
    target: &'a Key,
    /// The host's, as the mirror has it. Its kind says that the answers are to be read with their parts.
    key: &'a Key,
    /// The whole host, as of the latest answer.
    live: Value,
    /// The same as the mirror would store it, once a request has been made.
    written: Option<Arc<Object>>,
}

impl Patching<'_> {
    fn host(&self) -> Host<'_> {
        Host::new(self.target, &self.cluster.instance, &self.live)
    }

    /// Takes the host as it is now, and returns what it was before.
    fn note_live(&mut self, mut live: Value) -> Value {
        // An answer with only the metadata has an apiVersion of its own.
        live["apiVersion"] = self.resource.kind.api_version().into();
        std::mem::replace(&mut self.live, live)
    }

    /// Returns the host as it was before the last request.
    async fn send_all(&mut self, write: &PatchWrite) -> Result<Value, Failure> {
        let requests = self.host().requests(write);
        let mut before = Value::Null;
        for request in requests {
            before = self.send(request).await?;
        }
        Ok(before)
    }

    /// Returns the host as it was before.
    async fn send(&mut self, mut request: PatchRequest) -> Result<Value, Failure> {
        let key = self.key;
        let (PatchRequest::Merge(body) | PatchRequest::Apply { body, .. }) = &mut request;
        body["apiVersion"] = self.resource.kind.api_version().into();
        body["kind"] = self.resource.kind.name().into();
        for field in ["name", "uid", "resourceVersion"] {
            body["metadata"][field] = self.live["metadata"][field].clone();
        }
        let manager = self.host().manager().to_owned();
        let mut exchange = Exchange::on("patch", self.resource, key.namespace(), key.name());
        exchange = match &request {
            // In a dry run, the requests before it have not given our manager its fields.
            PatchRequest::Apply { body, .. } if self.cluster.is_dry_run && self.written.is_some() => {
                exchange.applying(body, &manager, true)
            }
            PatchRequest::Apply { body, force } => exchange.applying(body, &manager, *force),
            PatchRequest::Merge(body) => {
                exchange.url += &format!("?fieldValidation=Strict&fieldManager={}", escape(&manager));
                exchange.merging(body)
            }
        };
        let answer = self.cluster.send(&exchange).await?.ok_or_else(|| has_changed(key))?;
        self.written = Some(object_in(&answer, self.resource, key)?);
        Ok(self.note_live(parse_whole(key, &answer)?))
    }
}

/// For an answer from which a write is made. A field that was left out for its size would be overwritten.
fn parse_whole(key: &Key, answer: &[u8]) -> Result<Value, Failure> {
    json::parse(answer).map_err(|cause| Failure::new(Class::Rejected, format!("{key} cannot be read whole: {cause}")))
}

impl Cluster {
    pub(super) async fn patch(&self, target: &Key, host: &Object, write: &PatchWrite) -> WriteResult {
        let key = &host.key;
        let resource = self.resource(key.kind()).await?;
        let mut patching =
            Patching { cluster: self, resource: &resource, target, key, live: Value::Null, written: None };
        patching.note_live(self.get_as_mirrored(&resource, host).await?);
        let request_for_entries = patching.host().request_for_entries(write);
        if let Some(request) = request_for_entries {
            patching.send(request).await?;
            // The write was decided on without these entries.
            if matches!(write, PatchWrite::Set { patch, .. } if patching.host().first_conflict(patch).is_some()) {
                return Err(has_changed(key));
            }
        }
        let before_last = patching.send_all(write).await?;
        if write.has_lost_members(&before_last, &patching.live) {
            patching.send_all(write).await?;
        }
        Ok(patching.written)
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
        let live = self.get_unpruned(resource, key).await?;
        let is_same = |live: &Value| {
            live["metadata"]["uid"] == object.uid() && live["metadata"]["resourceVersion"] == object.version_text()
        };
        live.filter(is_same).ok_or_else(|| has_changed(key))
    }

    pub(super) async fn get_unpruned(&self, resource: &Resource, key: &Key) -> Result<Option<Value>, Failure> {
        let answer = self.send(&Exchange::on("get", resource, key.namespace(), key.name())).await?;
        answer.map(|answer| parse_whole(key, &answer)).transpose()
    }
}
