//! The arguments that pick objects, parsed once, with `$parent.…` filled in.

use std::cell::LazyCell;

use serde_json::Value;

use super::Fault;
use crate::object::{KindSpec, Object, Selector, name};
use crate::syntax::path;
use crate::syntax::path::{FieldSelector, Path};

const PARENT: &str = "$parent";
const MAX_SELECTOR_BYTES: usize = 4096;

/// The arguments as the caller wrote them.
#[derive(Default)]
pub struct Arguments {
    pub schema: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub label_selector: Option<String>,
    pub field_selector: Option<String>,
    pub ready: Option<bool>,
    pub partial: bool,
}

pub struct Selection {
    pub spec: KindSpec,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub labels: Selector,
    pub fields: FieldSelector,
    pub ready: Option<bool>,
    /// What is known of an incomplete kind will do.
    pub partial: bool,
    /// The parent lacks a value that was asked for, so nothing is selected.
    pub selects_nothing: bool,
}

/// Fills in `$parent.…`. A parent's values are only ever values: none of them is read as syntax.
struct ParentValues<'a> {
    parent: Option<&'a dyn Fn(&Path) -> Value>,
    selects_nothing: bool,
}

impl ParentValues<'_> {
    /// None if the text does not refer to the parent.
    fn value(&self, text: &str) -> Result<Option<Value>, String> {
        let Some(path) = text.strip_prefix(PARENT).filter(|path| path.starts_with(['.', '['])) else { return Ok(None) };
        let parent = self.parent.ok_or("$parent works only below another object, as in subResources")?;
        match parent(&Path::parse(path)?) {
            Value::Array(found) if found.len() > 1 => Err(format!("{text} is {} values, and must be one", found.len())),
            Value::Array(mut found) => Ok(Some(found.pop().unwrap_or_default())),
            value => Ok(Some(value)),
        }
    }

    fn text(&mut self, text: &str) -> Result<String, String> {
        let Some(value) = self.value(text)? else { return Ok(text.to_owned()) };
        let filled = path::as_text(&value).unwrap_or_default();
        self.selects_nothing |= filled.is_empty();
        Ok(filled)
    }

    fn labels(&mut self, text: &str) -> Result<Selector, String> {
        if word_length(text) == text.len()
            && let Some(whole) = self.value(text)?
        {
            return selector_of(whole);
        }
        let mut filled = String::new();
        let mut rest = text;
        while let Some(start) = rest.find(PARENT) {
            let (reference, after) = rest[start..].split_at(word_length(&rest[start..]));
            let Some(value) = self.value(reference)? else {
                return Err(format!("{reference} needs a path, as in $parent.metadata.name"));
            };
            let value = path::as_text(&value).unwrap_or_default();
            self.selects_nothing |= value.is_empty() || !name::is_label_value(&value);
            filled.push_str(&rest[..start]);
            // A placeholder lets the rest of the selector be checked.
            filled.push_str(if self.selects_nothing { "x" } else { &value });
            rest = after;
        }
        Selector::parse(&(filled + rest))
    }
}

/// The length of a label selector's first word.
fn word_length(text: &str) -> usize {
    path::find_outside(text, |c| ",)".contains(c) || c.is_whitespace()).unwrap_or(text.len())
}

/// A Service's selector is a map of labels, and a Deployment's a LabelSelector.
fn selector_of(value: Value) -> Result<Selector, String> {
    let Some(map) = value.as_object().filter(|map| !map.is_empty()) else { return Ok(Selector::off()) };
    let is_map_of_labels = map.values().all(Value::is_string);
    let selector = if is_map_of_labels { serde_json::json!({"matchLabels": value}) } else { value };
    serde_json::from_value(selector).map_err(|error| error.to_string())
}

impl Arguments {
    pub fn parse(self, parent: Option<&Object>) -> Result<Selection, Fault> {
        for (name, selector) in [("labelSelector", &self.label_selector), ("fieldSelector", &self.field_selector)] {
            if selector.as_ref().is_some_and(|text| text.len() > MAX_SELECTOR_BYTES) {
                return Err(Fault::argument(name, format!("it may have {MAX_SELECTOR_BYTES} bytes")));
            }
        }
        let tree = LazyCell::new(|| parent.map(Object::value).unwrap_or_default());
        let look_up = |path: &Path| match parent {
            Some(parent) if path.is(&["metadata", "name"]) => parent.key.name().into(),
            Some(parent) if path.is(&["metadata", "namespace"]) => parent.key.namespace().into(),
            _ => path.pick(&tree),
        };
        let mut values = ParentValues { parent: None, selects_nothing: false };
        if parent.is_some() {
            values.parent = Some(&look_up);
        }
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let wrong = |argument: &'static str| move |cause: String| Fault::argument(argument, cause);

        let spec = KindSpec::parse(&self.schema).map_err(wrong("schema"))?;
        let namespace = given(self.namespace).map(|text| values.text(&text));
        let namespace = namespace.transpose().map_err(wrong("namespace"))?;
        let name = self.name.map(|text| values.text(&text));
        let name = name.transpose().map_err(wrong("name"))?;
        let labels = given(self.label_selector).map(|text| values.labels(text.trim()));
        let labels = labels.transpose().map_err(wrong("labelSelector"))?;
        let fields = FieldSelector::parse_with(&self.field_selector.unwrap_or_default(), |value| values.text(value));
        let selection = Selection {
            namespace: if spec.kind.is_cluster_scoped() { None } else { namespace },
            name,
            labels: labels.unwrap_or_default(),
            fields: fields.map_err(wrong("fieldSelector"))?,
            ready: self.ready,
            partial: self.partial,
            selects_nothing: values.selects_nothing,
            spec,
        };
        if !selection.selects_nothing {
            checked_namespace(selection.namespace.as_deref())?;
            if selection.name.as_deref().is_some_and(|name| !name::is_path_segment(name)) {
                return Err(Fault::argument("name", "no object can have this name"));
            }
        }
        Ok(selection)
    }
}

/// The empty string is no namespace.
pub fn checked_namespace(namespace: Option<&str>) -> Result<Option<&str>, Fault> {
    match namespace.filter(|namespace| !namespace.is_empty()) {
        Some(bad) if !name::is_dns_label(bad) => Err(Fault::argument("namespace", "no namespace can have this name")),
        namespace => Ok(namespace),
    }
}

impl Selection {
    pub fn matches(&self, object: &Object) -> bool {
        !self.selects_nothing
            && self.namespace.as_ref().is_none_or(|namespace| namespace == object.key.namespace())
            && self.name.as_ref().is_none_or(|name| name == object.key.name())
            && self.labels.matches(&object.labels)
            && self.ready.is_none_or(|ready| object.is_ready() == Some(ready))
            && (self.fields.0.is_empty() || self.fields.matches(&object.value()))
    }
}
