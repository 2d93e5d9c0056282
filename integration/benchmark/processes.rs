//! Starts the programs that are compared, and reads from Linux what they use.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};

use chrono::{DateTime, Utc};
use serde_json::Value;
use tempfile::TempDir;

use super::{Figures, setting};
use crate::support::{Chandler, Process, Server, until};

/// The binary under test.
pub fn chandler(args: &[&str], config: &str) -> Chandler {
    Chandler::at(Path::new(&setting("BINARY")), args).config(config)
}

/// A config of the section `cluster` and a file of rules, whose quota allows that many pods.
pub fn config(rules: &str, cluster: &str, pods: usize) -> String {
    format!("{cluster}\n{}", rules.replace("%pods%", &pods.to_string()))
}

/// A worker without cluster access, whose mirror counts as complete from the start.
pub fn lone_worker(config: &str) -> Server {
    let first = r#"{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}}"#;
    let worker = chandler(&["serve", "--replay", "first.json"], config).file("first.json", first).start();
    // It cannot settle before its sink has started, and has taken the first announcement's marker.
    until("the worker leads", || worker.metric("writer ") == 1 && worker.metric("mirror_complete ") == 1);
    worker
}

/// Before its first listing a worker has nothing to do either.
pub fn lists_and_settles(worker: &Server) {
    until("the worker has listed", || worker.metric("mirror_complete ") == 1);
    worker.settles();
}

/// How many events have changed the worker's mirror.
pub fn applied(worker: &Server) -> usize {
    worker.metric(r#"events_total{outcome="applied"}"#) as usize
}

pub fn logged_at(worker: &Server, message: &str) -> DateTime<Utc> {
    let line: Value = serde_json::from_str(&worker.logs(message)).unwrap();
    line["timestamp"].as_str().unwrap().parse().unwrap()
}

/// Follows the results that a worker writes to stdout, without parsing them.
pub struct ResultLines(BufReader<File>);

impl ResultLines {
    pub fn of(worker: &Server) -> Self {
        Self(BufReader::new(File::open(worker.stdout()).unwrap()))
    }

    /// Reads on until that many more results about targets have come.
    pub fn await_effects(&mut self, count: usize) {
        let mut line = Vec::new();
        let mut seen = 0;
        while seen < count {
            until("the worker has another result", || {
                self.0.read_until(b'\n', &mut line).unwrap();
                line.ends_with(b"\n")
            });
            // The type is among the first attributes, and this code is too slow to search all of each line.
            seen += usize::from(String::from_utf8_lossy(&line[..line.len().min(150)]).contains("dev.chandler.effect."));
            line.clear();
        }
    }
}

/// One of the programs in `integration/peers`.
pub struct Peer {
    pub process: Process,
    stdout: BufReader<ChildStdout>,
    _dir: TempDir,
}

impl Peer {
    pub fn start(line: &str, kubeconfig: Option<&Path>) -> Self {
        let (mut words, dir) = (line.split_whitespace(), TempDir::new().unwrap());
        let name = words.next().unwrap();
        let mut command = Command::new(Path::new(&setting("PEERS")).join(name));
        command.args(words).env_clear().envs(kubeconfig.map(|path| ("KUBECONFIG", path)));
        // On more threads, the load would spend the CPU time of what it measures on looking for work.
        command.envs((name == "load").then_some(("GOMAXPROCS", "1")));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = Process::spawn(&mut command, dir.path().join(name));
        Self { stdout: BufReader::new(process.child.stdout.take().unwrap()), process, _dir: dir }
    }

    /// For a command that runs until its stdin closes.
    pub fn stop(mut self) -> Figures {
        drop(self.process.child.stdin.take());
        self.figures()
    }

    /// Waits for the next line that it prints, and adds its CPU time until then as `cpu`.
    pub fn figures(&mut self) -> Figures {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        let figures: Figures = serde_json::from_str(&line).unwrap_or_else(|_| panic!("{}", self.process.log()));
        figures.with("cpu", cpu_seconds(&self.process))
    }
}

/// Runs a command of the load that needs no cluster.
pub fn load(arguments: &str) -> Figures {
    Peer::start(&format!("load {arguments}"), None).figures()
}

fn read_proc(process: &Process, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{}/{file}", process.child.id())).unwrap()
}

/// User and system time, of all threads, to the hundredth of a second.
pub fn cpu_seconds(process: &Process) -> f64 {
    let stat = read_proc(process, "stat");
    let after_name = stat.rsplit(')').next().unwrap().split_whitespace();
    after_name.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}

/// Adds to a run's figures, as `name`, the CPU microseconds that a process spent meanwhile on each unit of work.
pub fn metered(process: &Process, name: &str, units: usize, run: impl FnOnce() -> Figures) -> Figures {
    let before = cpu_seconds(process);
    run().with(name, micros_each(cpu_seconds(process) - before, units))
}

pub fn micros_each(seconds: f64, units: usize) -> f64 {
    seconds * 1e6 / units as f64
}

/// In millions of bytes. `field` is `VmRSS` for what is resident now, or `VmHWM` for the most that has been.
pub fn megabytes(process: &Process, field: &str) -> f64 {
    let status = read_proc(process, "status");
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}
