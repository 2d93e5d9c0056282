//! Rules: effects that the config describes. Each rule is a planner of its own, compiled when the config loads.

mod budget;
mod config;
mod convert;
mod copy;
mod evaluator;
#[cfg(test)]
mod evaluator_tests;
mod expression;
mod functions;
mod library;
mod metering;
mod names;
mod scope;
mod shared;
mod target;
mod template;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde_json::Value;

pub use config::Rules;

use super::consent::Allowance;
use super::draft::Draft;
use super::{Adopt, Claim, ClaimPolicy, Definition, Plan, Planner, Section, SharedSettings, consent, not_selected};
use crate::object::{Key, Kind, KindSpec, Mode, Object, OnRelease, Selector};
use crate::protocol::Reason;
use crate::settings::{ConfigFile, Flaw, Located, Patterns};
use crate::tracking::{Unknown, View};
use copy::CopyTemplate;
use evaluator::Evaluator;
use expression::{Declarations, Expression};
use scope::{Constants, Scope};
use target::{ObjectTemplate, RenderedTarget};

/// How many targets one rule may make for one subject.
const MAX_TARGETS: usize = 500;
/// How far the chain of a subject's claimants is traced, to find a rule that feeds on its own output.
const MAX_ANCESTORS: usize = 16;

impl Section for Rules {
    /// A list that a template has left out must not pass for no rules, which would release all their targets.
    const MAY_BE_NULL: bool = false;

    fn define(&self, shared: SharedSettings<'_>) -> Vec<Definition> {
        let constants = Arc::new(Constants::new(shared));
        self.0.iter().map(|rule| define(rule, &constants)).collect()
    }
}

fn define(written: &config::Rule, constants: &Arc<Constants>) -> Definition {
    let name = &written.name.value.0;
    let compiled = RulePlanner::compile(written, constants);
    let constants_used = compiled.as_ref().map(|rule| rule.scope.constants_used()).unwrap_or_default();
    let planners = match compiled {
        Ok(rule) => Ok(vec![Box::new(rule) as Box<dyn Planner>]),
        Err(flaw) => {
            Err(Flaw { file: written.file.name.to_string(), message: format!("rule {name}: {}", flaw.message), ..flaw })
        }
    };
    let definition = Definition::new(name, &(written, constants_used), planners);
    Definition { file: written.file.clone(), line: written.name.line, ..definition }
}

/// Why a subject could not be planned. Whatever it had stays as it is.
#[derive(Debug, PartialEq)]
enum RuleFailure {
    Unknown(Unknown),
    /// Its line is 0 unless one expression is at fault.
    Error(Flaw),
}

impl From<Unknown> for RuleFailure {
    fn from(unknown: Unknown) -> Self {
        Self::Unknown(unknown)
    }
}

impl From<String> for RuleFailure {
    fn from(message: String) -> Self {
        Self::Error(message.into())
    }
}

/// One rule, compiled.
struct RulePlanner {
    name: String,
    file: ConfigFile,
    /// The line on which the name is written.
    line: usize,
    scope: Arc<Scope>,
    subject: KindSpec,
    selector: Selector,
    lookups: Vec<KindSpec>,
    when: Option<Expression>,
    for_each: Option<Expression>,
    objects: Vec<ObjectTemplate>,
    copies: Vec<CopyTemplate>,
    target_namespaces: Patterns,
    on_release: Option<OnRelease>,
    adopt: bool,
    mode: Mode,
}

/// Compiles a part of a rule, and gives any flaw that part's line.
fn compile_located<T, U>(located: &Located<T>, compile: impl FnOnce(&T) -> Result<U, Flaw>) -> Result<U, Flaw> {
    compile(&located.value).map_err(|flaw| Flaw { line: located.line, ..flaw })
}

