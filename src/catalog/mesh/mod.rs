//! The event mesh: who sends and who gets each type, indexed so that a change touches only its neighbours.
//!
//! `parts` parses the objects, with `destination`, `event_type`, `flow` and `sending`. `updating` keeps the indexes in
//! `attached`, and says what a change bears on. This file finds a type's hub and consumers, `senders` its producers,
//! `folding` the EventTypes that count as one, and `streams` what a trace follows.

mod attached;
mod destination;
mod event_type;
mod flow;
mod folding;
mod parts;
mod senders;
mod sending;
mod streams;
mod updating;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use attached::Attached;
pub use destination::{Destination, Subscriber, id_of, mirrored};
pub use event_type::{EventType, unescaped};
pub use flow::{Flow, MAX_STEPS};
pub use parts::{Detail, Part, Route, Workload};
pub use sending::SENDS;
pub use streams::Stream;

use super::filter::Match;
use super::roles::is_flow;
use crate::object::Key;

/// How far a chain of controllers is followed. It may be a ring.
const MAX_OWNERS: usize = 4;

#[derive(Default)]
pub struct Mesh {
    parts: BTreeMap<Key, Part>,
    /// By hub, whether or not that exists. Types and senders are also indexed under their Namespace.
    attached: HashMap<Key, Attached>,
}

/// An EventType, with where its reference leads.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub key: &'a Key,
    pub ty: &'a EventType,
    /// Where its events go: what it refers to, or the sink of that, or the controller of that.
    pub hub: Option<&'a Key>,
    /// The Source or the route that it refers to, or the Source that owns it.
    origin: Option<&'a Key>,
    /// It refers to a flow's plumbing, so it may pass between any two steps.
    pub is_inside_flow: bool,
}

impl Mesh {
    /// None for plumbing too.
    pub fn get(&self, key: &Key) -> Option<&Part> {
        self.parts.get(key).filter(|part| !self.is_hidden(part))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Part)> {
        self.parts.iter().filter(|(_, part)| !self.is_hidden(part))
    }

    pub fn in_namespace<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = (&'a Key, &'a Part)> {
        self.parts.range(Key::start_of(namespace)..).take_while(move |(key, _)| key.namespace() == namespace)
    }

    /// Whether it is one of Knative's own objects, shown or not, and so no workload.
    pub fn is_knatives(&self, key: &Key) -> bool {
        self.parts.get(key).is_some_and(|part| part.detail != Detail::Sender)
    }

    pub fn is_plumbing(&self, key: &Key) -> bool {
        self.parts.get(key).is_some_and(|part| self.is_hidden(part))
    }

    /// Plumbing may be a generic Channel, which has another behind it.
    fn is_hidden(&self, part: &Part) -> bool {
        match (&part.detail, &part.hub) {
            (Detail::Plumbing, _) => true,
            (Detail::Hub(_), Some(front)) => {
                self.parts.get(front).is_some_and(|front| front.detail == Detail::Plumbing)
            }
            _ => false,
        }
    }

