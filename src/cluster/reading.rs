//! Lists and GETs, and the relay's watch.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use super::discovery::{Resource, escape};
use super::{Cluster, Exchange, failure, parse_answer};
use crate::object::{Key, Kind, KindSpec, Object, Version};
use crate::protocol::{Class, Failure};
use crate::syntax::{LeanObject, Malformed, json};

const PAGE_TIMEOUT: Duration = Duration::from_mins(1);
/// How often a listing starts over when its continue token has expired.
const MAX_RESTARTS: usize = 3;
/// How long after its timeout a watch that has not ended counts as dead.
const WATCH_GRACE: Duration = Duration::from_secs(5);

pub struct Page<'a> {
    /// Whether the listing starts, or starts over, with this page. Any earlier pages are then void.
    pub first: bool,
    items: Vec<&'a RawValue>,
    resource: &'a Resource,
}

impl Page<'_> {
    /// The listed kind, as the API server spells it.
    pub fn kind(&self) -> &Kind {
        &self.resource.kind
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.items.iter().map(|raw| with_type_names(json::parse_pruned(raw), self.resource))
    }

    pub(super) fn objects(&self, kind: &Kind) -> Vec<Arc<Object>> {
        let mut objects = Vec::new();
        for raw in &self.items {
            match object_of(raw, self.resource, kind) {
                Ok(object) => objects.push(Arc::new(object)),
                Err(error) => tracing::warn!(%error, "skipped a listed object"),
            }
        }
        objects
    }
}

/// Members of a list lack `apiVersion` and `kind`, and metadata-only answers have their own.
fn with_type_names(mut value: Value, resource: &Resource) -> Value {
    if value.is_object() {
        value["apiVersion"] = resource.kind.api_version().into();
        value["kind"] = resource.kind.name().into();
    }
    value
}

fn object_of(raw: &RawValue, resource: &Resource, kind: &Kind) -> Result<Object, Malformed> {
    let mut lean = LeanObject::parse(raw.get().as_bytes());
    if let Some(LeanObject { tree, .. }) = &mut lean {
        tree.set("apiVersion", resource.kind.api_version());
        tree.set("kind", resource.kind.name());
    }
    Object::read(kind, lean, || Ok(with_type_names(json::parse_pruned(raw), resource)))
}

/// The object in an answer about one key.
pub(super) fn object_in(answer: &[u8], resource: &Resource, key: &Key) -> Result<Arc<Object>, Failure> {
    let raw = serde_json::from_slice(answer).map_err(|_| failure::unreadable())?;
    match object_of(raw, resource, key.kind()) {
        Ok(object) if object.key == *key => Ok(Arc::new(object)),
        _ => Err(failure::unreadable()),
    }
}

fn selector_parameter(selector: Option<&str>) -> String {
    selector.map(|selector| format!("&labelSelector={}", escape(selector))).unwrap_or_default()
}

#[derive(Debug)]
pub enum WatchEnd {
    /// At its timeout, as asked. It can be resumed.
    Expired,
    /// The receiver asked to stop.
    Stopped,
    /// The connection stayed open past the timeout, so events may be stuck in it.
    Silent,
    Broken(Failure),
}

