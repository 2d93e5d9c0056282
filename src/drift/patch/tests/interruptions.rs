//! A write that is cut off between its requests, and what the next writer makes of that.

use super::*;

/// The object after a first request that changed the list, which takes that and the mark from their owners.
fn after_first(requests: &[PatchRequest]) -> Live {
    let live = Live::new(content_of(&requests[0])).marked(OURS, &mark_in(&requests[0]));
    live.updated_by(OURS, with_mark(OURS, json!({"f:pulls": {}})))
}

fn after_second(requests: &[PatchRequest]) -> Live {
    let mut live = after_first(requests);
    live.value["metadata"]["managedFields"] = body_of(&requests[1])["metadata"]["managedFields"].clone();
    live
}

fn replacing_old_with_new() -> Vec<PatchRequest> {
    let live = Live::new(pulls(&["theirs", "old"])).applied_by("team", json!({"f:pulls": {}}));
    live.patched(OURS, &appending(&["old"]), json!({})).requests_to_set(&appending(&["new"]))
}

#[test]
fn only_the_last_request_gives_the_mark_its_hash() {
    let requests = replacing_old_with_new();
    assert_eq!([mark_in(&requests[0]).hash, last_mark(&requests).hash], ["", "new"]);
}

#[test]
fn the_next_write_knows_the_new_member_for_ours_and_does_not_add_it_again() {
    let requests = replacing_old_with_new();
    for live in [after_first(&requests), after_second(&requests)] {
        let again = live.requests_to_set(&appending(&["new"]));
        assert!(again.iter().all(|request| content_of(request) == json!({})), "{again:?}");
        assert_eq!(again.last(), requests.last());
    }
}

#[test]
fn a_release_takes_the_new_member_and_not_a_namesake_of_the_old_one_that_has_come_since() {
    let requests = replacing_old_with_new();
    for mut live in [after_first(&requests), after_second(&requests)] {
        live.value["pulls"].as_array_mut().unwrap().push(json!({"name": "old"}));
        assert_eq!(content_of(&live.requests_to_remove()[0]), pulls(&["theirs", "old"]));
    }
}

#[test]
fn the_next_write_gives_up_the_list_that_the_first_request_left_in_our_name() {
    let live = after_first(&replacing_old_with_new());
    for requests in [live.requests_to_set(&appending(&["new"])), live.requests_to_remove()] {
        assert_eq!(owners_after(&requests), json!({OURS: with_mark(OURS, json!({}))}));
    }
}

#[test]
fn a_release_that_is_cut_off_removes_no_member_a_second_time() {
    let live = Live::new(pulls(&["ours", "ours"])).patched(OURS, &appending(&["ours"]), json!({}));
    let requests = live.requests_to_remove();
    for live in [after_first(&requests), after_second(&requests)] {
        assert_eq!(live.value["pulls"], pulls(&["ours"])["pulls"]);
        assert!(live.requests_to_remove().iter().all(|request| content_of(request) == json!({})));
    }
}

#[test]
fn an_edited_field_is_never_in_our_entry_beside_a_mark_with_a_hash() {
    let patch = setting(level("high"));
    let restored =
        Live::new(level("edited")).marked(OURS, &mark_of(&patch)).updated_by("restore", with_mark(OURS, level_field()));
    let requests = restored.requests_to_set(&patch);
    assert_eq!(mark_in(&requests[0]).hash, "");
    assert_eq!(owners_after(&requests), json!({OURS: with_mark(OURS, level_field())}));
}

#[test]
fn a_record_has_what_was_made_after_every_request() {
    let record = Patch { made: vec!["Job.batch/shop/seed".into()], ..Patch::default() };
    let restored = Live::new(json!({})).marked(OURS, &new_mark()).updated_by("restore", with_mark(OURS, json!({})));
    let requests = restored.requests_to_set(&record);
    assert_eq!([mark_in(&requests[0]).made, mark_in(&requests[2]).made], [record.made.clone(), record.made]);
}
