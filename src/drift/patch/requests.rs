//! The requests that write or remove a patch. Whichever of them is the last to be made, the mark stays true.

use serde_json::{Value, json};

use super::{Host, Patch, members};
use crate::drift::lookup::name_of_field;
use crate::drift::outline;
use crate::drift::surplus::{dropped, entries_after_seizing};
use crate::object::PartMark;
use crate::object::fields::FieldSet;

#[derive(Debug, Clone)]
pub enum PatchWrite {
    /// Sets the fields and the members, and takes away those that the patch no longer has.
    Set { patch: Patch, mark: PartMark },
    /// Like `Set`, but leaves out each field that somebody has set differently.
    SetAbsent { patch: Patch, mark: PartMark },
    /// Changes who claims the patch, and nothing else.
    Remark(PartMark),
    /// Takes away the fields, the members and the mark.
    Remove,
    /// Takes away the mark alone.
    Unmark,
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

    pub fn requests(&self, write: &PatchWrite) -> Vec<PatchRequest> {
        match write {
            PatchWrite::Set { patch, mark } => self.requests_to_set(patch, mark),
            PatchWrite::SetAbsent { patch, mark } => {
                self.requests_to_set(&Patch { fields: self.without_differences(&patch.fields), ..patch.clone() }, mark)
            }
            PatchWrite::Remark(PartMark { writes, on_release, claimants, .. }) => {
                let mut mark = self.mark.clone();
                mark.writes = *writes;
                mark.on_release = on_release.clone();
                mark.claimants = claimants.clone();
                vec![PatchRequest::Merge(self.with_mark(Value::Null, mark.text().into()))]
            }
            PatchWrite::Remove => self.requests_to_remove(),
            PatchWrite::Unmark => vec![PatchRequest::Merge(self.with_mark(Value::Null, Value::Null))],
        }
    }

    fn requests_to_set(&self, patch: &Patch, mark: &PartMark) -> Vec<PatchRequest> {
        let edits = self.edit_lists(&patch.append);
        let mut requests = Vec::new();
        if !edits.lists.is_null() {
            let mut unfinished = PartMark {
                hash: String::new(),
                fields: self.mark.fields.clone(),
                appended: self.mark.appended.clone(),
                ..mark.clone()
            };
            members::add_all(&mut unfinished.appended, &edits.appended);
            requests.push(PatchRequest::Merge(self.with_mark(edits.lists, unfinished.text().into())));
        }
        // After a restore, whoever restored the object owns our fields too, and they would outlast the patch.
        let mut restored = FieldSet::default();
        if self.owned_fields().is_none() {
            restored = dropped(&self.fields_of_others(), &self.mark.fields, &Value::Null);
            restored.remove_all(&dropped(&restored, &self.mark.fields, &patch.fields));
        }
        if !requests.is_empty() || !restored.is_empty() {
            requests.push(self.request_to_seize(restored));
        }
        let mark = PartMark {
            fields: outline::of_body(&patch.fields),
            appended: edits.appended,
            force: patch.force,
            made: patch.made.clone(),
            ..mark.clone()
        };
        // Where no value is known to differ, the API server has the last word on whether one does.
        let is_repair = mark.hash == self.mark.hash;
        let owns_mark = !requests.is_empty() || !self.is_mark_anothers();
        let force = patch.force || is_repair || !owns_mark || self.has_differences(&patch.fields);
        requests.push(PatchRequest::Apply { body: self.with_mark(patch.fields.clone(), mark.text().into()), force });
        requests
    }

    fn requests_to_remove(&self) -> Vec<PatchRequest> {
        let lists = self.edit_lists(&Value::Null).lists;
        let mut requests = Vec::new();
        if !lists.is_null() {
            let unfinished = PartMark { hash: String::new(), appended: Value::Null, ..self.mark.clone() };
            requests.push(PatchRequest::Merge(self.with_mark(lists, unfinished.text().into())));
        }
        if !requests.is_empty() || self.is_mark_anothers() || !self.has_mark(&self.owned_fields().unwrap_or_default()) {
            requests.push(self.request_to_seize(FieldSet::default()));
        }
        requests.push(PatchRequest::Apply { body: json!({}), force: true });
        requests
    }

    /// Gives our manager the mark and these fields. Every other field gets back the owners that it had before our
    /// first request, so that whoever applies a list that we have edited meets no conflict.
    fn request_to_seize(&self, mut fields: FieldSet) -> PatchRequest {
        fields.add_all(&FieldSet::of_path(&self.path_of_mark()));
        let api_version = self.live["apiVersion"].as_str().unwrap_or(self.key.kind().api_version());
        let entries = entries_after_seizing(self.live, &self.name, api_version, &fields);
        PatchRequest::Merge(json!({"metadata": {"managedFields": entries}}))
    }

    fn path_of_mark(&self) -> [String; 3] {
        ["metadata", "annotations", &self.name].map(name_of_field)
    }

    fn has_mark(&self, fields: &FieldSet) -> bool {
        self.path_of_mark().iter().try_fold(fields, |inside, name| inside.get(name)).is_some()
    }

    fn is_mark_anothers(&self) -> bool {
        self.has_mark(&self.fields_of_others())
    }

    fn with_mark(&self, mut body: Value, mark: Value) -> Value {
        body["metadata"]["annotations"][&self.name] = mark;
        body
    }
}
