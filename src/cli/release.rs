//! `chandler release`: for uninstalling. It lets go of every target, as each one's marks say.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};

use super::live::LiveCluster;
use super::{Exit, counted, note, print};
use crate::cluster::Cluster;
use crate::engine::{Effect, Setup, World, call_to_release};
use crate::object::{Key, Object};
use crate::protocol::{Class, Failure, Reason, Reply};

const MAX_TRIES: usize = 5;

#[derive(clap::Args)]
pub struct ReleaseOptions {
    /// Delete nothing: only drop the ownership marks
    #[arg(long)]
    keep: bool,
    /// Do it. Without this, the targets are only listed
    #[arg(long)]
    yes: bool,
}

pub async fn run(options: ReleaseOptions, setup: Arc<Setup>) -> Result<(), Exit> {
    let mut live = LiveCluster::list(setup).await?;
    live.fetch_targets().await;
    let world = live.engine.world();
    let effect_on_mirrored = |key| Some((key, effect_on(world, key, world.mirror.get(key)?, options.keep)?));
    let targets: BTreeMap<&Key, Effect> = world.mirror.own_keys(None).filter_map(effect_on_mirrored).collect();

    let mut failures = 0;
    if options.yes {
        failures += release_all(&live.cluster, world, &Vec::from_iter(targets.into_keys()), options.keep).await?;
    } else {
        let total = counted(targets.len(), "target");
        for (key, effect) in targets {
            print(&format!("{:<8} {key}\n", <&str>::from(effect)))?;
        }
        print(&format!("{total}. Nothing was changed. Stop the worker, and then add --yes.\n"))?;
    }
    failures += report_forbidden_kinds(&live);
    if failures > 0 || !live.is_state_known { Err(Exit::failed("not every target was reached")) } else { Ok(()) }
}

/// Releases the targets, prints what became of each, and returns how many could not be released.
async fn release_all(cluster: &Cluster, world: World<'_>, keys: &[&Key], keep: bool) -> Result<usize, Exit> {
    let total = keys.len();
    let mut failures = 0;
    // Each write to an object changes its version, so its parts are released one at a time, and the object last.
    let release_object = async |keys: &[&Key]| {
        let mut current = keys.first().and_then(|key| world.mirror.get(key)).cloned();
        let mut outcomes = Vec::new();
        for key in keys.iter().rev() {
            outcomes.push((release(cluster, world, key, &mut current, keep).await, Key::clone(key)));
        }
        stream::iter(outcomes)
    };
    let by_object = keys.chunk_by(|a, b| a.host() == b.host());
    let mut releases = stream::iter(by_object).map(release_object).buffered(8).flatten();
    while let Some((outcome, key)) = releases.next().await {
        match outcome {
            Ok(done) => print(&format!("{done:<8} {key}\n"))?,
            Err(failure) => {
                failures += 1;
                note(format!("could not release {key}: {failure}"));
            }
        }
    }
    let released = counted(total - failures, "target");
    print(&format!("Released {released}. A worker that is still running will claim its targets again.\n"))?;
    Ok(failures)
}

/// Names each kind that may have targets and could not be listed, and returns how many there are.
fn report_forbidden_kinds(live: &LiveCluster) -> usize {
    let kinds = &live.engine.world().setup.kinds;
    let mut count = 0;
    for (kind, verdict, _) in live.engine.kind_verdicts() {
        let is_written = kinds.get(&kind).is_some_and(|spec| (spec.written || spec.patched) && !spec.delegated);
        if verdict.reason == Reason::Forbidden && (is_written || live.state.kinds.contains(&kind)) {
            count += 1;
            note(format!("targets of the kind {kind} may have been missed: {}", verdict.message));
        }
    }
    count
}

/// Says how a target is to be released. Returns None for one that is not ours to touch.
fn effect_on(world: World<'_>, key: &Key, object: &Object, keep: bool) -> Option<Effect> {
    let settings = &world.setup.settings;
    if settings.protected_namespaces.matches(key.home()) {
        return None;
    }
    let marks = object.marks_for(key, &settings.instance)?;
    let is_kept = (keep && !key.is_bookkeeping()) || (object.unmanaged && key.part().is_none());
    Some(if is_kept { Effect::Keep } else { world.release_effect(key, marks) })
}

/// Releases one target, with retries, and returns the word for what became of it. `current` follows its object.
async fn release(
    cluster: &Cluster,
    world: World<'_>,
    key: &Key,
    current: &mut Option<Arc<Object>>,
    keep: bool,
) -> Result<&'static str, Failure> {
    let mut tries = 0;
    loop {
        let Some(object) = current.clone() else { return Ok("gone") };
        let Some(effect) = effect_on(world, key, &object, keep) else { return Ok("gone") };
        let mut reply = Reply::Done;
        cluster.call(call_to_release(key, &object, effect), |answer| reply = answer).await;
        let Reply::Failed(failure) = reply else {
            *current = reply.object().flatten().cloned();
            return Ok(match effect {
                Effect::Delete => "deleted",
                Effect::Unpatch => "removed",
                _ => "kept",
            });
        };
        tries += 1;
        match failure.class {
            Class::Conflict if tries < MAX_TRIES => *current = cluster.get(&object.key).await?,
            Class::Throttled(pause) if tries < MAX_TRIES => tokio::time::sleep(pause).await,
            Class::Unavailable if tries < MAX_TRIES => tokio::time::sleep(Duration::from_secs(1)).await,
            _ => return Err(failure),
        }
    }
}
