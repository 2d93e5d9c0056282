//! What operators and tenants write: configs with their templates, and the objects that planners and the catalog read.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use super::*;
use crate::engine::{Engine, Input, Setup};
use crate::intake::files::{ChosenBy, FileReader, Found};
use crate::object::name;
use crate::policy::Source;
use crate::settings::Access;
use crate::syntax::{json, yaml};
use crate::testing::seeds;

pub fn load(config: &str) -> Result<Arc<Setup>, String> {
    Setup::load(&Source { name: "c".into(), text: config.into() }).map_err(|error| error.0)
}

pub fn planned(setup: &Arc<Setup>, objects: &Value) -> Engine {
    let mut engine = Engine::new(setup.clone(), Access::None, Instant::now());
    let now = Instant::now();
    let take = |found| {
        if let Found::Document(intake) = found {
            engine.observe_as_fact(intake.observations, now);
        }
    };
    FileReader::new(&setup.kinds, "default", take).read("f", objects.to_string().as_bytes(), ChosenBy::Name);
    engine.step(Input::Replayed, now);
    engine
}

/// Whatever went in, a claim is one that could be sent, with nothing in it that only we or the API server may set.
pub fn claims(engine: &Engine) -> Vec<Value> {
    let world = engine.world();
    for (claimant, _) in world.plans.subjects() {
        world.explain(claimant);
    }
    let checked = world.plans.winners().map(|winner| {
        let key = &winner.claim.target;
        let object = winner.claim.object();
        assert!(name::is_path_segment(key.name()) && !key.name().is_empty(), "{key}");
        assert!(key.namespace().is_empty() || name::is_dns_label(key.namespace()), "{key}");
        assert!(!world.setup.settings.protected_namespaces.matches(key.home()), "{key}");
        for (field, value) in object["metadata"].as_object().unwrap() {
            let is_texts = value.as_object().is_some_and(|map| map.values().all(Value::is_string));
            let is_allowed =
                matches!(&**field, "name" | "namespace") || (matches!(&**field, "labels" | "annotations") && is_texts);
            assert!(is_allowed, "{object}");
        }
        object
    });
    checked.collect()
}

fn fixtures() -> &'static [Value] {
    static CASES: LazyLock<Vec<Value>> = LazyLock::new(|| {
        let files = [
            include_str!("../../planners/fixtures/brokers.yaml"),
            include_str!("../../planners/fixtures/exports.yaml"),
            include_str!("../../planners/fixtures/pipelines.yaml"),
            include_str!("../../planners/fixtures/rules.yaml"),
        ];
        let mut cases: Vec<Value> =
            files.iter().flat_map(|text| yaml::parse(text).unwrap().as_array().unwrap().clone()).collect();
        let captured: Value =
            serde_json::from_str(include_str!("../../../integration/fixtures/captures/final.json")).unwrap();
        let is_knative = |object: &&Value| json::text(object, "/apiVersion").contains("knative");
        let mesh: Value = json::items(&captured, "/items").iter().filter(is_knative).cloned().collect();
        cases.extend(vec![json!({"objects": mesh}); 4]);
        cases
    });
    &CASES
}

#[rustfmt::skip]
const FIELDS: &[&str] = &[
    "name", "namespace", "labels", "annotations", "finalizers", "metadata", "spec", "status", "address", "url", "ports",
    "port", "kind", "Secret", "Service", "kube-system", "../x", "filters", "cesql", "not", "reference", "http://[::1]:0/",
    "chandler.dev/exports", "chandler.dev/instance", "chandler.dev/owner", "[{kind: Service, name: 1}]", "${object}",
];

#[test]
fn no_object_makes_a_planner_or_the_catalog_give_what_could_not_be_sent() {
    let setups: Vec<_> = fixtures().iter().map(|case| load(&case["config"].to_string()).unwrap()).collect();
    let mut claimed = 0;
    let is_usual = seeds::each(400, |rng| {
        let index = rng.usize(..setups.len());
        let mut objects = fixtures()[index]["objects"].clone();
        for object in members(&mut objects) {
            for _ in 0..rng.u8(..3) {
                mutate_value(rng, object, FIELDS);
            }
        }
        let engine = planned(&setups[index], &objects);
        claimed += claims(&engine).len();
        for (_, entity) in engine.catalog().iter() {
            assert!(
                name::is_entity_ref(&entity.reference) && entity.value()["metadata"]["name"].is_string(),
                "{objects}"
            );
        }
    });
    assert!(!is_usual || claimed > 100, "{claimed}");
}

#[test]
fn a_damaged_config_is_refused_by_name_or_gives_sound_claims() {
    seeds::each(300, |rng| {
        let mut case = pick(rng, fixtures());
        let text = if rng.bool() {
            mutate_value(rng, &mut case["config"], FIELDS);
            case["config"].to_string()
        } else {
            mutate_text(
                rng,
                &[yaml::write(&case["config"])],
                &["${", "}", "\n- ", ": ", "&a ", "*a", "\n---\n", "{}", "*"],
            )
        };
        match load(&text) {
            Ok(setup) => {
                claims(&planned(&setup, &case["objects"]));
            }
            Err(error) => assert!(error.starts_with("c:") && error.len() > 10, "{error}"),
        }
    });
}

fn rendered(template: &str, tenants: &str) -> Result<Vec<Value>, String> {
    let made = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x"}, "data": {"fixed": "a", "text": template}});
    let setup = load(
        &json!({"rules": [{"name": "r", "for": {"apiVersion": "v1", "kind": "Namespace"}, "objects": [made]}]})
            .to_string(),
    )?;
    let subject =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "n", "annotations": {"t": tenants}}});
    Ok(claims(&planned(&setup, &subject)))
}

#[test]
fn a_template_renders_its_parts_and_a_tenants_text_stays_text() {
    let words = [
        "${",
        "$${",
        "}",
        "{",
        "$",
        "'''",
        "r'",
        "b\"",
        "//",
        ".?",
        "[",
        "]",
        "(",
        ")",
        " % 0",
        " / 0",
        "-",
        ".map(x, x)",
        "size(",
        "duration('1h')",
        "timestamp(0)",
        ".substring(9)",
    ];
    seeds::each(300, |rng| {
        let tenants = mutate_text(rng, &["${object}", "a\"\nfixed: b"], &words);
        let parts = [
            ("a$b{}", "a$b{}"),
            ("$${x}", "${x}"),
            ("${object.metadata.annotations.t}", &tenants),
            ("${ {'}': '{'}['}'] }", "{"),
            (r#"${r'\' + "\"}" + '''a'}'''}"#, r#"\"}a'}"#),
            ("${1 + size([{}])}", "2"),
        ];
        let (template, expected): (String, String) = (0..rng.u8(2..4)).map(|_| pick(rng, &parts)).unzip();
        assert_eq!(
            rendered(&template, &tenants).unwrap()[0]["data"],
            json!({"fixed": "a", "text": expected}),
            "{template}"
        );

        let template = mutate_text(rng, &[template], &words);
        for claim in rendered(&template, &tenants).unwrap_or_default() {
            assert_eq!(claim["data"]["fixed"], "a", "{template}");
        }
    });
}
