//! The event mesh: who provides and who consumes each type, indexed so that a change touches only its neighbours.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::filter::Match;
use super::parts::{Detail, EventType, Part, Route};
use super::roles::{Role, crd_kind};
use crate::object::{Key, Object};
use crate::protocol::component::KUBERNETES_ID;
use crate::syntax::json;
use crate::tracking::View;

/// On a Source's CRD: a JSON list of the types that its objects send.
const REGISTRY: &str = "registry.knative.dev/eventTypes";

/// The parts that name one hub, or the types and sources of one namespace.
#[derive(Default)]
struct Attached {
    /// By their type, which is empty where it is not fixed.
    types: BTreeSet<(Box<str>, Key)>,
    routes: BTreeSet<Key>,
    sources: BTreeSet<Key>,
    /// Of a generic Channel: the InMemoryChannel or the like that carries its events.
    backing: BTreeSet<Key>,
}

impl Attached {
    fn types_from(&self, start: &str) -> impl Iterator<Item = &(Box<str>, Key)> + use<'_> {
        self.types.range((start.into(), Key::start_of(""))..)
    }

    fn types_named<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Key> {
        self.types_from(name).take_while(move |(ty, _)| **ty == *name).map(|(_, key)| key)
    }

    fn all_types(&self) -> impl Iterator<Item = &Key> {
        self.types.iter().map(|(_, key)| key)
    }

    /// All the types, or those that are not fixed or begin in one of these ways.
    fn types_with_prefixes(&self, prefixes: Option<Vec<&str>>) -> BTreeSet<&Key> {
        let Some(prefixes) = prefixes else { return self.all_types().collect() };
        let fixed = prefixes
            .into_iter()
            .flat_map(|start| self.types_from(start).take_while(move |(ty, _)| ty.starts_with(start)));
        self.types_named("").chain(fixed.map(|(_, key)| key)).collect()
    }

    fn insert(&mut self, key: &Key, part: &Part) {
        match &part.detail {
            Detail::EventType(ty) => self.types.insert((ty.ty().into(), key.clone())),
            Detail::Route(_) => self.routes.insert(key.clone()),
            Detail::Source(_) => self.sources.insert(key.clone()),
            Detail::Hub => self.backing.insert(key.clone()),
        };
    }

    fn remove(&mut self, key: &Key, part: &Part) {
        match &part.detail {
            Detail::EventType(ty) => self.types.remove(&(ty.ty().into(), key.clone())),
            Detail::Route(_) => self.routes.remove(key),
            Detail::Source(_) => self.sources.remove(key),
            Detail::Hub => self.backing.remove(key),
        };
    }

    fn is_empty(&self) -> bool {
        self.types.is_empty() && self.routes.is_empty() && self.sources.is_empty() && self.backing.is_empty()
    }
}

#[derive(Default)]
pub struct Mesh {
    parts: BTreeMap<Key, Part>,
    /// By hub, whether or not that exists. Types and sources are also indexed under their Namespace.
    attached: HashMap<Key, Attached>,
}

/// What is known of a route's subscriber.
pub enum Subscriber {
    /// With the value of its `backstage.io/kubernetes-id` label.
    Labelled(Key, String),
    Unlabelled(Key),
    Missing(Key),
    /// A URI outside the cluster, or a kind that is not mirrored.
    OutOfSight,
}

/// What a source sends.
#[derive(Default)]
pub struct Provided<'a> {
    /// The types that the source or its CRD declares.
    pub declared: BTreeSet<String>,
    pub event_types: BTreeSet<&'a Key>,
}

/// The keys under which [`Mesh::attached`] has a part.
fn index_keys(key: &Key, part: &Part) -> impl Iterator<Item = Key> + use<> {
    let namespace = match part.role {
        Role::EventType | Role::Source => Some(Key::of_namespace(key.namespace())),
        _ => None,
    };
    part.hub.clone().into_iter().chain(namespace)
}

