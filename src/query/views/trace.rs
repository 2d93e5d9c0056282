//! A trace: where the events that pass one node of the mesh come from, and where they go.

use std::collections::{BTreeMap, BTreeSet};

use async_graphql::SimpleObject;

use super::mesh::{MeshNode, describe_nodes};
use crate::catalog::{Handling, MAX_HOPS, Node, is_flow};
use crate::query::access::{Verb, ViewerAccess, Visible};
use crate::query::{Code, Fault};

#[derive(SimpleObject)]
pub struct TracedNode {
    /// Its `finding` is always null.
    node: MeshNode,
    /// False if every way to it has a filter that may not match, or a sender that is a guess.
    certain: bool,
    /// The events start there.
    produces: bool,
    /// The events end there.
    consumes: bool,
}

/// It leaves out the ways that pass what the viewer may not see.
pub async fn through(access: &ViewerAccess, verb: Verb<'_>, chosen: &Visible<Node>) -> Result<Vec<TracedNode>, Fault> {
    let mut journeys = Vec::new();
    let mut nodes = BTreeSet::from([Node::clone(chosen)]);
    let mut hops = 0;
    for stream in access.read(|facts| facts.streams_near(chosen)) {
        let journey = access.read(|facts| facts.journey_of(&stream));
        access.budget().time_left()?;
        if journey.nodes().any(|node| *node == **chosen) {
            hops += journey.hop_count();
            if hops > MAX_HOPS {
                return Err(
                    Code::Limit.because(format!("a trace may have {MAX_HOPS} hops; choose a type or a consumer"))
                );
            }
            nodes.extend(journey.nodes().cloned().chain(stream.basis().map(Node::of)));
            journeys.push((stream, journey));
        }
    }
    let mut nodes = access.keep_visible(verb, Vec::from_iter(nodes)).await?;
    let is_shown = |wanted: &Node| nodes.binary_search_by(|node| Node::cmp(node, wanted)).is_ok();

    let mut found: BTreeMap<&Node, (bool, BTreeSet<Handling>)> = [(&**chosen, (true, BTreeSet::new()))].into();
    let mut passed = BTreeSet::new();
    for (stream, journey) in &journeys {
        let is_needless =
            stream.only_route.as_ref().is_some_and(|route| !is_flow(route.kind()) && passed.contains(route));
        if is_needless || !stream.basis().is_some_and(|basis| is_shown(&Node::of(basis))) {
            continue;
        }
        for (node, handling, is_certain) in journey.through(chosen, is_shown) {
            let (certain, handlings) = found.entry(node).or_default();
            *certain |= is_certain;
            handlings.insert(handling);
            if stream.only_route.is_none() && handling == Handling::Passes {
                passed.insert(&node.key);
            }
        }
        access.budget().time_left()?;
    }
    nodes.retain(|node| found.contains_key(&**node));
    access.budget().spend_items(nodes.len())?;
    let traced = nodes.iter().zip(describe_nodes(access, &nodes)?).filter_map(|(node, described)| {
        found.get(&**node).map(|(certain, handlings)| TracedNode {
            node: described,
            certain: *certain,
            produces: handlings.contains(&Handling::Sends),
            consumes: handlings.contains(&Handling::Gets),
        })
    });
    Ok(traced.collect())
}
