//! `plan --fleet`.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::FutureRecord;
use serde_json::{Value, json};

use super::topic_of;
use crate::support::*;

const NO_SECTIONS: &str = "brokers: {enabled: false}\nexports: {enabled: false}\ncatalog: {enabled: false}\n";
const TIMEOUT: Duration = Duration::from_secs(30);

/// A rule for each Namespace with the label `tier=team`.
fn quota_rule(pods: &str) -> String {
    format!(
        "- name: team
  for: {{apiVersion: v1, kind: Namespace, selector: tier=team}}
  objects:
  - {{apiVersion: v1, kind: ResourceQuota, metadata: {{name: default}}, spec: {{hard: {{pods: '{pods}'}}}}}}
"
    )
}

fn hub_config(kafka: &Kafka, fleet: &str, rules: &str) -> String {
    let rules = if rules.is_empty() { "rules: []\n".to_owned() } else { format!("rules:\n{rules}") };
    format!("kafka: {{brokers: '{}'}}\nfleet: {{{fleet}}}\n{NO_SECTIONS}{rules}", kafka.address)
}

fn plan(config: &str, flags: &[&str]) -> Finished {
    Chandler::new(&[&["plan", "--fleet"], flags].concat()).config(config).run()
}

fn compare(previous: &str, config: &str, flags: &[&str]) -> Finished {
    let args = [&["plan", "--fleet", "--previous", "old.yaml"], flags].concat();
    Chandler::new(&args).config(config).file("old.yaml", previous).run()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Makes a cluster's topic, with events that were sent so many minutes ago.
fn add_member(kafka: &Kafka, cluster: &str, minutes_ago: i64, events: &[Value]) {
    kafka.create_topic(&topic_of(cluster), 1);
    send(kafka, cluster, minutes_ago, events);
}

fn send(kafka: &Kafka, cluster: &str, minutes_ago: i64, events: &[Value]) {
    let (producer, topic) = (kafka.producer(&[]), topic_of(cluster));
    let time = chrono::Utc::now().timestamp_millis() - minutes_ago * 60_000;
    for event in events.iter().map(Value::to_string) {
        let record = FutureRecord::<(), _>::to(&topic).payload(&event).timestamp(time);
        runtime().block_on(producer.0.send(record, TIMEOUT)).unwrap();
    }
}

/// A listing of Namespaces with the label `tier=team`.
fn teams(names: &[&str]) -> Value {
    let metadata = |name: &&str| json!({"name": name, "uid": name, "resourceVersion": "2", "labels": {"tier": "team"}});
    listing("v1", "Namespace", names.iter().map(|name| json!({"metadata": metadata(name)})).collect())
}

#[test]
fn a_real_relays_topics_give_the_plan_that_the_cluster_gives() {
    let (bed, kafka) = (Bed::on(Cluster::start_quiet()), Kafka::start());
    let others = "- name: extras
  for: {apiVersion: v1, kind: Namespace, selector: tier=team}
  objects:
  - {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: made-up-password}}
  patches:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {ours: '1'}}
