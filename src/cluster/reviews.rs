//! Asks the API server who somebody is and what they may do, and remembers its answers briefly.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use compact_str::CompactString;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{Cluster, Exchange, built_in, failure};
use crate::object::name;
use crate::protocol::{Class, Failure};
use crate::syntax::json;

/// Of each sort of review.
const MAX_IN_FLIGHT: usize = 16;
const MAX_REMEMBERED: usize = 50_000;
/// For a review, with the wait for its turn.
const PATIENCE: Duration = Duration::from_secs(10);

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
    room: Arc<Semaphore>,
}

struct Entry<V> {
    asked: Instant,
    answer: Shared<BoxFuture<'static, Result<V, Failure>>>,
}

impl<K: Hash + Eq, V: Clone + Send + 'static> Memo<K, V> {
    fn new(lifetime: Duration) -> Self {
        Self { lifetime, entries: Mutex::default(), room: Arc::new(Semaphore::new(MAX_IN_FLIGHT)) }
    }

    fn get<F>(&self, key: K, ask: impl FnOnce() -> F) -> Shared<BoxFuture<'static, Result<V, Failure>>>
    where
        F: Future<Output = Result<V, Failure>> + Send + 'static,
    {
        let (mut entries, now) = (self.entries.lock(), Instant::now());
        let is_good =
            |entry: &Entry<V>| now - entry.asked < self.lifetime && entry.answer.peek().is_none_or(Result::is_ok);
        if let Some(entry) = entries.get(&key).filter(|entry| is_good(entry)) {
            return entry.answer.clone();
        }
        // Sweeping only before the map would grow keeps the cost per entry constant.
        if entries.len() == entries.capacity() {
            entries.retain(|_, entry| is_good(entry));
            if entries.len() >= MAX_REMEMBERED {
                entries.clear();
            }
            let held = entries.len();
            entries.shrink_to(held * 2);
            entries.reserve(held);
        }
        // It is a task of its own, since the first caller may stop polling while others wait for the answer.
        let (room, ask) = (self.room.clone(), ask());
        let task = tokio::spawn(tokio::time::timeout(PATIENCE, async move {
            let _turn = room.acquire().await;
            ask.await
        }));
        let late = || Err(Failure::new(Class::Unavailable, "the API server did not answer in time"));
        let answer = task.map(move |ended| ended.ok().and_then(Result::ok).unwrap_or_else(late)).boxed().shared();
        entries.insert(key, Entry { asked: now, answer: answer.clone() });
        answer
    }
}

impl Cluster {
    /// None if the token is not good, or not meant for the audience. Without one, it must be meant for the API server.
    pub async fn identify(&self, token: &str, audience: Option<&str>) -> Result<Option<Arc<Identity>>, Failure> {
        if token.is_empty() {
            return Ok(None);
        }
        let ask = || self.clone().review_token(token.to_owned(), audience.map(str::to_owned));
        self.reviews.tokens.get(name::digest([token, audience.unwrap_or_default()]), ask).await
    }

    async fn review_token(self, token: String, audience: Option<String>) -> Result<Option<Arc<Identity>>, Failure> {
        let spec = json!({"token": token, "audiences": audience.as_slice()});
        let mut status = self.review("authentication.k8s.io/v1", "TokenReview", spec).await?;
        // An authenticator that knows nothing of audiences answers without them.
        let is_meant = audience.is_none_or(|one| json::items(&status, "/audiences").contains(&one.into()));
        let user = json::take(&mut status, "user");
        let groups = json::items(&user, "/groups").iter().filter_map(Value::as_str).map(str::to_owned).collect();
        let (username, digest) = (json::text(&user, "/username").to_owned(), name::digest([user.to_string()]));
        let identity = Identity { username, groups, user, digest: digest.into() };
        Ok((status["authenticated"] == true && is_meant).then(|| Arc::new(identity)))
    }

    pub async fn allows(&self, who: &Identity, action: &Action) -> Result<bool, Failure> {
        let ask = || {
            let (cluster, uid, extra) = (self.clone(), &who.user["uid"], &who.user["extra"]);
            let spec = json!({"user": who.username, "groups": who.groups, "uid": uid, "extra": extra, "resourceAttributes": action});
            async move {
                Ok(cluster.review("authorization.k8s.io/v1", "SubjectAccessReview", spec).await?["allowed"] == true)
            }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_caller_that_stops_polling_holds_up_no_other() {
        let memo = Memo::new(Duration::from_mins(1));
        let slowly = |n: usize| move || tokio::time::sleep(Duration::from_millis(5)).map(move |()| Ok(n));
        let mut stalled: Vec<_> = (0..MAX_IN_FLIGHT).map(|n| memo.get(n, slowly(n))).collect();
        stalled.iter_mut().for_each(|answer| assert_eq!(answer.now_or_never(), None));
        assert_eq!((memo.get(99, slowly(99)).await, memo.get(0, slowly(7)).await), (Ok(99), Ok(0)));
    }

    #[tokio::test]
    async fn a_failure_is_not_remembered() {
        let memo = Memo::new(Duration::from_mins(1));
        assert!(memo.get(0, || async { Err(failure::unreadable()) }).await.is_err());
        assert_eq!(memo.get(0, || async { Ok(1) }).await, Ok(1));
    }
}
