//! The reports on many clusters as one. Each is merged in as it comes, so that only its groups are kept.

mod extent;
mod gaps;
mod groups;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use gaps::Gaps;

use super::text::{self, Style};
use super::{Closing, Entry, PlanReport, Section, Sort, markdown, targets_sentence};
use crate::cli::counted;
use crate::engine::Setup;
use crate::object::name;
use crate::protocol::Reason;
use crate::settings::{Access, Fleet};
use extent::Extent;
use groups::Groups;

pub enum MemberOutcome {
    Planned(Box<MemberPlan>),
    Empty,
    /// Its topic has no record of the last `fleet.staleAfter`.
    Stale,
    /// Why its topic could not be read.
    Unread(String),
}

pub struct MemberPlan {
    pub report: PlanReport,
    pub gaps: Gaps,
    pub access: Access,
}

#[derive(Default)]
pub struct FleetReport {
    pub clusters: usize,
    pub unread: usize,
    groups: Groups,
    empty: Vec<Arc<str>>,
    stale: Vec<Arc<str>>,
    gaps: Vec<(Arc<str>, Gaps)>,
    /// For each planner, the clusters in which it would have the hub delete.
    deleting: BTreeMap<String, Vec<Arc<str>>>,
    /// How many clusters the hub writes to.
    written: usize,
    namespaces: usize,
    totals: BTreeMap<&'static str, usize>,
    held_deletions: usize,
    /// Each sentence, and where it holds.
    not_checked: BTreeMap<String, Extent>,
    summary: Vec<String>,
    is_braked: bool,
}

impl FleetReport {
    pub fn add(&mut self, cluster: &str, outcome: MemberOutcome) {
        let cluster: Arc<str> = cluster.into();
        self.clusters += 1;
        match outcome {
            MemberOutcome::Planned(plan) => self.add_plan(cluster, *plan),
            MemberOutcome::Empty => self.empty.push(cluster),
            MemberOutcome::Stale => self.stale.push(cluster),
            MemberOutcome::Unread(cause) => {
                self.unread += 1;
                self.add_problem(&[cluster], &format!("Not planned, because the topic cannot be read: {cause}"));
            }
        }
    }

    fn add_plan(&mut self, cluster: Arc<str>, MemberPlan { report, gaps, access }: MemberPlan) {
        for entry in report.entries.values().flatten() {
            self.groups.add(&cluster, entry);
        }
        self.namespaces += report.namespace_count();
        self.held_deletions += report.held.len();
        for (word, count) in report.totals {
            *self.totals.entry(word).or_default() += count;
        }
        if access == Access::Write {
            self.written += 1;
            for planner in report.deleting_planners {
                self.deleting.entry(planner).or_default().push(cluster.clone());
            }
        }
        self.gaps.push((cluster, gaps));
    }

    fn add_problem(&mut self, clusters: &[Arc<str>], line: &str) {
        let entry = Entry { sort: Sort::Attention, line: name::printable(line), ..Entry::default() };
        for cluster in clusters {
            self.groups.add(cluster, &entry);
        }
    }

    /// Adds what can be said only when all clusters are in.
    pub fn finish(&mut self, setup: &Setup, fleet: &Fleet, previous: Option<&Path>) {
        self.add_gaps(fleet.stale_after.0);
        self.add_fleet_brake(fleet.max_deletes);
        self.groups.merge_namesakes();
        self.summary.push(match previous {
            Some(path) => name::printable(&format!("The plan is compared with that of {}.", path.display())),
            None => "The plan is compared with the targets that the relays have listed.".to_owned(),
        });
        self.summary.push(format!(
            "The hub writes to {} of {}.",
            self.written,
            counted(self.gaps.len(), "planned cluster")
        ));
        let rolled_out = setup.registry.definitions().iter().filter(|definition| definition.rollout.is_some());
        let rolled_out: BTreeSet<&str> = rolled_out.map(|definition| definition.section.as_str()).collect();
        if !rolled_out.is_empty() {
            let names = name::printable(&Vec::from_iter(rolled_out).join(", "));
            self.summary.push(format!("These are the changes of all waves together, for the rollouts of {names}."));
        }
    }

    fn add_gaps(&mut self, stale_after: Duration) {
        let window = humantime::format_duration(stale_after).to_string();
        self.add_problem(&self.empty.clone(), "Not planned, because the topic is empty. Check the cluster's relay.");
        let stale = format!(
            "Not planned, because the topic has had no event for {window}, which is fleet.staleAfter. \
             Check the cluster's relay."
        );
        self.add_problem(&self.stale.clone(), &stale);
        for (cluster, gaps) in self.gaps.clone() {
            for line in gaps.problems(&window) {
                self.add_problem(std::slice::from_ref(&cluster), &line);
            }
            for line in gaps.remarks() {
                self.not_checked.entry(name::printable(&line)).or_default().add(&cluster, "");
            }
        }
    }

    fn add_fleet_brake(&mut self, max: usize) {
        for (planner, clusters) in std::mem::take(&mut self.deleting) {
            if clusters.len() > max {
                self.is_braked = true;
                let line = format!(
                    "{planner}: {}. It would delete in {} that the hub writes to, and fleet.maxDeletes is {max}, so \
                     the fleet's brake holds that. The hub's console then gives the approval.",
                    Reason::DeletionHeld,
                    counted(clusters.len(), "cluster")
                );
                self.add_problem(&clusters, &line);
            }
        }
    }

    /// How many verdicts need attention.
    pub fn problems(&self) -> usize {
        self.groups.problems()
    }

    pub fn text(&self, style: Style) -> String {
        let sections = self.sections(style.is_verbose);
        text::render_grouped(&self.groups.grouped(style.is_verbose), &self.closing(&sections), style.has_colour)
    }

    pub fn markdown(&self, is_verbose: bool) -> String {
        markdown::render_grouped(&self.groups.grouped(is_verbose), &self.closing(&self.sections(is_verbose)))
    }

    fn sections(&self, is_verbose: bool) -> Vec<Section> {
        let max_names = if is_verbose { usize::MAX } else { super::grouping::FEW_NAMES };
        let line = |(text, extent): (&String, &Extent)| format!("{text}, {}.", extent.describe(max_names));
        vec![Section { title: "Not checked", lines: self.not_checked.iter().map(line).collect() }]
    }

    fn closing<'a>(&'a self, sections: &'a [Section]) -> Closing<'a> {
        Closing { sections, summary: &self.summary, totals: self.totals_line() }
    }

    /// It has no text of a user's.
    fn totals_line(&self) -> String {
        let mut line = counted(self.clusters, "cluster");
        let unplanned = self.clusters - self.gaps.len();
        if unplanned > 0 {
            line += &format!(", {unplanned} of them not planned");
        }
        let incomplete = self.gaps.iter().filter(|(_, gaps)| gaps.is_plan_incomplete()).count();
        if incomplete > 0 {
            line += &format!(", {incomplete} of them planned only in part");
        }
        line += &format!(". {}. {}", counted(self.namespaces, "namespace"), targets_sentence(&self.totals));
        if self.held_deletions > 0 {
            line += &format!(" The clusters' own brakes would hold {}.", counted(self.held_deletions, "deletion"));
        }
        if self.is_braked {
            line += " The fleet's brake would hold deletions.";
        }
        line
    }
}
