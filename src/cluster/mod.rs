//! The only code that calls the API server. It moves bytes and names failures; the engine decides what follows.

mod account;
mod applying;
mod caller;
mod discovery;
mod dry_run;
mod failure;
mod kubeconfig;
mod lease;
mod login;
mod paging;
mod patching;
mod plugin;
mod reading;
mod reviews;
mod route;
mod secrets;
mod state;
mod writing;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::response::Parts;
use http::{Method, Response};
use http_body_util::BodyExt;
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::{Value, json};

pub use account::Account;
pub use caller::{Caller, CallerError, EDIT_MANAGER, Written};
pub use discovery::Resource;
pub use dry_run::{DryRun, Outcome, Reach};
pub use lease::{Lease, LeaseHolder};
pub use reading::{Page, WatchEnd};
pub use reviews::{Action, Identity};
pub use state::state_name;

use crate::lead::Permit;
use crate::object::{Key, Kind};
use crate::protocol::{Call, Class, Failure, Reply};
use crate::settings::ClusterSettings;
use crate::syntax::json;
use crate::telemetry::ClusterMetrics;
use discovery::Discovery;
use login::Login;
use paging::PageSizes;
use reviews::Reviews;
use secrets::CarriedValues;

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Cluster {
    login: Login,
    /// It has no credentials, and is for [`Caller`]s.
    anonymous: Login,
    bearer: Option<Arc<str>>,
    /// If there is one, nothing is written once it has lapsed.
    permit: Option<Permit>,
    /// Nothing is stored, so a request does not see what an earlier one of its call would have done.
    is_dry_run: bool,
    page_sizes: Arc<PageSizes>,
    discovery: Arc<Discovery>,
    reviews: Arc<Reviews>,
    carried: Arc<CarriedValues>,
    /// The kinds for which a POST has been forbidden. They are created by apply from then on.
    kinds_without_post: Arc<Mutex<HashSet<Kind>>>,
    pub metrics: Arc<ClusterMetrics>,
    instance: Arc<str>,
    /// Where the Lease and the state ConfigMap are.
    namespace: Arc<str>,
    /// Whether the config names the namespace. If not, it is wherever the process happens to run.
    is_namespace_chosen: bool,
    pod_namespace: Arc<str>,
}

/// One HTTP request.
struct Exchange<'a> {
    /// As RBAC knows it, or `discover`.
    verb: &'static str,
    resource: Option<&'a Resource>,
    /// The object's name, if the request is for one.
    name: &'a str,
    url: String,
    /// The content type, and the body.
    body: Option<(&'static str, &'a Value)>,
}

impl Cluster {
    /// Finds the cluster as kubectl does. It makes no request, since the API server may be down.
    pub async fn connect(settings: &ClusterSettings) -> anyhow::Result<Self> {
        let cluster = Self::new(kubeconfig::find()?, settings)?;
        cluster.login.sign_in_if_interactive().await?;
        Ok(cluster)
    }

    /// A hub's client of one member. It counts its requests in `metrics`.
    pub fn of_member(
        kubeconfig: &PathBuf,
        settings: &ClusterSettings,
        metrics: Arc<ClusterMetrics>,
    ) -> anyhow::Result<Self> {
        Ok(Self { metrics, ..Self::new(kubeconfig::read(kubeconfig)?, settings)? })
    }

    /// A client of the API server that `kubeconfig` describes. Its clones share its caches and its metrics.
    pub fn new(mut kubeconfig: kube::Config, settings: &ClusterSettings) -> anyhow::Result<Self> {
        // Retries are the engine's to schedule, and each call has its own deadline.
        kubeconfig.default_retry = false;
        kubeconfig.read_timeout = None;
        kubeconfig.connect_timeout = Some(Duration::from_secs(5));
        let namespace = match &settings.cluster.namespace {
            Some(label) => label.0.as_str().into(),
            None => kubeconfig.default_namespace.as_str().into(),
        };
        let mut bare = kubeconfig.clone();
        bare.auth_info = Default::default();
        bare.headers = Vec::new();
        Ok(Self {
            pod_namespace: kubeconfig.default_namespace.as_str().into(),
            login: Login::new(kubeconfig)?,
            anonymous: Login::new(bare)?,
            bearer: None,
            permit: None,
            is_dry_run: false,
            page_sizes: Arc::default(),
            discovery: Arc::default(),
            carried: Arc::default(),
            kinds_without_post: Arc::default(),
            metrics: Arc::default(),
            reviews: Arc::new(Reviews::new(settings.query.review_cache.0)),
            instance: settings.instance.as_str().into(),
            namespace,
            is_namespace_chosen: settings.cluster.namespace.is_some(),
        })
    }

