//! Rules: effects that the config describes. Each rule is a planner of its own, compiled when the config loads.

mod budget;
mod config;
mod convert;
mod copy;
mod entity;
mod evaluator;
#[cfg(test)]
mod evaluator_tests;
mod expression;
mod functions;
mod health;
mod library;
mod metering;
mod names;
mod object;
mod options;
mod patch;
mod planning;
mod scope;
mod shared;
mod target;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use config::{Rule, Rules};
pub use health::HealthCheck;

use super::consent::Allowance;
use super::rollout::Rollout;
use super::{Definition, Grant, Plan, Planner, Section, SharedSettings, consent, not_selected};
use crate::object::{Key, Kind, KindSpec, Mode, Object, OnRelease, Selector};
use crate::protocol::Reason;
use crate::settings::{ConfigFile, Flaw, Located, Patterns};
use crate::tracking::{Unknown, View};
use config::MapOrList;
use copy::CopyTemplate;
use entity::EntityTemplate;
use expression::{Declarations, Expression};
use object::ObjectTemplate;
use options::Options;
use patch::PatchTemplate;
use scope::{Constants, Scope};

impl Section for Rules {
    /// A list that a template has left out must not pass for no rules, which would release all their targets.
    const MAY_BE_NULL: bool = false;

    fn define(&self, shared: SharedSettings<'_>) -> Vec<Definition> {
        let constants = Arc::new(Constants::new(shared));
        self.0.iter().map(|rule| define(rule, &constants, shared)).collect()
    }
}

fn define(written: &config::Rule, constants: &Arc<Constants>, shared: SharedSettings<'_>) -> Definition {
    let name = &written.name.value.0;
    let compiled = RulePlanner::compile(written, constants);
    let constants_used = compiled.as_ref().map(|rule| rule.scope.constants_used()).unwrap_or_default();
    let place = |flaw: Flaw| Flaw {
        file: written.file.name.to_string(),
        message: format!("rule {name}: {}", flaw.message),
        ..flaw
    };
    let warnings = compiled.iter().flat_map(RulePlanner::warnings).map(place).collect();
    let vars = compiled.as_ref().map(|rule| rule.scope.vars_used()).unwrap_or_default();
    let rollout = Rollout::of_rule(written.rollout.as_ref(), shared);
    let rollout = rollout.map_err(|flaw| place(Flaw { line: written.name.line, ..flaw }));
    let planners = compiled.map(|rule| vec![Box::new(rule) as Box<dyn Planner>]).map_err(place);
    let definition = Definition::new(name, &(written, constants_used), planners).with_rollout(rollout);
    Definition {
        file: written.file.clone(),
        line: written.name.line,
        paused: written.paused,
        status_condition: written.status_condition.clone(),
        warnings,
        vars,
        ..definition
    }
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
    /// An object is a subject if any of these selects it.
    subjects: Vec<(KindSpec, Selector)>,
    /// Each of their kinds, once.
    subject_kinds: Vec<Kind>,
    lookups: Vec<KindSpec>,
    when: Option<Expression>,
    for_each: Option<Expression>,
    objects: Vec<ObjectTemplate>,
    copies: Vec<CopyTemplate>,
    patches: Vec<PatchTemplate>,
    entities: Vec<EntityTemplate>,
    /// A Secret's data may come through `variables`, `forEach` or `vars`, which any of its expressions can read.
    passes_secret_data: bool,
    target_namespaces: Patterns,
    on_release: Option<OnRelease>,
    adopt: bool,
    mode: Mode,
}

fn compile_subjects(
    written: &MapOrList<config::Subjects, Vec<config::Subjects>>,
) -> Result<Vec<(KindSpec, Selector)>, String> {
    let all = match written {
        MapOrList::Map(one) => std::slice::from_ref(one),
        MapOrList::List(all) if all.is_empty() => return Err("`for` names no kind".to_owned()),
        MapOrList::List(all) => all,
    };
    let compile = |subjects: &config::Subjects| {
        let kind = Kind::checked(&subjects.api_version, &subjects.kind)?;
        let resource = subjects.resource.clone().map(|label| label.0);
        Ok((KindSpec::read(&kind).served_as(resource), subjects.selector.clone()))
    };
    all.iter().map(compile).collect()
}

impl RulePlanner {
    fn compile(written: &config::Rule, constants: &Arc<Constants>) -> Result<Self, Flaw> {
        if written.objects.is_empty()
            && written.copy.is_empty()
            && written.patches.is_empty()
            && written.entities.is_empty()
        {
            let message = "it has no objects, copy, patches or entities".to_owned();
            return Err(Flaw { line: written.name.line, ..message.into() });
        }
        let subjects = compile_subjects(&written.subjects.value)
            .map_err(|message| Flaw { line: written.subjects.line, ..message.into() })?;
        let subject_kinds =
            BTreeSet::from_iter(subjects.iter().map(|(spec, _)| spec.kind.clone())).into_iter().collect();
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
        let patch = |patch| per_item.compile(patch, PatchTemplate::compile);
        let entity = |entity| per_item.compile(entity, EntityTemplate::compile);
        let mut rule = Self {
            name: written.name.value.0.clone(),
            file: written.file.clone(),
            line: written.name.line,
            scope: scope.clone(),
            subjects,
            subject_kinds,
            lookups: written.lookups.clone(),
            when: expression(&written.when)?,
            for_each: expression(&written.for_each)?,
            objects: written.objects.iter().map(object).collect::<Result<_, _>>()?,
            copies: written.copy.iter().map(copy).collect::<Result<_, _>>()?,
            patches: written.patches.iter().map(patch).collect::<Result<_, _>>()?,
            entities: written.entities.iter().map(entity).collect::<Result<_, _>>()?,
            passes_secret_data: false,
            target_namespaces: written.target_namespaces.clone(),
            on_release: written.on_release,
            adopt: written.adopt,
            mode: written.mode,
        };
        let shares_values = !written.variables.is_empty() || rule.for_each.is_some() || !scope.vars_used().is_empty();
        rule.passes_secret_data = shares_values && rule.objects.iter().any(ObjectTemplate::has_secret_data);
        Ok(rule)
    }

