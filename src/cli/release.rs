//! `chandler release`: for uninstalling. It lets go of every target, as each one's marks say.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};

use super::live::LiveCluster;
use super::{Exit, counted, note, print};
use crate::cluster::Cluster;
use crate::engine::{Effect, Setup, World};
use crate::object::Object;
use crate::protocol::{Class, Failure, Reason};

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
    let mut targets = Vec::new();
    for object in world.mirror.own_objects(None) {
        if let Some(effect) = effect_on(world, object, options.keep) {
            targets.push((object, effect));
        }
    }
    targets.sort_by_key(|(object, _)| &object.key);

    let mut failures = 0;
    if options.yes {
        let objects = targets.into_iter().map(|(object, _)| object).collect();
        failures += release_all(&live.cluster, world, objects, options.keep).await?;
    } else {
        let total = counted(targets.len(), "target");
        for (object, effect) in targets {
            print(&format!("{:<8} {}\n", <&str>::from(effect), object.key))?;
        }
        print(&format!("{total}. Nothing was changed. Stop the worker, and then add --yes.\n"))?;
    }
    failures += report_forbidden_kinds(&live);
    if failures > 0 { Err(Exit::failed("not every target was reached")) } else { Ok(()) }
}

/// Releases the objects, prints what became of each, and returns how many could not be released.
async fn release_all(
    cluster: &Cluster,
    world: World<'_>,
    objects: Vec<&Arc<Object>>,
    keep: bool,
) -> Result<usize, Exit> {
    let total = objects.len();
    let mut failures = 0;
    let mut releases =
        stream::iter(objects).map(async |object| (release(cluster, world, object, keep).await, object)).buffered(8);
    while let Some((outcome, object)) = releases.next().await {
        match outcome {
            Ok(done) => print(&format!("{done:<8} {}\n", object.key))?,
            Err(failure) => {
                failures += 1;
                note(format!("could not release {}: {failure}", object.key));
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
        let is_written = kinds.get(&kind).is_some_and(|spec| spec.written && !spec.delegated);
        if verdict.reason == Reason::Forbidden && (is_written || live.state.kinds.contains(&kind)) {
            count += 1;
            note(format!("targets of the kind {kind} may have been missed: {}", verdict.message));
        }
    }
    count
}

/// Says how an object is to be released. Returns None for one that is not ours to touch.
fn effect_on(world: World<'_>, object: &Object, keep: bool) -> Option<Effect> {
    let settings = &world.setup.settings;
    if settings.protected_namespaces.matches(object.key.home()) {
        return None;
    }
    let marks = object.marks_of(&settings.instance)?;
    Some(if keep || object.unmanaged { Effect::Keep } else { world.release_effect(&object.key, marks) })
}

/// Releases one object, with retries, and returns the word for what became of it.
async fn release(
    cluster: &Cluster,
    world: World<'_>,
    object: &Arc<Object>,
    keep: bool,
) -> Result<&'static str, Failure> {
    let mut current = Some(object.clone());
    let mut tries = 0;
    loop {
        let outcome = match current.as_ref().and_then(|object| Some((object, effect_on(world, object, keep)?))) {
            Some((object, Effect::Delete)) => cluster.delete(object).await.map(|_| "deleted"),
            Some((object, _)) => cluster.unmark(object).await.map(|_| "kept"),
            None => Ok("gone"),
        };
        tries += 1;
        match outcome.as_ref().map_err(|failure| &failure.class) {
            Err(Class::Conflict) if tries < MAX_TRIES => current = cluster.get(&object.key).await?,
            Err(Class::Throttled(pause)) if tries < MAX_TRIES => tokio::time::sleep(*pause).await,
            Err(Class::Unavailable) if tries < MAX_TRIES => tokio::time::sleep(Duration::from_secs(1)).await,
            _ => return outcome,
        }
    }
}
