//! What each part of the mesh looks like in Backstage. Every entity is valid whatever its object holds, because one
//! without a name would freeze the whole feed. Users' text is only ever a value, so it cannot become a `$text` key.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use wildmatch::WildMatch;

use super::filter::Match;
use super::mesh::{Mesh, Subscriber};
use super::parts::{Detail, EventType, Part, Route};
use super::roles::Role;
use super::{CatalogInputs, Directory};
use crate::object::{Key, Kind, Labels, Object, name, secret};
use crate::protocol::component::{DESCRIBES, KUBERNETES_NAMESPACE};
use crate::protocol::{Reason, Verdict};
use crate::syntax::json;
use crate::tracking::View;

#[derive(Debug, Clone, PartialEq)]
pub struct Entity {
    /// `api:team-a/order-created`
    pub reference: Arc<str>,
    /// The entity as JSON, which is valid YAML too.
    pub json: Arc<str>,
    pub finding: Option<Verdict>,
}

impl Entity {
    pub fn value(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }
}

pub struct Describer<'a> {
    pub config: CatalogInputs<'a>,
    pub namesakes: &'a BTreeSet<Kind>,
    pub mesh: &'a Mesh,
    pub directory: Option<&'a Directory>,
}

/// The labels or annotations whose keys are on the list, and that Backstage accepts.
pub fn allowed(map: &Value, patterns: &[String], is_value: fn(&str) -> bool) -> Map<String, Value> {
    // Backstage acts on these, so an object must not set them.
    let is_reserved = |key: &str| {
        key.starts_with("backstage.io/managed-by") || key == "backstage.io/orphan" || key.starts_with("chandler.dev/")
    };
    let passes = |(key, value): &(&String, &Value)| {
        patterns.iter().any(|pattern| WildMatch::new(pattern).matches(key))
            && name::is_label_key(key)
            && !is_reserved(key)
            && !secret::repeats_data(key)
            && value.as_str().is_some_and(is_value)
    };
    map.as_object().into_iter().flatten().filter(passes).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Null for none, so that the annotation is left out.
fn comma_separated(references: &BTreeSet<String>) -> Value {
    if references.is_empty() {
        return Value::Null;
    }
    let references: Vec<&str> = references.iter().map(String::as_str).collect();
    references.join(",").into()
}

impl Describer<'_> {
    pub fn describe(&self, object: &Object, part: &Part, view: &mut View<'_>) -> Entity {
        let key = &object.key;
        let apis = |keys: BTreeSet<&Key>| {
            let references: BTreeSet<String> = keys.into_iter().map(|key| self.reference(key)).collect();
            json!({"spec": {"providesApis": references}})
        };
        let (mut entity, finding) = match &part.detail {
            Detail::EventType(ty) => self.api(key, ty, view),
            Detail::Route(route) => self.route(key, part, route, view),
            Detail::Hub => (apis(self.mesh.types_of(key)), None),
            Detail::Source(_) => (apis(self.mesh.provided_by(key, view).event_types), None),
        };
        if part.role != Role::EventType {
            entity["kind"] = "Component".into();
            entity["metadata"]["title"] = format!("{} {}", part.kind_name, key.name()).into();
            entity["spec"]["type"] = format!("{:?}", part.role).to_lowercase().into();
        }
        let reference = self.reference(key);
        let (namespace, name) =
            reference.split_once(':').and_then(|(_, rest)| rest.split_once('/')).unwrap_or_default();
        entity["apiVersion"] = "backstage.io/v1alpha1".into();
        entity["metadata"]["name"] = name.into();
        entity["metadata"]["namespace"] = namespace.into();
        entity["metadata"]["annotations"][DESCRIBES] = key.path().into();
        self.add_from_metadata(object, &mut entity, view);
        json::drop_nulls(&mut entity);
        Entity { json: json::yaml_safe(&entity).into(), reference: reference.into(), finding }
    }

    /// Components are prefixed by kind, so that they never take a team's name. The cluster's name is joined with an
    /// underscore, which no Kubernetes name has, so that two clusters cannot collide.
    fn reference(&self, key: &Key) -> String {
        let (kind, prefix) = match self.mesh.get(key).filter(|part| part.role != Role::EventType) {
            Some(part) if self.namesakes.contains(key.kind()) => {
                ("component", format!("{}.{}-", part.kind_name, key.kind().group()))
            }
            Some(part) => ("component", format!("{}-", part.kind_name)),
            None => ("api", self.config.catalog.api_prefix.clone()),
        };
        let cluster = match self.config.cluster_name {
            "" => String::new(),
            name => format!("{name}_"),
        };
        let name = name::as_label_value(&format!("{cluster}{}{}", prefix.to_lowercase(), key.name()));
        format!("{kind}:{}/{name}", if key.namespace().is_empty() { "default" } else { key.namespace() })
    }

    fn add_from_metadata(&self, object: &Object, entity: &mut Value, view: &mut View<'_>) {
        let config = self.config.catalog;
        let own = json::take(&mut object.value(), "metadata");
        for (field, patterns, is_value) in [
            ("labels", &config.labels, name::is_label_value as fn(&str) -> bool),
            ("annotations", &config.annotations, |_| true),
        ] {
            for (key, value) in allowed(&own[field], patterns, is_value) {
                entity["metadata"][field][key] = value;
            }
        }
        let namespace = view.get(&Key::of_namespace(object.key.namespace())).ok().flatten();
        let of_namespace =
            namespace.map(|namespace| json::take(&mut namespace.value(), "metadata")).unwrap_or_default();
        for (field, fallback, is_valid) in [
            ("owner", Some(&config.owner.0), name::is_entity_ref as fn(&str) -> bool),
            ("system", config.system.as_ref().map(|system| &system.0), name::is_entity_ref),
            ("lifecycle", Some(&config.lifecycle), |text| !text.is_empty()),
        ] {
            let keys = ["chandler.dev", "backstage.io"].map(|domain| format!("{domain}/{field}"));
            let annotated = [&own, &of_namespace]
                .into_iter()
                .flat_map(|metadata| keys.iter().filter_map(|key| metadata["annotations"][key].as_str()));
            entity["spec"][field] =
                annotated.map(str::trim).find(|text| is_valid(text)).or(fallback.map(String::as_str)).into();
        }
    }

    fn components_of(&self, route: &Route, subscriber: &Subscriber, view: &mut View<'_>) -> Vec<String> {
        let (key, id) = match subscriber {
            Subscriber::Labelled(key, id) => (key, Some(id.as_str())),
            Subscriber::Unlabelled(key) => (key, None),
            Subscriber::Missing(_) | Subscriber::OutOfSight => return Vec::new(),
        };
        let Some(directory) = self.directory else { return Vec::new() };
        let objects = if directory.has_selectors_in(key.namespace()) { route.subscribers(view) } else { Vec::new() };
        let labels: Vec<&Labels> = objects.iter().map(|object| &object.labels).collect();
        directory.consumers(id, &labels, key.namespace())
    }

    fn api(&self, key: &Key, ty: &EventType, view: &mut View<'_>) -> (Value, Option<Verdict>) {
        let mut all = BTreeSet::new();
        let mut sure = BTreeSet::new();
        let mut is_routed = false;
        for (_, route, answer) in self.mesh.consumers_of(key) {
            let components = self.components_of(route, &route.subscriber(view), view);
            if answer == Match::Yes {
                sure.extend(components.iter().cloned());
            }
            all.extend(components);
            is_routed = true;
        }
        // Backstage refuses an empty definition, and a link that is not absolute.
        let known: Value = ty.attributes.iter().filter_map(|(name, value)| Some((name, value.as_deref()?))).collect();
        let link = url::Url::parse(&ty.schema_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let definition = if ty.schema_data.is_empty() { format!("{known:#}") } else { ty.schema_data.clone() };
        let entity = json!({
            "kind": "API",
            "metadata": {
                "title": if ty.ty().is_empty() { key.name() } else { ty.ty() },
                "description": Some(&ty.description).filter(|text| !text.is_empty()),
                "links": link.map(|url| [json!({"title": "Schema", "url": url})]),
                "annotations": {
                    "chandler.dev/consumed-by": comma_separated(&all),
                    "chandler.dev/maybe-consumed-by": comma_separated(&(&all - &sure)),
                },
            },
            "spec": {"type": "eventType", "definition": definition},
        });
        if is_routed {
            return (entity, None);
        }
        let message = "No Trigger or Subscription gets events of this type.";
        (entity, Some(Verdict::new(Reason::Unconsumed, message)))
    }

    fn route(&self, key: &Key, part: &Part, route: &Route, view: &mut View<'_>) -> (Value, Option<Verdict>) {
        let consumed: Vec<(String, Match)> =
            self.mesh.consumed_by(key).map(|(ty, answer)| (self.reference(ty), answer)).collect();
        let maybe = consumed.iter().filter(|(_, answer)| *answer == Match::Maybe).map(|(api, _)| api.clone()).collect();
        let subscriber = route.subscriber(view);
        let components = self.components_of(route, &subscriber, view);
        let id = if let Subscriber::Labelled(_, id) = &subscriber { Some(id) } else { None };
        let entity = json!({
            "metadata": {"annotations": {
                "chandler.dev/maybe-consumes": comma_separated(&maybe),
                "chandler.dev/subscriber-id": id,
            }},
            "spec": {
                "consumesApis": consumed.iter().map(|(api, _)| api).collect::<BTreeSet<_>>(),
                "dependencyOf": components,
            },
        });
        (entity, self.route_finding(part, subscriber, consumed.is_empty(), !components.is_empty()))
    }

    fn route_finding(
        &self,
        part: &Part,
        subscriber: Subscriber,
        matches_nothing: bool,
        is_linked: bool,
    ) -> Option<Verdict> {
        // The brokers planner has the verdict on such a Trigger. No planner looks at a Subscription.
        let lacks_broker = self.config.plans_brokers
            && part.role == Role::Trigger
            && part.hub.as_ref().is_none_or(|hub| self.mesh.get(hub).is_none());
        match subscriber {
            Subscriber::Missing(key) => {
                let message = format!("Its subscriber, {key}, does not exist.");
                Some(Verdict::new(Reason::SubscriberMissing, message))
            }
            _ if matches_nothing && !lacks_broker => {
                let message = "It matches no EventType of its Broker or Channel.";
                Some(Verdict::new(Reason::MatchesNothing, message))
            }
            _ if is_linked => None,
            Subscriber::Labelled(key, id) => {
                let component = self.directory?.unplaced(&id)?.reference();
                let message = format!(
                    "{component} has the id of its subscriber, {key}, and is in another namespace. \
                     To link the two, give that Component the annotation {KUBERNETES_NAMESPACE}: {}",
                    key.namespace()
                );
                Some(Verdict::new(Reason::ComponentElsewhere, message))
            }
            // A Broker or Channel is in the catalog as it is.
            Subscriber::Unlabelled(key) if self.mesh.get(&key).is_none() => Some(Verdict::new(
                Reason::SubscriberUnlabelled,
                format!("Its subscriber, {key}, needs the label backstage.io/kubernetes-id to be found in Backstage."),
            )),
            _ => None,
        }
    }
}
