//! `chandler serve`: runs the worker until it is told to stop.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::listen::ServerRole;
use super::{Exit, Listen, demo, load, stop_signal};
use crate::disk::Inputs;
use crate::engine::Input;
use crate::fleet::{Hub, Loaded, Reloader, Standalone};
use crate::intake::files::{FileReader, Found};
use crate::object::Cause;
use crate::settings::Access;
use crate::shard::Shard;
use crate::telemetry::start_logging;
use crate::web::Routes;

#[derive(clap::Args)]
pub struct ServeOptions {
    #[command(flatten)]
    listen: Listen,
    /// Start from the events or objects in this file or folder; - is stdin
    #[arg(long, value_name = "FILE")]
    replay: Vec<PathBuf>,
    /// Fill the console with a made-up cluster, and print the results of a few events
    #[arg(long)]
    pub(super) demo: bool,
    /// With --demo: be the hub of a few made-up clusters. It needs no Kafka
    #[arg(long, requires = "demo")]
    pub(super) fleet: bool,
}

pub async fn run(options: ServeOptions, loaded: Loaded, path: Option<PathBuf>) -> Result<(), Exit> {
    let settings = &loaded.setup.settings;
    let access = settings.cluster.access;
    if options.demo && (access != Access::None || settings.catalog.backstage.url.is_some()) {
        return Err(Exit::usage("--demo makes events up, so it takes no config with cluster access or a Backstage"));
    }
    if loaded.config.process.fleet.is_some() {
        return run_hub(options, loaded, path).await;
    }
    if options.fleet {
        return Err(Exit::usage("--fleet: the config has no key fleet; add it, or leave -c out"));
    }
    if let Some(missing) = options.replay.iter().find(|path| *path != Path::new("-") && !path.exists()) {
        return Err(Exit::usage(format!("--replay {}: no such file or folder", missing.display())));
    }
    start_logging();
    // Made-up results must not reach a real sink.
    let worker = if options.demo { Standalone::unconnected(&loaded) } else { Standalone::connect(&loaded).await };
    let worker = worker.map_err(Exit::usage)?;
    let shard = worker.shard();
    let (listeners, guard) =
        options.listen.bind(&loaded.config.process, ServerRole::Worker, shard.cluster.as_ref(), &shard.metrics).await?;
    let stop = stop_signal()?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), %access, instance = settings.instance, "starting");

    if !options.demo {
        tokio::spawn(shard.results.clone().deliver());
    }
    // Only the end of a replay is announced, and not each state that it passes through.
    if !options.replay.is_empty() {
        let replaying = tokio::task::spawn_blocking({
            let shard = shard.clone();
            move || replay(&shard, &options.replay, access)
        });
        if stop.run_until_cancelled(replaying).await.is_none() {
            return Ok(());
        }
    }
    let candidacy = worker.start().await.map_err(Exit::usage)?;
    let (address, ops) = listeners.addresses().map_err(Exit::failed)?;
    if options.demo {
        demo::run(shard, address, ops).await;
    }

    let reconfigured = worker.clone();
    let reloader = Reloader::start(path, loaded, move |reloaded| reconfigured.reconfigure(reloaded));
    listeners.serve(Routes::of_worker(&worker, reloader, address, guard), stop).await?;
    worker.stop(candidacy).await;
    Ok(())
}

async fn run_hub(options: ServeOptions, loaded: Loaded, path: Option<PathBuf>) -> Result<(), Exit> {
    if !options.replay.is_empty() {
        return Err(Exit::usage("--replay is for one cluster; a hub reads each cluster's topic"));
    }
    start_logging();
    let (listeners, _) = options.listen.bind(&loaded.config.process, ServerRole::Hub, None, &Arc::default()).await?;
    let (address, ops) = listeners.addresses().map_err(Exit::failed)?;
    let hub = if options.demo { Hub::unconnected(&loaded, address) } else { Hub::connect(&loaded, address).await };
    let hub = hub.map_err(Exit::usage)?;
    let stop = stop_signal()?;
    let instance = &loaded.setup.settings.instance;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), instance, replica = hub.url, "starting as a hub");
    let membership = if options.demo {
        demo::fleet::run(&hub, address, ops).map_err(Exit::usage)?;
        None
    } else {
        Some(hub.start().map_err(Exit::usage)?)
    };

    let reconfigured = hub.clone();
    let reloader = Reloader::start(path, loaded, move |reloaded| reconfigured.reconfigure(reloaded));
    listeners.serve(Routes::of_hub(&hub, reloader, address), stop).await?;
    if let Some(membership) = membership {
        hub.stop(membership).await;
    }
    Ok(())
}

/// Gives a record from a file to the shard, or counts and logs a bad one.
pub(super) fn take_found(shard: &Arc<Shard>, found: Found) {
    match found {
        Found::Document(intake) => shard.take(intake),
        Found::Remark(remark) => tracing::warn!("{remark}"),
        Found::Fault(fault) => {
            shard.metrics.count_event("malformed");
            tracing::warn!(fault, "skipped a bad record");
        }
    }
}

fn replay(shard: &Arc<Shard>, paths: &[PathBuf], access: Access) {
    let first = shard.snapshot();
    let mut inputs = Inputs::new(paths, first.settings().rule_objects.enabled);
    let mut read = || inputs.read(FileReader::new(&shard.kinds(), "default", |found| take_found(shard, found)));
    let mut mentioned = read();
    if load::needs_other_kinds(&first.setup, &shard.snapshot().setup) {
        mentioned = read();
    }
    // With cluster access, only the worker's own listing completes the mirror.
    if access == Access::None {
        let implied = load::implied_namespaces(shard.engine().world().mirror, &mentioned);
        shard.step(Input::Event(implied, Cause::default()));
        shard.step(Input::Replayed);
    }
}
