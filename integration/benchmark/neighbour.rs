//! Every sort of noisy neighbour at once, while quiet namespaces ask for Brokers and a kubelet probes.
//!
//! The targets are a second and a tenth of one, so this row times things itself, by polling.

use std::io::Write;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::lab::Lab;
use super::processes::{cpu_seconds, lists_and_settles, megabytes};
use super::table::Series;
use super::table::Target::AtMost;
use super::{Bench, Line};
use crate::queries::client::Client;
use crate::support::*;

const MAX_RUN: Duration = Duration::from_mins(20);

/// Each of the tenants' namespaces gets what these make. `members` and `big` are ConfigMaps in `noisy`.
const RULES: &str = r#"
- name: nested
  for: {apiVersion: v1, kind: Namespace}
  lookups: [configmaps/v1]
  when: >
    [lookup('v1', 'ConfigMap', 'noisy', 'members').data.all.split(',')].all(members,
      !members.exists(a, members.exists(b, a + b == object.metadata.name)))
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: nested}}]
- name: texts
  for: {apiVersion: v1, kind: Namespace}
  lookups: [serviceaccounts/v1]
  when: object.metadata.name.matches(r'^\w[\w-]{0,62}$') && lookup('v1', 'ServiceAccount', '').size() > 0
  objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: texts}
    data: {owners: "${string(object.metadata.annotations.?owners.orValue('').replace(' ', ',').split(',').distinct().size())}"}
- name: contested
  for: {apiVersion: v1, kind: ServiceAccount, selector: contests=yes}
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: contested}, data: {by: "${object.metadata.name}"}}]
- name: big
  for: {apiVersion: v1, kind: Namespace, selector: tenant=yes}
  copy: [{kind: ConfigMap, namespace: noisy, name: big}]
"#;

struct Sizes {
    namespaces: usize,
    members: usize,
    claimants: usize,
    ports: usize,
    owners: usize,
    copied_bytes: usize,
    subscribers: usize,
    forged: usize,
    max_deletes: usize,
}

fn in_noisy(api_version: &str, kind: &str, name: &str, mut rest: Value) -> Value {
    (rest["apiVersion"], rest["kind"]) = (api_version.into(), kind.into());
    (rest["metadata"]["namespace"], rest["metadata"]["name"]) = ("noisy".into(), name.into());
    rest
}

fn namespace(name: &str, labels: Value, annotations: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels, "annotations": annotations}})
}

fn letters(count: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(count).collect()
}

fn apply_all(cluster: &Cluster, count: usize, object: impl Fn(usize) -> Value + Sync) {
    std::thread::scope(|scope| {
        for start in 0..4 {
            let object = &object;
            scope.spawn(move || {
                for number in (start..count).step_by(4) {
                    cluster.apply(&object(number));
                }
            });
        }
    });
}

/// What is there before the rules come, and does no harm without them.
fn prepare(cluster: &Cluster, sizes: &Sizes) {
    let labels = json!({"tenant": "yes", INJECTION: "enabled"});
    apply_all(cluster, sizes.namespaces, |number| namespace(&format!("t{number}"), labels.clone(), json!({})));
    let owners: Vec<String> = (0..sizes.owners).map(|_| letters(7)).collect();
    cluster.apply(&namespace("noisy", json!({INJECTION: "enabled"}), json!({"owners": owners.join(" ")})));
    let members: Vec<String> = (0..sizes.members).map(|number| format!("member-{number}")).collect();
    cluster.apply(&in_noisy("v1", "ConfigMap", "members", json!({"data": {"all": members.join(",")}})));
    cluster.apply(&in_noisy("v1", "ConfigMap", "big", json!({"data": {"text": letters(sizes.copied_bytes)}})));
    let contests = json!({"metadata": {"labels": {"contests": "yes"}}});
    apply_all(cluster, sizes.claimants, |number| {
        in_noisy("v1", "ServiceAccount", &format!("a{number}"), contests.clone())
    });
    cluster.forbid_config_maps_by_quota("t1");
}

