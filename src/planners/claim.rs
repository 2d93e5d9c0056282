//! A claim: this target should exist, like this.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Weak};

use compact_str::CompactString;
use parking_lot::Mutex;
use serde_json::Value;

use crate::object::{Key, Mode, Object, OnRelease, name, secret};
use crate::syntax::{SharedText, json};

#[derive(Debug, Clone, PartialEq)]
pub struct Claim {
    pub target: Key,
    pub body: Arc<Body>,
    pub policy: ClaimPolicy,
}

/// A target's content without its identity, so that ten thousand equal claims share one.
#[derive(Debug, PartialEq)]
pub struct Body {
    json: SharedText,
    /// Tells bodies apart. It may cover a Secret's values, so only `stored_hash` may leave the process.
    pub hash: CompactString,
    /// For a Secret whose values a rule spells out: the hash of all but those values.
    hash_without_values: Option<CompactString>,
    /// The Secret whose data and type complete the body. They are fetched for the write, and never held.
    pub source: Option<Arc<Object>>,
}

/// The bodies in use, by hash, so that equal bodies are stored once. No result depends on it.
static BODIES: LazyLock<Mutex<HashMap<CompactString, Weak<Body>>>> = LazyLock::new(Mutex::default);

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
        }
    }
}

/// Which objects that are not ours may be taken over. Another instance's never are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Adopt {
    Never,
    /// Those on which this label is `true`.
    Labelled(&'static str),
    Any,
}

impl Body {
    /// `content` is a map, and its `metadata`, if any, has only maps of labels and annotations.
    pub fn new(content: &Value) -> Arc<Self> {
        Self::intern(content, None, None)
    }

    /// The hash covers the source's uid and version, and so changes with its data without being made from it.
    pub fn copy_of(content: &Value, source: Arc<Object>) -> Arc<Self> {
        Self::intern(content, Some(source), None)
    }

    /// Its values are in no mark, so whether the live Secret has them is found out by comparing.
    pub fn of_secret(content: &Value) -> Arc<Self> {
        let mut redacted = content.clone();
        secret::redact(&mut redacted);
        let has_values = content["data"].as_object().is_some_and(|data| !data.is_empty());
        Self::intern(content, None, has_values.then(|| name::digest([redacted.to_string()]).into()))
    }

    /// Returns the equal body that is already in use, or else a new one.
    fn intern(content: &Value, source: Option<Arc<Object>>, hash_without_values: Option<CompactString>) -> Arc<Self> {
        let json = content.to_string();
        let origin = source
            .iter()
            .flat_map(|source| [source.key.path(), source.uid().to_string(), source.version_text().to_owned()]);
        let hash = CompactString::from(name::digest([json.clone()].into_iter().chain(origin)));
        let known = BODIES.lock().get(&hash).and_then(Weak::upgrade);
        // A forged source can have the version of a real one.
        if let Some(known) = known
            && known.source == source
            && known.hash_without_values == hash_without_values
        {
            return known;
        }
        let body = Arc::new(Self { json: SharedText::new(&json), hash: hash.clone(), hash_without_values, source });
        BODIES.lock().insert(hash, Arc::downgrade(&body));
        body
    }

    /// The hash that goes into the marks.
    pub fn stored_hash(&self) -> &CompactString {
        self.hash_without_values.as_ref().unwrap_or(&self.hash)
    }

    pub fn has_secret_values(&self) -> bool {
        self.hash_without_values.is_some()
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
    /// Returns the whole claimed object, without marks.
    pub fn object(&self) -> Value {
        let mut object = self.body.content();
        object["apiVersion"] = self.target.kind().api_version().into();
        object["kind"] = self.target.kind().name().into();
        object["metadata"]["name"] = self.target.name().into();
        if !self.target.namespace().is_empty() {
            object["metadata"]["namespace"] = self.target.namespace().into();
        }
        object
    }
}
