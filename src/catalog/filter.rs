//! Whether a Trigger's filter lets a type of event through, as far as the type's declaration tells.

use std::collections::BTreeMap;

use serde_json::Value;

use super::cesql::{self, Unparsed};

/// Ordered, so that "and" is the minimum and "or" the maximum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    Maybe,
    Yes,
}

impl From<bool> for Match {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

impl std::ops::Not for Match {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Maybe => Self::Maybe,
            Self::Yes => Self::No,
        }
    }
}

/// The attributes that every event of a type has, with the value where that is fixed. Any other may be there or not.
pub type Attributes = BTreeMap<String, Option<String>>;

/// How many more bytes of text the CESQL of one filter may go through for one type. Past that, what it reads
/// counts as not known.
pub struct Effort(usize);

impl Default for Effort {
    fn default() -> Self {
        Self(2 << 20)
    }
}

impl Effort {
    pub fn spend(&mut self, bytes: usize) -> Option<()> {
        self.0 = self.0.checked_sub(bytes)?;
        Some(())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Test {
    Exact(String),
    Prefix(String),
    Suffix(String),
    Exists,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Filter {
    Attribute(String, Test),
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
    Sql(cesql::Expression),
    /// A dialect that is not understood, or an expression past the limits.
    Unknown,
}

fn texts_of(map: &Value) -> impl Iterator<Item = (&str, &str)> {
    map.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value.as_str().unwrap_or_default()))
}

fn non_empty(filters: impl Iterator<Item = Filter>) -> Option<Vec<Filter>> {
    Some(filters.collect::<Vec<_>>()).filter(|filters| !filters.is_empty())
}

impl Filter {
    /// From a Trigger's spec. `filters`, unless empty, overrides `filter`.
    pub fn of_trigger(spec: &Value) -> Self {
        match spec["filters"].as_array().filter(|filters| !filters.is_empty()) {
            Some(filters) => Self::All(filters.iter().filter_map(Self::of_dialects).collect()),
            None => {
                let tests = texts_of(&spec["filter"]["attributes"]).map(|(name, value)| {
                    let test = if value.is_empty() { Test::Exists } else { Test::Exact(value.to_owned()) };
                    Self::Attribute(name.to_owned(), test)
                });
                Self::All(tests.collect())
            }
        }
    }

    /// None for a filter that Knative drops. What is around it then acts as if it had not been written.
    fn of_dialects(filter: &Value) -> Option<Self> {
        let dialects = filter.as_object()?.iter().filter_map(|(dialect, body)| Self::of_dialect(dialect, body));
        non_empty(dialects).map(Self::All)
    }

    fn of_dialect(dialect: &str, body: &Value) -> Option<Self> {
        let nested = || non_empty(body.as_array()?.iter().filter_map(Self::of_dialects));
        match dialect {
            "exact" => Self::on_each(body, Test::Exact),
            "prefix" => Self::on_each(body, Test::Prefix),
            "suffix" => Self::on_each(body, Test::Suffix),
            "all" => nested().map(Self::All),
            "any" => nested().map(Self::Any),
            "not" => Some(Self::Not(Self::of_dialects(body)?.into())),
            "cesql" => Some(match cesql::parse(body.as_str().filter(|source| !source.is_empty())?) {
                Ok(expression) => Self::Sql(expression),
                Err(Unparsed::Invalid) => Self::Any(Vec::new()),
                Err(Unparsed::OverLimit) => Self::Unknown,
            }),
            _ => Some(Self::Unknown),
        }
    }

    /// One empty name or value makes Knative drop all the tests of the map.
    fn on_each(attributes: &Value, test: fn(String) -> Test) -> Option<Self> {
        if texts_of(attributes).any(|(name, value)| name.is_empty() || value.is_empty()) {
            return None;
        }
        let tests = texts_of(attributes).map(|(name, value)| Self::Attribute(name.to_owned(), test(value.to_owned())));
        non_empty(tests).map(Self::All)
    }

