//! What the clients share: their properties, and how their errors reach the log.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context as _, anyhow, bail, ensure};
use parking_lot::Mutex;
use rdkafka::TopicPartitionList;
use rdkafka::client::ClientContext;
use rdkafka::config::{ClientConfig, FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::statistics::Statistics;

use crate::settings;
use crate::telemetry::process_metrics;

/// An error that goes on is logged again after this long.
const REMIND_AFTER: Duration = Duration::from_mins(1);

/// The operator's properties, with files read.
pub struct Properties(Vec<(String, String)>);

impl Properties {
    pub fn read(config: &settings::Kafka) -> anyhow::Result<Self> {
        let mut properties = vec![("bootstrap.servers".to_owned(), config.brokers.clone())];
        properties.extend(config.properties.clone());
        for (name, path) in &config.property_files {
            let content = std::fs::read_to_string(path)
                .with_context(|| format!("kafka.propertyFiles: cannot read {}", path.display()))?;
            properties.push((name.clone(), content.trim_end_matches(['\r', '\n']).to_owned()));
        }
        let properties = Self(properties);
        properties.check_login()?;
        Ok(properties)
    }

    /// Refuses a login that librdkafka would try for ever without a word, or blame on how it was compiled.
    fn check_login(&self) -> anyhow::Result<()> {
        let is = |name: &str, wanted: &str| self.get(name).is_some_and(|value| value.eq_ignore_ascii_case(wanted));
        if !is("security.protocol", "SASL_SSL") && !is("security.protocol", "SASL_PLAINTEXT") {
            return Ok(());
        }
        let has_tokens = is("sasl.oauthbearer.method", "oidc") || is("enable.sasl.oauthbearer.unsecure.jwt", "true");
        match self.get("sasl.mechanism").or(self.get("sasl.mechanisms")) {
            None | Some("GSSAPI") => bail!(
                "kafka.properties: GSSAPI (Kerberos), the default sasl.mechanism, is not supported; \
                 use PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER"
            ),
            Some("OAUTHBEARER") if is("sasl.oauthbearer.metadata.authentication.type", "aws_iam") => {
                bail!("kafka.properties: aws_iam is not supported; use SCRAM-SHA-512 or a client certificate")
            }
            Some("OAUTHBEARER") if !has_tokens => bail!(
                "kafka.properties: OAUTHBEARER needs sasl.oauthbearer.method: oidc, and a token endpoint; \
                 see docs/kafka.md"
            ),
            Some(_) => Ok(()),
        }
    }

    /// Creates a client. The operator's properties override `defaults`, and may not change `fixed`, on which the
    /// guarantees rest.
    pub fn create<T: FromClientConfigAndContext<Callbacks>>(
        &self,
        defaults: &[(&str, &str)],
        fixed: &[(&str, &str)],
        mut context: Callbacks,
    ) -> anyhow::Result<T> {
        let common = [
            ("client.id", "chandler"),
            ("allow.auto.create.topics", "false"),
            ("topic.metadata.refresh.interval.ms", "5000"),
            ("reconnect.backoff.max.ms", "2000"),
            ("socket.keepalive.enable", "true"),
        ];
        let mut client = ClientConfig::new();
        for (name, value) in common.iter().chain(defaults).chain(fixed) {
            client.set(*name, *value);
        }
        for (name, value) in &self.0 {
            let conflict = fixed.iter().find(|(fixed, wanted)| fixed == name && wanted != value);
            ensure!(conflict.is_none(), "kafka.properties: {name} cannot be changed, because the worker depends on it");
            client.set(name, value);
        }
        context.shows_debug_log = self.get("debug").is_some();
        if context.on_topic_id.is_some() {
            client.set("debug", self.get("debug").map_or("topic".to_owned(), |contexts| format!("{contexts},topic")));
        }
        let is_debugging = client.get("debug").is_some();
        client.set_log_level(if is_debugging { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Warning });
        client.create_with_context(context).map_err(|error| match error {
            // The error's own text would repeat the value, which may be a password.
            KafkaError::ClientConfig(_, description, ..) => anyhow!("kafka.properties: {description}"),
            other => anyhow!("kafka: {other}"),
        })
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        Self(self.0.iter().cloned().chain([(name.to_owned(), value.to_owned())]).collect())
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.0.iter().rev().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }
}

type Hook<T> = Option<Box<dyn Fn(T) + Send + Sync>>;

/// What librdkafka calls back, for any of the clients.
#[derive(Default)]
pub struct Callbacks {
    pub on_statistics: Hook<Statistics>,
    /// This is called with the revoked partitions, before the group can give them to anybody else.
    pub on_revoke: Hook<TopicPartitionList>,
    pub on_assign: Hook<()>,
    /// This is called when the client learns a topic's id, and again if the topic is made anew. The client then
    /// goes on from its old offsets, and tells of the id only in its debug log.
    pub on_topic_id: Hook<TopicId>,
    /// `Properties::create` sets this if the operator has asked for that log.
    pub shows_debug_log: bool,
}

pub struct TopicId {
    pub topic: String,
    pub id: String,
}

/// Reads `Topic NAME changed id from OLD to NEW`.
fn topic_id_in(message: &str) -> Option<TopicId> {
    let (before, ids) = message.split_once(" changed id from ")?;
    Some(TopicId { topic: before.rsplit(' ').next()?.to_owned(), id: ids.split_once(" to ")?.1.trim().to_owned() })
}

impl ClientContext for Callbacks {
    /// The client's own log is kept quiet, since whatever matters also comes to `error`.
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        if let (Some(hook), Some(id)) = (&self.on_topic_id, topic_id_in(message)) {
            hook(id);
        }
        if !matches!(level, RDKafkaLogLevel::Debug) {
            tracing::debug!(facility, "{message}");
        } else if self.shows_debug_log {
            tracing::info!(facility, "{message}");
        }
    }

    fn stats(&self, statistics: Statistics) {
        if let Some(hook) = &self.on_statistics {
            hook(statistics);
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown) {
            RDKafkaErrorCode::PartitionEOF | RDKafkaErrorCode::AllBrokersDown => {}
            RDKafkaErrorCode::Fatal => {
                tracing::error!("the Kafka client cannot go on, and a restart loses nothing: {reason}");
                std::process::exit(1);
            }
            code => report_error(code, &format!("Kafka: {reason}")),
        }
    }
}

