//! Objects that are related by ownerReferences. With `partial`, a kind that has not been listed is no error.

use serde_json::Value;

use super::kinds::demand_listed;
use crate::object::{Key, KindSpec, Kinds};
use crate::query::Fault;
use crate::query::access::{Facts, UncheckedObject, Verb, ViewerAccess, VisibleObject};
use crate::syntax::json;

/// Those of the object's owners that are mirrored.
pub async fn of(access: &ViewerAccess, object: &VisibleObject, partial: bool) -> Result<Vec<VisibleObject>, Fault> {
    let references = object.owner_references();
    if !partial {
        let kinds = access.kinds();
        demand_listed(access, references.iter().filter_map(|reference| spec_in(&kinds, reference)))?;
    }
    let namespace = object.key.namespace();
    let owners = access.read_each(&references, |facts, reference| find_owner(facts, namespace, reference))?;
    access.visible_objects(Verb::Get, owners).await
}

/// The mirrored objects that name `owner` as an owner.
pub async fn dependents(
    access: &ViewerAccess,
    owner: &VisibleObject,
    partial: bool,
) -> Result<Vec<VisibleObject>, Fault> {
    if !partial {
        demand_listed(access, access.kinds().iter())?;
    }
    if owner.uid().is_empty() {
        return Ok(Vec::new());
    }
    let namespace = Some(owner.key.namespace()).filter(|namespace| !namespace.is_empty());
    let mut dependents = Vec::new();
    for spec in access.kinds().iter() {
        access.budget().time_left()?;
        let near: Vec<UncheckedObject> = access.read(|facts| facts.objects_in(&spec.kind, namespace).collect());
        dependents.extend(near.into_iter().filter(|object| object.is_owned_by(owner)));
    }
    access.visible_objects(Verb::List(namespace), dependents).await
}

fn spec_in<'a>(kinds: &'a Kinds, reference: &Value) -> Option<&'a KindSpec> {
    kinds.by_name(json::text(reference, "/apiVersion"), json::text(reference, "/kind"))
}

/// A reference has no namespace. The owner is in its dependent's, or in none.
fn find_owner(facts: Facts<'_>, namespace: &str, reference: &Value) -> Option<UncheckedObject> {
    let kind = &spec_in(facts.kinds(), reference)?.kind;
    let named_in = |namespace| facts.object(&Key::new(kind, namespace, json::text(reference, "/name")));
    let named = named_in(namespace).or_else(|| named_in(""));
    named.filter(|owner| owner.has_uid(json::text(reference, "/uid")))
}
