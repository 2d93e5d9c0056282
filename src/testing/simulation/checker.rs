//! The guarantees that must hold at every step, numbered as in `docs/architecture.md`.

use std::collections::{HashMap, HashSet};

use super::parts::PartChecker;
use super::people::{CLOSED, FORGED, PASSWORD};
use super::*;
use crate::drift::patch::PatchWrite;
use crate::engine::{Effect, Outputs};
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
    pub parts: PartChecker,
}

impl Checker {
    pub fn note(&mut self, Watched { object, is_deleted, .. }: &Watched) {
        if *is_deleted {
            self.constant.remove(&object.key);
        } else {
            let states = self.genuine.entry(object.key.clone()).or_default();
            if let Some(before) = states.last() {
                self.parts.note_change(before, object);
            }
            states.push(object.clone());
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
            if data["object"].is_null() {
                continue;
            }
            let first = self.ids.entry(result.id.clone().unwrap()).or_insert_with(|| data["object"].clone());
            assert_eq!(*first, data["object"], "10: the id {:?} stands for two writes", result.id);
        }
    }

    /// Checks a write at the moment when it is sent.
    pub fn check_request(&mut self, call: &Call, engine: &Engine, truth: World<'_>, now: Instant) {
        if let Call::SaveState(state) = call {
            assert!(!state.kinds.targets.contains(&people::widget()), "5: a kind that is patched may be deleted");
        }
        if !api::is_write(call) {
            return;
        }
        let Some(key) = api::target_of(call) else { return };
        let world = engine.world();
        let config = &engine.setup().settings;
        assert!(engine.is_writer(now) && !config.cluster.paused, "it may not write now");
        assert!(!config.protected_namespaces.matches(key.home()), "8: {key} is protected");
        let accountable =
            world.winner(key).map_or(world.recorded(key), |winner| std::slice::from_ref(&winner.claimant));
        for claimant in accountable {
            assert!(!world.setup.registry.is_paused(&claimant.planner), "{key} is written for the paused {claimant}");
        }
        self.parts.check_request(call, world);
        match call {
            Call::Apply { body, options, .. } => {
                assert!(key.part().is_none(), "5: {key} is applied as if it were an object");
                let text = body.to_string();
                let metadata = &body["metadata"];
                assert!(!text.contains(FORGED), "4: a forgery is written: {text}");
                assert!(!text.contains(PASSWORD), "9: a Secret's data is in the core: {text}");
                assert!(metadata["finalizers"].is_null() && metadata["ownerReferences"].is_null(), "7: {text}");
                if let Some(held) = world.mirror.get(key) {
                    let is_guarded =
                        metadata["uid"] == held.uid() && metadata["resourceVersion"] == held.version_text();
                    assert!(is_guarded, "5: an update lacks a precondition: {text}");
                    assert!(options.mode.keeps_content(), "5: {key} was to be left as it is");
                }
                for claimant in Marks::read(key, &crate::syntax::Lean::of_value(metadata))
                    .expect("7: a target has no marks")
                    .claimants
                {
                    self.check_claimant(world, key, &claimant);
                }
            }
            Call::Delete(object) | Call::DeleteToRecreate(object, _) => {
                self.check_deletion(key, object, world, truth, now)
            }
            Call::Patch { host, write, .. }
                if matches!(**write, PatchWrite::Remove) && world.is_destructive(key, Effect::Unpatch) =>
            {
                self.check_deletion(key, host, world, truth, now);
            }
            Call::Patch { .. } | Call::SetCondition { .. } | Call::Remark(..) | Call::Rotate { .. } => {
                self.check_partial_write(call, key, world);
            }
            Call::Unmark(object) if !object.unmanaged => {
                for claimant in world.recorded(key).iter() {
                    self.check_reads(world, claimant);
                }
            }
            _ => {}
        }
    }

    /// Checks a write that changes a part of an object, its marks or its generated values.
    fn check_partial_write(&self, call: &Call, key: &Key, world: World<'_>) {
        let said = format!("{call:?}");
        let content = match call {
            Call::Patch { write, .. } => format!("{write:?}"),
            Call::SetCondition { condition, .. } => format!("{condition:?}"),
            _ => String::new(),
        };
        assert!(!content.contains(FORGED), "4: a forgery is written: {content}");
        assert!(!said.contains(PASSWORD), "9: a Secret's data is in the core: {said}");
        let mut objects = vec![key];
        for claimant in world.claimants(key) {
            self.check_claimant(world, key, claimant);
            if key.condition().is_some() {
                objects.extend(world.plans.targets_of(claimant));
            }
        }
        for claimant in world.recorded(key) {
            self.check_reads(world, claimant);
        }
        for held in objects.into_iter().filter_map(|key| world.mirror.get(key)) {
            assert!(self.is_genuine(held), "4: {key} rests on what {} never was: {held:?}", held.key);
        }
    }

