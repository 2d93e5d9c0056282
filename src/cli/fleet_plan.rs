//! `chandler plan --fleet`: plans each cluster from its topic, and shows the outcomes as one.

mod coverage;
mod member;
mod written;

use std::collections::BTreeMap;
use std::path::Path;

use chrono::Utc;
use parking_lot::Mutex;
use tokio::runtime::Handle;

pub use coverage::Coverage;

use super::live::Progress;
use super::plan::{OutputFormat, PlanOptions};
use super::report::fleet::FleetReport;
use super::report::text::{self, Style};
use super::{Exit, counted, print};
use crate::disk::read_config;
use crate::fleet::Loaded;
use crate::kafka::HistoryReader;
use crate::settings::{Fleet, Label};
use member::MemberPlanner;

/// So many clusters are in memory at a time.
const CLUSTERS_AT_ONCE: usize = 4;

/// `hub` is the hub's own config, also if only one `cluster` is wanted.
pub async fn run(options: PlanOptions, hub: Loaded, cluster: Option<Label>) -> Result<(), Exit> {
    if matches!(options.output, OutputFormat::Yaml | OutputFormat::Json) {
        return Err(Exit::usage("a fleet's plan has no form as objects; use -o text or markdown"));
    }
    let Some(fleet) = &hub.config.process.fleet else {
        return Err(Exit::usage("--fleet needs a hub's config, with the key fleet; give it with -c"));
    };
    if !hub.config.process.kafka.is_on() {
        return Err(Exit::usage("--fleet reads the clusters' topics, so the config needs kafka.brokers"));
    }
    let previous = options.previous.as_deref().map(|path| load_previous(path, &hub)).transpose()?;
    let planner = MemberPlanner {
        hub: &hub,
        previous: previous.as_ref(),
        fleet,
        now: Utc::now(),
        namespace: options.namespace.as_ref().map(|label| label.0.as_str()),
        archives: Mutex::new(BTreeMap::new()),
        runtime: Handle::current(),
    };
    let progress = Progress::start("looking for the clusters' topics");
    let mut report = tokio::task::block_in_place(|| plan_all(&planner, cluster, &progress))?;
    drop(progress);
    report.finish(&hub.setup, fleet, options.previous.as_deref());
    let style = Style { is_verbose: options.verbose, has_colour: text::stdout_takes_colour() };
    let is_markdown = matches!(options.output, OutputFormat::Markdown);
    print(&if is_markdown { report.markdown(options.verbose) } else { report.text(style) })?;
    if report.unread > 0 {
        Err(Exit::failed(format!("could not read {}; the plan is of the rest", counted(report.unread, "topic"))))
    } else if options.strict && report.problems() > 0 {
        Err(Exit::failed(format!("{} in need of attention", counted(report.problems(), "verdict"))))
    } else {
        Ok(())
    }
}

fn load_previous(path: &Path, hub: &Loaded) -> Result<Loaded, Exit> {
    let previous = Loaded::new(read_config(path)?)?;
    if previous.config.process.fleet.is_none() {
        return Err(Exit::usage(format!("--previous: {} has no key fleet, so it is no hub's config", path.display())));
    }
    if previous.setup.settings.instance != hub.setup.settings.instance {
        return Err(Exit::usage("--previous is another instance's config, and two instances share no target"));
    }
    Ok(previous)
}

fn plan_all(planner: &MemberPlanner<'_>, only: Option<Label>, progress: &Progress) -> Result<FleetReport, Exit> {
    let connect = || HistoryReader::new(&planner.hub.config.process.kafka).map_err(Exit::usage);
    let clusters = clusters_among(&connect()?, planner.fleet, only)?;
    let waiting = Mutex::new(clusters.iter());
    let report = Mutex::new(FleetReport::default());
    let next = || waiting.lock().next();
    let work = || {
        let reader = connect()?;
        while let Some(cluster) = next() {
            let outcome = planner.plan(cluster, &reader)?;
            let mut report = report.lock();
            report.add(cluster, outcome);
            progress.set(format!("read {} of {} clusters so far", report.clusters, clusters.len()));
        }
        Ok(())
    };
    let work_or_stop_all = || work().inspect_err(|_: &Exit| *waiting.lock() = [].iter());
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..CLUSTERS_AT_ONCE.min(clusters.len())).map(|_| scope.spawn(work_or_stop_all)).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;
    Ok(report.into_inner())
}

fn clusters_among(reader: &HistoryReader, fleet: &Fleet, only: Option<Label>) -> Result<Vec<String>, Exit> {
    let topics = reader.topics()?;
    let wanted = |cluster: &&str| only.as_ref().is_none_or(|only| only.0 == *cluster);
    let clusters = topics.iter().filter_map(|topic| fleet.cluster_of(topic)).filter(wanted);
    let clusters: Vec<String> = clusters.map(str::to_owned).collect();
    if clusters.is_empty() {
        let topic = fleet.topic_of(only.as_ref().map_or("NAME", |only| &only.0));
        return Err(Exit::failed(format!("Kafka has no topic {topic}, or does not let this client see it")));
    }
    Ok(clusters)
}