    pub fn with_permit(&self, permit: Permit) -> Self {
        Self { permit: Some(permit), ..self.clone() }
    }

    /// Makes a call, and passes on its replies: several for a listing, and otherwise one.
    pub async fn call(&self, call: Call, mut reply: impl FnMut(Reply)) {
        let outcome = match call {
            Call::List { spec, selector } => {
                let each = |page: Page| reply(Reply::Page { first: page.first, items: page.objects(&spec.kind) });
                self.list(&spec, selector.as_deref(), each).await.map(Reply::Listed)
            }
            Call::Get(key) => self.get(&key).await.map(Reply::Object),
            Call::Compare { target, data } => self.compare(&target, &data).await,
            Call::Apply { target, body, options } => self.apply(&target, body, options).await,
            Call::Unmark(object) => self.unmark(&object).await.map(Reply::Object),
            Call::Delete(object) => self.delete(&object).await.map(Reply::Object),
            Call::DeleteToRecreate(secret, filling) => {
                self.delete_to_recreate(&secret, &filling).await.map(Reply::Object)
            }
            Call::Remark(object, marks) => self.remark(&object, &marks, json!({})).await.map(Reply::Object),
            Call::Rotate { secret, marks, filling, keys } => self.rotate(&secret, &marks, &filling, keys).await,
            Call::Patch { target, host, write } => self.patch(&target, &host, &write).await.map(Reply::Object),
            Call::SetCondition { target, host, condition } => {
                self.set_condition(&target, &host, condition.as_ref()).await.map(Reply::Object)
            }
            Call::SetRuleStatus(rule, status) => self.set_rule_status(&rule, &status).await.map(Reply::Object),
            Call::Notify(notice) => self.notify(&notice).await.map(|()| Reply::Done),
            Call::SaveState(state) => self.save_state(&state).await.map(|()| Reply::Done),
        };
        reply(outcome.unwrap_or_else(Reply::Failed));
    }

    /// The response, whatever its status, once its headers are in.
    async fn open(&self, exchange: &Exchange<'_>) -> Result<Response<Body>, Failure> {
        let method = match exchange.verb {
            "create" => Method::POST,
            "patch" => Method::PATCH,
            "delete" => Method::DELETE,
            _ => Method::GET,
        };
        let is_metadata_only = exchange.resource.is_some_and(|resource| resource.metadata_only);
        let accept = if !is_metadata_only {
            "application/json"
        } else if exchange.verb == "list" {
            "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
        } else {
            "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
        };
        let mut request = http::Request::builder().method(method).uri(self.url_of(exchange)?).header(ACCEPT, accept);
        request = request.header(USER_AGENT, concat!("chandler/", env!("CARGO_PKG_VERSION")));
        if let Some(token) = &self.bearer {
            request = request.header(AUTHORIZATION, format!("Bearer {token}"));
        }
        let mut bytes = Vec::new();
        if let Some((content_type, body)) = exchange.body {
            request = request.header(CONTENT_TYPE, content_type);
            // The API server reads an apply's body as YAML.
            bytes = json::yaml_safe(body).into_bytes();
        }
        // A plugin may take long, so the permit is checked after it.
        let session = self.login.session().await?;
        if exchange.body.is_some() && self.permit.as_ref().is_some_and(|permit| !permit.is_valid()) {
            return Err(Failure::new(Class::Unreachable, "this process is no longer the writer"));
        }
        let request = request.body(Body::from(bytes)).map_err(|error| Failure::new(Class::Rejected, error))?;
        let timer = self.metrics.api_seconds.with_label_values(&[exchange.verb]).start_timer();
        let response = session.send(request).await;
        timer.observe_duration();
        let code = response.as_ref().map_or(0, |response| response.status().as_u16());
        self.metrics.api_requests.with_label_values(&[exchange.verb, &code.to_string()]).inc();
        response
    }

