//! The HTTP binding of CloudEvents: binary, structured and batch mode.

use std::borrow::Cow;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};
use percent_encoding::percent_decode;

use super::audit::{self, Declared};
use super::cloudevent::text_of;
use super::payload::{Payload, Room, inflate};
use super::{Envelope, MAX_BATCH_BYTES, MAX_EVENT_BYTES, event};
use crate::object::name;
use crate::syntax::{Malformed, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Binary,
    Structured,
    Batch,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("too large: an event may have 4 MiB and a batch 32 MiB")]
    TooLarge,
}

impl Mode {
    pub fn of(content_type: &[u8]) -> Self {
        let starts_with = |prefix: &str| {
            let start = content_type.trim_ascii_start().get(..prefix.len());
            start.is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
        };
        if starts_with("application/cloudevents-batch") {
            Self::Batch
        } else if starts_with("application/cloudevents") {
            Self::Structured
        } else {
            Self::Binary
        }
    }

    pub fn of_request(headers: &HeaderMap) -> Self {
        Self::of(headers.get(http::header::CONTENT_TYPE).map_or(&[], |value| value.as_bytes()))
    }

    pub fn max_bytes(self) -> usize {
        if self == Self::Batch { MAX_BATCH_BYTES } else { MAX_EVENT_BYTES }
    }
}

/// The events of a request, decoded one at a time, so that a batch is never in memory as one tree.
pub fn decode<'a>(
    headers: &'a HeaderMap,
    body: &'a Bytes,
) -> Box<dyn Iterator<Item = Result<Envelope<'a>, Refusal>> + Send + 'a> {
    // The header is bounded here, since a batch has it copied for each member.
    let traceparent = headers.get("traceparent").map(HeaderValue::as_bytes).filter(|value| value.len() <= 256);
    let traced = move |envelope: Envelope<'a>| envelope.traced(traceparent);
    let only = match (check_encoding(headers), Mode::of_request(headers)) {
        (Err(error), _) => Err(error.into()),
        (Ok(()), Mode::Binary) if headers.contains_key("ce-specversion") => {
            binary(headers, body.clone()).map_err(Refusal::from)
        }
        (Ok(()), Mode::Binary) => bare_audit(body).map_err(Refusal::from),
        (Ok(()), Mode::Structured) => inflate(body.clone()).map_err(Refusal::from).and_then(|text| structured(&text)),
        (Ok(()), Mode::Batch) => match inflate(body.clone()).and_then(|text| members(&json::rename_raw_marker(text))) {
            Ok(members) => return Box::new(members.into_iter().map(move |member| structured(&member).map(traced))),
            Err(error) => Err(error.into()),
        },
    };
    Box::new(std::iter::once(only.map(traced)))
}

/// Gzip is known by its first bytes, whether or not a header announces it.
pub fn check_encoding(headers: &HeaderMap) -> Result<(), Malformed> {
    let encoding = headers.get(http::header::CONTENT_ENCODING).map_or(&[][..], HeaderValue::as_bytes);
    let encoding = text_of(encoding).trim().to_ascii_lowercase();
    if ["br", "compress", "deflate", "lz4", "snappy", "zlib", "zstd"].contains(&encoding.as_str()) {
        return Err(Malformed(format!("Content-Encoding {encoding} is not supported; use gzip, or none")));
    }
    Ok(())
}

/// Makes an event of audit records that a shipper has posted without any attributes.
fn bare_audit(body: &Bytes) -> Result<Envelope<'static>, Malformed> {
    if !audit::each_event(Payload::Bytes(body.clone()), Declared::Anything, &mut Room::default(), |_, _| {})? {
        return Err(Malformed::new(
            "not a CloudEvent: send ce-specversion, ce-id, ce-source and ce-type headers, \
             or the content type application/cloudevents+json",
        ));
    }
    let id = name::digest([body]);
    let attributes = [("specversion", "1.0"), ("id", &id), ("source", "/shipper"), ("type", event::AUDIT)];
    Envelope::binary(attributes.map(|(name, value)| (name.into(), value.to_owned().into())).into(), body.clone())
}

