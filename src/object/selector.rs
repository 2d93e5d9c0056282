//! Label selectors, in the three forms that people have them in: a LabelSelector, kubectl's `-l` syntax,
//! and a string that holds a LabelSelector as YAML.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

use super::{Labels, name};
use crate::syntax::{Lean, yaml};

/// The default selects everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    requirements: Arc<[Requirement]>,
    /// Selects nothing, which is what Knative's sugar config means by the empty string.
    off: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Requirement {
    /// A label's key.
    key: String,
    /// How the label's value is compared.
    operator: Operator,
    /// For In and NotIn.
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Deserialize, JsonSchema)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

#[derive(serde::Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct LabelSelector {
    /// Labels that all have to be there, with these values.
    #[serde(default)]
    match_labels: BTreeMap<String, String>,
    /// Requirements that all have to hold.
    #[serde(default)]
    match_expressions: Vec<Requirement>,
}

impl Requirement {
    fn holds(&self, labels: &Labels) -> bool {
        let value = labels.get(&self.key);
        let listed = value.is_some_and(|value| self.values.iter().any(|wanted| wanted == value));
        match self.operator {
            Operator::In => listed,
            Operator::NotIn => !listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }

    fn check(&self) -> Result<(), String> {
        let Self { key, operator, values } = self;
        if !name::is_label_key(key) {
            return Err(format!("{key:?} is not a label key"));
        }
        if let Some(value) = values.iter().find(|value| !name::is_label_value(value)) {
            return Err(format!("{value:?} is not a label value"));
        }
        match (operator, values.is_empty()) {
            (Operator::In | Operator::NotIn, true) => Err(format!("{operator:?} on {key:?} needs values")),
            (Operator::Exists | Operator::DoesNotExist, false) => {
                Err(format!("{operator:?} on {key:?} takes no values"))
            }
            _ => Ok(()),
        }
    }

    /// One term of kubectl's syntax.
    fn parse(term: &str) -> Result<Self, String> {
        let one = |value: &str| vec![value.trim().to_owned()];
        let (key, operator, values) = if let Some((head, list)) = term.split_once('(') {
            let wrong = || format!("{term:?} is not a selector; write it like \"tier in (a, b)\"");
            let values = list.strip_suffix(')').ok_or_else(wrong)?.split(',').flat_map(one).collect();
            match head.split_whitespace().collect::<Vec<_>>()[..] {
                [key, "in"] => (key, Operator::In, values),
                [key, "notin"] => (key, Operator::NotIn, values),
                _ => return Err(wrong()),
            }
        } else if let Some((key, value)) = term.split_once("!=") {
            (key, Operator::NotIn, one(value))
        } else if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
            (key, Operator::In, one(value))
        } else if let Some(key) = term.strip_prefix('!') {
            (key, Operator::DoesNotExist, Vec::new())
        } else {
            (term, Operator::Exists, Vec::new())
        };
        Ok(Self { key: key.trim().to_owned(), operator, values })
    }
}

impl Selector {
    pub fn off() -> Self {
        Self { off: true, ..Self::default() }
    }

