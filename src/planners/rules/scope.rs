//! Evaluating expressions for one subject: JSON in, JSON out, and every read through the view.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine as _;
use cel::extractors::Arguments;
use cel::objects::{Key as CelKey, Map, OptionalValue};
use cel::{Context, ExecutionError, Value as Cel};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Failure;
use super::expression::{ENV, Expression, LOOKUP, RANGE, SHORTEN};
use crate::object::{Key, Kind, KindSpec, Object, Selector, name};
use crate::panics;
use crate::tracking::{Unknown, View};

/// Per subject. Tenants choose how long their lists are, and planning holds up everything else.
const MAX_ITERATIONS: usize = 50_000;
const MAX_LOOKUPS: usize = 500;

/// The arguments of a `lookup`.
type Question = Vec<String>;

/// CEL's functions cannot borrow the view. So `lookup` notes what it lacks, and the expression is run again with that.
#[derive(Default)]
struct Shared {
    answers: HashMap<Question, Cel>,
    unanswered: Vec<Question>,
    iterations: usize,
}

pub struct Scope<'a, 'm> {
    pub subject: &'a Object,
    lookups: &'a [KindSpec],
    view: &'a mut View<'m>,
    /// Made when it is first needed, since many rules have no expression.
    context: Option<Context<'static, 'static>>,
    item: Option<Cel>,
    has_namespace: bool,
    shared: Arc<Mutex<Shared>>,
}

impl<'a, 'm> Scope<'a, 'm> {
    pub fn new(subject: &'a Object, lookups: &'a [KindSpec], view: &'a mut View<'m>) -> Self {
        Self { subject, lookups, view, context: None, item: None, has_namespace: false, shared: Arc::default() }
    }

    pub fn view(&mut self) -> &mut View<'m> {
        self.view
    }

    pub fn set_item(&mut self, item: &Value) {
        self.item = Some(to_cel(item));
    }

    /// None for an empty optional.
    pub fn evaluate(&mut self, expression: &Expression) -> Result<Option<Value>, Failure> {
        let mut context = self.context.take().unwrap_or_else(|| new_context(self.subject, &self.shared));
        if let Some(item) = self.item.take() {
            context.add_variable_from_value("item", item);
        }
        if expression.needs_namespace && !std::mem::replace(&mut self.has_namespace, true) {
            context.add_variable_from_value("namespaceObject", self.namespace_object()?);
        }
        let fail = |cause: String| {
            Failure::Error(format!("`{}` failed: {}", expression.source, &cause[..cause.floor_char_boundary(300)]))
        };
        let outcome = loop {
            let outcome = panics::contain(|| context.resolve(&expression.tree));
            let unanswered = std::mem::take(&mut self.shared.lock().unanswered);
            if unanswered.is_empty() {
                break outcome;
            }
            for question in unanswered {
                if self.shared.lock().answers.len() >= MAX_LOOKUPS {
                    return Err(fail(format!("more than {MAX_LOOKUPS} lookups for one subject")));
                }
                let answer = self.look_up(&question)?;
                self.shared.lock().answers.insert(question, answer);
            }
        };
        self.context = Some(context);
        if self.shared.lock().iterations > MAX_ITERATIONS {
            return Err(fail(format!("more than {MAX_ITERATIONS} iterations for one subject")));
        }
        let value = outcome
            .ok_or_else(|| fail("the evaluator gave up".to_owned()))?
            .map_err(|error| fail(error.to_string()))?;
        to_json(&value).map_err(fail)
    }

    fn namespace_object(&mut self) -> Result<Cel, Failure> {
        match self.subject.key.home() {
            "" => Ok(Cel::Null),
            _ if self.subject.key.kind().is_namespace() => Ok(of_object(self.subject)),
            // An object's namespace exists, so it has only not been heard of yet.
            home => Ok(of_object(
                &*self.view.get(&Key::of_namespace(home))?.ok_or_else(|| Unknown(Kind::namespace().clone()))?,
            )),
        }
    }

    fn look_up(&mut self, question: &[String]) -> Result<Cel, Failure> {
        let [api_version, kind, namespace, name @ ..] = question else { return Ok(Cel::Null) };
        let kind = Kind::new(api_version, kind);
        let kind = self.lookups.iter().map(|spec| &spec.kind).find(|declared| **declared == kind).unwrap_or(&kind);
        if let [name] = name {
            // Nothing can have a name that is not valid.
            let Ok(key) = Key::checked(kind, namespace, name) else { return Ok(Cel::Null) };
            return Ok(self.view.get(&key)?.map_or(Cel::Null, |object| of_object(&object)));
        }
        let found = self.view.select(
            kind,
            Some(namespace.as_str()).filter(|namespace| !namespace.is_empty()),
            &Selector::default(),
        );
        if !self.view.is_listed(kind) {
            return Err(Unknown(kind.clone()).into());
        }
        Ok(Cel::List(Arc::new(found.iter().map(|object| of_object(object)).collect())))
    }
}

