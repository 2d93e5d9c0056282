//! The functions that we add to CEL: those that rules call, and those that `metering` puts in.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use cel::common::ast::{CallExpr, Expr, IdedExpr};
use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelNull, CelString, CelUInt};
use cel::common::value::{CowVal, Val};
use cel::{Context, ExecutionError, FunctionContext, Value as Cel};
use foldhash::fast::RandomState;
use parking_lot::Mutex;
use strum::IntoEnumIterator;

use super::budget::{BYTES_PER_UNIT, Budget, COMPARISONS_PER_UNIT, VALUE_WEIGHT, outer_weight, whole_weight};
use super::expression::{LOOKUP, SHORTEN};
use super::library::regex::{ConstantRegexes, OtherRegexes, is_match};
use super::library::variables::{self, VARIABLE};
use super::library::{self, LIBRARY};
use super::metering::{ADD, GUARDED, RANGE, Use};
use super::scope::Scope;
use crate::object::name;

pub const MAX_LOOKUPS: usize = 500;

/// The arguments of a `lookup`.
pub type LookupArguments = Vec<String>;
pub type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;
type Implementation = for<'b, 'v> fn(&CallState, &mut FunctionContext<'b, 'v>) -> Outcome<'b, 'v>;
type Function = Box<dyn for<'b, 'v> Fn(&mut FunctionContext<'b, 'v>) -> Outcome<'b, 'v> + Send + Sync>;

/// What the evaluator shares with the functions, for one subject.
#[derive(Default)]
pub struct CallState {
    pub budget: Budget,
    pub scope: Arc<Scope>,
    pub variables: Mutex<variables::Evaluated>,
    pub lookups: Mutex<Lookups>,
    /// Those of the expression that is running.
    pub constant_regexes: Mutex<Arc<ConstantRegexes>>,
    pub other_regexes: Mutex<OtherRegexes>,
}

impl CallState {
    pub fn new(scope: &Arc<Scope>) -> Self {
        Self { scope: scope.clone(), ..Self::default() }
    }
}

/// A function cannot borrow the view, so `lookup` notes what it lacks, and the expression is run again with the answers.
#[derive(Default)]
pub struct Lookups {
    pub answers: HashMap<LookupArguments, Box<dyn Val>>,
    pub unanswered: Vec<LookupArguments>,
}

pub fn add_all(context: &mut Context<'_, '_>, state: &Arc<CallState>) {
    let mut added = vec![context.add_function(SHORTEN, shorten)];
    let implementations: [(&str, Implementation); 6] = [
        (RANGE, count_range),
        (ADD, add),
        (LOOKUP, look_up),
        (GUARDED, call_guarded),
        (VARIABLE, variables::read),
        (LIBRARY, library::call),
    ];
    for (name, implementation) in implementations {
        let state = state.clone();
        let function: Function = Box::new(move |call| implementation(&state, call));
        added.push(context.add_function(name, function));
    }
    for usage in Use::iter() {
        let state = state.clone();
        let function: Function = Box::new(move |call| {
            let operand = call.args.swap_remove(0);
            state.budget.charge(work_of(usage, operand.as_ref()));
            Ok(operand)
        });
        added.push(context.add_function(usage.into(), function));
    }
    debug_assert!(added.iter().all(Result::is_ok));
}

fn text_of(value: &dyn Val) -> Option<&str> {
    value.downcast_ref::<CelString<'_>>().map(CelString::inner)
}

fn work_of(usage: Use, operand: &dyn Val) -> usize {
    match usage {
        Use::Copied => outer_weight(operand),
        Use::Written => whole_weight(operand),
        Use::Searched if operand.downcast_ref::<CelMap<'_>>().is_some() => 0,
        Use::Measured if text_of(operand).is_none() => 0,
        Use::Compared | Use::Searched | Use::Measured => whole_weight(operand) / COMPARISONS_PER_UNIT,
    }
}

