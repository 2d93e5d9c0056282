//! Who is found to send a type.

use super::*;

const BROKER: &str = "{ref: {kind: Broker, name: default}}";

/// A Service with its Component, both in `a`.
fn app(name: &str, annotations: &str) -> String {
    let id = format!("{{backstage.io/kubernetes-id: {name}}}");
    format!(
        "- {{apiVersion: v1, kind: Service, metadata: {{namespace: a, name: {name}, labels: {id}, annotations: {{{annotations}}}}}}}\n\
         - {{<<: *component, metadata: {{namespace: a, name: {name}, annotations: {id}}}}}\n"
    )
}

fn event_type(name: &str, metadata: &str, spec: &str) -> String {
    let metadata = format!("{{namespace: a, name: {name}, {metadata}}}");
    format!("- {{apiVersion: eventing.knative.dev/v1beta2, kind: EventType, metadata: {metadata}, spec: {{{spec}}}}}\n")
}

fn source(kind: &str, name: &str, metadata: &str, rest: &str) -> String {
    format!(
        "- {{apiVersion: sources.knative.dev/v1, kind: {kind}, metadata: {{namespace: a, name: {name}, {metadata}}}, {rest}}}\n"
    )
}

fn provided(engine: &Engine, component: &str) -> Value {
    entity(engine, &format!("component:a/{component}"))["spec"]["providesApis"].take()
}

#[test]
fn sources_of_one_kind_provide_only_their_own_types() {
    let ping = |name: &str, sink: &str| {
        let status = format!("{{ceAttributes: [{{type: ping, source: '/pings/{name} 1'}}]}}");
        source("PingSource", name, "", &format!("spec: {{sink: {sink}}}, status: {status}"))
    };
    let owner = "ownerReferences: [{apiVersion: sources.knative.dev/v1, kind: PingSource, name: two}]";
    let more = [
        ping("one", BROKER),
        ping("two", BROKER),
        ping("three", "{uri: 'http://broker-ingress.knative-eventing.svc.cluster.local/a/other'}"),
        event_type("by-source", "", "broker: default, type: ping, source: /pings/one%201"),
        event_type("by-owner", owner, "broker: default, type: ping"),
        event_type("by-sink", "", "broker: other, type: ping"),
    ];
    let engine = engine_with("", &more.concat());
    for (source, api) in [("one", "by-source"), ("two", "by-owner"), ("three", "by-sink")] {
        assert_eq!(provided(&engine, &format!("pingsource-{source}")), json!([format!("api:a/{api}")]));
    }
}

#[test]
fn a_sources_own_label_its_owner_and_its_subject_lead_to_components() {
    let rest = |subject: &str| {
        format!("spec: {{sink: {BROKER}, {subject}}}, status: {{ceAttributes: [{{type: order.paid}}]}}")
    };
    let more = [
        ["own", "owner", "named", "selected", "bystander"].map(|name| app(name, "")).concat(),
        source("KafkaSource", "k", "labels: {backstage.io/kubernetes-id: own}", &rest("")),
        source("KafkaSource", "o", "ownerReferences: [{apiVersion: v1, kind: Service, name: owner}]", &rest("")),
        source("SinkBinding", "named", "", &rest("subject: {apiVersion: v1, kind: Service, name: named}")),
        source(
            "SinkBinding",
            "s",
            "",
            &rest(
                "subject: {apiVersion: v1, kind: Service, selector: {matchLabels: {backstage.io/kubernetes-id: selected}}}",
            ),
        ),
    ];
    let engine = engine_with("", &more.concat());
    assert_eq!(
        annotation(&engine, "api:a/paid", "produced-by"),
        "component:a/named,component:a/own,component:a/owner,component:a/selected"
    );
    assert_eq!(entity(&engine, "component:a/sinkbinding-named")["spec"]["dependencyOf"], json!(["component:a/named"]));
    assert_eq!(finding(&engine, "api:a/paid"), None);
}

