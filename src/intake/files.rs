//! The content of files, for `plan` and `--replay`: compressed or not, in whatever encoding they were saved.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use serde_json::Value;

use super::document::DocumentReader;
use super::splitter::{Document, Splitter, Text};
use super::{Intake, payload};
use crate::object::{Key, Kinds};
use crate::syntax::json;

/// Finding a member's line reads its whole document again, so only this many faults of a document get theirs.
const MAX_LOCATED_FAULTS: usize = 20;
/// How many of the files that were passed over are named.
const MAX_NAMED_FILES: usize = 5;

pub enum Found {
    /// What one document said. Its faults have been reported apart.
    Document(Intake),
    /// `file:line: cause`
    Fault(String),
    /// A line that starts with `warning:` or `note:`. No record was lost.
    Remark(String),
}

/// Why a file is read.
#[derive(Clone, Copy, PartialEq)]
pub enum ChosenBy {
    /// The user has named it.
    Name,
    /// It is in a folder, and has the extension of a data file. It is passed over if it is well formed and foreign.
    Extension,
    /// It is in a folder. It is passed over if its first document is bad.
    Folder,
}

/// A tool whose input is not yet what the cluster would get.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Renderer {
    Helm,
    Kustomize,
}

pub struct FileReader<'a, F> {
    reader: DocumentReader<'a>,
    found: F,
    /// The file and line at which each hand-written object was last defined.
    definitions: HashMap<Key, String>,
    passed_over: Vec<String>,
    /// Those that the user has been told to run.
    renderers: BTreeSet<Renderer>,
}

impl<'a, F: FnMut(Found)> FileReader<'a, F> {
    pub fn new(kinds: &'a Kinds, default_namespace: &'a str, found: F) -> Self {
        let reader = DocumentReader {
            kinds,
            kinds_of_targets: kinds,
            default_namespace,
            mentioned: BTreeSet::new(),
            defined: Vec::new(),
            has_unused_rule: false,
        };
        Self { reader, found, definitions: HashMap::new(), passed_over: Vec::new(), renderers: BTreeSet::new() }
    }

    /// Also takes the exported objects of these kinds that have our label.
    pub fn with_targets_of(mut self, kinds: &'a Kinds) -> Self {
        self.reader.kinds_of_targets = kinds;
        self
    }

    /// Reports a file that could not be read at all.
    pub fn report(&mut self, fault: String) {
        (self.found)(Found::Fault(fault));
    }

    /// Says what to pipe in, once for each tool. `name` is the file or folder that calls for it.
    pub fn ask_to_render(&mut self, renderer: Renderer, name: &str) {
        if !self.renderers.insert(renderer) {
            return;
        }
        (self.found)(match renderer {
            Renderer::Helm => {
                Found::Fault(format!("{name}: a Helm chart cannot be read as it is; pipe in `helm template CHART`"))
            }
            Renderer::Kustomize => Found::Remark(format!(
                "warning: {name}: a kustomization is not applied, so its files count as they are; \
                 pipe in `kubectl kustomize FOLDER`"
            )),
        });
    }

    /// Names the files that were passed over, and returns the namespaces that hand-written objects were in.
    pub fn finish(mut self) -> BTreeSet<String> {
        if !self.passed_over.is_empty() {
            let unnamed = self.passed_over.len().saturating_sub(MAX_NAMED_FILES);
            self.passed_over.truncate(MAX_NAMED_FILES);
            let more = if unnamed > 0 { format!(" and {unnamed} more") } else { String::new() };
            let names = self.passed_over.join(", ");
            (self.found)(Found::Remark(format!("note: passed over what holds no manifest or event: {names}{more}")));
        }
        if self.reader.has_unused_rule {
            let warning = "warning: Rule objects are passed over, since the config has no ruleObjects: {enabled: true}";
            (self.found)(Found::Remark(warning.to_owned()));
        }
        self.reader.mentioned
    }

    pub fn read(&mut self, name: &str, source: impl Read, chosen: ChosenBy) {
        let mut splitter = match text_of(source) {
            Ok(text) => Splitter::new(text, Text::File),
            Err(error) => {
                self.report(format!("{name}: {error}"));
                return;
            }
        };
        let mut is_input = chosen == ChosenBy::Name;
        // These wait until it is known whether the file is input.
        let mut faults = Vec::new();
        loop {
            let mut document = match splitter.next() {
                Ok(Some(document)) => document,
                Ok(None) => break,
                Err(error) => {
                    self.report(format!("{name}:{}: {error}", splitter.lines_read() + 1));
                    return;
                }
            };
            let value = std::mem::replace(&mut document.value, Ok(Value::Null));
            if value.as_ref().is_ok_and(is_kustomization) {
                self.ask_to_render(Renderer::Kustomize, name);
                continue;
            }
            let is_broken = value.is_err();
            let mut intake = value.map_or_else(Intake::from, |value| self.reader.read(value));
            let is_foreign = intake.has_only_foreign_records();
            let is_bad = is_foreign || intake.faults.iter().any(|fault| fault.item.is_none());
            if !is_input && is_bad && chosen == ChosenBy::Folder {
                break;
            }
            if is_broken && is_helm_template(&document.text) {
                self.ask_to_render(Renderer::Helm, name);
                return;
            }
            faults.extend(locate_faults(name, &document, &mut intake));
            is_input |= !is_foreign;
            if is_input {
                for fault in faults.drain(..) {
                    self.report(fault);
                }
                self.note_definitions(name, document.line);
                (self.found)(Found::Document(intake));
            }
        }
        if !is_input {
            self.passed_over.push(name.to_owned());
        }
    }

    fn note_definitions(&mut self, name: &str, line: usize) {
        for key in self.reader.defined.drain(..) {
            let place = format!("{name}:{line}");
            if let Some(earlier) = self.definitions.insert(key.clone(), place.clone()) {
                let warning = format!("warning: {place}: {key} is defined twice; this replaces the one at {earlier}");
                (self.found)(Found::Remark(warning));
            }
        }
    }
}

/// Takes the faults out of what a document said, and gives each its file and line.
fn locate_faults(name: &str, document: &Document, intake: &mut Intake) -> Vec<String> {
    let faults = intake.faults.drain(..).enumerate().map(|(count, fault)| {
        let line = match fault.item {
            Some(index) if count < MAX_LOCATED_FAULTS => document.line_of_item(index),
            _ => document.line,
        };
        format!("{name}:{line}: {fault}")
    });
    faults.collect()
}

fn is_kustomization(document: &Value) -> bool {
    json::text(document, "/apiVersion").starts_with("kustomize.config.k8s.io/")
}

fn is_helm_template(text: &[u8]) -> bool {
    let has = |part: &str| memchr::memmem::find(text, part.as_bytes()).is_some();
    // An event may quote a template, and other tools than Helm have Go's braces.
    let names_helms_objects = has("{{") && [".Values", ".Release.", ".Chart.", "include \""].into_iter().any(has);
    text.starts_with(b"{{") || (names_helms_objects && !text.starts_with(b"{"))
}

/// UTF-8 from gzip, and from UTF-16 with a byte order mark, which is what PowerShell's `>` writes.
fn text_of<'a>(mut source: impl Read + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
    let mut magic = Vec::new();
    (&mut source).take(2).read_to_end(&mut magic)?;
    let is_gzip = payload::is_gzip(&magic);
    let source = BufReader::new(io::Cursor::new(magic).chain(source));
    let bytes: Box<dyn Read + 'a> = if is_gzip { Box::new(MultiGzDecoder::new(source)) } else { Box::new(source) };
    Ok(Box::new(BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))))
}
