//! Where events are sent: a reference or a URI, and what the mirror knows of the object behind it.

use std::sync::Arc;

use serde_json::Value;
use url::Url;

use crate::catalog::roles::is_flow;
use crate::object::{Key, Kind, Object};
use crate::protocol::component::KUBERNETES_ID;
use crate::syntax::json::text;
use crate::tracking::View;

#[derive(Debug, PartialEq)]
pub struct Destination {
    /// What it may be, likeliest first. Empty for a URI outside the cluster.
    pub candidates: Vec<Key>,
    /// The URI, if it may lead outside the cluster. With a host of two labels, `example.com` looks like a Service too.
    pub outside: Option<String>,
}

/// What is known of a destination.
pub enum Subscriber {
    /// With the value of its `backstage.io/kubernetes-id` label.
    Labelled(Key, String),
    Unlabelled(Key),
    Missing(Key),
    /// A URI outside the cluster, or a kind that is not mirrored.
    OutOfSight,
}

/// The string at a JSON pointer, or the fallback if that is missing or empty.
pub fn text_or<'a>(value: &'a Value, pointer: &str, fallback: &'a str) -> &'a str {
    match text(value, pointer) {
        "" => fallback,
        found => found,
    }
}

/// The key that a KReference names. Its defaults are the referrer's namespace, and a Broker.
pub fn referent(reference: &Value, home: &str) -> Option<Key> {
    let or = |field: &str, fallback| text_or(reference, field, fallback);
    let by_group = match text(reference, "/group") {
        "" => None,
        group => Some(format!("{group}/v1")),
    };
    let default_version = by_group.as_deref().unwrap_or(Kind::broker().api_version());
    let kind = Kind::new(or("/apiVersion", default_version), or("/kind", "Broker"));
    Key::checked(&kind, or("/namespace", home), text(reference, "/name")).ok()
}

/// The object that a destination refers to, or the Broker whose address it has.
pub fn addressee(destination: &Value, home: &str) -> Option<Key> {
    referent(&destination["ref"], home).or_else(|| {
        let url = Url::parse(text(destination, "/uri")).ok()?;
        let labels: Vec<&str> = url.host_str()?.split('.').collect();
        let (["broker-ingress" | "kafka-broker-ingress", _]
        | ["broker-ingress" | "kafka-broker-ingress", _, "svc", ..]) = labels[..]
        else {
            return None;
        };
        let (namespace, name) = url.path().trim_matches('/').split_once('/')?;
        Key::checked(Kind::broker(), namespace, name).ok()
    })
}

impl Destination {
    pub fn parse(destination: &Value, home: &str) -> Self {
        if let Some(key) = addressee(destination, home) {
            return Self { candidates: vec![key], outside: None };
        }
        let uri = text(destination, "/uri");
        let url = Url::parse(uri).ok();
        let labels: Vec<&str> = url.as_ref().and_then(Url::host_str).unwrap_or_default().split('.').collect();
        let outside = if uri.is_empty() { None } else { Some(uri.to_owned()) };
        // A bare name would be resolved from the dispatcher's namespace, so it is no Service of the team's.
        let ([name, namespace] | [name, namespace, "svc", ..]) = labels[..] else {
            return Self { candidates: Vec::new(), outside };
        };
        // A Knative Service has a plain one of its name, which may lack its labels.
        let kinds = ["v1", "serving.knative.dev/v1"].map(|api_version| Kind::new(api_version, "Service"));
        let candidates = kinds.iter().filter_map(|kind| Key::checked(kind, namespace, name).ok()).collect();
        Self { candidates, outside: if labels.len() == 2 { outside } else { None } }
    }

    pub fn is_given(&self) -> bool {
        !self.candidates.is_empty() || self.outside.is_some()
    }

    /// The objects that it may be. A URI can stand for two.
    pub fn objects(&self, view: &mut View<'_>) -> Vec<Arc<Object>> {
        self.candidates.iter().filter_map(|key| mirrored(key, view)).collect()
    }

    pub fn resolve(&self, view: &mut View<'_>) -> Subscriber {
        let found = self.objects(view);
        let labelled = found.iter().find_map(|object| Some((object, id_of(object)?)));
        match (labelled, found.first(), self.candidates.first()) {
            (Some((object, id)), ..) => Subscriber::Labelled(object.key.clone(), id.to_owned()),
            (None, Some(object), _) => Subscriber::Unlabelled(object.key.clone()),
            // There is no such namespace, so it is a host outside.
            (None, None, Some(key))
                if self.outside.is_some() && !matches!(view.get(&Key::of_namespace(key.namespace())), Ok(Some(_))) =>
            {
                Subscriber::OutOfSight
            }
            // The catalog is served without flows where they may not be listed.
            (None, None, Some(key)) if is_flow(key.kind()) && !view.is_listed(key.kind()) => Subscriber::OutOfSight,
            (None, None, Some(key)) if view.mirrors(key.kind()) => Subscriber::Missing(key.clone()),
            _ => Subscriber::OutOfSight,
        }
    }

    /// The object that it stands for, which need not exist. None for an address outside the cluster.
    pub fn key(&self, view: &mut View<'_>) -> Option<Key> {
        match self.resolve(view) {
            Subscriber::Labelled(key, _) | Subscriber::Unlabelled(key) | Subscriber::Missing(key) => Some(key),
            Subscriber::OutOfSight if self.outside.is_none() => self.candidates.first().cloned(),
            Subscriber::OutOfSight => None,
        }
    }
}

pub fn mirrored(key: &Key, view: &mut View<'_>) -> Option<Arc<Object>> {
    if view.mirrors(key.kind()) { view.get(key).ok().flatten() } else { None }
}

pub fn id_of(object: &Object) -> Option<&str> {
    object.labels.get(KUBERNETES_ID).filter(|id| !id.is_empty())
}
