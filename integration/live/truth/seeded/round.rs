//! One seed: many targets, each with a history of its own, under one worker.

use fastrand::Rng;
use serde_json::Value;

use super::oracle;
use super::shapes::SHAPES;
use super::target::{State, Target};
use crate::live::truth::api::path_of;
use crate::live::truth::installation::{Installation, calls_up_to_date};
use crate::live::truth::{comes_true, with_rules};

const TARGETS_PER_SHAPE: usize = 3;

pub struct Round {
    seed: u64,
    targets: Vec<Target>,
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
        Self { seed, targets, chandler }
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
        reports.collect()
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
        self.make_moves("while the worker runs:");
        self.send_events();
        self.configure();
        self.judge();
    }

    fn move_while_stopped(&mut self) {
        self.chandler.stop();
        self.make_moves("while the worker is stopped:");
        self.configure();
        self.check_that_plan_calls_nothing_wrong_up_to_date();
        self.chandler.start();
        self.judge();
    }

    fn make_moves(&mut self, heading: &str) {
        for target in self.targets.iter_mut().filter(|target| target.state == State::Playing) {
            target.history.push(heading.to_owned());
            target.make_moves(&self.chandler.cluster);
            target.record_start(&self.chandler.cluster);
        }
    }

    fn configure(&mut self) {
        let rules: Vec<String> = self.targets.iter().map(|target| format!("- {}", target.rule())).collect();
        self.chandler.configure(&with_rules(&rules.join("\n")));
    }

    fn send_events(&self) {
        for target in &self.targets {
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
        chandler.await_idle();
        comes_true(|| {
            let metrics = chandler.worker().get("/metrics").1;
            open.retain_mut(|(target, faults)| {
                *faults = oracle::faults(&chandler.cluster, target);
                match verdict_of(&metrics, &target.name) {
                    None if faults.is_empty() => target.record_success(&chandler.cluster),
                    Some("Immutable") if target.changes_fixed_field => {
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
            open.is_empty()
        });
        for (target, faults) in open {
            target.fail(&chandler.cluster, self.seed, &faults);
        }
        chandler.await_idle();
    }

    fn check_that_plan_calls_nothing_wrong_up_to_date(&mut self) {
        let plan = self.chandler.plan();
        for target in self.targets.iter_mut().filter(|target| !matches!(target.state, State::Failed(_))) {
            if !calls_up_to_date(&plan, &target.claim) {
                continue;
            }
            let mut faults = oracle::faults(&self.chandler.cluster, target);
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
        self.chandler.take_writes();
        self.send_events();
        self.chandler.await_idle();
        self.chandler.restart();
        self.check_that_plan_calls_nothing_wrong_up_to_date();
        let plan = self.chandler.plan();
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
                    let own = writes.iter().filter(|write| write.contains(&target.path));
                    faults.extend(own.map(|write| format!("further write: {write}")));
                    faults.extend(verdict.map(|reason| format!("verdict: {reason} after a restart")));
                    if !calls_up_to_date(&plan, &target.claim) {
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
    }
}

/// The reason of the rule's verdict that needs attention, if it has one.
fn verdict_of<'a>(metrics: &'a str, rule: &str) -> Option<&'a str> {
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
