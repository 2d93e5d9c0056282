//! Puts together the entries that differ at most by the names of their namespace and their cluster.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::extent::Extent;
use crate::cli::report::grouping::{FEW_NAMES, Group, Grouped, folded_line, is_folded, max_names};
use crate::cli::report::{Entry, Sort};
use crate::cli::{counted, template};
use crate::protocol::Reason;

/// Of one planner's groups of one sort, so many are shown, and the others are counted.
const MAX_GROUPS: usize = 10;

/// A name that is left open in a text. No text has the markers, since control characters are escaped.
#[derive(Clone, Copy)]
enum Blank {
    Namespace,
    Cluster,
}

impl Blank {
    fn marker(self) -> &'static str {
        match self {
            Self::Namespace => "\u{1}",
            Self::Cluster => "\u{2}",
        }
    }

    fn leave_open(self, text: &str, name: &str) -> String {
        template::fill(&template::of(text, name), self.marker())
    }

    /// One name that fills it, and another if there is one.
    fn samples(self, extent: &Extent) -> Vec<&str> {
        let mut names: Box<dyn Iterator<Item = &str>> = match self {
            Self::Namespace => Box::new(extent.namespaces()),
            Self::Cluster => Box::new(extent.clusters()),
        };
        let first = names.next();
        first.into_iter().chain(names.find(|name| Some(*name) != first)).collect()
    }

    fn show(self, text: &str, extent: &Extent) -> String {
        let name = match (&self.samples(extent)[..], self) {
            ([only], _) => only,
            (_, Self::Namespace) => "<namespace>",
            (_, Self::Cluster) => "<cluster>",
        };
        text.replace(self.marker(), name)
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey {
    sort: Sort,
    planner: String,
    /// With its blanks open.
    text: String,
}

#[derive(Default)]
pub struct Groups {
    shown: BTreeMap<GroupKey, Extent>,
    /// By planner, sort, and whether they are targets.
    folded: BTreeMap<(String, Sort, bool), Extent>,
}

impl Groups {
    pub fn add(&mut self, cluster: &Arc<str>, entry: &Entry) {
        // What is held here may be held only because of what the topic lacks, so it must not pass for unchanged.
        let sort = if entry.sort == Sort::Left(Reason::Held) { Sort::Unknown } else { entry.sort };
        let planner = entry.planner.clone();
        let extent = if sort == Sort::Heading {
            return;
        } else if is_folded(sort) {
            self.folded.entry((planner, sort, entry.is_target)).or_default()
        } else {
            let text = Blank::Namespace.leave_open(&entry.text(), &entry.namespace);
            self.shown.entry(GroupKey { sort, planner, text: Blank::Cluster.leave_open(&text, cluster) }).or_default()
        };
        extent.add(cluster, &entry.namespace);
    }

    /// A namespace or a cluster that is named like a word of the text has had that word left open by mistake.
    pub fn merge_namesakes(&mut self) {
        for blank in [Blank::Cluster, Blank::Namespace] {
            let groups = std::mem::take(&mut self.shown);
            let mut samples = Vec::new();
            let mut first_samples = Vec::new();
            for (key, extent) in &groups {
                first_samples.push(samples.len());
                samples.extend(
                    blank.samples(extent).into_iter().map(|name| (key.text.replace(blank.marker(), name), name)),
                );
            }
            let templates = template::shared(&samples);
            for ((key, extent), first) in groups.iter().zip(first_samples) {
                let is_in_doubt = blank.samples(extent).len() == 1;
                let text =
                    if is_in_doubt { template::fill(&templates[first], blank.marker()) } else { key.text.clone() };
                let key = GroupKey { sort: key.sort, planner: key.planner.clone(), text };
                self.shown.entry(key).or_default().merge(extent);
            }
        }
    }

    pub fn problems(&self) -> usize {
        self.shown.iter().filter(|(key, _)| key.sort == Sort::Attention).map(|(_, extent)| extent.count).sum()
    }

    pub fn grouped(&self, is_verbose: bool) -> Grouped {
        let mut largest_first: Vec<(&GroupKey, &Extent)> = self.shown.iter().collect();
        largest_first.sort_by_key(|(key, extent)| (key.sort, &key.planner, Reverse(extent.count)));
        let mut grouped = Grouped::default();
        for alike in largest_first.chunk_by(|(a, _), (b, _)| (a.sort, &a.planner) == (b.sort, &b.planner)) {
            let GroupKey { sort, planner, .. } = alike[0].0;
            let section = match sort {
                Sort::Attention => &mut grouped.attention,
                Sort::Release => &mut grouped.releases,
                Sort::Unknown => &mut grouped.unknown,
                _ => &mut grouped.changes,
            };
            let group = |text: &str, extent: &Extent| {
                let place = extent.describe(max_names(*sort, is_verbose));
                Group::new(*sort, text, if planner.is_empty() { place } else { format!("{planner}, {place}") })
            };
            // What no planner says is about whole clusters, and each of those has to be named.
            let is_cut = !is_verbose && !planner.is_empty() && alike.len() > MAX_GROUPS + 1;
            let (shown, others) = alike.split_at(if is_cut { MAX_GROUPS } else { alike.len() });
            for (key, extent) in shown {
                section.push(group(&Blank::Cluster.show(&Blank::Namespace.show(&key.text, extent), extent), extent));
            }
            if is_cut {
                let mut rest = Extent::default();
                for (_, extent) in others {
                    rest.merge(extent);
                }
                section.push(group(
                    &format!("... and {}; --verbose shows them", counted(others.len(), "more group")),
                    &rest,
                ));
            }
        }
        for ((planner, sort, is_target), extent) in &self.folded {
            let place = extent.describe(if is_verbose { usize::MAX } else { FEW_NAMES });
            grouped.unchanged.push(folded_line(planner, *sort, *is_target, extent.count, &place));
        }
        grouped
    }
}
