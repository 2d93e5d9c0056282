//! Asks the API server who somebody is and what they may do, and remembers its answers briefly.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use compact_str::CompactString;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{OnceCell, Semaphore};

use super::{Cluster, Exchange, built_in, failure};
use crate::engine::Failure;
use crate::object::{json, name};

/// Of each sort of review.
const MAX_IN_FLIGHT: usize = 16;
const MAX_REMEMBERED: usize = 50_000;

#[derive(Debug)]
pub struct Identity {
    pub username: String,
    pub groups: Vec<String>,
    /// With its uid and extras, which an authorizer may look at.
    user: Value,
    digest: Arc<str>,
}

/// What RBAC calls resource attributes. An empty namespace or name stands for all.
#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Action {
    pub verb: &'static str,
    pub group: CompactString,
    pub resource: CompactString,
    pub namespace: CompactString,
    pub name: CompactString,
}

pub(super) struct Reviews {
    /// By a digest, so that no token is kept.
    tokens: Memo<String, Option<Arc<Identity>>>,
    actions: Memo<(Arc<str>, Action), bool>,
}

impl Reviews {
    pub fn new(lifetime: Duration) -> Self {
        Self { tokens: Memo::new(lifetime), actions: Memo::new(lifetime) }
    }
}

/// Callers who ask the same thing at once share one request. A failure is not remembered.
struct Memo<K, V> {
    lifetime: Duration,
    entries: Mutex<HashMap<K, Entry<V>>>,
    room: Semaphore,
}

struct Entry<V> {
    asked: Instant,
    answer: Arc<OnceCell<V>>,
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    fn new(lifetime: Duration) -> Self {
        Self { lifetime, entries: Mutex::default(), room: Semaphore::new(MAX_IN_FLIGHT) }
    }

    async fn get(&self, key: K, ask: impl Future<Output = Result<V, Failure>>) -> Result<V, Failure> {
        let ask = || async {
            let _turn = self.room.acquire().await;
            ask.await
        };
        self.cell(key).get_or_try_init(ask).await.cloned()
    }

    fn cell(&self, key: K) -> Arc<OnceCell<V>> {
        let (mut entries, now) = (self.entries.lock(), Instant::now());
        let is_fresh = |entry: &Entry<V>| now - entry.asked < self.lifetime;
        if let Some(entry) = entries.get(&key).filter(|entry| is_fresh(entry)) {
            return entry.answer.clone();
        }
        // Sweeping only before the map would grow keeps the cost per entry constant.
        if entries.len() == entries.capacity() {
            entries.retain(|_, entry| is_fresh(entry));
            if entries.len() >= MAX_REMEMBERED {
                entries.clear();
            }
            let held = entries.len();
            entries.shrink_to(held * 2);
            entries.reserve(held);
        }
        entries.entry(key).insert_entry(Entry { asked: now, answer: Arc::default() }).get().answer.clone()
    }
}

impl Cluster {
    /// None if the token is not good, or not meant for the audience. Without one, it must be meant for the API server.
    pub async fn identify(&self, token: &str, audience: Option<&str>) -> Result<Option<Arc<Identity>>, Failure> {
        let ask = async {
            let spec = json!({"token": token, "audiences": audience.as_slice()});
            let mut status = self.review("authentication.k8s.io/v1", "TokenReview", spec).await?;
            // An authenticator that knows nothing of audiences answers without them.
            let is_meant = audience.is_none_or(|one| json::items(&status, "/audiences").contains(&one.into()));
            let user = json::take(&mut status, "user");
            let groups = json::items(&user, "/groups").iter().filter_map(Value::as_str).map(str::to_owned).collect();
            let (username, digest) = (json::text(&user, "/username").to_owned(), name::digest([user.to_string()]));
            let identity = Identity { username, groups, user, digest: digest.into() };
            Ok((status["authenticated"] == true && is_meant).then(|| Arc::new(identity)))
        };
        if token.is_empty() {
            return Ok(None);
        }
        self.reviews.tokens.get(name::digest([token, audience.unwrap_or_default()]), ask).await
    }

    pub async fn allows(&self, who: &Identity, action: &Action) -> Result<bool, Failure> {
        let ask = async {
            let (uid, extra) = (&who.user["uid"], &who.user["extra"]);
            let spec = json!({"user": who.username, "groups": who.groups, "uid": uid, "extra": extra, "resourceAttributes": action});
            Ok(self.review("authorization.k8s.io/v1", "SubjectAccessReview", spec).await?["allowed"] == true)
        };
        self.reviews.actions.get((who.digest.clone(), action.clone()), ask).await
    }

    /// Returns the review's status.
    async fn review(&self, api_version: &str, kind: &str, spec: Value) -> Result<Value, Failure> {
        let (resource, body) =
            (built_in(api_version, kind), json!({"apiVersion": api_version, "kind": kind, "spec": spec}));
        let exchange =
            Exchange { body: Some(("application/json", &body)), ..Exchange::on("create", &resource, "", "") };
        Ok(json::take(&mut self.send_for_json(&exchange).await?.ok_or_else(failure::unreadable)?, "status"))
    }
}
