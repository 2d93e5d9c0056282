//! The README and `docs/`, checked against the binary and the source. `live::tutorial` runs the tutorial.

mod commands;
mod config;
mod links;
mod metrics;
mod verdicts;

use crate::support::*;

fn read(path: &str) -> String {
    std::fs::read_to_string(in_repository(path)).unwrap()
}

/// The text after the first `start`, up to the next `end`.
fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = text.split_once(start).unwrap_or_else(|| panic!("found no {start:?}"));
    rest.split_once(end).unwrap_or_else(|| panic!("found no {end:?} after {start:?}")).0
}

/// Ends the part of a reference page that is written by hand.
const GENERATED: &str =
    "<!-- The rest is generated. To renew it: CHANDLER_RENEW=1 cargo test --test integration the_page_of -->\n";

#[track_caller]
fn assert_current(path: &str, generated: &str) {
    let page = read(path);
    let (introduction, _) = page.split_once(GENERATED).unwrap_or_else(|| panic!("{path} lacks {GENERATED}"));
    let current = format!("{introduction}{GENERATED}{generated}");
    if std::env::var_os("CHANDLER_RENEW").is_some() {
        return std::fs::write(in_repository(path), current).unwrap();
    }
    assert!(
        page == current,
        "{path} is out of date. Renew it with `CHANDLER_RENEW=1 cargo test --test integration the_page_of`\n{}",
        similar::TextDiff::from_lines(&page, &current).unified_diff()
    );
}

#[test]
fn the_readme_shows_the_plan_of_its_rule() {
    let readme = read("README.md");
    let block = |language: &str| readme.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap();
    let (command, shown) = block("console").split_once('\n').unwrap();
    assert_eq!(command, "$ kubectl get namespaces quiet shop -o yaml | chandler plan -c team.yaml");

    let namespaces = "{apiVersion: v1, kind: Namespace, metadata: {name: quiet}}\n---\n\
                      {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: team}}}\n";
    let plan = Chandler::new(&["plan", "-c", "team.yaml"]).file("team.yaml", block("yaml"));
    assert_eq!(plan.run_with(namespaces.as_bytes()).ok(), shown);
}
