//! Where in a fleet something holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use compact_str::CompactString;

use crate::cli::report::grouping::place;

#[derive(Default)]
pub struct Extent {
    /// The namespaces of each cluster. The empty name stands for the cluster itself.
    places: BTreeMap<Arc<str>, BTreeSet<CompactString>>,
    /// How many subjects or targets it is about.
    pub count: usize,
}

impl Extent {
    pub fn add(&mut self, cluster: &Arc<str>, namespace: &str) {
        self.places.entry(cluster.clone()).or_default().insert(namespace.into());
        self.count += 1;
    }

    pub fn merge(&mut self, other: &Self) {
        for (cluster, namespaces) in &other.places {
            self.places.entry(cluster.clone()).or_default().extend(namespaces.iter().cloned());
        }
        self.count += other.count;
    }

    pub fn clusters(&self) -> impl ExactSizeIterator<Item = &str> {
        self.places.keys().map(|cluster| &**cluster)
    }

    /// A name comes once for each cluster that has it.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.places.values().flatten().map(CompactString::as_str)
    }

    /// `in 12,000 namespaces of 400 clusters (a, b, c and 397 more)`. With no limit, the namespaces are named too.
    pub fn describe(&self, max_names: usize) -> String {
        let clusters = self.places.len();
        let namespaces = self.namespaces().filter(|name| !name.is_empty()).count();
        let named = || names(self.clusters(), max_names);
        if clusters == 1 && namespaces == 0 {
            format!("in the cluster {}", named())
        } else if clusters == 1 {
            format!("{} of the cluster {}", place(&self.namespaces().collect(), max_names), named())
        } else if namespaces == 0 {
            format!("in {} clusters ({})", with_commas(clusters), named())
        } else {
            let named = if max_names == usize::MAX { self.every_place() } else { named() };
            let plural = if namespaces == 1 { "" } else { "s" };
            format!("in {} namespace{plural} of {} clusters ({named})", with_commas(namespaces), with_commas(clusters))
        }
    }

    fn every_place(&self) -> String {
        let of_cluster = |(cluster, namespaces): (&Arc<str>, &BTreeSet<CompactString>)| {
            let shown = namespaces.iter().map(|name| if name.is_empty() { "the cluster" } else { name.as_str() });
            format!("{cluster}: {}", names(shown, usize::MAX))
        };
        self.places.iter().map(of_cluster).collect::<Vec<_>>().join("; ")
    }
}

/// `a, b, c and 397 more`
pub fn names<'a>(all: impl ExactSizeIterator<Item = &'a str>, max: usize) -> String {
    let more = all.len().saturating_sub(max);
    let shown = all.take(max).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {} more", with_commas(more)) }
}

/// `12,000`
fn with_commas(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", with_commas(number / 1000), number % 1000) }
}
