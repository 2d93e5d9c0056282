//! The mesh as a graph, from sources through hubs and routes to consumers.

use std::collections::BTreeSet;

use super::Catalog;
use super::filter::Match;
use super::mesh::{Destination, Detail, Part, best_answers};
use super::roles::Role;
use crate::mirror::Mirror;
use crate::object::Key;
use crate::tracking::View;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    pub key: Key,
    /// A consumer that is only an address. The key is then that of the route or flow that names it.
    pub uri: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    Sends,
    Routes,
    Delivers,
    Provides,
    Carries,
    Matches,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub from: Node,
    pub to: Node,
    pub relation: Relation,
    pub is_certain: bool,
}

impl Node {
    pub fn of(key: &Key) -> Self {
        Self { key: key.clone(), uri: None }
    }
}

impl Catalog {
    /// The parts that are in these namespaces or tied to them, or all of them.
    pub fn parts(&self, namespaces: Option<&BTreeSet<&str>>) -> Vec<Key> {
        let is_near = |key: &Key| namespaces.is_none_or(|namespaces| namespaces.contains(key.namespace()));
        self.heads_where(|key, part| {
            [key].into_iter().chain(&part.hub).chain(&part.sending.sinks).chain(consumers_named(part)).any(is_near)
        })
    }

    /// The parts that have the text, in any case, in their title or namespace, or in those of what they name.
    pub fn parts_mentioning(&self, text: &str) -> Vec<Key> {
        let text = text.to_lowercase();
        self.heads_where(|key, part| {
            let named = part.hub.iter().chain(&part.sending.sinks).chain(consumers_named(part));
            let names = named.flat_map(|other| [other.namespace(), other.name()]);
            let addresses = part.destinations().filter_map(|destination| destination.outside.as_deref());
            let mut all = [key.namespace(), self.title(key)].into_iter().chain(names).chain(addresses);
            all.any(|name| name.to_lowercase().contains(&text))
        })
    }

    fn heads_where(&self, is_wanted: impl Fn(&Key, &Part) -> bool) -> Vec<Key> {
        let wanted = self.mesh.iter().filter(|(key, part)| is_wanted(key, part) && self.mesh.head(key) == *key);
        wanted.map(|(key, _)| key.clone()).collect()
    }

    /// None for a consumer that plays no other part.
    pub fn role(&self, key: &Key) -> Option<Role> {
        self.roles.of(key.kind()).filter(|role| *role != Role::Workload || self.mesh.get(key).is_some())
    }

    /// An event type's type, where it is fixed, and otherwise the name.
    pub fn title<'a>(&'a self, key: &'a Key) -> &'a str {
        match self.mesh.get(key).map(|part| &part.detail) {
            Some(Detail::EventType(ty)) if !ty.ty().is_empty() => ty.ty(),
            _ => key.name(),
        }
    }

    /// The object in another namespace that a route's finding may be about.
    pub fn foreign_subscriber(&self, key: &Key) -> Option<&Key> {
        let route = self.mesh.get(key)?.route()?;
        route.subscriber.candidates.first().filter(|subscriber| subscriber.namespace() != key.namespace())
    }

    /// The edges that a part's own spec brings about. Their other ends need not exist, and are no plumbing.
    pub fn edges_of(&self, key: &Key, mirror: &Mirror) -> Vec<Edge> {
        let mesh = &self.mesh;
        let Some(part) = mesh.get(key) else { return Vec::new() };
        let itself = || Node::of(key);
        let hub = |hub: &Key| Node::of(&mirror.in_mirrored_version(hub));
        let heads = |types: Vec<_>| best_answers(types.into_iter().map(|(ty, answer)| (mesh.head(ty), answer)));
        let mut edges = Vec::new();
        let mut add = |from: Node, relation, to: Node, answer| {
            if !mesh.is_plumbing(&from.key) && !mesh.is_plumbing(&to.key) {
                edges.push(Edge { from, to, relation, is_certain: answer == Match::Yes });
            }
        };
        let incoming = match part.detail {
            Detail::Hub(_) => part.hub.as_ref().zip(Some(Relation::Sends)),
            Detail::EventType(_) => mesh.placed(key).and_then(|placed| placed.hub).zip(Some(Relation::Carries)),
            Detail::Route(_) => part.hub.as_ref().zip(Some(Relation::Routes)),
            _ => None,
        };
        if let Some((from, relation)) = incoming {
            add(hub(from), relation, itself(), Match::Yes);
        }
        // Every Trigger's replies go to its own Broker, so that says nothing.
        let sinks = if part.role == Role::Trigger { &[] } else { &part.sending.sinks[..] };
        for sink in sinks {
            add(itself(), Relation::Sends, hub(sink), Match::Yes);
        }
        let steps = part.flow().into_iter().flat_map(|flow| &flow.steps);
        let filtered = steps.filter(|step| step.gets_input == Match::Maybe);
        let filtered: BTreeSet<Node> = filtered.filter_map(|step| consumer(key, &step.destination, mirror)).collect();
        for to in BTreeSet::from_iter(part.destinations().filter_map(|to| consumer(key, to, mirror))) {
            let answer = if filtered.contains(&to) { Match::Maybe } else { Match::Yes };
            add(itself(), Relation::Delivers, to, answer);
        }
        for (ty, answer) in heads(mesh.consumed_by(key).collect()) {
            add(Node::of(ty), Relation::Matches, itself(), answer);
        }
        for (ty, answer) in heads(mesh.provided_by(key)) {
            add(itself(), Relation::Provides, Node::of(ty), answer);
        }
        edges
    }
}

pub(super) fn consumer(key: &Key, destination: &Destination, mirror: &Mirror) -> Option<Node> {
    match destination.key(&mut View::new(mirror)) {
        Some(found) => Some(Node::of(&found)),
        None => Some(Node { key: key.clone(), uri: Some(destination.outside.clone()?) }),
    }
}

fn consumers_named(part: &Part) -> impl Iterator<Item = &Key> {
    part.destinations().flat_map(|destination| &destination.candidates)
}
