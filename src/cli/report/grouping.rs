//! Puts equal entries together, and folds those that change nothing into counts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Entry, PlanReport, Sort};
use crate::cli::{counted, template};

pub const FEW_NAMES: usize = 3;
/// For what needs attention, and for what is taken away.
const MANY_NAMES: usize = 20;

#[derive(Default)]
pub struct Grouped {
    pub attention: Vec<Group>,
    /// What takes something away comes first.
    pub changes: Vec<Group>,
    /// Only a fleet has these apart from the other changes.
    pub releases: Vec<Group>,
    /// What a fleet's topics do not say enough about.
    pub unknown: Vec<Group>,
    /// A line for each planner and reason.
    pub unchanged: Vec<String>,
    /// Whether any group is in more namespaces than it usually names.
    pub has_repeats: bool,
}

/// Entries that differ at most by their namespace's name.
pub struct Group {
    pub(super) sort: Sort,
    pub line: String,
    /// `team, in 300 namespaces (a, b, c and 297 more)`. It is empty for a verdict on the only cluster.
    pub extent: String,
    /// Why it is released, or else empty.
    pub cause: String,
    pub diff: String,
}

impl Grouped {
    /// `names_all` names every namespace of each group.
    pub fn new(report: &PlanReport, names_all: bool) -> Self {
        let entries = report.entries.values().flatten().filter(|entry| entry.sort != Sort::Heading);
        let (unchanged, shown): (Vec<&Entry>, Vec<&Entry>) = entries.partition(|entry| is_folded(entry.sort));
        let mut grouped = Self { unchanged: fold(&unchanged), ..Self::default() };
        for ((sort, planner, template), namespaces) in members_of_groups(&shown) {
            let name = match namespaces.first() {
                Some(only) if namespaces.len() == 1 => only,
                _ => "<namespace>",
            };
            let extent = match planner {
                "" => String::new(),
                _ => format!("{planner}, {}", place(&namespaces, max_names(sort, names_all))),
            };
            let section = if sort == Sort::Attention { &mut grouped.attention } else { &mut grouped.changes };
            section.push(Group::new(sort, &template::fill(&template, name), extent));
            grouped.has_repeats |= namespaces.len() > FEW_NAMES;
        }
        grouped
    }
}

impl Group {
    /// `text` is in the form of [`Entry::text`].
    pub(super) fn new(sort: Sort, text: &str, extent: String) -> Self {
        let mut parts = text.splitn(3, '\n').map(str::to_owned);
        let line = parts.next().unwrap_or_default();
        let cause = parts.next().unwrap_or_default();
        Self { sort, line, extent, cause, diff: parts.next().unwrap_or_default() }
    }
}

pub(super) fn max_names(sort: Sort, names_all: bool) -> usize {
    match sort {
        _ if names_all => usize::MAX,
        Sort::Attention | Sort::Release | Sort::Recreation => MANY_NAMES,
        _ => FEW_NAMES,
    }
}

pub(super) fn is_folded(sort: Sort) -> bool {
    matches!(sort, Sort::UpToDate | Sort::AsBefore | Sort::Left(_))
}

/// A sort, a planner and a template.
type GroupKey<'a> = (Sort, &'a str, String);

/// The namespaces of each group. Of each sort, the largest group comes first.
fn members_of_groups<'a>(entries: &[&'a Entry]) -> Vec<(GroupKey<'a>, BTreeSet<&'a str>)> {
    let texts: Vec<(String, &str)> = entries.iter().map(|entry| (entry.text(), entry.namespace.as_str())).collect();
    let mut members: BTreeMap<GroupKey<'a>, BTreeSet<&'a str>> = BTreeMap::new();
    for (&entry, template) in entries.iter().zip(template::shared(&texts)) {
        members.entry((entry.sort, &entry.planner, template)).or_default().insert(&entry.namespace);
    }
    let mut groups = Vec::from_iter(members);
    groups.sort_by_key(|((sort, ..), namespaces)| (*sort, Reverse(namespaces.len())));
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
        let place = place(&namespaces.iter().copied().collect(), FEW_NAMES);
        lines.push(folded_line(planner, sort, is_target, namespaces.len(), &place));
    }
    lines
}

/// `team: 5 subjects NotSelected, in 5 namespaces (a, b, c and 2 more)`
pub(super) fn folded_line(planner: &str, sort: Sort, is_target: bool, count: usize, place: &str) -> String {
    let state = match sort {
        Sort::Left(reason) => reason.into(),
        Sort::AsBefore => "as before",
        _ => "up to date",
    };
    format!("{planner}: {} {state}, {place}", counted(count, if is_target { "target" } else { "subject" }))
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
