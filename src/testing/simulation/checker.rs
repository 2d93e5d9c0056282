//! The guarantees that must hold at every step, numbered as in `docs/architecture.md`.

use std::collections::{HashMap, HashSet};

use super::people::{CLOSED, FORGED, PASSWORD};
use super::*;
use crate::engine::Outputs;
use crate::object::{Claimant, Marks, Mode, OnRelease, Uid};
use crate::tracking::Read;

/// How long ago a claimant may last have wanted nothing of a target that is deleted now. It allows for slow replies.
const FRESH: Duration = Duration::from_secs(30);

struct Deletion {
    at: Instant,
    planner: String,
    namespace: String,
}

#[derive(Default)]
pub struct Checker {
    /// What the worker has made or adopted.
    pub ours: HashSet<Uid>,
    /// Every state that each key has had.
    genuine: HashMap<Key, Vec<Arc<Object>>>,
    /// The keys that have existed ever since the worker started.
    constant: HashSet<Key>,
    unwanted_at: HashMap<(Key, Claimant), Instant>,
    /// When each key was last fetched.
    pub fetched_at: HashMap<Key, Instant>,
    /// This writer's recent deletions.
    deletions: Vec<Deletion>,
    /// What each applied result's id has stood for.
    pub ids: HashMap<String, Value>,
}

impl Checker {
    pub fn note(&mut self, Watched { object, is_deleted, .. }: &Watched) {
        if *is_deleted {
            self.constant.remove(&object.key);
        } else {
            self.genuine.entry(object.key.clone()).or_default().push(object.clone());
        }
    }

    pub fn note_start(&mut self, api: &Api) {
        // Events from before the start may still be on their way, but its listing makes them stale.
        self.constant = api.objects.keys().cloned().collect();
        self.note_election();
    }

    pub fn note_election(&mut self) {
        self.deletions.clear();
    }

    /// To be called before the truth changes, and before a deletion is judged.
    pub fn note_wants(&mut self, truth: World<'_>, now: Instant) {
        for key in truth.mirror.own_keys(None) {
            for claimant in truth.recorded(key) {
                let claims = truth.plans.claims_on(key).iter().any(|ranked| ranked.claimant == *claimant);
                if !claims && !truth.is_held_for(key, std::slice::from_ref(claimant)) {
                    self.unwanted_at.insert((key.clone(), claimant.clone()), now);
                }
            }
        }
    }

    pub fn check_outputs(&mut self, outputs: &Outputs) {
        let said = format!("{:?} {:?}", outputs.results, outputs.reports);
        assert!(!said.contains(PASSWORD), "9: a Secret's data got out: {said}");
        for result in outputs.results.iter().filter(|result| result.ty == ResultType::Applied) {
            let data: Value = serde_json::from_str(&result.data.text()).unwrap();
            assert!(!data["object"].to_string().contains(FORGED), "4: a forgery is announced as applied: {data}");
            let first = self.ids.entry(result.id.clone().unwrap()).or_insert_with(|| data["object"].clone());
            assert_eq!(*first, data["object"], "10: the id {:?} stands for two writes", result.id);
        }
    }

    /// Checks a write at the moment when it is sent.
    pub fn check_request(&mut self, call: &Call, engine: &Engine, truth: World<'_>, now: Instant) {
        if !api::is_write(call) {
            return;
        }
        let Some(key) = api::key_of(call) else { return };
        let world = engine.world();
        let config = &engine.setup().settings;
        assert!(engine.is_writer(now) && !config.cluster.paused, "it may not write now");
        assert!(!config.protected_namespaces.matches(key.home()), "8: {key} is protected");
        match call {
            Call::Apply { body, .. } => {
                let text = body.to_string();
                let metadata = &body["metadata"];
                assert!(!text.contains(FORGED), "4: a forgery is written: {text}");
                assert!(!text.contains(PASSWORD), "9: a Secret's data is in the core: {text}");
                assert!(metadata["finalizers"].is_null() && metadata["ownerReferences"].is_null(), "7: {text}");
                if let Some(held) = world.mirror.get(key) {
                    let is_guarded =
                        metadata["uid"] == held.uid() && metadata["resourceVersion"] == held.version_text();
                    assert!(is_guarded, "5: an update lacks a precondition: {text}");
                }
                for claimant in Marks::read(key, &crate::syntax::Lean::of_value(metadata))
                    .expect("7: a target has no marks")
                    .claimants
                {
                    let is_trusted = claimant.planner == "pipelines" && claimant.subject.home() == "a";
                    let intrudes = key.home() == CLOSED && claimant.subject.home() != CLOSED && !is_trusted;
                    assert!(!intrudes, "8: {claimant} reaches {key} without consent");
                    self.check_reads(world, &claimant);
                }
            }
            Call::Delete(object) => self.check_deletion(object, world, truth, now),
            Call::Unmark(object) if !object.unmanaged => {
                for claimant in world.recorded(key).iter() {
                    self.check_reads(world, claimant);
                }
            }
            _ => {}
        }
    }

