//! Puts the YAML library's errors into our own words: what is wrong, and what to do.

use serde_saphyr::Error;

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
        other => other.to_string().split(" at line ").next().unwrap_or_default().to_owned(),
    }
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

/// Names the known word that is most like the given one, or else lists them all.
fn suggest(given: &str, known: &[&str]) -> String {
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&given.to_lowercase(), &name.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(best) if likeness(best) >= 0.5 => format!("did you mean {best:?}?"),
        _ => format!("use one of {}", known.join(", ")),
    }
}
