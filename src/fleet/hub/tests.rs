//! The directory, and what is worked out from it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::brake::Ledger;
use super::records::{Entry, Forgetting, Heartbeat, PackedEntities, Phase, RolloutStanding, Summary};
use super::*;
use crate::intake::kafka::Record;
use crate::policy::Source;
use crate::schedule::{DeletionOrder, Waiting};

const MINUTE: i64 = 60_000;
const START: i64 = 1000 * MINUTE;

/// One replica, which owns every cluster, and a clock.
struct Fleet {
    directory: Directory,
    config: Arc<HubConfig>,
    now: i64,
}

fn config_of(config: &Value) -> Arc<HubConfig> {
    HubConfig::new(&Loaded::new(Source { name: "c".into(), text: config.to_string() }).unwrap()).unwrap()
}

impl Fleet {
    fn new(config: Value) -> Self {
        Self { directory: Directory::default(), config: config_of(&config), now: START }
    }

    fn report(&mut self, cluster: &str, change: impl FnOnce(&mut Summary)) {
        let mut summary = Summary {
            owner: "r".into(),
            access: Access::Write,
            phase: Phase::Live,
            last_event: Some(self.now),
            ..Summary::default()
        };
        change(&mut summary);
        let record = Entry::Summary { cluster: cluster.into(), epoch: 0, value: Some(summary.into()) }.to_record();
        self.directory.apply(Entry::parse(record).unwrap());
    }

    fn overview(&mut self) -> Overview {
        self.directory
            .apply(Entry::Heartbeat { replica: "r".into(), value: Some(Heartbeat { at: self.now, has_left: false }) });
        Overview::new(&self.directory, None, &self.config.fleet, &self.config.loaded.setup, self.now)
    }

    /// The cluster reports that so many deletions wait, reads that back, and decides.
    fn ask(&mut self, cluster: &str, ledger: &mut Ledger, targets: usize) -> Option<DeletionOrder> {
        let waiting = Waiting { targets, digest: targets.to_string(), serial: targets as u64 };
        ledger.update(&(targets > 0).then(|| ("p".to_owned(), waiting)).into_iter().collect(), |_| true, self.now);
        self.report(cluster, |summary| summary.deletions = ledger.reported.clone());
        let order = ledger.decide(&self.overview().deletions, self.config.fleet.max_deletes, self.now).remove("p");
        self.report(cluster, |summary| summary.deletions = ledger.reported.clone());
        order
    }
}

