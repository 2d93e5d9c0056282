//! The commands, their flags, and the environment variables that stand in for flags.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::path::Path;

use super::comparison::assert_as_recorded;
use super::current_build;
use super::files::Observed;
use crate::support::*;

pub fn observe(binary: &Path) -> Vec<Observed> {
    let mut facts = variables(binary);
    add_command(binary, &[], &mut facts);
    vec![Observed::facts("commands.txt", facts)]
}

/// Adds what the help says of this command and of those under it.
fn add_command(binary: &Path, command: &[&str], facts: &mut BTreeSet<String>) {
    let help = Chandler::at(binary, &[command, &["-h"]].concat()).run().ok();
    let name = [&["chandler"], command].concat().join(" ");
    for (subcommand, _) in entries(&help, "Commands:") {
        if subcommand != "help" {
            add_command(binary, &[command, &[subcommand]].concat(), facts);
        }
    }
    for (usage, description) in [entries(&help, "Arguments:"), entries(&help, "Options:")].concat() {
        facts.insert(format!("{name} {usage}"));
        for default in bracketed(&description, "default") {
            facts.insert(format!("{name} {usage} defaults to {default}"));
        }
        for value in bracketed(&description, "possible values").flat_map(|values| values.split(", ")) {
            facts.insert(format!("{name} {usage} takes {value}"));
        }
    }
    facts.insert(name);
}

/// The two columns under one heading of a help text. A description can start on the line below its flag.
fn entries<'a>(help: &'a str, heading: &str) -> Vec<(&'a str, String)> {
    let lines = help.lines().skip_while(|line| *line != heading).skip(1).take_while(|line| !line.is_empty());
    let mut entries: Vec<(&str, String)> = Vec::new();
    for line in lines {
        if line.starts_with("        ") {
            entries.last_mut().unwrap().1 += line;
        } else {
            let (usage, description) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
            entries.push((usage, description.to_owned()));
        }
    }
    entries
}

/// The values of each `[label: value]`.
fn bracketed<'a>(description: &'a str, label: &'a str) -> impl Iterator<Item = &'a str> {
    description.split('[').filter_map(move |part| part.split_once(']')?.0.strip_prefix(label)?.strip_prefix(": "))
}

/// A variable counts as read if the worker refuses a bad value of it by name.
fn variables(binary: &Path) -> BTreeSet<String> {
    // A worker that ignores the variable fails on this port, and does not run for ever.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let mut facts = BTreeSet::new();
    for variable in ["PORT", "K_SINK", "K_CA_CERTS", "K_CE_OVERRIDES"] {
        let mut args = vec!["serve", "--ops-listen", &address];
        if variable != "PORT" {
            args.extend(["--listen", &address]);
        }
        let worker = Chandler::at(binary, &args).env("K_SINK", format!("http://{address}/"));
        let finished = worker.env(variable, "nonsense").run();
        if finished.status == 2 && finished.stderr.contains(variable) {
            facts.insert(format!("chandler serve reads ${variable}"));
        }
    }
    facts
}

#[test]
fn every_released_command_flag_default_and_variable_is_still_offered() {
    assert_as_recorded(&observe(current_build()));
}
