//! The requests that write or remove a patch.
//!
//! Most writes are one apply. One that edits a list or changes an owner first takes two merge patches: the lists with an
//! unfinished mark, and then the managedFields. A write that is cut off after any request leaves a mark that names
//! exactly the members that are ours, and that has no hash, so that the next writer finishes it.

use serde_json::{Value, json};

use super::members::{self, ListEdits};
use super::owners::OwnerChanges;
use super::{Host, METADATA_MAPS, Patch};
use crate::drift::surplus::{entries_of, is_content};
use crate::drift::{emptying, outline, special};
use crate::object::PartMark;
use crate::object::fields::{self, FieldSet};

#[derive(Debug, Clone)]
pub enum PatchWrite {
    /// Sets the fields and the members, and takes away those that the patch no longer has.
    Set { patch: Patch, mark: PartMark },
    /// Like `Set`, but leaves out each field that somebody has set differently.
    SetAbsent { patch: Patch, mark: PartMark },
    /// Changes who claims the patch and what its release does, and none of its fields or members.
    Remark(PartMark),
    /// Takes away the fields, the members and the mark.
    Remove,
    /// Takes away the mark alone.
    Unmark,
}

impl PatchWrite {
    fn patch(&self) -> Option<&Patch> {
        match self {
            Self::Set { patch, .. } | Self::SetAbsent { patch, .. } => Some(patch),
            Self::Remark(_) | Self::Remove | Self::Unmark => None,
        }
    }

    /// Whether the write's last request has taken members away that the write is to keep. That happens when the patch
    /// used to set the list that it now appends to. A second write puts them back.
    pub fn has_lost_members(&self, before: &Value, after: &Value) -> bool {
        let has_all = |patch: &Patch, live| members::paths_with_missing(&patch.append, live).is_empty();
        self.patch().is_some_and(|patch| has_all(patch, before) && !has_all(patch, after))
    }
}

/// The sender adds the object's identity, and its uid and latest version as preconditions.
#[derive(Debug, PartialEq)]
pub enum PatchRequest {
    Merge(Value),
    Apply { body: Value, force: bool },
}

impl Host<'_> {
    /// The field manager of the requests.
    pub fn manager(&self) -> &str {
        &self.name
    }

    /// For an object without managedFields: an apply of no field, which has the API server list all that the object has
    /// in one entry. The write is planned on its answer, since nothing else shows what is somebody's.
    pub fn request_for_entries(&self, write: &PatchWrite) -> Option<PatchRequest> {
        let has_content = self.live.as_object().is_some_and(|object| object.keys().any(|field| is_content(field)));
        let has_fields = has_content || METADATA_MAPS.iter().any(|map| self.live["metadata"][map].is_object());
        let is_needed = write.patch().is_some() && has_fields && entries_of(self.live).is_empty();
        is_needed.then(|| PatchRequest::Apply { body: json!({}), force: false })
    }

    pub fn requests(&self, write: &PatchWrite) -> Vec<PatchRequest> {
        match write {
            PatchWrite::Set { patch, mark } => self.requests_to_set(patch, mark),
            PatchWrite::SetAbsent { patch, mark } => {
                self.requests_to_set(&Patch { fields: self.without_differences(&patch.fields), ..patch.clone() }, mark)
            }
            PatchWrite::Remark(PartMark { writes, on_release, claimants, .. }) => {
                let mark = PartMark {
                    writes: *writes,
                    on_release: on_release.clone(),
                    claimants: claimants.clone(),
                    appended: self.removable_members().clone(),
                    ..self.mark.clone()
                };
                vec![PatchRequest::Merge(self.with_mark(Value::Null, &mark))]
            }
            PatchWrite::Remove if self.entries_of_ours().next().is_some() => self.requests_to_remove(),
            // Without an entry, nothing shows that anything is ours.
            PatchWrite::Remove | PatchWrite::Unmark => {
                vec![PatchRequest::Merge(json!({"metadata": {"annotations": {&self.name: null}}}))]
            }
        }
    }

    fn requests_to_set(&self, patch: &Patch, mark: &PartMark) -> Vec<PatchRequest> {
        let ListEdits { lists, appended } = self.edit_lists(&patch.append);
        // A record has no fields, and null would stand for a release.
        let content = if patch.fields.is_null() { json!({}) } else { patch.fields.clone() };
        let first_content = self.without_emptied(&content);
        let changes = self.owner_changes(first_content.as_ref().unwrap_or(&content));
        let fields = outline::of_body(&content);
        let finished = PartMark {
            shared: if fields.is_null() { FieldSet::default() } else { self.shared_fields(&content, &changes) },
            fields,
            appended,
            force: patch.force,
            made: patch.made.clone(),
            ..mark.clone()
        };
        let unfinished = PartMark {
            hash: String::new(),
            fields: self.mark.fields.clone(),
            shared: self.mark.shared.clone(),
            ..finished.clone()
        };
        let mut requests = self.requests_before_apply(lists, &unfinished, &changes);
        let force = self.needs_force(patch);
        if let Some(first_content) = first_content {
            requests.push(PatchRequest::Apply { body: self.with_mark(first_content, &unfinished), force });
        }
        requests.push(PatchRequest::Apply { body: self.with_mark(content, &finished), force });
        requests
    }

    fn requests_to_remove(&self) -> Vec<PatchRequest> {
        let lists = self.edit_lists(&Value::Null).lists;
        let unfinished = PartMark { hash: String::new(), appended: Value::Null, ..self.mark.clone() };
        let mut requests = self.requests_before_apply(lists, &unfinished, &self.owner_changes(&Value::Null));
        requests.push(PatchRequest::Apply { body: json!({}), force: false });
        requests
    }

    /// There are none if the apply can do it all.
    fn requests_before_apply(&self, lists: Value, unfinished: &PartMark, changes: &OwnerChanges) -> Vec<PatchRequest> {
        if lists.is_null() && *changes == OwnerChanges::default() && self.is_mark_in_applys_reach() {
            return Vec::new();
        }
        vec![
            PatchRequest::Merge(self.with_mark(lists, unfinished)),
            PatchRequest::Merge(json!({"metadata": {"managedFields": self.entries_after(changes)}})),
        ]
    }

    /// Whether an apply can change the mark without a conflict, and remove it without a trace.
    fn is_mark_in_applys_reach(&self) -> bool {
        let has_mark = self.live["metadata"]["annotations"].get(&self.name).is_some();
        (self.is_mark_ours() || !has_mark)
            && self.fields_of_others().at(&self.path_of_mark()).is_none()
            && self.entries_of_ours().all(|entry| fields::is_applied_by(entry, &self.name))
    }

    /// The content of the first of two applies, if it takes two; see [`emptying`].
    fn without_emptied(&self, content: &Value) -> Option<Value> {
        if !special::keeps_empty_values(self.key.kind()) {
            return None;
        }
        emptying::without_emptied_of(self.owned_fields()?, content)
    }

    fn with_mark(&self, mut body: Value, mark: &PartMark) -> Value {
        body["metadata"]["annotations"][&self.name] = mark.text().into();
        body
    }
}
