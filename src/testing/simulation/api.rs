//! An API server in memory: versions, preconditions, field owners, finalizers and namespaces.
//! `integration/` tests the same behaviour against a real one.

use std::collections::BTreeMap;

use super::*;
use crate::drift;
use crate::object::{Marks, marks};
use crate::protocol::{ApplyOptions, State};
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
        self.objects.get_key_value(key).map(|(key, value)| Arc::new(Object::parse(key.kind(), value.clone()).unwrap()))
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
        let before = self.objects.get(key).cloned().unwrap_or_default();
        let mut value = before.clone();
        merge(&mut value, patch);
        owners::note_update(&before, &mut value);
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
                let all = self.objects.keys().filter(|key| *key.kind() == spec.kind).filter_map(|key| self.read(key));
                let is_selected = |object: &Arc<Object>| object.labels.get(marks::INSTANCE) == Some("default");
                let items: Vec<_> = all.filter(|object| selector.is_none() || is_selected(object)).collect();
                let pages =
                    items.chunks(self.page_size.unwrap_or(2)).chain(items.is_empty().then_some(&[][..])).enumerate();
                let pages = pages.map(|(index, items)| Reply::Page { items: items.to_vec(), first: index == 0 });
                return pages.chain([Reply::Listed(Version::parse(&self.version.to_string()))]).collect();
            }
            Call::Get(key) => Reply::Object(self.read(key)),
            Call::Compare { target, data } => match self.read(target) {
                Some(secret) => {
                    let live = &self.objects[target]["data"];
                    let is_equal = data.as_object().unwrap().iter().all(|(key, value)| live[key] == *value);
                    Reply::Compared { secret, is_equal }
                }
                None => Reply::Object(None),
            },
            Call::Apply { target, body, options } => self.apply(target, body.clone(), options),
            Call::Unmark(object) | Call::Delete(object) => match self.read(&object.key) {
                None => Reply::Object(None),
                Some(live) if (live.uid(), &live.version) != (object.uid(), &object.version) => failed(Class::Conflict),
                Some(_) if matches!(call, Call::Delete(_)) => Reply::Object(self.delete(&object.key)),
                Some(_) => Reply::Object(Some(self.edit(&object.key, &Marks::removal()))),
            },
            Call::DeleteToRecreate(..)
            | Call::Remark(..)
            | Call::Rotate { .. }
            | Call::Patch { .. }
            | Call::SetCondition { .. } => failed(Class::Rejected),
            Call::Notify(_) => Reply::Done,
            Call::SaveState(state) => {
                self.state = state.clone();
                Reply::Done
            }
        }]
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
        if differs(&uid, "uid") || (!value.is_null() && differs(&version, "resourceVersion")) {
            return failed(Class::Conflict);
        } else if value.is_null() && !self.can_create(key) {
            return failed(Class::NamespaceGone);
        } else if !value["roleRef"].is_null() && value["roleRef"] != body["roleRef"] {
            return failed(Class::Immutable { recreatable: options.may_recreate });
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
        owners::apply(&mut value, &body);
        Reply::Object(Some(self.store(key, value)))
    }
}

pub fn key_of(call: &Call) -> Option<&Key> {
    match call {
        Call::Get(key) | Call::Compare { target: key, .. } | Call::Apply { target: key, .. } => Some(key),
        Call::Patch { target, .. } | Call::SetCondition { target, .. } => Some(target),
        Call::Unmark(object) | Call::Delete(object) | Call::DeleteToRecreate(object, _) => Some(&object.key),
        Call::Remark(object, _) | Call::Rotate { secret: object, .. } => Some(&object.key),
        Call::List { .. } | Call::Notify(_) | Call::SaveState(_) => None,
    }
}

pub fn kind_of(call: &Call) -> Option<&Kind> {
    if let Call::List { spec, .. } = call { Some(&spec.kind) } else { key_of(call).map(Key::kind) }
}

pub fn is_write(call: &Call) -> bool {
    matches!(call, Call::Apply { .. } | Call::Unmark(_) | Call::Delete(_))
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
        Call::Patch { target, .. } | Call::SetCondition { target, .. } => format!("patch {target}"),
        Call::Delete(object) | Call::DeleteToRecreate(object, _) => format!("delete {}", object.key),
        Call::Notify(notice) => format!("notify {} {}", notice.namespace, notice.verdict.reason),
        Call::SaveState(_) => "record".to_owned(),
    }
}
