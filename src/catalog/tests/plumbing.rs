//! What Knative makes for its own use, its flows, and the EventTypes that it auto-creates.

use super::*;

const PLUMBING: &str = r#"
- &channel
  apiVersion: messaging.knative.dev/v1
  kind: InMemoryChannel
  metadata:
    {namespace: a, name: default-kne-trigger, ownerReferences: [{apiVersion: eventing.knative.dev/v1, kind: Broker, name: default, controller: true}]}
- &subscription
  apiVersion: messaging.knative.dev/v1
  kind: Subscription
  metadata:
    {namespace: a, name: default-sure-1, ownerReferences: [{apiVersion: eventing.knative.dev/v1, kind: Trigger, name: sure, controller: true}]}
  spec: {channel: {apiVersion: messaging.knative.dev/v1, kind: InMemoryChannel, name: default-kne-trigger}}
- apiVersion: messaging.knative.dev/v1
  kind: Channel
  metadata:
    namespace: a
    name: steps-kn-sequence-0
    ownerReferences: &sequence [{apiVersion: flows.knative.dev/v1, kind: Sequence, name: steps, controller: true}]
- <<: *channel
  metadata:
    namespace: a
    name: steps-kn-sequence-0
    ownerReferences: [{apiVersion: messaging.knative.dev/v1, kind: Channel, name: steps-kn-sequence-0, controller: true}]
- {<<: *subscription, metadata: {namespace: a, name: steps-kn-sequence-0, ownerReferences: *sequence}}
"#;

const FLOWS: &str = r#"
- {apiVersion: v1, kind: Service, metadata: {namespace: a, name: last, labels: {backstage.io/kubernetes-id: last}}}
- {<<: *component, metadata: {namespace: a, name: last, annotations: {backstage.io/kubernetes-id: last}}}
- apiVersion: flows.knative.dev/v1
  kind: Sequence
  metadata: {namespace: a, name: steps, annotations: {chandler.dev/sends: done}}
  spec:
    steps: [&near {ref: {apiVersion: v1, kind: Service, name: near}}, {uri: "https://example.com"}, &last {uri: "http://last.a.svc"}]
    reply: {ref: {kind: Broker, name: flows}}
- apiVersion: flows.knative.dev/v1
  kind: Parallel
  metadata: {namespace: a, name: split}
  spec: {branches: [{filter: *near, subscriber: *last}, {subscriber: {uri: "http://gone.a.svc"}}]}
- {apiVersion: eventing.knative.dev/v1, kind: Broker, metadata: {namespace: a, name: flows}}
- {apiVersion: eventing.knative.dev/v1beta2, kind: EventType, metadata: {namespace: a, name: begun}, spec: {broker: flows, type: begun}}
- {apiVersion: eventing.knative.dev/v1beta2, kind: EventType, metadata: {namespace: a, name: done}, spec: {broker: flows, type: done}}
- <<: *trigger
  metadata: {namespace: a, name: in-order}
  spec: {broker: flows, filter: {attributes: {type: begun}}, subscriber: {ref: {apiVersion: flows.knative.dev/v1, kind: Sequence, name: steps}}}
- <<: *trigger
  metadata: {namespace: a, name: at-once}
  spec: {broker: flows, filter: {attributes: {type: done}}, subscriber: {ref: {apiVersion: flows.knative.dev/v1, kind: Parallel, name: split}}}
"#;

fn edges(engine: &Engine) -> Vec<String> {
    let catalog = engine.catalog();
    let edges = catalog.parts(None).into_iter().flat_map(|key| catalog.edges_of(&key, engine.world().mirror));
    let name = |node: &Node| node.uri.clone().unwrap_or_else(|| node.key.name().to_owned());
    edges.map(|edge| format!("{} {:?} {}", name(&edge.from), edge.relation, name(&edge.to))).collect()
}

#[test]
fn plumbing_changes_no_entity_no_finding_and_no_edge() {
    let [without, with] = ["", PLUMBING].map(|more| engine_with("", more));
    assert_eq!(with.catalog().sorted(), without.catalog().sorted());
    assert_eq!((with.catalog().parts(None), edges(&with)), (without.catalog().parts(None), edges(&without)));

    let merely_owned = engine_with("", &PLUMBING.replace("controller: true", "controller: false"));
    assert_eq!(merely_owned.catalog().iter().len(), without.catalog().iter().len() + 5);
}

