//! Audit events as they travel: bare, in an EventList, or in the envelope of a log shipper or a managed cluster.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::gke;
use crate::intake::payload::{Payload, Room};
use crate::syntax::{Malformed, json};

/// Envelopes within envelopes, as when a shipper wraps a CloudWatch batch.
const MAX_LAYERS: usize = 4;
/// A line of a log is parsed only if it has one of these.
const SIGNS_OF_AUDIT: [&str; 4] = ["auditID", "protoPayload", "logEvents", "kube-audit"];

/// Takes an event's place in the outermost list, and the event.
type OnEvent<'a> = &'a mut dyn FnMut(Option<usize>, Result<Value, Malformed>);

/// What the sender has said of a payload.
#[derive(Clone, Copy, PartialEq)]
pub enum Declared {
    /// A record in no known form is a fault.
    Audit,
    /// Such a record is passed over.
    Anything,
}

enum Form {
    Event,
    /// The members are under this key.
    List(&'static str),
    /// The members are under this key, and each is `Encoded` at this pointer.
    EncodedList(&'static str, &'static str),
    /// A line of a log is at this pointer, parsed or not.
    Line(&'static str),
    /// Lines of a log are at this pointer in base64, and perhaps compressed.
    Encoded(&'static str),
    GkeEntry,
}

fn form_of(value: &Value) -> Option<Form> {
    let has = |pointer| !json::text(value, pointer).is_empty();
    let any_in = |list, pointer| json::items(value, list).iter().any(|member| !json::text(member, pointer).is_empty());
    let is_audit = json::text(value, "/apiVersion").starts_with("audit.k8s.io/") && value["kind"] != "Policy";
    let holds_audit = |key: &str| match &value[key] {
        Value::String(line) => SIGNS_OF_AUDIT.iter().any(|sign| line.contains(sign)),
        parsed => parsed.is_object() && recognises(parsed),
    };
    Some(match value {
        _ if is_audit && value["kind"] == "EventList" => Form::List("items"),
        // Members of a webhook's list lack `apiVersion`, and shippers pass them on like that.
        _ if is_audit || (has("/auditID") && has("/stage")) => Form::Event,
        _ if has("/apiVersion") => return None,
        // EKS: a CloudWatch Logs subscription, bare or as Lambda, Firehose and Kinesis deliver it.
        _ if value["logEvents"].is_array() => Form::List("logEvents"),
        _ if has("/awslogs/data") => Form::Encoded("/awslogs/data"),
        _ if any_in("/records", "/data") => Form::EncodedList("records", "/data"),
        _ if any_in("/Records", "/kinesis/data") => Form::EncodedList("Records", "/kinesis/data"),
        // AKS: diagnostic records in an Event Hubs message, or one of them.
        _ if any_in("/records", "/category") => Form::List("records"),
        _ if json::text(value, "/category").starts_with("kube-audit") => Form::Line("/properties/log"),
        // GKE: a Cloud Logging entry, bare or in a Pub/Sub message, pushed or pulled.
        _ if value["protoPayload"].is_object() => Form::GkeEntry,
        _ if has("/message/data") => Form::Encoded("/message/data"),
        _ if has("/data") && (has("/messageId") || has("/message_id")) => Form::Encoded("/data"),
        // Vector and Fluent Bit.
        _ if holds_audit("message") => Form::Line("/message"),
        _ if holds_audit("log") => Form::Line("/log"),
        _ => return None,
    })
}

pub fn recognises(value: &Value) -> bool {
    form_of(value).is_some()
}

/// Passes on one event at a time, with its place in the outermost list, so that they are never all in memory.
/// Returns whether any record was in a known form. It fails if the payload as a whole cannot be read.
pub fn each_event(
    payload: Payload,
    declared: Declared,
    room: &mut Room,
    mut found: impl FnMut(Option<usize>, Result<Value, Malformed>),
) -> Result<bool, Malformed> {
    let payload = payload.inflated(room)?;
    let mut unwrapper = Unwrapper { found: &mut found, room };
    if declared == Declared::Anything && !payload.may_hold_records() {
        return Ok(false);
    }
    let mut is_any_known = false;
    payload.each_record(&mut |place, record| match record {
        Ok(record) if let Some(form) = form_of(&record) => {
            is_any_known = true;
            unwrapper.open(form, record, place, 0);
        }
        Ok(_) if declared == Declared::Anything => {}
        other => (unwrapper.found)(place, other.and_then(checked)),
    })?;
    Ok(is_any_known)
}

fn checked(event: Value) -> Result<Value, Malformed> {
    if event["stage"].is_string() && event["verb"].is_string() {
        Ok(event)
    } else {
        Err(Malformed::new("not an audit event: it needs stage and verb"))
    }
}

struct Unwrapper<'a> {
    found: OnEvent<'a>,
    room: &'a mut Room,
}

impl Unwrapper<'_> {
    fn open(&mut self, form: Form, mut value: Value, index: Option<usize>, layer: usize) {
        if layer > MAX_LAYERS {
            (self.found)(index, Err(Malformed::new("too many envelopes around the audit event")));
            return;
        }
        match form {
            Form::Event => (self.found)(index, checked(value)),
            Form::GkeEntry => {
                if let Some(event) = gke::event_of(value) {
                    (self.found)(index, Ok(event));
                }
            }
            Form::List(key) => {
                for (place, member) in json::take_items(&mut value, key).into_iter().enumerate() {
                    let index = index.or(Some(place));
                    if key == "items" {
                        (self.found)(index, checked(member));
                    } else {
                        self.open_inner(Ok(member), index, layer);
                    }
                }
            }
            Form::EncodedList(key, pointer) => {
                for (place, member) in json::take_items(&mut value, key).into_iter().enumerate() {
                    self.open(Form::Encoded(pointer), member, index.or(Some(place)), layer);
                }
            }
            Form::Line(pointer) => {
                let line = match value.pointer_mut(pointer).map(Value::take) {
                    Some(Value::String(line)) => Payload::Bytes(line.into()),
                    parsed => Payload::Json(parsed.unwrap_or_default()),
                };
                drop(value);
                self.open_payload(line, "the log line", index, layer);
            }
            Form::Encoded(pointer) => {
                let bytes = BASE64_STANDARD.decode(json::text(&value, pointer)).unwrap_or_default();
                drop(value);
                self.open_payload(Payload::Bytes(bytes.into()), "the message's data", index, layer);
            }
        }
    }

    /// A provider's stream carries other logs too, and those are no fault.
    fn open_payload(&mut self, payload: Payload, place: &str, index: Option<usize>, layer: usize) {
        let read = payload.inflated(self.room).and_then(|payload| {
            if !payload.may_hold_records() {
                return Ok(());
            }
            payload.each_record(&mut |_, record| {
                self.open_inner(record.map_err(|error| error.within(place)), index, layer);
            })
        });
        if let Err(error) = read {
            (self.found)(index, Err(error.within(place)));
        }
    }

    fn open_inner(&mut self, inner: Result<Value, Malformed>, index: Option<usize>, layer: usize) {
        match inner {
            Ok(inner) if let Some(form) = form_of(&inner) => self.open(form, inner, index, layer + 1),
            Ok(_) => {}
            Err(error) => (self.found)(index, Err(error)),
        }
    }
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
        each_event(Payload::Json(value), Declared::Audit, &mut Room::default(), |index, event| {
            all.push((index, event))
        })
        .unwrap();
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
        let packed = BASE64_STANDARD.encode(gzip.finish().unwrap());
        let aks = |category| json!({"category": category, "properties": {"log": line, "stream": "stdout"}});
        for envelope in [
            json!({"awslogs": {"data": packed}}),
            json!({"requestId": "1", "records": [{"data": BASE64_STANDARD.encode("other")}, {"data": packed}]}),
            json!({"Records": [{"kinesis": {"data": packed}}]}),
            json!({"message": eks.to_string()}),
            json!({"message": event(), "source_type": "file"}),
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
        assert!(!recognises(&json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": []})));
    }
}
