//! Puts the YAML library's errors into our own words: what is wrong, and what to do.

use serde_saphyr::Error;

use crate::settings::suggest;
use crate::syntax::yaml;

/// Explains an error in parsing `text`. The caller adds the file and the line.
pub fn explain(error: &Error, text: &str) -> String {
    match error {
        Error::SerdeUnknownField { field, expected, .. } => {
            format!("unknown key {field:?}; {}", suggest(field, expected))
        }
        Error::SerdeUnknownVariant { variant, expected, .. } => {
            format!("unknown value {variant:?}; {}", suggest(variant, expected))
        }
        Error::InvalidScalar { ty, .. } => wrong_type(error, ty, text),
        Error::Unexpected { expected, .. } => wrong_type(error, expected, text),
        Error::NullIntoString { .. } => wrong_type(error, "string", text),
        _ if is_unquoted_expression(error, text) => "within { } or [ ], a value with ${…} needs quotes".to_owned(),
        other => other.to_string().split(" at line ").next().unwrap_or_default().to_owned(),
    }
}

fn is_unquoted_expression(error: &Error, text: &str) -> bool {
    let line = yaml::line_of(error).and_then(|line| text.lines().nth(line - 1));
    error.to_string().contains("expected ','") && line.is_some_and(|line| line.contains("${"))
}

fn wrong_type(error: &Error, expected: &str, text: &str) -> String {
    let wanted = match expected {
        _ if expected.contains("bool") => "true or false",
        _ if expected.contains("mapping") => "a map of keys and values",
        _ if expected.contains("sequence") => "a list, like [a, b]",
        _ if expected.contains("string") || expected.contains("scalar") => "a string",
        _ if expected.starts_with('f') => "a number",
        _ if expected.starts_with(['u', 'i']) => "a whole number, 0 or more",
        other => other,
    };
    match key_before(error, text) {
        Some(key) => format!("wrong type for {key:?}; use {wanted}"),
        None => format!("wrong type; use {wanted}"),
    }
}

/// Finds the key whose value starts where the error points.
fn key_before(error: &Error, text: &str) -> Option<String> {
    let column = usize::try_from(error.location()?.column()).ok()?;
    let line = text.lines().nth(yaml::line_of(error)? - 1)?;
    let before: String = line.chars().take(column.saturating_sub(1)).collect();
    let key = before.trim_end().strip_suffix(':')?.rsplit([' ', '{', ',']).next()?;
    Some(key.to_owned())
}
