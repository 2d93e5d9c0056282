//! Regular expressions: `matches`, and Kubernetes' `find` and `findAll`.

use std::collections::HashMap;
use std::sync::Arc;

use cel::ExecutionError;
use cel::common::types::CelList;
use regex_automata::meta::Regex;

use super::{Answer, Call, Function, answer};
use crate::planners::rules::budget::{BYTES_PER_UNIT, VALUE_WEIGHT};
use crate::planners::rules::functions::CallState;

/// What compiling a pattern costs until it is found too large.
const REFUSED_PATTERN_WORK: usize = 2_000_000;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::member("find", 1, find),
    Function::member("findAll", 1, |call| find_all(call, usize::MAX)),
    // A negative limit is none.
    Function::member("findAll", 2, |call| find_all(call, call.integer(2)?.try_into().unwrap_or(usize::MAX))),
];

/// The patterns that an expression spells out, compiled, by their text.
pub type ConstantRegexes = HashMap<String, Arc<Regex>>;
/// Patterns that came from objects: compiled, or else why not.
pub type OtherRegexes = HashMap<String, Result<Arc<Regex>, String>>;

struct Pattern {
    regex: Arc<Regex>,
    /// What searching 1,024 bytes costs, besides going through them.
    work_per_kibibyte: usize,
}

impl Pattern {
    fn get(state: &CallState, function: &str, pattern: &str) -> Result<Self, ExecutionError> {
        if let Some(regex) = state.constant_regexes.lock().get(pattern) {
            return Ok(Self { regex: regex.clone(), work_per_kibibyte: 0 });
        }
        let mut regexes = state.other_regexes.lock();
        let regex = regexes.entry(pattern.to_owned()).or_insert_with(|| {
            state.budget.charge(pattern.len().saturating_mul(100));
            let regex = Regex::new(pattern).map(Arc::new);
            state.budget.charge(regex.as_ref().map_or(REFUSED_PATTERN_WORK, |regex| regex.memory_usage() / 4));
            regex.map_err(|error| error.syntax_error().map_or_else(|| error.to_string(), ToString::to_string))
        });
        let invalid =
            |cause| ExecutionError::function_error(function, format!("'{pattern}' not a valid regex:\n{cause}"));
        let regex = regex.clone().map_err(invalid)?;
        // A pattern can be chosen so that every byte meets every state.
        Ok(Self { work_per_kibibyte: regex.memory_usage(), regex })
    }

    fn search_work(&self, bytes: usize) -> usize {
        bytes.saturating_mul(self.work_per_kibibyte) / 1024
    }
}

pub fn is_match(state: &CallState, text: &str, pattern: &str) -> Result<bool, ExecutionError> {
    let pattern = Pattern::get(state, "matches", pattern)?;
    state.budget.charge(pattern.search_work(text.len()));
    Ok(pattern.regex.is_match(text))
}

fn find(call: &Call<'_>) -> Answer {
    let text = call.text(0)?;
    let pattern = Pattern::get(call.state, call.name, call.text(1)?)?;
    call.budget().charge(pattern.search_work(text.len()));
    answer(pattern.regex.find(text).map_or("", |found| &text[found.range()]))
}

fn find_all(call: &Call<'_>, limit: usize) -> Answer {
    let text = call.text(0)?;
    let pattern = Pattern::get(call.state, call.name, call.text(1)?)?;
    let mut matches = pattern.regex.find_iter(text);
    let mut bytes_left = text.len();
    let mut texts = Vec::new();
    while texts.len() < limit {
        // Each search may read to the end of the text before it settles for a short match.
        call.budget().charge(VALUE_WEIGHT + bytes_left / BYTES_PER_UNIT + pattern.search_work(bytes_left));
        let Some(found) = matches.next() else { break };
        bytes_left = text.len() - found.end();
        texts.push(answer(&text[found.range()])?);
    }
    Ok(Box::new(CelList::from(texts)))
}
