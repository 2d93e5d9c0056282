//! The HTTP binding of CloudEvents: binary, structured and batch mode.

use std::borrow::Cow;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};
use percent_encoding::percent_decode;

use super::cloudevent::text_of;
use super::{Envelope, MAX_BATCH_BYTES, MAX_EVENT_BYTES};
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
    let only = match Mode::of_request(headers) {
        Mode::Binary => binary(headers, body.clone()).map_err(Refusal::from),
        Mode::Structured => structured(body),
        Mode::Batch => match members(&json::rename_raw_marker(body.clone())) {
            Ok(members) => return Box::new(members.into_iter().map(move |member| structured(&member).map(traced))),
            Err(error) => Err(error.into()),
        },
    };
    Box::new(std::iter::once(only.map(traced)))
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
    if !headers.contains_key("ce-specversion") {
        return Err(Malformed::new(
            "not a CloudEvent: send ce-specversion, ce-id, ce-source and ce-type headers, \
             or the content type application/cloudevents+json",
        ));
    }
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
            assert_eq!(envelope.into_json().unwrap()["a"], 1);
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
