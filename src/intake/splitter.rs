//! Cuts a text into documents: JSON values, on one line or many, and YAML documents, in any mix.
//! After a broken document it finds the start of the next, so that one fault costs one document.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};

use bytes::Bytes;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::syntax::{Malformed, json, yaml};

/// Far above a dump of any cluster, and low enough to refuse an endless line before memory runs out.
const MAX_DOCUMENT_BYTES: usize = 512 << 20;
const FENCE: &[u8] = b"```";

pub struct Document {
    /// Where the document starts or, if it is broken, where the fault is.
    pub line: usize,
    pub value: Result<Value, Malformed>,
    pub text: Vec<u8>,
}

impl Document {
    /// The line on which a member of the document's list starts.
    pub fn line_of_item(&self, index: usize) -> usize {
        #[derive(serde::Deserialize)]
        struct List<'a> {
            #[serde(borrow)]
            items: Vec<&'a RawValue>,
        }
        let text = String::from_utf8_lossy(&self.text);
        let members = serde_json::from_str(&text).or_else(|_| serde_json::from_str(&text).map(|list: List| list.items));
        if let Ok(members) = members {
            let offset = members.get(index).map_or(0, |member| member.get().as_ptr().addr() - text.as_ptr().addr());
            return self.line + text[..offset].matches('\n').count();
        }
        // In YAML, the members are the lines with a dash that are indented like the first such line.
        let indent_of = |line: &str| line.len() - line.trim_start().len();
        let mut dashed = text.lines().enumerate().filter(|(_, line)| line.trim_start().starts_with("- ")).peekable();
        let Some(indent) = dashed.peek().map(|(_, line)| indent_of(line)) else { return self.line };
        let mut members = dashed.filter(|(_, line)| indent_of(line) == indent);
        self.line + members.nth(index).map_or(0, |(number, _)| number)
    }
}

struct Line {
    number: usize,
    /// Cutting these copies nothing, so a line of many documents costs no more than many lines.
    bytes: Bytes,
}

/// What the text is, which decides what it may hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Text {
    /// JSON and YAML, up to a dump of a whole cluster.
    File,
    /// JSON alone, within the limits of an event.
    Body,
}

pub struct Splitter<R> {
    reader: R,
    text: Text,
    lines_read: usize,
    /// Lines that were read and belong to a later document.
    ahead: VecDeque<Line>,
    /// What is left of a broken JSON document is skipped without further complaint.
    is_after_broken_json: bool,
}

impl<R: BufRead> Splitter<R> {
    pub fn new(reader: R, text: Text) -> Self {
        Self { reader, text, lines_read: 0, ahead: VecDeque::new(), is_after_broken_json: false }
    }

    pub fn lines_read(&self) -> usize {
        self.lines_read
    }

    pub fn next(&mut self) -> io::Result<Option<Document>> {
        while let Some(line) = self.next_line()? {
            let content = line.bytes.trim_ascii();
            let is_remnant =
                self.is_after_broken_json && matches!(line.bytes.first(), Some(b' ' | b'\t' | b'}' | b']' | b','));
            let is_comment = ["#", "//", "%YAML"].iter().any(|start| content.starts_with(start.as_bytes()));
            if content.is_empty() || is_comment || is_remnant {
                continue;
            }
            // It is not skipped, or the examples in a folder's README would be taken for input.
            if line.bytes.starts_with(FENCE) {
                return Ok(Some(Document {
                    line: line.number,
                    value: Err(Malformed::new(yaml::FENCED)),
                    text: Vec::new(),
                }));
            }
            if let Some(rest) = after_separator(&line.bytes) {
                let bytes = line.bytes.slice_ref(rest.trim_ascii_start());
                self.ahead.push_front(Line { number: line.number, bytes });
                self.is_after_broken_json = false;
                continue;
            }
            let is_json = match self.text {
                Text::File => self.starts_json(content)?,
                Text::Body => matches!(content[0], b'{' | b'['),
            };
            return Ok(Some(match self.text {
                _ if is_json => self.json(line)?,
                Text::File => self.yaml(line)?,
                Text::Body => {
                    let error = Malformed::new("not valid JSON: a record starts with { or [");
                    Document { line: line.number, value: Err(error), text: Vec::new() }
                }
            }));
        }
        Ok(None)
    }

