//! Works out what an expression can come to, over all the events that fit a type's declaration.

use super::value::{Type, Value};
use super::{Connective, Expression, Function, Node, Operator};
use crate::catalog::filter::{Attributes, Effort, Match};

/// What a node gives for those events for which it is no error.
#[derive(Clone)]
struct Outcome<'a> {
    ty: Type,
    /// None if it differs between events.
    value: Option<Value<'a>>,
    /// It is an error for some events.
    may_fail: bool,
}

/// None if it is an error for every event.
type Evaluated<'a> = Option<Outcome<'a>>;

impl<'a> Outcome<'a> {
    fn of(value: Value<'a>, may_fail: bool) -> Self {
        Self { ty: value.ty(), value: Some(value), may_fail }
    }

    fn any(ty: Type, may_fail: bool) -> Self {
        Self { ty, value: None, may_fail }
    }

    fn of_truth(truth: Option<bool>, may_fail: bool) -> Self {
        Self { ty: Type::Boolean, value: truth.map(Value::Boolean), may_fail }
    }

    fn cast(self, ty: Type) -> Evaluated<'a> {
        Some(match self.value {
            Some(value) => Self::of(value.cast(ty)?, self.may_fail),
            None => Self::any(ty, self.may_fail || (self.ty == Type::Text && ty != Type::Text)),
        })
    }

    fn truth(&self) -> Option<bool> {
        if let Some(Value::Boolean(truth)) = self.value { Some(truth) } else { None }
    }

    fn integer(&self) -> Option<i32> {
        if let Some(Value::Integer(number)) = self.value { Some(number) } else { None }
    }
}

impl Expression {
    /// An event passes if the result is the Boolean true, and there is no error.
    pub fn matches(&self, attributes: &Attributes, effort: &mut Effort) -> Match {
        let mut outcome = Evaluator { attributes, effort }.evaluate(&self.0);
        // A declaration has only text, also for an attribute that is a Boolean.
        if matches!(self.0, Node::Attribute(_)) {
            outcome = outcome.and_then(|outcome| outcome.cast(Type::Boolean));
        }
        match outcome.filter(|outcome| outcome.ty == Type::Boolean).map(|outcome| (outcome.truth(), outcome.may_fail)) {
            None | Some((Some(false), _)) => Match::No,
            Some((Some(true), false)) => Match::Yes,
            Some(_) => Match::Maybe,
        }
    }
}

struct Evaluator<'a, 'e> {
    attributes: &'a Attributes,
    effort: &'e mut Effort,
}

impl<'a> Evaluator<'a, '_> {
    fn evaluate_as(&mut self, node: &'a Node, ty: Type) -> Evaluated<'a> {
        self.evaluate(node)?.cast(ty)
    }

    fn evaluate(&mut self, node: &'a Node) -> Evaluated<'a> {
        match node {
            Node::Literal(value) => Some(Outcome::of(value.borrowed(), false)),
            Node::Attribute(name) => Some(match self.attributes.get(name) {
                Some(Some(text)) if self.effort.spend(text.len()).is_some() => {
                    Outcome::of(Value::Text(text.into()), false)
                }
                declared => Outcome::any(Type::Text, declared.is_none()),
            }),
            Node::Exists(name) => Some(Outcome::of_truth(self.attributes.contains_key(name).then_some(true), false)),
            Node::Not(operand) => not(self.evaluate(operand)?),
            Node::Negative(operand) => {
                apply(Operator::Subtract, Outcome::of(Value::Integer(0), false), self.evaluate(operand)?)
            }
            Node::Like(operand, pattern) => {
                let Outcome { value, may_fail, .. } = self.evaluate_as(operand, Type::Text)?;
                let truth =
                    if let Some(Value::Text(text)) = value { pattern.matches(&text, self.effort) } else { None };
                Some(Outcome::of_truth(truth, may_fail))
            }
            Node::In(operand, members) => self.membership(operand, members),
            Node::Chain(first, rest) => {
                let mut left = self.evaluate(first)?;
                for (operator, right) in rest {
                    left = apply(*operator, left, self.evaluate(right)?)?;
                }
                Some(left)
            }
            Node::Logic(earlier, last) => self.logic(earlier, last),
            Node::Call(function, arguments) => self.call(*function, arguments),
            Node::KnativeCall => Some(Outcome::any(Type::Boolean, true)),
            Node::MissingFunction => None,
        }
    }

    /// The members are cast to the operand's type, and are tried in order until one is equal.
    fn membership(&mut self, operand: &'a Node, members: &'a [Node]) -> Evaluated<'a> {
        let operand = self.evaluate(operand)?;
        let mut comparisons = Vec::new();
        for member in members {
            let comparison = self.evaluate_as(member, operand.ty).map(|member| {
                let is_equal = operand.value.as_ref().zip(member.value).map(|(one, other)| *one == other);
                Outcome::of_truth(is_equal, operand.may_fail || member.may_fail)
            });
            comparisons.push(comparison);
        }
        comparisons.into_iter().rev().reduce(|right, left| connect(Connective::Or, left?, right))?
    }

    fn logic(&mut self, earlier: &'a [(Node, Connective)], last: &'a Node) -> Evaluated<'a> {
        let mut right = self.evaluate_as(last, Type::Boolean);
        for (left, connective) in earlier.iter().rev() {
            right = self.evaluate_as(left, Type::Boolean).and_then(|left| connect(*connective, left, right));
        }
        right
    }

    fn call(&mut self, function: Function, arguments: &'a [Node]) -> Evaluated<'a> {
        let mut may_fail = false;
        let mut values = Vec::new();
        for (place, argument) in arguments.iter().enumerate() {
            let outcome = self.evaluate_as(argument, function.parameter_type(place))?;
            may_fail |= outcome.may_fail;
            values.push(outcome.value);
        }
        let unknown = Outcome::any(function.result_type(), may_fail || function.may_fail(&values));
        match values.into_iter().collect::<Option<Vec<_>>>() {
            Some(values) if self.effort.spend(function.cost(&values)).is_some() => {
                Some(Outcome::of(function.call(&values)?, may_fail))
            }
            _ => Some(unknown),
        }
    }
}

