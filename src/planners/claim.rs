//! A claim: this target should exist, like this.

use std::sync::Arc;

use compact_str::CompactString;
use serde_json::Value;

use crate::object::{Key, OnRelease, json, name};

#[derive(Debug, Clone, PartialEq)]
pub struct Claim {
    pub target: Key,
    pub body: Arc<Body>,
    pub policy: Policy,
}

/// A target's content without its identity, so that ten thousand equal claims share one.
#[derive(Debug, PartialEq)]
pub struct Body {
    json: Box<str>,
    pub hash: CompactString,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Policy {
    pub on_release: OnRelease,
    pub adopt: Adopt,
    /// Somebody else's object of that name is as good as ours.
    pub satisfied_by_other: bool,
}

/// Which objects that are not ours may be taken over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Adopt {
    Never,
}

impl Body {
    /// `content` is a map, and its `metadata`, if any, has only maps of labels and annotations.
    pub fn new(content: &Value) -> Arc<Self> {
        let json = content.to_string();
        Arc::new(Self { hash: name::digest([&json]).into(), json: json.into() })
    }

    pub fn content(&self) -> Value {
        json::parse_bounded(self.json.as_bytes()).unwrap_or_default()
    }
}

impl Claim {
    /// The whole object, without marks.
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