    /// Checks that whatever the claimant's plan read has really been so.
    fn check_reads(&self, world: World<'_>, claimant: &Claimant) {
        assert!(!world.plans.unplanned.contains(claimant), "13: the plan of {claimant} is out of date");
        if world.setup.registry.planner_of(claimant).is_none() {
            return;
        }
        let read = world.plans.reads_of(claimant).iter().flat_map(|read| match read {
            Read::Object(key) => vec![key],
            Read::Select(place, _) => {
                let held = world.mirror.objects(&place.kind).map(|object| &object.key);
                let is_there = |key: &&Key| place.namespace.as_ref().is_none_or(|name| key.namespace() == name);
                held.chain(self.constant.iter().filter(|key| *key.kind() == place.kind)).filter(is_there).collect()
            }
            Read::Archive(_) | Read::Unmirrored(_) => Vec::new(),
        });
        for key in read.chain([&claimant.subject]).filter(|key| world.mirror.spec(key.kind()).is_some()) {
            let is_genuine = match world.mirror.get(key) {
                Some(held) => self.genuine.get(key).is_some_and(|states| states.contains(held)),
                None => !self.constant.contains(key) || !world.mirror.is_listed(key.kind()),
            };
            assert!(is_genuine, "4: the plan of {claimant} rests on what {key} never was: {:?}", world.mirror.get(key));
        }
    }

    fn check_deletion(&mut self, object: &Object, world: World<'_>, truth: World<'_>, now: Instant) {
        let key = &object.key;
        let config = &world.setup.settings;
        let marks = object.marks().expect("5: it deletes an object without marks");
        let is_kept = marks.on_release == OnRelease::Keep
            || (key.kind() == Kind::broker() && world.setup.sections.brokers.on_release == OnRelease::Keep);
        assert!(!is_kept && !key.kind().is_namespace(), "6: {key} was to be kept");

        let planner = world.responsible(key).unwrap().planner.to_string();
        self.deletions.retain(|deletion| now - deletion.at < Duration::from_mins(10));
        self.deletions.push(Deletion { at: now, planner: planner.clone(), namespace: key.home().to_owned() });
        let by_planner = self.deletions.iter().filter(|deletion| deletion.planner == planner);
        let places: HashSet<_> = by_planner.map(|deletion| &deletion.namespace).collect();
        // What marks alone have had deleted does not count against claims that were seen to end.
        let is_allowed = places.len() <= 2 * config.cluster.max_deletes || !config.cluster.approved_deletes.is_empty();
        assert!(is_allowed, "6: {planner} deletes in {places:?}, past the brake");

        if let Some(winner) = world.winner(key) {
            assert_ne!(winner.claim.object()["roleRef"], object.value()["roleRef"], "6: {key} is claimed");
            return;
        }
        for claimant in marks.claimants.iter().filter(|claimant| world.setup.registry.planner_of(claimant).is_some()) {
            let is_fresh = self.fetched_at.get(&claimant.subject).is_some_and(|at| now - *at < FRESH);
            assert!(is_fresh, "4: {key} is deleted without fetching {claimant}");
        }
        self.note_wants(truth, now);
        // Otherwise its preconditions will fail.
        if truth.mirror.get(key).is_some_and(|live| live.version == object.version) {
            for claimant in &marks.claimants {
                let unwanted_at = self.unwanted_at.get(&(key.clone(), claimant.clone()));
                assert!(unwanted_at.is_some_and(|at| now - *at < FRESH), "6: {claimant} still wants {key}");
                self.check_reads(world, claimant);
            }
        }
    }

    /// Checks a write that the API server has carried out. `setup` is the config that it was sent under.
    pub fn check_write(&mut self, call: &Call, before: Option<&Object>, after: Option<&Object>, setup: &Setup) {
        if let Some(before) = before {
            let is_ours = self.ours.contains(before.uid()) && before.marks_of("default").is_some();
            let by = after.and_then(Object::marks).map(|marks| marks.claimants[0].planner.as_str());
            let is_sugar = before.labels.get("eventing.knative.dev/injected") == Some("true");
            let adopts = by == Some("adopter") || (by == Some("brokers") && setup.sections.brokers.adopt && is_sugar);
            assert!(is_ours || (adopts && before.marks().is_none()), "5: {} is not ours", before.key);
            let is_enforced = matches!(call, Call::Apply { options, .. } if options.mode == Mode::Enforce);
            assert!(
                !before.unmanaged || is_enforced || matches!(call, Call::Unmark(_)),
                "5: {} was taken over",
                before.key
            );
        }
        if let Some(after) = after {
            self.ours.insert(after.uid().into());
        }
    }
}
