//! Files, folders and stdin, for `plan` and `--replay`: compressed or not, in whatever encoding they were saved.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use walkdir::WalkDir;

use super::Intake;
use super::document::Documents;
use super::records::Records;
use crate::object::Kinds;

/// In a folder, a file with one of these in its name is meant as input, so its faults are reported.
const DATA_EXTENSIONS: &[&str] = &["json", "jsonl", "ndjson", "yaml", "yml", "log", "gz"];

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

    /// Reads everything, and returns the namespaces that hand-written objects were in.
    pub fn read_all(mut self, paths: &[PathBuf]) -> BTreeSet<String> {
        for path in paths {
            if path == Path::new("-") {
                self.read("stdin", io::stdin().lock(), true);
            } else if path.is_dir() {
                self.read_folder(path);
            } else {
                self.read_file(path, true);
            }
        }
        self.documents.mentioned
    }

    fn read_folder(&mut self, folder: &Path) {
        let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
        for entry in
            walk.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."))
        {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    let name = entry.file_name().to_string_lossy().to_lowercase();
                    self.read_file(entry.path(), name.split('.').skip(1).any(|part| DATA_EXTENSIONS.contains(&part)));
                }
                Ok(_) => {}
                Err(error) => (self.found)(Found::Fault(error.to_string())),
            }
        }
    }

    fn read_file(&mut self, path: &Path, is_input: bool) {
        match File::open(path) {
            Ok(file) => self.read(&path.display().to_string(), file, is_input),
            Err(error) => (self.found)(Found::Fault(format!("{}: {error}", path.display()))),
        }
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
