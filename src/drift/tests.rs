//! The entries here are what Kubernetes 1.34 made of each history. `integration/live/truth` asks the server itself.

use serde_json::{Value, json};

use super::*;
use crate::object::fields::FieldSet;
use crate::object::{Key, Kind, Marks, Mode, Object, OnRelease, marks};

const TCP_53: &str = r#"k:{"port":53,"protocol":"TCP"}"#;
const UDP_53: &str = r#"k:{"port":53,"protocol":"UDP"}"#;

/// A marked object with our entry and another manager's. Null leaves an entry out.
struct Live {
    kind: Kind,
    value: Value,
}

impl Live {
    fn new(kind: Kind, mut value: Value, ours: Value, others: Value) -> Self {
        let entries = [("chandler", "Apply", ours), ("kubectl-edit", "Update", others)];
        let entries = entries.into_iter().filter(|(_, _, fields)| !fields.is_null());
        let entries = entries.map(
            |(manager, operation, fields)| json!({"manager": manager, "operation": operation, "fieldsV1": fields}),
        );
        let namespace = if kind.is_cluster_scoped() { "" } else { "n" };
        value["metadata"] = json!({"namespace": namespace, "name": "x", "managedFields": entries.collect::<Value>()});
        let marks = Marks {
            instance: "default".into(),
            hash: "h".into(),
            writes: 1,
            on_release: OnRelease::Keep,
            claimants: Vec::new(),
        };
        marks.write(&Key::new(&kind, namespace, "x"), &mut value);
        Self { kind, value }
    }

    fn built_in(value: Value, ours: Value, others: Value) -> Self {
        Self::new(Kind::new("networking.k8s.io/v1", "NetworkPolicy"), value, ours, others)
    }

    fn custom(value: Value, ours: Value, others: Value) -> Self {
        Self::new(Kind::new("example.com/v1", "Widget"), value, ours, others)
    }

    fn scaled(mut self) -> Self {
        let entry = json!({"manager": "hpa", "subresource": "scale", "fieldsV1": {"f:spec": {"f:replicas": {}}}});
        self.value["metadata"]["managedFields"].as_array_mut().unwrap().push(entry);
        self
    }

    fn last_written_for(mut self, mut claim: Value) -> Self {
        record_outline(&mut claim);
        self.value["metadata"]["annotations"][marks::FIELDS] = claim["metadata"]["annotations"][marks::FIELDS].take();
        self
    }

    fn object(&self) -> Object {
        Object::parse(&self.kind, self.value.clone()).unwrap()
    }

    fn drift(&self, claim: &Value, mode: Mode) -> Vec<String> {
        drifted_paths(
            Wanted { content: claim.clone(), mode, filling: &crate::object::Filling::default(), is_copy: false },
            &self.object(),
        )
    }

    fn is_right(&self, claim: &Value) -> bool {
        self.drift(claim, Mode::Repair).is_empty()
    }

    fn surplus(&self, claim: &Value, mode: Mode) -> Value {
        json!(surplus(&self.kind, &self.value, claim, mode))
    }
}

#[test]
fn normalised_values_and_vanished_empties_are_not_drift() {
    let ours = json!({"f:spec": {"f:hard": {"f:cpu": {}}}});
    let live = Live::built_in(json!({"spec": {"hard": {"cpu": "500m"}}}), ours, Value::Null);
    assert!(live.is_right(&json!({"spec": {"hard": {"cpu": "0.5"}, "egress": []}})));
}

#[test]
fn an_edited_field_is_drift_and_an_added_one_only_under_enforce() {
    let claim = json!({"data": {"a": "1", "b": "2"}});
    let both = json!({"f:data": {"f:a": {}, "f:b": {}}});
    let added =
        Live::built_in(claim.clone(), both, json!({"f:data": {"f:c": {}}, "f:metadata": {"f:labels": {"f:l": {}}}}));
    assert!(added.is_right(&claim));
    assert_eq!(added.drift(&claim, Mode::Enforce), ["data.c"]);
    assert_eq!(added.surplus(&claim, Mode::Repair), json!({}));
    assert_eq!(added.surplus(&claim, Mode::Enforce), json!({"f:data": {"f:c": {}}}));
    let edited = Live::built_in(claim.clone(), json!({"f:data": {"f:a": {}}}), json!({"f:data": {"f:b": {}}}));
    assert_eq!(edited.drift(&claim, Mode::Repair), ["data.b"]);
}