/// Charges for a comprehension's iterations, and turns a map into its sorted keys.
fn count_range<'b, 'v>(state: &CallState, call: &mut FunctionContext<'b, 'v>) -> Outcome<'b, 'v> {
    let mut range = call.args.swap_remove(0);
    let for_each = call.args[0].downcast_ref::<CelInt>().map_or(0, |work| *work.inner() as usize);
    if let Some(map) = range.downcast_ref::<CelMap<'_>>() {
        let mut keys: Vec<_> = map.inner().keys().collect();
        keys.sort();
        let keys: Vec<Box<dyn Val + 'v>> = keys.into_iter().map(|key| key.inner().clone_as_boxed()).collect();
        range = CowVal::owned(CelList::from(keys));
    }
    let count = range.downcast_ref::<CelList<'_>>().map_or(1, |list| list.inner().len().max(1));
    state.budget.charge_iterations(count, for_each);
    state.budget.charge(outer_weight(range.as_ref()));
    Ok(range)
}

fn add<'b, 'v>(state: &CallState, call: &mut FunctionContext<'b, 'v>) -> Outcome<'b, 'v> {
    let left = call.args[0].as_ref();
    let right = call.args[1].as_ref();
    if left.as_adder().is_none() || left.get_type().kind() != right.get_type().kind() {
        state.budget.charge(whole_weight(left) + whole_weight(right));
    }
    match left.as_adder() {
        Some(adder) => Ok(CowVal::Owned(adder.add(right)?.into_owned())),
        None => Err(ExecutionError::UnsupportedBinaryOperator("add", left.try_into()?, right.try_into()?)),
    }
}

/// Gives the answer if it is known, and otherwise notes the question.
fn look_up<'b, 'v>(state: &CallState, call: &mut FunctionContext<'b, 'v>) -> Outcome<'b, 'v> {
    let question: Option<LookupArguments> =
        call.args.iter().map(|argument| text_of(argument.as_ref()).map(str::to_owned)).collect();
    let question = question.ok_or_else(|| ExecutionError::function_error(LOOKUP, "its arguments must be strings"))?;
    let mut lookups = state.lookups.lock();
    if let Some(answer) = lookups.answers.get(&question) {
        return Ok(CowVal::Owned(answer.clone_as_boxed()));
    }
    if lookups.unanswered.len() <= MAX_LOOKUPS && !lookups.unanswered.contains(&question) {
        lookups.unanswered.push(question);
    }
    // Going on with null finds the expression's other questions in the same run.
    Ok(CowVal::owned(CelNull))
}

fn shorten(text: Arc<String>, limit: i64) -> Result<Cel, ExecutionError> {
    match usize::try_from(limit) {
        Ok(limit @ 16..) => Ok(Cel::from(name::shorten(&text, limit))),
        _ => Err(ExecutionError::function_error(SHORTEN, "the limit must be 16 or more")),
    }
}

