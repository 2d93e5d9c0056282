//! The catalog: Backstage entities as a function of the mirror, kept up to date one change at a time.

mod entities;

use std::collections::{BTreeMap, BTreeSet};

pub use entities::Entity;

use crate::config::Config;
use crate::mirror::{Diff, Mirror};
use crate::object::{Key, Kind, KindSpec};
use crate::tracking::{Tracker, View};

/// The kinds that the catalog is made from.
pub fn uses(config: &Config) -> Vec<KindSpec> {
    let kinds = [Kind::broker(), entities::event_type_kind()];
    kinds.into_iter().filter(|_| config.catalog.enabled).map(KindSpec::read).collect()
}

#[derive(Default)]
pub struct Catalog {
    /// By the object that each describes.
    entities: BTreeMap<Key, Entity>,
    tracker: Tracker<Key>,
}

/// An entity that was added, changed or removed.
pub struct Revision {
    pub source: Key,
    pub former: Option<Entity>,
}

impl Catalog {
    pub fn update(&mut self, config: &Config, mirror: &Mirror, diffs: &[Diff]) -> Vec<Revision> {
        let mut stale = BTreeSet::new();
        for diff in diffs.iter().filter(|diff| entities::describes(diff.key.kind())) {
            stale.insert(diff.key.clone());
            stale.extend(self.tracker.affected_by(diff));
        }
        self.recompute(config, mirror, stale)
    }

    /// Computes everything again, as after a change of config.
    pub fn rebuild(&mut self, config: &Config, mirror: &Mirror) -> Vec<Revision> {
        let mut stale: BTreeSet<Key> = self.entities.keys().cloned().collect();
        for spec in uses(config) {
            stale.extend(mirror.objects(&spec.kind).map(|object| object.key.clone()));
        }
        self.recompute(config, mirror, stale)
    }

    fn recompute(&mut self, config: &Config, mirror: &Mirror, stale: BTreeSet<Key>) -> Vec<Revision> {
        let mut revisions = Vec::new();
        for source in stale {
            let mut view = View::new(mirror);
            let object = mirror.get(&source).filter(|_| config.catalog.enabled);
            let entity = object.map(|object| entities::describe(config, object, &mut view));
            self.tracker.set(&source, view.into_reads());
            if self.entities.get(&source) != entity.as_ref() {
                let former = match entity {
                    Some(entity) => self.entities.insert(source.clone(), entity),
                    None => self.entities.remove(&source),
                };
                revisions.push(Revision { source, former });
            }
        }
        revisions
    }

    pub fn get(&self, source: &Key) -> Option<&Entity> {
        self.entities.get(source)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Key, &Entity)> {
        self.entities.iter()
    }

    /// By ref.
    pub fn sorted(&self) -> Vec<Entity> {
        let mut entities: Vec<Entity> = self.entities.values().cloned().collect();
        entities.sort_by(|a, b| a.reference.cmp(&b.reference));
        entities
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.entities.len() + self.tracker.footprint()
    }
}