#[test]
fn a_map_that_lost_its_only_member_is_not_mistaken_for_an_atomic_one() {
    for retry in [3, 0] {
        let claim = json!({"spec": {"retry": retry}});
        let ours = || json!({"f:spec": {}});
        assert!(Live::custom(claim.clone(), ours(), Value::Null).is_right(&claim));
        assert!(
            !Live::custom(json!({"spec": {"retry": 9}}), ours(), json!({"f:spec": {"f:retry": {}}})).is_right(&claim)
        );
        assert!(!Live::custom(json!({"spec": {}}), ours(), Value::Null).is_right(&claim));
    }
}

#[test]
fn list_members_are_found_by_their_keys_and_a_port_without_a_protocol_is_tcp() {
    let member = json!({".": {}, "f:port": {}});
    let tcp = json!({"ports": [{"port": 53, "protocol": "TCP"}]});
    let live = Live::built_in(tcp, json!({"f:ports": {TCP_53: member}}), Value::Null);
    assert!(live.is_right(&json!({"ports": [{"port": 53}]})));
    assert!(!live.is_right(&json!({"ports": [{"port": 53, "name": "web"}]})));
    assert!(!live.is_right(&json!({"ports": [{"port": 53}, {"port": 443}]})));

    let both = json!({"ports": [{"port": 53}, {"port": 53, "protocol": "UDP"}]});
    let udp = json!({"ports": [{"port": 53, "protocol": "UDP"}]});
    assert!(!live.is_right(&both));
    assert!(!Live::built_in(udp, json!({"f:ports": {UDP_53: member}}), Value::Null).is_right(&both));
}

