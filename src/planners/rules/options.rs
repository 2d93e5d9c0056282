//! The options that an object, a copy and a patch all take under `chandler`, compiled.

use serde_json::Value;

use super::evaluator::Evaluator;
use super::expression::{Declarations, Expression};
use super::{RuleFailure, config};
use crate::object::{Key, Mode, OnRelease};
use crate::protocol::{Reason, Verdict};
use crate::settings::Flaw;
use crate::syntax::path::as_text;

/// The key under which a template has its options.
pub const OPTIONS: &str = "chandler";
/// The keys of [`config::Options`].
pub const OPTION_NAMES: [&str; 8] = ["mode", "onRelease", "when", "waitFor", "ignore", "generate", "append", "force"];

pub struct Options {
    /// These two are None where the rule's own hold.
    pub mode: Option<Mode>,
    pub on_release: Option<OnRelease>,
    when: Option<Expression>,
    wait_for: Option<Expression>,
}

impl Options {
    /// `owner` says what has the options, like `a copy`. Of the options that not all take, it takes `allowed`.
    pub fn compile(
        written: &config::Options,
        owner: &str,
        allowed: &[&str],
        declared: Declarations<'_>,
    ) -> Result<Self, Flaw> {
        let given = [
            ("ignore", !written.ignore.is_empty(), "a rule's objects"),
            ("generate", !written.generate.is_empty(), "a Secret among a rule's objects"),
            ("append", written.append.is_some(), "patches"),
            ("force", written.force, "patches"),
        ];
        if let Some((key, _, user)) = given.iter().find(|(key, is_given, _)| *is_given && !allowed.contains(key)) {
            return Err(Flaw::near(format!("{key}:"), format!("`{key}` is for {user}, and this is {owner}")));
        }
        let expression = |key: &str, source: &Option<Value>| {
            let Some(source) = source else { return Ok(None) };
            let text = as_text(source).ok_or_else(|| Flaw::near(key, format!("`{key}` must be an expression")))?;
            Expression::compile_bare(&text, declared).map(Some)
        };
        Ok(Self {
            mode: written.mode,
            on_release: written.on_release,
            when: expression("when", &written.when)?,
            wait_for: expression("waitFor", &written.wait_for)?,
        })
    }

    pub fn is_wanted(&self, evaluator: &mut Evaluator<'_, '_>) -> Result<bool, RuleFailure> {
        self.when.as_ref().map_or(Ok(true), |when| is_true("when", when, evaluator))
    }

    /// Why the target is left as it is for now, if it is.
    pub fn why_waiting(&self, target: &Key, evaluator: &mut Evaluator<'_, '_>) -> Result<Option<Verdict>, RuleFailure> {
        match &self.wait_for {
            Some(wait_for) if !is_true("waitFor", wait_for, evaluator)? => {
                Ok(Some(Verdict::new(Reason::Waiting, format!("{target} waits for: {}", wait_for.source))))
            }
            _ => Ok(None),
        }
    }
}

/// Evaluates the expression that is given under `key`.
pub fn is_true(key: &str, expression: &Expression, evaluator: &mut Evaluator<'_, '_>) -> Result<bool, RuleFailure> {
    match evaluator.evaluate(expression)? {
        Some(Value::Bool(truth)) => Ok(truth),
        _ => Err(expression.failure(format!("`{key}` must be true or false: {}", expression.source))),
    }
}
