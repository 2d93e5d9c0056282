//! The Kafka binding of CloudEvents, and the bare audit JSON that log shippers write.

use bytes::Bytes;

use super::http::Mode;
use super::{Envelope, Intake, audit, event};
use crate::object::{Kinds, Malformed, json};

/// A Kafka record. Any part may be null.
#[derive(Debug, Clone, Default)]
pub struct Record {
    pub key: Option<Bytes>,
    pub headers: Vec<(String, Option<Bytes>)>,
    pub payload: Option<Bytes>,
}

impl Record {
    fn header(&self, wanted: &str) -> Option<&Bytes> {
        self.headers.iter().rev().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?.1.as_ref()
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

pub fn read(record: &Record, kinds: &Kinds) -> Intake {
    decode(record, kinds).unwrap_or_else(Intake::from)
}

fn decode(record: &Record, kinds: &Kinds) -> Result<Intake, Malformed> {
    let payload = record.payload.clone().unwrap_or_default();
    let read = |envelope: Envelope| {
        Ok(event::read(envelope.traced(record.header("traceparent").map(|value| &value[..])), kinds))
    };
    if Mode::of(record.header("content-type").map_or(&[], |value| value)) != Mode::Binary {
        return read(Envelope::structured(json::parse(&payload)?)?);
    }
    if record.header("ce_specversion").is_some() {
        let attributes = record.headers.iter().filter_map(|(name, value)| {
            let name = name.to_ascii_lowercase();
            let name = name.strip_prefix("ce_").or((name == "content-type").then_some("datacontenttype"))?;
            Some((name.to_owned(), String::from_utf8_lossy(value.as_ref()?).into_owned()))
        });
        return read(Envelope::binary(attributes.collect(), payload)?);
    }
    let mut intake = Intake::default();
    // A tombstone.
    if payload.is_empty() {
        return Ok(intake);
    }
    let value = json::parse(&audit::inflate(payload)?)?;
    if value.get("specversion").is_some() {
        return read(Envelope::structured(value)?);
    }
    if !audit::recognises(&value) {
        return Err(Malformed::new("neither a CloudEvent nor an audit event"));
    }
    audit::read(value, kinds, &mut intake);
    Ok(intake)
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
            assert_eq!(read(&record, &Kinds::new("default")).cause.traceparent.as_deref(), Some("the header"));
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