    pub fn label(key: &str, value: &str) -> Self {
        let requirement = Requirement { key: key.to_owned(), operator: Operator::In, values: vec![value.to_owned()] };
        Self { requirements: [requirement].into(), off: false }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::off());
        }
        // Neither character occurs in kubectl's syntax.
        if text.contains([':', '{']) {
            let selector: Option<LabelSelector> = serde_saphyr::from_str_with_options(text, yaml::options(text))
                .map_err(|error| format!("in the selector's YAML: {error}"))?;
            return Self::from_label_selector(selector.ok_or("the selector is only a comment; {} selects everything")?);
        }
        let mut in_list = false;
        let terms = text.split(|c| {
            in_list = (in_list || c == '(') && c != ')';
            c == ',' && !in_list
        });
        Self::new(terms.map(|term| Requirement::parse(term.trim())).collect::<Result<_, _>>()?)
    }

    fn from_label_selector(selector: LabelSelector) -> Result<Self, String> {
        let equal = |(key, value)| Requirement { key, operator: Operator::In, values: vec![value] };
        Self::new(selector.match_labels.into_iter().map(equal).chain(selector.match_expressions).collect())
    }

    fn new(requirements: Vec<Requirement>) -> Result<Self, String> {
        requirements.iter().try_for_each(Requirement::check)?;
        Ok(Self { requirements: requirements.into(), off: false })
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        !self.off && self.requirements.iter().all(|requirement| requirement.holds(labels))
    }

    /// Whether the two have the same values for every label that it looks at.
    pub fn sees_no_change(&self, old: &Labels, new: &Labels) -> bool {
        self.requirements.iter().all(|requirement| old.get(&requirement.key) == new.get(&requirement.key))
    }

    /// A label and the one value that it must have, by which an index can narrow the search.
    pub fn equality(&self) -> Option<(&str, &str)> {
        self.requirements.iter().find_map(|requirement| match (requirement.operator, &requirement.values[..]) {
            (Operator::In, [value]) => Some((requirement.key.as_str(), value.as_str())),
            _ => None,
        })
    }

    /// The same test in CEL, on a map of labels. Keys and values have been checked, and need no escaping.
    pub fn to_cel(&self, labels: &str) -> String {
        let term = |Requirement { key, operator, values }: &Requirement| {
            let exists = format!("'{key}' in {labels}");
            let listed = format!("{exists} && {labels}['{key}'] in ['{}']", values.join("', '"));
            match operator {
                Operator::In => listed,
                Operator::NotIn => format!("!({listed})"),
                Operator::Exists => exists,
                Operator::DoesNotExist => format!("!({exists})"),
            }
        };
        let terms: Vec<String> = self.requirements.iter().map(term).collect();
        if terms.is_empty() { (!self.off).to_string() } else { format!("({})", terms.join(" && ")) }
    }

    /// The arguments to `kubectl label` that would make the labels match, if any would.
    pub fn remedy(&self, labels: &Labels) -> Option<String> {
        let mut edits = Vec::new();
        for failed in self.requirements.iter().filter(|requirement| !requirement.holds(labels)) {
            let edit = self.edit_for(&failed.key)?;
            if !edits.contains(&edit) {
                edits.push(edit);
            }
        }
        if edits.is_empty() { None } else { Some(edits.join(" ")) }
    }

    /// The argument to `kubectl label` that meets every requirement on one key, if any does.
    fn edit_for(&self, key: &str) -> Option<String> {
        let on_key = || self.requirements.iter().filter(|requirement| requirement.key == key);
        let all_hold = |labels: &Labels| on_key().all(|requirement| requirement.holds(labels));
        if all_hold(&Labels::default()) {
            return Some(format!("{key}-"));
        }
        let lists = on_key().filter(|requirement| requirement.operator == Operator::In);
        let listed = lists.flat_map(|requirement| &requirement.values).map(String::as_str);
        let value = listed.chain(["true"]).find(|value| {
            let label = Lean::Map(vec![(key.into(), Lean::Text((*value).into()))]);
            all_hold(&Labels::parse(&label).unwrap_or_default())
        })?;
        Some(format!("{key}={value}"))
    }
}

impl<'de> Deserialize<'de> for Selector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct SelectorVisitor;
        impl<'de> Visitor<'de> for SelectorVisitor {
            type Value = Selector;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a label selector ({} selects everything, \"\" nothing)")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Selector, E> {
                Selector::parse(text).map_err(E::custom)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Selector, A::Error> {
                let selector = LabelSelector::deserialize(de::value::MapAccessDeserializer::new(map))?;
                Selector::from_label_selector(selector).map_err(de::Error::custom)
            }
        }
        deserializer.deserialize_any(SelectorVisitor)
    }
}

impl JsonSchema for Selector {
    fn schema_name() -> Cow<'static, str> {
        "Selector".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "string"}, generator.subschema_for::<LabelSelector>()]})
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn labels() -> Labels {
        Labels::parse(&Lean::of_value(&json!({"tier": "team", "empty": ""}))).unwrap()
    }

    #[test]
    fn every_operator_matches_as_in_kubernetes() {
        for (text, expected) in [
            ("tier=team", true),
            ("tier == team, empty=", true),
            ("tier!=team", false),
            ("other!=x", true),
            ("tier in (a, team), !other", true),
            ("tier notin (a,team)", false),
            ("other notin (a)", true),
            ("empty", true),
            ("other", false),
            ("{}", true),
            ("", false),
            ("matchExpressions:\n- {key: tier, operator: In, values: [team]}", true),
            ("matchLabels: {tier: x}", false),
        ] {
            assert_eq!(Selector::parse(text).unwrap().matches(&labels()), expected, "{text}");
        }
    }

    #[test]
    fn a_selector_that_kubernetes_would_refuse_is_refused() {
        for text in
            ["a=b c", "a in b", "a in (b", "a,", "-a", "matchExpressions: [{key: a, operator: In}]", "tier: team"]
        {
            assert!(Selector::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_selector_that_is_commented_out_does_not_select_everything() {
        let refusal = Selector::parse("# matchLabels: {tier: team}\n").unwrap_err();
        assert!(refusal.contains("only a comment"), "{refusal}");
    }

    #[test]
    fn the_remedy_satisfies_every_requirement_on_a_key() {
        let remedy = |text| Selector::parse(text).unwrap().remedy(&labels());
        assert_eq!(remedy("a in (x, y), a!=x, !empty, b").unwrap(), "a=y empty- b=true");
        assert_eq!(remedy("a=x, !a"), None);
    }
}
