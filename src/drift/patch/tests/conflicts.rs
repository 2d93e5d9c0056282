//! Which fields a patch may take, and from whom.

use super::*;

#[test]
fn another_value_is_a_conflict_unless_the_patch_is_forced_and_the_same_one_never_is() {
    let live = Live::new(level("low")).updated_by("team", level_field());
    let patch = setting(level("high"));
    assert_eq!(live.conflict(&patch).unwrap(), "metadata.labels.level by team");
    assert_eq!(live.conflict(&forced(&patch)), None);
    assert!(is_forced(&live.requests_to_set(&forced(&patch))));
    assert_eq!(live.conflict(&setting(level("low"))), None);
}

#[test]
fn a_field_that_the_patch_has_written_is_taken_back_and_a_new_one_is_not() {
    let written = setting(level("high"));
    let live = Live::new(json!({"metadata": {"labels": {"level": "low"}}, "spec": {"size": 1}}))
        .patched(OURS, &written, json!({}))
        .updated_by("team", json!({"f:metadata": {"f:labels": {"f:level": {}}}, "f:spec": {"f:size": {}}}));
    assert_eq!(live.conflict(&written), None);
    assert_eq!(live.host().drifted_paths(&written), ["metadata.labels.level"]);
    assert!(is_forced(&live.requests_to_set(&written)));
    assert_eq!(live.conflict(&setting(json!({"spec": {"size": 2}}))).unwrap(), "spec.size by team");
}

#[test]
fn a_field_that_somebody_has_emptied_is_taken_back_also_by_a_changed_claim() {
    let live = Live::new(json!({"spec": {"steps": []}}))
        .patched(OURS, &setting(json!({"spec": {"steps": ["build"]}})), json!({}))
        .updated_by("team", json!({"f:spec": {"f:steps": {}}}));
    assert!(is_forced(&live.requests_to_set(&setting(json!({"spec": {"steps": ["ship"]}})))));
}

#[test]
fn a_member_of_a_keyed_list_conflicts_only_in_the_fields_that_both_set() {
    let theirs = json!({"f:env": {r#"k:{"name":"A"}"#: {".": {}, "f:name": {}, "f:value": {}}}});
    let live = Live::new(json!({"env": [{"name": "A", "value": "a"}]})).applied_by("team", theirs);
    assert_eq!(live.conflict(&setting(json!({"env": [{"name": "B", "value": "b"}, {"name": "A"}]}))), None);
    assert_eq!(live.conflict(&setting(json!({"env": [{"name": "A", "value": "b"}]}))).unwrap(), "env[name=A] by team");
}

#[test]
fn a_map_that_is_one_value_conflicts_if_it_would_lose_a_key() {
    let live = Live::new(json!({"match": {"a": "1", "b": "2"}})).applied_by("team", json!({"f:match": {}}));
    assert_eq!(live.conflict(&setting(json!({"match": {"a": "1"}}))).unwrap(), "match by team");
}

#[test]
fn force_takes_nothing_from_a_rules_own_object() {
    let live = Live::new(level("low")).applied_by("chandler", level_field());
    assert!(!live.host().first_conflict(&forced(&setting(level("high")))).unwrap().yields_to_force);

    // Only the API server knows whether this empty map is one value.
    let live = Live::new(json!({"match": {}})).applied_by("chandler", json!({"f:match": {}}));
    assert!(!is_forced(&live.requests_to_set(&forced(&setting(json!({"match": {"a": "1"}}))))));
}

#[test]
fn another_rules_patch_yields_only_if_it_is_not_forced_and_ours_is() {
    let ours = setting(level("high"));
    let theirs = setting(level("low"));
    let cases = [
        (&ours, &theirs, true),
        (&forced(&ours), &theirs, false),
        (&ours, &forced(&theirs), true),
        (&forced(&ours), &forced(&theirs), true),
    ];
    for (ours, theirs, is_conflict) in cases {
        let live = Live::new(level("low")).patched(OTHER_RULES, theirs, level_field()).patched(OURS, ours, json!({}));
        assert_eq!(live.conflict(ours).is_some(), is_conflict, "{ours:?} against {theirs:?}");
    }
}

#[test]
fn two_rules_that_have_a_field_together_can_both_change_it() {
    let both = setting(level("low"));
    let changed = setting(level("high"));
    let beside = |other: &Patch| {
        Live::new(level("low")).patched(OTHER_RULES, other, level_field()).patched(OURS, &both, level_field())
    };
    assert_eq!(beside(&both).conflict(&changed), None);
    assert!(is_forced(&beside(&both).requests_to_set(&changed)));
    assert!(beside(&forced(&both)).conflict(&changed).is_some());
}

#[test]
fn a_value_without_an_owner_is_a_default_unless_it_is_a_label() {
    let live = Live::new(json!({"metadata": {"labels": {"level": "stamped"}}, "spec": {"colour": "grey", "size": 1}}))
        .applied_by("team", json!({"f:spec": {"f:size": {}}}));
    assert_eq!(live.conflict(&setting(json!({"spec": {"colour": "red"}}))), None);
    assert_eq!(live.conflict(&setting(level("high"))).unwrap(), "metadata.labels.level by ");
}

#[test]
fn without_managed_fields_every_value_is_somebodys_and_lists_wait_for_entries() {
    let live = Live::new(json!({"spec": {"colour": "grey", "env": [{"name": "A"}]}}));
    assert_eq!(live.conflict(&setting(json!({"spec": {"colour": "red"}}))).unwrap(), "spec.colour by ");
    let patch = setting(json!({"spec": {"env": [{"name": "B"}]}}));
    assert_eq!(live.conflict(&patch), None);

    let write = PatchWrite::Set { patch, mark: new_mark() };
    assert_eq!(live.host().request_for_entries(&write), Some(PatchRequest::Apply { body: json!({}), force: false }));
    assert_eq!(live.host().request_for_entries(&PatchWrite::Remove), None);
    assert_eq!(Live::new(json!({})).host().request_for_entries(&write), None);
}

#[test]
fn if_absent_leaves_out_what_is_set_differently_with_the_maps_around_it() {
    let theirs = json!({"f:spec": {"f:settings": {"f:a": {}}, "f:env": {r#"k:{"name":"A"}"#: {"f:value": {}}}}});
    let live = Live::new(json!({"spec": {"settings": {"a": "theirs"}, "env": [{"name": "A", "value": "theirs"}]}}));
    let patch =
        setting(json!({"spec": {"size": 1, "settings": {"a": "ours"}, "env": [{"name": "A", "value": "ours"}]}}));
    let requests = live.applied_by("team", theirs).host().requests(&PatchWrite::SetAbsent { patch, mark: new_mark() });
    assert_eq!(content_of(&requests[0]), json!({"spec": {"size": 1, "env": [{"name": "A"}]}}));
    assert!(!is_forced(&requests));
}

#[test]
fn an_empty_list_that_somebody_has_applied_is_their_value_although_it_is_not_stored() {
    let live = Live::new(json!({"spec": {}})).applied_by("team", json!({"f:spec": {"f:ingress": {}}}));
    assert_eq!(live.conflict(&setting(json!({"spec": {"ingress": [{}]}}))).unwrap(), "spec.ingress by team");
    assert_eq!(live.conflict(&setting(json!({"spec": {"ingress": []}}))), None);
}
