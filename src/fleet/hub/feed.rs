//! The fleet's one catalog. It is made from the directory alone, so it stays whole while clusters move or are stale.

use std::sync::Arc;

use tokio::time::sleep;

use super::Hub;
use super::records::PackedEntities;
use crate::backstage::Backstage;
use crate::catalog::merging::MergedCatalog;
use crate::fleet::backstage::{count_call, pause_after, refresh_after_changes};
use crate::object::name;

/// Each cluster's entities at one moment.
pub struct Feed(Vec<(String, PackedEntities)>);

impl Feed {
    pub fn digest(&self) -> String {
        name::digest(self.0.iter().flat_map(|(cluster, entities)| [cluster, &entities.digest]))
    }

    /// Each entity as JSON, in the order of their references.
    pub fn merge(&self) -> Result<Vec<String>, String> {
        let mut merged = MergedCatalog::default();
        for (cluster, entities) in &self.0 {
            let unpacked = entities.unpack(|reference, entity| merged.add(cluster, reference, entity));
            unpacked.map_err(|cause| format!("the directory's entities of {cluster} cannot be read: {cause}"))?;
        }
        Ok(merged.into_entities().collect())
    }
}

impl Hub {
    /// The error says why it may not be served.
    pub fn feed(&self) -> Result<Feed, &'static str> {
        let directory = self.directory();
        if !self.is_directory_read() {
            Err("the catalog is incomplete: the directory topic has not been read yet")
        } else if !directory.is_ready {
            Err("the catalog is incomplete: the directory is new, and its clusters have two minutes to report")
        } else {
            Ok(Feed(directory.entities.iter().map(|(cluster, entities)| (cluster.clone(), entities.clone())).collect()))
        }
    }

    /// Runs for ever. Each replica asks for Components once for all its clusters, and one has the feed read again.
    pub(super) async fn talk_to(self: Arc<Self>, backstage: Backstage) {
        let generation = || {
            let is_coordinator = self.is_coordinator();
            let directory = self.directory();
            (is_coordinator && directory.is_ready).then_some(directory.entities_generation)
        };
        tokio::join!(self.learn_components(&backstage), refresh_after_changes(&backstage, generation));
    }

    async fn learn_components(&self, backstage: &Backstage) {
        let mut failures = 0;
        loop {
            let answer = backstage.components().await;
            failures = count_call("components", &answer, failures);
            if let Ok(components) = answer {
                let latest = Arc::new(components.into_iter().collect());
                let mut known = self.components.lock();
                if known.as_ref() != Some(&latest) {
                    *known = Some(latest);
                }
            }
            sleep(pause_after(failures, self.config().loaded.setup.settings.catalog.backstage.interval.0)).await;
        }
    }
}
