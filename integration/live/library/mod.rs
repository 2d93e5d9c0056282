//! The rules in `config/library/`. Each file has a case in `cases/`, except `team.yaml`, which has `team.rs`.

mod case;
mod team;
mod upkeep;

use std::collections::BTreeSet;

use super::*;

const LIBRARY: &str = "config/library";
const CASES: &str = "integration/live/library/cases";
/// A worker with these has no rules, and no permission that could stand in for one that a rule needs.
const SETTINGS: &str =
    "cluster: {access: write}\nbrokers: {enabled: false}\nexports: {enabled: false}\ncatalog: {enabled: false}\n";

/// The names of a folder's YAML files, without the extension. Those of `chandler test` are left out.
fn names_in(folder: &str) -> BTreeSet<String> {
    let files = std::fs::read_dir(in_repository(folder)).unwrap().map(|entry| entry.unwrap().file_name());
    let names = files.filter_map(|file| Some(file.to_str()?.strip_suffix(".yaml")?.to_owned()));
    names.filter(|name| !name.ends_with(".test")).collect()
}

fn read(folder: &str, name: &str) -> String {
    std::fs::read_to_string(in_repository(folder).join(format!("{name}.yaml"))).unwrap()
}

/// Whether `live` has all that `wanted` has. The API server may have added keys, except to a map that is to be empty.
fn includes(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (Value::Object(_), Value::Object(members)) if !members.is_empty() => {
            members.iter().all(|(key, member)| includes(&live[key], member))
        }
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(live, wanted)| includes(live, wanted))
        }
        _ => live == wanted,
    }
}

/// Waits until the object includes `wanted`, and returns it.
#[track_caller]
fn comes_to_include(bed: &Bed, path: &str, wanted: &Value) -> Value {
    found(&format!("{path} includes {wanted}"), || bed.cluster.get(path).filter(|live| includes(live, wanted)))
}

/// Nothing is left to write, and no verdict needs attention.
#[track_caller]
fn assert_at_rest(bed: &Bed, worker: &Server, config: &str) {
    worker.settles();
    let plan = bed.command(&["plan", "--live", "--strict"], config);
    let counts = plan.stdout.lines().last().unwrap_or_default().replace("up to date", "");
    assert!(plan.status == 0 && !counts.contains(" to "), "{}{}", plan.stdout, plan.stderr);
}

#[test]
fn every_file_of_the_library_has_a_case_and_is_in_the_manual() {
    let mut tested: BTreeSet<String> = names_in(CASES).iter().map(|name| case::file_of(name).to_owned()).collect();
    tested.insert(team::FILE.to_owned());
    assert_eq!(tested, names_in(LIBRARY));
    let manual = std::fs::read_to_string(in_repository("docs/rules.md")).unwrap();
    for name in tested {
        assert!(manual.contains(&format!("(../{LIBRARY}/{name}.yaml)")), "{name}");
    }
}

#[test]
fn the_whole_library_loads_as_one_folder_without_a_warning() {
    let mut command = Chandler::new(&["manifests", "-c", "config", "rbac"])
        .file("config/settings.yaml", format!("{SETTINGS}vars: {{since: ''}}"));
    for name in names_in(LIBRARY) {
        command = command.file(&format!("config/{name}.yaml"), read(LIBRARY, &name));
    }
    let Finished { status, stderr, .. } = command.run();
    assert_eq!((status, stderr.as_str()), (0, ""));
}