fn misuse_the_cluster(cluster: &Cluster, sizes: &Sizes) {
    let ports: Value = (1..=sizes.ports).map(|port| json!({"name": format!("p{port}"), "port": port})).collect();
    let annotations =
        json!({"chandler.dev/exports": "[{kind: Service, name: exported}, {kind: ConfigMap, name: exported}]"});
    let service = json!({"metadata": {"annotations": annotations}, "spec": {"clusterIP": "None", "ports": ports}});
    cluster.apply(&in_noisy("v1", "Service", "wide", service));
    let ty = json!({"spec": {"broker": "default", "type": "a".repeat(sizes.copied_bytes / 2)}});
    cluster.apply(&in_noisy("eventing.knative.dev/v1beta2", "EventType", "long", ty));
    let filters = json!([{"cesql": format!("type LIKE '{}b'", "%a".repeat(3900))}]);
    let trigger =
        json!({"spec": {"broker": "default", "filters": filters, "subscriber": {"uri": "https://example.com"}}});
    apply_all(cluster, 10, |number| {
        in_noisy("eventing.knative.dev/v1", "Trigger", &format!("t{number}"), trigger.clone())
    });
    for number in 0..=sizes.max_deletes {
        let namespace = format!("t{}", number + 2);
        cluster.imitate_marks(&namespace, "as-real", "nested");
        cluster.imitate_marks(&namespace, "as-other", &format!("invented-{number}"));
    }
}

fn forge_events(worker: &Server, sizes: &Sizes) {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(format!("{{{}}}", " ".repeat(sizes.copied_bytes * 8)).as_bytes()).unwrap();
    let packed = BASE64_STANDARD.encode(encoder.finish().unwrap()).replacen("H4sI", r"\u00484sI", 1);
    let envelope = format!(
        r#"{{"specversion": "1.0", "id": "1", "source": "s", "type": "dev.chandler.audit", "data": {{"message": {{"data": "{packed}"}}}}}}"#
    );
    let structured = [("content-type", "application/cloudevents+json")];
    let mut padding = letters(sizes.copied_bytes * 10 / 3).into_bytes();
    for number in 0..sizes.forged {
        // Every kilobyte differs from the last object's, so that none of it is shared.
        for place in (0..padding.len()).step_by(500) {
            padding[place] = fastrand::alphanumeric() as u8;
        }
        let mut forged = made_up_namespace(&format!("forged{number}"), "999999999", "other");
        forged["spec"] = json!({"padding": "@"});
        let event = watch_event("add", &forged).to_string();
        let (before, after) = event.split_once('@').unwrap();
        assert_eq!(worker.post(&structured, [before.as_bytes(), &padding, after.as_bytes()].concat()).0, 202);
        worker.post(&structured, envelope.clone());
    }
}

/// Times `one` again and again until `is_over`, with a pause between. Returns milliseconds, in order of size.
fn sample(is_over: &AtomicBool, pause: Duration, mut one: impl FnMut(usize) -> Duration) -> Vec<f64> {
    let began = Instant::now();
    let mut times = Vec::new();
    while times.is_empty() || (!is_over.load(Ordering::SeqCst) && began.elapsed() < MAX_RUN) {
        times.push(one(times.len()).as_secs_f64() * 1000.0);
        std::thread::sleep(pause);
    }
    times.sort_by(f64::total_cmp);
    times
}

fn time_broker(cluster: &Cluster, number: usize) -> Duration {
    let name = format!("quiet{number}");
    cluster.apply(&namespace(&name, json!({INJECTION: "enabled"}), json!({})));
    let created = Instant::now();
    until("a quiet namespace has its Broker", || cluster.get(&broker_path(&name)).is_some());
    created.elapsed()
}

/// It asks the main listener, as Knative does, and has a client of its own, which no upload keeps busy.
fn time_probe(worker: &Server, number: usize) -> Duration {
    static CLIENT: LazyLock<reqwest::blocking::Client> =
        LazyLock::new(|| reqwest::blocking::Client::builder().no_proxy().build().unwrap());
    let request = CLIENT.get(format!("{}{}", worker.url, ["/readyz", "/healthz"][number % 2]));
    let asked = Instant::now();
    assert_eq!(request.send().unwrap().status(), 200);
    asked.elapsed()
}

/// Sets the flag even if the run fails, so that the threads that sample end.
struct EndsRun<'a>(&'a AtomicBool);

impl Drop for EndsRun<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

