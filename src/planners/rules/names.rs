//! Checks every name in a parsed expression, and replaces those that are known at load with what they stand for.

use std::collections::BTreeSet;

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators};
use cel::{Context, ExecutionError};

use super::expression::{Declarations, ENV, LOOKUP, SHORTEN};
use super::library;
use super::library::variables::VARIABLE;
use super::scope::{CLUSTER, VARIABLES, VARS};
use crate::object::Kind;
use crate::panics;

pub const UNKNOWN_VARIABLE: &str = "unknown variable";

/// What an expression depends on.
#[derive(Default)]
pub struct Resolved {
    /// The indexes of the variables that it reads.
    pub variables: BTreeSet<usize>,
    /// How deeply its evaluation nests, through the variables too.
    pub depth: usize,
    /// Whether it has `cel.bind`, or a comprehension with two variables.
    pub has_bindings: bool,
}

pub fn resolve(tree: &mut IdedExpr, declared: Declarations<'_>) -> Result<Resolved, String> {
    let mut bound = vec!["object".to_owned(), "namespaceObject".to_owned()];
    if declared.has_item {
        bound.push("item".to_owned());
    }
    if declared.has_target {
        bound.push("target".to_owned());
    }
    let mut resolver = Resolver { declared, bound, depth: 0, resolved: Resolved::default() };
    resolver.resolve(tree)?;
    Ok(resolver.resolved)
}

struct Resolver<'a> {
    declared: Declarations<'a>,
    /// The names that have a value here. They hide any other meaning.
    bound: Vec<String>,
    /// That of the node that is being resolved.
    depth: usize,
    resolved: Resolved,
}

/// The reading of a key that is spelled out, like `vars.a`, `vars['a']`, `vars.?a` or `has(vars.a)`.
struct KeyRead<'a> {
    map: &'a str,
    key: &'a str,
    may_be_absent: bool,
}

impl<'a> KeyRead<'a> {
    fn of(expr: &'a Expr) -> Option<Self> {
        let (operand, key, may_be_absent) = match expr {
            Expr::Select(select) => (&*select.operand, select.field.as_str(), select.test),
            Expr::Call(CallExpr { func_name, args, .. }) => match (func_name.as_str(), &args[..]) {
                (
                    operator @ (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT),
                    [operand, IdedExpr { expr: Expr::Literal(LiteralValue::String(key)), .. }],
                ) => (operand, key.inner(), operator != operators::INDEX),
                _ => return None,
            },
            _ => return None,
        };
        let Expr::Ident(map) = &operand.expr else { return None };
        Some(Self { map, key, may_be_absent })
    }
}

