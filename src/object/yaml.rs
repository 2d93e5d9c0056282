//! Reading and writing YAML as kubectl does.

use serde::Serialize;
use serde_json::Value;
use serde_saphyr::{Error, Options};

use super::json::MAX_DEPTH;

/// Errors carry no snippet of the input, since the line next to a fault may hold a secret.
pub fn options() -> Options {
    serde_saphyr::options! {
        with_snippet: false,
        legacy_octal_numbers: true,
        // `kubectl get -o yaml` of a whole cluster is one large document. Aliases keep their own limits.
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: usize::MAX,
            max_events: usize::MAX,
            max_total_scalar_bytes: usize::MAX,
        },
    }
}

/// Parses one document. The error has the line within it and a cause that quotes nothing.
pub fn parse(text: &str) -> Result<Value, (usize, String)> {
    serde_saphyr::from_str_with_options(text, options()).map_err(|error| describe(&error))
}

/// Every document that is not empty.
pub fn parse_all(text: &str) -> Result<Vec<Value>, (usize, String)> {
    let documents: Vec<Value> =
        serde_saphyr::from_multiple_with_options(text, options()).map_err(|error| describe(&error))?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

/// For a tenant's short text, which must be cheap to parse: no aliases, and few nodes.
pub fn parse_plain(text: &str) -> Result<Value, (usize, String)> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! { max_aliases: 0, max_nodes: 5000, max_depth: 8 },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| describe(&error))
}

fn describe(error: &Error) -> (usize, String) {
    let cause = match error {
        Error::ExternalMessage { msg, .. } => msg.split(['\'', '"', '`']).next().unwrap_or_default().trim(),
        Error::DuplicateMappingKey { .. } => "a key appears twice in one map",
        Error::UnknownAnchor { .. } => "an alias has no anchor",
        Error::Budget { .. } => "it is nested too deeply, too large, or has too many aliases",
        _ => "a value cannot be read as JSON",
    };
    (line_of(error).unwrap_or(1), format!("not valid YAML: {cause}"))
}

pub fn line_of(error: &Error) -> Option<usize> {
    error.location().and_then(|location| usize::try_from(location.line()).ok()).filter(|line| *line > 0)
}

/// Block-style YAML, or JSON, which is YAML too, for the rare text that block style would not give back unchanged.
pub fn write(value: &impl Serialize) -> String {
    let value = serde_json::to_value(value).unwrap_or_default();
    match serde_saphyr::to_string(&value) {
        Ok(text) if parse(&text).is_ok_and(|read| read == value) => text,
        _ => format!("{value}\n"),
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
}
