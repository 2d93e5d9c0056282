//! A real Apache Kafka: one node in KRaft mode, with a plain listener and one for SASL over TLS.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine as _};
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{Header, Headers, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Process, certificates, free_port, runtime, sign_jwt, until};

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Kafka {
    pub address: String,
    /// Takes the user `worker` with the password `made-up-password`, by SCRAM-SHA-512 or PLAIN, and a `token`.
    pub secure_address: String,
    pub ca: String,
    token_key: rcgen::KeyPair,
    process: Option<Process>,
    dir: TempDir,
}

pub struct Record {
    pub key: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub payload: Option<Vec<u8>>,
}

fn java(class: &str) -> Command {
    let variable = |name| std::env::var(name).expect("Kafka is missing: run the tests with integration/run");
    let mut command = Command::new(variable("CHANDLER_TEST_JAVA"));
    command.args([
        "-Xmx512m",
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-cp",
        &(variable("CHANDLER_TEST_KAFKA") + "/*"),
        class,
    ]);
    command.stdin(Stdio::null()).stdout(Stdio::null());
    command
}

/// Where the broker finds the key that tokens are signed with.
fn keys_url(dir: &TempDir) -> String {
    format!("file:{}/jwks.json", dir.path().display())
}

impl Kafka {
    /// With `k8s-events`, of six partitions, and `results` and `dead`.
    pub fn start() -> Self {
        let (dir, (ca, certificate, key)) = (TempDir::new().unwrap(), certificates());
        let [address, secure_address, controller] = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
        let keys_url = keys_url(&dir);
        let properties = format!(
            "process.roles=broker,controller
            node.id=1
            log.dirs=data
            listeners=PLAINTEXT://{address},SASL_SSL://{secure_address},CONTROLLER://{controller}
            advertised.listeners=PLAINTEXT://{address},SASL_SSL://{secure_address},CONTROLLER://{controller}
            controller.listener.names=CONTROLLER
            controller.quorum.bootstrap.servers={controller}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
            ssl.keystore.type=PEM
            ssl.keystore.location=server.pem
            sasl.enabled.mechanisms=SCRAM-SHA-512,PLAIN,OAUTHBEARER
            listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;
            listener.name.sasl_ssl.oauthbearer.sasl.server.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler
            sasl.oauthbearer.jwks.endpoint.url={keys_url}
            sasl.oauthbearer.expected.audience=kafka
            sasl.oauthbearer.expected.issuer=test
            listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
            listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_worker=\"made-up-password\";
            offsets.topic.replication.factor=1
            offsets.topic.num.partitions=1
            transaction.state.log.replication.factor=1
            transaction.state.log.min.isr=1
            transaction.state.log.num.partitions=1
            group.initial.rebalance.delay.ms=0"
        );
        std::fs::write(dir.path().join("server.properties"), properties).unwrap();
        std::fs::write(dir.path().join("server.pem"), key + &certificate).unwrap();
        let token_key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let [x, y] = [1, 33].map(|start| BASE64.encode(&token_key.public_key_raw()[start..start + 32]));
        let keys = json!({"keys": [{"kty": "EC", "crv": "P-256", "kid": "1", "x": x, "y": y}]});
        std::fs::write(dir.path().join("jwks.json"), keys.to_string()).unwrap();
        let mut format = java("kafka.tools.StorageTool");
        format.args(["format", "--standalone", "-t", "Y2hhbmRsZXItdGVzdGluZw", "-c", "server.properties"]);
        let output = format
            .args(["--add-scram", "SCRAM-SHA-512=[name=worker,password=made-up-password]"])
            .current_dir(&dir)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let mut kafka = Self { address, secure_address, ca, token_key, process: None, dir };
        kafka.restart();
        [("k8s-events", 6), ("results", 3), ("dead", 1)]
            .into_iter()
            .for_each(|(name, partitions)| kafka.create_topic(name, partitions));
        kafka
    }

    /// As an OIDC provider would issue it.
    pub fn token(&self) -> String {
        let now = chrono::Utc::now().timestamp();
        let claims = json!({"iss": "test", "aud": "kafka", "sub": "worker", "iat": now, "exp": now + 600});
        let parts = [json!({"alg": "ES256", "kid": "1"}), claims].map(|part| BASE64.encode(part.to_string()));
        sign_jwt(&self.token_key, &parts.join("."))
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self) {
        self.kill();
        let allowed = format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={}", keys_url(&self.dir));
        let mut process = Process::spawn(
            java("kafka.Kafka").env("JAVA_TOOL_OPTIONS", allowed).arg("server.properties").current_dir(&self.dir),
            self.dir.path().join("kafka.log"),
        );
        until("Kafka is up", || {
            process.assert_alive();
            self.consumer("none")
                .fetch_metadata(None, Duration::from_secs(1))
                .is_ok_and(|metadata| !metadata.brokers().is_empty())
        });
        self.process = Some(process);
    }

    pub fn signal(&self, name: &str) {
        self.process.as_ref().unwrap().signal(name);
    }

    fn client(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", &self.address).clone()
    }

    fn consumer(&self, group: &str) -> BaseConsumer {
        self.client()
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .create()
            .unwrap()
    }

    pub fn create_topic(&self, name: &str, partitions: i32) {
        self.create(&NewTopic::new(name, partitions, TopicReplication::Fixed(1)));
    }

    pub fn create_topic_with_size_limit(&self, name: &str, bytes: &str) {
        self.create(&NewTopic::new(name, 1, TopicReplication::Fixed(1)).set("max.message.bytes", bytes));
    }

    pub fn create_compacted_topic(&self, name: &str) {
        self.create(&NewTopic::new(name, 1, TopicReplication::Fixed(1)).set("cleanup.policy", "compact"));
    }