    fn next_line(&mut self) -> io::Result<Option<Line>> {
        if let Some(line) = self.ahead.pop_front() {
            return Ok(Some(line));
        }
        let mut bytes = Vec::new();
        if (&mut self.reader).take(MAX_DOCUMENT_BYTES as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
            return Ok(None);
        }
        check_size(bytes.len())?;
        // Files that were joined with `cat` have a byte order mark in the middle.
        if bytes.starts_with("\u{feff}".as_bytes()) {
            bytes.drain(..3);
        }
        // A carriage return on its own ends a line too.
        let mut ends = Vec::new();
        if bytes[..bytes.len().saturating_sub(2)].contains(&b'\r') {
            ends.extend((1..bytes.len()).filter(|at| bytes[at - 1] == b'\r' && bytes[*at] != b'\n'));
            for end in &ends {
                bytes[end - 1] = b'\n';
            }
        }
        let bytes = Bytes::from(bytes);
        let mut start = 0;
        for end in ends.into_iter().chain([bytes.len()]) {
            self.lines_read += 1;
            self.ahead.push_back(Line { number: self.lines_read, bytes: bytes.slice(start..end) });
            start = end;
        }
        Ok(self.ahead.pop_front())
    }

    /// YAML's flow style opens with a brace too, but its first key has no quotes.
    fn starts_json(&mut self, content: &[u8]) -> io::Result<bool> {
        let Some(inside) = content.strip_prefix(b"{") else { return Ok(content.starts_with(b"[")) };
        let mut next = inside.trim_ascii_start().first().copied();
        if next.is_none()
            && let Some(line) = self.next_line()?
        {
            next = line.bytes.trim_ascii_start().first().copied();
            self.ahead.push_front(line);
        }
        Ok(matches!(next, None | Some(b'"' | b'}' | b'{' | b'/')))
    }

    fn json(&mut self, first: Line) -> io::Result<Document> {
        let start = first.number;
        let mut text = Vec::new();
        let mut brackets = BracketDepth::default();
        let mut next = Some(first);
        while let Some(mut line) = next.take() {
            // A value cannot follow a value, so the document before this line was cut short.
            let expects_value = || matches!(text.trim_ascii_end().last(), None | Some(b'[' | b',' | b':'));
            if opens_document(&line.bytes) && !expects_value() {
                self.ahead.push_front(line);
                break;
            }
            let end = brackets.find_end(&line.bytes);
            if let Some(end) = end.filter(|end| *end < line.bytes.len()) {
                self.ahead.push_front(Line { number: line.number, bytes: line.bytes.split_off(end) });
            }
            text.extend_from_slice(&line.bytes);
            check_size(text.len())?;
            if end.is_none() {
                next = self.next_line()?;
            }
        }
        let parsed = match self.text {
            Text::File => json::parse_document(&text),
            Text::Body => json::parse_within_limits(&text),
        };
        match parsed.map_err(|error| json_fault(start, &error, &text)) {
            Ok(value) => Ok(Document { line: start, value: Ok(value), text }),
            Err((line, error)) => {
                self.unread_later_documents(start, &text);
                Ok(Document { line, value: Err(error), text })
            }
        }
    }

    /// Puts back the lines of later documents, which were read as part of one that was cut short.
    fn unread_later_documents(&mut self, start: usize, text: &[u8]) {
        self.is_after_broken_json = true;
        let lines = text.split_inclusive(|byte| *byte == b'\n').zip(start..).skip(1);
        let later: Vec<_> = lines.skip_while(|(bytes, _)| !opens_document(bytes)).collect();
        for (bytes, number) in later.into_iter().rev() {
            self.ahead.push_front(Line { number, bytes: Bytes::copy_from_slice(bytes) });
        }
    }

