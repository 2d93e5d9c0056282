//! The data of an event, a request or a Kafka record, and the JSON records in it.
//!
//! A log shipper sends one record, an array, lines, or objects one after another, and may compress any of them.

use std::io::Read;

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use serde_json::Value;

use super::MAX_BATCH_BYTES;
use super::splitter::{Splitter, Text};
use crate::syntax::{Malformed, json};

const MAX_LINES: usize = 1_000_000;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Clone)]
pub enum Payload {
    Bytes(Bytes),
    Json(Value),
}

/// How many bytes one request or record may yet unpack to, in all its parts together.
pub struct Room(usize);

impl Default for Room {
    fn default() -> Self {
        Self(MAX_BATCH_BYTES)
    }
}

/// A record and, if there are several, its place among them.
type OnRecord<'a> = &'a mut dyn FnMut(Option<usize>, Result<Value, Malformed>);

impl Payload {
    pub fn inflated(self, room: &mut Room) -> Result<Self, Malformed> {
        match self {
            Self::Bytes(bytes) => inflate_within(bytes, room).map(Self::Bytes),
            json => Ok(json),
        }
    }

    /// Whether it starts as a JSON object or array does.
    pub fn may_hold_records(&self) -> bool {
        match self {
            Self::Bytes(bytes) => {
                let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
                matches!(text.trim_ascii_start().first(), Some(b'{' | b'['))
            }
            Self::Json(value) => value.is_object() || value.is_array(),
        }
    }

    /// Passes on each record, and the fault of each broken one. It fails if the whole passes a limit.
    pub fn each_record(self, found: OnRecord<'_>) -> Result<(), Malformed> {
        let may_hold_records = self.may_hold_records();
        let whole = match self {
            Self::Json(value) => Ok(value),
            Self::Bytes(bytes) => match json::parse_if_valid(&bytes)? {
                Ok(value) => Ok(value),
                Err(_) if may_hold_records => return each_in_sequence(&bytes, found),
                Err(error) => Err(Malformed(format!("not valid JSON: {error}"))),
            },
        };
        match whole {
            Ok(Value::Array(members)) => {
                for (place, member) in members.into_iter().enumerate() {
                    found(Some(place), Ok(member));
                }
            }
            only => found(None, only),
        }
        Ok(())
    }
}

/// For a text that is not one JSON value. It is cut up as a file is.
fn each_in_sequence(text: &[u8], found: OnRecord<'_>) -> Result<(), Malformed> {
    if memchr::memchr2_iter(b'\n', b'\r', text).count() > MAX_LINES {
        return Err(Malformed(format!("more than {MAX_LINES} lines")));
    }
    let mut splitter = Splitter::new(text, Text::Body);
    let mut place = 0;
    // The lines after a record that is cut short are read again.
    let mut bytes_read = 0;
    while let Some(document) = splitter.next().map_err(|error| Malformed(error.to_string()))? {
        bytes_read += document.text.len();
        if bytes_read > 4 * text.len() {
            return Err(Malformed::new("not valid JSON: too many records are cut short"));
        }
        let is_alone = document.value.is_err() && document.text.trim_ascii().len() == text.trim_ascii().len();
        let records = match document.value {
            Ok(Value::Array(members)) => members.into_iter().map(Ok).collect(),
            only => vec![only],
        };
        for record in records {
            if place == json::MAX_MEMBERS {
                return Err(Malformed(format!("more than {place} records")));
            }
            found((!is_alone).then_some(place), record);
            place += 1;
        }
    }
    Ok(())
}

pub fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

/// The content if the bytes are gzip, of however many members, and otherwise themselves.
pub fn inflate(bytes: Bytes) -> Result<Bytes, Malformed> {
    inflate_within(bytes, &mut Room::default())
}

fn inflate_within(bytes: Bytes, Room(room): &mut Room) -> Result<Bytes, Malformed> {
    if !is_gzip(&bytes) {
        return Ok(bytes);
    }
    let mut content = Vec::new();
    let read = MultiGzDecoder::new(&bytes[..]).take(*room as u64 + 1).read_to_end(&mut content);
    if content.len() > *room {
        *room = 0;
        return Err(Malformed(format!("it unpacks to more than {} MiB", MAX_BATCH_BYTES >> 20)));
    }
    *room -= content.len();
    read.map_err(|error| Malformed(format!("not valid gzip: {error}")))?;
    Ok(content.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each record as its member `n`, or `bad`.
    fn records(text: &str) -> Result<String, Malformed> {
        let mut all = Vec::new();
        let mut show = |_, record: Result<Value, _>| all.push(record.map_or("bad".into(), |it| it["n"].to_string()));
        Payload::Bytes(text.to_owned().into()).each_record(&mut show)?;
        Ok(all.join(" "))
    }

    #[test]
    fn records_come_as_an_array_as_lines_or_one_after_another() {
        for text in [
            r#"[{"n":1},{"n":2}]"#,
            "\u{feff}[{\"n\":1},\n{\"n\":2}]",
            "{\"n\":1}\r\n\r\n{\"n\":2}\r\n",
            r#"{"n":1}{"n":2}"#,
            r#"[{"n":1}] [{"n":2}]"#,
        ] {
            assert_eq!(records(text).unwrap(), "1 2", "{text}");
        }
    }

    #[test]
    fn a_broken_record_costs_only_itself_and_yaml_is_not_read() {
        assert_eq!(records("{\"n\":1}\n{\"n\":\"cut\nn: 3\n{\"n\":4}").unwrap(), "1 bad bad 4");
    }

    #[test]
    fn a_text_that_would_be_costly_to_cut_up_is_refused() {
        for (text, cause) in [
            ("{}".repeat(json::MAX_MEMBERS + 1), "more than 250000 records"),
            (format!("{{}}{{}}{}", "\n".repeat(MAX_LINES + 1)), "more than 1000000 lines"),
            ("{}\n".to_owned() + &"{\"a\":[\n".repeat(1000), "not valid JSON: too many records are cut short"),
        ] {
            assert_eq!(records(&text).unwrap_err().0, cause);
        }
    }
}
