//! Wire forms in, changes out. Nothing here trusts its input or keeps state between events.

pub mod audit;
mod cloudevent;
mod document;
pub mod event;
pub mod files;
pub mod forward;
pub mod http;
pub mod kafka;
mod listing;
pub mod payload;
mod sighting;
mod splitter;

pub use cloudevent::Envelope;

pub const MAX_EVENT_BYTES: usize = 4 << 20;
pub const MAX_BATCH_BYTES: usize = 32 << 20;
/// For the data of an event that we make. Knative's Kafka Broker takes 1 MiB, headers included.
pub const MAX_FORWARDED_BYTES: usize = 512 << 10;
/// The faults that are kept of one event or document. Nobody reads more.
const MAX_FAULTS: usize = 1000;

use crate::object::{Cause, Observation};
use crate::protocol::Component;
use crate::syntax::Malformed;

/// What a relay's listings are to whoever reads them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Listings {
    /// The state of the cluster.
    Facts,
    /// Only prompts to list, for a worker that lists at first hand.
    Prompts,
}

/// What one event, or one document of a file, said. A list with a bad member still yields the good ones.
#[derive(Debug, Default)]
pub struct Intake {
    pub observations: Vec<Observation>,
    /// From catalog-info files. No event has any.
    pub components: Vec<Component>,
    pub cause: Cause,
    pub faults: Vec<ItemFault>,
}

#[derive(Debug, PartialEq)]
pub struct ItemFault {
    /// Which member of a list is bad, from 0.
    pub item: Option<usize>,
    pub error: Malformed,
}

impl Intake {
    fn has_only_foreign_records(&self) -> bool {
        let is_foreign = |fault: &ItemFault| fault.error.0.ends_with(document::FOREIGN);
        !self.faults.is_empty() && self.faults.iter().all(is_foreign) && self.observations.is_empty()
    }

    fn add(&mut self, item: Option<usize>, read: Result<Vec<Observation>, Malformed>) {
        match read {
            Ok(observations) => self.observations.extend(observations),
            Err(error) if self.faults.len() < MAX_FAULTS => self.faults.push(ItemFault { item, error }),
            Err(_) => {}
        }
    }
}

impl From<Malformed> for Intake {
    fn from(error: Malformed) -> Self {
        Self { faults: vec![ItemFault { item: None, error }], ..Self::default() }
    }
}

impl std::fmt::Display for ItemFault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.item {
            Some(index) => write!(f, "item {}: {}", index + 1, self.error),
            None => self.error.fmt(f),
        }
    }
}
