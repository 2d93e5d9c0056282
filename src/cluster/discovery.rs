//! Which URL a kind is served at, if any.

use std::collections::HashMap;

use parking_lot::RwLock;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Cluster, Exchange};
use crate::object::{Detail, Kind};
use crate::protocol::{Class, Failure};
use crate::syntax::json;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Debug, Clone)]
pub struct Resource {
    /// As the API server spells it.
    pub kind: Kind,
    pub name: String,
    pub namespaced: bool,
    pub metadata_only: bool,
}

/// The resources that have been discovered.
#[derive(Default)]
pub struct Discovery(RwLock<HashMap<CacheKey, Resource>>);

/// Kinds are equal whatever their versions, and their resources are not.
#[derive(PartialEq, Eq, Hash)]
struct CacheKey {
    kind: Kind,
    version: String,
    takes_any_version: bool,
    detail: Detail,
}

pub fn escape(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, ESCAPED)
}

fn cache_key(kind: &Kind) -> CacheKey {
    CacheKey {
        kind: kind.clone(),
        version: kind.version().to_owned(),
        takes_any_version: kind.takes_any_version(),
        detail: kind.detail(),
    }
}

fn root(api_version: &str) -> String {
    if api_version.contains('/') { format!("/apis/{api_version}") } else { format!("/api/{api_version}") }
}

impl Resource {
    /// An empty namespace is all of them, and an empty name the collection.
    pub fn url(&self, namespace: &str, name: &str) -> String {
        let mut url = root(self.kind.api_version());
        if !namespace.is_empty() {
            url += &format!("/namespaces/{}", escape(namespace));
        }
        format!("{url}/{}/{}", self.name, escape(name)).trim_end_matches('/').to_owned()
    }

    /// `brokers.eventing.knative.dev`
    pub fn qualified_name(&self) -> String {
        format!("{}.{}", self.name, self.kind.group()).trim_end_matches('.').to_owned()
    }
}

impl Cluster {
    pub async fn resource(&self, kind: &Kind) -> Result<Resource, Failure> {
        let known = self.discovery.0.read().get(&cache_key(kind)).cloned();
        match known {
            Some(resource) => Ok(resource),
            None => self.discover(kind).await,
        }
    }

    /// Asks the API server, whatever is cached. Every listing does, which is how a CRD's arrival or removal is noticed.
    pub(super) async fn discover(&self, kind: &Kind) -> Result<Resource, Failure> {
        let cached_as = cache_key(kind);
        if let Some(resource) = self.find_in(kind.api_version(), kind).await? {
            self.discovery.0.write().insert(cached_as, resource.clone());
            return Ok(resource);
        }
        self.discovery.0.write().remove(&cached_as);
        // Objects that exist under another version must not pass for absent.
        let group = if kind.group().is_empty() {
            None
        } else {
            self.fetch_discovery(format!("/apis/{}", kind.group())).await?
        };
        for version in group.iter().flat_map(|group| json::items(group, "/versions")) {
            let other = json::text(version, "/groupVersion");
            if other == kind.api_version() {
                continue;
            }
            let Some(resource) = self.find_in(other, kind).await? else { continue };
            if !kind.takes_any_version() {
                let message = format!("the cluster serves {kind} as {other}, not {}", kind.api_version());
                return Err(Failure::new(Class::Rejected, message));
            }
            self.discovery.0.write().insert(cached_as, resource.clone());
            return Ok(resource);
        }
        Err(Failure::new(Class::KindMissing, format!("the cluster does not serve {kind}")))
    }

    async fn find_in(&self, api_version: &str, kind: &Kind) -> Result<Option<Resource>, Failure> {
        let Some(listed) = self.fetch_discovery(root(api_version)).await? else { return Ok(None) };
        for entry in json::items(&listed, "/resources") {
            let name = json::text(entry, "/name");
            let served = Kind::new(api_version, json::text(entry, "/kind"));
            let is_subresource = name.contains('/');
            if !is_subresource && (served == *kind || name == kind.plural()) {
                return Ok(Some(Resource {
                    metadata_only: served.is_metadata_only() && !kind.detail().secret_type,
                    kind: served.with_detail(kind.detail()),
                    name: name.to_owned(),
                    namespaced: entry["namespaced"] == true,
                }));
            }
        }
        Ok(None)
    }

    /// Fetches a discovery document. None if the API server has none at the URL.
    async fn fetch_discovery(&self, url: String) -> Result<Option<serde_json::Value>, Failure> {
        let exchange = Exchange { verb: "discover", resource: None, name: "", url, body: None };
        match self.send_for_json(&exchange).await {
            Err(failure) if failure.class == Class::KindMissing => Ok(None),
            answer => answer,
        }
    }
}
