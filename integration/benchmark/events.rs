//! Events a second, over HTTP and from Kafka. The worker has its default config.

use std::net::TcpStream;

use super::processes::{Peer, applied, chandler, cpu_seconds, load, logged_at, lone_worker, metered, micros_each};
use super::table::Target::RatioAtLeast;
use super::{Bench, Figures, Line};
use crate::support::{Kafka, Process, Server, free_port, until};

/// Every event changed the mirror, and the plan is that of the last round, in which one namespace in 100 opted out.
fn assert_folded_and_planned(worker: &Server, events: usize, namespaces: usize) {
    assert_eq!(events / namespaces % 2, 0, "the namespaces opt out in every second round");
    assert_eq!(applied(worker), events);
    assert_eq!(worker.metric("targets ") as usize, namespaces - namespaces / 100);
}

pub fn http(bench: &Bench) -> Vec<Line> {
    let namespaces = bench.size(10_000, 100);
    let events = namespaces * bench.size(9, 3);
    let post = |url: &str, from: usize, count: usize| {
        load(&format!("post-namespaces -to {url} -objects {namespaces} -from {from} -count {count}"))
    };
    let timed = |url: &str, server: &Process| {
        let run = metered(server, "server", events, || post(url, namespaces, events));
        let (rate, load) = (events as f64 / run.get("seconds"), micros_each(run.get("cpu"), events));
        run.with("rate", rate).with("load", load)
    };
    let worker = || {
        let worker = lone_worker("{}");
        let replayed = applied(&worker);
        post(&worker.url, 0, namespaces);
        worker.settles();
        let run = timed(&worker.url, &worker.process);
        assert_folded_and_planned(&worker, replayed + namespaces + events, namespaces);
        run
    };
    let receiver = || {
        let address = format!("127.0.0.1:{}", free_port());
        let (receiver, url) = (Peer::start(&format!("receiver -listen {address}"), None), format!("http://{address}"));
        until("the receiver listens", || TcpStream::connect(&address).is_ok());
        post(&url, 0, namespaces);
        timed(&url, &receiver.process)
    };
    let [ours, theirs] = bench.interleave([&worker, &receiver]);
    let line = |what, figure| Line::pair(what, figure, &ours, ("the sdk-go receiver", &theirs));
    vec![
        line("Events a second", "rate").target(RatioAtLeast(2.0)),
        line("CPU for an event, µs", "server"),
        line("The sender's CPU for an event, µs", "load"),
    ]
}

pub fn kafka(bench: &Bench) -> Vec<Line> {
    let namespaces = bench.size(10_000, 100);
    let (events, kafka) = (namespaces * bench.size(20, 4), Kafka::start());
    load(&format!("produce -to {} -objects {namespaces} -count {events}", kafka.address));
    let figures = |seconds: f64, cpu: f64| {
        Figures::default().with("rate", events as f64 / seconds).with("cpu", micros_each(cpu, events))
    };
    let worker = || {
        let config = format!("kafka: {{brokers: '{}', group: g{}}}", kafka.address, fastrand::u32(..));
        let worker = chandler(&["serve"], &config).start();
        let (start, end) = (logged_at(&worker, "reading from Kafka"), logged_at(&worker, "caught up with Kafka"));
        let run = figures((end - start).as_seconds_f64(), cpu_seconds(&worker.process));
        assert_folded_and_planned(&worker, events, namespaces);
        run
    };
    let bare_loop = || {
        let run = Peer::start(&format!("kafka-loop {} k8s-events {events}", kafka.address), None).figures();
        figures(run.get("seconds"), run.get("cpu"))
    };
    // The broker's first reader would pay for its compiler.
    bare_loop();
    let [ours, theirs] = bench.interleave([&worker, &bare_loop]);
    let line = |what, figure| Line::pair(what, figure, &ours, ("the rdkafka loop", &theirs));
    vec![line("Events a second", "rate").target(RatioAtLeast(0.75)), line("CPU for an event, µs", "cpu")]
}