#[test]
fn a_member_that_differs_from_ours_only_in_a_defaulted_key_is_an_addition() {
    let [ours, theirs] = ["a", "b"].map(|zone| format!(r#"k:{{"name":"x","zone":"{zone}"}}"#));
    let live = Live::custom(
        json!({"list": [{"name": "x", "zone": "a"}, {"name": "x", "zone": "b"}]}),
        json!({"f:list": {ours: {".": {}, "f:name": {}}}}),
        json!({"f:list": {theirs: {".": {}, "f:name": {}, "f:zone": {}}}}),
    );
    assert_eq!(live.drift(&json!({"list": [{"name": "x"}]}), Mode::Enforce), ["list[name=x,zone=b]"]);
}

#[test]
fn an_empty_value_that_somebody_replaces_or_removes_is_drift() {
    let claim = json!({"spec": {"podSelector": {}, "ingress": [], "policyTypes": []}});
    let filled =
        json!({"spec": {"podSelector": {"matchLabels": {"a": "b"}}, "ingress": [{}], "policyTypes": ["Ingress"]}});
    let ours = || json!({"f:spec": {"f:policyTypes": {}}});
    let live = Live::built_in(filled, ours(), json!({"f:spec": {"f:ingress": {}, "f:podSelector": {}}}));
    assert_eq!(live.drift(&claim, Mode::Repair), ["spec.ingress", "spec.podSelector"]);

    let removed = || json!({"spec": {"policyTypes": []}});
    assert_eq!(Live::built_in(removed(), ours(), Value::Null).drift(&claim, Mode::Repair), ["spec.podSelector"]);
    assert_eq!(Live::custom(removed(), ours(), Value::Null).drift(&claim, Mode::Repair).len(), 2);
}

#[test]
fn a_key_in_an_empty_map_that_is_merged_by_its_keys_is_an_addition() {
    let claim = json!({"data": {}, "x": 1});
    let live = Live::built_in(json!({"data": {"k": "v"}}), json!({"f:x": {}}), json!({"f:data": {".": {}, "f:k": {}}}));
    assert!(live.is_right(&claim));
    assert_eq!(live.drift(&claim, Mode::Enforce), ["data.k"]);
}

#[test]
fn what_controllers_fill_in_is_no_drift_even_under_enforce() {
    let claim = json!({"aggregationRule": {}, "rules": []});
    let kind = Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole");
    let filled = json!({"aggregationRule": {}, "rules": [{"verbs": ["get"]}]});
    let role = Live::new(kind, filled, json!({"f:aggregationRule": {}}), json!({"f:rules": {}}));
    assert_eq!((role.drift(&claim, Mode::Enforce).len(), role.surplus(&claim, Mode::Enforce)), (0, json!({})));

    let claim = json!({"spec": {"paused": true}});
    let ours = json!({"f:spec": {"f:paused": {}}});
    let scaled = Live::built_in(json!({"spec": {"paused": true, "replicas": 5}}), ours, Value::Null).scaled();
    assert_eq!((scaled.drift(&claim, Mode::Enforce).len(), scaled.surplus(&claim, Mode::Enforce)), (0, json!({})));
    assert!(Clash::new(&scaled.value, &claim).suspects(&["spec.replicas".to_owned()]).is_empty());
}

#[test]
fn a_dropped_key_is_taken_from_its_second_owner_and_an_added_one_is_not() {
    let data = || json!({"data": {"kept": "1", "dropped": "2", "added": "3"}});
    let theirs = || json!({"f:data": {".": {}, "f:kept": {}, "f:dropped": {}, "f:added": {}}});
    let claim = json!({"data": {"kept": "1"}});
    let adopted = Live::built_in(data(), json!({"f:data": {"f:kept": {}, "f:dropped": {}}}), theirs());
    let restored =
        Live::built_in(data(), Value::Null, theirs()).last_written_for(json!({"data": {"kept": 1, "dropped": 2}}));
    for live in [adopted, restored] {
        assert!(may_have_surplus(&live.object()));
        assert_eq!(live.surplus(&claim, Mode::Repair), json!({"f:data": {"f:dropped": {}}}));
        let entries = entries_after_seizing(
            &live.value,
            crate::object::fields::MANAGER,
            "v1",
            &FieldSet::of_path(&["f:data", "f:dropped"]),
        );
        assert_eq!(entries[0]["fieldsV1"]["f:data"]["f:dropped"], json!({}));
        assert_eq!(entries[1]["fieldsV1"], json!({"f:data": {".": {}, "f:kept": {}, "f:added": {}}}));
    }
    assert!(!may_have_surplus(&Live::built_in(data(), theirs(), Value::Null).scaled().object()));
}

#[test]
fn an_outline_has_no_value_but_what_may_name_a_member() {
    let mut body = json!({
        "kind": "Secret",
        "metadata": {"name": "x", "labels": {"a": "b", marks::INSTANCE: "default"}},
        "data": {"password": "made-up"},
        "ports": [{"port": 53, "options": {"a": "b"}, "text": "x".repeat(200)}],
    });
    record_outline(&mut body);
    let expected = json!({
        "metadata": {"labels": {"a": 0}},
        "data": {"password": 0},
        "ports": [{"port": 53, "options": {"a": 0}, "text": 0}],
    });
    assert_eq!(outline::recorded_in(&body), expected);

    let too_many: Value = (0..10_000).map(|key| (key.to_string(), "")).collect();
    for mut body in [json!({"kind": "Broker", "metadata": {"name": "x"}}), json!({"data": too_many})] {
        record_outline(&mut body);
        assert_eq!(body["metadata"]["annotations"], Value::Null);
    }
}

#[test]
fn the_suspects_of_a_clash_are_tried_nearest_first_and_the_trial_is_what_the_apply_would_make() {
    let edited = r#"k:{"port":54,"protocol":"TCP"}"#;
    let live = Live::built_in(
        json!({"spec": {"ports": [{"name": "dns", "port": 54, "protocol": "TCP"}], "type": "ClusterIP"}}),
        Value::Null,
        json!({"f:spec": {"f:ports": {edited: {".": {}, "f:name": {}}}}}),
    );
    let claim = json!({"spec": {"ports": [{"name": "dns", "port": 53}]}});
    let clash = Clash::new(&live.value, &claim);
    let suspects = clash.suspects(&["spec.ports[1].name".to_owned()]);
    assert_eq!(suspects.iter().map(Vec::len).collect::<Vec<_>>(), [1, 2]);
    assert_eq!(Clash::fields_of(&suspects[0]), FieldSet::of_path(&["f:spec", "f:ports", edited]));
    let outcome = json!({"ports": [{"name": "dns", "port": 53}], "type": "ClusterIP"});
    let expected = json!([{"op": "remove", "path": "/spec"}, {"op": "add", "path": "/spec", "value": outcome}]);
    assert_eq!(clash.patch_without(&suspects[0]), expected);
}

#[test]
fn a_headless_service_stays_so_unless_the_claim_changes_its_type() {
    let live = Live::new(Kind::new("v1", "Service"), json!({"spec": {"clusterIP": "None"}}), Value::Null, Value::Null);
    let specs = [json!({}), json!({"clusterIP": "None"}), json!({"type": "ExternalName"})];
    let leftovers = specs.map(|spec| json!({"spec": spec})).map(|claim| fixed_leftover(|| &claim, &live.object()));
    assert_eq!(leftovers, [Some("spec.clusterIP"), None, None]);
}

#[test]
fn a_custom_resources_map_or_list_is_left_out_of_the_apply_that_empties_it() {
    let ours = || json!({"f:spec": {"f:atomic": {}, "f:a": {"f:map": {"f:k": {}}}, "f:set": {r#"v:"x""#: {}}}});
    let body = json!({"spec": {"atomic": [], "a": {"map": {}}, "set": [], "new": {}}});
    let first_of = |live: Live| without_emptied(&live.kind, &live.value, &body, Mode::Repair);
    assert_eq!(
        first_of(Live::custom(json!({}), ours(), Value::Null)),
        Some(json!({"spec": {"atomic": [], "new": {}}}))
    );
    assert_eq!(first_of(Live::custom(json!({}), json!({"f:spec": {"f:set": {}}}), Value::Null)), None);
    assert_eq!(first_of(Live::built_in(json!({}), ours(), Value::Null)), None);
}

#[test]
fn a_gateway_is_a_custom_resource_although_its_group_is_under_k8s_io() {
    let kind = Kind::new("gateway.networking.k8s.io/v1", "Gateway");
    let with_labels = |labels: Value| json!({"spec": {"infrastructure": {"labels": labels}}});
    let ours = json!({"f:spec": {"f:infrastructure": {"f:labels": {"f:a": {}}}}});
    let live = Live::new(kind.clone(), with_labels(json!({"a": "b"})), ours, Value::Null);
    assert_eq!(without_emptied(&kind, &live.value, &with_labels(json!({})), Mode::Repair), Some(json!({})));

    let claim = json!({"spec": {"gatewayClassName": "a", "addresses": []}});
    let ours = json!({"f:spec": {"f:gatewayClassName": {}}});
    let removed = Live::new(kind, json!({"spec": {"gatewayClassName": "a"}}), ours, Value::Null);
    assert_eq!(removed.drift(&claim, Mode::Repair), ["spec.addresses"]);
}

#[test]
fn a_target_without_our_entry_is_not_trusted_even_if_its_claim_has_only_empty_values() {
    let edited = json!({"spec": {"podSelector": {"matchLabels": {"a": "b"}}}});
    assert!(!Live::built_in(edited, Value::Null, Value::Null).is_right(&json!({"spec": {"podSelector": {}}})));
}

#[test]
fn an_ignored_value_that_an_earlier_claim_set_is_kept_when_the_claim_no_longer_has_it() {
    let ignored = vec!["spec.replicas".to_owned().try_into().unwrap(), "spec.paused".to_owned().try_into().unwrap()];
    let filling = crate::object::Filling { ignored, ..Default::default() };
    let spec = json!({"spec": {"replicas": 5, "paused": true}});
    let theirs = json!({"f:spec": {"f:replicas": {}, "f:paused": {}}});
    let live =
        Live::built_in(spec, json!({"f:metadata": {}}), theirs).last_written_for(json!({"spec": {"replicas": 2}}));
    let mut body = json!({});
    keep_live_values(&filling, Mode::Repair, &live.value, &mut body);
    assert_eq!(body, json!({"spec": {"replicas": 5}}));
    assert_eq!(live.surplus(&body, Mode::Repair), json!({}));
}

#[test]
fn enforce_removes_both_names_of_a_service_account_that_somebody_has_added_by_one() {
    let pod = json!({"spec": {"serviceAccountName": "theirs", "serviceAccount": "theirs"}});
    let live = Live::built_in(pod, json!({"f:metadata": {}}), json!({"f:spec": {"f:serviceAccountName": {}}}));
    let claim = json!({"spec": {}});
    assert_eq!(live.surplus(&claim, Mode::Repair), json!({}));
    let both = json!({"f:spec": {"f:serviceAccount": {}, "f:serviceAccountName": {}}});
    assert_eq!(live.surplus(&claim, Mode::Enforce), both);
}

#[test]
fn a_map_that_enforce_removes_is_also_taken_from_a_manager_that_applied_it_empty() {
    let filled = json!({"f:spec": {"f:strategy": {"f:type": {}}}});
    let mut live = Live::built_in(json!({"spec": {"strategy": {"type": "x"}}}), json!({"f:metadata": {}}), filled);
    let empty = json!({"manager": "installer", "operation": "Apply", "fieldsV1": {"f:spec": {"f:strategy": {}}}});
    live.value["metadata"]["managedFields"].as_array_mut().unwrap().push(empty);
    let seized = surplus(&live.kind, &live.value, &json!({"spec": {}}), Mode::Enforce);
    let entries = entries_after_seizing(&live.value, "chandler", "v1", &seized);
    assert_eq!(Vec::from_iter(entries.iter().map(|entry| &entry["manager"])), ["chandler"]);
}
