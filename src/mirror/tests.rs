//! The merge rule, on made-up changes and on streams captured from a real API server.

use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::intake::audit::tests::captured_kinds;
use crate::intake::files::{FileReader, Found};
use crate::object::{Change, ListingPage, Version};

fn mirror() -> Mirror {
    let mut mirror = Mirror::new(true);
    mirror.use_kinds(Arc::new(captured_kinds()));
    mirror
}

fn key() -> Key {
    Key::of_namespace("a")
}

fn named(name: &str, uid: &str, version: u128) -> Arc<Object> {
    let metadata = json!({"name": name, "uid": uid, "resourceVersion": version.to_string()});
    Arc::new(Object::parse(Kind::namespace(), json!({"metadata": metadata})).unwrap())
}

fn seen(uid: &str, version: u128) -> Change {
    Change::Seen(named("a", uid, version))
}

fn at(version: u128) -> Option<Version> {
    Version::parse(&version.to_string())
}

fn held(mirror: &Mirror) -> String {
    let objects = mirror.objects(Kind::namespace()).map(|object| format!("{}@{}", object.uid(), object.version_text()));
    objects.collect::<Vec<_>>().join(" ")
}

fn page(page: u64, pages: u64, items: Vec<Arc<Object>>) -> Change {
    let kind = Kind::namespace().clone();
    let id = "listing".to_owned();
    let version = at(10).unwrap();
    Change::Page(ListingPage { kind, id, version, page, pages, items, hints: Vec::new() })
}

/// What is held after the changes, which must be the same in many orders.
fn merged(mut changes: Vec<Change>) -> String {
    let mut outcomes = BTreeSet::new();
    for seed in 0..100 {
        fastrand::Rng::with_seed(seed).shuffle(&mut changes);
        let mut mirror = mirror();
        for change in &changes {
            mirror.observe(change.clone());
        }
        outcomes.insert(held(&mirror));
    }
    assert_eq!(outcomes.len(), 1, "{outcomes:?}");
    outcomes.pop_first().unwrap()
}

#[test]
fn the_highest_version_stays_and_a_sighting_wins_a_tie() {
    let absent = |version| Change::Absent { key: key(), version: at(version) };
    assert_eq!(merged(vec![seen("u", 9), seen("u", 10), absent(10)]), "u@10");
    assert_eq!(merged(vec![seen("u", 9), absent(10)]), "");
    // It left a selector and came back.
    assert_eq!(merged(vec![seen("u", 9), absent(10), seen("u", 11)]), "u@11");
}

#[test]
fn a_gone_uid_stays_gone_at_any_version_and_still_supersedes_its_predecessor() {
    let gone = || Change::Gone { key: key(), uid: "u".into(), version: None };
    assert_eq!(merged(vec![seen("old", 2), seen("u", 5), gone()]), "");
    assert_eq!(merged(vec![seen("u", 5), gone(), seen("new", 7)]), "new@7");
}

#[test]
fn a_listing_is_a_floor_once_all_its_pages_are_in() {
    let first = page(1, 2, vec![named("b", "b", 3)]);
    let second = page(2, 2, Vec::new());
    let later = Change::Seen(named("c", "c", 11));
    assert_eq!(merged(vec![seen("u", 5), first.clone(), first.clone()]), "u@5 b@3");
    assert_eq!(merged(vec![seen("u", 5), later, first, second]), "b@3 c@11");
}

fn listing(id: &str, version: u128, items: Vec<Arc<Object>>) -> Change {
    let Change::Page(whole) = page(1, 1, items) else { unreachable!() };
    Change::Page(ListingPage { id: id.to_owned(), version: at(version).unwrap(), ..whole })
}

fn in_order(changes: &[Change]) -> String {
    let mut mirror = mirror();
    for change in changes {
        mirror.observe(change.clone());
    }
    held(&mirror)
}

