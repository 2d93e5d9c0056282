//! Planning and announcing, without cluster access.

use std::collections::{BTreeMap, HashMap};

use super::*;

/// A made-up but genuine history: versions rise, and each re-creation has a new uid.
fn history(seed: u64) -> Vec<Change> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let kinds = [
        account(),
        account(),
        service(),
        Kind::broker().clone(),
        Kind::new("eventing.knative.dev/v1beta2", "EventType"),
        Kind::new("eventing.knative.dev/v1", "Trigger"),
    ];
    let mut live: HashMap<Key, String> = HashMap::new();
    let change = |version: u64| {
        let mut pick = |options: &[&'static str]| *rng.choice(options).unwrap();
        let namespace = pick(&["a", "b", "kube-x"]);
        let name = pick(&["x", "y", "z"]);
        let says = pick(&["1", "1", "2", "hold", "error"]);
        let wants = pick(&["x", "y"]);
        let labels = json!({"says": says, pick(&["wants", "wants", "other"]): wants, "lit": pick(&["on", "off"]),
            "backstage.io/kubernetes-id": pick(&["", "id"]),
            "eventing.knative.dev/injection": pick(&["enabled", "disabled", "other"])});
        let key = if rng.u8(..6) == 0 {
            Key::of_namespace(namespace)
        } else {
            Key::new(rng.choice(&kinds).unwrap(), namespace, name)
        };
        match (rng.u8(..6), live.remove(&key)) {
            (0, Some(_)) => absent(&key, version),
            (1, Some(uid)) => Change::Gone { key, uid: uid.into(), version: None },
            (_, uid) => Change::Seen(object(
                &key,
                live.entry(key.clone()).or_insert(uid.unwrap_or(version.to_string())),
                version,
                labels,
            )),
        }
    };
    (1..=150).map(change).collect()
}

fn announcing() -> Engine {
    let mut engine = Engine::new(setup(""), Access::None, Instant::now());
    engine.step(Input::Lead(State::default(), None), Instant::now());
    engine
}

#[test]
fn incremental_planning_always_equals_planning_from_scratch() {
    for seed in 0..40 {
        let mut engine = announcing();
        for (index, change) in history(seed).into_iter().enumerate() {
            engine.step(event(change), Instant::now());
            if index == 40 {
                engine.step(Input::Replayed, Instant::now());
            }
            let plans = Plans::from_scratch(&engine.setup, &engine.mirror);
            let catalog = Catalog::from_scratch(engine.setup.for_catalog(), &engine.mirror);
            engine.plans.assert_same_as(&plans);
            assert_eq!(engine.catalog.sorted(), catalog.sorted(), "seed {seed}");
        }
    }
}

#[test]
fn shuffling_and_duplicating_events_never_changes_the_plan_or_the_catalog() {
    let outcome = |changes: &[Change]| {
        let mut engine = announcing();
        for change in changes {
            engine.step(event(change.clone()), Instant::now());
        }
        engine.step(Input::Replayed, Instant::now());
        engine
    };
    for seed in 0..100 {
        let changes = history(seed);
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut mixed: Vec<Change> = changes.iter().flat_map(|change| vec![change.clone(); rng.usize(1..3)]).collect();
        rng.shuffle(&mut mixed);
        let ordered = outcome(&changes);
        let shuffled = outcome(&mixed);
        assert!(ordered.plans.subjects().count() > 0);
        ordered.plans.assert_same_as(&shuffled.plans);
        assert_eq!(ordered.catalog.sorted(), shuffled.catalog.sorted(), "seed {seed}");
    }
}

#[test]
fn a_consumer_of_the_results_ends_with_the_plan_and_the_catalog() {
    for seed in 0..40 {
        let mut engine = announcing();
        let mut known = BTreeMap::new();
        engine.step(Input::Replayed, Instant::now());
        // Every hold is lifted in the end, since a held target is not announced.
        let holders = ["a", "b", "kube-x"]
            .into_iter()
            .flat_map(|namespace| ["y", "z"].map(|name| Key::new(&account(), namespace, name)));
        let unheld = ["a", "b", "kube-x"]
            .map(|namespace| object(&Key::new(&account(), namespace, "x"), "last", 999, json!({"wants": "x"})));
        for change in
            history(seed).into_iter().chain(holders.map(|key| absent(&key, 999))).chain(unheld.map(Change::Seen))
        {
            let results = engine.step(event(change), Instant::now()).results;
            for result in
                results.into_iter().filter(|result| !matches!(result.ty, ResultType::Raised | ResultType::Cleared))
            {
                let mut data: Value = serde_json::from_str(&result.data.text()).unwrap();
                let content = if data["entity"].is_null() { data["object"].take() } else { data["entity"].take() };
                if result.ty.is_removal() {
                    assert!(known.remove(&*result.key).is_some());
                } else {
                    known.insert(result.key.to_string(), content);
                }
            }
        }
        let claims = engine.plans.winners().map(|winner| (winner.claim.target.path(), winner.claim.object()));
        let entities = engine.catalog.iter().map(|(_, entity)| (entity.reference.to_string(), entity.value()));
        assert_eq!(known, claims.chain(entities).collect(), "seed {seed}");
    }
}

#[test]
fn of_differing_claims_the_oldest_subjects_wins_and_then_the_first_by_name() {
    let mut engine = announcing();
    engine.step(Input::Replayed, Instant::now());
    for (name, created) in [("a", "2026-01-02T00:00:00Z"), ("c", "2026-01-01T00:00:00Z"), ("b", "2026-01-01T00:00:00Z")]
    {
        let metadata = json!({"namespace": "n", "name": name, "creationTimestamp": created, "labels": {"wants": "x", "says": name}});
        let subject = Object::parse(&account(), json!({"metadata": metadata})).unwrap();
        engine.step(event(Change::Seen(subject.into())), Instant::now());
    }
    let reasons: BTreeMap<_, _> =
        engine.plans.subjects().map(|(claimant, reason)| (claimant.subject.name(), reason)).collect();
    assert_eq!(reasons, [("a", Reason::Overruled), ("b", Reason::Selected), ("c", Reason::Overruled)].into());
}

#[test]
fn memory_does_not_grow_under_endless_churn() {
    let mut engine = announcing();
    let now = Instant::now();
    engine.step(Input::Replayed, now);
    let mut footprints = Vec::new();
    for n in 1..=16_000 {
        let namespace = format!("n{n}");
        let keys = [
            Key::of_namespace(&namespace),
            Key::new(&account(), &namespace, "s"),
            Key::new(Kind::broker(), &namespace, "b"),
        ];
        for key in &keys {
            let labels = json!({"wants": "x", "eventing.knative.dev/injection": "enabled"});
            engine.step(event(Change::Seen(object(key, &key.path(), n, labels))), now);
            engine.step(event(Change::Gone { key: key.clone(), uid: key.path().into(), version: None }), now);
        }
        if n % 4000 == 0 {
            footprints.push(engine.footprint());
        }
    }
    assert!(footprints.iter().all(|footprint| *footprint == footprints[0]), "{footprints:?}");
}
