//! One version of a hub's config, and what each of its clusters runs by.

use std::sync::Arc;

use crate::engine::Setup;
use crate::fleet::Loaded;
use crate::object::Kinds;
use crate::policy::ConfigError;
use crate::settings::{Access, Fleet, MemberEntry};

pub struct HubConfig {
    pub loaded: Loaded,
    pub fleet: Fleet,
    /// The kinds of which members' posts go to their topics. They include our targets even without access, since
    /// `plan --fleet` tells from those what would change.
    pub kinds: Arc<Kinds>,
}

impl HubConfig {
    pub fn new(loaded: &Loaded) -> anyhow::Result<Arc<Self>> {
        let fleet = loaded.config.process.fleet.clone().unwrap_or_default();
        let kinds = loaded.for_entry(&without_access(&fleet, "any"))?.setup.kinds.clone().into();
        Ok(Arc::new(Self { loaded: loaded.clone(), fleet, kinds }))
    }

    pub fn setup_of(&self, cluster: &str) -> Result<Arc<Setup>, ConfigError> {
        Ok(self.loaded.for_member(cluster)?.setup)
    }

    pub fn setup_without_access(&self, cluster: &str) -> Result<Arc<Setup>, ConfigError> {
        Ok(self.loaded.for_entry(&without_access(&self.fleet, cluster))?.setup)
    }
}

fn without_access(fleet: &Fleet, cluster: &str) -> MemberEntry {
    MemberEntry { access: Access::None, ..fleet.entry_for(cluster) }
}
