//! The three types, and the casts between them.

use std::borrow::Cow;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Text,
    Integer,
    Boolean,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value<'a> {
    Text(Cow<'a, str>),
    Integer(i32),
    Boolean(bool),
}

impl<'a> Value<'a> {
    pub fn ty(&self) -> Type {
        match self {
            Self::Text(_) => Type::Text,
            Self::Integer(_) => Type::Integer,
            Self::Boolean(_) => Type::Boolean,
        }
    }

    /// The same value, without a copy of its text.
    pub fn borrowed(&self) -> Value<'_> {
        match self {
            Self::Text(text) => Value::Text(Cow::Borrowed(text)),
            other => other.clone(),
        }
    }

    /// The length of a text, which is what working on it costs.
    pub fn size(&self) -> usize {
        if let Self::Text(text) = self { text.len() } else { 0 }
    }

    /// None for a text that spells no value of the type.
    pub fn cast(self, ty: Type) -> Option<Value<'a>> {
        Some(match (self, ty) {
            (Self::Text(text), Type::Integer) => Self::Integer(text.parse().ok()?),
            (Self::Text(text), Type::Boolean) if text.eq_ignore_ascii_case("true") => Self::Boolean(true),
            (Self::Text(text), Type::Boolean) if text.eq_ignore_ascii_case("false") => Self::Boolean(false),
            (Self::Text(_), Type::Boolean) => return None,
            (Self::Integer(number), Type::Text) => Self::Text(number.to_string().into()),
            (Self::Integer(number), Type::Boolean) => Self::Boolean(number != 0),
            (Self::Boolean(truth), Type::Text) => Self::Text(truth.to_string().into()),
            (Self::Boolean(truth), Type::Integer) => Self::Integer(truth.into()),
            (same, _) => same,
        })
    }
}
