//! Loads the files that `plan` is given into an engine.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

use serde_json::json;

use super::counted;
use super::plan::PlanOptions;
use crate::disk::Inputs;
use crate::engine::{Engine, Input, Request, Setup};
use crate::intake::files::{FileReader, Found};
use crate::mirror::Mirror;
use crate::object::{Change, Key, Kind, Kinds, Object, Observation};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);
/// Planning once for many records saves planning states that the next record replaces.
const STEP_SIZE: usize = 1000;

/// Whether Rule objects have brought kinds into use since the files were read, so that they have to be read again.
pub fn needs_other_kinds(before: &Setup, after: &Setup) -> bool {
    !after.kinds.listed_otherwise_than(&before.kinds).is_empty()
}

/// Loads the files of one `plan`, a second time if need be.
pub struct Loader<'a> {
    options: &'a PlanOptions,
    inputs: Inputs<'a>,
    /// The faults and remarks of earlier passes, which are not repeated.
    said: HashSet<String>,
    /// How many records were bad.
    pub faults: usize,
}

impl<'a> Loader<'a> {
    pub fn new(options: &'a PlanOptions, setup: &Setup) -> Self {
        let inputs = Inputs::new(&options.inputs, setup.settings.rule_objects.enabled);
        Self { options, inputs, said: HashSet::new(), faults: 0 }
    }

    /// Feeds the files in, and returns the requests that the engine has made for that.
    /// `clock` paces the progress lines that go to `note`.
    pub fn load(
        &mut self,
        engine: &mut Engine,
        mut clock: impl FnMut() -> Instant,
        mut note: impl FnMut(String),
    ) -> Vec<Request> {
        let options = self.options;
        let mirrored = engine.world().mirror.kinds().clone();
        let kinds = if options.live { Kinds::clone(&mirrored) } else { engine.setup().kinds_read() };
        let mut records = 0_usize;
        let mut hints = 0;
        let mut said = Vec::new();
        let mut batch = Vec::new();
        let mut components = Vec::new();
        let mut requests = Vec::new();
        let mut observe = |engine: &mut Engine, observations| {
            let made = engine.observe_as_fact(observations, Instant::now()).requests;
            requests.extend(made);
        };
        let mut progress_at = clock() + PROGRESS_EVERY;
        let default_namespace = options.namespace.as_ref().map_or("default", |label| &label.0);
        let files = FileReader::new(&kinds, default_namespace, |found| match found {
            Found::Fault(line) | Found::Remark(line) if self.said.contains(&line) => {}
            Found::Fault(fault) => {
                self.faults += 1;
                said.push(fault.clone());
                note(fault);
            }
            Found::Remark(remark) => {
                said.push(remark.clone());
                note(remark);
            }
            Found::Document(intake) => {
                records += 1;
                hints += intake.observations.iter().filter(|observation| is_hint(observation)).count();
                batch.extend(intake.observations);
                components.extend(intake.components);
                if batch.len() >= STEP_SIZE {
                    observe(engine, std::mem::take(&mut batch));
                }
                let now = clock();
                if now >= progress_at {
                    progress_at = now + PROGRESS_EVERY;
                    note(format!("read {records} records so far"));
                }
            }
        });
        let mentioned = self.inputs.read(files.with_targets_of(&mirrored));
        self.said.extend(said);
        observe(engine, batch);
        observe(engine, implied_namespaces(engine.world().mirror, &mentioned));
        if !components.is_empty() {
            requests.extend(engine.step(Input::ComponentsInFile(components), Instant::now()).requests);
        }
        if hints > 0 && !options.live && engine.world().mirror.count(Kind::namespace()) == 0 {
            note(format!("note: {} said that something changed, but not to what; add --live", counted(hints, "event")));
        }
        requests
    }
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
            fleet: false,
            previous: None,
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
        Loader::new(&options, engine.setup()).load(&mut engine, clock, |line| notes.push(line));
        notes
    }

    #[test]
    fn a_long_read_says_how_far_it_is_every_two_seconds_and_a_short_one_says_nothing() {
        assert_eq!(notes(Duration::from_secs(1)), ["read 2 records so far", "read 4 records so far"]);
        assert_eq!(notes(Duration::from_millis(300)), [""; 0]);
    }
}
