//! `chandler release`: for uninstalling. It lets go of every target, as each one's marks say.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};

use super::survey::Survey;
use super::{Exit, counted, note, print};
use crate::cluster::Cluster;
use crate::engine::{Effect, Setup, World};
use crate::object::Object;
use crate::protocol::{Class, Failure, Reason};

const TRIES: usize = 5;

#[derive(clap::Args)]
pub struct Options {
    /// Delete nothing: only drop the ownership marks
    #[arg(long)]
    keep: bool,
    /// Do it. Without this, the targets are only listed
    #[arg(long)]
    yes: bool,
}

pub async fn run(options: Options, setup: Arc<Setup>) -> Result<(), Exit> {
    let mut survey = Survey::take(setup).await?;
    survey.fetch_targets().await;
    let (world, cluster) = (survey.engine.world(), &survey.cluster);
    let mut targets: Vec<_> =
        world.mirror.own_objects(None).filter_map(|o| Some((o, effect_on(world, o, options.keep)?))).collect();
    targets.sort_by_key(|(object, _)| &object.key);

    let (total, mut failures) = (targets.len(), 0);
    if options.yes {
        let mut releases = stream::iter(targets)
            .map(async |(object, _)| (release(cluster, world, object, options.keep).await, object))
            .buffered(8);
        while let Some((outcome, object)) = releases.next().await {
            match outcome {
                Ok(done) => print(&format!("{done:<8} {}\n", object.key))?,
                Err(failure) => {
                    failures += 1;
                    note(format!("could not release {}: {failure}", object.key));
                }
            }
        }
        print(&format!(
            "Released {}. A worker that is still running will claim its targets again.\n",
            counted(total - failures, "target")
        ))?;
    } else {
        for (object, effect) in targets {
            print(&format!("{:<8} {}\n", <&str>::from(effect), object.key))?;
        }
        print(&format!("{}. Nothing was changed. Stop the worker, and then add --yes.\n", counted(total, "target")))?;
    }

    let is_written = |kind| {
        survey.state.kinds.contains(kind)
            || world.setup.kinds.get(kind).is_some_and(|spec| spec.written && !spec.delegated)
    };
    let verdicts = survey.engine.kind_verdicts();
    for (kind, verdict, _) in
        verdicts.iter().filter(|(kind, verdict, _)| verdict.reason == Reason::Forbidden && is_written(kind))
    {
        failures += 1;
        note(format!("targets of the kind {kind} may have been missed: {}", verdict.message));
    }
    if failures > 0 { Err(Exit::failed("not every target was reached")) } else { Ok(()) }
}

/// None for an object that is not ours to touch.
fn effect_on(world: World<'_>, object: &Object, keep: bool) -> Option<Effect> {
    let config = &world.setup.settings;
    let marks =
        object.marks_of(&config.instance).filter(|_| !config.protected_namespaces.matches(object.key.home()))?;
    Some(if keep || object.unmanaged { Effect::Keep } else { world.release_effect(&object.key, marks) })
}

async fn release(
    cluster: &Cluster,
    world: World<'_>,
    object: &Arc<Object>,
    keep: bool,
) -> Result<&'static str, Failure> {
    let (mut current, mut tries) = (Some(object.clone()), 0);
    loop {
        let outcome = match current.as_ref().and_then(|object| Some((object, effect_on(world, object, keep)?))) {
            Some((object, Effect::Delete)) => cluster.delete(object).await.map(|_| "deleted"),
            Some((object, _)) => cluster.unmark(object).await.map(|_| "kept"),
            None => Ok("gone"),
        };
        tries += 1;
        match outcome.as_ref().map_err(|failure| &failure.class) {
            Err(Class::Conflict) if tries < TRIES => current = cluster.get(&object.key).await?,
            Err(Class::Throttled(pause)) if tries < TRIES => tokio::time::sleep(*pause).await,
            Err(Class::Unavailable) if tries < TRIES => tokio::time::sleep(Duration::from_secs(1)).await,
            _ => return outcome,
        }
    }
}
