//! What a shard publishes after each step, for probes, elections and whoever needs a setting.

use std::sync::Arc;

use crate::engine::{Engine, Setup};
use crate::intake::Listings;
use crate::object::Kinds;
use crate::settings::{Access, ClusterSettings};

pub struct Snapshot {
    pub setup: Arc<Setup>,
    /// Those that are mirrored now, which may be more or fewer than the setup's.
    pub kinds: Arc<Kinds>,
    pub is_ready: bool,
    pub is_leading: bool,
}

impl Snapshot {
    pub(super) fn of(engine: &Engine) -> Self {
        Self {
            setup: engine.setup().clone(),
            kinds: engine.world().mirror.kinds().clone(),
            is_ready: engine.is_ready(),
            is_leading: engine.is_leading(),
        }
    }

    /// Whether it still holds, as it does after most steps.
    pub(super) fn describes(&self, engine: &Engine) -> bool {
        Arc::ptr_eq(&self.setup, engine.setup())
            && Arc::ptr_eq(&self.kinds, engine.world().mirror.kinds())
            && self.is_ready == engine.is_ready()
            && self.is_leading == engine.is_leading()
    }

    pub fn settings(&self) -> &ClusterSettings {
        &self.setup.settings
    }

    pub fn may_write(&self) -> bool {
        self.settings().cluster.access == Access::Write
    }

    pub fn listings(&self) -> Listings {
        if self.settings().cluster.access == Access::None { Listings::Facts } else { Listings::Prompts }
    }
}
