//! Puts parts into the mesh and takes them out, and says whose entities that may change.

use std::collections::BTreeSet;

use super::attached::{Attached, Slot, Standing};
use super::folding::head_among;
use super::{Detail, Mesh, Part, Placed, best_answers};
use crate::object::{Key, Kind};

type Stale = BTreeSet<Key>;

/// Whether an EventType that refers to the part belongs to another hub, or has it for its sender.
fn redirects(part: &Part) -> bool {
    match part.detail {
        Detail::Plumbing | Detail::Route(_) | Detail::Source(_) => true,
        Detail::Hub(_) => part.hub.is_some(),
        Detail::EventType(_) | Detail::Flow(_) | Detail::Sender => false,
    }
}

impl FromIterator<(Key, Part)> for Mesh {
    fn from_iter<I: IntoIterator<Item = (Key, Part)>>(parts: I) -> Self {
        let mut mesh = Self { parts: parts.into_iter().collect(), ..Self::default() };
        for key in Vec::from_iter(mesh.parts.keys().cloned()) {
            mesh.index(&key, true);
        }
        mesh
    }
}

impl Mesh {
    /// Sets or removes a part, and adds to `stale` whatever may be described differently because of that.
    pub fn put(&mut self, key: &Key, part: Option<Part>, stale: &mut Stale) {
        let former = self.parts.get(key);
        if former.is_some() || part.is_some() {
            stale.insert(key.clone());
        }
        // Most changes are to an object's status, and no neighbour's concern.
        if former == part.as_ref() {
            return;
        }
        let mut moved = vec![key.clone()];
        if former.into_iter().chain(&part).any(redirects) {
            moved.extend(self.referring_to(key).into_iter().filter(|other| *other != key).cloned());
        }
        for key in &moved {
            self.add_neighbours(key, stale);
            self.index(key, false);
            self.add_heir(key, stale);
        }
        match part {
            Some(part) => self.parts.insert(key.clone(), part),
            None => self.parts.remove(key),
        };
        for key in &moved {
            self.add_heir(key, stale);
            self.index(key, true);
            self.add_neighbours(key, stale);
        }
    }

    /// A type's place depends on other parts, so it has to be taken out before they change.
    fn index(&mut self, key: &Key, is_present: bool) {
        let mut attached = std::mem::take(&mut self.attached);
        for (place, slot) in self.slots_of(key) {
            let index = attached.entry(place.clone()).or_default();
            index.set(&slot, key, is_present);
            if index.is_empty() {
                attached.remove(&place);
            }
        }
        self.attached = attached;
    }

    /// It reads only the parts, and no index.
    fn slots_of(&self, key: &Key) -> Vec<(Key, Slot<'_>)> {
        let Some(part) = self.parts.get(key) else { return Vec::new() };
        let namespace = || Key::of_namespace(key.namespace());
        let mut slots = Vec::new();
        if let Some(placed) = self.placed(key) {
            let slot = |standing| Slot::Type { ty: placed.ty.ty(), standing, source: placed.ty.source.as_str() };
            slots.push((namespace(), slot(Standing::Apart)));
            slots.extend(placed.hub.map(|hub| (hub.clone(), slot(placed.standing()))));
            let referents = part.hub.iter().chain(&placed.ty.owner).filter(|other| other.kind() != Kind::broker());
            slots.extend(referents.map(|referent| (referent.clone(), Slot::Referring)));
        }
        match (&part.detail, part.hub.clone()) {
            (Detail::Route(route), hub) => {
                slots.extend(hub.map(|hub| (hub, Slot::Route)));
                slots.extend(route.onward.clone().map(|onward| (onward, Slot::Forwarder)));
            }
            (Detail::Hub(_) | Detail::Plumbing, Some(owner)) => slots.push((owner, Slot::Backing)),
            _ => {}
        }
        let sinks = || part.sending.sinks.iter().cloned();
        for (ty, source) in part.sending.named() {
            slots.extend(sinks().chain([namespace()]).map(|place| (place, Slot::Sender { ty, source })));
        }
        if part.sending.is_open {
            slots.extend(sinks().map(|sink| (sink, Slot::Sender { ty: "", source: "" })));
        }
        slots
    }

