//! Rules: effects that the config describes. Each rule is a planner of its own, compiled when the config loads.

mod config;
mod copy;
mod expression;
mod scope;
mod target;
mod template;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use config::Rules;

use super::draft::Draft;
use super::{Adopt, Claim, Definition, Plan, Planner, Policy, Section, SharedSettings, consent, not_selected};
use crate::object::{Key, Kind, KindSpec, Object, OnRelease, Selector};
use crate::protocol::Reason;
use crate::settings::{Flaw, Located, Patterns};
use crate::tracking::{Unknown, View};
use copy::Copier;
use expression::{Expression, Vocabulary};
use scope::Scope;
use target::{Blueprint, Made};

/// Per subject and rule.
const MAX_TARGETS: usize = 500;
/// How many makers back a subject's descent is traced.
const MAX_ANCESTORS: usize = 16;

impl Section for Rules {
    fn define(&self, _: SharedSettings<'_>) -> Vec<Definition> {
        self.0.iter().map(define).collect()
    }
}

fn define(written: &config::Rule) -> Definition {
    let name = &written.name.value.0;
    let planners = match Rule::compile(written) {
        Ok(rule) => Ok(vec![Box::new(rule) as Box<dyn Planner>]),
        Err(flaw) => Err(Flaw { message: format!("rule {name}: {}", flaw.message), ..flaw }),
    };
    Definition { line: written.name.line, ..Definition::new(name, written, planners) }
}

/// Why a subject could not be planned. Whatever it had stays as it is.
#[derive(Debug, PartialEq)]
enum Failure {
    Unknown(Unknown),
    Error(String),
}

impl From<Unknown> for Failure {
    fn from(unknown: Unknown) -> Self {
        Self::Unknown(unknown)
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Error(message)
    }
}

struct Rule {
    name: String,
    subject: KindSpec,
    selector: Selector,
    lookups: Vec<KindSpec>,
    when: Option<Expression>,
    for_each: Option<Expression>,
    blueprints: Vec<Blueprint>,
    copiers: Vec<Copier>,
    target_namespaces: Patterns,
    on_release: Option<OnRelease>,
    adopt: bool,
}

fn at<T, U>(located: &Located<T>, compile: impl FnOnce(&T) -> Result<U, Flaw>) -> Result<U, Flaw> {
    compile(&located.value).map_err(|flaw| Flaw { line: located.line, ..flaw })
}

impl Rule {
    fn compile(written: &config::Rule) -> Result<Self, Flaw> {
        if written.objects.is_empty() && written.copy.is_empty() {
            return at(&written.name, |_| Err("it has neither objects nor copy".to_owned().into()));
        }
        let subject = at(&written.subjects, |subjects| {
            let resource = subjects.resource.clone().map(|label| label.0);
            Ok(KindSpec::read(&Kind::checked(&subjects.api_version, &subjects.kind)?).served_as(resource))
        })?;
        let outer = Vocabulary { has_item: false, lookups: &written.lookups };
        let inner = Vocabulary { has_item: written.for_each.is_some(), ..outer };
        let expression = |source: &Option<Located<String>>| {
            source.as_ref().map(|source| at(source, |text| Expression::compile_bare(text, outer))).transpose()
        };
        Ok(Self {
            name: written.name.value.0.clone(),
            subject,
            selector: written.subjects.value.selector.clone(),
            lookups: written.lookups.clone(),
            when: expression(&written.when)?,
            for_each: expression(&written.for_each)?,
            blueprints: written
                .objects
                .iter()
                .map(|object| at(object, |value| Blueprint::compile(value, inner)))
                .collect::<Result<_, _>>()?,
            copiers: written
                .copy
                .iter()
                .map(|copy| at(copy, |value| Copier::compile(value, inner)))
                .collect::<Result<_, _>>()?,
            target_namespaces: written.target_namespaces.clone(),
            on_release: written.on_release,
            adopt: written.adopt,
        })
    }

    fn try_plan(&self, subject: &Object, view: &mut View<'_>) -> Result<Plan, Failure> {
        let mut scope = Scope::new(subject, &self.lookups, view);
        if let Some(when) = &self.when {
            match scope.evaluate(when)? {
                Some(Value::Bool(true)) => {}
                Some(Value::Bool(false)) => {
                    return Ok(Plan::nothing(Reason::NotSelected, format!("`when` is false: {}", when.source)));
                }
                _ => return Err(format!("`when` must be true or false: {}", when.source).into()),
            }
        }
        if self.descends_from_own_target(subject, scope.view()) {
            let message = "The rule's own output is its subject, which would never end. Narrow its selector or `when`.";
            return Ok(Plan::holding(Reason::Loop, message));
        }
        let mut made = Vec::new();
        for item in self.items(&mut scope)? {
            scope.set_item(&item);
            for blueprint in &self.blueprints {
                made.push(blueprint.render(&mut scope)?);
            }
            for copier in &self.copiers {
                made.extend(copier.render(&mut scope)?);
            }
        }
        self.gather(subject, made, view)
    }

