//! The mesh and its entities, from manifests.

mod plumbing;
mod producers;

use std::collections::HashSet;
use std::time::Instant;

use serde_json::{Value, json};

use super::{Node, event_mesh_of};
use crate::engine::{Engine, Input, Setup};
use crate::intake::files::{ChosenBy, FileReader, Found};
use crate::object::{Key, Kind};
use crate::policy::Source;
use crate::protocol::Reason;
use crate::settings::Access;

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
- {<<: *trigger, metadata: {namespace: a, name: idle}, spec: {filter: {attributes: {type: none}}, subscriber: {uri: "https://example.com"}}}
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
    engine_with("catalog: {labels: [team], annotations: ['*'], system: mesh, apiPrefix: ev-}", "")
}

fn engine_with(config: &str, more: &str) -> Engine {
    let setup = Setup::load(&Source { name: "c".into(), text: config.into() }).unwrap();
    let mut engine = Engine::new(setup.clone(), Access::None, Instant::now());
    let mut components = Vec::new();
    let take = |found| match found {
        Found::Document(intake) => {
            components.extend(intake.components);
            engine.observe_as_fact(intake.observations, Instant::now());
        }
        Found::Fault(fault) => panic!("{fault}"),
        Found::Remark(_) => {}
    };
    FileReader::new(&setup.kinds, "default", take).read("mesh", [MESH, more].concat().as_bytes(), ChosenBy::Name);
    engine.step(Input::ComponentsInFile(components), Instant::now());
    engine.step(Input::Replayed, Instant::now());
    engine
}

fn entity(engine: &Engine, reference: &str) -> Value {
    engine.catalog().iter().find(|(_, entity)| *entity.reference == *reference).unwrap().1.value()
}

/// One of ours, or the empty text.
fn annotation(engine: &Engine, reference: &str, name: &str) -> String {
    let annotations = &entity(engine, reference)["metadata"]["annotations"];
    annotations[format!("chandler.dev/{name}")].as_str().unwrap_or_default().to_owned()
}