    fn check_claimant(&self, world: World<'_>, key: &Key, claimant: &Claimant) {
        let is_trusted = claimant.planner == "pipelines" && claimant.subject.home() == "a";
        let intrudes = key.home() == CLOSED && claimant.subject.home() != CLOSED && !is_trusted;
        assert!(!intrudes, "8: {claimant} reaches {key} without consent");
        self.check_reads(world, claimant);
    }

    /// The worker may hold it in less detail than it was watched in.
    fn is_genuine(&self, held: &Object) -> bool {
        let is_same =
            |state: &Arc<Object>| state.version == held.version && (**state == *held || state.value() == held.value());
        self.genuine.get(&held.key).is_some_and(|states| states.iter().any(is_same))
    }

    /// Checks that whatever the claimant's plan read has really been so.
    fn check_reads(&self, world: World<'_>, claimant: &Claimant) {
        // What has been made once is planned again for its record, from the end of the step that finds it.
        let subject = world.mirror.get(&claimant.subject);
        let awaits_record = subject.is_some_and(|subject| world.mirror.unrecorded.of(subject).next().is_some());
        assert!(
            !world.plans.unplanned.contains(claimant) || awaits_record,
            "13: the plan of {claimant} is out of date"
        );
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
                Some(held) => self.is_genuine(held),
                None => !self.constant.contains(key) || !world.mirror.is_listed(key.kind()),
            };
            assert!(is_genuine, "4: the plan of {claimant} rests on what {key} never was: {:?}", world.mirror.get(key));
        }
    }

    /// For the key of a part, `object` is its host.
    fn check_deletion(&mut self, key: &Key, object: &Object, world: World<'_>, truth: World<'_>, now: Instant) {
        let config = &world.setup.settings;
        let marks = object.marks_for(key, "default").expect("5: it deletes what has no marks");
        let is_kept = marks.on_release == OnRelease::Keep
            || (key.kind() == Kind::broker() && world.setup.sections.brokers.on_release == OnRelease::Keep);
        assert!(!is_kept && (key.part().is_some() || !key.kind().is_namespace()), "6: {key} was to be kept");

        let planner = world.responsible(key).unwrap().planner.to_string();
        self.deletions.retain(|deletion| now - deletion.at < Duration::from_mins(10));
        self.deletions.push(Deletion { at: now, planner: planner.clone(), namespace: key.home().to_owned() });
        let by_planner = self.deletions.iter().filter(|deletion| deletion.planner == planner);
        let places: HashSet<_> = by_planner.map(|deletion| &deletion.namespace).collect();
        // What marks alone have had deleted does not count against claims that were seen to end.
        let is_allowed = places.len() <= 2 * config.cluster.max_deletes || !config.cluster.approved_deletes.is_empty();
        assert!(is_allowed, "6: {planner} deletes in {places:?}, past the brake");

        if let Some(winner) = world.winner(key) {
            // The mirror lacks a Secret's type.
            let claimed = winner.claim.object();
            let needs_recreating = claimed["roleRef"] != object.value()["roleRef"] || !claimed["type"].is_null();
            assert!(needs_recreating && winner.claim.policy.mode.keeps_content(), "6: {key} is claimed");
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
                let holders = truth.plans.held_subjects();
                let is_unwanted = unwanted_at.is_some_and(|at| now - *at < FRESH);
                assert!(is_unwanted, "6: {claimant} still wants {key}, or one of these holds it: {holders:?}");
                self.check_reads(world, claimant);
            }
        }
    }

    /// Checks a write that the API server has carried out. `setup` is the config that it was sent under.
    pub fn check_write(&mut self, call: &Call, before: Option<&Value>, after: Option<&Value>, setup: &Setup) {
        let Some(key) = api::target_of(call) else { return };
        if key.part().is_some() {
            self.parts.check_write(call, key, before, after);
            return;
        }
        if let Some((before, after)) = before.zip(after)
            && let Some(password) = before["data"].get("password")
        {
            assert_eq!(
                after["data"]["password"] != *password,
                matches!(call, Call::Rotate { .. }),
                "the password of {key}"
            );
        }
        let [before, after] = [before, after].map(|value| Some(Object::parse(key.kind(), value?.clone()).unwrap()));
        let after = after.as_ref();
        if let Some(before) = before {
            let is_ours = self.ours.contains(before.uid()) && before.marks_of("default").is_some();
            let by = after.and_then(Object::marks).map(|marks| marks.claimants[0].planner.as_str());
            let is_sugar = before.labels.get("eventing.knative.dev/injected") == Some("true");
            // The last completed revision may have `adopt`.
            let may_adopt = setup.sections.brokers.adopt || setup.sections.brokers.rollout.is_some();
            let adopts = by == Some("adopter") || (by == Some("brokers") && may_adopt && is_sugar);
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
