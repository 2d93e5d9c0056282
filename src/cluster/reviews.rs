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

/// How many reviews of each sort may be in flight.
const MAX_IN_FLIGHT: usize = 16;
const MAX_REMEMBERED: usize = 50_000;
/// How long a review may take, including the wait for a permit.
const REVIEW_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub struct Identity {
    pub username: String,
    pub groups: Vec<String>,
    /// The user as the TokenReview gave it, with the uid and extras, which an authorizer may look at.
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
    tokens: AnswerCache<String, Option<Arc<Identity>>>,
    actions: AnswerCache<(Arc<str>, Action), bool>,
}

impl Reviews {
    pub fn new(lifetime: Duration) -> Self {
        Self { tokens: AnswerCache::new(lifetime), actions: AnswerCache::new(lifetime) }
    }
}

/// Callers who ask the same thing at once share one request. A failure is not remembered.
struct AnswerCache<K, V> {
    lifetime: Duration,
    entries: Mutex<HashMap<K, CachedAnswer<V>>>,
    in_flight: Arc<Semaphore>,
}

struct CachedAnswer<V> {
    asked: Instant,
    answer: Shared<BoxFuture<'static, Result<V, Failure>>>,
}

impl<K: Hash + Eq, V: Clone + Send + 'static> AnswerCache<K, V> {
    fn new(lifetime: Duration) -> Self {
        Self { lifetime, entries: Mutex::default(), in_flight: Arc::new(Semaphore::new(MAX_IN_FLIGHT)) }
    }

    fn get<F>(&self, key: K, ask: impl FnOnce() -> F) -> Shared<BoxFuture<'static, Result<V, Failure>>>
    where
        F: Future<Output = Result<V, Failure>> + Send + 'static,
    {
        let mut entries = self.entries.lock();
        let now = Instant::now();
        let is_usable = |entry: &CachedAnswer<V>| {
            now - entry.asked < self.lifetime && entry.answer.peek().is_none_or(Result::is_ok)
        };
        if let Some(entry) = entries.get(&key).filter(|entry| is_usable(entry)) {
            return entry.answer.clone();
        }
        // Sweeping only before the map would grow keeps the cost per entry constant.
        if entries.len() == entries.capacity() {
            entries.retain(|_, entry| is_usable(entry));
            if entries.len() >= MAX_REMEMBERED {
                entries.clear();
            }
            let held = entries.len();
            entries.shrink_to(held * 2);
            entries.reserve(held);
        }
        // It is a task of its own, since the first caller may stop polling while others wait for the answer.
        let in_flight = self.in_flight.clone();
        let ask = ask();
        let task = tokio::spawn(tokio::time::timeout(REVIEW_TIMEOUT, async move {
            let _permit = in_flight.acquire().await;
            ask.await
        }));
        let late = || Err(Failure::new(Class::Unavailable, "the API server did not answer in time"));
        let answer = task.map(move |ended| ended.ok().and_then(Result::ok).unwrap_or_else(late)).boxed().shared();
        entries.insert(key, CachedAnswer { asked: now, answer: answer.clone() });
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
        let username = json::text(&user, "/username").to_owned();
        let digest = name::digest([user.to_string()]);
        let identity = Identity { username, groups, user, digest: digest.into() };
        if status["authenticated"] == true && is_meant { Ok(Some(Arc::new(identity))) } else { Ok(None) }
    }

    pub async fn allows(&self, who: &Identity, action: &Action) -> Result<bool, Failure> {
        let ask = || {
            let cluster = self.clone();
            let spec = json!({
                "user": who.username,
                "groups": who.groups,
                "uid": who.user["uid"],
                "extra": who.user["extra"],
                "resourceAttributes": action,
            });
            async move {
                let status = cluster.review("authorization.k8s.io/v1", "SubjectAccessReview", spec).await?;
                Ok(status["allowed"] == true)
            }
        };
        self.reviews.actions.get((who.digest.clone(), action.clone()), ask).await
    }

    /// Returns the review's status.
    pub(super) async fn review(&self, api_version: &str, kind: &str, spec: Value) -> Result<Value, Failure> {
        let resource = built_in(api_version, kind);
        let body = json!({"apiVersion": api_version, "kind": kind, "spec": spec});
        let mut exchange = Exchange::on("create", &resource, "", "");
        exchange.body = Some(("application/json", &body));
        let mut answer = self.send_for_json(&exchange).await?.ok_or_else(failure::unreadable)?;
        Ok(json::take(&mut answer, "status"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_caller_that_stops_polling_holds_up_no_other() {
        let cache = AnswerCache::new(Duration::from_mins(1));
        let slowly = |n: usize| move || tokio::time::sleep(Duration::from_millis(5)).map(move |()| Ok(n));
        let mut stalled: Vec<_> = (0..MAX_IN_FLIGHT).map(|n| cache.get(n, slowly(n))).collect();
        for answer in &mut stalled {
            assert_eq!(answer.now_or_never(), None);
        }
        assert_eq!((cache.get(99, slowly(99)).await, cache.get(0, slowly(7)).await), (Ok(99), Ok(0)));
    }

    #[tokio::test]
    async fn a_failure_is_not_remembered() {
        let cache = AnswerCache::new(Duration::from_mins(1));
        assert!(cache.get(0, || async { Err(failure::unreadable()) }).await.is_err());
        assert_eq!(cache.get(0, || async { Ok(1) }).await, Ok(1));
    }
}