    /// Without `forEach`, one that no expression can see.
    fn items(&self, scope: &mut Scope<'_, '_>) -> Result<Vec<Value>, Failure> {
        let Some(for_each) = &self.for_each else { return Ok(vec![Value::Null]) };
        let items = match scope.evaluate(for_each)? {
            Some(Value::Array(items)) => items,
            Some(Value::Object(map)) => map.into_iter().map(|(key, _)| key.into()).collect(),
            None => Vec::new(),
            Some(_) => return Err(format!("`forEach` must be a list or a map: {}", for_each.source).into()),
        };
        let targets = items.len() * (self.blueprints.len() + self.copiers.len());
        if targets > MAX_TARGETS {
            return Err(format!(
                "`forEach` would make {targets} objects for one subject, and the limit is {MAX_TARGETS}"
            )
            .into());
        }
        Ok(items)
    }

    /// Whether this rule made the subject, or what the subject was made for, and so on.
    fn descends_from_own_target(&self, subject: &Object, view: &mut View<'_>) -> bool {
        let makers = |object: &Object| object.marks().map(|marks| marks.claimants.clone()).unwrap_or_default();
        let mut generation = makers(subject);
        for _ in 0..MAX_ANCESTORS {
            if generation.iter().any(|maker| maker.planner == self.name) {
                return true;
            }
            let parent = generation.first().map(|maker| &maker.subject).filter(|key| view.mirrors(key.kind()));
            let Some(parent) = parent.and_then(|key| view.get(key).ok().flatten()) else { return false };
            generation = makers(&parent);
        }
        false
    }

    /// Checks where each target goes. One that may not go there spoils no other.
    fn gather(&self, subject: &Object, made: Vec<Made>, view: &mut View<'_>) -> Result<Plan, Failure> {
        let mut draft = Draft::default();
        for Made { target, body } in made {
            if target == subject.key {
                return Err(format!("{target} is the rule's own subject, which a rule cannot claim").into());
            }
            let allowed = (&self.target_namespaces, "the rule's targetNamespaces");
            match (consent::refusal(&subject.key, &target, allowed, view)?, body) {
                (Some(refusal), _) => draft.note(refusal),
                (None, Err(why)) => draft.hold(target, why),
                (None, Ok(body)) => {
                    if !draft.claim(Claim { policy: self.policy(&target), target: target.clone(), body }) {
                        return Err(format!("{target} is rendered twice, differently").into());
                    }
                }
            }
        }
        Ok(draft.finish("The rule applies."))
    }

    fn policy(&self, target: &Key) -> Policy {
        let on_release = if self.keeps(target.kind()) { OnRelease::Keep } else { OnRelease::Delete };
        Policy { on_release, adopt: if self.adopt { Adopt::Any } else { Adopt::Never }, ..Policy::default() }
    }
}

impl Planner for Rule {
    fn name(&self) -> &str {
        &self.name
    }

    fn subject(&self) -> &Kind {
        &self.subject.kind
    }

    fn uses(&self) -> Vec<KindSpec> {
        let made = self.blueprints.iter().map(|blueprint| KindSpec::written(&blueprint.kind));
        let copied =
            self.copiers.iter().flat_map(|copier| [KindSpec::read(&copier.kind), KindSpec::written(&copier.kind)]);
        self.lookups.iter().cloned().chain([self.subject.clone()]).chain(made).chain(copied).collect()
    }

    fn keeps(&self, kind: &Kind) -> bool {
        self.on_release.map_or(kind.holds_data(), |policy| policy == OnRelease::Keep)
    }

    fn grants(&self) -> Vec<super::Grant> {
        self.blueprints.iter().filter_map(Blueprint::grant).collect()
    }

    fn is_unwelcome(&self, subject: &Key, target: &Key, view: &mut View<'_>) -> bool {
        matches!(consent::refusal(subject, target, (&self.target_namespaces, ""), view), Ok(Some(_)))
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
            Err(Failure::Unknown(unknown)) => unknown.into(),
            Err(Failure::Error(cause)) => {
                Plan::holding(Reason::RuleError, format!("{cause}. Nothing is changed or deleted for {}.", subject.key))
            }
        }
    }
}
