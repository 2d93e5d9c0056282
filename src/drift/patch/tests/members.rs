//! Members that a patch appends to a list.

use super::*;

fn teams_list(names: &[&str]) -> Live {
    Live::new(pulls(names)).applied_by("team", json!({"f:pulls": {}}))
}

#[test]
fn a_missing_member_goes_to_the_end_and_the_list_keeps_its_owner() {
    let requests = teams_list(&["theirs"]).requests_to_set(&appending(&["ours"]));
    assert_eq!(content_of(&requests[0]), pulls(&["theirs", "ours"]));
    assert_eq!(owners_after(&requests), json!({"team": {"f:pulls": {}}, OURS: with_mark(OURS, json!({}))}));
    assert_eq!((content_of(&requests[2]), mark_in(&requests[2]).appended), (json!({}), pulls(&["ours"])));
}

#[test]
fn a_member_that_was_there_before_never_becomes_ours() {
    let requests = teams_list(&["same"]).requests_to_set(&appending(&["same"]));
    assert_eq!((requests.len(), last_mark(&requests).appended), (1, Value::Null));
}

#[test]
fn a_member_that_has_gone_is_drift_and_one_with_defaults_is_not() {
    let patch = appending(&["ours"]);
    assert_eq!(teams_list(&["theirs"]).patched(OURS, &patch, json!({})).host().drifted_paths(&patch), ["pulls"]);
    let defaulted = Live::new(json!({"pulls": [{"name": "ours", "weight": 1}]})).patched(OURS, &patch, json!({}));
    assert_eq!(defaulted.host().drifted_paths(&patch), [""; 0]);
}

#[test]
fn a_dropped_member_goes_once_and_leaves_the_others_in_their_order() {
    let live = teams_list(&["z", "old", "kept", "a", "old"]).patched(OURS, &appending(&["old", "kept"]), json!({}));
    assert_eq!(content_of(&live.requests_to_set(&appending(&["kept"]))[0]), pulls(&["z", "kept", "a", "old"]));
    assert_eq!(content_of(&live.requests_to_remove()[0]), pulls(&["z", "a", "old"]));
}

#[test]
fn a_member_that_two_rules_want_goes_with_the_last_of_them() {
    let patch = appending(&["both"]);
    let theirs = teams_list(&["both"]).patched(OTHER_RULES, &patch, json!({}));
    assert_eq!(last_mark(&theirs.requests_to_set(&patch)).appended, pulls(&["both"]));
    assert_eq!(theirs.patched(OURS, &patch, json!({})).requests_to_remove().len(), 1);
}

#[test]
fn a_list_that_is_left_empty_goes_unless_it_is_somebodys() {
    let patch = appending(&["ours"]);
    let nobodys = Live::new(pulls(&["ours"])).patched(OURS, &patch, json!({}));
    assert_eq!(content_of(&nobodys.requests_to_remove()[0]), json!({"pulls": null}));
    assert_eq!(content_of(&teams_list(&["ours"]).patched(OURS, &patch, json!({})).requests_to_remove()[0]), pulls(&[]));
}

#[test]
fn a_member_that_only_resembles_ours_stays_if_ours_is_there_or_cannot_be_told_from_it() {
    let release = |list: Value| {
        let live = Live::new(json!({"pulls": list})).patched(OURS, &appending(&["ours"]), json!({}));
        content_of(&live.requests_to_remove()[0])
    };
    let [narrower, defaulted] = [json!({"name": "ours", "zone": "a"}), json!({"name": "ours", "weight": 1})];
    assert_eq!(release(json!([narrower, {"name": "ours"}])), json!({"pulls": [narrower]}));
    assert_eq!(release(json!([defaulted, {"name": "theirs"}])), pulls(&["theirs"]));
    assert_eq!(release(json!([narrower, defaulted])), json!({}));
}

#[test]
fn members_that_the_apply_took_away_call_for_a_second_write_and_those_never_stored_do_not() {
    let write = PatchWrite::Set { patch: appending(&["ours"]), mark: new_mark() };
    assert!(write.has_lost_members(&pulls(&["ours"]), &json!({})));
    assert!(!write.has_lost_members(&pulls(&["OURS"]), &pulls(&["OURS"])));
}

#[test]
fn a_narrower_toleration_or_rule_neither_stands_for_ours_nor_goes_with_it() {
    let tolerations = |members: Value| json!({"spec": {"template": {"spec": {"tolerations": members}}}});
    let rules = |members: Value| json!({"rules": members});
    let ingress = |members: Value| json!({"spec": {"ingress": members}});
    let check = |api_version: &str, at: &dyn Fn(Value) -> Value, ours: Value, theirs: Value| {
        let patch = Patch { fields: json!({}), append: at(json!([ours])), ..Patch::default() };
        let mut live = Live::new(at(json!([theirs]))).patched(OURS, &patch, json!({}));
        live.value["apiVersion"] = api_version.into();
        assert_eq!(live.host().drifted_paths(&patch).len(), 1, "{ours}");
        assert_eq!(content_of(&live.requests_to_set(&patch)[0]), at(json!([theirs, ours])));
        assert_eq!(content_of(&live.requests_to_remove()[0]), json!({}), "{ours}");
    };
    check("apps/v1", &tolerations, json!({"operator": "Exists"}), json!({"key": "gpu", "operator": "Exists"}));
    let named = json!({"verbs": ["get"], "resourceNames": ["one"]});
    check("rbac.authorization.k8s.io/v1", &rules, json!({"verbs": ["get"]}), named);
    let from = |peer: Value| json!({"from": [peer]});
    let block = json!({"ipBlock": {"cidr": "10.0.0.0/8"}});
    check("networking.k8s.io/v1", &ingress, from(json!({"podSelector": {}})), from(block));
}

#[test]
fn a_network_policys_rule_is_known_with_its_default_protocol_and_without_its_empty_values() {
    let written = json!({"from": [{"podSelector": {"matchLabels": {}}}], "ports": [{"port": 80}]});
    let stored = json!({"from": [{"podSelector": {}}], "ports": [{"port": 80, "protocol": "TCP"}]});
    let patch = Patch { fields: json!({}), append: json!({"spec": {"ingress": [written]}}), ..Patch::default() };
    let live = Live::new(json!({"apiVersion": "networking.k8s.io/v1", "spec": {"ingress": [stored]}}));
    let live = live.patched(OURS, &patch, json!({}));
    assert_eq!(live.host().drifted_paths(&patch), [""; 0]);
    assert_eq!(content_of(&live.requests_to_remove()[0]), json!({"spec": {"ingress": null}}));
}
