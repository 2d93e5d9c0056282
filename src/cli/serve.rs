//! `chandler serve`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::listen::Role;
use super::{Exit, Listen, Loaded, demo, plan, stop_signal};
use crate::backstage::Backstage;
use crate::cluster::Cluster;
use crate::config::Access;
use crate::engine::{Input, State};
use crate::intake::files::{Files, Found};
use crate::kafka::Kafka;
use crate::object::Cause;
use crate::results::{Origin, Results, Sink};
use crate::telemetry::{counters, start_logging};
use crate::web::Routes;
use crate::worker::{Worker, hold_lease, join_group};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    listen: Listen,
    /// Start from the events or objects in this file or folder; - is stdin
    #[arg(long, value_name = "FILE")]
    replay: Vec<PathBuf>,
    /// Fill the console with a made-up cluster, and print the results of a few events
    #[arg(long)]
    demo: bool,
}

pub async fn run(options: Options, loaded: Loaded) -> Result<(), Exit> {
    let config = &loaded.setup.config;
    let access = config.cluster.access;
    if options.demo && (access != Access::None || config.catalog.backstage.url.is_some()) {
        return Err(Exit::usage("--demo makes events up, so it takes no config with cluster access or a Backstage"));
    }
    if let Some(missing) = options.replay.iter().find(|path| *path != Path::new("-") && !path.exists()) {
        return Err(Exit::usage(format!("--replay {}: no such file or folder", missing.display())));
    }
    start_logging();
    // Made-up results must not reach a real sink.
    let kafka = if options.demo { None } else { Kafka::connect(&config.kafka).map_err(Exit::usage)? };
    let (url, token_file) = (config.results.sink.as_ref(), config.results.token_file.as_deref());
    let sink = if options.demo { None } else { Sink::http(url, token_file).map_err(Exit::usage)? };
    let topic = kafka.clone().zip(config.kafka.results_topic.clone()).map(|(kafka, topic)| Sink::Kafka(kafka, topic.0));
    let results =
        Results::new(Origin::new(config, "worker").map_err(Exit::usage)?, sink.or(topic).unwrap_or(Sink::Stdout));
    let backstage = Backstage::new(&config.catalog).map_err(Exit::usage)?;
    let cluster =
        if access == Access::None { None } else { Some(Cluster::connect(config).await.map_err(Exit::usage)?) };
    let (listeners, guard) = options.listen.bind(config, Role::Worker, cluster.as_ref()).await?;
    let stop = stop_signal()?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), %access, instance = config.instance, "starting");

    let worker = Worker::new(loaded.setup.clone(), results.clone(), cluster.clone(), kafka.clone());
    if !options.demo {
        tokio::spawn(results.deliver());
    }
    // Only the end of a replay is announced, and not each state that it passes through.
    if !options.replay.is_empty() {
        let replaying = tokio::task::spawn_blocking({
            let worker = worker.clone();
            move || replay(&worker, &options.replay, access)
        });
        if stop.run_until_cancelled(replaying).await.is_none() {
            return Ok(());
        }
    }
    let resign = CancellationToken::new();
    let leadership = match (kafka, cluster.filter(|_| access == Access::Write)) {
        (Some(kafka), _) => Some(join_group(worker.clone(), kafka, resign.clone()).await.map_err(Exit::usage)?),
        (None, Some(cluster)) => Some(hold_lease(worker.clone(), cluster, resign.clone()).await),
        (None, None) => {
            worker.step(Input::Lead(State::default(), None));
            None
        }
    };
    tokio::spawn(worker.clone().keep_time());
    backstage.map(|backstage| tokio::spawn(worker.clone().talk_to(backstage)));
    let (address, ops) = listeners.addresses().map_err(Exit::failed)?;
    if options.demo {
        demo::run(&worker, address, ops).await;
    }

    let reconfigured = worker.clone();
    let reloader = loaded.follow(move |setup| _ = reconfigured.step(Input::Setup(setup)));
    listeners.serve(Routes::of_worker(&worker, reloader, address, guard), stop).await?;
    worker.drain().await;
    resign.cancel();
    if let Some(leadership) = leadership {
        let _ = leadership.await;
    }
    Ok(())
}

pub(super) fn take(worker: &Arc<Worker>, found: Found) {
    match found {
        Found::Record(intake) => worker.take(intake),
        Found::Fault(fault) => {
            counters().events.with_label_values(&["malformed"]).inc();
            tracing::warn!(fault, "skipped a bad record");
        }
    }
}

fn replay(worker: &Arc<Worker>, paths: &[PathBuf], access: Access) {
    let mentioned = Files::new(&worker.kinds(), "default", |found| take(worker, found)).read_all(paths);
    // With cluster access, only the worker's own listing completes the mirror.
    if access == Access::None {
        let implied = plan::implied_namespaces(worker.engine().world().mirror, &mentioned);
        worker.step(Input::Event(implied, Cause::default()));
        worker.step(Input::Replayed);
    }
}
