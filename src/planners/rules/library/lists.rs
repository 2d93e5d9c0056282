//! Kubernetes' functions for lists, and for lists taken as sets.

use std::cmp::Ordering;

use cel::ExecutionError;
use cel::common::types::{CelInt, Kind};
use cel::common::value::Val;

use super::{Answer, Call, Function, answer};
use crate::planners::rules::budget::{Budget, COMPARISONS_PER_UNIT, whole_weight};
use crate::planners::rules::shared::share;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::member("isSorted", 0, is_sorted),
    Function::member("sum", 0, sum),
    Function::member("min", 0, |call| extreme(call, Ordering::Less)),
    Function::member("max", 0, |call| extreme(call, Ordering::Greater)),
    Function::global("sets.contains", 2, |call| answer(contains(call, 0, 1)?)),
    Function::global("sets.equivalent", 2, |call| answer(contains(call, 0, 1)? && contains(call, 1, 0)?)),
    Function::global("sets.intersects", 2, intersects),
];

fn compare(call: &Call<'_>, left: &dyn Val, right: &dyn Val) -> Result<Ordering, ExecutionError> {
    call.budget().charge(whole_weight(right));
    let comparer = left.as_comparer().ok_or_else(|| call.wrong_type("members that have an order", left))?;
    comparer.compare(right).map_err(|_| call.error("the members cannot be compared with each other"))
}

fn is_sorted(call: &Call<'_>) -> Answer {
    for pair in call.list(0)?.windows(2) {
        if compare(call, pair[0].as_ref(), pair[1].as_ref())? == Ordering::Greater {
            return answer(false);
        }
    }
    answer(true)
}

/// The first member that no other is `beyond`.
fn extreme(call: &Call<'_>, beyond: Ordering) -> Answer {
    let members = call.list(0)?;
    let mut best = members.first().ok_or_else(|| call.error("the list is empty"))?;
    for member in members {
        if compare(call, best.as_ref(), member.as_ref())? == beyond.reverse() {
            best = member;
        }
    }
    share(best.as_ref(), call.budget())
}

fn sum(call: &Call<'_>) -> Answer {
    let members = call.list(0)?;
    let is_summable =
        |member: &dyn Val| matches!(member.get_type().kind(), Kind::Int | Kind::UInt | Kind::Double | Kind::Duration);
    let wrong_type = |member| call.wrong_type("numbers or durations", member);
    if let Some(member) = members.iter().find(|member| !is_summable(member.as_ref())) {
        return Err(wrong_type(member.as_ref()));
    }
    let Some((first, others)) = members.split_first() else { return Ok(Box::new(CelInt::from(0))) };
    let mut total = first.clone();
    for member in others {
        let adder = total.as_adder().ok_or_else(|| wrong_type(member.as_ref()))?;
        total = adder.add(member.as_ref())?.into_owned();
    }
    share(total.as_ref(), call.budget())
}

/// Finds the first of the members that equals the wanted value.
pub fn position<'a, 'v: 'a>(
    budget: &Budget,
    mut members: impl Iterator<Item = &'a Box<dyn Val + 'v>>,
    wanted: &dyn Val,
) -> Option<usize> {
    // A comparison ends with the shorter of its operands.
    let work = whole_weight(wanted).div_ceil(COMPARISONS_PER_UNIT);
    members.position(|member| {
        budget.charge(work);
        member.equals(wanted)
    })
}

/// Whether the operand in the first place has every member of the one in the second.
fn contains(call: &Call<'_>, whole: usize, part: usize) -> Result<bool, ExecutionError> {
    let whole = call.list(whole)?;
    Ok(call.list(part)?.iter().all(|member| position(call.budget(), whole.iter(), member.as_ref()).is_some()))
}

fn intersects(call: &Call<'_>) -> Answer {
    let first = call.list(0)?;
    answer(call.list(1)?.iter().any(|member| position(call.budget(), first.iter(), member.as_ref()).is_some()))
}