/// One run on a cluster of its own, which it leaves with a gigabyte of copies.
pub fn noisy(bench: &Bench) -> Vec<Line> {
    let sizes = Sizes {
        namespaces: bench.size(1000, 8),
        members: bench.size(200, 20),
        claimants: bench.size(5000, 20),
        ports: bench.size(1000, 20),
        owners: bench.size(30_000, 100),
        copied_bytes: bench.size(900_000, 30_000),
        subscribers: bench.size(92, 3),
        forged: bench.size(400, 3),
        max_deletes: bench.size(50, 3),
    };
    let lab = Lab::start();
    prepare(&lab.cluster, &sizes);
    let sink = Sink::start();
    sink.fail_only("/big");
    sink.fail_with(500);
    let quiet_config =
        format!("cluster: {{access: write, maxDeletes: {}}}\nresults: {{sink: '{}'}}\n", sizes.max_deletes, sink.url);
    let noisy_config = format!("{quiet_config}rules:{RULES}");
    let mut worker = lab.worker(&quiet_config);
    lists_and_settles(&worker);
    let _relay = lab.relay(&noisy_config, &worker);
    let _webhook = ThrottlingWebhook::start(&lab.cluster, "t0");

    let is_over = AtomicBool::new(false);
    let began = Instant::now();
    let (brokers, probes) = std::thread::scope(|scope| {
        let ends_run = EndsRun(&is_over);
        let brokers =
            scope.spawn(|| sample(&is_over, Duration::from_secs(1), |number| time_broker(&lab.cluster, number)));
        let probes = scope.spawn(|| sample(&is_over, Duration::from_millis(50), |number| time_probe(&worker, number)));
        worker.reconfigure(&noisy_config);
        let forging = scope.spawn(|| forge_events(&worker, &sizes));
        misuse_the_cluster(&lab.cluster, &sizes);
        let client = Client::new(&worker).with(&lab.token);
        let subscribe = |_| client.subscribe(r#"watch(schema: "configmaps/v1") { object { raw } }"#);
        let _idle: Vec<_> = (0..sizes.subscribers).map(subscribe).collect();
        forging.join().unwrap();
        // The webhook and the quota each refuse one copy.
        let copies = || worker.metric(r#"effects_total{effect="create",planner="big""#) as usize;
        while copies() < sizes.namespaces - 2 || worker.metric("work_postponed ") + worker.metric("effects_due ") > 0 {
            assert!(began.elapsed() < MAX_RUN, "{}", worker.get("/metrics").1);
            std::thread::sleep(Duration::from_millis(500));
        }
        drop(ends_run);
        (brokers.join().unwrap(), probes.join().unwrap())
    });
    let seconds = began.elapsed().as_secs_f64();
    let metric = |series: &str| worker.metric(series) as usize;
    until("every neighbour has had its effect", || {
        // Imitations that come before the brake trips are deleted, so only the last of each sort is sure to be held.
        metric("deletions_held{") >= 2
            && metric(r#"verdicts{planner="contested",reason="Overruled""#) == sizes.claimants - 1
            && metric(r#"effects_total{effect="create",planner="exports""#) == 2
            && metric("results_pending ") >= sizes.namespaces - 2
    });
    assert!(!worker.get("/metrics").1.contains("RuleError"));
    let log = worker.process.log();
    let lapses =
        log.matches("waiting for the Lease").count() + log.matches("nothing is written without the Lease").count();
    let (peak, cpu) = (megabytes(&worker.process, "VmHWM"), cpu_seconds(&worker.process));

    worker.stop();
    let restarted = lab.worker(&noisy_config);
    while restarted.metric("writer ") == 0 || restarted.metric("work_postponed ") > 0 {
        assert!(began.elapsed() < MAX_RUN);
        std::thread::sleep(Duration::from_millis(500));
    }
    let line = |what: &str, figure: f64| Line::alone(what, Series::new(vec![figure]));
    vec![
        line(&format!("Namespace to Broker, the slowest of {}, ms", brokers.len()), brokers[brokers.len() - 1])
            .target(AtMost(1000.0)),
        line("The median of those, ms", brokers[brokers.len() / 2]),
        line(&format!("The slowest of {} probes, ms", probes.len()), probes[probes.len() - 1]).target(AtMost(100.0)),
        line("Renewals of the Lease that failed", lapses as f64).target(AtMost(0.0)),
        line("Resident at its peak, MB", peak).target(AtMost(512.0)),
        line("The same after a restart, MB", megabytes(&restarted.process, "VmHWM")).target(AtMost(512.0)),
        line("Until all was done, s", seconds),
        line("The worker's CPU, s", cpu),
    ]
}