    fn yaml(&mut self, first: Line) -> io::Result<Document> {
        self.is_after_broken_json = false;
        let start = first.number;
        let mut text = first.bytes.to_vec();
        while let Some(line) = self.next_line()? {
            if after_separator(&line.bytes).is_some() || line.bytes.starts_with(b"{\"") || line.bytes.starts_with(FENCE)
            {
                self.ahead.push_front(line);
                break;
            }
            text.extend_from_slice(&line.bytes);
            check_size(text.len())?;
        }
        let (line, value) = match std::str::from_utf8(&text).map(yaml::parse) {
            Ok(Ok(value)) => (start, Ok(value)),
            Ok(Err((line, cause))) => (start + line - 1, Err(Malformed(cause))),
            Err(error) => {
                let before = text[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count();
                (start + before, Err(Malformed::new("not UTF-8 or UTF-16 text; save it as UTF-8")))
            }
        };
        Ok(Document { line, value, text })
    }
}

/// The line and the cause of a fault in a JSON document that starts on the line `start`.
fn json_fault(start: usize, error: &serde_json::Error, text: &[u8]) -> (usize, Malformed) {
    if error.is_data() {
        return (start, Malformed(json::cause_of(error)));
    }
    let holds_later_documents = text.split(|byte| *byte == b'\n').skip(1).any(opens_document) && text.starts_with(b"{");
    if error.is_eof() || holds_later_documents || error.column() == 0 {
        return (start, Malformed::new("not valid JSON: the record is cut short"));
    }
    let line = text.split(|byte| *byte == b'\n').nth(error.line() - 1).unwrap_or_default();
    let cause = match String::from_utf8_lossy(line.get(error.column() - 1..).unwrap_or_default()).chars().next() {
        Some('/' | '#') => "a comment, which JSON does not have,".to_owned(),
        Some('\u{a0}') => "a no-break space (U+00A0)".to_owned(),
        Some('“' | '”' | '\'') => "a quotation mark other than \"".to_owned(),
        _ => json::cause_of(error),
    };
    (start + error.line() - 1, Malformed(format!("not valid JSON: {cause} at column {}", error.column())))
}

fn check_size(bytes: usize) -> io::Result<()> {
    if bytes > MAX_DOCUMENT_BYTES { Err(io::Error::other("a record is larger than 512 MiB")) } else { Ok(()) }
}

fn opens_document(line: &[u8]) -> bool {
    line.starts_with(b"{") || after_separator(line).is_some()
}

/// What follows `---` or `...` on the line, if it is such a line.
fn after_separator(line: &[u8]) -> Option<&[u8]> {
    let rest = line.strip_prefix(b"---").or_else(|| line.strip_prefix(b"..."))?;
    if rest.first().is_none_or(u8::is_ascii_whitespace) { Some(rest) } else { None }
}

/// Counts the open brackets from line to line.
#[derive(Default)]
struct BracketDepth {
    depth: usize,
}

impl BracketDepth {
    /// Where the document ends on this line, whole or broken, if it does.
    fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut in_string = false;
        let mut escaped = false;
        for (index, byte) in bytes.iter().enumerate() {
            match byte {
                _ if escaped => escaped = false,
                b'\\' if in_string => escaped = true,
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth <= 1 => return Some(index + 1),
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
        }
        let is_broken = in_string || self.depth > json::MAX_DEPTH + 2;
        if is_broken { Some(bytes.len()) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each document as `line:n`, where n is its member `n`, or `line:bad`.
    fn split(text: &str) -> String {
        let mut splitter = Splitter::new(text.as_bytes(), Text::File);
        let read = std::iter::from_fn(|| splitter.next().unwrap());
        let show = |document: Document| {
            format!("{}:{}", document.line, document.value.map_or("bad".into(), |v| v["n"].to_string()))
        };
        read.map(show).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn json_and_yaml_documents_may_be_mixed() {
        let text = "{\"n\":1}{\"n\":2}\r\n\r\n{\n  \"n\": 3\n}\n---\n# note\n---\nn: 4\n--- {n: 5}\n---\n{\n  n: 6,\n}\n{\"n\":7}";
        assert_eq!(split(text), "1:1 1:2 3:3 9:4 10:5 12:6 15:7");
    }

    #[test]
    fn a_line_cut_anywhere_costs_only_itself() {
        let whole = r#"{"a": {"b": [1, {"c": "d\"e"}], "f": true}, "n": 0}"#;
        for cut in 1..whole.len() {
            let text = format!("{{\"n\":1}}\n{}\n{{\"n\":3}}\n{{\"n\":4}}\n", &whole[..cut]);
            assert_eq!(split(&text), "1:1 2:bad 3:3 4:4", "{text}");
        }
    }

    #[test]
    fn a_fault_in_a_long_document_is_reported_once_at_its_line() {
        assert_eq!(split("{\n  \"a\": 1,\n  \"b\": oops,\n  \"c\": {}\n}\n{\n  \"n\": 2\n}\n"), "3:bad 6:2");
        assert_eq!(split("n: 1\n---\na: 1\nb: c: d\n---\nn: 2\n"), "1:1 4:bad 6:2");
    }

    #[test]
    fn members_of_a_list_know_their_line() {
        for text in ["{\n \"items\": [\n  {},\n\n  {}\n ]\n}", "kind: List\nitems:\n- a:\n  - b\n- c: 1\n"] {
            assert_eq!(
                Splitter::new(text.as_bytes(), Text::File).next().unwrap().unwrap().line_of_item(1),
                5,
                "{text}"
            );
        }
    }

    #[test]
    fn a_line_of_many_documents_takes_no_longer_than_many_lines() {
        let document = format!(r#"{{"n":"{}"}}"#, "x".repeat(200));
        let time = |separator: &str| {
            let text = [&document, separator].concat().repeat(40_000);
            let start = std::time::Instant::now();
            assert_eq!(split(&text).split(' ').count(), 40_000);
            start.elapsed()
        };
        assert!(time("") < time("\n") * 10);
    }
}
