//! CloudEvents SQL: comparisons, LIKE, IN, EXISTS and logic. Functions and arithmetic parse, and have no known value.

use std::borrow::Cow;
use std::iter::Peekable;
use std::vec::IntoIter;

use super::filter::{Attributes, Effort, Match};
use super::like::Pattern;

/// Tenants write expressions, so their length is bounded, and so is the depth of the parser and of the tree.
const MAX_BYTES: usize = 8192;
const MAX_DEPTH: usize = 100;

#[derive(Debug, Clone, PartialEq)]
pub enum Literal {
    Text(String),
    Number(i64),
    Truth(bool),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Expression {
    Literal(Literal),
    Attribute(String),
    Exists(String),
    Not(Box<Expression>),
    /// AND, OR, XOR or a comparison.
    Binary(String, Box<Expression>, Box<Expression>),
    Like(Box<Expression>, Pattern),
    In(Box<Expression>, Vec<Expression>),
    Opaque,
}

#[derive(Debug, PartialEq)]
enum Token {
    Text(String),
    /// A word in capitals, or an operator.
    Symbol(String),
}

fn tokens(source: &str) -> Option<Vec<Token>> {
    let mut chars = source.chars().peekable();
    let mut tokens = Vec::new();
    while let Some(first) = chars.next() {
        let mut text = String::new();
        if first == '\'' || first == '"' {
            loop {
                match chars.next()? {
                    c if (c == first || c == '\\') && chars.next_if_eq(&first).is_some() => text.push(first),
                    c if c == first => break,
                    c => text.push(c),
                }
            }
            tokens.push(Token::Text(text));
        } else if !first.is_whitespace() {
            let is_word = |c: &char| c.is_ascii_alphanumeric() || *c == '_';
            let continues =
                |c: &char| if is_word(&first) { is_word(c) } else { "<>!".contains(first) && "=>".contains(*c) };
            text.push(first);
            while let Some(c) = chars.next_if(continues) {
                text.push(c);
            }
            tokens.push(Token::Symbol(text.to_ascii_uppercase()));
        }
    }
    Some(tokens)
}

/// None if it is not valid, or is too long or too deep.
pub fn parse(source: &str) -> Option<Expression> {
    if source.len() > MAX_BYTES {
        return None;
    }
    let mut parser = Parser(tokens(source)?.into_iter().peekable());
    let expression = parser.logic(0)?;
    if parser.0.next().is_some() {
        return None;
    }
    Some(expression)
}

struct Parser(Peekable<IntoIter<Token>>);

impl Parser {
    /// Takes the next token if it is one of these symbols.
    fn take(&mut self, wanted: &[&str]) -> Option<String> {
        match self.0.next_if(|token| matches!(token, Token::Symbol(symbol) if wanted.contains(&symbol.as_str())))? {
            Token::Symbol(text) | Token::Text(text) => Some(text),
        }
    }

    /// The three operators have one precedence, and group to the right.
    fn logic(&mut self, depth: usize) -> Option<Expression> {
        let left = self.comparison(depth)?;
        let Some(operator) = self.take(&["AND", "OR", "XOR"]) else { return Some(left) };
        Some(Expression::Binary(operator, left.into(), self.logic(depth + 1)?.into()))
    }

    fn comparison(&mut self, depth: usize) -> Option<Expression> {
        let left = self.arithmetic(depth)?;
        let Some(operator) = self.take(&["=", "!=", "<>", "<", "<=", ">", ">="]) else { return Some(left) };
        Some(Expression::Binary(operator, left.into(), self.arithmetic(depth)?.into()))
    }

    fn arithmetic(&mut self, depth: usize) -> Option<Expression> {
        let mut expression = self.membership(depth)?;
        while self.take(&["+", "-", "*", "/", "%"]).is_some() {
            self.membership(depth)?;
            expression = Expression::Opaque;
        }
        Some(expression)
    }

    fn membership(&mut self, depth: usize) -> Option<Expression> {
        let operand = self.unary(depth)?;
        let negated = self.take(&["NOT"]).is_some();
        let test = match self.take(&["LIKE", "IN"]).as_deref() {
            Some("LIKE") => {
                let Token::Text(pattern) = self.0.next()? else { return None };
                Expression::Like(operand.into(), Pattern::parse(&pattern))
            }
            Some(_) => {
                self.take(&["("])?;
                Expression::In(operand.into(), self.list(depth)?)
            }
            None if negated => return None,
            None => return Some(operand),
        };
        Some(if negated { Expression::Not(test.into()) } else { test })
    }

    /// Parses a list whose opening bracket has been taken.
    fn list(&mut self, depth: usize) -> Option<Vec<Expression>> {
        let mut members = Vec::new();
        while self.take(&[")"]).is_none() {
            members.push(self.logic(depth + 1)?);
            self.take(&[","]);
        }
        Some(members)
    }