impl RulePlanner {
    fn compile(written: &config::Rule, constants: &Arc<Constants>) -> Result<Self, Flaw> {
        if written.objects.is_empty() && written.copy.is_empty() {
            let message = "it has neither objects nor copy".to_owned();
            return Err(Flaw { line: written.name.line, ..message.into() });
        }
        let subject = compile_located(&written.subjects, |subjects| {
            let resource = subjects.resource.clone().map(|label| label.0);
            let kind = Kind::checked(&subjects.api_version, &subjects.kind)?;
            Ok(KindSpec::read(&kind).served_as(resource))
        })?;
        let scope = Arc::new(Scope::compile(constants, &written.variables, &written.lookups)?);
        let per_subject = Declarations::new(&scope, &written.lookups);
        let per_item = Declarations { has_item: written.for_each.is_some(), ..per_subject };
        let expression = |source: &Option<Located<String>>| match source {
            Some(source) => {
                per_subject.compile(source, |text, declared| Expression::compile_bare(text, declared)).map(Some)
            }
            None => Ok(None),
        };
        let object = |object| per_item.compile(object, ObjectTemplate::compile);
        let copy = |copy| per_item.compile(copy, CopyTemplate::compile);
        Ok(Self {
            name: written.name.value.0.clone(),
            file: written.file.clone(),
            line: written.name.line,
            scope: scope.clone(),
            subject,
            selector: written.subjects.value.selector.clone(),
            lookups: written.lookups.clone(),
            when: expression(&written.when)?,
            for_each: expression(&written.for_each)?,
            objects: written.objects.iter().map(object).collect::<Result<_, _>>()?,
            copies: written.copy.iter().map(copy).collect::<Result<_, _>>()?,
            target_namespaces: written.target_namespaces.clone(),
            on_release: written.on_release,
            adopt: written.adopt,
            mode: written.mode,
        })
    }

    fn try_plan(&self, subject: &Object, view: &mut View<'_>) -> Result<Plan, RuleFailure> {
        let mut evaluator = Evaluator::new(subject, &self.lookups, &self.scope, view);
        if let Some(when) = &self.when {
            match evaluator.evaluate(when)? {
                Some(Value::Bool(true)) => {}
                Some(Value::Bool(false)) => {
                    return Ok(Plan::nothing(Reason::NotSelected, format!("`when` is false: {}", when.source)));
                }
                _ => return Err(when.failure(format!("`when` must be true or false: {}", when.source))),
            }
        }
        if self.descends_from_own_target(subject, evaluator.view()) {
            let message = "The rule's own output is its subject, which would never end. Narrow its selector or `when`.";
            return Ok(Plan::holding(Reason::Loop, message));
        }
        let mut rendered = Vec::new();
        for item in self.items(&mut evaluator)? {
            evaluator.set_item(item);
            for object in &self.objects {
                rendered.push(object.render(&mut evaluator)?);
            }
            for copy in &self.copies {
                if let Some(target) = copy.render(&mut evaluator)? {
                    rendered.push(target);
                }
            }
        }
        self.plan_of(subject, rendered, view)
    }

    /// Returns the items of `forEach`. A rule without it has one item, which no expression can see.
    fn items(&self, evaluator: &mut Evaluator<'_, '_>) -> Result<Vec<Value>, RuleFailure> {
        let Some(for_each) = &self.for_each else { return Ok(vec![Value::Null]) };
        let items = match evaluator.evaluate(for_each)? {
            Some(Value::Array(items)) => items,
            Some(Value::Object(map)) => map.into_iter().map(|(key, _)| key.into()).collect(),
            None => Vec::new(),
            Some(_) => return Err(for_each.failure(format!("`forEach` must be a list or a map: {}", for_each.source))),
        };
        let targets = items.len() * (self.objects.len() + self.copies.len());
        if targets > MAX_TARGETS {
            let message =
                format!("`forEach` would make {targets} objects for one subject, and the limit is {MAX_TARGETS}");
            return Err(for_each.failure(message));
        }
        Ok(items)
    }

    /// Whether this rule made the subject, or what the subject was made for, and so on.
    fn descends_from_own_target(&self, subject: &Object, view: &mut View<'_>) -> bool {
        let claimants_of = |object: &Object| object.marks().map(|marks| marks.claimants.clone()).unwrap_or_default();
        let mut generation = claimants_of(subject);
        for _ in 0..MAX_ANCESTORS {
            if generation.iter().any(|claimant| claimant.planner == self.name) {
                return true;
            }
            let parent = generation.first().map(|claimant| &claimant.subject).filter(|key| view.mirrors(key.kind()));
            let Some(parent) = parent.and_then(|key| view.get(key).ok().flatten()) else { return false };
            generation = claimants_of(&parent);
        }
        false
    }

