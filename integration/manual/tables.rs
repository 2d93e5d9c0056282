//! Tables that are written by hand, but whose names are the code's. No command prints them, so the source is read.

use std::collections::BTreeSet;

use super::*;

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = text.split_once(start).unwrap_or_else(|| panic!("found no {start:?}"));
    rest.split(end).next().unwrap()
}

/// The code spans in the first column of a section's tables.
fn names_under<'a>(page: &'a str, heading: &str) -> BTreeSet<&'a str> {
    let rows = between(page, &format!("\n## {heading}\n"), "\n## ").lines();
    let cells = rows.filter_map(|row| row.strip_prefix('|')?.split('|').next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}

#[test]
fn the_page_of_verdicts_has_each_reason_in_the_right_table() {
    let source = read("src/protocol/verdict.rs");
    let variants = between(&source, "pub enum Reason {", "\n}").lines().map(str::trim);
    let all: BTreeSet<&str> =
        variants.filter(|line| !line.starts_with("//")).filter_map(|line| line.strip_suffix(',')).collect();
    let arms = between(&source, "pub fn needs_attention", "\n    }").split("Self::").skip(1);
    let urgent: BTreeSet<&str> = arms.map(|arm| arm.split(|c: char| !c.is_alphabetic()).next().unwrap()).collect();

    let page = read("docs/verdicts.md");
    for (heading, reasons) in [("Those that need attention", &urgent), ("The others", &(&all - &urgent))] {
        let listed = names_under(&page, heading);
        let wrong = Vec::from_iter(listed.symmetric_difference(reasons));
        assert!(wrong.is_empty(), "add or remove the rows of {wrong:?} under {heading:?} in docs/verdicts.md");
    }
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
