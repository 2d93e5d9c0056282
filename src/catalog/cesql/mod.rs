//! CloudEvents SQL 1.0, evaluated on what a type declares.
//!
//! An error keeps an event from passing, unless it is in an operand that `AND`, `OR` or `IN` does not need. An attribute
//! without a declared value may hold any text, and one that is not declared at all may be missing, which is an error.

mod evaluation;
mod functions;
mod like;
mod parser;
#[cfg(test)]
mod tests;
mod tokens;
mod value;

use functions::Function;
use like::Pattern;
pub use parser::{Unparsed, parse};
use value::Value;

#[derive(Debug, Clone, PartialEq)]
pub struct Expression(Node);

#[derive(Debug, Clone, PartialEq)]
enum Node {
    Literal(Value<'static>),
    Attribute(String),
    Exists(String),
    Not(Box<Node>),
    Negative(Box<Node>),
    Like(Box<Node>, Pattern),
    In(Box<Node>, Vec<Node>),
    /// Operators of one precedence, which group to the left. It is a list so that a long chain is no deep tree.
    Chain(Box<Node>, Vec<(Operator, Node)>),
    /// The operands before the last, each with the connective after it. These group to the right.
    Logic(Vec<(Node, Connective)>, Box<Node>),
    Call(Function, Vec<Node>),
    /// A function that Knative adds, whose result depends on the cluster's keys.
    KnativeCall,
    /// No function has that name and that many arguments.
    MissingFunction,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Operator {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Connective {
    And,
    Or,
    Xor,
}
