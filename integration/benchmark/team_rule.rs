//! A rule with four objects, beside a client that applies the same bodies and reads nothing.

use std::time::Duration;

use chrono::Utc;
use serde_json::{Value, json};

use super::lab::{Lab, UNTHROTTLED};
use super::processes::{ResultLines, config, cpu_seconds, logged_at, micros_each};
use super::table::Target::{AtMost, RatioAtMost};
use super::{Bench, Figures, Line};
use crate::support::{Cluster, Server};

const TEAM_RULE: &str = include_str!("team-rule.yaml");
const OBJECTS: usize = 4;
const FIRST_NAMESPACE: &str = "team-000000";

/// The files that the load's `-bodies` takes.
struct Bodies {
    all: String,
    changed_quota: String,
}

impl Bodies {
    /// Has a worker write the objects, and takes each as it was claimed, with the marks that it got.
    fn of_worker(lab: &Lab, namespaces: usize) -> Self {
        let worker = lab.worker(&config(TEAM_RULE, UNTHROTTLED, 20));
        ResultLines::of(&worker).await_effects(namespaces * OBJECTS);
        let claims = worker.results().into_iter().map(|result| result["data"]["object"].clone());
        let mut all: Vec<Value> = Vec::new();
        for mut body in claims.filter(|claim| claim["metadata"]["namespace"] == FIRST_NAMESPACE) {
            let path = Cluster::path_of(&body);
            let live = lab.cluster.get(&path).unwrap();
            for marks in ["labels", "annotations"] {
                body["metadata"][marks] = live["metadata"][marks].clone();
            }
            let (api, rest) = path.split_once(&format!("/namespaces/{FIRST_NAMESPACE}/")).unwrap();
            let (resource, name) = rest.split_once('/').unwrap();
            all.push(json!({"api": api, "resource": resource, "name": name, "body": body}));
        }
        assert_eq!(all.len(), OBJECTS);
        let mut quota = all.iter().find(|object| object["resource"] == "resourcequotas").unwrap().clone();
        quota["body"]["spec"]["hard"]["pods"] = "30".into();
        let bodies = Self { all: lab.cluster.file(&json!(all)), changed_quota: lab.cluster.file(&json!([quota])) };
        drop(worker);
        bodies.clear(lab, namespaces);
        bodies
    }

    fn clear(&self, lab: &Lab, namespaces: usize) {
        lab.load(&format!("delete-objects -bodies {} -count {namespaces}", self.all));
        lab.clear();
    }
}

fn now() -> f64 {
    Utc::now().timestamp_micros() as f64 / 1e6
}

/// Starts something, and says at what time a watch had seen each of the objects written in every namespace.
fn written<T>(lab: &Lab, bodies: &str, namespaces: usize, start: impl FnOnce() -> T) -> (T, f64) {
    let mut watch = lab.start_load(&format!("await-objects -bodies {bodies} -count {namespaces}"));
    watch.figures();
    (start(), watch.figures().get("ended"))
}

fn requests(worker: &Server) -> f64 {
    worker.settles();
    worker.metric("api_requests_total{") as f64
}

pub fn backfill_and_change(bench: &Bench) -> Vec<Line> {
    let lab = &*bench.lab;
    let namespaces = lab.populate(bench.size(1000, 10));
    let objects = namespaces * OBJECTS;
    let bodies = Bodies::of_worker(lab, namespaces);
    let worker = || {
        let ((began, worker), ended) =
            written(lab, &bodies.all, namespaces, || (now(), lab.worker(&config(TEAM_RULE, UNTHROTTLED, 20))));
        let for_backfill = requests(&worker);
        let cpu = micros_each(cpu_seconds(&worker.process), objects);
        let ((), changed) =
            written(lab, &bodies.changed_quota, namespaces, || worker.swap_config(&config(TEAM_RULE, UNTHROTTLED, 30)));
        let reloaded = logged_at(&worker, "config reloaded").timestamp_micros() as f64 / 1e6;
        let for_change = requests(&worker) - for_backfill;

        // The relay sends each write back as an event, which is to cost no request.
        let relay = lab.relay(&config(TEAM_RULE, UNTHROTTLED, 30), &worker);
        let before = requests(&worker);
        written(lab, &bodies.changed_quota, namespaces, || worker.swap_config(&config(TEAM_RULE, UNTHROTTLED, 40)));
        let with_relay = requests(&worker) - before;
        assert_eq!(worker.metric("effects_total{") as usize, objects + 2 * namespaces);
        drop((relay, worker));
        bodies.clear(lab, namespaces);
        Figures::default()
            .with("backfill", ended - began)
            .with("change", changed - reloaded)
            .with("requests", for_backfill / objects as f64)
            .with("change requests", for_change / namespaces as f64)
            .with("relayed requests", with_relay / namespaces as f64)
            .with("cpu", cpu)
    };
    let applies = || {
        let apply = |bodies: &str| {
            let command = format!("apply-objects -bodies {bodies} -count {namespaces}");
            let (mut load, ended) = written(lab, bodies, namespaces, || lab.start_load(&command));
            let run = load.figures();
            (ended - run.get("began"), run.get("cpu"))
        };
        let ((backfill, cpu), (change, _)) = (apply(&bodies.all), apply(&bodies.changed_quota));
        bodies.clear(lab, namespaces);
        Figures::default().with("backfill", backfill).with("change", change).with("cpu", micros_each(cpu, objects))
    };
    let [ours, theirs] = bench.interleave([&worker, &applies]);
    let pair = |what: &str, figure| Line::pair(what, figure, &ours, ("the same applies", &theirs));
    let requests = |what, figure| Line::alone(what, ours.of(figure)).target(AtMost(1.1));
    vec![
        pair(&format!("Four objects for {namespaces} namespaces, s"), "backfill").target(RatioAtMost(1.1)),
        requests("Requests for each", "requests"),
        pair("CPU for each, µs", "cpu"),
        pair(&format!("One change to {namespaces} quotas, s"), "change").target(RatioAtMost(1.1)),
        requests("Requests for each", "change requests"),
        requests("The same while the relay runs", "relayed requests"),
    ]
}

/// What a backfill at each rate does to another client of the API server. The default rate is chosen from this.
pub fn rates(bench: &Bench) -> Vec<Line> {
    let lab = &*bench.lab;
    let namespaces = lab.populate(bench.size(1000, 10));
    let bodies = Bodies::of_worker(lab, namespaces);
    let [idle] = bench.interleave([&|| {
        let reads = lab.start_load("time-reads");
        std::thread::sleep(Duration::from_millis(bench.size(4000, 0) as u64));
        reads.stop()
    }]);
    let mut lines = Vec::new();
    for rate in [200, 500, 1000, 1_000_000] {
        let [runs] = bench.interleave([&|| {
            let config = config(TEAM_RULE, &format!("cluster: {{access: write, writesPerSecond: {rate}}}"), 20);
            let ((began, worker, reads), ended) =
                written(lab, &bodies.all, namespaces, || (now(), lab.worker(&config), lab.start_load("time-reads")));
            let reads = reads.stop();
            drop(worker);
            bodies.clear(lab, namespaces);
            reads.with("seconds", ended - began)
        }]);
        let backfill = format!("Four objects for {namespaces} namespaces at {rate} a second, s");
        lines.push(Line::alone(&backfill, runs.of("seconds")));
        lines.push(Line::pair("Another client's GET meanwhile, p99, ms", "p99", &runs, ("with no backfill", &idle)));
    }
    lines
}
