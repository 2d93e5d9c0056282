//! The bounds of the timeline. `integration/queries/timeline.rs` has what it records.

use super::store::{MAX_BYTES, MAX_BYTES_PER_NAMESPACE, MAX_ENTRIES};
use super::*;
use crate::engine::Occasion;
use crate::object::{Cause, Change, Key, Version};
use crate::protocol::{Extensions, News, Reason};
use crate::syntax::SharedText;

fn leading() -> Timeline {
    let timeline = Timeline::default();
    timeline.begin_leading(false);
    timeline
}

fn change_of(namespace: &str) -> Change {
    Change::Hint { key: Key::of_namespace(namespace), version: Version::parse("5") }
}

fn raise(timeline: &Timeline, namespace: &str, reason: Reason, message: &str) {
    let subject = Key::of_namespace(namespace);
    let caused_by = CausedBy::of_event(&[change_of(namespace).into()], |_| None).map(Arc::new);
    let result = Announcement {
        ty: ResultType::Raised,
        id: None,
        key: "".into(),
        about: subject.clone(),
        data: SharedText::new("{}"),
        extensions: Some(Extensions { planner: "team".into(), reason, effect: None }),
        cause: Cause { caused_by, ..Cause::default() },
        news: Some(Box::new(News { subject, target: None, message: message.to_owned() })),
    };
    timeline.record(&mut [result], &Mirror::new(false));
}

fn audit(timeline: &Timeline, namespace: &str) {
    let actor = Actor {
        username: "alice".into(),
        impersonated_user: None,
        verb: "update".into(),
        time: String::new(),
        version: None,
        wrote_status: false,
    };
    timeline.note_actors(&[Observation { change: change_of(namespace), actor: Some(Arc::new(actor)) }]);
}

fn bytes(timeline: &Timeline) -> usize {
    timeline.entries(|_| true).iter().map(|entry| entry.size()).sum()
}

#[test]
fn past_the_number_of_entries_the_oldest_go_and_take_their_changes_with_them() {
    let timeline = leading();
    raise(&timeline, "first", Reason::Loop, "");
    let first = timeline.entries(|_| true)[0].time;
    assert!(timeline.complete_since(Some("first")) < Some(first));
    for number in 0..MAX_ENTRIES {
        raise(&timeline, &format!("n{number}"), Reason::Loop, "");
    }
    assert_eq!(timeline.entries(|_| true).len(), MAX_ENTRIES);
    assert_eq!(timeline.complete_since(Some("first")), Some(first));
    assert_eq!(timeline.0.lock().actors.footprint(), MAX_ENTRIES);
    timeline.end_leading();
    assert_eq!(timeline.complete_since(None), None);
}

#[test]
fn long_messages_are_cut_and_fill_neither_a_share_nor_the_whole_past_its_bytes() {
    let timeline = leading();
    let long = "é".repeat(5000);
    for _ in 0..400 {
        raise(&timeline, "busy", Reason::Loop, &long);
    }
    assert!(timeline.entries(|_| true).iter().all(|entry| entry.message.len() <= 1024));
    assert!((MAX_BYTES_PER_NAMESPACE - 2000..=MAX_BYTES_PER_NAMESPACE).contains(&bytes(&timeline)));
    for number in 0..5000 {
        raise(&timeline, &format!("n{number}"), Reason::Loop, &long);
    }
    assert!((MAX_BYTES - 2000..=MAX_BYTES).contains(&bytes(&timeline)));
}

#[test]
fn an_actor_that_comes_before_its_entry_stays_with_it_while_other_audit_events_come_and_go() {
    let timeline = leading();
    audit(&timeline, "shop");
    raise(&timeline, "shop", Reason::Loop, "");
    for number in 0..5000 {
        audit(&timeline, &format!("n{number}"));
    }
    let entry = timeline.entries(|_| true).remove(0);
    assert_eq!(timeline.attributed(entry).actor.unwrap().username, "alice");
    assert_eq!(timeline.0.lock().actors.footprint(), 2001);
}

#[test]
fn whoever_has_overruled_a_subject_is_not_recorded() {
    let timeline = leading();
    raise(&timeline, "shop", Reason::Overruled, "Namespace bank (team) wants a different one, and came first.");
    assert!(!timeline.entries(|_| true)[0].message.contains("bank"));
}

#[test]
fn work_that_a_reload_began_is_not_put_down_to_an_event_that_joins_it() {
    let of = |caused_by: Option<CausedBy>| Cause { caused_by: caused_by.map(Arc::new), ..Cause::default() };
    let event = of(CausedBy::of_event(&[change_of("shop").into()], |_| None));
    for (first, expected) in [(of(Some(CausedBy::Reload)), of(Some(CausedBy::Several))), (event.clone(), event.clone())]
    {
        let mut occasion = Occasion { cause: first, ..Occasion::default() };
        occasion.merge(&Occasion { cause: event.clone(), ..Occasion::default() });
        assert_eq!(occasion.cause, expected);
    }
}

#[test]
fn only_the_latest_reloads_are_kept() {
    let timeline = leading();
    timeline.record_reload(Err("bad"));
    let first = timeline.reloads()[0].time;
    for _ in 0..MAX_RELOADS {
        timeline.record_reload(Ok(Vec::new()));
    }
    assert_eq!((timeline.reloads().len(), timeline.complete_since(None)), (MAX_RELOADS, Some(first)));
}
