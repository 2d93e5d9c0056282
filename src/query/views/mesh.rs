//! The event mesh. An edge is seen by those who may see both its ends.

use std::collections::BTreeSet;

use async_graphql::{Enum, SimpleObject};
use serde_json::Value;

use super::reference::Reference;
use super::trace::{self, TracedNode};
use super::verdicts::{self, BriefVerdict, VerdictReport};
use crate::catalog::{Edge, Node, Role, event_mesh_of, is_flow};
use crate::object::{Key, name};
use crate::query::access::{Facts, Keyed, Verb, ViewerAccess, Visible, VisibleKeys};
use crate::query::{Code, Fault, without_blocking_events};

const MAX_NODES: usize = 5000;
const MAX_EDGES: usize = 20_000;

#[derive(SimpleObject)]
#[graphql(name = "EventMesh")]
pub struct MeshReport {
    /// False while one of its kinds has not been listed.
    complete: bool,
    nodes: Vec<MeshNode>,
    edges: Vec<MeshEdge>,
    /// Where the events that pass the node `through` come from and go, also beyond `nodes`. Null without such a node.
    trace: Option<Result<Vec<TracedNode>, Fault>>,
}

#[derive(SimpleObject)]
pub struct MeshNode {
    id: String,
    role: MeshRole,
    /// Null for a consumer that is only an address.
    r#ref: Option<Reference>,
    /// Its name, an event type's type, or that address.
    title: String,
    /// False if it is named and missing, and null if that is not known.
    exists: Option<bool>,
    ready: Option<bool>,
    finding: Option<VerdictReport>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
enum MeshRole {
    /// Also a workload whose annotation says what it sends.
    Source,
    Broker,
    Channel,
    Trigger,
    Subscription,
    Consumer,
    EventType,
    /// A Sequence or a Parallel.
    Flow,
}

#[derive(SimpleObject)]
struct MeshEdge {
    from: String,
    to: String,
    relation: MeshRelation,
    /// False where a filter may or may not match, and where a sender does not say what it sends.
    certain: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "crate::catalog::Relation")]
enum MeshRelation {
    /// From a sender to its sink or its `reply`, or from a Channel to the one that backs it.
    Sends,
    /// From a Broker or Channel to a Trigger or Subscription.
    Routes,
    /// From a Trigger or Subscription to its subscriber, or from a flow to a step.
    Delivers,
    /// From a sender to an event type.
    Provides,
    /// From a Broker, a Channel or a flow to an event type.
    Carries,
    /// From an event type to a Trigger or Subscription that gets it.
    Matches,
}

impl Keyed for Node {
    fn key(&self) -> &Key {
        &self.key
    }
}

/// Without a namespace or a search, it is the mesh of the whole cluster.
pub async fn around(
    access: &ViewerAccess,
    namespace: Option<&str>,
    search: Option<&str>,
    through: Option<&str>,
) -> Result<MeshReport, Fault> {
    let verb = Verb::List(namespace);
    let found =
        search.filter(|_| namespace.is_none()).map(|text| access.read(|facts| facts.mesh_parts_mentioning(text)));
    let found = access.keep_visible(verb, found.unwrap_or_default()).await?;
    let namespaces: BTreeSet<&str> = found.iter().map(|key| key.namespace()).chain(namespace).collect();
    let parts = access.read(|facts| facts.mesh_parts(namespace.or(search).and(Some(&namespaces))));
    let parts = access.keep_visible(verb, parts).await?;
    if parts.len() > MAX_NODES {
        return Err(too_large());
    }
    let mut edges = edges_of(access, &parts)?;

    let ends = edges.iter().flat_map(|edge| [edge.from.clone(), edge.to.clone()]);
    let sorted: BTreeSet<Node> = parts.iter().map(|key| Node::of(key)).chain(ends).collect();
    let nodes = access.keep_visible(verb, Vec::from_iter(sorted)).await?;
    let place_of = |wanted: &Node| nodes.binary_search_by(|node| Node::cmp(node, wanted)).ok();
    edges.retain(|edge| place_of(&edge.from).is_some() && place_of(&edge.to).is_some());
    access.budget().spend_items(nodes.len() + edges.len() / 4)?;

    let mut described = describe_nodes(access, &nodes)?;
    let findings = access.read_each(&parts, |facts, key| BriefVerdict::of_entity(facts, key))?;
    for finding in verdicts::keep_shown(access, verb, findings).await? {
        if let Some(place) = place_of(&Node::of(&finding.key)) {
            described[place].finding = verdicts::explain_all(access, &[finding]).await?.pop();
        }
    }
    let trace = match through.and_then(|id| described.iter().position(|node| node.id == id)) {
        Some(place) => Some(trace::through(access, verb, &nodes[place]).await),
        None => None,
    };
    Ok(MeshReport {
        trace,
        complete: access.read(|facts| facts.is_catalog_complete()),
        nodes: described,
        edges: edges.into_iter().map(describe_edge).collect(),
    })
}

