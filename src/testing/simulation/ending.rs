//! The guarantees that must hold once the faults have ended, numbered as in `docs/architecture.md`.

use std::collections::BTreeMap;

use super::configs::RESYNC;
use super::parts::{check_settled_condition, check_settled_patch, decide_without_secrets};
use super::run::Announced;
use super::*;
use crate::catalog::Catalog;
use crate::engine::Decision;
use crate::mirror::Mirror;
use crate::object::{Mode, Scope};
use crate::settings::Confirm;

/// Whether every field of `wanted` is so in `live`. A list that is missing is empty.
fn has(live: &Value, wanted: &Value) -> bool {
    match wanted.as_object() {
        Some(members) => members.iter().all(|(name, member)| has(&live[name], member)),
        None => live == wanted || (live.is_null() && *wanted == json!([])),
    }
}

/// Guarantee 12, on the targets of the rule `policy`.
fn check_nothing_remains(live: &Value, claimed: &Value, mode: Mode) {
    let claimed = &claimed["spec"];
    for (name, value) in live["spec"].as_object().into_iter().flatten() {
        let was_claimed = name.starts_with("claimed-") || claimed.get(name).is_some() && name == "podSelector";
        if was_claimed || mode == Mode::Enforce {
            assert_eq!(Some(value), claimed.get(name), "12: spec.{name} is wrong in {live}");
        }
    }
}

fn identities(mirror: &Mirror, kind: &Kind) -> Vec<String> {
    mirror.objects(kind).map(|object| format!("{} {} {}", object.key, object.uid(), object.version_text())).collect()
}

