//! The Lease that keeps overlapping revisions from both writing.

use std::time::{Duration, Instant};

use chrono::{SecondsFormat, Utc};
use serde_json::{Value, json};

use super::{Cluster, Exchange, built_in, failure, state_name};
use crate::protocol::{Class, Failure};
use crate::syntax::json;

/// How long others wait for a holder that has stopped renewing.
const DURATION: Duration = Duration::from_secs(15);
/// How long the holder goes on writing after a renewal. The difference is the margin for requests in flight.
const TRUSTED_FOR: Duration = Duration::from_secs(10);

pub enum LeaseHolder {
    /// `unbroken`: nobody else has held it since it was last ours.
    Ours {
        until: Instant,
        unbroken: bool,
    },
    Theirs(String),
}

pub struct Lease {
    cluster: Cluster,
    identity: String,
    /// The Lease's version after our last write, while we hold it.
    held: Option<String>,
    /// Somebody else's version, and when we first saw it. Expiry is judged by our own clock.
    observed: Option<ObservedVersion>,
    /// Set when the Lease is taken from a live holder, which may go on writing until its last renewal runs out.
    taken_over: Option<Takeover>,
}

struct Takeover {
    from: String,
    safe_at: Instant,
}

struct ObservedVersion {
    version: String,
    since: Instant,
}

impl Lease {
    /// `name` says who holds it, to people and to other revisions.
    pub fn new(cluster: Cluster, name: &str) -> Self {
        let identity = format!("{name}_{}", uuid::Uuid::new_v4());
        Self { cluster, identity, held: None, observed: None, taken_over: None }
    }

    /// Takes the Lease if it is free or if `may_take_over_from` says so of its holder, or renews it.
    pub async fn claim(&mut self, may_take_over_from: impl Fn(&str) -> bool) -> Result<LeaseHolder, Failure> {
        let holder = self.take_or_renew(may_take_over_from).await?;
        Ok(match (holder, self.unfinished_takeover()) {
            (LeaseHolder::Ours { .. }, Some(takeover)) => LeaseHolder::Theirs(takeover.from.clone()),
            (holder, _) => holder,
        })
    }

    fn unfinished_takeover(&self) -> Option<&Takeover> {
        self.taken_over.as_ref().filter(|takeover| takeover.safe_at > Instant::now())
    }

    /// Looks at the Lease, so that a later claim knows how long it has been without a renewal.
    pub async fn observe(&mut self) -> Result<(), Failure> {
        let lease = self.read().await?.unwrap_or_default();
        self.has_expired(json::text(&lease, "/metadata/resourceVersion"));
        Ok(())
    }

    async fn take_or_renew(&mut self, may_take_over_from: impl Fn(&str) -> bool) -> Result<LeaseHolder, Failure> {
        let until = Instant::now() + TRUSTED_FOR;
        if let Some(version) = self.held.clone() {
            match self.write(&version, true).await {
                Err(failure) if failure.class == Class::Conflict => self.held = None,
                renewed => return renewed.map(|()| LeaseHolder::Ours { until, unbroken: true }),
            }
        }
        let lease = self.read().await?.unwrap_or_default();
        let holder = json::text(&lease, "/spec/holderIdentity");
        let version = json::text(&lease, "/metadata/resourceVersion");
        let unbroken = holder == self.identity;
        if !holder.is_empty() && !unbroken && !self.has_expired(version) {
            if !may_take_over_from(holder) {
                return Ok(LeaseHolder::Theirs(holder.to_owned()));
            }
            self.taken_over = Some(Takeover { from: holder.to_owned(), safe_at: Instant::now() + DURATION });
        }
        // Version 1 creates it or fails.
        match self.write(if version.is_empty() { "1" } else { version }, true).await {
            Err(failure) if failure.class == Class::Conflict => Ok(LeaseHolder::Theirs("another worker".to_owned())),
            taken => taken.map(|()| LeaseHolder::Ours { until, unbroken }),
        }
    }

    /// Lets the next worker start at once.
    pub async fn give_up(&mut self) -> Result<(), Failure> {
        // A Lease that was only just taken over has to run out, since its former holder may still write.
        if self.held.take().is_none() || self.unfinished_takeover().is_some() {
            return Ok(());
        }
        // A renewal may have been cut off, so the version that we remember may be old.
        match self.read().await?.filter(|lease| lease["spec"]["holderIdentity"] == self.identity) {
            Some(lease) => self.write(json::text(&lease, "/metadata/resourceVersion"), false).await,
            None => Ok(()),
        }
    }

    fn has_expired(&mut self, version: &str) -> bool {
        let since = match &self.observed {
            Some(observed) if observed.version == version => observed.since,
            _ => Instant::now(),
        };
        self.observed = Some(ObservedVersion { version: version.to_owned(), since });
        since.elapsed() > DURATION
    }

    async fn read(&self) -> Result<Option<Value>, Failure> {
        let resource = built_in("coordination.k8s.io/v1", "Lease");
        let name = state_name(&self.cluster.instance);
        self.cluster.send_for_json(&Exchange::on("get", &resource, &self.cluster.namespace, &name)).await
    }

    async fn write(&mut self, version: &str, hold: bool) -> Result<(), Failure> {
        let resource = built_in("coordination.k8s.io/v1", "Lease");
        let name = state_name(&self.cluster.instance);
        let body = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": name, "namespace": *self.cluster.namespace, "resourceVersion": version},
            "spec": {
                "holderIdentity": if hold { self.identity.as_str() } else { "" },
                "leaseDurationSeconds": DURATION.as_secs(),
                "renewTime": Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true),
            },
        });
        let exchange = Exchange::apply(&resource, &self.cluster.namespace, &name, &body);
        let written = self.cluster.send_for_json(&exchange).await?.ok_or_else(failure::unreadable)?;
        let version = json::text(&written, "/metadata/resourceVersion");
        self.held = if hold { Some(version.to_owned()) } else { None };
        Ok(())
    }
}
