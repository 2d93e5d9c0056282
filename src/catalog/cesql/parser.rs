//! The grammar, from the loosest operators to the tightest.

use std::iter::Peekable;
use std::vec::IntoIter;

use super::tokens::{self, Token};
use super::{Connective, Expression, Function, Node, Operator, Pattern, Value};

/// Tenants write expressions, so their length is bounded, and so is the depth of the parser and of the tree.
const MAX_BYTES: usize = 8192;
const MAX_DEPTH: usize = 100;

const CONNECTIVES: &[(&str, Connective)] =
    &[("AND", Connective::And), ("OR", Connective::Or), ("XOR", Connective::Xor)];

/// By precedence, the loosest first.
const OPERATORS: &[&[(&str, Operator)]] = &[
    &[
        ("=", Operator::Equal),
        ("!=", Operator::NotEqual),
        ("<>", Operator::NotEqual),
        ("<", Operator::Less),
        ("<=", Operator::LessOrEqual),
        (">", Operator::Greater),
        (">=", Operator::GreaterOrEqual),
    ],
    &[("+", Operator::Add), ("-", Operator::Subtract)],
    &[("*", Operator::Multiply), ("/", Operator::Divide), ("%", Operator::Remainder)],
];

const KEYWORDS: [&str; 9] = ["AND", "OR", "XOR", "NOT", "LIKE", "EXISTS", "IN", "TRUE", "FALSE"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unparsed {
    Invalid,
    /// It is too long or too deep, and may well be valid.
    OverLimit,
}

type Parsed<T = Node> = Result<T, Unparsed>;

pub fn parse(source: &str) -> Parsed<Expression> {
    if source.len() > MAX_BYTES {
        return Err(Unparsed::OverLimit);
    }
    let mut parser = Parser(tokens::split(source).ok_or(Unparsed::Invalid)?.into_iter().peekable());
    let root = parser.logic(0)?;
    if parser.0.next().is_some() { Err(Unparsed::Invalid) } else { Ok(Expression(root)) }
}

struct Parser(Peekable<IntoIter<Token>>);

fn is_number(symbol: &str) -> bool {
    symbol.bytes().all(|byte| byte.is_ascii_digit())
}

fn integer(digits: &str) -> Parsed {
    digits.parse().map(|number| Node::Literal(Value::Integer(number))).map_err(|_| Unparsed::Invalid)
}

fn attribute_name(symbol: &str) -> Parsed<String> {
    let is_name = symbol.bytes().all(|byte| byte.is_ascii_alphanumeric()) && !KEYWORDS.contains(&symbol);
    if is_name && !is_number(symbol) { Ok(symbol.to_ascii_lowercase()) } else { Err(Unparsed::Invalid) }
}

impl Parser {
    fn take_if(&mut self, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
        match self.0.next_if(|token| matches!(token, Token::Symbol(symbol) if is_wanted(symbol)))? {
            Token::Symbol(text) | Token::Text(text) => Some(text),
        }
    }

    fn take(&mut self, wanted: &str) -> bool {
        self.take_if(|symbol| symbol == wanted).is_some()
    }

    fn expect(&mut self, wanted: &str) -> Parsed<()> {
        if self.take(wanted) { Ok(()) } else { Err(Unparsed::Invalid) }
    }

    fn take_one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(symbol, _)| self.take(symbol)).map(|(_, choice)| *choice)
    }

    fn logic(&mut self, depth: usize) -> Parsed {
        let mut earlier = Vec::new();
        loop {
            let operand = self.chain(OPERATORS, depth)?;
            match self.take_one_of(CONNECTIVES) {
                Some(connective) => earlier.push((operand, connective)),
                None if earlier.is_empty() => return Ok(operand),
                None => return Ok(Node::Logic(earlier, operand.into())),
            }
        }
    }

    fn chain(&mut self, levels: &[&[(&str, Operator)]], depth: usize) -> Parsed {
        let Some((operators, tighter)) = levels.split_first() else { return self.membership(depth) };
        let first = self.chain(tighter, depth)?;
        let mut rest = Vec::new();
        while let Some(operator) = self.take_one_of(operators) {
            rest.push((operator, self.chain(tighter, depth)?));
        }
        Ok(if rest.is_empty() { first } else { Node::Chain(first.into(), rest) })
    }

    /// Each `LIKE` or `IN` after the first puts its operand one level deeper.
    fn membership(&mut self, depth: usize) -> Parsed {
        let mut operand = self.unary(depth)?;
        for tests in 0.. {
            let is_negated = self.take("NOT");
            let test = if self.take("LIKE") {
                let Some(Token::Text(pattern)) = self.0.next() else { return Err(Unparsed::Invalid) };
                Node::Like(operand.into(), Pattern::parse(&pattern))
            } else if self.take("IN") {
                self.expect("(")?;
                Node::In(operand.into(), self.list(depth)?)
            } else if is_negated {
                return Err(Unparsed::Invalid);
            } else {
                break;
            };
            // Brackets around a run of tests can be followed by another run, so the runs have to be short.
            if tests * depth.max(1) >= MAX_DEPTH {
                return Err(Unparsed::OverLimit);
            }
            operand = if is_negated { Node::Not(test.into()) } else { test };
        }
        Ok(operand)
    }

    /// Parses a list that is not empty, and whose opening bracket has been taken.
    fn list(&mut self, depth: usize) -> Parsed<Vec<Node>> {
        let mut members = vec![self.logic(depth + 1)?];
        while self.take(",") {
            members.push(self.logic(depth + 1)?);
        }
        self.expect(")")?;
        Ok(members)
    }

    fn unary(&mut self, depth: usize) -> Parsed {
        if depth >= MAX_DEPTH {
            return Err(Unparsed::OverLimit);
        }
        let symbol = match self.0.next().ok_or(Unparsed::Invalid)? {
            Token::Text(text) => return Ok(Node::Literal(Value::Text(text.into()))),
            Token::Symbol(symbol) => symbol,
        };
        Ok(match symbol.as_str() {
            "(" => {
                let inner = self.logic(depth + 1)?;
                self.expect(")")?;
                inner
            }
            "NOT" => Node::Not(self.unary(depth + 1)?.into()),
            // The least integer has no opposite, so a sign belongs to its digits.
            "-" | "+" if let Some(digits) = self.take_if(is_number) => integer(&(symbol + &digits))?,
            "-" => Node::Negative(self.unary(depth + 1)?.into()),
            "EXISTS" => Node::Exists(attribute_name(&self.take_if(|_| true).ok_or(Unparsed::Invalid)?)?),
            "TRUE" | "FALSE" => Node::Literal(Value::Boolean(symbol == "TRUE")),
            digits if is_number(digits) => integer(digits)?,
            name if name.starts_with(|c: char| c.is_ascii_alphabetic()) && self.take("(") => self.call(name, depth)?,
            name => Node::Attribute(attribute_name(name)?),
        })
    }

    fn call(&mut self, name: &str, depth: usize) -> Parsed {
        if KEYWORDS.contains(&name) {
            return Err(Unparsed::Invalid);
        }
        let arguments = if self.take(")") { Vec::new() } else { self.list(depth)? };
        Ok(match Function::find(name, arguments.len()) {
            Some(function) => Node::Call(function, arguments),
            None if name.starts_with("KN_") => Node::KnativeCall,
            None => Node::MissingFunction,
        })
    }
}
