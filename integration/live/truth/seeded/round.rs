//! One seed: many targets and patched objects, each with a history of its own, under one worker.

use fastrand::Rng;
use serde_json::Value;

use super::patches::{HOST_SHAPES, Host, idle_rule};
use super::shapes::SHAPES;
use super::target::{State, Target};
use super::{is_repair_only, oracle};
use crate::live::truth::api::path_of;
use crate::live::truth::installation::{Installation, calls_up_to_date};
use crate::live::truth::{comes_true, with_rules};
use crate::support::watch_event;

const TARGETS_PER_SHAPE: usize = 3;
const HOSTS_PER_SHAPE: usize = 3;

pub struct Round {
    seed: u64,
    targets: Vec<Target>,
    hosts: Vec<Host>,
    chandler: Installation,
}

impl Round {
    pub fn new(seed: u64) -> Self {
        let chandler = Installation::new(&format!("seed-{seed}"));
        let mut rng = Rng::with_seed(seed);
        let mut targets = Vec::new();
        for shape in SHAPES.iter() {
            for number in 0..TARGETS_PER_SHAPE {
                let name = format!("{}-{seed}-{number}", shape.name);
                targets.push(Target::new(&chandler.cluster, shape, &chandler.name, name, rng.fork()));
            }
        }
        let mut hosts = Vec::new();
        let hosts_per_shape = if is_repair_only() { 0 } else { HOSTS_PER_SHAPE };
        for shape in HOST_SHAPES.iter() {
            for number in 0..hosts_per_shape {
                let name = format!("{}-host-{seed}-{number}", shape.name);
                hosts.push(Host::new(&chandler.cluster, shape, &chandler.name, &name, rng.fork()));
            }
        }
        Self { seed, targets, hosts, chandler }
    }

    /// Returns a report for each target that went wrong. No worker writes a target often enough to call it a fight.
    pub fn play(mut self) -> Vec<String> {
        self.begin();
        self.move_while_running();
        self.move_while_stopped();
        self.move_while_running();
        self.move_while_stopped();
        self.check_that_nothing_more_is_written();
        let reports = self.targets.into_iter().filter_map(|target| match target.state {
            State::Failed(report) => Some(report),
            _ => None,
        });
        reports.chain(self.hosts.into_iter().filter_map(|host| host.failure)).collect()
    }

    fn begin(&mut self) {
        for target in &mut self.targets {
            target.maybe_exist_already(&self.chandler.cluster);
            target.record_start(&self.chandler.cluster);
        }
        self.configure();
        self.chandler.start();
        self.judge();
    }

    fn move_while_running(&mut self) {
        self.make_moves(true);
        self.send_events();
        self.configure();
        self.judge();
    }

    fn move_while_stopped(&mut self) {
        self.chandler.stop();
        self.make_moves(false);
        self.configure();
        let plan = self.chandler.plan();
        self.check_that_plan_calls_nothing_wrong_up_to_date(&plan);
        for host in self.hosts.iter_mut().filter(|host| host.failure.is_none()) {
            let faults = host.faults_of_early_plan(&self.chandler.cluster, &plan);
            if !faults.is_empty() {
                host.fail(&self.chandler.cluster, self.seed, &faults);
            }
        }
        self.chandler.start();
        self.judge();
    }

    fn make_moves(&mut self, is_running: bool) {
        let heading = if is_running { "while the worker runs:" } else { "while the worker is stopped:" };
        for host in self.hosts.iter_mut().filter(|host| host.failure.is_none()) {
            host.make_moves(&self.chandler.cluster, heading, is_running);
        }
        for target in self.targets.iter_mut().filter(|target| target.state == State::Playing) {
            target.history.push(heading.to_owned());
            target.deleted = None;
            target.make_moves(&self.chandler.cluster, is_running);
            target.record_start(&self.chandler.cluster);
        }
    }

    fn configure(&mut self) {
        let mut rules: Vec<Value> = self.targets.iter().map(Target::rule).collect();
        if !self.hosts.is_empty() {
            rules.extend(self.hosts.iter().flat_map(Host::definitions).chain([idle_rule()]));
        }
        let rules: Vec<String> = rules.iter().map(|rule| format!("- {rule}")).collect();
        self.chandler.configure(&with_rules(&rules.join("\n")));
    }

