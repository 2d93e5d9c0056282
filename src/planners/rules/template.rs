//! A YAML value with `${…}` in it. Expressions are put into the parsed tree, so what they yield is never syntax.

use serde_json::{Map, Value};

use super::Failure;
use super::expression::{Expression, Vocabulary};
use super::scope::Scope;
use crate::settings::Flaw;

pub enum Template {
    Literal(Value),
    /// The whole value is one expression, and keeps its type.
    Whole(Expression),
    Text(Vec<Part>),
    List(Vec<Template>),
    Map(Vec<(Template, Template)>),
}

pub enum Part {
    Literal(String),
    Expression(Expression),
}

impl Template {
    pub fn compile(value: &Value, vocabulary: Vocabulary<'_>) -> Result<Self, Flaw> {
        Ok(match value {
            Value::String(text) => Self::compile_text(text, vocabulary)?,
            Value::Array(items) => {
                Self::List(items.iter().map(|item| Self::compile(item, vocabulary)).collect::<Result<_, _>>()?)
            }
            Value::Object(map) => {
                let member = |(key, value): (&String, _)| {
                    Ok::<_, Flaw>((Self::compile_text(key, vocabulary)?, Self::compile(value, vocabulary)?))
                };
                Self::Map(map.iter().map(member).collect::<Result<_, _>>()?)
            }
            scalar => Self::Literal(scalar.clone()),
        })
    }

    pub fn compile_text(text: &str, vocabulary: Vocabulary<'_>) -> Result<Self, Flaw> {
        let (mut parts, mut literal, mut rest) = (Vec::new(), String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                literal.extend([before, "${"]);
                rest = after;
                continue;
            }
            let near = after.lines().next().unwrap_or_default().to_owned();
            let unclosed = || Flaw {
                line: 0,
                message: format!("`${{{near}` is never closed; write $${{ for a literal ${{"),
                near: near.clone(),
            };
            let end = closing_brace(after).ok_or_else(unclosed)?;
            literal.push_str(before);
            parts.extend((!literal.is_empty()).then(|| Part::Literal(std::mem::take(&mut literal))));
            parts.push(Part::Expression(Expression::compile(&after[..end], vocabulary)?));
            rest = &after[end + 1..];
        }
        literal.push_str(rest);
        if parts.is_empty() {
            return Ok(Self::Literal(literal.into()));
        }
        parts.extend((!literal.is_empty()).then_some(Part::Literal(literal)));
        Ok(match <[Part; 1]>::try_from(parts) {
            Ok([Part::Expression(expression)]) => Self::Whole(expression),
            Ok(only) => Self::Text(only.into()),
            Err(parts) => Self::Text(parts),
        })
    }

    /// None for an empty optional, which leaves its field or list member out.
    pub fn render(&self, scope: &mut Scope<'_, '_>) -> Result<Option<Value>, Failure> {
        Ok(Some(match self {
            Self::Literal(value) => value.clone(),
            Self::Whole(expression) => return scope.evaluate(expression),
            Self::Text(_) => self.render_text(scope)?.into(),
            Self::List(items) => {
                items.iter().filter_map(|item| item.render(scope).transpose()).collect::<Result<_, _>>()?
            }
            Self::Map(members) => {
                let mut map = Map::new();
                for (key, value) in members {
                    let key = key.render_text(scope)?;
                    // Otherwise a tenant's text could replace a field that the rule sets.
                    if value.render(scope)?.is_some_and(|value| map.insert(key.clone(), value).is_some()) {
                        return Err(format!("the key {key:?} is rendered twice in one map").into());
                    }
                }
                map.into()
            }
        }))
    }

    /// For a template made by `compile_text`.
    pub fn render_text(&self, scope: &mut Scope<'_, '_>) -> Result<String, Failure> {
        match self {
            Self::Whole(expression) => scalar_text(expression, scope),
            Self::Text(parts) => {
                let text = |part: &Part| match part {
                    Part::Literal(text) => Ok(text.clone()),
                    Part::Expression(expression) => scalar_text(expression, scope),
                };
                parts.iter().map(text).collect()
            }
            Self::Literal(Value::String(text)) => Ok(text.clone()),
            _ => Err("a text was expected".to_owned().into()),
        }
    }
}

fn scalar_text(expression: &Expression, scope: &mut Scope<'_, '_>) -> Result<String, Failure> {
    match scope.evaluate(expression)? {
        Some(Value::String(text)) => Ok(text),
        Some(scalar @ (Value::Number(_) | Value::Bool(_))) => Ok(scalar.to_string()),
        _ => {
            Err(format!("`{}` is part of a text, so it must be a string, a number or a bool", expression.source).into())
        }
    }
}

/// Where the expression that `text` starts with ends. Braces in CEL's strings and map literals do not count.
fn closing_brace(text: &str) -> Option<usize> {
    let (bytes, mut depth, mut at) = (text.as_bytes(), 0, 0);
    loop {
        match *bytes.get(at)? {
            b'}' if depth == 0 => return Some(at),
            b'}' => depth -= 1,
            b'{' => depth += 1,
            quote @ (b'"' | b'\'') => {
                let is_raw = at > 0 && bytes[at - 1].eq_ignore_ascii_case(&b'r');
                let fence = if bytes[at..].starts_with(&[quote; 3]) { &bytes[at..at + 3] } else { &bytes[at..=at] };
                at += fence.len();
                while !bytes.get(at..)?.starts_with(fence) {
                    at += if !is_raw && bytes.get(at) == Some(&b'\\') { 2 } else { 1 };
                }
                at += fence.len() - 1;
            }
            _ => {}
        }
        at += 1;
    }
}
