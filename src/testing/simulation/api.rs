//! An API server in memory: versions, preconditions, field owners, finalizers and namespaces.
//! `integration/` tests the same behaviour against a real one.

use std::collections::BTreeMap;

use super::*;
use crate::drift;
use crate::drift::patch::{Host, PatchRequest, PatchWrite};
use crate::object::{Condition, Detail, Marks, marks};
use crate::protocol::{ApplyOptions, State, WrittenKinds};
use crate::syntax::json;

#[derive(Default)]
pub struct Api {
    pub objects: BTreeMap<Key, Value>,
    pub version: u64,
    pub state: State,
    /// Kinds whose CRD is absent.
    pub unserved: BTreeSet<Kind>,
    /// What a watch on everything would have sent, for whoever wants to take it.
    pub watched: Vec<Watched>,
    /// Without one, pages are tiny, so that every listing has several.
    pub page_size: Option<usize>,
    /// The kinds whose objects are read and watched with their parts. A reply has what its call asks for.
    pub hosts: BTreeSet<Kind>,
    /// A patch that takes several requests fails before its last.
    pub cuts_patches_short: bool,
    /// The data of each Secret that is being recreated.
    pub carried: BTreeMap<Key, Value>,
}

pub struct Watched {
    pub object: Arc<Object>,
    pub is_deleted: bool,
    pub version: u64,
}

/// A JSON merge patch.
pub fn merge(value: &mut Value, patch: &Value) {
    let Some(members) = patch.as_object() else {
        *value = patch.clone();
        return;
    };
    if !value.is_object() {
        *value = json!({});
    }
    for (name, member) in members {
        if member.is_null() {
            json::take(value, name);
        } else {
            merge(&mut value[name], member);
        }
    }
}

fn failed(class: Class) -> Reply {
    Reply::Failed(Failure::new(class, "refused"))
}

impl Api {
    pub fn read(&self, key: &Key) -> Option<Arc<Object>> {
        self.read_in(key, self.detail_of(key.kind()))
    }

    pub fn detail_of(&self, kind: &Kind) -> Detail {
        Detail { parts: self.hosts.contains(kind), ..Detail::default() }
    }

    fn read_in(&self, key: &Key, detail: Detail) -> Option<Arc<Object>> {
        let (key, value) = self.objects.get_key_value(key)?;
        Some(Arc::new(Object::parse(&key.kind().with_detail(detail), value.clone()).unwrap()))
    }

    /// An object that has just been written, in the detail of the call's key.
    fn as_asked(&self, key: &Key, written: Arc<Object>) -> Arc<Object> {
        let detail = key.kind().detail();
        if written.key.kind().detail() == detail { written } else { self.read_in(key, detail).unwrap() }
    }

    /// The kinds that have targets or parts, as a state that was saved with these objects would list them.
    pub fn kinds_in_use(&self) -> WrittenKinds {
        let mut kinds = WrittenKinds::default();
        for (key, value) in &self.objects {
            if json::items(value, "/metadata/managedFields").iter().any(|entry| entry["manager"] == owners::US) {
                kinds.targets.insert(key.kind().with_detail(Detail::default()));
            }
            let may_have_parts = self.hosts.contains(key.kind()) && !kinds.hosts.contains(key.kind());
            if may_have_parts && self.read(key).unwrap().parts_of("default").next().is_some() {
                kinds.hosts.insert(key.kind().with_detail(Detail::default()));
            }
        }
        kinds
    }

    pub fn store(&mut self, key: &Key, mut value: Value) -> Arc<Object> {
        // No object has version 1.
        self.version = self.version.max(1) + 1;
        let born = chrono::DateTime::from_timestamp(self.version as i64 / 8, 0).unwrap().to_rfc3339();
        let new = json!({"uid": format!("uid{}", self.version), "creationTimestamp": born});
        for field in ["uid", "creationTimestamp"] {
            value["metadata"][field] = self.objects.get(key).map_or(&new, |known| &known["metadata"])[field].clone();
        }
        let identity =
            json!({"namespace": key.namespace(), "name": key.name(), "resourceVersion": self.version.to_string()});
        merge(&mut value["metadata"], &identity);
        self.objects.insert(key.clone(), value);
        let object = self.read(key).unwrap();
        self.watched.push(Watched { object: object.clone(), is_deleted: false, version: self.version });
        object
    }

