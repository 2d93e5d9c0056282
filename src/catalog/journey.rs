//! The way of one stream through the mesh, by the filters that it meets. Replies are other streams.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Catalog;
use super::filter::{Attributes, Match};
use super::graph::{Node, consumer};
use super::mesh::{Destination, Mesh, Route, Stream, unescaped};
use super::roles::{Role, Roles};
use crate::mirror::Mirror;
use crate::object::Key;

/// A longer journey is given up.
pub const MAX_HOPS: usize = 200_000;

/// What a node does with a stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Handling {
    Sends,
    Passes,
    Gets,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Stop {
    node: Node,
    handling: Handling,
    /// Empty while it is not known. A filter on the way may fix it.
    ty: Arc<str>,
}

/// A stop is named by its place in `stops`.
#[derive(Default)]
pub struct Journey {
    stops: Vec<Stop>,
    hops: Vec<(usize, usize, Match)>,
}

impl Journey {
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.stops.iter().map(|stop| &stop.node)
    }

    pub fn hop_count(&self) -> usize {
        self.hops.len()
    }

    /// The stops before and after the node, on ways that have only shown nodes, with whether the way is certain.
    pub fn through(&self, node: &Node, is_shown: impl Fn(&Node) -> bool) -> Vec<(&Node, Handling, bool)> {
        let starts: Vec<usize> = (0..self.stops.len()).filter(|stop| self.stops[*stop].node == *node).collect();
        let shown: Vec<bool> = self.nodes().map(is_shown).collect();
        let reached = |least: Match| {
            let hops = self.hops.iter().filter(|(from, to, answer)| *answer >= least && shown[*from] && shown[*to]);
            let mut both = reachable(&starts, hops.clone().map(|(from, to, _)| (*from, *to)).collect());
            both.extend(reachable(&starts, hops.map(|(from, to, _)| (*to, *from)).collect()));
            both
        };
        let certain = reached(Match::Yes);
        let describe = |place: usize| (&self.stops[place].node, self.stops[place].handling, certain.contains(&place));
        reached(Match::Maybe).into_iter().map(describe).collect()
    }
}

fn reachable(starts: &[usize], hops: BTreeSet<(usize, usize)>) -> BTreeSet<usize> {
    let mut reached = BTreeSet::new();
    let mut unvisited = starts.to_vec();
    while let Some(stop) = unvisited.pop() {
        if reached.insert(stop) {
            unvisited.extend(hops.range((stop, 0)..(stop + 1, 0)).map(|(_, to)| to));
        }
    }
    reached
}

struct Follower<'a> {
    mesh: &'a Mesh,
    roles: &'a Roles,
    mirror: &'a Mirror,
    stream: &'a Stream,
    journey: Journey,
    places: BTreeMap<Stop, usize>,
    /// The stops share these, since a type may be as long as an object.
    types: BTreeSet<Arc<str>>,
}

impl Catalog {
    pub fn streams_near(&self, node: &Node) -> Vec<Stream> {
        self.mesh.streams_near(&node.key)
    }

    /// It ends soon after [`MAX_HOPS`].
    pub fn journey_of(&self, stream: &Stream, mirror: &Mirror) -> Journey {
        let Self { mesh, roles, .. } = self;
        let mut follower = Follower {
            mesh,
            roles,
            mirror,
            stream,
            journey: Journey::default(),
            places: BTreeMap::new(),
            types: BTreeSet::new(),
        };
        follower.enter();
        let mut place = 0;
        while place < follower.journey.stops.len() && follower.journey.hops.len() <= MAX_HOPS {
            follower.go_on_from(place);
            place += 1;
        }
        follower.journey
    }
}

fn fixed<'a>(attributes: &'a Attributes, name: &str) -> &'a str {
    attributes.get(name).and_then(Option::as_deref).unwrap_or_default()
}

