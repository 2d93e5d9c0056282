//! A YAML value with `${…}` in it. Expressions are put into the parsed tree, so what they yield is never syntax.

use serde_json::{Map, Value};

use super::RuleFailure;
use super::evaluator::Evaluator;
use super::expression::{Declarations, ESCAPE_ADVICE, Expression};
use crate::settings::Flaw;

pub enum Template {
    Literal(Value),
    /// The whole value is one expression, and keeps its type.
    Whole(Expression),
    Text(Vec<TextPart>),
    List(Vec<Template>),
    Map(Vec<(Template, Template)>),
}

pub enum TextPart {
    Literal(String),
    Expression(Expression),
}

impl Template {
    pub fn compile(value: &Value, declared: Declarations<'_>) -> Result<Self, Flaw> {
        Ok(match value {
            Value::String(text) => Self::compile_text(text, declared)?,
            Value::Array(items) => {
                Self::List(items.iter().map(|item| Self::compile(item, declared)).collect::<Result<_, _>>()?)
            }
            Value::Object(map) => {
                let member = |(key, value): (&String, _)| {
                    Ok::<_, Flaw>((Self::compile_text(key, declared)?, Self::compile(value, declared)?))
                };
                Self::Map(map.iter().map(member).collect::<Result<_, _>>()?)
            }
            scalar => Self::Literal(scalar.clone()),
        })
    }

    pub fn compile_text(text: &str, declared: Declarations<'_>) -> Result<Self, Flaw> {
        let mut parts = Vec::new();
        let mut literal = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            // `$${` is a literal `${`.
            if let Some(before) = before.strip_suffix('$') {
                literal.extend([before, "${"]);
                rest = after;
                continue;
            }
            let Some(end) = closing_brace(after) else {
                let near = after.lines().next().unwrap_or_default().to_owned();
                let message = format!("`${{{near}` is never closed; {ESCAPE_ADVICE}");
                return Err(Flaw::near(near, message));
            };
            literal.push_str(before);
            if !literal.is_empty() {
                parts.push(TextPart::Literal(std::mem::take(&mut literal)));
            }
            parts.push(TextPart::Expression(Expression::compile_embedded(&after[..end], declared)?));
            rest = &after[end + 1..];
        }
        literal.push_str(rest);
        if parts.is_empty() {
            return Ok(Self::Literal(literal.into()));
        }
        if !literal.is_empty() {
            parts.push(TextPart::Literal(literal));
        }
        Ok(match <[TextPart; 1]>::try_from(parts) {
            Ok([TextPart::Expression(expression)]) => Self::Whole(expression),
            Ok(only) => Self::Text(only.into()),
            Err(parts) => Self::Text(parts),
        })
    }

    /// Renders the value. Returns None for an empty optional, which leaves its field or list member out.
    pub fn render(&self, evaluator: &mut Evaluator<'_, '_>) -> Result<Option<Value>, RuleFailure> {
        Ok(Some(match self {
            Self::Literal(value) => value.clone(),
            Self::Whole(expression) => return evaluator.evaluate(expression),
            Self::Text(_) => self.render_text(evaluator)?.into(),
            Self::List(items) => {
                items.iter().filter_map(|item| item.render(evaluator).transpose()).collect::<Result<_, _>>()?
            }
            Self::Map(members) => {
                let mut map = Map::new();
                for (key, value) in members {
                    let key = key.render_text(evaluator)?;
                    let Some(value) = value.render(evaluator)? else { continue };
                    // Otherwise a tenant's text could replace a field that the rule sets.
                    if map.insert(key.clone(), value).is_some() {
                        return Err(RuleFailure::from(match evaluator.secret_place {
                            Some(place) => format!("a key is rendered twice {place}"),
                            None => format!("the key {key:?} is rendered twice in one map"),
                        }));
                    }
                }
                map.into()
            }
        }))
    }

    /// Renders a template that `compile_text` made, as text.
    pub fn render_text(&self, evaluator: &mut Evaluator<'_, '_>) -> Result<String, RuleFailure> {
        match self {
            Self::Whole(expression) => scalar_text(expression, evaluator),
            Self::Text(parts) => {
                let text = |part: &TextPart| match part {
                    TextPart::Literal(text) => Ok(text.clone()),
                    TextPart::Expression(expression) => scalar_text(expression, evaluator),
                };
                parts.iter().map(text).collect()
            }
            Self::Literal(Value::String(text)) => Ok(text.clone()),
            _ => Err("a text was expected".to_owned().into()),
        }
    }
}

fn scalar_text(expression: &Expression, evaluator: &mut Evaluator<'_, '_>) -> Result<String, RuleFailure> {
    match evaluator.evaluate(expression)? {
        Some(Value::String(text)) => Ok(text),
        Some(scalar @ (Value::Number(_) | Value::Bool(_))) => Ok(scalar.to_string()),
        _ => Err(evaluator.failure(expression, "it is part of a text, so it must be a string, a number or a bool")),
    }
}

/// Finds where the expression that `text` starts with ends.
/// Braces in CEL's strings and map literals do not count.
fn closing_brace(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut depth = 0;
    let mut index = 0;
    loop {
        match *bytes.get(index)? {
            b'}' if depth == 0 => return Some(index),
            b'}' => depth -= 1,
            b'{' => depth += 1,
            quote @ (b'"' | b'\'') => {
                let is_raw = index > 0 && bytes[index - 1].eq_ignore_ascii_case(&b'r');
                let delimiter = if bytes[index..].starts_with(&[quote; 3]) {
                    &bytes[index..index + 3]
                } else {
                    &bytes[index..=index]
                };
                index += delimiter.len();
                while !bytes.get(index..)?.starts_with(delimiter) {
                    index += if !is_raw && bytes.get(index) == Some(&b'\\') { 2 } else { 1 };
                }
                index += delimiter.len() - 1;
            }
            _ => {}
        }
        index += 1;
    }
}
