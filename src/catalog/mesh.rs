//! The event mesh: who provides and who consumes each type, indexed so that a change touches only its neighbours.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::filter::Match;
use super::parts::{Detail, EventType, Part, Route};
use super::roles::{Role, crd_kind};
use crate::object::Key;
use crate::protocol::component::KUBERNETES_ID;
use crate::syntax::json;
use crate::tracking::View;

/// On a Source's CRD: a JSON list of the types that its objects send.
const REGISTRY: &str = "registry.knative.dev/eventTypes";

#[derive(Default)]
struct Around {
    /// By their type, which is empty where it is not fixed.
    types: BTreeSet<(Box<str>, Key)>,
    routes: BTreeSet<Key>,
    sources: BTreeSet<Key>,
    /// Of a generic Channel: the InMemoryChannel or the like that carries its events.
    backing: BTreeSet<Key>,
}

impl Around {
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
    fn types_beginning(&self, prefixes: Option<Vec<&str>>) -> BTreeSet<&Key> {
        let Some(prefixes) = prefixes else { return self.all_types().collect() };
        let fixed = prefixes
            .into_iter()
            .flat_map(|start| self.types_from(start).take_while(move |(ty, _)| ty.starts_with(start)));
        self.types_named("").chain(fixed.map(|(_, key)| key)).collect()
    }

    /// Files a part here, or takes it out.
    fn set(&mut self, key: &Key, part: &Part, is_here: bool) {
        fn set<T: Ord>(members: &mut BTreeSet<T>, member: T, is_in: bool) {
            _ = if is_in { members.insert(member) } else { members.remove(&member) };
        }
        match &part.detail {
            Detail::EventType(ty) => set(&mut self.types, (ty.ty().into(), key.clone()), is_here),
            Detail::Route(_) => set(&mut self.routes, key.clone(), is_here),
            Detail::Source(_) => set(&mut self.sources, key.clone(), is_here),
            Detail::Hub => set(&mut self.backing, key.clone(), is_here),
        }
    }

    fn is_empty(&self) -> bool {
        self.types.is_empty() && self.routes.is_empty() && self.sources.is_empty() && self.backing.is_empty()
    }
}

#[derive(Default)]
pub struct Mesh {
    parts: BTreeMap<Key, Part>,
    /// By hub, whether or not that exists. Types and sources are also filed under their Namespace.
    around: HashMap<Key, Around>,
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

fn filed_under(key: &Key, part: &Part) -> impl Iterator<Item = Key> + use<> {
    part.hub
        .clone()
        .into_iter()
        .chain(matches!(part.role, Role::EventType | Role::Source).then(|| Key::of_namespace(key.namespace())))
}

impl Mesh {
    pub fn get(&self, key: &Key) -> Option<&Part> {
        self.parts.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Part)> {
        self.parts.iter()
    }

    /// Adds to `stale` whatever may be described differently because of this.
    pub fn put(&mut self, key: &Key, part: Option<Part>, stale: &mut BTreeSet<Key>) {
        self.neighbours(key, stale);
        if let Some(former) = self.parts.remove(key) {
            for place in filed_under(key, &former) {
                let around = self.around.entry(place.clone()).or_default();
                around.set(key, &former, false);
                if around.is_empty() {
                    self.around.remove(&place);
                }
            }
        }
        if let Some(part) = part {
            filed_under(key, &part).for_each(|place| self.around.entry(place).or_default().set(key, &part, true));
            self.parts.insert(key.clone(), part);
        }
        self.neighbours(key, stale);
    }

    fn neighbours(&self, key: &Key, stale: &mut BTreeSet<Key>) {
        stale.insert(key.clone());
        let Some(part) = self.parts.get(key) else { return };
        match &part.detail {
            Detail::Hub => stale.extend(
                self.joined(key)
                    .filter_map(|hub| self.around.get(hub))
                    .flat_map(|around| around.all_types().chain(&around.routes))
                    .cloned(),
            ),
            Detail::Route(_) => stale.extend(self.consumed_by(key).map(|(ty, _)| ty.clone())),
            Detail::EventType(_) => {
                stale.extend(
                    part.hub.clone().into_iter().chain(self.consumers_of(key).map(|(route, ..)| route.clone())),
                );
                stale.extend(
                    filed_under(key, part)
                        .filter_map(|place| self.around.get(&place))
                        .flat_map(|around| around.sources.clone()),
                );
            }
            Detail::Source(_) => {}
        }
    }