    /// Somebody else's patch, which takes the fields that it touches away from us.
    pub fn edit(&mut self, key: &Key, patch: &Value) -> Arc<Object> {
        self.edit_as("tenant", key, patch)
    }

    fn edit_as(&mut self, manager: &str, key: &Key, patch: &Value) -> Arc<Object> {
        let before = self.objects.get(key).cloned().unwrap_or_default();
        let mut value = before.clone();
        merge(&mut value, patch);
        owners::note_update(&before, &mut value, manager);
        self.store(key, value)
    }

    /// Somebody else's apply of the whole object.
    pub fn share(&mut self, key: &Key) {
        let mut value = self.objects[key].clone();
        owners::add_second_owner(&mut value, "tenant");
        self.store(key, value);
    }

    /// A restore from a backup that has no managedFields.
    pub fn lose_owners(&mut self, key: &Key) {
        let mut value = self.objects[key].clone();
        json::take(&mut value["metadata"], "managedFields");
        self.store(key, value);
    }

    /// Removes the object at once, whatever holds it.
    pub fn remove(&mut self, key: &Key) {
        self.version += 1;
        if let Some(object) = self.read(key) {
            self.watched.push(Watched { object, is_deleted: true, version: self.version });
            self.objects.remove(key);
        }
    }

    /// Returns the object if finalizers hold it.
    pub fn delete(&mut self, key: &Key) -> Option<Arc<Object>> {
        if key.kind().is_namespace() || !self.objects.get(key)?["metadata"]["finalizers"].is_null() {
            return Some(self.edit(key, &json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})));
        }
        self.remove(key);
        None
    }

    pub fn can_create(&self, key: &Key) -> bool {
        let namespace = self.objects.get(&Key::of_namespace(key.namespace()));
        let is_open = namespace.is_some_and(|namespace| namespace["metadata"]["deletionTimestamp"].is_null());
        (key.namespace().is_empty() || is_open) && !self.unserved.contains(key.kind())
    }

    /// Answers a call. A listing has pages of two objects.
    pub fn call(&mut self, call: &Call) -> Vec<Reply> {
        if kind_of(call).is_some_and(|kind| self.unserved.contains(kind)) {
            return vec![failed(Class::KindMissing)];
        }
        vec![match call {
            Call::List { spec, selector } => {
                let keys = self.objects.keys().filter(|key| *key.kind() == spec.kind);
                let all = keys.filter_map(|key| self.read_in(key, spec.kind.detail()));
                let is_selected = |object: &Arc<Object>| object.labels.get(marks::INSTANCE) == Some("default");
                let items: Vec<_> = all.filter(|object| selector.is_none() || is_selected(object)).collect();
                let pages =
                    items.chunks(self.page_size.unwrap_or(2)).chain(items.is_empty().then_some(&[][..])).enumerate();
                let pages = pages.map(|(index, items)| Reply::Page { items: items.to_vec(), first: index == 0 });
                return pages.chain([Reply::Listed(Version::parse(&self.version.to_string()))]).collect();
            }
            Call::Get(key) => Reply::Object(self.read_in(key, key.kind().detail())),
            Call::Compare { target, data } => match self.read_in(target, target.kind().detail()) {
                Some(secret) => {
                    let live = &self.objects[target]["data"];
                    let is_equal = data.as_object().unwrap().iter().all(|(key, value)| live[key] == *value);
                    Reply::Compared { secret, is_equal }
                }
                None => Reply::Object(None),
            },
            Call::Apply { target, body, options } => self.apply(target, body.clone(), options),
            Call::Unmark(object)
            | Call::Delete(object)
            | Call::DeleteToRecreate(object, _)
            | Call::Remark(object, _)
            | Call::Rotate { secret: object, .. }
            | Call::Patch { host: object, .. }
            | Call::SetRuleStatus(object, _)
            | Call::SetCondition { host: object, .. } => match self.objects.get(&object.key) {
                None if matches!(call, Call::Unmark(_) | Call::Delete(_) | Call::Remark(..)) => Reply::Object(None),
                Some(live)
                    if live["metadata"]["uid"] == object.uid()
                        && live["metadata"]["resourceVersion"] == object.version_text() =>
                {
                    self.change_existing(&object.key, call)
                }
                _ => failed(Class::Conflict),
            },
            Call::Notify(_) => Reply::Done,
            Call::SaveState(state) => {
                self.state = state.clone();
                Reply::Done
            }
        }]
    }

    /// Carries out a write other than an apply, whose preconditions hold.
    fn change_existing(&mut self, key: &Key, call: &Call) -> Reply {
        let written = match call {
            Call::SetRuleStatus(_, status) => Some(self.edit_as("chandler-status", key, &json!({"status": status}))),
            Call::Delete(_) => self.delete(key),
            Call::DeleteToRecreate(..) => {
                self.carried.insert(key.clone(), self.objects[key]["data"].clone());
                self.delete(key)
            }
            Call::Unmark(_) => Some(self.edit(key, &Marks::removal())),
            Call::Remark(_, marks) => Some(self.remark(key, marks, json!({}))),
            Call::Rotate { marks, keys, .. } => {
                let data: Value = keys.iter().map(|name| (name.clone(), self.generate())).collect();
                let patch = json!({"metadata": {"annotations": {marks::ROTATE: null}}, "data": data});
                let secret = self.remark(key, marks, patch);
                return Reply::Generated { secret: self.as_asked(key, secret), keys: keys.clone() };
            }
            Call::Patch { target, write, .. } => return self.patch(key, target, write),
            Call::SetCondition { target, condition, .. } => {
                let ty = target.condition().unwrap();
                let live = &self.objects[key];
                let status = Condition::status_patch(live, "default", ty, condition.as_ref(), "2026-01-01T00:00:00Z");
                Some(self.edit_as(&Condition::manager("default", ty), key, &json!({"status": status})))
            }
            _ => unreachable!("{call:?}"),
        };
        Reply::Object(written.map(|written| self.as_asked(key, written)))
    }

    fn remark(&mut self, key: &Key, marks: &Marks, mut patch: Value) -> Arc<Object> {
        marks.write(key, &mut patch);
        self.edit_as(owners::US, key, &patch)
    }

    /// A value that no Secret has had, and that is noticed if it gets out.
    fn generate(&self) -> Value {
        format!("{}-{}", people::PASSWORD, self.version).into()
    }

    /// Each of the patch's requests makes a version of its own.
    fn patch(&mut self, key: &Key, target: &Key, write: &PatchWrite) -> Reply {
        // An apply of no field has the API server list all that an object without managedFields has.
        let sets = matches!(write, PatchWrite::Set { .. } | PatchWrite::SetAbsent { .. });
        let mut live = self.objects[key].clone();
        if sets && json::items(&live, "/metadata/managedFields").is_empty() {
            owners::add_second_owner(&mut live, "before-first-apply");
            self.store(key, live);
            live = self.objects[key].clone();
        }
        let part = Host::new(target, "default", &live);
        let mut requests = part.requests(write);
        let is_cut_short = self.cuts_patches_short && requests.len() > 1;
        if is_cut_short {
            requests.truncate(1 + self.version as usize % (requests.len() - 1));
        }
        let mut written = None;
        for request in requests {
            written = Some(match request {
                PatchRequest::Merge(body) => self.edit_as(part.manager(), key, &body),
                PatchRequest::Apply { body, force } => {
                    let mut value = self.objects[key].clone();
                    if !force && owners::has_conflict(&value, &body, part.manager()) {
                        return failed(Class::Rejected);
                    }
                    owners::apply(&mut value, &body, part.manager());
                    self.store(key, value)
                }
            });
        }
        if is_cut_short {
            return failed(Class::Unavailable);
        }
        Reply::Object(written.map(|written| self.as_asked(key, written)))
    }

    /// All that `cluster` and the API server do for one apply, at once.
    fn apply(&mut self, key: &Key, mut body: Value, options: &ApplyOptions) -> Reply {
        if let Some(source) = &options.source {
            if self.read(&source.key).is_none_or(|live| (live.uid(), &live.version) != (source.uid(), &source.version))
            {
                return failed(Class::Conflict);
            }
            body["type"] = "Opaque".into();
            body["data"] = self.objects[&source.key].get("data").cloned().unwrap_or(json!({}));
            body["metadata"]["annotations"][marks::COPIED_KEYS] =
                body["data"].as_object().unwrap().len().to_string().into();
        }
        let [uid, version] = ["uid", "resourceVersion"].map(|field| json::take(&mut body["metadata"], field));
        let mut value = self.objects.get(key).cloned().unwrap_or_default();
        let differs = |given: &Value, field: &str| !given.is_null() && *given != value["metadata"][field];
        let is_changed = |field: &str| !value[field].is_null() && !body[field].is_null() && value[field] != body[field];
        if differs(&uid, "uid") || (!value.is_null() && differs(&version, "resourceVersion")) {
            return failed(Class::Conflict);
        } else if value.is_null() && !self.can_create(key) {
            return failed(Class::NamespaceGone);
        } else if is_changed("roleRef") || (key.kind().is_secret() && is_changed("type")) {
            return failed(Class::Immutable { recreatable: options.may_recreate });
        }
        if !value.is_null() {
            drift::keep_live_values(&options.filling, options.mode, &value, &mut body);
        }
        let carried = self.carried.remove(key).unwrap_or_default();
        let mut keys = Vec::new();
        for name in options.filling.generated.keys() {
            if body["data"].get(name).is_none() {
                body["data"][name] = carried.get(name).cloned().unwrap_or_else(|| {
                    keys.push(name.clone());
                    self.generate()
                });
            }
        }
        drift::record_outline(&mut body);
        if !value.is_null() && json::items(&value, "/metadata/managedFields").is_empty() {
            owners::add_second_owner(&mut value, "before-first-apply");
        }
        if options.may_have_surplus {
            let surplus = drift::surplus(key.kind(), &value, &body, options.mode);
            value["metadata"]["managedFields"] =
                drift::entries_after_seizing(&value, "chandler", "v1", &surplus).into();
        }
        owners::apply(&mut value, &body, owners::US);
        let written = self.store(key, value);
        let written = self.as_asked(key, written);
        if keys.is_empty() { Reply::Object(Some(written)) } else { Reply::Generated { secret: written, keys } }
    }
}

