//! What entitles this process to lead, and until when: its Kafka group, the Lease, both or neither.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::kafka::Election;
use crate::protocol::State;
use crate::shard::Shard;

/// Without word from the group for this long, the writer steps down. It has stopped writing well before.
const OUT_OF_TOUCH: Duration = Duration::from_secs(7);

pub struct Mandate {
    shard: Arc<Shard>,
    /// Held while the engine is told to lead or step down, so that a revocation cannot be overtaken.
    terms: Mutex<Terms>,
}

#[derive(Clone, Copy)]
pub struct Terms {
    /// None without Kafka.
    pub election: Option<Election>,
    /// None if no Lease is needed.
    lease_until: Option<Instant>,
    /// How often the group's election has been lost.
    losses: u64,
}

impl Terms {
    fn group_until(&self) -> Option<Instant> {
        match self.election? {
            Election::Won { until } | Election::LeftToLease { until } => Some(until),
            Election::Lost => None,
        }
    }

    fn until(&self) -> Option<Instant> {
        self.group_until().into_iter().chain(self.lease_until).min()
    }
}

impl Mandate {
    pub fn new(shard: Arc<Shard>, has_group: bool) -> Arc<Self> {
        let terms = Terms { election: has_group.then_some(Election::Lost), lease_until: None, losses: 0 };
        Arc::new(Self { shard, terms: Mutex::new(terms) })
    }

    /// An election that has not been renewed for long counts as lost.
    pub fn terms(&self) -> Terms {
        let group_until = self.terms.lock().group_until();
        if group_until.is_some_and(|until| until + OUT_OF_TOUCH < Instant::now()) {
            self.take_election(Election::Lost);
        }
        *self.terms.lock()
    }

    pub fn take_election(&self, election: Election) {
        let mut terms = self.terms.lock();
        if election != Election::Lost {
            terms.election = Some(election);
            self.renew(&terms);
        } else if terms.election.replace(election) != Some(Election::Lost) {
            terms.losses += 1;
            self.shard.step_down();
            if !self.is_routine() {
                tracing::info!("no longer the writer");
            }
        }
    }

    /// For a caller with many shards, which must not wait for the engine of one. It calls again soon.
    pub fn take_victory_unless_busy(&self, until: Instant) {
        if let Some(mut terms) = self.terms.try_lock() {
            terms.election = Some(Election::Won { until });
            self.renew(&terms);
        }
    }

    /// A hub logs one line for all the clusters that it takes or gives up.
    fn is_routine(&self) -> bool {
        self.shard.snapshot().settings().is_member
    }

    pub fn renew_lease(&self, until: Option<Instant>) {
        let mut terms = self.terms.lock();
        terms.lease_until = until;
        self.renew(&terms);
    }

    fn renew(&self, terms: &Terms) {
        if terms.election != Some(Election::Lost)
            && let Some(until) = terms.until()
        {
            self.shard.renew_lead(until);
        }
    }

    /// Begins to lead, unless the group's election has been lost since the terms were `before`.
    pub fn lead(&self, state: State, lease_until: Option<Instant>, before: &Terms) {
        let mut terms = self.terms.lock();
        if terms.losses == before.losses {
            terms.lease_until = lease_until;
            self.shard.lead(state, terms.until());
            if terms.election.is_some() && !self.is_routine() {
                tracing::info!("elected the writer");
            }
        }
    }
}