    /// The types that name this as theirs.
    pub fn types_of(&self, hub: &Key) -> BTreeSet<&Key> {
        self.around.get(hub).into_iter().flat_map(Around::all_types).collect()
    }

    fn event_type(&self, key: &Key) -> Option<&EventType> {
        if let Detail::EventType(ty) = &self.parts.get(key)?.detail { Some(ty) } else { None }
    }

    fn live(&self, hub: &Key) -> Option<(&Key, &Part)> {
        self.parts.get_key_value(hub).filter(|(_, part)| matches!(part.detail, Detail::Hub))
    }

    /// The hubs that carry the same events as this one, itself among them. One that does not exist carries none.
    fn joined(&self, hub: &Key) -> impl Iterator<Item = &Key> + use<'_> {
        let all = self.live(hub).into_iter().flat_map(|(hub, part)| {
            let backing = self.around.get(hub).into_iter().flat_map(|around| &around.backing);
            [hub].into_iter().chain(&part.hub).chain(backing)
        });
        all.filter(|hub| self.live(hub).is_some())
    }

    fn hubs_of(&self, key: &Key) -> impl Iterator<Item = &Key> + use<'_> {
        self.parts.get(key).into_iter().flat_map(|part| &part.hub).flat_map(|hub| self.joined(hub))
    }

    fn route(&self, key: &Key) -> Option<&Route> {
        if let Detail::Route(route) = &self.parts.get(key)?.detail { Some(route) } else { None }
    }

    /// The types that a route gets, or may get.
    pub fn consumed_by(&self, key: &Key) -> impl Iterator<Item = (&Key, Match)> + use<'_> {
        let route = self.route(key);
        let hubs = self.hubs_of(key).filter_map(|hub| self.around.get(hub));
        let likely =
            hubs.flat_map(move |around| route.map(|route| around.types_beginning(route.filter.type_prefixes())));
        let answers = likely
            .flatten()
            .filter_map(move |key| Some((key, route?.filter.matches(&self.event_type(key)?.attributes))));
        answers.filter(|(_, answer)| *answer != Match::No)
    }

    /// The routes that get a type, or may.
    pub fn consumers_of(&self, key: &Key) -> impl Iterator<Item = (&Key, &Route, Match)> + use<'_> {
        let ty = self.event_type(key);
        let routes = self.hubs_of(key).filter_map(|hub| self.around.get(hub)).flat_map(|around| &around.routes);
        let answers = routes.filter_map(move |key| {
            self.route(key).and_then(|route| Some((key, route, route.filter.matches(&ty?.attributes))))
        });
        answers.filter(|(.., answer)| *answer != Match::No)
    }

    /// The types that a source declares, and the EventTypes for them in its namespace or on its sink.
    pub fn provided_by(&self, key: &Key, view: &mut View<'_>) -> (BTreeSet<String>, BTreeSet<&Key>) {
        let Some(part @ Part { detail: Detail::Source(declared), .. }) = self.parts.get(key) else {
            return Default::default();
        };
        let crd = view
            .get(&Key::new(&crd_kind(), "", &format!("{}.{}", key.kind().plural(), key.kind().group())))
            .ok()
            .flatten();
        let registry =
            crd.and_then(|crd| json::parse(crd.value()["metadata"]["annotations"][REGISTRY].as_str()?.as_bytes()).ok());
        let registered =
            registry.iter().filter_map(Value::as_array).flatten().filter_map(|entry| entry["type"].as_str());
        let declared: BTreeSet<String> = registered.map(str::to_owned).chain(declared.clone()).collect();
        let mut provided = self.types_of(key);
        for around in filed_under(key, part).filter_map(|place| self.around.get(&place)) {
            provided.extend(declared.iter().flat_map(|name| around.types_named(name)));
        }
        (declared, provided)
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.parts.len() + self.around.len()
    }
}

impl Route {
    pub fn subscriber(&self, view: &mut View<'_>) -> Subscriber {
        let mut found = Vec::new();
        for key in &self.subscriber {
            found.extend(view.mirrors(key.kind()).then(|| view.get(key).ok().flatten()).flatten());
        }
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
