//! What set some work off, exactly enough to recognise the audit event of the same change.

use super::{Change, Key, Object, Observation, Uid, Version};

#[derive(Debug, Clone, PartialEq)]
pub enum CausedBy {
    Change(ToldChange),
    Reload,
    /// Nobody can tell which of them the result is for.
    Several,
}

/// What an event said of one object.
#[derive(Debug, Clone, PartialEq)]
pub struct ToldChange {
    pub key: Key,
    /// The version that the change produced.
    pub version: Option<Version>,
    /// The object that went.
    pub deleted: Option<Uid>,
}

impl ToldChange {
    /// `held` gives what the mirror has before the change. None if the change is not of one object.
    pub fn of<'a>(change: &Change, held: impl FnOnce(&Key) -> Option<&'a Object>) -> Option<Self> {
        let (version, deleted) = match change {
            Change::Seen(object) => (object.version.clone(), None),
            Change::Hint { version, .. } => (version.clone(), None),
            // Either the object was deleted, or that version has taken it out of a selected watch.
            Change::Absent { key, version } => (version.clone(), held(key).map(|object| object.uid().into())),
            // Its version may be that of the change before it, which was somebody else's.
            Change::Gone { uid, .. } => (None, Some(uid.clone())),
            Change::KindHint(_) | Change::Page(_) => return None,
        };
        Some(Self { key: change.key()?.clone(), version, deleted })
    }

    /// Whether both tell of one change, as a watch and an audit event do.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        let has_same_version = self.version.is_some() && self.version == other.version;
        let has_same_deletion = self.deleted.is_some() && self.deleted == other.deleted;
        self.key == other.key && (has_same_version || has_same_deletion)
    }
}

impl CausedBy {
    pub fn of_event<'a>(observations: &[Observation], held: impl FnOnce(&Key) -> Option<&'a Object>) -> Option<Self> {
        match observations {
            [] => None,
            [only] => ToldChange::of(&only.change, held).map(Self::Change),
            _ => Some(Self::Several),
        }
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self == other || matches!((self, other), (Self::Change(one), Self::Change(other)) if one.is_same_as(other))
    }
}
