//! Changes of marks and releases of targets, each under preconditions, and what is said in Rules and Kubernetes Events.

use std::sync::Arc;

use chrono::{SecondsFormat, Utc};
use serde_json::{Value, json};

use super::reading::object_in;
use super::{Cluster, Exchange, built_in, parse_answer};
use crate::object::{Marks, Object};
use crate::protocol::{Failure, Notice, RuleStatus};

/// What the key holds after a write.
pub(super) type WriteResult = Result<Option<Arc<Object>>, Failure>;

pub(super) fn timestamp() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true)
}

impl Cluster {
    /// Removes our marks with a merge patch. An apply without our fields would remove those from the object too.
    pub(super) async fn unmark(&self, object: &Object) -> WriteResult {
        self.merge_into(object, Marks::removal(), "").await
    }

    /// Sets our marks, along with whatever the merge patch has.
    pub(super) async fn remark(&self, object: &Object, marks: &Marks, mut patch: Value) -> WriteResult {
        marks.write(&object.key, &mut patch);
        self.merge_into(object, patch, "").await
    }

    pub(super) async fn set_rule_status(&self, rule: &Object, status: &RuleStatus) -> WriteResult {
        self.merge_into(rule, json!({"status": status}), "/status").await
    }

    async fn merge_into(&self, object: &Object, mut patch: Value, subresource: &str) -> WriteResult {
        let key = &object.key;
        patch["metadata"]["uid"] = object.uid().into();
        patch["metadata"]["resourceVersion"] = object.version_text().into();
        let resource = self.resource(key.kind()).await?;
        let mut exchange = Exchange::on("patch", &resource, key.namespace(), key.name());
        exchange.url += subresource;
        let answer = self.send(&exchange.merging(&patch)).await?;
        answer.map(|answer| object_in(&answer, &resource, key)).transpose()
    }

    /// Deletes this version of this uid. Returns the object if finalizers hold it.
    pub(super) async fn delete(&self, object: &Object) -> WriteResult {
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
        let now = timestamp();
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
