//! Events and files, starting from what a real API server and Knative's source sent.

use std::io::Write;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue};

use super::*;
use crate::intake::audit::tests::{captured_events, captured_kinds};
use crate::intake::files::{ChosenBy, FileReader, Found};
use crate::intake::{self, Envelope, Intake, Listings, audit, event, forward};
use crate::object::{Change, Kinds, Object};
use crate::publish::Outgoing;
use crate::syntax::{json, yaml};
use crate::testing::seeds;

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "{", "}", "[", "]", ",", ":", "null", "\\u0000", "\\ud800", "\n---\n", "\n...\n", "\n- ", "&a ", "*a", "<<: ", "!!binary ",
    "|\n", "# ", "```", "items", "metadata", "name", "namespace", "uid", "labels", "annotations", "resourceVersion",
    "deletionTimestamp", "finalizers", "kind", "apiVersion", "v1", "Namespace", "Status", "Table", "rows", "List",
    "EventList", "PartialObjectMetadata", "data_base64", "specversion", "0.3", "time", "create", "delete",
    "deletecollection", "objectRef", "responseObject", "logEvents", "records", "message", "$serde_json::private::RawValue",
    "dev.chandler.audit", "dev.chandler.listing", "dev.knative.apiserver.ref.add", "dev.knative.apiserver.resource.delete",
];

static KINDS: LazyLock<Kinds> = LazyLock::new(captured_kinds);

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn wrapped(ty: &str, data: Value) -> Value {
    json!({"specversion": "1.0", "id": "1", "source": "s", "type": ty, "data": data})
}

/// A structured event of any sort that is taken.
fn sample(rng: &mut Rng) -> Value {
    static WATCHED: LazyLock<Vec<Value>> = LazyLock::new(|| captured_events("apiserversource-resource.jsonl"));
    static WRITES: LazyLock<Vec<Value>> = LazyLock::new(|| {
        captured_events("audit.jsonl")
            .into_iter()
            .filter(|event| audit::written_kind(event, &KINDS).is_some())
            .collect()
    });
    let watched = pick(rng, &WATCHED);
    let mut write = pick(rng, &WRITES);
    if rng.bool() {
        mutate_value(rng, &mut write, WORDS);
    }
    let object = &watched["data"];
    let line = write.to_string();
    let cloudwatch = json!({"logEvents": [{"message": line}]});
    let gke = json!({"serviceName": "k8s.io", "methodName": "io.k8s.core.v1.namespaces.create",
        "resourceName": "core/v1/namespaces/a", "response": write["responseObject"]});
    let listing = json!({"id": "l", "apiVersion": object["apiVersion"], "kind": object["kind"], "resourceVersion": "9",
        "page": 1, "pages": 1, "items": [object], "hints": [{"name": "a"}]});
    match rng.u8(..12) {
        0 => wrapped(event::LISTING, listing),
        1 => wrapped("t", json!({"apiVersion": "audit.k8s.io/v1", "kind": "EventList", "items": [write]})),
        2 => wrapped("t", json!({"awslogs": {"data": BASE64_STANDARD.encode(gzip(&cloudwatch.to_string()))}})),
        3 => wrapped("t", json!({"records": [{"category": "kube-audit", "properties": {"log": line}}]})),
        4 => wrapped("t", json!({"protoPayload": gke})),
        5..8 => wrapped(event::AUDIT, write),
        _ => watched,
    }
}

fn damaged(rng: &mut Rng) -> Value {
    let mut event = sample(rng);
    for _ in 0..rng.u8(..3) {
        let part = if rng.u8(..4) > 0 && event.is_object() { &mut event["data"] } else { &mut event };
        mutate_value(rng, part, WORDS);
    }
    event
}

/// What can be stored is safe to put in a URL, comes back as it went in, and holds no Secret's data.
fn check(intake: &Intake) {
    for observation in &intake.observations {
        if let Some(key) = observation.change.key() {
            let is_safe = |part: &str| !part.contains(['/', '%']) && part != "." && part != "..";
            assert!(!key.name().is_empty() && is_safe(key.name()) && is_safe(key.namespace()), "{key}");
        }
        if let Change::Seen(object) = &observation.change {
            let value = object.value();
            assert_eq!(Object::parse(object.key.kind(), value.clone()).unwrap().value(), value);
            assert!(!object.key.kind().is_secret() || value["data"].is_null(), "{value}");
        }
    }
}

fn seen(intake: &Intake) -> Vec<&Change> {
    intake.observations.iter().map(|observation| &observation.change).collect()
}

fn over_http(headers: &[(&str, &str)], body: Vec<u8>) -> Vec<Intake> {
    let header = |(name, value): &(&str, &str)| Some((name.parse().ok()?, HeaderValue::from_str(value).ok()?));
    let headers: HeaderMap = headers.iter().filter_map(header).collect();
    let body = Bytes::from(body);
    intake::http::decode(&headers, &body)
        .flatten()
        .map(|envelope| event::read(envelope, &KINDS, Listings::Facts))
        .collect()
}

