//! Audit events as they travel: bare, in an EventList, or in the envelope of a log shipper or a managed cluster.

use std::io::Read;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde_json::Value;

use super::gke;
use crate::intake::MAX_BATCH_BYTES;
use crate::syntax::{Malformed, json};

/// Envelopes within envelopes, as when a shipper wraps a CloudWatch batch.
const MAX_LAYERS: usize = 4;

/// Takes an event's place in the outermost list, and the event.
type OnEvent<'a> = &'a mut dyn FnMut(Option<usize>, Result<Value, Malformed>);

enum Form {
    Event,
    /// The members are under this key.
    List(&'static str),
    /// A line of a log is at this pointer.
    Line(&'static str),
    /// A line of a log is at this pointer in base64, and perhaps compressed.
    Encoded(&'static str),
    GkeEntry,
}

fn form_of(value: &Value) -> Option<Form> {
    let has = |pointer| !json::text(value, pointer).is_empty();
    let is_audit = json::text(value, "/apiVersion").starts_with("audit.k8s.io/");
    let holds_audit = |pointer| json::text(value, pointer).contains("auditID");
    Some(match value {
        _ if is_audit && value["kind"] == "EventList" => Form::List("items"),
        // Members of a webhook's list lack `apiVersion`, and shippers pass them on like that.
        _ if is_audit || (has("/auditID") && has("/stage")) => Form::Event,
        _ if has("/apiVersion") => return None,
        // EKS: a CloudWatch Logs subscription, as Kinesis and as Lambda deliver it.
        _ if value["logEvents"].is_array() => Form::List("logEvents"),
        _ if has("/awslogs/data") => Form::Encoded("/awslogs/data"),
        // AKS: diagnostic records in an Event Hubs message, or one of them.
        _ if json::items(value, "/records").iter().any(|record| record["category"].is_string()) => {
            Form::List("records")
        }
        _ if json::text(value, "/category").starts_with("kube-audit") => Form::Line("/properties/log"),
        // GKE: a Cloud Logging entry, bare or in a Pub/Sub message, pushed or pulled.
        _ if value["protoPayload"].is_object() => Form::GkeEntry,
        _ if has("/message/data") => Form::Encoded("/message/data"),
        _ if has("/data") && (has("/messageId") || has("/message_id")) => Form::Encoded("/data"),
        // Vector and Fluent Bit, when they have not parsed the line.
        _ if holds_audit("/message") => Form::Line("/message"),
        _ if holds_audit("/log") => Form::Line("/log"),
        _ => return None,
    })
}

pub fn recognises(value: &Value) -> bool {
    form_of(value).is_some()
}

/// Passes on one event at a time, with its place in the outermost list, so that they are never all in memory.
/// A value in no known form is taken for an event, which then fails with its own error.
pub fn each_event(value: Value, mut found: impl FnMut(Option<usize>, Result<Value, Malformed>)) {
    let form = form_of(&value).unwrap_or(Form::Event);
    let mut unwrapper = Unwrapper { found: &mut found, room: MAX_BATCH_BYTES };
    unwrapper.open(form, value, None, 0);
}

struct Unwrapper<'a> {
    found: OnEvent<'a>,
    /// How much more may be inflated, in all members together.
    room: usize,
}

impl Unwrapper<'_> {
    fn open(&mut self, form: Form, mut value: Value, index: Option<usize>, layer: usize) {
        if layer > MAX_LAYERS {
            (self.found)(index, Err(Malformed::new("too many envelopes around the audit event")));
            return;
        }
        match form {
            Form::Event => (self.found)(index, Ok(value)),
            Form::GkeEntry => {
                if let Some(event) = gke::event_of(value) {
                    (self.found)(index, Ok(event));
                }
            }
            Form::List(key) => {
                for (place, member) in json::take_items(&mut value, key).into_iter().enumerate() {
                    let index = index.or(Some(place));
                    if key == "items" {
                        (self.found)(index, Ok(member));
                    } else {
                        self.open_inner(Ok(member), index, layer);
                    }
                }
            }
            Form::Line(pointer) => {
                let line = match value.pointer_mut(pointer).map(Value::take) {
                    Some(Value::String(line)) => {
                        json::parse(line.as_bytes()).map_err(|error| error.within("the log line"))
                    }
                    parsed => Ok(parsed.unwrap_or_default()),
                };
                drop(value);
                self.open_inner(line, index, layer);
            }
            Form::Encoded(pointer) => {
                let bytes = BASE64_STANDARD.decode(json::text(&value, pointer)).unwrap_or_default();
                drop(value);
                let inner = inflate_within(bytes.into(), &mut self.room).and_then(|bytes| {
                    // Pub/Sub carries anything.
                    if bytes.trim_ascii_start().starts_with(b"{") { json::parse(&bytes) } else { Ok(Value::Null) }
                });
                self.open_inner(inner.map_err(|error| error.within("the message's data")), index, layer);
            }
        }
    }

    /// A provider's stream carries other logs too, and those are no fault.
    fn open_inner(&mut self, inner: Result<Value, Malformed>, index: Option<usize>, layer: usize) {
        match inner {
            Ok(inner) if let Some(form) = form_of(&inner) => self.open(form, inner, index, layer + 1),
            Ok(_) => {}
            Err(error) => (self.found)(index, Err(error)),
        }
    }
}

/// The content if the bytes are gzip, and otherwise themselves.
pub fn inflate(bytes: Bytes) -> Result<Bytes, Malformed> {
    inflate_within(bytes, &mut { MAX_BATCH_BYTES })
}

fn inflate_within(bytes: Bytes, room: &mut usize) -> Result<Bytes, Malformed> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    let mut content = Vec::new();
    let read = flate2::read::GzDecoder::new(&bytes[..]).take(*room as u64 + 1).read_to_end(&mut content);
    if content.len() > *room {
        *room = 0;
        return Err(Malformed(format!("it unpacks to more than {} MiB", MAX_BATCH_BYTES >> 20)));
    }
    *room -= content.len();
    Ok(if read.is_ok() { content.into() } else { bytes })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use serde_json::json;

