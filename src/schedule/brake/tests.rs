use std::ops::Range;

use super::account::WINDOW;
use super::*;
use crate::object::Kind;

fn note_deletion(brake: &mut Brake, planner: &str, namespaces: Range<usize>, uid: &str) -> Vec<Key> {
    note(brake, planner, namespaces, uid, Evidence::ClaimEnded)
}

fn note_found(brake: &mut Brake, namespaces: Range<usize>) -> Vec<Key> {
    note(brake, "a", namespaces, "u", Evidence::MarksAlone)
}

fn note(brake: &mut Brake, planner: &str, namespaces: Range<usize>, uid: &str, evidence: Evidence) -> Vec<Key> {
    let keys: Vec<_> = namespaces.map(|n| Key::new(Kind::broker(), &format!("n{n}"), planner)).collect();
    for key in &keys {
        brake.note_deletion(planner, key, uid, evidence);
    }
    keys
}

fn admitted(brake: &mut Brake, keys: &[Key], now: Instant) -> usize {
    let mut count = 0;
    for key in keys {
        if brake.admit(key, 3, now) {
            brake.forget(key);
            count += 1;
        }
    }
    count
}

#[test]
fn a_large_batch_is_held_whole_and_only_its_digest_releases_it() {
    let mut brake = Brake::default();
    let now = Instant::now();
    let large = note_deletion(&mut brake, "a", 0..4, "u");
    let small = note_deletion(&mut brake, "b", 0..3, "u");
    assert_eq!((admitted(&mut brake, &large, now), admitted(&mut brake, &small, now)), (0, 3));
    brake.review(&[], 3, |_| true, now);
    let digest = [brake.batches()[0].digest.clone()];
    assert!(brake.review(&["batch-other".into()], 3, |_| true, now).is_empty());
    assert_eq!(brake.review(&digest, 3, |_| true, now), large);
    assert_eq!(admitted(&mut brake, &large, now), 4);

    let recreated = note_deletion(&mut brake, "a", 0..4, "new");
    assert_eq!(admitted(&mut brake, &recreated, now), 0);
    assert!(brake.review(&digest, 3, |_| true, now).is_empty());
}

#[test]
fn it_latches_with_the_refusal_that_makes_the_batch_certain() {
    let mut brake = Brake::default();
    let now = Instant::now();
    let keys = note_deletion(&mut brake, "a", 0..9, "u");
    assert_eq!((admitted(&mut brake, &keys[..3], now), brake.batches().len()), (0, 0));
    assert_eq!((admitted(&mut brake, &keys[3..4], now), brake.batches()[0].targets), (0, 9));
}

#[test]
fn deletions_that_are_held_on_account_of_a_suspended_one_can_be_approved() {
    let mut brake = Brake::default();
    let now = Instant::now();
    let keys = note_deletion(&mut brake, "a", 0..4, "u");
    brake.suspend(&keys[3]);
    assert_eq!(admitted(&mut brake, &keys[..3], now), 0);
    assert!(brake.review(&[], 3, |_| true, now).is_empty());
    assert_eq!(brake.latched(), ["a".to_owned()].into());
    let digest = [brake.batches()[0].digest.clone()];
    assert_eq!(brake.review(&digest, 3, |_| true, now), keys[..3]);
    assert_eq!(admitted(&mut brake, &keys[..3], now), 3);
}

#[test]
fn a_trickle_trips_it_and_waiting_does_not_release_it() {
    let mut brake = Brake::default();
    let now = Instant::now();
    let went = (0..5).map(|n| {
        let keys = note_deletion(&mut brake, "a", n..n + 1, "u");
        admitted(&mut brake, &keys, now)
    });
    assert_eq!(went.collect::<Vec<_>>(), [1, 1, 1, 0, 0]);
    assert!(brake.review(&[], 3, |_| true, now + 10 * WINDOW).is_empty());
}

