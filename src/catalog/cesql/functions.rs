//! The built-in functions. Positions and lengths count characters.

use super::value::{Type, Value};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Function {
    Cast(Type),
    Abs,
    Length,
    Concat,
    ConcatWs,
    Lower,
    Upper,
    Trim,
    Left,
    Right,
    Substring,
}

impl Function {
    /// `name` is in capitals.
    pub fn find(name: &str, arguments: usize) -> Option<Self> {
        Some(match (name, arguments) {
            ("INT", 1) => Self::Cast(Type::Integer),
            ("BOOL", 1) => Self::Cast(Type::Boolean),
            ("STRING", 1) => Self::Cast(Type::Text),
            ("ABS", 1) => Self::Abs,
            ("LENGTH", 1) => Self::Length,
            ("CONCAT", _) => Self::Concat,
            ("CONCAT_WS", 1..) => Self::ConcatWs,
            ("LOWER", 1) => Self::Lower,
            ("UPPER", 1) => Self::Upper,
            ("TRIM", 1) => Self::Trim,
            ("LEFT", 2) => Self::Left,
            ("RIGHT", 2) => Self::Right,
            ("SUBSTRING", 2 | 3) => Self::Substring,
            _ => return None,
        })
    }

    pub fn parameter_type(self, place: usize) -> Type {
        match (self, place) {
            (Self::Cast(ty), _) => ty,
            (Self::Abs, _) | (Self::Left | Self::Right | Self::Substring, 1..) => Type::Integer,
            _ => Type::Text,
        }
    }

    pub fn result_type(self) -> Type {
        match self {
            Self::Cast(ty) => ty,
            Self::Abs | Self::Length => Type::Integer,
            _ => Type::Text,
        }
    }

    /// Whether some arguments of the right types are an error, given those that are known.
    pub fn may_fail(self, arguments: &[Option<Value<'_>>]) -> bool {
        match (self, arguments) {
            (Self::Left | Self::Right, [_, Some(Value::Integer(count))]) => *count < 0,
            _ => matches!(self, Self::Abs | Self::Left | Self::Right | Self::Substring),
        }
    }

    /// The bytes that a call goes through.
    pub fn cost(self, arguments: &[Value<'_>]) -> usize {
        let delimiters = match (self, arguments) {
            (Self::ConcatWs, [delimiter, parts @ ..]) => delimiter.size() * parts.len(),
            _ => 0,
        };
        delimiters + arguments.iter().map(Value::size).sum::<usize>()
    }

    /// The arguments have their parameters' types. None is an error.
    pub fn call<'a>(self, arguments: &[Value<'a>]) -> Option<Value<'a>> {
        use Value::{Integer, Text};
        let texts = || arguments.iter().filter_map(|value| if let Text(text) = value { Some(&**text) } else { None });
        let text: String = match (self, arguments) {
            (Self::Cast(_), [value]) => return Some(value.clone()),
            (Self::Abs, [Integer(number)]) => return number.checked_abs().map(Integer),
            (Self::Length, [Text(text)]) => return text.chars().count().try_into().ok().map(Integer),
            (Self::Concat, _) => texts().collect(),
            (Self::ConcatWs, [Text(delimiter), ..]) => texts().skip(1).collect::<Vec<_>>().join(delimiter),
            (Self::Lower, [Text(text)]) => text.to_lowercase(),
            (Self::Upper, [Text(text)]) => text.to_uppercase(),
            (Self::Trim, [Text(text)]) => text.trim().to_owned(),
            (Self::Left, [Text(text), Integer(count)]) => text.chars().take((*count).try_into().ok()?).collect(),
            (Self::Right, [Text(text), Integer(count)]) => {
                text.chars().skip(text.chars().count().saturating_sub((*count).try_into().ok()?)).collect()
            }
            (Self::Substring, [Text(text), Integer(position)]) => substring(text, *position, usize::MAX)?,
            (Self::Substring, [Text(text), Integer(position), Integer(length)]) => {
                substring(text, *position, (*length).try_into().ok()?)?
            }
            _ => return None,
        };
        Some(Text(text.into()))
    }
}

/// The first character is at 1, and the last at -1.
fn substring(text: &str, position: i32, length: usize) -> Option<String> {
    let distance = usize::try_from(position.unsigned_abs()).ok()?;
    let from_end = text.chars().count().checked_sub(distance)?;
    let skipped = if position > 0 { distance - 1 } else { from_end };
    Some(text.chars().skip(skipped).take(length).collect())
}
