//! What an object says that it sends, and where to.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::event_type::{EventType, unescaped};
use crate::object::{Key, Kind};
use crate::syntax::json::{items, text};

/// An annotation: the types of the events that the object sends.
pub const SENDS: &str = "chandler.dev/sends";
/// An annotation: the Brokers that it sends them to, each as `NAME` or `NAMESPACE/NAME`.
const SENDS_TO: &str = "chandler.dev/sends-to";
/// Each type is indexed under each sink.
pub const MAX_SINKS: usize = 10;

#[derive(Debug, Default, PartialEq)]
pub struct Sending {
    /// Each with the sources that it has. An empty one is any.
    pub types: BTreeMap<String, BTreeSet<String>>,
    /// Empty if they are not known. It then sends to whatever carries such a type in its own namespace.
    pub sinks: Vec<Key>,
    /// It runs somebody's code and names no type, so it may send any.
    pub is_open: bool,
}

fn listed<'a>(object: &'a Value, annotation: &str) -> impl Iterator<Item = &'a str> {
    let list = object["metadata"]["annotations"][annotation].as_str().unwrap_or_default();
    list.split(|c: char| c == ',' || c.is_whitespace()).filter(|entry| !entry.is_empty())
}

impl Sending {
    /// By the object's annotations. `sinks` are those of its spec.
    pub fn annotated(object: &Value, home: &str, mut sinks: Vec<Key>) -> Self {
        let broker = |entry: &str| {
            let (namespace, name) = entry.split_once('/').unwrap_or((home, entry));
            Key::checked(Kind::broker(), namespace, name).ok()
        };
        sinks.extend(listed(object, SENDS_TO).filter_map(broker));
        let mut seen = BTreeSet::new();
        sinks.retain(|sink| seen.insert(sink.clone()));
        sinks.truncate(MAX_SINKS);
        let types = listed(object, SENDS).map(|ty| (ty.to_owned(), [String::new()].into())).collect();
        Self { types, sinks, is_open: false }
    }

    /// Adds the types in a Source's status. Only if it has none do those count that its CRD has for the whole kind.
    pub fn with_types_of_source(mut self, source: &Value, registered: &[String]) -> Self {
        let in_status = items(source, "/status/ceAttributes").iter();
        let mut sent: Vec<(&str, &str)> =
            in_status.map(|entry| (text(entry, "/type"), text(entry, "/source"))).collect();
        sent.retain(|(ty, _)| !ty.is_empty());
        if sent.is_empty() {
            sent.extend(registered.iter().map(|ty| (ty.as_str(), "")));
        }
        for (ty, source) in sent {
            self.types.entry(ty.to_owned()).or_default().insert(unescaped(source));
        }
        self
    }

    pub fn open_if_silent(self) -> Self {
        Self { is_open: self.types.is_empty(), ..self }
    }

    /// Each type with each of its sources.
    pub fn named(&self) -> impl Iterator<Item = (&str, &str)> {
        self.types.iter().flat_map(|(ty, sources)| sources.iter().map(move |source| (ty.as_str(), source.as_str())))
    }

    pub fn names(&self, ty: &EventType) -> bool {
        self.types
            .get(ty.ty())
            .is_some_and(|sources| ty.source.is_empty() || sources.contains("") || sources.contains(&ty.source))
    }
}
