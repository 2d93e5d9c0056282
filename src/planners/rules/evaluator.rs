//! Evaluating expressions for one subject: JSON in, JSON out, and every read through the view.

use std::sync::Arc;

use cel::common::types::CelNull;
use cel::common::value::Val;
use cel::{Context, ExecutionError, Value as Cel};
use serde_json::Value;

use super::RuleFailure;
use super::budget::whole_weight;
use super::convert::{list_of, object_to_cel, to_cel, to_json};
use super::expression::{ENV, Expression};
use super::functions::{self, CallState, MAX_LOOKUPS};
use super::library::variables;
use super::scope::Scope;
use crate::object::{Key, Kind, KindSpec, Object};
use crate::panics;
use crate::tracking::{SearchScope, Unknown, View};

/// How much one subject may look up, as JSON.
const MAX_LOOKUP_BYTES: usize = 32 << 20;
/// The purpose under which objects and lists in CEL's form are shared between subjects.
const AS_CEL: &str = "cel";
const SUBJECTS_NAME: &str = "object.metadata.name";
const FIELD_OF_NULL: &str = "it reads a field of null, which is also what a lookup gives for a missing object";

/// What a `lookup` has found.
#[derive(Clone)]
struct Found {
    value: Box<dyn Val>,
    bytes: usize,
}

pub struct Evaluator<'a, 'm> {
    pub subject: &'a Object,
    /// Set while expressions and their values may hold a Secret's data, which a failure must not quote.
    /// It says where they are, like `in a Secret`.
    pub secret_place: Option<&'static str>,
    lookups: &'a [KindSpec],
    view: &'a mut View<'m>,
    /// The context is made when it is first needed, since many rules have no expression.
    context: Option<Context<'static, 'static>>,
    /// An `item` or a `target` that has been set, by that name, and is not in the context yet.
    unbound: Option<(&'static str, Box<dyn Val>)>,
    /// Whether `namespaceObject` has been put in the context.
    has_namespace: bool,
    looked_up_bytes: usize,
    calls: Arc<CallState>,
}

impl<'a, 'm> Evaluator<'a, 'm> {
    pub fn new(subject: &'a Object, lookups: &'a [KindSpec], scope: &Arc<Scope>, view: &'a mut View<'m>) -> Self {
        Self {
            subject,
            secret_place: None,
            lookups,
            view,
            context: None,
            unbound: None,
            has_namespace: false,
            looked_up_bytes: 0,
            calls: Arc::new(CallState::new(scope)),
        }
    }

    pub fn view(&mut self) -> &mut View<'m> {
        self.view
    }

    pub fn set_item(&mut self, item: Value) {
        self.unbound = Some(("item", to_cel(item)));
    }

    pub fn set_target(&mut self, target: &Object) {
        self.unbound = Some(("target", object_to_cel(target)));
    }

    /// Evaluates an expression. Returns None for an empty optional.
    pub fn evaluate(&mut self, expression: &Expression) -> Result<Option<Value>, RuleFailure> {
        // Most expressions are this one, and converting the subject for it would be most of a plan's cost.
        if expression.source == SUBJECTS_NAME {
            return Ok(Some(self.subject.key.name().into()));
        }
        let mut context = self.context.take().unwrap_or_else(|| new_context(self.subject, &self.calls));
        if let Some((name, value)) = self.unbound.take() {
            context.add_variable_as_val(name, value);
        }
        if expression.needs_namespace && !self.has_namespace {
            self.has_namespace = true;
            context.add_variable_as_val("namespaceObject", self.namespace_object()?);
        }
        *self.calls.constant_regexes.lock() = expression.regexes.clone();
        let outcome = loop {
            let outcome = self.run(expression, &context);
            let unanswered = std::mem::take(&mut self.calls.lookups.lock().unanswered);
            if unanswered.is_empty() {
                break outcome;
            }
            self.calls.variables.lock().forget_provisional();
            for question in unanswered {
                if self.calls.lookups.lock().answers.len() >= MAX_LOOKUPS {
                    return Err(self.failure(expression, &format!("more than {MAX_LOOKUPS} lookups for one subject")));
                }
                let found = self.look_up(&question)?;
                self.looked_up_bytes += found.bytes;
                if self.looked_up_bytes > MAX_LOOKUP_BYTES {
                    let limit = MAX_LOOKUP_BYTES >> 20;
                    let cause = format!("the lookups for one subject find more than {limit} MiB of objects");
                    return Err(self.failure(expression, &cause));
                }
                self.calls.lookups.lock().answers.insert(question, found.value);
            }
        };
        self.context = Some(context);
        to_json(&outcome?).map_err(|cause| self.failure(expression, &cause))
    }