impl Follower<'_> {
    fn stop(&mut self, node: Node, handling: Handling, ty: &str) -> usize {
        let ty = self.types.get(ty).cloned().unwrap_or_else(|| Arc::from(ty));
        self.types.insert(Arc::clone(&ty));
        let stops = &mut self.journey.stops;
        *self.places.entry(Stop { node, handling, ty }).or_insert_with_key(|stop| {
            stops.push(stop.clone());
            stops.len() - 1
        })
    }

    fn passing(&mut self, key: &Key, ty: &str) -> usize {
        self.stop(Node::of(&self.mirror.in_mirrored_version(key)), Handling::Passes, ty)
    }

    fn enter(&mut self) {
        let Stream { sender, is_sent, event_type, hub, attributes, .. } = self.stream;
        let ty = fixed(attributes, "type");
        let sender = sender.as_ref().map(|sender| self.stop(Node::of(sender), Handling::Sends, ty));
        let first = hub.as_ref().map(|hub| self.arriving(Node::of(&self.mirror.in_mirrored_version(hub)), ty));
        let declared = event_type.as_ref().map(|declared| self.passing(declared, ty));
        self.journey.hops.extend(sender.zip(first.or(declared)).map(|(from, to)| (from, to, *is_sent)));
        self.journey.hops.extend(first.zip(declared).map(|(from, to)| (from, to, Match::Yes)));
        if let Some(key) = &self.stream.only_route
            && let Some(route) = self.mesh.get(key).and_then(|part| part.route())
        {
            let place = self.pass_route(key, route, ty);
            let answer = route.filter.matches(attributes).max(Match::Maybe);
            self.journey.hops.extend(first.map(|hub| (hub, place, answer)));
        }
    }

    /// Adds the hops that leave a hub.
    fn go_on_from(&mut self, here: usize) {
        let (mesh, stream) = (self.mesh, self.stream);
        let Stop { node: Node { key: hub, uri: None }, handling: Handling::Passes, ty } =
            self.journey.stops[here].clone()
        else {
            return;
        };
        let is_first = stream.hub.as_ref() == Some(&hub);
        let flow = mesh.get(&hub).and_then(|part| part.flow());
        let is_for_one = is_first && stream.only_route.is_some();
        if !mesh.is_hub(&hub) || (is_for_one && flow.is_none()) {
            return;
        }
        let mut attributes = stream.attributes.clone();
        attributes.insert("type".to_owned(), Some(ty.to_string()).filter(|ty| !ty.is_empty()));
        let source = unescaped(fixed(&attributes, "source"));
        let types: BTreeSet<&Key> = match &stream.event_type {
            Some(declared) if is_first => [declared].into(),
            _ if ty.is_empty() => BTreeSet::new(),
            _ => mesh.declaring(&hub, &ty, &source).map(|key| mesh.head(key)).collect(),
        };
        // Whoever may not see the EventTypes still sees the way from the hub.
        let mut exits = vec![here];
        for key in types {
            exits.push(self.passing(key, &ty));
        }
        let others: Vec<&Key> = mesh.joined(&hub).skip(1).collect();
        let mut beside: Vec<usize> = others.into_iter().map(|other| self.passing(other, &ty)).collect();
        beside.extend(&exits[1..]);
        self.journey.hops.extend(beside.into_iter().map(|place| (here, place, Match::Yes)));

        let mut onward = Vec::new();
        for (key, route) in mesh.routes_from(Some(&hub)) {
            let answer = route.filter.matches(&attributes);
            let is_guess = answer == Match::Maybe && ty.is_empty() && stream.event_type.is_none();
            if answer != Match::No && !(is_guess && mesh.has_only_known_senders(key)) {
                onward.push((self.pass_route(key, route, &ty), answer));
            }
        }
        for step in flow.into_iter().flat_map(|flow| &flow.steps) {
            // A later step gets the replies of the one before it.
            let answer = if is_for_one && step.gets_input == Match::No { Match::Yes } else { step.gets_input };
            if answer != Match::No {
                onward.extend(self.deliver(&hub, &step.destination, &ty).map(|place| (place, answer)));
            }
        }
        let hops = exits.iter().flat_map(|from| onward.iter().map(|(to, answer)| (*from, *to, *answer)));
        self.journey.hops.extend(hops);
    }

    fn pass_route(&mut self, key: &Key, route: &Route, ty: &str) -> usize {
        let here = self.passing(key, ty);
        let ty = if ty.is_empty() { route.filter.only_type().unwrap_or_default() } else { ty };
        let next = match &route.onward {
            Some(hub) if !route.subscriber.is_given() => Some(self.passing(hub, ty)),
            _ => self.deliver(key, &route.subscriber, ty),
        };
        self.journey.hops.extend(next.map(|next| (here, next, Match::Yes)));
        here
    }

    fn deliver(&mut self, from: &Key, destination: &Destination, ty: &str) -> Option<usize> {
        Some(self.arriving(consumer(from, destination, self.mirror)?, ty))
    }

    fn arriving(&mut self, node: Node, ty: &str) -> usize {
        let role = self.roles.of(node.key.kind()).filter(|_| node.uri.is_none());
        let is_hub = matches!(role, Some(Role::Broker | Role::Channel | Role::Flow));
        self.stop(node, if is_hub { Handling::Passes } else { Handling::Gets }, ty)
    }
}
