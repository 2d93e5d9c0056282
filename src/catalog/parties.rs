//! Who is behind a type's senders and routes: the workloads, and their Components in Backstage.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Directory;
use super::filter::Match;
use super::mesh::{Destination, Detail, Flow, MAX_STEPS, Mesh, Route, Workload, best_answers, id_of, mirrored};
use super::roles::is_flow;
use crate::object::{Key, Labels, Object};
use crate::tracking::View;

/// One producer or consumer of a type.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Party {
    /// The Source, route or annotated workload, and then the flows that lead from it to the workload. It is not empty.
    pub via: Vec<Key>,
    /// It need not exist. None for an address outside the cluster, and for a Source that sends for itself.
    pub workload: Option<Key>,
    pub components: Vec<String>,
    pub is_certain: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Parties {
    pub producers: Vec<Party>,
    pub consumers: Vec<Party>,
}

/// Which of a flow's steps are meant.
#[derive(Clone, Copy, PartialEq)]
pub enum Steps {
    /// Those that get what is sent to the flow.
    First,
    /// Those whose replies leave it.
    Last,
    /// All of them, though none is certain.
    Any,
}

#[derive(Clone, Copy)]
pub struct Linker<'a> {
    pub mesh: &'a Mesh,
    pub directory: Option<&'a Directory>,
}

/// Each Component of the parties, and whether any of those is certain.
pub fn components_of(parties: &[Party]) -> BTreeMap<&str, bool> {
    let mut components = BTreeMap::new();
    for party in parties {
        for component in &party.components {
            *components.entry(component.as_str()).or_default() |= party.is_certain;
        }
    }
    components
}

impl Linker<'_> {
    /// Of an EventType, and of those that are folded into it.
    pub fn parties(self, key: &Key, view: &mut View<'_>) -> Parties {
        let mut parties = Parties::default();
        for is_inside_flow in [false, true] {
            let members = || self.mesh.members(key).filter(|member| member.is_inside_flow == is_inside_flow);
            let steps = |steps| if is_inside_flow { Steps::Any } else { steps };
            for (route, answer) in best_answers(members().flat_map(|member| self.mesh.consumers_of(member))) {
                parties.consumers.extend(self.behind(route, steps(Steps::First), answer, view));
            }
            for (sender, answer) in best_answers(members().flat_map(|member| self.mesh.senders_of(member))) {
                parties.producers.extend(self.behind(sender, steps(Steps::Last), answer, view));
            }
        }
        parties
    }

    /// The workloads that a part delivers to, or sends for. There is always one party, if only the part itself.
    pub fn behind(self, key: &Key, steps: Steps, answer: Match, view: &mut View<'_>) -> Vec<Party> {
        let itself =
            Party { via: vec![key.clone()], workload: None, components: Vec::new(), is_certain: answer == Match::Yes };
        let mut parties = Vec::new();
        match self.mesh.get(key).map(|part| &part.detail) {
            // What forwards events is a Trigger or a Subscription, and no code of anybody's.
            Some(Detail::Route(route)) if steps == Steps::Last && self.forwards(route, view) => {}
            Some(Detail::Route(route)) => self.follow(&route.subscriber, itself.clone(), steps, &mut parties, view),
            Some(Detail::Flow(flow)) => self.follow_steps(flow, &itself, steps, &mut parties, view),
            Some(Detail::Sender) => parties.push(self.at(key, &itself, view)),
            Some(Detail::Source(workloads)) => {
                let own = Party { workload: None, ..self.at(key, &itself, view) };
                if !own.components.is_empty() {
                    parties.push(own);
                }
                let keys: BTreeSet<Key> = workloads.iter().flat_map(|workload| keys_of(workload, view)).collect();
                parties.extend(keys.iter().map(|workload| self.at(workload, &itself, view)));
            }
            _ => {}
        }
        if parties.is_empty() { vec![itself] } else { parties }
    }

    fn forwards(self, route: &Route, view: &mut View<'_>) -> bool {
        let onward = route.onward.as_ref().and_then(|onward| mirrored(onward, view));
        onward.is_some_and(|onward| self.mesh.is_knatives(&onward.key) && !is_flow(onward.key.kind()))
    }

    fn at(self, workload: &Key, so_far: &Party, view: &mut View<'_>) -> Party {
        let components = self.components(mirrored(workload, view).as_slice());
        Party { workload: Some(workload.clone()), components, ..so_far.clone() }
    }

    /// A flow stands for its steps. Flows may hold each other, also in a ring, so the walk is bounded.
    fn follow(self, to: &Destination, mut so_far: Party, steps: Steps, found: &mut Vec<Party>, view: &mut View<'_>) {
        let workload = to.key(view);
        let components = self.components(&to.objects(view));
        let flow = workload.as_ref().and_then(|key| self.mesh.get(key)?.flow());
        found.push(Party { workload: workload.clone(), components, ..so_far.clone() });
        if let Some((key, flow)) = workload.zip(flow)
            && !so_far.via.contains(&key)
        {
            so_far.via.push(key);
            self.follow_steps(flow, &so_far, steps, found, view);
        }
    }

    fn follow_steps(self, flow: &Flow, so_far: &Party, steps: Steps, found: &mut Vec<Party>, view: &mut View<'_>) {
        for step in &flow.steps {
            let answer = match steps {
                Steps::First => step.gets_input,
                Steps::Last => step.is_last.into(),
                Steps::Any => Match::Maybe,
            };
            if answer != Match::No && found.len() <= MAX_STEPS {
                let party = Party { is_certain: so_far.is_certain && answer == Match::Yes, ..so_far.clone() };
                self.follow(&step.destination, party, steps, found, view);
            }
        }
    }

    /// The objects are in one namespace, and stand for one workload.
    fn components(self, objects: &[Arc<Object>]) -> Vec<String> {
        let Some((directory, first)) = self.directory.zip(objects.first()) else { return Vec::new() };
        let labels: Vec<&Labels> = objects.iter().map(|object| &object.labels).collect();
        directory.components(objects.iter().find_map(|object| id_of(object)), &labels, first.key.namespace())
    }
}

fn keys_of(workload: &Workload, view: &mut View<'_>) -> Vec<Key> {
    match workload {
        Workload::Named(key) => vec![key.clone()],
        Workload::Selected(kind, namespace, selector) => {
            view.select(kind, Some(namespace), selector).iter().map(|object| object.key.clone()).collect()
        }
    }
}
