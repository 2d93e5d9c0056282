//! `cel.bind` and the comprehensions with two variables, as comprehensions with one, which the CEL crate can run.
//!
//! `m.all(k, v, test)` goes through the pairs of `m`, and binds `k` and `v` to the halves of each around `test`.

use cel::common::ast::{
    CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedEntryExpr, IdedExpr, ListExpr, LiteralValue, MapEntryExpr,
    MapExpr, operators as op,
};
use cel::parser::{Macro, MacroExprHelper};
use cel::{DeclarationError, Env, ParseError};

use super::macro_functions::{MERGE, PAIRS, SHARE};

const PAIR: &str = "@pair";
const RESULT: &str = "@result";

/// The parts of `range.macro(key, value, filter, body)`.
struct Loop {
    range: IdedExpr,
    key: String,
    value: String,
    filter: Option<IdedExpr>,
    body: IdedExpr,
}

type Expansion = fn(Loop) -> IdedExpr;

pub fn add_all(env: &mut Env) -> Result<(), DeclarationError> {
    let macros: [(&str, &[usize], Expansion); 7] = [
        ("all", &[3], all),
        ("exists", &[3], exists),
        ("existsOne", &[3], exists_one),
        ("exists_one", &[3], exists_one),
        ("transformList", &[3, 4], transform_list),
        ("transformMap", &[3, 4], transform_map),
        ("transformMapEntry", &[3, 4], transform_map_entry),
    ];
    for (name, argument_counts, expand) in macros {
        for count in argument_counts {
            env.add_macro(Macro::receiver(name, *count, move |helper, target, arguments| {
                Loop::take(helper, target, arguments).map(|parts| Some(expand(parts)))
            }))?;
        }
    }
    env.add_macro(Macro::receiver("bind", 3, |helper, target, arguments| {
        if !matches!(target, Some(IdedExpr { expr: Expr::Ident(name), .. }) if name == "cel") {
            return Ok(None);
        }
        let name = name_in(helper, &arguments[0])?;
        let value = call(SHARE, [std::mem::take(&mut arguments[1])]);
        Ok(Some(bind(&name, value, std::mem::take(&mut arguments[2]))))
    }))
}

fn name_in(helper: &MacroExprHelper<'_>, argument: &IdedExpr) -> Result<String, ParseError> {
    match &argument.expr {
        Expr::Ident(name) if !name.starts_with('.') => Ok(name.clone()),
        _ => Err(helper.new_error(argument.id, "a variable must be a simple name")),
    }
}

impl Loop {
    fn take(
        helper: &MacroExprHelper<'_>,
        target: &mut Option<IdedExpr>,
        arguments: &mut Vec<IdedExpr>,
    ) -> Result<Self, ParseError> {
        let key = name_in(helper, &arguments[0])?;
        let value = name_in(helper, &arguments[1])?;
        if key == value {
            return Err(helper.new_error(arguments[1].id, format!("both variables are called `{key}`; rename one")));
        }
        let mut rest = arguments.split_off(2);
        let body = rest.pop().unwrap_or_default();
        Ok(Self { range: target.take().unwrap_or_default(), key, value, filter: rest.pop(), body })
    }

    /// Makes the comprehension. `step` gets the body, and gives the next result, unless the filter is false.
    fn fold(
        self,
        start: IdedExpr,
        goes_on: IdedExpr,
        step: impl FnOnce(IdedExpr) -> IdedExpr,
        result: IdedExpr,
    ) -> IdedExpr {
        let half = |place| call(op::INDEX, [name(PAIR), integer(place)]);
        let with_variables = |inner| bind(&self.key, half(0), bind(&self.value, half(1), inner));
        let mut step = step(with_variables(self.body));
        if let Some(filter) = self.filter {
            step = call(op::CONDITIONAL, [with_variables(filter), step, name(RESULT)]);
        }
        node(Expr::Comprehension(Box::new(ComprehensionExpr {
            iter_range: call(PAIRS, [self.range]),
            iter_var: PAIR.to_owned(),
            iter_var2: None,
            accu_var: RESULT.to_owned(),
            accu_init: start,
            loop_cond: goes_on,
            loop_step: step,
            result,
        })))
    }
}

fn all(parts: Loop) -> IdedExpr {
    let goes_on = call(op::NOT_STRICTLY_FALSE, [name(RESULT)]);
    parts.fold(boolean(true), goes_on, |test| call(op::LOGICAL_AND, [name(RESULT), test]), name(RESULT))
}

fn exists(parts: Loop) -> IdedExpr {
    let goes_on = call(op::NOT_STRICTLY_FALSE, [call(op::LOGICAL_NOT, [name(RESULT)])]);
    parts.fold(boolean(false), goes_on, |test| call(op::LOGICAL_OR, [name(RESULT), test]), name(RESULT))
}

fn exists_one(parts: Loop) -> IdedExpr {
    let count = |test| call(op::CONDITIONAL, [test, call(op::ADD, [name(RESULT), integer(1)]), name(RESULT)]);
    parts.fold(integer(0), boolean(true), count, call(op::EQUALS, [name(RESULT), integer(1)]))
}

fn transform_list(parts: Loop) -> IdedExpr {
    parts.fold(list(vec![]), boolean(true), |member| call(op::ADD, [name(RESULT), list(vec![member])]), name(RESULT))
}

fn transform_map(parts: Loop) -> IdedExpr {
    let entry = EntryExpr::MapEntry(MapEntryExpr { key: name(&parts.key), value: parts.body, optional: false });
    let body = node(Expr::Map(MapExpr { entries: vec![IdedEntryExpr { id: 0, expr: entry }] }));
    transform_map_entry(Loop { body, ..parts })
}

fn transform_map_entry(parts: Loop) -> IdedExpr {
    call(MERGE, [transform_list(parts)])
}

/// A comprehension over nothing, whose accumulator is the variable.
fn bind(variable: &str, value: IdedExpr, body: IdedExpr) -> IdedExpr {
    node(Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: list(vec![]),
        iter_var: PAIR.to_owned(),
        iter_var2: None,
        accu_var: variable.to_owned(),
        accu_init: value,
        loop_cond: boolean(false),
        loop_step: boolean(false),
        result: body,
    })))
}

/// Whether the comprehension is one that `bind` has made.
pub fn is_binding(comprehension: &ComprehensionExpr) -> bool {
    comprehension.iter_var == PAIR && comprehension.accu_var != RESULT
}

fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

fn name(name: &str) -> IdedExpr {
    node(Expr::Ident(name.to_owned()))
}

fn boolean(truth: bool) -> IdedExpr {
    node(Expr::Literal(LiteralValue::Boolean(truth.into())))
}

fn integer(number: i64) -> IdedExpr {
    node(Expr::Literal(LiteralValue::Int(number.into())))
}

fn list(members: Vec<IdedExpr>) -> IdedExpr {
    node(Expr::List(ListExpr::new(members)))
}

fn call<const N: usize>(function: &str, arguments: [IdedExpr; N]) -> IdedExpr {
    node(Expr::Call(CallExpr { func_name: function.to_owned(), target: None, args: arguments.into() }))
}
