//! The mesh and its entities, from manifests.

use std::time::Instant;

use serde_json::{Value, json};

use crate::config::{Access, Source};
use crate::engine::{Engine, Setup};
use crate::intake::files::{Files, Found};

const MESH: &str = r#"
- {apiVersion: v1, kind: Namespace, metadata: {name: a, annotations: {chandler.dev/owner: "group:default/a", chandler.dev/system: "no good"}}}
- {apiVersion: eventing.knative.dev/v1, kind: Broker, metadata: {namespace: a, name: default, labels: {team: x, other: z}}}
- {apiVersion: messaging.knative.dev/v1, kind: Channel, metadata: {namespace: a, name: c}}
- apiVersion: eventing.knative.dev/v1beta2
  kind: EventType
  metadata: {namespace: a, name: paid, annotations: {chandler.dev/owner: payments, $text: /etc/passwd, note: kept}}
  spec: {type: order.paid, broker: default, schema: relative}
- apiVersion: eventing.knative.dev/v1beta3
  kind: EventType
  metadata: {namespace: a, name: ping}
  spec:
    reference: {apiVersion: messaging.knative.dev/v1, kind: Channel, name: c}
    attributes: [{name: type, value: ping, required: true}, {name: source, value: "/{name}", required: true}]
- {apiVersion: eventing.knative.dev/v1beta2, kind: EventType, metadata: {namespace: a, name: lonely}}
- {apiVersion: sources.knative.dev/v1, kind: PingSource, metadata: {namespace: a, name: p}}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: pingsources.sources.knative.dev, annotations: {registry.knative.dev/eventTypes: '[{"type": "ping"}]'}}
- {apiVersion: v1, kind: Service, metadata: {namespace: a, name: near, labels: {backstage.io/kubernetes-id: near}}}
- {apiVersion: serving.knative.dev/v1, kind: Service, metadata: {namespace: b, name: far, labels: {backstage.io/kubernetes-id: far}}}
- {apiVersion: v1, kind: Service, metadata: {namespace: a, name: plain}}
- &trigger
  apiVersion: eventing.knative.dev/v1
  kind: Trigger
  metadata: {namespace: a, name: sure}
  spec: {broker: default, subscriber: {ref: {apiVersion: v1, kind: Service, name: near}}}
- <<: *trigger
  metadata: {namespace: b, name: unsure}
  spec: {brokerRef: {namespace: a, name: default}, filters: [{exact: {region: eu}}], subscriber: {uri: "http://far.b.svc.cluster.local/x"}}
- {<<: *trigger, metadata: {namespace: a, name: idle}, spec: {broker: nowhere, subscriber: {uri: "https://example.com"}}}
- {<<: *trigger, metadata: {namespace: a, name: lost}, spec: {broker: default, subscriber: {uri: "http://gone.a"}}}
- apiVersion: messaging.knative.dev/v1
  kind: Subscription
  metadata: {namespace: a, name: s}
  spec: {channel: {apiVersion: messaging.knative.dev/v1, kind: Channel, name: c}, subscriber: {ref: {apiVersion: v1, kind: Service, name: plain}}}
- &component {apiVersion: backstage.io/v1alpha1, kind: Component, metadata: {namespace: a, name: Near, annotations: {backstage.io/kubernetes-id: near}}}
- {<<: *component, metadata: {namespace: ops, name: outranked, annotations: {backstage.io/kubernetes-id: near, backstage.io/kubernetes-namespace: a}}}
- {<<: *component, metadata: {namespace: ops, name: far, annotations: {backstage.io/kubernetes-id: far, backstage.io/kubernetes-namespace: b}}}
- {<<: *component, metadata: {name: look-alike, annotations: {backstage.io/kubernetes-id: far}}}
"#;

