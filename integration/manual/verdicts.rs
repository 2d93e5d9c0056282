//! Makes the tables of `docs/verdicts.md` from the doc comments of `Reason`. No command prints those, so the source is
//! read.

use std::collections::BTreeMap;

use super::*;

/// The doc comment of each variant, on one line, by the variant's name.
fn comments(source: &str) -> BTreeMap<&str, String> {
    let mut comments = BTreeMap::new();
    let mut lines = Vec::new();
    for line in between(source, "pub enum Reason {", "\n}").lines().map(str::trim) {
        if let Some(text) = line.strip_prefix("/// ") {
            lines.push(text);
        } else if !line.is_empty() && !line.starts_with("//") {
            let name = line.strip_suffix(',').unwrap_or_else(|| panic!("{line:?} is no plain variant of Reason"));
            assert!(!lines.is_empty(), "give Reason::{name} a doc comment that says what it means");
            comments.insert(name, lines.join(" ").replace('|', "\\|"));
            lines.clear();
        }
    }
    comments
}

#[test]
fn the_page_of_verdicts_is_what_the_source_says() {
    let source = read("src/protocol/verdict.rs");
    let arms = between(&source, "pub fn needs_attention", "\n    }");
    let urgent: Vec<&str> = arms.split(|c: char| !c.is_alphanumeric()).collect();

    let mut attention = "\n| Reason | Meaning | What to do |\n|---|---|---|\n".to_owned();
    let mut others = "\n## The others\n\n| Reason | Meaning |\n|---|---|\n".to_owned();
    for (name, comment) in comments(&source) {
        match (urgent.contains(&name), comment.split_once(" What to do: ")) {
            (true, Some((meaning, advice))) => attention += &format!("| `{name}` | {meaning} | {advice} |\n"),
            (false, None) => others += &format!("| `{name}` | {comment} |\n"),
            (true, None) => panic!("Reason::{name} needs attention, so add \"What to do: ...\" to its doc comment"),
            (false, Some(_)) => panic!("Reason::{name} needs no attention, so its table has no \"What to do\""),
        }
    }
    assert_current("docs/verdicts.md", &(attention + &others));
}
