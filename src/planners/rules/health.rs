//! A rollout's `healthy`: an expression over one `target`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::RuleFailure;
use super::evaluator::Evaluator;
use super::expression::{Declarations, Expression};
use super::options::is_true;
use super::scope::{Constants, Scope};
use crate::object::Object;
use crate::planners::SharedSettings;
use crate::settings::Flaw;
use crate::tracking::View;

pub struct HealthCheck {
    /// It is not the rule's, because the `vars` that only this uses are no part of a revision.
    scope: Arc<Scope>,
    expression: Expression,
}

impl HealthCheck {
    pub fn compile(source: &str, shared: SharedSettings<'_>) -> Result<Self, Flaw> {
        let scope = Arc::new(Scope::compile(&Arc::new(Constants::new(shared)), &[], &[])?);
        let expression =
            Expression::compile_bare(source, Declarations { has_target: true, ..Declarations::new(&scope, &[]) })?;
        Ok(Self { scope, expression })
    }

    /// What it reads of `vars` and `cluster`.
    pub fn constants_used(&self) -> BTreeMap<String, Option<Value>> {
        self.scope.constants_used()
    }

    /// None if the target is healthy.
    pub fn why_not(&self, subject: &Object, target: &Object, view: &mut View<'_>) -> Option<String> {
        view.add_work(target.size());
        let mut evaluator = Evaluator::new(subject, &[], &self.scope, view);
        evaluator.set_target(target);
        let cause = match is_true("healthy", &self.expression, &mut evaluator) {
            Ok(true) => return None,
            Ok(false) => format!("`{}` is false", self.expression.source),
            Err(RuleFailure::Error(flaw)) => flaw.message,
            Err(RuleFailure::Unknown(_)) => "its namespace is not known yet".to_owned(),
        };
        Some(format!("{} is not healthy: {cause}.", target.key))
    }
}
