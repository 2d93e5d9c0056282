//! A start with ten rules for every namespace, and a change of one of them, beside the first release.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::lab::UNTHROTTLED;
use super::processes::{ResultLines, config, cpu_seconds, megabytes};
use super::table::Runs;
use super::table::Target::{AtMost, RatioAtMost};
use super::{Bench, Figures, Line, setting};
use crate::support::{Chandler, Server, made_up_namespace, watch_event};

const TEN_RULES: &str = include_str!("ten-rules.yaml");
const RULES: usize = 10;
const PAUSE_BETWEEN_EVENTS: Duration = Duration::from_millis(5);

/// With the fields that an API server adds, since the worker has to read and hold those too.
fn namespace(name: &str, version: usize, injection: &str) -> Value {
    let mut namespace = made_up_namespace(name, &version.to_string(), injection);
    namespace["metadata"]["labels"]["kubernetes.io/metadata.name"] = name.into();
    namespace["metadata"]["creationTimestamp"] = "2026-03-02T09:14:07Z".into();
    namespace["spec"] = json!({"finalizers": ["kubernetes"]});
    namespace["status"] = json!({"phase": "Active"});
    namespace
}

/// Sends events about a namespace that no rule selects, for as long as `meanwhile` runs. Returns the longest wait in ms.
fn longest_wait(worker: &Server, meanwhile: impl FnOnce() + Send) -> f64 {
    std::thread::scope(|scope| {
        let running = scope.spawn(meanwhile);
        let mut longest = Duration::ZERO;
        for version in (1..).take_while(|_| !running.is_finished()) {
            let event = watch_event("update", &namespace("bystander", version, "disabled"));
            let sent = Instant::now();
            worker.send(&event);
            longest = longest.max(sent.elapsed());
            std::thread::sleep(PAUSE_BETWEEN_EVENTS);
        }
        longest.as_secs_f64() * 1000.0
    })
}

/// It follows the worker by its results, since each scrape of its metrics would cost it CPU time.
fn start_and_change(start: impl FnOnce() -> Server, cluster: &str, namespaces: usize) -> Figures {
    let began = Instant::now();
    let worker = start();
    let mut results = ResultLines::of(&worker);
    results.await_effects(namespaces * RULES);
    let seconds = began.elapsed().as_secs_f64();
    worker.settles();
    assert_eq!(worker.metric("effects_total{"), 0, "a start on a settled cluster writes nothing");
    let (cpu, peak) = (cpu_seconds(&worker.process), megabytes(&worker.process, "VmHWM"));
    let mut change_to = |pods| {
        worker.swap_config(&config(TEN_RULES, cluster, pods));
        results.await_effects(namespaces);
    };
    change_to(30);
    let for_change = cpu_seconds(&worker.process) - cpu;
    let wait = longest_wait(&worker, || change_to(20));
    worker.settles();
    assert_eq!(worker.metric("targets ") as usize, namespaces * RULES);
    let run = Figures::default().with("seconds", seconds).with("cpu", cpu).with("peak", peak);
    run.with("change", for_change).with("wait", wait)
}

/// The first release is left out if `integration/bench` has not built it.
fn both_binaries(bench: &Bench, run: impl Fn(&Path) -> Figures) -> (Runs, Option<Runs>) {
    let (current, first) = (PathBuf::from(setting("BINARY")), setting("FIRST_RELEASE"));
    if first.is_empty() {
        let [ours] = bench.interleave([&|| run(&current)]);
        return (ours, None);
    }
    let [ours, theirs] = bench.interleave([&|| run(&current), &|| run(Path::new(&first))]);
    (ours, Some(theirs))
}

fn line(what: &str, figure: &str, (ours, theirs): &(Runs, Option<Runs>)) -> Line {
    match theirs {
        Some(theirs) => Line::pair(what, figure, ours, ("the first release", theirs)),
        None => Line::alone(what, ours.of(figure)),
    }
}

/// Without cluster access, so that all the work is the worker's own.
pub fn start(bench: &Bench) -> Vec<Line> {
    let namespaces = bench.size(10_000, 20);
    let names = (0..namespaces).map(|n| format!("team-{n:06}"));
    let file: String = names.map(|name| format!("{}\n", namespace(&name, 1, "enabled"))).collect();
    let runs = both_binaries(bench, |binary| {
        let worker = Chandler::at(binary, &["serve", "--replay", "namespaces.jsonl"]).file("namespaces.jsonl", &file);
        start_and_change(|| worker.config(&config(TEN_RULES, "", 20)).start(), "", namespaces)
    });
    let started = format!("CPU for a start with {namespaces} namespaces and ten rules, s");
    vec![
        line(&started, "cpu", &runs).target(RatioAtMost(0.5)),
        line("Resident at its peak, MB", "peak", &runs).target(AtMost(120.0)),
        line("CPU for changing one rule, s", "change", &runs),
        Line::alone("The same", runs.0.of("change")).beside("its start", runs.0.of("cpu")).target(RatioAtMost(0.2)),
        line("The longest wait of an event meanwhile, ms", "wait", &runs).target(AtMost(100.0)),
    ]
}

/// With write access, on a cluster that has all the objects. The last worker was killed, so all is announced again.
pub fn restart(bench: &Bench) -> Vec<Line> {
    let lab = &*bench.lab;
    let namespaces = lab.populate(bench.size(10_000, 10));
    // The Brokers of an earlier row would be released, and those results counted.
    lab.clear();
    let filling = lab.worker(&config(TEN_RULES, UNTHROTTLED, 20));
    ResultLines::of(&filling).await_effects(namespaces * RULES);
    filling.settles();
    drop(filling);
    let runs = both_binaries(bench, |binary| {
        start_and_change(|| lab.worker_of(binary, &config(TEN_RULES, UNTHROTTLED, 20)), UNTHROTTLED, namespaces)
    });
    vec![
        line(&format!("A writer's start with {namespaces} namespaces and ten rules, s"), "seconds", &runs),
        line("Its CPU, s", "cpu", &runs),
        line("Resident at its peak, MB", "peak", &runs),
        line("CPU for changing one rule, with the writes, s", "change", &runs),
        line("The longest wait of an event meanwhile, ms", "wait", &runs).target(AtMost(100.0)),
    ]
}
