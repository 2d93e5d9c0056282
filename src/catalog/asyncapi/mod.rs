//! AsyncAPI 3.0.0 documents: one for an API entity, and one for a namespace.
//!
//! A channel is one type of event on one hub, in CloudEvents' binary mode over HTTP. Each producer and consumer has an
//! operation. All references lead to channels of the same document, so a reader has nothing to fetch.

mod payload;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Map, Value, json};
use url::Url;

use super::mesh::{EventType, Mesh, Placed};
use super::parties::{Parties, Party};
use crate::object::{Key, name};

/// For one channel: the producers and the consumers that get an operation, and the schemas that get a message.
const MAX_OPERATIONS: usize = 100;
const MAX_MESSAGES: usize = 10;
/// An attribute with more values than this is shown as any text.
const MAX_VALUES: usize = 20;
const MAX_SCHEMA_BYTES_IN_NAMESPACE: usize = 4 << 20;

/// One type of event on one hub.
#[derive(Clone)]
pub struct Topic {
    /// The EventTypes that declare it. There is at least one.
    pub declarations: Vec<(Key, Arc<EventType>)>,
    pub hub: Option<Key>,
    pub address: Option<String>,
    pub parties: Parties,
}

impl Topic {
    pub(super) fn new(mesh: &Mesh, placed: Placed<'_>, parties: Parties) -> Self {
        let declaration = |member: Placed<'_>| Some((member.key.clone(), mesh.get(member.key)?.event_type()?.clone()));
        Self {
            declarations: mesh.members(placed.key).filter_map(declaration).collect(),
            hub: placed.hub.cloned(),
            address: placed.hub.and_then(|hub| mesh.address(hub)).map(str::to_owned),
            parties,
        }
    }

    /// Joins the topics of EventTypes that have one type and hub. A party is certain if it is for any of them.
    pub fn merged(topics: Vec<Self>) -> Option<Self> {
        let mut merged = topics.into_iter().reduce(|mut all, next| {
            all.declarations.extend(next.declarations);
            all.parties.producers.extend(next.parties.producers);
            all.parties.consumers.extend(next.parties.consumers);
            all
        })?;
        for parties in [&mut merged.parties.producers, &mut merged.parties.consumers] {
            parties.sort();
            parties.dedup_by(|later, earlier| {
                let is_same = (&later.via, &later.workload) == (&earlier.via, &earlier.workload);
                earlier.is_certain |= is_same && later.is_certain;
                is_same
            });
        }
        Some(merged)
    }

    /// The first EventType.
    pub fn key(&self) -> &Key {
        &self.declarations[0].0
    }

    /// Empty if it is not fixed.
    pub fn ty(&self) -> &str {
        self.declarations[0].1.ty()
    }

    /// Knative's auto-created EventTypes all have the same description, which says nothing of the type.
    pub fn description(&self) -> Option<&str> {
        self.types().find(|ty| !ty.description.is_empty() && !ty.is_auto_created).map(|ty| ty.description.as_str())
    }

    fn types(&self) -> impl Iterator<Item = &EventType> {
        self.declarations.iter().map(|(_, ty)| &**ty)
    }

    fn title(&self) -> &str {
        if self.ty().is_empty() { self.key().name() } else { self.ty() }
    }
}

pub fn of_topic(title: &str, topic: &Topic) -> Value {
    let mut document = Document::default();
    document.add(topic, usize::MAX);
    document.finish(title)
}

/// The topics are those of the EventTypes in the namespace. `spend` is told the size of each as it is added.
pub fn of_namespace<E>(namespace: &str, topics: &[Topic], spend: impl Fn(usize) -> Result<(), E>) -> Result<Value, E> {
    let mut document = Document::default();
    for topic in topics {
        spend(document.add(topic, MAX_SCHEMA_BYTES_IN_NAMESPACE))?;
    }
    Ok(document.finish(&format!("Events in {namespace}")))
}

/// AsyncAPI and Backstage both read a description as Markdown.
pub fn as_markdown(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        if !escaped.is_empty() {
            escaped.push(' ');
        }
        for c in word.chars() {
            if "\\`*_[]<>#|~&".contains(c) {
                escaped.push('\\');
            }
            escaped.push(c);
        }
    }
    escaped
}

#[derive(Default)]
struct Document {
    channels: Map<String, Value>,
    operations: Map<String, Value>,
    schema_bytes: usize,
}

impl Document {
    /// Returns about how many bytes it has added.
    fn add(&mut self, topic: &Topic, max_schema_bytes: usize) -> usize {
        // An EventType's name is unique in its namespace, and is safe in a pointer once it is a label's value.
        let id = name::as_label_value(topic.key().name());
        let mut bytes = 0;
        for (action, parties) in [("send", &topic.parties.producers), ("receive", &topic.parties.consumers)] {
            for (place, party) in parties.iter().take(MAX_OPERATIONS).enumerate() {
                let operation = operation(action, party, &id);
                bytes += operation.to_string().len();
                self.operations.insert(format!("{id}.{action}.{}", place + 1), operation);
            }
        }
        let channel = channel(topic, &mut |text| {
            if self.schema_bytes > max_schema_bytes {
                return Err(format!("the schemas before it have {} MiB", max_schema_bytes >> 20));
            }
            let schema = payload::schema(text)?;
            self.schema_bytes += schema.to_string().len();
            Ok(schema)
        });
        bytes += channel.to_string().len();
        self.channels.insert(id, channel);
        bytes
    }