    /// Claims each rendered target that has consent. One that lacks it spoils no other.
    fn plan_of(
        &self,
        subject: &Object,
        rendered: Vec<RenderedTarget>,
        view: &mut View<'_>,
    ) -> Result<Plan, RuleFailure> {
        let mut draft = Draft::default();
        for RenderedTarget { target, mode, body } in rendered {
            if target == subject.key {
                return Err(format!("{target} is the rule's own subject, which a rule cannot claim").into());
            }
            match (consent::refusal(&subject.key, &target, self.allowance(), view)?, body) {
                (Some(refusal), _) => draft.note(refusal),
                (None, Err(why)) => draft.hold(target, why),
                (None, Ok(body)) => {
                    let claim = Claim { policy: self.policy(&target, mode), target: target.clone(), body };
                    if !draft.claim(claim) {
                        return Err(format!("{target} is rendered twice, differently").into());
                    }
                }
            }
        }
        Ok(draft.finish("The rule applies."))
    }

    /// Says where a failure is, and what it is. Tenants read this, so the file's folder is left out.
    fn describe(&self, flaw: &Flaw) -> String {
        let file = self.file.name.rsplit('/').next().unwrap_or_default();
        let line = if flaw.line == 0 { self.line } else { flaw.line_in(&self.file.text) };
        format!("{file}:{line}: rule {}: {}", self.name, flaw.message)
    }

    fn allowance(&self) -> Option<Allowance<'_>> {
        Some(Allowance { namespaces: &self.target_namespaces, config_key: "the rule's targetNamespaces" })
    }

    fn policy(&self, target: &Key, own_mode: Option<Mode>) -> ClaimPolicy {
        let on_release = if self.keeps(target.kind()) { OnRelease::Keep } else { OnRelease::Delete };
        let adopt = if self.adopt { Adopt::Any } else { Adopt::Never };
        ClaimPolicy { on_release, mode: own_mode.unwrap_or(self.mode), adopt, ..ClaimPolicy::default() }
    }
}

impl Planner for RulePlanner {
    fn name(&self) -> &str {
        &self.name
    }

    fn subject(&self) -> &Kind {
        &self.subject.kind
    }

    fn uses(&self) -> Vec<KindSpec> {
        let mut specs = self.lookups.clone();
        specs.push(self.subject.clone());
        for object in &self.objects {
            specs.push(KindSpec::written(&object.kind));
        }
        for copy in &self.copies {
            specs.push(KindSpec::read(&copy.kind));
            specs.push(KindSpec::written(&copy.kind));
        }
        specs
    }

    fn keeps(&self, kind: &Kind) -> bool {
        self.on_release.map_or(kind.holds_data(), |policy| policy == OnRelease::Keep)
    }

    fn grants(&self) -> Vec<super::Grant> {
        self.objects.iter().filter_map(ObjectTemplate::grant).collect()
    }

    fn lacks_consent(&self, subject: &Key, target: &Key, view: &mut View<'_>) -> bool {
        matches!(consent::refusal(subject, target, self.allowance(), view), Ok(Some(_)))
    }

    fn plan(&self, subject: &Object, view: &mut View<'_>) -> Plan {
        if subject.terminating && subject.key.kind().is_namespace() {
            return Plan::nothing(Reason::Terminating, "The namespace is being deleted.");
        }
        if !self.selector.matches(&subject.labels) {
            return not_selected("The rule's selector", &self.selector, subject);
        }
        match self.try_plan(subject, view) {
            Ok(plan) => plan,
            Err(RuleFailure::Unknown(unknown)) => unknown.into(),
            Err(RuleFailure::Error(flaw)) => {
                let cause = self.describe(&flaw);
                Plan::holding(Reason::RuleError, format!("{cause}. Nothing is changed or deleted for {}.", subject.key))
            }
        }
    }
}
