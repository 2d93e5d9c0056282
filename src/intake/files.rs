//! The content of files, for `plan` and `--replay`: compressed or not, in whatever encoding they were saved.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::Intake;
use super::document::Documents;
use super::records::Records;
use crate::object::Kinds;

pub enum Found {
    /// Its faults have been reported apart.
    Record(Intake),
    /// `file:line: cause`
    Fault(String),
}

pub struct Files<'a, F> {
    documents: Documents<'a>,
    found: F,
}

impl<'a, F: FnMut(Found)> Files<'a, F> {
    pub fn new(kinds: &'a Kinds, default_namespace: &'a str, found: F) -> Self {
        Self { documents: Documents { kinds, default_namespace, mentioned: BTreeSet::new() }, found }
    }

    /// Reports a file that could not be read at all.
    pub fn report(&mut self, fault: String) {
        (self.found)(Found::Fault(fault));
    }

    /// The namespaces that hand-written objects were in.
    pub fn into_mentioned_namespaces(self) -> BTreeSet<String> {
        self.documents.mentioned
    }

    /// A file that is not known to be input, such as a README in a folder, is dropped if its first record is bad.
    pub fn read(&mut self, name: &str, source: impl Read, mut is_input: bool) {
        let mut records = match text_of(source) {
            Ok(text) => Records::new(text),
            Err(error) => return (self.found)(Found::Fault(format!("{name}: {error}"))),
        };
        loop {
            let mut record = match records.next() {
                Ok(Some(record)) => record,
                Ok(None) => return,
                Err(error) => {
                    return (self.found)(Found::Fault(format!("{name}:{}: {error}", records.lines_read() + 1)));
                }
            };
            let value = std::mem::replace(&mut record.value, Ok(serde_json::Value::Null));
            let mut intake = value.map_or_else(Intake::from, |value| self.documents.read(value));
            if !is_input && intake.faults.iter().any(|fault| fault.item.is_none()) {
                return;
            }
            is_input = true;
            for (count, fault) in std::mem::take(&mut intake.faults).into_iter().enumerate() {
                // Finding a member's line reads the whole record again.
                let line = fault.item.filter(|_| count < 20).map_or(record.line, |index| record.line_of_item(index));
                (self.found)(Found::Fault(format!("{name}:{line}: {fault}")));
            }
            (self.found)(Found::Record(intake));
        }
    }
}

/// UTF-8 from gzip, and from UTF-16 with a byte order mark, which is what PowerShell's `>` writes.
fn text_of<'a>(mut source: impl Read + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
    let mut magic = Vec::new();
    (&mut source).take(2).read_to_end(&mut magic)?;
    let is_gzip = magic == [0x1f, 0x8b];
    let source = BufReader::new(io::Cursor::new(magic).chain(source));
    let bytes: Box<dyn Read + 'a> = if is_gzip { Box::new(MultiGzDecoder::new(source)) } else { Box::new(source) };
    Ok(Box::new(BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))))
}