    fn finish(self, title: &str) -> Value {
        let mut document = json!({"asyncapi": "3.0.0", "info": {"title": title, "version": "current"}});
        document["channels"] = self.channels.into();
        document["operations"] = self.operations.into();
        document
    }
}

/// Gives a payload's schema for an EventType's text, or the cause for which it is left out.
type SchemaOf<'a> = &'a mut dyn FnMut(&str) -> Result<Value, String>;

/// AsyncAPI allows no query in an address, and takes braces for a parameter.
fn plain_address(address: &str) -> Option<String> {
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    Some(format!("{}{}", url.origin().ascii_serialization(), url.path())).filter(|text| !text.contains(['{', '}']))
}

fn channel(topic: &Topic, schema_of: SchemaOf<'_>) -> Value {
    // The EventTypes that have the same schema, or none, are one message.
    let mut by_schema: BTreeMap<&str, Vec<&EventType>> = BTreeMap::new();
    for ty in topic.types() {
        by_schema.entry(if has_schema(ty) { &ty.schema_data } else { "" }).or_default().push(ty);
    }
    if by_schema.len() > 1 {
        by_schema.retain(|schema, types| !schema.is_empty() || types.iter().any(|ty| !ty.is_auto_created));
    }
    let messages = by_schema.values().take(MAX_MESSAGES).enumerate().map(|(place, types)| {
        let id = if place == 0 { "event".to_owned() } else { format!("event{}", place + 1) };
        (id, message(topic.title(), types, schema_of))
    });

    let mut sentences = Vec::from_iter(topic.description().map(as_markdown));
    sentences.extend(topic.hub.as_ref().map(|hub| format!("It is sent to {}.", as_markdown(&hub.to_string()))));
    for (count, limit, what) in [
        (topic.parties.producers.len(), MAX_OPERATIONS, "producers"),
        (topic.parties.consumers.len(), MAX_OPERATIONS, "consumers"),
        (by_schema.len(), MAX_MESSAGES, "schemas"),
    ] {
        if count > limit {
            sentences.push(format!("Of its {count} {what}, {limit} are shown."));
        }
    }
    json!({
        "title": topic.title(),
        "address": topic.address.as_deref().and_then(plain_address),
        "description": sentences.join("\n\n"),
        "messages": messages.collect::<Value>(),
    })
}

/// An auto-created EventType has a schema's address in the schema's place.
fn has_schema(ty: &EventType) -> bool {
    !ty.schema_data.is_empty() && (ty.schema_data.contains(char::is_whitespace) || Url::parse(&ty.schema_data).is_err())
}

/// The EventTypes have the same schema.
fn message(title: &str, types: &[&EventType], schema_of: SchemaOf<'_>) -> Value {
    let mut message = json!({"title": title, "headers": headers(types)});
    if let Some(link) = types.iter().find_map(|ty| ty.schema_link()) {
        // A parsed URL has no space and no angle bracket, so it cannot end the link.
        message["description"] = format!("The payload's schema is at <{link}>.").into();
    }
    if let Some(ty) = types.first().filter(|ty| has_schema(ty)) {
        match schema_of(&ty.schema_data) {
            Ok(schema) => message["payload"] = schema,
            Err(cause) => {
                message["description"] = format!("The payload's schema is left out: {}.", as_markdown(&cause)).into();
            }
        }
    }
    message
}

/// An attribute is required if every one of the EventTypes requires it.
fn headers(types: &[&EventType]) -> Value {
    let mut values: BTreeMap<&str, Vec<Option<&str>>> = BTreeMap::new();
    for ty in types {
        for (name, value) in &ty.attributes {
            values.entry(name).or_default().push(value.as_deref());
        }
        for name in &ty.optional {
            values.entry(name).or_default();
        }
    }
    values.retain(|name, _| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    let mut properties = Map::new();
    let mut required = Vec::new();
    for (name, values) in values {
        let header = if name == "datacontenttype" { "content-type".to_owned() } else { format!("ce-{name}") };
        let mut schema = json!({"type": "string"});
        if values.len() == types.len() {
            required.push(header.clone());
            match Vec::from_iter(values.into_iter().collect::<Option<BTreeSet<&str>>>().unwrap_or_default())[..] {
                [only] => schema["const"] = only.into(),
                ref several if (2..=MAX_VALUES).contains(&several.len()) => schema["enum"] = json!(several),
                _ => {}
            }
        }
        properties.insert(header, schema);
    }
    json!({"type": "object", "required": required, "properties": properties})
}

fn operation(action: &str, party: &Party, channel: &str) -> Value {
    let Party { via, workload, components, is_certain } = party;
    let last = workload.as_ref().or(via.last());
    let who = if components.is_empty() { last.map(Key::to_string).unwrap_or_default() } else { components.join(", ") };
    let path: Vec<String> = via.iter().filter(|key| Some(*key) != last).map(Key::to_string).collect();
    let mut sentence = if *is_certain { format!("{who} {action}s it") } else { format!("{who} may {action} it") };
    if !path.is_empty() {
        sentence += &format!(", by way of {}", path.join(" and "));
    }
    json!({
        "action": action,
        "channel": {"$ref": format!("#/channels/{channel}")},
        "title": who,
        "description": as_markdown(&(sentence + ".")),
    })
}
