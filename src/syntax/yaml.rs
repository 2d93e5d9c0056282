//! Reading and writing YAML as kubectl does.

use serde::Serialize;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser};
use serde_saphyr::{Error, Options};

use super::json::{self, MAX_DEPTH};
pub use super::plain_scalars::quote_texts;

pub const FENCED: &str = "a Markdown code fence; remove the lines that start with ```";
/// The parser recurses with large frames. Files are read on the main thread, and all else on a stack of 2 MiB.
const MAX_SERVING_DEPTH: usize = 48;
const NO_BREAK_SPACE: char = '\u{a0}';

/// Errors carry no snippet of the input, since the line next to a fault may hold a secret.
pub fn options(text: &str) -> Options {
    limited(text, MAX_SERVING_DEPTH)
}

fn limited(text: &str, max_depth: usize) -> Options {
    serde_saphyr::options! {
        with_snippet: false,
        legacy_octal_numbers: true,
        // `kubectl get -o yaml` of a whole cluster is one large document, so the limits are on what aliases add.
        budget: serde_saphyr::budget! {
            max_depth: max_depth,
            max_nodes: text.len() + 100_000,
            max_events: usize::MAX,
            max_total_scalar_bytes: text.len() * 2 + (16 << 20),
        },
    }
}

/// Parses one document, on the main thread. The error has the line within it and a cause that quotes nothing.
pub fn parse(text: &str) -> Result<Value, (usize, String)> {
    parse_to_depth(text, MAX_DEPTH)
}

fn parse_to_depth(text: &str, max_depth: usize) -> Result<Value, (usize, String)> {
    if let Some(fault) = misplaced_no_break_space(text) {
        return Err(fault);
    }
    serde_saphyr::from_str_with_options(&quote_texts(text), limited(text, max_depth)).map_err(|error| describe(&error))
}

/// Finds a no-break space that stands for a plain one, and returns its line and a cause. Copying from a web page
/// leaves these behind, and the parser would misread them or blame another line.
pub fn misplaced_no_break_space(text: &str) -> Option<(usize, String)> {
    fn shape(value: &Value, depth: usize) -> usize {
        depth + children(value).map(|child| shape(child, depth + 1)).sum::<usize>()
    }
    if !text.contains(NO_BREAK_SPACE) {
        return None;
    }
    let is_suspect = |line: &str| {
        line.split_once(NO_BREAK_SPACE)
            .is_some_and(|(before, _)| before.trim().is_empty() || before.ends_with([':', '-']))
    };
    let index = text.lines().position(is_suspect)?;
    // Inside a text it is content. It is a mistake if a plain space would give the document another shape.
    let read = |text: &str| serde_saphyr::from_str_with_options(text, options(text)).ok().map(|value| shape(&value, 1));
    let meant = read(&text.replace(NO_BREAK_SPACE, " "))?;
    if read(text) == Some(meant) {
        return None;
    }
    Some((index + 1, "a no-break space (U+00A0) stands where YAML needs a plain one".to_owned()))
}

/// The line of the first value of one of these keys that starts with an unquoted `!`. YAML takes that for a tag and
/// drops it, which turns a negation into its opposite.
pub fn lost_negation(text: &str, keys: &[&str]) -> Option<usize> {
    if !text.contains('!') {
        return None;
    }
    let mut key_line = None;
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        key_line = match event {
            Event::Scalar { tag: Some(tag), .. } if key_line.is_some() && !tag.is_yaml_core_schema() => {
                return key_line;
            }
            Event::Scalar { value, .. } if keys.contains(&&*value) => Some(span.start.line()),
            _ => None,
        };
    }
    None
}

/// The members of a map or of a list.
fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let members = value.as_object().into_iter().flat_map(|map| map.values());
    members.chain(value.as_array().into_iter().flatten())
}

/// Every document that is not empty.
pub fn parse_all(text: &str) -> Result<Vec<Value>, (usize, String)> {
    documents(text, options(text))
}

fn documents(text: &str, options: Options) -> Result<Vec<Value>, (usize, String)> {
    let documents: Vec<Value> =
        serde_saphyr::from_multiple_with_options(&quote_texts(text), options).map_err(|error| describe(&error))?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

/// Every document of a tenant's text that is not empty.
/// `room` is how many values may yet be read, those that aliases repeat included.
pub fn parse_within(text: &str, room: &mut usize) -> Result<Vec<Value>, (usize, String)> {
    fn count(value: &Value) -> usize {
        1 + children(value).map(count).sum::<usize>()
    }
    let options = serde_saphyr::options! {
        with_snippet: false,
        legacy_octal_numbers: true,
        budget: serde_saphyr::budget! {
            max_depth: MAX_SERVING_DEPTH,
            max_nodes: *room,
            max_total_scalar_bytes: text.len() * 4 + (64 << 10),
        },
    };
    let documents = documents(text, options)?;
    *room = room.saturating_sub(documents.iter().map(count).sum());
    Ok(documents)
}

/// For a tenant's short text, which must be cheap to parse: no aliases, and few nodes.
pub fn parse_plain(text: &str) -> Result<Value, (usize, String)> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! { max_aliases: 0, max_nodes: 5000, max_depth: 8 },
    };
    serde_saphyr::from_str_with_options(&quote_texts(text), options).map_err(|error| describe(&error))
}

