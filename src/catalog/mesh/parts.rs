//! The objects of the event mesh, parsed once. Any field may be missing.

use std::sync::Arc;

use serde_json::Value;

use super::destination::{Destination, addressee, referent, text_or};
use super::sending::{SENDS, Sending};
use super::{EventType, Flow};
use crate::catalog::filter::Filter;
use crate::catalog::roles::{Role, Roles, is_flow};
use crate::object::{Key, Kind, Object, Selector};
use crate::syntax::json::{items, text};

#[derive(Debug, PartialEq)]
pub struct Part {
    pub role: Role,
    /// As the object spells it, since a discovered kind is known only by its resource.
    pub kind_name: String,
    /// The Broker or Channel that it belongs to, reads from, sends to, or backs. For plumbing, its controller.
    pub hub: Option<Key>,
    pub detail: Detail,
    pub sending: Sending,
}

#[derive(Debug, PartialEq)]
pub enum Detail {
    /// With its address, which is empty until it has one.
    Hub(String),
    /// With the workloads that it sends for.
    Source(Vec<Workload>),
    EventType(Arc<EventType>),
    Route(Route),
    Flow(Flow),
    /// A Service or the like, whose annotation says what it sends.
    Sender,
    /// What Knative makes to carry out a Broker, a Trigger or a flow. It is shown nowhere.
    Plumbing,
}

/// A Trigger or a Subscription.
#[derive(Debug, PartialEq)]
pub struct Route {
    pub filter: Filter,
    pub subscriber: Destination,
    /// What gets the events unchanged, and may be a hub.
    pub onward: Option<Key>,
}

#[derive(Debug, PartialEq)]
pub enum Workload {
    Named(Key),
    /// Those of a kind in a namespace.
    Selected(Kind, String, Selector),
}

fn owners<'a>(object: &'a Value, home: &'a str) -> impl Iterator<Item = (&'a Value, Key)> {
    items(object, "/metadata/ownerReferences").iter().filter_map(move |owner| Some((owner, referent(owner, home)?)))
}

fn controller(object: &Value, home: &str) -> Option<Key> {
    owners(object, home).find(|(owner, _)| owner["controller"] == true).map(|(_, key)| key)
}

/// A SinkBinding's subject, and any Source's owners.
fn workloads_of_source(source: &Value, home: &str) -> Vec<Workload> {
    let subject = &source["spec"]["subject"];
    let selected = || {
        let kind = Kind::checked(text(subject, "/apiVersion"), text(subject, "/kind")).ok()?;
        let selector = Selector::parse(&subject.get("selector")?.to_string()).ok()?;
        Some(Workload::Selected(kind, text_or(subject, "/namespace", home).to_owned(), selector))
    };
    let subject = referent(subject, home).map(Workload::Named).or_else(selected);
    subject.into_iter().chain(owners(source, home).map(|(_, owner)| Workload::Named(owner))).collect()
}

fn route(filter: Filter, spec: &Value, home: &str) -> Route {
    let subscriber = Destination::parse(&spec["subscriber"], home);
    // A Subscription without a subscriber hands its events to its `reply`.
    let onward = addressee(&spec[if subscriber.is_given() { "subscriber" } else { "reply" }], home);
    Route { filter, subscriber, onward: onward.filter(|onward| onward.kind().name() != "Service") }
}

