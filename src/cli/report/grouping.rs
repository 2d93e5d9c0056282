//! Puts equal entries together, and folds those that change nothing into counts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Entry, PlanReport, Sort};
use crate::cli::{counted, template};

pub const FEW_NAMES: usize = 3;
/// For what needs attention, and for what is taken away.
const MANY_NAMES: usize = 20;

pub struct Grouped<'a> {
    pub attention: Vec<Group<'a>>,
    /// What takes something away comes first.
    pub changes: Vec<Group<'a>>,
    /// A line for each planner and reason.
    pub unchanged: Vec<String>,
}

/// Entries that differ at most by their namespace's name.
pub struct Group<'a> {
    pub(super) sort: Sort,
    planner: &'a str,
    pub line: String,
    /// Why it is released, or else empty.
    pub cause: String,
    pub diff: String,
    pub namespaces: BTreeSet<&'a str>,
}

impl<'a> Grouped<'a> {
    pub fn new(report: &'a PlanReport) -> Self {
        let entries = report.entries.values().flatten().filter(|entry| entry.sort != Sort::Heading);
        let (unchanged, shown): (Vec<&Entry>, Vec<&Entry>) = entries.partition(|entry| is_folded(entry));
        let (attention, changes) = groups_of(&shown).into_iter().partition(|group| group.sort == Sort::Attention);
        Self { attention, changes, unchanged: fold(&unchanged) }
    }
}

impl Group<'_> {
    /// `team, in 300 namespaces (a, b, c and 297 more)`. It is empty for a verdict on the whole cluster.
    pub fn extent(&self, names_all: bool) -> String {
        let max_names = match self.sort {
            _ if names_all => usize::MAX,
            Sort::Attention | Sort::Release | Sort::Recreation => MANY_NAMES,
            _ => FEW_NAMES,
        };
        match self.planner {
            "" => String::new(),
            planner => format!("{planner}, {}", place(&self.namespaces, max_names)),
        }
    }
}

fn is_folded(entry: &Entry) -> bool {
    matches!(entry.sort, Sort::UpToDate | Sort::Left(_))
}

fn groups_of<'a>(entries: &[&'a Entry]) -> Vec<Group<'a>> {
    let text_of = |entry: &Entry| format!("{}\n{}\n{}{}", entry.line, entry.cause, entry.diff, entry.content);
    let texts: Vec<(String, &str)> = entries.iter().map(|entry| (text_of(entry), entry.namespace.as_str())).collect();
    let mut members: BTreeMap<(Sort, &'a str, String), BTreeSet<&'a str>> = BTreeMap::new();
    for (&entry, template) in entries.iter().zip(template::shared(&texts)) {
        members.entry((entry.sort, &entry.planner, template)).or_default().insert(&entry.namespace);
    }
    let mut groups = Vec::new();
    for ((sort, planner, template), namespaces) in members {
        let name = match namespaces.first() {
            Some(only) if namespaces.len() == 1 => only,
            _ => "<namespace>",
        };
        let text = template::fill(&template, name);
        let mut parts = text.splitn(3, '\n').map(str::to_owned);
        let line = parts.next().unwrap_or_default();
        let cause = parts.next().unwrap_or_default();
        groups.push(Group { sort, planner, line, cause, diff: parts.next().unwrap_or_default(), namespaces });
    }
    groups.sort_by_key(|group| (group.sort, Reverse(group.namespaces.len())));
    groups
}

fn fold(entries: &[&Entry]) -> Vec<String> {
    let mut lines = Vec::new();
    let mut members: BTreeMap<(&str, Sort, bool), Vec<&str>> = BTreeMap::new();
    for entry in entries {
        if entry.planner.is_empty() {
            // A verdict on a whole kind says why a part of the plan may be missing.
            lines.push(entry.line.clone());
        } else {
            members.entry((&entry.planner, entry.sort, entry.is_target)).or_default().push(&entry.namespace);
        }
    }
    for ((planner, sort, is_target), namespaces) in members {
        let count = counted(namespaces.len(), if is_target { "target" } else { "subject" });
        let state = if let Sort::Left(reason) = sort { reason.into() } else { "up to date" };
        lines.push(format!("{planner}: {count} {state}, {}", place(&namespaces.into_iter().collect(), FEW_NAMES)));
    }
    lines
}

/// `in shop`, or `in 300 namespaces (a, b, c and 297 more)`
pub fn place(namespaces: &BTreeSet<&str>, max_names: usize) -> String {
    let shown = namespaces.iter().take(max_names).map(|&name| if name.is_empty() { "the cluster" } else { name });
    let names = shown.collect::<Vec<_>>().join(", ");
    match namespaces.len() {
        1 => format!("in {names}"),
        count if count <= max_names => format!("in {count} namespaces ({names})"),
        count => format!("in {count} namespaces ({names} and {} more)", count - max_names),
    }
}