fn engine() -> Engine {
    let config = "catalog: {labels: [team], annotations: ['*'], system: mesh, apiPrefix: ev-}";
    let setup = Setup::load(&Source { name: "c".into(), text: config.into() }).unwrap();
    let mut engine = Engine::new(setup.clone(), Access::None, Instant::now());
    let take = |found| match found {
        Found::Record(intake) => engine.suppose(intake.observations, Instant::now()),
        Found::Fault(fault) => panic!("{fault}"),
    };
    Files::new(&setup.kinds, "default", take).read("mesh", MESH.as_bytes(), true);
    engine
}

fn entity(engine: &Engine, reference: &str) -> Value {
    engine.catalog().iter().find(|(_, entity)| *entity.reference == *reference).unwrap().1.value()
}

#[test]
fn an_api_lists_its_consumers_as_the_lookup_says_and_marks_the_unsure() {
    let annotations = json!({
        "chandler.dev/object": "EventType.eventing.knative.dev/a/paid",
        "chandler.dev/consumed-by": "component:a/near,component:ops/far",
        "chandler.dev/maybe-consumed-by": "component:ops/far",
        "note": "kept",
    });
    let expected = json!({
        "apiVersion": "backstage.io/v1alpha1",
        "kind": "API",
        "metadata": {"namespace": "a", "name": "ev-paid", "title": "order.paid", "annotations": annotations},
        "spec": {"type": "eventType", "owner": "payments", "system": "mesh", "lifecycle": "production", "definition": "{\n  \"type\": \"order.paid\"\n}"},
    });
    assert_eq!(entity(&engine(), "api:a/ev-paid"), expected);
}

#[test]
fn components_provide_and_consume_their_types() {
    let engine = engine();
    for (reference, pointer, expected) in [
        ("a/broker-default", "/spec/providesApis", json!(["api:a/ev-paid"])),
        ("a/broker-default", "/spec/owner", json!("group:default/a")),
        ("a/broker-default", "/metadata/labels", json!({"team": "x"})),
        ("a/channel-c", "/spec/providesApis", json!(["api:a/ev-ping"])),
        ("a/pingsource-p", "/spec/providesApis", json!(["api:a/ev-ping"])),
        ("a/subscription-s", "/spec/consumesApis", json!(["api:a/ev-ping"])),
        ("b/trigger-unsure", "/spec/dependencyOf", json!(["component:ops/far"])),
        ("b/trigger-unsure", "/metadata/annotations/chandler.dev~1maybe-consumes", json!("api:a/ev-paid")),
    ] {
        assert_eq!(entity(&engine, &format!("component:{reference}")).pointer(pointer), Some(&expected), "{reference}");
    }
}

#[test]
fn findings_are_verdicts() {
    let engine = engine();
    let findings = engine
        .catalog()
        .iter()
        .filter_map(|(key, entity)| Some(format!("{} {}", key.name(), entity.finding.as_ref()?.reason)));
    assert_eq!(
        findings.collect::<Vec<_>>(),
        ["lonely Unconsumed", "s SubscriberUnlabelled", "idle MatchesNothing", "lost SubscriberMissing"]
    );
}

#[test]
fn the_event_mesh_has_the_go_backends_shape() {
    let engine = engine();
    let mesh = engine.catalog().event_mesh(&engine.world().setup.config, engine.world().mirror);
    let broker = json!({"namespace": "a", "name": "default", "uid": "", "labels": {"team": "x"}, "annotations": {}, "providedEventTypes": ["a/paid"]});
    assert_eq!((&mesh["brokers"], &mesh["eventTypes"][1]["consumedBy"]), (&json!([broker]), &json!(["far", "near"])));
    assert_eq!(
        mesh["eventTypes"][2]["reference"],
        json!({"group": "messaging.knative.dev", "kind": "Channel", "namespace": "a", "name": "c"})
    );
    assert_eq!(
        (&mesh["subscribables"][0]["kind"], &mesh["sources"][0]["providedEventTypeTypes"]),
        (&json!("Channel"), &json!(["ping"]))
    );
}
