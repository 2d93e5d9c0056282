//! The mesh as a graph, from sources through hubs and routes to consumers.

use super::Catalog;
use super::filter::Match;
use super::mesh::Subscriber;
use super::parts::{Detail, Route};
use super::roles::Role;
use crate::mirror::Mirror;
use crate::object::Key;
use crate::syntax::json;
use crate::tracking::View;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    pub key: Key,
    /// A consumer that is only an address. The key is then that of the route that names it.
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
    /// The parts in a namespace or on its hubs, or all of them.
    pub fn parts(&self, namespace: Option<&str>) -> Vec<Key> {
        let is_near = |key: &Key| namespace.is_none_or(|namespace| key.namespace() == namespace);
        let near = self.mesh.iter().filter(|(key, part)| is_near(key) || part.hub.as_ref().is_some_and(is_near));
        near.map(|(key, _)| key.clone()).collect()
    }

    /// None for a consumer that plays no other part.
    pub fn role(&self, key: &Key) -> Option<Role> {
        self.roles.get(key.kind()).copied()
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
        let Detail::Route(route) = &self.mesh.get(key)?.detail else { return None };
        route.subscriber.first().filter(|subscriber| subscriber.namespace() != key.namespace())
    }

    /// The edges that a part's own spec brings about. Their other ends need not exist.
    pub fn edges_of(&self, key: &Key, mirror: &Mirror) -> Vec<Edge> {
        let Some(part) = self.mesh.get(key) else { return Vec::new() };
        let edge = |from: &Key, to: &Key, relation| Edge {
            from: Node::of(from),
            to: Node::of(to),
            relation,
            is_certain: true,
        };
        let hub = part.hub.as_ref().map(|hub| mirror.in_mirrored_version(hub));
        let from_hub = |relation| hub.iter().map(|hub| edge(hub, key, relation)).collect::<Vec<_>>();
        match &part.detail {
            Detail::Hub => from_hub(Relation::Sends),
            Detail::EventType(_) => from_hub(Relation::Carries),
            Detail::Source(_) => {
                let provided = self.mesh.provided_by(key, &mut View::new(mirror)).event_types;
                let provides = provided.into_iter().map(|ty| edge(key, ty, Relation::Provides));
                hub.iter().map(|hub| edge(key, hub, Relation::Sends)).chain(provides).collect()
            }
            Detail::Route(route) => {
                let matches = self.mesh.consumed_by(key);
                let matches =
                    matches.map(|(ty, how)| Edge { is_certain: how == Match::Yes, ..edge(ty, key, Relation::Matches) });
                let delivers = consumer(key, route, mirror).map(|to| Edge { to, ..edge(key, key, Relation::Delivers) });
                from_hub(Relation::Routes).into_iter().chain(delivers).chain(matches).collect()
            }
        }
    }
}

fn consumer(key: &Key, route: &Route, mirror: &Mirror) -> Option<Node> {
    match (route.subscriber(&mut View::new(mirror)), route.subscriber.first()) {
        (Subscriber::Labelled(found, _) | Subscriber::Unlabelled(found) | Subscriber::Missing(found), _) => {
            Some(Node::of(&found))
        }
        (Subscriber::OutOfSight, Some(named)) if !route.may_be_outside => Some(Node::of(named)),
        (Subscriber::OutOfSight, _) => {
            let uri = json::text(&mirror.get(key)?.value(), "/spec/subscriber/uri").to_owned();
            if uri.is_empty() { None } else { Some(Node { key: key.clone(), uri: Some(uri) }) }
        }
    }
}
