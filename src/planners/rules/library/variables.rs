//! Evaluates a rule's `variables`: each when it is first read, and once for a subject.

use std::collections::HashMap;

use cel::common::types::CelInt;
use cel::common::value::{CowVal, Val};
use cel::{Context, ExecutionError, FunctionContext, Value as Cel};

use crate::planners::rules::functions::{CallState, Outcome};
use crate::planners::rules::shared::share;

/// `@variable(index)` stands for `variables.name`.
pub const VARIABLE: &str = "@variable";

/// The variables that have been evaluated for one subject, by their index.
#[derive(Default)]
pub struct Evaluated(HashMap<usize, Evaluation>);

struct Evaluation {
    outcome: Result<Box<dyn Val>, ExecutionError>,
    /// A lookup had no answer yet, so the outcome holds for this run of the expression only.
    is_provisional: bool,
}

impl Evaluated {
    pub fn forget_provisional(&mut self) {
        self.0.retain(|_, evaluation| !evaluation.is_provisional);
    }
}

pub fn read<'b, 'v>(state: &CallState, call: &mut FunctionContext<'b, 'v>) -> Outcome<'b, 'v> {
    let index = call.args[0].downcast_ref::<CelInt>().map_or(0, |index| *index.inner() as usize);
    if let Some(evaluation) = state.variables.lock().0.get(&index) {
        return evaluation.outcome.clone().map(CowVal::Owned);
    }
    let expression = &state.scope.variables[index].expression;
    state.budget.charge(expression.fixed_work);
    let outcome = Cel::resolve_val(&expression.tree, outermost(call.ptx))
        .and_then(|value| share(value.as_ref(), &state.budget))
        .map_err(|error| blame(index, error));
    let is_provisional = !state.lookups.lock().unanswered.is_empty();
    state.variables.lock().0.insert(index, Evaluation { outcome: outcome.clone(), is_provisional });
    outcome.map(CowVal::Owned)
}

/// A variable does not see what a comprehension around its use has bound.
fn outermost<'a, 'v>(mut context: &'a Context<'a, 'v>) -> &'a Context<'a, 'v> {
    while let Context::Child { parent, .. } = context {
        context = parent;
    }
    context
}

/// Marks an error as that of the variable, unless it comes from another one.
fn blame(index: usize, error: ExecutionError) -> ExecutionError {
    if blamed(&error).is_some() { error } else { ExecutionError::function_error(&format!("{VARIABLE}{index}"), error) }
}

/// Returns the index of the variable that an error comes from, and the cause.
pub fn blamed(error: &ExecutionError) -> Option<(usize, &str)> {
    let ExecutionError::FunctionError { function, message } = error else { return None };
    Some((function.strip_prefix(VARIABLE)?.parse().ok()?, message))
}
