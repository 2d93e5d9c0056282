//! Random histories against the core. A seed decides what tenants, an operator, a forger and the network do (`people`,
//! `configs`, `run`). The guarantees are checked at every step (`checker`) and once the faults have ended (`ending`),
//! `parts` has the checks of patches, records and conditions, and `rollouts` that of waves. The engine's scripted cases
//! share the API server in memory (`api`).

pub mod api;
mod checker;
mod configs;
mod ending;
mod owners;
mod parts;
mod people;
mod rollouts;
mod run;
mod truth;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::seeds::{self, pick};
use crate::engine::{Engine, Input, Plans, Setup, World};
use crate::object::{Cause, Change, Key, Kind, ListingPage, Object, Version};
use crate::protocol::{Call, Class, Failure, Permission, Reply, ResultType};
use crate::settings::Access;
use api::{Api, Watched};
use run::{FaultRates, Outage, Run};

const MOVES: usize = 150;

pub fn absent(key: &Key, version: u64) -> Change {
    Change::Absent { key: key.clone(), version: Version::parse(&version.to_string()) }
}

pub fn event(change: Change) -> Input {
    Input::Event(vec![change.into()], Cause::default())
}

impl Run<'_> {
    fn play_history(&mut self) {
        for _ in 0..40 {
            self.change_at_random();
        }
        self.kill_and_restart(false);
        let mut level = |high: u8| pick(self.rng, &[0, high / 5, high]);
        self.faults = FaultRates {
            lost: level(50),
            repeated: level(50),
            delayed: level(60),
            hinted: level(40),
            failing: level(30),
            raced: level(10),
            forged: level(20),
        };
        for _ in 0..MOVES {
            self.make_a_move();
            let pause = pick(self.rng, &[0, 0, 3, 10, 30, 100, 300, 1000, 3000, 15_000]);
            self.run_for(Duration::from_millis(pause));
            if self.chance(50) {
                self.deliver();
            }
            if self.chance(5) && self.engine.postponed_count() == 0 {
                let world = self.engine.world();
                let plans = Plans::from_scratch(world.setup, world.mirror);
                world.plans.assert_same_as(&plans);
            }
        }
    }

    fn change_at_random(&mut self) {
        self.change(|api, rng| people::change_at_random(api, &people::any_key(api, rng), rng));
    }

    fn make_a_move(&mut self) {
        let key = people::any_key(&self.api, self.rng);
        match self.rng.u8(..100) {
            0..15 if self.faults.forged > 0 => self.forge(&key),
            15..20 => {
                let change = self.choices.alter(self.rng);
                self.log_line(format!("config: {change}"));
                if self.chance(25) { self.kill_and_restart(true) } else { self.reload() }
            }
            20 => self.kill_and_restart(false),
            21 => {
                self.stop_cleanly();
                self.kill_and_restart(false);
            }
            22 => {
                self.log_line("no longer the writer");
                self.step(Input::StepDown);
                self.change_at_random();
                let pause = Duration::from_millis(self.rng.u64(..3000));
                self.run_for(pause);
                self.elect();
            }
            23 | 24 => {
                let forbidden = Class::Forbidden(Permission { verb: "get".into(), resource: "things".into() });
                let class = pick(self.rng, &[forbidden, Class::Unavailable, Class::Unreachable]);
                let kind = if self.chance(70) { Some(key.kind().clone()) } else { None };
                let seconds = self.rng.u64(..100);
                self.log_line(format!("outage: {kind:?} {class:?} for {seconds} s"));
                self.outage = Some(Outage { kind, class, until: self.now + Duration::from_secs(seconds) });
            }
            25 => self.toggle_crd(),
            26 if self.chance(30) => self.restore(),
            27 => self.backup = self.api.objects.clone(),
            28..31 => self.relay_listing(key.kind()),
            96 | 97 => {
                let revision = self.choices.revise(self.rng);
                self.log_line(format!("config: revision {revision}"));
                self.reload();
            }
            98 => self.approve_rollouts(),
            99 => {
                self.log_line("announce");
                self.choices.announce += 1;
                self.reload();
            }
            _ => self.change_at_random(),
        }
    }

    /// Restores a backup of etcd, with its revision raised. Objects go back to older versions, and no event says so.
    fn restore(&mut self) {
        self.log_line("restored");
        self.api.objects = self.backup.clone();
        self.api.objects.retain(|key, _| !self.api.unserved.contains(key.kind()));
        // A kind is recorded for as long as it has targets, and the record is restored with them.
        let in_use = self.api.kinds_in_use();
        self.api.state.kinds.targets.extend(in_use.targets);
        self.api.state.kinds.hosts.extend(in_use.hosts);
        self.is_restored = true;
        self.checker.ids.clear();
        self.kill_and_restart(true);
    }

    fn relay_listing(&mut self, kind: &Kind) {
        let keys = self.api.objects.keys().filter(|key| key.kind() == kind);
        let items: Vec<_> = keys.filter_map(|key| self.api.read(key)).collect();
        let id = self.api.version.to_string();
        let pages = items.len() as u64 / 2 + 1;
        for page in 1..=pages {
            let items = items.iter().skip(page as usize * 2 - 2).take(2).cloned().collect();
            let kind = kind.clone();
            let id = id.clone();
            let version = Version::parse(&id).unwrap();
            let change = Change::Page(ListingPage { kind, id, version, page, pages, items, hints: Vec::new() });
            self.history.push(change.clone());
            self.send_event("event", change);
        }
    }

    fn toggle_crd(&mut self) {
        if let Some(kind) = self.api.unserved.pop_first() {
            self.log_line(format!("installed: {kind}"));
            return;
        }
        let kind = pick(self.rng, &[Kind::broker().clone(), people::kabanero()]);
        self.log_line(format!("uninstalled: {kind}"));
        let keys: Vec<Key> = self.api.objects.keys().filter(|key| *key.kind() == kind).cloned().collect();
        self.change(|api, _| {
            for key in &keys {
                api.remove(key);
            }
        });
        self.api.unserved.insert(kind);
    }
}

#[test]
fn the_guarantees_hold_through_random_histories() {
    let mut reached = BTreeSet::new();
    let is_usual = seeds::each(24, |rng| {
        let mut run = Run::new(rng);
        run.play_history();
        run.end_faults();
        run.check_convergence();
        run.check_removals();
        if !run.is_restored {
            run.check_order();
        }
        run.check_quiet();
        run.check_new_subscriber();
        run.check_footprint();
        reached.append(&mut run.reached);
    });
    let effects = ["create", "update", "repair", "adopt", "delete", "keep", "disown", "patch", "unpatch", "rotate"];
    let outcomes =
        ["NotOurs", "Forbidden", "Conflict", "Regenerated", "RanOnce", "Paused", "NotReady", "True", "False"];
    for case in effects.into_iter().chain(outcomes).chain(["a first wave", "a later wave", "a staged subject"]) {
        assert!(!is_usual || reached.contains(case), "no history has reached {case}, only {reached:?}");
    }
}

#[test]
fn a_seed_always_gives_the_same_history() {
    let log = |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut run = Run::new(&mut rng);
        run.play_history();
        std::mem::take(&mut run.log)
    };
    for seed in 0..2 {
        assert_eq!(log(seed).into_iter().zip(log(seed)).find(|(one, other)| one != other), None, "seed {seed}");
    }
}
