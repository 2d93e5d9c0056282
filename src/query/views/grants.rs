//! Ends a subscription when its viewer loses a permission by which it has shown them anything.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::Action;
use crate::query::Fault;
use crate::query::access::ViewerAccess;

/// How often permissions are looked at again. The answers come from the cache until they are too old.
pub const RECHECK_EVERY: Duration = Duration::from_secs(1);

pub struct Grants {
    /// The viewer's access as of the latest recheck.
    pub access: ViewerAccess,
    /// The permissions by which the subscription has shown anything.
    pub used: HashSet<Action>,
    pub recheck_at: Instant,
}

impl Grants {
    /// Starts with the permissions that `access` has used so far.
    pub fn new(access: &ViewerAccess) -> Self {
        Self { access: access.clone(), used: access.take_grants(), recheck_at: Instant::now() + RECHECK_EVERY }
    }

    pub async fn recheck(&mut self) -> Result<(), Fault> {
        self.access = self.access.rechecked(&self.used).await?;
        self.recheck_at = Instant::now() + RECHECK_EVERY;
        Ok(())
    }
}
