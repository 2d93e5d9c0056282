//! Becoming the writer. A worker stands if it is not paused and its revision gets the events. With Kafka its group has
//! to elect it, and with write access it has to hold the Lease.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::mandate::{Mandate, Terms};
use super::revision::Revision;
use crate::cluster::{Lease, LeaseHolder};
use crate::kafka::Election;
use crate::protocol::{Class, Failure, State};
use crate::settings::Access;
use crate::shard::Shard;

const RENEW_EVERY: Duration = Duration::from_secs(3);
const RETRY_EVERY: Duration = Duration::from_secs(1);
const CHECK_EVERY: Duration = Duration::from_millis(100);
const CHECK_EACH_OF_MANY_EVERY: Duration = Duration::from_secs(1);
/// Each try for a Lease that is forbidden is a line in the audit log.
const RETRY_FORBIDDEN_EVERY: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(4);

/// Whether a writer that its group has elected needs the Lease too.
#[derive(Clone, Copy, PartialEq)]
pub enum LeaseNeed {
    /// The first release took no Lease on Kafka, and its RBAC has no rule for one.
    UnlessForbidden,
    Always,
}

pub struct Candidate {
    lease_need: LeaseNeed,
    shard: Arc<Shard>,
    mandate: Arc<Mandate>,
    /// None unless Knative Serving runs this process.
    revision: Option<Arc<Revision>>,
    /// None without write access.
    lease: Option<Lease>,
    /// Until when the group alone elects, because the Lease is forbidden.
    lease_waived_until: Option<Instant>,
    /// Cleared once an unrouted revision has handed over, which takes it out of its Kafka group.
    pub is_in_group: Arc<AtomicBool>,
    /// What was last logged, so that only changes are.
    last_logged: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Paused,
    Unrouted,
    NotElected,
    Eligible,
}

