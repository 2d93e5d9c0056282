//! Compiling a CEL expression. CEL here has no type checker, so names are checked at load and types when it runs.

use std::sync::{Arc, LazyLock};

use cel::common::ast::IdedExpr;
use cel::{Env, extensions};

use super::library::regex::ConstantRegexes;
use super::metering::add_meters;
use super::scope::Scope;
use super::{RuleFailure, library, names};
use crate::object::KindSpec;
use crate::panics;
use crate::settings::{Flaw, Located};

pub const LOOKUP: &str = "lookup";
pub const SHORTEN: &str = "shorten";
pub const ESCAPE_ADVICE: &str = "write $${ for a literal ${";
/// The parser limits the depth of the text alone. A variable is evaluated inside what reads it, on the same stack,
/// and a comprehension with two variables becomes several levels.
const MAX_DEPTH: usize = 96;
const PARSER_STACK: usize = 64 << 20;

pub static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    for extension in [extensions::strings, extensions::lists, extensions::math, extensions::encoders] {
        env.add_extension(extension).expect("the library's own extensions do not conflict");
    }
    env.add_extension(library::extension).expect("our names are not the library's");
    Arc::new(env)
});

/// What an expression may refer to, besides `object` and `namespaceObject`, and where it is written.
#[derive(Clone, Copy)]
pub struct Declarations<'a> {
    pub has_item: bool,
    pub has_target: bool,
    pub lookups: &'a [KindSpec],
    pub scope: &'a Scope,
    /// The line on which the part of the rule starts that has the expression.
    pub line: usize,
}

impl<'a> Declarations<'a> {
    pub fn new(scope: &'a Scope, lookups: &'a [KindSpec]) -> Self {
        Self { has_item: false, has_target: false, lookups, scope, line: 0 }
    }

    /// Compiles a part of a rule. Its flaws, and the failures of its expressions, get that part's line.
    pub fn compile<T, U>(
        self,
        part: &Located<T>,
        compile: impl FnOnce(&T, Self) -> Result<U, Flaw>,
    ) -> Result<U, Flaw> {
        compile(&part.value, Self { line: part.line, ..self }).map_err(|flaw| Flaw { line: part.line, ..flaw })
    }
}

pub struct Expression {
    /// On one line, for messages.
    pub source: String,
    /// The line on which its part of the rule starts, and the text by which to find its own line from there.
    line: usize,
    near: String,
    pub tree: IdedExpr,
    pub depth: usize,
    pub needs_namespace: bool,
    /// Those of the variables that it reads are among them.
    pub regexes: Arc<ConstantRegexes>,
    /// What it costs to evaluate, without what `tree` charges as it runs.
    pub fixed_work: usize,
}

impl Expression {
    pub fn compile(source: &str, declared: Declarations<'_>) -> Result<Self, Flaw> {
        if source.trim().is_empty() {
            // kubectl makes this of `when: !variables.off`.
            return Err("an expression is empty; quote one that starts with `!`".to_owned().into());
        }
        Self::compile_near(source, source.trim().to_owned(), None, declared)
    }

    /// Compiles what is between `${` and `}` in a text, which may have been meant for a shell.
    pub fn compile_embedded(source: &str, declared: Declarations<'_>) -> Result<Self, Flaw> {
        Self::compile_near(source, format!("${{{source}}}"), Some(ESCAPE_ADVICE), declared)
    }

    /// `advice` is for a text that does not look like one of our expressions at all.
    fn compile_near(
        source: &str,
        near: String,
        advice: Option<&str>,
        declared: Declarations<'_>,
    ) -> Result<Self, Flaw> {
        let source = source.trim();
        let one_line = source.lines().map(str::trim).collect::<Vec<_>>().join(" ");
        let flaw = |cause: &str, advice: Option<&str>| {
            let advice = advice.map(|advice| format!("; {advice}")).unwrap_or_default();
            Flaw::near(&near, format!("{cause}, in `{one_line}`{advice}"))
        };
        let mut tree = parse(source).map_err(|cause| flaw(&cause, advice))?;
        let names::Resolved { variables, depth, has_bindings } = names::resolve(&mut tree, declared)
            .map_err(|cause| flaw(&cause, if cause.starts_with(names::UNKNOWN_VARIABLE) { advice } else { None }))?;
        if depth > MAX_DEPTH && (has_bindings || !variables.is_empty()) {
            let cause = format!(
                "it is nested too deeply, with any variables that it reads: {depth} levels, and the limit is {MAX_DEPTH}"
            );
            return Err(flaw(&cause, None));
        }
        let mut needs_namespace = tree.references().has_variable("namespaceObject");
        let mut regexes = ConstantRegexes::new();
        for index in variables {
            let variable = &declared.scope.variables[index].expression;
            needs_namespace |= variable.needs_namespace;
            regexes.extend(ConstantRegexes::clone(&variable.regexes));
        }
        let fixed_work = add_meters(&mut tree, &mut regexes);
        let regexes = Arc::new(regexes);
        Ok(Self { source: one_line, line: declared.line, near, tree, depth, needs_namespace, regexes, fixed_work })
    }

    /// Makes a failure at the expression's line.
    pub fn failure(&self, message: String) -> RuleFailure {
        RuleFailure::Error(Flaw { line: self.line, ..Flaw::near(&self.near, message) })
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
