//! The catalog: Backstage entities as a function of the mirror and of Backstage's own Components,
//! kept up to date one change at a time.

pub mod cesql;
mod directory;
mod entities;
mod event_mesh;
pub mod filter;
mod graph;
mod mesh;
mod parts;
mod roles;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use directory::Directory;
pub use entities::Entity;
pub use graph::{Edge, Node, Relation};
pub use roles::{Role, discovered, uses};

use crate::mirror::{Diff, Mirror};
use crate::object::{Key, Kind, name};
use crate::protocol::Verdict;
use crate::settings;
use crate::tracking::{Tracker, View};
use entities::Describer;
use mesh::Mesh;
use parts::Part;

/// Matching costs more the longer the filter or the type is.
const BYTES_MATCHED_PER_UNIT: usize = 100;

/// All that the catalog takes from the config.
#[derive(Clone, Copy)]
pub struct CatalogInputs<'a> {
    pub catalog: &'a settings::Catalog,
    pub cluster_name: &'a str,
    /// The `brokers` planner is on, and has the verdict on a Trigger that lacks its Broker.
    pub plans_brokers: bool,
}

#[derive(Default)]
pub struct Catalog {
    roles: BTreeMap<Kind, Role>,
    namesakes: BTreeSet<Kind>,
    mesh: Mesh,
    /// None until Backstage has answered. After a change, the catalog has to be rebuilt.
    pub directory: Option<Directory>,
    /// By the object that each describes.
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

/// Whether the changes alter which kinds are Sources or Channels.
pub fn changes_kinds(diffs: &[Diff]) -> bool {
    let role = |object: &Option<std::sync::Arc<_>>| object.as_deref().and_then(roles::role_of_crd);
    diffs.iter().any(|diff| diff.key.kind().is_crd() && role(&diff.old) != role(&diff.new))
}

impl Catalog {
    /// Takes in changes. Returns the objects that have to be described again.
    pub fn update(&mut self, diffs: &[Diff]) -> BTreeSet<Key> {
        let mut stale: BTreeSet<Key> = self.tracker.affected_by_any(diffs).cloned().collect();
        for diff in diffs {
            if let Some(role) = self.roles.get(diff.key.kind()) {
                self.mesh.put(&diff.key, diff.new.as_ref().map(|object| Part::parse(*role, object)), &mut stale);
            }
        }
        stale
    }

    /// Starts again from the mirror, as after a change of config. Everything then has to be described again.
    pub fn rebuild(&mut self, config: CatalogInputs<'_>, mirror: &Mirror) -> BTreeSet<Key> {
        let mut stale: BTreeSet<Key> = self.entities.keys().cloned().collect();
        self.roles = roles::all(config.catalog, mirror);
        self.mesh = Mesh::default();
        self.namesakes = roles::namesakes(&self.roles);
        // With the hubs last, nothing is matched until it is described.
        let mut kinds: Vec<_> = self.roles.iter().collect();
        kinds.sort_by_key(|(_, role)| matches!(role, Role::Broker | Role::Channel));
        for (kind, role) in kinds {
            for object in mirror.objects(kind) {
                self.mesh.put(&object.key, Some(Part::parse(*role, object)), &mut stale);
            }
        }
        stale
    }

    /// For comparing with a catalog that was kept up to date.
    #[cfg(test)]
    pub fn from_scratch(config: CatalogInputs<'_>, mirror: &Mirror) -> Self {
        let mut catalog = Self::default();
        for source in catalog.rebuild(config, mirror) {
            catalog.describe(config, mirror, &source);
        }
        catalog
    }

    /// Brings the entity of one object up to date.
    pub fn describe(&mut self, config: CatalogInputs<'_>, mirror: &Mirror, source: &Key) -> Described {
        let describer =
            Describer { config, namesakes: &self.namesakes, mesh: &self.mesh, directory: self.directory.as_ref() };
        let mut view = View::new(mirror);
        let object = mirror.get(source);
        let entity =
            object.zip(self.mesh.get(source)).map(|(object, part)| describer.describe(object, part, &mut view));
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
        self.entities.len() + self.tracker.footprint() + self.mesh.footprint()
    }
}