    fn unary(&mut self, depth: usize) -> Option<Expression> {
        if depth >= MAX_DEPTH {
            return None;
        }
        let symbol = match self.0.next()? {
            Token::Text(text) => return Some(Expression::Literal(Literal::Text(text))),
            Token::Symbol(symbol) => symbol,
        };
        Some(match symbol.as_str() {
            "(" => {
                let inner = self.logic(depth + 1)?;
                self.take(&[")"])?;
                inner
            }
            "NOT" => Expression::Not(self.unary(depth + 1)?.into()),
            "EXISTS" | "-" => match self.unary(depth + 1)? {
                Expression::Attribute(name) if symbol == "EXISTS" => Expression::Exists(name),
                Expression::Literal(Literal::Number(number)) if symbol == "-" => {
                    Expression::Literal(Literal::Number(-number))
                }
                _ => Expression::Opaque,
            },
            "TRUE" | "FALSE" => Expression::Literal(Literal::Truth(symbol == "TRUE")),
            _ if let Ok(number) = symbol.parse() => Expression::Literal(Literal::Number(number)),
            _ if !symbol.starts_with(|c: char| c.is_ascii_alphanumeric()) => return None,
            _ if self.take(&["("]).is_some() => {
                self.list(depth)?;
                Expression::Opaque
            }
            _ => Expression::Attribute(symbol.to_ascii_lowercase()),
        })
    }
}

impl Literal {
    fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Number(number) => number.to_string().into(),
            Self::Truth(truth) => truth.to_string().into(),
        }
    }

    /// An attribute's value is text, and is cast to whatever it is compared with.
    fn equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(one), Self::Text(other)) => one == other,
            (Self::Text(text), Self::Number(number)) | (Self::Number(number), Self::Text(text)) => {
                text.parse() == Ok(*number)
            }
            _ => self.text().eq_ignore_ascii_case(&other.text()),
        }
    }

    /// None if the operator orders, and either side is no number.
    fn compare(&self, operator: &str, other: &Self) -> Option<bool> {
        let order = || Some(self.text().parse::<i64>().ok()?.cmp(&other.text().parse().ok()?));
        Some(match operator {
            "=" => self.equals(other),
            "<" => order()?.is_lt(),
            "<=" => order()?.is_le(),
            ">" => order()?.is_gt(),
            ">=" => order()?.is_ge(),
            _ => !self.equals(other),
        })
    }
}

impl Expression {
    fn value(&self, attributes: &Attributes, effort: &mut Effort) -> Option<Literal> {
        match self {
            Self::Literal(literal) => Some(literal.clone()),
            Self::Attribute(name) => {
                let text = attributes.get(name)?.as_ref()?;
                effort.spend(text.len())?;
                Some(Literal::Text(text.clone()))
            }
            Self::Opaque => None,
            test => match test.matches(attributes, effort) {
                Match::Maybe => None,
                answer => Some(Literal::Truth(answer == Match::Yes)),
            },
        }
    }

    pub fn matches(&self, attributes: &Attributes, effort: &mut Effort) -> Match {
        let known = |answer: Option<bool>| answer.map_or(Match::Maybe, Match::from);
        match self {
            Self::Literal(_) | Self::Attribute(_) | Self::Opaque => {
                known(self.value(attributes, effort).and_then(|value| value.text().to_lowercase().parse().ok()))
            }
            Self::Exists(name) if attributes.contains_key(name) => Match::Yes,
            Self::Exists(_) => Match::Maybe,
            Self::Not(inner) => !inner.matches(attributes, effort),
            Self::Like(operand, pattern) => {
                known(operand.value(attributes, effort).and_then(|value| pattern.matches(&value.text(), effort)))
            }
            Self::In(operand, members) => {
                let Some(value) = operand.value(attributes, effort) else { return Match::Maybe };
                members
                    .iter()
                    .map(|member| known(member.value(attributes, effort).map(|member| value.equals(&member))))
                    .max()
                    .unwrap_or(Match::No)
            }
            Self::Binary(operator, left, right) if ["AND", "OR", "XOR"].contains(&operator.as_str()) => {
                let left = left.matches(attributes, effort);
                let right = right.matches(attributes, effort);
                match operator.as_str() {
                    "AND" => left.min(right),
                    "OR" => left.max(right),
                    _ => left.max(right).min(!left.min(right)),
                }
            }
            Self::Binary(operator, left, right) => {
                let values = left.value(attributes, effort).zip(right.value(attributes, effort));
                known(values.and_then(|(left, right)| left.compare(operator, &right)))
            }
        }
    }
}