";
    let rules = quota_rule("20") + others;
    for name in ["n0", "n1"] {
        bed.labelled(name, json!({"tier": "team"}));
        let metadata = json!({"name": "theirs", "namespace": name});
        bed.cluster.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
    }
    let of_worker = |rules: &str| format!("cluster: {{access: write}}\n{NO_SECTIONS}rules:\n{rules}");
    let worker = bed.worker(&of_worker(&rules));
    until("all is written", || bed.sink.of_type("applied").len() >= 6);
    worker.settles();
    drop(worker);
    let fleet = "maxDeletes: 1, clusters: [{name: 'w*', access: write, kubeconfig: '/missing/{name}'}]";
    let in_use = hub_config(&kafka, fleet, &rules);
    kafka.create_topic(&topic_of("a"), 1);
    let kubeconfig = bed.cluster.kubeconfig(&bed.cluster.url, &bed.relay_token(&of_worker(&rules)));
    let relay = Chandler::new(&["relay", "--cluster", "a"]).config(&in_use).env("KUBECONFIG", kubeconfig).start();
    until("the relay has sent a listing of each kind", || kafka.records(&topic_of("a")).len() >= 4);
    drop(relay);
    let producer = kafka.producer(&[]);
    for (cluster, partitions) in [("w1", 1), ("w2", 3)] {
        kafka.create_topic(&topic_of(cluster), partitions);
        for record in kafka.records(&topic_of("a")) {
            producer.append(&topic_of(cluster), &record);
        }
    }

    let same = plan(&in_use, &["--strict"]).ok();
    assert_has(&same, &["? Secret db: no topic has a Secret's values", "Targets: 6 not known, 12 up to date.\n"]);

    let changed = hub_config(&kafka, fleet, &(quota_rule("30") + others));
    let diff = "       spec:\n         hard:\n      -    pods: \"20\"\n      +    pods: \"30\"\n";
    let group =
        format!("  ~ ResourceQuota default: update\n    team, in 6 namespaces of 3 clusters (a, w1, w2)\n{diff}");
    assert_has(&plan(&changed, &["--strict"]).ok(), &[&group]);
    assert_has(&compare(&in_use, &changed, &["--strict"]).ok(), &[&group, "Targets: 12 as before, 6 to change.\n"]);
    let new_password = compare(&in_use, &in_use.replace("made-up-password", "made-up-other"), &[]).ok();
    assert_has(&new_password, &["~ Secret db: update"]);
    assert_no_secret(&new_password);

    // No kind of the old rules is in this config.
    let emptied = hub_config(&kafka, fleet, "");
    let live = bed.command(&["plan", "--live"], &format!("cluster: {{access: write}}\n{NO_SECTIONS}")).stdout;
    assert_has(&live, &["Targets: 4 to delete, 2 to unpatch.\n"]);
    for run in [plan(&emptied, &["--strict"]), compare(&in_use, &emptied, &["--strict"])] {
        assert_eq!(run.status, 1, "{}{}", run.stdout, run.stderr);
        let parts = [
            "Releases\n",
            "- ResourceQuota default: release and delete\n    team, in 6 namespaces of 3 clusters (a, w1, w2)\n    PlannerGone.",
            "team: DeletionHeld. It would delete in 2 clusters that the hub writes to, and fleet.maxDeletes is 1",
            "Targets: 12 to delete, 6 to unpatch. The fleet's brake would hold deletions.\n",
        ];
        assert_has(&run.stdout, &parts);
    }
    let lenient = emptied.replace("maxDeletes: 1", "maxDeletes: 2");
    assert!(!plan(&lenient, &["--strict"]).ok().contains("DeletionHeld"));
    let own_brakes = plan(&(lenient + "cluster: {maxDeletes: 1}"), &[]).ok();
    assert_has(
        &own_brakes,
        &["team: DeletionHeld. It would delete in more than 1 namespace,", "in 3 clusters (a, w1, w2)"],
    );

    // The rule now has subjects that the relay does not list. That is no reason to release what it had.
    let of_deployments = rules.replace("apiVersion: v1, kind: Namespace", "apiVersion: apps/v1, kind: Deployment");
    let unlisted = hub_config(&kafka, fleet, &of_deployments);
    for run in [plan(&unlisted, &["--strict"]), compare(&in_use, &unlisted, &["--strict"])] {
        assert_eq!(run.status, 1);
        assert_has(
            &run.stdout,
            &["no complete listing of Deployment.apps", "Not known\n", "3 of them planned only in part"],
        );
        assert!(!run.stdout.contains("Releases") && !run.stdout.contains("up to date"), "{}", run.stdout);
    }
}