    /// The prefixes of which a fixed type must have one to get through, so that no other type need be tried.
    /// None if the filter does not narrow the types in that way.
    pub fn type_prefixes(&self) -> Option<Vec<&str>> {
        match self {
            Self::Attribute(name, Test::Exact(start) | Test::Prefix(start)) if name == "type" => Some(vec![start]),
            Self::All(filters) => filters.iter().find_map(Self::type_prefixes),
            Self::Any(filters) => {
                filters.iter().map(Self::type_prefixes).collect::<Option<Vec<_>>>().map(|all| all.concat())
            }
            _ => None,
        }
    }

    /// The one type that gets through, if the filter names it.
    pub fn only_type(&self) -> Option<&str> {
        match self {
            Self::Attribute(name, Test::Exact(ty)) if name == "type" => Some(ty),
            Self::All(filters) => filters.iter().find_map(Self::only_type),
            _ => None,
        }
    }

    pub fn matches(&self, attributes: &Attributes) -> Match {
        self.matches_within(attributes, &mut Effort::default())
    }

    fn matches_within(&self, attributes: &Attributes, effort: &mut Effort) -> Match {
        match self {
            Self::Attribute(name, test) => match (attributes.get(name), test) {
                (Some(_), Test::Exists) => Match::Yes,
                (Some(Some(value)), Test::Exact(wanted)) => (value == wanted).into(),
                (Some(Some(value)), Test::Prefix(start)) => value.starts_with(start).into(),
                (Some(Some(value)), Test::Suffix(end)) => value.ends_with(end).into(),
                _ => Match::Maybe,
            },
            Self::All(filters) => {
                filters.iter().map(|filter| filter.matches_within(attributes, effort)).min().unwrap_or(Match::Yes)
            }
            Self::Any(filters) => {
                filters.iter().map(|filter| filter.matches_within(attributes, effort)).max().unwrap_or(Match::No)
            }
            Self::Not(filter) => !filter.matches_within(attributes, effort),
            Self::Sql(expression) => expression.matches(attributes, effort),
            Self::Unknown => Match::Maybe,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Match::*;
    use super::*;

    fn answer(spec: Value) -> Match {
        let known = [("type", Some("order.paid")), ("size", Some("10")), ("source", None)];
        Filter::of_trigger(&spec)
            .matches(&known.map(|(name, value)| (name.to_owned(), value.map(str::to_owned))).into())
    }

    #[test]
    fn every_dialect_answers_yes_no_or_maybe() {
        let yes = json!({"prefix": {"type": "order."}});
        let no = json!({"suffix": {"type": ".sent"}});
        let maybe = json!({"exact": {"region": "eu"}});
        for (spec, expected) in [
            (json!({}), Yes),
            (json!({"filter": {"attributes": {"type": "order.paid", "source": ""}}}), Yes),
            (json!({"filter": {"attributes": {"type": "order.paid", "source": "/shop"}}}), Maybe),
            (json!({"filter": {"attributes": {"type": "other", "region": "eu"}}, "filters": []}), No),
            (json!({"filter": {"attributes": {"type": "other"}}, "filters": [yes]}), Yes),
            (json!({"filters": [yes, maybe]}), Maybe),
            (json!({"filters": [{"all": [no, maybe]}]}), No),
            (json!({"filters": [{"any": [yes, maybe]}]}), Yes),
            (json!({"filters": [{"not": no}]}), Yes),
            (json!({"filters": [{"not": maybe}]}), Maybe),
            (json!({"filters": [{"future": 1}]}), Maybe),
        ] {
            assert_eq!(answer(spec.clone()), expected, "{spec}");
        }
    }

    #[test]
    fn a_test_for_an_empty_text_is_dropped_as_knative_drops_it() {
        let no = json!({"suffix": {"type": ".sent"}});
        let empty = json!({"exact": {"type": ""}});
        for (filters, expected) in [
            (json!([empty]), Yes),
            (json!([{"prefix": {"region": ""}}, {"suffix": {"region": ""}}, {"cesql": ""}, {}]), Yes),
            (json!([{"exact": {"type": "other", "source": ""}}]), Yes),
            (json!([{"not": empty}]), Yes),
            (json!([{"any": [empty]}]), Yes),
            (json!([empty, no]), No),
            (json!([{"any": [empty, no]}]), No),
        ] {
            assert_eq!(answer(json!({"filters": filters})), expected, "{filters}");
        }
    }
}