impl Part {
    /// None for an object that plays no part.
    pub fn parse(object: &Object, roles: &Roles) -> Option<Self> {
        let key = &object.key;
        let role = roles.of(key.kind())?;
        if role == Role::Workload && !object.mentions(SENDS) {
            return None;
        }
        let value = object.value();
        let home = key.namespace();
        let spec = &value["spec"];
        let part = |hub, detail, sending| {
            Some(Self { role, kind_name: text(&value, "/kind").to_owned(), hub, detail, sending })
        };
        let controller = controller(&value, home);
        let is_controlled_in = |group: &str| controller.as_ref().is_some_and(|owner| owner.kind().group() == group);
        let sending_to = |sink: Option<Key>| Sending::annotated(&value, home, sink.into_iter().collect());
        let named_broker = || Key::checked(Kind::broker(), home, text(spec, "/broker")).ok();
        let address = || text(&value, "/status/address/url").to_owned();
        match role {
            Role::Broker => part(None, Detail::Hub(address()), Sending::default()),
            Role::EventType => {
                let hub = referent(&spec["reference"], home).or_else(named_broker);
                let ty = EventType::parse(key, &value, hub.as_ref());
                part(hub, Detail::EventType(ty.into()), Sending::default())
            }
            // Serving copies a Knative Service's annotations to what it makes for it.
            Role::Workload if is_controlled_in("serving.knative.dev") => None,
            Role::Workload => {
                let sending = sending_to(None);
                if sending.types.is_empty() { None } else { part(None, Detail::Sender, sending) }
            }
            _ if controller.as_ref().is_some_and(has_plumbing) => {
                part(controller.clone(), Detail::Plumbing, Sending::default())
            }
            Role::Channel => {
                let front = owners(&value, home).map(|(_, owner)| owner).find(|owner| owner.kind().name() == "Channel");
                part(front, Detail::Hub(address()), Sending::default())
            }
            Role::Trigger => {
                // Knative's webhook fills the name in, so only a manifest lacks it.
                let is_unnamed = text(spec, "/broker").is_empty();
                let broker = match referent(&spec["brokerRef"], home).or_else(named_broker) {
                    None if is_unnamed => Some(Key::new(Kind::broker(), home, "default")),
                    broker => broker,
                };
                part(broker.clone(), Detail::Route(route(Filter::of_trigger(spec), spec, home)), sending_to(broker))
            }
            Role::Subscription => {
                let route = route(Filter::All(Vec::new()), spec, home);
                let mut replies = sending_to(addressee(&spec["reply"], home));
                if route.subscriber.is_given() && route.onward.is_none() {
                    replies = replies.open_if_silent();
                }
                part(referent(&spec["channel"], home), Detail::Route(route), replies)
            }
            Role::Flow => {
                let replies = Sending::annotated(&value, home, Flow::replies(spec, home)).open_if_silent();
                part(None, Detail::Flow(Flow::parse(spec, address(), home)), replies)
            }
            Role::Source => {
                let sink = addressee(&spec["sink"], home);
                let mut sending = sending_to(sink.clone()).with_types_of_source(&value, roles.registered(key.kind()));
                // One that another Source controls sends what that one says.
                if matches!(key.kind().name(), "SinkBinding" | "ContainerSource")
                    && !is_controlled_in("sources.knative.dev")
                {
                    sending = sending.open_if_silent();
                }
                part(sink, Detail::Source(workloads_of_source(&value, home)), sending)
            }
        }
    }

    pub fn event_type(&self) -> Option<&Arc<EventType>> {
        if let Detail::EventType(ty) = &self.detail { Some(ty) } else { None }
    }

    pub fn route(&self) -> Option<&Route> {
        if let Detail::Route(route) = &self.detail { Some(route) } else { None }
    }

    pub fn flow(&self) -> Option<&Flow> {
        if let Detail::Flow(flow) = &self.detail { Some(flow) } else { None }
    }

    /// Where it delivers events.
    pub fn destinations(&self) -> impl Iterator<Item = &Destination> {
        let steps = self.flow().into_iter().flat_map(|flow| &flow.steps).map(|step| &step.destination);
        self.route().map(|route| &route.subscriber).into_iter().chain(steps)
    }
}

fn has_plumbing(owner: &Key) -> bool {
    let kind = owner.kind();
    is_flow(kind) || (kind.group() == Kind::broker().group() && matches!(kind.name(), "Broker" | "Trigger"))
}
