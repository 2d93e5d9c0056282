//! Who sends a type.
//!
//! A sender is known if the EventType refers to it or is owned by it, if it names the type and reaches its hub, or if it
//! forwards the type from another hub. Only where none is known do those count, as maybe, that could send anything.

use std::collections::{BTreeMap, BTreeSet};

use super::attached::Attached;
use super::{Mesh, Part, Placed, best_answers};
use crate::catalog::Role;
use crate::catalog::filter::Match;
use crate::object::Key;

/// The places to which a part may send types that it does not name.
pub(super) fn guessed_at<'a>(key: &'a Key, part: &'a Part) -> impl Iterator<Item = &'a Key> {
    let sinks = if part.sending.is_open { &part.sending.sinks[..] } else { &[] };
    sinks.iter().chain(part.route().and_then(|route| route.onward.as_ref())).chain(part.flow().map(|_| key))
}

impl Mesh {
    /// The parts that send a type, or may.
    pub fn senders_of<'a>(&'a self, placed: Placed<'a>) -> BTreeMap<&'a Key, Match> {
        let known = best_answers(self.known_senders(placed));
        if !known.is_empty() {
            return known;
        }
        let candidates = self.around(placed.hub).flat_map(Attached::possible_senders).chain(placed.hub);
        candidates.filter(|sender| self.could_send(sender, placed)).map(|sender| (sender, Match::Maybe)).collect()
    }

    /// The types that a part sends, or may.
    pub fn provided_by<'a>(&'a self, key: &'a Key) -> Vec<(&'a Key, Match)> {
        let answers = self.candidate_types(key).into_iter().filter_map(|ty| {
            let placed = self.placed(ty)?;
            match self.known_answer(key, placed) {
                Match::No if self.could_send(key, placed) && self.known_senders(placed).next().is_none() => {
                    Some((ty, Match::Maybe))
                }
                Match::No => None,
                answer => Some((ty, answer)),
            }
        });
        answers.collect()
    }

    /// All the EventTypes that the part could be a sender of, and some more.
    pub(super) fn candidate_types<'a>(&'a self, key: &'a Key) -> BTreeSet<&'a Key> {
        let Some(part) = self.parts.get(key) else { return BTreeSet::new() };
        let mut candidates = self.referring_to(key);
        candidates.extend(self.around(guessed_at(key, part)).flat_map(Attached::all_types));
        if !part.sending.types.is_empty() {
            for place in self.around(&part.sending.sinks).chain(self.namespace_of(key)) {
                candidates.extend(part.sending.named().flat_map(|(ty, source)| place.types_from_source(ty, source)));
            }
        }
        candidates
    }

    pub(super) fn namespace_of(&self, key: &Key) -> Option<&Attached> {
        self.attached.get(&Key::of_namespace(key.namespace()))
    }

    pub(super) fn known_senders<'a>(&'a self, placed: Placed<'a>) -> impl Iterator<Item = (&'a Key, Match)> {
        let places = self.around(placed.hub).chain(self.namespace_of(placed.key));
        let naming = places.flat_map(move |place| place.senders_of(placed.ty.ty(), &placed.ty.source));
        let forwarders = self.around(placed.hub).flat_map(|hub| &hub.forwarders);
        let candidates = placed.origin.into_iter().chain(naming).chain(forwarders);
        candidates.map(move |key| (key, self.known_answer(key, placed))).filter(|(_, answer)| *answer != Match::No)
    }

    fn known_answer(&self, key: &Key, placed: Placed<'_>) -> Match {
        let Some(part) = self.parts.get(key) else { return Match::No };
        if placed.origin == Some(key) {
            return Match::Yes;
        }
        let is_anothers = part.role == Role::Source && placed.origin.is_some();
        if !is_anothers && part.sending.names(placed.ty) {
            let reaches = match (placed.hub, &part.sending.sinks[..]) {
                (None, _) | (_, []) => key.namespace() == placed.key.namespace(),
                (_, sinks) => self.leads_to(sinks, placed),
            };
            if reaches {
                return Match::Yes;
            }
        }
        let ty = placed.ty.ty();
        let is_upstream = || self.around_existing(part.hub.as_ref()).any(|hub| hub.types_named(ty).next().is_some());
        match self.would_forward(part, placed) {
            answer @ (Match::Yes | Match::Maybe) if !ty.is_empty() && is_upstream() => answer,
            _ => Match::No,
        }
    }

    fn could_send(&self, key: &Key, placed: Placed<'_>) -> bool {
        self.parts.get(key).is_some_and(|part| {
            (part.sending.is_open && self.leads_to(&part.sending.sinks, placed))
                || (placed.is_inside_flow && placed.hub == Some(key) && part.flow().is_some())
                || self.would_forward(part, placed) != Match::No
        })
    }

    /// Whether the part is a route that would hand such events on to the type's hub, if it got them.
    pub(super) fn would_forward(&self, part: &Part, placed: Placed<'_>) -> Match {
        match part.route() {
            Some(route) if self.leads_to(route.onward.as_slice(), placed) => {
                route.filter.matches(&placed.ty.attributes)
            }
            _ => Match::No,
        }
    }

    fn leads_to(&self, sinks: &[Key], placed: Placed<'_>) -> bool {
        sinks.iter().flat_map(|sink| self.joined(sink)).any(|hub| Some(hub) == placed.hub)
    }
}