    fn add_neighbours(&self, key: &Key, stale: &mut Stale) {
        let Some(part) = self.parts.get(key) else { return };
        if let Some(placed) = self.placed(key) {
            return self.add_neighbours_of_type(placed, stale);
        }
        if matches!(part.detail, Detail::Hub(_) | Detail::Flow(_) | Detail::Plumbing) {
            self.add_neighbours_of_hub(key, part, stale);
        }
        stale.extend(self.consumed_by(key).map(|(ty, _)| self.head(ty).clone()));
        self.add_sent_types(self.candidate_types(key), stale);
    }

    fn add_neighbours_of_hub(&self, key: &Key, part: &Part, stale: &mut Stale) {
        let front = if part.detail == Detail::Plumbing { None } else { part.hub.as_ref() };
        let backing = |key| self.attached.get(key).into_iter().flat_map(|attached| &attached.backing);
        // A Channel behind it may become plumbing, which parts that one from those behind it in turn.
        for hub in [key].into_iter().chain(front).chain(backing(key)).chain(backing(key).flat_map(backing)) {
            stale.insert(hub.clone());
            let Some(attached) = self.attached.get(hub) else { continue };
            stale.extend(attached.routes.iter().chain(attached.all_senders()).chain(&attached.forwarders).cloned());
            self.add_sent_types(attached.all_types(), stale);
            let onward = attached.routes.iter().filter_map(|key| self.parts.get(key)?.route()?.onward.as_ref());
            self.add_sent_types(self.around(BTreeSet::from_iter(onward)).flat_map(Attached::all_types), stale);
        }
    }

    fn add_neighbours_of_type(&self, placed: Placed<'_>, stale: &mut Stale) {
        stale.extend(placed.hub.cloned());
        let head = self.head(placed.key);
        stale.insert(head.clone());
        self.add_users(placed, self.placed(head).filter(|_| head != placed.key), stale);
        let onward = self.routes_from(placed.hub).filter_map(|(_, route)| route.onward.as_ref());
        let forwarded = self.around(BTreeSet::from_iter(onward)).flat_map(|hub| hub.types_named(placed.ty.ty()));
        self.add_sent_types(forwarded, stale);

        for member in self.folded_into(placed.key).filter_map(|member| self.placed(member)) {
            self.add_users(member, None, stale);
        }
    }

    /// The type, and the parts whose entities list it. A route is left out if `head` matches it at least as well.
    fn add_users(&self, placed: Placed<'_>, head: Option<Placed<'_>>, stale: &mut Stale) {
        stale.insert(placed.key.clone());
        let of_head = best_answers(head.into_iter().flat_map(|head| self.consumers_of(head)));
        let routes = self.consumers_of(placed).filter(|(route, answer)| of_head.get(route) < Some(answer));
        stale.extend(routes.map(|(route, _)| route.clone()));
        stale.extend(self.senders_of(placed).into_keys().cloned());
    }

    /// For an EventType that is not in the index: what is the head of its like meanwhile.
    fn add_heir(&self, key: &Key, stale: &mut Stale) {
        let heir = self.placed(key).and_then(|Placed { hub, ty, .. }| {
            let hub = self.attached.get(hub?)?;
            hub.variants(ty.ty(), Standing::AutoCreated, None).next()?;
            head_among(hub, ty.ty(), ty.source.as_str())
        });
        stale.extend(heir.cloned());
    }

    /// For types whose known senders may have changed, and so also those that count only where none is known.
    fn add_sent_types<'a>(&'a self, types: impl IntoIterator<Item = &'a Key>, stale: &mut Stale) {
        let mut hubs = BTreeSet::new();
        for placed in types.into_iter().filter_map(|key| self.placed(key)) {
            stale.extend([placed.key, self.head(placed.key)].map(Key::clone));
            stale.extend(if placed.is_inside_flow { placed.hub.cloned() } else { None });
            hubs.extend(placed.hub);
        }
        stale.extend(self.around(hubs).flat_map(Attached::possible_senders).cloned());
    }
}