    use super::*;

    fn event() -> Value {
        json!({"kind": "Event", "apiVersion": "audit.k8s.io/v1", "auditID": "1", "stage": "ResponseComplete", "verb": "get"})
    }

    fn events_in(value: Value) -> Vec<(Option<usize>, Result<Value, Malformed>)> {
        let mut all = Vec::new();
        each_event(value, |index, event| all.push((index, event)));
        all
    }

    fn cloudwatch(lines: &[&str]) -> Value {
        let events: Value = lines.iter().map(|line| json!({"id": "1", "timestamp": 1, "message": line})).collect();
        json!({"messageType": "DATA_MESSAGE", "logGroup": "/aws/eks/c/cluster", "logEvents": events})
    }

    #[test]
    fn every_envelope_gives_up_its_event_and_skips_other_logs() {
        let line = event().to_string();
        let eks = cloudwatch(&["I0105 scheduler started", &line]);
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        gzip.write_all(eks.to_string().as_bytes()).unwrap();
        let aks = |category| json!({"category": category, "properties": {"log": line, "stream": "stdout"}});
        for envelope in [
            json!({"awslogs": {"data": BASE64_STANDARD.encode(gzip.finish().unwrap())}}),
            eks,
            json!({"records": [aks("kube-scheduler"), aks("kube-audit-admin")]}),
            aks("kube-audit"),
            json!({"message": {"data": BASE64_STANDARD.encode(&line), "messageId": "1"}, "subscription": "s"}),
            json!({"message": line, "source_type": "file"}),
            json!({"log": line, "@timestamp": 1.5}),
        ] {
            assert!(recognises(&envelope), "{envelope}");
            assert_eq!(events_in(envelope).into_iter().map(|(_, event)| event.unwrap()).collect::<Vec<_>>(), [event()]);
        }
    }

    #[test]
    fn a_line_that_the_provider_cut_short_spoils_no_other() {
        let line = event().to_string();
        let found = events_in(cloudwatch(&[&line[..line.len() - 9], &line]));
        assert_eq!(
            found.iter().map(|(index, event)| (*index, event.is_ok())).collect::<Vec<_>>(),
            [(Some(0), false), (Some(1), true)]
        );
    }

    #[test]
    fn a_kubernetes_object_is_never_an_envelope() {
        assert!(!recognises(&json!({"apiVersion": "v1", "kind": "Event", "message": "auditID 1 was slow"})));
    }
}
