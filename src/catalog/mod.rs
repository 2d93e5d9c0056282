//! The catalog: Backstage entities as a function of the mirror, of what rules claim and of Backstage's own Components,
//! kept up to date one change at a time.

pub mod asyncapi;
pub mod cesql;
mod directory;
mod entities;
mod event_mesh;
pub mod filter;
mod findings;
mod graph;
mod journey;
pub mod merging;
mod mesh;
mod parties;
mod roles;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use directory::Directory;
pub use entities::Entity;
pub use event_mesh::{EventMeshItem, event_mesh_of};
pub use graph::{Edge, Node, Relation};
pub use journey::{Handling, Journey, MAX_HOPS};
pub use mesh::Stream;
pub use parties::Party;
pub use roles::{Role, changes_kinds, discovered, event_type_kind, is_flow, uses};

use crate::mirror::{Diff, Mirror};
use crate::object::{Claimant, Key, Kind, name};
use crate::planners::Body;
use crate::protocol::{Verdict, entity};
use crate::settings;
use crate::tracking::{Tracker, View};
use asyncapi::Topic;
use entities::Describer;
use mesh::{Mesh, Part};
use parties::Linker;
use roles::Roles;

/// Matching costs more the longer the filter or the type is.
const BYTES_MATCHED_PER_UNIT: usize = 100;

/// All that the catalog takes from the config.
#[derive(Clone, Copy)]
pub struct CatalogInputs<'a> {
    pub catalog: &'a settings::Catalog,
    pub cluster_name: &'a str,
    /// The cluster is one of a fleet, in which an API is the same for all, and so lacks the cluster's name.
    pub shares_apis: bool,
    pub instance: &'a str,
    /// The `brokers` planner is on, and has the verdict on a Trigger that lacks its Broker.
    pub plans_brokers: bool,
}

impl CatalogInputs<'_> {
    pub fn worker_name(&self) -> String {
        entity::worker_name(self.cluster_name, self.instance)
    }
}

#[derive(Default)]
pub struct Catalog {
    roles: Roles,
    mesh: Mesh,
    /// None until Backstage has answered. After a change, the catalog has to be rebuilt.
    pub directory: Option<Arc<Directory>>,
    /// What rules claim, each with the claimant that has won.
    claimed: BTreeMap<Key, (Claimant, Arc<Body>)>,
    /// By the object that each describes, or by its key in `claimed`.
    entities: BTreeMap<Key, Entity>,
    tracker: Tracker<Key>,
    /// Raised whenever an entity changes.
    generation: u64,
}

/// What describing an object has done.
pub struct Described {
    /// The entity that it had, if it now has none or one with another reference.
    pub removed: Option<Entity>,
    pub is_changed: bool,
    pub work: usize,
}

impl Catalog {
    /// Takes in changes, and the kinds that became listed or ceased to be. Returns what has to be described again.
    pub fn update(&mut self, diffs: &[Diff], shifted_kinds: &BTreeSet<Kind>) -> BTreeSet<Key> {
        let mut stale: BTreeSet<Key> = self.tracker.affected_by_any(diffs).cloned().collect();
        for kind in shifted_kinds.iter().filter(|kind| is_flow(kind)) {
            stale.extend(self.tracker.readers_of(kind).cloned());
        }
        for diff in diffs.iter().filter(|diff| self.roles.of(diff.key.kind()).is_some()) {
            let part = diff.new.as_ref().and_then(|object| Part::parse(object, &self.roles));
            self.mesh.put(&diff.key, part, &mut stale);
        }
        stale
    }

    /// Starts again from the mirror, as after a change of config. Everything then has to be described again.
    pub fn rebuild(&mut self, config: CatalogInputs<'_>, mirror: &Mirror) -> BTreeSet<Key> {
        self.roles = Roles::new(config.catalog, mirror);
        let objects = self.roles.kinds().flat_map(|kind| mirror.objects(kind));
        self.mesh =
            objects.filter_map(|object| Some((object.key.clone(), Part::parse(object, &self.roles)?))).collect();
        self.entities.keys().chain(self.claimed.keys()).chain(self.mesh.iter().map(|(key, _)| key)).cloned().collect()
    }

