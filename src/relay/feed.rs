//! One kind's feed: list, publish the listing, then publish what a watch brings, until there is a reason to list again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::Relay;
use super::rules::{self, RuleChange};
use super::wire::{PagedListing, WatchEvent};
use crate::cluster::{Page, WatchEnd};
use crate::object::{KindSpec, Version};
use crate::protocol::{Class, Failure};
use crate::publish::Delivery;
use crate::schedule::backoff;
use crate::telemetry::process_metrics;

pub struct KindFeed {
    pub relay: Arc<Relay>,
    pub spec: KindSpec,
    pub selector: Option<String>,
    /// How many bytes of watch events wait for the sink.
    pub backlog: Arc<AtomicUsize>,
}

/// Why a kind is listed.
#[derive(Debug, Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
enum ListReason {
    Start,
    Periodic,
    Gap,
    Silence,
    Overflow,
}

/// A listing that has ended well.
struct Listed {
    listing: PagedListing,
    version: Version,
    /// Only for the kind Rule.
    rules: Option<RuleChange>,
}

/// A watch event that waits for the sink, with what it says of a Rule.
type Backlogged = (WatchEvent, Option<RuleChange>);

/// Why a watch was given up for a new listing.
struct Relist {
    reason: ListReason,
    failure: Option<Failure>,
}

impl KindFeed {
    pub async fn run(self) {
        let mut reason = ListReason::Start;
        let mut watched_to = None;
        let mut failures = 0;
        let mut last_class = None;
        let mut absence_published_at = None;
        loop {
            let started = Instant::now();
            let failure = match self.list().await {
                Ok(listed) => {
                    let resource = self.spec.group_resource();
                    process_metrics().relay_listings.with_label_values(&[resource.as_str(), reason.into()]).inc();
                    // A worker with cluster access does not believe listings, so a routine one leaves no hole in the
                    // watch. A version beyond the listing's means that etcd was restored.
                    let mut from = match watched_to.take() {
                        Some(resume) if reason == ListReason::Periodic && resume < listed.version => resume,
                        _ => listed.version.clone(),
                    };
                    let ended = self.publish_and_watch(listed, &mut from).await;
                    reason = ended.reason;
                    watched_to = Some(from);
                    ended.failure
                }
                Err(failure) => Some(failure),
            };
            if failure.is_none() || started.elapsed() > Duration::from_secs(30) {
                failures = 0;
                last_class = None;
            }
            let Some(failure) = failure else { continue };
            self.set_state(Some(&failure));
            let relist = self.relay.settings().relist.0;
            // A worker without cluster access waits for a listing of every kind, and may start at any time.
            let is_absence_due = absence_published_at.is_none_or(|time: Instant| time.elapsed() >= relist);
            if failure.class == Class::KindMissing && is_absence_due {
                absence_published_at = Some(Instant::now());
                let empty = PagedListing::new(&self.spec.kind, self.selector.clone());
                self.publish_listing(empty, &Version::lowest()).await;
            }
            if last_class.as_ref() != Some(&failure.class) {
                last_class = Some(failure.class.clone());
                self.log_failure(&failure);
            }
            failures += 1;
            let pause = match failure.class {
                Class::Throttled(pause) => pause,
                Class::Forbidden(_) => backoff(failures, Duration::from_mins(1)),
                Class::KindMissing => Duration::from_secs(15).min(relist),
                _ => backoff(failures, Duration::from_secs(10)),
            };
            sleep(pause).await;
        }
    }

    /// Records how the feed is faring, for readiness and for the gauge.
    fn set_state(&self, failure: Option<&Failure>) {
        let state = match failure.map(|failure| &failure.class) {
            None => "watched",
            Some(Class::KindMissing) => "dormant",
            Some(Class::Forbidden(_)) => "forbidden",
            Some(_) => "failed",
        };
        self.relay.feed_states.lock().insert(self.spec.kind.clone(), state);
    }

