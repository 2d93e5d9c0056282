//! Event types with their producers and consumers. Each of those is seen by those who may see all that leads to it.

use std::collections::{BTreeMap, BTreeSet};

use async_graphql::SimpleObject;
use serde_json::Value;

use super::reference::Reference;
use crate::catalog::asyncapi::{self, Topic};
use crate::catalog::{Party, event_type_kind};
use crate::object::Key;
use crate::query::Fault;
use crate::query::access::{Facts, Verb, ViewerAccess, Visible};
use crate::query::page::{Cut, Position, Window};

/// One type of event on one Broker, Channel or flow, however many EventTypes declare it.
#[derive(SimpleObject)]
#[graphql(name = "EventType")]
pub struct EventTypeReport {
    /// Null if it is not fixed.
    r#type: Option<String>,
    description: Option<String>,
    /// What carries it. Null if nothing does, or if the viewer may not see that.
    hub: Option<Reference>,
    /// The EventType objects.
    declarations: Vec<Reference>,
    producers: Vec<PartyReport>,
    consumers: Vec<PartyReport>,
}

/// One producer or consumer.
#[derive(SimpleObject)]
#[graphql(name = "Party")]
struct PartyReport {
    /// The Source, Trigger, Subscription, flow or annotated workload, and then any flows between it and the workload.
    via: Vec<Reference>,
    /// It need not exist. Null for an address outside the cluster, and where the first of `via` sends by itself.
    workload: Option<Reference>,
    /// In Backstage, like `component:default/checkout`.
    components: Vec<String>,
    /// False where a filter may or may not match, and for a sender that does not say what it sends.
    certain: bool,
}

/// A party is named as a Component, like `component:default/checkout`, or as a workload, like `shop/checkout`.
#[derive(Default)]
pub struct EventTypeFilter {
    pub ty: Option<String>,
    pub producer: Option<String>,
    pub consumer: Option<String>,
}

/// The EventTypes of one type on one hub.
type Group = Vec<Visible<Key>>;

/// The keys that have passed the check.
type Proofs = BTreeMap<Key, Visible<Key>>;

fn is_called(party: &Party, name: &str) -> bool {
    let is_workload = |key: &Key| name.split_once('/') == Some((key.namespace(), key.name()));
    party.workload.as_ref().is_some_and(is_workload)
        || party.components.iter().any(|component| component.eq_ignore_ascii_case(name))
}

fn keys_of(party: &Party) -> impl Iterator<Item = &Key> {
    party.via.iter().chain(&party.workload)
}

impl EventTypeFilter {
    fn passes_parties(&self, Topic { parties, .. }: &Topic) -> bool {
        [(&self.producer, &parties.producers), (&self.consumer, &parties.consumers)]
            .into_iter()
            .all(|(name, parties)| name.as_ref().is_none_or(|name| parties.iter().any(|party| is_called(party, name))))
    }
}

pub async fn page(
    access: &ViewerAccess,
    namespace: Option<&str>,
    filter: &EventTypeFilter,
    window: &Window,
) -> Result<Cut<EventTypeReport>, Fault> {
    let groups = groups(access, namespace, filter.ty.as_deref()).await?;
    let (Cut { items, total, next }, proofs) = if filter.producer.is_none() && filter.consumer.is_none() {
        let Cut { items, total, next } = window.cut(groups, false, |group| Position::of(&group[0], ""));
        let (items, proofs) = topics(access, namespace, &items, filter).await?;
        (Cut { items, total, next }, proofs)
    } else {
        let (topics, proofs) = topics(access, namespace, &groups, filter).await?;
        (window.cut(topics, false, |topic| Position::of(topic.key(), "")), proofs)
    };
    for topic in &items {
        access.budget().spend_bytes(topic.ty().len() + topic.description().map_or(0, str::len))?;
    }
    Ok(Cut { items: access.read_each(&items, |facts, topic| [report(facts, topic, &proofs)])?, total, next })
}

/// The AsyncAPI document of a namespace's EventTypes.
pub async fn asyncapi(access: &ViewerAccess, namespace: &str) -> Result<Value, Fault> {
    let spec = access.kinds().describe(&event_type_kind());
    access.demand(Verb::List(Some(namespace)), &spec, namespace, "").await?;
    let groups = groups(access, Some(namespace), None).await?;
    let (topics, _) = topics(access, Some(namespace), &groups, &EventTypeFilter::default()).await?;
    asyncapi::of_namespace(namespace, &topics, |bytes| access.budget().spend_bytes(bytes))
}

