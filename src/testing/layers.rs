//! Imports point one way. A module may name only those that come before it in [`ORDER`], and a pure one does no I/O.

use std::path::Path;

use walkdir::WalkDir;

/// `docs/architecture.md` has each module's job, in this order.
const ORDER: &[&str] = &[
    "panics",
    "syntax",
    "object",
    "drift",
    "protocol",
    "settings",
    "mirror",
    "tracking",
    "planners",
    "policy",
    "catalog",
    "schedule",
    "engine",
    "intake",
    "lead",
    "telemetry",
    "disk",
    "archives",
    "backstage",
    "cluster",
    "kafka",
    "publish",
    "shard",
    "fleet",
    "query",
    "relay",
    "web",
    "cli",
    "testing",
];
/// It and all before it are pure.
const LAST_PURE: &str = "intake";
const NOT_PURE: &[&str] = &["std::fs", "std::net::Tcp", "std::env", "stdin()", "tokio::", "Instant::now", "tracing::"];

/// These carry what `protocol` describes. They come after the engine, and still may not name it.
const CARRIERS: &[&str] = &["archives", "backstage", "cluster", "kafka", "publish"];

fn place_of(module: &str) -> Option<usize> {
    ORDER.iter().position(|name| *name == module)
}

/// What is wrong with one file, whose path is relative to `src`. A test may import whatever it needs.
fn faults_in(path: &Path, text: &str) -> Vec<String> {
    let parts: Vec<&str> = path.iter().map(|part| part.to_str().unwrap().trim_end_matches(".rs")).collect();
    let module = parts[0];
    if module == "main" || module == "testing" || parts.contains(&"tests") {
        return Vec::new();
    }
    let Some(place) = place_of(module) else { return vec![format!("{module} has no place in the order")] };
    // So many `super`s lead from this file to the crate's root.
    let depth = parts.iter().filter(|part| **part != "mod").count();
    let root = "super::".repeat(depth);
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();

    let mut faults = Vec::new();
    for (index, line) in code.lines().enumerate().filter(|(_, line)| !line.trim_start().starts_with("//")) {
        let mut report = |fault: String| faults.push(format!("{}:{}: {fault}", path.display(), index + 1));
        for rest in line.replace(&root, "crate::").split("crate::").skip(1) {
            let named = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            match place_of(named) {
                None => report("name one module after crate::".to_owned()),
                Some(other) if other > place => report(format!("{module} must not import {named}")),
                Some(_) if named == "engine" && CARRIERS.contains(&module) => {
                    report(format!("{module} must import protocol, and not the engine"));
                }
                Some(_) => {}
            }
        }
        if Some(place) <= place_of(LAST_PURE) {
            for name in NOT_PURE.iter().filter(|name| line.contains(*name)) {
                report(format!("{module} is pure, and must not use {name}"));
            }
        }
    }
    faults
}

#[test]
fn every_import_points_the_right_way_and_pure_modules_do_no_io() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let paths = WalkDir::new(&source).into_iter().map(|entry| entry.unwrap().into_path());
    let mut faults = Vec::new();
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")) {
        faults.extend(faults_in(path.strip_prefix(&source).unwrap(), &std::fs::read_to_string(&path).unwrap()));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    for module in ORDER {
        assert!(source.join(module).is_dir() || source.join(format!("{module}.rs")).is_file(), "{module} has gone");
    }
}

#[test]
fn an_import_that_points_the_wrong_way_is_found_however_it_is_written() {
    for (path, text, fault) in [
        ("mirror/a.rs", "use crate::engine::Engine;", "mirror/a.rs:1: mirror must not import engine"),
        ("mirror/a.rs", "\nlet a = crate::web::b();", "mirror/a.rs:2: mirror must not import web"),
        ("mirror/a.rs", "use super::super::cli::run;", "mirror/a.rs:1: mirror must not import cli"),
        ("mirror/mod.rs", "use super::cli::run;", "mirror/mod.rs:1: mirror must not import cli"),
        ("mirror/a.rs", "use crate::{cli, object};", "mirror/a.rs:1: name one module after crate::"),
        (
            "cluster/a.rs",
            "use crate::engine::Input;",
            "cluster/a.rs:1: cluster must import protocol, and not the engine",
        ),
        ("settings/a.rs", "use std::fs::File;", "settings/a.rs:1: settings is pure, and must not use std::fs"),
        ("other/mod.rs", "", "other has no place in the order"),
    ] {
        assert_eq!(faults_in(Path::new(path), text), [fault]);
    }
    assert_eq!(faults_in(Path::new("engine/a.rs"), "use crate::mirror::Mirror;\nuse super::World;"), [""; 0]);
}