#[test]
fn the_stored_format_is_read_and_written_back_unchanged() {
    let summary = r#"{"owner":"http://a:1","phase":"live","reason":null,"firstSeen":1,"lastEvent":2,"access":"write","labels":{"env":"dev"},"isComplete":true,"counts":{"areWhole":true,"objects":3,"targets":4,"attention":[{"planner":"p","reason":"NotOurs","count":1}]},"notWritingSince":null,"rollouts":{"r":{"revision":"rev-1","state":"soaking","wavesBegun":1,"wavesPassed":0,"message":null}},"deletions":{"p":{"waiting":2,"digest":"d","waitingSince":5,"askedAt":6,"isHeld":true,"letGoAt":null}}}"#;
    let record = |key: &'static str, payload: &'static str| Record {
        key: Some(key.into()),
        headers: Vec::new(),
        payload: Some(payload.into()),
    };
    for (key, payload) in [
        ("summary/a", summary),
        ("forgotten/a", r#"{"at":1,"ends":[7],"isAnnounced":false}"#),
        ("replica/http://a:1", r#"{"at":1,"hasLeft":false}"#),
        ("ready/", "{}"),
    ] {
        let written = Entry::parse(record(key, payload)).unwrap().to_record();
        assert_eq!((written.key, written.payload), (Some(key.into()), Some(payload.into())));
    }
    for (key, payload) in [("summary/a", "[1"), ("summary/A b", "{}"), ("later/a", "{}"), ("other", "{}")] {
        assert_eq!(Entry::parse(record(key, payload)), None, "{key}");
    }
    assert!(Entry::parse(record("summary/a", r#"{"phase":"later","more":1}"#)).is_some());
}

#[test]
fn in_any_order_only_what_was_written_after_a_forgetting_counts() {
    let summary = |epoch| Entry::Summary {
        cluster: "a".into(),
        epoch,
        value: Some(Summary { first_seen: epoch, ..Summary::default() }.into()),
    };
    let entities = Entry::Entities { cluster: "a".into(), epoch: 0, value: Some(PackedEntities::pack(&[])) };
    let forgetting = Entry::Forgetting { cluster: "a".into(), value: Forgetting { at: 5, ..Forgetting::default() } };
    for (last, expected) in [(summary(0), None), (summary(5), Some(5))] {
        let mut entries = [summary(0), entities.clone(), forgetting.clone(), last];
        for seed in 0..50 {
            fastrand::Rng::with_seed(seed).shuffle(&mut entries);
            let mut directory = Directory::default();
            for entry in &entries {
                directory.apply(Entry::parse(entry.to_record()).unwrap());
            }
            assert_eq!((directory.summaries.get("a").map(|it| it.first_seen), directory.entities.len()), (expected, 0));
        }
    }
}

#[test]
fn a_cluster_is_not_live_while_it_is_silent_or_has_no_owner() {
    let mut fleet = Fleet::new(json!({"fleet": {}}));
    fleet.report("silent", |summary| summary.last_event = Some(START - 26 * MINUTE));
    fleet.report("never", |summary| summary.last_event = None);
    fleet.report("live", |_| {});
    fleet.report("moving", |summary| summary.owner = "left".into());
    fleet.report("orphan", |summary| summary.owner = "unknown".into());
    fleet
        .directory
        .apply(Entry::Heartbeat { replica: "left".into(), value: Some(Heartbeat { at: START, has_left: true }) });
    let states: Vec<(String, ClusterState)> =
        fleet.overview().clusters.into_iter().map(|(name, view)| (name, view.state)).collect();
    use ClusterState::*;
    let expected = [("live", Live), ("moving", CatchingUp), ("never", Stale), ("orphan", Stale), ("silent", Stale)];
    assert_eq!(states, expected.map(|(name, state)| (name.to_owned(), state)));
}

#[tokio::test]
async fn the_overview_has_the_unreported_clusters_as_soon_as_the_topics_are_known() {
    let config = config_of(&json!({"fleet": {}}));
    let hub = Hub::new(&config.loaded, "127.0.0.1:0".parse().unwrap(), Sink::Stdout).unwrap();
    assert!(hub.overview().clusters.is_empty());
    hub.take_topics(&BTreeMap::from([(config.fleet.topic_of("a"), 1)]));
    assert_eq!(hub.overview().clusters["a"].state, ClusterState::CatchingUp);
}

#[test]
fn in_any_order_of_asking_no_more_clusters_delete_than_the_limit() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut fleet = Fleet::new(json!({"fleet": {"maxDeletes": 3}}));
        let mut ledgers: [Ledger; 8] = Default::default();
        let mut deleted = BTreeSet::new();
        for _ in 0..60 {
            let index = rng.usize(..ledgers.len());
            fleet.now += rng.i64(0..5000);
            if rng.u8(..10) == 0 {
                ledgers[index] = Ledger::inherit(ledgers[index].reported.clone());
            }
            if let Some(DeletionOrder::Pass(_)) = fleet.ask(&format!("c{index}"), &mut ledgers[index], rng.usize(0..3))
            {
                deleted.insert(index);
            }
        }
        assert!(deleted.len() <= 3, "seed {seed}");
    }
}

#[test]
fn an_approval_releases_what_was_held_then_and_nothing_later() {
    let mut fleet = Fleet::new(json!({"fleet": {"maxDeletes": 1}}));
    let [mut a, mut b] = Default::default();
    assert_eq!([fleet.ask("a", &mut a, 2), fleet.ask("b", &mut b, 2)], [None, Some(DeletionOrder::Hold)]);
    fleet.now += 30 * MINUTE;
    assert_eq!(fleet.ask("a", &mut a, 2), Some(DeletionOrder::Hold));
    let approval = fleet.overview().deletions["p"].approval("p");
    assert_eq!(fleet.ask("b", &mut b, 3), Some(DeletionOrder::Hold));

    let mut approve = |approval: &str| {
        fleet.config = config_of(&json!({"fleet": {"maxDeletes": 1}, "cluster": {"approvedDeletes": [approval]}}))
    };
    approve(&format!("{approval}0"));
    assert_eq!(fleet.ask("a", &mut a, 2), Some(DeletionOrder::Hold));
    fleet.config = config_of(&json!({"fleet": {"maxDeletes": 1}, "cluster": {"approvedDeletes": [approval]}}));
    let mut moved = Ledger::inherit(a.reported);
    assert_eq!(
        [fleet.ask("a", &mut moved, 2), fleet.ask("b", &mut b, 3)],
        [Some(DeletionOrder::Approve(2)), Some(DeletionOrder::Hold)]
    );
}

#[test]
fn a_hold_outlasts_a_writer_that_cannot_tell_what_it_would_delete() {
    let mut fleet = Fleet::new(json!({"fleet": {"maxDeletes": 1}}));
    let [mut a, mut b] = Default::default();
    fleet.ask("a", &mut a, 2);
    assert_eq!(fleet.ask("b", &mut b, 2), Some(DeletionOrder::Hold));
    fleet.ask("a", &mut a, 0);
    let mut moved = Ledger::inherit(b.reported);
    fleet.now += 30 * MINUTE;
    moved.update(&BTreeMap::new(), |_| false, fleet.now);
    assert_eq!(fleet.ask("b", &mut moved, 2), Some(DeletionOrder::Hold));

    // Once nothing is left to delete, the next deletion is a new matter.
    fleet.ask("b", &mut moved, 0);
    fleet.ask("b", &mut moved, 1);
    fleet.now += MINUTE;
    assert_eq!(fleet.ask("b", &mut moved, 1), Some(DeletionOrder::Pass(1)));
}

#[test]
fn a_wave_of_clusters_after_one_of_namespaces_is_not_passed_by_other_clusters() {
    let entry = |env: &str| json!({"name": env, "labels": {"env": env}, "access": "write", "kubeconfig": env});
    let waves = json!(["ring=canary", {"clusters": "env=dev"}]);
    let mut fleet = Fleet::new(
        json!({"fleet": {"clusters": [entry("dev"), entry("prod")]}, "brokers": {"rollout": {"waves": waves}}}),
    );
    fleet.report("dev", |summary| summary.not_writing_since = Some(0));
    let revision = fleet.overview().rollouts[0].revision.clone();
    let standing = RolloutStanding { revision, waves_begun: 2, waves_passed: 2, ..RolloutStanding::default() };
    fleet.report("prod", |summary| summary.rollouts = [("brokers".to_owned(), standing)].into());
    let rollout = fleet.overview().rollouts.remove(0);
    assert_eq!((rollout.open_waves, rollout.waits_for), (2, vec!["dev".to_owned()]));
}

#[test]
fn a_wave_waits_for_its_clusters_in_reach_and_for_any_that_fell_silent_in_it() {
    let entry = |env: &str| json!({"name": format!("{env}-*"), "labels": {"env": env}, "access": "write", "kubeconfig": "{name}"});
    let config = json!({
        "fleet": {"clusters": [entry("dev"), entry("test"), entry("prod")]},
        "brokers": {"rollout": {"waves": [{"clusters": "env=dev"}, {"clusters": "env=none"}, {"clusters": "env=test"}]}},
    });
    // For each cluster: the waves that it has begun and passed, and whether it has a writer.
    let survey = |clusters: &[(&str, usize, usize, bool)]| {
        let mut fleet = Fleet::new(config.clone());
        fleet.report("prod-1", |_| {});
        fleet.report("not-written", |_| {});
        let revision = fleet.overview().rollouts[0].revision.clone();
        for &(name, waves_begun, waves_passed, has_writer) in clusters {
            let standing =
                RolloutStanding { revision: revision.clone(), waves_begun, waves_passed, ..RolloutStanding::default() };
            fleet.report(name, |summary| {
                summary.rollouts = BTreeMap::from([("brokers".to_owned(), standing)]);
                summary.not_writing_since = (!has_writer).then_some(0);
            });
        }
        let rollout = fleet.overview().rollouts.remove(0);
        format!("{} {}", rollout.open_waves, rollout.waits_for.join(" "))
    };
    assert_eq!(survey(&[("dev-1", 1, 1, true), ("dev-2", 1, 0, true)]), "1 dev-2");
    assert_eq!(survey(&[("dev-1", 1, 1, true), ("dev-2", 1, 0, false)]), "1 dev-2");
    assert_eq!(survey(&[("dev-1", 0, 0, false), ("dev-2", 0, 0, false)]), "1 dev-1 dev-2");
    assert_eq!(survey(&[("dev-1", 3, 3, true), ("dev-2", 0, 0, false), ("test-1", 3, 2, true)]), "3 test-1");
    assert_eq!(survey(&[("dev-1", 3, 2, true), ("test-1", 3, 3, true)]), "3 dev-1");
    assert_eq!(survey(&[("dev-1", 1, 1, false), ("test-1", 3, 3, true)]), "4 ");
}