#[test]
fn an_object_of_any_version_goes_when_two_distinct_listings_after_it_leave_it_out() {
    let high = || seen("u", 999);
    let empty = |id, version| listing(id, version, Vec::new());
    let with_it = |id, version| listing(id, version, vec![named("a", "u", 5)]);
    for (changes, expected) in [
        (vec![high(), empty("1", 10), empty("2", 11)], ""),
        // An idle cluster's listings have one version, and a restored one's have lower ones.
        (vec![high(), empty("1", 10), empty("2", 10)], ""),
        (vec![with_it("0", 1000), empty("1", 10), empty("2", 11)], ""),
        (vec![high(), empty("1", 10)], "u@999"),
        (vec![high(), empty("1", 10), empty("1", 10)], "u@999"),
        (vec![empty("1", 10), high(), empty("2", 11), empty("1", 10)], "u@999"),
        (vec![high(), empty("1", 10), listing("2", 11, vec![named("a", "u", 999)]), empty("3", 12)], "u@999"),
        (vec![high(), empty("1", 10), seen("u", 1000), empty("2", 11)], "u@1000"),
        (vec![page(1, 2, Vec::new()), high(), page(2, 2, Vec::new()), empty("2", 11)], "u@999"),
        // Two old listings that arrive late remove what exists, and the next one brings it back.
        (vec![with_it("3", 12), empty("1", 3), empty("2", 4), with_it("4", 13)], "u@5"),
    ] {
        assert_eq!(in_order(&changes), expected, "{changes:?}");
    }
}

#[test]
fn two_listings_with_lower_versions_replace_all_that_a_rebuilt_or_restored_cluster_had() {
    let before = [
        listing("old", 900, vec![named("a", "a1", 800), named("b", "b1", 810)]),
        Change::Gone { key: Key::of_namespace("d"), uid: "d1".into(), version: at(950) },
    ];
    let rebuilt = |id: &str| listing(id, 50, vec![named("a", "a2", 10), named("c", "c2", 11), named("d", "d1", 12)]);
    let after = |later: &[Change]| in_order(&[&before[..], later].concat());
    assert_eq!(after(&[rebuilt("first"), rebuilt("first")]), "a1@800 b1@810");
    assert_eq!(after(&[rebuilt("first"), rebuilt("second")]), "a2@10 c2@11 d1@12");
    assert_eq!(after(&[rebuilt("first"), rebuilt("second"), seen("a2", 51)]), "a2@51 c2@11 d1@12");

    // It was restored to a time after its last listing.
    let restored = |id: &str| listing(id, 920, vec![named("a", "a1", 800)]);
    assert_eq!(after(&[seen("a1", 990), restored("first")]), "a1@990");
    assert_eq!(after(&[seen("a1", 990), restored("first"), restored("second")]), "a1@800");
}

#[test]
fn an_answer_overrides_earlier_events_even_with_a_lower_version() {
    let mut mirror = mirror();
    mirror.observe(seen("forged", u128::MAX));
    mirror.observe(Change::Gone { key: key(), uid: "u".into(), version: None });
    assert!(mirror.is_doubted(&key()));
    let asked = mirror.stamp();
    mirror.answer(&key(), Some(named("a", "u", 5)), asked);
    assert!(mirror.vouches_for(&key()));
    mirror.observe(seen("u", 6));
    assert_eq!(held(&mirror), "u@6");
}

#[test]
fn an_answer_does_not_override_an_event_that_came_after_the_request() {
    let mut mirror = mirror();
    let asked = mirror.stamp();
    mirror.observe(seen("u", 6));
    mirror.answer(&key(), Some(named("a", "u", 5)), asked);
    mirror.answer(&key(), None, asked);
    mirror.answer_listed(Kind::namespace(), at(5), asked);
    assert_eq!((held(&mirror).as_str(), mirror.is_doubted(&key())), ("u@6", true));
}

#[test]
fn a_deletion_forged_during_a_listing_leaves_a_doubt() {
    let mut mirror = mirror();
    let asked = mirror.stamp();
    mirror.observe(Change::Absent { key: key(), version: at(u128::MAX) });
    mirror.answer_page(Kind::namespace(), vec![named("a", "u", 5)], true, asked);
    mirror.answer_listed(Kind::namespace(), at(5), asked);
    assert!(!mirror.vouches_for(&key()));
}