#[test]
fn a_flow_is_shown_with_its_steps_of_which_the_first_consume_and_the_last_produce() {
    let engine = engine_with("", &[FLOWS, PLUMBING].concat());
    let sequence = entity(&engine, "component:a/sequence-steps");
    assert_eq!(
        sequence["metadata"]["description"],
        "Steps: Service a/near, then an address outside the cluster, then Service a/last."
    );
    assert_eq!(sequence["spec"]["dependencyOf"], json!(["component:a/last", "component:a/near"]));
    assert_eq!(
        (&sequence["spec"]["type"], &sequence["spec"]["providesApis"]),
        (&json!("sequence"), &json!(["api:a/done"]))
    );

    assert_eq!(annotation(&engine, "api:a/begun", "consumed-by"), "component:a/near");
    assert_eq!(annotation(&engine, "api:a/done", "produced-by"), "component:a/last");
    assert_eq!(annotation(&engine, "api:a/done", "consumed-by"), "component:a/last,component:a/near");
    assert_eq!(annotation(&engine, "api:a/done", "maybe-consumed-by"), "component:a/last");
    assert_eq!(finding(&engine, "component:a/trigger-in-order"), None);
    assert_eq!(finding(&engine, "component:a/parallel-split"), Some(Reason::SubscriberMissing));

    let mut of_sequence = edges(&engine);
    of_sequence.retain(|edge| edge.contains("steps"));
    of_sequence.sort();
    let expected = [
        "in-order Delivers steps",
        "steps Delivers https://example.com",
        "steps Delivers last",
        "steps Delivers near",
        "steps Provides done",
        "steps Sends flows",
    ];
    assert_eq!(of_sequence, expected);
}

#[test]
fn flows_that_hold_each_other_end() {
    let flow = |name: usize| {
        let step = |other: usize| json!({"subscriber": {"ref": {"apiVersion": "flows.knative.dev/v1", "kind": "Parallel", "name": format!("p{other}")}}});
        let spec = json!({"branches": Value::from_iter((0..30).map(step))});
        let metadata = json!({"namespace": "a", "name": format!("p{name}")});
        format!(
            "- {}\n",
            json!({"apiVersion": "flows.knative.dev/v1", "kind": "Parallel", "metadata": metadata, "spec": spec})
        )
    };
    let engine = engine_with("", &String::from_iter((0..30).map(flow)));
    assert_eq!(entity(&engine, "component:a/parallel-p7")["spec"]["type"], "parallel");
}

fn auto_created(number: u8, ty: &str, source: &str) -> String {
    let metadata = format!("{{namespace: a, name: et-default-{number:032x}}}");
    let spec = format!("{{broker: default, type: {ty}, source: '{source}'}}");
    format!("- {{apiVersion: eventing.knative.dev/v1beta2, kind: EventType, metadata: {metadata}, spec: {spec}}}\n")
}

#[test]
fn auto_created_types_count_as_the_declared_one_or_else_as_the_first() {
    let only_b = "- {<<: *trigger, metadata: {namespace: a, name: b}, spec: {filter: {attributes: {source: /b}}}}\n";
    let types = [(1, "seen", "/b"), (2, "seen", "/a"), (3, "order.paid", "/b")];
    let engine =
        engine_with("", &(types.map(|(number, ty, source)| auto_created(number, ty, source)).concat() + only_b));
    let [seen_b, seen_a, paid_b] = [1, 2, 3].map(|number| format!("api:a/et-default-{number:032x}"));
    let heads = json!([seen_a, "api:a/paid"]);
    assert_eq!(entity(&engine, "component:a/broker-default")["spec"]["providesApis"], heads);
    assert_eq!(entity(&engine, "component:a/trigger-b")["spec"]["consumesApis"], heads);
    assert_eq!(annotation(&engine, "component:a/trigger-b", "maybe-consumes"), "");

    let title = |api: &str| entity(&engine, api)["metadata"]["title"].take();
    assert_eq!([title(&seen_a), title(&seen_b)], ["seen", "seen from /b"]);
    assert_eq!([&seen_b, &paid_b].map(|api| annotation(&engine, api, "same-as")), [&seen_a, "api:a/paid"]);
    assert_eq!([&seen_a, &seen_b].map(|api| finding(&engine, api)), [Some(Reason::Unproduced), None]);
    let findings = engine.catalog().iter().filter_map(|(_, entity)| entity.finding.as_ref());
    assert_eq!(findings.filter(|finding| finding.message.contains("of the type \"seen\"")).count(), 1);
    assert_eq!(engine.catalog().parts(None).iter().filter(|key| key.name().starts_with("et-")).count(), 1);
}

#[test]
fn auto_created_types_count_as_a_declared_one_of_another_source() {
    let declared = "- {apiVersion: eventing.knative.dev/v1beta2, kind: EventType, metadata: {namespace: a, name: seen}, \
                    spec: {broker: default, type: seen, source: /shop}}\n";
    let engine = engine_with("", &(auto_created(1, "seen", "/shop/1") + declared));
    assert_eq!(annotation(&engine, &format!("api:a/et-default-{:032x}", 1), "same-as"), "api:a/seen");
}

#[test]
fn a_template_that_v1beta2_has_escaped_may_match() {
    let filter = "- {<<: *trigger, metadata: {namespace: a, name: t}, spec: {filters: [{exact: {type: sold, source: /shop/7}}]}}\n";
    let engine = engine_with("", &(auto_created(1, "sold", "/shop/%7Bid%7D") + filter));
    assert_eq!(annotation(&engine, "component:a/trigger-t", "maybe-consumes"), format!("api:a/et-default-{:032x}", 1));
}
