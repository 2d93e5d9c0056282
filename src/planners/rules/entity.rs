//! `entities`: what a rule puts in the Backstage catalog.

use serde_json::Value;

use super::evaluator::Evaluator;
use super::expression::Declarations;
use super::options::{OPTIONS, Options};
use super::template::Template;
use super::{RuleFailure, config};
use crate::planners::{Body, Claim, ClaimPolicy};
use crate::protocol::entity;
use crate::settings::Flaw;
use crate::syntax::json;

pub struct EntityTemplate {
    content: Template,
    options: Options,
    /// The line on which it starts.
    line: usize,
}

impl EntityTemplate {
    pub fn compile(written: &Value, declared: Declarations<'_>) -> Result<Self, Flaw> {
        let mut content = written.clone();
        let mut options = json::take(&mut content, OPTIONS);
        let when = Some(json::take(&mut options, "when")).filter(|when| !when.is_null());
        if !options.is_null() && options.as_object().is_none_or(|others| !others.is_empty()) {
            return Err(Flaw::near(format!("{OPTIONS}:"), format!("{OPTIONS}: an entity takes only `when`")));
        }
        entity::check_template(&content)?;
        let options = config::Options { when, ..config::Options::default() };
        Ok(Self {
            content: Template::compile(&content, declared)?,
            options: Options::compile(&options, "an entity", &[], declared)?,
            line: declared.line,
        })
    }

    /// None if its `when` is false.
    pub fn render(&self, evaluator: &mut Evaluator<'_, '_>) -> Result<Option<Claim>, RuleFailure> {
        if !self.options.is_wanted(evaluator)? {
            return Ok(None);
        }
        let mut content = self.content.render(evaluator)?.unwrap_or_default();
        json::drop_nulls(&mut content);
        if let Some(metadata) = content.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.entry("namespace").or_insert("default".into());
        }
        let target =
            entity::check(&content).map_err(|cause| RuleFailure::Error(Flaw { line: self.line, ..cause.into() }))?;
        Ok(Some(Claim { target, body: Body::new(&content), policy: ClaimPolicy::default() }))
    }
}
