//! Which URL a kind is served at, if any.

use std::collections::HashMap;

use parking_lot::RwLock;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Cluster, Exchange};
use crate::object::Kind;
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

/// By kind, version, and whether another version will do.
#[derive(Default)]
pub struct Discovery(RwLock<HashMap<(Kind, String, bool), Resource>>);

pub fn escape(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, ESCAPED)
}

fn id_of(kind: &Kind) -> (Kind, String, bool) {
    (kind.clone(), kind.version().to_owned(), kind.takes_any_version())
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
    pub(super) async fn resource(&self, kind: &Kind) -> Result<Resource, Failure> {
        let known = self.discovery.0.read().get(&id_of(kind)).cloned();
        match known {
            Some(resource) => Ok(resource),
            None => self.discover(kind).await,
        }
    }

    /// Asks afresh. Every listing does, which is how a CRD's arrival or removal is noticed.
    pub(super) async fn discover(&self, kind: &Kind) -> Result<Resource, Failure> {
        let id = id_of(kind);
        if let Some(resource) = self.find_in(kind.api_version(), kind).await? {
            self.discovery.0.write().insert(id, resource.clone());
            return Ok(resource);
        }
        self.discovery.0.write().remove(&id);
        // Objects that exist under another version must not pass for absent.
        let group = if kind.group().is_empty() { None } else { self.ask(format!("/apis/{}", kind.group())).await? };
        for version in group.iter().flat_map(|group| json::items(group, "/versions")) {
            let other = json::text(version, "/groupVersion");
            let found = if other == kind.api_version() { None } else { self.find_in(other, kind).await? };
            if let Some(resource) = found {
                if kind.takes_any_version() {
                    self.discovery.0.write().insert(id, resource.clone());
                    return Ok(resource);
                }
                return Err(Failure::new(
                    Class::Rejected,
                    format!("the cluster serves {kind} as {other}, not {}", kind.api_version()),
                ));
            }
        }
        Err(Failure::new(Class::KindMissing, format!("the cluster does not serve {kind}")))
    }

    async fn find_in(&self, api_version: &str, kind: &Kind) -> Result<Option<Resource>, Failure> {
        let listed = self.ask(root(api_version)).await?;
        Ok(listed.iter().flat_map(|listed| json::items(listed, "/resources")).find_map(|entry| {
            let (name, served) = (json::text(entry, "/name"), Kind::new(api_version, json::text(entry, "/kind")));
            (!name.contains('/') && (served == *kind || name == kind.plural())).then(|| Resource {
                metadata_only: served.is_metadata_only(),
                kind: served,
                name: name.to_owned(),
                namespaced: entry["namespaced"] == true,
            })
        }))
    }

    async fn ask(&self, url: String) -> Result<Option<serde_json::Value>, Failure> {
        match self.send_for_json(&Exchange { verb: "discover", resource: None, name: "", url, body: None }).await {
            Err(failure) if failure.class == Class::KindMissing => Ok(None),
            answer => answer,
        }
    }
}