fn describe(error: &Error) -> (usize, String) {
    let cause = match error {
        Error::ExternalMessage { msg, .. } if msg.starts_with("tab") => "a tab; indent with spaces",
        Error::ExternalMessage { msg, .. } => {
            msg.split(['\'', '"', '`']).next().unwrap_or_default().trim_end_matches([' ', ':'])
        }
        Error::DuplicateMappingKey { .. } => "a key appears twice in one map",
        Error::UnknownAnchor { .. } => "an alias has no anchor",
        Error::Budget { .. } | Error::AliasError { .. } => {
            "it is nested too deeply, too large, or has too many aliases"
        }
        _ => "a value cannot be read as JSON",
    };
    (line_of(error).unwrap_or(1), format!("not valid YAML: {cause}"))
}

pub fn line_of(error: &Error) -> Option<usize> {
    error.location().and_then(|location| usize::try_from(location.line()).ok()).filter(|line| *line > 0)
}

/// Block-style YAML, or JSON, which is YAML too, for the rare text that block style would not give back unchanged.
/// A value that is too deep to be read back while serving is written as JSON too.
pub fn write(value: &impl Serialize) -> String {
    let value = serde_json::to_value(value).unwrap_or_default();
    match serde_saphyr::to_string(&value) {
        Ok(text) if parse_to_depth(&text, MAX_SERVING_DEPTH).is_ok_and(|read| read == value) => text,
        _ => json::yaml_safe(&value) + "\n",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn text_that_looks_like_yaml_stays_text() {
        for text in ["yes", "no", "~", "1e3", "0755", "a: b\n---\nc", " x ", "*a", "#", "\u{1b}[0m", "", "a\r\nb\n\n"] {
            let value = json!({"key": text, "list": [text]});
            assert_eq!(parse(&write(&value)).unwrap(), value);
        }
    }

    #[test]
    fn errors_do_not_quote_the_input() {
        for text in ["a: *hunter2", "a: !!int hunter2", "a: \"hunter2", "a: hunter2: b", "a: !!binary hunter2!"] {
            let (_, message) = parse(text).unwrap_err();
            assert!(!message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let mut text = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
        for n in 1..12 {
            text += &format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "));
        }
        assert!(parse(&text).is_err());
    }

    #[test]
    fn a_long_text_cannot_be_repeated_by_aliases_without_end() {
        let text = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(1000));
        for error in [parse(&text).map(drop), parse_within(&text, &mut 100_000).map(drop)] {
            assert!(error.unwrap_err().1.contains("too many aliases"));
        }
    }

    #[test]
    fn a_no_break_space_is_a_fault_only_where_it_changes_the_structure() {
        for text in ["a: 1\nb:\u{a0}2\nc: 3", "a:\n\u{a0}\u{a0}b: 2", "a:\n  -\u{a0}b"] {
            assert_eq!(
                parse(text).map_err(|(line, cause)| (line, cause.contains("no-break"))),
                Err((2, true)),
                "{text}"
            );
        }
        assert_eq!(parse("a: |\n  b:\u{a0}c\n"), Ok(json!({"a": "b:\u{a0}c\n"})));
    }

    #[test]
    fn deep_nesting_in_an_archive_is_refused_before_the_stack_runs_out() {
        for text in ["[".repeat(200), "{a: ".repeat(200), "- ".repeat(200)] {
            assert!(parse_within(&text, &mut 1000).is_err());
        }
    }

    #[test]
    fn an_object_of_any_depth_is_written_on_a_serving_threads_stack() {
        for depth in [MAX_SERVING_DEPTH, MAX_DEPTH - 1] {
            let deep = (1..depth).fold(json!("\u{85}"), |inner, _| json!({"a": inner}));
            let value = deep.clone();
            let thread = std::thread::Builder::new().stack_size(2 << 20);
            let text = thread.spawn(move || write(&value)).unwrap().join().unwrap();
            assert_eq!(json::parse(text.as_bytes()).ok().or_else(|| parse(&text).ok()), Some(deep));
            assert!(!text.contains('\u{85}'), "YAML would read it as a line break");
        }
    }
}
