//! Knative auto-creates an EventType for each `source` that it sees, and a person sees one type in them all.
//!
//! Such an EventType is folded into the declared one on its hub that has its source, or else into the first declared one of
//! its type, or else into the first of its like. The one that others are folded into is their head, and has all their relations.

use super::attached::{Attached, Standing};
use super::{Mesh, Placed};
use crate::object::Key;

impl Placed<'_> {
    pub(super) fn standing(self) -> Standing {
        if self.ty.ty().is_empty() || self.hub.is_none_or(|hub| hub.namespace() != self.key.namespace()) {
            Standing::Apart
        } else if self.ty.is_auto_created {
            Standing::AutoCreated
        } else {
            Standing::Declared
        }
    }
}

/// What an auto-created EventType with this type and source is folded into.
pub(super) fn head_among<'a>(hub: &'a Attached, ty: &'a str, source: &'a str) -> Option<&'a Key> {
    let first = |standing, source| hub.variants(ty, standing, source).next();
    let declared = first(Standing::Declared, Some(source)).or_else(|| first(Standing::Declared, None));
    declared.or_else(|| first(Standing::AutoCreated, None))
}

impl Mesh {
    /// The key itself, unless it is an EventType that is folded into another.
    pub fn head<'a>(&'a self, key: &'a Key) -> &'a Key {
        if !key.name().starts_with("et-") {
            return key;
        }
        let placed = self.placed(key).filter(|placed| placed.standing() == Standing::AutoCreated);
        let head =
            placed.and_then(|Placed { hub, ty, .. }| head_among(self.attached.get(hub?)?, ty.ty(), ty.source.as_str()));
        head.unwrap_or(key)
    }

    /// The other EventTypes whose head it is.
    pub fn folded_into<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = &'a Key> {
        let candidates = self.placed(key).and_then(|placed| {
            let hub = self.attached.get(placed.hub?)?;
            let (ty, source) = (placed.ty.ty(), placed.ty.source.as_str());
            let is_narrow = placed.standing() == Standing::Declared
                && hub.variants(ty, Standing::Declared, None).next() != Some(key);
            let is_head = head_among(hub, ty, source) == Some(key);
            is_head.then(|| hub.variants(ty, Standing::AutoCreated, is_narrow.then_some(source)))
        });
        candidates.into_iter().flatten().filter(move |other| *other != key && self.head(other) == key)
    }

    /// An EventType, and those that are folded into it.
    pub fn members<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = Placed<'a>> {
        [key].into_iter().chain(self.folded_into(key)).filter_map(|member| self.placed(member))
    }
}
