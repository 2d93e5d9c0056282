//! The mesh in the shape that Knative's own Backstage plugin asks its Go backend for.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::{Value, json};

use super::entities::allowed;
use super::filter::Match;
use super::mesh::{Detail, Part, Subscriber};
use super::roles::Role;
use super::{Catalog, CatalogInputs};
use crate::mirror::Mirror;
use crate::object::{Key, name};
use crate::syntax::json;
use crate::tracking::View;

const BROKERS: &str = "brokers";
const EVENT_TYPES: &str = "eventTypes";
const SUBSCRIBABLES: &str = "subscribables";
const SOURCES: &str = "sources";

fn path(key: &Key) -> String {
    format!("{}/{}", key.namespace(), key.name())
}

fn non_empty(text: &str) -> Option<&str> {
    if text.is_empty() { None } else { Some(text) }
}

fn hub_reference(hub: &Key) -> Value {
    json!({
        "group": hub.kind().group(),
        "kind": hub.kind().name(),
        "namespace": hub.namespace(),
        "name": hub.name(),
    })
}

/// One object in the event mesh.
pub struct EventMeshItem {
    list: &'static str,
    value: Value,
}

/// The event mesh that has these items, in their order.
pub fn event_mesh_of(items: impl IntoIterator<Item = EventMeshItem>) -> Value {
    let mut lists = BTreeMap::from([BROKERS, EVENT_TYPES, SUBSCRIBABLES, SOURCES].map(|list| (list, Vec::new())));
    for EventMeshItem { list, value } in items {
        lists.entry(list).or_default().push(value);
    }
    lists.into_iter().collect()
}

impl Catalog {
    /// Every object that [`Self::event_mesh_item`] may draw on, in order.
    pub fn event_mesh_keys(&self) -> Vec<Key> {
        let subscribers = self.mesh.iter().flat_map(|(_, part)| part.destinations()).flat_map(|to| &to.candidates);
        let keys: BTreeSet<&Key> = self.mesh.iter().map(|(key, _)| key).chain(subscribers).collect();
        keys.into_iter().cloned().collect()
    }

    /// An object's item, which names only `visible` types and subscribers. None if no list has such objects.
    pub fn event_mesh_item(
        &self,
        key: &Key,
        config: CatalogInputs<'_>,
        mirror: &Mirror,
        visible: &HashSet<Key>,
    ) -> Option<EventMeshItem> {
        let sees = |key: &&Key| visible.contains(*key);
        let part = self.mesh.get(key)?;
        let object = mirror.get(key)?;
        let view = &mut View::new(mirror);
        let metadata = json::take(&mut object.value(), "metadata");
        let hub = self.mesh.placed(key).map_or(part.hub.as_ref(), |placed| placed.hub).map(hub_reference);
        let own_types = || self.mesh.types_of(key).filter(sees).map(path).collect::<Vec<_>>();
        let (list, mut item) = match (&part.detail, part.role) {
            (Detail::Route(_) | Detail::Flow(_) | Detail::Sender | Detail::Plumbing, _) => return None,
            (Detail::Hub(_), Role::Broker) => (BROKERS, json!({"providedEventTypes": own_types()})),
            (Detail::Hub(_), _) => (
                SUBSCRIBABLES,
                json!({"group": key.kind().group(), "kind": part.kind_name, "providedEventTypes": own_types()}),
            ),
            (Detail::Source(_), _) => {
                let certain = self.mesh.provided_by(key).into_iter().filter(|(_, answer)| *answer == Match::Yes);
                let provided: Vec<String> = certain.map(|(ty, _)| ty).filter(sees).map(path).collect();
                let item = json!({
                    "group": key.kind().group(),
                    "kind": part.kind_name,
                    "providedEventTypes": provided,
                    "providedEventTypeTypes": Vec::from_iter(part.sending.types.keys()),
                    "sink": hub,
                });
                (SOURCES, item)
            }
            (Detail::EventType(ty), _) => {
                let routes = self.mesh.placed(key).into_iter().flat_map(|placed| self.mesh.consumers_of(placed));
                let routes = routes.filter(|(key, _)| sees(key)).filter_map(|(key, _)| self.mesh.get(key));
                let subscribers = routes.filter_map(Part::route).map(|route| route.subscriber.resolve(view));
                let ids: BTreeSet<String> = subscribers
                    .filter_map(|one| match one {
                        Subscriber::Labelled(key, id) if visible.contains(&key) => Some(id),
                        _ => None,
                    })
                    .collect();
                let item = json!({
                    "type": ty.ty(),
                    "consumedBy": ids,
                    "description": non_empty(&ty.description),
                    "schemaData": non_empty(&ty.schema_data),
                    "schemaURL": non_empty(&ty.schema_url),
                    "reference": hub,
                });
                (EVENT_TYPES, item)
            }
        };
        json::drop_nulls(&mut item);
        item["name"] = key.name().into();
        item["namespace"] = key.namespace().into();
        item["uid"] = object.uid().into();
        item["labels"] = allowed(&metadata["labels"], &config.catalog.labels, name::is_label_value).into();
        item["annotations"] = allowed(&metadata["annotations"], &config.catalog.annotations, |_| true).into();
        Some(EventMeshItem { list, value: item })
    }
}