fn from_file(bytes: &[u8]) -> (Intake, Vec<String>) {
    let mut all = Intake::default();
    let mut faults = Vec::new();
    let take = |found| match found {
        Found::Document(intake) => all.observations.extend(intake.observations),
        Found::Fault(fault) => faults.push(fault),
        Found::Remark(_) => {}
    };
    // As large as the main thread's, on which files are read.
    let thread = std::thread::Builder::new().stack_size(8 << 20);
    let read = || FileReader::new(&KINDS, "default", take).read("f", bytes, ChosenBy::Name);
    std::thread::scope(|scope| {
        thread.spawn_scoped(scope, read).unwrap();
    });
    (all, faults)
}

#[test]
fn an_event_says_the_same_by_every_route() {
    let mut understood = 0;
    let is_usual = seeds::each(1500, |rng| {
        let text = damaged(rng).to_string();
        let Ok(envelope) = json::parse(text.as_bytes()).and_then(Envelope::structured) else { return };
        let direct = event::read(envelope.clone(), &KINDS, Listings::Facts);
        check(&direct);
        understood += direct.observations.len();

        let batch = over_http(&[("content-type", "application/cloudevents-batch+json")], format!("[{text}]").into());
        assert_eq!(batch.first().map(seen), Some(seen(&direct)), "{text}");
        assert_eq!(seen(&from_file(text.as_bytes()).0), seen(&direct), "{text}");

        // Passed on through Kafka, it is about the same objects, and nothing is deleted that was not.
        for (event, data) in forward::understood_part(envelope, &direct, &KINDS) {
            let forwarded = intake::kafka::read(&Outgoing { event, data }.record().borrowed(), &KINDS, Listings::Facts);
            check(&forwarded);
            let is_gone = |change: &&Change| matches!(change, Change::Gone { .. } | Change::Absent { .. });
            assert!(seen(&forwarded).into_iter().filter(is_gone).all(|gone| seen(&direct).contains(&gone)), "{text}");
        }
    });
    assert!(!is_usual || understood > 500, "{understood}");
}

#[test]
fn damaged_bytes_and_headers_are_refused_or_understood() {
    seeds::each(1500, |rng| {
        let event = sample(rng);
        let data = event["data"].to_string();
        let body = mutate_bytes(rng, &[event.to_string().into_bytes(), gzip(&data), data.into_bytes()], WORDS);
        let mut headers = [
            ("content-type", pick(rng, &["application/json", "application/cloudevents+json"])),
            ("ce-specversion", "1.0"),
            ("ce-id", "1"),
            ("ce-source", "s"),
            ("ce-time", "2026-01-02T03:04:05Z"),
            ("ce-dataschema", "http://example.com/"),
            ("ce-type", json::text(&event, "/type")),
        ];
        let index = rng.usize(..headers.len());
        let damaged = mutate_text(rng, &[headers[index].1], &["%", "%ff", "%00", ";", "+"]);
        if rng.u8(..4) == 0 {
            headers[index].1 = &damaged;
        }
        for intake in over_http(&headers, body.clone()) {
            check(&intake);
        }
        let headers = headers.iter().take(rng.usize(..12));
        let headers = headers.map(|(name, value)| (name.replace("ce-", "ce_"), Some(value.to_string().into())));
        let record = intake::kafka::Record { key: None, headers: headers.collect(), payload: Some(body.into()) };
        check(&intake::kafka::read(&record.borrowed(), &KINDS, Listings::Facts));
    });
}

#[test]
fn our_json_parser_agrees_with_the_librarys() {
    seeds::each(1000, |rng| {
        let text = sample(rng).to_string();
        let bytes = mutate_bytes(rng, &[text], &WORDS[..9]);
        if !String::from_utf8_lossy(&bytes).contains("$serde_json") {
            let theirs = serde_json::from_slice::<Value>(&bytes);
            let is_deep = theirs.as_ref().is_err_and(|error| error.to_string().contains("recursion"));
            assert!(is_deep || json::parse(&bytes).ok() == theirs.ok());
        }
    });
}

#[test]
fn a_damaged_record_in_a_file_costs_no_record_before_or_after_it() {
    let namespace = |name: &str| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    seeds::each(600, |rng| {
        let event = sample(rng);
        let forms = [event.to_string(), format!("{:#}", event["data"]), yaml::write(&event["data"])];
        let damaged = mutate_bytes(rng, &forms, WORDS);
        let before = format!("{}\n", namespace("before"));
        let after = format!("\n---\n{}\n", namespace("after"));
        let file = [before.as_bytes(), &damaged, after.as_bytes()].concat();
        let (intake, faults) = from_file(&file);
        let shown = String::from_utf8_lossy(&file);
        check(&intake);
        let names: Vec<&str> = seen(&intake).into_iter().filter_map(|change| Some(change.key()?.name())).collect();
        assert_eq!((names.first(), names.last()), (Some(&"before"), Some(&"after")), "{shown}");
        let lines = file.iter().filter(|byte| b"\r\n".contains(byte)).count();
        for fault in faults {
            let line: usize = fault.split(':').nth(1).unwrap().parse().unwrap();
            assert!((2..lines).contains(&line), "{fault} is not about the damaged record\n{shown}");
        }
    });
}
