//! The subscription `pulse`: a number that rises when something that the viewer may see has changed.

use std::sync::Arc;

use tokio::time::sleep;

use super::grants::{Grants, RECHECK_EVERY};
use super::kinds::{self, KindState};
use super::status::{self, Status};
use crate::object::Key;
use crate::query::Fault;
use crate::query::access::{ChangeQueue, Verb, ViewerAccess};

/// What a dashboard depends on besides objects.
#[derive(PartialEq)]
struct WorkerState {
    /// The address of the setup, which tells one config from the next.
    setup_address: usize,
    status: Status,
    kinds: Vec<KindState>,
}

impl WorkerState {
    fn now(access: &ViewerAccess) -> Self {
        Self {
            setup_address: Arc::as_ptr(&access.snapshot().setup).addr(),
            status: status::of_worker(access),
            kinds: kinds::all(access).iter().map(|kind| kind.state).collect(),
        }
    }
}

pub struct Pulse {
    grants: Grants,
    namespace: Option<String>,
    changes: ChangeQueue,
    /// As of the latest number. None before the first, which is sent at once.
    reported: Option<WorkerState>,
    numbers_sent: u32,
}

impl Pulse {
    pub async fn start(access: &ViewerAccess, namespace: Option<&str>) -> Result<Self, Fault> {
        let changes = access.subscribe_to_all(namespace);
        // This records a grant, so that the pulse ends with the viewer's access to the namespace even if nothing
        // changes there.
        let keys: Vec<Key> = namespace.map(Key::of_namespace).into_iter().collect();
        access.keep_visible(Verb::List(namespace), keys).await?;
        let namespace = namespace.map(str::to_owned);
        Ok(Self { grants: Grants::new(access), namespace, changes, reported: None, numbers_sent: 0 })
    }

    pub async fn next(&mut self) -> Result<u32, Fault> {
        if self.reported.is_some() {
            self.wait_for_change().await?;
        }
        self.reported = Some(WorkerState::now(&self.grants.access));
        let number = self.numbers_sent;
        self.numbers_sent += 1;
        Ok(number)
    }

    async fn wait_for_change(&mut self) -> Result<(), Fault> {
        loop {
            sleep(RECHECK_EVERY).await;
            self.grants.recheck().await?;
            let access = &self.grants.access;
            let namespace = self.namespace.as_deref();
            if self.changes.has_overflowed() {
                self.changes = access.subscribe_to_all(namespace);
                return Ok(());
            }
            let changed = access.keep_visible(Verb::List(namespace), self.changes.take_keys()).await?;
            self.grants.used.extend(access.take_grants());
            if !changed.is_empty() || self.reported != Some(WorkerState::now(access)) {
                return Ok(());
            }
        }
    }
}
