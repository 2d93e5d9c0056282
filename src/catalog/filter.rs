//! Whether a Trigger's filter lets a type of event through, as far as the type's declaration tells.

use std::collections::BTreeMap;

use serde_json::Value;

use super::cesql;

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

/// How many more bytes of attributes the CESQL of one filter may go through for one type. Past that, what it reads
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
    /// A dialect or an expression that is not understood.
    Unknown,
}

impl Filter {
    /// From a Trigger's spec. `filters`, unless empty, overrides `filter`.
    pub fn of_trigger(spec: &Value) -> Self {
        match spec["filters"].as_array().filter(|filters| !filters.is_empty()) {
            Some(filters) => Self::All(filters.iter().map(Self::of_dialects).collect()),
            None => Self::on_each(&spec["filter"]["attributes"], |value| {
                if value.is_empty() { Test::Exists } else { Test::Exact(value) }
            }),
        }
    }

    fn on_each(attributes: &Value, test: impl Fn(String) -> Test) -> Self {
        let filters = attributes.as_object().into_iter().flatten().map(|(name, value)| {
            let value = value.as_str().unwrap_or_default().to_owned();
            Self::Attribute(name.clone(), test(value))
        });
        Self::All(filters.collect())
    }

    fn of_dialects(filter: &Value) -> Self {
        let nested = |list: &Value| list.as_array().into_iter().flatten().map(Self::of_dialects).collect::<Vec<_>>();
        let dialects = filter.as_object().into_iter().flatten().map(|(dialect, body)| match dialect.as_str() {
            "exact" => Self::on_each(body, Test::Exact),
            "prefix" => Self::on_each(body, Test::Prefix),
            "suffix" => Self::on_each(body, Test::Suffix),
            "any" if body.as_array().is_some_and(|list| !list.is_empty()) => Self::Any(nested(body)),
            "all" | "any" => Self::All(nested(body)),
            "not" => Self::Not(Box::new(Self::of_dialects(body))),
            "cesql" => body.as_str().and_then(cesql::parse).map_or(Self::Unknown, Self::Sql),
            _ => Self::Unknown,
        });
        Self::All(dialects.collect())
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
    fn cesql_is_evaluated_as_far_as_the_type_tells() {
        for (expression, expected) in [
            ("type = 'order.paid'", Yes),
            ("\"order.paid\" <> TYPE", No),
            ("type LIKE 'order._a%' and size >= 9", Yes),
            ("type LIKE 'order\\_%'", No),
            ("type NOT LIKE '%.sent' AND size < -1", No),
            ("type IN ('a', 'order.paid')", Yes),
            ("size NOT IN (1, 10)", No),
            ("'007' = 7", Yes),
            ("type IN ('a', region)", Maybe),
            ("EXISTS source", Yes),
            ("EXISTS region OR FALSE", Maybe),
            ("region = 'eu' OR type != 'x'", Yes),
            ("NOT (type = 'x') XOR TRUE", No),
            ("type = 'x' AND LOWER(region) = 'it''s'", No),
            ("size + 1 = 11", Maybe),
            ("type = ", Maybe),
            (&"(".repeat(5000), Maybe),
            (&"TRUE AND ".repeat(400), Maybe),
        ] {
            assert_eq!(answer(json!({"filters": [{"cesql": expression}]})), expected, "{expression}");
        }
    }
}
