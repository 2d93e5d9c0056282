//! A claim: this target should exist, like this.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Weak};

use compact_str::CompactString;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::drift::patch::Patch;
use crate::object::{Filling, Key, Mode, Object, OnRelease, name, secret};
use crate::syntax::{SharedText, json};

#[derive(Debug, Clone)]
pub struct Claim {
    pub target: Key,
    pub body: Arc<Body>,
    pub policy: ClaimPolicy,
}

/// A claim is written in the API version of its key.
impl PartialEq for Claim {
    fn eq(&self, other: &Self) -> bool {
        self.target.is_same_with_version(&other.target) && self.body == other.body && self.policy == other.policy
    }
}

/// A target's content without its identity, so that ten thousand equal claims share one.
#[derive(Debug, PartialEq)]
pub struct Body {
    json: SharedText,
    /// Tells bodies apart. It may cover a Secret's values, so only `stored_hash` may leave the process.
    pub hash: CompactString,
    /// None where that is `hash` itself.
    stored_hash: Option<CompactString>,
    /// It is a Secret whose values a rule spells out.
    has_secret_values: bool,
    pub filling: Arc<Filling>,
    /// The Secret whose data and type complete the body. They are fetched for the write, and never held.
    pub source: Option<Arc<Object>>,
}

/// The bodies in use, by hash, so that equal bodies are stored once. No result depends on it.
static BODIES: LazyLock<Mutex<HashMap<CompactString, Weak<Body>>>> = LazyLock::new(Mutex::default);

static NO_FILLING: LazyLock<Arc<Filling>> = LazyLock::new(Arc::default);

/// How the engine treats a claim's target.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ClaimPolicy {
    pub on_release: OnRelease,
    pub mode: Mode,
    pub adopt: Adopt,
    /// Somebody else's object of that name is as good as ours.
    pub satisfied_by_other: bool,
    /// Paths whose values are known not to be changeable, so that a change is not even tried.
    pub immutable: &'static [&'static [&'static str]],
    /// A list in the body. Claims that all pool it do not compete: the target gets the members of each.
    pub pooled: Option<&'static str>,
    /// The target is claimed, but is not to be written yet.
    pub deferred: bool,
    /// With the mode `once`: the target has been made for this subject before.
    pub has_run: bool,
}

impl Default for ClaimPolicy {
    fn default() -> Self {
        Self {
            on_release: OnRelease::Delete,
            mode: Mode::Repair,
            adopt: Adopt::Never,
            satisfied_by_other: false,
            immutable: &[],
            pooled: None,
            deferred: false,
            has_run: false,
        }
    }
}

/// Which objects that are not ours may be taken over. Another instance's never are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Adopt {
    Never,
    /// Those on which this label is `true`.
    Labelled(&'static str),
    /// Those with an ownerReference to the claiming subject.
    OwnedBySubject,
    /// Those with an ownerReference to any object of this API group.
    OwnedInGroup(&'static str),
    /// Bindings that have the claimed `roleRef`.
    OfSameRole,
    Any,
}

impl Body {
    /// `content` is a map, and its `metadata`, if any, has only maps of labels and annotations.
    pub fn new(content: &Value) -> Arc<Self> {
        Self::filled(content, &NO_FILLING)
    }

    pub fn filled(content: &Value, filling: &Arc<Filling>) -> Arc<Self> {
        Self::intern(content, None, filling, false)
    }

    /// The hash covers the source's uid and version, and so changes with its data without being made from it.
    pub fn copy_of(content: &Value, source: Arc<Object>, filling: &Arc<Filling>) -> Arc<Self> {
        Self::intern(content, Some(source), filling, false)
    }

    /// Its values are in no mark, so whether the live Secret has them is found out by comparing.
    pub fn of_secret(content: &Value, filling: &Arc<Filling>) -> Arc<Self> {
        Self::intern(content, None, filling, content["data"].as_object().is_some_and(|data| !data.is_empty()))
    }

    pub fn of_patch(patch: &Patch) -> Arc<Self> {
        Self::new(&json!(patch))
    }

    /// Returns the equal body that is already in use, or else a new one.
    fn intern(
        content: &Value,
        source: Option<Arc<Object>>,
        filling: &Arc<Filling>,
        has_secret_values: bool,
    ) -> Arc<Self> {
        let is_filled = **filling != Filling::default();
        let digest_of = |json: String| {
            let origin = source
                .iter()
                .flat_map(|source| [source.key.path(), source.uid().to_string(), source.version_text().to_owned()]);
            let parts = [json].into_iter().chain(origin).chain(is_filled.then(|| filling.stored_text()));
            CompactString::from(name::digest(parts))
        };
        let json = content.to_string();
        let hash = digest_of(json.clone());
        let known = BODIES.lock().get(&hash).and_then(Weak::upgrade);
        // A forged source can have the version of a real one.
        if let Some(known) = known
            && (&known.source, &known.filling, known.has_secret_values) == (&source, filling, has_secret_values)
        {
            return known;
        }
        let stored_hash = (has_secret_values || !filling.ignored.is_empty()).then(|| {
            let mut stored = content.clone();
            filling.leave_out_ignored(&mut stored);
            if has_secret_values {
                secret::redact(&mut stored);
            }
            digest_of(stored.to_string())
        });
        let json = SharedText::new(&json);
        let filling = filling.clone();
        let body = Arc::new(Self { json, hash: hash.clone(), stored_hash, has_secret_values, filling, source });
        BODIES.lock().insert(hash, Arc::downgrade(&body));
        body
    }

    /// The hash that goes into the marks. It covers no Secret's value, and no ignored one.
    pub fn stored_hash(&self) -> &CompactString {
        self.stored_hash.as_ref().unwrap_or(&self.hash)
    }

    /// The content of a claim on a patch or a record.
    pub fn patch(&self) -> Patch {
        Patch::deserialize(self.content()).unwrap_or_default()
    }

    pub fn content(&self) -> Value {
        json::parse_own(&self.json.text())
    }

    pub fn size(&self) -> usize {
        self.json.len()
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        let mut bodies = BODIES.lock();
        if bodies.get(&self.hash).is_some_and(|known| known.strong_count() == 0) {
            bodies.remove(&self.hash);
        }
    }
}

impl Claim {
    /// Whether the target is a Secret that has to have values which no mark tells of.
    pub fn has_secret_values(&self) -> bool {
        self.body.has_secret_values && self.policy.mode.keeps_content()
    }

    /// Returns the whole claimed object, without marks. A patch says under `chandler` that it is one.
    pub fn object(&self) -> Value {
        let mut object = self.body.content();
        if self.target.is_patch() {
            let Patch { fields, append, .. } = self.body.patch();
            object = fields;
            object["chandler"] = json!({"patch": true, "append": append});
            json::drop_nulls(&mut object["chandler"]);
        }
        object["apiVersion"] = self.target.kind().api_version().into();
        object["kind"] = self.target.kind().name().into();
        object["metadata"]["name"] = self.target.name().into();
        if !self.target.namespace().is_empty() {
            object["metadata"]["namespace"] = self.target.namespace().into();
        }
        object
    }
}