/// In the order of their first keys.
async fn groups(access: &ViewerAccess, namespace: Option<&str>, ty: Option<&str>) -> Result<Vec<Group>, Fault> {
    let keys = access.read(|facts| facts.event_types(namespace));
    let keys = access.keep_visible(Verb::List(namespace), keys).await?;
    let topics = access.read_each(&keys, |facts, key| facts.topic(key.visible_key(), false).zip(Some(key.clone())))?;
    let mut groups: Vec<Group> = Vec::new();
    let mut places = BTreeMap::new();
    for (topic, key) in topics.iter().filter(|(topic, _)| ty.is_none_or(|ty| ty == topic.ty())) {
        let place = match &topic.hub {
            Some(hub) if !topic.ty().is_empty() => *places.entry((hub, topic.ty())).or_insert(groups.len()),
            _ => groups.len(),
        };
        match groups.get_mut(place) {
            Some(group) => group.push(key.clone()),
            None => groups.push(vec![key.clone()]),
        }
    }
    Ok(groups)
}

/// One for each group that passes the filter, less what the viewer may not see.
async fn topics(
    access: &ViewerAccess,
    namespace: Option<&str>,
    groups: &[Group],
    filter: &EventTypeFilter,
) -> Result<(Vec<Topic>, Proofs), Fault> {
    let mut topics = Vec::new();
    for group in groups {
        let mut members = Vec::new();
        for key in group {
            access.budget().time_left()?;
            members.extend(access.read(|facts| facts.topic(key.visible_key(), true)));
        }
        if let Some(topic) = Topic::merged(members).filter(|topic| filter.passes_parties(topic)) {
            let count = topic.declarations.len() + topic.parties.producers.len() + topic.parties.consumers.len();
            access.budget().spend_items(count)?;
            topics.push(topic);
        }
    }
    let mut named = BTreeSet::new();
    for Topic { declarations, hub, parties, .. } in &topics {
        named.extend(declarations.iter().map(|(key, _)| key).chain(hub));
        named.extend(parties.producers.iter().chain(&parties.consumers).flat_map(keys_of));
    }
    let visible = access.keep_visible(Verb::List(namespace), named.into_iter().cloned().collect()).await?;
    let proofs: Proofs = visible.into_iter().map(|key| (Key::clone(&key), key)).collect();
    for topic in &mut topics {
        if topic.hub.take_if(|hub| !proofs.contains_key(hub)).is_some() {
            topic.address = None;
        }
        for parties in [&mut topic.parties.producers, &mut topic.parties.consumers] {
            hide(parties, &proofs);
        }
    }
    topics.retain(|topic| filter.passes_parties(topic));
    Ok((topics, proofs))
}

/// A Trigger that may be seen stays, without a subscriber that may not.
fn hide(parties: &mut Vec<Party>, proofs: &Proofs) {
    parties.retain(|party| party.via.iter().all(|key| proofs.contains_key(key)));
    for party in parties.iter_mut() {
        if party.workload.take_if(|workload| !proofs.contains_key(workload)).is_some() {
            party.components.clear();
        }
    }
    parties.dedup();
}

fn report(facts: Facts<'_>, topic: &Topic, proofs: &Proofs) -> EventTypeReport {
    let reference = |key: &Key| Some(Reference::of(facts, proofs.get(key)?.visible_key()));
    let party = |party: &Party| PartyReport {
        via: party.via.iter().filter_map(reference).collect(),
        workload: party.workload.as_ref().and_then(reference),
        components: party.components.clone(),
        certain: party.is_certain,
    };
    EventTypeReport {
        r#type: Some(topic.ty().to_owned()).filter(|ty| !ty.is_empty()),
        description: topic.description().map(str::to_owned),
        hub: topic.hub.as_ref().and_then(reference),
        declarations: topic.declarations.iter().filter_map(|(key, _)| reference(key)).collect(),
        producers: topic.parties.producers.iter().map(party).collect(),
        consumers: topic.parties.consumers.iter().map(party).collect(),
    }
}
