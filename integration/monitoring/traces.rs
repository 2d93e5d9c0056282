//! `traceparent`, and spans as a collector decodes them.

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value::StringValue;
use parking_lot::Mutex;
use prost::Message;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::support::*;

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const SENDER: &str = "b7ad6b7169203331";

struct Collector {
    url: String,
    spans: Arc<Mutex<Vec<Value>>>,
    _task: AbortOnDropHandle<()>,
}

fn texts(attributes: &[KeyValue]) -> Value {
    let text = |pair: &KeyValue| match pair.value.clone()?.value? {
        StringValue(text) => Some((pair.key.clone(), text)),
        _ => None,
    };
    attributes.iter().filter_map(text).collect()
}

fn decode(body: Bytes) -> Vec<Value> {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let mut spans = Vec::new();
    for batch in ExportTraceServiceRequest::decode(body).unwrap().resource_spans {
        let resource = texts(&batch.resource.unwrap().attributes);
        spans.extend(batch.scope_spans.into_iter().flat_map(|scope| scope.spans).map(|span| {
            json!({
                "name": span.name, "trace": hex(&span.trace_id), "id": hex(&span.span_id), "parent": hex(&span.parent_span_id),
                "attributes": texts(&span.attributes), "resource": resource, "error": span.status.map(|status| status.message),
            })
        }));
    }
    spans
}

impl Collector {
    /// It demands a header, as a vendor's does.
    fn start() -> Self {
        let spans = Arc::<Mutex<Vec<Value>>>::default();
        let kept = spans.clone();
        let receive = move |headers: HeaderMap, body: Bytes| async move {
            if headers.get("x-team").is_none_or(|team| team != "platform") {
                return StatusCode::UNAUTHORIZED;
            }
            assert_eq!(headers["content-type"], "application/x-protobuf");
            kept.lock().extend(decode(body));
            StatusCode::OK
        };
        let (url, _task) = serve(axum::Router::new().route("/v1/traces", axum::routing::post(receive)));
        Self { url, spans, _task }
    }

    fn watch(&self, chandler: Chandler) -> Chandler {
        chandler
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url)
            .env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=platform")
            .env("OTEL_BSP_SCHEDULE_DELAY", "50")
    }

    #[track_caller]
    fn span(&self, name: &str, matches: impl Fn(&Value) -> bool) -> Value {
        found(&format!("a span {name:?} has come"), || {
            self.spans.lock().iter().find(|span| span["name"] == name && matches(span)).cloned()
        })
    }
}

fn traced(namespace: &Value, flags: &str) -> Value {
    let mut event = watch_event("add", namespace);
    event["traceparent"] = format!("00-{TRACE}-{SENDER}-{flags}").into();
    event
}

fn traceparent_of(span: &Value) -> String {
    format!("00-{}-{}-01", span["trace"].as_str().unwrap(), span["id"].as_str().unwrap())
}

