//! A Sequence or a Parallel, parsed.

use serde_json::Value;

use super::destination::{Destination, addressee};
use crate::catalog::filter::Match;
use crate::object::Key;
use crate::syntax::json::items;

/// Each type that reaches a flow is linked to its steps, so only this many count.
pub const MAX_STEPS: usize = 100;

#[derive(Debug, PartialEq)]
pub struct Flow {
    /// Empty until it has one.
    pub address: String,
    pub steps: Vec<Step>,
}

#[derive(Debug, PartialEq)]
pub struct Step {
    pub destination: Destination,
    /// Whether it gets the events that are sent to the flow, and not just an earlier step's replies.
    pub gets_input: Match,
    /// Its replies leave the flow.
    pub is_last: bool,
}

impl Flow {
    pub(super) fn parse(spec: &Value, address: String, home: &str) -> Self {
        let step = |destination, gets_input, is_last| Step {
            destination: Destination::parse(destination, home),
            gets_input,
            is_last,
        };
        let in_sequence = items(spec, "/steps");
        let in_order = in_sequence.iter().enumerate();
        let in_order = in_order.map(|(place, each)| step(each, (place == 0).into(), place + 1 == in_sequence.len()));
        let branches = items(spec, "/branches").iter().flat_map(|branch| {
            let filter = step(&branch["filter"], Match::Yes, false);
            let gets_input = if filter.destination.is_given() { Match::Maybe } else { Match::Yes };
            [filter, step(&branch["subscriber"], gets_input, true)]
        });
        let steps = in_order.chain(branches).filter(|step| step.destination.is_given());
        Self { address, steps: steps.take(MAX_STEPS).collect() }
    }

    /// Where the last steps' replies go.
    pub(super) fn replies(spec: &Value, home: &str) -> Vec<Key> {
        let repliers = [spec].into_iter().chain(items(spec, "/branches"));
        repliers.filter_map(|replier| addressee(&replier["reply"], home)).collect()
    }
}