    /// Runs the expression once, with the answers that its lookups have so far.
    fn run(&mut self, expression: &Expression, context: &Context<'_, '_>) -> Result<Cel, RuleFailure> {
        let budget = &self.calls.budget;
        let work_before = budget.work();
        let outcome = panics::contain(|| {
            budget.charge(expression.fixed_work);
            let value = Cel::resolve_val(&expression.tree, context)?;
            budget.charge(whole_weight(value.as_ref()));
            Cel::try_from(value.as_ref())
        });
        self.view.add_work(budget.work() - work_before);
        match outcome {
            Some(outcome) => outcome.map_err(|error| self.blame(expression, &error)),
            None => Err(self.failure(expression, budget.excess().as_deref().unwrap_or("the evaluator gave up"))),
        }
    }

    /// An error that comes from a variable is the failure of that variable's expression.
    fn blame(&self, expression: &Expression, error: &ExecutionError) -> RuleFailure {
        match variables::blamed(error) {
            Some((index, cause)) => self.failure(&self.calls.scope.variables[index].expression, cause),
            None => self.failure(expression, &error.to_string()),
        }
    }

    /// Quotes the expression and the cause, unless they may hold a Secret's data.
    pub fn failure(&self, expression: &Expression, cause: &str) -> RuleFailure {
        // The library's words for this name an operator that nobody wrote.
        let cause = if cause.contains("'_._' applied to '(null_type") { FIELD_OF_NULL } else { cause };
        let cause = up_to_first_map(cause);
        let cause = &cause[..cause.floor_char_boundary(300)];
        expression.failure(match self.secret_place {
            None => format!("`{}` failed: {cause}", expression.source),
            Some(place) if cause.starts_with("No such key: ") => format!("An expression {place} failed: {cause}"),
            Some(place) => format!("An expression {place} failed: the details could quote its data"),
        })
    }

    fn namespace_object(&mut self) -> Result<Box<dyn Val>, RuleFailure> {
        let home = self.subject.key.home();
        if home.is_empty() {
            return Ok(Box::new(CelNull));
        }
        if self.subject.key.kind().is_namespace() {
            return Ok(object_to_cel(self.subject));
        }
        match self.view.get(&Key::of_namespace(home))? {
            Some(namespace) => Ok(as_cel(self.view, &namespace)),
            // An object's namespace exists, so it has only not been heard of yet.
            None => Err(Unknown(Kind::namespace().clone()).into()),
        }
    }

    fn look_up(&mut self, question: &[String]) -> Result<Found, RuleFailure> {
        let nothing = || Found { value: Box::new(CelNull), bytes: 0 };
        let [api_version, kind, namespace, name @ ..] = question else { return Ok(nothing()) };
        let kind = Kind::new(api_version, kind);
        let kind = self.lookups.iter().map(|spec| &spec.kind).find(|declared| **declared == kind).unwrap_or(&kind);
        if let [name] = name {
            // Nothing can have a name that is not valid.
            let Ok(key) = Key::checked(kind, namespace, name) else { return Ok(nothing()) };
            let Some(object) = self.view.get(&key)? else { return Ok(nothing()) };
            return Ok(Found { value: as_cel(self.view, &object), bytes: object.size() });
        }
        let namespace = if namespace.is_empty() { None } else { Some(namespace.into()) };
        let found =
            self.view.derive_from_all(SearchScope { kind: kind.clone(), namespace }, AS_CEL, |view, objects| {
                let bytes = objects.iter().map(|object| object.size()).sum();
                if bytes > MAX_LOOKUP_BYTES || !view.is_listed(kind) {
                    return Found { bytes, ..nothing() };
                }
                Found { value: list_of(objects.iter().map(|object| as_cel(view, object)).collect()), bytes }
            });
        if !self.view.is_listed(kind) {
            return Err(Unknown(kind.clone()).into());
        }
        Ok(Found::clone(&found))
    }
}

/// The library quotes a map in the order of its hash table, which differs from one plan to the next.
/// A verdict must not, or its condition would be written again after each write of it.
fn up_to_first_map(cause: &str) -> String {
    match ["Map(Map {", "DefaultMap({"].into_iter().filter_map(|opening| cause.find(opening)).min() {
        Some(start) => format!("{}Map(…)", &cause[..start]),
        None => cause.to_owned(),
    }
}

fn as_cel(view: &mut View<'_>, object: &Object) -> Box<dyn Val> {
    view.derive_from(object, AS_CEL, || object_to_cel(object)).clone_as_boxed()
}

fn new_context(subject: &Object, calls: &Arc<CallState>) -> Context<'static, 'static> {
    let mut context = Context::with_env(ENV.clone());
    context.add_variable_as_val("object", object_to_cel(subject));
    calls.scope.add_constants_to(&mut context);
    functions::add_all(&mut context, calls);
    context
}
