//! An API server in memory: versions, preconditions, server-side apply, finalizers and namespaces.
//! `integration/` tests the same behaviour against a real one.

use std::collections::BTreeMap;

use super::*;
use crate::object::{Marks, marks};
use crate::protocol::State;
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

/// A managedFields entry. Lists are atomic.
fn fields_of(body: &Value) -> Value {
    let members = body.as_object().into_iter().flatten();
    Value::Object(members.map(|(name, member)| (format!("f:{name}"), fields_of(member))).collect())
}

/// Removes what `fields` names from an object or, with the prefix `f:`, from another entry.
fn remove_fields(value: &mut Value, fields: &Value, prefix: &str) {
    for (field, inside) in fields.as_object().into_iter().flatten() {
        let name = format!("{prefix}{}", &field[2..]);
        let Some(member) = value.get_mut(&name) else { continue };
        remove_fields(member, inside, prefix);
        if member.as_object().is_none_or(serde_json::Map::is_empty) {
            json::take(value, &name);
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
        let mut value = self.objects.get(key).cloned().unwrap_or_default();
        merge(&mut value, patch);
        if let Some(entry) = value.pointer_mut("/metadata/managedFields/0/fieldsV1") {
            remove_fields(entry, &fields_of(patch), "f:");
        }
        self.store(key, value)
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
                let pages = items.chunks(2).chain(items.is_empty().then_some(&[][..])).enumerate();
                let pages = pages.map(|(index, items)| Reply::Page { items: items.to_vec(), first: index == 0 });
                return pages.chain([Reply::Listed(Version::parse(&self.version.to_string()))]).collect();
            }
            Call::Get(key) => Reply::Object(self.read(key)),
            Call::Apply { target, body, may_recreate, source } => {
                self.apply(target, body.clone(), *may_recreate, source.as_deref())
            }
            Call::Unmark(object) | Call::Delete(object) => match self.read(&object.key) {
                None => Reply::Object(None),
                Some(live) if (live.uid(), &live.version) != (object.uid(), &object.version) => failed(Class::Conflict),
                Some(_) if matches!(call, Call::Delete(_)) => Reply::Object(self.delete(&object.key)),
                Some(_) => Reply::Object(Some(self.edit(&object.key, &Marks::removal()))),
            },
            Call::Notify(_) => Reply::Done,
            Call::SaveState(state) => {
                self.state = state.clone();
                Reply::Done
            }
        }]
    }

    fn apply(&mut self, key: &Key, mut body: Value, recreatable: bool, source: Option<&Object>) -> Reply {
        if let Some(source) = source {
            if self.read(&source.key).is_none_or(|live| (live.uid(), &live.version) != (source.uid(), &source.version))
            {
                return failed(Class::Conflict);
            }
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
            return failed(Class::Immutable { recreatable });
        }
        let ours = value["metadata"]["managedFields"][0]["fieldsV1"].clone();
        remove_fields(&mut value, &ours, "");
        merge(&mut value, &body);
        value["metadata"]["managedFields"] =
            json!([{"manager": "chandler", "operation": "Apply", "fieldsV1": fields_of(&body)}]);
        Reply::Object(Some(self.store(key, value)))
    }
}

pub fn key_of(call: &Call) -> Option<&Key> {
    match call {
        Call::Get(key) | Call::Apply { target: key, .. } => Some(key),
        Call::Unmark(object) | Call::Delete(object) => Some(&object.key),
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
        Call::Get(key) => format!("get {key}"),
        Call::Apply { target, .. } => format!("apply {target}"),
        Call::Unmark(object) => format!("unmark {}", object.key),
        Call::Delete(object) => format!("delete {}", object.key),
        Call::Notify(notice) => format!("notify {} {}", notice.namespace, notice.verdict.reason),
        Call::SaveState(_) => "record".to_owned(),
    }
}