impl Run<'_> {
    /// Nothing goes wrong any more, and the operator approves what the brake holds, and perhaps the rollouts.
    pub fn end_faults(&mut self) {
        self.log_line("calm");
        self.faults = FaultRates::default();
        self.outage = None;
        self.api.unserved.clear();
        self.choices.unpause();
        self.reload();
        if self.rng.bool() {
            self.approve_rollouts();
        }
        while let Some(key) = self.api.objects.keys().find(|key| self.api.read(key).unwrap().terminating).cloned() {
            self.change(|api, _| people::finalize(api, &key));
        }
        // Late events arrive, a resync repairs the lost ones, and a target that was taken over is recreated.
        self.run_for(Duration::from_secs(60 + RESYNC + 300));
        for _ in 0..10 {
            self.choices.approved = self.engine.held_batches().into_iter().map(|batch| batch.digest).collect();
            if self.choices.approved.is_empty() {
                break;
            }
            self.reload();
            self.run_for(Duration::from_secs(30));
        }
        self.deliver();
    }

    pub fn check_convergence(&mut self) {
        // A resync may just be looking at somebody else's object again.
        if self.engine.backlog() > 0 {
            self.run_for(Duration::from_secs(2));
            self.deliver();
        }
        let truth = self.truth.world();
        let world = self.engine.world();
        for spec in truth.setup.kinds.iter().filter(|spec| spec.scope == Scope::Everything) {
            assert_eq!(identities(world.mirror, &spec.kind), identities(truth.mirror, &spec.kind), "2: the mirror");
        }
        for key in truth.plans.all_targets().chain(truth.mirror.own_keys(None)) {
            let decision = decide_without_secrets(truth, key);
            assert!(
                !matches!(decision, Decision::Do(_)),
                "2: {key} awaits {decision:?}, and not {:?}",
                world.decide(key)
            );
            if let Decision::Leave(reason) = decision {
                self.reached.insert(reason.into());
            } else if key.condition().is_some() {
                let is_true = check_settled_condition(truth, key, &self.api.objects[key.host()]);
                self.reached.insert(if is_true { "True" } else { "False" });
            }
            let (Some((object, marks)), Decision::Settled) = (truth.own(key), decision) else { continue };
            let claim = &truth.winner(key).unwrap().claim;
            if key.is_bookkeeping() {
                continue;
            }
            let live = &self.api.objects[key.host()];
            if claim.policy.mode == Mode::Once {
                assert!(claim.policy.has_run || truth.is_paused_for(key, &marks.claimants), "2: {key} is on no record");
            }
            if claim.policy.mode.keeps_content() && key.is_patch() {
                let patch = claim.body.patch();
                assert!(has(live, &patch.fields), "2: {live} lacks {patch:?}");
                check_settled_patch(key, &patch, live);
            } else if claim.policy.mode.keeps_content() {
                assert!(has(live, &claim.object()), "2: {live} is not {}", claim.object());
                check_nothing_remains(live, &claim.object(), claim.policy.mode);
            }
            for name in claim.body.filling.generated.keys() {
                assert!(live["data"][name].is_string(), "2: {live} lacks {name}");
            }
            if let Some(source) = &claim.body.source {
                assert!(
                    has(&live["data"], self.api.objects[&source.key].get("data").unwrap_or(&json!({}))),
                    "2: {live}"
                );
            }
            let result = self.sink.get(&*key.path()).map(|Announced { result, .. }| (result.ty, result.id.clone()));
            let part = key.part().map_or(String::new(), |part| format!("-{}", part.words().join("-")));
            let expected = (ResultType::Applied, Some(format!("{}{part}-{}", object.uid(), marks.writes)));
            assert_eq!(result, Some(expected), "10: the last result about {key}");
        }
        assert_eq!(self.engine.backlog(), 0, "11: jobs are left");

        let catalog = Catalog::from_scratch(truth.setup.for_catalog(), truth.mirror);
        assert_eq!(self.engine.catalog().sorted(), catalog.sorted(), "2: the catalog");
        for (_, entity) in catalog.iter() {
            let data = self
                .sink
                .get(&entity.reference)
                .map(|Announced { result, .. }| serde_json::from_str(&result.data.text()).unwrap());
            assert_eq!(data, Some(json!({"ref": entity.reference, "entity": entity.value()})), "10: an entity");
        }
        self.subscriber.assert_same_as(&self.engine, true);
    }

    /// A subscriber that has nothing catches up by a full announcement.
    pub fn check_new_subscriber(&mut self) {
        self.log_line("announce");
        self.deliver();
        self.subscriber = Default::default();
        self.choices.announce += 1;
        self.reload();
        self.expect_no_writes(10, "3: an announcement causes writes");
        self.deliver();
        assert_eq!(self.subscriber.markers, 1, "10: the announcement has no end");
        self.subscriber.assert_same_as(&self.engine, true);
    }

    /// Within one term, no result that says that a target exists stays the last when it no longer does.
    pub fn check_removals(&self) {
        let own: Vec<String> = self.truth.world().mirror.own_keys(None).map(Key::path).collect();
        for (key, Announced { result, .. }) in self.sink.iter().filter(|(_, last)| last.term == self.term) {
            assert!(result.ty != ResultType::Applied || own.contains(&key.to_string()), "10: {key} went unannounced");
        }
    }

    #[track_caller]
    fn expect_no_writes(&mut self, seconds: u64, when: &str) {
        self.run_for(Duration::from_secs(seconds));
        let writes: Vec<String> = self.sent.drain(..).filter(api::is_write).map(|call| api::describe(&call)).collect();
        assert_eq!(writes, [""; 0], "{when}");
    }

    fn forge_many(&mut self, faults: FaultRates) {
        self.faults = faults;
        for _ in 0..30 {
            let key = people::any_key(&self.api, self.rng);
            self.forge(&key);
            let pause = Duration::from_millis(pick(self.rng, &[0, 5, 50, 2000]));
            self.run_for(pause);
        }
        self.faults = FaultRates::default();
    }

    pub fn check_quiet(&mut self) {
        self.log_line("quiet");
        self.step(Input::Tick);
        self.sent.clear();
        let service = Kind::new("v1", "Service");
        let subjects = self.api.objects.keys().filter(|key| key.kind().is_namespace() || *key.kind() == service);
        for key in subjects.filter(|key| self.truth.world().own(key).is_none()).cloned().collect::<Vec<_>>() {
            let object = self.change(|api, _| api.edit(&key, &json!({"metadata": {"annotations": {"idle": "yes"}}})));
            self.send_event("event", Change::Seen(object));
        }
        let fetches_all = self.engine.setup().settings.cluster.confirm == Confirm::All;
        let calls = self.sent.iter().filter(|call| api::key_of(call).is_some() && !fetches_all).map(api::describe);
        assert_eq!(calls.collect::<Vec<_>>(), [""; 0], "3: events that change no plan cost calls");

        self.forge_many(FaultRates { forged: 20, ..FaultRates::default() });
        self.expect_no_writes(0, "4: forgeries alone cause writes");
        self.forge_many(FaultRates { forged: 20, failing: 10, delayed: 20, ..FaultRates::default() });
        self.run_for(Duration::from_secs(2 * RESYNC + 30));
        // A condition tells of calls that fail, too.
        self.sent.retain(|call| !matches!(call, Call::SetCondition { .. }));
        self.expect_no_writes(0, "4: forgeries and failures cause writes");
        self.deliver();
        self.check_convergence();

        self.stop_cleanly();
        self.kill_and_restart(false);
        self.expect_no_writes(5, "3: a restart causes writes");
        self.kill_and_restart(false);
        self.expect_no_writes(5, "3: a kill causes writes");
    }

    /// A worker without cluster access finds every genuine event in its topic's history, repeated and in any order.
    pub fn check_order(&mut self) {
        let mut events: Vec<&Change> =
            self.history.iter().flat_map(|change| vec![change; self.rng.usize(1..3)]).collect();
        self.rng.shuffle(&mut events);
        let mut engine = Engine::new(self.engine.setup().clone(), Access::None, self.now);
        engine.await_history(false);
        engine.observe_as_fact(events.into_iter().map(|change| change.clone().into()).collect(), self.now);
        engine.step(Input::Replayed, self.now);
        let replayed = engine.world().mirror;
        let all = |mirror| -> BTreeMap<_, _> {
            replayed.kinds().iter().map(|spec| (spec.kind.to_string(), identities(mirror, &spec.kind))).collect()
        };
        assert_eq!(all(replayed), all(self.truth.world().mirror), "1: the order of events matters");
    }

    /// With the cluster emptied, and deletions forgotten, the worker holds nothing.
    pub fn check_footprint(&mut self) {
        self.log_line("empty");
        while !self.api.objects.is_empty() {
            self.change(|api, _| {
                let keys: Vec<Key> = api.objects.keys().cloned().collect();
                for key in &keys {
                    api.remove(key);
                }
            });
            self.run_for(Duration::from_secs(1));
        }
        self.run_for(Duration::from_secs(RESYNC + 30));
        self.now += Duration::from_hours(2);
        self.run_for(Duration::from_secs(5));
        assert_eq!(self.engine.footprint(), 0, "11: something is never forgotten");
    }
}
