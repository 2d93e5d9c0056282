//! Tables that are written by hand, but whose names are the code's. No command prints them, so the source is read.

use std::collections::BTreeSet;

use super::*;

/// The code spans in the first column of a section's tables.
fn names_under<'a>(page: &'a str, heading: &str) -> BTreeSet<&'a str> {
    let rows = between(page, &format!("\n## {heading}\n"), "\n## ").lines();
    let cells = rows.filter_map(|row| row.strip_prefix('|')?.split('|').next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}

/// `monitoring` checks the other direction: that the page has every metric of a real scrape.
#[test]
fn the_code_has_every_metric_on_the_page() {
    let files = walkdir::WalkDir::new(in_repository("src")).into_iter().map(|entry| entry.unwrap().into_path());
    let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let source: String = files.map(|path| std::fs::read_to_string(path).unwrap()).collect();

    let page = read("docs/monitoring.md");
    for name in &names_under(&page, "Metrics") | &names_under(&page, "A hub") {
        // Counters and histograms get their suffix when they are registered.
        let stem = name.trim_end_matches("_total").trim_end_matches("_seconds");
        let is_registered = [name, stem].iter().any(|name| source.contains(&format!("\"{name}\"")));
        assert!(is_registered, "no metric is called {name}: rename or remove its row in docs/monitoring.md");
    }
}