    /// The whole response, whatever its status.
    async fn exchange(&self, exchange: &Exchange<'_>, deadline: Duration) -> Result<(Parts, Bytes), Failure> {
        self.exchange_within(exchange, deadline, usize::MAX).await?.ok_or_else(failure::unreadable)
    }

    /// None if the body passes `max_bytes`. The rest of it is then not read.
    async fn exchange_within(
        &self,
        exchange: &Exchange<'_>,
        deadline: Duration,
        max_bytes: usize,
    ) -> Result<Option<(Parts, Bytes)>, Failure> {
        let whole = async {
            let (head, mut body) = self.open(exchange).await?.into_parts();
            let mut bytes = Vec::new();
            // Each chunk is let go at once, or a page of a listing would be in memory twice.
            while let Some(frame) = body.frame().await {
                let frame = frame.map_err(|error| failure::of_transport(&error))?;
                if let Some(chunk) = frame.data_ref() {
                    bytes.extend_from_slice(chunk);
                }
                if bytes.len() > max_bytes {
                    return Ok(None);
                }
            }
            Ok(Some((head, bytes.into())))
        };
        let late =
            |_| Failure::new(Class::Unavailable, format!("the API server did not answer in {} s", deadline.as_secs()));
        tokio::time::timeout(deadline, whole).await.map_err(late)?
    }

    /// The body of a successful response, or none if the API server says that this very object does not exist.
    async fn send(&self, exchange: &Exchange<'_>) -> Result<Option<Bytes>, Failure> {
        let (head, bytes) = self.exchange(exchange, TIMEOUT).await?;
        self.body_of(exchange, &head, bytes)
    }

    fn body_of(&self, exchange: &Exchange<'_>, head: &Parts, bytes: Bytes) -> Result<Option<Bytes>, Failure> {
        if head.status.is_success() {
            return Ok(Some(json::rename_raw_marker(bytes)));
        }
        let Some(failure) = failure::of_status(exchange, head, &bytes) else { return Ok(None) };
        if failure.retry_after.is_some() {
            self.metrics.webhook_throttles.inc();
        }
        Err(failure)
    }

    async fn send_for_json(&self, exchange: &Exchange<'_>) -> Result<Option<Value>, Failure> {
        self.send(exchange).await?.map(|bytes| parse_answer(&bytes)).transpose()
    }
}

/// Parses JSON from the API server. A field that passes our limits becomes null.
fn parse_answer(bytes: &[u8]) -> Result<Value, Failure> {
    serde_json::from_slice(bytes).map(json::parse_pruned).map_err(|_| failure::unreadable())
}

impl<'a> Exchange<'a> {
    /// A request for one object.
    fn on(verb: &'static str, resource: &'a Resource, namespace: &str, name: &'a str) -> Self {
        Self { verb, resource: Some(resource), name, url: resource.url(namespace, name), body: None }
    }

    /// A forced server-side apply. Forcing is safe because the body's preconditions say whose object it is.
    fn apply(resource: &'a Resource, namespace: &str, name: &'a str, body: &'a Value) -> Self {
        Self::on("patch", resource, namespace, name).applying(body, crate::object::fields::MANAGER, true)
    }

    fn applying(mut self, body: &'a Value, manager: &str, force: bool) -> Self {
        self.url += &format!("?fieldManager={}&force={force}&fieldValidation=Strict", discovery::escape(manager));
        Self { body: Some(("application/apply-patch+yaml", body)), ..self }
    }

    fn merging(self, patch: &'a Value) -> Self {
        Self { body: Some(("application/merge-patch+json", patch)), ..self }
    }
}

/// For a write whose object is not at the version that it was decided on.
fn has_changed(key: &Key) -> Failure {
    Failure::new(Class::Conflict, format!("{key} has changed"))
}

/// A kind that every API server has, so that it needs no discovery.
fn built_in(api_version: &str, kind: &str) -> Resource {
    let kind = Kind::new(api_version, kind);
    Resource { name: kind.plural().to_owned(), kind, namespaced: true, metadata_only: false }
}