fn new_context(subject: &Object, shared: &Arc<Mutex<Shared>>) -> Context<'static, 'static> {
    let mut context = Context::with_env(ENV.clone());
    context.add_variable_from_value("object", of_object(subject));
    let (counted, asked) = (shared.clone(), shared.clone());
    let range = move |range: Cel| {
        let range = match range {
            Cel::Map(Map { map }) => {
                let mut keys: Vec<&CelKey> = map.keys().collect();
                keys.sort();
                Cel::List(Arc::new(keys.into_iter().map(Cel::from).collect()))
            }
            other => other,
        };
        let mut shared = counted.lock();
        shared.iterations += if let Cel::List(items) = &range { items.len().max(1) } else { 1 };
        // An outer `all` or `exists` would swallow an error, and go on to its next member.
        if shared.iterations > MAX_ITERATIONS {
            std::panic::resume_unwind(Box::new(()));
        }
        Ok::<_, ExecutionError>(range)
    };
    let lookup = move |Arguments(arguments): Arguments| {
        let texts = arguments
            .iter()
            .map(|argument| if let Cel::String(text) = argument { Some(text.to_string()) } else { None });
        let question: Question = texts
            .collect::<Option<_>>()
            .ok_or_else(|| ExecutionError::function_error(LOOKUP, "its arguments must be strings"))?;
        let mut shared = asked.lock();
        let answer = shared.answers.get(&question).cloned();
        if answer.is_none() && !shared.unanswered.contains(&question) && shared.unanswered.len() <= MAX_LOOKUPS {
            shared.unanswered.push(question);
        }
        // Going on with null finds the expression's other questions in the same run.
        Ok::<_, ExecutionError>(answer.unwrap_or(Cel::Null))
    };
    let shorten = |text: Arc<String>, limit: i64| match usize::try_from(limit) {
        Ok(limit @ 16..) => Ok(Cel::from(name::shorten(&text, limit))),
        _ => Err(ExecutionError::function_error(SHORTEN, "the limit must be 16 or more")),
    };
    let added = [
        context.add_function(RANGE, range),
        context.add_function(LOOKUP, lookup),
        context.add_function(SHORTEN, shorten),
    ];
    debug_assert!(added.iter().all(Result::is_ok));
    context
}

/// Labels and annotations are always there to be read.
fn of_object(object: &Object) -> Cel {
    let mut value = object.value();
    for map in ["labels", "annotations"] {
        if value["metadata"][map].is_null() {
            value["metadata"][map] = json!({});
        }
    }
    to_cel(&value)
}

/// Whole numbers become `int`, as in Kubernetes' own CEL.
fn to_cel(value: &Value) -> Cel {
    match value {
        Value::Null => Cel::Null,
        Value::Bool(truth) => Cel::Bool(*truth),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| Cel::Float(number.as_f64().unwrap_or_default()), Cel::Int)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => Cel::List(Arc::new(items.iter().map(to_cel).collect())),
        Value::Object(map) => Cel::Map(Map {
            map: Arc::new(map.iter().map(|(key, value)| (key.as_str().into(), to_cel(value))).collect()),
        }),
    }
}

fn to_json(value: &Cel) -> Result<Option<Value>, String> {
    Ok(Some(match value {
        Cel::Null => Value::Null,
        Cel::Bool(truth) => (*truth).into(),
        Cel::Int(number) => (*number).into(),
        Cel::UInt(number) => (*number).into(),
        Cel::Float(number) => serde_json::Number::from_f64(*number).ok_or("the result is not a finite number")?.into(),
        Cel::String(text) => text.as_str().into(),
        Cel::Bytes(bytes) => base64::prelude::BASE64_STANDARD.encode(&**bytes).into(),
        Cel::Timestamp(time) => time.to_utc().to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true).into(),
        Cel::Duration(duration) => format!("{}s", duration.as_seconds_f64()).into(),
        Cel::List(items) => items.iter().filter_map(|item| to_json(item).transpose()).collect::<Result<_, _>>()?,
        Cel::Map(Map { map }) => {
            let member = |(key, value): (&CelKey, &Cel)| match key {
                CelKey::String(key) => to_json(value).map(|value| value.map(|value| (key.to_string(), value))),
                _ => Err("a map's keys must be strings".to_owned()),
            };
            Value::Object(map.iter().filter_map(|entry| member(entry).transpose()).collect::<Result<_, _>>()?)
        }
        Cel::Opaque(opaque) if let Some(optional) = opaque.downcast_ref::<OptionalValue>() => {
            return optional.value().map_or(Ok(None), to_json);
        }
        _ => return Err("the result cannot be written as JSON".to_owned()),
    }))
}