/// Charges beforehand for what the library's function will do, or does it in a cheaper way.
fn call_guarded<'b, 'v>(state: &CallState, call: &mut FunctionContext<'b, 'v>) -> Outcome<'b, 'v> {
    let name = text_of(call.args.remove(0).as_ref()).unwrap_or_default().to_owned();
    let texts: Vec<Option<&str>> = call.args.iter().map(|operand| text_of(operand.as_ref())).collect();
    let list = call.args.first().and_then(|target| target.downcast_ref::<CelList<'_>>());
    let work = match (name.as_str(), &texts[..], list) {
        ("matches", [Some(text), Some(pattern)], _) => {
            return Ok(CowVal::owned(CelBool::from(is_match(state, text, pattern)?)));
        }
        ("distinct", [_], Some(list)) => return Ok(CowVal::owned(distinct(&state.budget, list))),
        ("indexOf" | "lastIndexOf", [_, _], Some(list)) => {
            let members = list.inner().iter();
            let wanted = call.args[1].as_ref();
            let index = if name == "indexOf" {
                library::position(&state.budget, members, wanted)
            } else {
                library::position(&state.budget, members.rev(), wanted).map(|skipped| list.inner().len() - 1 - skipped)
            };
            return Ok(CowVal::owned(CelInt::from(index.map_or(-1, |index| index as i64))));
        }
        ("flatten", _, Some(list)) => {
            let depth = call.args.get(1).and_then(|depth| depth.downcast_ref::<CelInt>());
            charge_flattening(&state.budget, list, depth.map_or(1, |depth| *depth.inner()));
            0
        }
        ("join", [_, Some(separator)], Some(list)) => {
            whole_weight(list) + list.inner().len().saturating_mul(separator.len()) / BYTES_PER_UNIT
        }
        ("join", _, Some(list)) => whole_weight(list),
        ("replace", [Some(text), Some(old), Some(new), ..], _) => {
            let limit =
                call.args.get(3).and_then(|limit| usize::try_from(*limit.downcast_ref::<CelInt>()?.inner()).ok());
            let count = text.matches(old).take(limit.unwrap_or(usize::MAX)).count();
            count + count.saturating_mul(new.len()) / BYTES_PER_UNIT
        }
        ("indexOf" | "lastIndexOf", [Some(text), Some(wanted), ..], _) => {
            text.len().saturating_mul(1 + wanted.len() / COMPARISONS_PER_UNIT) / BYTES_PER_UNIT
        }
        _ => 0,
    };
    state.budget.charge(work);
    call_library(name, call)
}

/// Calls the library's member function with the call's operands.
fn call_library<'b, 'v>(name: String, call: &mut FunctionContext<'b, 'v>) -> Outcome<'b, 'v> {
    let mut scope = call.ptx.new_inner_scope();
    let mut variables = Vec::new();
    for (place, operand) in call.args.drain(..).enumerate() {
        let variable = format!("@{place}");
        scope.add_variable_as_val(&variable, operand.into_owned());
        variables.push(IdedExpr { id: 0, expr: Expr::Ident(variable) });
    }
    let mut variables = variables.into_iter();
    let target = variables.next().map(Box::new);
    let expression =
        IdedExpr { id: 0, expr: Expr::Call(CallExpr { func_name: name, target, args: variables.collect() }) };
    Cel::resolve_val(&expression, &scope).map(|result| CowVal::Owned(result.into_owned()))
}

/// Charges for each member that `flatten` will visit. Lists that are held by reference can hold far more than they cost.
fn charge_flattening(budget: &Budget, list: &CelList<'_>, depth: i64) {
    budget.charge(outer_weight(list));
    if depth > 0 {
        for inner in list.inner().iter().filter_map(|member| member.downcast_ref::<CelList<'_>>()) {
            charge_flattening(budget, inner, depth - 1);
        }
    }
}

/// The library compares each member with every other. This compares only those with the same digest.
fn distinct<'v>(budget: &Budget, list: &CelList<'v>) -> CelList<'v> {
    let hasher = RandomState::default();
    let mut by_digest: HashMap<u64, Vec<&dyn Val>> = HashMap::new();
    let mut unique = Vec::new();
    for member in list.inner() {
        let alike = by_digest.entry(digest(&hasher, member.as_ref())).or_default();
        budget.charge(VALUE_WEIGHT + alike.len() * whole_weight(member.as_ref()) / COMPARISONS_PER_UNIT);
        if !alike.iter().any(|other| member.equals(*other)) {
            alike.push(member.as_ref());
            unique.push(member.clone());
        }
    }
    CelList::from(unique)
}

/// Equal values have equal digests. In CEL, `1`, `1u` and `1.0` are equal.
fn digest(hasher: &RandomState, value: &dyn Val) -> u64 {
    let number = (value.downcast_ref::<CelInt>().map(|number| *number.inner() as f64))
        .or_else(|| value.downcast_ref::<CelUInt>().map(|number| *number.inner() as f64))
        .or_else(|| value.downcast_ref::<CelDouble>().map(|number| *number.inner()));
    if let Some(number) = number {
        // Adding zero makes one of the two zeros.
        hasher.hash_one((number + 0.0).to_bits())
    } else if let Some(list) = value.downcast_ref::<CelList<'_>>() {
        list.inner().iter().fold(0, |sum, member| hasher.hash_one((sum, digest(hasher, member.as_ref()))))
    } else if let Some(map) = value.downcast_ref::<CelMap<'_>>() {
        let entries = map.inner().iter();
        let digests = entries
            .map(|(key, member)| hasher.hash_one((digest(hasher, key.inner()), digest(hasher, member.as_ref()))));
        digests.fold(0, u64::wrapping_add)
    } else {
        hasher.hash_one(text_of(value))
    }
}
