//! The objects of the event mesh, parsed once. Any field may be missing.

use serde_json::Value;
use url::Url;

use super::filter::{Attributes, Filter};
use super::roles::Role;
use crate::object::{Key, Kind, Object};
use crate::syntax::json::{items, text};

#[derive(Debug, PartialEq)]
pub struct Part {
    pub role: Role,
    /// As the object spells it, since a discovered kind is known only by its resource.
    pub kind_name: String,
    /// The Broker or Channel that it belongs to, reads from, sends to, or backs.
    pub hub: Option<Key>,
    pub detail: Detail,
}

#[derive(Debug, PartialEq)]
pub enum Detail {
    Hub,
    /// With the types that its status declares.
    Source(Vec<String>),
    EventType(EventType),
    Route(Route),
}

#[derive(Debug, PartialEq)]
pub struct EventType {
    pub attributes: Attributes,
    pub schema_url: String,
    pub schema_data: String,
    pub description: String,
}

/// A Trigger or a Subscription.
#[derive(Debug, PartialEq)]
pub struct Route {
    pub filter: Filter,
    /// What the subscriber may be, likeliest first. Empty for a URI outside the cluster.
    pub subscriber: Vec<Key>,
    /// A host of two labels: `example.com` looks like a Service too.
    pub may_be_outside: bool,
}

impl EventType {
    pub fn ty(&self) -> &str {
        self.attributes.get("type").and_then(Option::as_deref).unwrap_or_default()
    }

    /// v1beta2 has a field for each attribute, and v1beta3 a list of them.
    fn parse(spec: &Value) -> Self {
        let listed = |name: &str| {
            items(spec, "/attributes")
                .iter()
                .find(|entry| entry["name"] == name)
                .map_or("", |entry| text(entry, "/value"))
        };
        let either = |field: &str, name: &str| text_or(spec, field, listed(name)).trim().to_owned();
        // A value with braces is a template.
        let fixed = |value: String| Some(value).filter(|value| !value.is_empty() && !value.contains('{'));
        let required = items(spec, "/attributes").iter().filter(|entry| entry["required"] == true);
        let mut attributes: Attributes =
            required.map(|entry| (text(entry, "/name").to_owned(), fixed(text(entry, "/value").to_owned()))).collect();
        for name in ["type", "source", "id", "specversion"] {
            attributes.insert(name.to_owned(), fixed(either(&format!("/{name}"), name)));
        }
        let description = text(spec, "/description").trim().to_owned();
        Self {
            attributes,
            schema_url: either("/schema", "dataschema"),
            schema_data: either("/schemaData", "schemadata"),
            description,
        }
    }
}

/// The string at a JSON pointer, or the fallback if that is missing or empty.
fn text_or<'a>(value: &'a Value, pointer: &str, fallback: &'a str) -> &'a str {
    match text(value, pointer) {
        "" => fallback,
        found => found,
    }
}

/// The key that a KReference names. Its defaults are the referrer's namespace, and a Broker.
fn referent(reference: &Value, home: &str) -> Option<Key> {
    let or = |field: &str, fallback| text_or(reference, field, fallback);
    let by_group = match text(reference, "/group") {
        "" => None,
        group => Some(format!("{group}/v1")),
    };
    let default_version = by_group.as_deref().unwrap_or(Kind::broker().api_version());
    let kind = Kind::new(or("/apiVersion", default_version), or("/kind", "Broker"));
    Key::checked(&kind, or("/namespace", home), text(reference, "/name")).ok()
}

fn route(filter: Filter, destination: &Value, home: &str) -> Route {
    if let Some(key) = referent(&destination["ref"], home) {
        return Route { filter, subscriber: vec![key], may_be_outside: false };
    }
    let url = Url::parse(text(destination, "/uri")).ok();
    let labels: Vec<&str> = url.as_ref().and_then(Url::host_str).unwrap_or_default().split('.').collect();
    // A bare name would be resolved from the dispatcher's namespace, so it is no Service of the team's.
    let ([name, namespace] | [name, namespace, "svc", ..]) = labels[..] else {
        return Route { filter, subscriber: Vec::new(), may_be_outside: true };
    };
    // A Knative Service has a plain one of its name, which may lack its labels.
    let kinds = ["v1", "serving.knative.dev/v1"].map(|api_version| Kind::new(api_version, "Service"));
    let subscriber = kinds.iter().filter_map(|kind| Key::checked(kind, namespace, name).ok()).collect();
    Route { filter, subscriber, may_be_outside: labels.len() == 2 }
}

impl Part {
    pub fn parse(role: Role, object: &Object) -> Self {
        let value = object.value();
        let home = object.key.namespace();
        let spec = &value["spec"];
        let named_broker = || Key::checked(Kind::broker(), home, text(spec, "/broker")).ok();
        let route = |filter| Detail::Route(route(filter, &spec["subscriber"], home));
        let (hub, detail) = match role {
            Role::Broker => (None, Detail::Hub),
            Role::Channel => {
                let owner_channel =
                    items(&value, "/metadata/ownerReferences").iter().find(|owner| owner["kind"] == "Channel");
                (owner_channel.and_then(|owner| referent(owner, home)), Detail::Hub)
            }
            Role::EventType => {
                (referent(&spec["reference"], home).or_else(named_broker), Detail::EventType(EventType::parse(spec)))
            }
            Role::Trigger => {
                // Knative's webhook fills the name in, so only a manifest lacks it.
                let is_unnamed = text(spec, "/broker").is_empty();
                let broker = match referent(&spec["brokerRef"], home).or_else(named_broker) {
                    None if is_unnamed => Some(Key::new(Kind::broker(), home, "default")),
                    broker => broker,
                };
                (broker, route(Filter::of_trigger(spec)))
            }
            Role::Subscription => (referent(&spec["channel"], home), route(Filter::All(Vec::new()))),
            Role::Source => {
                let declared =
                    items(&value, "/status/ceAttributes").iter().map(|entry| text(entry, "/type").to_owned());
                (referent(&spec["sink"]["ref"], home), Detail::Source(declared.filter(|ty| !ty.is_empty()).collect()))
            }
        };
        Self { role, kind_name: text(&value, "/kind").to_owned(), hub, detail }
    }
}
