//! Kubernetes' functions for quantities.

use std::cmp::Ordering;
use std::sync::Arc;

use cel::{ExecutionError, Value as Cel};

use super::quantity::Quantity;
use super::{Answer, Call, Function, answer, opaque_in};

/// What reading a quantity, or computing with one, costs.
const WORK: usize = 50;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::global("quantity", 1, quantity),
    Function::global("isQuantity", 1, |call| answer(parse(call)?.is_some())),
    Function::global("sign", 1, sign),
    Function::member("sign", 0, sign),
    Function::member("isInteger", 0, |call| answer(operand(call, 0)?.as_integer().is_some())),
    Function::member("asInteger", 0, as_integer),
    Function::member("asApproximateFloat", 0, |call| answer(operand(call, 0)?.as_float())),
    Function::member("add", 1, |call| made(operand(call, 0)?.plus(&addend(call)?))),
    Function::member("sub", 1, |call| made(operand(call, 0)?.plus(&addend(call)?.negated()))),
    Function::member("compareTo", 1, |call| answer(compare(call)? as i64)),
    Function::member("isLessThan", 1, |call| answer(compare(call)?.is_lt())),
    Function::member("isGreaterThan", 1, |call| answer(compare(call)?.is_gt())),
];

fn parse(call: &Call<'_>) -> Result<Option<Quantity>, ExecutionError> {
    call.budget().charge(WORK);
    Ok(Quantity::parse(call.text(0)?))
}

fn made(quantity: Quantity) -> Answer {
    answer(Cel::Opaque(Arc::new(quantity)))
}

fn operand(call: &Call<'_>, place: usize) -> Result<Quantity, ExecutionError> {
    call.budget().charge(WORK);
    let quantity = opaque_in(call.operands[place]).and_then(|opaque| opaque.downcast_ref::<Quantity>().cloned());
    quantity.ok_or_else(|| call.wrong_type("a quantity", call.operands[place]))
}

fn addend(call: &Call<'_>) -> Result<Quantity, ExecutionError> {
    call.integer(1).map(Quantity::of_integer).or_else(|_| operand(call, 1))
}

fn quantity(call: &Call<'_>) -> Answer {
    made(parse(call)?.ok_or_else(|| call.error("the text is not a quantity, like 2, 500m or 1.5Gi"))?)
}

fn sign(call: &Call<'_>) -> Answer {
    answer(operand(call, 0)?.sign() as i64)
}

fn as_integer(call: &Call<'_>) -> Answer {
    let number = operand(call, 0)?.as_integer();
    answer(number.ok_or_else(|| call.error("the quantity is not held as an integer; use asApproximateFloat()"))?)
}

fn compare(call: &Call<'_>) -> Result<Ordering, ExecutionError> {
    Ok(operand(call, 0)?.compare(&operand(call, 1)?))
}
