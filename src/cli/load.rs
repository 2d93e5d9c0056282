//! Loads the files that `plan` is given into an engine.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::json;

use super::counted;
use super::plan::PlanOptions;
use crate::disk::read_inputs;
use crate::engine::{Engine, Input};
use crate::intake::files::{FileReader, Found};
use crate::mirror::Mirror;
use crate::object::{Change, Key, Kind, Kinds, Object, Observation};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);
/// Planning once for many records saves planning states that the next record replaces.
const STEP_SIZE: usize = 1000;

/// Feeds the files in, and returns how many records were bad. `clock` paces the progress lines that go to `note`.
pub fn load_inputs(
    engine: &mut Engine,
    options: &PlanOptions,
    mut clock: impl FnMut() -> Instant,
    mut note: impl FnMut(String),
) -> usize {
    let mirrored = engine.world().mirror.kinds().clone();
    let kinds = if options.live { Kinds::clone(&mirrored) } else { engine.setup().kinds_read() };
    let mut records = 0_usize;
    let mut faults = 0;
    let mut hints = 0;
    let mut batch = Vec::new();
    let mut components = Vec::new();
    let mut progress_at = clock() + PROGRESS_EVERY;
    let default_namespace = options.namespace.as_ref().map_or("default", |label| &label.0);
    let files = FileReader::new(&kinds, default_namespace, |found| match found {
        Found::Fault(fault) => {
            faults += 1;
            note(fault);
        }
        Found::Remark(remark) => note(remark),
        Found::Document(intake) => {
            records += 1;
            hints += intake.observations.iter().filter(|observation| is_hint(observation)).count();
            batch.extend(intake.observations);
            components.extend(intake.components);
            if batch.len() >= STEP_SIZE {
                engine.observe_as_fact(std::mem::take(&mut batch), Instant::now());
            }
            let now = clock();
            if now >= progress_at {
                progress_at = now + PROGRESS_EVERY;
                note(format!("read {records} records so far"));
            }
        }
    });
    let mentioned = read_inputs(files.with_targets_of(&mirrored), &options.inputs);
    engine.observe_as_fact(batch, Instant::now());
    if !components.is_empty() {
        engine.step(Input::ComponentsInFile(components), Instant::now());
    }
    engine.observe_as_fact(implied_namespaces(engine.world().mirror, &mentioned), Instant::now());
    if hints > 0 && !options.live && engine.world().mirror.count(Kind::namespace()) == 0 {
        note(format!("note: {} said that something changed, but not to what; add --live", counted(hints, "event")));
    }
    faults
}

fn is_hint(observation: &Observation) -> bool {
    matches!(observation.change, Change::Hint { .. } | Change::KindHint(_))
}

/// Returns a bare Namespace for each one that objects were in and that the input itself left out.
pub fn implied_namespaces(mirror: &Mirror, mentioned: &BTreeSet<String>) -> Vec<Observation> {
    let missing = mentioned.iter().filter(|name| !mirror.has_heard_of(&Key::of_namespace(name)));
    let bare = missing.map(|name| json!({"metadata": {"name": name, "labels": {"kubernetes.io/metadata.name": name}}}));
    bare.filter_map(|value| Object::parse(Kind::namespace(), value).ok())
        .map(|object| Change::Seen(object.into()).into())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::plan::OutputFormat;
    use crate::engine::Setup;
    use crate::policy::Source;
    use crate::settings::Access;

    /// What is said while five records are read, each of which takes this long.
    fn notes(each: Duration) -> Vec<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: a, uid: u}}\n".repeat(5))
            .unwrap();
        let inputs = vec![file.path().to_owned()];
        let options = PlanOptions {
            output: OutputFormat::Text,
            catalog: false,
            live: false,
            strict: false,
            verbose: false,
            service_account: None,
            namespace: None,
            inputs,
        };
        let mut now = Instant::now();
        let mut notes = Vec::new();
        let mut engine = Engine::new(Setup::load(&Source::default()).unwrap(), Access::None, now);
        let clock = || {
            now += each;
            now
        };
        load_inputs(&mut engine, &options, clock, |line| notes.push(line));
        notes
    }

    #[test]
    fn a_long_read_says_how_far_it_is_every_two_seconds_and_a_short_one_says_nothing() {
        assert_eq!(notes(Duration::from_secs(1)), ["read 2 records so far", "read 4 records so far"]);
        assert_eq!(notes(Duration::from_millis(300)), [""; 0]);
    }
}