impl Resolver<'_> {
    fn resolve(&mut self, node: &mut IdedExpr) -> Result<(), String> {
        self.depth += 1;
        self.resolved.depth = self.resolved.depth.max(self.depth);
        self.resolve_node(node)?;
        self.depth -= 1;
        Ok(())
    }

    fn resolve_node(&mut self, node: &mut IdedExpr) -> Result<(), String> {
        let scope = self.declared.scope;
        match KeyRead::of(&node.expr).filter(|read| !self.bound.iter().any(|name| name == read.map)) {
            Some(KeyRead { map: map @ (VARS | CLUSTER), key, may_be_absent }) => {
                scope.record_use(map, Some(key));
                return if may_be_absent && map == VARS { Ok(()) } else { scope.check_key(map, key) };
            }
            Some(KeyRead { map: VARIABLES, key, may_be_absent: false }) => {
                let index = scope.index_of(key)?;
                self.resolved.variables.insert(index);
                self.resolved.depth = self.resolved.depth.max(self.depth + scope.variables[index].expression.depth);
                let index = IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::Int((index as i64).into())) };
                node.expr = Expr::Call(CallExpr { func_name: VARIABLE.to_owned(), target: None, args: vec![index] });
                return Ok(());
            }
            _ => {}
        }
        let children: Vec<&mut IdedExpr> = match &mut node.expr {
            Expr::Ident(name) => return self.check_identifier(name),
            Expr::Call(call) => {
                let is_qualified = is_qualified(call, &self.bound);
                // A function's whole name, such as `base64.encode`, is put into its call.
                if let Some(Expr::Ident(prefix)) = call.target.take_if(|_| is_qualified).map(|target| target.expr) {
                    call.func_name = format!("{prefix}.{}", call.func_name);
                }
                check_call(call, self.declared)?;
                call.target.as_deref_mut().into_iter().chain(&mut call.args).collect()
            }
            Expr::Comprehension(comprehension) => return self.resolve_comprehension(comprehension),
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
            self.resolve(child)?;
        }
        Ok(())
    }

    fn check_identifier(&self, name: &String) -> Result<(), String> {
        match name.as_str() {
            _ if self.bound.contains(name) || is_known(Expr::Ident(name.clone())) => Ok(()),
            VARS | CLUSTER => {
                self.declared.scope.record_use(name, None);
                Ok(())
            }
            VARIABLES => Err("a variable is read by its name alone, as in `variables.pods`".to_owned()),
            _ if self.declared.has_target => {
                Err(format!("{UNKNOWN_VARIABLE} `{name}`; use target, object, namespaceObject, vars or cluster"))
            }
            "target" => Err("`target` exists only in a rollout's `healthy`".to_owned()),
            "item" => Err("`item` exists only in the objects of a rule with forEach".to_owned()),
            _ => Err(format!(
                "{UNKNOWN_VARIABLE} `{name}`; use object, namespaceObject, item, variables, vars or cluster"
            )),
        }
    }

    /// Checks the range, and then the other parts with the comprehension's own variables bound.
    fn resolve_comprehension(&mut self, comprehension: &mut ComprehensionExpr) -> Result<(), String> {
        self.resolved.has_bindings |= library::macros::is_binding(comprehension);
        self.resolve(&mut comprehension.iter_range)?;
        self.resolve(&mut comprehension.accu_init)?;
        let bound_outside = self.bound.len();
        self.bound.push(comprehension.iter_var.clone());
        self.bound.push(comprehension.accu_var.clone());
        self.resolve(&mut comprehension.loop_cond)?;
        self.resolve(&mut comprehension.loop_step)?;
        self.resolve(&mut comprehension.result)?;
        self.bound.truncate(bound_outside);
        Ok(())
    }
}

/// Whether the call's target is a part of the function's name, as in `base64.encode(x)`.
fn is_qualified(call: &CallExpr, bound: &[String]) -> bool {
    let Some(IdedExpr { expr: Expr::Ident(name), .. }) = call.target.as_deref() else { return false };
    !bound.contains(name)
        && ["base64", "json", "lists", "math", "optional", "sets", "strings", "yaml"].contains(&name.as_str())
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

fn check_call(call: &CallExpr, declared: Declarations<'_>) -> Result<(), String> {
    let name = call.func_name.as_str();
    if name == LOOKUP {
        return check_lookup(call, declared);
    }
    // The library does not list its functions, but tells an unknown one from a wrong argument.
    let null = || IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::Null) };
    let target = call.target.as_ref().map(|_| Box::new(null()));
    let probe =
        CallExpr { func_name: call.func_name.clone(), target, args: call.args.iter().map(|_| null()).collect() };
    let is_operator = !name.starts_with(|c: char| c.is_ascii_alphabetic());
    if is_operator || name == SHORTEN || library::index_of(call).is_some() || is_known(Expr::Call(probe)) {
        return Ok(());
    }
    match &library::forms_of(name)[..] {
        [] => Err(format!("unknown function `{name}`")),
        forms => Err(format!("call `{name}` as {}", forms.join(" or "))),
    }
}

/// Whether the library itself knows the variable or function. It is asked by evaluating the expression.
fn is_known(expr: Expr) -> bool {
    let outcome = panics::contain(|| Context::with_env(ENV.clone()).resolve(&IdedExpr { id: 0, expr }));
    !matches!(outcome, Some(Err(ExecutionError::UndeclaredReference(_))))
}
