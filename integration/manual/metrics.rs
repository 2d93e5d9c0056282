//! Makes `docs/metrics.md` from the registrations in `src/`. No one scrape has every metric, so the source is read.
//! `monitoring` checks the page against real scrapes.

use std::collections::BTreeMap;

use super::*;

/// Where a registration has its labels.
enum Labels {
    None,
    /// In the argument after the HELP text.
    Argument,
    /// In the list that follows this code.
    After(&'static str),
}

/// Each way to register a metric: the code before its name, its type, and its labels.
const FORMS: &[(&str, &str, Labels)] = &[
    ("counter(", "counter", Labels::Argument),
    ("unlabelled(", "counter", Labels::None),
    ("histogram(registry,", "histogram", Labels::None),
    ("histogram(&registry,", "histogram", Labels::None),
    ("latency(", "histogram", Labels::None),
    ("histogram_options(", "histogram", Labels::After("HistogramVec::new(")),
    ("IntGauge::new(", "gauge", Labels::None),
    ("gauges.set(", "gauge", Labels::None),
    (".set_each(", "gauge", Labels::Argument),
    // A hub's closure for the gauges of each cluster.
    (";set(", "gauge", Labels::After(".set_each(metric,")),
    // The rows of a shard's list of timestamps.
    ("arrived) in [(", "gauge", Labels::None),
    ("),(", "gauge", Labels::None),
];

const SECTIONS: [&str; 4] = ["Every process", "The worker", "The relay", "A hub"];

fn section_of(name: &str) -> &'static str {
    match name.split('_').nth(1).unwrap() {
        "api" | "build" | "config" | "spans" => "Every process",
        "relay" => "The relay",
        "cluster" | "fleet" => "A hub",
        _ => "The worker",
    }
}

/// The code on one line and without comments, so that it does not matter where its lines break.
fn on_one_line(source: &str) -> String {
    let lines = source.lines().map(str::trim).filter(|line| !line.starts_with("//"));
    lines.map(|line| line.trim_end_matches('\\')).collect()
}

/// Splits the next argument off `rest`. A variable stands for the value of its last `let` in `before`.
fn argument<'a>(before: &'a str, rest: &'a str, open: &str, close: &str) -> (&'a str, &'a str) {
    let rest = rest.trim_start_matches([',', ' ', '&']);
    if let Some(literal) = rest.strip_prefix(open) {
        return literal.split_once(close).unwrap();
    }
    let (variable, rest) = rest.split_once(',').unwrap();
    let binding = before.rsplit_once(&format!("let {variable} = {open}"));
    let (_, value) = binding.unwrap_or_else(|| panic!("give a metric a literal in the place of {variable:?}"));
    (value.split_once(close).unwrap().0, rest)
}

/// The full name of each metric that a file registers, and the other cells of its row.
fn registrations(path: &str, code: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    let mut sentences = 0;
    for (quote, _) in code.match_indices('"').step_by(2) {
        let before = code[..quote].trim_end();
        let (text, rest) = code[quote + 1..].split_once('"').unwrap();
        sentences += usize::from(text.ends_with('.'));
        let Some((_, ty, labels)) = FORMS.iter().find(|(start, ..)| before.ends_with(start)) else { continue };
        let suffix = match *ty {
            "counter" => "_total",
            "histogram" => "_seconds",
            _ => "",
        };
        let name = format!("chandler_{}{suffix}", text.trim_start_matches("chandler_"));
        let (help, rest) = argument(before, rest, "\"", "\"");
        assert!(help.ends_with('.'), "{path}: end the HELP text of {name} with a full stop");
        let labels = match labels {
            Labels::None => "",
            Labels::Argument => argument(before, rest, "[", "]").0,
            Labels::After(start) => between(between(code, start, ")"), "[", "]"),
        };
        found.push((name, format!("{ty} | {} | {}", labels.replace('"', "`"), help.replace('|', "\\|"))));
    }
    // In these files only a HELP text ends with a full stop.
    assert_eq!(found.len(), sentences, "{path} has a HELP text that no entry of FORMS finds. Found: {found:#?}");
    found
}

#[test]
fn the_page_of_metrics_is_what_the_source_registers() {
    let mut metrics = BTreeMap::new();
    for entry in walkdir::WalkDir::new(in_repository("src")) {
        let path = entry.unwrap().into_path();
        if path.extension().is_none_or(|extension| extension != "rs") || path.ends_with("tests.rs") {
            continue;
        }
        let code = on_one_line(&std::fs::read_to_string(&path).unwrap());
        if !code.contains("prometheus::") && !code.contains("Gauges") {
            continue;
        }
        for (name, cells) in registrations(&path.display().to_string(), &code) {
            let earlier = metrics.entry(name.clone()).or_insert_with(|| cells.clone());
            assert_eq!(*earlier, cells, "{name} is registered in two ways");
        }
    }

    let mut text = String::new();
    for section in SECTIONS {
        text += &format!("\n## {section}\n\n| Name | Type | Labels | Meaning |\n|---|---|---|---|\n");
        for (name, cells) in metrics.iter().filter(|(name, _)| section_of(name) == section) {
            text += &format!("| `{name}` | {cells} |\n");
        }
    }
    assert_current("docs/metrics.md", &text);
}