    fn log_failure(&self, failure: &Failure) {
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

    async fn list(&self) -> Result<Listed, Failure> {
        let mut listing = PagedListing::new(&self.spec.kind, self.selector.clone());
        let mut rules = None;
        let add = |page: Page<'_>| {
            listing.add(&page);
            rules::add_page(&mut rules, &page);
        };
        let listed = self.relay.cluster.list(&self.spec, self.selector.as_deref(), add).await;
        self.set_state(listed.as_ref().err());
        let unversioned = || Failure::new(Class::Rejected, "its lists have no resourceVersion to watch from");
        Ok(Listed { listing, version: listed?.ok_or_else(unversioned)?, rules: rules.map(RuleChange::Listed) })
    }

    async fn publish_listing(&self, listing: PagedListing, version: &Version) {
        for page in listing.into_events(&self.relay.origin, version) {
            self.relay.publish(&page).await;
        }
    }

    /// Watches while the listing and then the backlog are published. Ends when both have.
    async fn publish_and_watch(&self, Listed { listing, version, rules }: Listed, from: &mut Version) -> Relist {
        let (sender, mut receiver) = mpsc::unbounded_channel::<Backlogged>();
        let overflowed = AtomicBool::new(false);
        let publishing = async {
            self.publish_listing(listing, &version).await;
            if let Some(rules) = rules {
                self.relay.take_rule_change(rules);
            }
            // After an overflow the backlog is dropped, but only once the sink is back: a listing would wait too.
            while let Some((watched, rule)) = receiver.recv().await
                && !overflowed.load(Ordering::Relaxed)
            {
                let origin = &self.relay.origin;
                let delivery = self.relay.publish(&watched.event(origin)).await;
                if matches!(delivery, Delivery::Refused { too_large: true, .. }) {
                    self.relay.publish(&watched.clone().into_hint().event(origin)).await;
                }
                self.backlog.fetch_sub(watched.size(), Ordering::Relaxed);
                if let Some(rule) = rule {
                    self.relay.take_rule_change(rule);
                }
            }
        };
        let watching = async {
            let ended = self.watch(sender, from).await;
            overflowed.store(ended.reason == ListReason::Overflow, Ordering::Relaxed);
            ended
        };
        let (ended, ()) = tokio::join!(watching, publishing);
        self.backlog.store(0, Ordering::Relaxed);
        ended
    }

    /// Sends on what watches bring, and keeps `from` up to date, until there is a reason to list again.
    async fn watch(&self, sender: mpsc::UnboundedSender<Backlogged>, from: &mut Version) -> Relist {
        let kind = &self.spec.kind;
        let config = self.relay.settings();
        let relist_at = Instant::now() + config.relist.0;
        let max_backlog_bytes = (config.backlog_megabytes * 1e6) as usize;
        loop {
            let enqueue = |ty: &str, object| {
                let rule = RuleChange::of_watched(kind, ty, &object);
                let Some(watched) = WatchEvent::new(kind, ty, object) else { return true };
                let backlog_before = self.backlog.fetch_add(watched.size(), Ordering::Relaxed);
                backlog_before <= max_backlog_bytes && sender.send((watched, rule)).is_ok()
            };
            let opened = Instant::now();
            let watch = self.relay.cluster.watch(kind, self.selector.as_deref(), from, config.watch_timeout.0, enqueue);
            match timeout_at(relist_at, watch).await {
                Err(_) => return Relist { reason: ListReason::Periodic, failure: None },
                // A proxy that closes every watch at once must not cause a busy loop.
                Ok(WatchEnd::Expired) => sleep_until(opened + Duration::from_millis(500)).await,
                Ok(WatchEnd::Stopped) => {
                    tracing::warn!(%kind, "the backlog is full; it will be dropped for a new listing");
                    return Relist { reason: ListReason::Overflow, failure: None };
                }
                Ok(WatchEnd::Silent) => {
                    tracing::warn!(%kind, "the watch has gone silent; listing again");
                    return Relist { reason: ListReason::Silence, failure: None };
                }
                Ok(WatchEnd::Broken(failure)) => return Relist { reason: ListReason::Gap, failure: Some(failure) },
            }
        }
    }
}