    fn send_events(&mut self) {
        for host in &self.hosts {
            self.chandler.send(&host.path);
        }
        for target in &mut self.targets {
            if let Some(mut deleted) = target.deleted.take() {
                let version: u64 = deleted["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap();
                deleted["metadata"]["resourceVersion"] = (version + 1).to_string().into();
                self.chandler.worker().send(&watch_event("delete", &deleted));
            }
            self.chandler.send(&target.path);
            if let Some(source) = target.source() {
                self.chandler.send(&path_of(&source));
            }
        }
    }

    /// Each target has to be right with no verdict, or `Immutable` with good cause.
    fn judge(&mut self) {
        let chandler = &self.chandler;
        let playing = self.targets.iter_mut().filter(|target| target.state == State::Playing);
        let mut open: Vec<(&mut Target, Vec<String>)> = playing.map(|target| (target, Vec::new())).collect();
        let playing = self.hosts.iter_mut().filter(|host| host.failure.is_none());
        let mut open_hosts: Vec<(&mut Host, Vec<String>)> = playing.map(|host| (host, Vec::new())).collect();
        chandler.await_idle();
        comes_true(|| {
            let metrics = chandler.worker().get("/metrics").1;
            open.retain_mut(|(target, faults)| {
                *faults = oracle::faults(&chandler.cluster, target);
                match verdict_of(&metrics, &target.name) {
                    None if faults.is_empty() => target.record_success(&chandler.cluster),
                    Some("Immutable") if target.changes_fixed_field && target.mode.keeps_content() => {
                        target.state = State::Immutable;
                        faults.clear();
                    }
                    Some(reason) => {
                        faults.push(format!("verdict: {reason}, {}", last_log_line(chandler, &target.name)))
                    }
                    None => {}
                }
                !faults.is_empty()
            });
            open_hosts.retain_mut(|(host, faults)| {
                *faults = host.judge(&chandler.cluster, &metrics);
                !faults.is_empty()
            });
            open.is_empty() && open_hosts.is_empty()
        });
        for (host, mut faults) in open_hosts {
            faults.push(last_log_line(chandler, host.path.rsplit('/').next().unwrap()));
            host.fail(&chandler.cluster, self.seed, &faults);
        }
        for (target, faults) in open {
            target.fail(&chandler.cluster, self.seed, &faults);
        }
        chandler.await_idle();
    }

    fn check_that_plan_calls_nothing_wrong_up_to_date(&mut self, plan: &str) {
        for target in self.targets.iter_mut().filter(|target| !matches!(target.state, State::Failed(_))) {
            if !calls_up_to_date(plan, &target.claim) {
                continue;
            }
            let mut faults = oracle::faults(&self.chandler.cluster, target);
            // The record is a target of its own.
            faults.retain(|fault| !fault.starts_with("not recorded"));
            if !faults.is_empty() {
                faults.insert(0, "plan: it says up to date".to_owned());
                target.fail(&self.chandler.cluster, self.seed, &faults);
            }
        }
    }

    /// Neither the echo of its own writes nor a restart makes the worker write, and `plan --live` agrees with it.
    fn check_that_nothing_more_is_written(&mut self) {
        for target in &self.targets {
            target.aggregate(&self.chandler.cluster);
        }
        let before: Vec<Value> = self.targets.iter().map(|target| self.chandler.get(&target.path)).collect();
        let hosts_before: Vec<Value> = self.hosts.iter().map(|host| self.chandler.get(&host.path)).collect();
        self.chandler.take_writes();
        self.send_events();
        self.chandler.await_idle();
        self.chandler.restart();
        let plan = self.chandler.plan();
        self.check_that_plan_calls_nothing_wrong_up_to_date(&plan);
        let writes = self.chandler.take_writes();
        let metrics = self.chandler.worker().get("/metrics").1;
        for (target, before) in self.targets.iter_mut().zip(before) {
            let mut faults = Vec::new();
            let verdict = verdict_of(&metrics, &target.name);
            match target.state {
                State::Failed(_) => continue,
                // A new worker may have to be refused once to learn this, so only the object counts.
                State::Immutable if verdict == Some("Immutable") => {}
                State::Immutable => faults.push(format!("verdict: {verdict:?} after a restart, and Immutable before")),
                State::Playing => {
                    let is_own = |write: &&String| {
                        write.contains(&target.path)
                            || write.contains(&format!("once.{}.{}", target.namespace, target.name))
                    };
                    let own = writes.iter().filter(is_own);
                    faults.extend(own.map(|write| format!("further write: {write}")));
                    faults.extend(verdict.map(|reason| format!("verdict: {reason} after a restart")));
                    if target.stays_away() {
                        if !plan.contains(&format!(" {}: RanOnce.", target.name)) {
                            faults.push("plan: it does not say that the target has run once".to_owned());
                        }
                    } else if !calls_up_to_date(&plan, &target.claim) {
                        faults.push("plan: it does not call a right, settled target up to date".to_owned());
                    }
                }
            }
            if self.chandler.get(&target.path) != before {
                faults.push(format!("further write: it was {before}"));
            }
            if !faults.is_empty() {
                target.fail(&self.chandler.cluster, self.seed, &faults);
            }
        }
        for (host, before) in self.hosts.iter_mut().zip(hosts_before).filter(|(host, _)| host.failure.is_none()) {
            let mut faults = host.faults_of_plan(&plan, &metrics);
            let own = writes.iter().filter(|write| write.contains(&host.path));
            faults.extend(own.map(|write| format!("further write: {write}")));
            if self.chandler.get(&host.path) != before {
                faults.push(format!("further write: it was {before}"));
            }
            if !faults.is_empty() {
                host.fail(&self.chandler.cluster, self.seed, &faults);
            }
        }
    }
}

/// The reason of the rule's verdict that needs attention, if it has one.
pub fn verdict_of<'a>(metrics: &'a str, rule: &str) -> Option<&'a str> {
    let series = format!("chandler_attention_needed{{planner=\"{rule}\",reason=\"");
    let mut counts = metrics.lines().filter_map(|line| line.strip_prefix(&series)?.split_once("\"} "));
    counts.find(|(_, count)| *count != "0").map(|(reason, _)| reason)
}

/// The worker's latest warning or error about the target.
fn last_log_line(chandler: &Installation, name: &str) -> String {
    let log = chandler.worker().process.log();
    let is_about_target = |line: &&str| line.contains(name) && (line.contains("WARN") || line.contains("ERROR"));
    log.lines().rfind(is_about_target).unwrap_or_default().to_owned()
}
