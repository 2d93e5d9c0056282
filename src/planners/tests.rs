//! Each file in `fixtures/` is a list of cases: a config and objects in, claims and verdicts out, compared whole.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::Value;

use crate::engine::{Engine, Input, Setup};
use crate::intake::files::{ChosenBy, FileReader, Found};
use crate::policy::Source;
use crate::settings::Access;
use crate::syntax::yaml;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    #[serde(default)]
    config: Value,
    objects: Vec<Value>,
    claims: Vec<Value>,
    /// By `planner: subject`. The reason, and optionally `: ` and a part of the message.
    verdicts: BTreeMap<String, String>,
    /// Subjects whose targets are held.
    #[serde(default)]
    held: Vec<String>,
}

fn check(case: Case) {
    let setup = Setup::load(&Source { name: case.name.clone(), text: case.config.to_string() }).unwrap();
    let now = Instant::now();
    let name = &case.name;
    let mut engine = Engine::new(setup.clone(), Access::None, now);
    let take = |found| match found {
        Found::Document(intake) => _ = engine.observe_as_fact(intake.observations, now),
        Found::Fault(fault) => panic!("{fault}"),
        Found::Remark(_) => {}
    };
    FileReader::new(&setup.kinds, "default", take).read(
        name,
        Value::from(case.objects).to_string().as_bytes(),
        ChosenBy::Name,
    );
    engine.step(Input::Replayed, now);

    let world = engine.world();
    assert_eq!(world.plans.winners().map(|winner| winner.claim.object()).collect::<Vec<_>>(), case.claims, "{name}");
    let verdicts = world.plans.subjects().map(|(claimant, _)| {
        let who = format!("{}: {}", claimant.planner, claimant.subject);
        let verdict = world.explain(claimant);
        let quoted = case.verdicts.get(&who).and_then(|expected| expected.split_once(": ")).map(|(_, part)| part);
        let shown = quoted.map(|part| if verdict.message.contains(part) { part } else { &verdict.message });
        (who, verdict.reason.to_string() + &shown.map(|part| format!(": {part}")).unwrap_or_default())
    });
    assert_eq!(verdicts.collect::<BTreeMap<_, _>>(), case.verdicts, "{name}");
    let mut held: Vec<String> =
        world.plans.held_subjects().iter().map(|claimant| claimant.subject.to_string()).collect();
    held.sort();
    assert_eq!(held, case.held, "{name}");
}

#[test]
fn every_fixture_gives_exactly_its_claims_and_verdicts() {
    let files: Vec<_> =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/planners/fixtures")).unwrap().collect();
    assert!(!files.is_empty());
    for file in files {
        let cases = yaml::parse(&std::fs::read_to_string(file.unwrap().path()).unwrap()).unwrap();
        for case in serde_json::from_value::<Vec<Case>>(cases).unwrap() {
            check(case);
        }
    }
}
