//! Compiling a CEL expression. CEL here has no type checker, so names are checked at load and types when it runs.

use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, LiteralValue};
use cel::{Context, Env, ExecutionError, extensions};

use super::metering::{ConstantRegexes, add_meters};
use crate::object::{Kind, KindSpec};
use crate::panics;
use crate::settings::Flaw;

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
pub struct Declarations<'a> {
    pub has_item: bool,
    pub lookups: &'a [KindSpec],
}

pub struct Expression {
    pub source: String,
    pub tree: IdedExpr,
    pub needs_namespace: bool,
    pub regexes: Arc<ConstantRegexes>,
    /// What it costs to evaluate, without what `tree` charges as it runs.
    pub fixed_work: usize,
}

impl Expression {
    pub fn compile(source: &str, declared: Declarations<'_>) -> Result<Self, Flaw> {
        let source = source.trim();
        let near = source.lines().next().unwrap_or_default().to_owned();
        let flaw = |cause: String| Flaw { line: 0, near: near.clone(), message: format!("{cause}, in `{source}`") };
        let mut tree = parse(source).map_err(flaw)?;
        let mut bound = vec!["object".to_owned(), "namespaceObject".to_owned()];
        if declared.has_item {
            bound.push("item".to_owned());
        }
        prepare(&mut tree, &mut bound, declared).map_err(flaw)?;
        let needs_namespace = tree.references().has_variable("namespaceObject");
        let mut regexes = ConstantRegexes::new();
        let fixed_work = add_meters(&mut tree, &mut regexes);
        Ok(Self { needs_namespace, source: source.to_owned(), tree, regexes: Arc::new(regexes), fixed_work })
    }

    /// Compiles a `when` or a `forEach`, where `${…}` around the whole is allowed and not needed.
    pub fn compile_bare(source: &str, declared: Declarations<'_>) -> Result<Self, Flaw> {
        let inside = source.trim().strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        Self::compile(inside.unwrap_or(source), declared)
    }
}

/// Parses on a thread with a large stack. The library's parser takes so much stack for each bracket that an
/// ordinary thread runs out before the parser's own limit on depth.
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

/// Checks every name. A function's whole name, such as `base64.encode`, is put into its call.
fn prepare(node: &mut IdedExpr, bound: &mut Vec<String>, declared: Declarations<'_>) -> Result<(), String> {
    let children: Vec<&mut IdedExpr> = match &mut node.expr {
        Expr::Ident(name) if bound.contains(name) || is_known(Expr::Ident(name.clone())) => Vec::new(),
        Expr::Ident(name) if name == "item" => {
            return Err("`item` exists only in the objects of a rule with forEach".to_owned());
        }
        Expr::Ident(name) => return Err(format!("unknown variable `{name}`; use object, namespaceObject or item")),
        Expr::Call(call) => {
            let is_qualified = is_qualified(call, bound);
            check_call(call, is_qualified, declared)?;
            if let Some(Expr::Ident(prefix)) = call.target.take_if(|_| is_qualified).map(|target| target.expr) {
                call.func_name = format!("{prefix}.{}", call.func_name);
            }
            call.target.as_deref_mut().into_iter().chain(&mut call.args).collect()
        }
        Expr::Comprehension(comprehension) => return prepare_comprehension(comprehension, bound, declared),
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => {
            let mut children = Vec::new();
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    children.extend([&mut entry.key, &mut entry.value]);
                }
            }
            children
        }
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Struct(_) => return Err("message literals are not supported; use a map".to_owned()),
        Expr::Literal(_) | Expr::Unspecified => Vec::new(),
    };
    for child in children {
        prepare(child, bound, declared)?;
    }
    Ok(())
}

/// Checks the range, and then the other parts with the comprehension's own variables bound.
fn prepare_comprehension(
    comprehension: &mut ComprehensionExpr,
    bound: &mut Vec<String>,
    declared: Declarations<'_>,
) -> Result<(), String> {
    prepare(&mut comprehension.iter_range, bound, declared)?;
    let bound_outside = bound.len();
    bound.push(comprehension.iter_var.clone());
    bound.push(comprehension.accu_var.clone());
    if let Some(second) = &comprehension.iter_var2 {
        bound.push(second.clone());
    }
    prepare(&mut comprehension.accu_init, bound, declared)?;
    prepare(&mut comprehension.loop_cond, bound, declared)?;
    prepare(&mut comprehension.loop_step, bound, declared)?;
    prepare(&mut comprehension.result, bound, declared)?;
    bound.truncate(bound_outside);
    Ok(())
}

/// Whether the call's target is a part of the function's name, as in `base64.encode(x)`.
fn is_qualified(call: &CallExpr, bound: &[String]) -> bool {
    let Some(IdedExpr { expr: Expr::Ident(name), .. }) = call.target.as_deref() else { return false };
    !bound.contains(name) && ["base64", "lists", "math", "optional", "strings"].contains(&name.as_str())
}

/// Checks that a `lookup` spells out its kind, and that the rule declares that kind.
fn check_lookup(call: &CallExpr, declared: Declarations<'_>) -> Result<(), String> {
    let literal = |index: usize| match call.args.get(index).map(|argument| &argument.expr) {
        Some(Expr::Literal(LiteralValue::String(text))) if matches!(call.args.len(), 3 | 4) => {
            Ok(text.inner().to_owned())
        }
        _ => Err("call it as lookup('v1', 'ConfigMap', namespace, name), or without the name for a list".to_owned()),
    };
    let kind = Kind::new(&literal(0)?, &literal(1)?);
    let version = kind.version();
    if declared.lookups.iter().any(|spec| spec.kind == kind && spec.kind.version() == version) {
        return Ok(());
    }
    let resource = format!("{}.{}", kind.plural(), kind.group());
    let resource = resource.trim_end_matches('.');
    Err(format!("{kind} is not declared; add `lookups: [{resource}/{version}]` to the rule"))
}

fn check_call(call: &CallExpr, is_qualified: bool, declared: Declarations<'_>) -> Result<(), String> {
    let name = call.func_name.as_str();
    if name == LOOKUP {
        return check_lookup(call, declared);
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

/// Whether the library itself knows the variable or function. It is asked by evaluating the expression.
fn is_known(expr: Expr) -> bool {
    let outcome = panics::contain(|| Context::with_env(ENV.clone()).resolve(&IdedExpr { id: 0, expr }));
    !matches!(outcome, Some(Err(ExecutionError::UndeclaredReference(_))))
}
