//! `kafka-loop BROKERS TOPIC COUNT` reads that many records with rdkafka, and only parses the JSON of each.
//! It prints the time that took, and stays until its stdin closes so that its CPU time can be read.

use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::{Value, json};

/// The worker's allocator.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

const PATIENCE: Duration = Duration::from_secs(60);

fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic, count] = &arguments[..] else { bail!("usage: kafka-loop BROKERS TOPIC COUNT") };
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", brokers)
        .set("group.id", "kafka-loop")
        .set("enable.auto.commit", "false")
        // Left alone, the client pauses for a second whenever it has fetched far enough ahead.
        .set("fetch.queue.backoff.ms", "10")
        .create()?;
    let mut partitions = TopicPartitionList::new();
    let metadata = consumer.fetch_metadata(Some(topic), PATIENCE)?;
    for partition in metadata.topics().iter().flat_map(|topic| topic.partitions()) {
        let (first, _) = consumer.fetch_watermarks(topic, partition.id(), PATIENCE)?;
        partitions.add_partition_offset(topic, partition.id(), Offset::Offset(first))?;
    }
    consumer.assign(&partitions)?;

    let start = Instant::now();
    for _ in 0..count.parse::<usize>()? {
        let record = consumer.poll(PATIENCE).context("the topic has too few records")??;
        std::hint::black_box(serde_json::from_slice::<Value>(record.payload().unwrap_or_default())?);
    }
    println!("{}", json!({"seconds": start.elapsed().as_secs_f64()}));
    std::io::read_to_string(std::io::stdin())?;
    Ok(())
}