#[test]
fn a_binding_that_names_no_type_may_send_those_that_nobody_is_known_to() {
    let binding = source(
        "SinkBinding",
        "b",
        "",
        &format!("spec: {{sink: {BROKER}, subject: {{apiVersion: v1, kind: Service, name: shop}}}}"),
    );
    let more = [
        app("shop", ""),
        binding,
        app("till", "chandler.dev/sends: sold"),
        event_type("sold", "", "broker: default, type: sold"),
    ];
    let engine = engine_with("", &more.concat());
    assert_eq!(provided(&engine, "sinkbinding-b"), json!(["api:a/paid"]));
    assert_eq!(annotation(&engine, "component:a/sinkbinding-b", "maybe-provides"), "api:a/paid");
    assert_eq!(annotation(&engine, "api:a/paid", "maybe-produced-by"), "component:a/shop");
    assert_eq!(annotation(&engine, "api:a/sold", "produced-by"), "component:a/till");
    assert_eq!(annotation(&engine, "api:a/sold", "maybe-produced-by"), "");
}

#[test]
fn an_annotated_workload_sends_in_its_namespace_or_to_the_brokers_that_it_names() {
    let elsewhere = "- {apiVersion: eventing.knative.dev/v1beta2, kind: EventType, metadata: {namespace: b, name: paid}, \
                     spec: {broker: theirs, type: order.paid}}\n";
    let more = [
        app("local", "chandler.dev/sends: 'other, order.paid'"),
        app("remote", "chandler.dev/sends: order.paid, chandler.dev/sends-to: b/theirs"),
        elsewhere.to_owned(),
    ];
    let engine = engine_with("", &more.concat());
    assert_eq!(annotation(&engine, "api:a/paid", "produced-by"), "component:a/local");
    assert_eq!(annotation(&engine, "api:b/paid", "produced-by"), "component:a/remote");
    let spec = &entity(&engine, "component:a/sender-service-remote")["spec"];
    assert_eq!(
        (&spec["providesApis"], &spec["dependencyOf"]),
        (&json!(["api:b/paid"]), &json!(["component:a/remote"]))
    );
}

#[test]
fn a_type_that_refers_to_a_trigger_is_its_subscribers_reply_and_goes_to_its_broker() {
    let reply = event_type("receipt", "", "type: receipt, reference: {kind: Trigger, name: sure}");
    let engine = engine_with("", &reply);
    assert_eq!(annotation(&engine, "api:a/receipt", "produced-by"), "component:a/near");
    assert_eq!(annotation(&engine, "api:a/receipt", "consumed-by"), "component:a/near,component:ops/far");
    assert_eq!(provided(&engine, "trigger-sure"), json!(["api:a/receipt"]));
    assert_eq!(provided(&engine, "broker-default"), json!(["api:a/paid", "api:a/receipt"]));
}

#[test]
fn a_trigger_that_delivers_to_a_broker_sends_there_what_it_gets() {
    let more = r#"
- {apiVersion: eventing.knative.dev/v1, kind: Broker, metadata: {namespace: b, name: theirs}}
- {apiVersion: eventing.knative.dev/v1beta2, kind: EventType, metadata: {namespace: b, name: paid}, spec: {broker: theirs, type: order.paid}}
- {apiVersion: eventing.knative.dev/v1beta2, kind: EventType, metadata: {namespace: b, name: other}, spec: {broker: theirs, type: other}}
- {<<: *trigger, metadata: {namespace: b, name: all}, spec: {broker: theirs}}
- <<: *trigger
  metadata: {namespace: a, name: onward}
  spec: {filters: [{prefix: {type: order.}}], subscriber: {ref: {kind: Broker, namespace: b, name: theirs}}}
"#;
    let engine = engine_with("", more);
    assert_eq!(provided(&engine, "trigger-onward"), json!(["api:b/paid"]));
    assert_eq!(annotation(&engine, "component:a/trigger-onward", "maybe-provides"), "");
    assert_eq!(["api:b/paid", "api:b/other"].map(|api| finding(&engine, api)), [None, Some(Reason::Unproduced)]);
}