impl ConsumerContext for Callbacks {
    fn pre_rebalance(&self, _: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        if let (Rebalance::Revoke(partitions), Some(hook)) = (rebalance, &self.on_revoke) {
            hook((*partitions).clone());
        }
    }

    /// The member fetches nothing: the reader has every record already.
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        if let Rebalance::Assign(partitions) = rebalance {
            let _ = consumer.pause(partitions);
            if let Some(hook) = &self.on_assign {
                hook(());
            }
        }
    }
}

pub fn describe_error(code: RDKafkaErrorCode, topic: &str) -> String {
    match code {
        RDKafkaErrorCode::UnknownTopic | RDKafkaErrorCode::UnknownTopicOrPartition => {
            format!("the Kafka topic {topic} does not exist; create it")
        }
        other => format!("Kafka topic {topic}: {other}"),
    }
}

/// Counts every error, and logs each different one once a minute, since the clients retry many times a second.
pub fn report_error(code: RDKafkaErrorCode, message: &str) {
    static LOGGED: LazyLock<Mutex<HashMap<String, Instant>>> = LazyLock::new(Mutex::default);
    let name = format!("{code:?}");
    process_metrics().kafka_errors.with_label_values(&[&name]).inc();
    let mut logged = LOGGED.lock();
    // A later message of the same code may name another cause. Only its numbers are ignored.
    let signature = name + &message.replace(|c: char| c.is_ascii_digit(), "");
    logged.retain(|_, logged_at| logged_at.elapsed() < REMIND_AFTER);
    if logged.len() < 100 && !logged.contains_key(&signature) {
        logged.insert(signature, Instant::now());
        tracing::error!("{message}; still trying");
    }
}
