//! A Broker for each namespace, beside the controller: all at once, one at a time, and the memory that it takes.

use std::time::Duration;

use super::lab::UNTHROTTLED;
use super::processes::{cpu_seconds, lists_and_settles, megabytes, metered, micros_each};
use super::table::Series;
use super::table::Target::{RatioAtMost, RatioBelow};
use super::{Bench, Figures, Line};
use crate::support::{Process, Server};

const CONTROLLER: &str = "the controller";

/// The controller's work, and no other.
fn brokers_only() -> String {
    format!("{UNTHROTTLED}\nbrokers: {{env: {{}}}}\nexports: {{enabled: false}}\ncatalog: {{enabled: false}}")
}

fn assert_wrote(worker: &Server, brokers: usize) {
    worker.settles();
    assert_eq!(worker.metric("effects_total{") as usize, brokers);
}

pub fn backfill(bench: &Bench) -> Vec<Line> {
    let lab = &*bench.lab;
    let namespaces = lab.populate(bench.size(2000, 20));
    let from_nothing = |run: &dyn Fn() -> Figures| {
        lab.clear();
        metered(lab.cluster.api_server(), "api", namespaces, run)
    };
    let with_cpu = |run: Figures, process: &Process| run.with("own", micros_each(cpu_seconds(process), namespaces));
    let worker = || {
        let (worker, run) = lab.provision(|| lab.worker(&brokers_only()));
        assert_wrote(&worker, namespaces);
        with_cpu(run, &worker.process)
    };
    let writing = |command: &str| {
        from_nothing(&|| {
            let (mut load, run) = lab.provision(|| lab.start_load(&format!("{command} -count {namespaces}")));
            load.figures();
            run
        })
    };
    let controller = || {
        let (controller, run) = lab.provision(|| lab.controller());
        with_cpu(run, &controller.peer.process)
    };
    // The first side would pay for the API server's cold caches.
    writing("apply-brokers");
    let [ours, controller, applies, creates] = bench.interleave([
        &|| from_nothing(&worker),
        &|| from_nothing(&controller),
        &|| writing("apply-brokers"),
        &|| writing("create-brokers"),
    ]);
    let peers @ [controller, applies, creates] =
        [(CONTROLLER, &controller), ("the same as applies", &applies), ("the same creates", &creates)];
    let time = |peer| Line::pair(&format!("Brokers for {namespaces} namespaces, s"), "seconds", &ours, peer);
    let mut lines = vec![
        time(controller).target(RatioBelow(1.0)),
        time(applies),
        time(creates),
        Line::pair("CPU for a Broker, µs", "own", &ours, controller),
    ];
    lines.extend(peers.map(|peer| Line::pair("The API server's CPU for a Broker, µs", "api", &ours, peer)));
    lines
}

pub fn latency(bench: &Bench) -> Vec<Line> {
    let (lab, samples) = (&*bench.lab, bench.size(300, 5));
    lab.populate(bench.size(2000, 20));
    let timed = || {
        let from = lab.namespaces.replace(lab.namespaces.get() + samples);
        lab.load(&format!("time-brokers -from {from} -count {samples}"))
    };
    let worker = || {
        let (worker, _) = lab.provision(|| lab.worker(&brokers_only()));
        lists_and_settles(&worker);
        let (relay, before) = (lab.relay(&brokers_only(), &worker), worker.metric("effects_total{") as usize);
        let run = metered(&worker.process, "worker", samples, || metered(&relay.process, "relay", samples, timed));
        assert_wrote(&worker, before + samples);
        let both = run.get("worker") + run.get("relay");
        run.with("own", both)
    };
    let controller = || {
        let (controller, _) = lab.provision(|| lab.controller());
        controller.settles(lab.namespaces.get());
        metered(&controller.peer.process, "own", samples, timed)
    };
    let [ours, theirs] = bench.interleave([&worker, &controller]);
    let line = |what, figure| Line::pair(what, figure, &ours, (CONTROLLER, &theirs));
    vec![
        line("Namespace to Broker, p50, ms", "p50").target(RatioAtMost(2.0)),
        line("Namespace to Broker, p99, ms", "p99"),
        line("CPU of worker and relay for a namespace, µs", "own"),
    ]
}

/// Each side first makes the Brokers, so that neither holds what the other wrote on them. Each run is then a new start.
pub fn memory(bench: &Bench) -> Vec<Line> {
    let lab = &*bench.lab;
    let namespaces = lab.populate(bench.size(10_000, 40));
    let at_rest = |process: &Process| {
        std::thread::sleep(Duration::from_millis(bench.size(2000, 0) as u64));
        Figures::default().with("resident", megabytes(process, "VmRSS")).with("peak", megabytes(process, "VmHWM"))
    };
    let controller = || {
        let (controller, _) = lab.provision(|| lab.controller());
        controller.settles(namespaces);
        at_rest(&controller.peer.process)
    };
    let worker = |config: &str| {
        let (mut worker, _) = lab.provision(|| lab.worker(config));
        lists_and_settles(&worker);
        let relay = lab.relay(config, &worker);
        let run = at_rest(&worker.process);
        let both = run.get("resident") + megabytes(&relay.process, "VmRSS");
        assert_eq!(worker.metric("targets ") as usize, namespaces);
        worker.stop();
        run.with("both", both)
    };
    lab.clear();
    let (their_first, [theirs]) = (controller(), bench.interleave([&controller]));
    lab.clear();
    let (our_first, [ours]) = (worker(&brokers_only()), bench.interleave([&|| worker(&brokers_only())]));
    let [everything] = bench.interleave([&|| worker(UNTHROTTLED)]);

    let once = |run: &Figures| Series::new(vec![run.get("resident")]);
    let (resident, beside) = (format!("Resident with {namespaces} namespaces and Brokers, MB"), (CONTROLLER, &theirs));
    vec![
        Line::pair(&resident, "resident", &ours, beside).target(RatioAtMost(0.6)),
        Line::pair("At its peak, MB", "peak", &ours, beside),
        Line::alone("In the process that made the Brokers, MB", once(&our_first))
            .beside(CONTROLLER, once(&their_first)),
        Line::alone("With the relay's, MB", ours.of("both")).beside(CONTROLLER, theirs.of("resident")),
        Line::alone("With the catalog, exports and `brokers.env` on, MB", everything.of("resident")),
    ]
}
