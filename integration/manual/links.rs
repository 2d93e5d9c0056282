//! Relative links and their anchors, as GitHub resolves them.

use std::path::Path;

use super::*;

/// The lines outside of code blocks.
fn prose(page: &Path) -> Vec<String> {
    let mut is_code = false;
    let mut lines = Vec::new();
    for line in std::fs::read_to_string(page).unwrap().lines() {
        if line.trim_start().starts_with("```") {
            is_code = !is_code;
        } else if !is_code {
            lines.push(line.to_owned());
        }
    }
    lines
}

fn links(page: &Path) -> Vec<String> {
    let mut links = Vec::new();
    for line in prose(page) {
        let without_code: String = line.split('`').step_by(2).collect();
        links.extend(without_code.split("](").skip(1).map(|rest| rest.split(')').next().unwrap().to_owned()));
    }
    links
}

fn has_anchor(page: &Path, anchor: &str) -> bool {
    prose(page).iter().filter(|line| line.starts_with('#')).any(|heading| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "") == anchor
    })
}

fn pages() -> Vec<String> {
    let names = std::fs::read_dir(in_repository("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    names.map(|name| format!("docs/{}", name.display())).filter(|path| path.ends_with(".md")).collect()
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut broken = Vec::new();
    for name in pages().into_iter().chain(["README.md".to_owned()]) {
        let page = in_repository(&name);
        for link in links(&page).into_iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            let resolves = target.exists() && (anchor.is_empty() || has_anchor(&target, anchor));
            if !resolves {
                broken.push(format!("{name}: {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "these links lead nowhere: {broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let linked = links(&in_repository("README.md"));
    let missing: Vec<String> = pages().into_iter().filter(|page| !linked.contains(page)).collect();
    assert!(missing.is_empty(), "add these to the index in README.md: {missing:#?}");
}
