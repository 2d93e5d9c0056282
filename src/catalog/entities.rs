//! What each part of the mesh looks like in Backstage. Every entity is valid whatever its object holds, because one
//! without a name would freeze the whole feed. Users' text is only ever a value, so it cannot become a `$text` key.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Map, Value, json};
use wildmatch::WildMatch;

use super::asyncapi::{self, Topic};
use super::filter::Match;
use super::mesh::{Detail, Part, Placed, Route, Subscriber, best_answers};
use super::parties::{Linker, Parties, Steps, components_of};
use super::roles::{Role, Roles};
use super::{CatalogInputs, findings};
use crate::object::{Claimant, Key, Object, name, secret};
use crate::planners::Body;
use crate::protocol::Verdict;
use crate::protocol::component::DESCRIBES;
use crate::protocol::entity::{add_marks, is_reserved};
use crate::settings::Definitions;
use crate::syntax::json;
use crate::tracking::View;

#[derive(Debug, Clone, PartialEq)]
pub struct Entity {
    /// `api:team-a/order-created`
    pub reference: Arc<str>,
    /// The entity as JSON, which is valid YAML too.
    pub json: Arc<str>,
    pub finding: Option<Verdict>,
    /// For a rule's entity: the subject that it was made for.
    pub subject: Option<Key>,
}

impl Entity {
    pub fn value(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }
}

pub struct Describer<'a> {
    pub config: CatalogInputs<'a>,
    pub roles: &'a Roles,
    pub linker: Linker<'a>,
}

/// The labels or annotations whose keys are on the list, and that Backstage accepts.
pub fn allowed(map: &Value, patterns: &[String], is_value: fn(&str) -> bool) -> Map<String, Value> {
    let passes = |(key, value): &(&String, &Value)| {
        patterns.iter().any(|pattern| WildMatch::new(pattern).matches(key))
            && name::is_label_key(key)
            && !is_reserved(key)
            && !secret::repeats_data(key)
            && value.as_str().is_some_and(is_value)
    };
    map.as_object().into_iter().flatten().filter(passes).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// The references of related entities, each with whether the relation is certain.
type Related<T> = BTreeMap<T, bool>;

/// Null for none, so that the annotation is left out.
fn comma_separated<'a>(references: impl Iterator<Item = &'a str>) -> Value {
    let text = references.collect::<Vec<_>>().join(",");
    if text.is_empty() { Value::Null } else { text.into() }
}

fn uncertain<T: AsRef<str>>(related: &Related<T>) -> Value {
    comma_separated(related.iter().filter(|(_, is_certain)| !**is_certain).map(|(reference, _)| reference.as_ref()))
}

fn listed<T: AsRef<str>>(related: &Related<T>) -> Value {
    related.keys().map(AsRef::as_ref).collect()
}

