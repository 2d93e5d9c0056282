use super::*;
use crate::object::Key;
use crate::syntax::SharedText;

fn result(ty: ResultType, key: &str, data: &str) -> Announcement {
    Announcement {
        ty,
        id: None,
        key: key.into(),
        about: Key::of_namespace(key.split('/').next().unwrap()),
        data: SharedText::new(data),
        extensions: None,
        cause: Default::default(),
        news: None,
    }
}

fn drain(outbox: &mut Outbox) -> Vec<String> {
    let mut sent = Vec::new();
    while let Some(pending) = outbox.take() {
        outbox.settle(&pending, true);
        sent.push(pending.announcement.data.text().into_owned());
    }
    sent
}

#[test]
fn a_healthy_sink_gets_every_result_and_one_per_target_at_a_time() {
    let mut outbox = Outbox::default();
    for (key, data) in [("a", "a1"), ("a", "a2"), ("b", "b1")] {
        outbox.push(result(ResultType::Applied, key, data));
    }
    let first = outbox.take().unwrap();
    assert_eq!(drain(&mut outbox), ["b1"]);
    outbox.settle(&first, true);
    assert_eq!(drain(&mut outbox), ["a2"]);
    assert!(outbox.is_clean() && outbox.lines.is_empty());
}

#[test]
fn while_the_sink_fails_only_the_latest_waits_and_keeps_its_id() {
    let mut outbox = Outbox::default();
    outbox.push(result(ResultType::Applied, "a", "first"));
    let pending = outbox.take().unwrap();
    let id = pending.id.clone();
    outbox.put_back(pending, None);
    let again = outbox.take().unwrap();
    assert_eq!(again.id, id);
    for n in 0..100 {
        outbox.push(result(ResultType::Applied, "a", &n.to_string()));
    }
    outbox.put_back(again, None);
    assert_eq!(drain(&mut outbox), ["99"]);
}

#[test]
fn a_result_that_fails_waits_apart_and_one_that_has_failed_less_is_retried_first() {
    let mut outbox = Outbox::default();
    let now = Instant::now();
    outbox.push(result(ResultType::Applied, "always", ""));
    let always = outbox.take().unwrap();
    outbox.put_back(always, Some(now));
    let always = outbox.take_retry(now).unwrap();
    outbox.put_back(always, Some(now));
    for (key, data) in [("once", ""), ("never", "1"), ("never", "2")] {
        outbox.push(result(ResultType::Applied, key, data));
    }
    let once = outbox.take().unwrap();
    outbox.put_back(once, Some(now));
    assert_eq!(drain(&mut outbox), ["1", "2"]);
    for key in ["once", "always"] {
        assert!(outbox.is_failing());
        let retry = outbox.take_retry(now).unwrap();
        assert_eq!(&*retry.announcement.key, key);
        outbox.settle(&retry, true);
    }
    assert!(!outbox.is_failing() && outbox.is_clean() && outbox.lines.is_empty());
}

#[test]
fn a_namespace_with_many_results_is_ahead_of_another_by_one() {
    let mut outbox = Outbox::default();
    for n in 0..100 {
        outbox.push(result(ResultType::Applied, &format!("busy/{n}"), "busy"));
    }
    outbox.push(result(ResultType::Applied, "quiet", "quiet"));
    assert_eq!(drain(&mut outbox)[1], "quiet");
}

#[test]
fn large_removals_are_bounded_in_bytes_and_leave_room_for_small_ones() {
    let mut outbox = Outbox::default();
    let large = |n: usize| (0..5000).map(|line| format!("{n} {line:192}")).collect::<String>();
    for n in 0..80 {
        outbox.push(result(ResultType::Withdrawn, &n.to_string(), &large(n)));
    }
    let kept = outbox.len();
    assert!(kept < 80 && outbox.all.size.bytes() < MAX_REMOVAL_BYTES / 2 + (2 << 20), "{kept}");
    outbox.push(result(ResultType::Withdrawn, "small", ""));
    assert_eq!(outbox.len(), kept + 1);
}

#[test]
fn endless_churn_against_a_dead_sink_is_bounded() {
    let mut outbox = Outbox::default();
    for n in 0..MAX_REMOVALS + 20_000 {
        outbox.push(result(ResultType::Applied, &n.to_string(), ""));
        outbox.push(result(ResultType::Released, &n.to_string(), ""));
    }
    assert!(outbox.len() <= MAX_REMOVALS + MAX_UNCOALESCED);
    assert!(outbox.lines.len() <= MAX_REMOVALS + MAX_UNCOALESCED && outbox.ready.len() <= outbox.lines.len());
}

#[test]
fn a_marker_follows_every_earlier_result_or_its_successor_and_waits_for_no_later_one() {
    let mut outbox = Outbox::default();
    let now = Instant::now();
    outbox.begin_announcement();
    outbox.push(result(ResultType::Applied, "failing", "old"));
    outbox.push(result(ResultType::Applied, "b", "b"));
    outbox.push(result(ResultType::Complete, "marker", "marker"));
    let failing = outbox.take().unwrap();
    outbox.put_back(failing, Some(now));
    outbox.push(result(ResultType::Applied, "failing", "new"));
    assert_eq!(drain(&mut outbox), ["b"]);
    assert_eq!(outbox.len(), 2);

    outbox.push(result(ResultType::Applied, "later", "later"));
    let later = outbox.take().unwrap();
    let successor = outbox.take_retry(now).unwrap();
    outbox.push(result(ResultType::Applied, "failing", "newer"));
    outbox.settle(&successor, true);
    assert_eq!(drain(&mut outbox), ["newer", "marker"]);
    assert!(later.full_announcement.is_some() && later.full_announcement == successor.full_announcement);
}

#[test]
fn the_marker_of_an_earlier_announcement_is_never_sent_once_another_has_begun() {
    let mut outbox = Outbox::default();
    outbox.begin_announcement();
    outbox.push(result(ResultType::Complete, "marker", "failed"));
    let failed = outbox.take().unwrap();
    outbox.begin_announcement();
    assert!(outbox.full_announcement > failed.full_announcement);
    outbox.push(result(ResultType::Complete, "marker", "waiting"));
    outbox.begin_announcement();
    outbox.put_back(failed, None);
    assert!(drain(&mut outbox).is_empty() && outbox.is_clean());
}