    fn create(&self, topic: &NewTopic<'_>) {
        let admin: AdminClient<DefaultClientContext> = self.client().create().unwrap();
        runtime().block_on(admin.create_topics([topic], &AdminOptions::new())).unwrap().remove(0).unwrap();
    }

    pub fn delete_topic(&self, name: &str) {
        let admin: AdminClient<DefaultClientContext> = self.client().create().unwrap();
        runtime().block_on(admin.delete_topics(&[name], &AdminOptions::new())).unwrap().remove(0).unwrap();
    }

    /// As retention does, in the first partition.
    pub fn delete_records(&self, name: &str) {
        let admin: AdminClient<DefaultClientContext> = self.client().create().unwrap();
        let mut ends = TopicPartitionList::new();
        ends.add_partition_offset(name, 0, Offset::End).unwrap();
        runtime().block_on(admin.delete_records(&ends, &AdminOptions::new())).unwrap();
    }

    pub fn has_topic(&self, name: &str) -> bool {
        self.consumer("none").fetch_metadata(None, TIMEOUT).unwrap().topics().iter().any(|topic| topic.name() == name)
    }

    pub fn grow_topic(&self, name: &str, partitions: usize) {
        let admin: AdminClient<DefaultClientContext> = self.client().create().unwrap();
        runtime()
            .block_on(admin.create_partitions([&NewPartitions::new(name, partitions)], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
    }

    pub fn producer(&self, properties: &[(&str, &str)]) -> Producer {
        Producer(
            properties
                .iter()
                .fold(self.client(), |mut client, (name, value)| client.set(*name, *value).clone())
                .create()
                .unwrap(),
        )
    }

    fn partitions(consumer: &BaseConsumer, topic: &str) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for partition in consumer.fetch_metadata(Some(topic), TIMEOUT).unwrap().topics()[0].partitions() {
            list.add_partition_offset(topic, partition.id(), Offset::Beginning).unwrap();
        }
        list
    }

    /// Everything in the topic, in order within each partition.
    pub fn records(&self, topic: &str) -> Vec<Record> {
        let consumer = self.consumer("none");
        let partitions = Self::partitions(&consumer, topic);
        consumer.assign(&partitions).unwrap();
        let (mut records, mut ended) = (Vec::new(), std::collections::BTreeSet::new());
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        while ended.len() < partitions.count() {
            match consumer.poll(TIMEOUT).expect("Kafka does not answer") {
                Ok(message) => {
                    let headers = message.headers().into_iter().flat_map(Headers::iter);
                    let headers =
                        headers.map(|header| (header.key.to_owned(), text(header.value.unwrap_or_default()))).collect();
                    records.push(Record {
                        key: message.key().map(text),
                        headers,
                        payload: message.payload().map(Vec::from),
                    });
                }
                Err(KafkaError::PartitionEOF(partition)) => _ = ended.insert(partition),
                Err(_) => {}
            }
        }
        records
    }

    /// The group's lag on `k8s-events`, as any lag tool computes it. None while a partition has no commit.
    pub fn lag(&self, group: &str) -> Option<i64> {
        let consumer = self.consumer(group);
        let committed = consumer.committed_offsets(Self::partitions(&consumer, "k8s-events"), TIMEOUT).ok()?;
        let lag = |element: &rdkafka::topic_partition_list::TopicPartitionListElem<'_>| {
            let Offset::Offset(offset) = element.offset() else { return None };
            Some(consumer.fetch_watermarks("k8s-events", element.partition(), TIMEOUT).ok()?.1 - offset)
        };
        committed.elements().iter().map(lag).sum()
    }

    pub fn members(&self, group: &str) -> usize {
        let groups = self.consumer("none").fetch_group_list(Some(group), TIMEOUT).unwrap();
        groups.groups().iter().filter(|group| group.state() == "Stable").map(|group| group.members().len()).sum()
    }
}

pub struct Producer(pub FutureProducer);

impl Producer {
    /// To `k8s-events`, with a null key.
    pub fn send(&self, partition: i32, headers: &[(&str, Option<&str>)], payload: Option<&[u8]>) {
        let headers =
            headers.iter().fold(OwnedHeaders::new(), |all, (key, value)| all.insert(Header { key, value: *value }));
        let record: FutureRecord<'_, (), [u8]> =
            FutureRecord { payload, ..FutureRecord::to("k8s-events").partition(partition).headers(headers) };
        runtime().block_on(self.0.send(record, TIMEOUT)).unwrap();
    }

    /// With the record's key and headers, to the partition that the client chooses.
    pub fn append(&self, topic: &str, record: &Record) {
        let mut headers = OwnedHeaders::new();
        for (key, value) in &record.headers {
            headers = headers.insert(Header { key, value: Some(value) });
        }
        let record: FutureRecord<'_, str, [u8]> = FutureRecord {
            key: record.key.as_deref(),
            payload: record.payload.as_deref(),
            ..FutureRecord::to(topic).headers(headers)
        };
        runtime().block_on(self.0.send(record, TIMEOUT)).unwrap();
    }

    /// In structured mode, and in order.
    pub fn append_all(&self, topic: &str, events: impl Iterator<Item = Value>) {
        let enqueue = |event: Value| {
            let payload = event.to_string();
            self.0.send_result(FutureRecord::<(), _>::to(topic).payload(&payload)).map_err(|(error, _)| error).unwrap()
        };
        for delivery in events.map(enqueue).collect::<Vec<_>>() {
            runtime().block_on(delivery).unwrap().unwrap();
        }
    }

    /// In structured mode.
    pub fn event(&self, partition: i32, event: &Value) {
        self.send(
            partition,
            &[("content-type", Some("application/cloudevents+json"))],
            Some(event.to_string().as_bytes()),
        );
    }
}