fn finding(engine: &Engine, reference: &str) -> Option<Reason> {
    let (_, entity) = engine.catalog().iter().find(|(_, entity)| *entity.reference == *reference).unwrap();
    Some(entity.finding.as_ref()?.reason)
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
fn a_channel_and_the_one_that_backs_it_carry_the_same_types() {
    let more = r#"
- apiVersion: messaging.knative.dev/v1
  kind: Subscription
  metadata: {namespace: a, name: direct}
  spec: {channel: &backing {apiVersion: messaging.knative.dev/v1, kind: InMemoryChannel, name: c}}
- {apiVersion: eventing.knative.dev/v1beta2, kind: EventType, metadata: {namespace: a, name: auto}, spec: {reference: *backing}}
- apiVersion: messaging.knative.dev/v1
  kind: InMemoryChannel
  metadata: {namespace: a, name: c, ownerReferences: [{apiVersion: messaging.knative.dev/v1, kind: Channel, name: c, uid: u}]}
"#;
    let consumed = |engine: &Engine| {
        ["s", "direct"]
            .map(|name| entity(engine, &format!("component:a/subscription-{name}"))["spec"]["consumesApis"].clone())
    };
    let both = json!(["api:a/auto", "api:a/ping"]);
    assert_eq!(consumed(&engine_with("", more)), [both.clone(), both]);
    let unrelated = engine_with("", &more.replace("kind: Channel", "kind: Broker"));
    assert_eq!(consumed(&unrelated), [json!(["api:a/ping"]), json!(["api:a/auto"])]);
}

#[test]
fn a_manifest_gets_the_default_broker_and_ids_match_in_any_case() {
    let more = r#"
- {<<: *trigger, metadata: {namespace: a, name: terse}, spec: {subscriber: {uri: "http://near.a"}}}
- {<<: *component, metadata: {namespace: a, name: loud, annotations: {backstage.io/kubernetes-id: NEAR}}}
"#;
    let spec = &entity(&engine_with("", more), "component:a/trigger-terse")["spec"];
    assert_eq!(spec["consumesApis"], json!(["api:a/paid"]));
    assert_eq!(spec["dependencyOf"].as_array().map(Vec::len), Some(2));
}

#[test]
fn a_cluster_local_uri_into_no_namespace_is_a_missing_subscriber() {
    let more =
        "- {<<: *trigger, metadata: {namespace: a, name: typo}, spec: {subscriber: {uri: 'http://near.typo.svc'}}}";
    let engine = engine_with("", more);
    let (_, typo) = engine.catalog().iter().find(|(key, _)| key.name() == "typo").unwrap();
    assert_eq!(typo.finding.as_ref().unwrap().reason.to_string(), "SubscriberMissing");
}

#[test]
fn kinds_of_one_name_in_two_groups_get_different_entities() {
    let config = "catalog: {sources: [{apiVersion: example.com/v1, kind: PingSource}]}";
    let engine =
        engine_with(config, "- {apiVersion: example.com/v1, kind: PingSource, metadata: {namespace: a, name: p}}");
    for (name, group) in [("pingsource-p", "sources.knative.dev"), ("pingsource.example.com-p", "example.com")] {
        let annotations = &entity(&engine, &format!("component:a/{name}"))["metadata"]["annotations"];
        assert_eq!(annotations["chandler.dev/object"], format!("PingSource.{group}/a/p"));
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
        [
            "lonely Unconsumed",
            "paid Unproduced",
            "s SubscriberUnlabelled",
            "idle MatchesNothing",
            "lost SubscriberMissing"
        ]
    );
}

#[test]
fn a_route_without_its_hub_matches_nothing_only_if_no_planner_says_that_the_hub_is_missing() {
    let more = r#"
- {<<: *trigger, metadata: {namespace: a, name: astray}, spec: {broker: nowhere}}
- apiVersion: messaging.knative.dev/v1
  kind: Subscription
  metadata: {namespace: a, name: adrift}
  spec: {channel: {apiVersion: messaging.knative.dev/v1, kind: Channel, name: nowhere}}
"#;
    let reasons = |config: &str, name: &str| -> Vec<Reason> {
        let engine = engine_with(config, more);
        let (key, entity) = engine.catalog().iter().find(|(key, _)| key.name() == name).unwrap();
        let planned = engine.world().plans.subjects().filter(|(claimant, _)| claimant.subject == *key);
        planned.map(|(_, reason)| reason).chain(entity.finding.as_ref().map(|finding| finding.reason)).collect()
    };
    assert_eq!(reasons("{}", "astray"), [Reason::BrokerMissing]);
    assert_eq!(reasons("brokers: {enabled: false}", "astray"), [Reason::MatchesNothing]);
    assert_eq!(reasons("{}", "adrift"), [Reason::MatchesNothing]);
}

#[test]
fn the_event_mesh_has_the_go_backends_shape() {
    let engine = engine();
    let keys = engine.catalog().event_mesh_keys();
    let everything: HashSet<Key> = keys.iter().cloned().collect();
    let config = engine.world().setup.for_catalog();
    let item = |key: &Key| engine.catalog().event_mesh_item(key, config, engine.world().mirror, &everything);
    let mesh = event_mesh_of(keys.iter().filter_map(item));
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

#[test]
fn a_journey_holds_a_long_type_once_however_many_routes_it_passes() {
    const SIZE: usize = 100_000;
    let spec = format!("{{broker: default, type: {}}}", "x".repeat(SIZE));
    let metadata = "{namespace: a, name: long}";
    let long = format!(
        "- {{apiVersion: eventing.knative.dev/v1beta2, kind: EventType, metadata: {metadata}, spec: {spec}}}\n"
    );
    let triggers = (0..50).map(|n| format!("- {{<<: *trigger, metadata: {{namespace: a, name: t{n}}}}}\n"));
    let engine = engine_with("", &(long + &String::from_iter(triggers)));
    let key = Key::new(&super::event_type_kind(), "a", "long");
    let streams = engine.catalog().streams_near(&Node::of(&key));
    let stream = streams.iter().find(|stream| stream.event_type.as_ref() == Some(&key)).unwrap();
    let follow = || assert!(engine.catalog().journey_of(stream, engine.world().mirror).nodes().count() > 50);
    let allocated = allocation_counter::measure(follow).bytes_total as usize;
    assert!(allocated < 10 * SIZE, "{allocated} bytes");
}

#[test]
fn a_broker_as_subscriber_needs_no_label() {
    let onward = "- {<<: *trigger, metadata: {namespace: a, name: onward}, spec: {subscriber: {ref: {kind: Broker, name: default}}}}";
    let engine = engine_with("{}", onward);
    let mut entities = engine.catalog().iter();
    assert_eq!(entities.find(|(key, _)| key.name() == "onward").unwrap().1.finding, None);
}

#[test]
fn narrowing_by_type_loses_no_match() {
    let types = [("due", "order.due"), ("any", "order.{step}"), ("odd", "other")].map(|(name, ty)| {
        let metadata = format!("metadata: {{namespace: a, name: {name}}}, spec: {{broker: default, type: '{ty}'}}");
        format!("- {{apiVersion: eventing.knative.dev/v1beta2, kind: EventType, {metadata}}}\n")
    });
    for (filter, consumed) in [
        ("{exact: {type: order.due}}", "any due"),
        ("{exact: {type: order}}", "any"),
        ("{prefix: {type: order.}}", "any due paid"),
        ("{any: [{exact: {type: other}}, {prefix: {type: o}}]}", "any due odd paid"),
        ("{any: [{exact: {type: other}}, {suffix: {type: paid}}]}", "any odd paid"),
        ("{not: {prefix: {type: order.}}}", "any odd"),
    ] {
        let trigger = format!("- {{<<: *trigger, metadata: {{namespace: a, name: t}}, spec: {{filters: [{filter}]}}}}");
        let entity = entity(&engine_with("{}", &(types.concat() + &trigger)), "component:a/trigger-t");
        let apis = entity["spec"]["consumesApis"].as_array().unwrap().iter();
        let names: Vec<&str> = apis.map(|api| api.as_str().unwrap().trim_start_matches("api:a/")).collect();
        assert_eq!(names.join(" "), consumed, "{filter}");
    }
}

#[test]
fn a_label_selector_links_under_the_rule_of_namespaces_and_an_id_in_the_wrong_one_is_a_finding() {
    let component = |namespace: &str, name: &str, annotations: Value| {
        let metadata = json!({"namespace": namespace, "name": name, "annotations": annotations});
        format!("- {}\n", json!({"apiVersion": "backstage.io/v1alpha1", "kind": "Component", "metadata": metadata}))
    };
    let subscribed = |name: &str, labels: Value| {
        let metadata = json!({"namespace": "a", "name": name, "labels": labels});
        let spec =
            json!({"broker": "default", "subscriber": {"ref": {"apiVersion": "v1", "kind": "Service", "name": name}}});
        let trigger =
            json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Trigger", "metadata": metadata, "spec": spec});
        format!("- {}\n- {trigger}\n", json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata}))
    };
    let [id, selector, namespace] =
        ["id", "label-selector", "namespace"].map(|end| format!("backstage.io/kubernetes-{end}"));
    let more = [
        subscribed("local", json!({"app": "local", "tier": "web"})),
        component("a", "local", json!({&selector: "app in (local), tier=web"})),
        component("a", "unreadable", json!({&selector: "app in local"})),
        component("a", "empty", json!({&selector: ""})),
        component("ops", "second", json!({&selector: "app=local", &namespace: "a"})),
        subscribed("remote", json!({"app": "remote"})),
        component("ops", "remote", json!({&selector: "app=remote", &namespace: "a"})),
        component("ops", "stranger", json!({&selector: "app"})),
        subscribed("lost", json!({&id: "lost"})),
        component("ops", "lost", json!({&id: "lost"})),
        subscribed("namesake", json!({&id: "namesake"})),
        component("ops", "namesake", json!({&id: "namesake", &namespace: "b"})),
    ];
    let engine = engine_with("", &more.concat());
    let linked = |name: &str| entity(&engine, &format!("component:a/trigger-{name}"))["spec"]["dependencyOf"].take();
    let finding =
        |name| engine.catalog().finding(&Key::new(&Kind::new("eventing.knative.dev/v1", "Trigger"), "a", name));
    assert_eq!([linked("local"), linked("remote")], [json!(["component:a/local"]), json!(["component:ops/remote"])]);
    assert_eq!([finding("local"), finding("remote"), finding("namesake")], [None; 3]);
    let lost = finding("lost").unwrap();
    assert_eq!((lost.reason.to_string().as_str(), linked("lost")), ("ComponentElsewhere", json!([])));
    assert!(lost.message.starts_with("component:ops/lost ") && lost.message.ends_with(&format!("{namespace}: a")));
}