    /// Sets or withdraws a rule's entity. It then has to be described.
    pub fn set_claim(&mut self, key: &Key, claim: Option<(Claimant, Arc<Body>)>) {
        match claim {
            Some(claim) => self.claimed.insert(key.clone(), claim),
            None => self.claimed.remove(key),
        };
    }

    fn linker(&self) -> Linker<'_> {
        Linker { mesh: &self.mesh, directory: self.directory.as_deref() }
    }

    fn describer<'a>(&'a self, config: CatalogInputs<'a>) -> Describer<'a> {
        Describer { config, roles: &self.roles, linker: self.linker() }
    }

    /// The EventTypes of a namespace or of all, less those that are folded into another.
    pub fn event_types(&self, namespace: Option<&str>) -> Vec<Key> {
        let parts: Vec<(&Key, &Part)> = match namespace {
            Some(namespace) => self.mesh.in_namespace(namespace).collect(),
            None => self.mesh.iter().collect(),
        };
        let heads = parts.into_iter().filter(|(key, part)| part.event_type().is_some() && self.mesh.head(key) == *key);
        heads.map(|(key, _)| key.clone()).collect()
    }

    /// An EventType's type and hub, with its producers and consumers only if they are asked for.
    pub fn topic(&self, key: &Key, with_parties: bool, mirror: &Mirror) -> Option<Topic> {
        let placed = self.mesh.placed(key)?;
        let parties = with_parties.then(|| self.linker().parties(key, &mut View::new(mirror)));
        Some(Topic::new(&self.mesh, placed, parties.unwrap_or_default()))
    }

    /// For comparing with a catalog that was kept up to date.
    #[cfg(test)]
    pub fn from_scratch(config: CatalogInputs<'_>, mirror: &Mirror) -> Self {
        Self::with_directory(config, mirror, None)
    }

    #[cfg(test)]
    pub fn with_directory(config: CatalogInputs<'_>, mirror: &Mirror, directory: Option<Directory>) -> Self {
        let mut catalog = Self { directory: directory.map(Arc::new), ..Self::default() };
        for source in catalog.rebuild(config, mirror) {
            catalog.describe(config, mirror, &source);
        }
        catalog
    }

    /// Brings the entity of one object up to date.
    pub fn describe(&mut self, config: CatalogInputs<'_>, mirror: &Mirror, source: &Key) -> Described {
        let describer = self.describer(config);
        let mut view = View::new(mirror);
        let object = mirror.get(source);
        let entity = match self.claimed.get(source) {
            Some((claimant, body)) => config.catalog.enabled.then(|| describer.describe_claim(source, claimant, body)),
            None => object.zip(self.mesh.get(source)).map(|(object, part)| describer.describe(object, part, &mut view)),
        };
        let size = object.map_or(0, |object| object.size());
        let work = view.work()
            + size
            + self.mesh.match_count(source) * (1 + size / BYTES_MATCHED_PER_UNIT)
            + entity.as_ref().map_or(0, |entity| entity.json.len());
        self.tracker.set(source, view.into_reads());
        let former = match entity.clone() {
            Some(entity) => self.entities.insert(source.clone(), entity),
            None => self.entities.remove(source),
        };
        let is_changed = former.as_ref().map(|former| &former.json) != entity.as_ref().map(|entity| &entity.json);
        self.generation += u64::from(is_changed);
        let removed = former.filter(|former| entity.as_ref().is_none_or(|entity| entity.reference != former.reference));
        Described { removed, is_changed, work }
    }

    /// A digest of all entities. A handover records it, so that the next writer can tell whether anything is left
    /// to announce.
    pub fn digest(&self) -> String {
        name::digest(self.entities.values().map(|entity| entity.json.as_bytes()))
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Key, &Entity)> {
        self.entities.iter()
    }

    pub fn entity(&self, source: &Key) -> Option<&Entity> {
        self.entities.get(source)
    }

    pub fn finding(&self, key: &Key) -> Option<&Verdict> {
        self.entities.get(key)?.finding.as_ref()
    }

    /// The entities, in the order of their references.
    pub fn sorted(&self) -> Vec<Entity> {
        let mut entities: Vec<Entity> = self.entities.values().cloned().collect();
        entities.sort_by(|a, b| a.reference.cmp(&b.reference));
        entities
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.entities.len() + self.claimed.len() + self.tracker.footprint() + self.mesh.footprint()
    }
}