#[test]
fn a_404_marks_the_uid_as_gone_and_forgets_a_forged_version() {
    let mut mirror = mirror();
    mirror.observe(seen("u", u128::MAX));
    let asked = mirror.stamp();
    mirror.answer(&key(), None, asked);
    assert!(!mirror.observe(seen("u", 5)));
    assert!(mirror.observe(seen("new", 6)));
}

#[test]
fn a_listing_after_an_etcd_restore_lowers_the_floor() {
    let mut mirror = mirror();
    for (items, version) in [(vec![named("a", "u", 900), named("b", "b", 950)], 1000), (vec![named("a", "u", 40)], 50)]
    {
        let asked = mirror.stamp();
        mirror.answer_page(Kind::namespace(), items, true, asked);
        mirror.answer_listed(Kind::namespace(), at(version), asked);
    }
    mirror.observe(Change::Seen(named("c", "c", 51)));
    assert_eq!(held(&mirror), "u@40 c@51");
}

#[test]
fn records_of_deletion_expire_by_age() {
    let mut mirror = mirror();
    let now = Instant::now();
    mirror.expire(now);
    mirror.observe(Change::Gone { key: key(), uid: "u".into(), version: at(5) });
    mirror.expire(now + Duration::from_mins(59));
    assert!(mirror.footprint() > 0);
    mirror.expire(now + Duration::from_mins(61));
    assert_eq!(mirror.footprint(), 0);
}

fn captured(files: &[&str]) -> Vec<Change> {
    let paths: Vec<_> = files
        .iter()
        .map(|file| format!("{}/integration/fixtures/captures/{file}", env!("CARGO_MANIFEST_DIR")).into())
        .collect();
    let mut changes = Vec::new();
    let collect = |found| match found {
        Found::Document(intake) => {
            changes.extend(intake.observations.into_iter().map(|observation| observation.change))
        }
        Found::Fault(fault) => panic!("{fault}"),
        Found::Remark(_) => {}
    };
    crate::disk::Inputs::new(&paths, false).read(FileReader::new(&captured_kinds(), "default", collect));
    changes
}

/// The objects in the namespaces that `final.json` covers.
fn contents(changes: &[Change]) -> Vec<(Key, Value)> {
    let mut mirror = mirror();
    for change in changes {
        mirror.observe(change.clone());
    }
    let objects = mirror.kinds().iter().flat_map(|spec| mirror.objects(&spec.kind));
    let covered =
        objects.filter(|object| ["team-", "preview-"].iter().any(|prefix| object.key.home().starts_with(prefix)));
    covered.map(|object| (object.key.clone(), object.value())).collect()
}

#[test]
fn every_captured_stream_ends_with_the_clusters_final_objects() {
    let expected = contents(&captured(&["final.json"]));
    assert!(expected.len() > 20);
    for files in [
        &["apiserversource-resource.http.jsonl"][..],
        &["apiserversource-resource.jsonl"],
        &["watch"],
        &["audit.jsonl", "apiserversource-resource.http.jsonl", "apiserversource-reference.http.jsonl"],
    ] {
        assert_eq!(contents(&captured(files)), expected, "{files:?}");
    }
    // Alone, audit events leave a few objects at an older version: those whose last write was a hint.
    let identities = |objects: Vec<(Key, Value)>| {
        objects.into_iter().map(|(key, value)| (key, value["metadata"]["uid"].clone())).collect::<Vec<_>>()
    };
    for file in ["audit.jsonl", "audit-webhook"] {
        assert_eq!(identities(contents(&captured(&[file]))), identities(expected.clone()), "{file}");
    }
}

#[test]
fn shuffling_and_duplicating_captured_events_never_changes_the_mirror() {
    for files in [&["audit.jsonl"][..], &["watch"], &["audit.jsonl", "apiserversource-resource.jsonl"]] {
        let changes = captured(files);
        let expected = contents(&changes);
        for seed in 0..100 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut mixed: Vec<Change> =
                changes.iter().flat_map(|change| vec![change.clone(); rng.usize(1..4)]).collect();
            rng.shuffle(&mut mixed);
            assert_eq!(contents(&mixed), expected, "{files:?}, seed {seed}");
        }
    }
}