#[test]
fn where_nobody_writes_the_previous_config_shows_what_changes() {
    let kafka = Kafka::start();
    for cluster in ["a", "b", "c", "d", "prod-1"] {
        add_member(&kafka, cluster, 0, &[teams(&["shop", &format!("team-{cluster}")])]);
    }
    let fleet = "clusters: [{name: 'prod-*', labels: {env: prod}}]";
    let in_use = hub_config(&kafka, fleet, &quota_rule("20"));
    let everywhere = "team, in 10 namespaces of 5 clusters (a, b, c and 2 more)";
    let created = format!("+ ResourceQuota default: create, unless it exists\n    {everywhere}\n");
    assert_has(&plan(&in_use, &["--strict"]).ok(), &[&created, "Which of ResourceQuota exist, with no listing"]);
    let same = compare(&in_use, &in_use, &["--strict"]).ok();
    assert!(
        !same.contains("Changes") && same.ends_with("5 clusters. 10 namespaces. Targets: 10 as before.\n"),
        "{same}"
    );

    let rules = quota_rule("30").replace("  objects:", "  when: \"!has(cluster.labels.env)\"\n  objects:")
        + "- name: about
  for: {apiVersion: v1, kind: Namespace}
  objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: about}, data: {at: '${object.metadata.name}.${cluster.name}'}}
";
    let changed = hub_config(&kafka, fleet, &rules);
    let parts = [
        "~ ResourceQuota default: update\n    team, in 8 namespaces of 4 clusters (a, b, c and 1 more)\n",
        "+  at: <namespace>.<cluster>\n",
        "Releases\n  - ResourceQuota default: release and delete\n    team, in 2 namespaces (shop, team-prod-1) of the cluster prod-1\n",
        "Targets: 8 to change, 10 to create, 2 to delete.\n",
    ];
    let text = compare(&in_use, &changed, &["--strict"]).ok();
    assert_has(&text, &parts);
    let markdown = compare(&in_use, &changed, &["-o", "markdown"]).ok();
    assert!(markdown.starts_with("## chandler plan\n\n### Releases\n\n- `- ResourceQuota default"), "{markdown}");
    assert_has(&compare(&in_use, &changed, &["--verbose"]).ok(), &["(a: shop, team-a; b: shop, team-b; c: "]);
    let narrowed = compare(&in_use, &changed, &["--cluster", "b", "-n", "shop"]).ok();
    assert_has(
        &narrowed,
        &["team, in shop of the cluster b\n", "1 cluster. 1 namespace. Targets: 1 to change, 1 to create."],
    );

    // Only a verdict that the change brings fails --strict.
    let broken = hub_config(&kafka, fleet, &quota_rule("${object.metadata.missing}"));
    let run = compare(&in_use, &broken, &["--strict"]);
    assert!(run.status == 1 && run.stdout.contains("RuleError") && !run.stdout.contains("Releases"), "{}", run.stdout);
    assert_has(&compare(&broken, &broken, &["--strict"]).ok(), &["team: 10 subjects RuleError"]);
    assert_has(&compare(&broken, &in_use, &["--strict"]).ok(), &["team: RuleError ends"]);

    let client: BaseConsumer = rdkafka::ClientConfig::new().set("bootstrap.servers", &kafka.address).create().unwrap();
    assert_eq!(client.fetch_group_list(None, TIMEOUT).unwrap().groups().len(), 0, "it has joined or committed");
    assert_eq!(kafka.records(&topic_of("a")).len(), 1);
}