/// The types that the CRD of a source's kind says that it sends.
fn registered_types(source: &Key, view: &mut View<'_>) -> BTreeSet<String> {
    let name = format!("{}.{}", source.kind().plural(), source.kind().group());
    let Ok(Some(crd)) = view.get(&Key::new(&crd_kind(), "", &name)) else { return BTreeSet::new() };
    let crd = crd.value();
    let Some(registry) = crd["metadata"]["annotations"][REGISTRY].as_str() else { return BTreeSet::new() };
    let Ok(Value::Array(entries)) = json::parse(registry.as_bytes()) else { return BTreeSet::new() };
    entries.iter().filter_map(|entry| entry["type"].as_str()).map(str::to_owned).collect()
}

impl Mesh {
    pub fn get(&self, key: &Key) -> Option<&Part> {
        self.parts.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Part)> {
        self.parts.iter()
    }

    /// Sets or removes a part, and adds to `stale` whatever may be described differently because of that.
    pub fn put(&mut self, key: &Key, part: Option<Part>, stale: &mut BTreeSet<Key>) {
        // Most changes are to an object's status, and no neighbour's concern.
        if self.parts.get(key) == part.as_ref() {
            stale.insert(key.clone());
            return;
        }
        self.add_neighbours(key, stale);
        if let Some(former) = self.parts.remove(key) {
            for place in index_keys(key, &former) {
                let attached = self.attached.entry(place.clone()).or_default();
                attached.remove(key, &former);
                if attached.is_empty() {
                    self.attached.remove(&place);
                }
            }
        }
        if let Some(part) = part {
            for place in index_keys(key, &part) {
                self.attached.entry(place).or_default().insert(key, &part);
            }
            self.parts.insert(key.clone(), part);
        }
        self.add_neighbours(key, stale);
    }

    fn add_neighbours(&self, key: &Key, stale: &mut BTreeSet<Key>) {
        stale.insert(key.clone());
        let Some(part) = self.parts.get(key) else { return };
        match &part.detail {
            Detail::Hub => {
                for attached in self.joined(key).filter_map(|hub| self.attached.get(hub)) {
                    stale.extend(attached.all_types().chain(&attached.routes).cloned());
                }
            }
            Detail::Route(_) => stale.extend(self.consumed_by(key).map(|(ty, _)| ty.clone())),
            Detail::EventType(_) => {
                if let Some(hub) = &part.hub {
                    stale.insert(hub.clone());
                }
                stale.extend(self.consumers_of(key).map(|(route, ..)| route.clone()));
                for attached in index_keys(key, part).filter_map(|place| self.attached.get(&place)) {
                    stale.extend(attached.sources.iter().cloned());
                }
            }
            Detail::Source(_) => {}
        }
    }

    /// How many filters it may take to describe the part.
    pub fn match_count(&self, key: &Key) -> usize {
        let is_route = self.route(key).is_some();
        let hubs = self.hubs_of(key).filter_map(|hub| self.attached.get(hub));
        hubs.map(|attached| if is_route { attached.types.len() } else { attached.routes.len() }).sum()
    }

    /// The EventTypes that name the hub as theirs.
    pub fn types_of(&self, hub: &Key) -> BTreeSet<&Key> {
        self.attached.get(hub).into_iter().flat_map(Attached::all_types).collect()
    }

    fn event_type(&self, key: &Key) -> Option<&EventType> {
        if let Detail::EventType(ty) = &self.parts.get(key)?.detail { Some(ty) } else { None }
    }

    fn existing_hub(&self, hub: &Key) -> Option<(&Key, &Part)> {
        self.parts.get_key_value(hub).filter(|(_, part)| matches!(part.detail, Detail::Hub))
    }

