//! The Kafka binding of CloudEvents, and the bare audit JSON that log shippers write.

use std::borrow::Cow;

use bytes::Bytes;

use super::audit::{self, Declared};
use super::cloudevent::text_of;
use super::http::Mode;
use super::payload::{self, Payload, Room};
use super::{Envelope, Intake, Listings, event};
use crate::object::Kinds;
use crate::syntax::{Malformed, json};

/// A Kafka record. Any part may be null.
#[derive(Debug, Clone, Default)]
pub struct Record {
    pub key: Option<Bytes>,
    pub headers: Vec<(String, Option<Bytes>)>,
    pub payload: Option<Bytes>,
}

/// A record that is still in the client's buffer.
pub struct BorrowedRecord<'a> {
    pub key: Option<&'a [u8]>,
    pub headers: Vec<(&'a str, Option<&'a [u8]>)>,
    pub payload: Option<&'a [u8]>,
}

impl<'a> BorrowedRecord<'a> {
    fn header(&self, wanted: &str) -> Option<&'a [u8]> {
        self.headers.iter().rev().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?.1
    }

    pub fn to_record(&self) -> Record {
        let copy = |part: Option<&[u8]>| part.map(Bytes::copy_from_slice);
        let headers = self.headers.iter().map(|(name, value)| ((*name).to_owned(), copy(*value))).collect();
        Record { key: copy(self.key), headers, payload: copy(self.payload) }
    }
}

impl Record {
    #[cfg(test)]
    pub fn borrowed(&self) -> BorrowedRecord<'_> {
        let headers = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_deref())).collect();
        BorrowedRecord { key: self.key.as_deref(), headers, payload: self.payload.as_deref() }
    }

    pub fn size(&self) -> usize {
        self.parts().map(<[u8]>::len).sum()
    }

    fn parts(&self) -> impl Iterator<Item = &[u8]> {
        let headers = self.headers.iter().filter_map(|(_, value)| value.as_ref());
        self.key.iter().chain(&self.payload).chain(headers).map(|bytes| &bytes[..])
    }

    /// A record that cannot be parsed cannot be stripped, so this errs on the side of yes.
    pub fn may_hold_secret(&self) -> bool {
        // Dropping NULs makes UTF-16 readable.
        let text: String = self.parts().flatten().filter(|byte| **byte != 0).map(|byte| char::from(*byte)).collect();
        let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
        // Cut off before it says what it is.
        let unnamed = has(&["apiVersion"]) && has(&["\"data", "data:"]) && !has(&["\"metadata", "metadata:"]);
        // The word at each alignment of base64, and gzip, raw and in base64.
        let encoded = has(&["U2VjcmV0", "c2VjcmV0", "NlY3Jld", "ZWNyZX", "\u{1f}\u{8b}", "H4sI"]);
        unnamed || encoded || has(&["stringData"]) || text.to_ascii_lowercase().contains("secret")
    }
}

pub fn read(record: &BorrowedRecord<'_>, kinds: &Kinds, listings: Listings) -> Intake {
    decode(record, kinds, listings).unwrap_or_else(Intake::from)
}

fn decode(record: &BorrowedRecord<'_>, kinds: &Kinds, listings: Listings) -> Result<Intake, Malformed> {
    let payload = Bytes::copy_from_slice(record.payload.unwrap_or_default());
    let read = |envelope: Envelope<'_>| Ok(event::read(envelope.traced(record.header("traceparent")), kinds, listings));
    if Mode::of(record.header("content-type").unwrap_or_default()) != Mode::Binary {
        return read(Envelope::structured(json::parse(&payload::inflate(payload)?)?)?);
    }
    if record.header("ce_specversion").is_some() {
        let mut attributes = Vec::with_capacity(record.headers.len());
        for (header, value) in &record.headers {
            if let Some(name) = attribute_of(header)
                && let Some(value) = value
            {
                attributes.push((name, text_of(value)));
            }
        }
        return read(Envelope::binary(attributes, payload)?);
    }
    // A record without a payload only deletes its key from a compacted topic.
    if payload.is_empty() {
        return Ok(Intake::default());
    }
    let text = payload::inflate(payload)?;
    let records = match json::parse_if_valid(&text)? {
        Ok(value) if value.get("specversion").is_some() => return read(Envelope::structured(value)?),
        Ok(value) if value.is_array() || audit::recognises(&value) => Payload::Json(value),
        Ok(_) => return Err(Malformed::new("neither a CloudEvent nor an audit event")),
        Err(_) => Payload::Bytes(text),
    };
    Ok(audit::read(records, Declared::Audit, kinds, &mut Room::default()))
}

fn attribute_of(header: &str) -> Option<Cow<'_, str>> {
    match header.split_at_checked(3).filter(|(prefix, _)| prefix.eq_ignore_ascii_case("ce_")) {
        Some((_, name)) if name.bytes().any(|byte| byte.is_ascii_uppercase()) => Some(name.to_ascii_lowercase().into()),
        Some((_, name)) => Some(name.into()),
        None if header.eq_ignore_ascii_case("content-type") => Some("datacontenttype".into()),
        None => None,
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine as _;

    use super::*;

    fn suspect(payload: impl Into<Bytes>) -> bool {
        Record { payload: Some(payload.into()), ..Record::default() }.may_hold_secret()
    }

    #[test]
    fn a_records_own_traceparent_header_is_its_cause_in_either_mode() {
        let header = |name: &str, value: &'static str| (name.to_owned(), Some(Bytes::from(value)));
        let attributes = [("ce_specversion", "1.0"), ("ce_id", "1"), ("ce_source", "s"), ("ce_type", "t")];
        let binary =
            Record { headers: attributes.map(|(name, value)| header(name, value)).into(), ..Record::default() };
        let event = r#"{"specversion":"1.0","id":"1","source":"s","type":"t"}"#;
        for mut record in [binary, Record { payload: Some(event.into()), ..Record::default() }] {
            record.headers.push(header("traceparent", "the header"));
            assert_eq!(
                read(&record.borrowed(), &Kinds::new("default"), Listings::Facts).cause.traceparent.as_deref(),
                Some("the header")
            );
        }
    }

    #[test]
    fn a_secret_is_suspected_wherever_it_is_cut_and_however_it_is_wrapped() {
        let secret = r#"{"apiVersion":"v1","data":{"k":"aHVudGVyMg=="},"kind":"Secret","metadata":{"name":"s"}}"#;
        for end in secret.find("aHV").unwrap()..=secret.len() {
            assert!(suspect(secret[..end].to_owned()), "{}", &secret[..end]);
        }
        for padding in ["", " ", "  "] {
            assert!(suspect(base64::prelude::BASE64_STANDARD.encode(format!("{padding}{secret}"))));
        }
        assert!(suspect(secret.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()));
        assert!(!suspect("not json") && !suspect(r#"{"apiVersion":"v1","kind":"Namespace","metadata":{"na"#));
    }
}
