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
}

struct ObservedVersion {
    version: String,
    since: Instant,
}

impl Lease {
    pub fn new(cluster: Cluster) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "chandler".to_owned());
        Self { cluster, identity: format!("{host}_{}", uuid::Uuid::new_v4()), held: None, observed: None }
    }

    /// Takes the Lease if it is free, or renews it.
    pub async fn claim(&mut self) -> Result<LeaseHolder, Failure> {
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
            return Ok(LeaseHolder::Theirs(holder.to_owned()));
        }
        // Version 1 creates it or fails.
        match self.write(if version.is_empty() { "1" } else { version }, true).await {
            Err(failure) if failure.class == Class::Conflict => Ok(LeaseHolder::Theirs("another worker".to_owned())),
            taken => taken.map(|()| LeaseHolder::Ours { until, unbroken }),
        }
    }

    /// Lets the next worker start at once.
    pub async fn give_up(&mut self) -> Result<(), Failure> {
        if self.held.take().is_none() {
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