fn members(batch: &Bytes) -> Result<Vec<Bytes>, Malformed> {
    match serde_json::from_slice(batch) {
        Ok(json::Members(members)) => {
            Ok(members.iter().map(|member| batch.slice_ref(member.get().as_bytes())).collect())
        }
        Err(error) if error.is_data() => {
            Err(Malformed(format!("a batch must be a JSON array of up to {} events", json::MAX_MEMBERS)))
        }
        Err(error) => Err(Malformed(format!("not valid JSON: {error}"))),
    }
}

fn structured(bytes: &[u8]) -> Result<Envelope<'static>, Refusal> {
    if bytes.len() > MAX_EVENT_BYTES {
        return Err(Refusal::TooLarge);
    }
    Ok(Envelope::structured(json::parse(bytes)?)?)
}

fn binary(headers: &HeaderMap, body: Bytes) -> Result<Envelope<'_>, Malformed> {
    let mut attributes = Vec::with_capacity(headers.len());
    for (name, value) in headers {
        match name.as_str().strip_prefix("ce-") {
            Some(name) => attributes.push((name.into(), header_text(value.as_bytes()))),
            None if name == http::header::CONTENT_TYPE => {
                attributes.push(("datacontenttype".into(), text_of(value.as_bytes())));
            }
            None => {}
        }
    }
    Envelope::binary(attributes, body)
}

/// The binding says to percent-encode, but the Go and Java SDKs do not. So what does not decode is taken literally.
fn header_text(bytes: &[u8]) -> Cow<'_, str> {
    if bytes.contains(&b'%')
        && let Ok(decoded) = percent_decode(bytes).decode_utf8()
    {
        return decoded;
    }
    text_of(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use cloudevents::AttributesReader;
    use http::HeaderValue;

    fn request(extra: &[(&'static str, &str)], body: &str) -> Vec<Result<Envelope<'static>, Refusal>> {
        let mut headers = HeaderMap::new();
        let required = [("ce-specversion", "1.0"), ("ce-id", "1"), ("ce-source", "s"), ("ce-type", "t")];
        for (name, value) in required.iter().chain(extra) {
            headers.insert(*name, HeaderValue::from_bytes(value.as_bytes()).unwrap());
        }
        let (headers, body) = Box::leak(Box::new((headers, Bytes::from(body.to_owned()))));
        decode(headers, body).collect()
    }

    #[test]
    fn header_values_may_be_empty_unicode_encoded_or_hold_a_percent() {
        for (sent, read) in
            [("", ""), ("grüß", "grüß"), ("a%20%E2%82%AC", "a €"), ("100%", "100%"), ("%ff%zz", "%ff%zz")]
        {
            let envelope = request(&[("ce-note", sent), ("ce-time", "")], "").remove(0).unwrap();
            assert_eq!(envelope.event().extension("note").unwrap().to_string(), read);
        }
    }

    #[test]
    fn content_types_match_in_any_case_and_with_parameters() {
        let event = r#"{"specversion":"1.0","id":"inner","source":"s","type":"t",
            "datacontenttype":"application/x+json; charset=utf-8","data":{"a":1}}"#;
        for (content_type, body) in [
            ("Application/CloudEvents+JSON; charset=UTF-8", event.to_owned()),
            ("APPLICATION/CLOUDEVENTS-BATCH+JSON;charset=utf-8", format!("[{event}]")),
        ] {
            let envelope = request(&[("content-type", content_type)], &body).remove(0).unwrap();
            assert_eq!(envelope.event().id(), "inner");
            assert_eq!(envelope.into_json(&mut Room::default()).unwrap()["a"], 1);
        }
    }

    #[test]
    fn an_empty_required_attribute_is_refused_by_name() {
        let error = request(&[("ce-source", "")], "").remove(0).unwrap_err();
        assert!(error.to_string().contains("source is missing, empty"), "{error}");
    }

    #[test]
    fn a_bad_member_of_a_batch_spoils_no_other() {
        let good = r#"{"specversion":"1.0","id":"1","source":"s","type":"t","data_base64":"e30="}"#;
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        let read = request(&[("content-type", "application/cloudevents-batch+json")], &format!("[7,{deep},{good}]"));
        assert_eq!(read.iter().map(Result::is_ok).collect::<Vec<_>>(), [false, false, true]);
    }
}