impl Cluster {
    /// Passes on each page, and returns the version that the whole listing is as of.
    pub async fn list(
        &self,
        spec: &KindSpec,
        selector: Option<&str>,
        mut each: impl FnMut(Page<'_>),
    ) -> Result<Option<Version>, Failure> {
        // Without `items`, an answer must not pass for an empty list.
        #[derive(Deserialize)]
        struct ListAnswer<'a> {
            metadata: Value,
            #[serde(borrow, deserialize_with = "Option::deserialize")]
            items: Option<Vec<&'a RawValue>>,
        }
        let resource = self.discover(&spec.kind).await?;
        let mut token = String::new();
        let mut restarts = 0;
        let mut paging = self.page_sizes.begin(&spec.kind);
        loop {
            let mut exchange = Exchange::on("list", &resource, "", "");
            exchange.url += &format!("?limit={}{}", paging.objects, selector_parameter(selector));
            if !token.is_empty() {
                exchange.url += &format!("&continue={}", escape(&token));
            }
            let Some((head, bytes)) = self.exchange_within(&exchange, PAGE_TIMEOUT, paging.max_bytes()).await? else {
                paging.note_page_too_large();
                continue;
            };
            let bytes = match self.body_of(&exchange, &head, bytes) {
                Err(failure) if failure.class == Class::Conflict && restarts < MAX_RESTARTS => {
                    token.clear();
                    restarts += 1;
                    continue;
                }
                // Discovery has just said that it is served, and a kind that is not has no objects.
                Err(failure) if failure.class == Class::KindMissing => {
                    return Err(Failure { class: Class::Unavailable, ..failure });
                }
                answer => answer?.ok_or_else(failure::unreadable)?,
            };
            // A page takes long enough to parse that probes must not wait behind it.
            let metadata = tokio::task::block_in_place(|| {
                let list: ListAnswer<'_> = serde_json::from_slice(&bytes).map_err(|_| failure::unreadable())?;
                let items = list.items.unwrap_or_default();
                paging.note_page(items.len(), bytes.len());
                each(Page { first: token.is_empty(), items, resource: &resource });
                Ok::<_, Failure>(list.metadata)
            })?;
            token = json::text(&metadata, "/continue").to_owned();
            if token.is_empty() {
                self.page_sizes.end(&spec.kind, &paging);
                return Ok(Version::parse(json::text(&metadata, "/resourceVersion")));
            }
        }
    }

    pub async fn get(&self, key: &Key) -> Result<Option<Arc<Object>>, Failure> {
        let resource = self.resource(key.kind()).await?;
        // No such object can exist, and its URL would mean something else.
        if resource.namespaced == key.namespace().is_empty() {
            return Ok(None);
        }
        let answer = self.send(&Exchange::on("get", &resource, key.namespace(), key.name())).await?;
        answer.map(|answer| object_in(&answer, &resource, key)).transpose()
    }

    /// Passes on each event's type and object, and keeps `version` at the last one seen. `each` returns whether to go on.
    pub async fn watch(
        &self,
        kind: &Kind,
        selector: Option<&str>,
        version: &mut Version,
        timeout: Duration,
        mut each: impl FnMut(&str, Value) -> bool,
    ) -> WatchEnd {
        let whole = async {
            let resource = self.resource(kind).await?;
            let mut exchange = Exchange::on("watch", &resource, "", "");
            let from = version.as_str();
            let seconds = timeout.as_secs();
            exchange.url += &format!(
                "?watch=true&allowWatchBookmarks=true&resourceVersion={from}&timeoutSeconds={seconds}{}",
                selector_parameter(selector)
            );
            let (head, body) = self.open(&exchange).await?.into_parts();
            if !head.status.is_success() {
                let bytes = body.collect_bytes().await.unwrap_or_default();
                return Err(failure::of_status(&exchange, &head, &bytes).unwrap_or_else(failure::unreadable));
            }
            let bytes = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
            let mut lines = FramedRead::new(bytes, LinesCodec::new_with_max_length(64 << 20));
            while let Some(line) = lines.next().await {
                let line =
                    line.map_err(|error| Failure::new(Class::Unavailable, format!("the watch broke: {error}")))?;
                let mut event = parse_answer(&json::rename_raw_marker(line.into()))?;
                let object = json::take(&mut event, "object");
                let ty = json::text(&event, "/type");
                if ty == "ERROR" {
                    return Err(Failure::new(Class::Conflict, json::text(&object, "/message")));
                }
                if let Some(seen) = Version::parse(json::text(&object, "/metadata/resourceVersion")) {
                    *version = seen;
                }
                if ty != "BOOKMARK" && !each(ty, with_type_names(object, &resource)) {
                    return Ok(WatchEnd::Stopped);
                }
            }
            Ok(WatchEnd::Expired)
        };
        match tokio::time::timeout(timeout + WATCH_GRACE, whole).await {
            Ok(Ok(end)) => end,
            Ok(Err(failure)) => WatchEnd::Broken(failure),
            Err(_) => WatchEnd::Silent,
        }
    }
}
