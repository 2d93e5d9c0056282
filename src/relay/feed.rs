//! One kind's feed: list, publish the listing, then publish what a watch brings, until there is a reason to list again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::Relay;
use super::wire::{Listing, Watched};
use crate::cluster::WatchEnd;
use crate::object::{KindSpec, Version};
use crate::protocol::{Class, Failure};
use crate::publish::Delivery;
use crate::schedule::backoff;
use crate::telemetry::process_metrics;

pub struct Feed {
    pub relay: Arc<Relay>,
    pub spec: KindSpec,
    pub selector: Option<String>,
    /// Bytes that wait for the sink.
    pub backlog: Arc<AtomicUsize>,
}

/// Why a kind is listed.
#[derive(Debug, Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
enum Occasion {
    Start,
    Periodic,
    Gap,
    Silence,
    Overflow,
}

impl Feed {
    pub async fn run(self) {
        let (mut occasion, mut watched_to, mut failures, mut last_class) = (Occasion::Start, None, 0, None);
        let mut absence_told = None;
        loop {
            let started = Instant::now();
            let failure = match self.list().await {
                Ok((listing, version)) => {
                    process_metrics()
                        .relay_listings
                        .with_label_values(&[self.spec.group_resource().as_str(), occasion.into()])
                        .inc();
                    // A worker with cluster access does not believe listings, so a routine one leaves no hole in the
                    // watch. A version beyond the listing's means that etcd was restored.
                    let resume = watched_to.take().filter(|resume| occasion == Occasion::Periodic && *resume < version);
                    let mut from = resume.unwrap_or(version.clone());
                    let (next, failure) = self.stream(listing, &version, &mut from).await;
                    (occasion, watched_to) = (next, Some(from));
                    failure
                }
                Err(failure) => Some(failure),
            };
            if failure.is_none() || started.elapsed() > Duration::from_secs(30) {
                (failures, last_class) = (0, None);
            }
            let Some(failure) = failure else { continue };
            self.note(Some(&failure));
            let relist = self.relay.settings().relist.0;
            // A worker without cluster access waits for a listing of every kind, and may start at any time.
            if failure.class == Class::KindMissing && absence_told.is_none_or(|at: Instant| at.elapsed() >= relist) {
                absence_told = Some(Instant::now());
                self.publish_listing(Listing::new(&self.spec.kind, self.selector.clone()), &Version::lowest()).await;
            }
            if last_class.replace(failure.class.clone()) != Some(failure.class.clone()) {
                self.log(&failure);
            }
            failures += 1;
            sleep(match failure.class {
                Class::Throttled(pause) => pause,
                Class::Forbidden(_) => backoff(failures, Duration::from_mins(1)),
                Class::KindMissing => Duration::from_secs(15).min(relist),
                _ => backoff(failures, Duration::from_secs(10)),
            })
            .await;
        }
    }

    /// Sets the kind's state.
    fn note(&self, failure: Option<&Failure>) {
        let state = match failure.map(|failure| &failure.class) {
            None => "watched",
            Some(Class::KindMissing) => "dormant",
            Some(Class::Forbidden(_)) => "forbidden",
            Some(_) => "failed",
        };
        self.relay.tried.lock().insert(self.spec.kind.clone(), state);
    }

    fn log(&self, failure: &Failure) {
        let kind = &self.spec.kind;
        match failure.class {
            Class::KindMissing => {
                tracing::debug!(%kind, "the cluster does not serve this kind; it is relayed once its CRD appears")
            }
            Class::Forbidden(_) => {
                tracing::error!(%kind, "{}", failure.message.replace("manifests rbac", "manifests rbac --relay"))
            }
            _ => tracing::warn!(%kind, "listing again after: {failure}"),
        }
    }

    async fn list(&self) -> Result<(Listing, Version), Failure> {
        let mut listing = Listing::new(&self.spec.kind, self.selector.clone());
        let listed = self.relay.cluster.list(&self.spec, self.selector.as_deref(), |page| listing.add(&page)).await;
        self.note(listed.as_ref().err());
        let unversioned = || Failure::new(Class::Rejected, "its lists have no resourceVersion to watch from");
        Ok((listing, listed?.ok_or_else(unversioned)?))
    }

    async fn publish_listing(&self, listing: Listing, version: &Version) {
        for page in listing.into_events(&self.relay.origin, version) {
            self.relay.publish(&page).await;
        }
    }

    /// Watches while the listing and then the backlog are published. Ends when both have.
    async fn stream(&self, listing: Listing, version: &Version, from: &mut Version) -> (Occasion, Option<Failure>) {
        let (sender, mut receiver) = mpsc::unbounded_channel::<Watched>();
        let overflowed = AtomicBool::new(false);
        let publishing = async {
            self.publish_listing(listing, version).await;
            // After an overflow the backlog is dropped, but only once the sink is back: a listing would wait too.
            while let Some(watched) = receiver.recv().await.filter(|_| !overflowed.load(Ordering::Relaxed)) {
                if let Delivery::Refused { too_large: true, .. } =
                    self.relay.publish(&watched.event(&self.relay.origin)).await
                {
                    self.relay.publish(&watched.clone().into_hint().event(&self.relay.origin)).await;
                }
                self.backlog.fetch_sub(watched.size(), Ordering::Relaxed);
            }
        };
        let watching = async {
            let ended = self.watch(sender, from).await;
            overflowed.store(ended.0 == Occasion::Overflow, Ordering::Relaxed);
            ended
        };
        let (ended, ()) = tokio::join!(watching, publishing);
        self.backlog.store(0, Ordering::Relaxed);
        ended
    }

    async fn watch(&self, sender: mpsc::UnboundedSender<Watched>, from: &mut Version) -> (Occasion, Option<Failure>) {
        let (kind, config) = (&self.spec.kind, self.relay.settings());
        let (relist_at, limit) = (Instant::now() + config.relist.0, (config.backlog_megabytes * 1e6) as usize);
        loop {
            let enqueue = |ty: &str, object| {
                let Some(watched) = Watched::new(kind, ty, object) else { return true };
                self.backlog.fetch_add(watched.size(), Ordering::Relaxed) <= limit && sender.send(watched).is_ok()
            };
            let opened = Instant::now();
            let watch = self.relay.cluster.watch(kind, self.selector.as_deref(), from, config.watch_timeout.0, enqueue);
            match timeout_at(relist_at, watch).await {
                Err(_) => return (Occasion::Periodic, None),
                // A proxy that closes every watch at once must not cause a busy loop.
                Ok(WatchEnd::Expired) => sleep_until(opened + Duration::from_millis(500)).await,
                Ok(WatchEnd::Stopped) => {
                    tracing::warn!(%kind, "the backlog is full; it will be dropped for a new listing");
                    return (Occasion::Overflow, None);
                }
                Ok(WatchEnd::Silent) => {
                    tracing::warn!(%kind, "the watch has gone silent; listing again");
                    return (Occasion::Silence, None);
                }
                Ok(WatchEnd::Broken(failure)) => return (Occasion::Gap, Some(failure)),
            }
        }
    }
}