impl Candidate {
    pub fn new(
        shard: Arc<Shard>,
        mandate: Arc<Mandate>,
        revision: Option<Arc<Revision>>,
        lease_need: LeaseNeed,
    ) -> Self {
        let writes = shard.snapshot().settings().cluster.access == Access::Write;
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "chandler".to_owned());
        let holder = revision.as_ref().map_or_else(|| host.clone(), |revision| revision.holder_name(&host));
        let lease = if writes { shard.cluster.clone().map(|cluster| Lease::new(cluster, &holder)) } else { None };
        let is_in_group = Arc::new(revision.as_ref().is_none_or(|revision| revision.may_lead()).into());
        Self {
            lease_need,
            shard,
            mandate,
            revision,
            lease,
            lease_waived_until: None,
            is_in_group,
            last_logged: String::new(),
        }
    }

    /// Makes the first try before it returns, so that a worker that gets the Lease at once lists only once.
    /// The task that it returns keeps trying and renewing until `stop`, and then gives the Lease up.
    pub async fn stand(mut self, stop: CancellationToken) -> JoinHandle<()> {
        let mut standing = self.standing();
        let mut next = self.round(standing).await;
        let check_every = if self.lease_need == LeaseNeed::Always { CHECK_EACH_OF_MANY_EVERY } else { CHECK_EVERY };
        let task = async move {
            let rounds = async {
                loop {
                    while Instant::now() < next && self.standing() == standing {
                        sleep(check_every).await;
                    }
                    standing = self.standing();
                    next = self.round(standing).await;
                }
            };
            stop.run_until_cancelled(rounds).await;
            let _ = timeout(PATIENCE, self.give_up_lease()).await;
        };
        tokio::spawn(task.in_current_span())
    }

    fn standing(&self) -> Standing {
        if self.revision.as_ref().is_some_and(|revision| !revision.may_lead()) {
            Standing::Unrouted
        } else if self.lease.is_some() && self.shard.snapshot().settings().cluster.paused {
            Standing::Paused
        } else if self.mandate.terms().election == Some(Election::Lost) {
            Standing::NotElected
        } else {
            Standing::Eligible
        }
    }

    /// Returns when the next round is due.
    async fn round(&mut self, standing: Standing) -> Instant {
        if standing == Standing::Unrouted {
            self.shard.hand_over().await;
        }
        self.is_in_group.store(standing != Standing::Unrouted, Ordering::Relaxed);
        let late = || Err(Failure::new(Class::Unavailable, "the API server did not answer"));
        match timeout(PATIENCE, self.try_round(standing)).await.unwrap_or_else(|_| late()) {
            Ok(pause) => Instant::now() + pause,
            Err(failure) => {
                let advice =
                    if failure.class == Class::NamespaceGone { "; create it, or set cluster.namespace" } else { "" };
                // A plugin that hangs fails in these two ways by turns.
                let class = if failure.class == Class::Unreachable { &Class::Unavailable } else { &failure.class };
                if self.is_news(&format!("{class:?}")) {
                    tracing::error!("nothing is written without the Lease and the state ConfigMap: {failure}{advice}");
                }
                Instant::now() + RETRY_EVERY
            }
        }
    }

    async fn try_round(&mut self, standing: Standing) -> Result<Duration, Failure> {
        match standing {
            Standing::Eligible => return self.try_to_lead().await,
            Standing::Paused if self.is_news("paused") => {
                tracing::warn!("cluster.paused is set, so nothing is written")
            }
            Standing::Unrouted if self.is_news("unrouted") => {
                tracing::info!("Knative sends this revision no events, so it does not lead");
            }
            _ => {}
        }
        self.give_up_lease().await?;
        if standing != Standing::NotElected {
            return Ok(RENEW_EVERY);
        }
        // If the writer dies, its Lease then runs out while the group elects another, and not afterwards.
        let is_forbidden = match &mut self.lease {
            Some(lease) => lease.observe().await.is_err_and(|failure| matches!(failure.class, Class::Forbidden(_))),
            None => false,
        };
        Ok(if is_forbidden { RETRY_FORBIDDEN_EVERY } else { RETRY_EVERY })
    }

    async fn try_to_lead(&mut self) -> Result<Duration, Failure> {
        let terms = self.mandate.terms();
        let (lease_until, is_unbroken) = match self.claim_lease(&terms).await? {
            None => (None, true),
            Some(LeaseHolder::Ours { until, unbroken }) => (Some(until), unbroken),
            Some(LeaseHolder::Theirs(holder)) => {
                self.shard.step_down();
                if self.is_news(&holder) {
                    tracing::info!(holder, "waiting for the Lease");
                }
                return Ok(RETRY_EVERY);
            }
        };
        if is_unbroken && self.shard.snapshot().is_leading {
            self.mandate.renew_lease(lease_until);
        } else if terms.election != Some(Election::Lost) {
            self.shard.step_down();
            let state = match (&self.lease, &self.shard.cluster) {
                (Some(_), Some(cluster)) => cluster.load_state().await?,
                _ => State::default(),
            };
            self.mandate.lead(state, lease_until, &terms);
        }
        if lease_until.is_some() && self.is_news("ours") {
            tracing::info!("holding the Lease");
        }
        Ok(RENEW_EVERY)
    }

    /// None if this worker may lead without the Lease.
    async fn claim_lease(&mut self, terms: &Terms) -> Result<Option<LeaseHolder>, Failure> {
        let Some(lease) = &mut self.lease else { return Ok(None) };
        let may_waive =
            self.lease_need == LeaseNeed::UnlessForbidden && matches!(terms.election, Some(Election::Won { .. }));
        if may_waive && self.lease_waived_until.is_some_and(|until| until > Instant::now()) {
            return Ok(None);
        }
        let revision = self.revision.as_deref();
        match lease.claim(|holder| revision.is_some_and(|revision| revision.may_take_over_from(holder))).await {
            Err(failure) if may_waive && matches!(failure.class, Class::Forbidden(_)) => {
                self.lease_waived_until = Some(Instant::now() + RETRY_FORBIDDEN_EVERY);
                if self.is_news("waived") {
                    tracing::warn!(
                        "writing without the Lease, so a worker outside this Kafka group could too: {failure}"
                    );
                }
                Ok(None)
            }
            Err(failure) => {
                if matches!(failure.class, Class::Forbidden(_)) && self.lease_waived_until.take().is_some() {
                    self.shard.step_down();
                }
                Err(failure)
            }
            Ok(holder) => Ok(Some(holder)),
        }
    }

    async fn give_up_lease(&mut self) -> Result<(), Failure> {
        match &mut self.lease {
            Some(lease) => lease.give_up().await,
            None => Ok(()),
        }
    }

    fn is_news(&mut self, state: &str) -> bool {
        std::mem::replace(&mut self.last_logged, state.to_owned()) != state
    }
}
