//! The changes to managedFields that let an apply remove what is ours, and only that.

use super::*;
use crate::drift::patch::STAND_IN;

const WEB: &str = r#"k:{"name":"web"}"#;
const B: &str = r#"k:{"name":"B"}"#;

fn env_patch() -> Patch {
    setting(json!({"containers": [{"name": "web", "env": [{"name": "B", "value": "b"}]}]}))
}

fn container() -> Value {
    json!({"containers": [{"name": "web", "image": "theirs", "env": [{"name": "B", "value": "b"}]}]})
}

fn env_fields() -> Value {
    json!({".": {}, B: {".": {}, "f:name": {}, "f:value": {}}})
}

fn restored_container(mark: &PartMark) -> Live {
    let fields = json!({"f:containers": {WEB: {".": {}, "f:name": {}, "f:image": {}, "f:env": env_fields()}}});
    Live::new(container()).marked(OURS, mark).updated_by("restore", with_mark(OURS, fields))
}

#[test]
fn after_a_restore_our_fields_in_somebodys_container_come_back_without_the_container() {
    let theirs = json!({"f:containers": {WEB: {".": {}, "f:name": {}, "f:image": {}}}});
    let before =
        Live::new(json!({"containers": [{"name": "web", "image": "theirs"}]})).applied_by("team", theirs.clone());
    let mark = last_mark(&before.requests_to_set(&env_patch()));
    let requests = restored_container(&mark).requests_to_set(&env_patch());
    let ours = with_mark(OURS, json!({"f:containers": {WEB: {"f:env": env_fields()}}}));
    assert_eq!(owners_after(&requests), json!({"restore": theirs, OURS: ours}));
    assert_eq!(last_mark(&requests), mark);
}

#[test]
fn a_member_that_holds_more_than_ours_stays_the_restorers_whatever_the_mark_says() {
    let requests = restored_container(&mark_of(&env_patch())).requests_to_set(&env_patch());
    assert_eq!(owners_after(&requests)[OURS], with_mark(OURS, json!({})));
}

#[test]
fn a_value_that_somebody_had_set_before_us_is_not_taken_from_a_restorer() {
    let patch = setting(level("same"));
    let mark = last_mark(&Live::new(level("same")).updated_by("team", level_field()).requests_to_set(&patch));
    let restored = Live::new(level("same")).marked(OURS, &mark).updated_by("restore", with_mark(OURS, level_field()));
    assert_eq!(owners_after(&restored.requests_to_set(&patch))["restore"], level_field());
}

#[test]
fn what_another_rule_has_taken_back_after_a_restore_stays_its_too() {
    let patch = setting(level("both"));
    let restored = Live::new(level("both"))
        .marked(OURS, &mark_of(&patch))
        .patched(OTHER_RULES, &patch, level_field())
        .updated_by("restore", with_mark(OURS, level_field()));
    let owners = owners_after(&restored.requests_to_set(&patch));
    assert_eq!(
        owners,
        json!({OURS: with_mark(OURS, level_field()), OTHER_RULES: with_mark(OTHER_RULES, level_field())})
    );
}

#[test]
fn labels_and_annotations_that_nobody_owns_get_an_owner_before_ours_go() {
    let metadata = json!({"labels": {"level": "high", "stamp": "x"}, "annotations": {"stamp": "x"}});
    let live = Live::new(json!({"metadata": metadata})).patched(OURS, &setting(level("high")), level_field());
    let stood_in = |requests: Vec<PatchRequest>| owners_after(&requests)[STAND_IN]["f:metadata"].take();
    assert_eq!(stood_in(live.requests_to_remove()), json!({"f:labels": {".": {}}, "f:annotations": {".": {}}}));
    assert_eq!(stood_in(live.requests_to_set(&setting(json!({"size": 1})))), json!({"f:labels": {".": {}}}));
    assert_eq!(live.requests_to_set(&setting(level("low"))).len(), 1);
}

#[test]
fn a_map_or_a_label_that_is_there_without_an_owner_gets_one_before_we_write_to_it() {
    let live = Live::new(json!({"metadata": {"labels": {"level": "same"}}, "data": {"injected": "x"}, "size": 1}))
        .updated_by(STAND_IN, json!({"f:size": {}}));
    let patch =
        setting(json!({"metadata": {"labels": {"level": "same"}}, "data": {"ours": "x"}, "new": {"ours": "x"}}));
    assert_eq!(
        owners_after(&live.requests_to_set(&patch))[STAND_IN],
        json!({"f:size": {}, "f:data": {".": {}}, "f:metadata": {"f:labels": {"f:level": {}}}})
    );
}

#[test]
fn somebodys_map_in_a_custom_resource_goes_with_our_key_only_if_it_holds_no_other() {
    let patch = setting(json!({"settings": {"ours": "x"}}));
    let holding = |settings: Value| {
        Live::new(json!({"settings": settings, "size": 1}))
            .applied_by("team", json!({"f:settings": {}, "f:size": {}}))
            .patched(OURS, &patch, json!({"f:settings": {"f:ours": {}}}))
    };
    assert_eq!(owners_after(&holding(json!({"ours": "x"})).requests_to_remove())["team"], json!({"f:size": {}}));
    assert_eq!(holding(json!({"ours": "x", "unowned": "x"})).requests_to_remove().len(), 1);
}

#[test]
fn emptying_our_own_map_in_a_custom_resource_takes_two_applies() {
    let patch = setting(json!({"settings": {"ours": "x"}}));
    let live = Live::new(patch.fields.clone()).patched(OURS, &patch, json!({"f:settings": {"f:ours": {}}}));
    let requests = live.requests_to_set(&setting(json!({"settings": {}})));
    let sent: Vec<_> = requests.iter().map(|request| (content_of(request), mark_in(request).hash)).collect();
    assert_eq!(sent, [(json!({}), String::new()), (json!({"settings": {}}), "new".to_owned())]);
}

#[test]
fn a_map_or_a_list_that_has_gone_loses_its_owner_before_we_make_it_again() {
    let live = Live::new(json!({"size": 1}))
        .applied_by("team", json!({"f:data": {}, "f:size": {}}))
        .updated_by("restore", json!({"f:secrets": {}}));
    let patch = setting(json!({"data": {"ours": "x"}, "secrets": [{"name": "ours"}]}));
    assert_eq!(live.conflict(&patch), None);
    let requests = live.requests_to_set(&patch);
    assert_eq!(owners_after(&requests), json!({"team": {"f:size": {}}, OURS: with_mark(OURS, json!({}))}));
    assert!(!is_forced(&requests));
}

#[test]
fn a_map_that_is_owned_only_so_that_it_stays_is_no_conflict_for_the_next_patch() {
    let live = Live::new(json!({"metadata": {"labels": {"stamp": "x"}}, "data": {"injected": "x"}}))
        .applied_by("chart", json!({"f:metadata": {"f:labels": {}}}))
        .updated_by(STAND_IN, json!({"f:data": {}}));
    assert_eq!(live.conflict(&setting(level("high"))), None);
    assert_eq!(live.conflict(&setting(json!({"data": {"ours": "x"}}))), None);
}
