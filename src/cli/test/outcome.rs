//! Plans one case, as `plan` would plan a file of its objects.

use std::time::Instant;

use serde_json::Value;

use super::file::{Case, TestFile};
use super::verdicts::GivenVerdict;
use crate::cli::load::{implied_namespaces, needs_other_kinds};
use crate::cli::note;
use crate::engine::{Engine, Input, Setup};
use crate::intake::files::{ChosenBy, FileReader, Found};
use crate::object::Change;
use crate::policy::{ConfigError, Source, merge_over, rule_objects_in};
use crate::settings::Access;

pub struct Outcome {
    /// The claimed objects and entities, whole.
    pub objects: Vec<Value>,
    pub verdicts: Vec<GivenVerdict>,
}

impl Outcome {
    /// `file` is what `source` says.
    pub fn of(config: &Source, source: &Source, file: &TestFile, case: &Case) -> Result<Self, ConfigError> {
        // A file of Rule objects is tested under the default config.
        let rule_objects = rule_objects_in(config)?;
        let name = &config.name;
        let config = if config.has_only_rule_objects() { &Source::for_rule_objects() } else { config };
        let mut parsed = config.parse()?;
        for (name, value) in file.vars.iter().chain(&case.vars).flatten() {
            merge_over(parsed.settings.vars.entry(name).or_insert(Value::Null), value.clone());
        }
        let now = Instant::now();
        let mut engine = Engine::new(Setup::of_file(&parsed, config)?, Access::None, now);
        engine.prepare_for_files(now);
        engine.observe_as_fact(rule_objects.into_iter().map(|rule| Change::Seen(rule).into()).collect(), now);
        if let Some((_, flaw)) = engine.setup().invalid_rule_objects().next() {
            return Err(ConfigError(format!("{name}: {flaw}")));
        }
        let before = engine.setup().clone();
        load_objects(&mut engine, &source.name, case, now)?;
        if needs_other_kinds(&before, engine.setup()) {
            load_objects(&mut engine, &source.name, case, now)?;
        }
        if let Some((_, flaw)) = engine.setup().invalid_rule_objects().next() {
            return Err(source.error(flaw));
        }
        engine.step(Input::Replayed, now);

        let world = engine.world();
        let entities = world.plans.entities.winners().map(|winner| winner.claim.body.content());
        let objects = world.plans.winners().map(|winner| winner.claim.object()).chain(entities).collect();
        let mut claimants: Vec<_> = world.plans.subjects().map(|(claimant, _)| claimant).collect();
        claimants.sort();
        let verdicts = claimants
            .into_iter()
            .map(|claimant| GivenVerdict { claimant: claimant.clone(), verdict: world.explain(claimant) })
            .collect();
        Ok(Self { objects, verdicts })
    }
}

fn load_objects(engine: &mut Engine, file_name: &str, case: &Case, now: Instant) -> Result<(), ConfigError> {
    let mirrored = engine.world().mirror.kinds().clone();
    let kinds = engine.setup().kinds_read();
    let mut observations = Vec::new();
    let mut faults = Vec::new();
    let take = |found| match found {
        Found::Document(intake) => observations.extend(intake.observations),
        Found::Fault(fault) => faults.push(fault),
        Found::Remark(remark) => note(remark),
    };
    let mut reader = FileReader::new(&kinds, "default", take).with_targets_of(&mirrored);
    for object in &case.objects {
        // The empty lines put the object on its own line of the test file, which a fault then names.
        let text = "\n".repeat(object.line.saturating_sub(1)) + &object.value.to_string();
        reader.read(file_name, text.as_bytes(), ChosenBy::Name);
    }
    let mentioned = reader.finish();
    if let Some(fault) = faults.into_iter().next() {
        return Err(ConfigError(fault));
    }
    engine.observe_as_fact(observations, now);
    engine.observe_as_fact(implied_namespaces(engine.world().mirror, &mentioned), now);
    Ok(())
}
