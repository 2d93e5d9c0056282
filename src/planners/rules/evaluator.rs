//! Evaluating expressions for one subject: JSON in, JSON out, and every read through the view.

use std::collections::HashMap;
use std::sync::Arc;

use cel::extractors::Arguments;
use cel::objects::{Key as CelKey, Map};
use cel::{Context, ExecutionError, Value as Cel};
use parking_lot::Mutex;
use serde_json::Value;

use super::RuleFailure;
use super::convert::{object_to_cel, to_cel, to_json};
use super::expression::{ENV, Expression, LOOKUP, RANGE, SHORTEN};
use crate::object::{Key, Kind, KindSpec, Object, Selector, name};
use crate::panics;
use crate::tracking::{Unknown, View};

/// The limits for one subject. Tenants choose how long their lists are, and planning holds up everything else.
const MAX_ITERATIONS: usize = 50_000;
const MAX_LOOKUPS: usize = 500;

/// The arguments of a `lookup`.
type LookupArguments = Vec<String>;

/// What the evaluator shares with the functions that CEL calls. Those cannot borrow the view, so `lookup` notes
/// what it lacks, and the expression is run again with the answers.
#[derive(Default)]
struct CallState {
    answers: HashMap<LookupArguments, Cel>,
    unanswered: Vec<LookupArguments>,
    iterations: usize,
}

pub struct Evaluator<'a, 'm> {
    pub subject: &'a Object,
    lookups: &'a [KindSpec],
    view: &'a mut View<'m>,
    /// The context is made when it is first needed, since many rules have no expression.
    context: Option<Context<'static, 'static>>,
    /// An `item` that has been set, and is not in the context yet.
    item: Option<Cel>,
    /// Whether `namespaceObject` has been put in the context.
    has_namespace: bool,
    calls: Arc<Mutex<CallState>>,
}

impl<'a, 'm> Evaluator<'a, 'm> {
    pub fn new(subject: &'a Object, lookups: &'a [KindSpec], view: &'a mut View<'m>) -> Self {
        Self { subject, lookups, view, context: None, item: None, has_namespace: false, calls: Arc::default() }
    }

    pub fn view(&mut self) -> &mut View<'m> {
        self.view
    }

    pub fn set_item(&mut self, item: &Value) {
        self.item = Some(to_cel(item));
    }

    /// Evaluates an expression. Returns None for an empty optional.
    pub fn evaluate(&mut self, expression: &Expression) -> Result<Option<Value>, RuleFailure> {
        let mut context = self.context.take().unwrap_or_else(|| new_context(self.subject, &self.calls));
        if let Some(item) = self.item.take() {
            context.add_variable_from_value("item", item);
        }
        if expression.needs_namespace && !self.has_namespace {
            self.has_namespace = true;
            context.add_variable_from_value("namespaceObject", self.namespace_object()?);
        }
        let fail = |cause: String| {
            RuleFailure::Error(format!("`{}` failed: {}", expression.source, &cause[..cause.floor_char_boundary(300)]))
        };
        let outcome = loop {
            let outcome = panics::contain(|| context.resolve(&expression.tree));
            let unanswered = std::mem::take(&mut self.calls.lock().unanswered);
            if unanswered.is_empty() {
                break outcome;
            }
            for question in unanswered {
                if self.calls.lock().answers.len() >= MAX_LOOKUPS {
                    return Err(fail(format!("more than {MAX_LOOKUPS} lookups for one subject")));
                }
                let answer = self.look_up(&question)?;
                self.calls.lock().answers.insert(question, answer);
            }
        };
        self.context = Some(context);
        if self.calls.lock().iterations > MAX_ITERATIONS {
            return Err(fail(format!("more than {MAX_ITERATIONS} iterations for one subject")));
        }
        let outcome = outcome.ok_or_else(|| fail("the evaluator gave up".to_owned()))?;
        let value = outcome.map_err(|error| fail(error.to_string()))?;
        to_json(&value).map_err(fail)
    }

    fn namespace_object(&mut self) -> Result<Cel, RuleFailure> {
        let home = self.subject.key.home();
        if home.is_empty() {
            return Ok(Cel::Null);
        }
        if self.subject.key.kind().is_namespace() {
            return Ok(object_to_cel(self.subject));
        }
        match self.view.get(&Key::of_namespace(home))? {
            Some(namespace) => Ok(object_to_cel(&namespace)),
            // An object's namespace exists, so it has only not been heard of yet.
            None => Err(Unknown(Kind::namespace().clone()).into()),
        }
    }

    fn look_up(&mut self, question: &[String]) -> Result<Cel, RuleFailure> {
        let [api_version, kind, namespace, name @ ..] = question else { return Ok(Cel::Null) };
        let kind = Kind::new(api_version, kind);
        let kind = self.lookups.iter().map(|spec| &spec.kind).find(|declared| **declared == kind).unwrap_or(&kind);
        if let [name] = name {
            // Nothing can have a name that is not valid.
            let Ok(key) = Key::checked(kind, namespace, name) else { return Ok(Cel::Null) };
            return Ok(self.view.get(&key)?.map_or(Cel::Null, |object| object_to_cel(&object)));
        }
        let namespace = if namespace.is_empty() { None } else { Some(namespace.as_str()) };
        let found = self.view.select(kind, namespace, &Selector::default());
        if !self.view.is_listed(kind) {
            return Err(Unknown(kind.clone()).into());
        }
        Ok(Cel::List(Arc::new(found.iter().map(|object| object_to_cel(object)).collect())))
    }
}

