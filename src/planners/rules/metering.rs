//! Rewrites a checked expression so that it pays for its work as it runs. The library has no budget of its own.
//!
//! Each operand whose size decides what an operation costs is wrapped in a call that charges for it. `functions`
//! implements the calls, whose names no rule can spell.

use std::sync::Arc;

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators};
use regex_automata::meta::Regex;

use super::budget::BYTES_PER_UNIT;
use super::library::macro_functions::SHARE;
use super::library::macros::is_binding;
use super::library::regex::ConstantRegexes;
use super::library::{self, LIBRARY};

/// `@range(range, work of one iteration)` wraps whatever a comprehension ranges over.
pub const RANGE: &str = "@range";
/// `@guarded(name, target, arguments…)` stands for a call that can cost far more than its operands weigh.
pub const GUARDED: &str = "@guarded";
/// `@add(left, right)` stands for `left + right`, whose error quotes both operands whole.
pub const ADD: &str = "@add";
const GUARDED_NAMES: [&str; 7] = ["distinct", "flatten", "indexOf", "join", "lastIndexOf", "matches", "replace"];
/// These make far more values than their operands weigh, so their result is charged.
const EXPANDING_NAMES: [&str; 2] = ["lists.range", "split"];
/// What evaluating one node of an expression costs.
const NODE_WORK: usize = 4;

/// What an operation does with an operand.
#[derive(Clone, Copy, strum::IntoStaticStr, strum::EnumIter)]
pub enum Use {
    /// It goes through the text or the list, and may make a new one.
    #[strum(serialize = "@copied")]
    Copied,
    #[strum(serialize = "@compared")]
    Compared,
    /// It is to the right of `in`.
    #[strum(serialize = "@searched")]
    Searched,
    /// It is gone through only if it is a text.
    #[strum(serialize = "@measured")]
    Measured,
    /// All that is inside it may be written out.
    #[strum(serialize = "@written")]
    Written,
}

/// Returns the work of evaluating the node once, without what its calls will charge.
pub fn add_meters(node: &mut IdedExpr, regexes: &mut ConstantRegexes) -> usize {
    let inside = match &mut node.expr {
        Expr::Call(call) => meter_call(call, regexes),
        Expr::Comprehension(comprehension) => meter_comprehension(comprehension, regexes),
        Expr::List(list) => {
            list.elements.iter_mut().map(|element| meter_operand(element, Some(Use::Copied), regexes)).sum()
        }
        Expr::Map(map) => {
            let mut work = 0;
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    work += meter_operand(&mut entry.key, Some(Use::Copied), regexes);
                    work += meter_operand(&mut entry.value, Some(Use::Copied), regexes);
                }
            }
            work
        }
        Expr::Select(select) => add_meters(&mut select.operand, regexes),
        Expr::Literal(LiteralValue::String(text)) => text.inner().len() / BYTES_PER_UNIT,
        Expr::Literal(_) | Expr::Ident(_) | Expr::Struct(_) | Expr::Unspecified => 0,
    };
    if matches!(&node.expr, Expr::Call(call) if EXPANDING_NAMES.contains(&call.func_name.as_str())) {
        wrap(node, Use::Copied.into(), None);
    }
    NODE_WORK + inside
}

fn meter_operand(operand: &mut IdedExpr, usage: Option<Use>, regexes: &mut ConstantRegexes) -> usize {
    let work = add_meters(operand, regexes);
    // The library is quick with `accumulator + [member]` only in that very shape. A literal's members pay for it.
    let is_exempt = match &operand.expr {
        Expr::Ident(_) => is_accumulator(operand),
        Expr::List(_) | Expr::Map(_) => matches!(usage, Some(Use::Copied)),
        expr => matches!(expr, Expr::Literal(_)),
    };
    if let Some(usage) = usage
        && !is_exempt
    {
        wrap(operand, usage.into(), None);
    }
    work
}

fn is_accumulator(node: &IdedExpr) -> bool {
    matches!(&node.expr, Expr::Ident(name) if name.starts_with('@'))
}