#[test]
fn what_a_topic_lacks_is_said_by_cluster_and_is_never_a_release() {
    let kafka = Kafka::start();
    add_member(&kafka, "good", 0, &[teams(&["shop"]), json!("no event")]);
    add_member(&kafka, "empty", 0, &[]);
    add_member(&kafka, "old", 60, &[teams(&["shop"])]);
    // Its relay still sends, but has not listed for an hour.
    add_member(&kafka, "unlisted", 60, &[teams(&["shop"])]);
    send(&kafka, "unlisted", 0, &[watch_event("add", &made_up_namespace("other", "9", "enabled"))]);
    let mut first_of_two = teams(&["shop"]);
    first_of_two["data"]["pages"] = 2.into();
    add_member(&kafka, "cut", 0, &[first_of_two]);
    let mut with_hint = teams(&["shop"]);
    with_hint["data"]["hints"] = json!([{"namespace": "", "name": "large"}]);
    add_member(&kafka, "large", 0, &[with_hint]);
    let mut no_crd = listing("v1", "ResourceQuota", json!([]));
    no_crd["data"]["resourceVersion"] = "1".into();
    add_member(&kafka, "unserved", 0, &[teams(&["shop"]), no_crd]);
    // Its last offset is a transaction's marker.
    kafka.create_topic(&topic_of("marker"), 1);
    let producer = kafka.producer(&[("transactional.id", "relay")]);
    rdkafka::producer::Producer::init_transactions(&producer.0, TIMEOUT).unwrap();
    rdkafka::producer::Producer::begin_transaction(&producer.0).unwrap();
    let payload = Some(teams(&["shop"]).to_string().into());
    producer.append(&topic_of("marker"), &Record { key: None, headers: [].into(), payload });
    rdkafka::producer::Producer::commit_transaction(&producer.0, TIMEOUT).unwrap();
    until("the transaction can be read", || kafka.records(&topic_of("marker")).len() == 1);

    let config = hub_config(&kafka, "", &quota_rule("20"));
    let text = plan(&config, &[]).ok();
    let parts = [
        "the topic is empty. Check the cluster's relay.\n    in the cluster empty\n",
        "no event for 25m, which is fleet.staleAfter. Check the cluster's relay.\n    in the cluster old\n",
        "no complete listing of Namespace. A relay lists what its own config needs, so give it this one first.\n    in 2 clusters (cut, unlisted)\n",
        "the relay has left out some of Namespace.",
        "ResourceQuota default: KindMissing.",
        "Records that cannot be read, in the cluster good.",
        "8 clusters, 2 of them not planned, 3 of them planned only in part.",
    ];
    assert_has(&text, &parts);
    assert!(!text.contains("Releases"), "{text}");
    assert_eq!(plan(&config, &["--strict"]).status, 1);
    assert_has(&plan(&config, &["--strict", "--cluster", "marker"]).ok(), &["Targets: 1 to create."]);
    let patient = hub_config(&kafka, "staleAfter: 2h", &quota_rule("20"));
    assert_has(&plan(&patient, &["--strict", "--cluster", "old"]).ok(), &["Targets: 1 to create."]);

    let unknown = plan(&config, &["--cluster", "nobody"]);
    assert!(unknown.status == 1 && unknown.stderr.contains("no topic chandler.cluster.nobody"), "{}", unknown.stderr);
    let none = plan(&hub_config(&kafka, "topicPrefix: other.", ""), &[]);
    assert!(none.status == 1 && none.stderr.contains("no topic other.NAME"), "{}", none.stderr);
}

#[test]
fn what_makes_no_sense_with_a_fleet_is_refused() {
    let hub = format!("kafka: {{brokers: '127.0.0.1:{}'}}\nfleet: {{}}\n", free_port());
    for (run, expected) in [
        (plan(&hub, &["--live"]), "cannot be used with"),
        (plan(&hub, &["--catalog"]), "cannot be used with"),
        (plan(&hub, &["a.yaml"]), "cannot be used with"),
        (plan(&hub, &["--service-account", "a/b"]), "cannot be used with"),
        (plan(&hub, &["-o", "json"]), "use -o text or markdown"),
        (plan("{}", &[]), "needs a hub's config"),
        (plan("fleet: {}", &[]), "kafka.brokers"),
        (plan(&hub, &["--previous", "missing.yaml"]), "missing.yaml"),
        (compare("{}", &hub, &[]), "no hub's config"),
        (compare(&format!("{hub}instance: other"), &hub, &[]), "another instance"),
        (Chandler::new(&["plan", "--previous", "old.yaml"]).run(), "--fleet"),
        (Chandler::new(&["plan", "--live", "--previous", "old.yaml"]).run(), "cannot be used with"),
    ] {
        assert!(run.status == 2 && run.stderr.contains(expected), "{expected}: {}", run.stderr);
    }
}
