//! One catalog of many clusters' entities. Those with one reference, such as an API, become one entity.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::protocol::entity::WORKER;
use crate::syntax::json;

const CLUSTERS: &str = "chandler.dev/clusters";
const DIFFERS_IN: &str = "chandler.dev/differs-in";
/// Each lists Components, and then those of them that are not certain.
const PARTIES: [(&str, &str); 2] = [
    ("chandler.dev/consumed-by", "chandler.dev/maybe-consumed-by"),
    ("chandler.dev/produced-by", "chandler.dev/maybe-produced-by"),
];

/// The clusters that have each text of an entity.
type Variants<'a> = BTreeMap<String, Vec<&'a str>>;

#[derive(Default)]
pub struct MergedCatalog<'a>(BTreeMap<String, Variants<'a>>);

impl<'a> MergedCatalog<'a> {
    pub fn add(&mut self, cluster: &'a str, reference: &str, entity: &str) {
        self.0.entry(reference.to_owned()).or_default().entry(entity.to_owned()).or_default().push(cluster);
    }

    /// Each entity as JSON, in the order of their references.
    pub fn into_entities(self) -> impl Iterator<Item = String> {
        self.0.into_iter().filter_map(|(reference, variants)| {
            // A Component has its cluster in its name.
            if reference.starts_with("component:") { variants.into_keys().next() } else { merge(variants) }
        })
    }
}

fn take_list(annotations: &mut Value, key: &str) -> BTreeSet<String> {
    let list = json::take(annotations, key);
    list.as_str().into_iter().flat_map(|text| text.split(',')).map(str::to_owned).collect()
}

fn set_list<T: AsRef<str>>(annotations: &mut Value, key: &str, members: impl IntoIterator<Item = T>) {
    let members: BTreeSet<String> = members.into_iter().map(|member| member.as_ref().to_owned()).collect();
    if !members.is_empty() {
        annotations[key] = Vec::from_iter(members).join(",").into();
    }
}

/// The entity is as most clusters have it, with the producers and consumers of all.
fn merge(variants: Variants<'_>) -> Option<String> {
    let mut all: [BTreeSet<String>; 2] = Default::default();
    let mut certain: [BTreeSet<String>; 2] = Default::default();
    let mut bare = Variants::new();
    for (text, clusters) in variants {
        let mut entity = json::parse_own(&text);
        let annotations = entity.pointer_mut("/metadata/annotations")?;
        json::take(annotations, WORKER);
        for (index, (key, maybe_key)) in PARTIES.into_iter().enumerate() {
            let listed = take_list(annotations, key);
            certain[index].extend(&listed - &take_list(annotations, maybe_key));
            all[index].extend(listed);
        }
        bare.entry(entity.to_string()).or_default().extend(clusters);
    }
    let (commonest, _) = bare.iter().max_by_key(|(_, clusters)| clusters.len())?;
    let mut entity = json::parse_own(commonest);
    let annotations = entity.pointer_mut("/metadata/annotations")?;
    set_list(annotations, CLUSTERS, bare.values().flatten());
    let others = bare.iter().filter(|(text, _)| *text != commonest);
    set_list(annotations, DIFFERS_IN, others.flat_map(|(_, clusters)| clusters));
    for (index, (key, maybe_key)) in PARTIES.into_iter().enumerate() {
        set_list(annotations, key, &all[index]);
        set_list(annotations, maybe_key, all[index].difference(&certain[index]));
    }
    Some(json::yaml_safe(&entity))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_api_is_as_most_clusters_have_it_and_a_consumer_is_certain_if_it_is_anywhere() {
        let api = |definition: &str, consumers: &str, maybe: Option<&str>| {
            let mut entity = json!({
                "metadata": {"annotations": {PARTIES[0].0: consumers, PARTIES[0].1: maybe}},
                "spec": {"definition": definition},
            });
            json::drop_nulls(&mut entity);
            entity.to_string()
        };
        let mut merged = MergedCatalog::default();
        merged.add("a", "api:shop/order", &api("v1", "x,y", Some("x,y")));
        merged.add("b", "api:shop/order", &api("v2", "z", None));
        merged.add("c", "api:shop/order", &api("v1", "x", None));
        merged.add("a", "component:shop/a_broker", "{}");
        let entities: Vec<Value> = merged.into_entities().map(|text| json::parse_own(&text)).collect();
        let annotations = json!({CLUSTERS: "a,b,c", DIFFERS_IN: "b", PARTIES[0].0: "x,y,z", PARTIES[0].1: "y"});
        assert_eq!(
            entities,
            [json!({"metadata": {"annotations": annotations}, "spec": {"definition": "v1"}}), json!({})]
        );
    }
}