fn wrap(node: &mut IdedExpr, function: &str, second_argument: Option<IdedExpr>) {
    let args = [std::mem::take(node)].into_iter().chain(second_argument).collect();
    node.expr = Expr::Call(CallExpr { func_name: function.to_owned(), target: None, args });
}

fn literal(value: LiteralValue) -> IdedExpr {
    IdedExpr { id: 0, expr: Expr::Literal(value) }
}

fn meter_comprehension(comprehension: &mut ComprehensionExpr, regexes: &mut ConstantRegexes) -> usize {
    if is_binding(comprehension) {
        // The value is shared, so only the result can cost anything to copy.
        return add_meters(&mut comprehension.accu_init, regexes)
            + meter_operand(&mut comprehension.result, Some(Use::Copied), regexes);
    }
    let for_each =
        add_meters(&mut comprehension.loop_cond, regexes) + add_meters(&mut comprehension.loop_step, regexes);
    let once = add_meters(&mut comprehension.iter_range, regexes)
        + meter_operand(&mut comprehension.accu_init, Some(Use::Copied), regexes)
        + add_meters(&mut comprehension.result, regexes);
    wrap(&mut comprehension.iter_range, RANGE, Some(literal(LiteralValue::Int((for_each as i64).into()))));
    once
}

fn meter_call(call: &mut CallExpr, regexes: &mut ConstantRegexes) -> usize {
    let has_literal = call.args.iter().any(|argument| matches!(argument.expr, Expr::Literal(_)));
    let name = call.func_name.as_str();
    let mut work = 0;
    for (place, operand) in call.target.as_deref_mut().into_iter().chain(&mut call.args).enumerate() {
        work += meter_operand(operand, use_of(name, place, has_literal), regexes);
    }
    let pattern = match name {
        "matches" => call.args.last(),
        "find" | "findAll" => call.args.first(),
        _ => None,
    };
    if let Some(IdedExpr { expr: Expr::Literal(LiteralValue::String(pattern)), .. }) = pattern
        // A pattern that is not valid is an error only for a subject that comes to it.
        && let Ok(regex) = Regex::new(pattern.inner())
    {
        regexes.insert(pattern.inner().to_owned(), Arc::new(regex));
    }
    if let Some(index) = library::index_of(call) {
        redirect(call, LIBRARY, LiteralValue::Int((index as i64).into()));
    } else if GUARDED_NAMES.contains(&name) && (call.target.is_some() || name == "matches") {
        let name = LiteralValue::String(name.to_owned().into());
        redirect(call, GUARDED, name);
    } else if name == operators::ADD && !is_accumulator(&call.args[0]) {
        call.func_name = ADD.to_owned();
    }
    work
}

/// Turns `target.f(arguments…)` into `function(first, target, arguments…)`.
fn redirect(call: &mut CallExpr, function: &str, first: LiteralValue) {
    call.func_name = function.to_owned();
    let target = call.target.take().map(|target| *target);
    call.args.splice(..0, [literal(first)].into_iter().chain(target));
}

/// What a call does with its operand in this place, if that can cost anything. The target comes first.
fn use_of(function: &str, place: usize, has_literal: bool) -> Option<Use> {
    use operators as op;
    match (function, place) {
        (op::CONDITIONAL | op::LOGICAL_AND | op::LOGICAL_OR | op::LOGICAL_NOT | op::NOT_STRICTLY_FALSE, _) => None,
        (op::INDEX | op::OPT_INDEX | op::OPT_SELECT, 0) | ("hasValue" | "value" | "or" | "orValue" | "type", _) => None,
        // A comparison ends with the shorter of its operands.
        (op::EQUALS | op::NOT_EQUALS | op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS, _) => {
            (place == 1 && !has_literal).then_some(Use::Compared)
        }
        (SHARE, _) => None,
        (op::IN, 1) => Some(Use::Searched),
        ("size" | "startsWith" | "endsWith", _) => Some(Use::Measured),
        // An operand of the wrong type is written into the error.
        (op::SUBSTRACT | op::MULTIPLY | op::DIVIDE | op::MODULO | "format" | "distinct", _) => Some(Use::Written),
        _ => Some(Use::Copied),
    }
}
