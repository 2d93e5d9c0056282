//! Objects, by name or by selection.

use std::sync::Arc;

use super::kinds::MirroredKind;
use crate::object::{Actor, Key, Kind, KindSpec};
use crate::query::Fault;
use crate::query::access::{IndexedBy, Keyed, UncheckedObject, Verb, ViewerAccess, Visible, VisibleObject};
use crate::query::selection::Selection;

/// Up to this many objects are looked through without an index.
const FEW_OBJECTS: usize = 64;

pub struct SelectedObjects {
    /// In key order.
    pub objects: Vec<VisibleObject>,
    /// False if more may exist than the mirror holds.
    pub is_complete: bool,
}

pub async fn get(access: &ViewerAccess, selection: &Selection) -> Result<Option<VisibleObject>, Fault> {
    let mirrored = MirroredKind::find(access, &selection.spec)?;
    if selection.selects_nothing {
        return Ok(None);
    }
    let key = named_key(access, selection, &mirrored).await?;
    if let Some(object) = access.read(|facts| facts.object(&key)) {
        return Ok(access.visible_objects(Verb::Get, vec![object]).await?.pop());
    }
    match mirrored.gap {
        Some(gap) => Err(gap),
        None => Ok(None),
    }
}

pub async fn select(access: &ViewerAccess, mut selection: Selection) -> Result<SelectedObjects, Fault> {
    let mirrored = listable_kind(access, Verb::List(selection.namespace.as_deref()), &selection).await?;
    let kind = &mirrored.spec.kind;
    let is_complete = mirrored.gap.is_none();
    if mirrored.is_cluster_scoped {
        selection.namespace = None;
    }
    if selection.selects_nothing {
        return Ok(SelectedObjects { objects: Vec::new(), is_complete });
    }
    let mut candidates = candidates(access, kind, &mut selection)?;
    // Namespaces are reviewed whatever the selectors say, or the time taken would tell whether a hidden object matches.
    if selection.namespace.is_none()
        && let Some(listable) = access.listable_namespaces(kind).await?
    {
        candidates.retain(|object| listable.contains(object.key().home()));
    }
    retain_matching(access, &selection, &mut candidates, |object| object.is_in(&selection))?;
    let objects = access.visible_objects(Verb::List(selection.namespace.as_deref()), candidates).await?;
    Ok(SelectedObjects { objects, is_complete })
}

/// Who made this version of the object, if an audit event has said so.
pub fn actor(access: &ViewerAccess, object: &VisibleObject) -> Option<Arc<Actor>> {
    access.read(|facts| facts.actor(object))
}

pub fn spec_of(access: &ViewerAccess, object: &VisibleObject) -> KindSpec {
    access.kinds().describe(object.key.kind())
}

/// The key that a selection names. It fails unless the viewer may get it.
pub(super) async fn named_key(
    access: &ViewerAccess,
    selection: &Selection,
    mirrored: &MirroredKind,
) -> Result<Visible<Key>, Fault> {
    let spec = &mirrored.spec;
    let namespace = match selection.namespace.as_deref() {
        _ if mirrored.is_cluster_scoped => "",
        Some(namespace) => namespace,
        // Only its objects show that a kind has namespaces.
        None if access.read(|facts| facts.has_objects(&spec.kind)) => {
            return Err(Fault::argument("namespace", format!("{} have namespaces; say which", spec.schema())));
        }
        None => "",
    };
    access.demand_get(spec, namespace, selection.name.as_deref().unwrap_or_default()).await
}

/// Checks that the kind is there to be listed or watched, and by this viewer. Across namespaces that needs no
/// permission, since each viewer gets the namespaces that are theirs.
pub(super) async fn listable_kind(
    access: &ViewerAccess,
    verb: Verb<'_>,
    selection: &Selection,
) -> Result<MirroredKind, Fault> {
    let mirrored = MirroredKind::find(access, &selection.spec)?;
    let needs_whole_cluster = mirrored.is_cluster_scoped && !mirrored.spec.kind.is_namespace();
    let home = if needs_whole_cluster { Some("") } else { selection.namespace.as_deref() };
    if !selection.selects_nothing
        && let Some(home) = home
    {
        access.demand(verb, &mirrored.spec, home, "").await?;
    }
    match mirrored.gap {
        Some(gap) if !selection.partial => Err(gap),
        _ => Ok(mirrored),
    }
}

/// Keeps the objects that match, within the answer's time. Only a field selector and `ready` parse each object, so only then is
/// the time checked for each.
pub(super) fn retain_matching<T>(
    access: &ViewerAccess,
    selection: &Selection,
    objects: &mut Vec<T>,
    matches: impl Fn(&T) -> bool,
) -> Result<(), Fault> {
    let is_costly = !selection.fields.0.is_empty() || selection.ready.is_some();
    let is_out_of_time = || is_costly && access.budget().time_left().is_err();
    objects.retain(|object| !is_out_of_time() && matches(object));
    access.budget().time_left()?;
    Ok(())
}

/// A superset of the selection. A field's test that an index has answered is taken out of the selection.
fn candidates(access: &ViewerAccess, kind: &Kind, selection: &mut Selection) -> Result<Vec<UncheckedObject>, Fault> {
    let namespace = selection.namespace.as_deref();
    if let (Some(namespace), Some(name)) = (namespace, &selection.name) {
        let named = access.read(|facts| facts.object(&Key::new(kind, namespace, name)));
        return Ok(named.into_iter().collect());
    }
    let scan = |most| access.read(|facts| facts.objects_in(kind, namespace).take(most).collect());
    let few: Vec<UncheckedObject> = scan(FEW_OBJECTS + 1);
    if few.len() <= FEW_OBJECTS {
        return Ok(few);
    }
    let terms = &mut selection.fields.0;
    if let Some(place) = terms.iter().position(|term| term.is_equal && !term.value.is_empty()) {
        let term = terms.remove(place);
        return access.look_up(kind, &IndexedBy::Field(term.path), &term.value);
    }
    match selection.labels.equality() {
        Some((label, value)) => access.look_up(kind, &IndexedBy::Label(label.to_owned()), value),
        None => Ok(scan(usize::MAX)),
    }
}
