//! What `chandler plan` prints for the captures, the demo and the recorded installation's subjects.

use std::path::Path;

use super::comparison::assert_as_recorded;
use super::current_build;
use super::files::{self, Observed};
use super::installation::Inputs;
use crate::support::*;

const CLAIMS: [&str; 3] = ["-o text", "-o json", "-o yaml"];
const CATALOG: [&str; 3] = ["--catalog -o text", "--catalog -o json", "--catalog -o yaml"];

const CAPTURES: [&str; 10] = [
    "final.json",
    "apiserversource-resource.jsonl",
    "apiserversource-resource.http.jsonl",
    "apiserversource-reference.http.jsonl",
    "audit.jsonl",
    "audit-webhook",
    "audit-metadata-level.jsonl",
    "audit-truncated.jsonl",
    "watch",
    "watch-expired.jsonl",
];

pub fn observe(binary: &Path) -> Vec<Observed> {
    let mut captures = String::new();
    for input in CAPTURES {
        let output = transcript(&CLAIMS, input, |args| Chandler::at(binary, &[args, &[&capture(input)]].concat()));
        captures += &output.replace(&capture(""), "");
    }
    let final_state = capture("final.json");
    captures += &transcript(&CATALOG, "final.json", |args| Chandler::at(binary, &[args, &[&final_state]].concat()));

    let on_demo = |args: &[&str]| {
        Chandler::at(binary, args)
            .file("cluster.yaml", files::read("inputs/demo/cluster.yaml"))
            .file("events.yaml", files::read("inputs/demo/events.yaml"))
    };
    let mut demo = String::new();
    for (formats, input) in [
        (CLAIMS, "cluster.yaml"),
        (CLAIMS, "events.yaml"),
        (CLAIMS, "cluster.yaml events.yaml"),
        (CATALOG, "cluster.yaml events.yaml"),
    ] {
        demo += &transcript(&formats, input, |args| on_demo(&[args, &words(input)].concat()));
    }

    let inputs = Inputs::start();
    let installation = transcript(&["-o text", "-o yaml"], "subjects.yaml", |args| {
        Chandler::at(binary, &[args, &["subjects.yaml"]].concat())
            .config(&inputs.read("config.yaml"))
            .file("subjects.yaml", inputs.read("subjects.yaml"))
    });
    vec![
        Observed::text("plan/captures.txt", captures),
        Observed::text("plan/demo.txt", demo),
        Observed::text("plan/installation.txt", installation),
    ]
}

fn words(text: &str) -> Vec<&str> {
    text.split(' ').collect()
}

/// For each format: the command, its stdout, its stderr and its exit status. `command` adds the input.
fn transcript(formats: &[&str], input: &str, command: impl Fn(&[&str]) -> Chandler) -> String {
    let mut text = String::new();
    for format in formats {
        let finished = command(&words(&format!("plan {format}"))).run();
        text += &format!("$ chandler plan {format} {input}\n");
        // The release did not have this finding.
        text.extend(finished.stdout.split_inclusive('\n').filter(|line| !line.contains(": Unproduced. ")));
        // Only a slow machine prints its progress, and the release passed files over without a note.
        let is_kept = |line: &&str| !line.ends_with("records so far") && !line.starts_with("note: passed over");
        for line in finished.stderr.lines().filter(is_kept) {
            text += &format!("stderr: {line}\n");
        }
        text += &format!("exit {}\n", finished.status);
    }
    text
}

#[test]
fn plan_prints_what_the_release_printed() {
    assert_as_recorded(&observe(current_build()));
}
