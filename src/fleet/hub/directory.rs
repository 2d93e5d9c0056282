//! The directory topic, folded: the latest that is known of each cluster and each replica.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::records::{Entry, Forgetting, Heartbeat, PackedEntities, Summary};

#[derive(Default)]
pub struct Directory {
    pub summaries: BTreeMap<String, Arc<Summary>>,
    pub entities: BTreeMap<String, PackedEntities>,
    pub forgotten: BTreeMap<String, Forgetting>,
    pub replicas: BTreeMap<String, Heartbeat>,
    /// It has had [`Entry::Ready`].
    pub is_ready: bool,
    /// Raised whenever entities change.
    pub entities_generation: u64,
    /// When each cluster was last forgotten, as any record tells. Compaction may leave those in any order.
    epochs: BTreeMap<String, i64>,
}

fn set<T>(map: &mut BTreeMap<String, T>, key: String, value: Option<T>) {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
}

impl Directory {
    /// When the cluster was last forgotten, or 0.
    pub fn epoch_of(&self, cluster: &str) -> i64 {
        self.epochs.get(cluster).copied().unwrap_or(0)
    }

    /// Drops what is known of the cluster from before that epoch. Returns false if the epoch is itself over.
    fn enter_epoch(&mut self, cluster: &str, epoch: i64) -> bool {
        if epoch > self.epoch_of(cluster) {
            self.epochs.insert(cluster.to_owned(), epoch);
            self.summaries.remove(cluster);
            self.entities.remove(cluster);
            self.entities_generation += 1;
        }
        epoch == self.epoch_of(cluster)
    }

    /// What an owner wrote before it knew that its cluster was forgotten does not bring the cluster back.
    pub fn apply(&mut self, entry: Entry) {
        let is_current = match &entry {
            Entry::Summary { cluster, epoch, .. } | Entry::Entities { cluster, epoch, .. } => {
                self.enter_epoch(cluster, *epoch)
            }
            Entry::Forgetting { cluster, value } => self.enter_epoch(cluster, value.at),
            Entry::Heartbeat { .. } | Entry::Ready => true,
        };
        if !is_current {
            return;
        }
        match entry {
            Entry::Summary { cluster, value, .. } => set(&mut self.summaries, cluster, value.map(Arc::from)),
            Entry::Entities { cluster, value, .. } => {
                self.entities_generation += 1;
                set(&mut self.entities, cluster, value);
            }
            Entry::Forgetting { cluster, value } => set(&mut self.forgotten, cluster, Some(value)),
            Entry::Heartbeat { replica, value } => set(&mut self.replicas, replica, value),
            Entry::Ready => self.is_ready = true,
        }
    }
}
