//! Splits an expression into strings, words and operators.

use std::iter::Peekable;
use std::str::Chars;

#[derive(Debug, PartialEq)]
pub enum Token {
    Text(String),
    /// A word in capitals, or an operator.
    Symbol(String),
}

/// None if a string is not closed.
pub fn split(source: &str) -> Option<Vec<Token>> {
    let is_word = |c: &char| c.is_ascii_alphanumeric() || *c == '_';
    let mut chars = source.chars().peekable();
    let mut tokens = Vec::new();
    while let Some(first) = chars.next() {
        let mut symbol = String::from(first);
        match first {
            '\'' | '"' => {
                tokens.push(Token::Text(rest_of_string(first, &mut chars)?));
                continue;
            }
            _ if first.is_whitespace() => continue,
            '<' => symbol.extend(chars.next_if(|c| "=>".contains(*c))),
            '>' | '!' => symbol.extend(chars.next_if_eq(&'=')),
            _ if is_word(&first) => symbol.extend(std::iter::from_fn(|| chars.next_if(is_word))),
            _ => {}
        }
        tokens.push(Token::Symbol(symbol.to_ascii_uppercase()));
    }
    Some(tokens)
}

/// A backslash escapes only the quote. Before anything else it stays, for `LIKE` to read.
fn rest_of_string(quote: char, chars: &mut Peekable<Chars<'_>>) -> Option<String> {
    let mut text = String::new();
    loop {
        match chars.next()? {
            c if (c == quote || c == '\\') && chars.next_if_eq(&quote).is_some() => text.push(quote),
            c if c == quote => return Some(text),
            '\\' => text.extend(['\\', chars.next()?]),
            c => text.push(c),
        }
    }
}
