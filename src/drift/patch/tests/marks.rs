//! Marks that somebody has forged, copied or damaged.

use super::*;

/// The team's label and member, which a mark in the team's entry says are ours.
fn forged() -> Live {
    let claimed = Patch { fields: level("low"), ..appending(&["theirs"]) };
    let mut value = level("low");
    value["pulls"] = pulls(&["theirs"])["pulls"].take();
    let mut theirs = with_mark(OURS, level_field());
    theirs["f:pulls"] = json!({});
    Live::new(value).marked(OURS, &mark_of(&claimed)).updated_by("team", theirs)
}

fn unmarking() -> PatchRequest {
    PatchRequest::Merge(json!({"metadata": {"annotations": {OURS: null}}}))
}

#[test]
fn releasing_a_forged_mark_removes_the_mark_and_nothing_else() {
    assert_eq!(forged().requests_to_remove(), [unmarking()]);
}

#[test]
fn a_write_removes_and_takes_nothing_that_only_a_forged_mark_names() {
    let requests = forged().requests_to_set(&setting(json!({"size": 1})));
    assert_eq!(content_of(&requests[0]), json!({}));
    assert_eq!([mark_in(&requests[0]).appended, last_mark(&requests).appended], [Value::Null, Value::Null]);
    let teams = json!({"f:metadata": {"f:labels": {"f:level": {}}}, "f:pulls": {}});
    assert_eq!(owners_after(&requests), json!({"team": teams, OURS: with_mark(OURS, json!({}))}));
    assert!(!is_forced(&requests));
}

#[test]
fn a_real_patchs_mark_that_somebody_has_edited_removes_no_member_even_on_a_second_try() {
    let requests = forged().applied_by(OURS, json!({"f:size": {}})).requests_to_remove();
    assert_eq!((content_of(&requests[0]), mark_in(&requests[0]).appended), (json!({}), Value::Null));
    assert_eq!(owners_after(&requests)[OURS], with_mark(OURS, json!({"f:size": {}})));
}

#[test]
fn a_change_of_claimants_does_not_vouch_for_a_forged_marks_members() {
    let requests = forged().host().requests(&PatchWrite::Remark(new_mark()));
    assert_eq!((last_mark(&requests).appended, last_mark(&requests).hash), (Value::Null, "old".to_owned()));
}

#[test]
fn a_mark_that_has_left_our_entry_is_drift_and_still_counts_for_the_members_that_the_patch_wants() {
    let patch = appending(&["theirs"]);
    assert_eq!(forged().host().drifted_paths(&patch), ["metadata.managedFields"]);
    assert_eq!(last_mark(&forged().requests_to_set(&patch)).appended, patch.append);
}

#[test]
fn a_forged_mark_takes_no_field_from_a_rule() {
    let patch = setting(level("high"));
    let live = || Live::new(level("low")).marked(OURS, &mark_of(&patch));
    assert!(live().applied_by("chandler", level_field()).conflict(&patch).is_some());
    assert!(live().patched(OTHER_RULES, &setting(level("low")), level_field()).conflict(&patch).is_some());
}

#[test]
fn not_even_a_mark_in_our_entry_reaches_a_list_in_metadata_or_status() {
    let lists = json!({"metadata": {"finalizers": ["keep"]}, "status": {"conditions": [{"type": "Ready"}]}});
    let live = Live::new(lists.clone()).patched(OURS, &Patch { append: lists, ..Patch::default() }, json!({}));
    assert_eq!(live.requests_to_remove(), [PatchRequest::Apply { body: json!({}), force: false }]);
}

#[test]
fn a_mark_that_is_garbled_or_is_about_another_object_counts_as_none() {
    let patch = setting(level("high"));
    let copied = PartMark { target: "Widget.example.com/shop/other".into(), ..mark_of(&patch) }.text();
    let mistyped = mark_of(&patch).text().replace(r#""writes":0"#, r#""writes":"many""#);
    for text in [copied.as_str(), mistyped.as_str(), "", "{", "[]", "null"] {
        let mut live = Live::new(level("low")).updated_by("team", with_mark(OURS, level_field()));
        live.value["metadata"]["annotations"][OURS] = text.into();
        assert!(live.conflict(&patch).is_some(), "{text}");
        assert_eq!(live.requests_to_remove(), [unmarking()], "{text}");
    }
}

#[test]
fn a_mark_whose_fields_and_members_have_any_shape_loses_nobody_a_member() {
    for odd in [json!(1), json!("text"), json!([[], {}]), json!({"pulls": 1}), json!({"pulls": {"deeper": [1]}})] {
        let mark = PartMark { fields: odd.clone(), appended: odd.clone(), ..new_mark() };
        let live = Live::new(pulls(&["theirs"])).marked(OURS, &mark).applied_by(OURS, with_mark(OURS, json!({})));
        assert_eq!(content_of(&live.requests_to_set(&appending(&["ours"]))[0]), pulls(&["theirs", "ours"]), "{odd}");
        assert_eq!(content_of(&live.requests_to_remove()[0]), json!({}), "{odd}");
    }
}