/// The mesh in the shape that Knative's Backstage plugin asks for.
pub async fn for_backstage(access: &ViewerAccess) -> Result<Value, Fault> {
    let keys = access.read(|facts| facts.backstage_mesh_keys());
    let keys = access.keep_visible(Verb::List(None), keys).await?;
    let visible: VisibleKeys = keys.iter().cloned().collect();
    let snapshot = access.snapshot();
    let config = snapshot.setup.for_catalog();
    // Each type is tried on every route of its hub, so the engine's lock is released between items.
    let item = |key: &Visible<Key>| access.read(|facts| facts.backstage_mesh_item(key.visible_key(), config, &visible));
    Ok(without_blocking_events(|| event_mesh_of(keys.iter().filter_map(item))))
}

fn too_large() -> Fault {
    Code::Limit.because(format!("a mesh may have {MAX_NODES} nodes and {MAX_EDGES} edges; name a namespace"))
}

/// The edges' other ends are unchecked.
fn edges_of(access: &ViewerAccess, parts: &[Visible<Key>]) -> Result<Vec<Edge>, Fault> {
    let mut edges = Vec::new();
    for part in parts {
        edges.extend(access.read(|facts| facts.mesh_edges(part.visible_key())));
        access.budget().time_left()?;
        if edges.len() > MAX_EDGES {
            return Err(too_large());
        }
    }
    Ok(edges)
}

fn id_of(Node { key, uri }: &Node) -> String {
    let kind = key.kind();
    let suffix = match uri {
        Some(uri) if is_flow(kind) => format!("/step-{}", name::digest([uri])),
        Some(_) => "/subscriber".to_owned(),
        None => String::new(),
    };
    format!("{}.{}/{}/{}{suffix}", kind.plural(), kind.group(), key.namespace(), key.name())
}

fn describe_edge(Edge { from, to, relation, is_certain }: Edge) -> MeshEdge {
    MeshEdge { from: id_of(&from), to: id_of(&to), relation: relation.into(), certain: is_certain }
}

/// One for each node, in order. A title may be as long as an object, so each is charged before the next is copied.
pub fn describe_nodes(access: &ViewerAccess, nodes: &[Visible<Node>]) -> Result<Vec<MeshNode>, Fault> {
    let charged = access.read_each(nodes, |facts, node| {
        let described = describe_node(facts, node);
        [access.budget().spend_bytes(described.title.len()).map(|()| described)]
    })?;
    charged.into_iter().collect()
}

fn describe_node(facts: Facts<'_>, node: &Visible<Node>) -> MeshNode {
    let id = id_of(node);
    if let Some(title) = node.uri.clone() {
        return MeshNode { id, role: MeshRole::Consumer, r#ref: None, title, exists: None, ready: None, finding: None };
    }
    let key = node.visible_key();
    let role = match facts.mesh_role(key) {
        Some(Role::Source | Role::Workload) => MeshRole::Source,
        Some(Role::Broker) => MeshRole::Broker,
        Some(Role::Channel) => MeshRole::Channel,
        Some(Role::Trigger) => MeshRole::Trigger,
        Some(Role::Subscription) => MeshRole::Subscription,
        Some(Role::EventType) => MeshRole::EventType,
        Some(Role::Flow) => MeshRole::Flow,
        None => MeshRole::Consumer,
    };
    let exists = facts.exists(key);
    let is_known = exists || facts.knows_all_of(key.kind());
    MeshNode {
        id,
        role,
        r#ref: Some(Reference::of(facts, key)),
        title: facts.mesh_title(key),
        exists: is_known.then_some(exists),
        ready: facts.is_ready(key),
        finding: None,
    }
}
