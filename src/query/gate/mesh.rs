//! The event mesh. An edge is seen by those who may see both its ends.

use std::collections::{BTreeSet, HashSet};

use async_graphql::{Enum, SimpleObject};
use serde_json::Value;

use super::Gate;
use super::access::Way;
use super::kinds::Reference;
use super::verdicts::{Judgement, VerdictReport};
use crate::catalog::{Edge, Node, Role};
use crate::engine::Engine;
use crate::object::Key;
use crate::query::{Code, Fault};

const MAX_NODES: usize = 5000;
const MAX_EDGES: usize = 20_000;

#[derive(SimpleObject)]
#[graphql(name = "EventMesh")]
pub struct Mesh {
    /// False while one of its kinds has not been listed.
    complete: bool,
    nodes: Vec<MeshNode>,
    edges: Vec<MeshEdge>,
}

#[derive(SimpleObject)]
struct MeshNode {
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
    Source,
    Broker,
    Channel,
    Trigger,
    Subscription,
    Consumer,
    EventType,
}

#[derive(SimpleObject)]
struct MeshEdge {
    from: String,
    to: String,
    relation: MeshRelation,
    /// False where a filter may or may not match.
    certain: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "crate::catalog::Relation")]
enum MeshRelation {
    /// From a source to its sink, or from a Channel to the one that backs it.
    Sends,
    /// From a Broker or Channel to a Trigger or Subscription.
    Routes,
    /// From a Trigger or Subscription to its subscriber.
    Delivers,
    /// From a source to an event type.
    Provides,
    /// From a Broker or Channel to an event type.
    Carries,
    /// From an event type to a Trigger or Subscription that gets it.
    Matches,
}

fn id_of(Node { key, uri }: &Node) -> String {
    let (kind, suffix) = (key.kind(), if uri.is_some() { "/subscriber" } else { "" });
    format!("{}.{}/{}/{}{suffix}", kind.plural(), kind.group(), key.namespace(), key.name())
}

fn describe(engine: &Engine, node: &Node) -> MeshNode {
    let (mirror, catalog, id) = (engine.world().mirror, engine.catalog(), id_of(node));
    if let Some(title) = node.uri.clone() {
        return MeshNode { id, role: MeshRole::Consumer, r#ref: None, title, exists: None, ready: None, finding: None };
    }
    let (key, object) = (&node.key, mirror.get(&node.key));
    let role = match catalog.role(key) {
        Some(Role::Source) => MeshRole::Source,
        Some(Role::Broker) => MeshRole::Broker,
        Some(Role::Channel) => MeshRole::Channel,
        Some(Role::Trigger) => MeshRole::Trigger,
        Some(Role::Subscription) => MeshRole::Subscription,
        Some(Role::EventType) => MeshRole::EventType,
        None => MeshRole::Consumer,
    };
    MeshNode {
        id,
        role,
        r#ref: Some(Reference::of(engine, key)),
        title: catalog.title(key).to_owned(),
        exists: (object.is_some() || engine.knows_all_of(key.kind())).then_some(object.is_some()),
        ready: object.and_then(|object| object.is_ready()),
        finding: None,
    }
}

impl Gate {
    pub async fn mesh(&self, namespace: Option<&str>) -> Result<Mesh, Fault> {
        let too_large = || {
            Code::Limit.because(format!("a mesh may have {MAX_NODES} nodes and {MAX_EDGES} edges; name a namespace"))
        };
        let way = Way::List(namespace);
        let parts = self.admit(way, self.read(|engine| engine.catalog().parts(namespace)), |key| key).await?;
        if parts.len() > MAX_NODES {
            return Err(too_large());
        }
        let mut edges: Vec<Edge> = Vec::new();
        for key in &parts {
            edges.extend(self.read(|engine| engine.catalog().edges_of(key, engine.world().mirror)));
            self.budget().time_left()?;
            if edges.len() > MAX_EDGES {
                return Err(too_large());
            }
        }
        let ends = edges.iter().flat_map(|edge| [edge.from.clone(), edge.to.clone()]);
        let nodes: BTreeSet<Node> = parts.iter().map(Node::of).chain(ends).collect();
        let nodes: Vec<Node> = self.admit(way, nodes.into_iter().collect(), |node: &Node| &node.key).await?;
        edges.retain(|edge| [&edge.from, &edge.to].iter().all(|end| nodes.binary_search(end).is_ok()));
        self.budget().spend_items(nodes.len() + edges.len() / 4)?;

        let mut described = self.read_each(&nodes, |engine, node| [describe(engine, node)])?;
        let findings = self.read_each(&parts, Judgement::of_entity)?;
        for finding in self.admit_judgements(way, findings).await? {
            if let Ok(place) = nodes.binary_search(&Node::of(&finding.key)) {
                described[place].finding = self.explain(&[finding]).await?.pop();
            }
        }
        let edge = |Edge { from, to, relation, is_certain }| MeshEdge {
            from: id_of(&from),
            to: id_of(&to),
            relation: relation.into(),
            certain: is_certain,
        };
        let complete = self.read(Engine::is_catalog_complete);
        Ok(Mesh { complete, nodes: described, edges: edges.into_iter().map(edge).collect() })
    }

    pub async fn backstage_mesh(&self) -> Result<Value, Fault> {
        let keys =
            self.admit(Way::List(None), self.read(|engine| engine.catalog().event_mesh_keys()), |key| key).await?;
        let visible: HashSet<Key> = keys.into_iter().collect();
        Ok(self.read(|engine| {
            engine.catalog().event_mesh(engine.world().setup.for_catalog(), engine.world().mirror, &visible)
        }))
    }
}