    /// The hubs that carry the same events as this one, itself among them. One that does not exist carries none.
    fn joined(&self, hub: &Key) -> impl Iterator<Item = &Key> + use<'_> {
        let all = self.existing_hub(hub).into_iter().flat_map(|(hub, part)| {
            let backing = self.attached.get(hub).into_iter().flat_map(|attached| &attached.backing);
            [hub].into_iter().chain(&part.hub).chain(backing)
        });
        all.filter(|hub| self.existing_hub(hub).is_some())
    }

    fn hubs_of(&self, key: &Key) -> impl Iterator<Item = &Key> + use<'_> {
        self.parts.get(key).into_iter().flat_map(|part| &part.hub).flat_map(|hub| self.joined(hub))
    }

    fn route(&self, key: &Key) -> Option<&Route> {
        if let Detail::Route(route) = &self.parts.get(key)?.detail { Some(route) } else { None }
    }

    /// The types that a route gets, or may get.
    pub fn consumed_by(&self, key: &Key) -> impl Iterator<Item = (&Key, Match)> + use<'_> {
        let hubs = self.hubs_of(key).filter_map(|hub| self.attached.get(hub));
        let route = self.route(key);
        let candidates = hubs.filter_map(move |attached| {
            let prefixes = route?.filter.type_prefixes();
            Some(attached.types_with_prefixes(prefixes))
        });
        let answers = candidates.flatten().filter_map(move |key| {
            let attributes = &self.event_type(key)?.attributes;
            Some((key, route?.filter.matches(attributes)))
        });
        answers.filter(|(_, answer)| *answer != Match::No)
    }

    /// The routes that get a type, or may.
    pub fn consumers_of(&self, key: &Key) -> impl Iterator<Item = (&Key, &Route, Match)> + use<'_> {
        let ty = self.event_type(key);
        let routes = self.hubs_of(key).filter_map(|hub| self.attached.get(hub)).flat_map(|attached| &attached.routes);
        let answers = routes.filter_map(move |key| {
            let route = self.route(key)?;
            Some((key, route, route.filter.matches(&ty?.attributes)))
        });
        answers.filter(|(.., answer)| *answer != Match::No)
    }

    /// The types that a source declares, and the EventTypes for them in its namespace or on its sink.
    pub fn provided_by(&self, key: &Key, view: &mut View<'_>) -> Provided<'_> {
        let Some(part @ Part { detail: Detail::Source(in_status), .. }) = self.parts.get(key) else {
            return Provided::default();
        };
        let mut declared = registered_types(key, view);
        declared.extend(in_status.iter().cloned());
        let mut event_types = self.types_of(key);
        for attached in index_keys(key, part).filter_map(|place| self.attached.get(&place)) {
            event_types.extend(declared.iter().flat_map(|name| attached.types_named(name)));
        }
        Provided { declared, event_types }
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.parts.len() + self.attached.len()
    }
}

impl Route {
    /// The objects that the subscriber may be. A URI can stand for two.
    pub fn subscribers(&self, view: &mut View<'_>) -> Vec<Arc<Object>> {
        let mut found = Vec::new();
        for key in &self.subscriber {
            if view.mirrors(key.kind())
                && let Ok(Some(object)) = view.get(key)
            {
                found.push(object);
            }
        }
        found
    }

    pub fn subscriber(&self, view: &mut View<'_>) -> Subscriber {
        let found = self.subscribers(view);
        let labelled = found
            .iter()
            .find_map(|object| Some((object, object.labels.get(KUBERNETES_ID).filter(|id| !id.is_empty())?)));
        match (labelled, found.first(), self.subscriber.first()) {
            (Some((object, id)), ..) => Subscriber::Labelled(object.key.clone(), id.to_owned()),
            (None, Some(object), _) => Subscriber::Unlabelled(object.key.clone()),
            // There is no such namespace, so it is a host outside.
            (None, None, Some(key))
                if self.may_be_outside && !matches!(view.get(&Key::of_namespace(key.namespace())), Ok(Some(_))) =>
            {
                Subscriber::OutOfSight
            }
            (None, None, Some(key)) if view.mirrors(key.kind()) => Subscriber::Missing(key.clone()),
            _ => Subscriber::OutOfSight,
        }
    }
}
