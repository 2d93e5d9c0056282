//! `chandler serve --demo`: a made-up cluster, and a few events about it.

pub mod fleet;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use chrono::{SecondsFormat, Utc};

use super::serve::take_found;
use crate::engine::{Engine, Input, Setup};
use crate::fleet::Loaded;
use crate::intake::files::{ChosenBy, FileReader};
use crate::object::Kind;
use crate::policy::Source;
use crate::protocol::{Reached, Revision, RolloutProgress, RolloutRecord};
use crate::shard::Shard;

const CLUSTER: &str = include_str!("cluster.yaml");
const RULES: &str = include_str!("rules.yaml");
const EVENTS: &str = include_str!("events.yaml");

/// The demo's config, for whoever gives it none.
pub fn config() -> Source {
    config_with("20")
}

fn config_with(pods: &str) -> Source {
    Source { name: "demo".to_owned(), text: include_str!("config.yaml").replace("$PODS", pods) }
}

fn quota_revision(setup: &Setup) -> Option<Revision> {
    Some(setup.registry.get("quota")?.written.as_ref()?.revision.clone())
}

fn feed(shard: &Arc<Shard>, text: &str) {
    FileReader::new(&shard.kinds(), "default", |found| take_found(shard, found)).read(
        "demo",
        text.as_bytes(),
        ChosenBy::Name,
    );
}

/// Plans what is left to plan, and drops the results so far.
fn settle(shard: &Arc<Shard>) {
    while shard.engine().postponed_count() > 0 {
        shard.step(Input::Tick);
    }
    shard.results.keep_only(|_| false);
}

/// The demo's config with its change, at the end of the first wave. None if the demo runs by somebody's own config.
fn staged_setup(engine: &Engine) -> Option<Arc<Setup>> {
    let [before, after] = ["20", "50"].map(|pods| Loaded::new(config_with(pods)).map(|loaded| loaded.setup).ok());
    let completed =
        quota_revision(&*before?).filter(|revision| Some(revision) == quota_revision(engine.setup()).as_ref())?;
    let after = after?.with_all_rule_objects(engine.world().mirror.objects(Kind::rule()));
    let progress = RolloutProgress {
        revision: quota_revision(&after)?.id,
        waves_begun: 1,
        reached: Reached { selectors: vec!["team=checkout".to_owned()], ..Reached::default() },
        has_changes: true,
        soak_from: Some(0),
        awaits_approval: true,
        ..RolloutProgress::default()
    };
    let record = RolloutRecord { completed: Some(completed), progress: Some(progress) };
    Some(after.staged(&[("quota".to_owned(), record)].into()))
}

/// Feeds the made-up cluster and its events to the shard, and starts the delivery of results.
/// That must not have begun, because only the events' results are to be printed.
pub async fn run(shard: &Arc<Shard>, address: SocketAddr, ops: SocketAddr) {
    if shard.snapshot().settings().rule_objects.enabled {
        feed(shard, RULES);
    }
    feed(shard, CLUSTER);
    shard.step(Input::Replayed);
    let staged = staged_setup(&shard.engine());
    if let Some(staged) = staged {
        shard.step(Input::StagedSetup(staged));
    }
    settle(shard);
    tokio::spawn(shard.results.clone().deliver());

    tracing::info!("demo: in a made-up cluster, one team asks for a Broker, one opts out, and one adds an event type");
    feed(shard, &EVENTS.replace("$NOW", &Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true)));
    for _ in 0..100 {
        if shard.results.pending() == 0 {
            break;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    tracing::info!("demo: the results are above. See also http://{ops}/catalog-info.yaml and http://{ops}/metrics");
    tracing::info!("The console is at http://{address}/ until you press Ctrl-C");
}
