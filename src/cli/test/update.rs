//! Puts new expectations into the text of a test file, and leaves the rest of that text as it is.

use std::ops::Range;

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, StructureStyle};

use crate::policy::{ConfigError, Source};
use crate::syntax::{json, yaml};

/// A key of one case gets this value.
pub struct Edit {
    pub case: usize,
    pub key: &'static str,
    pub value: Value,
}

/// Returns the new text. It is read back, so that an edit that would change anything else is an error.
pub fn apply(source: &Source, edits: &[Edit]) -> Result<String, ConfigError> {
    let mut text = source.text.clone();
    let mut meant = yaml::parse(&text).map_err(|(line, cause)| source.error_on_line(line, cause))?;
    for edit in edits {
        let cases = cases_in(&text);
        let edited = cases.get(edit.case).and_then(|case| edited(&text, case, edit));
        if let Some(case) = meant["cases"].get_mut(edit.case).and_then(Value::as_object_mut) {
            case.insert(edit.key.to_owned(), edit.value.clone());
        }
        let Some(edited) = edited.filter(|edited| yaml::parse(edited).is_ok_and(|read| read == meant)) else {
            let line = cases_in(&source.text).get(edit.case).map_or(1, |case| case.line);
            let message = format!(
                "this case's {} cannot be rewritten without changing something else, so the file is left as it is; \
                 spell out what it shares by an anchor or an alias",
                edit.key
            );
            return Err(source.error_on_line(line, message));
        };
        text = edited;
    }
    Ok(text)
}

/// A value of the file, with its place in the text.
#[derive(Default)]
struct Node {
    line: usize,
    column: usize,
    /// Its end is right only for a scalar, an alias, and what is in `{ }` or `[ ]`.
    bytes: Range<usize>,
    scalar: String,
    is_flow: bool,
    /// A list's members, or a map's keys and values in turn.
    children: Vec<Node>,
}

impl Node {
    fn member(&self, name: &str) -> Option<(&Self, &Self)> {
        self.children.as_chunks::<2>().0.iter().find(|[key, _]| key.scalar == name).map(|[key, value]| (key, value))
    }
}

fn cases_in(text: &str) -> Vec<Node> {
    let mut open = vec![Node::default()];
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let bytes = span.byte_range().unwrap_or_default();
        let node = Node { line: span.start.line(), column: span.start.col(), bytes, ..Node::default() };
        let finished = match event {
            Event::Scalar { value, .. } => Node { scalar: value.into_owned(), ..node },
            Event::Alias { .. } => node,
            Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } => {
                open.push(Node { is_flow: style == StructureStyle::Flow, ..node });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let mut collection = open.pop().unwrap_or_default();
                collection.bytes.end = node.bytes.start + 1;
                collection
            }
            _ => continue,
        };
        if let Some(parent) = open.last_mut() {
            parent.children.push(finished);
        }
    }
    let documents = open.pop().unwrap_or_default().children;
    let mut members = documents.into_iter().flat_map(|document| document.children);
    while let (Some(key), Some(value)) = (members.next(), members.next()) {
        if key.scalar == "cases" {
            return value.children;
        }
    }
    Vec::new()
}

fn edited(text: &str, case: &Node, edit: &Edit) -> Option<String> {
    let first_key = case.children.first()?;
    let indent = " ".repeat(first_key.column);
    let (replaced, new) = match (case.member(edit.key), case.is_flow) {
        (Some((key, _)), false) => {
            let replaced = key.bytes.start..end_of_block(text, key)?;
            let comments = comments_in(text, replaced.clone())?;
            (replaced, block_member(edit, &indent, &comments))
        }
        (None, false) => {
            let [last_key, _] = case.children.last_chunk::<2>()?;
            let end = end_of_block(text, last_key)?;
            (end..end, format!("\n{indent}{}", block_member(edit, &indent, &[])))
        }
        (Some((_, value)), true) => {
            let comments = comments_in(text, value.bytes.clone())?;
            let comments: String = comments.iter().map(|comment| format!("{comment}\n{indent}")).collect();
            (value.bytes.clone(), comments + &json::yaml_safe(&edit.value))
        }
        (None, true) => {
            let start = first_key.bytes.start;
            (start..start, format!("\"{}\": {}, ", edit.key, json::yaml_safe(&edit.value)))
        }
    };
    let new = if text.contains("\r\n") { new.replace('\n', "\r\n") } else { new };
    Some([text.get(..replaced.start)?, &new, text.get(replaced.end..)?].concat())
}

/// The key, the comments that stood in its former value, and the new value. It does not end its last line.
fn block_member(edit: &Edit, indent: &str, comments: &[&str]) -> String {
    let value = yaml::write(&edit.value);
    let is_block_list = value.starts_with('-');
    if comments.is_empty() && matches!(value.trim(), "[]" | "{}") {
        return format!("{}: {}", edit.key, value.trim());
    }
    let indent = if is_block_list { indent.to_owned() } else { format!("{indent}  ") };
    let mut member = format!("{}:", edit.key);
    for line in comments.iter().copied().chain(value.lines()) {
        member.push('\n');
        if !line.is_empty() {
            member.extend([indent.as_str(), line]);
        }
    }
    member
}

/// Where the last line of the key's value ends. The comments and empty lines after it belong to what follows.
fn end_of_block(text: &str, key: &Node) -> Option<usize> {
    let mut start = key.bytes.start;
    let mut end = start;
    for (index, line) in text.get(start..)?.split_inclusive('\n').enumerate() {
        let content = line.trim();
        let depth = line.len() - line.trim_start().len();
        if !content.is_empty() && !is_comment(text, start + depth) {
            let continues = content == "-" || content.starts_with("- ") || content.starts_with([']', '}']);
            if index > 0 && (depth < key.column || (depth == key.column && !continues)) {
                break;
            }
            end = start + line.trim_end_matches(['\r', '\n']).len();
        }
        start += line.len();
    }
    Some(end)
}

fn comments_in(text: &str, bytes: Range<usize>) -> Option<Vec<&str>> {
    let mut comments = Vec::new();
    let mut start = bytes.start;
    for line in text.get(bytes)?.split_inclusive('\n') {
        if let Some((at, _)) = line.match_indices('#').find(|(at, _)| is_comment(text, start + at)) {
            comments.push(line[at..].trim_end());
        }
        start += line.len();
    }
    Some(comments)
}

/// A `#` may also be in a text. It starts a comment if the file says the same without the rest of that line.
fn is_comment(text: &str, at: usize) -> bool {
    let (before, rest) = text.split_at(at);
    let after = || &rest[rest.find(['\r', '\n']).unwrap_or(rest.len())..];
    rest.starts_with('#') && yaml::parse(&[before, after()].concat()) == yaml::parse(text)
}
