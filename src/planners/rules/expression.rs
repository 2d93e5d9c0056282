//! Compiling a CEL expression. CEL here has no type checker, so names are checked at load and types when it runs.

use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, LiteralValue};
use cel::{Context, Env, ExecutionError, extensions};

use crate::object::{Kind, KindSpec};
use crate::panics;
use crate::settings::Flaw;

/// Wraps whatever a comprehension ranges over. It puts a map's keys in order, and counts the work.
pub const RANGE: &str = "@range";
pub const LOOKUP: &str = "lookup";
pub const SHORTEN: &str = "shorten";
const PARSER_STACK: usize = 64 << 20;

pub static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    for extension in [extensions::strings, extensions::lists, extensions::math, extensions::encoders] {
        env.add_extension(extension).expect("the library's own extensions do not conflict");
    }
    Arc::new(env)
});

/// What an expression may refer to, besides `object` and `namespaceObject`.
#[derive(Clone, Copy)]
pub struct Vocabulary<'a> {
    pub has_item: bool,
    pub lookups: &'a [KindSpec],
}

pub struct Expression {
    pub source: String,
    pub tree: IdedExpr,
    pub needs_namespace: bool,
}

impl Expression {
    pub fn compile(source: &str, vocabulary: Vocabulary<'_>) -> Result<Self, Flaw> {
        let source = source.trim();
        let near = source.lines().next().unwrap_or_default().to_owned();
        let flaw = |cause: String| Flaw { line: 0, near: near.clone(), message: format!("{cause}, in `{source}`") };
        let mut tree = parse(source).map_err(flaw)?;
        let mut bound = vec!["object".to_owned(), "namespaceObject".to_owned()];
        bound.extend(vocabulary.has_item.then(|| "item".to_owned()));
        prepare(&mut tree, &mut bound, vocabulary).map_err(flaw)?;
        Ok(Self { needs_namespace: tree.references().has_variable("namespaceObject"), source: source.to_owned(), tree })
    }

    /// For `when` and `forEach`, where `${…}` around the whole is allowed and not needed.
    pub fn compile_bare(source: &str, vocabulary: Vocabulary<'_>) -> Result<Self, Flaw> {
        let inside = source.trim().strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        Self::compile(inside.unwrap_or(source), vocabulary)
    }
}

/// The library's parser takes far more stack for each bracket than a thread has, before its own limit on depth.
fn parse(source: &str) -> Result<IdedExpr, String> {
    let first_error =
        |errors: cel::ParseErrors| errors.errors.into_iter().next().map(|error| error.msg).unwrap_or_default();
    let parse = || {
        let program = panics::contain(|| ENV.compile(source)).ok_or("not valid CEL")?;
        let cause = |errors| first_error(errors).split(" expecting ").next().unwrap_or_default().to_owned();
        program.map(|program| program.expression().clone()).map_err(cause)
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, parse);
        thread.map_err(|error| error.to_string())?.join().unwrap_or_else(|_| Err("not valid CEL".to_owned()))
    })
}

/// Checks every name, and wraps every comprehension's range.
fn prepare(node: &mut IdedExpr, bound: &mut Vec<String>, vocabulary: Vocabulary<'_>) -> Result<(), String> {
    let children: Vec<&mut IdedExpr> = match &mut node.expr {
        Expr::Ident(name) if bound.contains(name) || is_known(Expr::Ident(name.clone())) => Vec::new(),
        Expr::Ident(name) if name == "item" => {
            return Err("`item` exists only in the objects of a rule with forEach".to_owned());
        }
        Expr::Ident(name) => return Err(format!("unknown variable `{name}`; use object, namespaceObject or item")),
        Expr::Call(call) => {
            // In `base64.encode(x)`, the target is a part of the function's name.
            let is_qualified = matches!(call.target.as_deref(), Some(IdedExpr { expr: Expr::Ident(name), .. })
                if !bound.contains(name) && ["base64", "lists", "math", "optional", "strings"].contains(&name.as_str()));
            check_call(call, is_qualified, vocabulary)?;
            call.target.as_deref_mut().filter(|_| !is_qualified).into_iter().chain(&mut call.args).collect()
        }
        Expr::Comprehension(comprehension) => {
            prepare(&mut comprehension.iter_range, bound, vocabulary)?;
            let range = std::mem::take(&mut comprehension.iter_range);
            comprehension.iter_range.expr =
                Expr::Call(CallExpr { func_name: RANGE.to_owned(), target: None, args: vec![range] });
            let outer = bound.len();
            bound.extend(
                [&comprehension.iter_var, &comprehension.accu_var].into_iter().chain(&comprehension.iter_var2).cloned(),
            );
            let parts = [
                &mut comprehension.accu_init,
                &mut comprehension.loop_cond,
                &mut comprehension.loop_step,
                &mut comprehension.result,
            ];
            parts.into_iter().try_for_each(|part| prepare(part, bound, vocabulary))?;
            bound.truncate(outer);
            Vec::new()
        }
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => {
            let entries = map
                .entries
                .iter_mut()
                .filter_map(|entry| if let EntryExpr::MapEntry(entry) = &mut entry.expr { Some(entry) } else { None });
            entries.flat_map(|entry| [&mut entry.key, &mut entry.value]).collect()
        }
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Struct(_) => return Err("message literals are not supported; use a map".to_owned()),
        Expr::Literal(_) | Expr::Unspecified => Vec::new(),
    };
    children.into_iter().try_for_each(|child| prepare(child, bound, vocabulary))
}

fn check_call(call: &CallExpr, is_qualified: bool, vocabulary: Vocabulary<'_>) -> Result<(), String> {
    let name = call.func_name.as_str();
    if name == LOOKUP {
        let literal = |index: usize| match call.args.get(index).map(|argument| &argument.expr) {
            Some(Expr::Literal(LiteralValue::String(text))) if matches!(call.args.len(), 3 | 4) => {
                Ok(text.inner().to_owned())
            }
            _ => {
                Err("call it as lookup('v1', 'ConfigMap', namespace, name), or without the name for a list".to_owned())
            }
        };
        let kind = Kind::new(&literal(0)?, &literal(1)?);
        let is_declared =
            vocabulary.lookups.iter().any(|spec| spec.kind == kind && spec.kind.version() == kind.version());
        let spelled = format!("{}.{}", kind.plural(), kind.group());
        let advice = || {
            format!(
                "{kind} is not declared; add `lookups: [{}/{}]` to the rule",
                spelled.trim_end_matches('.'),
                kind.version()
            )
        };
        return if is_declared { Ok(()) } else { Err(advice()) };
    }
    // The library does not list its functions, but tells an unknown one from a wrong argument.
    let null = || IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::Null) };
    let target = call.target.as_ref().map(|target| if is_qualified { target.clone() } else { Box::new(null()) });
    let probe =
        CallExpr { func_name: call.func_name.clone(), target, args: call.args.iter().map(|_| null()).collect() };
    let is_operator = !name.starts_with(|c: char| c.is_ascii_alphabetic());
    if is_operator || name == SHORTEN || is_known(Expr::Call(probe)) {
        Ok(())
    } else {
        Err(format!("unknown function `{name}`"))
    }
}

fn is_known(expr: Expr) -> bool {
    let outcome = panics::contain(|| Context::with_env(ENV.clone()).resolve(&IdedExpr { id: 0, expr }));
    !matches!(outcome, Some(Err(ExecutionError::UndeclaredReference(_))))
}