fn new_context(subject: &Object, calls: &Arc<Mutex<CallState>>) -> Context<'static, 'static> {
    let mut context = Context::with_env(ENV.clone());
    context.add_variable_from_value("object", object_to_cel(subject));
    let range_calls = calls.clone();
    let lookup_calls = calls.clone();
    let added = [
        context.add_function(RANGE, move |range: Cel| Ok::<_, ExecutionError>(count_range(&range_calls, range))),
        context.add_function(LOOKUP, move |Arguments(arguments): Arguments| answer_lookup(&lookup_calls, &arguments)),
        context.add_function(SHORTEN, shorten),
    ];
    debug_assert!(added.iter().all(Result::is_ok));
    context
}

/// Implements [`RANGE`]: counts a comprehension's iterations, and turns a map into its sorted keys.
fn count_range(calls: &Mutex<CallState>, range: Cel) -> Cel {
    let range = match range {
        Cel::Map(Map { map }) => {
            let mut keys: Vec<&CelKey> = map.keys().collect();
            keys.sort();
            Cel::List(Arc::new(keys.into_iter().map(Cel::from).collect()))
        }
        other => other,
    };
    let mut calls = calls.lock();
    calls.iterations += if let Cel::List(items) = &range { items.len().max(1) } else { 1 };
    // This unwinds, because an outer `all` or `exists` would swallow an error and go on to its next member.
    if calls.iterations > MAX_ITERATIONS {
        std::panic::resume_unwind(Box::new(()));
    }
    range
}

/// Implements [`LOOKUP`]: gives the answer if it is known, and otherwise notes the question.
fn answer_lookup(calls: &Mutex<CallState>, arguments: &[Cel]) -> Result<Cel, ExecutionError> {
    let mut question = LookupArguments::new();
    for argument in arguments {
        let Cel::String(text) = argument else {
            return Err(ExecutionError::function_error(LOOKUP, "its arguments must be strings"));
        };
        question.push(text.to_string());
    }
    let mut calls = calls.lock();
    if let Some(answer) = calls.answers.get(&question) {
        return Ok(answer.clone());
    }
    if !calls.unanswered.contains(&question) && calls.unanswered.len() <= MAX_LOOKUPS {
        calls.unanswered.push(question);
    }
    // Going on with null finds the expression's other questions in the same run.
    Ok(Cel::Null)
}

/// Implements [`SHORTEN`].
fn shorten(text: Arc<String>, limit: i64) -> Result<Cel, ExecutionError> {
    match usize::try_from(limit) {
        Ok(limit @ 16..) => Ok(Cel::from(name::shorten(&text, limit))),
        _ => Err(ExecutionError::function_error(SHORTEN, "the limit must be 16 or more")),
    }
}
