//! What an EventType and a Broker look like in Backstage.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use crate::config::Config;
use crate::object::{Key, Kind, Object, Selector, json, name};
use crate::tracking::View;

#[derive(Debug, Clone, PartialEq)]
pub struct Entity {
    /// `api:team-a/order-created`
    pub reference: Arc<str>,
    pub json: Arc<str>,
}

impl Entity {
    pub fn value(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }
}

/// The stored version. Reading another loses the legacy `broker` field in conversion.
pub fn event_type_kind() -> &'static Kind {
    static KIND: LazyLock<Kind> = LazyLock::new(|| Kind::new("eventing.knative.dev/v1beta2", "EventType"));
    &KIND
}

pub fn describes(kind: &Kind) -> bool {
    kind == Kind::broker() || kind == event_type_kind()
}

/// Any field may be missing, even the type.
struct EventType {
    ty: String,
    source: String,
    schema: String,
    schema_data: String,
    description: String,
    broker: Option<Key>,
}

impl EventType {
    fn parse(object: &Object) -> Self {
        let value = object.value();
        let field = |path: &str| json::text(&value["spec"], path).trim().to_owned();
        let or = |text: String, fallback: &str| if text.is_empty() { fallback.to_owned() } else { text };
        let own_namespace = object.key.namespace();
        let is_broker =
            Kind::new(&or(field("/reference/apiVersion"), Kind::broker().api_version()), &field("/reference/kind"));
        let broker = match value["spec"]["reference"] {
            Value::Null => Some(Key::new(Kind::broker(), own_namespace, &field("/broker"))),
            _ => (is_broker == *Kind::broker()).then(|| {
                Key::new(Kind::broker(), &or(field("/reference/namespace"), own_namespace), &field("/reference/name"))
            }),
        };
        Self {
            ty: field("/type"),
            source: field("/source"),
            schema: field("/schema"),
            schema_data: field("/schemaData"),
            description: field("/description"),
            broker,
        }
    }
}

pub fn describe(config: &Config, object: &Object, view: &mut View<'_>) -> Entity {
    let mut entity = if object.key.kind() == Kind::broker() { component(config, object, view) } else { api(object) };
    let (namespace, name) = (namespace_of(&object.key), name_of(config, &object.key));
    entity["apiVersion"] = "backstage.io/v1alpha1".into();
    entity["metadata"]["name"] = name.as_str().into();
    entity["metadata"]["namespace"] = namespace.into();
    entity["metadata"]["annotations"]["chandler.dev/object"] = object.key.path().into();
    entity["spec"]["owner"] = config.catalog.owner.as_str().into();
    entity["spec"]["lifecycle"] = config.catalog.lifecycle.as_str().into();
    let kind = json::text(&entity, "/kind").to_lowercase();
    Entity { reference: format!("{kind}:{namespace}/{name}").into(), json: entity.to_string().into() }
}

fn api(object: &Object) -> Value {
    let EventType { ty, source, schema, schema_data, description, .. } = EventType::parse(object);
    let title = if ty.is_empty() { object.key.name() } else { &ty };
    // Backstage refuses an empty definition.
    let definition = if schema_data.is_empty() {
        let known =
            [("type", &ty), ("source", &source), ("dataschema", &schema)].into_iter().filter(|(_, v)| !v.is_empty());
        format!("{:#}", Value::Object(known.map(|(name, value)| (name.to_owned(), value.as_str().into())).collect()))
    } else {
        schema_data
    };
    let mut entity =
        json!({"kind": "API", "metadata": {"title": title}, "spec": {"type": "eventType", "definition": definition}});
    if !description.is_empty() {
        entity["metadata"]["description"] = description.into();
    }
    entity
}

fn component(config: &Config, broker: &Object, view: &mut View<'_>) -> Value {
    let candidates = view.select(event_type_kind(), Some(broker.key.namespace()), &Selector::default());
    let provided =
        candidates.iter().filter(|candidate| EventType::parse(candidate).broker.as_ref() == Some(&broker.key));
    let provided: Vec<String> =
        provided.map(|ty| format!("api:{}/{}", namespace_of(&ty.key), name_of(config, &ty.key))).collect();
    json!({
        "kind": "Component",
        "metadata": {"title": format!("Broker {}", broker.key.name())},
        "spec": {"type": "broker", "providesApis": provided},
    })
}

fn namespace_of(key: &Key) -> &str {
    if key.namespace().is_empty() { "default" } else { key.namespace() }
}

/// The cluster's name is joined with an underscore, which no Kubernetes name has, so two clusters cannot collide.
fn name_of(config: &Config, key: &Key) -> String {
    let prefix = if key.kind() == Kind::broker() { "broker-" } else { "" };
    match config.cluster.name.as_str() {
        "" => name::as_label_value(&format!("{prefix}{}", key.name())),
        cluster => name::as_label_value(&format!("{cluster}_{prefix}{}", key.name())),
    }
}
