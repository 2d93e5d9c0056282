//! How an answer names an object.

use async_graphql::SimpleObject;

use crate::object::{Key, KindSpec};
use crate::query::access::{Facts, VisibleKey};

/// An object's name. The object need not exist.
#[derive(Clone, SimpleObject)]
#[graphql(name = "Ref")]
pub struct Reference {
    schema: String,
    api_version: String,
    pub(super) kind: String,
    namespace: Option<String>,
    name: String,
}

impl Reference {
    pub fn new(spec: &KindSpec, key: &Key) -> Self {
        let kind = if spec.kind.is_named() { &spec.kind } else { key.kind() };
        Self {
            schema: spec.schema(),
            api_version: spec.kind.api_version().to_owned(),
            kind: kind.name().to_owned(),
            namespace: Some(key.namespace().to_owned()).filter(|namespace| !namespace.is_empty()),
            name: key.name().to_owned(),
        }
    }

    pub(super) fn of(facts: Facts<'_>, key: VisibleKey<'_>) -> Self {
        let mut reference = Self::new(&facts.kinds().describe(key.kind()), &key);
        // A kind that the config names by its resource is named only by its objects.
        if reference.kind == key.kind().plural()
            && let Some(name) = facts.kind_name_in_objects(key.kind())
        {
            reference.kind = name;
        }
        reference
    }
}