/// The specification's conformance cases have `NOT 10` as an error, though its table of casts would make it false.
fn not(operand: Outcome<'_>) -> Evaluated<'_> {
    match (operand.ty, operand.integer()) {
        (Type::Integer, None) => Some(Outcome::of_truth(Some(true), true)),
        (Type::Integer, Some(number)) if number != 0 => None,
        _ => {
            let operand = operand.cast(Type::Boolean)?;
            Some(Outcome::of_truth(operand.truth().map(|truth| !truth), operand.may_fail))
        }
    }
}

/// Both are Booleans. An error on the right counts only where the left does not settle the result.
fn connect<'a>(connective: Connective, left: Outcome<'a>, right: Evaluated<'a>) -> Evaluated<'a> {
    let settling = match connective {
        Connective::And => false,
        Connective::Or => true,
        Connective::Xor => return apply(Operator::NotEqual, left, right?),
    };
    match (left.truth(), right) {
        (Some(truth), _) if truth == settling => Some(left),
        (Some(_), right) => right.map(|right| Outcome { may_fail: left.may_fail || right.may_fail, ..right }),
        (None, None) => Some(Outcome::of_truth(Some(settling), true)),
        (None, Some(right)) => {
            Some(Outcome::of_truth(right.truth().filter(|truth| *truth == settling), left.may_fail || right.may_fail))
        }
    }
}

/// Equality casts the left operand to the type of the right. All else takes integers, which wrap around.
fn apply<'a>(operator: Operator, left: Outcome<'a>, right: Outcome<'a>) -> Evaluated<'a> {
    use Operator::*;
    let ty = if matches!(operator, Equal | NotEqual) { right.ty } else { Type::Integer };
    let left = left.cast(ty)?;
    let right = right.cast(ty)?;
    let is_division = matches!(operator, Divide | Remainder);
    if is_division && right.integer() == Some(0) {
        return None;
    }
    let may_fail = left.may_fail || right.may_fail || (is_division && right.value.is_none());
    let integers = left.integer().zip(right.integer());
    let compute = |operation: fn(i32, i32) -> i32| {
        let value = integers.map(|(left, right)| Value::Integer(operation(left, right)));
        Outcome { ty: Type::Integer, value, may_fail }
    };
    let order =
        |holds: fn(&i32, &i32) -> bool| Outcome::of_truth(integers.map(|(left, right)| holds(&left, &right)), may_fail);
    Some(match operator {
        Multiply => compute(i32::wrapping_mul),
        Divide => compute(i32::wrapping_div),
        Remainder => compute(i32::wrapping_rem),
        Add => compute(i32::wrapping_add),
        Subtract => compute(i32::wrapping_sub),
        Less => order(i32::lt),
        LessOrEqual => order(i32::le),
        Greater => order(i32::gt),
        GreaterOrEqual => order(i32::ge),
        Equal | NotEqual => {
            let is_equal = left.value.zip(right.value).map(|(left, right)| left == right);
            Outcome::of_truth(is_equal.map(|is_equal| is_equal == (operator == Equal)), may_fail)
        }
    })
}
