//! `chandler relay`: publishes the cluster's changes as CloudEvents, with the listings that ApiServerSource lacks.
//! It keeps no state, and the mirror merges by version, so two relays at once are harmless.

mod audit;
mod feed;
mod rules;
mod wire;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use cloudevents::AttributesReader;
use parking_lot::Mutex;
use prometheus::proto::MetricFamily;
use tokio_util::task::AbortOnDropHandle;

pub use audit::AuditError;

use crate::cluster::Cluster;
use crate::engine::Setup;
use crate::fleet::Loaded;
use crate::object::{Kind, KindSpec};
use crate::publish::{self, Delivery, Origin, Outgoing, Sink};
use crate::schedule::backoff;
use crate::settings;
use crate::telemetry::{Gauges, Span, SpanKind, process_metrics, register_at_zero};
use rules::{RuleChange, Rules};

pub struct Relay {
    cluster: Cluster,
    origin: Origin,
    sink: Sink,
    setup: Mutex<Arc<Setup>>,
    rules: Mutex<Rules>,
    settings: Mutex<settings::Relay>,
    feeds: Mutex<BTreeMap<Kind, RunningFeed>>,
    /// How each kind's feed is faring, once its first listing has ended.
    feed_states: Mutex<BTreeMap<Kind, &'static str>>,
    is_sink_failing: AtomicBool,
}

struct RunningFeed {
    spec: KindSpec,
    backlog: Arc<AtomicUsize>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub fn start(loaded: &Loaded, cluster: Cluster, origin: Origin, sink: Sink) -> Arc<Self> {
        let relay = Arc::new(Self {
            cluster,
            origin,
            sink,
            setup: Mutex::new(loaded.setup.clone()),
            settings: Mutex::new(loaded.config.process.relay.clone()),
            rules: Mutex::default(),
            feeds: Mutex::default(),
            feed_states: Mutex::default(),
            is_sink_failing: AtomicBool::new(false),
        });
        register_at_zero(&process_metrics().relay_audit_batches, [["published"], ["unpublished"], ["malformed"]]);
        relay.reconfigure(loaded);
        relay
    }

    pub fn reconfigure(self: &Arc<Self>, loaded: &Loaded) {
        *self.settings.lock() = loaded.config.process.relay.clone();
        let mut rules = self.rules.lock();
        self.run_by(&rules.setup_with_file(&loaded.setup));
    }

    /// Follows a change of the Rule objects. It has been published, so a worker knows of a kind before its listing comes.
    fn take_rule_change(self: &Arc<Self>, change: RuleChange) {
        let mut rules = self.rules.lock();
        if let Some(setup) = rules.setup_after(change, &self.setup()) {
            self.run_by(&setup);
        }
    }

    /// Starts and stops feeds, so that there is one for each of the setup's kinds.
    fn run_by(self: &Arc<Self>, setup: &Arc<Setup>) {
        *self.setup.lock() = setup.clone();
        let mut feeds = self.feeds.lock();
        feeds.retain(|kind, running| {
            setup.kinds.get(kind).is_some_and(|spec| spec.lists_like(&running.spec) && !spec.delegated)
        });
        for spec in setup.kinds.iter().filter(|spec| !spec.delegated) {
            feeds.entry(spec.kind.clone()).or_insert_with(|| {
                let backlog = Arc::<AtomicUsize>::default();
                let feed = feed::KindFeed {
                    relay: self.clone(),
                    spec: spec.clone(),
                    selector: setup.kinds.selector(spec),
                    backlog: backlog.clone(),
                };
                RunningFeed { spec: spec.clone(), backlog, _task: AbortOnDropHandle::new(tokio::spawn(feed.run())) }
            });
        }
    }

    fn setup(&self) -> Arc<Setup> {
        self.setup.lock().clone()
    }

    fn settings(&self) -> settings::Relay {
        self.settings.lock().clone()
    }

    pub fn is_ready(&self) -> bool {
        let setup = self.setup();
        setup.kinds.iter().all(|spec| spec.delegated || self.feed_states.lock().contains_key(&spec.kind))
    }

    pub fn backlog_bytes(&self) -> usize {
        self.feeds.lock().values().map(|running| running.backlog.load(Ordering::Relaxed)).sum()
    }

    pub fn gather_metrics(&self) -> Vec<MetricFamily> {
        let gauges = Gauges::default();
        let setup = self.setup();
        let feed_states = self.feed_states.lock().clone();
        let state = |kind| feed_states.get(kind).copied().unwrap_or("unlisted").to_owned();
        let relayed = setup.kinds.iter().filter(|spec| !spec.delegated);
        gauges.set_each(
            "relay_kind_state",
            "1 for the state of each kind's feed: `watched`, `unlisted`, `dormant`, `forbidden` or `failed`.",
            ["kind", "state"],
            relayed.map(|spec| ([spec.group_resource(), state(&spec.kind)], 1)),
        );
        gauges.set("relay_backlog_bytes", "Bytes of watch events that wait for the sink.", self.backlog_bytes());
        let is_sink_up = !self.is_sink_failing.load(Ordering::Relaxed);
        gauges.set("relay_sink_up", "1 while the sink takes events, and 0 while it is failing.", is_sink_up.into());
        [self.cluster.metrics.gather(), gauges.gather()].concat()
    }

    /// Retries until the sink has taken the event or refused it for good.
    async fn publish(&self, outgoing: &Outgoing) -> Delivery {
        let count = |outcome| process_metrics().relay_events.with_label_values(&[outgoing.event.ty(), outcome]).inc();
        let mut span = Span::start("publish event", SpanKind::Producer, None);
        span.set("cloudevents.event_id", Some(outgoing.event.id()));
        span.set("cloudevents.event_type", Some(outgoing.event.ty()));
        span.set("cloudevents.event_subject", outgoing.event.subject());
        let traced = span.traceparent().map(|traceparent| outgoing.with_traceparent(&traceparent));
        let outgoing = traced.as_ref().unwrap_or(outgoing);
        let mut failures = 0;
        loop {
            let delivery = self.sink.send(outgoing, None).await;
            let is_failing = matches!(delivery, Delivery::Later { .. });
            let was_failing = self.is_sink_failing.swap(is_failing, Ordering::Relaxed);
            match &delivery {
                Delivery::Done if was_failing => tracing::info!("the sink is taking events again"),
                Delivery::Later { cause, .. } if !was_failing => {
                    tracing::warn!(cause, "the sink is failing; events wait")
                }
                Delivery::Refused { cause, .. } => {
                    span.fail(cause);
                    tracing::error!(cause, subject = outgoing.event.subject(), "the sink refused an event")
                }
                _ => {}
            }
            let Delivery::Later { after, .. } = delivery else {
                count(if matches!(delivery, Delivery::Done) { "published" } else { "refused" });
                return delivery;
            };
            count("retried");
            failures += 1;
            tokio::time::sleep(after.unwrap_or_else(|| backoff(failures, publish::MAX_BACKOFF))).await;
        }
    }
}