#[test]
fn deletions_further_apart_than_the_window_do_not_add_up() {
    let mut brake = Brake::default();
    for round in 0..3 {
        let now = Instant::now() + WINDOW * 2 * round as u32;
        brake.review(&[], 3, |_| true, now);
        let keys = note_deletion(&mut brake, "a", round * 3..round * 3 + 3, "u");
        assert_eq!(admitted(&mut brake, &keys, now), 3);
    }
}

#[test]
fn a_hold_survives_a_restart() {
    let mut brake = Brake::default();
    brake.inherit("a");
    let keys = note_found(&mut brake, 0..1);
    assert_eq!(admitted(&mut brake, &keys, Instant::now()), 0);
}

#[test]
fn what_marks_alone_ask_for_is_held_and_holds_no_claim_that_was_seen_to_end() {
    let mut brake = Brake::default();
    let now = Instant::now();
    let imitated = note_found(&mut brake, 0..4);
    assert_eq!(admitted(&mut brake, &imitated, now), 0);
    let real = note_deletion(&mut brake, "a", 4..7, "u");
    assert_eq!(admitted(&mut brake, &real, now), 3);
    assert!(brake.review(&[], 3, |_| true, now).is_empty());
    let one_too_many = note_deletion(&mut brake, "a", 7..8, "u");
    assert_eq!((admitted(&mut brake, &one_too_many, now), brake.batches()[0].targets), (0, 5));
}

#[test]
fn what_marks_alone_ask_for_is_counted_on_top_of_the_rest() {
    let mut brake = Brake::default();
    let now = Instant::now();
    let real = note_deletion(&mut brake, "a", 0..3, "u");
    assert_eq!(admitted(&mut brake, &real, now), 3);
    let imitated = note_found(&mut brake, 3..4);
    assert_eq!(admitted(&mut brake, &imitated, now), 0);
}

#[test]
fn an_approval_releases_what_is_still_due_of_its_batch_and_nothing_that_came_later() {
    let mut brake = Brake::default();
    let now = Instant::now();
    let first = note_deletion(&mut brake, "a", 0..6, "u");
    admitted(&mut brake, &first, now);
    brake.review(&[], 3, |_| true, now);
    let approval = [brake.batches()[0].digest.clone()];

    brake.forget(&first[0]);
    let recreated = note_deletion(&mut brake, "a", 1..2, "new");
    let later = [recreated, note_deletion(&mut brake, "a", 6..7, "u")].concat();
    assert_eq!(admitted(&mut brake, &later, now), 0);
    brake.review(&[], 3, |_| true, now);
    assert!(!brake.has_used(&approval[0]));

    assert_eq!(brake.review(&approval, 3, |_| true, now), first[2..]);
    assert_eq!((admitted(&mut brake, &first[2..], now), admitted(&mut brake, &later, now)), (4, 0));
    assert!(brake.has_used(&approval[0]) && brake.review(&approval, 3, |_| true, now).is_empty());

    // What is left over is a batch of its own, and the usual deletions go on beside it.
    let usual = note_deletion(&mut brake, "a", 7..8, "u");
    assert_eq!(admitted(&mut brake, &usual, now), 1);
    let rest = brake.batches().remove(0);
    assert_eq!(brake.review(&[rest.digest], 3, |_| true, now), later);
}

#[test]
fn an_approval_that_stays_in_the_config_does_not_reset_the_count() {
    let mut brake = Brake::default();
    let now = Instant::now();
    let first = note_deletion(&mut brake, "a", 0..4, "u");
    admitted(&mut brake, &first, now);
    let approval = [brake.batches()[0].digest.clone()];
    brake.review(&approval, 3, |_| true, now);
    admitted(&mut brake, &first, now);
    let went = (4..9).map(|n| {
        let keys = note_deletion(&mut brake, "a", n..n + 1, "u");
        brake.review(&approval, 3, |_| true, now);
        admitted(&mut brake, &keys, now)
    });
    assert_eq!(went.collect::<Vec<_>>(), [1, 1, 1, 0, 0]);
}