impl Describer<'_> {
    pub fn describe(&self, object: &Object, part: &Part, view: &mut View<'_>) -> Entity {
        let key = &object.key;
        let (mut entity, finding) = match self.linker.mesh.placed(key) {
            Some(placed) => self.api(placed, view),
            None => self.component(key, part, view),
        };
        let reference = self.reference(key);
        let (namespace, name) =
            reference.split_once(':').and_then(|(_, rest)| rest.split_once('/')).unwrap_or_default();
        entity["apiVersion"] = "backstage.io/v1alpha1".into();
        entity["metadata"]["name"] = name.into();
        entity["metadata"]["namespace"] = namespace.into();
        entity["metadata"]["annotations"][DESCRIBES] = key.path().into();
        self.add_from_metadata(object, &mut entity, view);
        json::drop_nulls(&mut entity);
        Entity { json: json::yaml_safe(&entity).into(), reference: reference.into(), finding, subject: None }
    }

    pub fn describe_claim(&self, key: &Key, claimant: &Claimant, body: &Body) -> Entity {
        let mut entity = body.content();
        add_marks(&mut entity, claimant, &self.config.worker_name());
        let reference = format!("{}:{}/{}", key.kind().name().to_lowercase(), key.namespace(), key.name());
        let subject = Some(claimant.subject.clone());
        Entity { json: json::yaml_safe(&entity).into(), reference: reference.into(), finding: None, subject }
    }

    /// Components are prefixed by kind, so that they never take a team's name. The cluster's name is joined with an
    /// underscore, which no Kubernetes name has, so that two clusters cannot collide.
    pub fn reference(&self, key: &Key) -> String {
        let group = key.kind().group();
        let (kind, prefix) = match self.linker.mesh.get(key).filter(|part| part.role != Role::EventType) {
            Some(Part { role: Role::Workload, kind_name, .. }) => match group {
                "serving.knative.dev" if kind_name == "Service" => ("component", "sender-ksvc-".to_owned()),
                _ if group.contains('.') => ("component", format!("sender-{kind_name}.{group}-")),
                _ => ("component", format!("sender-{kind_name}-")),
            },
            Some(part) if self.roles.has_namesake(key.kind()) => ("component", format!("{}.{group}-", part.kind_name)),
            Some(part) => ("component", format!("{}-", part.kind_name)),
            None => ("api", self.config.catalog.api_prefix.clone()),
        };
        let cluster = match self.config.cluster_name {
            "" => String::new(),
            _ if kind == "api" && self.config.shares_apis => String::new(),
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

    fn api(&self, placed: Placed<'_>, view: &mut View<'_>) -> (Value, Option<Verdict>) {
        let Placed { key, ty, .. } = placed;
        let head = self.linker.mesh.head(key);
        let is_folded = head != key;
        let parties = if is_folded { Parties::default() } else { self.linker.parties(key, view) };
        let consumers = components_of(&parties.consumers);
        let producers = components_of(&parties.producers);
        let title = match (ty.ty(), ty.source.as_str()) {
            ("", _) => key.name().to_owned(),
            (ty, source) if is_folded && !source.is_empty() => format!("{ty} from {source}"),
            (ty, _) => ty.to_owned(),
        };
        let description = if is_folded {
            format!(
                "It counts as {}, which has its producers and consumers.",
                asyncapi::as_markdown(&self.reference(head))
            )
        } else {
            ty.description.clone()
        };
        let mut entity = json!({
            "kind": "API",
            "metadata": {
                "title": title,
                "description": Some(description).filter(|text| !text.is_empty()),
                "links": ty.schema_link().map(|url| [json!({"title": "Schema", "url": url})]),
                "annotations": {
                    "chandler.dev/consumed-by": comma_separated(consumers.keys().copied()),
                    "chandler.dev/maybe-consumed-by": uncertain(&consumers),
                    "chandler.dev/produced-by": comma_separated(producers.keys().copied()),
                    "chandler.dev/maybe-produced-by": uncertain(&producers),
                    "chandler.dev/same-as": is_folded.then(|| self.reference(head)),
                },
            },
        });
        let finding = if is_folded { None } else { findings::on_type(ty, &parties) };
        entity["spec"] = match self.config.catalog.definitions {
            Definitions::AsyncApi => {
                let document = asyncapi::of_topic(&title, &Topic::new(self.linker.mesh, placed, parties));
                json!({"type": "asyncapi", "definition": format!("{document:#}")})
            }
            // Backstage refuses an empty definition.
            Definitions::Schema if ty.schema_data.is_empty() => {
                let known = ty.attributes.iter().filter_map(|(name, value)| Some((name, value.as_deref()?)));
                json!({"type": "eventType", "definition": format!("{:#}", known.collect::<Value>())})
            }
            Definitions::Schema => json!({"type": "eventType", "definition": ty.schema_data}),
        };
        (entity, finding)
    }

    fn apis<'k>(&'k self, types: impl IntoIterator<Item = (&'k Key, Match)>) -> Related<String> {
        let heads = best_answers(types.into_iter().map(|(ty, answer)| (self.linker.mesh.head(ty), answer)));
        heads.into_iter().map(|(head, answer)| (self.reference(head), answer == Match::Yes)).collect()
    }

    fn component(&self, key: &Key, part: &Part, view: &mut View<'_>) -> (Value, Option<Verdict>) {
        let mesh = self.linker.mesh;
        let carried = || self.apis(mesh.types_of(key).map(|ty| (ty, Match::Yes)));
        let is_hub = matches!(part.detail, Detail::Hub(_));
        let provided = if is_hub { carried() } else { self.apis(mesh.provided_by(key)) };
        let parties = self.linker.behind(key, Steps::Any, Match::Yes, view);
        let components: BTreeSet<&str> = components_of(&parties).into_keys().collect();
        let ty = match part.role {
            Role::Flow => part.kind_name.to_lowercase(),
            Role::Workload => "sender".to_owned(),
            role => format!("{role:?}").to_lowercase(),
        };
        let mut entity = json!({
            "kind": "Component",
            "metadata": {
                "title": format!("{} {}", part.kind_name, key.name()),
                "annotations": {"chandler.dev/maybe-provides": uncertain(&provided)},
            },
            "spec": {"type": ty},
        });
        if !provided.is_empty() || part.destinations().next().is_none() {
            entity["spec"]["providesApis"] = listed(&provided);
        }
        if !components.is_empty() || part.route().is_some() {
            entity["spec"]["dependencyOf"] = json!(components);
        }
        let finding = match &part.detail {
            Detail::Route(route) => self.add_consumed(key, part, route, !components.is_empty(), &mut entity, view),
            Detail::Flow(_) => {
                entity["spec"]["consumesApis"] = listed(&carried());
                let steps = part.destinations().map(|step| match step.key(view) {
                    Some(workload) => workload.to_string(),
                    None => "an address outside the cluster".to_owned(),
                });
                entity["metadata"]["description"] = steps_as_markdown(steps.collect(), &part.kind_name);
                self.finding_on_flow(key, part, view)
            }
            _ => None,
        };
        (entity, finding)
    }

    fn add_consumed(
        &self,
        key: &Key,
        part: &Part,
        route: &Route,
        is_linked: bool,
        entity: &mut Value,
        view: &mut View<'_>,
    ) -> Option<Verdict> {
        let consumed = self.apis(self.linker.mesh.consumed_by(key));
        let subscriber = route.subscriber.resolve(view);
        entity["spec"]["consumesApis"] = listed(&consumed);
        entity["metadata"]["annotations"]["chandler.dev/maybe-consumes"] = uncertain(&consumed);
        if let Subscriber::Labelled(_, id) = &subscriber {
            entity["metadata"]["annotations"]["chandler.dev/subscriber-id"] = id.as_str().into();
        }
        self.finding_on_route(part, &subscriber, consumed.is_empty(), is_linked)
    }
}

fn steps_as_markdown(steps: Vec<String>, kind_name: &str) -> Value {
    if steps.is_empty() {
        return Value::Null;
    }
    let separator = if kind_name == "Sequence" { ", then " } else { ", " };
    format!("Steps: {}.", asyncapi::as_markdown(&steps.join(separator))).into()
}