/// The key of the object that the call is about.
pub fn key_of(call: &Call) -> Option<&Key> {
    target_of(call).map(Key::host)
}

/// The same, or the key of one of its parts.
pub fn target_of(call: &Call) -> Option<&Key> {
    match call {
        Call::Get(key) | Call::Compare { target: key, .. } | Call::Apply { target: key, .. } => Some(key),
        Call::Patch { target, .. } | Call::SetCondition { target, .. } => Some(target),
        Call::Unmark(object) | Call::Delete(object) | Call::DeleteToRecreate(object, _) => Some(&object.key),
        Call::Remark(object, _) | Call::Rotate { secret: object, .. } | Call::SetRuleStatus(object, _) => {
            Some(&object.key)
        }
        Call::List { .. } | Call::Notify(_) | Call::SaveState(_) => None,
    }
}

pub fn kind_of(call: &Call) -> Option<&Kind> {
    if let Call::List { spec, .. } = call { Some(&spec.kind) } else { key_of(call).map(Key::kind) }
}

pub fn is_write(call: &Call) -> bool {
    key_of(call).is_some() && !matches!(call, Call::Get(_) | Call::Compare { .. })
}

/// The call as `verb object`.
pub fn describe(call: &Call) -> String {
    match call {
        Call::List { spec, .. } => format!("list {}", spec.kind),
        Call::Get(key) | Call::Compare { target: key, .. } => format!("get {key}"),
        Call::Apply { target, .. } => format!("apply {target}"),
        Call::Unmark(object) => format!("unmark {}", object.key),
        Call::Remark(object, _) => format!("remark {}", object.key),
        Call::Rotate { secret, .. } => format!("rotate {}", secret.key),
        Call::Patch { target, write, .. } => match **write {
            PatchWrite::Remove => format!("unpatch {target}"),
            PatchWrite::Unmark => format!("unmark {target}"),
            _ => format!("patch {target}"),
        },
        Call::SetCondition { target, condition, .. } => {
            format!("set {target} to {}", condition.as_ref().map_or("nothing", |condition| condition.reason))
        }
        Call::Delete(object) | Call::DeleteToRecreate(object, _) => format!("delete {}", object.key),
        Call::SetRuleStatus(rule, status) => format!("status {} {}", rule.key, status.conditions[0].reason),
        Call::Notify(notice) => format!("notify {} {}", notice.namespace, notice.verdict.reason),
        Call::SaveState(_) => "record".to_owned(),
    }
}
