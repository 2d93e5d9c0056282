//! Writes on somebody's behalf. They carry that person's token, and none of the worker's credentials.

use std::sync::Arc;

use serde_json::{Value, json};

use super::discovery::Resource;
use super::{Cluster, Exchange, TIMEOUT, parse_answer};
use crate::object::{Key, KindSpec};
use crate::protocol::{Class, Failure};

pub const EDIT_MANAGER: &str = "kubectl-edit";

pub struct Caller(Cluster);

/// What a write was for, and what the API server answered.
pub struct Written {
    pub spec: KindSpec,
    pub key: Key,
    pub answer: Value,
}

pub enum CallerError {
    /// The API server's status code, and its Status.
    Answered(u16, Value),
    Failed(Failure),
}

impl From<Failure> for CallerError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Cluster {
    pub fn as_caller(&self, token: &Arc<str>) -> Caller {
        let login = self.anonymous.clone();
        let bearer = Some(token.clone());
        Caller(Self { login, bearer, discovery: Arc::default(), ..self.clone() })
    }
}

impl Caller {
    /// Applies an object as `kubectl apply --server-side` does, under the same field manager.
    pub async fn apply(&self, key: &Key, object: &Value, dry_run: bool, force: bool) -> Result<Written, CallerError> {
        let (resource, key) = self.locate(key).await?;
        let mut exchange =
            Exchange::on("patch", &resource, key.namespace(), key.name()).applying(object, "kubectl", force);
        if dry_run {
            exchange.url += "&dryRun=All";
        }
        self.write(&exchange, &resource, &key).await
    }

    /// Sends a merge patch under the field manager of `kubectl edit`, which leaves the same owners as that does.
    pub async fn edit(&self, key: &Key, patch: &Value, dry_run: bool) -> Result<Written, CallerError> {
        let (resource, key) = self.locate(key).await?;
        let mut exchange = Exchange::on("patch", &resource, key.namespace(), key.name()).merging(patch);
        exchange.url += &parameters(EDIT_MANAGER, dry_run);
        self.write(&exchange, &resource, &key).await
    }

    /// As `kubectl create`, which never changes an object that exists.
    pub async fn create(&self, key: &Key, object: &Value, dry_run: bool) -> Result<Written, CallerError> {
        let (resource, key) = self.locate(key).await?;
        let mut exchange = Exchange::on("create", &resource, key.namespace(), "");
        exchange.url += &parameters("kubectl-create", dry_run);
        exchange.body = Some(("application/json", object));
        self.write(&exchange, &resource, &key).await
    }

    /// With a uid, another object of the same name is not deleted.
    pub async fn delete(&self, key: &Key, uid: Option<&str>, dry_run: bool) -> Result<Written, CallerError> {
        let (resource, key) = self.locate(key).await?;
        let options = json!({
            "propagationPolicy": "Background",
            "dryRun": dry_run.then_some(["All"]),
            "preconditions": {"uid": uid},
        });
        let mut exchange = Exchange::on("delete", &resource, key.namespace(), key.name());
        exchange.body = Some(("application/json", &options));
        self.write(&exchange, &resource, &key).await
    }

    /// Like kubectl, it ignores the namespace of a cluster-scoped object. Unlike it, it has no default for the others.
    async fn locate(&self, key: &Key) -> Result<(Resource, Key), Failure> {
        let resource = self.0.resource(key.kind()).await?;
        if resource.namespaced && key.namespace().is_empty() {
            return Err(Failure::new(Class::Rejected, format!("a {} needs a namespace", resource.kind.name())));
        }
        let key = Key::new(&resource.kind, if resource.namespaced { key.namespace() } else { "" }, key.name());
        Ok((resource, key))
    }

    async fn write(&self, exchange: &Exchange<'_>, resource: &Resource, key: &Key) -> Result<Written, CallerError> {
        let (head, bytes) = self.0.exchange(exchange, TIMEOUT).await?;
        let answer = parse_answer(&bytes)?;
        if !head.status.is_success() {
            return Err(CallerError::Answered(head.status.as_u16(), answer));
        }
        let spec = KindSpec::read(&resource.kind).served_as(Some(resource.name.clone()));
        Ok(Written { spec, key: key.clone(), answer })
    }
}

fn parameters(manager: &str, dry_run: bool) -> String {
    format!("?fieldManager={manager}&fieldValidation=Strict{}", if dry_run { "&dryRun=All" } else { "" })
}