    /// None for what is no EventType.
    pub fn placed(&self, key: &Key) -> Option<Placed<'_>> {
        let (key, part) = self.parts.get_key_value(key)?;
        let ty = part.event_type()?;
        let is_source =
            |owner: &&Key| self.parts.get(owner).is_some_and(|part| matches!(part.detail, Detail::Source(_)));
        let origin = ty.owner.as_ref().filter(is_source);
        let mut placed = Placed { key, ty, hub: part.hub.as_ref(), origin, is_inside_flow: false };
        for _ in 0..MAX_OWNERS {
            match placed.hub.and_then(|hub| self.parts.get(hub)) {
                Some(referent) if self.is_hidden(referent) => {
                    placed.hub = referent.hub.as_ref();
                    placed.is_inside_flow = placed.hub.is_some_and(|owner| is_flow(owner.kind()));
                }
                Some(Part { detail: Detail::Source(_) | Detail::Route(_), sending, .. }) => {
                    return Some(Placed { hub: sending.sinks.first(), origin: placed.hub, ..placed });
                }
                _ => break,
            }
        }
        Some(placed)
    }

    /// The address of a Broker, a Channel or a flow, once it has one.
    pub fn address(&self, hub: &Key) -> Option<&str> {
        match &self.get(hub)?.detail {
            Detail::Hub(address) | Detail::Flow(Flow { address, .. }) if !address.is_empty() => Some(address),
            _ => None,
        }
    }

    /// About how many filters and senders it takes to describe the part.
    pub fn match_count(&self, key: &Key) -> usize {
        let Some(part) = self.parts.get(key) else { return 0 };
        if let Some(placed) = self.placed(key) {
            let each: usize = self.around(placed.hub).map(|hub| hub.routes.len() + hub.forwarders.len()).sum();
            return each * (1 + self.folded_into(key).count());
        }
        let read = part.route().and(part.hub.as_ref());
        self.around(read.into_iter().chain(senders::guessed_at(key, part))).map(Attached::type_count).sum()
    }

    /// The EventTypes whose events go to the hub.
    pub fn types_of(&self, hub: &Key) -> impl Iterator<Item = &Key> + use<'_> {
        self.attached.get(hub).into_iter().flat_map(Attached::all_types)
    }

    pub fn is_hub(&self, key: &Key) -> bool {
        self.get(key).is_some_and(|part| matches!(part.detail, Detail::Hub(_) | Detail::Flow(_)))
    }

    /// The key, and the hubs that carry the same events as it.
    pub fn joined<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = &'a Key> {
        let channel = self.get(key).filter(|part| part.role == super::Role::Channel);
        let others = channel.into_iter().flat_map(move |part| {
            part.hub.iter().chain(self.attached.get(key).into_iter().flat_map(|attached| &attached.backing))
        });
        [key].into_iter().chain(others.filter(move |other| *other != key && self.is_hub(other)))
    }

    /// The indexes of these places, and of the hubs that are joined to them.
    fn around<'a>(&'a self, places: impl IntoIterator<Item = &'a Key>) -> impl Iterator<Item = &'a Attached> {
        places.into_iter().flat_map(|place| self.joined(place)).filter_map(|hub| self.attached.get(hub))
    }

    /// Like `around`. A hub that does not exist carries nothing.
    fn around_existing<'a>(&'a self, hub: Option<&'a Key>) -> impl Iterator<Item = &'a Attached> {
        self.around(hub.filter(|hub| self.is_hub(hub)))
    }

    /// The types that a route gets, or may get.
    pub fn consumed_by(&self, key: &Key) -> impl Iterator<Item = (&Key, Match)> + use<'_> {
        let part = self.parts.get(key);
        let route = part.and_then(Part::route);
        let hubs = self.around_existing(part.and_then(|part| part.hub.as_ref()));
        let candidates = hubs.filter_map(move |hub| Some(hub.types_with_prefixes(route?.filter.type_prefixes())));
        let answers = candidates.flatten().filter_map(move |key| {
            let attributes = &self.parts.get(key)?.event_type()?.attributes;
            Some((key, route?.filter.matches(attributes)))
        });
        answers.filter(|(_, answer)| *answer != Match::No)
    }

    pub fn routes_from<'a>(&'a self, hub: Option<&'a Key>) -> impl Iterator<Item = (&'a Key, &'a Route)> {
        let keys = self.around_existing(hub).flat_map(|attached| &attached.routes);
        keys.filter_map(|key| Some((key, self.parts.get(key)?.route()?)))
    }

    /// The routes that get a type, or may, and the flow that it is sent to.
    pub fn consumers_of<'a>(&'a self, placed: Placed<'a>) -> impl Iterator<Item = (&'a Key, Match)> {
        let answers =
            self.routes_from(placed.hub).map(|(key, route)| (key, route.filter.matches(&placed.ty.attributes)));
        let flow = placed.hub.filter(|hub| self.get(hub).is_some_and(|part| part.flow().is_some()));
        answers.filter(|(_, answer)| *answer != Match::No).chain(flow.map(|flow| (flow, Match::Yes)))
    }

    /// The EventTypes that refer to an object or to its plumbing, or that it owns.
    fn referring_to(&self, key: &Key) -> BTreeSet<&Key> {
        let mut found = BTreeSet::new();
        let mut level: Vec<&Attached> = self.attached.get(key).into_iter().collect();
        for _ in 0..=MAX_OWNERS {
            found.extend(level.iter().flat_map(|attached| &attached.referring));
            level =
                level.iter().flat_map(|attached| &attached.backing).filter_map(|key| self.attached.get(key)).collect();
        }
        found
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.parts.len() + self.attached.len()
    }
}

/// Each key once, with the best of its answers.
pub fn best_answers<'a>(answers: impl IntoIterator<Item = (&'a Key, Match)>) -> BTreeMap<&'a Key, Match> {
    let mut best = BTreeMap::new();
    for (key, answer) in answers {
        let known = best.entry(key).or_insert(answer);
        *known = answer.max(*known);
    }
    best
}
