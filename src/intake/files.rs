//! The content of files, for `plan` and `--replay`: compressed or not, in whatever encoding they were saved.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::Intake;
use super::document::DocumentReader;
use super::splitter::Splitter;
use crate::object::Kinds;

/// Finding a member's line reads its whole document again, so only this many faults of a document get theirs.
const MAX_LOCATED_FAULTS: usize = 20;

pub enum Found {
    /// What one document said. Its faults have been reported apart.
    Document(Intake),
    /// `file:line: cause`
    Fault(String),
}

pub struct FileReader<'a, F> {
    reader: DocumentReader<'a>,
    found: F,
}

impl<'a, F: FnMut(Found)> FileReader<'a, F> {
    pub fn new(kinds: &'a Kinds, default_namespace: &'a str, found: F) -> Self {
        Self { reader: DocumentReader { kinds, default_namespace, mentioned: BTreeSet::new() }, found }
    }

    /// Reports a file that could not be read at all.
    pub fn report(&mut self, fault: String) {
        (self.found)(Found::Fault(fault));
    }

    /// The namespaces that hand-written objects were in.
    pub fn into_mentioned_namespaces(self) -> BTreeSet<String> {
        self.reader.mentioned
    }

    /// A file that is not known to be input, such as a README in a folder, is dropped if its first document is bad.
    pub fn read(&mut self, name: &str, source: impl Read, mut is_input: bool) {
        let mut splitter = match text_of(source) {
            Ok(text) => Splitter::new(text),
            Err(error) => {
                self.report(format!("{name}: {error}"));
                return;
            }
        };
        loop {
            let mut document = match splitter.next() {
                Ok(Some(document)) => document,
                Ok(None) => return,
                Err(error) => {
                    self.report(format!("{name}:{}: {error}", splitter.lines_read() + 1));
                    return;
                }
            };
            let value = std::mem::replace(&mut document.value, Ok(serde_json::Value::Null));
            let mut intake = value.map_or_else(Intake::from, |value| self.reader.read(value));
            if !is_input && intake.faults.iter().any(|fault| fault.item.is_none()) {
                return;
            }
            is_input = true;
            for (count, fault) in std::mem::take(&mut intake.faults).into_iter().enumerate() {
                let line = match fault.item {
                    Some(index) if count < MAX_LOCATED_FAULTS => document.line_of_item(index),
                    _ => document.line,
                };
                self.report(format!("{name}:{line}: {fault}"));
            }
            (self.found)(Found::Document(intake));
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
