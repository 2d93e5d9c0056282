//! `chandler fleet`: reads and changes a hub's directory topic. It needs no replica to be running.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};
use serde_json::{Value, json};

use super::{Exit, counted, note, print};
use crate::fleet::Loaded;
use crate::fleet::hub::records::{self, Entry, Forgetting};
use crate::fleet::hub::{ClusterState, ClusterView, Directory, Overview};
use crate::kafka::Kafka;
use crate::kafka::hub::{LogEntry, LogReader, Topics};
use crate::object::name;
use crate::settings::{Fleet, Label, suggest};

/// For each record of the directory.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(clap::Subcommand)]
pub enum FleetCommand {
    /// List the clusters, with their state and their owner
    List {
        #[arg(short, long, value_enum, default_value = "text")]
        output: ListFormat,
    },
    /// Drop a cluster's summary and entities, and skip what its topic has so far. Nothing in the cluster is deleted
    Forget { name: Label },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ListFormat {
    Text,
    Json,
}

struct ReadFleet<'a> {
    kafka: Arc<Kafka>,
    fleet: &'a Fleet,
    topics: Topics,
    directory: Directory,
    overview: Overview,
}

pub async fn run(command: FleetCommand, loaded: &Loaded) -> Result<(), Exit> {
    let process = &loaded.config.process;
    let needs_config =
        || Exit::usage("this needs the hub's config, with the keys fleet and kafka.brokers; give it with -c");
    let fleet = process.fleet.as_ref().ok_or_else(needs_config)?;
    let kafka = Kafka::connect(&process.kafka).map_err(Exit::usage)?.ok_or_else(needs_config)?;
    let topics = kafka.topics()?;
    let directory = read_directory(&kafka, &fleet.directory_topic.0, &topics)?;
    let with_topic: BTreeSet<String> =
        topics.keys().filter_map(|topic| fleet.cluster_of(topic)).map(str::to_owned).collect();
    let overview = Overview::new(&directory, Some(&with_topic), fleet, &loaded.setup, records::now());
    match command {
        FleetCommand::List { output: ListFormat::Text } => print(&table(&overview)),
        FleetCommand::List { output: ListFormat::Json } => {
            let clusters: Value = overview.clusters.iter().map(|(name, view)| as_json(name, view)).collect();
            print(&format!("{clusters:#}\n"))
        }
        FleetCommand::Forget { name } => forget(&ReadFleet { kafka, fleet, topics, directory, overview }, name.0).await,
    }
}

fn read_directory(kafka: &Kafka, topic: &str, topics: &Topics) -> anyhow::Result<Directory> {
    ensure!(
        topics.contains_key(topic),
        "the Kafka topic {topic} does not exist; create it, or set fleet.directoryTopic"
    );
    let mut log = LogReader::new(kafka, topic)?;
    let mut directory = Directory::default();
    let mut heard_at = Instant::now();
    while heard_at.elapsed() < PATIENCE {
        match log.next() {
            Some(LogEntry::CaughtUp) => return Ok(directory),
            Some(LogEntry::Restarted) => directory = Directory::default(),
            Some(LogEntry::Record(record, _)) => {
                heard_at = Instant::now();
                if let Some(entry) = Entry::parse(record) {
                    directory.apply(entry);
                }
            }
            None => {}
        }
    }
    Err(anyhow!("the Kafka topic {topic} cannot be read"))
}

fn state_of(view: &ClusterView) -> String {
    <&str>::from(view.state).to_uppercase()
}

fn as_json(name: &str, view: &ClusterView) -> Value {
    json!({
        "name": name,
        "state": state_of(view),
        "reason": view.reason,
        "owner": view.owner,
        "lastEvent": view.last_event(),
        "objects": view.summary.counts.objects,
        "attention": view.attention(),
        "access": view.summary.access,
        "labels": view.summary.labels,
    })
}

fn table(overview: &Overview) -> String {
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
    let mut rows =
        vec![["NAME", "STATE", "ACCESS", "OWNER", "LAST EVENT", "OBJECTS", "ATTENTION", "REASON"].map(str::to_owned)];
    rows.extend(overview.clusters.iter().map(|(name, view)| {
        [
            name.clone(),
            state_of(view),
            view.summary.access.to_string(),
            or_dash(view.owner.clone()),
            or_dash(view.last_event()),
            view.summary.counts.objects.to_string(),
            view.attention().to_string(),
            view.reason.clone().unwrap_or_default(),
        ]
    }));
    let widths: [usize; 8] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line_of = |row: &[String; 8]| {
        let cells: Vec<String> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        name::printable(cells.join("  ").trim_end()) + "\n"
    };
    rows.iter().map(line_of).collect()
}

async fn forget(read: &ReadFleet<'_>, cluster: String) -> Result<(), Exit> {
    let ReadFleet { kafka, fleet, topics, directory, overview } = read;
    let Some(view) = overview.clusters.get(&cluster) else {
        if directory.forgotten.contains_key(&cluster) {
            return print(&format!("{cluster} has been forgotten already.\n"));
        }
        let names: Vec<&str> = overview.clusters.keys().map(String::as_str).collect();
        let advice = if (1..=20).contains(&names.len()) {
            suggest(&cluster, &names)
        } else {
            "see `chandler fleet list`".into()
        };
        return Err(Exit::usage(format!("the fleet has no cluster {cluster}; {advice}")));
    };
    let topic = fleet.topic_of(&cluster);
    let ranges = kafka.offset_ranges(&topic, topics.get(&topic).copied().unwrap_or(0))?;
    let epoch = records::now().max(directory.epoch_of(&cluster) + 1);
    let value = Forgetting { at: epoch, ends: ranges.iter().map(|range| range.end).collect(), is_announced: false };
    // The first is what counts. The others let Kafka drop the records.
    for entry in [
        Entry::Forgetting { cluster: cluster.clone(), value },
        Entry::Summary { cluster: cluster.clone(), epoch, value: None },
        Entry::Entities { cluster: cluster.clone(), epoch, value: None },
    ] {
        let written = kafka.append_in_order(&fleet.directory_topic.0, &entry.to_record()).await;
        written.map_err(|error| Exit::failed(error.cause))?;
    }
    if view.state == ClusterState::Live {
        note(format!("note: {cluster} was LIVE, and comes back with its next event"));
    } else if topics.contains_key(&topic) {
        note(format!("note: its topic {topic} is still there, and a new record in it brings the cluster back"));
    }
    print(&format!("Forgot {cluster}, which had {}.\n", counted(view.summary.counts.objects, "object")))
}