#[test]
fn without_an_exporter_a_traceparent_reaches_the_log_and_the_results_unchanged() {
    let bed = Bed::new();
    let worker = bed.worker("cluster: {access: write}");
    worker.settles();
    let event = traced(&bed.namespace("a", "enabled"), "01");
    worker.send(&event);
    let line: Value = serde_json::from_str(&worker.logs(r#""message":"wrote""#)).unwrap();
    assert_eq!((&line["traceparent"], &line["causeid"]), (&event["traceparent"], &event["id"]));
    assert_eq!(found("there is a result", || bed.sink.of_type("applied").pop())["traceparent"], event["traceparent"]);
    assert_eq!(worker.metric("effect_latency_seconds_count"), 1);

    // This one only says that something changed, and the write is refused.
    let refusal = json!({"kind": "Status", "reason": "Invalid", "message": "no", "code": 422});
    bed.proxy.inject(move |request| is_write_to(request, "/brokers").then(|| Fault::Answer(422, refusal.clone())));
    bed.namespace("b", "enabled");
    let mut hint = traced(&json!({"apiVersion": "v1", "kind": "Namespace", "name": "b"}), "00");
    hint["type"] = "dev.knative.apiserver.ref.add".into();
    worker.send(&hint);
    let line: Value = serde_json::from_str(&worker.logs(r#""reason":"Rejected""#)).unwrap();
    assert_eq!(line["traceparent"], hint["traceparent"]);
    assert_eq!((worker.metric("effects_failing "), worker.metric("spans_total")), (1, 0));
}

#[test]
fn the_plain_header_counts_in_every_mode_unless_the_event_has_its_own_and_goes_out_again() {
    let received = Arc::<Mutex<Vec<HeaderMap>>>::default();
    let kept = received.clone();
    let (sink, _task) =
        serve(axum::Router::new().fallback(move |headers: HeaderMap| async move { kept.lock().push(headers) }));
    let worker = Chandler::new(&["serve"]).env("K_SINK", sink).start();
    let (header, namespace) =
        (format!("00-{TRACE}-1111111111111111-01"), |name| made_up_namespace(name, "1", "enabled"));
    let post = |headers: &[(&str, &str)], body: Value| {
        assert_eq!(worker.post(&[headers, &[("traceparent", &header)]].concat(), body.to_string()).0, 202);
    };
    let (ty, own) = ("dev.knative.apiserver.resource.add", traced(&namespace("own"), "01"));
    let mut unfit = watch_event("add", &namespace("unfit"));
    unfit["traceparent"] = "two\nlines".into();
    post(&[("ce-specversion", "1.0"), ("ce-id", "1"), ("ce-source", "s"), ("ce-type", ty)], namespace("binary"));
    post(&[("content-type", "application/cloudevents+json")], watch_event("add", &namespace("structured")));
    let batch = json!([watch_event("add", &namespace("batched")), own, unfit]);
    post(&[("content-type", "application/cloudevents-batch+json")], batch);

    until("each has its result", || received.lock().len() == 5);
    for headers in received.lock().iter() {
        let expected = match headers["ce-namespace"].to_str().unwrap() {
            "own" => own["traceparent"].as_str().unwrap(),
            "unfit" => "two%0Alines",
            _ => &header,
        };
        assert_eq!([&headers["ce-traceparent"], &headers["traceparent"]], [expected; 2]);
    }
}

#[test]
fn one_trace_leads_from_the_relay_through_the_write_to_the_result() {
    let (bed, collector, config) = (Bed::new(), Collector::start(), "cluster: {access: write}");
    let kubeconfig = bed.cluster.kubeconfig(&bed.cluster.url, &bed.token(config));
    let worker = Chandler::new(&["serve"]).config(config).env("KUBECONFIG", kubeconfig).env("K_SINK", &bed.sink.url);
    let worker = collector.watch(worker).start();
    worker.settles();
    let relay = Chandler::new(&["relay", "--sink", &worker.url]).env("KUBECONFIG", bed.cluster.admin_kubeconfig());
    let relay = collector.watch(relay).env("OTEL_SERVICE_NAME", "relay").start();
    until("the relay has listed", || relay.get("/readyz").0 == 200);
    bed.namespace("a", "enabled");

    let apply = collector.span("apply", |_| true);
    let event = collector.span("process event", |span| span["id"] == apply["parent"]);
    let publish = collector.span("publish event", |span| span["id"] == event["parent"]);
    let get = collector.span("get", |span| span["parent"] == event["id"]);
    let send = collector.span("send result", |span| {
        span["parent"] == event["id"] && span["attributes"]["cloudevents.event_type"] == "dev.chandler.effect.applied"
    });
    assert!([&apply, &event, &get, &send].iter().all(|span| span["trace"] == publish["trace"]));
    assert_eq!(
        (&publish["resource"]["service.name"], &event["resource"]["service.name"]),
        (&json!("relay"), &json!("chandler"))
    );
    assert_eq!(event["attributes"]["chandler.outcome"], "applied");
    assert_eq!(bed.sink.of_type("applied")[0]["traceparent"], traceparent_of(&send));
    assert!(worker.logs(r#""message":"wrote""#).contains(&traceparent_of(&event)));
}

#[test]
fn the_senders_sampling_holds_and_a_stop_sends_what_is_waiting() {
    let collector = Collector::start();
    let worker = collector.watch(Chandler::new(&["serve"])).env("OTEL_BSP_SCHEDULE_DELAY", "3600000");
    let mut worker = worker.env("OTEL_RESOURCE_ATTRIBUTES", "service.name=named,site=north").start();
    worker.send(&traced(&made_up_namespace("unsampled", "1", "enabled"), "00"));
    worker.send(&traced(&made_up_namespace("sampled", "2", "enabled"), "01"));
    worker.send(&traced(&made_up_namespace("garbled", "3", "enabled"), "nonsense"));
    until("each has its result", || worker.results().len() == 3);
    worker.stop();

    let spans = collector.spans.lock().clone();
    let events: Vec<&Value> = spans.iter().filter(|span| span["name"] == "process event").collect();
    assert_eq!((spans.len(), events.len()), (4, 2), "{spans:#?}");
    assert_eq!((&events[0]["trace"], &events[0]["parent"]), (&json!(TRACE), &json!(SENDER)));
    assert_eq!(
        (&events[0]["resource"]["service.name"], &events[0]["resource"]["site"]),
        (&json!("named"), &json!("north"))
    );
    assert!(events[1]["trace"] != TRACE && events[1]["parent"] == "");
    let unsampled = worker.results().remove(0)["traceparent"].as_str().unwrap().to_owned();
    assert!(unsampled.contains(TRACE) && unsampled.ends_with("-00"), "{unsampled}");
}

#[test]
fn a_wrong_setting_or_a_refusing_collector_is_logged_and_costs_only_the_spans() {
    let collector = Collector::start();
    for (name, value, logged) in [
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=other", "the OTLP collector is failing"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "use http/protobuf"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "127.0.0.1", "must be a URL"),
        ("OTEL_TRACES_EXPORTER", "zipkin", "only otlp and none"),
        ("OTEL_TRACES_EXPORTER", "none", "listening"),
        ("OTEL_SDK_DISABLED", "true", "listening"),
    ] {
        let mut worker = collector.watch(Chandler::new(&["serve"])).env(name, value).start();
        worker.send(&traced(&made_up_namespace("a", "1", "enabled"), "01"));
        assert!(found("there is a result", || worker.results().pop())["traceparent"].to_string().contains(TRACE));
        worker.logs(logged);
        worker.stop();
        assert!(collector.spans.lock().is_empty(), "{name}");
    }
}
