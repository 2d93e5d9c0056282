//! Streams: events of one type from one sender, as they enter the mesh. A trace follows each by itself.

use std::collections::BTreeSet;

use super::event_type::attributes_of;
use super::{Mesh, Part, Placed};
use crate::catalog::Role;
use crate::catalog::filter::{Attributes, Match};
use crate::object::Key;

pub struct Stream {
    pub sender: Option<Key>,
    /// Whether the sender is known to send it.
    pub is_sent: Match,
    /// The EventType that declares it.
    pub event_type: Option<Key>,
    pub hub: Option<Key>,
    pub attributes: Attributes,
    /// It stands for whatever passes this route or flow, since no other stream may be known to.
    pub only_route: Option<Key>,
}

impl Stream {
    fn undeclared(sender: Option<&Key>, hub: Option<&Key>, ty: &str, source: &str) -> Self {
        let (sender, hub, attributes) = (sender.cloned(), hub.cloned(), attributes_of(ty, source));
        Self { sender, is_sent: Match::Yes, event_type: None, hub, attributes, only_route: None }
    }

    /// The object whose content it is known from.
    pub fn basis(&self) -> Option<&Key> {
        self.event_type.as_ref().or(self.sender.as_ref()).or(self.only_route.as_ref())
    }
}

impl Mesh {
    /// Every stream that may pass the object, and some more. Those with `only_route` come last.
    pub fn streams_near(&self, key: &Key) -> Vec<Stream> {
        let is_near = |(other, part): &(&Key, &Part)| {
            *other == key
                || (part.route().is_some() && part.hub.as_ref() == Some(key))
                || part.destinations().any(|destination| destination.candidates.contains(key))
        };
        let near: Vec<(&Key, &Part)> = self.iter().filter(is_near).collect();
        let mut types: BTreeSet<&Key> = self.provided_by(key).into_iter().map(|(ty, _)| ty).collect();
        types.extend(self.members(key).map(|placed| placed.key));
        let mut hubs: Vec<&Key> = types.iter().filter_map(|ty| self.placed(ty)?.hub).collect();
        hubs.extend(near.iter().flat_map(|(other, part)| part.hub.iter().chain(&part.sending.sinks).chain([*other])));
        let hubs = self.with_hubs_upstream([key].into_iter().chain(hubs).collect());

        types.extend(hubs.iter().flat_map(|hub| self.types_of(hub)));
        let mut streams: Vec<Stream> =
            types.into_iter().filter_map(|ty| self.placed(ty)).flat_map(|placed| self.declared_by(placed)).collect();
        for (sender, part) in self.iter() {
            let sinks = part.sending.sinks.iter().filter(|sink| hubs.contains(sink));
            streams.extend(sinks.flat_map(|sink| self.undeclared_streams(sender, part, sink)));
        }
        let routes = near.into_iter().filter(|(_, part)| part.route().is_some() || part.flow().is_some());
        streams.extend(routes.map(|(route, part)| {
            let hub = if part.flow().is_some() { Some(route) } else { part.hub.as_ref() };
            Stream { only_route: Some(route.clone()), ..Stream::undeclared(None, hub, "", "") }
        }));
        streams
    }

    fn with_hubs_upstream<'a>(&'a self, mut unvisited: Vec<&'a Key>) -> BTreeSet<&'a Key> {
        let mut hubs = BTreeSet::new();
        while let Some(hub) = unvisited.pop() {
            if hubs.insert(hub) {
                let forwarders = self.attached.get(hub).into_iter().flat_map(|attached| &attached.forwarders);
                unvisited.extend(forwarders.filter_map(|route| self.get(route)?.hub.as_ref()).chain(self.joined(hub)));
            }
        }
        hubs
    }

    /// One for each sender. What a route only forwards is the stream that it got.
    fn declared_by(&self, placed: Placed<'_>) -> Vec<Stream> {
        let stream = |sender: Option<&Key>, is_sent| {
            let mut attributes = placed.ty.attributes.clone();
            let sources = sender.and_then(|sender| self.get(sender)?.sending.types.get(placed.ty.ty()));
            if let Some(source) = sources.filter(|sources| sources.len() == 1).and_then(BTreeSet::first)
                && !source.is_empty()
                && placed.ty.source.is_empty()
            {
                attributes.insert("source".to_owned(), Some(source.clone()));
            }
            let (event_type, hub) = (Some(self.head(placed.key).clone()), placed.hub.cloned());
            Stream { sender: sender.cloned(), is_sent, event_type, hub, attributes, only_route: None }
        };
        let only_forwards = |sender: &Key| {
            self.get(sender)
                .is_some_and(|part| self.would_forward(part, placed) != Match::No && !part.sending.names(placed.ty))
        };
        let senders = self.senders_of(placed).into_iter().filter(|(sender, _)| !only_forwards(sender));
        let streams: Vec<Stream> = senders.map(|(sender, is_sent)| stream(Some(sender), is_sent)).collect();
        if streams.is_empty() { vec![stream(None, Match::Yes)] } else { streams }
    }

    /// What the part sends to the sink that no EventType there declares.
    fn undeclared_streams(&self, sender: &Key, part: &Part, sink: &Key) -> Vec<Stream> {
        let is_silent_source =
            part.role == Role::Source && part.sending.types.is_empty() && self.referring_to(sender).is_empty();
        let unnamed = (part.sending.is_open || is_silent_source).then_some(("", ""));
        let is_declared = |(ty, source): &(&str, &str)| {
            let mut declared = self.declaring(sink, ty, source).filter_map(|key| self.placed(key));
            declared.any(|placed| self.senders_of(placed).contains_key(sender))
        };
        let sent = part.sending.named().filter(|named| !is_declared(named)).chain(unnamed);
        sent.map(|(ty, source)| Stream::undeclared(Some(sender), Some(sink), ty, source)).collect()
    }

    /// The hub's EventTypes that events of this type and source may be of. An empty source is any.
    pub fn declaring<'a>(&'a self, hub: &'a Key, ty: &'a str, source: &'a str) -> impl Iterator<Item = &'a Key> {
        self.around([hub]).flat_map(move |attached| attached.types_from_source(ty, source))
    }

    /// Whether the route gets types, and each has a known sender. One who may send anything then does not count.
    pub fn has_only_known_senders(&self, route: &Key) -> bool {
        let mut types = self.consumed_by(route).filter_map(|(ty, _)| self.placed(ty)).peekable();
        types.peek().is_some() && types.all(|placed| self.known_senders(placed).next().is_some())
    }
}
