//! Runs `docs/tutorial.md` in one shell, as a reader would. An `sh` block has to succeed. In a `console` block, each
//! command also has to print what follows it. Only the ports differ from the page.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::support::*;

/// What the shell prints after each step.
const DONE: &str = "--- step done ---\n";

struct Step {
    script: String,
    /// The output, if the page shows it.
    shown: Option<String>,
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", script) => steps.push(Step { script: script.to_owned(), shown: None }),
            ("console", session) => {
                for line in session.split_inclusive('\n') {
                    match line.strip_prefix("$ ") {
                        Some(script) => steps.push(Step { script: script.to_owned(), shown: Some(String::new()) }),
                        None => steps.last_mut().unwrap().shown.as_mut().unwrap().push_str(line),
                    }
                }
            }
            (language, _) => panic!("a block of {language:?} would not be checked"),
        }
    }
    steps
}

fn with_free_ports(page: &str) -> String {
    let mut ports = BTreeMap::new();
    let mut parts = page.split("127.0.0.1:");
    let mut text = parts.next().unwrap().to_owned();
    for part in parts {
        let (port, rest) = part.split_at(part.find(|c: char| !c.is_ascii_digit()).unwrap());
        text += &format!("127.0.0.1:{}{rest}", ports.entry(port).or_insert_with(free_port));
    }
    text
}

/// A shell that leads a process group, so that its servers end with it.
struct Shell(Process);

impl Drop for Shell {
    fn drop(&mut self) {
        let kill = format!("kill -KILL -- -{}", self.0.child.id());
        let _ = Command::new("bash").args(["-c", &kill]).stderr(Stdio::null()).status();
    }
}

#[test]
fn the_tutorial_runs_and_prints_what_it_shows() {
    let page = std::fs::read_to_string(in_repository("docs/tutorial.md")).unwrap();
    // What comes before installs the programs, as `integration/run` has done.
    let (_, page) = page.split_once("\n## 1. ").unwrap();
    let steps = steps(&with_free_ports(page));
    let script: String = steps.iter().map(|step| format!("{}echo '{}'\n", step.script, DONE.trim_end())).collect();

    let home = TempDir::new().unwrap();
    let kubernetes =
        std::env::var("CHANDLER_TEST_KUBERNETES").expect("the servers are missing: run the tests with integration/run");
    let chandler = Path::new(env!("CARGO_BIN_EXE_chandler")).parent().unwrap().display();
    let mut bash = Command::new("bash");
    bash.args(["--norc", "-e", "-o", "pipefail", "-c", &format!("exec >&2\n{script}")]);
    bash.env_clear().env("HOME", home.path());
    bash.env("PATH", format!("{chandler}:{kubernetes}:{}", std::env::var("PATH").unwrap()));
    bash.current_dir(&home).stdin(Stdio::null()).process_group(0);
    let mut shell = Shell(Process::spawn(&mut bash, home.path().join("shell.log")));

    let mut differences = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let printed = found(&format!("this ends:\n{}", step.script), || {
            let has_ended = shell.0.child.try_wait().unwrap().is_some();
            let log = shell.0.log();
            let printed = log.split_inclusive(DONE).nth(index).and_then(|output| output.strip_suffix(DONE));
            assert!(printed.is_some() || !has_ended, "this failed:\n{}\n{log}", step.script);
            printed.map(str::to_owned)
        });
        if let Some(shown) = &step.shown
            && *shown != printed
        {
            differences.push(format!("$ {}The page shows:\n{shown}It printed:\n{printed}", step.script));
        }
    }
    assert!(differences.is_empty(), "docs/tutorial.md is out of date:\n\n{}", differences.join("\n"));
}