    fn warnings(&self) -> impl Iterator<Item = Flaw> {
        let of_objects = self.objects.iter().filter_map(|object| object.warning(self.mode));
        of_objects.chain(self.patches.iter().filter_map(PatchTemplate::warning))
    }

    /// Says where a failure is, and what it is. Tenants read this, so the file's folder is left out.
    fn describe(&self, flaw: &Flaw) -> String {
        if self.file.name.is_empty() {
            return format!("rule {}: {}", self.name, flaw.message);
        }
        let file = self.file.name.rsplit('/').next().unwrap_or_default();
        let line = if flaw.line == 0 { self.line } else { flaw.line_in(&self.file.text) };
        format!("{file}:{line}: rule {}: {}", self.name, flaw.message)
    }

    fn allowance(&self) -> Option<Allowance<'_>> {
        Some(Allowance { namespaces: &self.target_namespaces, config_key: "the rule's targetNamespaces" })
    }

    /// The options of each object and copy, with its kind.
    fn owned(&self) -> impl Iterator<Item = (&Kind, &Options)> {
        let objects = self.objects.iter().map(|object| (object.kind(), &object.options));
        objects.chain(self.copies.iter().map(|copy| (&copy.kind, &copy.options)))
    }

    /// Whether a released target stays, given its own options. `by_default` is for when nothing says.
    fn is_kept(&self, options: Option<&Options>, by_default: bool) -> bool {
        let on_release = options.and_then(|options| options.on_release).or(self.on_release);
        on_release.map_or(by_default, |policy| policy == OnRelease::Keep)
    }

    /// A selector for the subject's kind, unless one of them selects it.
    fn selector_against(&self, subject: &Object) -> Option<&Selector> {
        let of_kind = self.subjects.iter().filter(|(spec, _)| spec.kind == *subject.key.kind());
        let mut selectors = of_kind.map(|(_, selector)| selector);
        if selectors.clone().any(|selector| selector.matches(&subject.labels)) { None } else { selectors.next() }
    }
}

impl Planner for RulePlanner {
    fn name(&self) -> &str {
        &self.name
    }

    fn subjects(&self) -> &[Kind] {
        &self.subject_kinds
    }

    fn uses(&self) -> Vec<KindSpec> {
        let mut specs = self.lookups.clone();
        specs.extend(self.subjects.iter().map(|(spec, _)| spec.clone()));
        specs.extend(self.copies.iter().map(CopyTemplate::source_spec));
        specs.extend(self.owned().map(|(kind, _)| KindSpec::written(kind)));
        specs.extend(self.patches.iter().map(|patch| KindSpec::patched(patch.kind())));
        specs
    }

    /// Where only some of the kind's templates keep their targets, the marks tell those apart.
    fn keeps(&self, kind: &Kind) -> bool {
        let mut of_kind = self.owned().filter(|(other, _)| *other == kind).peekable();
        match of_kind.peek() {
            None => self.is_kept(None, kind.holds_data()),
            Some(_) => of_kind.all(|(_, options)| self.is_kept(Some(options), kind.holds_data())),
        }
    }

    fn keeps_patches(&self) -> bool {
        match &self.patches[..] {
            [] => self.is_kept(None, false),
            patches => patches.iter().all(|patch| self.is_kept(Some(&patch.options), false)),
        }
    }

    fn has_once(&self) -> bool {
        self.owned().any(|(_, options)| options.mode.unwrap_or(self.mode) == Mode::Once)
    }

    /// An expression may read anything of a subject that is selected.
    fn ignores_change(&self, old: &Object, new: &Object) -> bool {
        self.selector_against(new).is_some()
            && old.terminating == new.terminating
            && self.subjects.iter().all(|(_, selector)| selector.sees_no_change(&old.labels, &new.labels))
    }

    fn message_when_selected(&self) -> Option<&'static str> {
        Some(planning::APPLIES)
    }

    fn has_entities(&self) -> bool {
        !self.entities.is_empty()
    }

    fn grants(&self) -> Vec<Grant> {
        let of_patches = self.patches.iter().filter_map(PatchTemplate::grant);
        self.objects.iter().filter_map(ObjectTemplate::grant).chain(of_patches).collect()
    }

    fn lacks_consent(&self, subject: &Key, target: &Key, view: &mut View<'_>) -> bool {
        matches!(consent::refusal(subject, target, self.allowance(), view), Ok(Some(_)))
    }

    fn plan(&self, subject: &Object, view: &mut View<'_>) -> Plan {
        if subject.terminating && subject.key.kind().is_namespace() {
            return Plan::nothing(Reason::Terminating, "The namespace is being deleted.");
        }
        if let Some(selector) = self.selector_against(subject) {
            return not_selected("The rule's selector", selector, subject);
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
