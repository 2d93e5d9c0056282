//! What the CEL crate lacks of the language that rules are written in.
//!
//! `metering` charges for going once through each operand. A function charges for all else before it does it.

mod encoding;
mod lists;
pub mod macro_functions;
pub mod macros;
mod quantities;
mod quantity;
pub mod regex;
#[cfg(test)]
mod tests;
mod url;
mod urls;
pub mod variables;

use std::sync::{Arc, LazyLock};

use cel::common::ast::CallExpr;
use cel::common::types::{CelInt, CelList, CelString, Type};
use cel::common::value::{CowVal, Val};
use cel::objects::Opaque;
use cel::{DeclarationError, Env, ExecutionError, FunctionContext, Value as Cel};

pub use lists::position;

use super::budget::Budget;
use super::functions::{CallState, Outcome};
use quantity::Quantity;
use url::Url;

/// `@library(index, target, arguments…)` stands for a call of one of [`FUNCTIONS`].
/// A context is made for each subject, and so it needs only this one function for all of them.
pub const LIBRARY: &str = "@library";

static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| {
    [
        encoding::FUNCTIONS,
        lists::FUNCTIONS,
        macro_functions::FUNCTIONS,
        quantities::FUNCTIONS,
        regex::FUNCTIONS,
        urls::FUNCTIONS,
    ]
    .concat()
});

type Answer = Result<Box<dyn Val>, ExecutionError>;

/// One way to call a function.
#[derive(Clone, Copy)]
struct Function {
    name: &'static str,
    has_target: bool,
    arguments: usize,
    run: fn(&Call<'_>) -> Answer,
}

impl Function {
    const fn global(name: &'static str, arguments: usize, run: fn(&Call<'_>) -> Answer) -> Self {
        Self { name, has_target: false, arguments, run }
    }

    const fn member(name: &'static str, arguments: usize, run: fn(&Call<'_>) -> Answer) -> Self {
        Self { name, has_target: true, arguments, run }
    }

    /// How a call is written, like `_.findAll(_, _)`.
    fn form(&self) -> String {
        let target = if self.has_target { "_." } else { "" };
        format!("`{target}{}({})`", self.name, vec!["_"; self.arguments].join(", "))
    }
}

/// A call that is being made. Its target, if it has one, is the first operand.
struct Call<'a> {
    name: &'static str,
    operands: Vec<&'a dyn Val>,
    state: &'a CallState,
}

impl<'a> Call<'a> {
    fn budget(&self) -> &Budget {
        &self.state.budget
    }

    fn error(&self, cause: impl ToString) -> ExecutionError {
        ExecutionError::function_error(self.name, cause)
    }

    fn wrong_type(&self, wanted: &str, found: &dyn Val) -> ExecutionError {
        self.error(format!("it takes {wanted}, and was given a value of type {}", found.get_type().name()))
    }

    fn text(&self, place: usize) -> Result<&'a str, ExecutionError> {
        let operand = self.operands[place];
        operand
            .downcast_ref::<CelString<'_>>()
            .map(CelString::inner)
            .ok_or_else(|| self.wrong_type("a string", operand))
    }

    fn integer(&self, place: usize) -> Result<i64, ExecutionError> {
        let operand = self.operands[place];
        operand.downcast_ref::<CelInt>().map(|number| *number.inner()).ok_or_else(|| self.wrong_type("an int", operand))
    }

    fn list(&self, place: usize) -> Result<&'a [Box<dyn Val + 'a>], ExecutionError> {
        let operand = self.operands[place];
        operand.downcast_ref::<CelList<'_>>().map(CelList::inner).ok_or_else(|| self.wrong_type("a list", operand))
    }
}

/// Adds the macros, and `string()` for quantities and URLs.
pub fn extension(env: &mut Env) -> Result<(), DeclarationError> {
    for name in [quantity::TYPE, url::TYPE] {
        env.add_overload("string", &format!("string({name})"), vec![Type::new_opaque_type(name)], to_string)?;
    }
    macros::add_all(env)
}

fn to_string<'b, 'v>(operands: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    let text = opaque_in(operands[0].as_ref()).and_then(|opaque| text_of(opaque.as_ref()));
    Ok(CowVal::owned(CelString::from(text.unwrap_or_default())))
}

/// Finds the function for a call whose name is whole, like `sets.contains`.
pub fn index_of(call: &CallExpr) -> Option<usize> {
    FUNCTIONS.iter().position(|function| {
        function.name == call.func_name
            && function.has_target == call.target.is_some()
            && function.arguments == call.args.len()
    })
}

/// The ways in which the function with that name can be called.
pub fn forms_of(name: &str) -> Vec<String> {
    FUNCTIONS.iter().filter(|function| function.name == name).map(Function::form).collect()
}

pub fn call<'b, 'v>(state: &CallState, call: &mut FunctionContext<'b, 'v>) -> Outcome<'b, 'v> {
    let index = call.args[0].downcast_ref::<CelInt>().map_or(0, |index| *index.inner() as usize);
    let Function { name, run, .. } = FUNCTIONS[index];
    let operands = call.args[1..].iter().map(|operand| operand.as_ref() as &dyn Val).collect();
    run(&Call { name, operands, state }).map(CowVal::Owned)
}

/// The text of a quantity or of a URL.
pub fn text_of(opaque: &dyn Opaque) -> Option<String> {
    let quantity = opaque.downcast_ref::<Quantity>().map(Quantity::to_string);
    quantity.or_else(|| opaque.downcast_ref::<Url>().map(|url| url.text.clone()))
}

/// How long the text of a quantity or of a URL can be, without writing it.
pub fn text_length(value: &dyn Val) -> Option<usize> {
    Some(opaque_in(value)?.downcast_ref::<Url>().map_or(quantity::MAX_TEXT, |url| url.text.len()))
}

/// Returns the quantity or the URL that a value is.
fn opaque_in(value: &dyn Val) -> Option<Arc<dyn Opaque>> {
    // Converting any other value would copy all that is inside it.
    if ![quantity::TYPE, url::TYPE].contains(&value.get_type().name()) {
        return None;
    }
    match Cel::try_from(value) {
        Ok(Cel::Opaque(opaque)) => Some(opaque),
        _ => None,
    }
}

/// Makes the answer of a function from a bool, a number or a text.
fn answer(value: impl Into<Cel>) -> Answer {
    value.into().try_into()
}
