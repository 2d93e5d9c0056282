//! Edits that `repair` puts right, and what it costs when there is nothing to put right.

use serde_json::{Value, json};

use super::api::Client;
use super::installation::{Installation, calls_up_to_date};
use super::with_rules;

#[test]
fn empty_values_that_somebody_fills_are_emptied_again() {
    let mut chandler = Installation::running("empty-values", include_str!("cases/empty-values.yaml"));
    let selector = chandler.path("networking.k8s.io/v1", "networkpolicies/selector");
    let lists = chandler.path("networking.k8s.io/v1", "networkpolicies/lists");
    let control = chandler.path("networking.k8s.io/v1", "networkpolicies/control");
    let nobody = chandler.path("rbac.authorization.k8s.io/v1", "rolebindings/nobody");
    chandler.edit(&selector, &json!({"spec": {"podSelector": {"matchLabels": {"no": "pod"}}}}));
    chandler.edit(&lists, &json!({"spec": {"ingress": [{}]}}));
    chandler.edit(&control, &json!({"spec": {"ingress": [{}]}}));
    chandler.edit(&nobody, &json!({"subjects": [{"kind": "User", "name": "tenant"}]}));

    chandler.expect(&selector, "/spec/podSelector", json!({}));
    chandler.expect(&lists, "/spec/ingress", Value::Null);
    chandler.expect(&nobody, "/subjects", Value::Null);
    chandler.assert_settled(&[&selector, &lists, &control, &nobody]);
    // This claim says nothing about `ingress`, so there it is an addition.
    chandler.expect(&control, "/spec/ingress", json!([{}]));
}

#[test]
fn an_edit_to_the_key_of_a_member_or_from_value_to_value_from_is_undone() {
    let mut chandler = Installation::running("list-keys", include_str!("cases/list-keys.yaml"));
    let service = chandler.path("v1", "services/web");
    let deployment = chandler.path("apps/v1", "deployments/web");
    let ports = chandler.get(&service)["spec"]["ports"].clone();
    let tenant = Client::new(&chandler.cluster, "tenant");
    let env = "/spec/template/spec/containers/0/env";
    let from_field = json!([{"name": "MODE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]);
    tenant.json_patch(&service, &json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 81}])).unwrap();
    tenant.json_patch(&deployment, &json!([{"op": "replace", "path": env, "value": from_field}])).unwrap();
    tenant.merge_patch(&format!("{deployment}/scale"), &json!({"spec": {"replicas": 7}})).unwrap();
    chandler.send(&service);
    chandler.send(&deployment);

    chandler.expect(&service, "/spec/ports", ports);
    chandler.expect(&deployment, env, json!([{"name": "MODE", "value": "strict"}]));
    chandler.assert_settled(&[&service, &deployment]);
    chandler.expect(&deployment, "/spec/replicas", json!(7));
}

#[test]
fn an_exported_service_has_port_53_over_both_tcp_and_udp() {
    let mut chandler = Installation::new("exported-dns");
    let source = json!({
        "apiVersion": "v1", "kind": "Service",
        "metadata": {
            "namespace": chandler.name, "name": "dns",
            "annotations": {"chandler.dev/exports": "[{kind: Service, name: resolver}]"},
        },
        "spec": {"ports": [{"name": "dns-tcp", "port": 53}, {"name": "dns-udp", "port": 53, "protocol": "UDP"}]},
    });
    chandler.cluster.apply(&source);
    chandler.configure("cluster: {access: write}\nbrokers: {enabled: false}\ncatalog: {enabled: false}");
    chandler.start();

    let export = chandler.path("v1", "services/resolver");
    let port = |name: &str, protocol: &str| json!({"name": name, "port": 53, "protocol": protocol, "targetPort": 53});
    let both = json!([port("dns-tcp", "TCP"), port("dns-udp", "UDP")]);
    chandler.expect(&export, "/spec/ports", both.clone());
    for remaining in both.as_array().unwrap() {
        chandler.edit(&export, &json!({"spec": {"ports": [remaining]}}));
        chandler.expect(&export, "/spec/ports", both.clone());
    }
    chandler.assert_settled(&[&export]);
}

#[test]
fn an_event_that_changes_nothing_costs_no_call_even_where_the_server_rewrote_the_claim() {
    let config = with_rules(
        "- name: team
  for: {apiVersion: v1, kind: Namespace, selector: tier=team}
  objects:
  - {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {cpu: '0.5', pods: '1000'}}}
  - {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: made-up-idle}}
  - {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: deny}
    spec: {podSelector: {}, ingress: []}",
    );
    let chandler = Installation::running("idle-events", &config);
    let quota = chandler.path("v1", "resourcequotas/quota");
    let service = chandler.path("v1", "services/web");
    let policy = chandler.path("networking.k8s.io/v1", "networkpolicies/deny");
    let secret = chandler.path("v1", "secrets/login");
    chandler.expect(&quota, "/spec/hard", json!({"cpu": "500m", "pods": "1k"}));
    chandler.worker().settles();
    chandler.proxy.take();

    for path in [&quota, &service, &policy, &secret] {
        chandler.send(path);
    }
    for path in [&quota, &service, &policy] {
        chandler.edit(path, &json!({"metadata": {"annotations": {"note": "theirs"}}}));
    }
    let controller = Client::new(&chandler.cluster, "quota-controller");
    controller.merge_patch(&format!("{quota}/status"), &json!({"status": {"used": {"pods": "1"}}})).unwrap();
    chandler.send(&quota);
    chandler.worker().settles();
    let mut calls = chandler.proxy.take();
    calls.retain(|call| !call.contains("/chandler-state-"));
    assert_eq!(calls, [""; 0]);
}

#[test]
fn a_quantity_that_cannot_be_parsed_is_rejected_and_is_no_outage() {
    let config = with_rules(
        "- name: team
  for: {apiVersion: v1, kind: Namespace, selector: tier=team}
  objects:
  - {apiVersion: v1, kind: ResourceQuota, metadata: {name: typo}, spec: {hard: {cpu: lots}}}
  - {apiVersion: v1, kind: ResourceQuota, metadata: {name: sound}, spec: {hard: {cpu: '1'}}}",
    );
    let chandler = Installation::running("bad-quantity", &config);
    chandler.expect_verdict("Rejected", &["typo"]);
    assert_eq!(chandler.worker().metric("verdicts{planner=\"team\",reason=\"Unavailable\""), 0);
    assert!(calls_up_to_date(&chandler.plan(), &chandler.get(&chandler.path("v1", "resourcequotas/sound"))));
}
